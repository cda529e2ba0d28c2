//! A node's columns. They are most of a project and most calls read those of few nodes, so they stay packed until read.

use std::{
    ops::{Deref, DerefMut},
    sync::{Arc, OnceLock},
};

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Column;

/// Acts as a `Vec<Column>` that is cheap to clone.
#[derive(Clone, Default)]
pub struct Columns(Arc<Forms>);

#[derive(Clone, Default)]
struct Forms {
    packed: Option<Bytes>,
    unpacked: OnceLock<Vec<Column>>,
}

fn pack(columns: &[Column]) -> Bytes {
    let written = postcard::to_stdvec(columns).expect("a column has only fields that postcard can write");
    // The copy has no spare room, and leaves no hole behind it in the heap.
    Bytes::copy_from_slice(&lz4_flex::compress_prepend_size(&written))
}

/// The store checks what it gives back against a checksum, and an index's path names its shape.
fn unpack(packed: &[u8]) -> Vec<Column> {
    let written = lz4_flex::decompress_size_prepended(packed).ok();
    written.and_then(|written| postcard::from_bytes(&written).ok()).expect("columns unpack as they were packed")
}

impl Columns {
    pub fn packed(columns: &[Column]) -> Self {
        Self::from_packed(pack(columns))
    }

    /// Parts from any clone. What a scan of every node unpacks is then freed with it, and not left in a shared graph.
    pub fn repack(&mut self) {
        if let Some(packed) = self.0.packed.clone() {
            *self = Self::from_packed(packed);
        }
    }

    fn from_packed(packed: Bytes) -> Self {
        Self(Arc::new(Forms { packed: Some(packed), unpacked: OnceLock::new() }))
    }
}

impl Deref for Columns {
    type Target = Vec<Column>;

    fn deref(&self) -> &Vec<Column> {
        self.0.unpacked.get_or_init(|| self.0.packed.as_deref().map(unpack).unwrap_or_default())
    }
}

impl DerefMut for Columns {
    fn deref_mut(&mut self) -> &mut Vec<Column> {
        let _unpacked: &Vec<Column> = self;
        let forms = Arc::make_mut(&mut self.0);
        forms.packed = None;
        forms.unpacked.get_mut().expect("they were unpacked just above")
    }
}

impl PartialEq for Columns {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0.packed, &other.0.packed) {
            (Some(own), Some(other)) => own == other,
            _ => **self == **other,
        }
    }
}

impl std::fmt::Debug for Columns {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        (**self).fmt(out)
    }
}

impl From<Vec<Column>> for Columns {
    fn from(columns: Vec<Column>) -> Self {
        Self(Arc::new(Forms { packed: None, unpacked: columns.into() }))
    }
}

impl FromIterator<Column> for Columns {
    fn from_iter<Each: IntoIterator<Item = Column>>(columns: Each) -> Self {
        Vec::from_iter(columns).into()
    }
}

impl IntoIterator for Columns {
    type Item = Column;
    type IntoIter = std::vec::IntoIter<Column>;

    fn into_iter(mut self) -> Self::IntoIter {
        std::mem::take(&mut *self).into_iter()
    }
}

impl<'a> IntoIterator for &'a Columns {
    type Item = &'a Column;
    type IntoIter = std::slice::Iter<'a, Column>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a> IntoIterator for &'a mut Columns {
    type Item = &'a mut Column;
    type IntoIter = std::slice::IterMut<'a, Column>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}

/// A list in JSON, and still packed in a packed record.
impl Serialize for Columns {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match serializer.is_human_readable() {
            true => (**self).serialize(serializer),
            false => serializer.serialize_bytes(&self.0.packed.clone().unwrap_or_else(|| pack(self))),
        }
    }
}

impl<'de> Deserialize<'de> for Columns {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match deserializer.is_human_readable() {
            true => Vec::deserialize(deserializer).map(Self::from),
            false => <&[u8]>::deserialize(deserializer).map(|packed| Self::from_packed(Bytes::copy_from_slice(packed))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_reaches_neither_a_clone_nor_the_packed_form() {
        let named = |name: &str| Column { name: name.to_owned(), ..Column::default() };
        let original = Columns::packed(&[named("A")]);
        let mut edited = original.clone();
        edited.push(named("B"));
        assert_eq!((&*original, original == edited), (&vec![named("A")], false));
        let stored: Columns = postcard::from_bytes(&postcard::to_stdvec(&edited).unwrap()).unwrap();
        assert_eq!((&*stored, stored == edited), (&vec![named("A"), named("B")], true));
    }
}

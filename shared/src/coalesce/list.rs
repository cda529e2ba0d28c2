//! A reply's `data` list, read item by item as it arrives, so that the reply is never held whole.
//!
//! Each item that has been read is cut out of the body. What is left at the end must be sound JSON with an empty list:
//! an item that is broken or cut off stays in, and fails there.

use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

use super::{
    Coalesce, Route,
    client::{parse, unreadable},
    salvage::{Flaws, Inspect, Mender, flaw_in},
};
use crate::{
    error::Result,
    partial_json::{Taken, after, items_in, take, whole_characters},
    upstream::{Reader, Reply, parse_fault},
};

pub(super) struct List<T> {
    pub items: Vec<T>,
    pub flaws: Flaws,
    /// The reply without its items.
    pub rest: Reply,
}

/// Tells a null field from one that is absent.
pub(super) fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(field: D) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}

struct ListReader<T, Read> {
    read: Read,
    inspect: Inspect,
    progress: Progress<T>,
}

struct Progress<T> {
    items: Vec<T>,
    mender: Mender,
    /// What was wrong with the first odd item.
    oddity: Option<String>,
    /// Where the list opens in the body.
    start: Option<usize>,
    has_taken_any: bool,
    /// The body must double before an unfinished item is tried again, or a long one would take quadratic time.
    wanted: usize,
}

impl<T> Progress<T> {
    fn new(inspect: Inspect) -> Self {
        let mender = Mender::new(inspect);
        Self { items: Vec::new(), mender, oddity: None, start: None, has_taken_any: false, wanted: 0 }
    }
}

impl<T, Read: Fn(&str) -> Taken<'_, T>> ListReader<T, Read> {
    fn new(inspect: Inspect, read: Read) -> Self {
        Self { read, inspect, progress: Progress::new(inspect) }
    }

    /// Takes the next item if all of it has come, and gives the text after it.
    fn take_item<'a>(&mut self, text: &'a str) -> Option<&'a str> {
        let progress = &mut self.progress;
        let text = if progress.has_taken_any { after(text, ',')? } else { text };
        let (item, rest) = match (self.read)(text) {
            Ok((item, rest)) => (Some(item), rest),
            Err(error) if error.is_eof() => return None,
            Err(error) => {
                // With nothing after it, a number may yet go on.
                let (odd, rest) = take::<&RawValue>(text).ok().filter(|(_, rest)| !rest.is_empty())?;
                progress.oddity.get_or_insert_with(|| parse_fault(&error));
                let mended = progress.mender.mend(odd.get()).map(|json| (self.read)(&json).map(|(item, _)| item));
                (mended.transpose().ok()?, rest)
            }
        };
        progress.items.extend(item);
        progress.has_taken_any = true;
        Some(rest)
    }

    fn take_items(&mut self, body: &mut Vec<u8>) {
        let text = whole_characters(body);
        self.progress.start = self.progress.start.or_else(|| Some(text.len() - items_in(text)?.len()));
        let Some(start) = self.progress.start else { return };
        let mut rest = &text[start..];
        while let Some(further) = self.take_item(rest) {
            rest = further;
        }
        body.drain(start..text.len() - rest.len());
    }

    fn finish(mut self, route: &Route, mut rest: Reply) -> Result<List<T>> {
        #[derive(Deserialize)]
        struct Emptied {
            #[serde(rename = "data")]
            _data: [(); 0],
            #[serde(default, deserialize_with = "present")]
            next: Option<Value>,
        }
        let mut body = Vec::from(rest.body);
        self.take_items(&mut body);
        rest.body = body.into();
        let is_last_page = parse::<Emptied>(route, &rest)?.next == Some(Value::Null);
        let Progress { items, mender, oddity, .. } = self.progress;
        match oddity {
            // Such a reply is not the list that was asked for, unless it is only the end of one.
            Some(oddity) if mender.has_given_up() || (items.is_empty() && !is_last_page) => {
                Err(unreadable(route, &format!("JSON of an unexpected shape ({oddity} of an item)")))
            }
            _ => Ok(List { items, flaws: mender.flaws, rest }),
        }
    }
}

impl<T: Send, Read: Fn(&str) -> Taken<'_, T> + Send> Reader for ListReader<T, Read> {
    fn restart(&mut self) {
        self.progress = Progress::new(self.inspect);
    }

    fn consume(&mut self, body: &mut Vec<u8>) {
        if body.len() >= self.progress.wanted {
            self.take_items(body);
            self.progress.wanted = body.len() * 2;
        }
    }
}

impl Coalesce {
    pub(super) async fn list<T: DeserializeOwned + Send>(&self, route: &Route) -> Result<List<T>> {
        self.list_with(route, |item| flaw_in::<T>(item), |text| take(text)).await
    }

    /// `read` takes one item, and `inspect` says what is wrong with one that it cannot.
    pub(super) async fn list_with<T: Send>(
        &self,
        route: &Route,
        inspect: Inspect,
        read: impl Fn(&str) -> Taken<'_, T> + Send,
    ) -> Result<List<T>> {
        let mut reader = ListReader::new(inspect, read);
        let rest = self.read(route, &mut reader).await?;
        reader.finish(route, rest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Deserialize)]
    struct Item {
        name: String,
        size: Option<f64>,
    }

    fn read_in_pieces(reply: &[u8], size: usize) -> Result<(Vec<String>, String)> {
        let (mut reader, mut body) = (ListReader::new(|item| flaw_in::<Item>(item), |text| take::<Item>(text)), vec![]);
        for piece in reply.chunks(size) {
            body.extend(piece);
            reader.consume(&mut body);
        }
        let rest = Reply { status: http::StatusCode::OK, retry_after: None, body: body.into() };
        let List { items, flaws, .. } = reader.finish(&Route::api(&[]), rest)?;
        Ok((items.iter().map(|item| format!("{} {:?}", item.name, item.size)).collect(), format!("{flaws:?}")))
    }

    const REPLY: &str = r#" {"meta": {"data": [1]}, "n": -1.5, "d\u0061ta" : [ {"name": "é]\"", "size": -2.5e1, "x": -0.5},
        125, {"name": "b", "size": "odd"} ,{"name": "語"} ], "next": "x"} "#;

    #[test]
    fn it_makes_no_difference_where_a_reply_is_split() {
        for size in 1..=REPLY.len() {
            let (items, flaws) = read_in_pieces(REPLY.as_bytes(), size).unwrap();
            assert_eq!(items, ["é]\" Some(-25.0)", "b None", "語 None"]);
            assert_eq!(flaws, r#"Flaws { fields: {"size": ["b"]}, lost: ["unnamed"] }"#);
        }
    }

    #[test]
    fn a_reply_that_is_cut_off_or_broken_is_never_a_shorter_list() {
        let cut = (0..REPLY.trim_end().len()).map(|end| REPLY.as_bytes()[..end].to_vec());
        let endings: [&[u8]; 7] = [
            b",]}",
            br#"{"name": "b"}]}"#,
            br#", {"name": b}, {"name": "c"}]}"#,
            b", {\"name\": \"\xff\"}]}",
            b"]} <html>",
            b"}",
            br#"], "data": [{"name": "b"}]}"#,
        ];
        for reply in cut.chain(endings.map(|ending| [br#"{"data": [{"name": "a"}"#, ending].concat())) {
            for size in [1, 7, 1000] {
                let error = read_in_pieces(&reply, size).unwrap_err();
                assert!(error.message.contains("nothing is known from it"), "{}", reply.escape_ascii());
            }
        }
    }
}

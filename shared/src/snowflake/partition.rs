//! One partition's rows, read as they arrive and no further than the limits.
//!
//! Each row that has been read is cut out of the body. What is left must be sound JSON with an empty list: a row that is
//! broken or cut off stays in, and fails there.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use super::{MAX_RESULT_BYTES, failure::parse};
use crate::{
    error::Result,
    partial_json::{after, items_in, take, whole_characters},
    upstream::{Reader, Reply},
};

/// A row whose JSON is this long is taken to be past the limit, whatever of it is escapes.
const LONGEST_ROW_JSON: usize = 2 * MAX_RESULT_BYTES;
/// What a cell counts for besides its text.
const CELL_BYTES: usize = 4;

type Cells = Vec<Option<String>>;

/// How much more a result may hold.
#[derive(Clone, Copy)]
pub struct Room {
    pub rows: usize,
    pub bytes: usize,
}

pub struct Partition {
    pub rows: Vec<Cells>,
    pub room_left: Room,
    /// Whether a row came for which there was no room.
    pub is_cut: bool,
}

impl Partition {
    fn add(&mut self, cells: Cells) {
        let bytes = cells.iter().map(|cell| cell.as_ref().map_or(0, String::len) + CELL_BYTES).sum();
        match self.room_left.rows.checked_sub(1).zip(self.room_left.bytes.checked_sub(bytes)) {
            Some((rows, bytes)) if !self.is_cut => {
                self.room_left = Room { rows, bytes };
                self.rows.push(cells);
            }
            _ => self.is_cut = true,
        }
    }
}

/// `Rest` is the reply without its rows.
pub struct PartitionReader<Rest> {
    room: Room,
    partition: Partition,
    /// Where the list opens in the body.
    start: Option<usize>,
    /// The body must double before an unfinished row is tried again, or a long one would take quadratic time.
    wanted: usize,
    has_taken_any: bool,
    has_enough: bool,
    rest: PhantomData<fn() -> Rest>,
}

impl<Rest: DeserializeOwned> PartitionReader<Rest> {
    pub fn new(room: Room) -> Self {
        let partition = Partition { rows: Vec::new(), room_left: room, is_cut: false };
        Self { room, partition, start: None, wanted: 0, has_taken_any: false, has_enough: false, rest: PhantomData }
    }

    fn take_rows(&mut self, body: &mut Vec<u8>) {
        let text = whole_characters(body);
        self.start = self.start.or_else(|| Some(text.len() - items_in(text)?.len()));
        let Some(start) = self.start else { return };
        let mut rest = &text[start..];
        while let Some(row) = if self.has_taken_any { after(rest, ',') } else { Some(rest) } {
            match take(row) {
                Ok((cells, further)) => {
                    self.partition.add(cells);
                    (rest, self.has_taken_any) = (further, true);
                }
                Err(error) => {
                    self.partition.is_cut |= error.is_eof() && row.len() > LONGEST_ROW_JSON;
                    break;
                }
            }
        }
        body.drain(start..text.len() - rest.len());
    }

    pub fn finish(mut self, mut reply: Reply) -> Result<(Rest, Partition)> {
        let mut body = Vec::from(reply.body);
        self.take_rows(&mut body);
        reply.body = body.into();
        Ok((parse(&reply)?, self.partition))
    }
}

impl<Rest: DeserializeOwned> Reader for PartitionReader<Rest> {
    fn restart(&mut self) {
        *self = Self::new(self.room);
    }

    fn consume(&mut self, body: &mut Vec<u8>) {
        if body.len() < self.wanted {
            return;
        }
        self.take_rows(body);
        self.wanted = body.len() * 2;
        if let Some(start) = self.start.filter(|_| self.partition.is_cut) {
            // The columns usually come before the rows. If they have not, the rows in between are passed over.
            let closed = [&body[..start], b"]}"].concat();
            if serde_json::from_slice::<Rest>(&closed).is_ok() {
                (*body, self.has_enough) = (closed, true);
            }
        }
    }

    fn has_enough(&self) -> bool {
        self.has_enough
    }
}

#[cfg(test)]
mod tests {
    use super::{super::wire::ResultSet, *};

    const COLUMNS: &str = r#""resultSetMetaData": {"rowType": [{"name": "A", "type": "text"}]}"#;
    const DATA: &str = r#""data": [["é]\""], [null] ,["語"], ["d"], ["e"], ["f"], ["g"], ["h"], ["i"], ["j"], ["k"]]"#;

    /// The rows, and how many bytes were asked for.
    fn read(reply: &str, piece: usize, rows: usize, bytes: usize) -> Result<(Partition, usize)> {
        let (mut reader, mut body) = (PartitionReader::<ResultSet>::new(Room { rows, bytes }), Vec::new());
        let mut received = 0;
        for piece in reply.as_bytes().chunks(piece) {
            if !reader.has_enough() {
                body.extend(piece);
                received += piece.len();
                reader.consume(&mut body);
            }
        }
        let reply = Reply { status: http::StatusCode::OK, retry_after: None, body: body.into() };
        Ok((reader.finish(reply)?.1, received))
    }

    #[test]
    fn the_order_of_a_reply_and_where_it_is_split_make_no_difference() {
        let first = [Some("é]\"".to_owned()), None].map(|cell| vec![cell]);
        for reply in [format!("{{{COLUMNS}, {DATA}}}"), format!("{{{DATA}, {COLUMNS}}}")] {
            for piece in 1..=reply.len() {
                for (rows, bytes, kept) in [(11, 100, 11), (2, 100, 2), (11, 18, 2)] {
                    let (found, _) = read(&reply, piece, rows, bytes).unwrap();
                    assert_eq!((&found.rows[..2], found.rows.len(), found.is_cut), (&first[..], kept, kept < 11));
                }
            }
        }
    }

    #[test]
    fn reading_stops_at_the_limit() {
        let reply = format!("{{{COLUMNS}, \"data\": [{}[null]]}}", "[\"cell\"],".repeat(10_000));
        let (found, received) = read(&reply, 100, 10, usize::MAX).unwrap();
        assert!(found.rows.len() == 10 && found.is_cut && received < 1000, "{received}");
    }

    #[test]
    fn a_reply_that_is_cut_off_or_broken_is_never_a_shorter_result() {
        let reply = format!("{{{COLUMNS}, {DATA}}}");
        let cut = reply.char_indices().map(|(end, _)| reply[..end].to_owned());
        let broken = ["[7]", "[null],", "[null] [null]", "{}"].map(|row| reply.replace("[null]", row));
        for reply in cut.chain(broken) {
            assert!([1, 1000].iter().all(|piece| read(&reply, *piece, 100, 1000).is_err()), "{reply}");
        }
    }
}

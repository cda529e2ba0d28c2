//! Where Snowflake's strings, quoted names and comments end.

/// A stretch of SQL in which nothing is code.
#[derive(Clone, Copy, PartialEq)]
pub enum Inert {
    Comment,
    String,
    QuotedName,
}

/// The one that `text` starts with, and its length. If it is never closed it runs to the end.
pub fn inert(text: &str) -> Option<(Inert, usize)> {
    let (kind, length) = match text.as_bytes() {
        [b'-', b'-', ..] | [b'/', b'/', ..] => (Inert::Comment, closed_by(text, "\n")),
        [b'/', b'*', ..] => (Inert::Comment, closed_by(text, "*/")),
        [b'$', b'$', ..] => (Inert::String, closed_by(text, "$$")),
        [b'\'', ..] => (Inert::String, quoted_length(text)),
        [b'"', ..] => (Inert::QuotedName, quoted_length(text)),
        _ => return None,
    };
    Some((kind, length.unwrap_or(text.len())))
}

/// The length of what opens with the first two bytes of `text` and closes with `end`, both included.
pub fn closed_by(text: &str, end: &str) -> Option<usize> {
    text[2..].find(end).map(|found| 2 + found + end.len())
}

/// The length of the string or quoted name that `text` starts with, both quotes included.
pub fn quoted_length(text: &str) -> Option<usize> {
    let (bytes, mut at) = (text.as_bytes(), 1);
    let quote = *bytes.first()?;
    loop {
        at += match *bytes.get(at)? {
            b'\\' if quote == b'\'' => 2,
            byte if byte != quote => 1,
            _ if bytes.get(at + 1) == Some(&quote) => 2,
            _ => return Some(at + 1),
        };
    }
}

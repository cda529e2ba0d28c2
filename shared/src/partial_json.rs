//! Reading the start of some JSON whose end has not come yet.

use serde::{Deserialize, de::IgnoredAny};

/// A value from the start of some text, and the text after it.
pub type Taken<'a, T> = serde_json::Result<(T, &'a str)>;

pub fn take<'a, T: Deserialize<'a>>(text: &'a str) -> Taken<'a, T> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let value = values.next().unwrap_or_else(|| serde_json::from_str(""))?;
    Ok((value, &text[values.byte_offset()..]))
}

pub fn after(text: &str, mark: char) -> Option<&str> {
    text.trim_ascii_start().strip_prefix(mark)
}

/// The text after `"data": [`, once that much has come.
pub fn items_in(text: &str) -> Option<&str> {
    let mut rest = after(text, '{')?;
    loop {
        let (key, tail) = take::<String>(rest).ok()?;
        let value = after(tail, ':')?;
        if key == "data" {
            return after(value, '[');
        }
        rest = after(take::<IgnoredAny>(value).ok()?.1, ',')?;
    }
}

/// A piece can end inside a character.
pub fn whole_characters(body: &[u8]) -> &str {
    std::str::from_utf8(body).or_else(|error| std::str::from_utf8(&body[..error.valid_up_to()])).unwrap_or_default()
}

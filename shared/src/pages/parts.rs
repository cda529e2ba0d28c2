//! The small pieces that pages are made of. `maud` escapes all text that goes into them.

use jiff::Timestamp;
use maud::{Markup, html};
use serde_json::Value;
use url::Url;

use crate::{
    error::NotChecked,
    text::{clip, counted},
};

const MAX_ROWS: usize = 500;
const TABLE_BYTES: usize = 1 << 20;
const CELL_BYTES: usize = 2000;
const CODE_BYTES: usize = 100_000;

/// A colour. Only what was checked and found sound is ever `Good`.
#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Good,
    Bad,
    Unsure,
    Plain,
}

impl Tone {
    pub fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Bad => "bad",
            Self::Unsure => "unsure",
            Self::Plain => "plain",
        }
    }

    fn of_verdict(verdict: &str) -> Self {
        match verdict {
            "same" | "healthy" => Self::Good,
            "different" | "failing" => Self::Bad,
            _ => Self::Unsure,
        }
    }
}

pub fn badge(tone: Tone, text: &str) -> Markup {
    html! { span.badge.(tone.class()) { (text) } }
}

pub fn verdict(verdict: &str) -> Markup {
    badge(Tone::of_verdict(verdict), &words(verdict))
}

/// A long list is cut, so what needs a look comes first.
pub fn worst_first<T>(mut list: Vec<T>, verdict: impl Fn(&T) -> &str) -> Vec<T> {
    list.sort_by_key(|item| (verdict(item) != "different", verdict(item) == "same"));
    list
}

/// Good news about a part must not pass for good news about the whole.
pub fn qualified_verdict(name: &str, gaps: usize, is_filtered: bool) -> (Tone, String) {
    match Tone::of_verdict(name) {
        Tone::Good if gaps > 0 => (Tone::Unsure, format!("{} where checked", words(name))),
        Tone::Good if is_filtered => (Tone::Good, format!("{} in the filtered rows", words(name))),
        tone => (tone, words(name)),
    }
}

/// `last_good_run` as "Last good run".
pub fn words(name: &str) -> String {
    let word = |word| match word {
        "sql" | "id" | "url" => str::to_uppercase(word),
        _ => word.to_owned(),
    };
    let text = name.split('_').map(word).collect::<Vec<_>>().join(" ");
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// 1234567 as "1,234,567".
pub fn number(count: u64) -> String {
    let digits = count.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// An unknown count is never shown as 0.
pub fn count(count: Option<u64>) -> Markup {
    html! { @match count { Some(count) => (number(count)), None => span.unknown { "not counted" } } }
}

pub fn moment(at: Timestamp) -> String {
    at.strftime("%-d %b %Y, %H:%M UTC").to_string()
}

/// A warehouse value. NULL, the text 'NULL', the empty text and padded text all look different.
pub fn cell(value: &Value) -> Markup {
    html! {
        @match value {
            Value::Null => span.null { "NULL" },
            Value::String(text) => {
                @if text.is_empty() || text.eq_ignore_ascii_case("null") || text.trim() != text {
                    q.value { (cut(text, CELL_BYTES)) }
                } @else {
                    span.value { (cut(text, CELL_BYTES)) }
                }
            }
            other => span.value { (cut(&other.to_string(), CELL_BYTES)) },
        }
    }
}

pub fn cells(values: &[Value]) -> Markup {
    html! { @for (at, value) in values.iter().enumerate() { @if at > 0 { ", " } (cell(value)) } }
}

fn cut(text: &str, limit: usize) -> Markup {
    html! {
        (clip(text, limit))
        @if text.len() > limit { span.unknown { " cut: " (counted(text.chars().count(), "character")) " in all" } }
    }
}

pub fn code(text: &str) -> Markup {
    html! { pre { (cut(&text.replace("\r\n", "\n"), CODE_BYTES)) } }
}

pub fn diff(text: &str) -> Markup {
    html! {
        pre {
            @for line in text.lines() {
                span.added[line.starts_with('+')].removed[line.starts_with('-')] { (line) } "\n"
            }
        }
    }
}

pub fn names(names: &[String]) -> Markup {
    html! { span.names { @for name in names { code { (name) } " " } } }
}

/// A link that leaves Plumbline, if `address` is a web address.
pub fn web_address(address: &str) -> Option<Url> {
    Url::parse(address).ok().filter(|url| ["http", "https"].contains(&url.scheme()))
}

pub fn section(title: &str, body: Markup) -> Markup {
    html! { section { h2 { (title) } (body) } }
}

pub fn folded(title: &str, body: Markup) -> Markup {
    html! { details { summary { (title) } (body) } }
}

/// Large figures side by side.
pub fn tiles(tiles: impl IntoIterator<Item = (&'static str, Markup, Tone)>) -> Markup {
    html! { dl.tiles { @for (label, figure, tone) in tiles { div.(tone.class()) { dt { (label) } dd { (figure) } } } } }
}

pub fn heads<T: AsRef<str>>(titles: impl IntoIterator<Item = T>) -> Markup {
    html! { @for title in titles { th { (title.as_ref()) } } }
}

/// Each of `rows` is one or more `tr`. Those that do not fit are counted.
pub fn table(heads: Markup, rows: impl ExactSizeIterator<Item = Markup>) -> Markup {
    let (total, mut bytes) = (rows.len(), 0);
    let fits = |row: &Markup| {
        let before = bytes;
        bytes += row.0.len();
        before < TABLE_BYTES
    };
    let shown: Vec<Markup> = rows.take(MAX_ROWS).take_while(fits).collect();
    html! {
        .scroll { table { thead { tr { (heads) } } tbody { @for row in &shown { (row) } } } }
        @if shown.len() < total {
            p.panel.unsure {
                "These are the first " (shown.len()) " of " (number(total as u64)) ". "
                code { "fetch_result" } " gives the rest."
            }
        }
    }
}

pub fn gaps(gaps: &[NotChecked]) -> Markup {
    html! {
        @if !gaps.is_empty() {
            .panel.unsure.gaps {
                strong { "Not checked" }
                ul { @for gap in gaps { li { b { (gap.what) } " — " (gap.why) } } }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_digits() {
        assert_eq!([0, 999, 1000, 12_345_678].map(number), ["0", "999", "1,000", "12,345,678"]);
    }
}

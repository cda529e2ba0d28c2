//! Small pieces of wording that many answers share.

use std::borrow::Cow;

/// The start of `text`, at most `limit` bytes of it, with an ellipsis when some is left out.
pub fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit { text.to_owned() } else { format!("{}…", &text[..text.floor_char_boundary(limit)]) }
}

/// About `limit` bytes of `text` around the byte `at`.
pub fn around(text: &str, at: usize, limit: usize) -> String {
    let start = text.floor_char_boundary(at.saturating_sub(limit / 3).min(text.len().saturating_sub(limit)));
    format!("{}{}", if start > 0 { "…" } else { "" }, clip(&text[start..], limit))
}

/// Where `needle` first occurs in `text`, ignoring ASCII case.
pub fn find_ignoring_case(text: &str, needle: &str) -> Option<usize> {
    text.to_ascii_lowercase().find(&needle.to_ascii_lowercase())
}

/// Each after `-` or `+`.
pub fn changed_lines(before: &str, now: &str) -> String {
    let (before, now) = (format!("{before}\n"), format!("{now}\n"));
    let diff = similar::TextDiff::configure().timeout(std::time::Duration::from_millis(200)).diff_lines(&before, &now);
    let changes = diff.iter_all_changes().filter(|change| change.tag() != similar::ChangeTag::Equal);
    changes.map(|change| format!("{} {}", change.tag(), change.value().trim_end())).collect::<Vec<_>>().join("\n")
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Control characters, and the marks that reorder or hide text.
pub fn steers_a_terminal(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

/// Spells those out, but for line breaks, tabs and the marks that ordinary writing needs.
pub fn visible(text: &str) -> Cow<'_, str> {
    let is_hidden = |c: char| steers_a_terminal(c) && !matches!(c, '\n' | '\t' | '\u{200c}'..='\u{200f}');
    if !text.contains(is_hidden) {
        return text.into();
    }
    text.chars().map(|c| if is_hidden(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// "1 node", "2 nodes".
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// "40 seconds", "25 minutes", "30 hours", "3 days".
pub fn a_while(seconds: i64) -> String {
    let (size, unit) = [(86_400, "day"), (3600, "hour"), (60, "minute")]
        .into_iter()
        .find(|(size, _)| seconds >= 2 * size)
        .unwrap_or((1, "second"));
    counted((seconds.max(0) + size / 2) / size, unit)
}

/// "A, B, C and 4 more".
pub fn some_of<S: AsRef<str>>(items: impl IntoIterator<Item = S>, limit: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(limit).map(|item| clip(item.as_ref(), 200)).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_between_characters() {
        assert_eq!(clip("héllo", 2), "h…");
        assert_eq!(around("ééééééééXéééé", 16, 6), "…éXé…");
        assert_eq!(around("short", 4, 60), "short");
    }

    #[test]
    fn counts_what_a_list_leaves_out() {
        assert_eq!(some_of(["A", "B", "C"], 2), "A, B and 1 more");
        assert_eq!(some_of(["A", "B"], 2), "A, B");
    }
}

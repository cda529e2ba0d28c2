//! What env files and pasting leave in a value.

/// Docker and others leave an env file's ` # comment` in the value. `Team #2` is a name, and quotes protect any text.
pub fn without_comment(value: &str) -> &str {
    let is_outside_quotes =
        |before: &str| ['"', '\''].iter().all(|quote| before.matches(*quote).count().is_multiple_of(2));
    let starts_comment =
        |before: &&str| before.chars().next_back().is_none_or(char::is_whitespace) && is_outside_quotes(before);
    let before = value.match_indices("# ").map(|(at, _)| &value[..at]).find(starts_comment);
    before.filter(|before| !value[before.len()..].trim_end().contains('\n')).unwrap_or(value)
}

/// Without the spaces, unseen marks and quotes around it.
pub fn bare(value: &str) -> &str {
    let value = value.trim_matches(|c: char| c.is_whitespace() || ['\u{feff}', '\u{200b}'].contains(&c));
    [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')]
        .iter()
        .find_map(|(open, close)| {
            value.strip_prefix(*open)?.strip_suffix(*close).filter(|inner| !inner.contains(*close))
        })
        .unwrap_or(value)
        .trim()
}

/// A secret without the scheme that it is often pasted with.
pub fn without_bearer(text: &str) -> &str {
    ["authorization:", "bearer"].iter().fold(text, |text, word| {
        let parts = text.split_once(char::is_whitespace).filter(|(first, _)| first.eq_ignore_ascii_case(word));
        parts.map_or(text, |(_, rest)| bare(rest))
    })
}

pub fn is_unexpanded(text: &str) -> bool {
    let is_name = |name: &str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    text.strip_prefix('$').is_some_and(|rest| rest.starts_with(['{', '(']) || is_name(rest))
}

/// What was given in place of a token, and what to do.
pub fn token_fault(token: &str) -> Option<&'static str> {
    Some(match token {
        _ if token.contains("://") => "a web address. Paste the token itself.",
        _ if token.starts_with('<') && token.ends_with('>') => {
            "a placeholder in angle brackets. Paste the token itself."
        }
        _ if is_unexpanded(token) => "a variable that was not expanded. Set it where the client starts.",
        _ if !token.bytes().all(|byte| byte.is_ascii_graphic()) => {
            "a space, a line break or a non-ASCII character. Paste the token again."
        }
        _ => return None,
    })
}

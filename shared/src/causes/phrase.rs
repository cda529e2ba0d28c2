//! Matches a phrase against a message's tokens. A phrase is a list of these, with a space between:
//!
//! | Part | Matches |
//! |---|---|
//! | `word`, `one\|other` | that word outside quotes, in any case |
//! | `$` | any token, which becomes the subject |
//! | `'$'` | the same, but only a quoted token |
//! | `NAME` | the same, but only a token that is quoted or has no lower case, and so is not prose |
//! | `_` | any token |
//! | `..` | up to `MAX_GAP` tokens |

use std::ops::{BitOr, Range};

use super::tokens::Token;

const MAX_GAP: usize = 14;

#[derive(Debug, Clone)]
pub struct Match {
    pub span: Range<usize>,
    /// The position of the captured token.
    pub subject: Option<usize>,
}

fn has_lower_case(token: &Token) -> bool {
    token.text.bytes().any(|byte| byte.is_ascii_lowercase())
}

fn match_at(parts: &[&str], tokens: &[Token], at: usize) -> Option<(usize, Option<usize>)> {
    let Some((&part, rest)) = parts.split_first() else { return Some((at, None)) };
    if part == ".." {
        return (at..=at + MAX_GAP).find_map(|next| match_at(rest, tokens, next));
    }
    let token = tokens.get(at)?;
    let (fits, captures) = match part {
        "_" => (true, false),
        "$" => (true, true),
        "'$'" => (token.is_quoted, true),
        "NAME" => (token.is_quoted || token.text.contains('"') || !has_lower_case(token), true),
        words => (words.split('|').any(|word| token.is(word)), false),
    };
    let (end, subject) = fits.then(|| match_at(rest, tokens, at + 1))??;
    Some((end, captures.then_some(at).or(subject)))
}

/// Every match, from left to right.
pub fn matches<'a>(phrase: &'a str, tokens: &'a [Token]) -> impl Iterator<Item = Match> + 'a {
    let parts: Vec<&str> = phrase.split(' ').collect();
    // Hundreds of phrases are tried at every token, and the length of their first word rules most out.
    let bit = |word: &str| 1_u64 << word.len().min(63);
    let starts_with_word = parts[0].starts_with(|c: char| c.is_ascii_lowercase());
    let lengths = if starts_with_word { parts[0].split('|').map(bit).fold(0, BitOr::bitor) } else { u64::MAX };
    (0..tokens.len()).filter(move |start| lengths & bit(tokens[*start].text) != 0).filter_map(move |start| {
        // Snowflake leaves some names unquoted, and a column can be called DEADLOCK.
        if parts.len() == 1 && !has_lower_case(&tokens[start]) {
            return None;
        }
        match_at(&parts, tokens, start).map(|(end, subject)| Match { span: start..end, subject })
    })
}

pub fn has_any(phrases: &[&str], tokens: &[Token]) -> bool {
    phrases.iter().any(|phrase| matches(phrase, tokens).next().is_some())
}

/// The subject of the first match of the first of `phrases` that occurs.
pub fn capture<'a>(phrases: &[&str], tokens: &[Token<'a>]) -> Option<Token<'a>> {
    phrases.iter().find_map(|phrase| matches(phrase, tokens).next()?.subject).map(|at| tokens[at])
}

//! Snowflake's lexical rules, and no other dialect's.
//!
//! sqlparser's tokenizer also knows `#` comments, backticks and tagged dollar quotes, and any of them could hide from
//! the guard what Snowflake would run. This lexer yields sqlparser's tokens but rejects every form on which Snowflake's
//! reading is in doubt. Spaces and comments yield nothing, and literals keep their escapes.

use sqlparser::ast::DollarQuotedString;
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan};

use super::error::ParseError;
use super::limits::{MAX_SQL_BYTES, TokenGauge};
use crate::sql::lexical::quoted_length;

/// Prefixes that change how other dialects end a string.
const FOREIGN_STRING_PREFIXES: [&str; 9] = ["B", "BR", "E", "N", "NQ", "Q", "R", "RB", "U"];
/// Characters other than LF that some lexers take for the end of a line.
const DOUBTFUL_LINE_ENDS: [char; 6] = ['\r', '\u{b}', '\u{c}', '\u{85}', '\u{2028}', '\u{2029}'];

pub fn lex(sql: &str) -> Result<Vec<TokenWithSpan>, ParseError> {
    match lex_until_error(sql) {
        (tokens, None) => Ok(tokens),
        (_, Some(error)) => Err(error),
    }
}

/// The tokens before the first fault, which often explain it better than the fault does.
pub fn lex_until_error(sql: &str) -> (Vec<TokenWithSpan>, Option<ParseError>) {
    if sql.len() > MAX_SQL_BYTES {
        return (Vec::new(), Some(ParseError::TooLong { bytes: sql.len() }));
    }
    let (mut tokens, mut gauge) = (Vec::with_capacity((sql.len() / 4).min(1024)), TokenGauge::default());
    let mut rest = sql.strip_prefix('\u{feff}').unwrap_or(sql);
    let mut start = Location::new(1, 1);
    while !rest.is_empty() {
        let (token, length) = match next(rest) {
            Ok(lexeme) => lexeme,
            Err(Fault { found, advice }) => {
                let error = ParseError::Unreadable { found, line: start.line, column: start.column, advice };
                return (tokens, Some(error));
            }
        };
        let end = advanced(start, &rest[..length]);
        if let Some(token) = token {
            if let Err(too_deep) = gauge.take(&token) {
                return (tokens, Some(too_deep));
            }
            tokens.push(TokenWithSpan::new(token, Span::new(start, end)));
        }
        (rest, start) = (&rest[length..], end);
    }
    (tokens, None)
}

struct Fault {
    found: String,
    advice: &'static str,
}

fn fault<T>(found: impl Into<String>, advice: &'static str) -> Result<T, Fault> {
    Err(Fault { found: found.into(), advice })
}

/// A token, or none for a space or a comment, and its length in bytes.
type Lexeme = (Option<Token>, usize);

fn advanced(from: Location, text: &str) -> Location {
    text.chars().fold(from, |at, c| match c {
        '\n' => Location::new(at.line + 1, 1),
        _ => Location::new(at.line, at.column + 1),
    })
}

fn next(rest: &str) -> Result<Lexeme, Fault> {
    let (token, length) = match rest.as_bytes() {
        [first, ..] if first.is_ascii_whitespace() => return Ok((None, rest.len() - rest.trim_ascii_start().len())),
        [b'-', b'-', ..] | [b'/', b'/', ..] => line_comment(rest)?,
        [b'/', b'*', ..] => block_comment(rest)?,
        [b'\'', ..] => string(rest)?,
        [b'"', ..] => quoted_name(rest)?,
        [b'$', b'$', ..] => dollar_string(rest)?,
        [b'$', ..] => variable(rest)?,
        [b'x' | b'X', b'\'', ..] => binary_string(rest)?,
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => word(rest)?,
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number(rest)?,
        _ => symbol(rest)?,
    };
    if rest[..length].contains('\0') {
        return fault("a NUL character in the literal, name or comment", "Remove it, or write CHR(0).");
    }
    Ok((token, length))
}

fn line_comment(rest: &str) -> Result<Lexeme, Fault> {
    let length = rest.find('\n').unwrap_or(rest.len());
    if rest[..length].trim_end().contains(DOUBTFUL_LINE_ENDS) {
        return fault(
            "a lone carriage return or another unusual line break in the comment",
            "Snowflake may or may not end the comment there. End lines with LF or CRLF.",
        );
    }
    Ok((None, length))
}

fn block_comment(rest: &str) -> Result<Lexeme, Fault> {
    let Some(body) = rest[2..].find("*/") else {
        return fault("an unclosed comment", "Close it with */.");
    };
    // The closing star is included because `/*/` may open a comment too.
    if rest[2..body + 3].contains("/*") {
        return fault("a nested /* in the comment", "Snowflake may or may not nest comments. Remove the inner /*.");
    }
    Ok((None, body + 4))
}

fn string(rest: &str) -> Result<Lexeme, Fault> {
    let Some(length) = quoted_length(rest) else {
        return fault("an unclosed string", r"Close it. A backslash escapes the next character, so write \\ for one.");
    };
    Ok((Some(Token::SingleQuotedString(rest[1..length - 1].to_owned())), length))
}

fn quoted_name(rest: &str) -> Result<Lexeme, Fault> {
    let Some(length) = quoted_length(rest) else {
        return fault("an unclosed quoted name", r#"Close it, and write "" for a quote inside it."#);
    };
    Ok((Some(Token::make_word(&rest[1..length - 1], Some('"'))), length))
}

fn dollar_string(rest: &str) -> Result<Lexeme, Fault> {
    let Some((value, _)) = rest[2..].split_once("$$") else {
        return fault("an unclosed $$ string", "Close it with $$.");
    };
    Ok((Some(Token::DollarQuotedString(DollarQuotedString { value: value.to_owned(), tag: None })), value.len() + 4))
}

fn binary_string(rest: &str) -> Result<Lexeme, Fault> {
    let end = end_of(rest, 2, |byte| byte.is_ascii_hexdigit() || byte == b' ');
    if !rest[end..].starts_with('\'') || rest[end..].starts_with("''") {
        return fault("a malformed binary literal", "Put only hexadecimal digits in X'...'.");
    }
    Ok((Some(Token::HexStringLiteral(rest[2..end].to_owned())), end + 1))
}

/// `$1`, `$name`, or the bare `$` of a row pattern.
fn variable(rest: &str) -> Result<Lexeme, Fault> {
    let length = end_of(rest, 1, is_name_part);
    if rest[1..length].contains('$') {
        return fault("a tagged dollar quote", "Snowflake has only '...' and $$...$$ strings.");
    }
    Ok((Some(Token::Placeholder(rest[..length].to_owned())), length))
}

fn word(rest: &str) -> Result<Lexeme, Fault> {
    let (word, after) = rest.split_at(end_of(rest, 0, is_name_part));
    if word.contains("$$") {
        return fault("$$ inside a name", "Put a space before a $$ string, or the name in double quotes.");
    }
    if after.starts_with('\'') && FOREIGN_STRING_PREFIXES.iter().any(|prefix| prefix.eq_ignore_ascii_case(word)) {
        return fault(format!("the string prefix {word}"), "Remove it: Snowflake strings are '...' or $$...$$.");
    }
    Ok((Some(Token::make_word(word, None)), word.len()))
}

fn number(rest: &str) -> Result<Lexeme, Fault> {
    let digits_from = |at| end_of(rest, at, |byte| byte.is_ascii_digit());
    let mut end = digits_from(0);
    if rest[end..].starts_with('.') {
        end = digits_from(end + 1);
    }
    if let [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] = rest.as_bytes()[end..] {
        end = digits_from(end + 2);
    }
    if rest.as_bytes().get(end).copied().is_some_and(is_name_part) {
        return fault(
            "a number that runs into a name",
            "Put a space between them, or double quotes around a name that starts with a digit.",
        );
    }
    Ok((Some(Token::Number(rest[..end].to_owned(), false)), end))
}

fn symbol(rest: &str) -> Result<Lexeme, Fault> {
    let (token, length) = match rest.as_bytes() {
        [b'-', b'>', b'>', ..] => (Token::LongArrow, 3),
        [b'-', b'>', ..] => (Token::Arrow, 2),
        [b'=', b'>', ..] => (Token::RArrow, 2),
        [b'=', b'=', ..] => (Token::DoubleEq, 2),
        [b'<', b'=', ..] => (Token::LtEq, 2),
        [b'>', b'=', ..] => (Token::GtEq, 2),
        [b'<', b'>', ..] | [b'!', b'=', ..] => (Token::Neq, 2),
        [b'|', b'|', ..] => (Token::StringConcat, 2),
        [b':', b':', ..] => (Token::DoubleColon, 2),
        [b'(', ..] => (Token::LParen, 1),
        [b')', ..] => (Token::RParen, 1),
        [b'[', ..] => (Token::LBracket, 1),
        [b']', ..] => (Token::RBracket, 1),
        [b'{', ..] => (Token::LBrace, 1),
        [b'}', ..] => (Token::RBrace, 1),
        [b',', ..] => (Token::Comma, 1),
        [b'.', ..] => (Token::Period, 1),
        [b':', ..] => (Token::Colon, 1),
        [b';', ..] => (Token::SemiColon, 1),
        [b'+', ..] => (Token::Plus, 1),
        [b'-', ..] => (Token::Minus, 1),
        [b'*', ..] => (Token::Mul, 1),
        [b'/', ..] => (Token::Div, 1),
        [b'%', ..] => (Token::Mod, 1),
        [b'=', ..] => (Token::Eq, 1),
        [b'<', ..] => (Token::Lt, 1),
        [b'>', ..] => (Token::Gt, 1),
        [b'|', ..] => (Token::Pipe, 1),
        [b'^', ..] => (Token::Caret, 1),
        [b'!', ..] => (Token::ExclamationMark, 1),
        [b'@', ..] => (Token::AtSign, 1),
        [b'?', ..] => (Token::Placeholder("?".to_owned()), 1),
        _ => return Err(stray(rest.chars().next().unwrap_or_default())),
    };
    Ok((Some(token), length))
}

fn stray(character: char) -> Fault {
    let (found, advice) = match character {
        '`' => ("a backtick", "Snowflake quotes names with double quotes."),
        '#' => ("a #", "Snowflake comments start with --, // or /*, and a name that holds # needs double quotes."),
        '\u{a0}' | '\u{202f}' => ("a non-breaking space", "Replace each one with an ordinary space."),
        '‘' | '’' | '“' | '”' => ("a curly quote", "Use ' for strings and \" for names."),
        '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => ("an invisible character", "Remove it."),
        c if c.is_whitespace() => ("an unusual space", "Replace each one with an ordinary space."),
        c if c.is_control() => ("a control character", "Remove it."),
        c if c.is_alphanumeric() => ("a letter outside ASCII", "Put the name in double quotes."),
        _ => ("a symbol that is not Snowflake SQL", "Remove it, or put it inside quotes."),
    };
    Fault { found: format!("{found} (U+{:04X})", u32::from(character)), advice }
}

fn is_name_part(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$'
}

fn end_of(text: &str, from: usize, belongs: impl Fn(u8) -> bool) -> usize {
    from + text.as_bytes()[from..].iter().take_while(|&&byte| belongs(byte)).count()
}

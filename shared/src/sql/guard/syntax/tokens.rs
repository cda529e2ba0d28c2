//! Looking around in a run of tokens.

use sqlparser::tokenizer::{Token, TokenWithSpan, Word};

/// Words that Snowflake never reads as a table, an alias or a column, and after which an operand or a clause starts.
const RESERVED: &str = "ALL AND ANY AS BETWEEN BY CASE CONNECT DISTINCT ELSE EXISTS FOR FROM GROUP HAVING ILIKE IN \
    INTERSECT IS JOIN LATERAL LIKE MINUS NOT ON OR ORDER QUALIFY REGEXP RLIKE SELECT SOME START THEN UNION USING \
    VALUES WHEN WHERE WITH";

fn is_reserved(word: &Word) -> bool {
    word.quote_style.is_none() && is_listed(RESERVED, &word.value)
}

/// Whether `word`, in any case, is in a space-separated list.
pub fn is_listed(list: &str, word: &str) -> bool {
    list.as_bytes().split(|byte| *byte == b' ').any(|listed| listed.eq_ignore_ascii_case(word.as_bytes()))
}

/// Tokens that can be asked about any position: outside the run, every token is `EOF`.
#[derive(Clone, Copy)]
pub struct Tokens<'a>(pub &'a [TokenWithSpan]);

impl<'a> Tokens<'a> {
    pub fn len(self) -> usize {
        self.0.len()
    }

    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    pub fn at(self, index: usize) -> &'a Token {
        self.0.get(index).map_or(&Token::EOF, |token| &token.token)
    }

    pub fn before(self, index: usize) -> &'a Token {
        self.at(index.wrapping_sub(1))
    }

    /// The word at `index`, quoted or not.
    pub fn word(self, index: usize) -> Option<&'a Word> {
        match self.at(index) {
            Token::Word(word) => Some(word),
            _ => None,
        }
    }

    /// Whether the token is an unquoted word, and one of the space-separated `keywords`.
    pub fn is(self, index: usize, keywords: &str) -> bool {
        self.word(index).is_some_and(|word| word.quote_style.is_none() && is_listed(keywords, &word.value))
    }

    pub fn follows(self, index: usize, keywords: &str) -> bool {
        self.is(index.wrapping_sub(1), keywords)
    }

    /// Whether a value or a table ends just before `index`.
    pub fn follows_operand(self, index: usize) -> bool {
        match self.before(index) {
            Token::Word(word) => !is_reserved(word) || matches!(self.at(index.wrapping_sub(2)), Token::Period),
            Token::RParen | Token::RBracket | Token::RBrace | Token::Placeholder(_) => true,
            _ => false,
        }
    }

    /// The first bracket after `index` that closes one opened at or before it.
    pub fn closing(self, index: usize) -> Option<usize> {
        let mut depth = 1_usize;
        (index + 1..self.len()).find(|&index| {
            match self.at(index) {
                Token::LParen | Token::LBracket | Token::LBrace => depth += 1,
                Token::RParen | Token::RBracket | Token::RBrace => depth -= 1,
                _ => {}
            }
            depth == 0
        })
    }
}

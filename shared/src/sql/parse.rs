//! Snowflake SQL as sqlparser trees, read by the guard's own lexer and within its limits.
//!
//! Literals and quoted names keep their escapes, so `Display` gives them back as they were written.

use sqlparser::{
    ast::{Expr, Query},
    tokenizer::TokenWithSpan,
};

pub use super::guard::syntax::{MAX_DEPTH, MAX_NESTING, MAX_SQL_BYTES, ParseError, Tokens, with_room};
use super::{
    guard::{normalise, syntax},
    time_travel::parse_printable,
};

/// Parses one query, which may end in a semicolon. Clone, walk and drop the tree inside [`with_room`].
pub fn query(sql: &str) -> Result<Query, ParseError> {
    parse_printable(tokens(sql)?, syntax::query)
}

/// Without spaces, comments and final semicolons.
pub fn tokens(sql: &str) -> Result<Vec<TokenWithSpan>, ParseError> {
    let mut tokens = syntax::lex(sql)?;
    tokens.truncate(syntax::without_final_semicolons(&tokens).len());
    Ok(tokens)
}

/// Takes a little more of Snowflake's syntax than [`query`], and in return the tree is not for printing.
pub fn query_of(tokens: Tokens) -> Result<Query, ParseError> {
    syntax::query(normalise::faithfully(tokens))
}

/// Parses one expression and nothing else. Clone, walk and drop the tree inside [`with_room`].
pub fn expression(sql: &str) -> Result<Expr, ParseError> {
    parse_printable(syntax::lex(sql)?, syntax::expression)
}

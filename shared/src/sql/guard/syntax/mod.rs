//! From text to tokens to a tree, in bounded time and stack. What may be sent is decided elsewhere.

mod dialect;
mod error;
mod lexer;
mod limits;
mod tokens;

use sqlparser::ast::{Expr, Query, Visit};
use sqlparser::parser::{Parser, ParserError, ParserOptions};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use dialect::MeteredSnowflake;
pub use error::ParseError;
pub(super) use error::excerpt;
pub(in crate::sql) use lexer::lex;
pub(super) use lexer::lex_until_error;
pub(super) use limits::check_tokens;
pub use limits::{MAX_DEPTH, MAX_NESTING, MAX_SQL_BYTES, with_room};
pub use tokens::Tokens;
pub(in crate::sql) use tokens::is_listed;

pub(in crate::sql) fn query(tokens: Vec<TokenWithSpan>) -> Result<Query, ParseError> {
    parse_all(tokens, |parser| parser.parse_query().map(|query| *query))
}

pub(in crate::sql) fn expression(tokens: Vec<TokenWithSpan>) -> Result<Expr, ParseError> {
    parse_all(tokens, |parser| parser.parse_expr())
}

pub(in crate::sql) fn without_final_semicolons(tokens: &[TokenWithSpan]) -> &[TokenWithSpan] {
    let end = tokens.iter().rposition(|token| token.token != Token::SemiColon).map_or(0, |last| last + 1);
    &tokens[..end]
}

fn parse_all<T: Visit>(
    tokens: Vec<TokenWithSpan>,
    parse: impl FnOnce(&mut Parser) -> Result<T, ParserError>,
) -> Result<T, ParseError> {
    // sqlparser would take it for a JSON operator.
    if tokens.iter().any(|token| token.token == Token::LongArrow) {
        return Err(ParseError::Syntax("->> chains statements, and cannot stand inside one".to_owned()));
    }
    let dialect = MeteredSnowflake::for_tokens(tokens.len());
    // Each level of a tree takes a token.
    let may_be_deep = tokens.len() > MAX_DEPTH / 2;
    // A tree that turns out too deep is dropped in here too.
    with_room(|| {
        let mut parser = Parser::new(&dialect)
            .with_options(ParserOptions::new().with_unescape(false))
            .with_recursion_limit(limits::PARSER_RECURSION)
            .with_tokens_with_locations(tokens);
        let parsed = parse(&mut parser).and_then(|tree| match parser.peek_token_ref() {
            next if next.token == Token::EOF => Ok(tree),
            next => parser.expected_ref("the end of the SQL", next),
        });
        if dialect.is_spent() {
            return Err(ParseError::TooIntricate);
        }
        let tree = parsed?;
        if may_be_deep {
            limits::check_tree(&tree)?;
        }
        Ok(tree)
    })
}

//! How large and deep SQL may be, and a stack that is enough for whatever is within those limits.

use sqlparser::ast::{SetExpr, Visit};
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::error::ParseError;
use crate::sql::walk::{Step, try_walk};

pub const MAX_SQL_BYTES: usize = 256 * 1024;
/// Levels of brackets.
pub const MAX_NESTING: usize = 64;
/// Levels of the tree. Each link of `a OR b OR …` or of a UNION chain is one, just as each bracket is.
pub const MAX_DEPTH: usize = 1_000;
/// sqlparser counts up to three levels for one bracket. This also bounds `NOT NOT …` and nested CASE.
pub(super) const PARSER_RECURSION: usize = 4 * MAX_NESTING;

/// Address space only: pages are not committed until they are used.
const STACK_BYTES: usize = 64 << 20;
/// Less than a whole stack, so that a nested call stays on the one it has.
const ENOUGH_STACK_BYTES: usize = 56 << 20;

/// Runs `f` on a stack that is large enough to clone, walk, display and drop any tree within the limits.
pub fn with_room<T>(f: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(ENOUGH_STACK_BYTES, STACK_BYTES, f)
}

/// What a statement or bracket holds that deepens the parser's stack or the tree without sqlparser counting it.
#[derive(Default)]
struct Level {
    /// Joins so far, those of the enclosing levels included: `a JOIN b JOIN c` is parsed by recursion.
    joins: usize,
    /// Tokens so far of the row pattern that this level is part of.
    pattern: Option<usize>,
}

/// Bounds what [`check_tree`] would see too late or not at all.
pub fn check_tokens(tokens: &[TokenWithSpan]) -> Result<(), ParseError> {
    let mut enclosing = Vec::new();
    let mut level = Level::default();
    let mut previous = &Token::EOF;
    for TokenWithSpan { token, .. } in tokens {
        match token {
            Token::LParen | Token::LBracket | Token::LBrace => {
                let opens_pattern = matches!(previous, Token::Word(word) if word.keyword == Keyword::PATTERN);
                let inner = Level { joins: level.joins, pattern: level.pattern.or(opens_pattern.then_some(0)) };
                enclosing.push(std::mem::replace(&mut level, inner));
            }
            Token::RParen | Token::RBracket | Token::RBrace => {
                let outer = enclosing.pop().unwrap_or_default();
                level = Level { pattern: outer.pattern.and(level.pattern), ..outer };
            }
            Token::Word(word) if word.keyword == Keyword::JOIN => level.joins += 1,
            _ => {}
        }
        level.pattern = level.pattern.map(|length| length + 1);
        if enclosing.len() > MAX_NESTING || level.joins.max(level.pattern.unwrap_or(0)) > MAX_DEPTH {
            return Err(ParseError::TooDeep);
        }
        previous = token;
    }
    Ok(())
}

/// Walks a tree no deeper than the limit.
pub(super) fn check_tree(tree: &impl Visit) -> Result<(), ParseError> {
    let mut depths = Vec::new();
    try_walk(tree, |step| {
        let depth = depths.last().copied().unwrap_or(0);
        match step {
            Step::Query(query) => depths.push(depth + set_operation_depth(&query.body)),
            Step::Source(_) | Step::Expr(_) => depths.push(depth + 1),
            Step::AfterQuery | Step::AfterSource | Step::AfterExpr(_) => drop(depths.pop()),
            Step::Statement | Step::Select(_) | Step::Table(_) => {}
        }
        if depths.last() > Some(&MAX_DEPTH) { Err(ParseError::TooDeep) } else { Ok(()) }
    })
}

/// The visitor has no hook for set operations.
fn set_operation_depth(body: &SetExpr) -> usize {
    let mut deepest = 0;
    let mut pending = vec![(body, 1)];
    while let Some((body, depth)) = pending.pop() {
        deepest = deepest.max(depth);
        if let SetExpr::SetOperation { left, right, .. } = body {
            pending.extend([(&**left, depth + 1), (&**right, depth + 1)]);
        }
    }
    deepest
}

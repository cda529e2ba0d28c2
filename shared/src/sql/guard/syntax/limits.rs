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

/// The operators that chain, loosest first. One of them ends every tighter chain before it.
#[derive(Clone, Copy)]
enum Link {
    Union,
    /// No operator, but what parts two expressions: a comma, or a word such as WHEN.
    Gap,
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Cast,
}

impl Link {
    /// What `token` is when it follows an operand.
    fn of(token: &Token) -> Option<Self> {
        Some(match token {
            Token::Word(word) => match word.keyword {
                Keyword::UNION => Self::Union,
                Keyword::OR => Self::Or,
                Keyword::AND => Self::And,
                Keyword::IS | Keyword::IN | Keyword::LIKE | Keyword::ILIKE => Self::Comparison,
                _ => Self::Gap,
            },
            Token::Eq | Token::DoubleEq | Token::Neq | Token::Lt | Token::LtEq | Token::Gt | Token::GtEq => {
                Self::Comparison
            }
            Token::Plus | Token::Minus => Self::Sum,
            Token::Mul | Token::Div | Token::Mod | Token::StringConcat => Self::Product,
            Token::DoubleColon => Self::Cast,
            Token::Comma | Token::Arrow | Token::RArrow => Self::Gap,
            _ => return None,
        })
    }
}

/// What one statement or bracket holds so far.
#[derive(Default)]
struct Level {
    /// Those of the enclosing levels included: `a JOIN b JOIN c` is parsed by recursion, which sqlparser does not count.
    joins: usize,
    /// The tokens of the row pattern that this level is part of.
    pattern: Option<usize>,
    /// The length of each open chain, by its `Link`.
    chains: [usize; Link::Cast as usize + 1],
}

/// Refuses SQL as it is read, before there are many tokens or any tree. A chain that it takes for several is left to
/// [`check_tree`].
#[derive(Default)]
pub struct TokenGauge {
    enclosing: Vec<Level>,
    level: Level,
    follows_operator: bool,
    follows_pattern_keyword: bool,
}

impl TokenGauge {
    pub fn take(&mut self, token: &Token) -> Result<(), ParseError> {
        let keyword = if let Token::Word(word) = token { word.keyword } else { Keyword::NoKeyword };
        match token {
            Token::LParen | Token::LBracket | Token::LBrace => {
                let pattern = self.level.pattern.or(self.follows_pattern_keyword.then_some(0));
                let inner = Level { joins: self.level.joins, pattern, ..Level::default() };
                self.enclosing.push(std::mem::replace(&mut self.level, inner));
            }
            Token::RParen | Token::RBracket | Token::RBrace => {
                let outer = self.enclosing.pop().unwrap_or_default();
                self.level = Level { pattern: outer.pattern.and(self.level.pattern), ..outer };
            }
            Token::SemiColon | Token::LongArrow if self.enclosing.is_empty() => self.level = Level::default(),
            _ => self.level.joins += usize::from(keyword == Keyword::JOIN),
        }
        self.level.pattern = self.level.pattern.map(|length| length + 1);
        self.follows_pattern_keyword = keyword == Keyword::PATTERN;
        let depth = self.chain_length(token).max(self.level.joins).max(self.level.pattern.unwrap_or(0));
        if self.enclosing.len() > MAX_NESTING || depth > MAX_DEPTH { Err(ParseError::TooDeep) } else { Ok(()) }
    }

    /// Of the chain that `token` adds a link to.
    fn chain_length(&mut self, token: &Token) -> usize {
        // After an operator a word is an operand whatever it spells, and so is a sign.
        let link = Link::of(token).filter(|_| !self.follows_operator || *token == Token::Comma);
        self.follows_operator =
            matches!(token, Token::Period | Token::Colon) || link.is_some_and(|link| !matches!(link, Link::Gap));
        let Some(link) = link else { return 0 };
        let chains = &mut self.level.chains[link as usize..];
        chains[1..].fill(0);
        chains[0] += usize::from(!matches!(link, Link::Gap));
        chains[0]
    }
}

/// For tokens that did not come straight from the lexer.
pub fn check_tokens(tokens: &[TokenWithSpan]) -> Result<(), ParseError> {
    let mut gauge = TokenGauge::default();
    tokens.iter().try_for_each(|token| gauge.take(&token.token))
}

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

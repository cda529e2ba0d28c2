//! Rules for expressions.

use std::mem::discriminant;

use sqlparser::tokenizer::Token;

use super::{Clause, Edit, Rule, Site, keyword, plain_name};

pub(super) const RULES: &[Rule] = &[
    keyword_as_column,
    default_schema,
    spread,
    star_object,
    star_argument,
    bare_subquery_argument,
    nth_value_direction,
    date_part_from,
    lambda_parameter_type,
    interval_type,
    type_words,
    repeated_constants,
];

/// Those after which the tree still says what the SQL does.
pub(super) const FAITHFUL_RULES: &[Rule] = &[keyword_as_column, nth_value_direction, date_part_from];

/// Keywords to sqlparser wherever they stand. To Snowflake they are plain names, unless a bracket follows.
const UNRESERVED: &str = "CEIL CONVERT CUBE DIV EXTRACT FLOOR GLOB MEMBER OPERATOR OVERLAPS OVERLAY RETURNING ROLLUP \
    SAFE_CAST SIMILAR STRUCT SUBSTR SUBSTRING TRIM XOR";
const INTERVAL_UNITS: &str = "YEAR MONTH DAY HOUR MINUTE SECOND";

fn keyword_as_column(site: Site) -> Option<Edit> {
    let takes_quantity = || match site.at(1) {
        Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_) => true,
        _ => site.is(1, INTERVAL_UNITS),
    };
    let is_column = !site.opens(1)
        && (site.is(0, UNRESERVED)
            || (site.is(0, "INTERVAL TOP") && !takes_quantity())
            || (site.is(0, "CASE") && *site.at(1) == Token::Period)
            || (site.is(0, "MATCH") && site.clause != Clause::MatchRecognize));
    is_column.then(|| Edit::replace(1, [plain_name(&site.at(0).to_string().to_uppercase())]))
}

/// `database..table.column`.
fn default_schema(site: Site) -> Option<Edit> {
    ((site.at(0), site.at(1)) == (&Token::Period, &Token::Period))
        .then(|| Edit::replace(1, [Token::Period, plain_name("PUBLIC")]))
}

/// `** array` spreads its elements over a list.
fn spread(site: Site) -> Option<Edit> {
    let starts_item = matches!(site.at(-1), Token::LParen | Token::LBracket | Token::Comma);
    (starts_item && (site.at(0), site.at(1)) == (&Token::Mul, &Token::Mul)).then(|| Edit::skip(2))
}

/// Where `*` or `table.*` ends, if one starts at `offset`.
fn after_star(site: Site, offset: isize) -> Option<isize> {
    let star = (offset..offset + 7).find(|&at| !matches!(site.at(at), Token::Word(_) | Token::Period))?;
    (*site.at(star) == Token::Mul && (star == offset || *site.at(star - 1) == Token::Period)).then_some(star + 1)
}

/// `{* EXCLUDE a}` is read as `{'row': (SELECT * EXCLUDE a)}`.
fn star_object(site: Site) -> Option<Edit> {
    if *site.at(0) != Token::LBrace {
        return None;
    }
    after_star(site, 1)?;
    let key = Token::SingleQuotedString("row".to_owned());
    let edit = Edit::replace(1, [Token::LBrace, key, Token::Colon, Token::LParen, keyword("SELECT")]);
    Some(Edit { closes_before: Some(site.tokens.closing(site.index)?), ..edit })
}

/// In `HASH(t.* EXCLUDE a)` and `SEARCH((* ILIKE 'a%'), …)` the brackets hold what a SELECT list does.
fn star_argument(site: Site) -> Option<Edit> {
    if !site.opens(0) {
        return None;
    }
    let end = after_star(site, 1).filter(|_| !site.is(1, "DISTINCT SELECT"))?;
    let is_alone_in_brackets = site.opens(-1) && *site.at(end) == Token::RParen;
    (site.is(end, "EXCLUDE ILIKE") || is_alone_in_brackets)
        .then(|| Edit::replace(1, [Token::LParen, keyword("SELECT")]))
}

/// A function's last argument can be a subquery with no brackets of its own.
fn bare_subquery_argument(site: Site) -> Option<Edit> {
    if !site.is(0, "SELECT") || !matches!(site.at(-1), Token::RArrow | Token::Comma) {
        return None;
    }
    let edit = Edit::replace(1, [Token::LParen, keyword("SELECT")]);
    // Outside any bracket, the one that is opened here stays unclosed and the parser reports it.
    Some(Edit { closes_before: Some(site.tokens.closing(site.index).unwrap_or(usize::MAX)), ..edit })
}

/// `NTH_VALUE(…) FROM LAST [IGNORE NULLS] OVER (…)`.
fn nth_value_direction(site: Site) -> Option<Edit> {
    let is_direction = site.is(0, "FROM") && *site.at(-1) == Token::RParen && site.is(1, "FIRST LAST");
    (is_direction && ((site.is(2, "OVER") && site.opens(3)) || site.is(3, "NULLS"))).then(|| Edit::skip(2))
}

/// `DATE_PART(part FROM x)`.
fn date_part_from(site: Site) -> Option<Edit> {
    (site.is(0, "FROM") && site.opens(-2) && site.is(-3, "DATE_PART")).then(|| Edit::replace(1, [Token::Comma]))
}

/// The precision in `x NUMBER(10, 2) -> …`.
fn lambda_parameter_type(site: Site) -> Option<Edit> {
    if !site.opens(0) || !matches!(site.at(1), Token::Number(..)) {
        return None;
    }
    let close = (2..5).find(|&at| !matches!(site.at(at), Token::Number(..) | Token::Comma))?;
    ((site.at(close), site.at(close + 1)) == (&Token::RParen, &Token::Arrow))
        .then(|| Edit::skip(close.unsigned_abs() + 1))
}

/// `INTERVAL YEAR TO MONTH` as the type of a cast.
fn interval_type(site: Site) -> Option<Edit> {
    let is_type = site.is(0, "INTERVAL") && (site.is(-1, "AS") || *site.at(-1) == Token::DoubleColon);
    (is_type && site.is(1, INTERVAL_UNITS)).then(|| {
        let has_range = site.is(2, "TO") && site.is(3, INTERVAL_UNITS);
        Edit::replace(if has_range { 4 } else { 2 }, [plain_name("interval")])
    })
}

/// `WITH LOCAL TIME ZONE`, `RENAME FIELDS` in a cast, and `COLLATE 'spec'` after one.
fn type_words(site: Site) -> Option<Edit> {
    if site.is(0, "LOCAL") && site.is(-1, "WITH") && site.is(1, "TIME") {
        return Some(Edit::skip(1));
    }
    let changes_fields = site.is(0, "ADD RENAME") && site.is(1, "FIELDS") && *site.at(2) == Token::RParen;
    let collates = site.is(0, "COLLATE") && matches!(site.at(1), Token::SingleQuotedString(_));
    ((changes_fields || collates) && site.follows_operand()).then(|| Edit::skip(2))
}

/// Where a literal or a bracketed row of literals ends, if one starts at `offset`.
fn after_constants(site: Site, offset: isize) -> Option<isize> {
    let is_literal = |at| matches!(site.at(at), Token::Number(..) | Token::SingleQuotedString(_));
    if !site.opens(offset) {
        return is_literal(offset).then_some(offset + 1);
    }
    let last = (offset + 1..).step_by(2).find(|&at| !is_literal(at) || *site.at(at + 1) != Token::Comma)?;
    (is_literal(last) && *site.at(last + 1) == Token::RParen).then_some(last + 2)
}

/// A long IN or VALUES list would make a tree of a hundred times its size, so one item stands for a run of its shape.
fn repeated_constants(site: Site) -> Option<Edit> {
    let after_item = |comma| after_constants(site, (*site.at(comma) == Token::Comma).then_some(comma + 1)?);
    let length = after_item(0)?;
    let repeats = after_item(length) == Some(2 * length)
        && *site.at(2 * length) == Token::Comma
        && (0..length).all(|at| discriminant(site.at(at)) == discriminant(site.at(at + length)));
    repeats.then(|| Edit::skip(length.unsigned_abs()))
}

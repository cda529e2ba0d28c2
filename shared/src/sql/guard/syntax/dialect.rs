//! sqlparser's Snowflake dialect with a budget.
//!
//! The parser backtracks, and some nested calls make it read the same tokens twice at every level. Counting the
//! tokens that it moves over, forwards and back, stops such input whatever its shape.

use std::any::TypeId;
use std::cell::Cell;

use sqlparser::ast::{Expr, Ident, ObjectName, ObjectNamePart};
use sqlparser::dialect::{Dialect, SnowflakeDialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

#[derive(Debug)]
pub struct MeteredSnowflake {
    steps_left: Cell<usize>,
    last_position: Cell<usize>,
}

impl MeteredSnowflake {
    /// One pass takes at most two steps a token.
    pub fn for_tokens(count: usize) -> Self {
        Self { steps_left: Cell::new(2_000 + 16 * count), last_position: Cell::new(0) }
    }

    pub fn is_spent(&self) -> bool {
        self.steps_left.get() == 0
    }

    fn charge(&self, parser: &Parser) -> Result<(), ParserError> {
        let steps = self.last_position.replace(parser.index()).abs_diff(parser.index()).max(1);
        self.steps_left.set(self.steps_left.get().saturating_sub(steps));
        // The one error on which the parser does not try another reading.
        if self.is_spent() { Err(ParserError::RecursionLimitExceeded) } else { Ok(()) }
    }
}

/// A literal, a name or a call, read directly. sqlparser would first try each as a type, and word an error when it is none.
fn plain_operand(parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
    use Keyword::{ABS, AVG, COALESCE, COUNT, LOWER, MAX, MIN, NULLIF, NoKeyword, SUM, UPPER};
    let first = parser.peek_token_ref();
    let word = match &first.token {
        Token::Number(..) | Token::SingleQuotedString(_) => return Some(parser.parse_value().map(Expr::Value)),
        Token::Word(word) => word,
        _ => return None,
    };
    if !matches!(word.keyword, NoKeyword | ABS | AVG | COALESCE | COUNT | LOWER | MAX | MIN | NULLIF | SUM | UPPER) {
        return None;
    }
    let is_call = match (&parser.peek_nth_token_ref(1).token, &parser.peek_nth_token_ref(2).token) {
        // A lambda, the `(+)` of an outer join, and a word that may introduce a string.
        (Token::Arrow, _) | (_, Token::Arrow) | (Token::LParen, Token::Plus) => return None,
        (Token::SingleQuotedString(_) | Token::HexStringLiteral(_), _) => return None,
        (next, _) => *next == Token::LParen,
    };
    let name = word.to_ident(first.span);
    parser.advance_token();
    Some(if is_call { parser.parse_function(ObjectName::from(name)) } else { Ok(Expr::Identifier(name)) })
}

macro_rules! flags_of_snowflake {
    ($($flag:ident)*) => {
        $(fn $flag(&self) -> bool { SnowflakeDialect.$flag() })*
    };
}

/// Forwards all that `SnowflakeDialect` overrides, except `parse_statement` and `parse_column_option`, which no read
/// needs. A test compares the trees of the two.
impl Dialect for MeteredSnowflake {
    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        self.charge(parser).err().map(Err).or_else(|| plain_operand(parser))
    }

    fn dialect(&self) -> TypeId {
        SnowflakeDialect.dialect()
    }

    fn is_identifier_start(&self, character: char) -> bool {
        SnowflakeDialect.is_identifier_start(character)
    }

    fn is_identifier_part(&self, character: char) -> bool {
        SnowflakeDialect.is_identifier_part(character)
    }

    fn identifier_quote_style(&self, identifier: &str) -> Option<char> {
        SnowflakeDialect.identifier_quote_style(identifier)
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        self.charge(parser).err().map(Err).or_else(|| SnowflakeDialect.get_next_precedence(parser))
    }

    fn is_reserved_for_identifier(&self, keyword: Keyword) -> bool {
        // Otherwise a fault inside CASE or NOT is reported as a stray word after a column of that name.
        matches!(keyword, Keyword::CASE | Keyword::NOT) || SnowflakeDialect.is_reserved_for_identifier(keyword)
    }

    fn is_column_alias(&self, keyword: &Keyword, parser: &mut Parser) -> bool {
        SnowflakeDialect.is_column_alias(keyword, parser)
    }

    fn is_table_alias(&self, keyword: &Keyword, parser: &mut Parser) -> bool {
        let defines_window = *keyword == Keyword::WINDOW
            && matches!(&parser.peek_nth_token_ref(1).token, Token::Word(word) if word.keyword == Keyword::AS);
        !defines_window && SnowflakeDialect.is_table_alias(keyword, parser)
    }

    fn is_table_factor(&self, keyword: &Keyword, parser: &mut Parser) -> bool {
        SnowflakeDialect.is_table_factor(keyword, parser)
    }

    fn get_reserved_keywords_for_select_item_operator(&self) -> &[Keyword] {
        SnowflakeDialect.get_reserved_keywords_for_select_item_operator()
    }

    fn is_identifier_generating_function_name(&self, name: &Ident, parts: &[ObjectNamePart]) -> bool {
        SnowflakeDialect.is_identifier_generating_function_name(name, parts)
    }

    flags_of_snowflake! {
        allow_extract_custom allow_extract_single_quotes describe_requires_table_keyword
        supports_add_column_if_not_exists supports_array_element_not_null supports_array_typedef_with_parentheses
        supports_array_typedef_without_element_type supports_comma_separated_drop_column_list
        supports_comma_separated_trim supports_comment_on supports_connect_by supports_create_view_comment_syntax
        supports_dictionary_syntax supports_execute_immediate supports_extract_comma_syntax
        supports_from_trailing_commas supports_group_by_expr supports_hash_comment supports_lambda_functions
        supports_left_associative_joins_without_parens supports_map_typedef_with_parentheses
        supports_map_value_not_null supports_match_recognize supports_object_name_double_dot_notation
        supports_order_by_all supports_outer_join_operator supports_parens_around_table_factor
        supports_parenthesized_set_variables supports_partiql supports_projection_trailing_commas
        supports_select_expr_star supports_select_wildcard_exclude supports_select_wildcard_ilike
        supports_select_wildcard_rename supports_select_wildcard_replace supports_semantic_view_table_factor
        supports_show_like_before_in supports_space_separated_column_options supports_stages
        supports_string_literal_backslash_escape supports_subquery_as_function_arg supports_table_versioning
        supports_values_as_table_factor supports_window_function_null_treatment_arg
        supports_within_after_array_aggregation
    }
}

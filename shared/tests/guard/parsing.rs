//! `sql::parse`.

use shared::sql::parse::{self, ParseError};
use sqlparser::ast::Statement;
use sqlparser::dialect::SnowflakeDialect;
use sqlparser::parser::{Parser, ParserOptions};

#[test]
fn literals_and_names_display_as_written() {
    let texts = [r"'a\\b'", r"'it''s'", r"'it\'s'", r"'\\'''", r"'\''''", r"'\n\x41\d'", "''", "''''", r"$$a\'b$$"];
    for text in texts.into_iter().chain([r#""a""b""#, r#""a\""#, r#""a\""b""#, r#""""""#, r#"v:"a""b"."c d""#]) {
        assert_eq!(parse::expression(text).unwrap().to_string(), text);
        let query = format!("SELECT {text} FROM t");
        assert_eq!(parse::query(&query).unwrap().to_string(), query);
    }
}

#[test]
fn the_whole_input_must_be_consumed() {
    for sql in ["a + 1 -- note", "a /* note */", "a // note\n"] {
        assert!(parse::expression(sql).is_ok(), "{sql}");
    }
    for sql in ["", "a b", "a, b", "a)", "a; b", "a FROM t", "a ->> b"] {
        assert!(matches!(parse::expression(sql), Err(ParseError::Syntax(_))), "{sql}");
    }
    assert!(parse::query("SELECT 1; -- note").is_ok());
    for sql in ["", "SELECT 1; SELECT 2", "SELECT 1)", "SHOW TABLES", "SELECT 1 ->> SELECT 2"] {
        assert!(matches!(parse::query(sql), Err(ParseError::Syntax(_))), "{sql}");
    }
}

fn travels(sql: &str) -> bool {
    ["AT(", "BEFORE("].iter().any(|clause| sql.to_uppercase().replace(' ', "").contains(clause))
}

#[test]
fn time_travel_displays_as_sql_wherever_it_stands() {
    let (table, shown) = ("t AT(OFFSET => -60) AS d", "(SELECT * FROM t AT(OFFSET => -60)) AS d");
    for place in ["SELECT 1 FROM a JOIN @ ON true", "WITH c AS (SELECT 1 FROM @) SELECT (SELECT 1 FROM @)"] {
        assert_eq!(parse::query(&place.replace('@', table)).unwrap().to_string(), place.replace('@', shown));
    }
    let exists = |table| format!("EXISTS (SELECT 1 FROM {table})");
    assert_eq!(parse::expression(&exists(table)).unwrap().to_string(), exists(shown));
}

/// Fails when a new sqlparser teaches its Snowflake dialect something that ours does not forward.
#[test]
fn trees_match_those_of_the_stock_dialect() {
    let reads = crate::cases::reads();
    for sql in reads.iter().map(|case| &case.sql).filter(|sql| !sql.contains("->>")) {
        parse::with_room(|| {
            let parser = Parser::new(&SnowflakeDialect).with_options(ParserOptions::new().with_unescape(false));
            let stock = parser.try_with_sql(sql).and_then(|mut parser| parser.parse_statements());
            // Hints are comments to Snowflake, but the stock tokenizer keeps them. Time travel gains a subquery.
            if let Ok([Statement::Query(stock)]) = stock.as_deref()
                && !sql.contains("/*+")
                && !travels(sql)
            {
                assert_eq!(parse::query(sql).as_ref(), Ok(&**stock), "{sql}");
            }
        });
    }
}

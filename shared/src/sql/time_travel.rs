//! Tables that are read with AT, BEFORE or CHANGES.
//!
//! sqlparser prints `t AT(…) d` as `t d AT(…)`, which is not SQL. So a tree holds it as `(SELECT * FROM t AT(…)) d`,
//! which means the same and is right wherever it is printed.

use sqlparser::{
    ast::{Query, SelectItem, SetExpr, TableFactor, VisitMut},
    keywords::Keyword,
    tokenizer::{Token, TokenWithSpan},
};

use super::{
    guard::syntax::{self, ParseError},
    walk::{self, Part},
};

/// Parses the tokens, with each such table that has an alias put in a subquery.
pub fn parse_printable<T: VisitMut>(
    tokens: Vec<TokenWithSpan>,
    parse: fn(Vec<TokenWithSpan>) -> Result<T, ParseError>,
) -> Result<T, ParseError> {
    use Keyword::{AT, BEFORE, OF};
    if !tokens.iter().any(|it| matches!(&it.token, Token::Word(word) if matches!(word.keyword, AT | BEFORE | OF))) {
        return parse(tokens);
    }
    syntax::with_room(|| {
        let mut tree = parse(tokens)?;
        let select_all = syntax::query(syntax::lex("SELECT * FROM t")?)?;
        walk::edit(&mut tree, |part| {
            if let Part::Source(factor) = part {
                wrap(factor, &select_all);
            }
        });
        Ok(tree)
    })
}

fn wrap(factor: &mut TableFactor, select_all: &Query) {
    let TableFactor::Table { version: Some(_), alias: alias @ Some(_), .. } = factor else { return };
    let (alias, mut subquery) = (alias.take(), Box::new(select_all.clone()));
    if let SetExpr::Select(select) = &mut *subquery.body {
        std::mem::swap(&mut select.from[0].relation, factor);
    }
    *factor = TableFactor::Derived { lateral: false, subquery, alias, sample: None };
}

/// The table that `factor` reads in this way, with or without such a subquery around it.
pub fn table_in(factor: &TableFactor) -> Option<&TableFactor> {
    let table = match factor {
        TableFactor::Derived { subquery, .. } => {
            let select = subquery.body.as_select()?;
            let ([SelectItem::Wildcard(_)], [from]) = (&select.projection[..], &select.from[..]) else { return None };
            let travels = matches!(from.relation, TableFactor::Table { version: Some(_), .. });
            // Any other clause would show in print.
            (travels && subquery.to_string() == format!("SELECT * FROM {}", from.relation)).then_some(&from.relation)?
        }
        table => table,
    };
    matches!(table, TableFactor::Table { version: Some(_), .. }).then_some(table)
}

//! Walks a query's tree: every part must be a query, and every source of rows a kind that only reads.

use std::collections::BTreeSet;

use sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, Ident, ObjectName, ObjectNamePart, Query, Select, SetExpr, TableAlias,
    TableFactor, Value,
};
use sqlparser::tokenizer::{Location, Token};

use super::names;
use super::refusal::Refusal;
use crate::sql::walk::{Step, try_walk};

/// Where names stand that look like refused calls but are not: an allowed table function, an IDENTIFIER that names a
/// table, or an alias before its list of columns.
pub type Vouched = BTreeSet<Location>;

pub fn check(query: &Query) -> Result<Vouched, Refusal> {
    let mut walk = Walk::default();
    try_walk(query, |step| walk.step(step))?;
    Ok(walk.vouched)
}

#[derive(Default)]
struct Walk {
    vouched: Vouched,
}

impl Walk {
    fn step(&mut self, step: Step) -> Result<(), Refusal> {
        match step {
            Step::Statement => Err(Refusal::Write("A statement inside the query".to_owned())),
            Step::Query(query) => self.query(query),
            Step::Select(Select { into: Some(_), .. }) => Err(Refusal::Into),
            Step::Select(select) if !select.lateral_views.is_empty() => Err(Refusal::Unsupported("LATERAL VIEW")),
            // Its argument would escape the checks on sources.
            Step::Expr(Expr::Function(function)) if is_table_keyword(&function.name) => {
                Err(Refusal::Unsupported("TABLE(...) outside FROM"))
            }
            Step::Source(source) => self.source(source),
            _ => Ok(()),
        }
    }

    fn query(&mut self, query: &Query) -> Result<(), Refusal> {
        if !query.locks.is_empty() {
            return Err(Refusal::Lock);
        }
        if query.for_clause.is_some() {
            return Err(Refusal::Unsupported("A FOR clause"));
        }
        for cte in query.with.iter().flat_map(|with| &with.cte_tables) {
            self.alias(&cte.alias);
        }
        let mut bodies = vec![&*query.body];
        while let Some(body) = bodies.pop() {
            match body {
                SetExpr::SetOperation { left, right, .. } => bodies.extend([&**left, &**right]),
                SetExpr::Table(_) => return Err(Refusal::Unsupported("TABLE as a query")),
                // The rest are queries or statements, which the walk reaches next.
                _ => {}
            }
        }
        Ok(())
    }

    fn source(&mut self, source: &TableFactor) -> Result<(), Refusal> {
        let alias = match source {
            TableFactor::Table { name, args: None, alias, .. } | TableFactor::SemanticView { name, alias, .. } => {
                self.table(name)?;
                alias
            }
            TableFactor::Table { name, alias, .. } | TableFactor::Function { name, alias, .. } => {
                self.table_function(name)?;
                alias
            }
            TableFactor::TableFunction { expr, alias } => {
                match expr {
                    Expr::Function(function) => self.table_function(&function.name)?,
                    _ => check_table_literal(expr)?,
                }
                alias
            }
            TableFactor::Derived { alias, .. }
            | TableFactor::NestedJoin { alias, .. }
            | TableFactor::Pivot { alias, .. }
            | TableFactor::Unpivot { alias, .. }
            | TableFactor::MatchRecognize { alias, .. } => alias,
            _ => return Err(Refusal::Unsupported("This kind of FROM item")),
        };
        alias.iter().for_each(|alias| self.alias(alias));
        Ok(())
    }

    fn table(&mut self, name: &ObjectName) -> Result<(), Refusal> {
        if let [ObjectNamePart::Function(identifier)] = name.0.as_slice() {
            let [FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))] = identifier.args.as_slice() else {
                return Err(Refusal::IndirectName);
            };
            self.vouched.insert(identifier.name.span.start);
            return check_table_literal(argument);
        }
        plain_parts(name)?.last().map_or(Ok(()), |table| names::check_query_history(&table.value))
    }

    fn table_function(&mut self, name: &ObjectName) -> Result<(), Refusal> {
        let parts = plain_parts(name)?;
        names::check_table_function(&parts)?;
        self.vouched.extend(parts.last().map(|function| function.span.start));
        Ok(())
    }

    fn alias(&mut self, alias: &TableAlias) {
        // sqlparser also takes strings for column names, and `f('x')` is too like a call to excuse.
        if alias.columns.iter().all(|column| column.name.quote_style != Some('\'')) {
            self.vouched.insert(alias.name.span.start);
        }
    }
}

fn is_table_keyword(name: &ObjectName) -> bool {
    matches!(name.0.as_slice(), [ObjectNamePart::Identifier(name)] if name.value.eq_ignore_ascii_case("TABLE"))
}

fn check_table_literal(argument: &Expr) -> Result<(), Refusal> {
    let Expr::Value(literal) = argument else { return Err(Refusal::IndirectName) };
    let token = match &literal.value {
        Value::SingleQuotedString(text) => Token::SingleQuotedString(text.clone()),
        Value::DollarQuotedString(string) => Token::DollarQuotedString(string.clone()),
        _ => return Err(Refusal::IndirectName),
    };
    names::check_query_history(&names::table_in_literal(&token)?)
}

fn plain_parts(name: &ObjectName) -> Result<Vec<&Ident>, Refusal> {
    let parts = name.0.iter().map(|part| match part.as_ident() {
        // sqlparser takes a string for a name, but to Snowflake `FROM '@stage/path'` is a location.
        Some(part) if part.quote_style == Some('\'') => Err(Refusal::Files("A string in place of a table".to_owned())),
        Some(part) => Ok(part),
        None => Err(Refusal::IndirectName),
    });
    parts.collect()
}

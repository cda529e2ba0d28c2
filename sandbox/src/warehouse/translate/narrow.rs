//! Which tables a query of INFORMATION_SCHEMA asks about, so that rows are made for those alone.

use rusqlite::types::Value;
use sqlparser::ast::{BinaryOperator, Expr, InTarget, Select, TableFactor};

use super::Translator;
use crate::warehouse::information_schema::TableNames;

impl Translator<'_> {
    /// It may allow too many, since the WHERE clause is still applied.
    pub(super) fn tables_asked_about(&self, select: &Select) -> Option<TableNames> {
        let [from] = select.from.as_slice() else { return None };
        let TableFactor::Table { alias, .. } = &from.relation else { return None };
        let keeps_its_names = from.joins.is_empty() && alias.as_ref().is_none_or(|alias| alias.columns.is_empty());
        self.names_allowed_by(select.selection.as_ref().filter(|_| keeps_its_names)?)
    }

    fn names_allowed_by(&self, condition: &Expr) -> Option<TableNames> {
        match condition {
            Expr::Nested(inner) => self.names_allowed_by(inner),
            Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
                self.names_allowed_by(right).or_else(|| self.names_allowed_by(left))
            }
            Expr::BinaryOp { left, op: BinaryOperator::Eq, right } if is_table_name(left) => {
                Some(TableNames::Among([self.upper_text(right)?].into()))
            }
            Expr::In { expr, target: InTarget::List(names), negated: false, .. } if is_table_name(expr) => {
                names.iter().map(|name| self.upper_text(name)).collect::<Option<_>>().map(TableNames::Among)
            }
            Expr::Like { negated: false, any: false, expr, pattern, escape_char } if is_table_name(expr) => {
                let escape = match escape_char {
                    Some(escape) => {
                        self.upper_text(escape)?.chars().next().filter(char::is_ascii_punctuation).map(Some)?
                    }
                    None => None,
                };
                Some(TableNames::Like { pattern: self.upper_text(pattern)?, escape })
            }
            _ => None,
        }
    }

    fn upper_text(&self, constant: &Expr) -> Option<String> {
        let Expr::Value(written) = constant else { return None };
        let sql = format!("SELECT {}", self.value(&written.value).ok()?.sql);
        match self.warehouse.connection.query_row(&sql, [], |row| row.get(0)).ok()? {
            Value::Text(text) => Some(text.to_uppercase()),
            _ => None,
        }
    }
}

fn is_table_name(expression: &Expr) -> bool {
    matches!(expression, Expr::Identifier(_) | Expr::Function(_))
        && matches!(expression.to_string().to_uppercase().as_str(), "TABLE_NAME" | "UPPER(TABLE_NAME)")
}

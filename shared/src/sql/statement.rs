//! A statement that may be sent to Snowflake. There is no way to one but through the guard.

use super::guard::{self, ReadOnlySql, Refusal};

#[derive(Debug, Clone)]
pub struct Statement {
    sql: ReadOnlySql,
    values: Vec<String>,
    least_columns: usize,
}

impl Statement {
    pub fn new(sql: &str) -> Result<Self, Refusal> {
        Values::default().into_statement(sql)
    }

    /// For a statement whose rows are read by position or by name: a narrower result is not its own.
    pub fn yielding(self, least_columns: usize) -> Self {
        Self { least_columns, ..self }
    }

    /// The same, with one column for each item of its SELECT list.
    pub fn yielding_its_list(self) -> Self {
        let listed = self.sql.listed_columns();
        self.yielding(listed.unwrap_or(1))
    }

    pub fn least_columns(&self) -> usize {
        self.least_columns
    }

    pub fn sql(&self) -> &str {
        self.sql.as_str()
    }

    /// The text bound to each `?`, in order.
    pub fn values(&self) -> &[String] {
        &self.values
    }
}

/// The values of a statement being written. They travel beside the SQL, never in it.
#[derive(Default)]
pub struct Values(Vec<String>);

impl Values {
    /// The placeholder for `value`. Call it in the order in which the placeholders stand in the SQL.
    pub fn bind(&mut self, value: impl Into<String>) -> &'static str {
        self.0.push(value.into());
        "?"
    }

    pub fn into_statement(self, sql: &str) -> Result<Statement, Refusal> {
        Ok(Statement { sql: guard::check(sql)?, values: self.0, least_columns: 1 })
    }
}

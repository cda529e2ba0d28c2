//! What tables and columns exist, from INFORMATION_SCHEMA.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use super::{Field, MAX_ROWS, Rows, Snowflake};
use crate::{
    error::Result,
    sql::{
        name::{Quoted, TableName},
        statement::{Statement, Values},
    },
};

/// How one part of a name is matched. Both ignore case.
pub enum Match {
    Any,
    Name(String),
    /// A LIKE pattern, in which `!` escapes.
    Pattern(String),
}

impl Match {
    fn condition(&self, column: &str, values: &mut Values) -> String {
        match self {
            Self::Any => "TRUE".to_owned(),
            Self::Name(name) => format!("UPPER({column}) = {}", values.bind(name.to_uppercase())),
            Self::Pattern(pattern) => {
                format!("UPPER({column}) LIKE {} ESCAPE '!'", values.bind(pattern.to_uppercase()))
            }
        }
    }
}

#[derive(Serialize)]
pub struct Table {
    #[serde(skip)]
    pub name: TableName,
    pub kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row_count: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_altered: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
}

#[derive(Serialize)]
pub struct TableColumn {
    pub name: String,
    #[serde(rename = "type")]
    pub data_type: String,
    pub nullable: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collation: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
}

fn text(row: &[Value], position: usize) -> Option<String> {
    Field(Some(position)).of(row).map(str::to_owned)
}

impl Snowflake {
    pub async fn databases(&self) -> Result<Vec<String>> {
        let found = self.query(&Statement::new("SHOW TERSE DATABASES")?.yielding(2), MAX_ROWS).await?;
        let position = found.field("name").0.unwrap_or(1);
        Ok(found.rows.iter().filter_map(|row| text(row, position)).collect())
    }

    /// The matching tables and views of one database, and whether there were too many to list.
    pub async fn tables(&self, database: &str, schema: &Match, name: &Match) -> Result<(Vec<Table>, bool)> {
        let found = self.query(&tables_statement(database, schema, name)?, MAX_ROWS).await?;
        Ok((tables_of(&found, database), found.truncated))
    }

    pub async fn columns(&self, table: &TableName) -> Result<Vec<TableColumn>> {
        Ok(columns_of(&self.query(&full_columns_statement(&[table])?, MAX_ROWS).await?, table))
    }
}

pub fn tables_statement(database: &str, schema: &Match, name: &Match) -> Result<Statement> {
    let mut values = Values::default();
    let own = if matches!(schema, Match::Name(_)) { "" } else { "UPPER(TABLE_SCHEMA) <> 'INFORMATION_SCHEMA' AND " };
    let sql = format!(
        "SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE, ROW_COUNT, LAST_ALTERED, COMMENT FROM {}.INFORMATION_SCHEMA.TABLES \
         WHERE {own}{} AND {} ORDER BY 1, 2",
        Quoted(database),
        schema.condition("TABLE_SCHEMA", &mut values),
        name.condition("TABLE_NAME", &mut values),
    );
    Ok(values.into_statement(&sql)?.yielding(6))
}

pub fn tables_of(found: &Rows, database: &str) -> Vec<Table> {
    let tables = found.rows.iter().map(|row| Table {
        name: TableName {
            database: database.to_owned(),
            schema: text(row, 0).unwrap_or_default(),
            name: text(row, 1).unwrap_or_default(),
        },
        kind: text(row, 2).map(|kind| kind.to_lowercase().replace("base ", "")),
        row_count: text(row, 3).and_then(|count| count.parse().ok()),
        last_altered: text(row, 4),
        comment: text(row, 5),
    });
    tables.collect()
}

/// For one or more tables of one database. It is short enough to show as evidence.
pub fn columns_statement(tables: &[&TableName]) -> Result<Statement> {
    let listed = "TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME, DATA_TYPE, CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION, \
        NUMERIC_SCALE, IS_NULLABLE, COMMENT";
    from_columns_view(listed, tables)
}

/// The same with each timestamp's precision and each text's collation. Snowflake's manual calls those two columns "not
/// applicable", so they are read if they are there, and never asked for by name.
pub fn full_columns_statement(tables: &[&TableName]) -> Result<Statement> {
    from_columns_view("*", tables)
}

fn from_columns_view(listed: &str, tables: &[&TableName]) -> Result<Statement> {
    let mut values = Values::default();
    let mut any_of = |part: fn(&TableName) -> &String| {
        let distinct: BTreeSet<&String> = tables.iter().map(|table| part(table)).collect();
        distinct.into_iter().map(|name| values.bind(name)).collect::<Vec<_>>().join(", ")
    };
    let sql = format!(
        "SELECT {listed} FROM {}.INFORMATION_SCHEMA.COLUMNS WHERE TABLE_SCHEMA IN ({}) AND TABLE_NAME IN ({}) \
         ORDER BY TABLE_SCHEMA, TABLE_NAME, ORDINAL_POSITION",
        Quoted(tables.first().map_or("", |table| &table.database)),
        any_of(|table| &table.schema),
        any_of(|table| &table.name),
    );
    Ok(values.into_statement(&sql)?.yielding(9))
}

pub fn columns_of(found: &Rows, table: &TableName) -> Vec<TableColumn> {
    let [schema, table_name, name, kind, length, precision, scale, second_digits, nullable, collation, comment] = [
        "TABLE_SCHEMA",
        "TABLE_NAME",
        "COLUMN_NAME",
        "DATA_TYPE",
        "CHARACTER_MAXIMUM_LENGTH",
        "NUMERIC_PRECISION",
        "NUMERIC_SCALE",
        "DATETIME_PRECISION",
        "IS_NULLABLE",
        "COLLATION_NAME",
        "COMMENT",
    ]
    .map(|heading| found.field(heading));
    let data_type = |row| match (kind.of(row).unwrap_or_default(), length.of(row), precision.of(row)) {
        ("TEXT", Some(length), _) => format!("VARCHAR({length})"),
        ("TEXT", None, _) => "VARCHAR".to_owned(),
        ("NUMBER", _, Some(precision)) => format!("NUMBER({precision},{})", scale.of(row).unwrap_or("0")),
        // Nine digits of a second are the default.
        (other, ..) => match second_digits.of(row).filter(|digits| *digits != "9" && other.starts_with("TIME")) {
            Some(digits) => format!("{other}({digits})"),
            None => other.to_owned(),
        },
    };
    let rows = found.rows.iter().map(Vec::as_slice);
    let own = rows.filter(|row| table_name.of(row) == Some(&table.name) && schema.of(row) == Some(&table.schema));
    let columns = own.map(|row| TableColumn {
        name: name.of(row).unwrap_or_default().to_owned(),
        data_type: data_type(row),
        nullable: nullable.of(row) != Some("NO"),
        collation: collation.of(row).map(str::to_lowercase),
        comment: comment.of(row).map(str::to_owned),
    });
    columns.collect()
}

//! The views of INFORMATION_SCHEMA, made from the catalog at each use.

use std::collections::HashSet;

use rusqlite::types::Value;

use super::Warehouse;
use super::catalog::{Body, Column, FullName, Object};
use super::convert::convert;
use super::error::{SqlError, SqlResult};
use super::translate::Relation;
use super::types::SqlType;
use crate::pattern;

const TEXT: SqlType = SqlType::TEXT;
const NUMBER: SqlType = SqlType::INTEGER;

const OBJECT_NAME: &[(&str, SqlType)] = &[("TABLE_CATALOG", TEXT), ("TABLE_SCHEMA", TEXT), ("TABLE_NAME", TEXT)];
const TABLES: &[(&str, SqlType)] = &[
    ("TABLE_OWNER", TEXT),
    ("TABLE_TYPE", TEXT),
    ("ROW_COUNT", NUMBER),
    ("BYTES", NUMBER),
    ("CREATED", SqlType::TimestampLtz),
    ("LAST_ALTERED", SqlType::TimestampLtz),
    ("COMMENT", TEXT),
];
const COLUMNS: &[(&str, SqlType)] = &[
    ("COLUMN_NAME", TEXT),
    ("ORDINAL_POSITION", NUMBER),
    ("COLUMN_DEFAULT", TEXT),
    ("IS_NULLABLE", TEXT),
    ("DATA_TYPE", TEXT),
    ("CHARACTER_MAXIMUM_LENGTH", NUMBER),
    ("NUMERIC_PRECISION", NUMBER),
    ("NUMERIC_SCALE", NUMBER),
    ("DATETIME_PRECISION", NUMBER),
    ("COLLATION_NAME", TEXT),
    ("COMMENT", TEXT),
];

/// In upper case.
pub(super) enum TableNames {
    Among(HashSet<String>),
    Like { pattern: String, escape: Option<char> },
}

impl TableNames {
    fn include(&self, name: &str) -> bool {
        match self {
            Self::Among(names) => names.contains(&name.to_uppercase()),
            Self::Like { pattern, escape } => pattern::like(&name.to_uppercase(), pattern, *escape),
        }
    }
}

impl Warehouse {
    pub(super) fn information_schema(&self, view: &FullName, only: Option<&TableNames>) -> SqlResult<Relation> {
        let schemas = self.catalog.schemas(&view.database)?;
        let objects =
            self.catalog.objects.iter().filter(|(name, _)| {
                name.database == view.database && only.is_none_or(|names| names.include(&name.name))
            });
        let (headings, rows): (Vec<_>, Vec<_>) = match view.name.as_str() {
            "SCHEMATA" => (
                vec![("CATALOG_NAME", TEXT), ("SCHEMA_NAME", TEXT)],
                schemas.iter().map(|schema| vec![text(&view.database), text(schema)]).collect(),
            ),
            "TABLES" => (
                [OBJECT_NAME, TABLES].concat(),
                objects.map(|(name, object)| self.table_row(name, object)).collect::<SqlResult<_>>()?,
            ),
            "VIEWS" => (
                [OBJECT_NAME, &[("VIEW_DEFINITION", TEXT)]].concat(),
                objects
                    .filter_map(|(name, object)| match &object.body {
                        Body::View { query } => Some(named(name, [format!("CREATE VIEW {name} AS {query}").into()])),
                        Body::Table { .. } => None,
                    })
                    .collect(),
            ),
            "COLUMNS" => (
                [OBJECT_NAME, COLUMNS].concat(),
                objects
                    .flat_map(|(name, object)| {
                        object.columns.iter().zip(1..).map(|(column, position)| column_row(name, column, position))
                    })
                    .collect(),
            ),
            other => return Err(SqlError::unsupported(format!("INFORMATION_SCHEMA.{other}"))),
        };
        Ok(Relation::of_values(headings.into_iter().map(|(name, kind)| Column::new(name, kind)).collect(), &rows))
    }

    fn table_row(&self, name: &FullName, object: &Object) -> SqlResult<Vec<Value>> {
        let rows = self.row_count(name);
        let altered = convert(&object.altered.to_string().into(), TEXT, SqlType::TimestampLtz)?;
        let cells = [
            text("TRANSFORMER"),
            text(if object.is_view() { "VIEW" } else { "BASE TABLE" }),
            rows.into(),
            rows.map(|rows| rows * object.columns.len() as i64 * 8).into(),
            altered.clone(),
            altered,
            object.comment.clone().into(),
        ];
        Ok(named(name, cells))
    }
}

fn column_row(table: &FullName, column: &Column, position: i64) -> Vec<Value> {
    let cells = [
        text(&column.name),
        position.into(),
        Value::Null,
        text(if column.nullable { "YES" } else { "NO" }),
        text(column.kind.family()),
        column.kind.length().into(),
        column.kind.precision().into(),
        column.kind.scale().into(),
        (column.kind.is_timestamp() || column.kind == SqlType::Time)
            .then_some(column.second_digits.unwrap_or(9))
            .into(),
        column.collation.clone().into(),
        column.comment.clone().into(),
    ];
    named(table, cells)
}

fn named(object: &FullName, cells: impl IntoIterator<Item = Value>) -> Vec<Value> {
    [text(&object.database), text(&object.schema), text(&object.name)].into_iter().chain(cells).collect()
}

fn text(cell: &str) -> Value {
    Value::Text(cell.to_owned())
}

//! The state of dynamic tables. Snowflake adds columns to these functions, so they are read by name.

use jiff::Timestamp;
use serde_json::Value;

use super::{MAX_ROWS, Rows, Snowflake, cell::instant};
use crate::{
    error::{ErrorKind, Result},
    sql::{
        name::{Quoted, TableName},
        statement::{Statement, Values},
    },
};

/// Without MONITOR on a table, Snowflake gives its name and nothing else.
#[derive(Debug, Clone)]
pub struct DynamicTable {
    pub table: TableName,
    /// ACTIVE (once RUNNING) or SUSPENDED.
    pub scheduling: Option<String>,
    pub suspension_reason: Option<String>,
    pub last_refresh: Option<Refresh>,
    pub target_lag_seconds: Option<i64>,
    /// What the last good refresh brought the table up to.
    pub data_as_of: Option<Timestamp>,
}

#[derive(Debug, Clone)]
pub struct Refresh {
    /// SUCCEEDED, FAILED, UPSTREAM_FAILED or CANCELLED, among others.
    pub state: String,
    pub code: Option<String>,
    pub message: Option<String>,
}

struct Named<'a>(&'a Rows, &'a [Value]);

impl Named<'_> {
    fn text(&self, column: &str) -> Option<String> {
        self.0.field(column).of(self.1).map(str::to_owned)
    }

    fn refresh(&self, state: &str) -> Option<Refresh> {
        Some(Refresh {
            state: self.text(state)?.to_uppercase(),
            code: self.text(&format!("{state}_CODE")),
            message: self.text(&format!("{state}_MESSAGE")),
        })
    }

    /// A field of SCHEDULING_STATE, which is an object whose keys come in either case.
    fn scheduling(&self, field: &str) -> Option<String> {
        let text = self.text("SCHEDULING_STATE")?;
        match serde_json::from_str::<serde_json::Map<String, Value>>(&text) {
            Ok(object) => {
                object.iter().find(|(name, _)| name.eq_ignore_ascii_case(field))?.1.as_str().map(str::to_uppercase)
            }
            Err(_) => (field == "state" && text != "null").then(|| text.to_uppercase()),
        }
    }
}

impl Snowflake {
    pub async fn dynamic_tables(&self, database: &str) -> Result<Vec<DynamicTable>> {
        let sql = format!(
            "SELECT * FROM TABLE({}.INFORMATION_SCHEMA.DYNAMIC_TABLES(RESULT_LIMIT => {MAX_ROWS}))",
            Quoted(database)
        );
        let found = self.query(&Statement::new(&sql)?.yielding(3), MAX_ROWS).await?;
        if found.truncated || found.rows.len() == MAX_ROWS {
            return Err(ErrorKind::TooLarge.because(format!("{database} has too many dynamic tables to list.")));
        }
        let tables = found.rows.iter().map(|row| Named(&found, row)).filter_map(|row| {
            Some(DynamicTable {
                table: TableName {
                    database: row.text("DATABASE_NAME")?,
                    schema: row.text("SCHEMA_NAME")?,
                    name: row.text("NAME")?,
                },
                scheduling: row.scheduling("state"),
                suspension_reason: row.scheduling("reason_code"),
                last_refresh: row.refresh("LAST_COMPLETED_REFRESH_STATE"),
                target_lag_seconds: row
                    .text("TARGET_LAG_SEC")
                    .and_then(|seconds| seconds.parse().ok())
                    .filter(|seconds| *seconds > 0),
                data_as_of: row.text("LATEST_DATA_TIMESTAMP").and_then(|text| instant(&text)),
            })
        });
        Ok(tables.collect())
    }

    /// A table's refreshes of the past day, newest first.
    pub async fn refreshes(&self, table: &TableName, most: usize) -> Result<Vec<Refresh>> {
        // The limit applies before WHERE does. NAME takes no bound value, so only a plain name is passed to it.
        let name = Some(table.readable()).filter(|name| !name.contains('"'));
        let (mut values, name) =
            (Values::default(), name.map(|name| format!("NAME => '{name}', ")).unwrap_or_default());
        let sql = format!(
            "SELECT STATE, STATE_CODE, STATE_MESSAGE FROM TABLE({}.INFORMATION_SCHEMA.DYNAMIC_TABLE_REFRESH_HISTORY({name}RESULT_LIMIT => {MAX_ROWS})) \
             WHERE DATABASE_NAME = {} AND SCHEMA_NAME = {} AND NAME = {} AND STATE IN ('SUCCEEDED', 'FAILED') ORDER BY DATA_TIMESTAMP DESC",
            Quoted(&table.database),
            values.bind(&table.database),
            values.bind(&table.schema),
            values.bind(&table.name),
        );
        let found = self.query(&values.into_statement(&sql)?.yielding(3), most).await?;
        Ok(found.rows.iter().filter_map(|row| Named(&found, row).refresh("STATE")).collect())
    }
}

//! A client for Snowflake's SQL API. It takes only statements that passed the guard.

pub mod catalog;
mod cell;
pub mod dynamic;
mod execution;
mod failure;
mod partition;
mod request;
mod scalars;
mod wire;

use std::{sync::Arc, time::Duration};

pub use cell::instant;
use serde::Serialize;
use serde_json::Value;
use tokio::time::Instant;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    config::SettingsSource,
    error::{Error, Result},
    jobs::Journal,
    sql::statement::Statement,
    text::counted,
    upstream::Pools,
};

pub const MAX_ROWS: usize = 10_000;
const MAX_RESULT_BYTES: usize = 16 << 20;
const LONGEST_STATEMENT: Duration = Duration::from_secs(300);

#[derive(Debug, Clone, Serialize)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    pub data_type: String,
}

/// A statement's result. Numbers are text, so that all 38 digits survive JSON.
#[derive(Debug, Clone, Serialize)]
pub struct Rows {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Value>>,
    /// Whether the statement yields more rows than these.
    pub truncated: bool,
    pub query_id: String,
}

/// A column's place in a result, if it has one.
#[derive(Clone, Copy)]
struct Field(Option<usize>);

impl Field {
    /// None for NULL and for empty text.
    fn of(self, row: &[Value]) -> Option<&str> {
        row.get(self.0?)?.as_str().filter(|text| !text.is_empty())
    }
}

impl Rows {
    fn field(&self, name: &str) -> Field {
        Field(self.columns.iter().position(|column| column.name.eq_ignore_ascii_case(name)))
    }
}

/// A statement with its result, as `query` returns it and as evidence is stored.
#[derive(Serialize)]
pub struct QueryReport {
    pub summary: String,
    pub sql: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bound_values: Vec<String>,
    pub row_count: usize,
    #[serde(flatten)]
    pub result: Rows,
}

impl QueryReport {
    pub fn new(statement: &Statement, result: Rows) -> Self {
        let rows = counted(result.rows.len(), "row");
        let summary = match result.truncated {
            false => format!("{rows}."),
            true => format!(
                "The first {rows}; there are more. Filter, aggregate, or raise max_rows (at most {MAX_ROWS} rows and {} MB).",
                MAX_RESULT_BYTES >> 20
            ),
        };
        Self {
            summary,
            sql: statement.sql().to_owned(),
            bound_values: statement.values().to_vec(),
            row_count: result.rows.len(),
            result,
        }
    }
}

/// What unqualified names in a statement mean.
#[derive(Debug, Clone, Default)]
pub struct Namespace {
    pub database: Option<String>,
    pub schema: Option<String>,
}

/// One call's access to Snowflake.
#[derive(Clone)]
pub struct Snowflake {
    pub(crate) settings: Arc<SettingsSource>,
    pub(crate) pools: Arc<Pools>,
    pub(crate) deadline: Instant,
    pub(crate) journal: Arc<Journal>,
    /// The call waits for these before it replies, since Lambda freezes the process afterwards.
    pub(crate) running: TaskTracker,
}

impl Snowflake {
    /// Cancels statements that a job left running. Returns how many could not be.
    pub async fn cancel_all(&self, handles: &[String]) -> usize {
        futures::future::join_all(handles.iter().map(|handle| self.cancel(handle)))
            .await
            .iter()
            .filter(|stopped| !**stopped)
            .count()
    }

    pub async fn query(&self, statement: &Statement, max_rows: usize) -> Result<Rows> {
        self.query_in(Namespace::default(), statement, max_rows).await
    }

    /// Dropping the future cancels the statement in Snowflake, unless the call has been handed over.
    pub async fn query_in(&self, namespace: Namespace, statement: &Statement, max_rows: usize) -> Result<Rows> {
        let abandoned = CancellationToken::new();
        let _on_drop = abandoned.clone().drop_guard();
        let execution =
            execution::Execution { client: self.clone(), namespace, statement: statement.clone(), max_rows, abandoned };
        self.running.spawn(execution.run()).await.map_err(Error::internal)?
    }
}

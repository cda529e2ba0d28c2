//! Snowflake's SQL API v2: submit, poll and cancel.

mod auth;
mod reply;
mod submission;

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Router, middleware};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout, timeout_at};

pub(super) use self::auth::TrustedKey;
use self::reply::Refusal;
use self::submission::Submission;
use super::{Shared, header_text, lock};
use crate::warehouse::{ResultSet, SqlError, SqlResult};

/// How long a request without `async` waits before it answers 202.
const SYNCHRONOUS_WAIT: Duration = Duration::from_secs(45);
/// The most real work that one statement may take.
const WORK_LIMIT: Duration = Duration::from_secs(30);

type Sandbox = State<Arc<Shared>>;

/// A statement as it was submitted.
#[derive(Clone, Debug, Serialize)]
pub struct Statement {
    pub sql: String,
    /// The bound values in order; `None` is NULL.
    pub bindings: Vec<Option<String>>,
    pub request_id: Option<String>,
    pub handle: String,
    pub database: Option<String>,
    pub schema: Option<String>,
    pub warehouse: Option<String>,
    pub role: Option<String>,
    pub timeout: Option<u64>,
    pub rows_per_resultset: Option<usize>,
    pub query_tag: Option<String>,
    /// Whether a cancel for it arrived.
    pub cancelled: bool,
    /// The warehouse's message, if it fails.
    pub error: Option<String>,
}

/// The work is done at once, and its outcome is held back until `ready_at`.
pub(super) struct Execution {
    pub statement: Statement,
    outcome: Option<SqlResult<Arc<ResultSet>>>,
    ready_at: Instant,
    partition_rows: usize,
    created_on: i64,
}

impl Execution {
    fn finished(&self) -> Option<&SqlResult<Arc<ResultSet>>> {
        self.outcome.as_ref().filter(|_| Instant::now() >= self.ready_at)
    }

    fn settle(&mut self, outcome: SqlResult<Arc<ResultSet>>) {
        self.statement.error = outcome.as_ref().err().map(|error| error.message.clone());
        self.outcome = Some(outcome);
    }
}

pub(super) fn routes(shared: &Arc<Shared>) -> Router<Arc<Shared>> {
    Router::new()
        .route("/api/v2/statements", post(submit))
        .route("/api/v2/statements/{handle}", get(poll))
        .route("/api/v2/statements/{handle}/cancel", post(cancel))
        .route_layer(middleware::from_fn_with_state(shared.clone(), auth::authenticate))
        .layer(DefaultBodyLimit::max(16 << 20))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Options {
    request_id: Option<String>,
    retry: bool,
    r#async: bool,
    partition: usize,
}

async fn submit(
    State(shared): Sandbox,
    Query(options): Query<Options>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, Refusal> {
    if !header_text(&headers, "content-type").starts_with("application/json") {
        return Err(Refusal::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "390142",
            "Content-Type must be application/json.",
        ));
    }
    if options.request_id.as_ref().is_some_and(|id| uuid::Uuid::try_parse(id).is_err()) {
        return Err(Refusal::payload("requestId must be a UUID."));
    }
    let at = start(&shared, &Submission::parse(&body)?, &options)?;
    if options.r#async {
        return Ok(lock(&shared.executions)[at].running());
    }
    let finish = async {
        wait_for(&shared, at, |execution| execution.outcome.is_some()).await;
        let ready_at = lock(&shared.executions)[at].ready_at;
        // A cancel ends it sooner.
        let _ = timeout_at(ready_at, wait_for(&shared, at, |execution| execution.finished().is_some())).await;
    };
    let _ = timeout(SYNCHRONOUS_WAIT, finish).await;
    lock(&shared.executions)[at].reply(0, StatusCode::REQUEST_TIMEOUT)
}

async fn wait_for(shared: &Shared, at: usize, condition: fn(&Execution) -> bool) {
    loop {
        let settled = shared.settled.notified();
        if condition(&lock(&shared.executions)[at]) {
            return;
        }
        settled.await;
    }
}

/// Returns the execution's position, which is an earlier one's if this is a resend.
fn start(shared: &Arc<Shared>, submission: &Submission, options: &Options) -> Result<usize, Refusal> {
    let session = submission.session()?;
    let statement = submission.record(&session, options.request_id.clone());
    let (duration, partition_rows) = {
        let controls = lock(&shared.controls);
        (controls.statement_duration, controls.partition_rows)
    };
    let timeout = statement.timeout.filter(|&seconds| seconds > 0).map_or(Duration::MAX, Duration::from_secs);
    let sql = statement.sql.clone();

    let mut executions = lock(&shared.executions);
    let is_resent = |earlier: &Execution| {
        earlier.statement.request_id == options.request_id && !matches!(earlier.finished(), Some(Err(_)))
    };
    if options.retry
        && options.request_id.is_some()
        && let Some(at) = executions.iter().rposition(is_resent)
    {
        return Ok(at);
    }
    let (at, ready_at) = (executions.len(), Instant::now() + duration.min(timeout));
    let created_on = jiff::Timestamp::now().as_millisecond();
    executions.push(Execution { statement, outcome: None, ready_at, partition_rows, created_on });
    drop(executions);

    let shared = shared.clone();
    tokio::task::spawn_blocking(move || {
        let warehouse = lock(&shared.world).warehouse.clone();
        let outcome = if duration > timeout {
            Err(SqlError::timed_out(timeout.as_secs()))
        } else {
            warehouse.with(|warehouse| warehouse.run_within(timeout.min(WORK_LIMIT), &sql, &session))
        };
        let execution = &mut lock(&shared.executions)[at];
        if execution.outcome.is_none() {
            execution.settle(outcome.map(Arc::new));
            shared.settled.notify_waiters();
        }
    });
    Ok(at)
}

fn position(shared: &Shared, handle: &str) -> Result<usize, Refusal> {
    let found = lock(&shared.executions).iter().rposition(|execution| execution.statement.handle == handle);
    found.ok_or_else(|| Refusal::unknown_handle(handle))
}

async fn poll(
    shared: Sandbox,
    Path(handle): Path<String>,
    Query(options): Query<Options>,
) -> Result<Response, Refusal> {
    let at = position(&shared, &handle)?;
    // Work that takes a moment should not cost the client a whole polling interval.
    let _ = timeout(Duration::from_secs(1), wait_for(&shared, at, |execution| execution.outcome.is_some())).await;
    lock(&shared.executions)[at].reply(options.partition, StatusCode::UNPROCESSABLE_ENTITY)
}

async fn cancel(shared: Sandbox, Path(handle): Path<String>) -> Result<Response, Refusal> {
    let at = position(&shared, &handle)?;
    let execution = &mut lock(&shared.executions)[at];
    execution.statement.cancelled = true;
    if execution.finished().is_none() {
        execution.settle(Err(SqlError::cancelled()));
        execution.ready_at = Instant::now();
        shared.settled.notify_waiters();
    }
    Ok(execution.failure(StatusCode::OK, &SqlError::cancelled()))
}

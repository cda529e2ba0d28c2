//! `/sandbox/*`: some of the handle's methods, for tests in other languages. These requests are not recorded.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Service, Shared, lock};

type Sandbox = State<Arc<Shared>>;
type Reply = Result<Json<Value>, (StatusCode, Json<Value>)>;

pub(super) fn routes() -> Router<Arc<Shared>> {
    Router::new()
        .route("/sandbox/requests", get(async |shared: Sandbox| Json(lock(&shared.requests).clone())))
        .route("/sandbox/tally", post(async |shared: Sandbox| Json(std::mem::take(&mut *lock(&shared.tally)))))
        .route("/sandbox/statements", get(async |shared: Sandbox| Json(shared.statements())))
        .route("/sandbox/concurrency", get(peak_concurrency))
        .route("/sandbox/faults", post(add_fault))
        .route("/sandbox/rotate", post(rotate))
        .route("/sandbox/runs", post(plant))
        .route("/sandbox/latency", post(set_latency))
        .route("/sandbox/sql", post(execute))
        .route("/sandbox/warehouse", get(warehouse))
}

fn reply(work: impl FnOnce() -> anyhow::Result<Value>) -> Reply {
    work().map(Json).map_err(|error| (StatusCode::BAD_REQUEST, Json(json!({ "error": format!("{error:#}") }))))
}

async fn peak_concurrency(shared: Sandbox) -> Json<Value> {
    let [coalesce, snowflake] = [Service::Coalesce, Service::Snowflake].map(|service| shared.peak_concurrency(service));
    Json(json!({ "coalesce": coalesce, "snowflake": snowflake }))
}

async fn add_fault(shared: Sandbox, body: String) -> Reply {
    reply(|| {
        lock(&shared.controls).faults.push(serde_json::from_str(&body)?);
        Ok(json!({}))
    })
}

async fn rotate(shared: Sandbox) -> Json<Value> {
    shared.rotate_tokens();
    Json(shared.settings().into_iter().collect())
}

async fn plant(shared: Sandbox, body: String) -> Reply {
    reply(|| Ok(json!({ "run_id": lock(&shared.world).plant(serde_json::from_str(&body)?)? })))
}

async fn set_latency(shared: Sandbox, Json(milliseconds): Json<u64>) -> Json<Value> {
    lock(&shared.controls).latency = Duration::from_millis(milliseconds);
    Json(json!({}))
}

/// The body is `{"sql": "…"}`, or the SQL itself.
async fn execute(shared: Sandbox, body: String) -> Reply {
    #[derive(Deserialize)]
    struct Wrapped {
        sql: String,
    }
    let sql = serde_json::from_str(&body).map_or(body, |Wrapped { sql }| sql);
    reply(|| lock(&shared.world).execute(&sql).map(|()| json!({})))
}

async fn warehouse(shared: Sandbox) -> Reply {
    reply(|| Ok(lock(&shared.world).warehouse_sql()?.into()))
}

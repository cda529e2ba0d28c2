//! Jobs as MCP tasks, for clients that have the extension. A task's id is its result id.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use rmcp::{
    ErrorData,
    model::{CreateTaskResult, DetailedTask, GetTaskResult, Task, TaskPayload, TaskStatus},
};
use serde_json::Value;

use super::server::{protocol_error, tool_result};
use crate::{
    context::{Context, Origin, Services},
    error::{Error, Result},
    jobs,
    store::{Outcome, ResultId},
    tools::{
        FETCH_RESULT,
        registry::{self, Answer, Fields, fields},
    },
};

const POLL_MS: u64 = 1000;

fn working(id: &ResultId, created_at: Timestamp, retention: Duration) -> Task {
    Task::new(id.to_string(), TaskStatus::Working, created_at.to_string(), Timestamp::now().to_string())
        .with_ttl_ms(retention.as_millis() as u64)
        .with_poll_interval_ms(POLL_MS)
}

async fn task(cx: &Context, id: &ResultId) -> Result<Task> {
    let store = cx.store()?;
    let job = cx.in_time(jobs::read(store, id)).await?.ok_or_else(|| store.no_such_result(id))?;
    Ok(working(id, job.created_at, store.retention))
}

/// `fetch_result`, with no wait.
pub async fn fetch(services: &Arc<Services>, origin: Origin, id: &str, mut arguments: Fields) -> Result<Answer> {
    arguments.extend(fields([("result_id", Value::from(id)), ("no_wait", true.into())]));
    registry::call(services, origin, FETCH_RESULT, arguments).await
}

/// The job's outcome, which tells its own failure from a failure to fetch it.
async fn ended(cx: &Context, id: &ResultId, error: &Error) -> Result<Outcome> {
    cx.in_time(cx.store()?.outcome(id)).await?.ok_or_else(|| error.clone())
}

/// Reads nothing from the store: the wait is spent, and a fault now would lose the id of a job that is running.
pub async fn created(services: &Services, id: &ResultId) -> Result<CreateTaskResult, ErrorData> {
    let retention = services.settings.current().await.map_err(protocol_error)?.retention;
    Ok(CreateTaskResult::new(working(id, Timestamp::now(), retention)))
}

pub async fn get(services: &Arc<Services>, origin: Origin, task_id: &str) -> Result<GetTaskResult, ErrorData> {
    let detailed = async {
        let (id, cx) = (task_id.parse::<ResultId>()?, Context::for_call(services, origin.clone()).await?);
        let (task, answer) = tokio::join!(task(&cx, &id), fetch(services, origin, task_id, Fields::new()));
        let task = task?;
        let answer = match answer {
            Ok(answer) if answer.running.is_some() => {
                return Ok(DetailedTask::new(
                    task.with_status_message(answer.fields["progress"].as_str().unwrap_or_default()),
                    TaskPayload::Working,
                ));
            }
            Err(error) => match ended(&cx, &id, &error).await? {
                own if own.is_cancelled() => {
                    return Ok(DetailedTask::new(task, TaskPayload::Cancelled));
                }
                Outcome::Failed(_) => Err(error),
                Outcome::Complete(_) => return Err(error),
            },
            answer => answer,
        };
        // A tool's error is a completed task too: "failed" is for protocol errors.
        let result =
            serde_json::to_value(tool_result(answer)).and_then(serde_json::from_value).map_err(Error::internal)?;
        Ok(DetailedTask::new(task, TaskPayload::Completed { result }))
    };
    detailed.await.map(GetTaskResult::new).map_err(protocol_error)
}

pub async fn cancel(services: &Arc<Services>, origin: Origin, task_id: &str) -> Result<(), ErrorData> {
    let id: ResultId = task_id.parse().map_err(protocol_error)?;
    let cx = Context::for_call(services, origin.clone()).await.map_err(protocol_error)?;
    match fetch(services, origin, task_id, fields([("cancel", true)])).await {
        Ok(_) => Ok(()),
        Err(error) => ended(&cx, &id, &error).await.map(drop).map_err(protocol_error),
    }
}

use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::timeout_at;

use super::{
    Pace, Tool,
    registry::{Product, SHARE_OF_WAIT, Window, watch},
};
use crate::{
    config::{Caller, Toolset},
    context::Context,
    error::{ErrorKind, Result},
    jobs::{self, Job, Work},
    snapshot::{self, Snapshot},
    store::{Outcome, ResultId},
    text::counted,
};

pub struct FetchResult;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    /// The result_id of an earlier answer, or its citation marker.
    result_id: String,
    /// Where to go on: the earlier answer's page.next_offset.
    offset: Option<usize>,
    /// A path from page.cut, to read one shortened value whole.
    path: Option<String>,
    /// Stop the job and its statements in Snowflake.
    #[serde(default)]
    cancel: bool,
    /// Give a running job's progress at once, without waiting for it.
    #[serde(default)]
    no_wait: bool,
}

impl Tool for FetchResult {
    const NAME: &'static str = super::FETCH_RESULT;
    const TITLE: &'static str = "Fetch a stored result, or cancel a job";
    const DESCRIPTION: &'static str = "Get a result by its id: a job's answer, the next page of one that was cut, or the evidence behind a \
        citation. It waits for a running job, and then gives its progress and findings so far; call it again until status is \
        complete. The result has the shape of the original call, and nothing is run twice.";
    const TOOLSET: Toolset = Toolset::Always;
    const PACE: Pace = Pace::KeepsTime;
    type Args = Args;
    type Output = Product;

    async fn call(cx: &Context, args: Args) -> Result<Product> {
        let (mut id, store) = (args.result_id.parse::<ResultId>()?, cx.store()?);
        let window = Window { offset: args.offset.unwrap_or(0), path: args.path };
        let first_step = window.path.as_deref().and_then(|path| path.strip_prefix('/')?.split('/').next());
        if let Some(file) = first_step.filter(|step| step.ends_with(snapshot::EXTENSION)) {
            let records = async { Snapshot::open(store, &id, &cx.origin.caller).await?.as_result(file).await };
            let records = cx.in_time(records).await?;
            return Ok(Product::Stored(id, records, window));
        }
        if !args.cancel {
            let until = if args.no_wait { cx.started } else { cx.after_waiting(SHARE_OF_WAIT) };
            return watch::result(cx, id, until, window).await;
        }
        let mut ended = cx.in_time(store.outcome(&id)).await?;
        if let Some(next) = ended.as_ref().and_then(watch::sequel) {
            (ended, id) = (cx.in_time(store.outcome(&next)).await?, next);
        }
        let outcome = match ended {
            // A second cancel tries again to stop the statements.
            Some(outcome) if !outcome.is_cancelled() => outcome,
            ended => match cx.in_time(jobs::read(store, &id)).await? {
                None => ended.ok_or_else(|| store.no_such_result(&id))?,
                Some(job) => cancel(cx, &id, &job).await?,
            },
        };
        Ok(Product::Stored(id, outcome, window))
    }
}

/// If the job finishes first, its result stands.
async fn cancel(cx: &Context, id: &ResultId, job: &Job) -> Result<Outcome> {
    let (store, caller) = (cx.store()?, &cx.origin.caller);
    if caller.name != job.caller && *caller != Caller::local() {
        return Err(
            ErrorKind::AccessDenied.because(format!("Only {}, who started this job, can cancel it.", job.caller))
        );
    }
    let cancelled = ErrorKind::Cancelled.because(match job.work {
        Work::Write { .. } => {
            return Err(ErrorKind::BadInput.because(format!(
                "A confirmed write is not stopped halfway. fetch_result(result_id={id}) tells how it ends."
            )));
        }
        Work::Follow { run_id } => {
            format!(
                "{} stopped waiting for run {run_id}. The run itself was not stopped: cancel_run does that.",
                caller.name
            )
        }
        _ => format!("The job was cancelled by {}, so it has no result.", caller.name),
    });
    let mut outcome = Outcome::Failed(cancelled.clone());
    if !cx.in_time(store.finish(id, job.work.name(), &outcome)).await? {
        outcome = cx.in_time(store.outcome(id)).await?.ok_or_else(|| store.no_such_result(id))?;
    }
    if !outcome.is_cancelled() {
        return Ok(outcome);
    }
    // A live worker stops its own statements too, but it may be dead.
    let notes = cx.in_time(jobs::standing(store, id, job)).await?.notes;
    let handles = notes.open_handles();
    let left = timeout_at(cx.reply_by, cx.snowflake.cancel_all(&handles)).await.unwrap_or(handles.len());
    match left + notes.unacknowledged() {
        0 => Ok(outcome),
        left => Err(ErrorKind::Cancelled.because(format!(
            "{cancelled} Snowflake did not confirm stopping {}: cancel again, or it ends by itself within 5 minutes.",
            counted(left, "statement")
        ))),
    }
}

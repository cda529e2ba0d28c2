//! Runs jobs: in the worker function when deployed, and otherwise in the process that took the call.

pub(crate) mod function;
mod invoke;
pub mod lambda;
mod runtime_loop;

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::{FutureExt, TryFutureExt};
pub(crate) use runtime_loop::RuntimeLoop;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    config::{Caller, Values},
    context::{Consent, Context, Origin, Services},
    error::{Error, Result},
    jobs::{self, HEARTBEAT, Journal, Lease, Work},
    store::{Outcome, ResultId},
    tools::registry,
};

/// Steps come in bursts, and one write serves a burst.
const LEAST_BETWEEN_BEATS: Duration = Duration::from_millis(200);
/// One request that hangs must not keep a live worker silent until it is replaced.
const LONGEST_BEAT: Duration = Duration::from_secs(5);

/// Everything that a process needs to answer calls.
pub fn services(environment: Values) -> Arc<Services> {
    Services::new(environment, Box::new(|services, id| dispatch(services, id).boxed()))
}

async fn dispatch(services: Arc<Services>, id: ResultId) -> Result<()> {
    match &services.settings.current().await?.worker_function {
        Some(function) => invoke::start(function, id).await,
        None => {
            services.workers.clone().spawn(async move { run(&services, &id, jobs::BUDGET).await });
            Ok(())
        }
    }
}

/// Takes up a job, unless it is finished or another worker has it. An error means that nothing was recorded.
pub async fn run(services: &Arc<Services>, id: &ResultId, budget: Duration) -> Result<()> {
    let attempt = attempt(services, id, budget).await;
    attempt.inspect_err(
        |error| tracing::error!(result_id = %id, fault = error.message, "a job could not be run or recorded"),
    )
}

async fn attempt(services: &Arc<Services>, id: &ResultId, budget: Duration) -> Result<()> {
    let store = services.store(&*services.settings.current().await?)?;
    let look = || async {
        let (job, outcome) = tokio::try_join!(jobs::read(store, id), store.outcome(id))?;
        let job = job.ok_or_else(|| store.no_such_result(id))?;
        Ok::<_, Error>(if outcome.is_some() { None } else { Some((jobs::standing(store, id, &job).await?, job)) })
    };
    // A write is never started again, so one failed read here would lose it.
    let Some((standing, job)) = look().or_else(|_| look()).await? else { return Ok(()) };
    let Some((lease, journal)) = standing.claim(store, id).await? else { return Ok(()) };
    let _writing = job.work.is_write().then(|| services.writes.token());
    let consent =
        if matches!(job.work, Work::Preview { can_ask: true, .. }) { Consent::CanAsk } else { Consent::ByToken };
    let origin = Origin {
        request_id: job.request_id.clone(),
        consent,
        ..Origin::new(Caller { name: job.caller.clone(), may_write: job.may_write })
    };
    let (cx, attempt) = (Context::for_job(services, origin, journal, budget).await?, lease.attempt);
    // Its own task, so that busy work cannot make a live worker look dead.
    let mut heartbeat = AbortOnDropHandle::new(tokio::spawn(keep_alive(lease.clone(), cx.journal.clone())));
    let mut outcome = tokio::select! {
        done = AssertUnwindSafe(work(&cx, &job.work)).catch_unwind() => {
            Some(done.unwrap_or_else(|_| Err(Error::internal(format!("job {id}")))).unwrap_or_else(Outcome::Failed))
        }
        _ = &mut heartbeat => None,
    };
    // Whatever kept this worker silent may be what failed it. The job is its successor's to end.
    if matches!(outcome, Some(Outcome::Failed(_))) && lease.is_superseded().await {
        cx.journal.hand_over();
        outcome = None;
    }
    if let Some(Outcome::Failed(error)) = outcome.as_mut().filter(|_| job.work.is_write()) {
        error.message = format!("{error} {}", cx.journal.notes().steps.account());
    }
    cx.settle(tokio::time::Instant::now() + HEARTBEAT * 5).await;
    if !cx.journal.is_handed_over() {
        // A replay that ended early never reached the statements that it took over.
        cx.snowflake.cancel_all(&cx.journal.notes().open_handles()).await;
    }
    if let Some(outcome) = &outcome {
        store.finish(id, job.work.name(), outcome).await?;
    }
    tracing::info!(
        request_id = job.request_id,
        caller = job.caller,
        tool = job.work.name(),
        result_id = %id,
        attempt,
        duration_ms = cx.started.elapsed().as_millis() as u64,
        outcome = match &outcome {
            Some(Outcome::Complete(_)) => "ok",
            Some(Outcome::Failed(error)) => error.kind.as_str(),
            None => "stopped",
        },
        "job"
    );
    Ok(())
}

async fn work(cx: &Context, work: &Work) -> Result<Outcome> {
    match work {
        Work::Call { tool, arguments } => registry::replay(cx, tool, arguments.clone()).await,
        Work::Preview { tool, arguments, .. } => registry::replay(cx, tool, arguments.open(&cx.settings)?).await,
        Work::Write { tool, arguments } => registry::write(cx, tool, arguments.open(&cx.settings)?).await,
        Work::Follow { run_id } => registry::replay(cx, work.name(), registry::fields([("run_id", *run_id)])).await,
        Work::Index { environment } => {
            crate::scope::Scope::with_id(cx, &crate::coalesce::Id(environment.clone())).await?.graph(cx).await?;
            Ok(Outcome::Complete(registry::Fields::new()))
        }
    }
}

/// Records progress until the job is cancelled or another worker takes it over.
async fn keep_alive(lease: Lease, journal: Arc<Journal>) {
    let mut changes = journal.watch();
    loop {
        let notes = changes.borrow_and_update().clone();
        // A missed beat costs at worst a second attempt, which repeats nothing.
        let (_, is_over, is_superseded) = tokio::join!(
            timeout(LONGEST_BEAT, lease.beat(notes)),
            timeout(LONGEST_BEAT, lease.is_over()),
            timeout(LONGEST_BEAT, lease.is_superseded())
        );
        if is_over == Ok(true) {
            return;
        }
        if is_superseded == Ok(true) {
            return journal.hand_over();
        }
        tokio::time::sleep(LEAST_BETWEEN_BEATS).await;
        timeout(HEARTBEAT, changes.changed()).await.ok();
    }
}

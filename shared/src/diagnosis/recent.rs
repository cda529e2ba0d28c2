//! An environment's newest runs, and which of them repeat an earlier one's work.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use crate::{
    coalesce::{Run, RunFilter},
    context::Context,
    error::{ErrorKind, Gaps, Result},
    runs::{RunSearch, credit_reruns},
};

const RUNS_LISTED: usize = 3000;
/// How long another job's failure stays worth telling.
const OTHER_FAILURES_FOR: Duration = Duration::from_secs(30 * 86_400);

/// The environment's runs, oldest first, back to `oldest`.
#[derive(Clone)]
pub struct Recent {
    pub runs: Vec<Run>,
    /// Zero when they are all there.
    pub oldest: u64,
    /// The last failure of each other job.
    pub other_failures: Vec<Run>,
    pub flaws: Gaps,
}

pub async fn recent_runs(cx: &Context, run: Option<&Run>, whole_environment: bool) -> Result<Recent> {
    let run = run.ok_or_else(|| ErrorKind::BadReply.because("The run's environment is unknown."))?;
    let everything = RunFilter { environment: run.environment_id().cloned(), ..RunFilter::default() };
    let mut search = RunSearch::new(cx, everything.clone(), None, 500);
    let mut failed = RunSearch::new(cx, RunFilter { status: Some("failed"), ..everything }, None, 500);
    let failures = async { if whole_environment { failed.next().await } else { Ok(None) } };
    let (runs, failures) = tokio::try_join!(search.next(), failures)?;
    let is_recent = |other: &Run| {
        other.run_start_time.zip(run.run_start_time).is_none_or(|(then, now)| then > now - OTHER_FAILURES_FOR)
    };
    // A one-off run with a selector is never repeated, and would be reported for ever.
    let recurring = failures.into_iter().flatten().filter(|other| {
        is_recent(other)
            && other.rerun_of().is_none()
            && (other.job_id().is_some() || other.include_selector().is_none())
    });
    let mut last_of_each: BTreeMap<String, Run> = recurring.rev().map(|other| (other.work(), other)).collect();
    last_of_each.remove(&run.work());
    let (mut runs, needed) =
        (runs.unwrap_or_default(), last_of_each.values().map(|other| other.id).fold(run.id, u64::min));
    while runs.iter().all(|listed| listed.id > needed)
        && runs.len() < RUNS_LISTED
        && let Some(page) = search.next().await?
    {
        runs.extend(page);
    }
    if runs.iter().all(|listed| listed.id < run.id) {
        return Err(ErrorKind::BadReply.because(format!("Coalesce's list of runs lacks run {} itself.", run.id)));
    }
    runs.sort_by_key(|run| run.id);
    credit_reruns(&mut runs);
    let oldest = if search.is_exhausted() { 0 } else { runs.first().map_or(u64::MAX, |run| run.id) };
    let mut flaws = search.flaws();
    flaws.append(failed.flaws());
    Ok(Recent { runs, oldest, other_failures: last_of_each.into_values().collect(), flaws })
}

/// The later runs that set out to do `run`'s work again, oldest first.
pub fn repeats<'a>(run: &Run, runs: &'a [Run]) -> Vec<&'a Run> {
    let mut family = HashSet::from([run.id]);
    let mut is_repeat = |later: &Run| {
        let builds_all = !run.is_deploy()
            && !later.is_deploy()
            && later.job_id().is_none()
            && later.include_selector().is_none()
            && later.exclude_selector().is_none();
        let is_repeat = match later.rerun_of() {
            Some(original) => family.contains(&original),
            None => (later.is_full() || later.is_deploy()) && (later.work() == run.work() || builds_all),
        };
        is_repeat && family.insert(later.id)
    };
    runs.iter().filter(|later| later.id > run.id && is_repeat(later)).collect()
}

//! Whether a failure is new, from a bounded number of earlier runs.

use futures::future::join_all;
use serde::Serialize;

use super::{Diagnosis, changed, deploy::Commit, grouping::Group};
use crate::{
    coalesce::{Id, NodeResult, Run, RunFilter},
    context::Context,
    error::{ErrorKind, Gaps, Result},
    lineage::Graph,
    runs::{Digest, Ended, RunReport, RunSearch, outcome::State},
    text::counted,
};

const RUNS_LISTED: usize = 3000;
const RUNS_READ: usize = 20;
/// Comparing SQL costs a read for each failure, so only the first few get it.
const FAILURES_COMPARED: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Pattern {
    New,
    /// It failed in the same way the last time that it ran.
    Recurring,
    /// It has failed in the same way before, and succeeded since.
    Intermittent,
}

/// The counts include this run, and only runs in which the node ran.
#[derive(Clone, Serialize)]
pub struct History {
    pub state: Pattern,
    pub failed: usize,
    pub of: usize,
}

impl History {
    /// `earlier` says how it failed each time before, newest first; none for a success.
    pub fn of<T: PartialEq>(now: &T, earlier: &[Option<T>]) -> Self {
        let state = match earlier.iter().position(|then| then.as_ref() == Some(now)) {
            Some(0) => Pattern::Recurring,
            Some(_) => Pattern::Intermittent,
            None => Pattern::New,
        };
        Self { state, failed: 1 + earlier.iter().flatten().count(), of: 1 + earlier.len() }
    }
}

/// The runs before `run` in its environment, newest first.
pub async fn earlier_runs(cx: &Context, run: Option<&Run>) -> Result<(Vec<Run>, Gaps)> {
    let run = run.ok_or_else(|| ErrorKind::BadReply.because("The run's environment is unknown."))?;
    let filter = RunFilter { environment: run.environment_id().cloned(), before: Some(run.id), ..RunFilter::default() };
    let (mut search, mut runs) = (RunSearch::new(cx, filter, None, RUNS_LISTED / 6), Vec::<Run>::new());
    // Beside a busy job, this one's own runs can lie pages back.
    while runs.iter().filter(|other| other.work() == run.work()).count() < RUNS_READ / 4
        && runs.len() < RUNS_LISTED
        && let Some(page) = search.next().await?
    {
        runs.extend(page);
    }
    if !search.is_exhausted() && run.job_id().is_some() && runs.iter().all(|other| other.work() != run.work()) {
        return Err(ErrorKind::TooLarge
            .because(format!("No earlier run of this job is among the {} before it that were listed.", runs.len())));
    }
    runs.sort_by_key(|run| std::cmp::Reverse(run.id));
    Ok((runs, search.flaws()))
}

#[derive(Default)]
pub struct Past {
    pub runs: Vec<Run>,
    /// Newest first.
    pub digests: Vec<Digest>,
    /// The newest run that could not be read. Nothing can be said of "the last time" beyond it.
    unread: Option<u64>,
    gaps: Gaps,
}

impl Past {
    pub async fn read(
        cx: &Context,
        report: &RunReport,
        earlier: Result<(Vec<Run>, Gaps)>,
        failed: &[&NodeResult],
    ) -> Result<Self> {
        let Some(run) = report.run.as_ref().filter(|run| !failed.is_empty() || run.failed()) else {
            return Ok(Self::default());
        };
        let (runs, gaps) = earlier?;
        let mut past = Self { runs, gaps, ..Self::default() };
        let alike = past
            .runs
            .iter()
            .filter(|other| !failed.is_empty() && other.is_finished() && other.is_deploy() == run.is_deploy());
        // A busy job beside this one must not crowd out the runs that had these nodes, but its latest may have had them too.
        let mut chosen: Vec<(usize, &Run)> = alike.enumerate().collect();
        chosen.sort_by_key(|(age, other)| {
            *age >= RUNS_READ / 4 && other.job_id().is_some() && other.job_id() != run.job_id()
        });
        chosen.truncate(RUNS_READ);
        chosen.sort_by_key(|(age, _)| *age);
        if !chosen.is_empty() {
            cx.progress(format!("Comparing with {}", counted(chosen.len(), "earlier run")));
        }
        let sql_of: Vec<&Id> = failed.iter().take(FAILURES_COMPARED).map(|node| &node.id).collect();
        let chosen: Vec<&Run> = chosen.into_iter().map(|(_, other)| other).collect();
        let (digests, unread) = Digest::of_each(cx, &chosen, &sql_of, Some(&report.scrubber), 0.5).await;
        if let Some((run, error)) = unread.first() {
            past.unread = Some(run.id);
            past.gaps.add(
                format!("{} in the history, the newest being {}", counted(unread.len(), "earlier run"), run.id),
                error,
            );
        }
        past.digests = digests;
        Ok(past)
    }

    /// The earlier runs in which a node succeeded or failed, newest first.
    pub fn runs_of<'a>(&'a self, id: &'a Id) -> impl Iterator<Item = (&'a Digest, &'a Ended)> {
        self.digests
            .iter()
            .filter_map(move |digest| Some((digest, digest.nodes.get(id)?)))
            .filter(|(_, ended)| matches!(ended.state, State::Succeeded | State::Failed))
    }

    /// Whether a run that could not be read lies between `digest` and now.
    pub fn has_hole_after(&self, digest: Option<&Digest>) -> bool {
        self.unread.is_some_and(|unread| digest.is_none_or(|digest| digest.run.id < unread))
    }

    fn history(&self, node: &NodeResult) -> Option<History> {
        let (signature, earlier): (_, Vec<_>) = (Ended::of(node).signature, self.runs_of(&node.id).collect());
        if self.has_hole_after(earlier.first().map(|(digest, _)| *digest)) {
            return None;
        }
        Some(History::of(&signature?, &earlier.iter().map(|(_, ended)| ended.signature.clone()).collect::<Vec<_>>()))
    }

    pub async fn explain(
        &self,
        cx: &Context,
        report: &RunReport,
        groups: &[Group<'_>],
        graph: Option<&Graph>,
        diagnosis: &mut Diagnosis,
    ) {
        diagnosis.not_checked.append(self.gaps.clone());
        if let Some(deploy) = &mut diagnosis.deploy {
            deploy.last_good = self.runs.iter().find(|run| run.is_deploy() && run.completed()).map(Commit::of);
        }
        let compared = groups.iter().take(if report.is_deploy() { 0 } else { FAILURES_COMPARED });
        let ids: Vec<&Id> = compared.clone().map(|group| &group[0].id).collect();
        let mut changes =
            join_all(compared.map(|group| changed::since_last_good(cx, report, self, group[0], &ids, graph)))
                .await
                .into_iter();
        for (failure, group) in diagnosis.failures.iter_mut().zip(groups) {
            failure.history = self.history(group[0]);
            if let Some((changed, gaps)) = changes.next() {
                failure.changed = changed;
                diagnosis.not_checked.append(gaps);
            }
        }
        if groups.len() > FAILURES_COMPARED && !report.is_deploy() {
            diagnosis.not_checked.add(
                format!("What changed for {} more failures", groups.len() - FAILURES_COMPARED),
                "Ask again with `node`.",
            );
        }
    }
}

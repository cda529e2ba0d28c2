//! What has happened since a run. It is judged node by node: a later green run of something else is no recovery.

use serde::Serialize;

use super::recent::{Recent, repeats};
use crate::{
    coalesce::{NodeResult, Run},
    context::Context,
    error::{Gaps, Result},
    runs::{Digest, JobNames, RunHeader, RunReport, outcome::State},
    text::{counted, some_of},
};

const RUNS_READ: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Since {
    Succeeded,
    Failed,
    Running,
    /// Something ran again, and that does not show the failure to be mended.
    Unproven,
    None,
}

#[derive(Clone, Serialize)]
pub struct LaterRun {
    pub state: Since,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<u64>,
    /// For the summary.
    #[serde(skip)]
    pub sentence: String,
}

#[derive(Clone, Default)]
pub struct Aftermath {
    pub later_run: Option<LaterRun>,
    pub also_failing: Vec<RunHeader>,
    pub gaps: Gaps,
}

/// Whether the failure has been mended, and what else is still broken.
pub async fn since(cx: &Context, report: &RunReport, recent: Result<Recent>, failed: &[&NodeResult]) -> Aftermath {
    const WHAT: &str = "Whether a later run succeeded";
    let mut gaps = Gaps::default();
    let Some(run) = report.run.as_ref().filter(|run| run.failed() || !failed.is_empty()) else {
        return Aftermath::default();
    };
    let Some(recent) = gaps.keep(WHAT, recent) else { return Aftermath { gaps, ..Aftermath::default() } };
    if let Some(deploy) = recent.runs.iter().rfind(|later| later.id > run.id && later.is_deploy() && !run.is_deploy()) {
        gaps.add(
            "The nodes as they were at the time",
            format!("Deploy {} came after this run, and only what is deployed now can be read.", deploy.id),
        );
    }
    let stands = |other: &&Run| !repeats(other, &recent.runs).iter().any(|repeat| repeat.completed());
    let broken: Vec<Run> = recent.other_failures.iter().filter(stands).cloned().collect();
    if broken.iter().chain([run]).any(|failure| failure.id < recent.oldest) {
        gaps.add(
            "Whether older runs mended a failure",
            format!("Only the newest {} were listed.", counted(recent.runs.len(), "run")),
        );
    }
    let mut jobs = JobNames::default();
    let (sequel, ()) = tokio::join!(Sequel::read(cx, run, &recent, &mut gaps), jobs.learn(cx, &broken));
    let mut later_run = sequel.judge(report, run, failed);
    later_run.sentence += &sequel.latest_tests();
    let also_failing =
        broken.iter().map(|other| RunHeader::new(other, report.header.environment.clone(), &jobs)).collect();
    Aftermath { later_run: Some(later_run), also_failing, gaps }
}

/// The runs after a failure.
struct Sequel<'a> {
    /// Oldest first.
    repeats: Vec<&'a Run>,
    /// Newest first.
    digests: Vec<Digest>,
    /// The newest run that was not read and did not complete, in which anything may have failed.
    doubtful: Option<u64>,
    completed: usize,
}

impl<'a> Sequel<'a> {
    async fn read(cx: &Context, run: &Run, recent: &'a Recent, gaps: &mut Gaps) -> Self {
        gaps.append(recent.flaws.clone());
        let repeats = repeats(run, &recent.runs);
        let later: Vec<&Run> = recent
            .runs
            .iter()
            .rev()
            .filter(|later| later.id > run.id && later.is_deploy() == run.is_deploy())
            .collect();
        let mut chosen: Vec<(usize, &Run)> = later.iter().copied().enumerate().filter(|_| !run.is_deploy()).collect();
        let last_repeats: Vec<u64> = repeats.iter().rev().take(3).map(|repeat| repeat.id).collect();
        chosen.sort_by_key(|(age, other)| (*age > 0 && !last_repeats.contains(&other.id), other.completed()));
        let passed_over = chosen.split_off(chosen.len().min(RUNS_READ));
        chosen.sort_by_key(|(age, _)| *age);
        let (digests, unread) =
            Digest::of_each(cx, &chosen.iter().map(|(_, other)| *other).collect::<Vec<_>>(), &[], None, 0.5).await;
        if let Some((other, error)) = unread.first() {
            gaps.add(format!("The results of {}, such as {}", counted(unread.len(), "later run"), other.id), error);
        }
        if !passed_over.is_empty() && !repeats.iter().any(|repeat| repeat.completed() || repeat.failed()) {
            gaps.add(
                format!("Whether {} of other work built these nodes", counted(passed_over.len(), "later run")),
                format!("The results of {RUNS_READ} are read."),
            );
        }
        let missed = passed_over.iter().map(|(_, other)| *other).chain(unread.iter().map(|(other, _)| *other));
        let doubtful = missed.filter(|other| !other.completed()).map(|other| other.id).max();
        Self { repeats, digests, doubtful, completed: later.iter().filter(|other| other.completed()).count() }
    }

    /// The newest run that built the node or failed at it, and whether it built it.
    fn last_word(&self, node: &NodeResult) -> Option<(u64, bool)> {
        let ended = self.digests.iter().filter_map(|digest| Some((digest.run.id, digest.nodes.get(&node.id)?.state)));
        ended
            .filter(|(_, state)| matches!(state, State::Succeeded | State::Failed))
            .map(|(id, state)| (id, state == State::Succeeded))
            .next()
    }

    fn judge(&self, report: &RunReport, run: &Run, failed: &[&NodeResult]) -> LaterRun {
        let verdict = |state, run_id: Option<u64>, sentence: String| LaterRun { state, run_id, sentence };
        let names = |nodes: &[&NodeResult]| some_of(nodes.iter().map(|node| &node.name), 3);
        let ended = self.repeats.iter().rfind(|later| later.failed() || later.completed());
        let going = self.repeats.last().filter(|later| !later.is_finished());
        let words: Vec<_> = failed.iter().map(|node| self.last_word(node)).collect();
        if let Some((id, node)) = words
            .iter()
            .zip(failed)
            .filter_map(|(word, node)| Some((word.filter(|word| !word.1)?.0, node)))
            .max_by_key(|(id, _)| *id)
        {
            return verdict(
                Since::Failed,
                Some(id),
                format!("{} has failed again since, last in run {id}.", node.name),
            );
        }
        let rebuilt = words
            .iter()
            .map(|word| word.map(|word| word.0))
            .collect::<Option<Vec<_>>>()
            .and_then(|ids| ids.into_iter().max());
        let digest = ended.and_then(|ended| self.digests.iter().find(|digest| digest.run.id == ended.id));
        let was_left = |digest: &Digest| digest.nodes.values().any(|node| node.state != State::Succeeded);
        // A completed repeat that left nothing out vouches for the blocked nodes, listed or not.
        let is_vouched_for = digest.is_some_and(|digest| digest.run.completed() && !was_left(digest));
        let stale: Vec<_> = report
            .in_state(State::Skipped)
            .filter(|node| self.last_word(node).map_or(!is_vouched_for, |word| !word.1))
            .collect();
        match (rebuilt, ended, going) {
            (Some(id), ..) if self.doubtful > Some(id) => verdict(
                Since::Unproven,
                Some(id),
                format!("Run {id} built {}, but a later run that did not complete was not read.", names(failed)),
            ),
            (Some(id), ..) if !stale.is_empty() => verdict(
                Since::Unproven,
                Some(id),
                format!(
                    "Run {id} has built {} since, but not {}, which this run skipped.",
                    names(failed),
                    names(&stale)
                ),
            ),
            (Some(id), Some(last), _) if last.failed() && last.id >= id => verdict(
                Since::Failed,
                Some(last.id),
                format!("{} has been built since, but run {} failed elsewhere.", names(failed), last.id),
            ),
            (Some(id), Some(_), _) => verdict(Since::Succeeded, Some(id), format!("A later run, {id}, succeeded.")),
            (Some(id), None, _) => verdict(
                Since::Succeeded,
                Some(id),
                format!("This job has not succeeded since, but run {id} built the failed nodes."),
            ),
            (None, Some(last), _) if last.failed() => {
                verdict(Since::Failed, Some(last.id), format!("Its latest repeat, run {}, failed too.", last.id))
            }
            // A deploy touches only what changed, so a good one need not list the node.
            (None, Some(last), _) if run.is_deploy() || (failed.is_empty() && is_vouched_for) => {
                verdict(Since::Succeeded, Some(last.id), format!("A later run, {}, succeeded.", last.id))
            }
            (None, Some(last), _) => verdict(
                Since::Unproven,
                Some(last.id),
                format!("Run {} has completed since, but is not known to have built what failed here.", last.id),
            ),
            (None, None, Some(going)) => verdict(
                Since::Running,
                Some(going.id),
                format!("Run {} is trying again and has not finished.", going.id),
            ),
            (None, None, None) if self.completed == 0 => {
                verdict(Since::None, None, "No later run has succeeded.".to_owned())
            }
            (None, None, None) => verdict(
                Since::None,
                None,
                format!(
                    "This work has not succeeded since ({} of other work completed).",
                    counted(self.completed, "later run")
                ),
            ),
        }
    }

    /// What the newest run has to add, which a mended failure must not hide.
    fn latest_tests(&self) -> String {
        let Some(Digest { run, nodes, .. }) = self.digests.first() else { return String::new() };
        let (tests, failed) = (
            nodes.values().map(|node| node.failed_tests.len()).sum::<usize>(),
            nodes.values().filter(|node| node.state == State::Failed).count(),
        );
        match (tests, failed) {
            (0, 0) if run.is_finished() => String::new(),
            _ => format!(
                " The latest run, {}, has status {}, {} and {}.",
                run.id,
                run.run_status,
                counted(failed, "failed node"),
                counted(tests, "failed test")
            ),
        }
    }
}

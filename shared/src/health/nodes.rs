//! Nodes that fail, come and go, fail their tests or have slowed down, from recent runs' results.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde::Serialize;

use super::{Blind, Findings, Survey, schedule::median};
use crate::{
    causes::Cause,
    coalesce::Run,
    context::Context,
    runs::{Digest, Ended, outcome::State},
    text::counted,
};

const RUNS_OF_EACH_JOB: usize = 20;
const RUNS_IN_ALL: usize = 100;

#[derive(Default, Serialize)]
pub struct NodeTrends {
    /// Failed the last time that they ran.
    pub failing_nodes: Vec<FailingNode>,
    pub failing_tests: Vec<FailingTest>,
    pub flaky_nodes: Vec<FlakyNode>,
    pub slower_nodes: Vec<SlowerNode>,
    /// Runs whose failed and skipped nodes have all been built since.
    #[serde(skip)]
    pub mended_runs: Vec<u64>,
}

#[derive(Serialize)]
pub struct FailingNode {
    pub node: String,
    cause: Option<Cause>,
    run_id: u64,
}

#[derive(Serialize)]
pub struct FailingTest {
    pub node: String,
    test: String,
    run_id: u64,
    /// In how many runs in a row.
    runs: usize,
}

#[derive(Serialize)]
pub struct FlakyNode {
    pub node: String,
    failed: usize,
    of: usize,
}

#[derive(Serialize)]
pub struct SlowerNode {
    pub node: String,
    seconds: i64,
    usual_seconds: i64,
}

pub async fn trends(cx: &Context, survey: &Survey, since: Timestamp, findings: &mut Findings) -> NodeTrends {
    let recent =
        survey.runs.iter().rev().filter(|run| {
            !run.is_deploy() && run.is_finished() && run.run_start_time.is_none_or(|start| start >= since)
        });
    // Every job's latest run comes before any job's second, so that a busy job cannot crowd out the rest.
    let mut ages = HashMap::new();
    let mut ranked: Vec<(usize, &Run)> =
        recent.map(|run| (*ages.entry(run.work()).and_modify(|age| *age += 1).or_insert(0), run)).collect();
    let total = ranked.len();
    ranked.sort_by_key(|(age, _)| *age);
    let mut runs: Vec<&Run> =
        ranked.into_iter().filter(|(age, _)| *age < RUNS_OF_EACH_JOB).take(RUNS_IN_ALL).map(|(_, run)| run).collect();
    runs.sort_by_key(|run| std::cmp::Reverse(run.id));
    let (digests, unread) = Digest::of_each(cx, &runs, &[], None, 0.6).await;
    if let Some((_, error)) = unread.first() {
        findings.blind.push(Blind::coalesce(format!("The results of {}", counted(unread.len(), "run")), error.clone()));
    }
    // A run that fails before any node has no results, and nor has one whose results Coalesce has lost.
    let (empty, digests): (Vec<_>, Vec<_>) =
        digests.into_iter().partition(|digest| digest.run.failed() && digest.nodes.is_empty());
    let stands = |failed: &&Run| {
        !survey.runs.iter().any(|later| later.id > failed.id && later.completed() && later.work() == failed.work())
    };
    for failed in empty.iter().map(|digest| &digest.run).filter(stands) {
        let why = "Coalesce lists no result for any node. It may have failed before the first.";
        findings.blind.push(Blind::plain(format!("Which nodes failed in run {}", failed.id), why));
    }
    if !digests.is_empty() {
        findings.checked.insert(0, format!("the results of {} of {}", digests.len(), counted(total, "run")));
    }
    let mut histories = BTreeMap::<_, Vec<(u64, &Ended)>>::new();
    for digest in &digests {
        let ran = digest.nodes.iter().filter(|(_, ended)| matches!(ended.state, State::Succeeded | State::Failed));
        ran.for_each(|(id, ended)| histories.entry((&ended.name, id)).or_default().push((digest.run.id, ended)));
    }
    let mut trends = NodeTrends::default();
    histories.values().for_each(|history| trends.add(history));
    for digest in digests.iter().filter(|digest| digest.nodes.values().any(|ended| ended.state == State::Failed)) {
        let mut unbuilt = digest.nodes.iter().filter(|(_, ended)| ended.state != State::Succeeded);
        let is_built = |(run, last): &(u64, &Ended)| *run > digest.run.id && last.state == State::Succeeded;
        if unbuilt.all(|(id, ended)| histories.get(&(&ended.name, id)).is_some_and(|history| is_built(&history[0]))) {
            trends.mended_runs.push(digest.run.id);
        }
    }
    trends.flaky_nodes.sort_by_key(|flaky| std::cmp::Reverse(flaky.failed));
    trends.slower_nodes.sort_by_key(|slower| slower.usual_seconds - slower.seconds);
    trends
}

impl NodeTrends {
    /// `history` is one node's, newest first.
    fn add(&mut self, history: &[(u64, &Ended)]) {
        let ((run_id, last), node) = (history[0], || history[0].1.name.clone());
        let has_failed = |(_, ended): &(u64, &Ended)| ended.state == State::Failed;
        if last.state == State::Failed {
            self.failing_nodes.push(FailingNode { node: node(), cause: last.cause, run_id });
        }
        // A load that failed never reached its tests, which says nothing of them.
        let tested: Vec<_> = history
            .iter()
            .filter(|(_, ended)| ended.state == State::Succeeded || !ended.failed_tests.is_empty())
            .collect();
        for (run_id, test) in
            tested.first().into_iter().flat_map(|(run_id, ended)| ended.failed_tests.iter().map(|test| (*run_id, test)))
        {
            let runs = tested.iter().take_while(|(_, ended)| ended.failed_tests.contains(test)).count();
            self.failing_tests.push(FailingTest { node: node(), test: test.clone(), run_id, runs });
        }
        if history.chunk_by(|a, b| has_failed(a) == has_failed(b)).filter(|streak| has_failed(&streak[0])).count() >= 2
        {
            self.flaky_nodes.push(FlakyNode {
                node: node(),
                failed: history.iter().filter(|ran| has_failed(ran)).count(),
                of: history.len(),
            });
        }
        let times: Vec<i64> =
            history.iter().filter(|ran| !has_failed(ran)).filter_map(|(_, ended)| ended.seconds).collect();
        // Against the older half, so that a node that stays slow does not become its own norm.
        if let (4.., Some(usual)) =
            (times.len(), median(times[(times.len() / 2).min(times.len().saturating_sub(3))..].to_vec()))
            && times[0] >= usual * 2
            && times[0] - usual >= 30
        {
            self.slower_nodes.push(SlowerNode { node: node(), seconds: times[0], usual_seconds: usual });
        }
    }
}

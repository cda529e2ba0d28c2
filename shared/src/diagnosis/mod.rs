//! Why a run failed.

mod blocked;
mod changed;
mod choose;
mod compact;
mod deploy;
mod drawing;
mod evidence;
mod excerpt;
mod failure;
mod grouping;
mod history;
mod investigate;
mod later;
mod nodes;
mod recent;
mod refresh;
mod summary;

pub use choose::Question;
pub use drawing::{Drawing, DrawnNode, Mark};
pub use investigate::{Answer, investigate, investigate_run};
use serde::Serialize;

use self::{
    blocked::Builds,
    choose::Chosen,
    deploy::Deploy,
    drawing::ForPage,
    failure::{Failure, TestFailure},
    grouping::Group,
    later::LaterRun,
    nodes::Nodes,
};
use crate::{
    coalesce::{Id, NodeResult},
    context::Context,
    error::{ErrorKind, Gaps, Result},
    runs::{Counts, RunHeader, RunReport, outcome::State},
    text::some_of,
};

#[derive(Clone, Serialize)]
pub struct Diagnosis {
    pub summary: String,
    pub run: RunHeader,
    pub counts: Counts,
    /// The nodes that any failure blocked, each counted once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked_count: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub later_run: Option<LaterRun>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deploy: Option<Deploy>,
    /// Tables that this run truncated and did not fully reload.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub emptied_tables: Vec<String>,
    pub failures: Vec<Failure>,
    pub failed_tests: Vec<TestFailure>,
    /// Other jobs of the environment whose last run failed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also_failing: Vec<RunHeader>,
    pub not_checked: Gaps,
    #[serde(skip_serializing_if = "Option::is_none")]
    for_page: Option<ForPage>,
    /// Every node that failed, however its failure is grouped.
    #[serde(skip)]
    pub failed_nodes: Vec<Id>,
    /// Why this run, and what became of the node that was asked about.
    #[serde(skip)]
    remarks: Vec<String>,
    /// Skipped nodes that lie below no failure.
    #[serde(skip)]
    unexplained_skips: usize,
    /// False when the graph has holes, so that more may be blocked.
    #[serde(skip)]
    is_blocked_whole: bool,
}

impl Diagnosis {
    /// All that the run's own records tell, and the nodes behind each failure.
    async fn from_records<'r>(
        cx: &Context,
        question: &Question,
        chosen: &Chosen,
        report: &'r RunReport,
    ) -> Result<(Self, Vec<Group<'r>>)> {
        let mut gaps = chosen.gaps.clone();
        gaps.append(report.gaps.clone());
        match &report.nodes {
            // A run that never reached a node may have no results to find.
            Err(error) if error.kind == ErrorKind::NotFound && report.header.failure_reason.is_some() => {
                gaps.add("The run's nodes", error)
            }
            _ => report.require_nodes()?,
        }
        let focus = match &question.node {
            Some(node) => Some(report.results_of(cx, node).await?.0),
            None => None,
        };
        let in_focus = |node: &NodeResult| focus.is_none_or(|focus| focus.1.id == node.id);
        // Asked about a skipped node, the answer is whatever failed.
        let was_skipped = focus.is_some_and(|focus| focus.0 == State::Skipped);
        let failed = report.in_state(State::Failed).filter(|node| was_skipped || in_focus(node));
        let (mut failures, groups): (Vec<_>, Vec<_>) =
            grouping::group(failed.map(|node| (Failure::of_node(report, node), node))).into_iter().unzip();
        let counts = report.counts();
        if report.header.status == "failed" && counts.failed == 0 {
            failures.push(Failure::of_whole_run(report));
        }
        if counts.unfinished > 0 {
            let nodes = report
                .in_state(State::Unfinished)
                .map(|node| format!("{} ({})", node.name, node.run_state.as_deref().unwrap_or("no state")));
            gaps.add("Nodes that did not finish, or whose state is unknown", some_of(nodes, 10));
        }
        let diagnosis = Self {
            summary: String::new(),
            run: report.header.clone(),
            counts,
            blocked_count: None,
            later_run: None,
            deploy: Deploy::of(report),
            emptied_tables: report
                .all()
                .filter(|(state, node)| {
                    *state != State::Succeeded && !node.is_running && failure::emptied(node).is_some()
                })
                .map(|(_, node)| node.name.clone())
                .collect(),
            unexplained_skips: 0,
            is_blocked_whole: true,
            failures,
            failed_tests: report
                .all()
                .filter(|(_, node)| in_focus(node))
                .flat_map(|(_, node)| TestFailure::all_of(report, node))
                .collect(),
            also_failing: Vec::new(),
            not_checked: gaps,
            for_page: None,
            failed_nodes: report.in_state(State::Failed).map(|node| node.id.clone()).collect(),
            remarks: chosen
                .remark
                .iter()
                .cloned()
                .chain(question.contradicted_by(&report.header))
                .chain(focus.and_then(summary::of_focus))
                .collect(),
        };
        Ok((diagnosis, groups))
    }

    /// Adds each failure's location and what it blocked, and puts those that blocked most first.
    fn place(&mut self, report: &RunReport, groups: &mut Vec<Group>, nodes: &Nodes) {
        let (graph, mut missing) = (&nodes.graph, Vec::new());
        let mut builds = nodes.whole.then(|| Builds::new(graph, report));
        for (failure, group) in self.failures.iter_mut().zip(groups.iter()) {
            let placed: Vec<_> = group.iter().filter_map(|result| graph.with_id(&result.id)).collect();
            missing
                .extend(group.iter().filter(|result| graph.with_id(&result.id).is_none()).map(|result| &result.name));
            failure.location = graph.with_id(&group[0].id).map(|at| graph.nodes[at].location.clone());
            failure.blocked = builds.as_mut().filter(|_| !placed.is_empty()).map(|builds| builds.blocked_by(&placed));
        }
        if !missing.is_empty() {
            let why = "No such node was read from the environment as it is deployed now.";
            self.not_checked.add(format!("The columns of {}, and what is below", some_of(&missing, 5)), why);
        }
        let skipped = report
            .in_state(State::Skipped)
            .filter(|_| groups.iter().map(Vec::len).sum::<usize>() == self.counts.failed);
        self.unexplained_skips = builds.as_ref().map_or(0, |builds| {
            skipped.filter(|result| !graph.with_id(&result.id).is_some_and(|at| builds.is_counted(at))).count()
        });
        let mut holes = graph.gaps.clone();
        graph.note_broken_edges(&mut holes);
        self.is_blocked_whole = holes.is_empty();
        self.blocked_count = builds.filter(|_| missing.is_empty() && !groups.is_empty()).map(|builds| builds.total());
        if !groups.is_empty() {
            let mut paired: Vec<_> = self.failures.drain(..).zip(groups.drain(..)).collect();
            paired.sort_by_key(|(failure, _)| std::cmp::Reverse(failure.blocked.as_ref().map(|blocked| blocked.count)));
            (self.failures, *groups) = paired.into_iter().unzip();
        }
    }

    fn finished(mut self) -> Self {
        self.failures.iter_mut().for_each(Failure::finish);
        self.summary = summary::write(&self);
        compact::fit(&mut self);
        self
    }

    fn publish(&self, show: &dyn Fn(Diagnosis), pending: &str) {
        let mut so_far = self.clone();
        so_far.not_checked.add(pending, "Not yet looked at.");
        show(so_far.finished());
    }
}

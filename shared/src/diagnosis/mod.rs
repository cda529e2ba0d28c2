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
mod later;
mod nodes;
mod recent;
mod refresh;
mod summary;

pub use choose::Question;
pub use drawing::{Drawing, DrawnNode, Mark};
use futures::{FutureExt, future::join_all};
use serde::Serialize;

use self::{
    blocked::Builds,
    choose::Chosen,
    deploy::Deploy,
    drawing::ForPage,
    evidence::Finding,
    failure::{Failure, TestFailure},
    grouping::Group,
    history::Past,
    later::LaterRun,
    nodes::Nodes,
    refresh::{RefreshDiagnosis, Verdict},
};
use crate::{
    coalesce::{Id, NodeResult, StagesOf},
    context::Context,
    error::{ErrorKind, Gaps, Result},
    lineage::Graph,
    runs::{Counts, RunHeader, RunReport, outcome::State},
    scope,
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

/// Runs `main`, and meanwhile `ahead`, which will be needed later.
async fn alongside<T>(ahead: impl Future, main: impl Future<Output = T>) -> T {
    let ahead = ahead.then(|_| std::future::pending());
    tokio::select! {
        biased;
        done = main => done,
        never = ahead => never,
    }
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Answer {
    Run(Box<Diagnosis>),
    Refresh(RefreshDiagnosis),
}

pub async fn investigate(cx: &Context, question: &Question) -> Result<Answer> {
    let verdict = match (&question.node, question.run_id) {
        (Some(node), None) => match scope::place_of_runs(cx, question.environment.as_deref()).await? {
            Some(place) => refresh::investigate(cx, scope::Scope::with_id(cx, &place.id).await?, node).await?,
            None => Verdict::NotDynamic,
        },
        _ => Verdict::NotDynamic,
    };
    let show = &|so_far: Diagnosis| cx.found_so_far(&so_far);
    match verdict {
        Verdict::NotDynamic => Ok(Answer::Run(Box::new(investigate_run(cx, question, show).await?))),
        Verdict::InTrouble(refresh) => Ok(Answer::Refresh(refresh)),
        // A dynamic table can also fail in the run or deploy that creates it.
        Verdict::Otherwise(refresh) => match investigate_run(cx, question, show).await {
            Ok(run) => Ok(Answer::Run(Box::new(refresh.add_to(run)))),
            Err(error) if error.kind == ErrorKind::NotFound => Ok(Answer::Refresh(refresh)),
            Err(error) => Err(error),
        },
    }
}

/// Each step starts as early as it can. What is known is published along the way, in case the wait runs out.
pub async fn investigate_run(
    cx: &Context,
    question: &Question,
    show: &(dyn Fn(Diagnosis) + Sync),
) -> Result<Diagnosis> {
    cx.progress("Finding the run");
    let chosen = Box::pin(choose::choose(cx, question)).await?;
    let run = chosen.run.as_ref().ok();
    cx.progress(format!("Reading the results of run {}", chosen.id));
    // A run that did not fail seldom needs the graph, which is the slowest thing to fetch.
    let graph = async { Some(nodes::whole_graph(cx, run.filter(|run| run.failed())?).await) }.boxed().shared();
    let (recent, earlier) = (
        recent::recent_runs(cx, run, question.is_open()).boxed().shared(),
        history::earlier_runs(cx, run).boxed().shared(),
    );
    let ahead = async { tokio::join!(graph.clone(), recent.clone(), earlier.clone()) };
    let report = RunReport::gather(cx, chosen.id, std::future::ready(chosen.run.clone()), StagesOf::Troubled);
    let report = alongside(ahead, report).await?;
    let (mut diagnosis, mut groups) = Diagnosis::from_records(cx, question, &chosen, &report).await?;
    diagnosis.publish(show, "What is blocked, what changed, and the evidence in the warehouse");

    let failed: Vec<&NodeResult> = groups.iter().flatten().copied().collect();
    let past =
        async { Past::read(cx, &report, earlier.await, &failed).await.map(std::sync::Arc::new) }.boxed().shared();
    let since = async { later::since(cx, &report, recent.await, &failed).await }.boxed().shared();
    let nodes = Nodes::read(cx, &chosen.run, graph, &failed, &diagnosis.failed_tests, &mut diagnosis.not_checked);
    let nodes = alongside(async { tokio::join!(past.clone(), since.clone()) }, nodes).await;
    if let Some(nodes) = &nodes {
        diagnosis.place(&report, &mut groups, nodes);
    }
    diagnosis.publish(show, "What changed, and the evidence in the warehouse");

    let graph = nodes.as_ref().map(|nodes| &*nodes.graph);
    let findings = diagnosis.inquire(cx, &report, graph).boxed().shared();
    let history = async {
        let (past, since) = tokio::join!(past, since);
        (diagnosis.later_run, diagnosis.also_failing) = (since.later_run, since.also_failing);
        diagnosis.not_checked.append(since.gaps);
        if let Some(past) = diagnosis.not_checked.keep("The history, and what changed", past) {
            past.explain(cx, &report, &groups, graph, &mut diagnosis).await;
        }
        diagnosis.publish(show, "The evidence in the warehouse");
    };
    alongside(findings.clone(), history).await;
    diagnosis.add_findings(findings.await);
    let for_page = nodes.as_ref().and_then(|nodes| ForPage::of_run(&diagnosis, &report, nodes));
    // Added last, since it takes none of the answer's room.
    Ok(Diagnosis { for_page, ..diagnosis.finished() })
}

/// What the warehouse showed for each failure and each failed test, in their order.
type Findings = (Vec<Option<Finding>>, Vec<Option<Finding>>);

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

    /// Starts the search of the warehouse, for as many failures and tests as the budget allows.
    fn inquire<'a>(
        &mut self,
        cx: &'a Context,
        report: &'a RunReport,
        graph: Option<&'a Graph>,
    ) -> impl Future<Output = Findings> + use<'a> {
        let mut start = |leads: Vec<Option<(Id, evidence::Lead)>>, most: usize, what: &str| {
            let (mut started, wanted) = (0, leads.iter().flatten().count());
            if wanted > most && graph.is_some() {
                self.not_checked.add(
                    format!("The rows behind {} more {what}", wanted - most),
                    format!("One diagnosis traces {most}. Ask again with `node`."),
                );
            }
            let inquiries = leads.into_iter().map(|lead| {
                let case =
                    lead.and_then(|(id, lead)| Some((graph?, graph?.with_id(&id)?, lead))).filter(|_| started < most);
                started += usize::from(case.is_some());
                async move {
                    let (graph, node, lead) = case?;
                    Some(evidence::gather(cx, graph, node, lead, &report.scrubber).await)
                }
            });
            join_all(inquiries.collect::<Vec<_>>())
        };
        let failures = start(
            self.failures.iter().map(|failure| failure.lead.clone()).collect(),
            evidence::MAX_FAILURES,
            "failures",
        );
        let tests = start(
            self.failed_tests.iter().map(|test| test.lead.clone()).collect(),
            evidence::MAX_TESTS,
            "failed tests",
        );
        futures::future::join(failures, tests)
    }

    fn add_findings(&mut self, (failures, tests): Findings) {
        for (failure, finding) in self.failures.iter_mut().zip(failures) {
            finding.into_iter().for_each(|finding| self.not_checked.append(failure.add_finding(finding)));
        }
        for (test, finding) in self.failed_tests.iter_mut().zip(tests) {
            finding.into_iter().for_each(|finding| self.not_checked.append(test.add_finding(finding)));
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

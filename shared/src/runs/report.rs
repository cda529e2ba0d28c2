//! Everything that Coalesce says about one run, fetched at once and with secrets removed.

use serde::Serialize;

use super::{
    JobNames, RunHeader, Scrubber,
    outcome::{self, State},
    secrets::parameter_names,
};
use crate::{
    coalesce::{Coalesce, NodeResult, Run, Stage, StagesOf},
    context::Context,
    error::{ErrorKind, Gaps, Result},
    names::{self, Named},
    scope::Scope,
    text::{clip, counted},
};

const ERROR_BYTES: usize = 700;

pub struct RunReport {
    pub header: RunHeader,
    pub run: Option<Run>,
    pub nodes: Result<Vec<(State, NodeResult)>>,
    pub scrubber: Scrubber,
    pub gaps: Gaps,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Counts {
    pub succeeded: usize,
    pub failed: usize,
    pub skipped: usize,
    pub unfinished: usize,
    pub failed_tests: usize,
}

#[derive(Debug, Clone, Serialize)]
pub struct FailedTest {
    pub node: String,
    pub test: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Named for (State, NodeResult) {
    fn name(&self) -> &str {
        &self.1.name
    }

    fn answers_to(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(&self.1.name) || test(&self.1.id)
    }

    fn label(&self) -> String {
        format!("{} (id {})", self.1.name, self.1.id)
    }
}

/// The full run. The list can stand in when the run's own address gives a bad reply.
pub async fn fetch_run(cx: &Context, id: u64) -> Result<Run> {
    let (run, _warmed) = tokio::join!(
        cx.within(0.5, cx.coalesce.run(id)),
        cx.within(0.2, cx.coalesce.environments(Coalesce::NAMES_AGE))
    );
    match run {
        Err(error) if matches!(error.kind, ErrorKind::BadReply | ErrorKind::Unavailable | ErrorKind::NotFound) => {
            cx.within(0.5, cx.coalesce.listed_run(id, false)).await.ok().flatten().ok_or(error)
        }
        run => run,
    }
}

impl RunReport {
    pub async fn load(cx: &Context, id: u64) -> Result<Self> {
        Self::gather(cx, id, fetch_run(cx, id), StagesOf::Troubled).await
    }

    /// An error only when the run does not exist or nothing at all could be read.
    pub async fn gather(
        cx: &Context,
        id: u64,
        run: impl Future<Output = Result<Run>>,
        stages: StagesOf<'_>,
    ) -> Result<Self> {
        let about_run = async {
            let run = run.await?;
            let mut jobs = JobNames::default();
            let reason = async {
                match run.run_failure_reason.clone() {
                    None if run.failed() => {
                        Ok(cx.coalesce.listed_run(id, true).await?.and_then(|summary| summary.run_failure_reason))
                    }
                    given => Ok(given),
                }
            };
            let job = async {
                jobs.learn(cx, std::slice::from_ref(&run)).await;
                Ok(())
            };
            let (scope, reason, _) =
                tokio::join!(cx.within(0.4, Scope::of(cx, &run)), cx.within(0.4, reason), cx.within(0.4, job));
            Ok((run, scope, reason, jobs))
        };
        let link = cx.within(0.4, async { Ok(cx.coalesce.run_link(id).await) });
        let (about_run, nodes, link): (Result<_>, _, _) =
            tokio::join!(about_run, cx.within(0.9, cx.coalesce.results(id, stages)), link);
        let gaps = nodes.as_ref().map(|nodes| nodes.gaps.clone()).unwrap_or_default();
        let nodes = nodes.map(|nodes| nodes.items.into_iter().map(|node| (outcome::state(&node), node)).collect());
        let mut report = Self { header: RunHeader::default(), run: None, nodes, scrubber: Scrubber::blind(), gaps };
        match about_run {
            Err(error) if report.nodes.is_err() || error.kind == ErrorKind::NotFound => return Err(error),
            Err(error) => {
                report.header = RunHeader { id, status: "unknown".to_owned(), ..RunHeader::default() };
                report.gaps.add("The run's status, environment and job", error);
            }
            Ok((run, scope, reason, jobs)) => {
                let knows_defaults = !scope.as_ref().is_err_and(|error| error.kind != ErrorKind::NotFound);
                let scope = report.gaps.keep("The run's environment", scope);
                if knows_defaults {
                    report.scrubber = Scrubber::new(scope.as_ref().and_then(Scope::default_parameters)).with_run(&run);
                }
                report.header = RunHeader::new(&run, scope.as_ref().map(Scope::to_string), &jobs);
                let reason = report
                    .gaps
                    .keep("The run's own failure reason", reason)
                    .flatten()
                    .filter(|reason| !reason.trim().is_empty());
                report.header.failure_reason = reason.map(|reason| clip(&report.scrubber.text(&reason), ERROR_BYTES));
                report.run = Some(run);
            }
        }
        report.header.link = link.ok().flatten();
        if report.scrubber.is_blind() {
            report.gaps.add(
                "SQL, and long values in errors",
                "Withheld: the run's parameters are unknown, and may hold secrets.",
            );
        }
        report.find_halting_tests();
        report.note_unlisted_nodes();
        Ok(report)
    }

    /// Older accounts send no node states. If such a run failed with no other cause, a node that ends on a failed test did it.
    fn find_halting_tests(&mut self) {
        if self.run.as_ref().is_some_and(Run::failed) && self.in_state(State::Failed).next().is_none() {
            let halted =
                self.nodes.iter_mut().flatten().filter(|(_, node)| {
                    node.run_state.is_none() && node.stages.last().is_some_and(outcome::went_wrong)
                });
            halted.for_each(|(state, _)| *state = State::Failed);
        }
    }

    fn note_unlisted_nodes(&mut self) {
        let (Ok(nodes), Some(run)) = (&self.nodes, &self.run) else { return };
        match run.nodes_in_run() {
            Some(expected) if expected > nodes.len() => self.gaps.add(
                format!("{} of the run's {expected}", counted(expected - nodes.len(), "node")),
                "Coalesce lists no result for them, so they are not known to have been built.",
            ),
            None if nodes.is_empty() => self.gaps.add("The run's nodes", "Coalesce lists no result for any node."),
            _ => {}
        }
    }

    /// For an answer that is nothing without the nodes.
    pub fn require_nodes(&self) -> Result<()> {
        let Err(error) = &self.nodes else { return Ok(()) };
        let reason = self.header.failure_reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        Err(error.kind.because(format!(
            "{} has status {}{reason}, but its results could not be read, so how its nodes ended is unknown. {error}",
            self.header.title(),
            self.header.status
        )))
    }

    pub fn all(&self) -> impl Iterator<Item = &(State, NodeResult)> + Clone {
        self.nodes.iter().flatten()
    }

    pub fn in_state(&self, wanted: State) -> impl Iterator<Item = &NodeResult> {
        self.all().filter(move |(state, _)| *state == wanted).map(|(_, node)| node)
    }

    /// One node's worst result, and all of its results: a deploy can list it once for each phase.
    pub async fn results_of(&self, cx: &Context, wanted: &str) -> Result<(&(State, NodeResult), Vec<&NodeResult>)> {
        let mut seen = std::collections::HashSet::new();
        let distinct: Vec<_> = self.all().filter(|(_, node)| seen.insert(&node.id)).collect();
        let what = format!("node in run {}", self.header.id);
        let id = match (names::pick(&what, wanted, distinct.iter().copied()), &self.run) {
            (Ok((_, node)), _) => node.id.clone(),
            // Results carry no location, so LOCATION.NAME needs the environment's nodes.
            (Err(_), Some(run)) if wanted.contains('.') => {
                let scope = Scope::of(cx, run).await?;
                scope.directory(cx).await?.pick(wanted, &scope)?.id.clone()
            }
            (Err(error), _) => return Err(error),
        };
        let results = self.all().filter(|(_, node)| node.id == id);
        let worst = results.clone().max_by_key(|(state, _)| *state);
        let worst = worst.ok_or_else(|| ErrorKind::NotFound.because(format!("{wanted} is not a {what}.")))?;
        Ok((worst, results.map(|(_, node)| node).collect()))
    }

    pub fn counts(&self) -> Counts {
        let count = |state| self.in_state(state).count();
        Counts {
            succeeded: count(State::Succeeded),
            failed: count(State::Failed),
            skipped: count(State::Skipped),
            unfinished: count(State::Unfinished),
            failed_tests: self.all().map(|(_, node)| outcome::failed_tests(node).len()).sum(),
        }
    }

    pub fn is_deploy(&self) -> bool {
        self.run.as_ref().is_some_and(Run::is_deploy)
    }

    pub fn failed_tests(&self) -> Vec<FailedTest> {
        self.all()
            .flat_map(|(_, node)| {
                outcome::failed_tests(node).into_iter().map(move |stage| self.failed_test(node, stage))
            })
            .collect()
    }

    pub fn failed_test(&self, node: &NodeResult, stage: Option<&Stage>) -> FailedTest {
        FailedTest {
            node: node.name.clone(),
            test: stage.map_or_else(
                || "(Coalesce flags a failed test and does not name it)".to_owned(),
                |stage| stage.name.clone(),
            ),
            error: stage.and_then(|stage| self.whole_error(stage)).map(|error| clip(&error, 200)),
        }
    }

    pub fn whole_error(&self, stage: &Stage) -> Option<String> {
        stage.error.as_deref().map(|error| self.scrubber.text(error))
    }

    pub fn error(&self, stage: Option<&Stage>) -> String {
        let error = stage.and_then(|stage| self.whole_error(stage));
        error.map_or_else(
            || "Coalesce reports a failure and gives no error text.".to_owned(),
            |error| clip(&error, ERROR_BYTES),
        )
    }

    pub fn sql(&self, stage: &Stage) -> Option<String> {
        self.scrubber.sql(&stage.unredacted_sql()).filter(|sql| !sql.trim().is_empty())
    }

    pub fn parameter_names(&self) -> Vec<String> {
        self.run.iter().flat_map(|run| &run.run_time_parameters).flat_map(parameter_names).collect()
    }
}

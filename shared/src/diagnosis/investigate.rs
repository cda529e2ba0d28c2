//! The steps of a diagnosis, and the order in which they start.

use futures::{FutureExt, future::join_all};
use serde::Serialize;

use super::{
    Diagnosis, Question, choose,
    drawing::ForPage,
    evidence::{self, Finding},
    history::{self, Past},
    later,
    nodes::{self, Nodes},
    recent,
    refresh::{self, RefreshDiagnosis, Verdict},
};
use crate::{
    coalesce::{Id, NodeResult, StagesOf},
    context::Context,
    error::{ErrorKind, Result},
    lineage::Graph,
    runs::RunReport,
    scope,
};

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
}

//! Why a dynamic table is not refreshing. There is no Coalesce run to read: Snowflake has it all.

use jiff::Timestamp;
use serde::Serialize;

use super::{
    blocked::Blocked,
    drawing::ForPage,
    evidence::{self, Lead},
    failure::Failure,
    history::History,
    summary,
};
use crate::{
    causes::{Cause, Classified, Place, classify},
    context::Context,
    error::{Gaps, Result},
    health::{
        Findings, Trouble,
        dynamic_tables::{self, Condition},
    },
    lineage::{Graph, NodeAt},
    runs::Scrubber,
    scope::Scope,
    snowflake::dynamic::{DynamicTable, Refresh},
    text::{clip, counted},
};

const REFRESHES_READ: usize = 20;

#[derive(Serialize)]
pub struct RefreshDiagnosis {
    summary: String,
    environment: String,
    failures: Vec<Failure>,
    /// Dynamic tables have none; the field is there for callers that expect it.
    failed_tests: [(); 0],
    not_checked: Gaps,
    #[serde(skip_serializing_if = "Option::is_none")]
    for_page: Option<ForPage>,
}

impl RefreshDiagnosis {
    pub fn add_to(self, mut run: super::Diagnosis) -> super::Diagnosis {
        run.summary = format!("{} {}", self.summary, run.summary);
        run.not_checked.append(self.not_checked);
        run
    }
}

pub enum Verdict {
    NotDynamic,
    InTrouble(RefreshDiagnosis),
    /// It is refreshing, or there is no telling.
    Otherwise(RefreshDiagnosis),
}

pub async fn investigate(cx: &Context, scope: Scope, node: &str) -> Result<Verdict> {
    let (scrubber, now) = (Scrubber::new(scope.default_parameters()), Timestamp::now());
    let directory = scope.directory(cx).await?;
    let id = &directory.pick(node, &scope)?.id;
    if !scope
        .ancestry(cx, directory.clone(), &[id], 0)
        .await?
        .nodes
        .iter()
        .any(|node| node.id == *id && node.is_dynamic_table())
    {
        return Ok(Verdict::NotDynamic);
    }
    cx.progress("Reading the state of the dynamic tables");
    let mut gaps = Gaps::default();
    let whole = gaps.keep("What is blocked", scope.graph_by(cx, cx.after_waiting(0.6)).await);
    let graph = match &whole {
        Some(graph) => graph.clone(),
        None => scope.ancestry(cx, directory.clone(), &[id], usize::MAX).await?,
    };
    gaps.append(graph.gaps.clone());
    let asked = graph.pick_at(id, &scope)?;
    let ((states, blind), name) = (dynamic_tables::states(cx, &graph).await, &graph.nodes[asked].name);
    let answer = |summary, failures, not_checked| RefreshDiagnosis {
        summary,
        environment: scope.to_string(),
        failures,
        failed_tests: [],
        not_checked,
        for_page: None,
    };
    let Some(own) = states.get(&asked) else {
        gaps.append(Findings { blind, ..Findings::default() }.gaps());
        return Ok(Verdict::Otherwise(answer(
            format!("{name} is a dynamic table, and its refreshes could not be checked. It may be failing."),
            Vec::new(),
            gaps,
        )));
    };
    let mut sentences = vec![format!("The dynamic table {name} {}.", dynamic_tables::describe(own, now))];
    let at = match dynamic_tables::condition(own, now) {
        Condition::Sound => return Ok(Verdict::Otherwise(answer(sentences.join(" "), Vec::new(), Gaps::default()))),
        Condition::Unknown => {
            gaps.add(format!("The refreshes of {name}"), "It has none yet, or its last was cancelled or skipped.");
            return Ok(Verdict::Otherwise(answer(sentences.join(" "), Vec::new(), gaps)));
        }
        Condition::Failed | Condition::Suspended => asked,
        Condition::HeldBack | Condition::Lagging => {
            dynamic_tables::held_back_by(&graph, &states, asked, now).unwrap_or(asked)
        }
    };
    if at == asked && dynamic_tables::condition(own, now) == Condition::HeldBack {
        gaps.add(
            "The table that holds it back",
            "It is not a node of this environment, or the reader's role lacks MONITOR on it.",
        );
    }
    let mut failure = explain(cx, &graph, at, &states[&at], &scrubber, now, &mut gaps).await;
    let for_page = ForPage::of_refresh(&graph, at, whole.is_some());
    failure.blocked = whole.map(|graph| Blocked::all(&graph, graph.below(&[at])));
    failure.finish();
    match dynamic_tables::condition(&states[&at], now) {
        Condition::Failed => sentences.push(summary::tell(&failure)),
        _ if at != asked => sentences.push(format!("{} {}.", graph.nodes[at].name, failure.error)),
        _ => {}
    }
    sentences.extend(
        failure.blocked.as_ref().map(|blocked| format!("{} below it cannot be fresh.", counted(blocked.count, "node"))),
    );
    Ok(Verdict::InTrouble(RefreshDiagnosis { for_page, ..answer(sentences.join(" "), vec![failure], gaps) }))
}

async fn explain(
    cx: &Context,
    graph: &Graph,
    at: NodeAt,
    table: &DynamicTable,
    scrubber: &Scrubber,
    now: Timestamp,
    gaps: &mut Gaps,
) -> Failure {
    let (node, condition) = (&graph.nodes[at], dynamic_tables::condition(table, now));
    let place = Place { node: Some(&node.name), ..Place::default() };
    let mut failure = match table.last_refresh.as_ref().filter(|_| condition == Condition::Failed) {
        Some(refresh) => {
            let error = scrubber.text(refresh.message.as_deref().unwrap_or("Snowflake gives no reason."));
            let mut failure = Failure::new(&place, clip(&error, 700), classify(&error, refresh.code.as_deref()));
            let lead = Lead::of_error(&failure.classified, &error);
            let (finding, refreshes) = tokio::join!(
                async { Some(evidence::gather(cx, graph, at, lead?, scrubber).await) },
                cx.snowflake.refreshes(&table.table, REFRESHES_READ)
            );
            finding.into_iter().for_each(|finding| gaps.append(failure.add_finding(finding)));
            let earlier =
                gaps.keep("The history of its refreshes", refreshes).filter(|refreshes| !refreshes.is_empty());
            let cause_of = |refresh: &Refresh| {
                (refresh.state == "FAILED")
                    .then(|| classify(refresh.message.as_deref().unwrap_or_default(), refresh.code.as_deref()).cause)
            };
            failure.history =
                earlier.map(|all| History::of(&failure.cause, &all[1..].iter().map(cause_of).collect::<Vec<_>>()));
            if table.scheduling.as_deref() == Some("SUSPENDED") {
                failure.warning = Some(
                    "It is suspended, and will not refresh until it is resumed with ALTER DYNAMIC TABLE.".to_owned(),
                );
            }
            failure
        }
        None => {
            let mut failure =
                Failure::new(&place, dynamic_tables::describe(table, now), Classified::from(Cause::Other));
            failure.fix = if condition == Condition::Lagging {
                Trouble::DynamicTableLagging
            } else {
                Trouble::DynamicTableSuspended
            }
            .fix()
            .to_owned();
            failure
        }
    };
    (failure.location, failure.stage) = (Some(node.location.clone()), Some("its refresh".to_owned()));
    failure
}

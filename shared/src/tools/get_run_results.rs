use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Tool;
use crate::{
    coalesce::{Stage, StagesOf},
    config::Toolset,
    context::Context,
    error::{Gaps, Result},
    runs::{
        NodeLists, RunHeader, RunReport, fetch_run,
        outcome::{self, State},
    },
    text::counted,
};

pub struct GetRunResults;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    /// A Coalesce run's number.
    run_id: u64,
    /// NAME, LOCATION.NAME or id.
    node: Option<String>,
    /// Also list the nodes that succeeded, with their row counts.
    #[serde(default)]
    include_succeeded: bool,
}

#[derive(Serialize)]
pub struct RunResults {
    summary: String,
    run: RunHeader,
    #[serde(flatten)]
    body: Body,
    not_checked: Gaps,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Body {
    Run(NodeLists),
    Node { node: String, state: State, stages: Vec<WholeStage> },
}

#[derive(Serialize)]
struct WholeStage {
    stage: String,
    state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    rows_changed: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    query_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sql: Option<String>,
}

impl WholeStage {
    fn new(report: &RunReport, stage: &Stage) -> Self {
        let state = match stage.succeeded {
            _ if outcome::went_wrong(stage) => State::Failed,
            Some(true) => State::Succeeded,
            _ => State::Unfinished,
        };
        Self {
            stage: stage.name.clone(),
            state,
            rows_changed: stage.rows_changed,
            query_id: stage.query_id(),
            error: report.whole_error(stage),
            sql: report.sql(stage),
        }
    }
}

impl Tool for GetRunResults {
    const NAME: &'static str = "get_run_results";
    const TITLE: &'static str = "Get a run's node results";
    const DESCRIPTION: &'static str = "Get a run's failed nodes, failed tests and skipped nodes. With `node`, get every stage of that node \
        with its whole SQL and error, as it ran.";
    const TOOLSET: Toolset = Toolset::Runs;
    type Args = Args;
    type Output = RunResults;

    async fn call(cx: &Context, args: Args) -> Result<RunResults> {
        let read = async |stages: StagesOf<'_>| {
            let report = RunReport::gather(cx, args.run_id, fetch_run(cx, args.run_id), stages).await?;
            report.require_nodes().map(|()| report)
        };
        let mut report = read(args.node.as_deref().map_or(StagesOf::Troubled, StagesOf::TroubledAndCalled)).await?;
        if let Some(wanted) = &args.node
            && let ((_, node), results) = report.results_of(cx, wanted).await?
            && results.iter().any(|result| result.has_stages_left_out)
        {
            // It had another name in that run.
            report = read(StagesOf::TroubledAnd(&[&node.id.clone()])).await?;
        }
        let (summary, body) = match &args.node {
            None => {
                let lists = NodeLists::new(&report, args.include_succeeded);
                (NodeLists::summary(&report, Some(&lists)), Body::Run(lists))
            }
            Some(wanted) => {
                let (worst, results) = report.results_of(cx, wanted).await?;
                let stages = results.iter().flat_map(|node| {
                    node.render.as_deref().filter(|render| outcome::went_wrong(render)).into_iter().chain(&node.stages)
                });
                let stages: Vec<_> = stages.map(|stage| WholeStage::new(&report, stage)).collect();
                let summary =
                    format!("{}: {} of {}.", report.header.title(), counted(stages.len(), "stage"), worst.1.name);
                (summary, Body::Node { node: worst.1.name.clone(), state: worst.0, stages })
            }
        };
        Ok(RunResults { summary, run: report.header, body, not_checked: report.gaps })
    }
}

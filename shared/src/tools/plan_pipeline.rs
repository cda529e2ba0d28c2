use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Tool;
use crate::{
    authoring::plan::{self, Plan, Request, node_types::Ranked},
    coalesce::{Column, Node},
    config::Toolset,
    context::Context,
    error::{Gaps, Result},
    names::Named,
    scope::{Scope, ScopeName},
    text::counted,
};

pub struct PlanPipeline;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    /// The user's SQL exactly as written, with table names or ref().
    sql: Option<String>,
    /// What to build, when there is no SQL.
    goal: Option<String>,
    /// Nodes to start from, or that unclear table names mean.
    #[serde(default)]
    sources: Vec<String>,
    /// The last node's name.
    target_name: Option<String>,
    location: Option<String>,
    /// The last node's type. Default: the best ranked.
    node_type: Option<String>,
    /// The last node's options, or materializationType.
    #[serde(default)]
    config: Map<String, Value>,
    /// Columns, for a type that merges.
    #[serde(default)]
    business_key: Vec<String>,
    workspace: Option<String>,
    environment: Option<String>,
    #[serde(default)]
    git: bool,
}

#[derive(Serialize)]
pub struct Answer {
    summary: String,
    #[serde(flatten)]
    scope: ScopeName,
    /// Whether the nodes can be created.
    ready: bool,
    open_questions: Vec<String>,
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    draft_sql: Option<String>,
    nodes: Vec<PlannedNode>,
    node_types: Vec<Ranked>,
    not_checked: Gaps,
    for_page: Plan,
}

#[derive(Serialize)]
struct PlannedNode {
    node: String,
    #[serde(rename = "type")]
    node_type: String,
    materialization: Option<String>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    config: Map<String, Value>,
    depends_on: Vec<String>,
    columns: Vec<PlannedColumn>,
    sources: Vec<PlannedSource>,
}

#[derive(Serialize)]
struct PlannedColumn {
    name: String,
    #[serde(rename = "type")]
    data_type: String,
    /// Absent for a plain copy. The branches of a union each have their own.
    #[serde(skip_serializing_if = "Option::is_none")]
    transform: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    key: bool,
}

#[derive(Serialize)]
struct PlannedSource {
    join: String,
}

impl PlannedNode {
    fn of(node: &Node) -> Self {
        let column = |column: &Column| {
            let transforms: Vec<_> = column.sources.iter().map(|source| source.transform.as_str()).collect();
            let shown = transforms.iter().map(|transform| if transform.is_empty() { "(copy)" } else { transform });
            PlannedColumn {
                name: column.name.clone(),
                data_type: column.data_type.clone(),
                transform: transforms.iter().any(|it| !it.is_empty()).then(|| shown.collect::<Vec<_>>().join(" | ")),
                key: column.is_key,
            }
        };
        let dependencies = node.branches.iter().flat_map(|branch| &branch.dependencies);
        let depends_on: BTreeSet<_> = dependencies.map(|(location, name)| format!("{location}.{name}")).collect();
        Self {
            node: node.label(),
            node_type: node.node_type.clone(),
            materialization: node.materialization.clone(),
            config: node.config.clone(),
            depends_on: Vec::from_iter(depends_on),
            columns: node.columns.iter().map(column).collect(),
            sources: node.branches.iter().map(|branch| PlannedSource { join: branch.join.clone() }).collect(),
        }
    }
}

impl Tool for PlanPipeline {
    const NAME: &'static str = plan::TOOL;
    const TITLE: &'static str = "Plan nodes from SQL";
    const DESCRIPTION: &'static str = "Plan the nodes that would build a query: one for each CTE and one for the result, with \
        columns, types and joins. Changes nothing. Its result_id is the plan's id. Put open_questions to the user, then plan again.";
    const TOOLSET: Toolset = Toolset::Nodes;
    const STORED: bool = true;
    type Args = Args;
    type Output = Answer;

    async fn call(cx: &Context, args: Args) -> Result<Answer> {
        let Args { sql, goal, sources, target_name, location, node_type, config, business_key, .. } = args;
        let request = Request { sql, goal, sources, target_name, location, node_type, config, business_key };
        let scope = Scope::resolve(cx, args.environment.as_deref(), args.workspace.as_deref(), args.git).await?;
        let plan = plan::plan(cx, &scope, &*scope.graph(cx).await?, request).await?;
        let summary = match (plan.open_questions.len(), plan.nodes.last()) {
            (0, Some(target)) => format!(
                "The plan has {}, ending in {}. Nothing has been created: create_pipeline_from_plan takes this result_id.",
                counted(plan.nodes.len(), "node"),
                target.label()
            ),
            (open, _) => {
                format!("The plan has {}, and cannot be created until it has none.", counted(open, "open question"))
            }
        };
        Ok(Answer {
            summary,
            scope: scope.name(),
            ready: plan.open_questions.is_empty(),
            open_questions: plan.open_questions.clone(),
            warnings: plan.warnings.clone(),
            draft_sql: plan.draft_sql.clone(),
            nodes: plan.nodes.iter().map(PlannedNode::of).collect(),
            node_types: plan.node_types.clone(),
            not_checked: plan.not_checked.clone(),
            for_page: plan,
        })
    }
}

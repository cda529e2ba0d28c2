use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Tool;
use crate::{
    config::Toolset,
    context::Context,
    error::{Gaps, Result},
    lineage::{
        ColumnAt, Direction, Graph, NodeAt,
        impact::{self, Reached, Via},
        jobs::picked_by,
        picture,
    },
    names::{self, Named},
    scope::{Scope, ScopeName},
    text::{counted, some_of},
};

pub struct GetLineage;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    /// NAME, LOCATION.NAME or id.
    node: String,
    direction: Direction,
    /// Follow this column only.
    column: Option<String>,
    /// How many steps to go. Default: all the way.
    #[schemars(range(min = 1))]
    depth: Option<usize>,
    /// Name or id. Default: the server's.
    environment: Option<String>,
    /// Read this workspace instead.
    workspace: Option<String>,
    /// Read the project in git instead.
    #[serde(default)]
    git: bool,
}

#[derive(Serialize)]
struct Relative {
    node: String,
    depth: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    via: Option<Via>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    columns: Vec<String>,
}

#[derive(Serialize)]
pub struct Answer {
    summary: String,
    #[serde(flatten)]
    scope: ScopeName,
    node: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    column: Option<String>,
    direction: Direction,
    count: usize,
    /// The source columns, for a column's upstream.
    #[serde(skip_serializing_if = "Option::is_none")]
    origins: Option<Vec<String>>,
    /// The jobs that build the node or any node reached.
    #[serde(skip_serializing_if = "Option::is_none")]
    jobs: Option<Vec<String>>,
    nodes: Vec<Relative>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unresolved: Vec<String>,
    mermaid: String,
    not_checked: Gaps,
}

impl Tool for GetLineage {
    const NAME: &'static str = "get_lineage";
    const TITLE: &'static str = "Get a node's or column's lineage";
    const DESCRIPTION: &'static str = "Get everything upstream or downstream of a Coalesce node or one of its columns, with the jobs that build \
        those nodes and a Mermaid picture. Downstream of a column includes nodes that only join or filter on it, and all below them. \
        Where the SQL cannot be followed it says unresolved.";
    const TOOLSET: Toolset = Toolset::Nodes;
    type Args = Args;
    type Output = Answer;

    async fn call(cx: &Context, args: Args) -> Result<Answer> {
        let scope = Scope::resolve(cx, args.environment.as_deref(), args.workspace.as_deref(), args.git).await?;
        cx.progress(format!("Reading the nodes of {scope}"));
        let (graph, jobs) = tokio::join!(scope.graph(cx), scope.jobs(cx));
        let (graph, depth) = (graph?, args.depth.unwrap_or(usize::MAX));
        let at = graph.pick_at(&args.node, &scope)?;
        let node = &graph.nodes[at];
        let column = args
            .column
            .as_deref()
            .map(|name| names::pick(&format!("column of {}", node.name), name, &node.columns))
            .transpose()?;
        let column = column.and_then(|column| graph.column_named(at, &column.name));
        let lineage = match column {
            Some(column) => impact::of_columns(&graph, &[column], args.direction, depth).remove(0),
            None => impact::of_node(&graph, at, args.direction, depth),
        };
        let mut gaps = graph.gaps.clone();
        graph.note_broken_edges(&mut gaps);
        if !lineage.unresolved.is_empty() {
            gaps.add(
                format!("Lineage through {}", some_of(&lineage.unresolved, 3)),
                "Unresolved: the SQL could not be followed there, so there may be more.",
            );
        }
        let affected: Vec<NodeAt> = lineage.nodes.iter().map(|reached| reached.node).chain([at]).collect();
        let jobs = gaps.keep("The jobs", jobs).map(|(jobs, subgraphs)| {
            gaps.append(jobs.gaps);
            let mut names = Vec::new();
            for job in jobs.items {
                match picked_by(&graph, &job, &subgraphs) {
                    Ok(picked) if affected.iter().any(|at| picked[*at] && !graph.nodes[*at].is_source()) => {
                        names.push(job.name)
                    }
                    Ok(_) => {}
                    Err(why) => gaps.add(format!("Whether the job {} is affected", job.name), why),
                }
            }
            names
        });
        let origins = column.filter(|_| args.direction == Direction::Upstream).map(|start| {
            let reached = lineage.nodes.iter().flat_map(|reached| {
                reached.columns.iter().map(|column| ColumnAt { node: reached.node, column: *column })
            });
            reached
                .chain([start])
                .filter(|at| graph.nodes[at.node].is_source())
                .map(|at| graph.column_label(at))
                .collect()
        });
        let start = column.map_or_else(|| node.label(), |column| graph.column_label(column));
        let side = if args.direction == Direction::Upstream { "upstream" } else { "downstream" };
        let limit = args.depth.map(|depth| format!(", within {}", counted(depth, "step"))).unwrap_or_default();
        let doubt = if lineage.unresolved.is_empty() { "" } else { " Part of the lineage is unresolved." };
        Ok(Answer {
            summary: format!("{} {side} of {start} in {scope}{limit}.{doubt}", counted(lineage.nodes.len(), "node")),
            scope: scope.name(),
            node: node.label(),
            column: column.map(|column| graph.column(column).name.clone()),
            direction: args.direction,
            count: lineage.nodes.len(),
            origins,
            jobs,
            nodes: lineage.nodes.iter().map(|reached| relative(&graph, reached)).collect(),
            mermaid: picture::mermaid(&graph, at, &lineage),
            unresolved: lineage.unresolved,
            not_checked: gaps,
        })
    }
}

fn relative(graph: &Graph, reached: &Reached) -> Relative {
    let node = &graph.nodes[reached.node];
    Relative {
        node: node.label(),
        depth: reached.depth,
        via: reached.via,
        columns: reached.columns.iter().map(|column| node.columns[*column].name.clone()).collect(),
    }
}

//! Which nodes a job or a pair of selectors picks, for a preview.

use std::sync::Arc;

use tokio::time::Instant;

use super::known_subgraphs;
use crate::{
    coalesce::{Job, Node},
    context::Context,
    error::{ErrorKind, Result},
    lineage::{
        Graph,
        jobs::{idle_terms, picked_by},
    },
    scope::Scope,
    sql::selector,
};

/// Coalesce would take a selector that it cannot read, and silently match nothing.
pub fn checked_selector(argument: &str, text: Option<String>) -> Result<Option<String>> {
    let Some(text) = text else { return Ok(None) };
    match selector::parse(&text).and_then(|selector| selector.check_attributes()).err() {
        None => Ok(Some(text.trim().to_owned())),
        Some(fault) => Err(ErrorKind::BadInput.because(format!(
            "`{argument}` is wrong: {fault}. Write it as {{ location: MART name: \"FCT_*\" }} OR {{ name: X }}+."
        ))),
    }
}

#[derive(Clone)]
pub struct Picked {
    /// What they were picked from: summaries, unless a selector follows edges.
    pub graph: Arc<Graph>,
    is_picked: Vec<bool>,
    /// One for each part of the selectors that matches nothing, as a slip would.
    pub warnings: Vec<String>,
}

impl Picked {
    /// An error means that there is no telling, or none by `until`.
    pub async fn by(cx: &Context, scope: &Scope, job: &Job, until: Instant) -> Result<Self> {
        let selectors = [&job.include, &job.exclude].into_iter().flatten().cloned().collect::<String>().to_lowercase();
        let graph = match selectors.contains('+') {
            true => scope.graph_by(cx, until).await?,
            false => scope.directory(cx).await?,
        };
        let subgraphs = match scope {
            Scope::Workspace(workspace) if selectors.contains("subgraph") => known_subgraphs(cx, &workspace.id).await?,
            _ => Vec::new(),
        };
        super::require_all(&graph.gaps)?;
        let is_picked = picked_by(&graph, job, &subgraphs).map_err(|why| ErrorKind::NotFound.because(why))?;
        let idle = idle_terms(&graph, job, &subgraphs);
        Ok(Self { graph, is_picked, warnings: idle.iter().map(|term| format!("{term} matches no node.")).collect() })
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.graph.nodes.iter().zip(&self.is_picked).filter(|(_, is_picked)| **is_picked).map(|(node, _)| node)
    }
}

//! The nodes below a failure that the run did not build.

use serde::Serialize;

use crate::{
    lineage::{Graph, NodeAt},
    names::Named,
    runs::{RunReport, outcome::State},
};

const NAMES_SHOWN: usize = 15;

#[derive(Debug, Clone, Serialize)]
pub struct Blocked {
    pub count: usize,
    /// The nearest of them.
    pub nodes: Vec<String>,
    /// How many of them the run never set out to build. They are stale all the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outside_run: Option<usize>,
}

impl Blocked {
    pub fn all(graph: &Graph, below: Vec<NodeAt>) -> Self {
        Self {
            count: below.len(),
            nodes: below.iter().take(NAMES_SHOWN).map(|at| graph.nodes[*at].label()).collect(),
            outside_run: None,
        }
    }
}

/// What the run did with each node of the graph.
pub struct Builds<'a> {
    graph: &'a Graph,
    built: Vec<Option<bool>>,
    lists_every_node: bool,
    counted: Vec<bool>,
}

impl<'a> Builds<'a> {
    pub fn new(graph: &'a Graph, report: &RunReport) -> Self {
        let mut built = vec![None; graph.nodes.len()];
        for (state, result) in report.all() {
            if let Some(at) = graph.with_id(&result.id) {
                built[at] = Some(built[at].unwrap_or(true) && *state == State::Succeeded);
            }
        }
        let lists_every_node = report
            .run
            .as_ref()
            .and_then(|run| run.nodes_in_run())
            .is_some_and(|expected| report.all().count() >= expected);
        Self { graph, built, lists_every_node, counted: vec![false; graph.nodes.len()] }
    }

    pub fn blocked_by(&mut self, failed: &[NodeAt]) -> Blocked {
        let mut below = self.graph.below(failed);
        below.retain(|at| self.built[*at] != Some(true));
        below.iter().for_each(|at| self.counted[*at] = true);
        let unlisted = below.iter().filter(|at| self.built[**at].is_none()).count();
        Blocked {
            outside_run: (self.lists_every_node && unlisted > 0).then_some(unlisted),
            ..Blocked::all(self.graph, below)
        }
    }

    pub fn is_counted(&self, at: NodeAt) -> bool {
        self.counted[at]
    }

    /// The nodes that any failure so far has blocked, each counted once.
    pub fn total(&self) -> usize {
        self.counted.iter().filter(|counted| **counted).count()
    }
}

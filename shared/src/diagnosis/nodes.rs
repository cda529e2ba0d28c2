//! The node definitions that a diagnosis has to go on.

use std::sync::Arc;

use super::{evidence, failure::TestFailure};
use crate::{
    coalesce::{NodeResult, Run},
    context::Context,
    error::{Gaps, Result},
    lineage::Graph,
    scope::Scope,
};

/// The rest of the wait is for finding the cause without the whole graph.
const SHARE_OF_WAIT: f64 = 0.6;

pub struct Nodes {
    pub graph: Arc<Graph>,
    /// False when it holds only the failed nodes and what is above them.
    pub whole: bool,
}

pub async fn whole_graph(cx: &Context, run: &Run) -> Result<Arc<Graph>> {
    Scope::of(cx, run).await?.graph_by(cx, cx.after_waiting(SHARE_OF_WAIT)).await
}

impl Nodes {
    /// The whole graph, or if that cannot be had in time, enough of it to find the cause.
    pub async fn read(
        cx: &Context,
        run: &Result<Run>,
        started: impl Future<Output = Option<Result<Arc<Graph>>>>,
        failed: &[&NodeResult],
        tests: &[TestFailure],
        gaps: &mut Gaps,
    ) -> Option<Self> {
        if failed.is_empty() && tests.is_empty() {
            return None;
        }
        let run = gaps.keep("What is blocked, and the columns at fault", run.clone())?;
        if !failed.is_empty() {
            let whole = match started.await {
                Some(fetched) => fetched,
                None => whole_graph(cx, &run).await,
            };
            if let Some(graph) = gaps.keep("What the failures blocked", whole) {
                gaps.append(graph.gaps.clone());
                graph.note_broken_edges(gaps);
                return Some(Self { graph, whole: true });
            }
        }
        cx.progress("Reading the failed nodes and those above them");
        let tested = tests.iter().filter_map(|test| Some(&test.lead.as_ref()?.0)).take(evidence::MAX_TESTS);
        let ids: Vec<_> = failed.iter().take(evidence::MAX_FAILURES).map(|node| &node.id).chain(tested).collect();
        let ancestry = cx
            .within(0.5, async {
                let scope = Scope::of(cx, &run).await?;
                scope.ancestry(cx, scope.directory(cx).await?, &ids, usize::MAX).await
            })
            .await;
        let graph = gaps.keep("The nodes' definitions, and so the rows at fault", ancestry)?;
        gaps.append(graph.gaps.clone());
        Some(Self { graph, whole: false })
    }
}

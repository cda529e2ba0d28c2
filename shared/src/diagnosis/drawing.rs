//! The part of the graph that a diagnosis's page draws.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::{Diagnosis, nodes::Nodes};
use crate::{
    lineage::{Direction, Graph, NodeAt},
    names::Named,
    runs::{
        RunReport,
        outcome::{self, State},
    },
};

/// More than this cannot be read as a picture.
const MAX_NODES: usize = 36;
/// So that many failures still leave room for what is around them.
const MAX_CENTRES: usize = 12;

/// A node that has several shows the last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    Built,
    Unbuilt,
    /// The bad rows are first seen here.
    Origin,
    TestFailed,
    Blocked,
    Failed,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct DrawnNode {
    pub location: String,
    pub name: String,
    pub mark: Option<Mark>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Drawing {
    pub nodes: Vec<DrawnNode>,
    /// Positions in `nodes`, upstream first.
    pub edges: Vec<(usize, usize)>,
    /// The nodes that did not fit.
    pub left_out: usize,
    /// False when only what is above the failures was read.
    pub shows_below: bool,
}

#[derive(Clone, Serialize)]
pub struct ForPage {
    lineage: Drawing,
}

impl ForPage {
    pub(super) fn of_run(diagnosis: &Diagnosis, report: &RunReport, nodes: &Nodes) -> Option<Self> {
        let (graph, mut marks) = (&*nodes.graph, HashMap::new());
        let mut mark = |at: NodeAt, mark: Mark| {
            marks.entry(at).and_modify(|known: &mut Mark| *known = mark.max(*known)).or_insert(mark);
        };
        let (mut failed, mut tested, mut built) = (Vec::new(), Vec::new(), HashMap::new());
        for (state, result, at) in
            report.all().filter_map(|(state, result)| Some((state, result, graph.with_id(&result.id)?)))
        {
            *built.entry(at).or_insert(true) &= *state == State::Succeeded;
            failed.extend((*state == State::Failed).then_some(at));
            tested.extend((!outcome::failed_tests(result).is_empty()).then_some(at));
        }
        let below = graph.below(&failed).into_iter();
        below.filter(|at| built.get(at) != Some(&true)).for_each(|at| mark(at, Mark::Blocked));
        built.iter().for_each(|(at, built)| mark(*at, if *built { Mark::Built } else { Mark::Unbuilt }));
        failed.iter().for_each(|at| mark(*at, Mark::Failed));
        tested.iter().for_each(|at| mark(*at, Mark::TestFailed));
        let traces = diagnosis.failures.iter().map(|failure| &failure.trace);
        let traces = traces.chain(diagnosis.failed_tests.iter().map(|test| &test.trace));
        for place in traces.flat_map(|trace| &trace.first_appears) {
            let holds = |at: &NodeAt| format!("{place}.").starts_with(&format!("{}.", graph.nodes[*at].label()));
            (0..graph.nodes.len()).filter(holds).for_each(|at| mark(at, Mark::Origin));
        }
        // The failures that the diagnosis tells of come first, in its order.
        let told =
            |at: &NodeAt| diagnosis.failures.iter().position(|told| told.node.as_ref() == Some(&graph.nodes[*at].name));
        failed.sort_by_key(|at| told(at).unwrap_or(usize::MAX));
        Self::around(graph, &failed, &tested, &marks, nodes.whole)
    }

    /// A dynamic table in trouble, and all that cannot be fresh below it.
    pub(super) fn of_refresh(graph: &Graph, at: NodeAt, is_whole: bool) -> Option<Self> {
        let below = graph.below(&[at]).into_iter().map(|at| (at, Mark::Blocked));
        Self::around(graph, &[at], &[], &below.chain([(at, Mark::Failed)]).collect(), is_whole)
    }

    fn around(
        graph: &Graph,
        failed: &[NodeAt],
        tested: &[NodeAt],
        marks: &HashMap<NodeAt, Mark>,
        shows_below: bool,
    ) -> Option<Self> {
        let reach = |from: &[NodeAt], direction| graph.reach(from, direction, usize::MAX);
        let all_centres = [failed, tested].concat();
        let centres = &all_centres[..all_centres.len().min(MAX_CENTRES)];
        let origins: Vec<NodeAt> = marks.iter().filter(|(_, mark)| **mark == Mark::Origin).map(|(at, _)| *at).collect();
        let fed_by_origins: HashSet<NodeAt> = graph.below(&origins).into_iter().chain(origins).collect();
        // The way from the bad rows comes first, then the nearest; what is below counts as nearer than what is above.
        let above = reach(centres, Direction::Upstream).into_iter();
        let above = above.map(|(at, steps)| (at, if fed_by_origins.contains(&at) { 0 } else { steps * 2 }));
        let mut near: Vec<_> =
            above.chain(reach(&failed[..failed.len().min(MAX_CENTRES)], Direction::Downstream)).collect();
        near.sort_by_key(|(_, distance)| *distance);
        let rest = [graph.above(&all_centres), graph.below(failed)].concat();
        let mut seen = HashSet::new();
        let wanted = centres.iter().chain(near.iter().map(|(at, _)| at)).chain(&all_centres);
        let mut drawn: Vec<NodeAt> = wanted.chain(&rest).copied().filter(|at| seen.insert(*at)).collect();
        drawn.truncate(MAX_NODES);
        let position = |node: &NodeAt| drawn.iter().position(|known| known == node);
        let edges = drawn
            .iter()
            .enumerate()
            .flat_map(|(to, at)| graph.parents(*at).iter().filter_map(position).map(move |from| (from, to)));
        let node = |at: &NodeAt| DrawnNode {
            location: graph.nodes[*at].location.clone(),
            name: graph.nodes[*at].name.clone(),
            mark: marks.get(at).copied(),
        };
        let lineage = Drawing {
            nodes: drawn.iter().map(node).collect(),
            edges: edges.collect(),
            left_out: seen.len() - drawn.len(),
            shows_below,
        };
        (!drawn.is_empty()).then_some(Self { lineage })
    }
}

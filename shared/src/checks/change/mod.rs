//! A change to a project: how the definitions differ, and what that did to the data.

mod broken;
mod definition;
mod rebuilt;
pub mod validate;

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use serde::Serialize;

pub use self::broken::dangling;
use self::{broken::Broken, definition::Edit};
use super::{Verdict, sides::selected};
use crate::{
    coalesce::{Node, revision},
    context::Context,
    error::{ErrorKind, Gaps, Result},
    lineage::{Direction, Graph, NodeAt, impact},
    names::Named,
    scope::Scope,
    text::{counted, some_of},
};

/// Following a column down costs a parse of every node on the way.
const COLUMNS_TRACED: usize = 50;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Added,
    Removed,
    Modified,
}

#[derive(Serialize)]
struct Changed {
    node: String,
    change: Kind,
    /// False when only descriptions or tests differ.
    affects_data: bool,
    downstream_count: usize,
    edits: Vec<Edit>,
    /// In base and in current.
    #[serde(skip)]
    at: [Option<NodeAt>; 2],
}

#[derive(Serialize)]
pub struct Difference {
    summary: String,
    verdict: Verdict,
    base: String,
    current: String,
    nodes: Vec<Changed>,
    /// Unchanged nodes whose data the changes can reach, nearest first.
    downstream: Vec<String>,
    broken_references: Vec<Broken>,
    not_checked: Gaps,
    #[serde(skip)]
    unselected: Vec<Changed>,
    #[serde(skip)]
    sides: [(Scope, Arc<Graph>); 2],
}

impl Difference {
    /// `select` narrows the changes that are told, not what they reach.
    pub async fn between(cx: &Context, base: &str, current: &str, select: Option<&str>) -> Result<Self> {
        cx.progress("Reading both sets of nodes");
        let (base, current) = tokio::try_join!(Scope::with_nodes(cx, base), Scope::with_nodes(cx, current))?;
        let (sides, select) = ([base, current], select.map(str::to_owned));
        crate::scope::blocking(move || Self::of(sides, select.as_deref())).await
    }

    fn of(sides: [(Scope, Arc<Graph>); 2], select: Option<&str>) -> Result<Self> {
        let (graphs, [base, current]) =
            ([&*sides[0].1, &*sides[1].1], sides.each_ref().map(|(scope, _)| scope.to_string()));
        let mut not_checked = Gaps::default();
        for (scope, graph) in &sides {
            not_checked.append(graph.gaps.clone());
            if graph.nodes.is_empty() {
                not_checked.add(format!("The nodes of {scope}"), "It has none.");
            }
        }
        if sides[0].0.is_same_as(&sides[1].0) {
            not_checked.add("Any change", format!("Both sides are {base}."));
        }
        let folders = if let [(Scope::Git(base, _), _), (Scope::Git(current, _), _)] = &sides {
            Some([base, current])
        } else {
            None
        };
        match folders.map(revision::other_changes) {
            Some(Ok(files)) if !files.is_empty() => not_checked.add(
                format!("The changes to {}", some_of(files, 5)),
                "They are not nodes, and may change what any node does.",
            ),
            Some(Err(error)) => not_checked.add("Node types, macros and packages", error),
            _ => {}
        }
        let (mut nodes, mut unselected) = (changes(graphs, folders.is_some(), &mut not_checked), Vec::new());
        if let Some(select) = select {
            let picked = [selected(graphs[0], select)?, selected(graphs[1], select)?].map(HashSet::<_>::from_iter);
            if picked.iter().all(HashSet::is_empty) {
                return Err(ErrorKind::NotFound
                    .because("`select` picks no node on either side. search_nodes finds their names."));
            }
            (nodes, unselected) = nodes.into_iter().partition(|changed| {
                [0, 1].iter().any(|side| changed.at[*side].is_some_and(|at| picked[*side].contains(&at)))
            });
        }
        trace_columns(graphs, &mut nodes);
        let downstream: Vec<_> = below(graphs, &nodes).into_iter().map(|at| graphs[1].nodes[at].label()).collect();
        let broken_references = broken::newly(graphs, &nodes, &mut not_checked);
        let verdict = Verdict::of(!nodes.is_empty(), not_checked.is_empty());
        let mut sentences = vec![format!("{}.", verdict.word())];
        for (kind, word) in [(Kind::Modified, "Modified"), (Kind::Added, "Added"), (Kind::Removed, "Removed")] {
            let names: Vec<_> =
                nodes.iter().filter(|changed| changed.change == kind).map(|changed| &changed.node).collect();
            sentences.extend((!names.is_empty()).then(|| format!("{word}: {}.", some_of(names, 5))));
        }
        sentences.push(match verdict {
            Verdict::Different => format!("{} downstream.", counted(downstream.len(), "other node")),
            _ if select.is_some() => {
                format!("No selected definition was found to differ between {base} and {current}.")
            }
            _ => format!(
                "No definition was found to differ between {base} and {current}. That says nothing of their data."
            ),
        });
        sentences.extend(
            (!unselected.is_empty())
                .then(|| format!("The selection leaves out {}.", counted(unselected.len(), "changed node"))),
        );
        sentences.extend((!broken_references.is_empty()).then(|| {
            format!(
                "{} newly broken, in {}.",
                counted(broken_references.len(), "reference"),
                some_of(broken_references.iter().map(|broken| &broken.node).collect::<BTreeSet<_>>(), 3)
            )
        }));
        Ok(Self {
            summary: sentences.join(" "),
            verdict,
            base,
            current,
            nodes,
            downstream,
            broken_references,
            not_checked,
            unselected,
            sides,
        })
    }
}

/// What a change that is not yet made would reach.
#[derive(Default, Serialize)]
pub struct Impact {
    pub downstream_count: usize,
    /// Nearest first.
    pub downstream: Vec<String>,
    /// Each edited column with the columns below that are made from it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub feeds: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub broken_references: Vec<Broken>,
}

impl Impact {
    pub fn of(graphs: [&Graph; 2], gaps: &mut Gaps) -> Self {
        let mut nodes = changes(graphs, false, gaps);
        trace_columns(graphs, &mut nodes);
        let fed = |node: &String, edit: &Edit| {
            Some(format!("{node}.{} feeds {}", edit.column.as_ref()?, edit.feeds.as_ref()?))
        };
        let mut feeds: Vec<_> =
            nodes.iter().flat_map(|changed| changed.edits.iter().filter_map(|edit| fed(&changed.node, edit))).collect();
        feeds.dedup();
        let downstream: Vec<_> = below(graphs, &nodes).into_iter().map(|at| graphs[1].nodes[at].label()).collect();
        Self {
            downstream_count: downstream.len(),
            downstream,
            feeds,
            broken_references: broken::newly(graphs, &nodes, gaps),
        }
    }
}

/// Whether two definitions of a node would build different data.
pub fn differs_in_data(graphs: [&Graph; 2], both: [&Node; 2]) -> bool {
    definition::edits(graphs, both, false).iter().any(Edit::affects_data)
}

fn changes(graphs: [&Graph; 2], are_in_git: bool, gaps: &mut Gaps) -> Vec<Changed> {
    // Ids claim their twins first, so that a new node in a renamed one's old place is new.
    let twin = |side: usize, at: NodeAt| {
        let other = graphs[1 - side].twin_of(&graphs[side].nodes[at])?;
        (graphs[side].twin_of(&graphs[1 - side].nodes[other]) == Some(at)).then_some(other)
    };
    let kept = (0..graphs[1].nodes.len()).map(|at| [twin(1, at), Some(at)]);
    let removed = (0..graphs[0].nodes.len()).filter(|at| twin(0, *at).is_none()).map(|at| [Some(at), None]);
    let changed = |at: [Option<NodeAt>; 2]| {
        let (change, side, edits) = match at {
            [Some(old), Some(new)] => (
                Kind::Modified,
                1,
                definition::edits(graphs, [&graphs[0].nodes[old], &graphs[1].nodes[new]], are_in_git),
            ),
            [None, _] => (Kind::Added, 1, Vec::new()),
            [_, None] => (Kind::Removed, 0, Vec::new()),
        };
        let (node, affects_data) =
            (graphs[side].nodes[at[side]?].label(), edits.is_empty() || edits.iter().any(Edit::affects_data));
        if change == Kind::Modified && edits.is_empty() {
            return None;
        }
        // A node whose file could not be read has not been removed.
        if change != Kind::Modified && !graphs[1 - side].gaps.is_empty() {
            gaps.add("Which nodes were added or removed", "One side's nodes could not all be read.");
            return None;
        }
        Some(Changed { node, change, affects_data, downstream_count: 0, edits, at })
    };
    let mut nodes: Vec<_> = kept.chain(removed).filter_map(changed).collect();
    for (side, graph) in graphs.into_iter().enumerate() {
        let is_here = |changed: &&mut Changed| changed.affects_data && (changed.change == Kind::Removed) == (side == 0);
        let here: Vec<_> = nodes.iter_mut().filter(is_here).filter_map(|it| Some((it.at[side]?, it))).collect();
        let below = graph.counts_below(&Vec::from_iter(here.iter().map(|(at, _)| *at)));
        here.into_iter().for_each(|(at, changed)| changed.downstream_count = below[&at]);
    }
    nodes.sort_by_key(|changed| {
        (!changed.affects_data, std::cmp::Reverse(changed.downstream_count), changed.node.clone())
    });
    nodes
}

/// In base, where a removed or renamed column still has its readers.
fn trace_columns([base, _]: [&Graph; 2], nodes: &mut [Changed]) {
    let edits = nodes
        .iter_mut()
        .flat_map(|changed| std::iter::repeat(changed.at[0]).zip(&mut changed.edits))
        .filter(|(_, edit)| edit.affects_data());
    let columns = edits.filter_map(|(at, edit)| {
        let name = if edit.what == "column_name" { &edit.texts[0] } else { edit.column.as_ref()? };
        Some((base.column_named(at?, name)?, edit))
    });
    let (columns, edits): (Vec<_>, Vec<_>) = columns.take(COLUMNS_TRACED).unzip();
    for (lineage, edit) in impact::of_columns(base, &columns, Direction::Downstream, usize::MAX).iter().zip(edits) {
        let fed = lineage.nodes.iter().flat_map(|below| {
            let node = &base.nodes[below.node];
            below.columns.iter().map(move |at| format!("{}.{}", node.label(), node.columns[*at].name))
        });
        edit.feeds = Some(some_of(fed, 5)).filter(|fed| !fed.is_empty());
    }
}

/// The nodes of current that are below a change to the data and have none of their own, nearest first.
fn below([base, current]: [&Graph; 2], nodes: &[Changed]) -> Vec<NodeAt> {
    let changed = || nodes.iter().filter(|changed| changed.affects_data);
    let own: HashSet<_> = changed().filter_map(|changed| changed.at[1]).collect();
    // A removed or renamed node has no edge left to those that still refer to it.
    let orphans = changed()
        .filter_map(|changed| changed.at[0])
        .flat_map(|at| base.children(at))
        .filter_map(|child| current.twin_of(&base.nodes[*child]));
    let mut start: Vec<_> = orphans.chain(own.iter().copied()).collect();
    start.sort_unstable();
    start.dedup();
    let further = current.below(&start).into_iter();
    start.iter().copied().chain(further).filter(|at| !own.contains(at)).collect()
}

//! What lies above and below a node or a column.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use serde::Serialize;

use super::{ColumnAt, Direction, Graph, NodeAt, Tracer};
use crate::{coalesce::Node, names::Named, text::find_ignoring_case};

/// How a column reaches a node. The strongest comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Via {
    /// One of the node's columns is made from it.
    Value,
    /// The node joins, filters or groups by it.
    JoinOrFilter,
    /// The node reads one whose rows it decides.
    Rows,
    /// The node's SQL could not be followed, and may use it.
    Unresolved,
}

pub struct Reached {
    pub node: NodeAt,
    pub depth: usize,
    pub via: Option<Via>,
    pub columns: Vec<usize>,
}

#[derive(Default)]
pub struct Lineage {
    /// Nearest first, without the start.
    pub nodes: Vec<Reached>,
    /// From the node above to the node below.
    pub edges: Vec<(NodeAt, NodeAt)>,
    pub unresolved: Vec<String>,
    filtering_parts: HashSet<NodeAt>,
}

impl Lineage {
    fn finish(mut self) -> Self {
        self.nodes.sort_by_key(|reached| (reached.depth, reached.node));
        self.edges.sort_unstable();
        self.edges.dedup();
        self
    }
}

pub fn of_node(graph: &Graph, start: NodeAt, direction: Direction, depth: usize) -> Lineage {
    let reached = graph.reach(&[start], direction, depth);
    let mut is_inside = vec![false; graph.nodes.len()];
    let inside = reached.iter().map(|(node, _)| *node).chain([start]);
    inside.clone().for_each(|at| is_inside[at] = true);
    let edges = inside.flat_map(|child| graph.parents(child).iter().map(move |parent| (*parent, child)));
    let edges = edges.filter(|(parent, _)| is_inside[*parent]).collect();
    let nodes =
        reached.into_iter().map(|(node, depth)| Reached { node, depth, via: None, columns: Vec::new() }).collect();
    Lineage { nodes, edges, ..Lineage::default() }.finish()
}

/// One lineage for each of `starts`. A node on the way of several is parsed once.
pub fn of_columns(graph: &Graph, starts: &[ColumnAt], direction: Direction, depth: usize) -> Vec<Lineage> {
    let own = Vec::from_iter(BTreeSet::from_iter(starts.iter().map(|start| start.node)));
    let related = graph.reach(&own, direction, depth).into_iter().map(|(at, _)| at).chain(own);
    let unfolded = graph.unfolded(&related.collect::<Vec<_>>());
    let graph = unfolded.as_ref().unwrap_or(graph);
    graph.trace(|tracer| {
        let follow = |start| match direction {
            Direction::Upstream => sources_of(tracer, start, depth),
            Direction::Downstream => impact_of(tracer, start, depth),
        };
        starts.iter().map(|&start| without_parts(graph, start, follow(start))).collect()
    })
}

fn without_parts(graph: &Graph, start: ColumnAt, mut lineage: Lineage) -> Lineage {
    lineage.nodes.retain(|reached| !graph.is_part(reached.node));
    // To the caller, a filter in a node's subquery is the node's own.
    let filtering: HashSet<NodeAt> = lineage.filtering_parts.iter().map(|part| graph.owner(*part)).collect();
    for reached in &mut lineage.nodes {
        if reached.via == Some(Via::Rows) && filtering.contains(&reached.node) {
            reached.via = Some(Via::JoinOrFilter);
        }
    }
    let shown: HashSet<NodeAt> = lineage.nodes.iter().map(|reached| reached.node).chain([start.node]).collect();
    let edges = lineage.edges.iter().map(|(above, below)| (graph.owner(*above), graph.owner(*below)));
    lineage.edges = edges.filter(|(above, below)| above != below && shown.contains(below)).collect();
    lineage.finish()
}

fn sources_of(tracer: &Tracer, start: ColumnAt, limit: usize) -> Lineage {
    let (mut lineage, mut nodes) = (Lineage::default(), HashMap::new());
    for (at, depth, uses) in tracer.above(&[start]).into_iter().filter(|(_, depth, _)| *depth <= limit) {
        if at.node != start.node {
            nodes
                .entry(at.node)
                .or_insert(Reached { node: at.node, depth, via: Some(Via::Value), columns: Vec::new() })
                .columns
                .push(at.column);
        }
        if depth < limit {
            lineage
                .edges
                .extend(uses.columns.iter().filter(|input| input.node != at.node).map(|input| (input.node, at.node)));
            lineage.unresolved.extend(uses.is_unresolved.then(|| tracer.graph.column_label(at)));
        }
    }
    Lineage { nodes: nodes.into_values().collect(), ..lineage }
}

/// SQL that could not be followed may use a column if it names it, takes every column, or is a template.
fn may_use(texts: impl IntoIterator<Item = impl AsRef<str>>, names: &[&str]) -> bool {
    let takes_all =
        |text: &str| {
            text.split_whitespace().collect::<String>().to_lowercase().replace("(*)", "").split('*').rev().skip(1).any(
                |before| before.ends_with(['.', ',']) || before.ends_with("select") || before.ends_with("distinct"),
            )
        };
    let is_macro = |text: &str| {
        text.contains("{%")
            || super::holds_unknown(text)
            || text.split("{{").skip(1).any(|tag| {
                !["ref", "this", "parameters.", "config.", "stage("]
                    .iter()
                    .any(|known| tag.trim_start().starts_with(known))
            })
    };
    texts.into_iter().any(|text| {
        let text = text.as_ref();
        takes_all(text) || is_macro(text) || names.iter().any(|name| find_ignoring_case(text, name).is_some())
    })
}

fn row_sql(node: &Node) -> impl Iterator<Item = &String> {
    node.branches
        .iter()
        .map(|branch| if node.override_sql { &branch.custom_sql } else { &branch.join })
        .chain([&node.cte])
}

/// A node is looked at again whenever something new reaches one of its parents.
fn impact_of(tracer: &Tracer, start: ColumnAt, limit: usize) -> Lineage {
    let (graph, mut lineage) = (tracer.graph, Lineage::default());
    let mut touched = HashSet::from([start]);
    // The nodes whose rows the column decides, and those that it may affect in unknown ways.
    let (mut reshaped, mut doubtful) = (HashSet::new(), HashSet::new());
    let mut nodes: HashMap<NodeAt, Reached> =
        HashMap::from([(start.node, Reached { node: start.node, depth: 0, via: None, columns: vec![start.column] })]);
    let mut queue = VecDeque::from_iter(graph.children(start.node).iter().map(|child| (*child, 1)));
    while let Some((at, depth)) = queue.pop_front() {
        if depth > limit || at == start.node {
            continue;
        }
        let parents: Vec<&Reached> = graph.parents(at).iter().filter_map(|parent| nodes.get(parent)).collect();
        let names: Vec<&str> = parents
            .iter()
            .flat_map(|parent| {
                parent.columns.iter().map(|column| graph.nodes[parent.node].columns[*column].name.as_str())
            })
            .collect();
        let before = (touched.len(), reshaped.len(), doubtful.len());
        let (mut columns, mut feeding) = (Vec::new(), Vec::new());
        let node_uses = tracer.uses(at);
        for (column, uses) in graph.columns_of(at).zip(&node_uses.columns) {
            let about = graph.column(column);
            let hits: Vec<_> =
                uses.columns.iter().filter(|input| touched.contains(input)).map(|input| input.node).collect();
            let texts = about
                .sources
                .iter()
                .map(|source| if source.transform.is_empty() { &about.name } else { &source.transform });
            if !hits.is_empty() {
                touched.insert(column);
                columns.push(column.column);
                feeding.extend(hits);
            } else if uses.is_unresolved && !names.is_empty() && !graph.nodes[at].override_sql && may_use(texts, &names)
            {
                doubtful.insert(at);
                lineage.unresolved.push(graph.column_label(column));
            }
        }
        let filters = &node_uses.rows;
        let filtering: Vec<_> =
            filters.columns.iter().filter(|input| touched.contains(input)).map(|input| input.node).collect();
        if filters.is_unresolved
            && filtering.is_empty()
            && !names.is_empty()
            && may_use(row_sql(&graph.nodes[at]), &names)
        {
            doubtful.insert(at);
            lineage.unresolved.push(graph.nodes[at].label());
        }
        let among = |set: &HashSet<NodeAt>| {
            graph.parents(at).iter().copied().filter(|parent| set.contains(parent)).collect::<Vec<_>>()
        };
        let (by_rows, by_doubt) = (among(&reshaped), among(&doubtful));
        lineage.filtering_parts.extend((graph.is_part(at) && !filtering.is_empty()).then_some(at));
        reshaped.extend((!filtering.is_empty() || !by_rows.is_empty()).then_some(at));
        doubtful.extend((!by_doubt.is_empty()).then_some(at));
        let ways = [
            (Via::Value, !columns.is_empty()),
            (Via::JoinOrFilter, !filtering.is_empty()),
            (Via::Rows, !by_rows.is_empty()),
            (Via::Unresolved, doubtful.contains(&at)),
        ];
        let Some((via, _)) = ways.into_iter().find(|(_, applies)| *applies) else { continue };
        let sources = if via == Via::Unresolved {
            parents.iter().map(|parent| parent.node).collect()
        } else {
            [feeding, filtering, by_rows].concat()
        };
        lineage.edges.extend(sources.into_iter().filter(|source| *source != at).map(|source| (source, at)));
        let reached = nodes.entry(at).or_insert(Reached { node: at, depth, via: None, columns: Vec::new() });
        (reached.via, reached.columns) = (Some(via), columns);
        if before != (touched.len(), reshaped.len(), doubtful.len()) {
            queue.extend(
                graph.children(at).iter().map(|child| (*child, reached.depth + usize::from(!graph.is_part(at)))),
            );
        }
    }
    lineage.unresolved.sort();
    lineage.unresolved.dedup();
    Lineage { nodes: nodes.into_values().filter(|reached| reached.node != start.node).collect(), ..lineage }
}

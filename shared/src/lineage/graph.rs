//! The nodes of one scope and the edges between them.

use std::collections::{HashMap, VecDeque};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ColumnAt;
use crate::{
    coalesce::{Column, ColumnSource, Listing, Node},
    error::{ErrorKind, Gaps, Result},
    names::{self, Named},
    sql::template::Reference,
    text::{counted, some_of},
};

/// A node's position in its graph.
pub type NodeAt = usize;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    #[serde(alias = "up")]
    Upstream,
    #[serde(alias = "down")]
    Downstream,
}

#[derive(Clone)]
pub struct Graph {
    pub nodes: Vec<Node>,
    /// What may be missing from `nodes`.
    pub gaps: Gaps,
    by_id: HashMap<String, NodeAt>,
    by_label: HashMap<String, NodeAt>,
    parents: Vec<Vec<NodeAt>>,
    children: Vec<Vec<NodeAt>>,
    /// Each dependency on a node that is not there, in words.
    broken_edges: Vec<String>,
    /// The node that each part belongs to. Parts are the last nodes, and only an unfolded graph has any.
    owners: Vec<NodeAt>,
}

impl Graph {
    /// Edges come from `dependencies`: aliases and the join's text both miss real ones.
    pub fn new(Listing { items: nodes, gaps }: Listing<Node>) -> Self {
        let by_id = nodes.iter().enumerate().map(|(at, node)| (node.id.0.clone(), at)).collect();
        let by_label: HashMap<_, _> = nodes.iter().enumerate().map(|(at, node)| (node.label(), at)).collect();
        let (mut parents, mut children) = (vec![Vec::new(); nodes.len()], vec![Vec::new(); nodes.len()]);
        let mut broken_edges = Vec::new();
        for (child, (node, own)) in nodes.iter().zip(&mut parents).enumerate() {
            for (location, name) in node.branches.iter().flat_map(|branch| &branch.dependencies) {
                match by_label.get(&[location, ".", name].concat()) {
                    Some(parent) => own.extend((*parent != child).then_some(*parent)),
                    None => broken_edges.push(format!("{} on {location}.{name}", node.label())),
                }
            }
            own.sort_unstable();
            own.dedup();
            own.iter().for_each(|parent| children[*parent].push(child));
        }
        Self { nodes, gaps, by_id, by_label, parents, children, broken_edges, owners: Vec::new() }
    }

    pub(super) fn with_parts(nodes: Vec<Node>, owners: Vec<NodeAt>) -> Self {
        Self { owners, ..Self::new(Listing { items: nodes, gaps: Gaps::default() }) }
    }

    pub fn parts(&self) -> std::ops::Range<NodeAt> {
        self.nodes.len() - self.owners.len()..self.nodes.len()
    }

    pub fn is_part(&self, at: NodeAt) -> bool {
        self.parts().contains(&at)
    }

    /// The node that a part belongs to. Any other node is its own.
    pub fn owner(&self, at: NodeAt) -> NodeAt {
        at.checked_sub(self.parts().start).map_or(at, |part| self.owners[part])
    }

    /// Drops the columns that have been unpacked. Other holders of the same nodes keep theirs.
    pub fn repack(&mut self) {
        self.nodes.iter_mut().for_each(|node| node.columns.repack());
    }

    pub fn with_id(&self, id: &str) -> Option<NodeAt> {
        self.by_id.get(id).copied()
    }

    pub fn at_location(&self, location: &str, name: &str) -> Option<NodeAt> {
        self.by_label.get(&format!("{location}.{name}")).copied()
    }

    /// The node that stands for one of another graph: by id, which survives a rename, and else by name.
    pub fn twin_of(&self, node: &Node) -> Option<NodeAt> {
        self.with_id(&node.id).or_else(|| self.at_location(&node.location, &node.name))
    }

    /// The node that a caller means by `NAME`, `LOCATION.NAME` or an id. `place` is for the error.
    pub fn pick(&self, wanted: &str, place: impl std::fmt::Display) -> Result<&Node> {
        if let Some(at) = self.by_label.get(wanted).or_else(|| self.by_id.get(wanted)) {
            return Ok(&self.nodes[*at]);
        }
        // The other spellings have dots, and are slow to make.
        let mut named = self.nodes.iter().filter(|node| node.name == wanted);
        if let (Some(only), None, false) = (named.next(), named.next(), wanted.contains('.')) {
            return Ok(only);
        }
        names::pick(&format!("node in {place}"), wanted, &self.nodes).map_err(|error| match self.gaps.is_empty() {
            true => error,
            false => error.kind.because(format!("{error} It may be among what could not be read: {}", self.gaps)),
        })
    }

    /// The node that a caller's `ref()` means.
    pub fn referred_to(&self, reference: Reference, place: impl std::fmt::Display) -> Result<&Node> {
        match reference {
            Reference::Node { location: Some(location), name } => self.pick(&format!("{location}.{name}"), place),
            Reference::Node { location: None, name } => self.pick(name, place),
            Reference::This => Err(ErrorKind::BadInput
                .because("{{ this }} means nothing outside a node. Use {{ ref('LOCATION', 'NODE') }}.")),
        }
    }

    pub fn pick_at(&self, wanted: &str, place: impl std::fmt::Display) -> Result<NodeAt> {
        let node = self.pick(wanted, place)?;
        Ok(self.nodes.iter().position(|known| std::ptr::eq(known, node)).unwrap_or_default())
    }

    pub fn parents(&self, at: NodeAt) -> &[NodeAt] {
        &self.parents[at]
    }

    pub fn children(&self, at: NodeAt) -> &[NodeAt] {
        &self.children[at]
    }

    /// Every other node within `limit` steps of `start`, nearest first, with its distance.
    pub fn reach(&self, start: &[NodeAt], direction: Direction, limit: usize) -> Vec<(NodeAt, usize)> {
        let (edges, mut seen) = (
            if direction == Direction::Upstream { &self.parents } else { &self.children },
            vec![false; self.nodes.len()],
        );
        start.iter().for_each(|at| seen[*at] = true);
        let (mut found, mut queue) = (Vec::new(), VecDeque::from_iter(start.iter().map(|at| (*at, 0))));
        while let Some((at, depth)) = queue.pop_front().filter(|(_, depth)| *depth < limit) {
            for &next in edges[at].iter().filter(|next| !std::mem::replace(&mut seen[**next], true)) {
                found.push((next, depth + 1));
                queue.push_back((next, depth + 1));
            }
        }
        found
    }

    /// Every other node that reads any of `start`, at any remove, nearest first.
    pub fn below(&self, start: &[NodeAt]) -> Vec<NodeAt> {
        self.reach(start, Direction::Downstream, usize::MAX).into_iter().map(|(at, _)| at).collect()
    }

    /// Every other node that any of `start` reads, at any remove, nearest first.
    pub fn above(&self, start: &[NodeAt]) -> Vec<NodeAt> {
        self.reach(start, Direction::Upstream, usize::MAX).into_iter().map(|(at, _)| at).collect()
    }

    /// The input through which a node depends on itself.
    pub fn closing_a_cycle(&self, at: NodeAt) -> Option<NodeAt> {
        self.below(&[at]).into_iter().find(|below| self.parents(at).contains(below))
    }

    pub fn column(&self, at: ColumnAt) -> &Column {
        &self.nodes[at.node].columns[at.column]
    }

    /// `LOCATION.NODE.COLUMN`.
    pub fn column_label(&self, at: ColumnAt) -> String {
        format!("{}.{}", self.nodes[at.node].label(), self.column(at).name)
    }

    pub fn columns_of(&self, node: NodeAt) -> impl Iterator<Item = ColumnAt> + Clone + use<> {
        (0..self.nodes[node].columns.len()).map(move |column| ColumnAt { node, column })
    }

    /// Exact first, then case-blind if that leaves one.
    pub fn column_named(&self, node: NodeAt, name: &str) -> Option<ColumnAt> {
        let exact = self.columns_of(node).find(|at| self.column(*at).name == name);
        let mut alike = self.columns_of(node).filter(|at| self.column(*at).name.eq_ignore_ascii_case(name));
        exact.or_else(|| alike.next().filter(|_| alike.next().is_none()))
    }

    /// The columns that Coalesce's own references point at, leaving out placeholders and those that are gone.
    pub fn referenced(&self, source: &ColumnSource) -> Vec<ColumnAt> {
        source
            .references
            .iter()
            .filter_map(|(node, column)| self.columns_of(self.with_id(node)?).find(|at| self.column(*at).id == *column))
            .collect()
    }

    /// Notes dependencies on nodes that are not in the graph, across which nothing can be followed.
    pub fn note_broken_edges(&self, gaps: &mut Gaps) {
        let broken = &self.broken_edges;
        if !broken.is_empty() {
            gaps.add(
                format!("Lineage across {}", counted(broken.len(), "broken reference")),
                format!("These depend on a node that is not there: {}.", some_of(broken, 3)),
            );
        }
    }
}

//! Questions about many nodes at once, answered in the order of their edges.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Graph, NodeAt};

/// One bit for each of the nodes that one pass counts.
type Block = [u64; 8];
const BLOCK_BITS: usize = size_of::<Block>() * 8;

impl Graph {
    /// `nodes`, each before those among them that it reads. Any in or above a cycle are left out.
    pub fn readers_first(&self, nodes: &[NodeAt]) -> Vec<NodeAt> {
        in_order(nodes, |at| self.children(at), |at| self.parents(at))
    }

    /// `nodes`, each after those among them that it reads. Any in or below a cycle are left out.
    pub fn inputs_first(&self, nodes: &[NodeAt]) -> Vec<NodeAt> {
        in_order(nodes, |at| self.parents(at), |at| self.children(at))
    }

    /// How many nodes are below each of `nodes`. A walk from each would take seconds on a deep project.
    pub fn counts_below(&self, nodes: &[NodeAt]) -> HashMap<NodeAt, usize> {
        let order = self.readers_first(&[&self.below(nodes), nodes].concat());
        let (mut reached, mut with_itself) = (vec![Block::default(); self.nodes.len()], vec![0; self.nodes.len()]);
        for first in (0..order.len()).step_by(BLOCK_BITS) {
            // The nodes before this block reach none of it.
            order[first.saturating_sub(BLOCK_BITS)..first].iter().for_each(|at| reached[*at] = Block::default());
            for (bit, &at) in order[first..].iter().enumerate() {
                let mut own = Block::default();
                if bit < BLOCK_BITS {
                    own[bit / 64] = 1 << (bit % 64);
                }
                for child in self.children(at) {
                    own.iter_mut().zip(&reached[*child]).for_each(|(word, theirs)| *word |= theirs);
                }
                with_itself[at] += own.iter().map(|word| word.count_ones() as usize).sum::<usize>();
                reached[at] = own;
            }
        }
        // A node above a cycle is in no order.
        nodes
            .iter()
            .map(|&at| (at, with_itself[at].checked_sub(1).unwrap_or_else(|| self.below(&[at]).len())))
            .collect()
    }
}

/// Each of `nodes` after those among them that its `before` edges lead to, and otherwise by position.
fn in_order<'g>(
    nodes: &[NodeAt],
    before: impl Fn(NodeAt) -> &'g [NodeAt],
    after: impl Fn(NodeAt) -> &'g [NodeAt],
) -> Vec<NodeAt> {
    let among = HashSet::<NodeAt>::from_iter(nodes.iter().copied());
    let awaited = |at: &NodeAt| (*at, before(*at).iter().filter(|other| among.contains(other)).count());
    let mut waiting: HashMap<NodeAt, usize> = among.iter().map(awaited).collect();
    let mut ready: BTreeSet<NodeAt> = waiting.iter().filter(|(_, count)| **count == 0).map(|(at, _)| *at).collect();
    let mut ordered = Vec::new();
    while let Some(at) = ready.pop_first() {
        ordered.push(at);
        for next in after(at) {
            if let Some(count) = waiting.get_mut(next) {
                *count -= 1;
                ready.extend((*count == 0).then_some(*next));
            }
        }
    }
    ordered
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::coalesce::{Branch, Id, Listing, Node};

    #[test]
    fn counting_all_at_once_gives_what_a_walk_from_each_does() {
        let node = |at: usize| {
            // Node 3 closes a cycle, and the parents of the rest lie near and far, in no order.
            let parents = if at == 3 { vec![40] } else { vec![at / 2, at.saturating_sub(7), at * 37 % (at + 1)] };
            let dependencies = parents.iter().map(|parent| (String::new(), parent.to_string())).collect();
            let branches = vec![Branch { dependencies, ..Branch::default() }];
            Node { id: Id(at.to_string()), name: at.to_string(), branches, ..Node::default() }
        };
        let graph = Graph::new(Listing { items: (0..1300).rev().map(node).collect(), gaps: Default::default() });
        for asked in [Vec::from_iter(0..1300), vec![900, 1200, 900], Vec::new()] {
            let walked = asked.iter().map(|&at| (at, graph.below(&[at]).len()));
            assert_eq!(graph.counts_below(&asked), walked.collect());
        }
        assert!((BLOCK_BITS * 2..1300).contains(&graph.readers_first(&Vec::from_iter(0..1300)).len()));
    }
}

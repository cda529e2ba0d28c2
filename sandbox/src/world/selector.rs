//! Which nodes a job's selectors pick.

use super::environment::{Environment, Job, build_order};
use super::node::Node;
use crate::pattern::glob;

impl Environment {
    /// One flag for each node.
    pub(super) fn selected_by(&self, job: &Job) -> Vec<bool> {
        let (included, excluded) = (self.select(&job.include_selector), self.select(&job.exclude_selector));
        let takes_all = job.include_selector.trim().is_empty();
        included.into_iter().zip(excluded).map(|(included, excluded)| (included || takes_all) && !excluded).collect()
    }

    /// Terms combine from left to right.
    fn select(&self, selector: &str) -> Vec<bool> {
        let mut selected = vec![false; self.nodes.len()];
        if !selector.contains('{') {
            return selected;
        }
        let parents = self.parents();
        let order = build_order(&parents);
        let mut rest = selector;
        while let Some((before, term)) = rest.split_once('{')
            && let Some((attributes, after)) = term.split_once('}')
        {
            let matched: Vec<bool> = self.nodes.iter().map(|node| self.has_attributes(node, attributes)).collect();
            let (mut upstream, mut downstream) = (matched.clone(), matched);
            if before.ends_with('+') {
                for &at in order.iter().rev() {
                    parents[at].iter().for_each(|&parent| upstream[parent] |= upstream[at]);
                }
            }
            if after.starts_with('+') {
                for &at in &order {
                    downstream[at] |= parents[at].iter().any(|&parent| downstream[parent]);
                }
            }
            let intersects = before.contains("AND");
            for (at, flag) in selected.iter_mut().enumerate() {
                let is_picked = upstream[at] || downstream[at];
                *flag = if intersects { *flag && is_picked } else { *flag || is_picked };
            }
            rest = after;
        }
        selected
    }

    fn has_attributes(&self, node: &Node, attributes: &str) -> bool {
        let mut rest = attributes;
        while let Some((key, tail)) = rest.split_once(':') {
            let tail = tail.trim_start();
            let quoted = tail.strip_prefix('"').and_then(|quoted| quoted.split_once('"'));
            let (pattern, tail) = quoted.or_else(|| tail.split_once(' ')).unwrap_or((tail, ""));
            let holds = match key.trim() {
                "name" => glob(&node.name, pattern),
                "location" => glob(&node.location_name, pattern),
                "nodeType" => glob(&node.node_type, pattern),
                "nodeID" => node.id == pattern,
                "subgraph" => self.subgraphs.iter().any(|it| glob(&it.name, pattern) && it.steps.contains(&node.id)),
                _ => false,
            };
            if !holds {
                return false;
            }
            rest = tail;
        }
        rest.trim().is_empty()
    }
}

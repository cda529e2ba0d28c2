//! Which nodes a job's selectors pick.

use std::collections::HashSet;

use super::{Direction, Graph};
use crate::{
    coalesce::{Job, Node, Subgraph},
    names::glob,
    sql::selector::{self, Selector},
};

/// One flag for each node, or why there is no telling.
pub fn picked_by(graph: &Graph, job: &Job, subgraphs: &[Subgraph]) -> Result<Vec<bool>, String> {
    let pick = |text: &Option<String>, when_blank: bool| match text
        .as_deref()
        .map(str::trim)
        .filter(|text| !text.is_empty())
    {
        Some(text) => pick(graph, &selector::parse(text)?, subgraphs),
        None => Ok(vec![when_blank; graph.nodes.len()]),
    };
    Ok(pick(&job.include, true)?
        .into_iter()
        .zip(pick(&job.exclude, false)?)
        .map(|(included, excluded)| included && !excluded)
        .collect())
}

/// Each `{ … }` of the job's selectors that matches no node.
pub fn idle_terms(graph: &Graph, job: &Job, subgraphs: &[Subgraph]) -> Vec<String> {
    let texts = [&job.include, &job.exclude].into_iter().flatten();
    let (mut left, mut idle) = (texts.filter_map(|text| selector::parse(text).ok()).collect::<Vec<_>>(), Vec::new());
    while let Some(selector) = left.pop() {
        match selector {
            Selector::All(parts) | Selector::Any(parts) => left.extend(parts),
            Selector::Term { ref attributes, .. } => {
                if pick(graph, &selector, subgraphs).is_ok_and(|flags| !flags.contains(&true)) {
                    let spelled: Vec<_> = attributes.iter().map(|(name, value)| format!("{name}: {value}")).collect();
                    idle.push(format!("{{ {} }}", spelled.join(" ")));
                }
            }
        }
    }
    idle
}

fn pick(graph: &Graph, selector: &Selector, subgraphs: &[Subgraph]) -> Result<Vec<bool>, String> {
    let combine = |parts: &[Selector], all: bool| {
        parts.iter().try_fold(vec![all; graph.nodes.len()], |so_far, part| {
            Ok(so_far
                .into_iter()
                .zip(pick(graph, part, subgraphs)?)
                .map(|(a, b)| if all { a && b } else { a || b })
                .collect())
        })
    };
    let (attributes, with_upstream, with_downstream) = match selector {
        Selector::All(parts) => return combine(parts, true),
        Selector::Any(parts) => return combine(parts, false),
        Selector::Term { attributes, with_upstream, with_downstream } => (attributes, *with_upstream, *with_downstream),
    };
    let mut matched: Vec<usize> = (0..graph.nodes.len()).collect();
    for (attribute, value) in attributes {
        let test: Box<dyn Fn(&Node) -> bool> = match attribute.as_str() {
            "name" => Box::new(|node| glob(value, &node.name)),
            "location" => Box::new(|node| glob(value, &node.location)),
            "nodeid" => Box::new(|node| *node.id == **value),
            // A selector names a type as the app shows it, and a custom type's node has only its id.
            "nodetype" if graph.nodes.iter().any(|node| glob(value, &node.node_type)) => {
                Box::new(|node| glob(value, &node.node_type))
            }
            "subgraph" if subgraphs.iter().any(|known| known.answers_to(value)) => {
                let meant = subgraphs.iter().filter(|known| known.answers_to(value));
                let steps: HashSet<_> = meant.flat_map(|known| &known.steps).collect();
                Box::new(move |node| steps.contains(&node.id))
            }
            _ => return Err(format!("it selects by {attribute} '{value}', which cannot be looked up")),
        };
        matched.retain(|at| test(&graph.nodes[*at]));
    }
    let mut picked = vec![false; graph.nodes.len()];
    let directions = [(Direction::Upstream, with_upstream), (Direction::Downstream, with_downstream)]
        .into_iter()
        .filter(|(_, wanted)| *wanted);
    let further = directions.flat_map(|(direction, _)| graph.reach(&matched, direction, usize::MAX)).map(|(at, _)| at);
    further.chain(matched.iter().copied()).for_each(|at| picked[at] = true);
    Ok(picked)
}

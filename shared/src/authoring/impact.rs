//! What a draft does to the nodes that it leaves alone, and to the jobs.

use std::collections::{BTreeSet, HashSet};

use super::{Draft, bad_input, hazards};
use crate::{
    checks::change::{Impact, differs_in_data},
    coalesce::{Branch, Id, Job, Listing, Node},
    context::Context,
    error::{Gaps, Result},
    lineage::{Graph, NodeAt, jobs::picked_by},
    names::Named,
    scope::{Scope, blocking},
    text::some_of,
    writes::SHARE_FOR_CONTEXT,
};

const WHAT: &str = "What lies downstream, and whether this breaks it";

/// A node before and after. Either is none when it is created or deleted.
type Sides<'a> = [Option<&'a Node>; 2];

pub fn graph_of(nodes: impl IntoIterator<Item = Node>) -> Graph {
    Graph::new(Listing { items: nodes.into_iter().collect(), gaps: Gaps::default() })
}

fn dependencies(node: &Node) -> impl Iterator<Item = &(String, String)> {
    node.branches.iter().flat_map(|branch| &branch.dependencies)
}

/// Whether a selector could tell the two apart.
fn moves([before, after]: Sides) -> bool {
    let place = |node: &Node| (node.label(), node.node_type.clone(), BTreeSet::from_iter(dependencies(node).cloned()));
    before.is_some() && before.map(place) != after.map(place)
}

/// Whether it can break or mislead another node: the name of a node or a column comes or goes, or an edge does.
fn touches_a_name(sides: Sides) -> bool {
    let columns =
        |node: &Node| BTreeSet::from_iter(node.columns.iter().map(|column| (column.id.clone(), column.name.clone())));
    moves(sides) || matches!(sides, [Some(before), Some(after)] if columns(before) != columns(after))
}

/// None when the other nodes were not read. An error refuses the change.
pub async fn of(cx: &Context, draft: &Draft, warnings: &mut Vec<String>, gaps: &mut Gaps) -> Result<Option<Impact>> {
    let sides = |id| [draft.fresh.get(id).map(|(_, node)| node), draft.node(id)];
    let changes: Vec<Sides> = draft.changes.iter().map(|change| sides(&change.id)).collect();
    let whole = if draft.is_whole {
        Ok(draft.index.clone())
    } else if changes.iter().all(|sides| is_only_remarks(draft, *sides)) {
        return Ok(Some(Impact::default()));
    } else {
        draft.scope.graph_by(cx, cx.after_waiting(SHARE_FOR_CONTEXT)).await
    };
    let Some(whole) = gaps.keep(WHAT, whole) else { return Ok(None) };
    gaps.append(whole.gaps.clone());

    let edited: Vec<&Node> = changes.iter().flatten().flatten().copied().collect();
    let near = surroundings(&whole, &edited);
    let before = graph_of(near.iter().map(|node| draft.unchanged(node).clone()));
    let after = graph_of(draft.over(near.iter().copied()).cloned());
    let changed: Vec<Id> = draft.changes.iter().map(|change| change.id.clone()).collect();
    let (impact, captures, unread) = blocking(move || {
        let (graphs, mut gaps) = ([&before, &after], Gaps::default());
        refuse_cycles(graphs, &changed)?;
        let captures: Vec<_> = changed.iter().flat_map(|id| hazards::captures(graphs, id)).collect();
        Ok((Impact::of(graphs, &mut gaps), captures, gaps))
    })
    .await?;
    if let Scope::Workspace(workspace) = &draft.scope
        && !workspace.jobs().is_empty()
        && changes.iter().copied().any(moves)
    {
        let before = graph_of(whole.nodes.iter().map(|node| outline(draft.unchanged(node))));
        let after = graph_of(draft.over(&whole.nodes).map(outline));
        warnings.extend(workspace.jobs().iter().filter_map(|job| left_by(job, [&before, &after], gaps)));
    }
    warnings.extend(captures);
    gaps.append(unread);
    Ok(Some(impact))
}

/// Descriptions and tests reach no other node.
fn is_only_remarks(draft: &Draft, sides: Sides) -> bool {
    let [Some(before), Some(after)] = sides else { return false };
    // The index may lack the columns that a copy points at, and then could not tell two of them apart.
    let has_same_inputs = before
        .columns
        .iter()
        .map(|it| (&it.sources, &it.hash))
        .eq(after.columns.iter().map(|it| (&it.sources, &it.hash)));
    has_same_inputs && !touches_a_name(sides) && !differs_in_data([&draft.index; 2], [before, after])
}

/// The part of `whole` that a change to `edited` can be judged on, in its order: they, all below them, and what those read.
pub fn surroundings<'a>(whole: &'a Graph, edited: &[&Node]) -> Vec<&'a Node> {
    let labels: HashSet<_> = edited.iter().map(|node| (&node.location, &node.name)).collect();
    let ids: HashSet<_> = edited.iter().map(|node| &node.id).collect();
    // By name, since a node may already depend on one that is only now created or renamed.
    let is_direct = |node: &Node| {
        ids.contains(&node.id) || dependencies(node).any(|(location, name)| labels.contains(&(location, name)))
    };
    let direct: Vec<NodeAt> = (0..whole.nodes.len()).filter(|at| is_direct(&whole.nodes[*at])).collect();
    let affected = [whole.below(&direct), direct].concat();
    let mut kept = BTreeSet::from_iter(affected.iter().copied());
    for node in affected.iter().map(|at| &whole.nodes[*at]).chain(edited.iter().copied()) {
        let declared = dependencies(node).map(|(location, name)| (location.as_str(), name.as_str()));
        kept.extend(
            declared.chain(node.named_nodes()).filter_map(|(location, name)| whole.at_location(location, name)),
        );
    }
    kept.into_iter().map(|at| &whole.nodes[at]).collect()
}

fn refuse_cycles([before, after]: [&Graph; 2], changed: &[Id]) -> Result<()> {
    let reads_itself = |graph: &Graph, id: &Id| {
        let at = graph.with_id(id)?;
        Some([at, graph.closing_a_cycle(at)?].map(|at| graph.nodes[at].label()))
    };
    match changed.iter().find_map(|id| reads_itself(after, id).filter(|_| reads_itself(before, id).is_none())) {
        None => Ok(()),
        Some([node, input]) => Err(bad_input(format!(
            "{node} cannot read {input}, which is built from it. To read it with no dependency, use ref_no_link()."
        ))),
    }
}

/// Only what a selector looks at.
fn outline(node: &Node) -> Node {
    Node {
        id: node.id.clone(),
        name: node.name.clone(),
        location: node.location.clone(),
        node_type: node.node_type.clone(),
        branches: vec![Branch { dependencies: dependencies(node).cloned().collect(), ..Branch::default() }],
        ..Node::default()
    }
}

/// A job that picks by name stops building a node that is renamed, and nothing fails.
fn left_by(job: &Job, [before, after]: [&Graph; 2], gaps: &mut Gaps) -> Option<String> {
    let flags = picked_by(before, job, &[]).and_then(|old| Ok((old, picked_by(after, job, &[])?)));
    let (old, new) =
        flags.map_err(|why| gaps.add(format!("Whether the job {} picks the same nodes", job.name), why)).ok()?;
    let is_left = |(node, is_picked): &(&Node, bool)| !is_picked && before.with_id(&node.id).is_some_and(|at| old[at]);
    let left = some_of(after.nodes.iter().zip(new).filter(is_left).map(|(node, _)| node.label()), 5);
    (!left.is_empty()).then(|| format!("The job {} would no longer build {left}. set_job changes it.", job.name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn surroundings_hold_what_any_node_below_reads_with_or_without_an_edge() {
        let node = |name: &str, parents: &[&str], join: &str| {
            let dependencies = parents.iter().map(|parent| ("L".to_owned(), (*parent).to_owned())).collect();
            let branches = vec![Branch { dependencies, join: join.to_owned(), ..Branch::default() }];
            Node {
                id: Id(name.to_owned()),
                name: name.to_owned(),
                location: "L".to_owned(),
                branches,
                ..Node::default()
            }
        };
        let mut nodes = Vec::from(["A", "INPUT", "LOOKUP", "APART"].map(|name| node(name, &[], "")));
        nodes.extend([node("B", &["A"], ""), node("C", &["B", "INPUT"], "FROM {{ ref_no_link('L', 'LOOKUP') }}")]);
        let whole = graph_of(nodes);
        let names: Vec<_> = surroundings(&whole, &[&whole.nodes[0]]).into_iter().map(|node| &node.name).collect();
        assert_eq!(names, ["A", "INPUT", "LOOKUP", "B", "C"]);
    }
}

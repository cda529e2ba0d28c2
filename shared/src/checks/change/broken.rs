//! References that lead nowhere in current, and did not in base.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Changed;
use crate::{
    coalesce::Node,
    error::Gaps,
    lineage::{BranchSql, ColumnAt, Graph, NodeAt, Tracer},
    names::Named,
    sql::tree::{self, ColumnName},
    text::some_of,
};

#[derive(Serialize)]
pub struct Broken {
    pub node: String,
    refers_to: String,
}

/// The node, and what it cannot find.
type Dangling = BTreeSet<(NodeAt, String)>;

fn missing_nodes<'a>(graph: &'a Graph, node: &'a Node) -> impl Iterator<Item = String> + 'a {
    let declared =
        node.branches.iter().flat_map(|branch| &branch.dependencies).map(|(location, name)| (&**location, &**name));
    let missing =
        declared.chain(node.named_nodes()).filter(|(location, name)| graph.at_location(location, name).is_none());
    missing.map(|(location, name)| format!("{location}.{name}"))
}

/// A plain copy follows its column by id through a rename, and is left with nothing when it goes.
fn lost_copies<'a>(graph: &'a Graph, node: &'a Node, base: &'a Graph) -> impl Iterator<Item = String> + 'a {
    let sources = node
        .columns
        .iter()
        .flat_map(|column| column.sources.iter().chain(column.hash.as_ref().map(|(_, inputs)| inputs)));
    let copied = sources.filter(|source| source.transform.is_empty()).flat_map(|source| &source.references);
    copied.filter_map(move |(node, column)| {
        let named =
            |graph: &'a Graph| graph.nodes[graph.with_id(node)?].columns.iter().find(|known| known.id == *column);
        let parent = &graph.nodes[graph.with_id(node)?];
        named(graph)
            .is_none()
            .then(|| format!("{}.{}", parent.label(), named(base).map_or(&**column, |known| &known.name)))
    })
}

/// SQL names a column by its text. `was_input` tells a bare name that is lost from one that is no column at all.
fn lost_name(
    graph: &Graph,
    branch: &BranchSql,
    name: &ColumnName,
    was_input: &dyn Fn(&str) -> Option<String>,
) -> Option<String> {
    let behind = branch.behind(graph, name);
    // Snowflake minds case, so a column that is renamed in case alone is lost too.
    if !behind.is_empty() {
        return behind.iter().all(|at| graph.column(*at).name != name.1).then(|| was_input(&name.1))?;
    }
    let Some(alias) = &name.0 else { return was_input(&name.1) };
    let input = branch.inputs.iter().find(|input| input.alias.eq_ignore_ascii_case(alias))?.node;
    match graph.is_part(input) || graph.nodes[input].columns.is_empty() {
        true => was_input(&name.1),
        false => Some(format!("{}.{}", graph.nodes[input].label(), name.1)),
    }
}

/// With the nodes whose SQL could not be read. Parsing is most of the cost, so `also` is shown each node and part too.
pub fn dangling(
    graph: &Graph,
    nodes: &[NodeAt],
    base: &Graph,
    mut also: impl FnMut(&Tracer, NodeAt, &[BranchSql]),
) -> (Dangling, BTreeSet<NodeAt>) {
    let (mut found, mut unread) = (Dangling::new(), BTreeSet::new());
    for &at in nodes {
        let node = &graph.nodes[at];
        // A node whose file could not be read is not missing.
        let missing = missing_nodes(graph, node).filter(|_| graph.gaps.is_empty());
        found.extend(missing.chain(lost_copies(graph, node, base)).map(|what| (at, what)));
    }
    let unfolded = graph.unfolded(nodes);
    let graph = unfolded.as_ref().unwrap_or(graph);
    graph.trace(|tracer| {
        for at in nodes.iter().copied().chain(graph.parts()) {
            let (owner, branches) = (graph.owner(at), tracer.parse(at));
            also(tracer, at, &branches);
            let was_input = |name: &str| {
                let parents = base.parents(base.twin_of(&graph.nodes[owner])?).iter();
                let is_lost = |was: &ColumnAt| {
                    let (now, was) = (graph.twin_of(&base.nodes[was.node]), &base.column(*was).name);
                    now.is_some_and(|now| graph.nodes[now].columns.iter().all(|column| column.name != *was))
                        && (was == name || now.and_then(|now| graph.column_named(now, name)).is_none())
                };
                let before = parents.filter_map(|parent| base.column_named(*parent, name)).find(is_lost);
                before.map(|column| base.column_label(column))
            };
            unread.extend(
                (graph.nodes[at].override_sql || branches.iter().any(|branch| branch.query.is_err())).then_some(owner),
            );
            for branch in branches.iter() {
                let names = branch
                    .expressions
                    .iter()
                    .flatten()
                    .flatten()
                    .flat_map(tree::columns_in)
                    .chain(branch.query.iter().flat_map(|query| query.columns()));
                found.extend(names.filter_map(|name| Some((owner, lost_name(graph, branch, &name, &was_input)?))));
            }
        }
    });
    (found, unread)
}

pub fn newly([base, current]: [&Graph; 2], changes: &[Changed], gaps: &mut Gaps) -> Vec<Broken> {
    let readers = |changed: &Changed| {
        let before = changed.at[0]
            .into_iter()
            .flat_map(|at| base.children(at))
            .filter_map(|child| current.twin_of(&base.nodes[*child]));
        before.chain(changed.at[1].into_iter().flat_map(|at| current.children(at)).copied()).collect::<Vec<_>>()
    };
    let takes_a_name = |changed: &&Changed| {
        changed.at[1].is_none()
            || changed.edits.iter().any(|edit| ["name", "column_name", "column_removed"].contains(&edit.what.as_str()))
    };
    let exposed: BTreeSet<NodeAt> = changes.iter().filter(takes_a_name).flat_map(readers).collect();
    let edited = changes.iter().filter(|changed| changed.affects_data).filter_map(|changed| changed.at[1]);
    let suspects = Vec::from_iter(edited.chain(exposed.iter().copied()).collect::<BTreeSet<_>>());
    let twin = |at: NodeAt| base.twin_of(&current.nodes[at]);
    let ((now, unread), (before, _)) = (
        dangling(current, &suspects, base, |_, _, _| ()),
        dangling(base, &suspects.iter().filter_map(|at| twin(*at)).collect::<Vec<_>>(), base, |_, _, _| ()),
    );
    let unread: Vec<_> = unread.intersection(&exposed).map(|at| current.nodes[*at].label()).collect();
    if !unread.is_empty() {
        gaps.add(
            format!("The column names in the SQL of {}", some_of(unread, 5)),
            "It could not be followed, and may use one that is gone.",
        );
    }
    if !current.gaps.is_empty() && !suspects.is_empty() {
        gaps.add("References to nodes that are gone", "Not all nodes could be read.");
    }
    let is_new = |(at, what): &(NodeAt, String)| twin(*at).is_none_or(|twin| !before.contains(&(twin, what.clone())));
    now.into_iter()
        .filter(is_new)
        .map(|(at, refers_to)| Broken { node: current.nodes[at].label(), refers_to })
        .collect()
}

//! A column's new name or type, carried to the columns that copy it and the SQL that names it.

use std::collections::{BTreeSet, HashSet, VecDeque};

use super::{
    Draft, bad_input, columns,
    draft::check_count,
    impact::{graph_of, surroundings},
    naming::checked_name,
    readers, renames,
};
use crate::{
    coalesce::{Id, Node},
    error::Result,
    lineage::{ColumnAt, Graph, Tracer},
    names::Named,
    text::some_of,
};

/// The columns that a change reaches.
struct Reach {
    /// The start, and each column that is nothing but a copy of those here.
    copies: BTreeSet<ColumnAt>,
    /// The others that are made from them.
    others: BTreeSet<ColumnAt>,
}

/// What the column copies in each branch that fills it. None when any branch does more.
fn copied(tracer: &Tracer, at: ColumnAt) -> Option<Vec<ColumnAt>> {
    let (graph, branches) = (tracer.graph, tracer.branches(at.node));
    let filled = graph.column(at).sources.iter().zip(branches.iter());
    let filled = filled.filter(|(source, _)| !source.transform.is_empty() || !source.references.is_empty());
    let inputs = filled.map(|(source, branch)| match source.transform.is_empty() {
        true => graph.referenced(source).first().copied(),
        false => Some(branch.as_input(graph, branch.expression_of(at.column)?)?.1),
    });
    inputs.collect::<Option<Vec<_>>>().filter(|inputs| !inputs.is_empty() && graph.column(at).hash.is_none())
}

fn reach(graph: &Graph, start: ColumnAt, follows: impl Fn(ColumnAt) -> bool) -> Reach {
    graph.trace(|tracer| {
        let mut reach = Reach { copies: BTreeSet::from([start]), others: BTreeSet::new() };
        let mut queue = VecDeque::from_iter(graph.children(start.node));
        while let Some(&node) = queue.pop_front() {
            let known = reach.copies.len();
            for at in graph.columns_of(node) {
                if copied(tracer, at).is_some_and(|inputs| inputs.iter().all(|it| reach.copies.contains(it)))
                    && follows(at)
                {
                    reach.copies.insert(at);
                } else if tracer.made_from(at).columns.iter().any(|input| reach.copies.contains(input)) {
                    reach.others.insert(at);
                }
            }
            if reach.copies.len() > known {
                queue.extend(graph.children(node));
            }
        }
        reach.others.retain(|at| !reach.copies.contains(at));
        reach
    })
}

/// The change may have been made on the node itself already, and then only the rest is left to do.
pub async fn column(
    draft: &mut Draft,
    node: &str,
    column: &str,
    new_name: Option<&str>,
    data_type: Option<&str>,
) -> Result<()> {
    let id = draft.pick(node)?;
    let node = draft.definition(&id).await?.node()?;
    let new_name = new_name.map(|name| checked_name("column", name)).transpose()?;
    let (position, old_name) = match (columns::position(&node, column), &new_name) {
        (Ok(position), _) => (position, node.columns[position].name.clone()),
        (Err(error), Some(new)) => (columns::position(&node, new).map_err(|_| error)?, checked_name("column", column)?),
        (Err(error), None) => return Err(error),
    };
    let mut items: Vec<Node> =
        surroundings(&draft.index, &[&node]).into_iter().map(|near| draft.unchanged(near).clone()).collect();
    let start = ColumnAt { node: items.iter().position(|known| known.id == id).unwrap_or_default(), column: position };
    items[start.node].columns[position].name.clone_from(&old_name);
    let graph = graph_of(items);
    if let Some(data_type) = data_type {
        retype(draft, &graph, start, &columns::checked_type(data_type)?).await?;
    }
    match new_name.filter(|new| *new != old_name) {
        Some(new) => {
            let found = |draft: &Draft| (draft.changes.len(), draft.warnings.len());
            let before = found(draft);
            rename(draft, &graph, start, [&old_name, &new]).await?;
            // With nothing left to carry on, a name that the node lacks is a slip.
            if found(draft) == before {
                columns::position(&node, column)?;
            }
            draft.warn(match node.is_source() {
                true => format!(
                    "{} is a source. Its table in Snowflake is not changed, and must have the column {new}.",
                    node.label()
                ),
                false => format!("Whatever reads {old_name} from these tables outside Coalesce must change too."),
            });
            Ok(())
        }
        None => Ok(()),
    }
}

/// Sets one field of each column, on its node as it is read again.
async fn set_all(
    draft: &mut Draft,
    graph: &Graph,
    all: &BTreeSet<ColumnAt>,
    start: ColumnAt,
    field: &str,
    value: &str,
) -> Result<()> {
    let nodes = BTreeSet::from_iter(all.iter().map(|at| graph.nodes[at.node].id.clone()));
    check_count(nodes.len())?;
    draft.read(nodes).await?;
    for at in [start].into_iter().chain(all.iter().copied()) {
        let mut definition = draft.definition(&graph.nodes[at.node].id).await?;
        let position = definition.node()?.columns.iter().position(|column| column.id == graph.column(at).id);
        let position = position
            .ok_or_else(|| bad_input(format!("{} has just been removed. Try again.", graph.column_label(at))))?;
        definition.list_mut("columns")[position][field] = value.into();
        draft.put(definition)?;
    }
    Ok(())
}

async fn retype(draft: &mut Draft, graph: &Graph, start: ColumnAt, new: &str) -> Result<()> {
    let spelled = |text: &str| text.to_uppercase().replace(' ', "");
    let (old, wanted) = (spelled(&graph.column(start).data_type), spelled(new));
    // A copy that has another type converts on purpose.
    let follows = |at| old == wanted || [&old, &wanted].contains(&&spelled(&graph.column(at).data_type));
    let Reach { copies, others } = reach(graph, start, follows);
    set_all(draft, graph, &copies, start, "dataType", new).await?;
    if !others.is_empty() {
        let columns =
            some_of(others.iter().map(|at| format!("{} {}", graph.column_label(*at), graph.column(*at).data_type)), 20);
        draft.warn(format!(
            "These are computed or converted from it, and keep their types. Check that they still fit: {columns}."
        ));
    }
    let overridden = copies
        .iter()
        .flat_map(|at| graph.children(at.node))
        .map(|at| &graph.nodes[*at])
        .filter(|node| node.override_sql);
    for node in overridden {
        draft.warn(format!("{} has override SQL, so the type was not followed through it.", node.label()));
    }
    if graph.column(start).sources.iter().any(|source| !source.transform.is_empty()) {
        draft.warn(format!(
            "The transform of {} is unchanged. If it casts to the old type, edit it too.",
            graph.column_label(start)
        ));
    }
    Ok(())
}

async fn rename(draft: &mut Draft, graph: &Graph, start: ColumnAt, [old, new]: [&str; 2]) -> Result<()> {
    let has_new = |node: &Node| node.columns.iter().any(|column| column.name == new);
    let own = &graph.nodes[start.node];
    if has_new(own) {
        return Err(bad_input(format!("{} already has a column {new}.", own.label())));
    }
    if own.override_sql && draft.node(&own.id).is_some_and(|now| !has_new(now)) {
        return Err(bad_input(format!(
            "The override SQL of {} names its columns. Rename the column with edit_node, giving override_sql too, and then call this.",
            own.label()
        )));
    }
    let copies = reach(graph, start, |at| graph.column(at).name == old && !has_new(&graph.nodes[at.node])).copies;
    set_all(draft, graph, &copies, start, "name", new).await?;
    let renamed: HashSet<Id> = copies.iter().map(|at| graph.nodes[at.node].id.clone()).collect();
    let is_renamed = |(location, name): (&str, &str)| {
        graph.at_location(location, name).is_some_and(|at| renamed.contains(&graph.nodes[at].id))
    };
    let mut users = readers::referrers(draft, &is_renamed).await?;
    users.extend((!users.contains(&own.id)).then(|| own.id.clone()));
    draft.read(users.clone()).await?;
    for id in users {
        let mut definition = draft.definition(&id).await?;
        renames::follow_column(draft, &mut definition, [old, new], &renamed)?;
        draft.put(definition)?;
    }
    Ok(())
}

//! Whole nodes: replacing one, putting some back as an audit record has them, and deleting.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::{Map, Value};

use super::{Draft, bad_input, diff, draft::check_count, links, naming::checked_name, readers};
use crate::{
    coalesce::{Definition, Id, Node},
    error::Result,
    names::{self, Named},
    sql::name::Quoted,
    store::ResultId,
    text::some_of,
    writes::Audit,
};

pub async fn whole(draft: &mut Draft, wanted: &str, given: Map<String, Value>) -> Result<()> {
    let id = draft.pick(wanted)?;
    let (current, mut definition) = (draft.definition(&id).await?, Definition(given.into()));
    let required = ["name", "nodeType", "locationName", "description", "database", "schema", "config", "metadata"];
    let missing: Vec<_> =
        required.into_iter().filter(|it| definition.0[it].is_null() && !current.0[it].is_null()).collect();
    if !missing.is_empty() {
        return Err(bad_input(format!(
            "The definition lacks {}, and what is left out is lost. Start from get_node(raw=true), or use edit_node.",
            missing.join(", ")
        )));
    }
    if !definition.0["id"].is_null() && definition.id() != id {
        return Err(bad_input(format!("The definition has the id of another node than {}.", current.label())));
    }
    definition.0["id"] = current.0["id"].clone();
    let (before, node) = (current.node()?, definition.node()?);
    if node.label() != before.label() {
        checked_name("node", &Quoted(&node.name).to_string())?;
        checked_name("location", &Quoted(&node.location).to_string())?;
    }
    let mut names = HashSet::new();
    if let Some(repeated) = node.columns.iter().find(|column| !names.insert(&column.name)) {
        return Err(bad_input(format!("The definition has the column {} twice.", repeated.name)));
    }
    for column in definition.list_mut("columns").iter_mut().filter(|column| column["columnID"].is_null()) {
        // Columns downstream point at the id.
        let old = before
            .columns
            .iter()
            .find(|old| column["name"] == old.name && node.columns.iter().all(|it| it.id != old.id));
        column["columnID"] = old.map_or_else(|| draft.new_id(), |old| old.id.0.clone()).into();
    }
    links::relink(draft, &before, &mut definition).await?;
    draft.put(definition)?;
    readers::follow_node(draft, &before).await
}

/// Puts back every node that a write replaced or deleted, or just the one `wanted`.
pub async fn restore(draft: &mut Draft, write: &ResultId, wanted: Option<&str>) -> Result<()> {
    let audit = Audit::read(&draft.cx, write).await?;
    if audit.target_id != draft.place.id {
        return Err(bad_input(format!("That write was to {}, not to {}.", audit.target, draft.place)));
    }
    let read = |before: Value| Some(Definition(before)).and_then(|it| Some((it.node().ok()?, it)));
    let mut kept: Vec<(Node, Definition)> = audit.before.into_iter().filter_map(read).collect();
    if kept.is_empty() {
        return Err(bad_input(format!(
            "That {} replaced or deleted no node. delete_node removes one that it made.",
            audit.tool
        )));
    }
    if let Some(wanted) = wanted {
        let recorded = names::pick("node in that write", wanted, kept.iter().map(|(node, _)| node));
        let id = recorded.map(|node| node.id.clone()).or_else(|error| {
            draft.pick(wanted).ok().filter(|id| kept.iter().any(|(node, _)| node.id == *id)).ok_or(error)
        })?;
        kept.retain(|(node, _)| node.id == id);
    }
    let (there, gone): (Vec<_>, Vec<_>) = kept.into_iter().partition(|(node, _)| draft.node(&node.id).is_some());
    let mut moved = Vec::new();
    draft.read(there.iter().map(|(node, _)| node.id.clone()).collect::<Vec<_>>()).await?;
    let left: HashMap<Id, Definition> = audit.after.into_iter().map(Definition).map(|it| (it.id(), it)).collect();
    for (node, definition) in there {
        let now = draft.definition(&node.id).await?;
        if now != definition && left.get(&node.id).is_some_and(|left| diff::was_edited(left, &now)) {
            draft.warn(format!("{} has been edited since that write. Those later edits are LOST too.", now.label()));
        }
        moved.push(now.node()?);
        draft.put(definition)?;
    }
    for now in moved {
        readers::follow_node(draft, &now).await?;
    }
    // Readers were deleted first.
    recreate(draft, gone.into_iter().rev().collect()).await
}

/// Coalesce gives each a new id, so whatever pointed at the old one must follow.
async fn recreate(draft: &mut Draft, nodes: Vec<(Node, Definition)>) -> Result<()> {
    if nodes.is_empty() {
        return Ok(());
    }
    let places: HashSet<_> = nodes.iter().map(|(node, _)| (&*node.location, &*node.name)).collect();
    let readers = readers::referrers(draft, &|address| places.contains(&address)).await?;
    draft.read(readers.clone()).await?;
    let ids: HashMap<String, String> = nodes.iter().map(|(node, _)| (node.id.0.clone(), draft.new_id())).collect();
    let mut renewed = |id: &str| ids.get(id).cloned();
    for (node, mut definition) in nodes {
        if node.is_source() {
            draft.warn(format!(
                "Coalesce may refuse to make the source {} through its API. If so, add it in the app.",
                node.label()
            ));
        }
        draft.warn(format!("{} comes back with a new id. Add it again to any subgraph that had it.", node.label()));
        definition.swap_ids(&mut renewed);
        draft.create(definition, false)?;
    }
    for reader in readers {
        let mut definition = draft.definition(&reader).await?;
        definition.swap_ids(&mut renewed);
        draft.put(definition)?;
    }
    Ok(())
}

pub async fn delete(draft: &mut Draft, wanted: &[String]) -> Result<()> {
    let wanted = BTreeSet::from_iter(wanted);
    check_count(wanted.len())?;
    let ids = wanted.into_iter().map(|wanted| draft.pick(wanted)).collect::<Result<BTreeSet<_>>>()?;
    draft.read(ids.clone()).await?;
    let order = draft.index.readers_first(&ids.iter().filter_map(|id| draft.index.with_id(id)).collect::<Vec<_>>());
    let mut nodes: Vec<Node> = ids.iter().filter_map(|id| draft.node(id)).cloned().collect();
    nodes.sort_by_cached_key(|node| order.iter().position(|at| draft.index.nodes[*at].id == node.id));
    nodes.iter().try_for_each(|node| draft.delete(&node.id))?;

    let places: HashMap<_, _> =
        nodes.iter().enumerate().map(|(at, node)| ((&*node.location, &*node.name), at)).collect();
    let mut dependents = vec![Vec::new(); nodes.len()];
    for other in draft.nodes() {
        let deleted: HashSet<usize> =
            readers::referred_to_by(&other.in_passing()).filter_map(|it| places.get(&it).copied()).collect();
        deleted.into_iter().for_each(|at| dependents[at].push(other.label()));
    }
    for (node, dependents) in nodes.iter().zip(dependents).filter(|(_, dependents)| !dependents.is_empty()) {
        draft.warn(format!("These depend on {} and will fail without it: {}.", node.label(), some_of(dependents, 20)));
    }
    if nodes.iter().any(|node| !node.is_source()) {
        draft.warn("Deploying a deletion drops the node's table in that environment, with its rows.".to_owned());
    }
    Ok(())
}

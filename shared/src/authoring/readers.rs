//! The nodes that refer to a node, and keeping them pointed at it. Coalesce does none of this by itself.

use serde_json::Value;

use super::{Draft, draft::check_count, renames::each_text};
use crate::{
    coalesce::{Id, Node},
    error::Result,
    sql::{
        rename::{Address, repoint},
        scan,
    },
};

fn texts_in(value: &Value) -> Vec<&String> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts_in).collect(),
        Value::Object(fields) => fields.values().flat_map(texts_in).collect(),
        _ => Vec::new(),
    }
}

/// Each node that `node` depends on or names anywhere. A `ref_no_link` or a test is no edge of the graph.
pub fn referred_to_by(node: &Node) -> impl Iterator<Item = Address<'_>> {
    let texts = (node.branches.iter().flat_map(|branch| [&branch.join, &branch.custom_sql]))
        .chain(node.tests.iter().flat_map(|test| &test.sql))
        .chain(node.config.values().flat_map(texts_in))
        .chain([&node.cte])
        .chain(node.columns.iter().flat_map(|column| &column.sources).map(|source| &source.transform));
    let declared = node.branches.iter().flat_map(|branch| &branch.dependencies);
    let named = texts.flat_map(|text| scan::ref_calls(text)).map(|call| (call.location, call.name));
    declared.map(|(location, name)| (location.as_str(), name.as_str())).chain(named)
}

/// The nodes that refer to any that `is_meant`.
pub async fn referrers(draft: &mut Draft, is_meant: &(dyn Fn(Address) -> bool + Sync)) -> Result<Vec<Id>> {
    draft.whole().await?;
    Ok(draft
        .nodes()
        .filter(|node| referred_to_by(&node.in_passing()).any(is_meant))
        .map(|node| node.id.clone())
        .collect())
}

/// Looks after the readers of a node that was `before` and has been changed in the draft.
pub async fn follow_node(draft: &mut Draft, before: &Node) -> Result<()> {
    repoint_readers(draft, &before.id, (&before.location, &before.name)).await?;
    bind_readers(draft, before).await
}

/// Points every reference to a node's old place at the one that it has in the draft.
async fn repoint_readers(draft: &mut Draft, id: &Id, old: Address<'_>) -> Result<()> {
    let Some(new) = draft.node(id).map(|node| (node.location.clone(), node.name.clone())) else { return Ok(()) };
    let new = (new.0.as_str(), new.1.as_str());
    if old == new {
        return Ok(());
    }
    let readers = referrers(draft, &|address| address == old).await?;
    check_count(readers.len())?;
    draft.read(readers.clone()).await?;
    for reader in readers {
        let mut definition = draft.definition(&reader).await?;
        let joins: Vec<String> = definition.node()?.branches.into_iter().map(|branch| branch.join).collect();
        each_text(&mut definition.0, &mut |text| *text = repoint(text, old, new));
        for (position, join) in joins.iter().enumerate() {
            let branch = &mut definition.list_mut("sourceMapping")[position];
            for list in ["dependencies", "noLinkRefs"] {
                let entries = branch.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
                for entry in entries.filter(|entry| entry["locationName"] == old.0 && entry["nodeName"] == old.1) {
                    (entry["locationName"], entry["nodeName"]) = (new.0.into(), new.1.into());
                }
            }
            // Coalesce qualifies a copied column with the node's name, unless an alias is on record.
            let tokens = scan::tokens(join);
            let mut tables = scan::tables(join, &tokens).into_iter();
            let goes_by_old_name = tables.any(|table| {
                table.call.is_some_and(|call| (call.location, call.name) == old)
                    && table.alias.is_none_or(|at| tokens[at].name() == Some(old.1))
            });
            if goes_by_old_name && old.1 != new.1 {
                branch["aliases"][old.1] = id.0.clone().into();
            }
        }
        draft.put(definition)?;
    }
    Ok(())
}

/// What breaks when a column loses its name depends on the node's readers, so the confirmation is bound to them too.
async fn bind_readers(draft: &mut Draft, before: &Node) -> Result<()> {
    let Some(now) = draft.node(&before.id).cloned() else { return Ok(()) };
    if before.columns.iter().all(|old| now.columns.iter().any(|column| column.id == old.id && column.name == old.name))
    {
        return Ok(());
    }
    let readers = referrers(draft, &|address| address == (&now.location, &now.name)).await?;
    draft.read(readers.clone()).await?;
    draft.rests_on.extend(readers);
    Ok(())
}

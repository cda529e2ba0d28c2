//! Carrying a column's new name into the SQL that uses it. Coalesce does none of this by itself.

use std::collections::HashSet;

use serde_json::Value;

use super::Draft;
use crate::{
    coalesce::{Definition, Id, Node},
    error::Result,
    sql::rename::{Address, Bearing, ColumnRename, names_column},
};

/// Every text in a definition that may be SQL.
pub fn each_text(value: &mut Value, visit: &mut dyn FnMut(&mut String)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_text(item, visit)),
        Value::Object(fields) => {
            let parts = fields.iter_mut().filter(|(name, _)| *name != "description");
            parts.for_each(|(_, field)| each_text(field, visit))
        }
        _ => {}
    }
}

/// Rewrites a node's SQL for a column that is renamed in each of the nodes `renamed`, which may include itself.
/// What is in doubt becomes a warning.
pub fn follow_column(
    draft: &mut Draft,
    definition: &mut Definition,
    [old, new]: [&str; 2],
    renamed: &HashSet<Id>,
) -> Result<()> {
    for part in rewrite(draft, definition, [old, new], renamed)? {
        draft.warn(format!(
            "Check the {part} of {} by hand: {old} may be used there in a way that was not renamed, or {new} may now mean another column.",
            definition.label()
        ));
    }
    Ok(())
}

/// A node's own SQL can use its columns by name. It does so wherever a rename would have had something to do.
pub fn check_dropped(draft: &mut Draft, definition: &Definition, name: &str) -> Result<()> {
    let mut renamed = definition.clone();
    let doubts = rewrite(draft, &mut renamed, [name, "\0"], &HashSet::from([definition.id()]))?;
    if renamed != *definition {
        return Err(super::bad_input(format!(
            "{} still uses {name}, in its join, another transform, a test or its config. Change that in the same edit.",
            definition.label()
        )));
    }
    doubts
        .into_iter()
        .for_each(|part| draft.warn(format!("The {part} of {} may still use {name}.", definition.label())));
    Ok(())
}

/// Gives the parts of the node that are in doubt.
fn rewrite(
    draft: &Draft,
    definition: &mut Definition,
    [old, new]: [&str; 2],
    renamed: &HashSet<Id>,
) -> Result<Vec<&'static str>> {
    let node = definition.node()?;
    let bearing = |address: Option<Address>| {
        let table = address.map_or(Some(&node), |(location, name)| draft.at(location, name));
        let has = |table: &Node, name: &str| table.columns.iter().any(|column| column.name == name);
        match table {
            Some(table) if renamed.contains(&table.id) => Bearing::Renamed,
            Some(table) if !table.is_summary && !has(table, old) && has(table, new) => Bearing::HasNew,
            Some(table) if !table.is_summary && !has(table, old) => Bearing::Unrelated,
            Some(table) if !table.is_summary => Bearing::KeepsOld,
            _ => Bearing::Unknown,
        }
    };
    let (renames_own, mut doubts) = (renamed.contains(&node.id), Vec::new());
    let rename =
        |texts: &mut [&mut String], renames_own| ColumnRename { old, new, bearing: &bearing, renames_own }.apply(texts);
    for (position, branch) in node.branches.iter().enumerate() {
        // Its select list decides the names of the node's own columns, so only a person can say what should change.
        if node.override_sql {
            let mut copy = branch.custom_sql.clone();
            let is_affected = !rename(&mut [&mut copy], false) || copy != branch.custom_sql || copy.contains('*');
            doubts.extend((is_affected && !renames_own).then_some("override SQL"));
            continue;
        }
        let mut texts = Vec::new();
        for (name, part) in definition.0["metadata"].as_object_mut().into_iter().flatten() {
            let parts = match (name.as_str(), part) {
                ("cteString", cte) => vec![Some(cte)],
                ("sourceMapping", list) => vec![list.pointer_mut(&format!("/{position}/join/joinCondition"))],
                ("columns", Value::Array(columns)) => {
                    columns.iter_mut().map(|it| it.pointer_mut(&format!("/sources/{position}/transform"))).collect()
                }
                _ => Vec::new(),
            };
            texts.extend(
                parts
                    .into_iter()
                    .filter_map(|part| if let Some(Value::String(text)) = part { Some(text) } else { None }),
            );
        }
        doubts.extend((!rename(&mut texts, renames_own)).then_some("join and transforms"));
    }
    for (pointer, what) in [("/metadata/appliedNodeTests", "tests"), ("/config", "config")] {
        if let Some(part) = definition.0.pointer_mut(pointer) {
            each_text(part, &mut |text| {
                // Such as a cluster key, which names the node's own columns with no table.
                let names_own = renames_own && what == "config" && !text.contains("{{") && names_column(text, old);
                doubts.extend((!rename(&mut [text], false) || names_own).then_some(what));
            });
        }
    }
    Ok(doubts)
}

//! Edits to a node's columns, by name.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Draft, bad_input, draft::NEW, edit::branch_of, naming::checked_name, renames};
use crate::{
    coalesce::{Definition, Node},
    error::Result,
    names::{self, Named},
    text::clip,
};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ColumnEdit {
    pub name: String,
    /// Add it as a new column.
    #[serde(default)]
    pub add: bool,
    #[serde(default)]
    pub drop: bool,
    /// Rename it in this node only. propagate_column_change also renames it downstream.
    pub new_name: Option<String>,
    /// One SQL expression, with no AS.
    pub transform: Option<String>,
    pub data_type: Option<String>,
    pub description: Option<String>,
    pub nullable: Option<bool>,
    pub business_key: Option<bool>,
    pub test_not_null: Option<bool>,
    pub test_unique: Option<bool>,
    /// Put it after this column.
    pub after: Option<String>,
    /// Without its transform, it is a plain copy again.
    #[serde(default)]
    pub clear: Vec<ColumnPart>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ColumnPart {
    Transform,
    Description,
}

impl ColumnEdit {
    /// Whether it changes what the node's SELECT is.
    pub fn changes_the_query(&self) -> bool {
        self.add || self.drop || self.new_name.is_some() || self.after.is_some() || self.changes_the_transform()
    }

    pub fn changes_the_transform(&self) -> bool {
        self.transform.is_some() || self.clear.contains(&ColumnPart::Transform)
    }
}

pub fn position(node: &Node, wanted: &str) -> Result<usize> {
    let column = names::pick(&format!("column of {}", node.label()), wanted, &node.columns)?;
    Ok(node.columns.iter().position(|known| std::ptr::eq(known, column)).unwrap_or_default())
}

/// It goes into DDL as it is.
pub fn checked_type(typed: &str) -> Result<String> {
    let (typed, mut depth) = (typed.trim(), 0_i32);
    let is_part = |c: char| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth >= 0 && (c.is_ascii_alphanumeric() || " _()".contains(c) || (c == ',' && depth > 0))
    };
    match typed.starts_with(|c: char| c.is_ascii_alphabetic()) && typed.chars().all(is_part) && depth == 0 {
        true => Ok(typed.to_uppercase()),
        false => {
            Err(bad_input(format!("'{}' is not a data type. Write it as NUMBER(10,2) or VARCHAR.", clip(typed, 80))))
        }
    }
}

pub fn blank(id: &str, name: &str, branches: usize) -> Value {
    let sources = vec![json!({"transform": "", "columnReferences": []}); branches];
    json!({"columnID": id, "name": name, "dataType": "", "nullable": true, "description": "", "sources": sources})
}

fn free_name(node: &Node, typed: &str) -> Result<String> {
    let name = checked_name("column", typed)?;
    match node.columns.iter().any(|column| column.name == name) {
        true => Err(bad_input(format!("{} already has a column {name}.", node.label()))),
        false => Ok(name),
    }
}

pub fn apply(draft: &mut Draft, definition: &mut Definition, edit: &ColumnEdit, branch: Option<&str>) -> Result<()> {
    if edit.add {
        let node = definition.node()?;
        if edit.drop || (edit.transform.is_none() && !node.is_source() && !node.override_sql) {
            return Err(bad_input(format!("To add {}, give its transform, and no drop.", clip(&edit.name, 80))));
        }
        let column = blank(&draft.new_id(), &free_name(&node, &edit.name)?, node.branches.len());
        definition.list_mut("columns").push(column);
    }
    let node = definition.node()?;
    let at = match edit.add {
        true => node.columns.len() - 1,
        false => position(&node, &edit.name)
            .map_err(|error| error.kind.because(format!("{error} To add one, pass add: true.")))?,
    };
    if edit.drop {
        definition.list_mut("columns").remove(at);
        return Ok(());
    }
    if edit.changes_the_transform() {
        set_transform(&node, at, edit, branch_of(&node, branch)?, &mut definition.list_mut("columns")[at])?;
    }
    let column = &mut definition.list_mut("columns")[at];
    let description = edit.clear.contains(&ColumnPart::Description).then(String::new).or(edit.description.clone());
    let fields = [
        ("dataType", edit.data_type.as_deref().map(checked_type).transpose()?.map(Value::from)),
        ("description", description.map(Value::from)),
        ("nullable", edit.nullable.map(Value::from)),
        (
            "isBusinessKey",
            edit.business_key.filter(|is_key| *is_key != (column["isBusinessKey"] == true)).map(Value::from),
        ),
    ];
    fields.into_iter().filter_map(|(name, value)| Some((name, value?))).for_each(|(name, value)| column[name] = value);
    for (test, wanted) in [("hasNull", edit.test_not_null), ("isDistinct", edit.test_unique)] {
        let Some(wanted) = wanted else { continue };
        if wanted != node.columns[at].tests.iter().any(|known| known == test) {
            definition.list_mut("columns")[at]["appliedColumnTests"][test] = wanted.into();
        }
        if wanted && !definition.list("enabledColumnTestIDs").contains(&test.into()) {
            definition.list_mut("enabledColumnTestIDs").push(test.into());
        }
    }
    if let Some(typed) = edit.new_name.as_deref().filter(|typed| typed.trim() != node.columns[at].name) {
        let name = free_name(&node, typed)?;
        renames::follow_column(draft, definition, [&node.columns[at].name, &name], &HashSet::from([node.id.clone()]))?;
        definition.list_mut("columns")[at]["name"] = name.into();
    }
    if let Some(after) = &edit.after {
        let (after, columns) = (position(&node, after)?, definition.list_mut("columns"));
        let column = columns.remove(at);
        columns.insert(after + usize::from(after < at), column);
    }
    Ok(())
}

fn set_transform(node: &Node, at: usize, edit: &ColumnEdit, branch: usize, column: &mut Value) -> Result<()> {
    let about = &node.columns[at];
    if about.hash.is_some() {
        return Err(bad_input(format!(
            "{} is a hash column, so a transform would be ignored. Drop it and add it again, in one edit.",
            about.name
        )));
    }
    if edit.transform.is_none() && about.sources.get(branch).is_none_or(|source| source.references.len() != 1) {
        return Err(bad_input(format!(
            "{} is not made from one column, so it cannot be a plain copy. Give a transform.",
            about.name
        )));
    }
    let sources = Definition::list_in(column, "sources");
    sources.resize(sources.len().max(branch + 1), json!({"transform": "", "columnReferences": []}));
    sources[branch]["transform"] = edit.transform.as_deref().unwrap_or_default().trim().into();
    Ok(())
}

/// A column that is dropped and added again keeps its id, at which the columns below point.
pub fn keep_ids(before: &Node, definition: &mut Definition) {
    let columns = definition.list_mut("columns");
    for old in &before.columns {
        let is_kept = columns.iter().any(|column| column["columnID"] == *old.id);
        let is_again = |column: &&mut Value| {
            column["name"] == old.name && column["columnID"].as_str().is_some_and(|id| id.starts_with(NEW))
        };
        if let Some(again) = columns.iter_mut().find(is_again).filter(|_| !is_kept) {
            again["columnID"] = old.id.0.clone().into();
        }
    }
}

/// Those named come first, and the rest keep their order.
pub fn reorder(definition: &mut Definition, names: &[String]) -> Result<()> {
    let node = definition.node()?;
    let first = names.iter().map(|name| position(&node, name)).collect::<Result<Vec<_>>>()?;
    let mut numbered: Vec<_> = std::mem::take(definition.list_mut("columns")).into_iter().enumerate().collect();
    numbered.sort_by_key(|(at, _)| first.iter().position(|named| named == at).unwrap_or(usize::MAX));
    *definition.list_mut("columns") = numbered.into_iter().map(|(_, column)| column).collect();
    Ok(())
}

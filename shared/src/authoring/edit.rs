//! An edit to one node. It sets what it names in the node's raw definition, and nothing else.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    ColumnEdit, Draft, bad_input, columns, draft::check_count, links, naming::checked_name, ordinals, plan::Type,
    readers, renames,
};
use crate::{
    coalesce::{Column, Definition, Id, Node},
    error::{ErrorKind, Result},
    names::{self, Named},
    sql::parse::MAX_SQL_BYTES,
    text::{clip, some_of},
};

#[derive(Default, Deserialize, JsonSchema)]
pub struct NodeEdit {
    /// Applied in order.
    #[serde(default)]
    pub columns: Vec<ColumnEdit>,
    /// These columns go first, in this order.
    #[serde(default)]
    pub column_order: Vec<String>,
    /// The whole tail of the query, from FROM on. Name tables as {{ ref('LOCATION', 'NODE') }}.
    pub join: Option<String>,
    /// In a multi-source node, the source that join and transforms are for: its name or number.
    pub branch: Option<String>,
    /// A whole statement that runs in place of the columns and join.
    pub override_sql: Option<String>,
    /// Options of the node's type to set, such as preSQL. null removes one.
    #[serde(default)]
    pub config: Map<String, Value>,
    /// Node tests to add, change or drop, by name.
    #[serde(default)]
    pub tests: Vec<TestEdit>,
    pub description: Option<String>,
    /// Such as table or view.
    pub materialization: Option<String>,
    /// The node's name. Downstream refs follow a change of it or of location.
    pub name: Option<String>,
    pub location: Option<String>,
    #[serde(default)]
    pub clear: Vec<NodePart>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NodePart {
    Description,
    OverrideSql,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TestEdit {
    name: String,
    /// The test fails when this returns rows. {{ this }} is the node.
    sql: Option<String>,
    /// Run it before the load, not after.
    before: Option<bool>,
    continue_on_failure: Option<bool>,
    #[serde(default)]
    drop: bool,
}

pub(super) fn branch_of(node: &Node, wanted: Option<&str>) -> Result<usize> {
    let names: Vec<String> = node.branches.iter().map(|branch| branch.name.clone()).collect();
    let by_number =
        wanted.and_then(|wanted| wanted.trim().parse::<usize>().ok()?.checked_sub(1)).filter(|at| *at < names.len());
    match (wanted, names.len()) {
        (_, 0) => Err(bad_input(format!("{} reads no other node, so it has no join or transforms.", node.label()))),
        (None, 1) => Ok(0),
        (None, _) => Err(bad_input(format!(
            "{} has several sources. Name one as `branch`: {}.",
            node.label(),
            some_of(names, 20)
        ))),
        (Some(wanted), _) => by_number.map(Ok).unwrap_or_else(|| {
            let found = names::pick(&format!("source of {}", node.label()), wanted, &names)?;
            Ok(names.iter().position(|name| name == found).unwrap_or_default())
        }),
    }
}

/// Each edit is to the node that its name means once those before it have been made.
pub async fn nodes(draft: &mut Draft, edits: &[(String, NodeEdit)]) -> Result<()> {
    let named = BTreeSet::from_iter(edits.iter().map(|(wanted, _)| wanted));
    check_count(named.len())?;
    let known: Vec<Id> = named.into_iter().map_while(|wanted| draft.pick(wanted).ok()).collect();
    draft.read(known).await?;
    for (wanted, edit) in edits {
        let id = draft.pick(wanted)?;
        node(draft, &id, edit).await?;
    }
    Ok(())
}

async fn node(draft: &mut Draft, id: &Id, edit: &NodeEdit) -> Result<()> {
    let mut definition = draft.definition(id).await?;
    let before = definition.node()?;
    edit.apply(draft, &mut definition).await?;
    links::relink(draft, &before, &mut definition).await?;
    check_columns(&before, &definition.node()?)?;
    draft.put(definition)?;
    readers::follow_node(draft, &before).await
}

pub(super) fn check_columns(before: &Node, node: &Node) -> Result<()> {
    let is_new = |id: &Id| before.columns.iter().all(|old| old.id != *id);
    let lacks_type = |column: &Column| {
        column.data_type.is_empty() || (!node.is_view() && matches!(Type::parse(&column.data_type), Type::Unknown(_)))
    };
    let starts_storing = before.is_view() && !node.is_view();
    match node.columns.iter().find(|column| lacks_type(column) && (is_new(&column.id) || starts_storing)) {
        Some(column) => {
            let new = if is_new(&column.id) { "new " } else { "" };
            Err(bad_input(format!("Give the {new}column {} a data_type.", column.name)))
        }
        None if node.columns.is_empty() => Err(bad_input(format!("{} would have no column.", node.label()))),
        None => Ok(()),
    }
}

impl NodeEdit {
    pub fn is_empty(&self) -> bool {
        let texts =
            [&self.join, &self.override_sql, &self.description, &self.materialization, &self.name, &self.location];
        let lists =
            [self.columns.len(), self.column_order.len(), self.config.len(), self.tests.len(), self.clear.len()];
        texts.iter().all(|text| text.is_none()) && lists == [0; 5]
    }

    pub(super) async fn apply(&self, draft: &mut Draft, definition: &mut Definition) -> Result<()> {
        let transforms = self.columns.iter().flat_map(|column| &column.transform);
        if [&self.join, &self.override_sql].into_iter().flatten().chain(transforms).any(|sql| sql.len() > MAX_SQL_BYTES)
        {
            return Err(ErrorKind::TooLarge.because("SQL may be 256 KB at most."));
        }
        let (before, branch) = (definition.node()?, self.branch.as_deref());
        self.set_override(&before, definition)?;
        let mut joined = None;
        if let Some(join) = &self.join {
            let position = *joined.insert(branch_of(&before, branch)?);
            definition.list_mut("sourceMapping")[position]["join"]["joinCondition"] = join.trim().into();
        }
        if self.columns.iter().any(|column| column.new_name.is_some() || column.drop) {
            draft.read_inputs(&before).await?;
        }
        self.columns.iter().try_for_each(|column| columns::apply(draft, definition, column, branch))?;
        columns::keep_ids(&before, definition);
        columns::reorder(definition, &self.column_order)?;
        ordinals::keep(draft, &before, definition, joined)?;
        self.tests.iter().try_for_each(|test| test.apply(definition))?;
        self.set_config(draft, &before, definition)?;
        let after = definition.node()?;
        let is_gone = |old: &&Column| after.columns.iter().all(|column| column.id != old.id && column.name != old.name);
        before
            .columns
            .iter()
            .filter(is_gone)
            .try_for_each(|gone| renames::check_dropped(draft, definition, &gone.name))?;
        if let Some(description) =
            self.clear.contains(&NodePart::Description).then_some("").or(self.description.as_deref())
        {
            definition.0["description"] = description.into();
        }
        self.set_materialization(&before, definition)?;
        if let Some(location) = &self.location {
            draft.locate(definition, location)?;
        }
        if let Some(name) = self.name.as_deref().filter(|name| name.trim() != before.name) {
            rename(definition, &checked_name("node", name)?);
        }
        Ok(())
    }

    fn set_override(&self, node: &Node, definition: &mut Definition) -> Result<()> {
        let ends = self.clear.contains(&NodePart::OverrideSql);
        if let Some(sql) = self.override_sql.as_ref().filter(|_| !ends) {
            let position = branch_of(node, self.branch.as_deref())?;
            definition.list_mut("sourceMapping")[position]["customSQL"]["customSQL"] = sql.trim().into();
            definition.0["overrideSQL"] = true.into();
        } else if ends && node.override_sql {
            definition.0["overrideSQL"] = false.into();
        }
        // With new override SQL, the list of columns may be brought into line with it.
        let changes_list = !self.column_order.is_empty() || self.columns.iter().any(ColumnEdit::changes_the_query);
        let is_ignored = self.join.is_some()
            || self.columns.iter().any(ColumnEdit::changes_the_transform)
            || (changes_list && self.override_sql.is_none());
        if is_ignored && definition.0["overrideSQL"] == true {
            return Err(bad_input(format!(
                "{} has overrideSQL on, so Coalesce would ignore this edit to its columns or join. Change \
                 override_sql instead, or turn it off with clear: [\"override_sql\"].",
                node.label()
            )));
        }
        Ok(())
    }

    fn set_config(&self, draft: &mut Draft, node: &Node, definition: &mut Definition) -> Result<()> {
        let known: Vec<String> = node.config.keys().cloned().collect();
        for (typed, value) in &self.config {
            if node.is_source() {
                return Err(bad_input(format!("{} is a source, and has no config.", node.label())));
            }
            let key = match names::matches(typed, &known)[..] {
                [only] => only,
                _ if value.is_null() || known.is_empty() => typed,
                _ => {
                    let options = some_of(&known, 20);
                    draft.warn(format!(
                        "{} has no option {} yet, and its type may ignore it. It has: {options}.",
                        node.name,
                        clip(typed, 80)
                    ));
                    typed
                }
            };
            // Coalesce refuses "true" for a boolean.
            let as_flag = value.as_str().and_then(|text| text.trim().to_lowercase().parse::<bool>().ok());
            match (node.config.get(key), value) {
                (_, Value::Null) => drop(definition.0["config"].as_object_mut().map(|config| config.shift_remove(key))),
                (None | Some(Value::Bool(_)), _) if as_flag.is_some() => definition.0["config"][key] = as_flag.into(),
                (Some(Value::Bool(_)), other) if !other.is_boolean() => {
                    return Err(bad_input(format!("The option {key} is true or false.")));
                }
                _ => definition.0["config"][key] = value.clone(),
            }
        }
        Ok(())
    }

    fn set_materialization(&self, node: &Node, definition: &mut Definition) -> Result<()> {
        let Some(kind) = self.materialization.as_ref().map(|kind| kind.trim().to_lowercase().replace('_', " ")) else {
            return Ok(());
        };
        if node.is_source() || !["table", "view"].iter().any(|known| kind.ends_with(known)) {
            return Err(bad_input(
                "A materialization is table, view or one such as dynamic table, and a source has none.",
            ));
        }
        if node.materialization.as_ref().is_none_or(|old| !old.eq_ignore_ascii_case(&kind)) {
            definition.0["materializationType"] = kind.into();
        }
        Ok(())
    }
}

/// A source goes on reading the table that it did.
pub(super) fn rename(definition: &mut Definition, name: &str) {
    let old = definition.0["name"].clone();
    if definition.is_source() {
        *definition = definition.clone().with_table();
    } else if definition.0["table"] == old {
        definition.0["table"] = name.into();
    }
    let branches = definition.0.pointer_mut("/metadata/sourceMapping").and_then(Value::as_array_mut);
    branches
        .into_iter()
        .flatten()
        .filter(|branch| branch["name"] == old)
        .for_each(|branch| branch["name"] = name.into());
    definition.0["name"] = name.into();
}

impl TestEdit {
    fn apply(&self, definition: &mut Definition) -> Result<()> {
        let node = definition.node()?;
        let known: Vec<String> = node.tests.iter().map(|test| test.name.clone().unwrap_or_default()).collect();
        let found = names::pick(&format!("test of {}", node.label()), &self.name, &known);
        let tests = definition.list_mut("appliedNodeTests");
        let at = match found {
            Ok(name) => known.iter().position(|known| known == name).unwrap_or_default(),
            Err(error) if self.drop || self.sql.is_none() || error.kind != ErrorKind::NotFound => {
                return Err(error.kind.because(format!("{error} To add one, give its sql.")));
            }
            Err(_) => {
                let name = self.name.trim();
                if name.contains(|c: char| c.is_control() || "\"'\\{}".contains(c)) {
                    return Err(bad_input("A test's name may hold no quote, backslash, brace or line break."));
                }
                tests.push(json!({"name": name, "description": "", "runOrder": "After", "continueOnFailure": true}));
                tests.len() - 1
            }
        };
        if self.drop {
            tests.remove(at);
            return Ok(());
        }
        let fields = [
            ("templateString", self.sql.as_deref().map(Value::from)),
            ("runOrder", self.before.map(|before| if before { "Before" } else { "After" }.into())),
            ("continueOnFailure", self.continue_on_failure.map(Value::from)),
        ];
        fields
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)))
            .for_each(|(name, value)| tests[at][name] = value);
        Ok(())
    }
}

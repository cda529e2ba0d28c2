//! Creating a node. Coalesce makes one with a name and defaults of its own, which is then replaced.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::writer::{Undo, Writer};
use crate::{
    authoring::{
        draft::{NEW, NodeChange},
        edit,
        naming::is_system_flag,
    },
    coalesce::{Definition, Id, Node},
    error::{ErrorKind, Result, bad_input},
    names::Named,
    text::some_of,
    writes::{recovered, require_all},
};

impl Writer<'_> {
    pub async fn create(&mut self, change: &NodeChange, after: &Definition) -> Result<Id> {
        let (node, mut inputs) = (after.node()?, Vec::new());
        for (location, name) in node.branches.iter().flat_map(|branch| &branch.dependencies) {
            let input = self.draft.at(location, name).map(|input| &input.id);
            let real = input.and_then(|id| {
                if id.starts_with(NEW) { self.ids.get(&**id).cloned().map(Id) } else { Some(id.clone()) }
            });
            inputs.extend(real.filter(|id| !inputs.contains(id)));
        }
        let mut known = match self.known.take() {
            Some(known) => known,
            None => self.summaries().await?.into_iter().map(|node| node.id).collect(),
        };
        let post = async {
            let sent = self.cx.coalesce.create_node(&self.draft.home, &node.node_type, &inputs).await;
            // What it names is about to be replaced, or deleted if that fails.
            let sent = sent.and_then(|id| match known.contains(&id) {
                true => {
                    Err(ErrorKind::InDoubt.because("Coalesce answered a create with a node that was there before."))
                }
                false => Ok(id),
            });
            recovered(sent, || self.stray(&known, &node.node_type, &inputs)).await
        };
        let what = format!("create a {} node with a generated name, to become {}", node.node_type, node.label());
        let (step, id) = self.trail.step(what.clone(), post).await?;
        self.trail.describe(step, format!("{what} (id {id})"));
        self.undo.push(Undo::Delete { id: id.clone(), step });
        self.ids.insert(change.id.0.clone(), id.0.clone());
        known.insert(id.clone());
        self.known = Some(known);

        let mut wanted = self.with_real_ids(after);
        if change.keeps_defaults {
            wanted = over_defaults(self.read(&id).await?, wanted, &inputs)?;
            let added =
                wanted.node()?.columns.into_iter().filter(|it| node.columns.iter().all(|own| own.name != it.name));
            let added = some_of(added.map(|column| column.name), 20);
            self.warnings.extend(
                (!added.is_empty()).then(|| format!("The type of {} added columns of its own: {added}.", node.label())),
            );
        }
        let step = self.trail.step(format!("define {} (id {id})", node.label()), self.put(&wanted)).await?.0;
        self.read_back(wanted, step).await?;
        Ok(id)
    }

    /// The one new node that is just what a create from these inputs makes. A colleague's is not ours to take.
    async fn stray(&self, known: &HashSet<Id>, node_type: &str, inputs: &[Id]) -> Result<Option<Id>> {
        let mut found = Vec::new();
        for new in
            self.summaries().await?.iter().filter(|node| !known.contains(&node.id) && node.node_type == node_type)
        {
            let node = self.read(&new.id).await?.node()?;
            let sources = || node.columns.iter().flat_map(|column| &column.sources);
            let read: HashSet<&Id> = sources().flat_map(|source| &source.references).map(|(node, _)| node).collect();
            let is_untouched = sources().all(|source| {
                source.transform.is_empty() || source.references.iter().all(|(node, _)| !inputs.contains(node))
            });
            let reads_others = read.iter().any(|id| known.contains(id) && !inputs.contains(id));
            found.extend(
                (is_untouched && !reads_others && inputs.iter().all(|input| read.contains(input)))
                    .then(|| new.id.clone()),
            );
        }
        Ok(found.pop().filter(|_| found.is_empty()))
    }

    async fn summaries(&self) -> Result<Vec<Node>> {
        let listing = self.cx.coalesce.nodes(&self.draft.home, false, None).all().await?;
        require_all(&listing.gaps).map(|()| listing.items)
    }
}

/// `wanted`, with the options and system columns that Coalesce gave the node that it `created` from `inputs`.
fn over_defaults(mut created: Definition, mut wanted: Definition, inputs: &[Id]) -> Result<Definition> {
    let is_copy = |column: &Value| {
        let references = column["sources"][0]["columnReferences"].as_array().into_iter().flatten();
        references
            .filter_map(|reference| reference["nodeID"].as_str())
            .any(|node| inputs.iter().any(|id| **id == *node))
    };
    let (generated, name) = (created.text("name").to_owned(), wanted.text("name").to_owned());
    let (branches, defaults) = (wanted.list("sourceMapping").len(), std::mem::take(created.list_mut("columns")));
    let first_copy = defaults.iter().position(is_copy).unwrap_or(0);
    let (columns, mut leading) = (wanted.list_mut("columns"), 0);
    for (at, mut system) in defaults.into_iter().enumerate().filter(|(_, column)| !is_copy(column)) {
        if let Some(suffix) = system["name"].as_str().and_then(|own| own.strip_prefix(&generated)) {
            system["name"] = format!("{name}{suffix}").into();
        }
        if let Some(sources) = system["sources"].as_array_mut().filter(|sources| sources.len() == 1) {
            *sources = vec![sources[0].clone(); branches];
        }
        match columns.iter().position(|own| own["name"] == system["name"]) {
            Some(own)
                if !columns[own]
                    .as_object()
                    .is_some_and(|it| it.iter().any(|(name, on)| is_system_flag(name) && *on == true)) =>
            {
                let column = system["name"].as_str().unwrap_or_default();
                return Err(bad_input(format!(
                    "The type of {name} makes a column {column} of its own. Rename or drop yours."
                )));
            }
            Some(own) => {
                system["columnID"] = columns[own]["columnID"].take();
                columns[own] = system;
            }
            None if at < first_copy => {
                columns.insert(leading, system);
                leading += 1;
            }
            None => columns.push(system),
        }
    }
    edit::rename(&mut created, &name);
    let fields = |value: Value| if let Value::Object(fields) = value { fields } else { Map::new() };
    for (field, value) in fields(wanted.0) {
        match field.as_str() {
            "config" | "metadata" => {
                fields(value).into_iter().for_each(|(name, inner)| created.0[&field][name] = inner)
            }
            _ => created.0[field] = value,
        }
    }
    Ok(created)
}

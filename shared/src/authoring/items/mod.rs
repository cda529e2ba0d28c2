//! Creating, changing and deleting a workspace's jobs and subgraphs.

mod apply;
mod preview;

use std::{collections::HashSet, sync::Arc};

use futures::{FutureExt, future::BoxFuture};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::bad_input;
use crate::{
    coalesce::{Id, ItemKind, Job},
    config::Place,
    context::Context,
    error::{ErrorKind, Result},
    lineage::Graph,
    names,
    scope::Scope,
    text::changed_lines,
    writes::{self, Change, Picked, Preview, Trail, changed_meanwhile},
};

type Item = Map<String, Value>;

pub struct ItemChange {
    scope: Scope,
    place: Place,
    kind: ItemKind,
    before: Option<Item>,
    /// None to delete it.
    after: Option<Item>,
    /// The workspace's nodes, if they have been listed.
    listed: Option<Arc<Graph>>,
}

/// Which nodes a subgraph is to have. With no `nodes` and no `select`, it starts from those that it has.
pub struct Members<'a> {
    pub nodes: &'a [String],
    pub select: Option<String>,
    pub add: &'a [String],
    pub remove: &'a [String],
}

fn name_of(item: &Item) -> &str {
    item.get("name").and_then(Value::as_str).unwrap_or_default()
}

fn id_of(item: &Item) -> Id {
    item.get("id").and_then(|id| Id::deserialize(id).ok()).unwrap_or_default()
}

fn steps_of(item: &Item) -> Vec<Id> {
    item.get("steps").and_then(|steps| Vec::deserialize(steps).ok()).unwrap_or_default()
}

impl ItemChange {
    /// The item that `existing` means, or else the one called `name`, which may be new. `name` becomes its name.
    pub async fn open(
        cx: &Context,
        kind: ItemKind,
        workspace: &str,
        existing: Option<&str>,
        name: Option<&str>,
    ) -> Result<Self> {
        let (word, name) = (kind.word(), name.map(str::trim));
        let (scope, place) = writes::workspace(cx, workspace).await?;
        let known: Vec<Job> = match (&scope, kind) {
            (Scope::Workspace(workspace), ItemKind::Job) => workspace.jobs().to_vec(),
            _ => {
                let subgraphs = writes::known_subgraphs(cx, &place.id).await?.into_iter();
                subgraphs.map(|it| Job { id: it.id, name: it.name, ..Job::default() }).collect()
            }
        };
        let wanted = existing
            .or(name)
            .ok_or_else(|| bad_input(format!("Give `{word}` to change one, or `name` to create one.")))?;
        let before = match names::pick(&format!("{word} in {place}"), wanted, &known) {
            Ok(found) => {
                Some(cx.coalesce.item(kind, &place.id, &found.id).await?.ok_or_else(|| changed_meanwhile(wanted))?)
            }
            Err(error) if error.kind != ErrorKind::NotFound => return Err(error),
            Err(_) if existing.is_none() => None,
            Err(error) => {
                let is_id = wanted.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
                let by_id = if is_id { cx.coalesce.item(kind, &place.id, wanted).await? } else { None };
                let hint = if kind == ItemKind::Subgraph {
                    " Coalesce lists no subgraphs, so give any other by its id."
                } else {
                    ""
                };
                Some(
                    by_id
                        .ok_or_else(|| error.kind.because(format!("{error}{hint} To create one, give only `name`.")))?,
                )
            }
        };
        let mut after = before.clone().unwrap_or_default();
        if let Some(name) = name.filter(|_| existing.is_some() || before.is_none()) {
            if known.iter().any(|other| other.name.eq_ignore_ascii_case(name) && other.id != id_of(&after)) {
                return Err(bad_input(format!("{place} already has a {word} called {name}.")));
            }
            after.insert("name".to_owned(), name.into());
        }
        Ok(Self { scope, place, kind, before, after: Some(after), listed: None })
    }

    pub fn is_new(&self) -> bool {
        self.before.is_none()
    }

    pub fn set(&mut self, field: &str, value: impl Into<Value>) {
        self.after.get_or_insert_default().insert(field.to_owned(), value.into());
    }

    pub async fn set_members(
        &mut self,
        cx: &Context,
        Members { nodes, select, add, remove }: Members<'_>,
    ) -> Result<()> {
        let (listed, mut members): (_, Vec<Id>) = match select {
            None if nodes.is_empty() => {
                (self.scope.directory(cx).await?, self.after.iter().flat_map(steps_of).collect())
            }
            None => (self.scope.directory(cx).await?, Vec::new()),
            include => {
                let picked = Picked::by(cx, &self.scope, &Job { include, ..Job::default() }, cx.deadline).await?;
                (picked.graph.clone(), picked.nodes().map(|node| node.id.clone()).collect())
            }
        };
        let id_of = |wanted: &String| Ok(listed.pick(wanted, &self.scope)?.id.clone());
        members.extend(nodes.iter().chain(add).map(id_of).collect::<Result<Vec<_>>>()?);
        let mut seen = remove.iter().map(id_of).collect::<Result<HashSet<_>>>()?;
        members.retain(|id| seen.insert(id.clone()));
        self.set("steps", members.into_iter().map(|id| id.0).collect::<Vec<_>>());
        self.listed = Some(listed);
        Ok(())
    }

    pub fn deleted(self) -> Result<Self> {
        match self.is_new() {
            true => Err(ErrorKind::NotFound.because(format!(
                "There is no such {} in {} to delete.",
                self.kind.word(),
                self.place
            ))),
            false => Ok(Self { after: None, ..self }),
        }
    }

    /// "change the job NIGHTLY".
    fn headline(&self) -> String {
        let verb = if self.is_new() { "create" } else { self.after.as_ref().map_or("delete", |_| "change") };
        format!("{verb} the {} {}", self.kind.word(), self.name())
    }

    /// The name under which it is found now.
    fn name(&self) -> &str {
        self.before.as_ref().or(self.after.as_ref()).map_or("", name_of)
    }

    /// A subgraph's nodes are listed by `name`, one to a line.
    fn diff(&self, name: impl Fn(&Id) -> String) -> String {
        let lines = |item: &Option<Item>| {
            let fields = item
                .iter()
                .flatten()
                .filter(|(field, value)| !["id", "steps"].contains(&field.as_str()) && *value != "");
            let fields = fields.map(|(field, value)| {
                format!("{field}: {}", value.as_str().map_or_else(|| value.to_string(), str::to_owned))
            });
            let nodes = item.iter().flat_map(steps_of).map(|id| format!("node: {}", name(&id)));
            fields.chain(nodes).collect::<Vec<_>>().join("\n")
        };
        let diff = changed_lines(&lines(&self.before), &lines(&self.after));
        diff.lines().filter(|line| line.trim().len() > 1).collect::<Vec<_>>().join("\n")
    }
}

impl Change for ItemChange {
    fn canonical(&self) -> Value {
        json!({"place": self.place, "kind": self.kind, "before": self.before, "after": self.after})
    }

    fn preview<'a>(&'a self, cx: &'a Context) -> BoxFuture<'a, Result<Preview>> {
        self.previewed(cx).boxed()
    }

    fn apply<'a>(&'a self, cx: &'a Context, trail: &'a Trail) -> BoxFuture<'a, Result<Item>> {
        self.applied(cx, trail).boxed()
    }
}

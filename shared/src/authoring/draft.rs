//! A workspace's nodes with changes laid over them. An index only nominates a node: each is read again before use.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use futures::{FutureExt, StreamExt, TryStreamExt, future::BoxFuture, stream};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{apply, bad_input, naming::checked_name, preview};
use crate::{
    coalesce::{Definition, Id, Node, NodeHome},
    config::Place,
    context::Context,
    error::{ErrorKind, Gaps, Result},
    lineage::Graph,
    names::{self, Named},
    scope::Scope,
    text::some_of,
    writes::{self, Change, Preview, Trail},
};

/// Begins the id of a node or column that does not exist yet, so that the same change always has the same form.
pub const NEW: &str = "new:";
pub(super) const READS_AT_ONCE: usize = 8;
const MOST_NODES: usize = 500;

/// What happens to one node.
#[derive(Serialize)]
pub(super) struct NodeChange {
    pub id: Id,
    pub before: Option<Definition>,
    pub after: Option<Definition>,
    /// For a new node: whether `after` is laid over what its type gives it, or is all of it.
    pub keeps_defaults: bool,
}

impl NodeChange {
    pub fn verb(&self) -> &'static str {
        match (&self.before, &self.after) {
            (None, _) => "create",
            (_, None) => "delete",
            _ => "edit",
        }
    }

    /// The name under which it is found now.
    pub fn label(&self) -> String {
        self.before.as_ref().or(self.after.as_ref()).map(|definition| definition.label()).unwrap_or_default()
    }
}

pub struct Draft {
    pub(super) cx: Context,
    pub(super) scope: Scope,
    pub(super) place: Place,
    pub(super) home: NodeHome,
    /// Only names and places, until `whole` is called.
    pub(super) index: Arc<Graph>,
    pub(super) is_whole: bool,
    /// As Coalesce has them now.
    pub(super) fresh: HashMap<Id, (Definition, Node)>,
    /// In the order in which they are written.
    pub(super) changes: Vec<NodeChange>,
    /// None for a node that is deleted.
    pub(super) changed: HashMap<Id, Option<Node>>,
    /// They are bound to the confirmation like the change itself, since the user agreed in view of them.
    pub(super) warnings: Vec<String>,
    /// Nodes that are not changed, and whose state the preview's impact depends on.
    pub(super) rests_on: BTreeSet<Id>,
    pub(super) gaps: Gaps,
    new_ids: usize,
}

impl Draft {
    pub async fn open(cx: &Context, workspace: &str) -> Result<Self> {
        Self::of(cx, workspace, false).await
    }

    /// For a change that must know every node that reads another.
    pub async fn open_whole(cx: &Context, workspace: &str) -> Result<Self> {
        Self::of(cx, workspace, true).await
    }

    async fn of(cx: &Context, workspace: &str, is_whole: bool) -> Result<Self> {
        let (scope, place) = writes::workspace(cx, workspace).await?;
        let index = if is_whole { whole_graph(cx, &scope).await? } else { scope.directory(cx).await? };
        Ok(Self {
            cx: cx.clone(),
            gaps: index.gaps.clone(),
            index,
            home: NodeHome::Workspace(Id(place.id.clone())),
            scope,
            place,
            is_whole,
            fresh: HashMap::new(),
            changes: Vec::new(),
            changed: HashMap::new(),
            warnings: Vec::new(),
            rests_on: BTreeSet::new(),
            new_ids: 0,
        })
    }

    pub(super) async fn whole(&mut self) -> Result<()> {
        if !self.is_whole {
            (self.index, self.is_whole) = (whole_graph(&self.cx, &self.scope).await?, true);
        }
        Ok(())
    }

    /// Every node as it would be.
    pub(super) fn nodes(&self) -> impl Iterator<Item = &Node> + Clone {
        self.over(&self.index.nodes)
    }

    /// `listed` as they would be, and then the new nodes.
    pub(super) fn over<'a>(
        &'a self,
        listed: impl IntoIterator<Item = &'a Node, IntoIter: Clone>,
    ) -> impl Iterator<Item = &'a Node> + Clone {
        let kept = listed.into_iter().filter_map(|node| match self.changed.get(&node.id) {
            Some(changed) => changed.as_ref(),
            None => Some(self.unchanged(node)),
        });
        let created = self.changes.iter().filter(|change| change.before.is_none());
        kept.chain(created.filter_map(|change| self.node(&change.id)))
    }

    /// A listed node as it was read again, if it was.
    pub(super) fn unchanged<'a>(&'a self, listed: &'a Node) -> &'a Node {
        self.fresh.get(&listed.id).map_or(listed, |(_, fresh)| fresh)
    }

    /// It is a summary unless it has been read, or the index is whole.
    pub(super) fn node(&self, id: &Id) -> Option<&Node> {
        match (self.changed.get(id), self.fresh.get(id)) {
            (Some(changed), _) => changed.as_ref(),
            (None, Some((_, fresh))) => Some(fresh),
            (None, None) => Some(&self.index.nodes[self.index.with_id(id)?]),
        }
    }

    pub(super) fn at(&self, location: &str, name: &str) -> Option<&Node> {
        let indexed = self.index.at_location(location, name).and_then(|at| self.node(&self.index.nodes[at].id));
        self.changed.values().flatten().chain(indexed).find(|node| node.location == location && node.name == name)
    }

    /// A node that an earlier edit renamed answers to its old name too.
    pub(super) fn pick(&self, wanted: &str) -> Result<Id> {
        let listed = || self.index.pick(wanted, &self.scope);
        let moves = |change: &NodeChange| change.after.as_ref().is_none_or(|after| after.label() != change.label());
        let found = match self.changes.iter().any(|change| change.before.is_none() || moves(change)) {
            true => names::pick(&format!("node in {}", self.scope), wanted, self.nodes())
                .or_else(|error| listed().map_err(|_| error)),
            false => listed(),
        };
        Ok(found?.id.clone())
    }

    pub(super) async fn read(&mut self, ids: impl IntoIterator<Item = Id>) -> Result<()> {
        let mut ids: Vec<Id> =
            ids.into_iter().filter(|id| !self.fresh.contains_key(id) && !self.changed.contains_key(id)).collect();
        ids.sort();
        ids.dedup();
        let (client, home) = (&self.cx.coalesce, &self.home);
        let reads = stream::iter(ids).map(|id| async move {
            let definition = client.definition(home, &id).await?;
            definition.node().map(|node| (id, (definition, node)))
        });
        let read: Vec<_> = reads.buffered(READS_AT_ONCE).try_collect().await?;
        self.fresh.extend(read);
        Ok(())
    }

    /// A copy to change and `put` back.
    pub(super) async fn definition(&mut self, id: &Id) -> Result<Definition> {
        self.read([id.clone()]).await?;
        let changed = self.changes.iter().find(|change| change.id == *id).map(|change| change.after.clone());
        changed
            .unwrap_or_else(|| self.fresh.get(id).map(|(definition, _)| definition.clone()))
            .ok_or_else(|| bad_input("One node is both deleted and changed. Ask for one of the two."))
    }

    /// Reads the nodes that `node` depends on.
    pub(super) async fn read_inputs(&mut self, node: &Node) -> Result<Vec<Id>> {
        let dependencies = node.branches.iter().flat_map(|branch| &branch.dependencies);
        let mut ids: Vec<Id> = Vec::new();
        for input in dependencies.filter_map(|(location, name)| self.at(location, name)) {
            ids.extend((!ids.contains(&input.id) && input.id != node.id).then(|| input.id.clone()));
        }
        self.read(ids.clone()).await.map(|()| ids)
    }

    pub(super) fn put(&mut self, definition: Definition) -> Result<()> {
        self.record(definition.id(), Some(definition), false)
    }

    pub(super) fn create(&mut self, definition: Definition, keeps_defaults: bool) -> Result<()> {
        self.record(definition.id(), Some(definition), keeps_defaults)
    }

    pub(super) fn delete(&mut self, id: &Id) -> Result<()> {
        self.record(id.clone(), None, false)
    }

    fn record(&mut self, id: Id, after: Option<Definition>, keeps_defaults: bool) -> Result<()> {
        let node = after.as_ref().map(Definition::node).transpose()?;
        if let Some(node) = &node
            && self.at(&node.location, &node.name).is_some_and(|other| other.id != id)
        {
            return Err(bad_input(format!(
                "{} already has a node {}, and a name is unique in its location.",
                self.scope,
                node.label()
            )));
        }
        self.changed.insert(id.clone(), node);
        let at = self.changes.iter().position(|change| change.id == id).unwrap_or_else(|| {
            let before = self.fresh.get(&id).map(|(definition, _)| definition.clone());
            self.changes.push(NodeChange { id, before, after: None, keeps_defaults });
            self.changes.len() - 1
        });
        match self.changes[at].before == after {
            true => drop(self.changes.remove(at)),
            false => self.changes[at].after = after,
        }
        check_count(self.changes.len())
    }

    pub(super) fn new_id(&mut self) -> String {
        self.new_ids += 1;
        format!("{NEW}#{}", self.new_ids)
    }

    pub(super) fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Each value that the nodes have for a field, in order.
    pub(super) fn in_use(&self, field: fn(&Node) -> &String) -> Vec<String> {
        BTreeSet::from_iter(self.nodes().map(field)).into_iter().cloned().collect()
    }

    /// Moves the node to the location that `wanted` means. No call lists locations, so an unknown one is only doubted.
    pub(super) fn locate(&mut self, definition: &mut Definition, wanted: &str) -> Result<()> {
        let known = self.in_use(|node| &node.location);
        let location = match names::matches(wanted, &known)[..] {
            [only] => only.clone(),
            _ => {
                let location = checked_name("location", wanted)?;
                self.warn(format!("No node is in the location {location} yet. Those in use: {}.", some_of(known, 12)));
                location
            }
        };
        if definition.text("locationName") != location {
            let neighbour = self.nodes().filter(|node| node.location == location).min_by_key(|node| node.is_source());
            definition.0["database"] = neighbour.map_or("", |node| &node.database).into();
            definition.0["schema"] = neighbour.map_or("", |node| &node.schema).into();
            definition.0["locationName"] = location.into();
        }
        Ok(())
    }
}

async fn whole_graph(cx: &Context, scope: &Scope) -> Result<Arc<Graph>> {
    cx.progress(format!("Reading the nodes of {scope}"));
    let graph = scope.graph(cx).await?;
    writes::require_all(&graph.gaps).map(|()| graph)
}

/// Of the nodes that one write changes. Ask before they are read.
pub(super) fn check_count(nodes: usize) -> Result<()> {
    match nodes {
        0..=MOST_NODES => Ok(()),
        _ => Err(ErrorKind::TooLarge.because(format!("One write may change {MOST_NODES} nodes at most. Split it."))),
    }
}

impl Change for Draft {
    fn canonical(&self) -> Value {
        let mut warnings = self.warnings.clone();
        warnings.sort();
        let readers: Vec<_> = self.rests_on.iter().filter_map(|id| Some(&self.fresh.get(id)?.0)).collect();
        json!({"place": self.place, "changes": self.changes, "warnings": warnings, "readers": readers})
    }

    fn preview<'a>(&'a self, cx: &'a Context) -> BoxFuture<'a, Result<Preview>> {
        preview::of(cx, self).boxed()
    }

    fn apply<'a>(&'a self, cx: &'a Context, trail: &'a Trail) -> BoxFuture<'a, Result<Map<String, Value>>> {
        apply::all(cx, self, trail).boxed()
    }
}

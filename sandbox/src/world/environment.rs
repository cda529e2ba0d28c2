//! An environment or workspace: its nodes, their graph, and its jobs.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::bail;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

use super::Node;
use crate::seeded;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Job {
    #[serde(serialize_with = "as_number")]
    pub id: String,
    pub name: String,
    pub include_selector: String,
    pub exclude_selector: String,
}

fn as_number<S: Serializer>(id: &str, serializer: S) -> Result<S::Ok, S::Error> {
    super::run::id_number(id).serialize(serializer)
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Subgraph {
    pub id: String,
    pub name: String,
    pub steps: Vec<String>,
}

#[derive(Clone, Serialize)]
pub(crate) struct Mapping {
    pub database: String,
    pub schema: String,
}

#[derive(Clone, Default)]
pub(crate) struct Environment {
    pub id: String,
    pub name: String,
    pub is_workspace: bool,
    pub deployed_commit: String,
    /// Overrides the status that follows from the runs.
    pub set_status: Option<String>,
    pub has_oauth: bool,
    /// What a run's own parameters are laid over.
    pub parameters: Map<String, Value>,
    pub mappings: BTreeMap<String, Mapping>,
    pub jobs: Vec<Job>,
    pub subgraphs: Vec<Subgraph>,
    /// Shared, since each started run keeps a copy of the environment.
    pub nodes: Vec<Arc<Node>>,
    /// Positions in `nodes`.
    pub by_id: BTreeMap<String, usize>,
    by_name: HashMap<(String, String), usize>,
    /// Where a location maps unless its first node says otherwise; the schema is the location's name.
    database: String,
}

impl Environment {
    pub fn new(id: usize, name: &str, database: &str) -> Self {
        let deployed_commit = seeded::commit(name);
        Self { id: id.to_string(), name: name.into(), database: database.into(), deployed_commit, ..Self::default() }
    }

    pub fn is_called(&self, name_or_id: &str) -> bool {
        self.id == name_or_id || self.name.eq_ignore_ascii_case(name_or_id)
    }

    pub fn add_node(&mut self, mut json: Value) -> &Node {
        let given = |key: &str| json[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let (location, database, schema) =
            (given("locationName").unwrap_or_default(), given("database"), given("schema"));
        let mapping = self.mappings.entry(location.clone()).or_insert_with(|| Mapping {
            database: database.clone().unwrap_or_else(|| self.database.clone()),
            schema: schema.clone().unwrap_or(location),
        });
        if let Some(fields) = json.as_object_mut() {
            fields.insert("database".into(), database.unwrap_or_else(|| mapping.database.clone()).into());
            fields.insert("schema".into(), schema.unwrap_or_else(|| mapping.schema.clone()).into());
        }

        let node = Arc::new(Node::new(&json));
        let key = |node: &Node| (node.location_name.clone(), node.name.clone());
        let at = *self.by_id.entry(node.id.clone()).or_insert(self.nodes.len());
        if let Some(replaced) = self.nodes.get(at) {
            self.by_name.remove(&key(replaced));
        }
        self.by_name.insert(key(&node), at);
        match self.nodes.get_mut(at) {
            Some(slot) => *slot = node,
            None => self.nodes.push(node),
        }
        &self.nodes[at]
    }

    pub fn retain_nodes(&mut self, keep: impl Fn(&Node) -> bool) {
        self.nodes.retain(|node| keep(node));
        let placed = self.nodes.iter().enumerate();
        self.by_id = placed.clone().map(|(at, node)| (node.id.clone(), at)).collect();
        self.by_name = placed.map(|(at, node)| ((node.location_name.clone(), node.name.clone()), at)).collect();
    }

    /// Where a new node goes: beside the first SQL node.
    pub fn default_location(&self) -> Option<&String> {
        let first = self.nodes.iter().find(|node| !node.is_source());
        first.map(|node| &node.location_name).or(self.mappings.keys().next())
    }

    pub fn node(&self, id: &str) -> Option<&Node> {
        self.by_id.get(id).map(|&at| &*self.nodes[at])
    }

    pub fn position(&self, location: &str, name: &str) -> Option<usize> {
        self.by_name.get(&(location.to_owned(), name.to_owned())).copied()
    }

    /// By `NAME`, `LOCATION.NAME` or id.
    pub fn find(&self, wanted: &str) -> anyhow::Result<usize> {
        let qualified = wanted.split_once('.').and_then(|(location, name)| self.position(location, name));
        if let Some(at) = qualified.or(self.by_id.get(wanted).copied()) {
            return Ok(at);
        }
        match (0..self.nodes.len()).filter(|&at| self.nodes[at].name == wanted).collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            [] => bail!("{} has no node {wanted}", self.name),
            _ => bail!("{} has several nodes called {wanted}; write LOCATION.{wanted}", self.name),
        }
    }

    /// For each node, the positions of the nodes that it depends on.
    pub fn parents(&self) -> Vec<Vec<usize>> {
        let of = |node: &Arc<Node>| {
            let dependencies = node.metadata.source_mapping.iter().flat_map(|mapping| &mapping.dependencies);
            dependencies.filter_map(|it| self.position(&it.location_name, &it.node_name)).collect()
        };
        self.nodes.iter().map(of).collect()
    }
}

/// Every position, each after its parents. A cycle is broken where it is first met.
pub(super) fn build_order(parents: &[Vec<usize>]) -> Vec<usize> {
    let mut order = Vec::with_capacity(parents.len());
    let mut entered = vec![false; parents.len()];
    let mut pending: Vec<_> = (0..parents.len()).rev().map(|at| (at, false)).collect();
    while let Some((at, parents_are_done)) = pending.pop() {
        if parents_are_done {
            order.push(at);
        } else if !std::mem::replace(&mut entered[at], true) {
            pending.push((at, true));
            pending.extend(parents[at].iter().map(|&parent| (parent, false)));
        }
    }
    order
}

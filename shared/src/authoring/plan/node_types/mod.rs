//! The node types that a plan can use. No API lists them, so they come from the git project's definitions, from
//! what every workspace is created with, and from what the nodes of a type show.

mod built_in;
mod rank;

use std::collections::BTreeMap;

pub use rank::{Ranked, Wishes, ranked};
use serde::Serialize;
use serde_json::Value;

use crate::{
    authoring::naming::is_system_flag,
    coalesce::{
        Node,
        node_type::{Control, Definition, SystemColumn},
        project::ProjectFolder,
    },
    context::Context,
    error::{Gaps, Result},
    lineage::Graph,
    names::Named,
    scope::blocking,
};

pub const DISTINCT: &str = "selectDistinct";
pub const STRATEGY: &str = "insertStrategy";

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum KnownFrom {
    Definition,
    BuiltIn,
    Nodes,
    #[default]
    Nothing,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct NodeType {
    #[serde(rename = "node_type")]
    pub id: String,
    pub name: String,
    pub known_from: KnownFrom,
    /// How many nodes have it.
    pub nodes: usize,
    pub is_disabled: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// The usual one first.
    pub materializations: Vec<String>,
    /// The materializations in which several sources can be joined by UNION or UNION ALL.
    pub unions_as: Vec<String>,
    /// With the default, or with a value that a node has.
    #[serde(serialize_with = "keys")]
    pub options: BTreeMap<String, Value>,
    pub needs_business_key: bool,
    /// Such as a date spine, whose rows come from its options.
    pub makes_own_rows: bool,
    #[serde(serialize_with = "column_names")]
    pub system_columns: Vec<SystemColumn>,
}

fn keys<S: serde::Serializer>(options: &BTreeMap<String, Value>, out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(options.keys())
}

fn column_names<S: serde::Serializer>(columns: &[SystemColumn], out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(columns.iter().map(|column| &column.display_name))
}

impl Named for NodeType {
    fn name(&self) -> &str {
        &self.name
    }

    fn answers_to(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(&self.id) || test(&self.name)
    }

    fn label(&self) -> String {
        self.id.clone()
    }
}

impl NodeType {
    /// Whether a node of it holds the rows of its query and nothing else.
    pub fn is_general(&self) -> bool {
        !self.needs_business_key && !self.makes_own_rows && self.system_columns.is_empty()
    }

    pub fn can_be(&self, materialization: &str) -> bool {
        self.materializations.iter().any(|known| known == materialization)
    }

    pub fn usual_materialization(&self) -> &str {
        self.materializations.first().map_or("table", |first| first)
    }

    pub fn has(&self, option: &str) -> bool {
        self.options.contains_key(option)
    }

    fn defined(definition: Definition) -> Self {
        let spec = definition.metadata.spec;
        let control = |kind: &str| spec.controls().find(|control| control.kind == kind);
        let choices = |control: &Control| -> Vec<String> {
            let listed = std::iter::once(&control.default).chain(control.options.iter().flatten());
            unique(listed.filter_map(Value::as_str))
        };
        let materializations = control("materializationSelector").map(choices).unwrap_or_default();
        let strategies = spec.controls().find(|it| it.attribute_name.as_deref() == Some(STRATEGY)).map(choices);
        let has_unions =
            strategies.is_some_and(|all| ["UNION", "UNION ALL"].iter().all(|it| all.iter().any(|known| known == it)));
        let toggle = control("multisourceToggle").filter(|_| has_unions);
        let option = |control: &Control| {
            let is_toggle = control.kind == "toggleButton" && !control.default.is_boolean();
            Some((control.attribute_name.clone()?, if is_toggle { false.into() } else { control.default.clone() }))
        };
        Self {
            id: definition.id.0,
            name: definition.name,
            known_from: KnownFrom::Definition,
            nodes: 0,
            is_disabled: definition.is_disabled == Some(true),
            prefix: spec.short.clone(),
            location: definition.metadata.default_storage_location,
            unions_as: materializations
                .iter()
                .filter(|it| toggle.is_some_and(|toggle| is_enabled(toggle, it)))
                .cloned()
                .collect(),
            materializations,
            options: spec.controls().filter_map(option).collect(),
            makes_own_rows: false,
            needs_business_key: control("businessKeyColumns").is_some(),
            system_columns: spec.system_columns.clone().unwrap_or_default(),
        }
    }

    /// Only what the nodes prove: a node keeps the options of a type that it once had.
    fn shown_by(id: &str, nodes: &[&Node]) -> Self {
        let is_option = |name: &str| {
            nodes.iter().all(|node| node.config.contains_key(name))
                || nodes.iter().any(|node| node.config.get(name) == Some(&Value::Bool(true)))
        };
        let options = nodes.iter().flat_map(|node| &node.config).map(|(name, value)| (name.clone(), value.clone()));
        let mut options: BTreeMap<_, _> = options.collect();
        options.retain(|name, _| is_option(name));
        let unions = nodes.iter().filter(|node| node.is_multisource && node.config.contains_key(STRATEGY));
        Self {
            id: id.to_owned(),
            name: id.to_owned(),
            known_from: KnownFrom::Nodes,
            materializations: by_frequency(nodes.iter().map(|node| materialization(node))),
            unions_as: unique(unions.map(|node| materialization(node))),
            options,
            needs_business_key: nodes.iter().all(|node| !node.is_view() && node.columns.iter().any(|it| it.is_key))
                && !nodes.iter().all(|node| node.config.get("truncateBefore") == Some(&Value::Bool(true))),
            makes_own_rows: nodes.iter().all(|node| {
                let mut sources = node.columns.iter().flat_map(|column| &column.sources);
                node.branches.iter().all(|it| it.dependencies.is_empty())
                    || sources.any(|it| it.transform.contains("config."))
            }),
            system_columns: nodes.first().map(|node| system_columns(node)).unwrap_or_default(),
            ..Self::default()
        }
    }
}

/// A condition that this cannot read counts as false.
fn is_enabled(control: &Control, materialization: &str) -> bool {
    let Some(condition) = &control.enable_if else { return true };
    let text = condition.as_str().map_or(condition.to_string(), str::to_owned).replace([' ', '\'', '"'], "");
    text == "true"
        || text.starts_with(&format!("{{%ifnode.materializationType=={}%}}true", materialization.replace(' ', "")))
}

fn materialization(node: &Node) -> &str {
    node.materialization.as_deref().unwrap_or(if node.is_view() { "view" } else { "table" })
}

fn system_columns(node: &Node) -> Vec<SystemColumn> {
    let system = node.columns.iter().enumerate().filter_map(|(at, column)| {
        let (flag, _) = column.settings.iter().find(|(flag, _)| is_system_flag(flag))?;
        Some(SystemColumn {
            display_name: column.name.replace(&node.name, "{{NODE_NAME}}"),
            transform: column.sources.first().map(|source| source.transform.clone()),
            data_type: column.data_type.clone(),
            placement: Some(if at == 0 { "beginning" } else { "end" }.to_owned()),
            attribute_name: flag.clone(),
        })
    });
    system.collect()
}

fn unique<'a>(texts: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    texts.filter(|text| seen.insert(*text)).map(str::to_owned).collect()
}

/// The most frequent first.
pub fn by_frequency<'a>(texts: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut counts = BTreeMap::<_, usize>::new();
    texts.for_each(|text| *counts.entry(text).or_default() += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts.into_iter().map(|(text, _)| text.to_owned()).collect()
}

/// Every type but Source, and the definitions that could not be read.
pub async fn known(cx: &Context, graph: &Graph) -> (Vec<NodeType>, Gaps) {
    let (mut types, mut gaps) = (BTreeMap::new(), Gaps::default());
    types.extend(built_in::all().map(|known| (known.id.clone(), known)));
    if let Some(root) = cx.settings.repo_path.clone()
        && let Some(read) =
            gaps.keep("The git project's node types", blocking(move || ProjectFolder::open(&root)?.node_types()).await)
    {
        gaps.append(read.gaps);
        types.extend(read.items.into_iter().map(NodeType::defined).map(|known| (known.id.clone(), known)));
    }
    let mut used = BTreeMap::<&str, Vec<&Node>>::new();
    for node in graph.nodes.iter().filter(|node| !node.node_type.is_empty()) {
        used.entry(&node.node_type).or_default().push(node);
    }
    for (id, mut nodes) in used {
        nodes.sort_by_key(|node| &node.id);
        let shown = NodeType::shown_by(id, &nodes);
        let known = types.entry(id.to_owned()).or_insert_with(|| shown.clone());
        known.nodes = nodes.len();
        if known.materializations.is_empty() {
            known.materializations = shown.materializations;
        }
        // A workspace can edit its built-in types.
        if known.known_from == KnownFrom::BuiltIn {
            known.options = shown.options.into_iter().chain(std::mem::take(&mut known.options)).collect();
            known.is_disabled = false;
        }
    }
    types.remove("Source");
    (types.into_values().collect(), gaps)
}

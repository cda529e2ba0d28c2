//! Node types: what a new node of each starts with.

use std::collections::HashMap;
use std::hash::Hash;

use anyhow::Context;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Environment, World};

#[derive(Clone, Default)]
pub(super) struct NodeType {
    pub id: String,
    pub is_disabled: bool,
    /// The start of a generated name.
    pub prefix: String,
    pub materialization: String,
    pub config: Map<String, Value>,
    pub system_columns: Vec<SystemColumn>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct SystemColumn {
    /// May hold `{{NODE_NAME}}`.
    pub display_name: String,
    pub transform: String,
    pub data_type: String,
    /// `beginning` or `end`.
    pub placement: String,
    /// The flag that marks the column.
    pub attribute_name: String,
}

impl NodeType {
    /// From `nodeTypes/<Name>-<id>/definition.yml`.
    pub fn from_definition(file: &Value) -> anyhow::Result<Self> {
        let spec = file["metadata"]["nodeMetadataSpec"].as_str().context("it has no nodeMetadataSpec")?;
        let spec: Value = super::project::parse_yaml(spec)?;
        let groups = spec["config"].as_array().into_iter().flatten();
        let items = groups.filter_map(|group| group["items"].as_array()).flatten();
        let selector = items.clone().find(|item| item["type"] == "materializationSelector");
        let materialization = selector.and_then(|item| item["default"].as_str().or(item["options"][0].as_str()));
        let default_of = |item: &Value| {
            let unset = (item["type"] == "textBox").then(|| "".into());
            Some((item["attributeName"].as_str()?.to_owned(), item.get("default").cloned().or(unset)?))
        };
        Ok(Self {
            id: super::run::id_text(&file["id"]).context("it has no id")?,
            is_disabled: file["isDisabled"] == true,
            prefix: spec["short"].as_str().unwrap_or_default().into(),
            materialization: materialization.unwrap_or("table").into(),
            config: items.filter_map(default_of).collect(),
            system_columns: Option::deserialize(&spec["systemColumns"])?.unwrap_or_default(),
        })
    }

    fn built_in(id: &str) -> Option<Self> {
        const NOW: &str = "CAST(CURRENT_TIMESTAMP AS TIMESTAMP)";
        let history = [
            ("{{NODE_NAME}}_KEY", "NUMBER", "", "isSurrogateKey"),
            ("SYSTEM_VERSION", "NUMBER", "", "isSystemVersion"),
            ("SYSTEM_CURRENT_FLAG", "VARCHAR", "", "isSystemCurrentFlag"),
            ("SYSTEM_START_DATE", "TIMESTAMP", NOW, "isSystemStartDate"),
            ("SYSTEM_END_DATE", "TIMESTAMP", "CAST('2999-12-31 00:00:00' AS TIMESTAMP)", "isSystemEndDate"),
            ("SYSTEM_CREATE_DATE", "TIMESTAMP", NOW, "isSystemCreateDate"),
            ("SYSTEM_UPDATE_DATE", "TIMESTAMP", NOW, "isSystemUpdateDate"),
        ];
        let mut config = json!({ "preSQL": "", "postSQL": "", "testsEnabled": true });
        let (prefix, system_columns) = match id {
            "Stage" => {
                (config["truncateBefore"], config["insertStrategy"]) = (true.into(), "INSERT".into());
                ("STG", &history[..0])
            }
            "View" => {
                config = json!({ "selectDistinct": false, "insertStrategy": "UNION" });
                ("V", &history[..0])
            }
            "Source" => ("SRC", &history[..0]),
            "persistentStage" => ("PSTG", &history[..]),
            "Dimension" => ("DIM", &history[..]),
            "Fact" => ("FCT", &history[5..]),
            _ => return None,
        };
        let column = |&(name, data_type, transform, flag): &(&str, &str, &str, &str)| SystemColumn {
            display_name: name.into(),
            transform: transform.into(),
            data_type: data_type.into(),
            placement: if flag == "isSurrogateKey" { "beginning" } else { "end" }.into(),
            attribute_name: flag.into(),
        };
        Some(Self {
            id: id.into(),
            is_disabled: false,
            prefix: prefix.into(),
            materialization: if id == "View" { "view" } else { "table" }.into(),
            config: config.as_object().cloned().unwrap_or_default(),
            system_columns: system_columns.iter().map(column).collect(),
        })
    }

    /// A package's definitions are not in the project, so the commonest values among its nodes stand in.
    fn in_use(id: &str, workspace: &Environment) -> Option<Self> {
        let nodes: Vec<_> = workspace.nodes.iter().filter(|node| node.node_type == id).collect();
        let usual = |key: &String| {
            Some((key.clone(), commonest(nodes.iter().map(|node| node.config.get(key)).collect())??.clone()))
        };
        Some(Self {
            id: id.into(),
            prefix: "NODE".into(),
            materialization: commonest(nodes.iter().map(|node| &node.materialization_type).collect())?.clone(),
            config: nodes.first()?.config.keys().filter_map(usual).collect(),
            ..Self::default()
        })
    }
}

fn commonest<T: Copy + Eq + Hash>(values: Vec<T>) -> Option<T> {
    let mut counts = HashMap::<T, usize>::new();
    values.iter().for_each(|value| *counts.entry(*value).or_default() += 1);
    values.into_iter().max_by_key(|value| counts[value])
}

impl World {
    pub(super) fn node_type(&self, id: &str, workspace: &Environment) -> anyhow::Result<NodeType> {
        let defined = self.node_types.iter().find(|it| it.id == id).cloned();
        let found = defined.or_else(|| NodeType::built_in(id)).or_else(|| NodeType::in_use(id, workspace));
        found.filter(|it| !it.is_disabled).with_context(|| format!("Node type {id} is not enabled in this workspace"))
    }
}

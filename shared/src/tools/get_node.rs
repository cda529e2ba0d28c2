use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Tool;
use crate::{
    coalesce::{self, Column, Id, Node, NodeTest},
    config::Toolset,
    context::Context,
    error::{Error, ErrorKind, Gaps, Result},
    lineage::ColumnAt,
    names::{self, Named},
    scope::{Scope, ScopeName},
    text::{clip, counted},
};

pub struct GetNode;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    /// NAME, LOCATION.NAME or id.
    node: String,
    /// Show this column only, with its whole description.
    column: Option<String>,
    /// Name or id. Default: the server's.
    environment: Option<String>,
    /// Read this workspace instead.
    workspace: Option<String>,
    /// Read the project in git instead.
    #[serde(default)]
    git: bool,
    /// Give it as the API has it, for set_node.
    #[serde(default)]
    raw: bool,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Answer {
    Readable(Box<Definition>),
    Raw {
        summary: String,
        #[serde(flatten)]
        scope: ScopeName,
        definition: coalesce::Definition,
    },
}

#[derive(Serialize)]
pub struct Definition {
    summary: String,
    #[serde(flatten)]
    scope: ScopeName,
    node: String,
    location: String,
    id: Id,
    #[serde(rename = "type")]
    node_type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    materialization: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    table: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    description: String,
    depends_on: Vec<String>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    config: Map<String, Value>,
    #[serde(skip_serializing_if = "String::is_empty")]
    cte_sql: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sources: Vec<Source>,
    column_count: usize,
    columns: Vec<ColumnDefinition>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tests: Vec<NodeTest>,
    not_checked: Gaps,
}

#[derive(Serialize)]
struct Source {
    name: String,
    join: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    override_sql: Option<String>,
}

#[derive(Serialize)]
struct ColumnDefinition {
    name: String,
    #[serde(rename = "type")]
    data_type: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    not_null: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    key: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    transform: Option<String>,
    /// One for each source of a multi-source node; empty for a plain copy.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    transforms: Vec<String>,
    /// The columns directly above. Absent where there are none or they are unresolved.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    from: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tests: Vec<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    description: String,
}

impl ColumnDefinition {
    fn new(column: &Column, mut from: Vec<String>, description_bytes: usize) -> Self {
        let mut transforms: Vec<String> =
            column.sources.iter().map(|source| source.transform.trim().to_owned()).collect();
        if transforms.iter().all(String::is_empty) {
            transforms.clear();
        }
        from.sort();
        from.dedup();
        Self {
            name: column.name.clone(),
            data_type: column.data_type.clone(),
            not_null: !column.nullable,
            key: column.is_key,
            transform: if transforms.len() == 1 { transforms.pop() } else { None },
            transforms,
            from,
            tests: column.tests.clone(),
            description: clip(&column.description, description_bytes),
        }
    }
}

impl Tool for GetNode {
    const NAME: &'static str = "get_node";
    const TITLE: &'static str = "Get a node's definition";
    const DESCRIPTION: &'static str = "Get one Coalesce node's definition: its table, columns with their transforms and inputs, join, \
        config and tests. An environment has what is deployed; a workspace has what is being edited. A view's declared types \
        are often stale: describe_table has the real ones.";
    const TOOLSET: Toolset = Toolset::Nodes;
    type Args = Args;
    type Output = Answer;

    async fn call(cx: &Context, args: Args) -> Result<Answer> {
        let scope = Scope::resolve(cx, args.environment.as_deref(), args.workspace.as_deref(), args.git).await?;
        let directory = scope.directory(cx).await?;
        let id = &directory.pick(&args.node, &scope)?.id;
        if args.raw {
            let (home, _) = scope.home().ok_or_else(|| {
                ErrorKind::BadInput.because("`raw` needs a workspace or an environment. In git, read the node's file.")
            })?;
            let definition = cx.coalesce.definition(&home, id).await?;
            let summary = format!("{} in {scope}, as Coalesce's API has it.", definition.label());
            return Ok(Answer::Raw { summary, scope: scope.name(), definition });
        }
        let mut gaps = directory.gaps.clone();
        let graph = match gaps.keep(
            "Which columns feed this node's",
            cx.within(0.7, scope.ancestry(cx, directory.clone(), &[id], 1)).await,
        ) {
            Some(graph) => graph,
            None => scope.ancestry(cx, directory.clone(), &[id], 0).await?,
        };
        gaps.append(graph.gaps.clone());
        let at = graph.with_id(id).ok_or_else(|| Error::internal("Coalesce sent another node than was asked for"))?;
        let node = &graph.nodes[at];
        let only = args
            .column
            .as_deref()
            .map(|name| names::pick(&format!("column of {}", node.name), name, &node.columns))
            .transpose()?;
        let columns = graph.trace(|tracer| {
            let shown = node
                .columns
                .iter()
                .enumerate()
                .filter(|(_, column)| only.is_none_or(|only| std::ptr::eq(only, *column)));
            let from = |column| {
                tracer
                    .made_from(ColumnAt { node: at, column })
                    .columns
                    .into_iter()
                    .map(|input| graph.column_label(input))
                    .collect()
            };
            shown
                .map(|(position, column)| {
                    ColumnDefinition::new(column, from(position), if only.is_some() { usize::MAX } else { 60 })
                })
                .collect()
        });
        Ok(Answer::Readable(Box::new(describe(&scope, node, columns, gaps))))
    }
}

fn describe(scope: &Scope, node: &Node, columns: Vec<ColumnDefinition>, not_checked: Gaps) -> Definition {
    let overridden = if node.override_sql {
        " Its SQL is overridden: override_sql is what runs, whatever the columns say."
    } else {
        ""
    };
    let mut depends_on: Vec<_> = node
        .branches
        .iter()
        .flat_map(|branch| &branch.dependencies)
        .map(|(location, name)| format!("{location}.{name}"))
        .collect();
    depends_on.sort();
    depends_on.dedup();
    let source = |branch: &crate::coalesce::Branch| Source {
        name: branch.name.clone(),
        join: branch.join.clone(),
        override_sql: node.override_sql.then(|| branch.custom_sql.clone()),
    };
    Definition {
        summary: format!("{} in {scope}, with {}.{overridden}", node.label(), counted(node.columns.len(), "column")),
        scope: scope.name(),
        node: node.name.clone(),
        location: node.location.clone(),
        id: node.id.clone(),
        node_type: node.node_type.clone(),
        materialization: node.materialization.clone(),
        table: node.table_name().map(|table| table.readable()),
        description: node.description.clone(),
        depends_on,
        config: node
            .config
            .iter()
            .filter(|(_, value)| !value.is_null() && *value != "")
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect(),
        cte_sql: node.cte.clone(),
        sources: node.branches.iter().map(source).collect(),
        column_count: node.columns.len(),
        columns,
        tests: node.tests.clone(),
        not_checked,
    }
}

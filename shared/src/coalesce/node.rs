//! A node, whether it came from the API or from a file.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Columns, Id, Mappings};
use crate::{
    names::Named,
    sql::{name::TableName, scan},
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Node {
    /// A summary has only the fields down to `schema`.
    pub is_summary: bool,
    pub id: Id,
    pub name: String,
    pub location: String,
    pub node_type: String,
    pub database: String,
    pub schema: String,
    /// A source's table, which need not have the node's name.
    pub table: Option<String>,
    pub description: String,
    pub materialization: Option<String>,
    /// When true, the branches' `custom_sql` is what runs, and the transforms may not describe it.
    pub override_sql: bool,
    pub is_not_deployed: bool,
    pub is_multisource: bool,
    /// Its keys belong to the node type.
    #[serde(with = "crate::store::loose_json")]
    pub config: Map<String, Value>,
    pub cte: String,
    pub columns: Columns,
    pub branches: Vec<Branch>,
    pub tests: Vec<NodeTest>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub id: Id,
    pub name: String,
    pub data_type: String,
    pub nullable: bool,
    pub description: String,
    /// A business key or primary key.
    pub is_key: bool,
    /// Every other option that is set, such as `isChangeTracking`, with its value as JSON.
    pub settings: Vec<(String, String)>,
    pub tests: Vec<String>,
    /// The algorithm and inputs of a hash column, which has no transform.
    pub hash: Option<(String, ColumnSource)>,
    /// One for each branch, as a rule.
    pub sources: Vec<ColumnSource>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ColumnSource {
    /// Empty for a plain copy.
    pub transform: String,
    /// Node id and column id. Often missing or a placeholder.
    pub references: Vec<(Id, Id)>,
}

/// One source mapping: a multi-source node has several, any other built node has one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Branch {
    pub name: String,
    /// The whole tail of the query, from FROM on.
    pub join: String,
    /// Location and node name. These are the graph's edges.
    pub dependencies: Vec<(String, String)>,
    pub aliases: Vec<(String, Id)>,
    pub custom_sql: String,
}

#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
pub struct NodeTest {
    pub name: Option<String>,
    #[serde(alias = "templateString")]
    pub sql: Option<String>,
    #[serde(alias = "runOrder")]
    pub runs: Option<String>,
    #[serde(alias = "continueOnFailure")]
    pub continue_on_failure: Option<bool>,
}

impl Node {
    pub fn is_source(&self) -> bool {
        self.node_type == "Source"
    }

    /// A view stores nothing: its SQL runs, and fails, inside whatever reads it.
    pub fn is_view(&self) -> bool {
        self.materialization.as_deref().unwrap_or(&self.node_type).eq_ignore_ascii_case("view")
    }

    pub fn is_dynamic_table(&self) -> bool {
        self.materialization.as_ref().is_some_and(|kind| kind.to_ascii_lowercase().contains("dynamic"))
    }

    /// A copy for one look at its columns, which leaves this node's packed.
    pub fn in_passing(&self) -> Self {
        let mut copy = self.clone();
        copy.columns.repack();
        copy
    }

    /// Absent when the node's location is not mapped to a database and schema.
    pub fn table_name(&self) -> Option<TableName> {
        let name = self.table.as_ref().filter(|_| self.is_source()).unwrap_or(&self.name);
        (!self.database.is_empty() && !self.schema.is_empty()).then(|| TableName {
            database: self.database.clone(),
            schema: self.schema.clone(),
            name: name.clone(),
        })
    }

    /// Takes the database and schema from the location's mapping, unless the node has its own.
    pub fn place_by(&mut self, mappings: Option<&Mappings>) {
        if let Some(mapping) = mappings
            .and_then(|mappings| mappings.get(&self.location))
            .filter(|_| self.database.is_empty() || self.schema.is_empty())
        {
            self.database = mapping.database.clone().unwrap_or_default();
            self.schema = mapping.schema.clone().unwrap_or_default();
        }
    }

    /// Every piece of SQL in the node, with where it stands.
    pub fn sql_texts(&self) -> impl Iterator<Item = (&str, &str)> {
        let transforms = self
            .columns
            .iter()
            .flat_map(|column| column.sources.iter().map(|source| (column.name.as_str(), source.transform.as_str())));
        let branches = self.branches.iter().flat_map(|branch| {
            [("join", branch.join.as_str()), ("override SQL", if self.override_sql { &branch.custom_sql } else { "" })]
        });
        let config = self
            .config
            .keys()
            .filter_map(|key| Some((key.as_str(), self.config_text(key)?)))
            .filter(|(key, _)| key.ends_with("SQL"));
        let tests = self.tests.iter().filter_map(|test| Some(("test", test.sql.as_deref()?)));
        transforms
            .chain(branches)
            .chain(config)
            .chain(tests)
            .chain([("CTE", self.cte.as_str())])
            .filter(|(_, sql)| !sql.is_empty())
    }

    /// The location and name in each `ref()` or variant of it, outside comments and strings.
    pub fn named_nodes(&self) -> impl Iterator<Item = (&str, &str)> {
        let templates = self.sql_texts().map(|(_, sql)| sql).filter(|sql| sql.contains('{'));
        let tables = templates.flat_map(|sql| scan::tables(sql, &scan::tokens(sql)));
        tables.filter_map(|table| table.call).map(|call| (call.location, call.name))
    }

    pub fn config_text(&self, key: &str) -> Option<&str> {
        self.config.get(key)?.as_str().filter(|text| !text.trim().is_empty())
    }
}

impl Named for Node {
    fn name(&self) -> &str {
        &self.name
    }

    fn answers_to(&self, test: &dyn Fn(&str) -> bool) -> bool {
        test(&self.name)
            || test(&self.id)
            || test(&self.label())
            || self.table_name().is_some_and(|table| test(&[table.database, table.schema, table.name].join(".")))
    }

    fn label(&self) -> String {
        [&self.location, ".", &self.name].concat()
    }
}

impl Named for Column {
    fn name(&self) -> &str {
        &self.name
    }
}

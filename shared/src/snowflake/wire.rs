//! The SQL API's request and reply bodies.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, de::IgnoredAny};

#[derive(Serialize)]
pub struct Submission<'a> {
    pub statement: &'a str,
    pub timeout: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub database: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warehouse: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<&'a str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub bindings: BTreeMap<usize, Binding<'a>>,
    pub parameters: Parameters,
}

#[derive(Serialize)]
#[serde(tag = "type", content = "value", rename_all = "UPPERCASE")]
pub enum Binding<'a> {
    Text(&'a str),
}

#[derive(Serialize)]
pub struct Parameters {
    pub multi_statement_count: &'static str,
    pub rows_per_resultset: usize,
    pub query_tag: String,
}

/// The body of a 202 or of an error.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub code: Option<String>,
    pub sql_state: Option<String>,
    pub message: Option<String>,
    pub statement_handle: Option<String>,
}

/// A list of rows, once they have been read and cut out of it.
type Emptied = [(); 0];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResultSet {
    pub result_set_meta_data: Metadata,
    #[serde(default)]
    pub statement_handle: String,
    pub data: Option<Emptied>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    pub num_rows: Option<usize>,
    pub row_type: Vec<RowType>,
    pub partition_info: Option<Vec<IgnoredAny>>,
}

#[derive(Deserialize)]
pub struct RowType {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub precision: Option<u64>,
    pub scale: Option<u64>,
}

#[derive(Deserialize)]
pub struct LaterPartition {
    #[serde(rename = "data")]
    _data: Emptied,
}

//! The rules that need no parsed SQL.

use std::collections::{HashMap, HashSet};

use super::{Found, Rule};
use crate::{
    coalesce::{Column, Node},
    lineage::{Graph, NodeAt},
    names::Named,
    sql::{scan, tree::is_in},
};

/// As the first word of a node's or location's name, these say that it is a step and not a product.
const STAGING: &str = "STG STAGE STAGING INT INTERMEDIATE WRK WORK TMP TEMP";
const KEEPS_ROWS: &str = "Dimension Fact persistentStage";

/// For each node, the others that name it and have no edge from it, as with `ref_no_link`.
pub type Unlinked = HashMap<NodeAt, Vec<NodeAt>>;

pub fn unlinked_readers(graph: &Graph) -> Unlinked {
    let mut readers = Unlinked::new();
    for (at, node) in graph.nodes.iter().map(Node::in_passing).enumerate() {
        let named = node.named_nodes().filter_map(|(location, name)| graph.at_location(location, name));
        for named in named.filter(|named| *named != at && !graph.parents(at).contains(named)) {
            readers.entry(named).or_default().push(at);
        }
    }
    readers
}

pub fn review(graph: &Graph, nodes: &[NodeAt], unlinked: &Unlinked, found: &mut Found) {
    for &at in nodes {
        let (node, is_last) = (&graph.nodes[at], graph.children(at).is_empty());
        let is_unused = is_last && !unlinked.contains_key(&at) && (node.is_source() || is_staging(node));
        found.flag(Rule::UnusedNode, at, is_unused && graph.gaps.is_empty());
        found.flag(Rule::MissingDescription, at, node.description.trim().is_empty());
        if node.is_source() {
            continue;
        }
        let mut seen = HashSet::new();
        let repeated = node.columns.iter().filter(|column| !seen.insert(&column.name));
        found.add(Rule::DuplicateColumn, at, repeated.map(|column| column.name.clone()));
        let unfilled = node.columns.iter().filter(|column| has_no_source(node, column));
        found.add(Rule::ColumnWithoutSource, at, unfilled.map(|column| column.name.clone()));
        found.flag(Rule::MissingKey, at, appends_blindly(node) && !is_read_from_above(graph, at, unlinked));

        let has_tests = !node.tests.is_empty() || node.columns.iter().any(|column| !column.tests.is_empty());
        found.flag(Rule::TestsDisabled, at, has_tests && is_off(node, "testsEnabled"));
        found.flag(Rule::MissingTests, at, !has_tests && !is_unused && (is_last || !node.is_view()));
    }
}

fn is_off(node: &Node, option: &str) -> bool {
    node.config.get(option).is_some_and(|value| *value == false)
}

fn is_staging(node: &Node) -> bool {
    let first_word = |name: &str| name.split('_').next().unwrap_or_default().to_uppercase();
    is_in(STAGING, &first_word(&node.name)) || is_in(STAGING, &first_word(&node.location))
}

/// A node with no join, and a column with a flag such as `isSurrogateKey`, are filled by the node type's template.
fn has_no_source(node: &Node, column: &Column) -> bool {
    let is_placeholder = |id: &str| id.is_empty() || id == "0";
    let is_filled_otherwise = |(name, _): &(String, String)| {
        ["defaultValue", "transform", "systemColumnType", "keyColumnType"].contains(&name.as_str())
            || (name.starts_with("is") && name != "isChangeTracking")
    };
    !node.override_sql
        && node.branches.iter().any(|branch| !branch.join.trim().is_empty())
        && column.hash.is_none()
        && !column.settings.iter().any(is_filled_otherwise)
        && column
            .sources
            .iter()
            .all(|it| it.transform.is_empty() && it.references.iter().all(|to| is_placeholder(&to.0)))
}

/// Whether nothing in the node stops a run from adding the rows that the last one did.
fn appends_blindly(node: &Node) -> bool {
    let keeps_rows = match node.config.get("truncateBefore") {
        Some(truncates) => *truncates == false,
        None => is_in(KEEPS_ROWS, &node.node_type),
    };
    let clears_rows = node
        .config_text("preSQL")
        .is_some_and(|sql| scan::tokens(sql).iter().any(|token| token.is_keyword("DELETE TRUNCATE")));
    // An incremental load looks at its own table to see what is new.
    let reads_itself = node
        .branches
        .iter()
        .flat_map(|branch| scan::tables(&branch.join, &scan::tokens(&branch.join)))
        .any(|table| table.call.is_none_or(|call| [call.location, call.name].join(".") == node.label()));
    keeps_rows
        && !node.is_view()
        && !node.is_dynamic_table()
        && !node.override_sql
        && !node.columns.iter().any(|column| column.is_key)
        && !clears_rows
        && !reads_itself
}

/// The filter for what is new may be in an earlier node.
fn is_read_from_above(graph: &Graph, at: NodeAt, unlinked: &Unlinked) -> bool {
    unlinked.get(&at).is_some_and(|readers| graph.above(&[at]).iter().any(|above| readers.contains(above)))
}

//! Which node a table name means.

use crate::{
    coalesce::Node,
    error::Result,
    lineage::{Graph, NodeAt},
    names::{self, Named},
    sql::{
        name::Quoted,
        template::{Reference, Template},
    },
    text::some_of,
};

/// The database part of the name that stands for a `ref()` while the SQL is parsed.
pub const REF: &str = "ref()";

pub struct Tables<'a> {
    pub graph: &'a Graph,
    pub place: &'a str,
    /// The nodes that the caller said the SQL is about.
    pub preferred: &'a [NodeAt],
}

/// The name of the node's table or view in the warehouse.
pub fn object_name(node: &Node) -> &str {
    node.table.as_deref().filter(|_| node.is_source()).unwrap_or(&node.name)
}

impl Tables<'_> {
    /// With a name that the parser takes in place of each `ref()`.
    pub fn without_references(&self, sql: &str) -> Result<String> {
        Template::parse(sql)?.render(|reference| {
            let (location, name) = match (self.graph.referred_to(reference, self.place), reference) {
                (Ok(node), _) => (node.location.as_str(), node.name.as_str()),
                (Err(_), Reference::Node { location, name }) => (location.unwrap_or_default(), name),
                (Err(error), Reference::This) => return Err(error),
            };
            Ok(format!(" {}.{}.{} ", Quoted(REF), Quoted(location), Quoted(name)))
        })
    }

    /// `parts` are stored names. The error is a question.
    pub fn find(&self, parts: &[String]) -> Result<NodeAt, String> {
        let (graph, written) = (self.graph, parts.join("."));
        let [qualifiers @ .., table] = parts else { return Err("Which node is meant in FROM?".to_owned()) };
        if let [marker, location] = qualifiers
            && marker == REF
        {
            let label = if location.is_empty() { table.clone() } else { format!("{location}.{table}") };
            return graph.pick_at(&label, self.place).map_err(|_| {
                let named = graph.pick(table, self.place).map(|node| format!("Is it {}?", node.label()));
                format!("Which node is the ref() to {label}? {}", named.unwrap_or_else(|why| why.message))
            });
        }
        let is_alike =
            |node: &Node| [object_name(node), &node.name].iter().any(|name| name.eq_ignore_ascii_case(table));
        let alike: Vec<NodeAt> = (0..graph.nodes.len()).filter(|at| is_alike(&graph.nodes[*at])).collect();
        let is_there = |node: &Node, same: fn(&str, &str) -> bool| match qualifiers {
            [] => true,
            [schema] => same(&node.schema, schema) || same(&node.location, schema),
            // With no mapping there is only the location to go by.
            [_, schema] if node.database.is_empty() => same(&node.location, schema),
            [database, schema] => {
                same(&node.database, database) && same(&node.schema, if schema.is_empty() { "PUBLIC" } else { schema })
            }
            _ => false,
        };
        let fitting = |same: fn(&str, &str) -> bool| -> Vec<NodeAt> {
            // A full name is the warehouse's, in which a source goes by its table.
            let is_called = |node: &Node| same(object_name(node), table) || parts.len() < 3 && same(&node.name, table);
            alike
                .iter()
                .copied()
                .filter(|at| is_called(&graph.nodes[*at]) && is_there(&graph.nodes[*at], same))
                .collect()
        };
        let fit = Some(fitting(|a, b| a == b)).filter(|fit| !fit.is_empty());
        let fit = fit.unwrap_or_else(|| fitting(str::eq_ignore_ascii_case));
        let candidates = if fit.is_empty() { &alike } else { &fit };
        let chosen: Vec<_> = candidates.iter().filter(|at| self.preferred.contains(at)).collect();
        let describe = |at: &NodeAt| {
            let node = &graph.nodes[*at];
            node.table_name().map_or(node.label(), |table| format!("{} ({})", node.label(), table.readable()))
        };
        let (choices, how) = (some_of(candidates.iter().map(describe), 6), "Name it in `sources`, or write ref().");
        match (&fit[..], &chosen[..]) {
            ([only], _) | (_, &[only]) => Ok(*only),
            ([_, ..], _) => Err(format!("Which node is {written}: {choices}? {how}")),
            ([], _) if !alike.is_empty() => {
                Err(format!("No node in {} is at {written}. Is it one of these: {choices}? {how}", self.place))
            }
            ([], _) => {
                let nearest = names::pick(&format!("node in {}", self.place), table, &graph.nodes);
                Err(format!(
                    "Which node is the table {written}? {} Correct the SQL, or first add the table as a source in Coalesce.",
                    nearest.err().map(|error| error.message).unwrap_or_default()
                ))
            }
        }
    }
}

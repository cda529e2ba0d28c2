//! A table or view that the run could not find.

use std::collections::HashSet;

use super::{Finding, inquiry::Inquiry, nearest::nearest};
use crate::{
    error::{ErrorKind, Result},
    lineage::{Graph, NodeAt},
    snowflake::{
        MAX_ROWS,
        catalog::{self, Match},
    },
    sql::name::{self, TableName},
    text::counted,
};

/// The node whose table a message means by one, two or three parts. `likely` ones are tried first.
pub fn node_called(graph: &Graph, subject: &str, likely: &[NodeAt]) -> Option<NodeAt> {
    let parts: Vec<String> = name::split(subject).into_iter().rev().map(name::stored).collect();
    let is_meant = |at: &NodeAt| {
        let table = graph.nodes[*at].table_name();
        table.is_some_and(|table| {
            [table.name, table.schema, table.database]
                .iter()
                .zip(&parts)
                .all(|(own, part)| own.eq_ignore_ascii_case(part))
        })
    };
    likely.iter().copied().find(is_meant).or_else(|| (0..graph.nodes.len()).find(|at| parts.len() >= 3 && is_meant(at)))
}

/// Never confirmed: the reader's role is not the pipeline's, and Snowflake hides what a role may not see.
pub async fn search(inquiry: &Inquiry<'_>, subject: &str, finding: &mut Finding) -> Result<()> {
    let (graph, node) = (inquiry.graph, node_called(inquiry.graph, subject, &inquiry.tables_read()));
    let table = match (node.and_then(|at| graph.nodes[at].table_name()), &name::split(subject)[..]) {
        (Some(table), _) => table,
        (None, [database, schema, name]) => {
            TableName { database: name::stored(database), schema: name::stored(schema), name: name::stored(name) }
        }
        _ => {
            return Err(ErrorKind::NotFound.because(format!(
                "{subject} is no node's table and names no database, so there is nowhere to look for it."
            )));
        }
    };
    finding.trace.origins.extend(node.map(|at| inquiry.label(at)));
    let reader = node
        .and_then(|missing| inquiry.with_views_above().into_iter().find(|at| graph.parents(*at).contains(&missing)));
    finding.trace.raised_in = reader.map(|at| inquiry.label(graph.owner(at)));
    let statement = catalog::tables_statement(&table.database, &Match::Name(table.schema.clone()), &Match::Any);
    let probe = inquiry.probe_for(statement, MAX_ROWS).await?;
    let (names, shown): (Vec<String>, _) = (
        catalog::tables_of(&probe.result, &table.database).into_iter().map(|found| found.name.name).collect(),
        table.readable(),
    );
    if names.contains(&table.name) {
        finding.evidence.push(probe.evidence(format!("{shown} exists now, and the reader's role can see it.")));
        finding.fix = Some(format!(
            "{shown} exists, so either it was made after the run, or the run's role lacks a grant on it. Replacing a table drops its grants: check them, then rerun."
        ));
        return Ok(());
    }
    if probe.result.truncated {
        let why = format!("Its schema has over {MAX_ROWS} tables. Look for {shown} with describe_table.");
        return Err(ErrorKind::TooLarge.because(why));
    }
    if names.is_empty() {
        return Err(ErrorKind::NotFound
            .because(format!("The reader's role cannot list the schema of {shown}, so nothing follows about it.")));
    }
    let of_other_nodes: HashSet<String> = (graph.nodes.iter().filter_map(|node| node.table_name()))
        .filter(|known| known.database == table.database && known.schema == table.schema)
        .map(|known| known.name)
        .collect();
    let renamed = nearest(&table.name, names.iter().filter(|name| !of_other_nodes.contains(*name)));
    let hint = renamed.map(|name| format!("; the nearest name is {name}")).unwrap_or_default();
    finding.evidence.push(probe.evidence(format!(
        "{shown} is not among the {} that the reader's role sees in its schema{hint}.",
        counted(names.len(), "table")
    )));
    let remedy = match node.map(|at| (inquiry.label(at), graph.nodes[at].is_source())) {
        Some((source, true)) => {
            format!("Have its loader restore it (UNDROP TABLE may), or point the source node {source} at its new name.")
        }
        Some((built, false)) => format!("Deploy {built} again to recreate it, or UNDROP it, and rerun from there."),
        None => "No node builds it: restore it, or change the SQL that names it.".to_owned(),
    };
    finding.fix = Some(format!("{remedy} If it does exist, grant it to the run's role."));
    finding.trace.because =
        Some(format!("{shown} is missing, or hidden from both the run's role and the reader's{hint}"));
    finding.trace.nearest_name = renamed.cloned();
    Ok(())
}

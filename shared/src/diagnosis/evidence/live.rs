//! The tables as the warehouse has them, which may differ from their nodes.

use std::collections::HashMap;

use futures::future::join_all;

use super::{
    Evidence,
    inquiry::{Inquiry, Probe},
};
use crate::{
    error::Result,
    lineage::{ColumnAt, Graph, NodeAt},
    snowflake::{
        MAX_ROWS,
        catalog::{self, TableColumn},
    },
    sql::name::TableName,
};

const MAX_DATABASES: usize = 3;

/// The columns of some nodes' tables in the warehouse. A table that the reader cannot see is absent.
#[derive(Default)]
pub struct Live {
    tables: HashMap<NodeAt, (Vec<TableColumn>, usize)>,
    probes: Vec<Probe>,
}

impl Live {
    /// One statement for each database. It is an error only if none of them could be read.
    pub async fn read(inquiry: &Inquiry<'_>, nodes: &[NodeAt]) -> Result<Self> {
        let (graph, mut databases) = (inquiry.graph, Vec::<Vec<(TableName, NodeAt)>>::new());
        for &at in nodes.iter().filter(|at| !graph.is_part(**at)) {
            let Some(table) = graph.nodes[at].table_name() else { continue };
            match databases.iter_mut().find(|tables| tables[0].0.database == table.database) {
                Some(tables) => tables.push((table, at)),
                None => databases.push(vec![(table, at)]),
            }
        }
        databases.truncate(MAX_DATABASES);
        let statement = |tables: &[(TableName, NodeAt)]| {
            catalog::columns_statement(&tables.iter().map(|(table, _)| table).collect::<Vec<_>>())
        };
        let answers = join_all(databases.iter().map(|tables| inquiry.probe_for(statement(tables), MAX_ROWS))).await;
        if let Some(Err(error)) = answers.first().filter(|_| answers.iter().all(Result::is_err)) {
            return Err(error.clone());
        }
        let mut live = Self::default();
        for (tables, answer) in databases.iter().zip(answers) {
            // A list that was cut would make columns look missing.
            let Some(probe) = answer.ok().filter(|probe| !probe.result.truncated) else { continue };
            for (table, at) in tables {
                let columns = catalog::columns_of(&probe.result, table);
                if !columns.is_empty() {
                    live.tables.insert(*at, (columns, live.probes.len()));
                }
            }
            live.probes.push(probe);
        }
        Ok(live)
    }

    pub fn columns(&self, node: NodeAt) -> Option<&[TableColumn]> {
        Some(&self.tables.get(&node)?.0)
    }

    pub fn column(&self, graph: &Graph, at: ColumnAt) -> Option<&TableColumn> {
        self.columns(at.node)?.iter().find(|live| live.name.eq_ignore_ascii_case(&graph.column(at).name))
    }

    pub fn evidence(&self, node: NodeAt, finding: String) -> Option<Evidence> {
        Some(self.probes[self.tables.get(&node)?.1].evidence(finding))
    }
}

//! What every search for evidence needs: running a probe, storing it, and the nodes whose SQL ran.

use std::{collections::HashSet, time::Duration};

use serde_json::Value;

use super::{Evidence, Finding, Lead, inline};
use crate::{
    causes::classify,
    context::Context,
    error::{Error, ErrorKind, Result},
    lineage::{ColumnAt, Graph, NodeAt},
    names::Named,
    runs::Scrubber,
    snowflake::{QueryReport, Rows},
    sql::{name::TableName, rule::Fault, statement::Statement},
    store::{Outcome, ResultId},
    text::{clip, counted, one_line, some_of},
};

pub const SAMPLE_ROWS: usize = 5;
/// For all the probes of one diagnosis.
const TIME_ALLOWED: Duration = Duration::from_secs(600);

pub struct Inquiry<'a> {
    pub cx: &'a Context,
    pub graph: &'a Graph,
    /// The node that failed.
    pub node: NodeAt,
    pub scrubber: &'a Scrubber,
}

/// A statement that ran, and the citation of its stored result.
#[derive(Clone)]
pub struct Probe {
    sql: String,
    pub result: Rows,
    cite: Option<String>,
}

impl Probe {
    pub fn evidence(&self, finding: String) -> Evidence {
        Evidence { finding, cite: self.cite.clone(), sql: self.sql.clone(), columns: Vec::new(), rows: Vec::new() }
    }

    /// With the first `width` columns of its rows.
    pub fn sample(&self, finding: String, width: usize) -> Evidence {
        Evidence {
            columns: self.result.columns.iter().take(width).map(|column| column.name.clone()).collect(),
            rows: self.result.rows.iter().map(|row| row.iter().take(width).cloned().collect()).collect(),
            ..self.evidence(finding)
        }
    }

    /// The first row, from the column `start` on, as `count` whole numbers. COUNT_IF over no rows is NULL.
    pub fn numbers(&self, start: usize, count: usize) -> Result<Vec<u64>> {
        let number =
            |cell: &Value| if cell.is_null() { Some(0) } else { cell.as_str()?.split('.').next()?.parse().ok() };
        let numbers =
            self.result.rows.first().and_then(|row| row.get(start..start + count)?.iter().map(number).collect());
        numbers.ok_or_else(|| ErrorKind::BadReply.because("Snowflake's answer was not the counts that were asked for."))
    }
}

impl Inquiry<'_> {
    pub fn label(&self, node: NodeAt) -> String {
        self.graph.nodes[node].label()
    }

    pub fn table(&self, node: NodeAt) -> Result<TableName> {
        self.graph.nodes[node].table_name().ok_or_else(|| {
            ErrorKind::NotFound.because(format!("{} is not mapped to a database and schema.", self.label(node)))
        })
    }

    /// A column's label, or else the join or filter of `node`.
    pub fn place(&self, node: NodeAt, column: Option<ColumnAt>) -> String {
        column.map_or_else(|| format!("the join or filter of {}", self.label(node)), |at| self.graph.column_label(at))
    }

    pub async fn probe(&self, sql: &str) -> Result<Probe> {
        self.probe_for(Ok(Statement::new(sql)?), SAMPLE_ROWS).await
    }

    /// A probe that reads a view can fail as the run did. It is then sent once more, with the views written out
    /// so that they give NULL there. That makes it unfit for counting NULLs.
    pub async fn probe_leniently(&self, statement: Result<Statement>, sought: Fault) -> Result<Probe> {
        let first = self.probe_for(statement.clone(), SAMPLE_ROWS).await;
        let Some(raised) = first.as_ref().err().and_then(fault_in).filter(|_| sought != Fault::Null) else {
            return first;
        };
        let lenient = inline::runnable(self.graph, &self.with_views_above(), &[raised, sought], statement?);
        match lenient {
            Ok(lenient) => self.send(lenient, SAMPLE_ROWS).await.or(first),
            Err(_) => first,
        }
    }

    pub async fn probe_for(&self, statement: Result<Statement>, max_rows: usize) -> Result<Probe> {
        self.send(inline::runnable(self.graph, &[], &[], statement?)?, max_rows).await
    }

    async fn send(&self, statement: Statement, max_rows: usize) -> Result<Probe> {
        let (cx, statement) = (self.cx, statement.yielding_its_list());
        let out_of_time = |_| {
            ErrorKind::OutOfTime.because(format!(
                "A diagnosis may query for {} minutes. The statement was cancelled.",
                TIME_ALLOWED.as_secs() / 60
            ))
        };
        let answer = tokio::time::timeout_at(
            cx.started + TIME_ALLOWED,
            cx.within(0.9, cx.snowflake.query(&statement, max_rows)),
        )
        .await;
        let mut result = answer
            .map_err(out_of_time)?
            .map_err(|error| error.kind.because(clip(&one_line(&self.scrubber.text(&error.message)), 400)))?;
        for cell in result.rows.iter_mut().flatten() {
            if let Value::String(text) = cell {
                *text = self.scrubber.text(text);
            }
        }
        // The same in a replay, which then finds its evidence stored already.
        let id = ResultId::derived(&[cx
            .journal
            .request_id(&format!("{:?}", (statement.sql(), statement.values())))
            .as_bytes()]);
        let outcome = Outcome::complete(&QueryReport::new(&statement, result.clone()))?;
        let saved = cx.in_time(async { cx.store()?.finish(&id, "query", &outcome).await }).await;
        Ok(Probe { sql: statement.sql().to_owned(), result, cite: saved.ok().map(|_| id.cite()) })
    }

    /// The failed node and the views that it reads through, nearest first. Their SQL is all that ran.
    pub fn with_views_above(&self) -> Vec<NodeAt> {
        let (mut found, mut seen, mut next) = (vec![self.node], HashSet::from([self.node]), 0);
        while let Some(&at) = found.get(next) {
            let parents = self.graph.parents(at).iter();
            found.extend(parents.filter(|parent| self.graph.nodes[**parent].is_view() && seen.insert(**parent)));
            next += 1;
        }
        found
    }

    /// Whether a part among those views has a filter that no probe can apply.
    pub fn has_loose_parts(&self) -> bool {
        let parts: Vec<_> = self.with_views_above().into_iter().filter(|at| self.graph.is_part(*at)).collect();
        self.graph.trace(|tracer| parts.iter().any(|at| tracer.branches(*at).iter().any(|branch| !branch.is_exact())))
    }

    /// Those nodes and everything that they read directly.
    pub fn tables_read(&self) -> Vec<NodeAt> {
        let (computed, mut seen) = (self.with_views_above(), HashSet::new());
        computed
            .iter()
            .chain(computed.iter().flat_map(|at| self.graph.parents(*at)))
            .copied()
            .filter(|at| seen.insert(*at))
            .collect()
    }

    /// Follows `columns` to their sources, and says where the trail is lost.
    pub fn find_origins(&self, columns: &[ColumnAt], finding: &mut Finding) {
        const SHOWN: usize = 12;
        let (mut origins, unresolved) = self.graph.trace(|tracer| tracer.origins(columns));
        if !unresolved.is_empty() {
            finding.gaps.add(format!("Where {} comes from", some_of(unresolved, 3)), "Its lineage is unresolved.");
        }
        if origins.len() > SHOWN {
            finding.gaps.add(
                format!("{} of the column's {}", origins.len() - SHOWN, counted(origins.len(), "origin")),
                "get_lineage lists them all.",
            );
            origins.truncate(SHOWN);
        }
        finding.trace.origins = origins;
    }
}

/// The fault that a probe ran into, if a value made it fail.
pub fn fault_in(error: &Error) -> Option<Fault> {
    match Lead::of_error(&classify(&error.message, None), &error.message)? {
        Lead::Value { fault, .. } => Some(fault),
        _ => None,
    }
}

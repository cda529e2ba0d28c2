//! The rows behind a failed test, as the table is now.

use sqlparser::ast::{Expr, SelectItem, SetExpr};

use super::{
    Finding, duplicate_key,
    inquiry::{Inquiry, SAMPLE_ROWS},
    sample_keys, values,
};
use crate::{
    error::{ErrorKind, Result},
    sql::{parse, tree},
    text::counted,
};

pub async fn search(inquiry: &Inquiry<'_>, name: &str, sql: Option<&str>, finding: &mut Finding) -> Result<()> {
    let column_test = name
        .rsplit_once(": ")
        .and_then(|(column, test)| Some((inquiry.graph.column_named(inquiry.node, column)?, test.to_lowercase())));
    if let Some((column, _)) = &column_test {
        finding.trace.column = Some(inquiry.graph.column(*column).name.clone());
        inquiry.find_origins(&[*column], finding);
    }
    // A node test may have any name, such as "AMOUNT: not null when paid", and is run as it was written.
    match column_test.as_ref().map(|(column, test)| (*column, test.replace([' ', '_'], ""))) {
        Some((column, test)) if tree::is_in("null hasnull notnull", &test) => {
            values::nulls_in_table(inquiry, column, finding).await?
        }
        Some((column, test)) if tree::is_in("unique distinct isdistinct", &test) => {
            duplicate_key::in_table(inquiry, column, finding).await?
        }
        _ => rerun(inquiry, sql, finding).await?,
    }
    if finding.trace.bad_rows.is_none() {
        let why = "None are there now. The data may have changed since, or the reader's role may see other rows.";
        finding.gaps.add(format!("The rows behind {name} on {}", inquiry.graph.nodes[inquiry.node].name), why);
    }
    Ok(())
}

/// A test's query, and the names of its columns; none of them if it has a `*`.
/// Coalesce may wrap a test as `SELECT 1 WHERE EXISTS (…)`, and that or a LIMIT would spoil the count.
fn offending_rows(sql: &str) -> Option<(String, Option<Vec<String>>)> {
    let mut query = parse::query(sql).ok()?;
    if let SetExpr::Select(select) = &*query.body
        && select.from.is_empty()
        && query.with.is_none()
        && let Some(Expr::Exists { subquery, negated: false }) = &select.selection
    {
        query = (**subquery).clone();
    }
    if query.order_by.is_none() {
        query.limit_clause = None;
    }
    let name = |item: &SelectItem| match item {
        SelectItem::ExprWithAlias { alias, .. } => Some(tree::stored(alias)),
        SelectItem::UnnamedExpr(expr) => Some(tree::as_column(expr).unwrap_or_default().1),
        _ => None,
    };
    let names = query.body.as_select().map_or(Some(Vec::new()), |select| select.projection.iter().map(name).collect());
    Some((query.to_string(), names))
}

/// A test's own columns may be anything, so only a count and the node's key leave the warehouse.
async fn rerun(inquiry: &Inquiry<'_>, sql: Option<&str>, finding: &mut Finding) -> Result<()> {
    let rows = sql.and_then(|sql| parse::with_room(|| offending_rows(sql)));
    let (rows, selected) = rows.ok_or_else(|| {
        ErrorKind::BadInput.because("The test's SQL is missing, holds a secret, or is not one query.")
    })?;
    let probe = inquiry.probe(&format!("SELECT COUNT(*) AS FOUND FROM ({rows})")).await?;
    let count = probe.numbers(0, 1)?[0];
    finding.evidence.push(probe.evidence(format!("The test finds {} now.", counted(count, "row"))));
    if count == 0 {
        return Ok(());
    }
    (finding.trace.bad_rows, finding.confirmed) = (Some(count), true);
    finding.trace.because = Some(format!("its test finds {}", counted(count, "row")));
    let keys = inquiry.graph.trace(|tracer| sample_keys::of(tracer, inquiry.node, "FOUND", None));
    if !keys.is_empty() && selected.is_none_or(|names| keys.iter().all(|(key, _)| names.contains(key))) {
        let keys: Vec<_> = keys.into_iter().map(|(_, sql)| sql).collect();
        let sql = format!("SELECT {} FROM ({rows}) FOUND ORDER BY 1 LIMIT {SAMPLE_ROWS}", keys.join(", "));
        if let Some(sample) = finding.gaps.keep("Examples of the test's rows", inquiry.probe(&sql).await) {
            finding.evidence.push(sample.sample("The keys of some of them.".to_owned(), keys.len()));
        }
    }
    Ok(())
}

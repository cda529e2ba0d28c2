//! The rows that differ between two tables or two queries.

use maud::{Markup, html};
use serde::Deserialize;
use serde_json::Value;

use super::{one_sided_columns, totals};
use crate::{
    pages::{
        charts,
        fields::Unshown,
        parts::{self, Tone, heads, section, table},
    },
    text::counted,
};

pub fn view(fields: &mut Unshown) -> Markup {
    #[derive(Deserialize)]
    struct Changes {
        column: String,
        changed: u64,
    }
    let counts = ["added", "removed", "changed"].map(|field| fields.0.get(field).and_then(Value::as_u64));
    // It is for a caller who repeats the check.
    fields.take::<u64>("next_offset");
    let grid = fields.grid();
    let mut columns = fields.list::<Changes>("columns");
    columns.sort_by_key(|column| std::cmp::Reverse(column.changed));
    let (changed, unchanged) = columns.split_at(columns.partition_point(|column| column.changed > 0));
    let most = counts[2].unwrap_or(0);
    let column = |Changes { column, changed }: &Changes| {
        html! { tr { td.name { (column) } td.count { (parts::number(*changed)) } td.chart { (charts::bar(*changed, most)) } } }
    };
    let by_column = html! {
        @if !changed.is_empty() {
            (table(html! { th { "Column" } th.count { "Rows changed" } th { "Share of the changed rows" } }, changed.iter().map(column)))
        }
        @if !unchanged.is_empty() {
            @let names: Vec<_> = unchanged.iter().map(|column| column.column.clone()).collect();
            (parts::folded(&format!("{} with no change in the matched rows", counted(names.len(), "column")), parts::names(&names)))
        }
    };
    html! {
        (totals(fields))
        (key_problems(fields))
        (one_sided_columns(fields))
        @if !columns.is_empty() { (section("By column", by_column)) }
        (differing_rows(fields, counts.into_iter().flatten().sum()))
        @if let Some(grid) = grid { (section("Rows that differ", grid)) }
    }
}

fn key_problems(fields: &mut Unshown) -> Markup {
    #[derive(Deserialize)]
    struct Problem {
        side: String,
        null_keys: u64,
        duplicate_keys: u64,
        duplicate_rows: u64,
        #[serde(default)]
        examples: Vec<Vec<Value>>,
    }
    html! {
        @for problem in fields.list::<Problem>("key_problems") {
            p.panel.unsure {
                strong { "The key does not identify every row in " (problem.side) ". " }
                @if problem.null_keys > 0 { "It is NULL in " (counted(problem.null_keys, "row")) ". " }
                @if problem.duplicate_keys > 0 {
                    (counted(problem.duplicate_rows, "row")) " share " (counted(problem.duplicate_keys, "key")) ". "
                }
                @if !problem.examples.is_empty() {
                    "For example: " span.names { @for key in &problem.examples { code { (parts::cells(key)) } " " } }
                }
            }
        }
    }
}

fn differing_rows(fields: &mut Unshown, total: u64) -> Markup {
    #[derive(Deserialize)]
    struct Row {
        change: String,
        key: Vec<Value>,
        #[serde(default)]
        values: Vec<Cell>,
    }
    #[derive(Deserialize)]
    struct Cell {
        column: String,
        #[serde(default)]
        base: Value,
        #[serde(default)]
        current: Value,
    }
    let rows = fields.list::<Row>("differing_rows");
    let row = |row: &Row| {
        let span = row.values.len().max(1);
        let lead = html! {
            td rowspan=(span) { (parts::badge(Tone::Plain, &parts::words(&row.change))) }
            td rowspan=(span) { (parts::cells(&row.key)) }
        };
        // A side that lacks the row has no value, which is not NULL.
        let side = |value: &Value, absent_when: &str| {
            html! { td { @if row.change == absent_when { span.muted { "no row" } } @else { (parts::cell(value)) } } }
        };
        html! {
            @if row.values.is_empty() { tr { (lead) td colspan="3" {} } }
            @for (at, cell) in row.values.iter().enumerate() {
                tr.second[at > 0] {
                    @if at == 0 { (lead) }
                    td.name { (cell.column) } (side(&cell.base, "added")) (side(&cell.current, "removed"))
                }
            }
        }
    };
    let body = html! {
        .compact { (table(heads(["Change", "Key", "Column", "Base", "Current"]), rows.iter().map(row))) }
        @if (rows.len() as u64) < total {
            p.panel.unsure { "These are " (rows.len()) " of the " (parts::number(total)) " rows that differ." }
        }
    };
    html! { @if !rows.is_empty() { (section("Rows that differ", body)) } }
}

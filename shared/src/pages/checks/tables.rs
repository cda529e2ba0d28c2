//! The checks that cover many tables: row counts, and columns with their types.

use maud::{Markup, html};
use serde::Deserialize;

use super::{pair, pair_heads};
use crate::pages::{
    fields::Unshown,
    parts::{self, Tone, heads, section, table, worst_first},
};

#[derive(Deserialize)]
struct Compared {
    table: String,
    verdict: String,
    base: Option<u64>,
    current: Option<u64>,
}

pub fn row_counts(fields: &mut Unshown) -> Markup {
    let tables = worst_first(fields.list::<Compared>("tables"), |table| &table.verdict);
    let row = |Compared { table, verdict, base, current }: &Compared| {
        let most = base.max(current).unwrap_or(0);
        html! { tr { td.name { (table) } td { (parts::verdict(verdict)) } (pair(*base, *current, most)) } }
    };
    html! { @if !tables.is_empty() { (table(html! { (heads(["Table", "Verdict"])) (pair_heads()) }, tables.iter().map(row))) } }
}

pub fn schema(fields: &mut Unshown) -> Markup {
    #[derive(Deserialize)]
    struct Change {
        table: String,
        column: String,
        change: String,
        base: Option<String>,
        current: Option<String>,
    }
    let (changes, tables) = (fields.list::<Change>("changes"), fields.list::<Compared>("tables"));
    let change = |change: &Change| {
        html! {
            tr {
                td.name { (change.table) } td.name { (change.column) }
                td { (parts::badge(Tone::Bad, &parts::words(&change.change))) }
                @for side in [&change.base, &change.current] {
                    td.name { @match side { Some(data_type) => (data_type), None => span.muted { "—" } } }
                }
            }
        }
    };
    let tables = worst_first(tables, |table| &table.verdict);
    let compared = |one: &Compared| html! { tr { td.name { (one.table) } td { (parts::verdict(&one.verdict)) } } };
    html! {
        @if !changes.is_empty() {
            (section("Changes", table(heads(["Table", "Column", "Change", "Base", "Current"]), changes.iter().map(change))))
        }
        @if !tables.is_empty() { (section("Tables", table(heads(["Table", "Verdict"]), tables.iter().map(compared)))) }
    }
}

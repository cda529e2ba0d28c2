//! The checks, as tables and charts.

mod distributions;
mod profile;
mod rows;
mod tables;

use maud::{Markup, html};

use super::{
    Place, changes, charts,
    fields::Unshown,
    parts::{self, Tone},
    result::View,
};

pub fn view(place: &Place, tool: &str, mut fields: Unshown) -> View {
    fields.text("check");
    let labels = [
        ("base", "Base"),
        ("current", "Current"),
        ("table", "Table"),
        ("column", "Column"),
        ("filter", "Only rows where"),
    ];
    let mut facts: Vec<Markup> =
        labels.iter().filter_map(|(field, label)| Some(html! { (label) " " b { (fields.text(field)?) } })).collect();
    let key = fields.list::<String>("primary_key");
    facts.extend((!key.is_empty()).then(|| html! { "Key " b { (key.join(", ")) } }));
    let (title, figures) = match tool {
        "row_count_diff" => ("Row counts", tables::row_counts(&mut fields)),
        "schema_diff" => ("Columns and types", tables::schema(&mut fields)),
        "profile_diff" => ("Column profiles", profile::view(&mut fields)),
        "value_diff" => ("Values, row by row", rows::view(&mut fields)),
        "query_diff" => ("Query results", rows::view(&mut fields)),
        "top_k_diff" => ("Most frequent values", distributions::top_values(&mut fields)),
        "histogram_diff" => ("Distribution", distributions::histogram(&mut fields)),
        "validate_change" => ("Validation of a change", changes::validation(place, &mut fields)),
        "compare_nodes" => ("Node definitions", changes::definitions(place, &mut fields)),
        _ => ("", html! {}),
    };
    let view = View::plain(tool, html! { (figures) (fields.section("Details", place)) });
    View { title: if title.is_empty() { view.title } else { title.to_owned() }, facts, ..view }
}

/// Those counts that the check has. One that is null was not counted.
fn totals(fields: &mut Unshown) -> Markup {
    let counts = [
        ("base_rows", "Rows in base", false),
        ("current_rows", "Rows in current", false),
        ("base_nulls", "NULLs in base", false),
        ("current_nulls", "NULLs in current", false),
        ("distinct_values", "Distinct values", false),
        ("differing_values", "Values whose count differs", true),
        ("added", "Added", true),
        ("removed", "Removed", true),
        ("changed", "Changed", true),
    ];
    parts::tiles(counts.into_iter().filter_map(|(field, label, is_difference)| {
        let count = fields.take::<Option<u64>>(field)?;
        let tone = match count {
            None => Tone::Unsure,
            Some(1..) if is_difference => Tone::Bad,
            Some(_) => Tone::Plain,
        };
        Some((label, parts::count(count), tone))
    }))
}

fn one_sided_columns(fields: &mut Unshown) -> Markup {
    html! {
        @for side in ["base", "current"] {
            @let names = fields.list::<String>(&format!("only_in_{side}"));
            @if !names.is_empty() { p.panel.unsure { "Only in " (side) ", so not compared: " (parts::names(&names)) } }
        }
    }
}

/// The cells that set two counts side by side.
fn pair(base: Option<u64>, current: Option<u64>, most: u64) -> Markup {
    html! {
        td.count { (parts::count(base)) }
        td.count { (parts::count(current)) }
        td.count {
            @match base.zip(current) {
                Some((base, current)) if base == current => span.muted { "0" },
                Some((base, current)) => b { (if current > base { "+" } else { "−" }) (parts::number(base.abs_diff(current))) },
                None => {},
            }
        }
        td.chart { (charts::paired_bars(base, current, most)) }
    }
}

fn pair_heads() -> Markup {
    html! { th.count { "Base" } th.count { "Current" } th.count { "Change" } th { (charts::legend()) } }
}

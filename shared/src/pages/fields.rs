//! Any result's fields as HTML. A view takes those that it knows and the rest are shown here, so none is dropped.

use maud::{Markup, html};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Place, parts};
use crate::{
    error::NotChecked,
    store::ResultId,
    tools::registry::{Fields, field_names, is_sql},
};

/// A record with longer values does not sit well in a table.
const CELL_BYTES: usize = 300;
/// A flat record this short is shown on one line.
const LINE_BYTES: usize = 140;

/// The fields that the page has not shown yet.
#[derive(Default, serde::Deserialize)]
#[serde(transparent)]
pub struct Unshown(pub Fields);

impl Unshown {
    /// A field of another shape stays, to be shown plainly.
    pub fn take<T: DeserializeOwned>(&mut self, name: &str) -> Option<T> {
        let taken = T::deserialize(self.0.get(name)?).ok()?;
        self.0.shift_remove(name);
        Some(taken)
    }

    pub fn text(&mut self, name: &str) -> Option<String> {
        self.take(name)
    }

    pub fn list<T: DeserializeOwned>(&mut self, name: &str) -> Vec<T> {
        self.take(name).unwrap_or_default()
    }

    /// `columns` and `rows` as one table.
    pub fn grid(&mut self) -> Option<Markup> {
        self.0.get("columns").filter(|columns| columns.is_array())?;
        let (rows, columns) = (self.take::<Vec<Vec<Value>>>("rows")?, self.list::<Value>("columns"));
        let heads = html! {
            @for column in &columns {
                th.name {
                    (column.get("name").unwrap_or(column).as_str().unwrap_or_default())
                    @if let Some(data_type) = column["type"].as_str() { small { (data_type) } }
                }
            }
        };
        let row = |row: &Vec<Value>| html! { tr { @for value in row { td { (parts::cell(value)) } } } };
        Some(html! {
            (parts::table(heads, rows.iter().map(row)))
            @if rows.is_empty() { p.muted { "No rows." } }
            @if self.take("truncated") == Some(true) { p.panel.unsure { "There are more rows than were kept." } }
        })
    }

    /// Short fields as one list, then the others under headings.
    pub fn show(mut self, place: &Place) -> Markup {
        let (gaps, grid) = (self.list::<NotChecked>("not_checked"), self.grid());
        let (lines, blocks): (Vec<_>, Vec<_>) = self.0.into_iter().partition(|(name, value)| is_line(name, value));
        html! {
            (parts::gaps(&gaps))
            @if let Some(grid) = grid { (grid) }
            @if !lines.is_empty() {
                dl.facts { @for (name, value) in &lines { dt { (label(name)) } dd { (line(place, name, value)) } } }
            }
            @for (name, value) in blocks { .block { h3 { (label(&name)) } (block(place, &name, value)) } }
        }
    }

    /// The same as a section of the page, unless nothing is left.
    pub fn section(self, title: &str, place: &Place) -> Markup {
        html! { @if !self.0.is_empty() { (parts::section(title, html! { .card { (self.show(place)) } })) } }
    }
}

fn label(name: &str) -> String {
    if name == "cite" { "Evidence".to_owned() } else { parts::words(name) }
}

fn is_line(name: &str, value: &Value) -> bool {
    match value {
        Value::String(text) => !text.contains('\n') && !is_sql(name),
        Value::Array(items) => items.iter().all(|item| !item.is_array() && !item.is_object()),
        Value::Object(fields) => {
            let is_short = |(name, value): (&String, &Value)| !value.is_object() && is_line(name, value);
            fields.iter().all(is_short) && value.to_string().len() <= LINE_BYTES
        }
        _ => true,
    }
}

/// A link to the result that `marker` cites.
pub fn citation(place: &Place, marker: &str, text: &str) -> Option<Markup> {
    Some(html! { a.open href=(place.link_to(&marker.parse::<ResultId>().ok()?)) { (text) } })
}

fn line(place: &Place, name: &str, value: &Value) -> Markup {
    let special = |text: &str| match name {
        "cite" | "result_id" => citation(place, text, "Open"),
        "verdict" => Some(parts::verdict(text)),
        "link" => parts::web_address(text).map(|url| html! { a href=(url) rel="noreferrer" { (text) } }),
        _ => text.parse().ok().map(|at| html! { time title=(text) { (parts::moment(at)) } }).filter(|_| is_time(name)),
    };
    html! {
        @match value {
            Value::Null => span.muted { "—" },
            Value::Bool(is_so) => (if *is_so { "yes" } else { "no" }),
            Value::String(text) => (special(text).unwrap_or_else(|| html! { (text) })),
            Value::Array(items) if items.is_empty() => span.muted { "none" },
            Value::Array(items) => span.names { @for item in items { code { (parts::cell(item)) } " " } },
            Value::Object(fields) => span.pairs {
                @for (name, value) in fields { span { span.muted { (label(name)) } " " (line(place, name, value)) } " " }
            },
            other => (other),
        }
    }
}

/// Only our own times are reworded: a warehouse value stays exact.
fn is_time(name: &str) -> bool {
    ["started", "since", "until", "_at"].iter().any(|ending| name.ends_with(ending))
}

fn block(place: &Place, name: &str, value: Value) -> Markup {
    match value {
        Value::String(text) if name.ends_with("diff") => parts::diff(&text),
        Value::String(text) => parts::code(&text),
        Value::Object(fields) => Unshown(fields).show(place),
        Value::Array(items) => records(place, &items).unwrap_or_else(|| {
            html! { @for item in items { .item { (block(place, name, item)) } } }
        }),
        other => line(place, name, &other),
    }
}

/// A table, if every item is a flat record.
fn records(place: &Place, items: &[Value]) -> Option<Markup> {
    let is_cell = |(name, value): (&String, &Value)| is_line(name, value) && value.to_string().len() <= CELL_BYTES;
    let records: Vec<&Fields> =
        items.iter().map(|item| item.as_object().filter(|record| record.iter().all(is_cell))).collect::<Option<_>>()?;
    let names = field_names(&records);
    let row = |record: &&Fields| {
        html! { tr { @for name in &names { td { @if let Some(value) = record.get(*name) { (line(place, name, value)) } } } } }
    };
    Some(parts::table(parts::heads(names.iter().map(|name| label(name))), records.iter().map(row)))
}

//! An answer's fields as Markdown. One renderer serves every tool, so the text can never say less than the fields.

use std::borrow::Cow;

use serde_json::Value;

use super::Fields;
use crate::text::visible;

/// Longer values do not sit well in a table.
const CELL_BYTES: usize = 160;
/// More flat records than this make a table, however long their values.
const MOST_SECTIONS: usize = 12;

pub fn render(fields: &Fields) -> String {
    let mut out = String::new();
    if let Some(summary) = fields.get("summary") {
        out += &inline(summary);
        out += "\n\n";
    }
    // On a later page an empty list was shown earlier, so "none" would mislead.
    let is_paged = fields.contains_key("page");
    let shown = |(name, value): &(&String, &Value)| match (name.as_str(), value) {
        ("summary", _) => false,
        ("status", status) => *status != "complete",
        (_, Value::Array(items)) => !(is_paged && items.is_empty()),
        _ => true,
    };
    section(&mut out, fields.iter().filter(shown).collect(), 2);
    out.truncate(out.trim_end().len());
    out
}

fn section(out: &mut String, fields: Vec<(&String, &Value)>, level: usize) {
    let field = |wanted: &str| fields.iter().find(|(name, _)| *name == wanted).and_then(|(_, value)| value.as_array());
    let grid = field("columns").zip(field("rows"));
    let rest = fields.iter().filter(|(name, _)| grid.is_none() || !["columns", "rows"].contains(&name.as_str()));
    let (lines, blocks): (Vec<_>, Vec<_>) = rest.partition(|(name, value)| fits_a_line(name, value));
    for &&(name, value) in &lines {
        *out += &format!("- {}: {}\n", visible(name), inline(value));
    }
    if !lines.is_empty() {
        out.push('\n');
    }
    for &(name, value) in blocks {
        let heading = format!("{} {}", "#".repeat(level.min(6)), visible(name));
        match value {
            Value::String(text) => fence(out, name, text),
            Value::Object(fields) => {
                *out += &format!("{heading}\n");
                section(out, fields.iter().collect(), level + 1);
            }
            Value::Array(items) => list(out, &heading, items, level),
            _ => {}
        }
    }
    if let Some((columns, rows)) = grid {
        let title = |column: &Value| match (&column["name"], &column["type"]) {
            (name @ Value::String(_), Value::String(data_type)) => format!("{} ({})", cell(name), visible(data_type)),
            _ => cell(column).into_owned(),
        };
        let titles: Vec<String> = columns.iter().map(title).collect();
        table(out, &titles, rows.iter().map(|row| row.as_array().into_iter().flatten().map(cell)));
    }
}

fn list(out: &mut String, heading: &str, items: &[Value], level: usize) {
    let records: Vec<&Fields> = items.iter().filter_map(Value::as_object).collect();
    let values = || records.iter().copied().flatten();
    if records.len() < items.len() {
        *out += &format!("{heading}\n");
        items.iter().for_each(|item| *out += &format!("- {}\n", inline(item)));
        out.push('\n');
    } else if records.len() > MOST_SECTIONS && values().all(|(name, value)| name != "diff" && is_flat(value))
        || values().all(|(name, value)| fits_a_line(name, value) && inline(value).len() <= CELL_BYTES)
    {
        let names = field_names(&records);
        let titles: Vec<String> = names.iter().map(|name| visible(name).into_owned()).collect();
        let rows =
            records.iter().map(|record| names.iter().map(|name| record.get(*name).map(cell).unwrap_or_default()));
        *out += &format!("{heading}\n");
        table(out, &titles, rows);
    } else {
        for (number, record) in (1..).zip(&records) {
            *out += &if records.len() > 1 {
                format!("{heading} ({number} of {})\n", records.len())
            } else {
                format!("{heading}\n")
            };
            section(out, record.iter().collect(), level + 1);
        }
    }
}

/// The columns of a table of `records`, in order of first use.
pub fn field_names<'a>(records: &[&'a Fields]) -> Vec<&'a String> {
    let mut names = Vec::new();
    for name in records.iter().flat_map(|record| record.keys()) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

fn table<'a>(out: &mut String, titles: &[String], rows: impl Iterator<Item = impl Iterator<Item = Cow<'a, str>>>) {
    *out += &format!("| {} |\n|{}\n", titles.join(" | "), "---|".repeat(titles.len()));
    for row in rows {
        row.for_each(|cell| out.extend(["| ", &cell, " "]));
        *out += "|\n";
    }
    out.push('\n');
}

fn fence(out: &mut String, name: &str, text: &str) {
    let ticks = "`".repeat(longest_ticks(text).max(2) + 1);
    let language = match name {
        "mermaid" => "mermaid",
        "sql_diff" | "diff" => "diff",
        _ if is_sql(name) => "sql",
        _ => "text",
    };
    *out += &format!(
        "{}:\n{ticks}{language}\n{}\n{ticks}\n\n",
        visible(name),
        visible(&text.replace("\r\n", "\n")).trim_end()
    );
}

pub fn is_sql(name: &str) -> bool {
    name.starts_with("sql") || name.ends_with("sql") || name == "join" || name == "mermaid"
}

fn is_flat(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().all(|item| !item.is_array() && !item.is_object()),
        Value::Object(_) => false,
        _ => true,
    }
}

fn fits_a_line(name: &str, value: &Value) -> bool {
    match value {
        Value::String(text) => !text.contains('\n') && !is_sql(name),
        Value::Object(fields) => fields.iter().all(|(name, value)| is_flat(value) && fits_a_line(name, value)),
        other => is_flat(other),
    }
}

fn inline(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "none".into(),
        Value::String(text) => literal(text),
        Value::Array(items) if items.is_empty() => "none".into(),
        Value::Array(items) => items.iter().map(inline).collect::<Vec<_>>().join(", ").into(),
        Value::Object(fields) => {
            let pairs = fields.iter().map(|(name, value)| format!("{} {}", literal(name), inline(value)));
            pairs.collect::<Vec<_>>().join("; ").into()
        }
        other => other.to_string().into(),
    }
}

fn cell(value: &Value) -> Cow<'_, str> {
    let text = if value.is_null() { "NULL".into() } else { inline(value) };
    if text.contains('|') { text.replace('|', "\\|").into() } else { text }
}

/// Text that reads back as itself: never as markup, as NULL, or as the same text trimmed.
fn literal(text: &str) -> Cow<'_, str> {
    let is_ambiguous = text.is_empty() || text == "NULL" || text.trim() != text;
    // Most texts are names, which need none of the searches below.
    if !is_ambiguous && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b' ')) {
        return text.into();
    }
    let shown = match is_ambiguous || text.contains(['\n', '\t', '\r']) {
        true => visible(&Value::from(text).to_string()).into_owned().into(),
        false => visible(text),
    };
    let opens_tag =
        shown.split('<').skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_alphabetic() || "/!?".contains(c)));
    if !(opens_tag
        || shown.contains(['`', '*', '\\', '~'])
        || shown.contains("](")
        || shown.contains("]:")
        || shown.starts_with(['#', '>']))
    {
        return shown;
    }
    let ticks = "`".repeat(longest_ticks(&shown) + 1);
    let pad = if ticks.len() > 1 { " " } else { "" };
    format!("{ticks}{pad}{shown}{pad}{ticks}").into()
}

fn longest_ticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn data_stays_text() {
        let rows = json!([[null], ["NULL"], [""], ["a|b\n# c"], ["![x](http://h)"], ["<b>`"], ["\u{1b}[2J"]]);
        let fields = json!({"sql": "SELECT '```'", "columns": [{"name": "V", "type": "VARCHAR"}], "rows": rows});
        let expected = [
            "sql:",
            "````sql",
            "SELECT '```'",
            "````",
            "",
            "| V (VARCHAR) |",
            "|---|",
            "| NULL |",
            "| \"NULL\" |",
            "| \"\" |",
            r#"| `"a\|b\n# c"` |"#,
            "| `![x](http://h)` |",
            "| `` <b>` `` |",
            r"| `\u{1b}[2J` |",
        ];
        assert_eq!(render(fields.as_object().unwrap()).lines().collect::<Vec<_>>(), expected);
    }
}

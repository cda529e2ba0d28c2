//! What a change that is valid may still do to the data, for its preview's warnings.

use super::plan::Type;
use crate::{
    coalesce::{Column, Node},
    error::Gaps,
    lineage::Graph,
    names::Named,
    sql::{
        rename::names_bare_column,
        rule::{UNLIMITED_TEXT, split_type},
        scan,
    },
    text::some_of,
};

/// `before` is none for a new node.
pub fn of_node(before: Option<&Node>, node: &Node, gaps: &mut Gaps) -> Vec<String> {
    let (label, mut warnings) = (node.label(), Vec::new());
    let mut warn = |applies: bool, warning: String| warnings.extend(applies.then_some(warning));
    let old = |column: &Column| before?.columns.iter().find(|old| old.id == column.id);
    let has_new_test = node.tests.len() > before.map_or(0, |before| before.tests.len())
        || node.columns.iter().any(|column| column.tests.len() > old(column).map_or(0, |old| old.tests.len()));
    warn(
        has_new_test && node.config.get("testsEnabled").is_some_and(|on| *on == false),
        format!("No test of {label} runs until its config has testsEnabled: true."),
    );
    for column in node.columns.iter().filter(|_| !node.override_sql) {
        let filled = column.sources.iter().filter(|it| !it.transform.is_empty() || !it.references.is_empty()).count();
        warn(
            old(column).is_none() && (1..node.branches.len()).contains(&filled),
            format!(
                "{label}.{} is filled by only some of the node's sources. Give the other branches a transform.",
                column.name
            ),
        );
    }
    if node.override_sql && before.is_none_or(|old| !old.override_sql || old.branches != node.branches) {
        let tokens: Vec<_> = node.branches.iter().flat_map(|branch| scan::tokens(&branch.custom_sql)).collect();
        let unnamed = node.columns.iter().filter(|column| tokens.iter().all(|it| it.name() != Some(&column.name)));
        let unnamed: Vec<_> = unnamed.map(|column| &column.name).collect();
        warn(
            !unnamed.is_empty() && !tokens.iter().any(|token| token.is('*')),
            format!(
                "The override SQL of {label} does not give its columns {}, so what reads them fails.",
                some_of(unnamed, 10)
            ),
        );
        warn(!node.is_view(), format!("{label} is no view, and its type may ignore override SQL."));
        gaps.add(
            format!("Whether the override SQL of {label} is valid and gives its columns"),
            "Only a run shows that.",
        );
    }
    let Some(before) = before else { return warnings };

    let keys = |node: &Node| node.columns.iter().filter(|it| it.is_key).map(|it| it.id.clone()).collect::<Vec<_>>();
    let truncates = |node: &Node| node.config.get("truncateBefore").is_some_and(|on| *on == true);
    let was = before.label();
    for (applies, warning) in [
        (
            !node.is_source() && label != was,
            "gets another table name. Whatever reads the old one outside Coalesce must change too.",
        ),
        (
            node.is_source() && node.location != before.location,
            "is a source, and would read its table from another database or schema.",
        ),
        (
            node.is_view() && !before.is_view(),
            "becomes a view: its table is dropped, with its rows, when it is next built.",
        ),
        (
            !keys(before).is_empty() && keys(before) != keys(node),
            "gets another key, so a merge no longer matches the rows that it did.",
        ),
        (truncates(node) && !truncates(before), "would be emptied before each load, losing any history that it holds."),
        (
            truncates(before) && !truncates(node) && keys(node).is_empty(),
            "would no longer be emptied, and has no key, so each load adds its rows again.",
        ),
    ] {
        warn(applies, format!("{was} {warning}"));
    }
    for (column, old) in node.columns.iter().filter_map(|column| Some((column, old(column)?))) {
        warn(
            narrows(&old.data_type, &column.data_type),
            format!(
                "{label}.{} narrows from {} to {}: values may be rounded or fail to load.",
                column.name, old.data_type, column.data_type
            ),
        );
    }
    warnings
}

/// Whether a number loses digits on either side of its point, a text length, or a timestamp its time or day.
fn narrows(old: &str, new: &str) -> bool {
    match (Type::parse(old), Type::parse(new)) {
        (Type::Number { digits, scale }, Type::Number { digits: new_digits, scale: new_scale }) => {
            new_scale < scale || new_digits.saturating_sub(new_scale) < digits.saturating_sub(scale)
        }
        (Type::Text(old), Type::Text(Some(new))) => old.is_none_or(|old| new < old),
        // Both are at least as long as a text of no stated length.
        (Type::Text(None), Type::Text(None)) => {
            let [old, new] = [old, new].map(|text| split_type(text).1.first().copied().unwrap_or(UNLIMITED_TEXT));
            new < old
        }
        (Type::Float, Type::Number { .. }) | (Type::Timestamp(_), Type::Date | Type::Time) => true,
        _ => false,
    }
}

/// A bare name means an input's column before it means an alias, so a column that is new to an input takes it over.
pub fn captures([before, after]: [&Graph; 2], id: &str) -> Vec<String> {
    let (Some(old), Some(at)) = (before.with_id(id), after.with_id(id)) else { return Vec::new() };
    let has = |node: &Node, name: &str| node.columns.iter().any(|column| column.name == name);
    let new = after.nodes[at].columns.iter().map(|column| &column.name).filter(|name| !has(&before.nodes[old], name));
    let pairs = new.flat_map(|name| before.children(old).iter().map(move |reader| (name, *reader)));
    pairs
        .filter_map(|(name, reader)| {
            let node = &before.nodes[reader];
            let transforms = node.columns.iter().flat_map(|column| &column.sources).map(|source| &source.transform);
            let mut texts = node.branches.iter().map(|branch| &branch.join).chain(transforms);
            let meant_another = has(node, name) || before.parents(reader).iter().any(|input| has(&before.nodes[*input], name));
            (meant_another && texts.any(|text| names_bare_column(text, name))).then(|| {
                format!(
                    "{} already uses the bare name {name}, which would now mean {}.{name} or be ambiguous. Its ROWS MAY \
                     CHANGE: choose another name, or edit it too.",
                    node.label(),
                    after.nodes[at].name
                )
            })
        })
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_type_narrows_when_it_has_less_room() {
        for (old, new, narrows) in [
            ("NUMBER(12,2)", "NUMBER(12,4)", true),
            ("NUMBER(12,2)", "INT", true),
            ("NUMBER(12,2)", "NUMBER(14, 4)", false),
            ("STRING", "VARCHAR(50)", true),
            ("VARCHAR(16777216)", "text", false),
            ("VARCHAR(134217728)", "VARCHAR", true),
            ("FLOAT", "NUMBER(38,9)", true),
            ("DOUBLE PRECISION", "SMALLINT", true),
            ("VARCHAR(9)", "CHAR", true),
            ("TIMESTAMP_NTZ(9)", "DATE", true),
            ("DATE", "TIMESTAMP", false),
        ] {
            assert_eq!(super::narrows(old, new), narrows, "{old} to {new}");
        }
    }
}

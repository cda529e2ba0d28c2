//! A goal with no SQL. Words are never turned into logic: anything past a plain copy comes back as SQL to finish.

use std::collections::HashSet;

use crate::{
    authoring::naming::aliased_reference,
    coalesce::Node,
    names::Named,
    sql::{name::Quoted, tree::is_in},
    text::some_of,
};

/// Words that ask for no more than a node with the source's rows.
const PLAIN_WORDS: &str = "a add all an and as build columns copy create data dimension every fact for from in into is it its \
    land layer load make me node of on our over pass passthrough persistent pipeline please raw rows simple source stage \
    staged staging table the this through to unchanged view with";

pub struct Draft {
    pub sql: String,
    pub question: Option<String>,
}

pub fn draft(goal: &str, sources: &[&Node], names_given: &[&str]) -> Draft {
    let words = |text: &str| -> Vec<String> {
        let words = text.split(|c: char| c.is_whitespace() || "_.,'\"-".contains(c)).filter(|word| !word.is_empty());
        words.map(str::to_lowercase).collect()
    };
    let finish = "Finish `draft_sql` with the user, and plan again with it as `sql`.";
    let [first, others @ ..] = sources else { return Draft { sql: String::new(), question: None } };
    if others.is_empty() {
        // A name's own words may be the very logic that is asked for, as in "wholesale customers".
        let is_name = |word: &&str| {
            names_given.iter().any(|name| word.trim_matches(|c| ".,'\"`".contains(c)).eq_ignore_ascii_case(name))
        };
        let rest = goal.split_whitespace().filter(|word| !is_name(word)).collect::<Vec<_>>().join(" ").to_lowercase();
        let harmless = ["on top of", "new node", "new table", "new view", "new stag"];
        let rest = harmless
            .iter()
            .fold(rest, |rest, phrase| rest.replace(phrase, phrase.rsplit(' ').next().unwrap_or_default()));
        let known = words(&first.label());
        let is_plain = |word: &String| {
            is_in(PLAIN_WORDS, word)
                || known.iter().any(|name| name.trim_end_matches('s') == word.trim_end_matches('s'))
        };
        let question = format!(
            "Which columns, filters and grouping does the goal need? The draft only copies {}. {finish}",
            first.label()
        );
        return Draft {
            sql: format!("SELECT *\nFROM {}", aliased_reference(first)),
            question: (!words(&rest).iter().all(is_plain)).then_some(question),
        };
    }
    let names = |node: &Node| node.columns.iter().map(|column| column.name.clone()).collect::<Vec<_>>();
    if others.iter().all(|other| names(other) == names(first)) {
        let selects: Vec<_> = sources.iter().map(|node| format!("SELECT * FROM {}", aliased_reference(node))).collect();
        let question = format!(
            "The sources have the same columns. Should their rows be stacked, and with duplicates kept? {finish}"
        );
        return Draft { sql: selects.join("\nUNION ALL\n"), question: Some(question) };
    }
    let (mut seen, mut columns, mut tables, mut hints) =
        (HashSet::new(), Vec::new(), format!("FROM {}", aliased_reference(first)), Vec::new());
    for (at, node) in sources.iter().enumerate() {
        let qualified = |node: &Node, column: &str| format!("{}.{}", Quoted(&node.name), Quoted(column));
        for column in &node.columns {
            let alias = Quoted(&format!("{}_{}", node.name, column.name)).to_string();
            let alias = if seen.insert(&column.name) { String::new() } else { format!(" AS {alias}") };
            columns.push(qualified(node, &column.name) + &alias);
        }
        if at == 0 {
            continue;
        }
        let shared = node.columns.iter().filter_map(|column| {
            let (other, twin) = sources[..at]
                .iter()
                .find_map(|it| Some((it, it.columns.iter().find(|twin| twin.name == column.name)?)))?;
            let is_key =
                column.is_key || twin.is_key || ["_ID", "_KEY", "_CODE"].iter().any(|end| column.name.ends_with(end));
            is_key.then(|| format!("{} = {}", qualified(other, &column.name), qualified(node, &column.name)))
        });
        let condition = shared.collect::<Vec<_>>().join(" AND ");
        tables += &format!(
            "\nJOIN {} ON {}",
            aliased_reference(node),
            if condition.is_empty() { "<condition>" } else { &condition }
        );
        hints.extend((!condition.is_empty()).then_some(condition));
    }
    let hint = if hints.is_empty() {
        "They share no key by name.".to_owned()
    } else {
        format!("By name, they may join on {}.", some_of(hints, 6))
    };
    Draft {
        sql: format!("SELECT\n  {}\n{tables}", columns.join(",\n  ")),
        question: Some(format!("How do the sources join, and should rows with no match be kept? {hint} {finish}")),
    }
}

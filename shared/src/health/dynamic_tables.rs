//! Dynamic tables refresh inside Snowflake, and so fail with no Coalesce run to show it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures::future::join_all;
use jiff::Timestamp;

use super::{Blind, Findings, Problem, Trouble};
use crate::{
    causes::classify,
    context::Context,
    lineage::{Graph, NodeAt},
    names::Named,
    snowflake::dynamic::DynamicTable,
    text::{a_while, counted, some_of},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Condition {
    Sound,
    Failed,
    /// Its refresh was skipped, or it was suspended, because of a table above it.
    HeldBack,
    Suspended,
    Lagging,
    /// It has no refresh yet, or its last was cancelled or skipped.
    Unknown,
}

/// For a table that refreshes only when one below it needs it, and has none that does.
const LAG_WITH_NO_TARGET: i64 = 86_400;

fn is_suspended(table: &DynamicTable) -> bool {
    table.scheduling.as_deref() == Some("SUSPENDED")
}

pub fn condition(table: &DynamicTable, now: Timestamp) -> Condition {
    let lag = table.data_as_of.map(|as_of| now.duration_since(as_of).as_secs());
    match table.last_refresh.as_ref().map(|refresh| refresh.state.as_str()) {
        Some("FAILED") => Condition::Failed,
        _ if is_suspended(table)
            && table.suspension_reason.as_ref().is_some_and(|reason| reason.contains("UPSTREAM")) =>
        {
            Condition::HeldBack
        }
        Some("UPSTREAM_FAILED") => Condition::HeldBack,
        _ if is_suspended(table) => Condition::Suspended,
        // A target lag is an aim, which Snowflake misses by a little all the time.
        _ if lag
            > Some(
                table.target_lag_seconds.map_or(LAG_WITH_NO_TARGET, |target| (target * 3 / 2).max(target + 600)),
            ) =>
        {
            Condition::Lagging
        }
        Some("SUCCEEDED") if lag.is_some() => Condition::Sound,
        _ => Condition::Unknown,
    }
}

/// The state of each dynamic table of the graph that the reader may monitor, and what hides the others.
pub async fn states(cx: &Context, graph: &Graph) -> (BTreeMap<NodeAt, DynamicTable>, Vec<Blind>) {
    let nodes: Vec<_> = graph
        .nodes
        .iter()
        .enumerate()
        .filter(|(_, node)| node.is_dynamic_table())
        .map(|(at, node)| (at, node.table_name()))
        .collect();
    let databases: BTreeSet<&String> = nodes.iter().filter_map(|(_, table)| Some(&table.as_ref()?.database)).collect();
    let answers =
        join_all(databases.iter().map(|database| cx.within(0.4, cx.snowflake.dynamic_tables(database)))).await;
    let (mut states, mut blind, mut hidden, mut unread) = (BTreeMap::new(), Vec::new(), Vec::new(), Vec::new());
    for (database, error) in
        databases.iter().zip(&answers).filter_map(|(database, answer)| Some((*database, answer.as_ref().err()?)))
    {
        blind.push(Blind::snowflake(format!("The dynamic tables of the database {database}"), error.clone()));
        unread.push(database);
    }
    let is_shown = |state: &&DynamicTable| state.scheduling.is_some() || state.last_refresh.is_some();
    let shown: HashMap<_, _> =
        answers.iter().flatten().flatten().filter(is_shown).rev().map(|state| (&state.table, state)).collect();
    for (at, table) in
        nodes.iter().filter(|(_, table)| table.as_ref().is_none_or(|table| !unread.contains(&&table.database)))
    {
        match table.as_ref().and_then(|table| shown.get(table)) {
            Some(&state) => drop(states.insert(*at, state.clone())),
            None => hidden.push(graph.nodes[*at].label()),
        }
    }
    // A DOWNSTREAM table takes the tightest target below it.
    for at in
        states.iter().filter(|(_, table)| table.target_lag_seconds.is_none()).map(|(at, _)| *at).collect::<Vec<_>>()
    {
        let below = graph.below(&[at]).into_iter();
        let target = below.filter_map(|below| states.get(&below)?.target_lag_seconds).min();
        states.entry(at).and_modify(|table| table.target_lag_seconds = target);
    }
    if !hidden.is_empty() {
        blind.push(Blind::plain(
            format!("The dynamic tables {}", some_of(hidden, 3)),
            "The reader's role lacks the MONITOR privilege on them, or they do not exist.",
        ));
    }
    (states, blind)
}

/// The failed or suspended table above `at` that holds it back, if there is one.
pub fn held_back_by(
    graph: &Graph,
    states: &BTreeMap<NodeAt, DynamicTable>,
    at: NodeAt,
    now: Timestamp,
) -> Option<NodeAt> {
    let above: Vec<_> =
        graph.above(&[at]).into_iter().filter_map(|at| Some((at, condition(states.get(&at)?, now)))).collect();
    [Condition::Failed, Condition::Suspended]
        .iter()
        .find_map(|wanted| above.iter().rfind(|(_, found)| found == wanted))
        .map(|(at, _)| *at)
}

/// Completes a sentence that starts with the table's name.
pub fn describe(table: &DynamicTable, now: Timestamp) -> String {
    let age = table
        .data_as_of
        .map(|as_of| format!("; its data is {} old", a_while(now.duration_since(as_of).as_secs())))
        .unwrap_or_default();
    let what = match condition(table, now) {
        Condition::Failed if is_suspended(table) => "failed to refresh, and is suspended".to_owned(),
        Condition::Failed => "failed to refresh".to_owned(),
        Condition::HeldBack => "is not refreshing, because of a table above it".to_owned(),
        Condition::Suspended => "is suspended".to_owned(),
        Condition::Lagging => table
            .target_lag_seconds
            .map_or("has no target lag, and nothing below it has made it refresh".to_owned(), |target| {
                format!("is behind its target lag of {}", a_while(target))
            }),
        Condition::Unknown => "has no successful latest refresh, and may be failing".to_owned(),
        Condition::Sound => "is refreshing".to_owned(),
    };
    what + &age
}

/// A table that is only held back by another is that one's consequence, and no problem of its own.
pub async fn check(cx: &Context, graph: &Graph, now: Timestamp) -> Findings {
    let (states, blind) = states(cx, graph).await;
    let mut findings = Findings {
        blind,
        checked: Vec::from_iter((!states.is_empty()).then(|| counted(states.len(), "dynamic table"))),
        ..Findings::default()
    };
    let mut unknown = Vec::new();
    for (&at, table) in &states {
        let kind = match condition(table, now) {
            Condition::Sound => {
                findings.sound.insert(Problem::node_subject(graph, at));
                continue;
            }
            Condition::Unknown => {
                unknown.push(graph.nodes[at].label());
                continue;
            }
            Condition::Lagging
                if graph
                    .parents(at)
                    .iter()
                    .filter_map(|above| states.get(above))
                    .any(|above| condition(above, now) == Condition::Lagging) =>
            {
                continue;
            }
            Condition::Failed => Trouble::DynamicTableFailed,
            Condition::Suspended => Trouble::DynamicTableSuspended,
            _ if held_back_by(graph, &states, at, now).is_some() => continue,
            Condition::HeldBack if is_suspended(table) => Trouble::DynamicTableSuspended,
            Condition::HeldBack => Trouble::DynamicTableFailed,
            Condition::Lagging => Trouble::DynamicTableLagging,
        };
        let refresh = table.last_refresh.as_ref().filter(|refresh| refresh.state == "FAILED");
        let cause = refresh
            .map(|refresh| classify(refresh.message.as_deref().unwrap_or_default(), refresh.code.as_deref()).cause);
        findings.problems.push(Problem { cause, ..Problem::of_node(kind, graph, at, describe(table, now)) });
    }
    if !unknown.is_empty() {
        let why = "Each has no refresh yet, or its last was cancelled or skipped.";
        findings.blind.push(Blind::plain(format!("The dynamic tables {}", some_of(unknown, 3)), why));
    }
    findings
}

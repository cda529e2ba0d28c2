//! What is wrong with nodes' definitions, worst first. It reads no data.

mod habits;
mod joins;
mod references;
mod rule;

use std::{cmp::Reverse, collections::BTreeMap};

use serde::Serialize;

pub use self::rule::Rule;
use self::rule::Severity;
use crate::{
    checks::selected,
    error::{ErrorKind, Gaps, Result},
    lineage::{Graph, NodeAt},
    names::Named,
    scope::{Scope, ScopeName},
    text::{clip, counted, some_of},
};

/// How many things one finding names.
const NAMED: usize = 5;
/// Unpacked columns and parsed SQL are large, so only those of this many nodes are held at a time.
const BATCH: usize = 500;

/// For each rule and node, what breaks it.
#[derive(Default)]
struct Found {
    faults: BTreeMap<(Rule, NodeAt), Vec<String>>,
    /// The nodes with SQL that could not be followed.
    unread: Vec<NodeAt>,
}

impl Found {
    fn among(graph: &Graph, nodes: &[NodeAt], only: Option<Rule>) -> Self {
        let (mut found, unlinked, mut own) = (Self::default(), habits::unlinked_readers(graph), graph.clone());
        for batch in nodes.chunks(BATCH) {
            own.repack();
            habits::review(&own, batch, &unlinked, &mut found);
            if only.is_none_or(Rule::reads_sql) {
                references::review(&own, batch, &mut found);
            }
        }
        references::cycles(graph, nodes, &mut found);
        found
    }

    fn add(&mut self, rule: Rule, at: NodeAt, details: impl IntoIterator<Item = String>) {
        for detail in details {
            let known = self.faults.entry((rule, at)).or_default();
            if !known.contains(&detail) {
                known.push(detail);
            }
        }
    }

    fn flag(&mut self, rule: Rule, at: NodeAt, is_broken: bool) {
        if is_broken {
            self.faults.entry((rule, at)).or_default();
        }
    }
}

#[derive(Serialize)]
struct Count {
    rule: &'static str,
    severity: Severity,
    nodes: usize,
    means: &'static str,
}

#[derive(Serialize)]
struct Finding {
    rule: &'static str,
    node: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    detail: String,
    /// How many nodes are below it.
    downstream: usize,
}

#[derive(Serialize)]
pub struct Review {
    summary: String,
    #[serde(flatten)]
    scope: ScopeName,
    reviewed: usize,
    count: usize,
    rules: Vec<Count>,
    findings: Vec<Finding>,
    not_checked: Gaps,
}

impl Review {
    /// With `only`, all of that rule's findings are listed; otherwise the first few of each rule.
    pub fn of(graph: &Graph, scope: &Scope, select: Option<&str>, only: Option<Rule>) -> Result<Self> {
        let nodes = chosen(graph, scope, select)?;
        let (mut found, mut gaps) = (Found::among(graph, &nodes, only), graph.gaps.clone());
        if !graph.gaps.is_empty() {
            gaps.add("Unused nodes, and references to nodes that are gone", "Not all nodes could be read.");
        }
        found.unread.sort_unstable();
        found.unread.dedup();
        if !found.unread.is_empty() {
            let names = some_of(found.unread.iter().map(|at| graph.nodes[*at].label()), NAMED);
            gaps.add(
                format!("Some of the joins and column names in {names}"),
                "Their SQL has templates, or could not be parsed.",
            );
        }

        let (mut rules, mut findings) = (Vec::new(), Vec::new());
        let below = graph.counts_below(&Vec::from_iter(found.faults.keys().map(|(_, at)| *at)));
        for rule in Rule::ALL.into_iter().filter(|rule| only.is_none_or(|only| only == *rule)) {
            let faults = found.faults.range((rule, 0)..=(rule, NodeAt::MAX));
            let mut ranked: Vec<_> =
                faults.map(|(&(_, at), details)| (below[&at], &graph.nodes[at], details)).collect();
            ranked.sort_by_key(|(below, node, _)| (Reverse(*below), &node.location, &node.name));
            if !ranked.is_empty() {
                rules.push(Count {
                    rule: rule.name(),
                    severity: rule.severity(),
                    nodes: ranked.len(),
                    means: rule.meaning(),
                });
            }
            ranked.truncate(if only.is_some() { usize::MAX } else { rule.severity().shown() });
            findings.extend(ranked.into_iter().map(|(downstream, node, details)| Finding {
                rule: rule.name(),
                node: node.label(),
                detail: some_of(details, NAMED),
                downstream,
            }));
        }

        let count = rules.iter().map(|rule| rule.nodes).sum();
        let tally = [(Severity::Error, "error"), (Severity::Warning, "warning"), (Severity::Note, "note")].map(
            |(severity, noun)| {
                counted(
                    rules.iter().filter(|rule| rule.severity == severity).map(|rule| rule.nodes).sum::<usize>(),
                    noun,
                )
            },
        );
        let outcome =
            only.map_or_else(|| tally.join(", "), |rule| format!("{} of {}", counted(count, "finding"), rule.name()));
        let mut summary = format!("Reviewed {} of {scope}: {outcome}.", counted(nodes.len(), "node"));
        if findings.len() < count {
            summary += &format!(" {} are shown; name a rule to list all of its findings.", findings.len());
        }
        Ok(Self { summary, scope: scope.name(), reviewed: nodes.len(), count, rules, findings, not_checked: gaps })
    }
}

fn chosen(graph: &Graph, scope: &Scope, select: Option<&str>) -> Result<Vec<NodeAt>> {
    let Some(select) = select else { return Ok((0..graph.nodes.len()).collect()) };
    match selected(graph, select)? {
        picked if !picked.is_empty() => Ok(picked),
        // It may be an id, and otherwise the error suggests names.
        _ if !select.contains(['{', '*', ',']) => Ok(vec![graph.pick_at(select, scope)?]),
        _ => Err(ErrorKind::NotFound
            .because(format!("'{}' picks no node of {scope}. search_nodes finds names.", clip(select, 200)))),
    }
}

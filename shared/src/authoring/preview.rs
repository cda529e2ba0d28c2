//! A draft as the user sees it before agreeing: each node's diff, and what lies downstream.

use serde::Serialize;

use super::{Draft, diff, draft::NodeChange, hazards, impact};
use crate::{
    checks::change::Impact,
    coalesce::Id,
    context::Context,
    error::Result,
    names::Named,
    store::fields_of,
    text::{counted, some_of},
    writes::Preview,
};

#[derive(Serialize)]
struct Shown {
    node: String,
    change: &'static str,
    diff: String,
}

#[derive(Serialize)]
struct Details<'a> {
    workspace: &'a str,
    changes: Vec<Shown>,
    /// Absent, never empty, when the other nodes were not read.
    #[serde(flatten)]
    impact: Option<Impact>,
}

impl Draft {
    pub(super) fn name_of(&self, node: &str, column: &str) -> Option<String> {
        let id = Id(node.to_owned());
        let mut known = self.node(&id).into_iter().chain(self.fresh.get(&id).map(|(_, node)| node));
        known.find_map(|node| match column {
            "" => Some(node.label()),
            _ => Some(format!("{}.{}", node.name, node.columns.iter().find(|known| *known.id == *column)?.name)),
        })
    }

    pub(super) fn diff_of(&self, change: &NodeChange) -> String {
        diff::of(change.before.as_ref(), change.after.as_ref(), &|node, column| self.name_of(node, column))
    }

    /// "edit A, B; create C".
    pub(super) fn headline(&self, word: impl Fn(&str) -> String) -> String {
        let part = |verb| {
            let labels: Vec<_> = self.changes.iter().filter(|it| it.verb() == verb).map(NodeChange::label).collect();
            (!labels.is_empty()).then(|| format!("{} {}", word(verb), some_of(labels, 5)))
        };
        ["create", "edit", "delete"].into_iter().filter_map(part).collect::<Vec<_>>().join("; ")
    }
}

pub async fn of(cx: &Context, draft: &Draft) -> Result<Preview> {
    if draft.changes.is_empty() {
        let summary = format!("{} is already as you ask.", draft.place);
        return Ok(Preview { warnings: draft.warnings.clone(), ..Preview::of_nothing(summary) });
    }
    let (mut warnings, mut not_checked) = (draft.warnings.clone(), draft.gaps.clone());
    for node in draft.changes.iter().filter_map(|change| draft.node(&change.id)) {
        warnings.extend(hazards::of_node(draft.fresh.get(&node.id).map(|(_, before)| before), node, &mut not_checked));
    }
    let impact = impact::of(cx, draft, &mut warnings, &mut not_checked).await?;
    let mut summary = format!("In {}, this would {}.", draft.place, draft.headline(str::to_owned));
    if let Some(impact) = &impact {
        summary += &format!(" Downstream: {}.", counted(impact.downstream_count, "other node"));
        if !impact.broken_references.is_empty() {
            let mut nodes: Vec<_> = impact.broken_references.iter().map(|broken| &broken.node).collect();
            nodes.dedup();
            let count = counted(impact.broken_references.len(), "reference");
            summary += &format!(" It BREAKS {count}, in {}.", some_of(nodes, 5));
        }
    }
    let shown =
        |change: &NodeChange| Shown { node: change.label(), change: change.verb(), diff: draft.diff_of(change) };
    let details = Details { workspace: &draft.place.name, changes: draft.changes.iter().map(shown).collect(), impact };
    Ok(Preview { summary, warnings, details: fields_of(&details)?, not_checked, changes_nothing: false })
}

//! A view whose sources have gained or lost columns since it was created.

use super::{Finding, inquiry::Inquiry, live::Live, missing_object::node_called};
use crate::{
    error::{ErrorKind, Result},
    text::some_of,
};

pub async fn search(inquiry: &Inquiry<'_>, subject: &str, finding: &mut Finding) -> Result<()> {
    let graph = inquiry.graph;
    let view = node_called(graph, subject, &inquiry.tables_read()).ok_or_else(|| {
        ErrorKind::NotFound.because(format!("{subject} is no node's view, so what it reads is unknown."))
    })?;
    finding.trace.raised_in = Some(inquiry.label(view));
    let mut parents: Vec<_> = graph
        .parts()
        .filter(|part| graph.owner(*part) == view)
        .chain([view])
        .flat_map(|at| graph.parents(at))
        .copied()
        .collect();
    parents.sort_unstable();
    parents.dedup();
    let live = Live::read(inquiry, &parents).await?;
    let mut changes = Vec::new();
    for (parent, columns) in parents.iter().filter_map(|parent| Some((*parent, live.columns(*parent)?))) {
        let gained: Vec<_> = columns
            .iter()
            .map(|column| &column.name)
            .filter(|name| graph.column_named(parent, name).is_none())
            .collect();
        let lost: Vec<_> = graph
            .columns_of(parent)
            .filter(|at| live.column(graph, *at).is_none())
            .map(|at| &graph.column(at).name)
            .collect();
        for (verb, names) in [("gained", gained), ("lost", lost)].into_iter().filter(|(_, names)| !names.is_empty()) {
            let change = format!("{} has {verb} {}", inquiry.label(parent), some_of(&names, 5));
            finding.trace.origins.extend(names.iter().take(5).map(|name| format!("{}.{name}", inquiry.label(parent))));
            finding
                .evidence
                .extend(live.evidence(parent, format!("Compared with its node in Coalesce, the table of {change}.")));
            changes.push(change);
        }
    }
    let name = inquiry.label(view);
    if changes.is_empty() {
        return Err(ErrorKind::NotFound.because(format!("No table that {name} reads, and the reader can see, differs from its node. The view may be older than their last change.")));
    }
    finding.trace.because = Some(format!("the view {name} is stale: {}", changes.join("; ")));
    finding.fix = Some(format!(
        "Resync the columns of its sources and recreate {name}, listing its columns in place of SELECT *."
    ));
    (finding.confirmed, finding.is_edit) = (true, true);
    Ok(())
}

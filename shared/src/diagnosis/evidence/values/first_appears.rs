//! The highest columns that hold the bad values.

use std::collections::HashMap;

use super::{
    Clue, MAX_COLUMNS_ASKED,
    blame::{Hit, place},
    probes::{self, Likeness},
};
use crate::{
    diagnosis::evidence::{Evidence, inquiry::Inquiry},
    error::{ErrorKind, Result},
    lineage::{ColumnAt, Tracer},
    sql::rule::Rule,
    text::{counted, some_of},
};

/// A column that can make or keep a value of its own, and the nearest such columns above it.
type Stops = Vec<(ColumnAt, Vec<ColumnAt>)>;

/// A view that only copies a column cannot be where a value starts, though an outer join can start a NULL.
fn passed_on_from(tracer: &Tracer, rule: &Rule, at: ColumnAt) -> Option<ColumnAt> {
    let from = tracer.graph.nodes[at.node].is_view().then(|| tracer.copied_from(at))??;
    let makes_nulls = tracer.branches(at.node).first()?.query.as_ref().ok()?.has_outer_join();
    (!makes_nulls || *rule != Rule::NotNull).then_some(from)
}

fn past_copies(tracer: &Tracer, rule: &Rule, start: ColumnAt) -> ColumnAt {
    let copies = std::iter::successors(Some(start), |at| passed_on_from(tracer, rule, *at));
    copies.take(tracer.graph.nodes.len()).last().unwrap_or(start)
}

/// The first stops above `inputs`, and all the stops.
fn stops(tracer: &Tracer, rule: &Rule, inputs: &[ColumnAt]) -> (Vec<ColumnAt>, Stops) {
    let nearest = |columns: &[ColumnAt]| columns.iter().map(|at| past_copies(tracer, rule, *at)).collect::<Vec<_>>();
    let above = tracer.above(inputs).into_iter().filter(|(at, ..)| passed_on_from(tracer, rule, *at).is_none());
    (nearest(inputs), above.map(|(at, _, uses)| (at, nearest(&uses.columns))).collect())
}

/// Goes up only through columns that hold the values.
pub async fn find(inquiry: &Inquiry<'_>, clue: Clue<'_>, hit: &Hit) -> Result<(Vec<String>, Option<Evidence>)> {
    let (graph, suspect) = (inquiry.graph, &hit.suspect);
    let (first, mut stops) = graph.trace(|tracer| stops(tracer, &suspect.rule, &suspect.inputs));
    // An outer join makes NULLs of its own, so for those even a source must be asked.
    if let [source] = first[..]
        && suspect.input.is_some()
        && graph.nodes[source.node].is_source()
        && suspect.rule != Rule::NotNull
    {
        return Ok((vec![graph.column_label(source)], None));
    }
    stops.retain(|(at, _)| graph.nodes[at.node].table_name().is_some());
    // They come nearest first, and the trail seldom goes on through all of them.
    let unasked: Vec<_> = stops.drain(MAX_COLUMNS_ASKED.min(stops.len())..).map(|(at, _)| at).collect();
    let column = |at: ColumnAt| Some((graph.nodes[at.node].table_name()?, graph.column(at).name.as_str()));
    let tables: Vec<_> = stops.iter().filter_map(|(at, _)| column(*at)).collect();
    let place = place(inquiry, suspect);
    if tables.is_empty() {
        // With no input that is known, only a constant is known to start here.
        return Ok((if suspect.names_columns { Vec::new() } else { vec![place] }, None));
    }
    let statement =
        probes::count_above(&suspect.rule, &tables, clue.value.filter(|_| hit.tally.matching > 0), Likeness::Within);
    let probe = inquiry.probe_leniently(statement, clue.fault).await?;
    let counts: HashMap<ColumnAt, u64> = stops.iter().map(|(at, _)| *at).zip(probe.numbers(0, tables.len())?).collect();
    let holding = |columns: &[ColumnAt]| -> Vec<usize> {
        (0..stops.len()).filter(|nth| counts[&stops[*nth].0] > 0 && columns.contains(&stops[*nth].0)).collect()
    };
    let (mut reached, mut next) = (holding(&first), 0);
    while let Some(&nth) = reached.get(next) {
        let further: Vec<_> = holding(&stops[nth].1).into_iter().filter(|found| !reached.contains(found)).collect();
        reached.extend(further);
        next += 1;
    }
    let is_open = |columns: &[ColumnAt]| holding(columns).is_empty() && columns.iter().any(|at| unasked.contains(at));
    let open = reached.iter().find(|nth| is_open(&stops[**nth].1)).map(|nth| graph.column_label(stops[*nth].0));
    if let Some(place) = open.or_else(|| is_open(&first).then(|| place.clone())) {
        let why = format!("They reach up to {place}, where the {MAX_COLUMNS_ASKED} columns that are asked end.");
        return Err(ErrorKind::TooLarge.because(why));
    }
    let highest: Vec<_> =
        reached.iter().filter(|nth| holding(&stops[**nth].1).is_empty()).map(|nth| stops[*nth].0).collect();
    if highest.is_empty() {
        let finding = format!("Its inputs hold no such value, so the transform or join of {place} makes it.");
        return Ok((vec![place], Some(probe.evidence(finding))));
    }
    let told = highest
        .iter()
        .map(|at| format!("{} ({} before any filter)", graph.column_label(*at), counted(counts[at], "row")));
    let finding = format!("They first appear in {}.", some_of(told, 3));
    Ok((highest.iter().map(|at| graph.column_label(*at)).collect(), Some(probe.evidence(finding))))
}

//! From a scan that found bad rows to a finding: the column, its origins, examples and the fix.

use super::{
    Clue, first_appears,
    probes::{self, Tally},
    suspects::Suspect,
};
use crate::{
    diagnosis::evidence::{
        Finding,
        inquiry::{Inquiry, Probe},
        sample_keys::{self, Key},
    },
    lineage::{ColumnAt, Tracer},
    sql::{rule::Rule, tree},
    text::{clip, counted, one_line, some_of},
};

const MAX_SQL_QUOTED: usize = 100;

/// A suspect that was scanned.
pub struct Hit {
    pub suspect: Suspect,
    pub tally: Tally,
    pub probe: Probe,
    pub keys: Vec<Key>,
    /// Further bad rows, which a node below filters out.
    pub filtered_out: u64,
    /// No row that holds the error's value gets past the filters.
    pub is_all_filtered: bool,
}

/// A NULL from an outer join has no row on its own side, so the key is that of the first table.
pub fn row_keys(tracer: &Tracer, suspect: &Suspect, input: ColumnAt, alias_sql: &str) -> Vec<Key> {
    match tracer.branches(suspect.node)[suspect.branch]
        .inputs
        .first()
        .filter(|_| suspect.rule == Rule::NotNull && suspect.exact)
    {
        Some(first) => sample_keys::of(tracer, first.node, &first.alias_sql, suspect.input),
        None => sample_keys::of(tracer, input.node, alias_sql, suspect.input),
    }
}

/// A group is known by the first column that it is grouped by.
pub fn group_keys(tracer: &Tracer, suspect: &Suspect) -> Vec<Key> {
    let branch = &tracer.branches(suspect.node)[suspect.branch];
    let key = |at: ColumnAt| {
        branch
            .expression_of(at.column)
            .filter(|expr| tree::as_column(expr).is_some())
            .map(|expr| (tracer.graph.column(at).name.clone(), expr.to_string()))
    };
    tracer.graph.columns_of(suspect.node).filter_map(key).take(1).collect()
}

pub fn place(inquiry: &Inquiry, suspect: &Suspect) -> String {
    inquiry.place(suspect.node, suspect.column)
}

fn input(inquiry: &Inquiry, suspect: &Suspect) -> String {
    match suspect.input {
        Some(input) => inquiry.graph.column_label(input),
        None if suspect.operand.len() <= MAX_SQL_QUOTED => suspect.operand.clone(),
        None => format!("an expression in {}", place(inquiry, suspect)),
    }
}

fn describe(inquiry: &Inquiry, clue: Clue, hit: &Hit) -> String {
    let (suspect, Tally { bad, matching }, offence) = (&hit.suspect, hit.tally, hit.suspect.rule.offence());
    let rows = counted(bad, if suspect.is_grouped { "group" } else { "row" });
    let start = match suspect.input {
        Some(_) => format!("{rows} of {} {}", input(inquiry, suspect), if bad == 1 { "holds" } else { "hold" }),
        None => format!("in {rows}, {} gives", input(inquiry, suspect)),
    };
    match clue.value.map(|value| clip(&one_line(value), 40)) {
        Some(value) if matching == bad => format!("{start} '{value}', {offence}"),
        Some(value) if matching > 0 => format!("{start} {offence}, {matching} of them '{value}'"),
        _ => format!("{start} {offence}"),
    }
}

/// What a hit found, and what becomes of it.
fn tell(inquiry: &Inquiry, clue: Clue, hit: &Hit) -> String {
    let (suspect, fact) = (&hit.suspect, describe(inquiry, clue, hit));
    let verb = match suspect.rule {
        _ if suspect.column.is_some() && suspect.column == suspect.input => return fact,
        Rule::Converts(_) => "converts it",
        Rule::FitsLength(_) | Rule::FitsRange(_) => "has no room for it",
        Rule::NotNull => "is NOT NULL",
        Rule::NotZero => "divides by it",
    };
    format!("{fact}, and {} {verb}", place(inquiry, suspect))
}

/// `starts` are the columns in which the bad rows could be mended.
fn fix(inquiry: &Inquiry, suspect: &Suspect, starts: &[String]) -> String {
    let place = place(inquiry, suspect);
    let operand = if suspect.operand.len() <= MAX_SQL_QUOTED { &suspect.operand } else { "…" };
    let edit = match &suspect.rule {
        Rule::Converts(target) => format!("if such values may become NULL, use {} in {place}", target.lenient(operand)),
        Rule::FitsLength(limit) => format!("widen {place} past {limit} characters, and the columns below it"),
        Rule::FitsRange(target) => format!("give {place} more digits than {}, and the columns below it", target.name),
        Rule::NotNull => {
            format!("in {place}, give a default with COALESCE, filter those rows out, or allow NULL")
        }
        Rule::NotZero => format!("divide by NULLIF({operand}, 0) in {place}"),
    };
    match starts {
        [] => format!("Correct the rows where they are made and rerun. Or, {edit}."),
        [only] if *only == place => format!("Correct the transform or join of {place}, or its input rows. Or, {edit}."),
        _ => format!("Correct the rows in {} and rerun. Or, {edit}.", some_of(starts, 2)),
    }
}

/// Fills in the column, its origins and the fix.
pub fn point_at(inquiry: &Inquiry, suspects: &[&Suspect], finding: &mut Finding) {
    let (suspect, place) = (suspects[0], place(inquiry, suspects[0]));
    inquiry.find_origins(&suspects.iter().flat_map(|suspect| suspect.inputs.clone()).collect::<Vec<_>>(), finding);
    if suspect.names_columns && suspect.inputs.is_empty() {
        finding.gaps.add(format!("Where the value in {place} comes from"), "Its lineage is unresolved.");
    }
    (finding.fix, finding.is_edit) = (Some(fix(inquiry, suspect, &finding.trace.origins)), true);
    (finding.trace.column, finding.trace.raised_in) =
        (suspect.feeds.map(|at| inquiry.graph.column(at).name.clone()), Some(place));
}

/// The first hit with those that fill the same column from other sources, as in a union; and the rest.
fn with_other_sources<'h>(inquiry: &Inquiry, hits: &'h [Hit]) -> (Vec<&'h Hit>, Vec<&'h Hit>) {
    let origins = |hit: &Hit| inquiry.graph.trace(|tracer| tracer.origins(&hit.suspect.inputs).0);
    let are_apart = |one: Vec<String>, other: Vec<String>| one.iter().all(|origin| !other.contains(origin));
    let is_beside = |hit: &Hit, known: &Hit| {
        let (one, other) = (&hit.suspect, &known.suspect);
        match one.node == other.node {
            true => one.column == other.column && one.branch != other.branch,
            false => {
                one.feeds.is_some()
                    && one.feeds == other.feeds
                    && hit.tally.matching > 0
                    && are_apart(origins(hit), origins(known))
            }
        }
    };
    let (mut together, mut others) = (Vec::<&Hit>::new(), Vec::new());
    for hit in hits {
        if together.iter().all(|known| is_beside(hit, known)) { together.push(hit) } else { others.push(hit) }
    }
    others.retain(|hit| !(hit.suspect.is_twin_of(&hits[0].suspect) && hit.suspect.column == hits[0].suspect.column));
    (together, others)
}

/// The first hit is the culprit.
pub async fn blame(inquiry: &Inquiry<'_>, clue: Clue<'_>, hits: &[Hit], finding: &mut Finding) {
    let (culprit, suspect) = (&hits[0], &hits[0].suspect);
    let (together, others) = with_other_sources(inquiry, hits);
    point_at(inquiry, &together.iter().map(|hit| &hit.suspect).collect::<Vec<_>>(), finding);
    (finding.confirmed, finding.trace.bad_rows) =
        (together.iter().all(|hit| hit.suspect.exact), Some(together.iter().map(|hit| hit.tally.bad).sum()));
    let filtered = match culprit.filtered_out {
        _ if culprit.is_all_filtered => {
            " A filter drops those rows, but Snowflake may compute the value before it filters.".to_owned()
        }
        _ if !suspect.exact => " Not every filter could be applied, so fewer rows may be to blame.".to_owned(),
        0 => String::new(),
        more => format!(" A filter drops {more} more."),
    };
    let told = tell(inquiry, clue, culprit);
    finding.evidence.push(culprit.probe.evidence(format!("{}{filtered}", sentence(&told))));
    mention(inquiry, clue, &together[1..], "Counted with them,", finding);
    let fact = match (together.len(), finding.trace.bad_rows) {
        (2.., Some(all)) => format!("{}, of {all} such rows in all sources", describe(inquiry, clue, culprit)),
        _ => describe(inquiry, clue, culprit),
    };

    let (sample, above) = tokio::join!(
        inquiry.probe_leniently(probes::sample(suspect, &culprit.keys, clue.value), clue.fault),
        first_appears::find(inquiry, clue, culprit)
    );
    if let Some(sample) = finding.gaps.keep("Examples of the bad rows", sample) {
        finding.evidence.push(sample.sample("Some of them.".to_owned(), culprit.keys.len() + 1));
    }
    if let Some((places, evidence)) = finding.gaps.keep("Where the bad rows first appear", above) {
        finding.trace.first_appears = places;
        finding.evidence.extend(evidence);
    }
    let trace = &mut finding.trace;
    // Where the rows start is where to mend them, which may be below the sources or only some of them.
    if !trace.first_appears.is_empty() && together.len() == 1 {
        finding.fix = Some(fix(inquiry, suspect, &trace.first_appears));
    }
    let view = match inquiry.graph.owner(suspect.node) {
        owner if owner == inquiry.node => String::new(),
        owner => format!(" (raised in the view {})", inquiry.label(owner)),
    };
    let start = match &trace.first_appears[..] {
        [only] if *only == input(inquiry, suspect) || (suspect.input.is_none() && *only == place(inquiry, suspect)) => {
            String::new()
        }
        [] => String::new(),
        places => format!("; they first appear in {}", some_of(places, 2)),
    };
    trace.because = Some(format!("{fact}{view}{start}"));
    mention(inquiry, clue, &others, "Also,", finding);
}

fn sentence(text: &str) -> String {
    format!("{}.", text.strip_prefix("in ").map_or(text.to_owned(), |rest| format!("In {rest}")))
}

/// One entry for bad rows besides those blamed, since the next run would stop on them.
pub fn mention(inquiry: &Inquiry, clue: Clue, hits: &[&Hit], opening: &str, finding: &mut Finding) {
    if let Some(first) = hits.first() {
        let told: Vec<_> = hits.iter().take(3).map(|hit| tell(inquiry, clue, hit)).collect();
        let more =
            if hits.len() > told.len() { format!("; and {} more", hits.len() - told.len()) } else { String::new() };
        finding.evidence.push(first.probe.evidence(format!("{opening} {}{more}.", told.join("; "))));
    }
}

//! A value that broke a rule: which column, from which source, and in how many rows.

mod blame;
mod first_appears;
mod probes;
mod reach;
mod suspects;
mod types;
mod unblamed;
mod ways;

use futures::{StreamExt, future::join_all, stream};

use self::{
    blame::Hit,
    reach::{Narrowing, Reach},
    suspects::Suspect,
    types::Types,
    unblamed::Searched,
};
use super::{
    Finding,
    inquiry::{Inquiry, fault_in},
    live::Live,
    sample_keys,
};
use crate::{
    error::{Error, ErrorKind, Gaps, Result},
    lineage::ColumnAt,
    sql::{
        name::Quoted,
        node_query::RowSource,
        rule::{Fault, Rule},
    },
    text::some_of,
};

const MAX_SCANS: usize = 20;
const SCANS_AT_ONCE: usize = 6;
const MAX_NARROWED: usize = 8;
/// In one statement that reads each of them in its whole table.
const MAX_COLUMNS_ASKED: usize = 30;

/// What the error message tells.
#[derive(Clone, Copy)]
pub struct Clue<'a> {
    pub fault: Fault,
    pub value: Option<&'a str>,
    pub column: Option<&'a str>,
}

impl Clue<'_> {
    fn names(&self, inquiry: &Inquiry, suspect: &Suspect) -> bool {
        self.column
            .zip(suspect.feeds)
            .is_some_and(|(named, feeds)| named.eq_ignore_ascii_case(&inquiry.graph.column(feeds).name))
    }

    /// Whether a hit explains the error. Many texts fail to convert, but any one too long or NULL stops a load.
    fn is_explained_by(&self, inquiry: &Inquiry, hit: &Hit) -> bool {
        let named = self.column.and_then(|name| inquiry.graph.column_named(inquiry.node, name));
        let is_elsewhere = named.zip(hit.suspect.feeds).is_some_and(|(named, feeds)| named != feeds);
        // The value that the error quotes counts for more than the column that it names.
        (hit.tally.matching > 0 && self.value.is_some())
            || (hit.tally.bad > 0 && !is_elsewhere && !matches!(self.fault, Fault::Unconvertible(_)))
    }
}

async fn scan(inquiry: &Inquiry<'_>, clue: Clue<'_>, suspects: &[&Suspect]) -> Result<Vec<Hit>> {
    let probe = inquiry.probe_leniently(probes::count(suspects, clue.value), clue.fault).await?;
    let tallies = probes::tallies(&probe, suspects.len())?;
    Ok(suspects
        .iter()
        .zip(tallies)
        .map(|(suspect, tally)| Hit {
            suspect: (*suspect).clone(),
            tally,
            probe: probe.clone(),
            keys: Vec::new(),
            filtered_out: 0,
            is_all_filtered: false,
        })
        .collect())
}

/// Suspects that share their rows, the likeliest first.
fn into_scans<'s>(inquiry: &Inquiry, clue: Clue, suspects: &'s [Suspect]) -> Vec<Vec<&'s Suspect>> {
    let mut scans: Vec<Vec<&Suspect>> = Vec::new();
    for suspect in suspects {
        match scans.iter_mut().find(|scan| scan[0].rows == suspect.rows) {
            Some(scan) => scan.push(suspect),
            None => scans.push(vec![suspect]),
        }
    }
    scans.sort_by_key(|scan| {
        (!scan.iter().any(|suspect| suspect.plausible), !scan.iter().any(|suspect| clue.names(inquiry, suspect)))
    });
    scans
}

pub async fn search(inquiry: &Inquiry<'_>, clue: Clue<'_>, finding: &mut Finding) -> Result<()> {
    let (graph, mut blind_spots) = (inquiry.graph, Gaps::default());
    // Without the catalog the declared types serve; if the warehouse is out of reach, the scans will say so.
    let live = Live::read(inquiry, &inquiry.tables_read()).await.unwrap_or_default();
    let mut suspects = graph.trace(|tracer| suspects::find(tracer, inquiry.node, clue, &live, &mut blind_spots));
    if inquiry.has_loose_parts() {
        suspects.iter_mut().for_each(|suspect| suspect.exact = false);
    }
    let scans = into_scans(inquiry, clue, &suspects);
    let (scans, left_out) = scans.split_at(scans.len().min(MAX_SCANS));
    let rows_of = |scans: &[&Vec<&Suspect>]| {
        format!("The rows that {} read", some_of(scans.iter().map(|scan| inquiry.label(scan[0].node)), 3))
    };
    let (mut hits, mut unscanned): (Vec<Hit>, Vec<(&Vec<&Suspect>, Error)>) = Default::default();
    let (mut any_probe, mut is_found) = (None, false);
    // Long shots are scanned only if the likely places hold nothing.
    let is_likely = |scan: &Vec<&Suspect>| scan.iter().any(|suspect| suspect.plausible);
    for wave in scans.chunk_by(|a, b| is_likely(a) == is_likely(b)) {
        let scanning: Vec<_> = wave.iter().map(|suspects| scan(inquiry, clue, suspects)).collect();
        let (outcomes, mut found) =
            (stream::iter(scanning).buffered(SCANS_AT_ONCE).collect::<Vec<_>>().await, Vec::new());
        for (outcome, suspects) in outcomes.into_iter().zip(wave) {
            outcome.map_or_else(|error| unscanned.push((suspects, error)), |hits| found.extend(hits));
        }
        any_probe = any_probe.or(found.first().map(|hit| hit.probe.clone()));
        // An input that is declared with the right type can fail the probe through how it prints.
        found.retain(|hit| hit.tally.matching > 0 || (hit.tally.bad > 0 && hit.suspect.plausible));
        rank(inquiry, clue, &mut found);
        let allowed = MAX_NARROWED.saturating_sub(hits.len());
        let narrowing = found.iter_mut().enumerate().map(|(nth, hit)| narrow(inquiry, clue, &live, hit, nth < allowed));
        let narrowed: Result<()> = join_all(narrowing.collect::<Vec<_>>()).await.into_iter().collect();
        finding.gaps.keep("Whether filters on the way drop some of the bad rows", narrowed);
        hits.extend(found);
        is_found = hits.iter().any(|hit| !hit.is_all_filtered && clue.is_explained_by(inquiry, hit));
        if is_found {
            break;
        }
    }
    // Snowflake may compute a value before a filter applies, so a decoy is a last resort.
    hits.retain(|hit| !is_found || !hit.is_all_filtered);
    rank(inquiry, clue, &mut hits);
    if left_out.iter().any(|scan| !is_found || is_likely(scan)) {
        let why = format!("One failure gets {MAX_SCANS} scans. Use query for these.");
        blind_spots.add(rows_of(&left_out.iter().collect::<Vec<_>>()), why);
    }
    if hits.first().is_some_and(|hit| clue.is_explained_by(inquiry, hit)) {
        blame::blame(inquiry, clue, &hits, finding).await;
        // A scan that reads through the view at fault may fail as the run did, which is no news.
        unscanned.retain(|(_, error)| !is_found || fault_in(error) != Some(clue.fault));
    } else {
        let open = unscanned.iter().flat_map(|(scan, _)| scan.iter().copied()).collect();
        let saw_all = blind_spots.is_empty();
        let knows_limits = live.columns(inquiry.node).is_some();
        Searched { suspects: &suspects, hits: &hits, open, any_probe, saw_all, knows_limits }
            .tell(inquiry, clue, finding)
            .await;
    }
    for group in unscanned.chunk_by(|a, b| a.1.message == b.1.message) {
        finding.gaps.add(rows_of(&group.iter().map(|(scan, _)| *scan).collect::<Vec<_>>()), &group[0].1);
    }
    finding.gaps.append(blind_spots);
    Ok(())
}

fn rank(inquiry: &Inquiry, clue: Clue, hits: &mut [Hit]) {
    hits.sort_by_key(|hit| {
        (
            !clue.is_explained_by(inquiry, hit),
            hit.is_all_filtered,
            !clue.names(inquiry, &hit.suspect),
            hit.tally.matching == 0,
            !hit.suspect.exact,
            !hit.suspect.explicit,
            hit.suspect.is_whole_table,
        )
    });
}

/// Chooses the hit's sample keys, and recounts it over the rows that no filter drops on the way.
/// A hit that needs that and does not get it is no longer exact.
async fn narrow(inquiry: &Inquiry<'_>, clue: Clue<'_>, live: &Live, hit: &mut Hit, may_query: bool) -> Result<()> {
    let reach = inquiry.graph.trace(|tracer| {
        let suspect = &hit.suspect;
        hit.keys = match (suspect.inputs.first(), &suspect.input_alias) {
            _ if suspect.is_grouped => blame::group_keys(tracer, suspect),
            (Some(first), Some(alias)) => blame::row_keys(tracer, suspect, *first, alias),
            _ => Vec::new(),
        };
        let (types, computed) = (Types { tracer, live }, &inquiry.with_views_above());
        Narrowing { types, fault: clue.fault, computed }.reach(suspect, &hit.keys)
    });
    hit.suspect.exact &= matches!(reach, Reach::All);
    let (Reach::Some(suspect, keys), true) = (reach, may_query) else { return Ok(()) };
    let reached = scan(inquiry, clue, &[&suspect]).await?.pop();
    let reached = reached.ok_or_else(|| ErrorKind::BadReply.because("Snowflake gave no count."))?;
    match reached.tally.matching > 0 || (reached.tally.bad > 0 && hit.tally.matching == 0) {
        true => *hit = Hit { keys, filtered_out: hit.tally.bad.saturating_sub(reached.tally.bad), ..reached },
        false => hit.is_all_filtered = true,
    }
    Ok(())
}

/// The rows of a table in which a column that is tested for NULL has it.
pub async fn nulls_in_table(inquiry: &Inquiry<'_>, column: ColumnAt, finding: &mut Finding) -> Result<()> {
    let (clue, operand) = (
        Clue { fault: Fault::Null, value: None, column: None },
        format!("T.{}", Quoted(&inquiry.graph.column(column).name)),
    );
    let suspect = Suspect {
        rows: RowSource::all_of(inquiry.table(column.node)?, "T"),
        value_sql: format!("CAST({operand} AS VARCHAR)"),
        operand,
        rule: Rule::NotNull,
        explicit: true,
        exact: true,
        plausible: true,
        follows_rows: false,
        is_grouped: false,
        is_whole_table: true,
        node: column.node,
        branch: 0,
        column: Some(column),
        feeds: Some(column),
        inputs: vec![column],
        names_columns: true,
        input: Some(column),
        input_alias: None,
    };
    let mut hits = scan(inquiry, clue, &[&suspect]).await?;
    hits[0].keys = inquiry.graph.trace(|tracer| sample_keys::of(tracer, column.node, "T", Some(column)));
    if hits[0].tally.bad > 0 {
        blame::blame(inquiry, clue, &hits, finding).await;
        finding.trace.raised_in = None;
        finding.fix = Some(format!(
            "Fill or filter out the NULLs, which first appear in {}.",
            some_of(&finding.trace.first_appears, 2)
        ))
        .filter(|_| !finding.trace.first_appears.is_empty());
    }
    Ok(())
}

//! What to say when no scan explains the error. "It is gone" invites a rerun, so it needs the most proof.

use super::{
    Clue, MAX_COLUMNS_ASKED,
    blame::{self, Hit},
    probes::{self, Likeness},
    suspects::Suspect,
};
use crate::{
    diagnosis::evidence::{
        Finding,
        inquiry::{Inquiry, Probe},
    },
    error::{ErrorKind, Result},
    sql::rule::Fault,
    text::{counted, some_of},
};

const SUSPECTS_SHOWN: usize = 5;

pub struct Searched<'a> {
    pub suspects: &'a [Suspect],
    /// Bad values other than the one in the error.
    pub hits: &'a [Hit],
    /// The suspects that could not be scanned.
    pub open: Vec<&'a Suspect>,
    pub any_probe: Option<Probe>,
    /// Whether all the SQL could be read.
    pub saw_all: bool,
    /// Whether the catalog gave the failed table's types.
    pub knows_limits: bool,
}

impl Searched<'_> {
    pub async fn tell(self, inquiry: &Inquiry<'_>, clue: Clue<'_>, finding: &mut Finding) {
        let is_likely =
            |suspect: &&Suspect| if clue.column.is_some() { clue.names(inquiry, suspect) } else { suspect.plausible };
        match &self.open.iter().copied().filter(is_likely).collect::<Vec<_>>()[..] {
            [only] if self.saw_all && self.hits.is_empty() => blame::point_at(inquiry, &[only], finding),
            likely => finding.trace.suspects = places(inquiry, likely),
        }
        blame::mention(
            inquiry,
            clue,
            &self.hits.iter().collect::<Vec<_>>(),
            "What the error names was not found, but",
            finding,
        );
        if !self.open.is_empty() {
            return;
        }
        let what = format!("The column at fault in {}", inquiry.graph.nodes[inquiry.node].name);
        let is_filtered = self.is_in_filtered_rows(inquiry, clue, finding).await;
        let Some(is_filtered) = finding.gaps.keep(&what, is_filtered) else { return };
        let total = self.suspects.len();
        let why = if is_filtered {
            "The value is only in rows that a filter or join drops. Snowflake may convert a value before it filters, so try a TRY_ function in the suspects."
        } else if !self.knows_limits && matches!(clue.fault, Fault::TooLong | Fault::Overflow | Fault::Null) {
            "No row breaks the node's own column types, but the table's could not be read and may be stricter."
        } else if !self.saw_all {
            "It is not in the SQL that could be read."
        } else if total == 0 {
            "Nothing in the node or the views above it can raise this error on the tables as they are now. A table may have changed since, or the node type's template may add SQL."
        } else {
            finding.gone = self.hits.is_empty();
            "The value is not in those columns now. The data may have changed, the reader's role may see other rows, or the cause is elsewhere."
        };
        finding.gaps.add(what, why);
        let told = format!("No such value is there now, in the {} that could raise it.", counted(total, "place"));
        finding.evidence.extend(self.any_probe.filter(|_| finding.gone).map(|probe| probe.evidence(told)));
    }

    /// Looks for the error's value in the converted columns with no filter at all.
    async fn is_in_filtered_rows(&self, inquiry: &Inquiry<'_>, clue: Clue<'_>, finding: &mut Finding) -> Result<bool> {
        let (graph, Fault::Unconvertible(_)) = (inquiry.graph, clue.fault) else { return Ok(false) };
        let mut asked = self.suspects.iter().filter(|suspect| suspect.plausible).filter_map(|suspect| {
            let input = suspect.input?;
            Some((suspect, (graph.nodes[input.node].table_name()?, graph.column(input).name.as_str())))
        });
        let (suspects, columns): (Vec<_>, Vec<_>) = asked.by_ref().take(MAX_COLUMNS_ASKED).unzip();
        let unasked = asked.count();
        let Some(first) = suspects.first() else { return Ok(false) };
        let probe = inquiry
            .probe_leniently(probes::count_above(&first.rule, &columns, clue.value, Likeness::Same), clue.fault)
            .await?;
        let holding: Vec<_> =
            suspects.iter().zip(probe.numbers(0, columns.len())?).filter(|(_, rows)| *rows > 0).collect();
        if holding.is_empty() && unasked > 0 {
            return Err(ErrorKind::TooLarge.because(format!(
                "The value is in no row that passes the filters, but Snowflake may convert it before it filters. Only {MAX_COLUMNS_ASKED} of the {} converted columns were searched without them.",
                MAX_COLUMNS_ASKED + unasked
            )));
        }
        if holding.is_empty() {
            return Ok(false);
        }
        let told = holding
            .iter()
            .filter_map(|(it, rows)| Some(format!("{} of {}", counted(*rows, "row"), graph.column_label(it.input?))));
        let told =
            format!("The value is in {}, but a filter or guard keeps them from the conversion.", some_of(told, 3));
        finding.evidence.push(probe.evidence(told));
        finding.trace.suspects = places(inquiry, &holding.iter().map(|(suspect, _)| **suspect).collect::<Vec<_>>());
        Ok(true)
    }
}

fn places(inquiry: &Inquiry, suspects: &[&Suspect]) -> Vec<String> {
    let mut places: Vec<String> = suspects.iter().map(|suspect| blame::place(inquiry, suspect)).collect();
    places.dedup();
    places.truncate(SUSPECTS_SHOWN);
    places
}

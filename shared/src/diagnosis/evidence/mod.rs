//! Evidence from the warehouse: the column at fault, where it comes from, and the rows.

mod duplicate_key;
mod failed_test;
mod inline;
mod inquiry;
mod live;
mod missing_column;
mod missing_object;
mod nearest;
mod sample_keys;
mod stale_view;
mod values;

use serde::Serialize;
use serde_json::Value;

use self::inquiry::Inquiry;
use crate::{
    causes::{Cause, Classified},
    coalesce::Stage,
    context::Context,
    error::Gaps,
    lineage::{Graph, NodeAt},
    runs::{RunReport, Scrubber},
    sql::rule::{Fault, Kind, Target},
};

pub const MAX_FAILURES: usize = 5;
pub const MAX_TESTS: usize = 3;

/// What to look for.
#[derive(Clone)]
pub enum Lead {
    Value { fault: Fault, value: Option<String>, column: Option<String> },
    DuplicateKey,
    MissingColumn(String),
    MissingObject(String),
    StaleView(String),
    Test { name: String, sql: Option<String> },
}

impl Lead {
    pub fn of_error(found: &Classified, error: &str) -> Option<Self> {
        let value = |fault| Self::Value {
            fault,
            value: found.subject.clone().filter(|subject| Some(subject) != found.column.as_ref()),
            column: found.column.clone(),
        };
        Some(match found.cause {
            Cause::BadValue => value(Fault::Unconvertible(kind_wanted(error, found.subject.as_deref()?)?)),
            Cause::ValueTooLong => value(Fault::TooLong),
            Cause::NumericOverflow => value(Fault::Overflow),
            Cause::NullViolation => {
                Self::Value { fault: Fault::Null, value: None, column: found.column.clone().or(found.subject.clone()) }
            }
            Cause::DivisionByZero => value(Fault::ZeroDivisor),
            Cause::DuplicateMergeKey => Self::DuplicateKey,
            Cause::InvalidIdentifier => Self::MissingColumn(found.subject.clone()?),
            Cause::ObjectNotFound
                if found
                    .object_kind
                    .as_deref()
                    .is_none_or(|kind| ["object", "table", "view"].iter().any(|word| kind.ends_with(word))) =>
            {
                Self::MissingObject(found.subject.clone()?)
            }
            Cause::StaleView => Self::StaleView(found.subject.clone().or(found.view.clone())?),
            _ => return None,
        })
    }

    pub fn test(stage: &Stage, report: &RunReport) -> Self {
        // SQL from which a secret was removed would run, and count other rows.
        Self::Test { name: stage.name.clone(), sql: report.sql(stage).filter(|sql| *sql == stage.unredacted_sql()) }
    }
}

/// The type that a value would not convert to. The word nearest the value names it, before or after.
fn kind_wanted(error: &str, value: &str) -> Option<Kind> {
    let (before, after) = [format!("'{value}'"), format!("\"{value}\""), format!(" {value} to ")]
        .iter()
        .find_map(|quoted| error.split_once(quoted.as_str()))?;
    let words = |text| {
        str::split(text, |c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word: &&str| !word.is_empty())
    };
    words(before).rev().take(2).chain(words(after).take(3)).find_map(|word| Some(Target::of_type(word)?.kind))
}

#[derive(Clone, Default, Serialize)]
pub struct Trace {
    /// The failed node's column.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<String>,
    /// Every column of a repeated key that has several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub key: Vec<String>,
    /// Where the SQL that raises the error is, often a view above the failed node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raised_in: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub origins: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bad_rows: Option<u64>,
    /// The highest places at which the bad rows were seen.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub first_appears: Vec<String>,
    /// The joined node that multiplies rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fans_out: Option<String>,
    /// What a missing name may have become.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nearest_name: Option<String>,
    /// Places that could be at fault, when the warehouse did not settle it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub suspects: Vec<String>,
    /// For the summary.
    #[serde(skip)]
    pub because: Option<String>,
}

#[derive(Clone, Serialize)]
pub struct Evidence {
    pub finding: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cite: Option<String>,
    /// The cited result holds all of it.
    pub sql: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rows: Vec<Vec<Value>>,
}

#[derive(Clone, Default)]
pub struct Finding {
    pub trace: Trace,
    pub evidence: Vec<Evidence>,
    pub fix: Option<String>,
    pub is_edit: bool,
    /// A query showed it.
    pub confirmed: bool,
    /// Everything was scanned, and nothing is wrong with it now.
    pub gone: bool,
    pub gaps: Gaps,
}

pub async fn gather(cx: &Context, graph: &Graph, node: NodeAt, lead: Lead, scrubber: &Scrubber) -> Finding {
    cx.progress(format!("Looking in the warehouse for the cause in {}", graph.nodes[node].name));
    let above = graph.above(&[node]).into_iter();
    let unfolded = graph.unfolded(&above.chain([node]).collect::<Vec<_>>());
    let graph = unfolded.as_ref().unwrap_or(graph);
    let (inquiry, mut finding) = (Inquiry { cx, graph, node, scrubber }, Finding::default());
    let outcome = match &lead {
        Lead::Value { fault, value, column } => {
            values::search(
                &inquiry,
                values::Clue { fault: *fault, value: value.as_deref(), column: column.as_deref() },
                &mut finding,
            )
            .await
        }
        Lead::DuplicateKey => duplicate_key::in_merge(&inquiry, &mut finding).await,
        Lead::MissingColumn(name) => missing_column::search(&inquiry, name, &mut finding).await,
        Lead::MissingObject(name) => missing_object::search(&inquiry, name, &mut finding).await,
        Lead::StaleView(name) => stale_view::search(&inquiry, name, &mut finding).await,
        Lead::Test { name, sql } => failed_test::search(&inquiry, name, sql.as_deref(), &mut finding).await,
    };
    finding.gaps.keep(format!("The evidence in the warehouse for {}", graph.nodes[node].name), outcome);
    finding
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::causes::classify;

    #[test]
    fn a_bad_value_is_sought_as_the_type_that_refused_it() {
        for (error, kind) in [
            ("100038 (22018): Numeric value '' is not recognized", Kind::Number),
            (
                "DML operation to table DATE failed on column TIME with error: Numeric value 'a date' is not recognized",
                Kind::Number,
            ),
            ("Date 'TBD' is not recognized", Kind::Date),
            ("Timestamp 'o'clock' is not recognized", Kind::Timestamp),
            ("Time '25:00' is not recognized", Kind::Time),
            ("Boolean value 'maybe' is not recognized", Kind::Boolean),
            ("Can't parse '31/31/20' as date with format 'DD/MM/YY'", Kind::Date),
            ("Failed to cast variant value \"none\" to FIXED", Kind::Number),
        ] {
            assert!(
                matches!(Lead::of_error(&classify(error, None), error), Some(Lead::Value { fault, .. }) if fault == Fault::Unconvertible(kind)),
                "{error}"
            );
        }
    }
}

//! Comparing data between two places. The comparing happens in the warehouse.

mod answer;
mod bins;
mod catalog;
pub mod change;
pub mod histogram;
mod keys;
pub mod profile;
pub mod queries;
mod relation;
pub mod row_count;
pub mod rows;
pub mod schema;
mod session;
mod sides;
pub mod top_k;
pub mod values;

use serde::Serialize;
pub use session::Session;
pub use sides::{Pair, Sides, selected};

use crate::{
    error::{Error, Gaps},
    text::counted,
};

const SIDES: [&str; 2] = ["base", "current"];

/// In the order in which one outweighs another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Same,
    NotChecked,
    Different,
}

impl Verdict {
    /// A difference stands whatever else was missed; sameness needs all of it.
    fn of(is_different: bool, is_whole: bool) -> Self {
        match (is_different, is_whole) {
            (true, _) => Self::Different,
            (false, true) => Self::Same,
            (false, false) => Self::NotChecked,
        }
    }

    fn word(self) -> &'static str {
        match self {
            Self::Same => "Same",
            Self::NotChecked => "Not checked",
            Self::Different => "Different",
        }
    }
}

#[derive(Serialize)]
pub struct Check<T> {
    summary: String,
    check: &'static str,
    verdict: Verdict,
    base: String,
    current: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    filter: Option<String>,
    #[serde(flatten)]
    figures: Option<T>,
    not_checked: Gaps,
    for_page: session::Statements,
}

/// What a check saw in the part that it could look at.
pub struct Finding<T> {
    is_different: bool,
    words: String,
    figures: T,
}

impl<T> Finding<T> {
    fn map<U>(self, wrap: fn(T) -> U) -> Finding<U> {
        Finding { is_different: self.is_different, words: self.words, figures: wrap(self.figures) }
    }
}

/// Why a check has no figures.
pub enum Stop {
    /// There is nothing to compare, which is an answer.
    Unchecked(String),
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

type Attempt<T> = Result<Finding<T>, Stop>;

/// Which of the differing rows to show.
#[derive(Clone, Copy)]
pub struct Window {
    offset: usize,
    size: usize,
}

impl Window {
    const DEFAULT_ROWS: usize = 50;

    pub fn new(offset: Option<usize>, size: Option<usize>) -> Self {
        Self { offset: offset.unwrap_or(0), size: size.unwrap_or(Self::DEFAULT_ROWS).min(crate::snowflake::MAX_ROWS) }
    }

    fn next(self, shown: usize, total: u64) -> Option<usize> {
        Some(self.offset + shown).filter(|next| (*next as u64) < total && shown > 0)
    }
}

/// `pattern` for each of 1 to `count`, with the number in place of `#`.
fn numbered(count: usize, pattern: &str) -> Vec<String> {
    (1..=count).map(|number| pattern.replace('#', &number.to_string())).collect()
}

/// How a check of several tables went.
fn tally(verdicts: &[Verdict], what: &str) -> Result<String, Stop> {
    let count = |wanted| verdicts.iter().filter(|verdict| **verdict == wanted).count();
    match (verdicts.len(), count(Verdict::NotChecked)) {
        (0, _) => Err(Stop::Unchecked("The selection picks no table on either side.".to_owned())),
        (all, unchecked) if all == unchecked => Ok("No table could be compared; not_checked says why.".to_owned()),
        (all, _) => Ok(format!("{} of {} had the same {what}.", count(Verdict::Same), counted(all, "table"))),
    }
}

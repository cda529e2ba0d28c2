//! How many rows each table has on each side.

use serde::Serialize;

use super::{
    Attempt, Finding, Pair, Session, Stop, Verdict,
    answer::{cause_of, classed, count_in},
    catalog::missing,
    tally,
};
use crate::{
    causes::Cause,
    text::{counted, some_of},
};

#[derive(Serialize)]
pub struct Figures {
    /// Those that differ come first.
    tables: Vec<Counted>,
}

impl Figures {
    pub(super) fn are_all_zero(&self) -> bool {
        self.tables.iter().all(|table| (table.base, table.current) == (Some(0), Some(0)))
    }
}

/// A count that is unknown is null, never 0.
#[derive(Serialize)]
struct Counted {
    table: String,
    verdict: Verdict,
    base: Option<u64>,
    current: Option<u64>,
}

pub async fn compare(session: &Session<'_>, pairs: &[Pair]) -> Attempt<Figures> {
    let comparable = pairs.iter().filter_map(|pair| pair.tables().ok()).flatten();
    let counts: Vec<_> = comparable.map(|table| format!("SELECT COUNT(*) FROM {}", session.filtered(table))).collect();
    session.cx.progress("Counting rows");
    let note = |statement: &_, found: &_| session.note("Counting rows", statement, found);
    let mut counts = session.cx.snowflake.scalars(&counts, &note).await.into_iter();
    let (mut tables, mut failure) = (Vec::new(), None);
    for pair in pairs {
        let mut count = |table| match counts.next()?.and_then(|cell| count_in(&cell)) {
            Ok(count) => Some(count),
            Err(error) => {
                if cause_of(&error) == Some(Cause::ObjectNotFound) {
                    session.missed(&pair.name, missing(table));
                } else {
                    session.missed(&pair.name, classed(error.clone()));
                    failure.get_or_insert(error);
                }
                None
            }
        };
        let [base, current] =
            pair.tables().map_err(|why| session.missed(&pair.name, why)).map_or([None; 2], |both| both.map(&mut count));
        let verdict =
            match base.zip(current).map(|(base, current)| (base != current, session.expect_rows([base, current]))) {
                Some((is_different, Ok(()))) => Verdict::of(is_different, true),
                Some((_, Err(Stop::Unchecked(why)))) => {
                    session.missed(&pair.name, why);
                    Verdict::NotChecked
                }
                _ => Verdict::NotChecked,
            };
        tables.push(Counted { table: pair.name.clone(), verdict, base, current });
    }
    tables.sort_by_key(|table| std::cmp::Reverse(table.verdict));
    let verdicts: Vec<_> = tables.iter().map(|table| table.verdict).collect();
    let differing: Vec<_> = tables
        .iter()
        .filter(|table| table.verdict == Verdict::Different)
        .filter_map(|table| Some(format!("{} ({} in base, {} in current)", table.table, table.base?, table.current?)))
        .collect();
    let words = match (&tables[..], failure) {
        (_, Some(error)) if verdicts.iter().all(|verdict| *verdict == Verdict::NotChecked) => return Err(error.into()),
        ([Counted { table, verdict: Verdict::Same, base: Some(rows), .. }], _) => {
            format!("{table} has {} on each side.", counted(*rows, "row"))
        }
        _ if differing.is_empty() => tally(&verdicts, "row count")?,
        _ => format!(
            "The row count differs in {}. {}",
            some_of(&differing, 3),
            if tables.len() > 1 { tally(&verdicts, "row count")? } else { String::new() }
        ),
    };
    Ok(Finding { is_different: !differing.is_empty(), words: words.trim_end().to_owned(), figures: Figures { tables } })
}

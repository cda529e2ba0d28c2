//! How a number or a date is spread, in bins that span both sides.

use serde::Serialize;
use serde_json::Value;

use super::{Attempt, Finding, Pair, Session, Stop, answer::Cells, bins, relation::Family};
use crate::{
    error::{ErrorKind, Result},
    names::Named,
    text::counted,
};

#[derive(Serialize)]
pub struct Figures {
    column: String,
    base_nulls: u64,
    current_nulls: u64,
    /// NaN and the infinities, which have no bin.
    base_not_finite: u64,
    current_not_finite: u64,
    min: Value,
    max: Value,
    bins: Vec<Bin>,
}

#[derive(Serialize)]
struct Bin {
    from: String,
    to: String,
    base: u64,
    current: u64,
}

pub async fn compare(session: &Session<'_>, pair: &Pair, column: &str, most_bins: usize) -> Attempt<Figures> {
    let both = session.relations(pair).await?;
    let column = both.column(column)?;
    let (name, [old, new]) = (column.name().to_owned(), &column.types);
    let (binned, is_date) = match column.families() {
        [Family::Moment, Family::Moment] => ("CAST(V1 AS DATE)", true),
        [Family::Number, Family::Number] if old == "FLOAT" || new == "FLOAT" => {
            ("IFF(ABS(V1) <= 1.7e308, V1, NULL)", false)
        }
        [Family::Number, Family::Number] => ("V1", false),
        [base, current] if base != current => {
            return Err(Stop::Unchecked(format!("{name} is {old} in base and {new} in current.")));
        }
        _ => {
            return Err(ErrorKind::BadInput
                .because(format!("{name} is {new}. A histogram takes a number or a date; use top_k_diff."))
                .into());
        }
    };
    let from = format!("(SELECT IN_BASE, IN_CURRENT, V1, {binned} AS BINNED FROM {})", both.stacked(&[column]));
    let tally = |conditions: Vec<String>| {
        let counts = conditions.iter().flat_map(|when| {
            ["IN_BASE", "IN_CURRENT"].map(|side| format!("COUNT(CASE WHEN {side} = 1 AND {when} THEN 1 END)"))
        });
        (1..).zip(counts).map(|(number, count)| format!("{count} AS N{number}")).collect::<Vec<_>>().join(", ")
    };
    let counts = tally(["TRUE", "V1 IS NULL", "V1 IS NOT NULL AND BINNED IS NULL"].map(String::from).into());
    let found = session
        .ask(
            "Finding the range",
            &format!("SELECT {counts}, MIN(BINNED) AS LOWEST, MAX(BINNED) AS HIGHEST FROM {from}"),
            1,
        )
        .await?;
    let mut cells = Cells::first(&found)?;
    let [base_rows, current_rows, base_nulls, current_nulls, base_not_finite, current_not_finite] = cells.counts()?;
    session.expect_rows([base_rows, current_rows])?;
    let (min, max, mut bins) = (cells.value()?, cells.value()?, Vec::new());
    if let Some((lowest, highest)) = min.as_str().zip(max.as_str()) {
        let edges =
            if is_date { bins::for_dates } else { bins::for_numbers }(lowest, highest, most_bins).ok_or_else(|| {
                Stop::Unchecked(format!(
                    "The range of {name}, {lowest} to {highest}, cannot be put in bins. Narrow it with a filter."
                ))
            })?;
        // Rows are counted against the very edges that are shown. The outer two are open, so no row is lost.
        let below = edges[1..edges.len() - 1]
            .iter()
            .map(|edge| if is_date { format!("BINNED < CAST('{edge}' AS DATE)") } else { format!("BINNED < {edge}") });
        let counts = tally(below.chain(["BINNED IS NOT NULL".to_owned()]).collect());
        let found = session.ask("Counting each bin", &format!("SELECT {counts} FROM {from}"), 1).await?;
        let (mut cells, mut before) = (Cells::first(&found)?, [0, 0]);
        let bin = |ends: &[String]| {
            let so_far = cells.counts()?;
            let [base, current] = [0, 1].map(|side| so_far[side].saturating_sub(before[side]));
            before = so_far;
            Ok(Bin { from: ends[0].clone(), to: ends[1].clone(), base, current })
        };
        bins = edges.windows(2).map(bin).collect::<Result<_>>()?;
    }
    let differing = bins.iter().filter(|bin| bin.base != bin.current).count();
    let mut words = match (differing, bins.len()) {
        (_, 0) => format!("{name} has no value on either side."),
        (0, all) => format!(
            "The counts of {name} are equal in {}, which does not show that each value is.",
            counted(all, "bin")
        ),
        (_, all) => format!("The counts of {name} differ in {differing} of {}.", counted(all, "bin")),
    };
    let others = [("NULL", base_nulls, current_nulls), ("NaN or infinite", base_not_finite, current_not_finite)];
    let others: Vec<_> = others.into_iter().filter(|(_, base, current)| base != current).collect();
    words.extend(others.iter().map(|(what, base, current)| {
        format!(" It is {what} in {} of base and {current} of current.", counted(*base, "row"))
    }));
    Ok(Finding {
        is_different: differing > 0 || !others.is_empty(),
        words,
        figures: Figures {
            column: name,
            base_nulls,
            current_nulls,
            base_not_finite,
            current_not_finite,
            min,
            max,
            bins,
        },
    })
}

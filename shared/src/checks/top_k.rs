//! A column's commonest values on either side. NULL is a value, and ties go by value.

use serde::Serialize;
use serde_json::Value;

use super::{Attempt, Finding, Pair, Session, answer::Cells};
use crate::{error::Result, names::Named, text::counted};

#[derive(Serialize)]
pub struct Figures {
    column: String,
    base_rows: u64,
    current_rows: u64,
    distinct_values: u64,
    /// Among all of them, not only those shown.
    differing_values: u64,
    values: Vec<Frequency>,
}

#[derive(Serialize)]
struct Frequency {
    value: Value,
    base: u64,
    current: u64,
    #[serde(skip)]
    is_top: bool,
}

pub async fn compare(session: &Session<'_>, pair: &Pair, column: &str, k: usize) -> Attempt<Figures> {
    let both = session.relations(pair).await?;
    let column = both.column(column)?;
    let rank = |by| format!("ROW_NUMBER() OVER (ORDER BY {by} DESC, V1) <= {k}");
    let sql = format!(
        "WITH PLUMBLINE_VALUES AS (SELECT SUM(IN_BASE) AS N_BASE, SUM(IN_CURRENT) AS N_CURRENT, V1 FROM {stacked} GROUP BY V1)\n\
         SELECT T.*, R.N_BASE, R.N_CURRENT, R.IS_TOP, R.V1 FROM (SELECT COALESCE(SUM(N_BASE), 0) AS BASE_ROWS, COALESCE(SUM(N_CURRENT), 0) AS CURRENT_ROWS, \
         COUNT(*) AS ALL_VALUES, COUNT(CASE WHEN N_BASE <> N_CURRENT THEN 1 END) AS DIFFERING FROM PLUMBLINE_VALUES) T\n\
         LEFT JOIN (SELECT * FROM (SELECT N_BASE, N_CURRENT, V1, IFF((N_BASE > 0 AND {}) OR (N_CURRENT > 0 AND {}), 1, 0) AS IS_TOP, \
         IFF(N_BASE <> N_CURRENT AND {}, 1, 0) AS HAS_MOVED FROM PLUMBLINE_VALUES) WHERE IS_TOP + HAS_MOVED > 0) R ON TRUE\n\
         ORDER BY GREATEST(R.N_BASE, R.N_CURRENT) DESC, R.V1",
        rank("N_BASE"),
        rank("N_CURRENT"),
        rank("ABS(N_BASE - N_CURRENT)"),
        stacked = both.stacked(&[column]),
    );
    let found = session.ask("Counting values", &sql, 3 * k).await?;
    let [base_rows, current_rows, distinct_values, differing_values] = Cells::first(&found)?.counts()?;
    session.expect_rows([base_rows, current_rows])?;
    let frequency = |row: &Vec<Value>| {
        let mut cells = Cells::of(row);
        let [.., base, current, is_top] = cells.counts::<7>()?;
        Ok(Frequency { value: cells.value()?, base, current, is_top: is_top == 1 })
    };
    let mut values = found.rows.iter().filter(|_| distinct_values > 0).map(frequency).collect::<Result<Vec<_>>>()?;
    // Rarer values are shown only when they alone explain the verdict.
    let top_differs = values.iter().any(|value| value.is_top && value.base != value.current);
    values.retain(|value| value.is_top || !top_differs);
    let (all, name) = (counted(distinct_values, "value"), column.name().to_owned());
    let words = match (differing_values, top_differs) {
        (0, _) => format!("{name} has {all}, each as often on one side as on the other."),
        (_, true) => format!("The count differs for {differing_values} of the {all} of {name}."),
        (_, false) => {
            format!("The top {k} of {name} are equal, but the count differs for {differing_values} of its {all}.")
        }
    };
    Ok(Finding {
        is_different: differing_values > 0,
        words,
        figures: Figures { column: name, base_rows, current_rows, distinct_values, differing_values, values },
    })
}

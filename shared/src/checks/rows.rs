//! Whole rows compared with no key, counting repeats.

use serde::Serialize;
use serde_json::Value;

use super::{
    Attempt, Finding, Pair, Session, Stop, Window,
    answer::Cells,
    numbered,
    relation::{OneSided, Relations},
};
use crate::{names::Named, snowflake::Column, text::counted};

#[derive(Serialize)]
pub struct Figures {
    base_rows: u64,
    current_rows: u64,
    /// A changed row is one of each.
    added: u64,
    removed: u64,
    #[serde(flatten)]
    one_sided: OneSided,
    /// The first two say how often each side has the row.
    columns: Vec<Column>,
    rows: Vec<Vec<Value>>,
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_offset: Option<usize>,
}

pub async fn compare(session: &Session<'_>, pair: &Pair, window: Window) -> Attempt<Figures> {
    of_relations(session, &session.relations(pair).await?, window).await
}

pub(super) async fn of_relations(session: &Session<'_>, both: &Relations, window: Window) -> Attempt<Figures> {
    let compared = both.comparable(session);
    if compared.is_empty() {
        return Err(Stop::Unchecked(format!(
            "The sides have no column in common that can be compared.{}",
            both.one_sided.words()
        )));
    }
    let sql = format!(
        "WITH PLUMBLINE_ROWS AS (SELECT SUM(IN_BASE) AS N_BASE, SUM(IN_CURRENT) AS N_CURRENT, {values} FROM {stacked} GROUP BY {values})\n\
         SELECT T.*, R.* FROM (SELECT COALESCE(SUM(N_BASE), 0) AS BASE_ROWS, COALESCE(SUM(N_CURRENT), 0) AS CURRENT_ROWS, \
         COALESCE(SUM(GREATEST(N_CURRENT - N_BASE, 0)), 0) AS ADDED, COALESCE(SUM(GREATEST(N_BASE - N_CURRENT, 0)), 0) AS REMOVED, \
         COUNT(CASE WHEN N_BASE <> N_CURRENT THEN 1 END) AS DIFFERING FROM PLUMBLINE_ROWS) T\n\
         LEFT JOIN (SELECT * FROM PLUMBLINE_ROWS WHERE N_BASE <> N_CURRENT ORDER BY {values} LIMIT {size} OFFSET {offset}) R ON TRUE ORDER BY {values}",
        values = numbered(compared.len(), "V#").join(", "),
        stacked = both.stacked(&compared),
        size = window.size,
        offset = window.offset,
    );
    let found = session.ask("Comparing whole rows", &sql, window.size).await?;
    let [base_rows, current_rows, added, removed, differing] = Cells::first(&found)?.counts()?;
    session.expect_rows([base_rows, current_rows])?;
    let names = ["in_base", "in_current"].into_iter().chain(compared.iter().map(|column| column.name()));
    let columns = names
        .zip(found.columns.into_iter().skip(5))
        .map(|(name, column)| Column { name: name.to_owned(), ..column })
        .collect();
    let rows = found.rows.into_iter().map(|row| row.into_iter().skip(5).collect::<Vec<_>>());
    let rows: Vec<_> = rows.filter(|row| row.first().is_some_and(|count| !count.is_null())).collect();
    let words = match (differing, base_rows) {
        (0, 0) => "Both sides are empty.".to_owned(),
        (0, _) => format!(
            "Both sides have the same {} in {}, counting repeats.",
            counted(base_rows, "row"),
            counted(compared.len(), "column")
        ),
        _ => format!(
            "{removed} of {} are only in base, and {added} of {current_rows} only in current.",
            counted(base_rows, "row")
        ),
    };
    let (next_offset, truncated) = (window.next(rows.len(), differing), (rows.len() as u64) < differing);
    Ok(Finding {
        is_different: differing > 0 || !both.one_sided.is_empty(),
        words: words + &both.caveats(),
        figures: Figures {
            base_rows,
            current_rows,
            added,
            removed,
            one_sided: both.one_sided.clone(),
            columns,
            rows,
            truncated,
            next_offset,
        },
    })
}

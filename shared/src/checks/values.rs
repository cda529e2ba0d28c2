//! Rows matched by key: which were added, removed or changed, and in which columns. It takes one join.

use serde::Serialize;
use serde_json::Value;

use super::{
    Attempt, Finding, Pair, Session, Window,
    answer::Cells,
    keys::{self, KeyProblem},
    numbered,
    relation::{OneSided, Relations, Shared},
};
use crate::{
    error::Result,
    names::Named,
    text::{around, counted, some_of},
};

const VALUE_BYTES: usize = 300;

pub struct Options<'a> {
    pub key: &'a [String],
    pub columns: &'a [String],
    pub exclude: &'a [String],
    pub window: Window,
}

/// A count that is unknown is null, never 0.
#[derive(Default, Serialize)]
pub struct Figures {
    primary_key: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key_candidates: Option<Vec<String>>,
    base_rows: Option<u64>,
    current_rows: Option<u64>,
    added: Option<u64>,
    removed: Option<u64>,
    changed: Option<u64>,
    key_problems: Vec<KeyProblem>,
    /// Every column that was compared, the most changed first.
    columns: Vec<ChangedColumn>,
    #[serde(flatten)]
    one_sided: OneSided,
    differing_rows: Vec<DifferingRow>,
    /// The `offset` at which a repeat of the call goes on.
    #[serde(skip_serializing_if = "Option::is_none")]
    next_offset: Option<usize>,
}

#[derive(Serialize)]
struct ChangedColumn {
    column: String,
    changed: u64,
}

#[derive(Serialize)]
struct DifferingRow {
    change: Value,
    key: Vec<Value>,
    values: Vec<ChangedValue>,
}

#[derive(Serialize)]
struct ChangedValue {
    column: String,
    base: Value,
    current: Value,
}

impl ChangedValue {
    /// Long texts are shown where they part.
    fn new(column: &Shared, base: Value, current: Value) -> Self {
        let [old, new] = [&base, &current].map(|value| value.as_str().unwrap_or_default());
        let parting = old.chars().zip(new.chars()).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum();
        let [base, current] = [&base, &current].map(|value| match value {
            Value::String(text) if text.len() > VALUE_BYTES => around(text, parting, VALUE_BYTES).into(),
            value => value.clone(),
        });
        Self { column: column.name().to_owned(), base, current }
    }
}

/// One row of totals, beside each differing row in the window. PRESENT, not a value, says which side has a row.
fn join(both: &Relations, key: &[Shared], columns: &[&Shared], has_null_keys: bool, window: Window) -> String {
    let [base, current] = [0, 1].map(|side| {
        let keys = (1..).zip(key).map(|(number, part)| format!(", {} AS K{number}", part.comparable(side)));
        let values = (1..).zip(columns).map(|(number, column)| format!(", {} AS V{number}", column.comparable(side)));
        format!("(SELECT 1 AS PRESENT{} FROM {})", keys.chain(values).collect::<String>(), both.from[side])
    });
    let (of_key, of_columns) =
        (|pattern| numbered(key.len(), pattern), |pattern| numbered(columns.len(), pattern).concat());
    format!(
        "WITH PLUMBLINE_ROWS AS (SELECT * FROM (SELECT CASE WHEN B.PRESENT IS NULL THEN 'added' WHEN C.PRESENT IS NULL THEN 'removed' ELSE 'changed' END AS KIND, \
         {either_key}{compared}\nFROM {base} B\nFULL OUTER JOIN {current} C ON {on})\nWHERE CASE WHEN KIND <> 'changed' THEN 1{any_differs} ELSE 0 END = 1)\n\
         SELECT T.*, R.* FROM (SELECT COUNT(CASE WHEN KIND = 'added' THEN 1 END) AS ADDED, COUNT(CASE WHEN KIND = 'removed' THEN 1 END) AS REMOVED, \
         COUNT(CASE WHEN KIND = 'changed' THEN 1 END) AS CHANGED{sums} FROM PLUMBLINE_ROWS) T\n\
         LEFT JOIN (SELECT KIND, {keys}{shown} FROM PLUMBLINE_ROWS ORDER BY {keys} LIMIT {size} OFFSET {offset}) R ON TRUE ORDER BY {keys}",
        either_key = of_key("COALESCE(C.K#, B.K#) AS K#").join(", "),
        compared = of_columns(
            ", B.V# AS B#, C.V# AS C#, IFF(B.PRESENT = C.PRESENT AND (B.V# IS DISTINCT FROM C.V#), 1, 0) AS D#"
        ),
        on = of_key(if has_null_keys { "(B.K# IS NOT DISTINCT FROM C.K#)" } else { "B.K# = C.K#" }).join(" AND "),
        any_differs = of_columns(" WHEN D# = 1 THEN 1"),
        sums = of_columns(", COALESCE(SUM(D#), 0) AS N#"),
        keys = of_key("K#").join(", "),
        shown = of_columns(", IFF(D# = 1, B#, NULL) AS WAS#, IFF(D# = 1, C#, NULL) AS NOW#"),
        size = window.size,
        offset = window.offset,
    )
}

fn differing_row(row: &[Value], key: &[Shared], columns: &[&Shared]) -> Result<DifferingRow> {
    let mut cells = Cells::of(row.get(3 + columns.len()..).unwrap_or_default());
    let mut row = DifferingRow { change: cells.value()?, key: cells.values(key.len())?, values: Vec::new() };
    for column in columns {
        let (base, current) = (cells.value()?, cells.value()?);
        row.values.extend((!base.is_null() || !current.is_null()).then(|| ChangedValue::new(column, base, current)));
    }
    Ok(row)
}

pub async fn compare(session: &Session<'_>, pair: &Pair, options: &Options<'_>) -> Attempt<Figures> {
    of_relations(session, session.relations(pair).await?, options).await
}

pub(super) async fn of_relations(
    session: &Session<'_>,
    mut both: Relations,
    options: &Options<'_>,
) -> Attempt<Figures> {
    let key = options.key.iter().map(|name| both.column(name).cloned()).collect::<Result<Vec<_>, _>>()?;
    let mut figures =
        Figures { primary_key: key.iter().map(|part| part.name().to_owned()).collect(), ..Figures::default() };
    let unmatched = |why: String, figures: Figures| {
        session.missed("The values", &why);
        let counts = figures.base_rows.zip(figures.current_rows).filter(|(base, current)| base != current);
        let known = counts
            .map(|(base, current)| format!(" Base has {} and current {current}.", counted(base, "row")))
            .unwrap_or_default()
            + &figures.one_sided.words();
        Ok(Finding { is_different: !known.is_empty(), words: why + &known, figures })
    };
    if key.is_empty() {
        let candidates = keys::candidates(session, &both).await?;
        let next = match candidates.is_empty() {
            true => {
                "No one column is unique. Give several as primary_key, or use query_diff, which needs none.".to_owned()
            }
            false => format!("Give primary_key. These are unique on both sides: {}.", some_of(&candidates, 5)),
        };
        return unmatched(
            format!("There is no key to match rows by. {next}"),
            Figures { key_candidates: Some(candidates), ..figures },
        );
    }
    both.narrow(options.columns, options.exclude)?;
    let ((base_rows, in_base), (current_rows, in_current)) =
        tokio::try_join!(keys::examine(session, &both, &key, 0), keys::examine(session, &both, &key, 1))?;
    session.expect_rows([base_rows, current_rows])?;
    (figures.base_rows, figures.current_rows, figures.one_sided) =
        (Some(base_rows), Some(current_rows), both.one_sided.clone());
    figures.key_problems = in_base.into_iter().chain(in_current).collect();
    let problems = figures.key_problems.iter().map(KeyProblem::words).collect::<Vec<_>>().join("; ");
    if figures.key_problems.iter().any(|problem| problem.is_ambiguous) {
        return unmatched(
            format!(
                "The key does not tell rows apart: {problems}. Choose another, or use query_diff, which needs none."
            ),
            figures,
        );
    }

    let mut columns = both.comparable(session);
    columns.retain(|column| key.iter().all(|part| part.name() != column.name()));
    let has_null_keys = figures.key_problems.iter().any(|problem| problem.null_keys > 0);
    let found = session
        .ask("Comparing rows by key", &join(&both, &key, &columns, has_null_keys, options.window), options.window.size)
        .await?;
    let mut totals = Cells::first(&found)?;
    let [added, removed, changed] = totals.counts()?;
    if base_rows + added != current_rows + removed {
        session.missed(
            "The counts",
            "They do not add up, so a side changed during the check or is not the same twice. Repeat it.",
        );
    }
    (figures.added, figures.removed, figures.changed) = (Some(added), Some(removed), Some(changed));
    for column in &columns {
        figures.columns.push(ChangedColumn { column: column.name().to_owned(), changed: totals.count()? });
    }
    figures.columns.sort_by_key(|column| std::cmp::Reverse(column.changed));
    figures.differing_rows = found.rows.iter().map(|row| differing_row(row, &key, &columns)).collect::<Result<_>>()?;
    figures.differing_rows.retain(|row| !row.change.is_null());
    figures.next_offset = options.window.next(figures.differing_rows.len(), added + removed + changed);

    let most: Vec<_> = figures
        .columns
        .iter()
        .filter(|column| column.changed > 0)
        .map(|column| format!("{} in {}", column.column, column.changed))
        .collect();
    let mut words = match (added + removed + changed, base_rows) {
        (0, 0) => "Both sides are empty.".to_owned(),
        (0, _) => format!(
            "{} matched by key, with no change in {}.",
            counted(base_rows, "row"),
            counted(columns.len(), "other column")
        ),
        _ => {
            let most = if most.is_empty() { String::new() } else { format!(" ({})", some_of(most, 5)) };
            format!(
                "Of {} in base, {removed} removed and {changed} changed{most}; {added} added.",
                counted(base_rows, "row")
            )
        }
    };
    words += &both.caveats();
    if has_null_keys {
        words += &format!(" NULL was matched as a value: {problems}.");
    }
    Ok(Finding { is_different: added + removed + changed > 0 || !both.one_sided.is_empty(), words, figures })
}

//! Whether a key tells rows apart. It is checked before any join, which a bad key would multiply.

use serde::Serialize;
use serde_json::Value;

use super::{
    SIDES, Session,
    answer::Cells,
    numbered,
    relation::{Family, Relations, Shared},
};
use crate::{error::Result, names::Named, text::counted};

const EXAMPLES: usize = 5;
const CANDIDATES_TRIED: usize = 40;

#[derive(Serialize)]
pub struct KeyProblem {
    side: &'static str,
    /// Rows with NULL in any part of the key. They are not counted as duplicates.
    pub null_keys: u64,
    duplicate_keys: u64,
    duplicate_rows: u64,
    examples: Vec<Vec<Value>>,
    /// Whether two rows cannot be told apart, even with NULL taken as a value.
    #[serde(skip)]
    pub is_ambiguous: bool,
}

impl KeyProblem {
    pub fn words(&self) -> String {
        let repeated = (self.duplicate_keys > 0).then(|| {
            format!("{} repeated over {}", counted(self.duplicate_keys, "key"), counted(self.duplicate_rows, "row"))
        });
        let null = (self.null_keys > 0).then(|| format!("{} with NULL in the key", counted(self.null_keys, "row")));
        format!("{} has {}", self.side, repeated.into_iter().chain(null).collect::<Vec<_>>().join(" and "))
    }
}

/// A side's row count, and what is wrong with its keys.
pub async fn examine(
    session: &Session<'_>,
    both: &Relations,
    key: &[Shared],
    side: usize,
) -> Result<(u64, Option<KeyProblem>)> {
    let parts: Vec<_> =
        (1..).zip(key).map(|(number, part)| format!("{} AS K{number}", part.comparable(side))).collect();
    let (parts, keys, is_null) =
        (parts.join(", "), numbered(key.len(), "K#").join(", "), numbered(key.len(), "K# IS NULL").join(" OR "));
    let sql = format!(
        "WITH PLUMBLINE_KEYS AS (SELECT COUNT(*) AS N, IFF({is_null}, 1, 0) AS HAS_NULL, {keys} FROM (SELECT {parts} FROM {from}) GROUP BY {keys})\n\
         SELECT T.*, E.* FROM (SELECT COALESCE(SUM(N), 0) AS ALL_ROWS, COALESCE(SUM(N * HAS_NULL), 0) AS NULL_KEYS, \
         COUNT(CASE WHEN N > 1 AND HAS_NULL = 0 THEN 1 END) AS REPEATED_KEYS, COALESCE(SUM(IFF(N > 1 AND HAS_NULL = 0, N, 0)), 0) AS REPEATED_ROWS, \
         COALESCE(MAX(N), 0) AS MOST FROM PLUMBLINE_KEYS) T\n\
         LEFT JOIN (SELECT {keys} FROM PLUMBLINE_KEYS WHERE N > 1 OR HAS_NULL = 1 ORDER BY N DESC, {keys} LIMIT {EXAMPLES}) E ON TRUE ORDER BY {keys}",
        from = both.from[side]
    );
    let found = session.ask(&format!("Checking the key in {}", SIDES[side]), &sql, EXAMPLES).await?;
    let [rows, null_keys, duplicate_keys, duplicate_rows, most] = Cells::first(&found)?.counts()?;
    let examples = found.rows.iter().map(|row| row.iter().skip(5).cloned().collect()).collect();
    let problem =
        KeyProblem { side: SIDES[side], null_keys, duplicate_keys, duplicate_rows, examples, is_ambiguous: most > 1 };
    Ok((rows, Some(problem).filter(|_| null_keys + duplicate_keys > 0)))
}

/// Columns that are unique and never NULL on both sides, the likeliest first.
pub async fn candidates(session: &Session<'_>, both: &Relations) -> Result<Vec<String>> {
    let can_be = |column: &&Shared| {
        column
            .families()
            .iter()
            .all(|family| [Family::Number, Family::Text, Family::Moment, Family::Binary].contains(family))
    };
    let mut tried: Vec<_> = both.shared.iter().filter(can_be).collect();
    tried.sort_by_key(|column| {
        !["ID", "KEY", "CODE", "NUMBER"].iter().any(|end| column.name().to_uppercase().ends_with(end))
    });
    tried.truncate(CANDIDATES_TRIED);
    let tried = &tried;
    let [base, current] = [0, 1].map(|side| async move {
        let distinct: String = (1..)
            .zip(tried)
            .map(|(number, column)| format!(", COUNT(DISTINCT {}) AS D{number}", column.quoted(side)))
            .collect();
        let sql = format!("SELECT COUNT(*) AS N{distinct} FROM {}", both.from[side]);
        let found = session.ask(&format!("Looking for a key in {}", SIDES[side]), &sql, 1).await?;
        let mut cells = Cells::first(&found)?;
        let rows = cells.count()?;
        tried.iter().map(|_| Ok(cells.count()? == rows)).collect::<Result<Vec<_>>>()
    });
    let (base, current) = tokio::try_join!(base, current)?;
    Ok((0..tried.len()).filter(|at| base[*at] && current[*at]).map(|at| tried[at].name().to_owned()).collect())
}

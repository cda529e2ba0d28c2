//! The read-only guard: the only way to make SQL that the Snowflake client will send.
//!
//! A query is checked twice. Its tokens are checked as written, so nothing depends on how a parser files them; then it
//! must parse, and its tree may hold only reads. `docs/sql-guard.md` lists the rules.

mod calls;
mod metadata;
mod names;
pub(super) mod normalise;
mod paths;
mod refusal;
mod statement;
pub(super) mod syntax;
mod tree;
mod words;

pub use refusal::Refusal;
use statement::Read;
use syntax::Tokens;

/// SQL that has passed [`check`].
#[derive(Debug, Clone)]
pub struct ReadOnlySql {
    text: String,
    listed_columns: Option<usize>,
}

impl ReadOnlySql {
    /// The text that was checked: the caller's own, less a leading byte order mark.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// How many items its SELECT list has at least. None unless it is one query and no more, as a subquery must be.
    pub fn listed_columns(&self) -> Option<usize> {
        self.listed_columns
    }
}

/// Passes one statement that only reads, or a `->>` chain of them.
pub fn check(sql: &str) -> Result<ReadOnlySql, Refusal> {
    let (tokens, fault) = syntax::lex_until_error(sql);
    if let Some(fault) = fault {
        return Err(statement::reason_before_fault(Tokens(&tokens)).unwrap_or(fault.into()));
    }
    let (reads, mut listed_columns) = (statement::reads(&tokens)?, None);
    for read in &reads {
        match *read {
            Read::Query(tokens) => listed_columns = Some(check_query(tokens)?).filter(|_| reads.len() == 1),
            Read::Explain(tokens) => check_query(tokens).map(drop)?,
            Read::Metadata(tokens) => metadata::check(tokens)?,
        }
    }
    Ok(ReadOnlySql { text: sql.strip_prefix('\u{feff}').unwrap_or(sql).to_owned(), listed_columns })
}

/// Gives the length of the query's SELECT list.
fn check_query(tokens: Tokens) -> Result<usize, Refusal> {
    let path_keys = paths::keys(tokens);
    words::check(tokens, &path_keys)?;
    let normalised = normalise::for_parser(tokens, &path_keys);
    syntax::check_tokens(&normalised)?;
    syntax::with_room(|| {
        let query = syntax::query(normalised)?;
        calls::check(tokens, &tree::check(&query)?)?;
        Ok(query.body.as_select().map_or(1, |select| select.projection.len()))
    })
}

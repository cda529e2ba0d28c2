//! One check's dealings with Snowflake: what it sent, what it missed, and the verdict that follows.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use serde::Serialize;

use super::{Attempt, Check, Stop, Verdict, answer::classed};
use crate::{
    context::Context,
    error::{ErrorKind, Gaps, Result},
    snowflake::Rows,
    sql::{parse, statement::Statement},
    text::{clip, find_ignoring_case, one_line},
};

#[derive(Serialize)]
struct Sent {
    purpose: String,
    sql: String,
    bound_values: Vec<String>,
    query_id: String,
}

#[derive(Default, Serialize)]
pub struct Statements {
    statements: Vec<Sent>,
}

pub struct Session<'a> {
    pub(super) cx: &'a Context,
    pub(super) check: &'static str,
    labels: [String; 2],
    filter: Option<String>,
    record: Mutex<(Statements, Gaps)>,
    /// Answers from the catalog, by statement and bound values.
    lookups: Arc<Mutex<Lookups>>,
}

type Lookups = HashMap<(String, Vec<String>), Arc<Rows>>;

impl<'a> Session<'a> {
    pub fn new(cx: &'a Context, check: &'static str, labels: [String; 2], filter: Option<&str>) -> Result<Self> {
        cx.settings.snowflake()?;
        let filter = filter.map(|text| {
            let text = text.trim().trim_end_matches(';');
            let has_keyword = find_ignoring_case(text, "where") == Some(0)
                && text[5..].starts_with(|c: char| c.is_whitespace() || c == '(');
            if has_keyword { text[5..].trim() } else { text }
        });
        if let Some(Err(fault)) = filter.map(|text| parse::with_room(|| parse::expression(text).map(drop))) {
            return Err(ErrorKind::BadInput
                .because(format!("`filter` must be one SQL condition, such as DAY >= '2026-01-01'. {fault}")));
        }
        Ok(Self {
            cx,
            check,
            labels,
            filter: filter.map(str::to_owned),
            record: Mutex::default(),
            lookups: Arc::default(),
        })
    }

    /// Another check of the same tables, which need not read their columns again.
    pub(super) fn followed_by(&self, check: &'static str) -> Self {
        let (labels, filter, lookups) = (self.labels.clone(), self.filter.clone(), self.lookups.clone());
        Self { cx: self.cx, check, labels, filter, record: Mutex::default(), lookups }
    }

    /// A table or bracketed query, as it stands after FROM.
    pub(super) fn filtered(&self, from: impl std::fmt::Display) -> String {
        // The line break ends any comment in the filter.
        self.filter
            .as_ref()
            .map_or_else(|| from.to_string(), |filter| format!("(SELECT * FROM {from} WHERE ({filter}\n))"))
    }

    /// A mistyped filter must not pass for a proof.
    pub(super) fn expect_rows(&self, rows: [u64; 2]) -> Result<(), Stop> {
        match (&self.filter, rows) {
            (Some(_), [0, 0]) => Err(Stop::Unchecked("The filter leaves no row on either side.".to_owned())),
            _ => Ok(()),
        }
    }

    pub(super) fn missed(&self, what: impl Into<String>, why: impl std::fmt::Display) {
        self.record.lock().unwrap_or_else(PoisonError::into_inner).1.add(what, why);
    }

    pub(super) fn note(&self, purpose: &str, statement: &Statement, found: &Rows) {
        self.record.lock().unwrap_or_else(PoisonError::into_inner).0.statements.push(Sent {
            purpose: purpose.to_owned(),
            sql: statement.sql().to_owned(),
            bound_values: statement.values().to_vec(),
            query_id: found.query_id.clone(),
        });
    }

    pub(super) async fn send(&self, purpose: &str, statement: &Statement, max_rows: usize) -> Result<Rows> {
        self.cx.progress(purpose);
        let found = self.cx.snowflake.query(statement, max_rows).await?;
        self.note(purpose, statement, &found);
        Ok(found)
    }

    pub(super) async fn look_up(&self, purpose: &str, statement: &Statement, max_rows: usize) -> Result<Arc<Rows>> {
        let lookups = || self.lookups.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (statement.sql().to_owned(), statement.values().to_vec());
        if let Some(found) = lookups().get(&key) {
            self.note(purpose, statement, found);
            return Ok(found.clone());
        }
        let found = Arc::new(self.send(purpose, statement, max_rows).await?);
        lookups().insert(key, found.clone());
        Ok(found)
    }

    pub(super) async fn ask(&self, purpose: &str, sql: &str, max_rows: usize) -> Result<Rows> {
        if sql.len() > parse::MAX_SQL_BYTES {
            return Err(
                ErrorKind::TooLarge.because("That is too many columns for one statement. Choose some with `columns`.")
            );
        }
        self.send(purpose, &Statement::new(sql)?.yielding_its_list(), max_rows).await
    }

    pub fn conclude<T>(self, attempt: Attempt<T>) -> Result<Check<T>> {
        let (for_page, mut not_checked) = self.record.into_inner().unwrap_or_else(PoisonError::into_inner);
        let (verdict, words, figures) = match attempt {
            Ok(found) => (Verdict::of(found.is_different, not_checked.is_empty()), found.words, Some(found.figures)),
            Err(Stop::Unchecked(why)) => {
                not_checked.add("The data", &why);
                (Verdict::NotChecked, why, None)
            }
            Err(Stop::Failed(error)) => {
                return Err(error
                    .kind
                    .because(format!("The check failed, so nothing was compared. {}", classed(error))));
            }
        };
        let among =
            self.filter.as_ref().map(|filter| format!(", among the rows where {}", clip(&one_line(filter), 200)));
        let ([base, current], summary) =
            (self.labels, format!("{}{}. {words}", verdict.word(), among.unwrap_or_default()));
        Ok(Check {
            summary,
            check: self.check,
            verdict,
            base,
            current,
            filter: self.filter,
            figures,
            not_checked,
            for_page,
        })
    }
}

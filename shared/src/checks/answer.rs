//! Reading Snowflake's answer to a check's statement: its figures, or the cause of its failure.

use serde_json::Value;

use crate::{
    causes::{Cause, classify},
    error::{Error, ErrorKind, Result},
    snowflake::Rows,
};

/// A row that is read from left to right. A cell that is not there is an error, never a zero.
pub struct Cells<'a>(std::slice::Iter<'a, Value>);

impl<'a> Cells<'a> {
    pub fn of(row: &'a [Value]) -> Self {
        Self(row.iter())
    }

    pub fn first(found: &'a Rows) -> Result<Self> {
        found.rows.first().map(|row| Self::of(row)).ok_or_else(unreadable)
    }

    pub fn value(&mut self) -> Result<Value> {
        self.0.next().cloned().ok_or_else(unreadable)
    }

    pub fn values(&mut self, count: usize) -> Result<Vec<Value>> {
        (0..count).map(|_| self.value()).collect()
    }

    pub fn count(&mut self) -> Result<u64> {
        count_in(&self.value()?)
    }

    pub fn counts<const N: usize>(&mut self) -> Result<[u64; N]> {
        let mut counts = [0; N];
        counts.iter_mut().try_for_each(|count| self.count().map(|read| *count = read))?;
        Ok(counts)
    }
}

pub fn count_in(cell: &Value) -> Result<u64> {
    cell.as_str().and_then(|text| text.parse().ok()).ok_or_else(unreadable)
}

fn unreadable() -> Error {
    ErrorKind::BadReply.because("Snowflake's answer lacks a figure that was asked for, so nothing is known. Try again.")
}

/// The cause of a statement's failure, as a diagnosis would name it.
pub fn cause_of(error: &Error) -> Option<Cause> {
    let (code, message) = error.message.split_once("Snowflake error ")?.1.split_once(": ")?;
    (error.kind == ErrorKind::SqlFailed).then(|| classify(message, code.split(' ').next()).cause)
}

pub fn classed(error: Error) -> Error {
    match cause_of(&error) {
        Some(cause) => error.kind.because(format!("{}: {error}", cause.as_str())),
        None => error,
    }
}

//! Stored results. Each is written once, so it cannot change after it is cited.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{ResultId, Store};
use crate::error::{Error, ErrorKind, Result};

/// What a tool answered, or how it failed. A cancelled job is a failure of that kind.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Complete(Map<String, Value>),
    Failed(Error),
}

impl Outcome {
    pub fn is_cancelled(&self) -> bool {
        matches!(self, Self::Failed(error) if error.kind == ErrorKind::Cancelled)
    }

    pub fn complete(answer: &impl Serialize) -> Result<Self> {
        fields_of(answer).map(Self::Complete)
    }
}

pub fn fields_of(answer: &impl Serialize) -> Result<Map<String, Value>> {
    match serde_json::to_value(answer).map_err(Error::internal)? {
        Value::Object(fields) => Ok(fields),
        _ => Err(Error::internal("an answer that is not an object")),
    }
}

#[derive(Serialize, Deserialize)]
pub struct Finished<O = Outcome> {
    pub tool: String,
    pub finished_at: jiff::Timestamp,
    pub outcome: O,
}

impl Store {
    /// Completing, failing and cancelling all compete for this one record. False for those that lose.
    pub async fn finish(&self, id: &ResultId, tool: &str, outcome: &Outcome) -> Result<bool> {
        self.create(
            &id.path("outcome"),
            &Finished { tool: tool.to_owned(), finished_at: jiff::Timestamp::now(), outcome },
        )
        .await
    }

    pub async fn finished(&self, id: &ResultId) -> Result<Option<Finished>> {
        self.read(&id.path("outcome")).await
    }

    pub async fn outcome(&self, id: &ResultId) -> Result<Option<Outcome>> {
        Ok(self.finished(id).await?.map(|record| record.outcome))
    }

    pub fn no_such_result(&self, id: &ResultId) -> Error {
        ErrorKind::NotFound.because(format!(
            "There is no result {id}. Results are kept for {} days; check the id, or repeat the call that made it.",
            self.retention.as_secs() / 86_400
        ))
    }
}

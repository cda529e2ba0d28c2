//! What a write leaves in the store: the state before it, and each step as it is taken.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::is_in_doubt;
use crate::{
    config::Place,
    context::Context,
    error::{ErrorKind, Result},
    jobs::{self, Step, StepState},
    store::{ResultId, hex_key},
};

/// Written once, before the first step.
#[derive(Serialize, Deserialize)]
pub struct Audit {
    pub tool: String,
    pub caller: String,
    pub at: Timestamp,
    /// The workspace or environment.
    pub target: String,
    pub target_id: String,
    pub change: String,
    /// Each thing that the write replaces or deletes, whole, as Coalesce gave it.
    pub before: Vec<Value>,
    /// What the replaced nodes become.
    pub after: Vec<Value>,
}

impl Audit {
    fn path(id: &ResultId) -> String {
        format!("audit/{id}")
    }

    pub async fn read(cx: &Context, id: &ResultId) -> Result<Self> {
        cx.store()?.read(&Self::path(id)).await?.ok_or_else(|| {
            ErrorKind::NotFound.because(format!(
                "There is no audit record {id}. Use the result_id of a confirmed write of the last {} days.",
                cx.settings.retention.as_secs() / 86_400
            ))
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Claim {
    by: ResultId,
    at: Timestamp,
}

pub struct Trail {
    cx: Context,
    tool: &'static str,
}

impl Trail {
    pub fn new(cx: &Context, tool: &'static str) -> Self {
        Self { cx: cx.clone(), tool }
    }

    pub fn id(&self) -> &ResultId {
        &self.cx.journal.result_id
    }

    /// No step is taken unless this is stored.
    pub async fn audit(&self, target: &Place, change: String, before: Vec<Value>, after: Vec<Value>) -> Result<()> {
        let audit = Audit {
            tool: self.tool.to_owned(),
            caller: self.cx.origin.caller.name.clone(),
            at: Timestamp::now(),
            target: target.to_string(),
            target_id: target.id.clone(),
            change,
            before,
            after,
        };
        self.cx.store()?.create(&Audit::path(self.id()), &audit).await.map(drop)
    }

    /// Coalesce has no conditional write, so two of our own that start from one `state` take turns here.
    /// Read the state again after this.
    pub async fn claim(&self, what: &str, state: &str) -> Result<()> {
        let (store, key, mut turn) = (self.cx.store()?, hex_key(&[what, state]), 0);
        loop {
            let path = format!("claims/{key}/{turn}");
            if store.create(&path, &Claim { by: self.id().clone(), at: Timestamp::now() }).await? {
                return Ok(());
            }
            if let Some(Claim { by, at }) = store.read(&path).await?
                && at + jobs::BUDGET > Timestamp::now()
                && store.outcome(&by).await?.is_none()
            {
                return Err(ErrorKind::Conflict.because(format!(
                    "Another write to {what} is under way. fetch_result(result_id={by}) tells how it ends; then \
                     preview this change again."
                )));
            }
            turn += 1;
        }
    }

    /// Records the step, sends it and records how it went. Gives its number too, for [`Self::mark`].
    pub async fn step<T>(&self, what: String, send: impl Future<Output = Result<T>>) -> Result<(usize, T)> {
        let (store, mut number) = (self.cx.store()?, 0);
        self.cx.progress(format!("Writing: {what}"));
        self.cx.journal.note(|notes| {
            number = notes.steps.0.len();
            notes.steps.0.push(Step { what, state: StepState::Sent });
        });
        // In this order, whoever gives the write up sees every step that may still be sent.
        let sent = async {
            self.cx.journal.notes().steps.save(store, self.id()).await?;
            match store.outcome(self.id()).await? {
                None => send.await,
                Some(_) => Err(ErrorKind::Cancelled.because("The write was given up.")),
            }
        };
        let sent = sent.await;
        match &sent {
            Ok(_) => self.mark(number, StepState::Done).await,
            Err(error) if is_in_doubt(error) => {}
            Err(_) => self.mark(number, StepState::Refused).await,
        }
        sent.map(|value| (number, value))
    }

    /// Says more of a step than was known before it, such as the id of what it made.
    pub fn describe(&self, number: usize, what: String) {
        self.cx.journal.note(|notes| notes.steps.0[number].what = what);
    }

    /// If this is lost, the step stays on record as one that may have been done.
    pub async fn mark(&self, number: usize, state: StepState) {
        self.cx.journal.note(|notes| notes.steps.0[number].state = state);
        if let Ok(store) = self.cx.store() {
            self.cx.journal.notes().steps.save(store, self.id()).await.ok();
        }
    }
}

//! The one way in to every tool: it lists them, coerces arguments, has writes confirmed, hands slow work over, stores,
//! caps and logs.

mod arguments;
mod confirm;
mod entry;
mod envelope;
mod handover;
mod markdown;
mod paging;
mod present;
mod schema;
mod shorten;
mod ticket;
pub(super) mod watch;

use std::{panic::AssertUnwindSafe, sync::Arc, time::Instant};

pub(super) use entry::read_arguments;
use entry::{Action, find_offered};
pub use entry::{Entry, find, offered};
use futures::FutureExt;
pub use handover::SHARE_OF_WAIT;
pub use markdown::{field_names, is_sql};
pub use paging::Window;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    context::{Context, Origin, Services},
    error::{Error, Gaps, Result},
    jobs::{Notes, Work},
    store::{Outcome, ResultId},
    text::visible,
};

pub type Fields = Map<String, Value>;

pub fn fields<'a>(pairs: impl IntoIterator<Item = (&'a str, impl Into<Value>)>) -> Fields {
    pairs.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect()
}

/// A field that is stored for the result's page, and left out of answers.
pub const FOR_PAGE: &str = "for_page";

/// A check that checked nothing supports no claim, and nor does a change that was only previewed.
pub fn is_citable(fields: &Fields) -> bool {
    fields.get("verdict").is_none_or(|verdict| verdict != "not_checked")
        && fields.get("status").is_none_or(|status| status != confirm::NEEDS_CONFIRMATION)
}

/// A tool's answer in its two forms, each complete alone.
pub struct Answer {
    pub fields: Fields,
    pub text: String,
    /// The job that goes on, when this is only what has been found so far.
    pub running: Option<ResultId>,
    /// Set when this is a preview to put to the user. It goes back with their answer, and never to the agent.
    pub question: Option<String>,
}

/// What a tool hands to the registry.
pub enum Product {
    Fresh(Outcome),
    Stored(ResultId, Outcome, Window),
    Running(ResultId, Notes),
}

pub trait IntoProduct {
    fn into_product(self) -> Result<Product>;
}

/// An answer's summary ends by saying that something was not checked, if it was not.
pub fn outcome_of(answer: &impl Serialize) -> Result<Outcome> {
    let mut outcome = Outcome::complete(answer)?;
    if let Outcome::Complete(fields) = &mut outcome
        && let Some(caveat) = fields.get("not_checked").and_then(|gaps| Gaps::deserialize(gaps).ok()?.caveat())
        && let Some(Value::String(summary)) = fields.get_mut("summary")
        && !summary.ends_with(&caveat)
    {
        *summary += &format!(" {caveat}");
    }
    Ok(outcome)
}

impl<T: Serialize> IntoProduct for T {
    fn into_product(self) -> Result<Product> {
        outcome_of(&self).map(Product::Fresh)
    }
}

impl IntoProduct for Product {
    fn into_product(self) -> Result<Product> {
        Ok(self)
    }
}

fn lacking() -> Error {
    Error::internal("a job for a tool that this version lacks")
}

/// Runs a call that was handed over, from its start. For a write, that is only its preview.
pub async fn replay(cx: &Context, name: &str, given: Fields) -> Result<Outcome> {
    let entry = find(name).ok_or_else(lacking)?;
    let work = match entry.action {
        Action::Read(start) => start(cx, given)?,
        Action::Write(propose) => confirm::preview(cx, entry, propose, given).boxed(),
    };
    match cx.within(1.0, work).await? {
        Product::Fresh(outcome) => Ok(outcome),
        _ => Err(Error::internal("a job for a tool that makes no result")),
    }
}

/// Makes a confirmed write, if its caller still may.
pub async fn write(cx: &Context, name: &str, given: Fields) -> Result<Outcome> {
    let entry = find_offered(cx, name)?;
    let Action::Write(propose) = entry.action else { return Err(lacking()) };
    cx.within(1.0, confirm::carry_out(cx, entry, propose, given).boxed()).await.map(Outcome::Complete)
}

/// Runs one call to its answer. The log line holds no argument and no message, since either can quote data.
pub async fn call(services: &Arc<Services>, origin: Origin, name: &str, given: Fields) -> Result<Answer> {
    let (started, entry) = (Instant::now(), find(name));
    let answer = AssertUnwindSafe(services.calls.track_future(answer(services, origin.clone(), name, given).boxed()))
        .catch_unwind()
        .await;
    let answer = answer.unwrap_or_else(|_| Err(Error::internal(format!("request {}", origin.request_id))));
    tracing::info!(
        request_id = origin.request_id,
        caller = origin.caller.name,
        tool = entry.map_or("unknown", |entry| entry.name),
        duration_ms = started.elapsed().as_micros() as f64 / 1000.0,
        outcome = answer
            .as_ref()
            .map_or_else(|error| error.kind.as_str(), |answer| if answer.running.is_some() { "running" } else { "ok" }),
        "tool call"
    );
    answer.map_err(|error| error.kind.because(visible(&error.message)))
}

async fn answer(services: &Arc<Services>, origin: Origin, name: &str, given: Fields) -> Result<Answer> {
    let cx = Context::for_call(services, origin).await?;
    let entry = find_offered(&cx, name)?;
    let (product, question) = match entry.action {
        Action::Read(start) => {
            let job = || Ok(Work::Call { tool: name.to_owned(), arguments: given.clone() });
            (handover::run(&cx, entry, start(&cx, given.clone())?, job).await, None)
        }
        Action::Write(propose) => confirm::run(&cx, entry, propose, given).boxed().await?,
    };
    let answer = async {
        match (product, question) {
            (Product::Fresh(Outcome::Complete(fields)), question @ Some(_)) => {
                Ok(Answer { question, ..present::question(&fields)? })
            }
            (product, _) => present::product(&cx, entry, product).await,
        }
    };
    tokio::join!(answer, cx.settle(cx.reply_by)).0
}

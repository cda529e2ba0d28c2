//! The one way to a write: a preview, the user's consent to exactly that change, and one attempt in the worker.

use futures::future::BoxFuture;
use serde::Deserialize;
use serde_json::json;

use super::{
    Entry, Fields, IntoProduct, Product, SHARE_OF_WAIT, Window, arguments, handover,
    ticket::{LIFETIME, Ticket, refused},
    watch,
};
use crate::{
    context::{Consent, Context},
    error::{Error, ErrorKind, Result},
    jobs::{self, Notes, Sealed, Work},
    store::Outcome,
    writes::{self, Change, Trail},
};

pub const NEEDS_CONFIRMATION: &str = "needs_confirmation";
const TOKEN: &str = "confirmation_token";
const DRY_RUN: &str = "dry_run";

/// Reads a write's own arguments and works out its change. It changes nothing.
pub type Propose = fn(&Context, Fields) -> Result<BoxFuture<'_, Result<Box<dyn Change>>>>;

/// The two arguments that every write has.
pub fn add_controls(schema: &mut Fields) {
    schema["properties"][DRY_RUN] = json!({"type": "boolean", "description": "Only preview."});
    schema["properties"][TOKEN] =
        json!({"type": "string", "description": "From this call's preview, once the user has agreed to it."});
}

struct Call {
    /// Coerced, and without the controls.
    arguments: Fields,
    token: Option<String>,
    is_dry_run: bool,
}

impl Call {
    fn read(entry: &Entry, given: Fields) -> Result<Self> {
        #[derive(Deserialize)]
        struct Controls {
            confirmation_token: Option<String>,
            #[serde(default)]
            dry_run: bool,
        }
        let schema = (entry.schema)();
        let mut arguments = arguments::coerced(&schema, given);
        let controls = [TOKEN, DRY_RUN].into_iter().filter_map(|name| arguments.shift_remove_entry(name)).collect();
        let Controls { confirmation_token, dry_run } = arguments::read(entry.name, &schema, controls)?;
        Ok(Self { arguments, token: confirmation_token.map(|token| token.trim().to_owned()), is_dry_run: dry_run })
    }
}

/// With the product comes a token when it is a preview that the client must put to its user.
pub async fn run(cx: &Context, entry: &Entry, propose: Propose, given: Fields) -> Result<(Product, Option<String>)> {
    let (call, consent) = (Call::read(entry, given.clone())?, &cx.origin.consent);
    let token = match consent {
        Consent::Answered { token, .. } => Some(token),
        _ => call.token.as_ref(),
    };
    let Some(token) = token.filter(|_| !call.is_dry_run) else {
        let can_ask = *consent != Consent::ByToken;
        let job =
            || Ok(Work::Preview { tool: entry.name.to_owned(), arguments: Sealed::of(&given, &cx.settings)?, can_ask });
        let work = Box::pin(preview(cx, entry, propose, given.clone()));
        return Ok(match handover::run(cx, entry, work, job).await {
            Product::Fresh(Outcome::Complete(mut fields)) if can_ask => {
                let token = fields.shift_remove(TOKEN).and_then(|token| token.as_str().map(str::to_owned));
                fields.shift_remove("next");
                (Product::Fresh(Outcome::Complete(fields)), token)
            }
            product => (product, None),
        });
    };
    let is_used = async { Ok(jobs::read(cx.store()?, &Ticket::result_id_of(token)).await?.is_some()) };
    let (ticket, is_used) =
        cx.in_time(async { tokio::try_join!(Ticket::find(cx, entry.name, token), is_used) }).await?;
    if is_used {
        return Err(used(&ticket));
    }
    if let Consent::Answered { agreed: false, .. } = consent {
        cx.in_time(ticket.revoke(cx)).await.ok();
        return Err(ErrorKind::Cancelled
            .because("The user did not agree, so nothing was written. Do not try again unless they ask for it."));
    }
    cx.in_time(check(cx, propose, &ticket, &call)).await?;
    match (ticket.question(), consent) {
        (Some(question), Consent::CanAsk) => {
            Ok((Product::Fresh(Outcome::Complete(question.clone())), Some(ticket.token.clone())))
        }
        (Some(_), Consent::ByToken) => Err(refused("This change can be confirmed only by the user's own answer.")),
        _ => Ok((spend(cx, entry, &ticket, call.arguments).await?, None)),
    }
}

pub async fn preview(cx: &Context, entry: &Entry, propose: Propose, given: Fields) -> Result<Product> {
    let call = Call::read(entry, given)?;
    let change = propose(cx, call.arguments.clone())?.await?;
    let mut preview = change.preview(cx).await?;
    let (is_final, can_ask) = (call.is_dry_run || preview.changes_nothing, cx.origin.consent != Consent::ByToken);
    preview.summary = format!("Nothing has been changed{}. {}", if is_final { "" } else { " yet" }, preview.summary);
    let mut product = preview.into_product()?;
    if let Product::Fresh(Outcome::Complete(fields)) = &mut product
        && !is_final
    {
        fields.insert("status".to_owned(), NEEDS_CONFIRMATION.into());
        let question = can_ask.then(|| fields.clone());
        let ticket = Ticket::issue(cx, entry.name, call.arguments, change.canonical(), question).await?;
        let again = format!("call {} again with the same arguments and this {TOKEN}", entry.name);
        let next = match can_ask {
            true => format!("To have the user asked, {again}."),
            false => format!(
                "Stop here. Show the user this change with its warnings, and ask whether to make it. Only if they say \
                 yes, {again}. It works once, for {} minutes.",
                LIFETIME.as_secs() / 60
            ),
        };
        fields.extend([(TOKEN.to_owned(), ticket.token.into()), ("next".to_owned(), next.into())]);
    }
    Ok(product)
}

fn used(ticket: &Ticket) -> Error {
    ErrorKind::Conflict.because(format!(
        "This confirmation has been used, and this call wrote nothing. fetch_result(result_id={}) tells what it did.",
        ticket.result_id()
    ))
}

/// A call that fails here leaves the token as good as it was.
async fn check(cx: &Context, propose: Propose, ticket: &Ticket, call: &Call) -> Result<()> {
    if ticket.is_expired() {
        return Err(refused("This confirmation has expired, or the user declined it."));
    }
    // Other words can ask for the same change.
    if ticket.was_for_arguments(&call.arguments)
        || ticket.is_for_change(propose(cx, call.arguments.clone())?.await?.canonical())
    {
        return Ok(());
    }
    Err(refused("This confirmation is for another change than these arguments ask for."))
}

async fn spend(cx: &Context, entry: &Entry, ticket: &Ticket, mut arguments: Fields) -> Result<Product> {
    arguments.insert(TOKEN.to_owned(), ticket.token.clone().into());
    let id = ticket.result_id();
    let work = Work::Write { tool: entry.name.to_owned(), arguments: Sealed::of(&arguments, &cx.settings)? };
    let unknown = |error: Error| {
        error.kind.because(format!(
            "{error} Before you try again, see whether the write was made: fetch_result(result_id={id})."
        ))
    };
    if !cx.queue(&id, work, Notes::default()).await.map_err(unknown)? {
        return Err(used(ticket));
    }
    let until = cx.after_waiting(SHARE_OF_WAIT);
    // The write goes on whether or not it can be watched.
    Ok(watch::result(cx, id.clone(), until, Window::default()).await.unwrap_or(Product::Running(id, Notes::default())))
}

/// In the worker. The change is worked out again from what is there now, and made only if it is still the same.
pub async fn carry_out(cx: &Context, entry: &Entry, propose: Propose, given: Fields) -> Result<Fields> {
    let call = Call::read(entry, given)?;
    let ticket = Ticket::find(cx, entry.name, &call.token.unwrap_or_default()).await?;
    cx.progress("Checking that nothing has changed since the preview");
    crate::scope::forget_workspaces(cx);
    let change = propose(cx, call.arguments)?.await.map_err(|error| {
        error.kind.because(format!("The change can no longer be made as it was previewed. {error}"))
    })?;
    if !ticket.is_for_change(change.canonical()) {
        return Err(writes::changed_meanwhile("Something that this write touches was"));
    }
    change.apply(cx, &Trail::new(cx, entry.name)).await
}

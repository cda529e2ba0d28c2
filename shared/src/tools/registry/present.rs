//! From what a tool made to what its caller gets: stored if it must be, and cut to the cap.

use super::{
    Answer, Entry, Fields, Product, Window,
    envelope::{Envelope, Link},
    paging,
};
use crate::{
    context::Context,
    error::{ErrorKind, Result},
    store::{Outcome, ResultId},
};

const LARGEST_QUESTION: usize = 1 << 20;

/// A person must see all that their yes is for, so a question is never cut into pages.
pub fn question(preview: &Fields) -> Result<Answer> {
    Envelope::Plain.whole(preview, LARGEST_QUESTION).ok_or_else(|| {
        ErrorKind::TooLarge.because("This change is too large to show the user whole. Nothing was written: split it.")
    })
}

pub async fn product(cx: &Context, entry: &Entry, product: Product) -> Result<Answer> {
    let cap = cx.settings.max_result_bytes;
    let link = |id| Link { page_url: cx.page_url(&id), id };
    let (envelope, outcome, window) = match product {
        Product::Running(id, notes) => {
            (Envelope::Running(link(id), notes.step), Outcome::Complete(notes.findings), Window::default())
        }
        Product::Stored(id, outcome, window) => (Envelope::Stored(link(id)), outcome, window),
        Product::Fresh(outcome) => {
            match &outcome {
                _ if entry.stored => {}
                Outcome::Failed(error) => return Err(error.clone()),
                Outcome::Complete(fields) => {
                    if let Some(whole) = Envelope::Plain.whole(fields, cap) {
                        return Ok(whole);
                    }
                }
            }
            // After a handover that failed, the call's own id may hold that failure.
            let id = if cx.journal.is_handed_over() { ResultId::random() } else { cx.journal.result_id.clone() };
            let envelope = match cx.in_time(async { cx.store()?.finish(&id, entry.name, &outcome).await }).await {
                Ok(_) => Envelope::Stored(link(id)),
                Err(error) => Envelope::Unstored(error),
            };
            (envelope, outcome, Window::default())
        }
    };
    match (outcome, envelope) {
        (Outcome::Failed(error), Envelope::Stored(Link { id, page_url })) => {
            let page = page_url.map(|url| format!("\npage_url: {url}")).unwrap_or_default();
            Err(error.kind.because(format!("{error}{page}\nresult_id: {id}")))
        }
        (Outcome::Failed(error), _) => Err(error),
        (Outcome::Complete(fields), envelope) => paging::page(fields, &envelope, &window, cap),
    }
}

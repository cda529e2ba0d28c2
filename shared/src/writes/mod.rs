//! What every write has in common: a preview, a form to which a confirmation is bound, and a trail.

mod selection;
mod subgraphs;
mod trail;

use std::time::Duration;

use futures::future::BoxFuture;
pub use selection::{Picked, checked_selector};
use serde::Serialize;
use serde_json::{Map, Value};
pub use subgraphs::{known_subgraphs, remember_subgraph};
pub use trail::{Audit, Trail};

use crate::{
    config::{Place, PlaceKind},
    context::Context,
    error::{Error, ErrorKind, Gaps, Result},
    scope::Scope,
};

/// How much of the wait a preview gives to what it can do without, such as the impact in a slow workspace.
pub const SHARE_FOR_CONTEXT: f64 = 0.6;
/// The pauses between looks for something whose creation Coalesce did not confirm.
const LOOKS: [Duration; 4] =
    [Duration::ZERO, Duration::from_millis(500), Duration::from_millis(1500), Duration::from_secs(4)];

/// A change that has been worked out from what is there now, and not yet made.
pub trait Change: Send + Sync {
    /// What would be sent, and the state that it rests on. Equal for the same change, however it was asked for.
    fn canonical(&self) -> Value;

    /// An error here refuses the change.
    fn preview<'a>(&'a self, cx: &'a Context) -> BoxFuture<'a, Result<Preview>>;

    fn apply<'a>(&'a self, cx: &'a Context, trail: &'a Trail) -> BoxFuture<'a, Result<Map<String, Value>>>;
}

#[derive(Default, Serialize)]
pub struct Preview {
    pub summary: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(flatten)]
    pub details: Map<String, Value>,
    pub not_checked: Gaps,
    /// When all is already as asked, there is nothing to confirm.
    #[serde(skip)]
    pub changes_nothing: bool,
}

impl Preview {
    pub fn of_nothing(summary: String) -> Self {
        Self { summary, changes_nothing: true, ..Self::default() }
    }
}

/// The scope as a place, if the caller may change or run it.
pub fn permitted(cx: &Context, scope: &Scope) -> Result<Place> {
    let (kind, id, name) = match scope {
        Scope::Environment(environment) => (PlaceKind::Environment, &environment.id, &environment.name),
        Scope::Workspace(workspace) => (PlaceKind::Workspace, &workspace.id, &workspace.name),
        Scope::Git(..) => return Err(Error::internal("a write to the git project")),
    };
    let place = Place { kind, id: id.0.clone(), name: name.clone() };
    cx.settings.writes.check(&cx.origin.caller, &place).map(|()| place)
}

/// A workspace that the caller may change, with its jobs as they are now.
pub async fn workspace(cx: &Context, name: &str) -> Result<(Scope, Place)> {
    cx.coalesce.projects(Duration::ZERO).await?;
    let scope = Scope::resolve(cx, None, Some(name), false).await.map_err(|error| match error.kind {
        ErrorKind::NotFound => {
            error.kind.because(format!("{error} Only a workspace can be edited: an environment changes by a deploy."))
        }
        _ => error,
    })?;
    permitted(cx, &scope).map(|place| (scope, place))
}

/// For a change that cannot be worked out from a list of nodes with these gaps.
pub fn require_all(gaps: &Gaps) -> Result<()> {
    match gaps.is_empty() {
        true => Ok(()),
        false => {
            Err(ErrorKind::BadReply.because(format!("This must know every node, and some could not be read: {gaps}")))
        }
    }
}

/// Whether a write that ended in this error may have been made all the same.
fn is_in_doubt(error: &Error) -> bool {
    error.kind == ErrorKind::InDoubt
}

/// A create is never sent twice. When its reply is lost, this looks for what it may have made.
pub async fn recovered<T, F>(sent: Result<T>, look: impl Fn() -> F) -> Result<T>
where
    F: Future<Output = Result<Option<T>>>,
{
    if sent.as_ref().is_err_and(is_in_doubt) {
        for pause in LOOKS {
            tokio::time::sleep(pause).await;
            if let Ok(Some(found)) = look().await {
                return Ok(found);
            }
        }
    }
    sent
}

/// A proxy can answer 200 for a request that it never passed on, so an accepted change is looked for too.
/// One that cannot be looked for stands on Coalesce's word.
pub async fn verified<F>(sent: Result<()>, is_done: impl Fn() -> F) -> Result<()>
where
    F: Future<Output = Result<bool>>,
{
    let sent = match sent {
        Ok(()) if is_done().await.is_ok_and(|is_done| !is_done) => {
            Err(ErrorKind::InDoubt.because("Coalesce accepted the change, but reading it back does not show it."))
        }
        sent => sent,
    };
    recovered(sent, || async { Ok(is_done().await?.then_some(())) }).await
}

pub fn changed_meanwhile(what: impl std::fmt::Display) -> Error {
    ErrorKind::Conflict.because(format!(
        "{what} changed after the preview. Call again without confirmation_token for a new preview, and show it to \
         the user."
    ))
}

//! Starting the run, once, and handing it on to be followed.

use serde_json::{Map, Value, json};

use super::{Launch, deployed_commit, recent_runs};
use crate::{
    config::{Credentials, Key},
    context::Context,
    error::{Error, ErrorKind, Gaps, Result},
    jobs::{Notes, Work},
    runs::Scrubber,
    store::{ResultId, fields_of},
    writes::{Trail, changed_meanwhile, recovered},
};

/// The field of a write's result that names the result in which its run is followed.
pub const FOLLOWED_BY: &str = "followed_by";

impl Launch {
    pub(super) async fn applied(&self, cx: &Context, trail: &Trail) -> Result<Map<String, Value>> {
        let (what, credentials) = (self.headline(), cx.settings.pipeline.credentials(&self.place)?);
        let last = self.last_like(&self.recent);
        trail.claim(&format!("{what} as it is after run {}", last.unwrap_or_default()), "").await?;
        let before = recent_runs(cx, &self.place).await?;
        if self.last_like(&before) != last {
            return Err(changed_meanwhile(format!("Someone has just started the same run, so {}", self.place)));
        }
        let (mut answer, newest) = (self.details(cx)?, before.items.first().map_or(0, |run| run.id));
        let state = json!({"newest_run": newest, "deployed_commit": deployed_commit(&self.scope)});
        trail.audit(&self.place, format!("{what}\n{}", Value::Object(answer.clone())), vec![state], Vec::new()).await?;
        let started = || async { Ok(self.last_like(&recent_runs(cx, &self.place).await?).filter(|id| *id > newest)) };
        let send = async { recovered(cx.coalesce.launch(&self.request, &credentials).await, started).await };
        let (step, run_id) =
            trail.step(what.clone(), send).await.map_err(|error| self.without_secrets(error, &credentials))?;
        trail.describe(step, format!("{what}, as run {run_id}"));

        let (link, mut not_checked) = (cx.coalesce.run_link(run_id).await, Gaps::default());
        let summary = format!("Run {run_id} has been started, to {what}. How it ends is not known yet.");
        let found = fields_of(&json!({"summary": summary, "run_id": run_id, "link": link}))?;
        answer.extend(found.clone());
        answer.insert("next".to_owned(), format!("investigate_failure(run_id={run_id}) tells how it stands.").into());
        if self.wait {
            let (id, mut notes) =
                (ResultId::derived(&[trail.id().to_string().as_bytes(), b"follow"]), Notes::default());
            notes.findings = found;
            if not_checked.keep("How the run ends", cx.queue(&id, Work::Follow { run_id }, notes).await).is_some() {
                answer.insert(FOLLOWED_BY.to_owned(), id.to_string().into());
            }
        }
        answer.extend(fields_of(&json!({"not_checked": not_checked}))?);
        Ok(answer)
    }

    /// Coalesce's error may quote the request.
    fn without_secrets(&self, error: Error, credentials: &Credentials) -> Error {
        let parameters = Value::Object(self.request.parameters.clone());
        let inherited = self.retried.iter().flat_map(|run| &run.run_time_parameters);
        let mut message = match credentials.is_quoted_in(&error.message) {
            true => "Coalesce refused the run, in words that quote the pipeline's credentials. Ask the operator to check them.".to_owned(),
            false => Scrubber::new(inherited.chain([&parameters])).text(&error.message),
        };
        if credentials.is_oauth() && error.kind == ErrorKind::BadInput {
            let (user, key, password) = (Key::PipelineUser, Key::PipelineKey, Key::PipelinePassword);
            message += &format!(" It was sent with OAuth. For another sign-in, set {user} with {key} or {password}.");
        }
        error.kind.because(message)
    }
}

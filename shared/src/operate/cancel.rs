//! Cancelling a run.

use futures::{FutureExt, future::BoxFuture};
use serde_json::{Map, Value, json};

use crate::{
    coalesce::{Run, StagesOf},
    config::Place,
    context::Context,
    error::{ErrorKind, Gaps, Result},
    runs::{RunReport, fetch_run, outcome::State},
    scope::Scope,
    store::fields_of,
    text::some_of,
    writes::{self, Change, Preview, Trail, recovered},
};

pub struct Cancel {
    run: Run,
    place: Place,
}

impl Cancel {
    pub async fn of(cx: &Context, run_id: u64) -> Result<Self> {
        let run = fetch_run(cx, run_id).await?;
        let place = writes::permitted(cx, &Scope::of(cx, &run).await?)?;
        if run.is_finished() {
            return Err(ErrorKind::BadInput.because(format!("Run {run_id} has already ended as {}.", run.run_status)));
        }
        Ok(Self { run, place })
    }

    async fn previewed(&self, cx: &Context) -> Result<Preview> {
        let report =
            RunReport::gather(cx, self.run.id, std::future::ready(Ok(self.run.clone())), StagesOf::Troubled).await?;
        let mut not_checked = report.gaps.clone();
        let is_known =
            not_checked.keep("How far the run has got", report.nodes.as_ref().map_err(Clone::clone)).is_some();
        let busy: Vec<_> =
            report.in_state(State::Unfinished).filter(|node| node.is_running).map(|node| &node.name).collect();
        let mut warnings = vec![match self.run.is_deploy() {
            true => "This is a deploy. Stopping it can leave the environment half deployed.".to_owned(),
            false => "Nothing is rolled back: a table that was truncated and not yet reloaded stays empty.".to_owned(),
        }];
        warnings.extend((!busy.is_empty()).then(|| format!("Running now: {}.", some_of(busy, 10))));
        let mut details = fields_of(&json!({"run": report.header}))?;
        details.extend(is_known.then(|| ("counts".to_owned(), json!(report.counts()))));
        let summary = format!("This would cancel {}, which is {}.", report.header.title(), self.run.run_status);
        Ok(Preview { summary, warnings, details, not_checked, changes_nothing: false })
    }

    async fn applied(&self, cx: &Context, trail: &Trail) -> Result<Map<String, Value>> {
        let (id, org) = (self.run.id, cx.settings.coalesce()?.org_id.as_deref());
        let what = format!("cancel run {id}");
        trail
            .audit(&self.place, what.clone(), vec![json!({"id": id, "runStatus": self.run.run_status})], Vec::new())
            .await?;
        let has_ended = || async { Ok(cx.coalesce.run(id).await?.is_finished().then_some(())) };
        trail
            .step(what, async { recovered(cx.coalesce.cancel_run(id, &self.place.id, org).await, has_ended).await })
            .await?;
        let mut not_checked = Gaps::default();
        let status = not_checked
            .keep("Whether the run has stopped", cx.coalesce.run(id).await)
            .map(|run| (run.is_finished(), run.run_status));
        let summary = match &status {
            Some((_, status)) if status == "canceled" => format!("Run {id} in {} is canceled.", self.place),
            Some((true, status)) => format!("Run {id} ended as {status} before the cancel reached it."),
            _ => format!("Coalesce accepted the cancel, and run {id} is not yet shown to have stopped."),
        };
        let next =
            format!("investigate_failure(run_id={id}) shows where it stopped, and any table that it left empty.");
        let run_status = status.map(|(_, status)| status);
        fields_of(
            &json!({"summary": summary, "run_id": id, "run_status": run_status, "next": next, "not_checked": not_checked}),
        )
    }
}

impl Change for Cancel {
    fn canonical(&self) -> Value {
        json!({"run": self.run.id, "place": self.place})
    }

    fn preview<'a>(&'a self, cx: &'a Context) -> BoxFuture<'a, Result<Preview>> {
        self.previewed(cx).boxed()
    }

    fn apply<'a>(&'a self, cx: &'a Context, trail: &'a Trail) -> BoxFuture<'a, Result<Map<String, Value>>> {
        self.applied(cx, trail).boxed()
    }
}

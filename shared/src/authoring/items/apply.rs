//! Writing a job or a subgraph, and reading it back.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Item, ItemChange, id_of};
use crate::{
    coalesce::{Id, ItemKind},
    context::Context,
    error::{ErrorKind, Gaps, Result},
    store::fields_of,
    writes::{self, Trail, changed_meanwhile, recovered},
};

impl ItemChange {
    pub(super) async fn applied(&self, cx: &Context, trail: &Trail) -> Result<Item> {
        let (kind, workspace, client) = (self.kind, &self.place.id, &cx.coalesce);
        let (what, known) = (self.headline(), self.before.as_ref().map(id_of));
        let named = self.name();
        trail.claim(&format!("the {} {named} in {}", kind.word(), self.place), &json!(self.before).to_string()).await?;
        let is_as_previewed = match &known {
            Some(id) => client.item(kind, workspace, id).await? == self.before,
            None => self.job_called(cx, named).await?.is_none(),
        };
        if !is_as_previewed {
            return Err(changed_meanwhile(format!("The {} {named}", kind.word())));
        }
        let diff = self.diff(Id::to_string);
        trail
            .audit(
                &self.place,
                format!("{what}\n{diff}"),
                self.before.iter().cloned().map(Value::from).collect(),
                Vec::new(),
            )
            .await?;
        let send = async {
            let Some(id) = known else {
                let sent = client.create_item(kind, workspace, &self.after.clone().unwrap_or_default()).await;
                return recovered(sent, || self.job_called(cx, named)).await;
            };
            let sent = client.set_item(kind, workspace, &id, self.after.as_ref()).await;
            recovered(sent, || async { Ok(self.is_kept(cx, &id).await?.then_some(())) }).await.map(|()| id)
        };
        let (_, id) = trail.step(what.clone(), send).await?;
        let mut not_checked = Gaps::default();
        if kind == ItemKind::Subgraph && self.after.is_some() {
            not_checked.keep("Finding it by name later", writes::remember_subgraph(cx, workspace, &id).await);
        }
        let (is_kept, _) = tokio::join!(self.is_kept(cx, &id), client.projects(Duration::ZERO));
        let summary = match not_checked.keep("Whether Coalesce kept it", is_kept) {
            Some(false) => format!(
                "Coalesce accepted the request to {what}, but reading it back shows something else. Look at it in the app."
            ),
            _ => format!(
                "Done in {}: {what} (id {id}). An environment has it once it is committed and deployed.",
                self.place
            ),
        };
        fields_of(
            &json!({"summary": summary, "workspace": self.place.name, "id": id, "before": self.before, "not_checked": not_checked}),
        )
    }

    async fn is_kept(&self, cx: &Context, id: &Id) -> Result<bool> {
        Ok(match (&self.after, cx.coalesce.item(self.kind, &self.place.id, id).await?) {
            (Some(sent), Some(stored)) => {
                sent.iter().all(|(field, value)| stored.get(field).map_or(*value == "", |kept| kept == value))
            }
            (sent, stored) => sent.is_none() && stored.is_none(),
        })
    }

    /// Subgraphs cannot be looked for.
    async fn job_called(&self, cx: &Context, name: &str) -> Result<Option<Id>> {
        if self.kind == ItemKind::Subgraph {
            return Ok(None);
        }
        let projects = cx.coalesce.projects(Duration::ZERO).await?;
        let own = projects.items.iter().flat_map(|project| project.workspaces()).filter(|it| *it.id == self.place.id);
        match own.flat_map(|workspace| workspace.jobs()).find(|job| job.name == name) {
            None if !projects.gaps.is_empty() => Err(ErrorKind::BadReply
                .because(format!("There is no telling whether a job has that name: {}", projects.gaps))),
            found => Ok(found.map(|job| job.id.clone())),
        }
    }
}

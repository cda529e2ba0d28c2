//! A new run as the user sees it before agreeing.

use serde::Serialize;
use serde_json::{Map, Value};

use super::{Launch, has_failed_deploy, outlook, parameters::shown};
use crate::{
    coalesce::{Node, Run},
    context::Context,
    error::{Result, bad_input},
    names::Named,
    runs::parameter_names,
    store::fields_of,
    text::{counted, some_of},
    writes::{Picked, Preview, SHARE_FOR_CONTEXT},
};

#[derive(Serialize)]
struct Details<'a> {
    target: String,
    #[serde(skip_serializing_if = "str::is_empty")]
    job: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    include: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    exclude: Option<&'a str>,
    role: String,
    warehouse: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    parallelism: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parameters: Vec<String>,
    /// Names only, as in every answer about a run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parameters_of_retried_run: Vec<String>,
}

impl Launch {
    pub(super) fn details(&self, cx: &Context) -> Result<Map<String, Value>> {
        let or_default = |set: Option<String>| set.unwrap_or("the user's default".to_owned());
        let earlier = self.retried.as_ref().and_then(|run| run.run_time_parameters.as_ref());
        fields_of(&Details {
            target: self.place.to_string(),
            job: &self.job.name,
            include: self.job.include.as_deref().filter(|it| !it.is_empty()),
            exclude: self.job.exclude.as_deref().filter(|it| !it.is_empty()),
            role: or_default(cx.settings.pipeline.role(&self.place)),
            warehouse: or_default(cx.settings.pipeline.warehouse(&self.place)),
            parallelism: self.request.run_details.parallelism,
            parameters: shown(&self.request.parameters.clone().into()),
            parameters_of_retried_run: earlier.map(parameter_names).unwrap_or_default(),
        })
    }

    pub(super) async fn previewed(&self, cx: &Context) -> Result<Preview> {
        // Where the worker is a function of its own, only it can read the pipeline's identity.
        if cx.settings.worker_function.is_none() {
            cx.settings.pipeline.credentials(&self.place)?;
        }
        let mut preview = Preview {
            summary: format!("This would {}.", self.headline()),
            details: self.details(cx)?,
            not_checked: self.recent.gaps.clone(),
            ..Preview::default()
        };
        let running: Vec<_> =
            self.recent.items.iter().filter(|run| !run.is_finished()).map(|run| run.id.to_string()).collect();
        if !running.is_empty() {
            preview.warnings.push(format!("Not finished there yet: run {}.", some_of(running, 5)));
        }
        if has_failed_deploy(&self.scope) {
            preview.warnings.push("The last deploy failed, and this runs all the same.".to_owned());
        }
        match &self.retried {
            Some(run) => {
                outlook::add(cx, &self.scope, run.id, &mut preview).await;
                self.add_runs_since(run, &mut preview);
            }
            None => self.add_nodes(cx, &mut preview).await?,
        }
        Ok(preview)
    }

    fn add_runs_since(&self, retried: &Run, preview: &mut Preview) {
        let recent = || self.recent.items.iter();
        if let Some(deploy) = recent().find(|run| run.id > retried.id && run.is_deploy() && run.completed()) {
            preview.summary += &format!(" Deploy {} has been made since.", deploy.id);
        }
        if let Some(again) = recent().filter(|run| self.is_like(run)).min_by_key(|run| !run.completed()) {
            preview.warnings.push(format!(
                "The same work has run again since, as run {} ({}). A retry of this older run may not be needed, and may load old data.",
                again.id, again.run_status
            ));
        }
    }

    async fn add_nodes(&self, cx: &Context, preview: &mut Preview) -> Result<()> {
        let picked = match &self.definitions {
            Some(definitions) => definitions.picked.clone(),
            None => Picked::by(cx, &self.scope, &self.job, cx.after_waiting(SHARE_FOR_CONTEXT)).await,
        };
        let Some(picked) = preview.not_checked.keep("Which nodes it builds", picked) else { return Ok(()) };
        let built: Vec<_> = picked.nodes().filter(|node| !node.is_source()).map(Node::label).collect();
        if built.is_empty() {
            return Err(bad_input(format!(
                "That picks no node to build in {}. search_nodes finds their names.",
                self.place
            )));
        }
        preview.warnings.extend(picked.warnings);
        preview.summary += &format!(" It builds {}, which changes their tables.", counted(built.len(), "node"));
        preview.details.extend([("node_count".to_owned(), built.len().into()), ("nodes".to_owned(), built.into())]);
        Ok(())
    }
}

//! A change to a job or a subgraph as the user sees it: its diff, and the nodes that it picks.

use std::collections::HashSet;

use serde::Serialize;
use serde_json::Value;

use super::{Item, ItemChange, id_of, name_of, steps_of};
use crate::{
    coalesce::{Id, ItemKind, Job, Node},
    context::Context,
    error::{Gaps, Result},
    names::Named,
    scope::Scope,
    store::fields_of,
    text::{counted, some_of},
    writes::{Picked, Preview, SHARE_FOR_CONTEXT},
};

#[derive(Serialize)]
struct Details<'a> {
    workspace: &'a str,
    diff: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    node_count: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    nodes: Option<Vec<String>>,
}

fn as_job(item: &Item) -> Job {
    let text = |field| item.get(field).and_then(Value::as_str).map(str::to_owned);
    Job {
        id: id_of(item),
        name: name_of(item).to_owned(),
        include: text("includeSelector"),
        exclude: text("excludeSelector"),
    }
}

impl ItemChange {
    pub(super) async fn previewed(&self, cx: &Context) -> Result<Preview> {
        if self.before == self.after {
            return Ok(Preview::of_nothing(format!("The {} is already as you ask.", self.kind.word())));
        }
        let (mut warnings, mut not_checked) = (Vec::new(), Gaps::default());
        let (diff, [before, after]) = match self.kind {
            ItemKind::Subgraph => self.members(cx, &mut not_checked).await?,
            ItemKind::Job => (self.diff(Id::to_string), self.picks(cx, &mut warnings, &mut not_checked).await),
        };
        if let Some(before) = before.filter(|_| after.is_some() || self.after.is_none()) {
            let kept: HashSet<_> = after.iter().flatten().collect();
            let left = some_of(before.iter().filter(|node| !kept.contains(node)), 20);
            warnings.extend((!left.is_empty()).then(|| format!("It would no longer pick {left}.")));
        }
        let mut summary = format!("In {}, this would {}.", self.place, self.headline());
        if let Some(nodes) = &after {
            summary += &format!(" It picks {}.", counted(nodes.len(), "node"));
            warnings.extend(nodes.is_empty().then(|| "It picks no node.".to_owned()));
        }
        warnings.extend(self.warning());
        let details =
            Details { workspace: &self.place.name, diff, node_count: after.as_ref().map(Vec::len), nodes: after };
        Ok(Preview { summary, warnings, details: fields_of(&details)?, not_checked, changes_nothing: false })
    }

    /// A subgraph's diff, and its nodes before and after.
    async fn members(&self, cx: &Context, gaps: &mut Gaps) -> Result<(String, [Option<Vec<String>>; 2])> {
        let listed = match &self.listed {
            Some(listed) => listed.clone(),
            None => self.scope.directory(cx).await?,
        };
        gaps.append(listed.gaps.clone());
        if self.is_new() {
            gaps.add("Whether a subgraph made in the app has this name", "Coalesce lists no subgraphs.");
        }
        let missing = if listed.gaps.is_empty() { "is gone" } else { "is gone or could not be read" };
        let label = |id: &Id| {
            listed.with_id(id).map_or_else(|| format!("{id}, which {missing}"), |at| listed.nodes[at].label())
        };
        let nodes = [&self.before, &self.after].map(|item| Some(steps_of(item.as_ref()?).iter().map(label).collect()));
        Ok((self.diff(label), nodes))
    }

    /// A job's nodes before and after. None where there is no job, or no telling.
    async fn picks(&self, cx: &Context, warnings: &mut Vec<String>, gaps: &mut Gaps) -> [Option<Vec<String>>; 2] {
        let pick = async |item: &Option<Item>| {
            Some(Picked::by(cx, &self.scope, &as_job(item.as_ref()?), cx.after_waiting(SHARE_FOR_CONTEXT)).await)
        };
        let (before, after) = tokio::join!(pick(&self.before), pick(&self.after));
        let picks = [before, after].map(|picked| gaps.keep("Which nodes the job picks", picked?));
        warnings.extend(picks[1].iter().flat_map(|picked| picked.warnings.clone()));
        picks.map(|picked| Some(picked?.nodes().map(Node::label).collect()))
    }

    /// What else relies on the item.
    fn warning(&self) -> Option<String> {
        let (Scope::Workspace(workspace), Some(before)) = (&self.scope, &self.before) else { return None };
        if self.kind == ItemKind::Job {
            return self
                .after
                .is_none()
                .then(|| "Once this is deployed, any schedule that starts the job fails.".to_owned());
        }
        let names_it = |text: &str| text.contains("subgraph") && text.contains(&name_of(before).to_lowercase());
        let jobs = workspace
            .jobs()
            .iter()
            .filter(|job| [&job.include, &job.exclude].into_iter().flatten().any(|it| names_it(&it.to_lowercase())));
        let jobs: Vec<_> = jobs.map(|job| &job.name).collect();
        (!jobs.is_empty())
            .then(|| format!("These jobs select by the subgraph, and change with it: {}.", some_of(jobs, 10)))
    }
}

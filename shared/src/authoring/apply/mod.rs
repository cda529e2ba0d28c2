//! Making a confirmed draft so: the last checks, the audit record, the write and its answer.

mod creation;
mod writer;

use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde_json::{Map, Value};

use self::writer::{NotKept, Writer, Written};
use super::{
    Draft,
    draft::{NodeChange, READS_AT_ONCE},
};
use crate::{
    context::Context,
    error::{Gaps, Result},
    store::fields_of,
    text::some_of,
    writes::{Trail, changed_meanwhile},
};

#[derive(Serialize)]
struct Answer<'a> {
    summary: String,
    workspace: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    not_kept: Vec<NotKept>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    warnings: &'a [String],
    changes: Vec<Written>,
    next: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    undo: Option<String>,
    not_checked: Gaps,
}

pub async fn all(cx: &Context, draft: &Draft, trail: &Trail) -> Result<Map<String, Value>> {
    let checks = (0..draft.changes.len()).map(|at| claim(cx, draft, trail, &draft.changes[at]));
    stream::iter(checks).buffered(READS_AT_ONCE).try_collect::<()>().await?;
    let told = |change: &NodeChange| format!("{} {}\n{}", change.verb(), change.label(), draft.diff_of(change));
    let before: Vec<_> = draft.changes.iter().filter_map(|change| Some(change.before.clone()?.0)).collect();
    let undo = (!before.is_empty()).then(|| format!("set_node(workspace={}, restore={})", draft.place.id, trail.id()));

    let mut writer = Writer::new(cx, draft, trail);
    let replaced =
        draft.changes.iter().filter(|change| change.before.is_some()).filter_map(|change| change.after.as_ref());
    let after = replaced.map(|after| writer.with_real_ids(after).0).collect();
    trail.audit(&draft.place, draft.changes.iter().map(told).collect(), before, after).await?;
    let done = writer.write_all().await;
    if done.is_err() {
        writer.undo_all().await;
    }
    draft.scope.mark_written(cx).await;
    done.map_err(|error| match undo.as_ref().filter(|_| cx.journal.notes().steps.may_have_left_something()) {
        Some(undo) => error.kind.because(format!("{error} {undo} puts back what it changed.")),
        None => error,
    })?;

    let past = |verb: &str| format!("{}ed", verb.trim_end_matches('e'));
    let mut summary = format!("In {}: {}.", draft.place, draft.headline(past));
    if !writer.not_kept.is_empty() {
        let nodes = some_of(writer.not_kept.iter().map(|it| &it.node), 5);
        summary += &format!(" Coalesce did NOT keep all that was sent for {nodes}: see not_kept before you run it.");
    }
    fields_of(&Answer {
        summary,
        workspace: &draft.place.name,
        not_kept: writer.not_kept,
        warnings: &writer.warnings,
        changes: writer.written,
        next: "No table and no environment has changed. start_run builds the workspace, and validate_change compares \
               it. To ship it, commit and deploy in Coalesce.",
        undo,
        not_checked: writer.gaps,
    })
}

async fn claim(cx: &Context, draft: &Draft, trail: &Trail, change: &NodeChange) -> Result<()> {
    let state = change.before.as_ref().map(|before| before.0.to_string()).unwrap_or_default();
    trail.claim(&format!("{} in {}", change.label(), draft.place), &state).await?;
    match &change.before {
        Some(before) if cx.coalesce.definition(&draft.home, &change.id).await? != *before => {
            Err(changed_meanwhile(change.label()))
        }
        _ => Ok(()),
    }
}

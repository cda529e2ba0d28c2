use schemars::JsonSchema;
use serde::Deserialize;

use super::WriteTool;
use crate::{
    authoring::items::ItemChange,
    coalesce::ItemKind,
    config::Toolset,
    context::Context,
    error::{ErrorKind, Result},
    writes::{Change, checked_selector},
};

pub struct SetJob;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    /// Name or id.
    workspace: String,
    /// Name or id of the job to change or delete.
    job: Option<String>,
    /// The name of a new job, or a new name for `job`.
    name: Option<String>,
    /// A selector, such as { location: MART } OR +{ name: FCT_ORDERS }.
    include: Option<String>,
    exclude: Option<String>,
    #[serde(default)]
    clear_exclude: bool,
    #[serde(default)]
    delete: bool,
}

impl WriteTool for SetJob {
    const NAME: &'static str = "set_job";
    const TITLE: &'static str = "Create, change or delete a job";
    const DESCRIPTION: &'static str = "Create, change or delete a workspace's job. The first call only previews, with the nodes \
        that its selectors pick: the user must agree.";
    const TOOLSET: Toolset = Toolset::Build;
    type Args = Args;

    async fn propose(cx: &Context, args: Args) -> Result<impl Change + 'static> {
        let (include, exclude) =
            (checked_selector("include", args.include)?, checked_selector("exclude", args.exclude)?);
        let mut change =
            ItemChange::open(cx, ItemKind::Job, &args.workspace, args.job.as_deref(), args.name.as_deref()).await?;
        if args.delete {
            return change.deleted();
        }
        match include {
            Some(include) => change.set("includeSelector", include),
            None if change.is_new() => {
                return Err(ErrorKind::BadInput.because("Give a new job its `include` selector."));
            }
            None => {}
        }
        if exclude.is_some() || args.clear_exclude || change.is_new() {
            change.set("excludeSelector", exclude.unwrap_or_default());
        }
        Ok(change)
    }
}

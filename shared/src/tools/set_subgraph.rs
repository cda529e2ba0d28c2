use schemars::JsonSchema;
use serde::Deserialize;

use super::WriteTool;
use crate::{
    authoring::items::{ItemChange, Members},
    coalesce::ItemKind,
    config::Toolset,
    context::Context,
    error::Result,
    writes::{Change, checked_selector},
};

pub struct SetSubgraph;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    /// Name or id.
    workspace: String,
    /// The subgraph to change or delete: its id, or its name if this server or the git project knows it.
    subgraph: Option<String>,
    /// The name of a new subgraph, or a new name for `subgraph`.
    name: Option<String>,
    /// All of its nodes, in place of those that it has.
    #[serde(default)]
    nodes: Vec<String>,
    /// The same, as a selector.
    select: Option<String>,
    #[serde(default)]
    add: Vec<String>,
    #[serde(default)]
    remove: Vec<String>,
    #[serde(default)]
    delete: bool,
}

impl WriteTool for SetSubgraph {
    const NAME: &'static str = "set_subgraph";
    const TITLE: &'static str = "Create, change or delete a subgraph";
    const DESCRIPTION: &'static str = "Create, change or delete a workspace's subgraph: a named set of nodes that selectors \
        can use. The first call only previews, with its nodes: the user must agree.";
    const TOOLSET: Toolset = Toolset::Build;
    type Args = Args;

    async fn propose(cx: &Context, args: Args) -> Result<impl Change + 'static> {
        let select = checked_selector("select", args.select)?;
        let (existing, name) = (args.subgraph.as_deref(), args.name.as_deref());
        let mut change = ItemChange::open(cx, ItemKind::Subgraph, &args.workspace, existing, name).await?;
        if args.delete {
            return change.deleted();
        }
        change.set_members(cx, Members { nodes: &args.nodes, select, add: &args.add, remove: &args.remove }).await?;
        Ok(change)
    }
}

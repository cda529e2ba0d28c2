use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::WriteTool;
use crate::{
    authoring::{
        Draft,
        edit::{self, NodeEdit},
    },
    config::Toolset,
    context::Context,
    error::{Result, bad_input},
    writes::Change,
};

pub struct EditNode;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    /// Name or id.
    workspace: String,
    /// NAME, LOCATION.NAME or id.
    node: Option<String>,
    #[serde(flatten)]
    edit: NodeEdit,
    /// Edits to more nodes under the same confirmation. Each has `node` and any of the fields above.
    #[serde(default)]
    edits: Vec<Map<String, Value>>,
}

impl WriteTool for EditNode {
    const NAME: &'static str = "edit_node";
    const TITLE: &'static str = "Edit a node";
    const DESCRIPTION: &'static str = "Change parts of a workspace's node, and nothing else: columns by name, the join, override SQL, \
        config, tests, description, materialization, name or location. The first call only previews, with a diff and what is \
        downstream: the user must agree. No environment changes until the workspace is committed and deployed in Coalesce.";
    const TOOLSET: Toolset = Toolset::Build;
    type Args = Args;

    async fn propose(cx: &Context, args: Args) -> Result<impl Change + 'static> {
        let mut edits =
            Vec::from_iter((args.edits.is_empty() || !args.edit.is_empty()).then_some((args.node, args.edit)));
        for mut further in args.edits {
            further.entry("workspace").or_insert_with(|| args.workspace.clone().into());
            let further: Args = super::registry::read_arguments(Self::NAME, further)?;
            if further.workspace != args.workspace || !further.edits.is_empty() {
                return Err(bad_input("All of `edits` are in one workspace, and hold no edits of their own."));
            }
            edits.push((further.node, further.edit));
        }
        let complete = edits.into_iter().map(|(node, edit)| Some((node?, edit)).filter(|(_, edit)| !edit.is_empty()));
        let edits: Vec<_> = complete.collect::<Option<_>>().ok_or_else(|| {
            bad_input("Each edit needs its `node`, and something to change, such as `columns` or `join`.")
        })?;
        let mut draft = Draft::open(cx, &args.workspace).await?;
        edit::nodes(&mut draft, &edits).await?;
        Ok(draft)
    }
}

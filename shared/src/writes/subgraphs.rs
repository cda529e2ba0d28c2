//! The subgraphs of a workspace that can be known. Coalesce has no call that lists them.

use futures::future::try_join_all;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    coalesce::{Id, ItemKind, Subgraph, project::ProjectFolder},
    context::Context,
    error::Result,
    scope::blocking,
    store::hex_key,
};

fn remembered_path(workspace: &str) -> String {
    format!("workspaces/{}/subgraphs", hex_key(&[workspace]))
}

async fn remembered(cx: &Context, workspace: &str) -> Result<Vec<Id>> {
    Ok(cx.store()?.read(&remembered_path(workspace)).await?.unwrap_or_default())
}

pub async fn remember_subgraph(cx: &Context, workspace: &str, id: &Id) -> Result<()> {
    let mut ids = remembered(cx, workspace).await?;
    ids.extend((!ids.contains(id)).then(|| id.clone()));
    cx.store()?.overwrite(&remembered_path(workspace), &ids).await
}

/// Those that we wrote and those of the project in git, as the workspace has them now. There may be more.
pub async fn known_subgraphs(cx: &Context, workspace: &str) -> Result<Vec<Subgraph>> {
    let mut ids = remembered(cx, workspace).await?;
    if let Some(root) = cx.settings.repo_path.clone() {
        let in_git = blocking(move || ProjectFolder::open(&root)?.subgraphs()).await?;
        ids.extend(in_git.items.into_iter().map(|subgraph| subgraph.id));
    }
    ids.sort();
    ids.dedup();
    let found = try_join_all(ids.iter().map(|id| cx.coalesce.item(ItemKind::Subgraph, workspace, id))).await?;
    Ok(found.into_iter().flatten().filter_map(|item| Subgraph::deserialize(Value::Object(item)).ok()).collect())
}

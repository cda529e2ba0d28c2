//! Saving a snapshot to a folder.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, ensure};
use shared::{
    config::Caller,
    context::Services,
    snapshot::{self, Snapshot},
    store::ResultId,
    tools::registry::fields,
};

use crate::{call, terminal::Output};

#[derive(clap::Args)]
pub struct Options {
    /// nodes, runs or users.
    kind: String,
    /// A folder that does not exist yet. It appears only when it is complete.
    folder: PathBuf,
    #[arg(long, short)]
    environment: Option<String>,
    #[arg(long, short)]
    workspace: Option<String>,
}

pub async fn run(services: &Arc<Services>, options: Options, output: Output) -> anyhow::Result<()> {
    let Options { kind, folder, environment, workspace } = options;
    ensure!(!folder.exists(), "{} exists already. Name a new folder.", folder.display());
    let cannot_write = || format!("{} cannot be written", folder.display());
    let parent = folder.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
    let partial = tempfile::Builder::new().prefix(".plumbline-").tempdir_in(parent).with_context(cannot_write)?;

    let arguments = fields([("kind", Some(kind)), ("environment", environment), ("workspace", workspace)]);
    let answer = call::printed(services, snapshot::TOOL, arguments, output).await?;
    let id = answer.fields.get("result_id").and_then(|id| id.as_str());
    let id: ResultId = id.context("The snapshot could not be stored, so nothing was saved.")?.parse()?;

    let store = services.store(&*services.settings.current().await?)?;
    let snapshot = Snapshot::open(store, &id, &Caller::local()).await?;
    for file in &snapshot.manifest.files {
        fs::write(partial.path().join(&file.name), snapshot.read(&file.name).await?).with_context(cannot_write)?;
    }
    let manifest = serde_json::to_string_pretty(&snapshot.manifest)? + "\n";
    fs::write(partial.path().join("manifest.json"), manifest).with_context(cannot_write)?;
    fs::rename(partial.path(), &folder).with_context(cannot_write)?;
    eprintln!("Saved in {}.", folder.display());
    Ok(())
}

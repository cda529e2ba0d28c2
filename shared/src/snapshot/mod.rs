//! Snapshots: nodes, runs or users as NDJSON files in the store.
//!
//! The manifest is the call's result, which is written last and once. Only it leads to the files, so an export
//! that stops halfway shows nothing.

mod export;
mod nodes;
mod runs;

pub use export::{Source, export};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    config::{Caller, Key},
    error::{Error, ErrorKind, Result},
    store::{Finished, Outcome, ResultId, Store},
    text::{clip, some_of},
};

pub const TOOL: &str = "export_snapshot";
pub const EXTENSION: &str = ".ndjson";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Nodes,
    Runs,
    Users,
}

impl Kind {
    fn noun(self) -> &'static str {
        match self {
            Self::Nodes => "node",
            Self::Runs => "run",
            Self::Users => "user",
        }
    }

    pub fn admit(self, caller: &Caller) -> Result<()> {
        match self == Self::Users && !caller.may_write {
            true => Err(ErrorKind::AccessDenied.because(format!(
                "A snapshot of users holds personal data, so it needs a write token: one from {}.",
                Key::WriteTokens
            ))),
            false => Ok(()),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    summary: String,
    kind: Kind,
    /// What was read.
    of: String,
    started_at: Timestamp,
    finished_at: Timestamp,
    pub records: usize,
    pub files: Vec<File>,
}

#[derive(Serialize, Deserialize)]
pub struct File {
    pub name: String,
    pub records: usize,
    pub bytes: usize,
    pub sha256: String,
}

impl File {
    /// By its content, so that two attempts at one job cannot mix their files.
    fn path_in(&self, id: &ResultId) -> String {
        id.path(&format!("files/{}", self.sha256))
    }
}

/// A complete snapshot that a caller may read.
pub struct Snapshot<'a> {
    store: &'a Store,
    id: &'a ResultId,
    pub manifest: Manifest,
}

impl<'a> Snapshot<'a> {
    pub async fn open(store: &'a Store, id: &'a ResultId, caller: &Caller) -> Result<Self> {
        let manifest = match store.finished(id).await? {
            Some(Finished { tool, outcome: Outcome::Complete(fields), .. }) if tool == TOOL => {
                serde_json::from_value::<Manifest>(fields.into()).map_err(Error::internal)?
            }
            _ => {
                return Err(ErrorKind::NotFound.because(format!(
                    "{id} is not a complete snapshot. fetch_result with that id alone says what it is."
                )));
            }
        };
        manifest.kind.admit(caller)?;
        Ok(Self { store, id, manifest })
    }

    pub async fn read(&self, name: &str) -> Result<String> {
        let files = &self.manifest.files;
        let file = files.iter().find(|file| file.name == name).ok_or_else(|| {
            let names = some_of(files.iter().map(|file| &file.name), 5);
            ErrorKind::NotFound.because(format!("The snapshot has no file '{}'. It has {names}.", clip(name, 60)))
        })?;
        self.store.read(&file.path_in(self.id)).await?.ok_or_else(|| self.store.no_such_result(self.id))
    }

    /// A result that holds the file's records under the file's name, to be paged as any list is.
    pub async fn as_result(&self, name: &str) -> Result<Outcome> {
        let record = |line| serde_json::from_str::<serde_json::Value>(line).map_err(Error::internal);
        let file = self.read(name).await?;
        let records = file.lines().map(record).collect::<Result<_>>()?;
        Ok(Outcome::Complete([(name.to_owned(), records)].into_iter().collect()))
    }
}

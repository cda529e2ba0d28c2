//! Where nodes are read from: an environment, a workspace or the project in git.

mod jobs;
mod named;
mod nodes;

use std::time::Duration;

pub use jobs::workspace_jobs;
pub use nodes::forget_workspaces;
use serde::Serialize;

use crate::{
    coalesce::{
        Coalesce, Environment, Id, Listing, Run, Workspace,
        project::{EnvironmentFile, ProjectFolder},
    },
    config::Key,
    context::Context,
    error::{Error, ErrorKind, Result},
    names::{self, Named},
    text::some_of,
};

#[derive(Debug, Clone)]
pub enum Scope {
    Environment(Environment),
    Workspace(Workspace),
    Git(ProjectFolder, Option<EnvironmentFile>),
}

/// How an answer says what it read.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ScopeName {
    Environment(String),
    Workspace(String),
    GitProject(String),
}

/// A list kept in memory may predate the name, so a miss looks again before it is an error.
async fn fresh_on_miss<T, F: Future<Output = Result<T>>>(find: impl Fn(Duration) -> F) -> Result<T> {
    match find(Coalesce::NAMES_AGE).await {
        Err(error) if error.kind == ErrorKind::NotFound => find(Duration::ZERO).await,
        found => found,
    }
}

pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)?
}

/// The named environment, else the default one, else the only one. `None` when that leaves a choice.
pub async fn environment_if_clear(cx: &Context, named: Option<&str>) -> Result<Option<Environment>> {
    fresh_on_miss(|max_age| async move {
        let all = cx.coalesce.environments(max_age).await?;
        match (named, &cx.settings.default_environment, all.items.as_slice()) {
            (Some(name), ..) => names::pick("environment", name, &all.items).cloned().map(Some),
            (None, Some(name), []) => names::pick("environment", name, &all.items).cloned().map(Some),
            (None, Some(name), _) => names::pick("environment", name, &all.items)
                .cloned()
                .map(Some)
                .map_err(|error| error.kind.because(format!("{} is wrong. {error}", Key::DefaultEnvironment))),
            (None, None, [only]) if all.gaps.is_empty() => Ok(Some(only.clone())),
            (None, None, _) => Ok(None),
        }
        .map_err(|error| all.doubt(error))
    })
    .await
}

/// Like `environment_if_clear`, but a workspace will do too: it has runs of its own.
pub async fn place_of_runs(cx: &Context, named: Option<&str>) -> Result<Option<Environment>> {
    match (environment_if_clear(cx, named).await, named) {
        (Err(error), Some(name)) if error.kind == ErrorKind::NotFound => workspace(cx, name)
            .await
            .map(|found| Some(Environment { id: found.id, name: found.name, ..Environment::default() }))
            .map_err(|_| error),
        (found, _) => found,
    }
}

pub async fn choose_an_environment(cx: &Context) -> Error {
    match cx.coalesce.environments(Coalesce::NAMES_AGE).await {
        Ok(all) if all.items.is_empty() => ErrorKind::NotFound
            .because("The token can see no environment. Name a workspace; list_environments shows them."),
        Ok(all) => ErrorKind::BadInput.because(format!(
            "Name an environment: {}. The operator can set a default in {}.",
            some_of(all.items.iter().map(Named::label), 20),
            Key::DefaultEnvironment
        )),
        Err(error) => error,
    }
}

async fn workspace(cx: &Context, name: &str) -> Result<Workspace> {
    fresh_on_miss(|max_age| async move {
        let projects = cx.coalesce.projects(max_age).await?;
        let all = projects.items.iter().flat_map(|project| project.workspaces());
        names::pick("workspace", name, all).cloned().map_err(|error| projects.doubt(error))
    })
    .await
}

impl Scope {
    pub async fn resolve(
        cx: &Context,
        environment: Option<&str>,
        workspace_name: Option<&str>,
        git: bool,
    ) -> Result<Self> {
        match (workspace_name, &cx.settings.repo_path) {
            (Some(_), _) if environment.is_some() || git => {
                Err(ErrorKind::BadInput.because("Give a workspace alone, with no environment and no git."))
            }
            (Some(name), _) => workspace(cx, name).await.map(Self::Workspace),
            (None, Some(root)) if git || !cx.settings.has_coalesce() => {
                let (root, named, default) =
                    (root.clone(), environment.map(str::to_owned), cx.settings.default_environment.clone());
                blocking(move || Self::in_git(ProjectFolder::open(&root)?, named, default)).await
            }
            (None, None) if git || !cx.settings.has_coalesce() => Err(ErrorKind::NotConfigured.because(format!(
                "There are no nodes to read. Set {} for a project in git, or {} for an account.",
                Key::RepoPath,
                Key::CoalesceToken
            ))),
            (None, _) => match environment_if_clear(cx, environment).await? {
                Some(environment) => Ok(Self::Environment(environment)),
                None => Err(choose_an_environment(cx).await),
            },
        }
    }

    /// In git, an environment only says which databases the locations map to.
    fn in_git(folder: ProjectFolder, named: Option<String>, default: Option<String>) -> Result<Self> {
        let Listing { items: all, gaps } = folder.environments()?;
        if !gaps.is_empty()
            && names::matches(named.as_ref().or(default.as_ref()).map_or("", |name| name), &all).is_empty()
        {
            return Err(ErrorKind::BadSetting.because(format!("The project's environments are unknown. Mend {gaps}.")));
        }
        let environment = match (named, default, all.as_slice()) {
            (Some(name), ..) => Some(names::pick("environment in the git project", &name, &all)?),
            (None, Some(name), _) => names::pick("", &name, &all).ok(),
            (None, None, [only]) => Some(only),
            _ => None,
        };
        Ok(Self::Git(folder, environment.cloned()))
    }

    /// Where a run took place.
    pub async fn of(cx: &Context, run: &Run) -> Result<Self> {
        Self::with_id(
            cx,
            run.environment_id().ok_or_else(|| ErrorKind::BadReply.because("The run names no environment."))?,
        )
        .await
    }

    /// The scheduler takes a workspace's id in place of an environment's.
    pub async fn with_id(cx: &Context, id: &Id) -> Result<Self> {
        fresh_on_miss(|max_age| async move {
            let environments = cx.coalesce.environments(max_age).await?;
            if let Some(found) = environments.items.iter().find(|environment| environment.id == *id) {
                return Ok(Self::Environment(found.clone()));
            }
            let projects = cx.coalesce.projects(max_age).await?;
            let found =
                projects.items.iter().flat_map(|project| project.workspaces()).find(|workspace| workspace.id == *id);
            found.cloned().map(Self::Workspace).ok_or_else(|| {
                let unseen =
                    ErrorKind::NotFound.because(format!("The token can see no environment or workspace with id {id}."));
                // Not found would mean that it has no secret parameters to hide.
                let kind = if environments.gaps.is_empty() { unseen.kind } else { ErrorKind::BadReply };
                kind.because(environments.doubt(projects.doubt(unseen)).message)
            })
        })
        .await
    }

    /// The parameters that a run here has unless it sets its own. They can hold secrets.
    pub fn default_parameters(&self) -> Option<&serde_json::Value> {
        match self {
            Self::Environment(environment) => environment.run_time_parameters.as_ref(),
            Self::Workspace(_) | Self::Git(..) => None,
        }
    }

    pub fn name(&self) -> ScopeName {
        match self {
            Self::Environment(environment) => ScopeName::Environment(environment.name.clone()),
            Self::Workspace(workspace) => ScopeName::Workspace(workspace.name.clone()),
            Self::Git(_, None) => ScopeName::GitProject("working tree".to_owned()),
            Self::Git(_, Some(environment)) => {
                ScopeName::GitProject(format!("working tree, mapped as {}", environment.name))
            }
        }
    }
}

impl std::fmt::Display for Scope {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Environment(environment) => out.write_str(&environment.name),
            Self::Workspace(workspace) => write!(out, "workspace {}", workspace.name),
            Self::Git(ProjectFolder { revision: Some((reference, commit)), .. }, _) => {
                write!(out, "git ref {reference} ({commit:.10})")
            }
            Self::Git(..) => out.write_str("the git project"),
        }
    }
}

//! Projects, workspaces, environments and jobs.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Coalesce, Id, Listing, Pager, Route, pager::Listed};
use crate::{error::Result, memo::Memo, names::Named};

const MAX_ENVIRONMENTS: usize = 10_000;

#[derive(Default)]
pub(super) struct AccountMemos {
    environments: Memo<Listing<Environment>>,
    projects: Memo<Listing<Project>>,
    jobs: Memo<Job>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Environment {
    pub id: Id,
    pub name: String,
    pub status: Option<String>,
    pub project: Option<Id>,
    pub deployed_commit: Option<String>,
    pub current_mappings: Option<Mappings>,
    /// Defaults for runs. They can hold secrets.
    pub run_time_parameters: Option<Value>,
}

/// Where each storage location's tables are.
pub type Mappings = BTreeMap<String, Mapping>;

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Mapping {
    pub database: Option<String>,
    pub schema: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct Project {
    pub id: Id,
    pub name: String,
    workspaces: Option<Vec<Workspace>>,
    jobs: Option<Vec<Job>>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Workspace {
    pub id: Id,
    pub name: String,
    jobs: Option<Vec<Job>>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, Serialize)]
pub struct Job {
    pub id: Id,
    pub name: String,
    #[serde(rename(deserialize = "includeSelector"), skip_serializing_if = "is_blank")]
    pub include: Option<String>,
    #[serde(rename(deserialize = "excludeSelector"), skip_serializing_if = "is_blank")]
    pub exclude: Option<String>,
}

fn is_blank(selector: &Option<String>) -> bool {
    selector.as_deref().is_none_or(str::is_empty)
}

#[derive(Debug, Deserialize)]
pub struct Subgraph {
    pub id: Id,
    pub name: String,
    /// Node ids.
    #[serde(default)]
    pub steps: Vec<Id>,
}

impl Subgraph {
    pub fn answers_to(&self, pattern: &str) -> bool {
        *self.id == *pattern || crate::names::glob(pattern, &self.name)
    }
}

impl Workspace {
    pub fn jobs(&self) -> &[Job] {
        self.jobs.as_deref().unwrap_or_default()
    }
}

impl Project {
    /// `owner` is an environment's `project`: an id or a name. Without one, any project may be meant.
    pub fn may_be(&self, owner: Option<&Id>) -> bool {
        owner.is_none_or(|owner| self.id == *owner || self.name == **owner)
    }

    pub fn workspaces(&self) -> &[Workspace] {
        self.workspaces.as_deref().unwrap_or_default()
    }

    /// The jobs as the workspaces have them, which may differ from the deployed ones.
    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.workspaces().iter().map(|workspace| &workspace.jobs).chain([&self.jobs]).flatten().flatten()
    }
}

macro_rules! named_by_name_or_id {
    ($($kind:ty),*) => {$(
        impl Named for $kind {
            fn name(&self) -> &str {
                &self.name
            }

            fn answers_to(&self, test: &dyn Fn(&str) -> bool) -> bool {
                test(&self.name) || test(&self.id)
            }

            fn label(&self) -> String {
                format!("{} (id {})", self.name, self.id)
            }
        }
    )*};
}
named_by_name_or_id!(Environment, Workspace, Job);

impl Listed for Environment {
    fn list_id(&self) -> String {
        self.id.0.clone()
    }
}

fn deployed_job_route(environment: &Id, job: &Id) -> Route {
    Route::api(&["environments", environment, "jobs", job])
}

impl Coalesce {
    /// How old a list of names may be when it only serves to turn a name into an id.
    pub const NAMES_AGE: Duration = Duration::from_secs(60);

    pub async fn environments(&self, max_age: Duration) -> Result<Arc<Listing<Environment>>> {
        let pager = Pager::new(self, Route::api(&["environments"]).with("detail", true), 500);
        let load = async { Ok(pager.all(MAX_ENVIRONMENTS).await?.expecting_some("The environments")) };
        self.memos.environments.get("", "", max_age, load).await
    }

    pub async fn projects(&self, max_age: Duration) -> Result<Arc<Listing<Project>>> {
        let (client, route) =
            (self.clone(), Route::api(&["projects"]).with("includeWorkspaces", true).with("includeJobs", true));
        let load = async move {
            let projects = client.list(&route).await?;
            Ok(Listing { items: projects.items, gaps: projects.flaws.gaps(&route) }
                .expecting_some("The projects, with their workspaces and jobs"))
        };
        self.memos.projects.get("", "", max_age, load).await
    }

    pub async fn deployed_job_now(&self, environment: &Id, job: &Id) -> Result<Job> {
        let route = deployed_job_route(environment, job);
        Self::check_id(&route, self.get(&route).await?, |job: &Job| job.id.0.clone())
    }

    /// A job as it is deployed. There is no call that lists these.
    pub async fn deployed_job(&self, environment: &Id, job: &Id) -> Result<Arc<Job>> {
        let (client, route) = (self.clone(), deployed_job_route(environment, job));
        let key = route.to_string();
        let load = async move { Self::check_id(&route, client.peek(&route).await?, |job: &Job| job.id.0.clone()) };
        self.memos.jobs.get(&key, "", Self::NAMES_AGE, load).await
    }
}

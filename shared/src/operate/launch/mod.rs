//! A new run: of a job, of selectors or of everything, or a retry of one that stopped.

mod outlook;
mod parameters;
mod preview;
mod send;
mod work;

use std::time::Duration;

use futures::{FutureExt, future::BoxFuture};
pub use send::FOLLOWED_BY;
use serde_json::{Map, Value, json};

use self::work::{Definitions, job_in};
use crate::{
    coalesce::{Id, Job, Listing, Run, RunDetails, RunFilter, RunRequest},
    config::Place,
    context::Context,
    error::{Result, bad_input},
    runs::fetch_run,
    scope::Scope,
    writes::{self, Change, Preview, Trail, checked_selector},
};

const RECENT_RUNS: usize = 50;

pub struct Selection {
    pub job: Option<String>,
    pub include: Option<String>,
    pub exclude: Option<String>,
    pub all_nodes: bool,
}

pub struct Options {
    pub parameters: Map<String, Value>,
    pub parallelism: Option<usize>,
    pub force: bool,
    pub wait: bool,
}

pub struct Launch {
    scope: Scope,
    place: Place,
    request: RunRequest,
    /// What is run, as selectors. It has no name unless it is a job.
    job: Job,
    retried: Option<Run>,
    /// Only in a workspace. An environment has its commit to tell of a change.
    definitions: Option<Definitions>,
    /// Newest first.
    recent: Listing<Run>,
    wait: bool,
}

async fn recent_runs(cx: &Context, place: &Place) -> Result<Listing<Run>> {
    let filter = RunFilter { environment: Some(Id(place.id.clone())), ..RunFilter::default() };
    let mut pager = cx.coalesce.runs(&filter, RECENT_RUNS);
    let page = pager.next().await?;
    let items = page.into_iter().flatten().filter(|run| filter.admits(run)).collect();
    Ok(Listing { items, gaps: pager.gaps().clone() })
}

/// What is in memory may predate a failed deploy or a changed job.
async fn refresh_names(cx: &Context) -> Result<()> {
    tokio::try_join!(cx.coalesce.environments(Duration::ZERO), cx.coalesce.projects(Duration::ZERO)).map(drop)
}

impl Launch {
    pub async fn start(
        cx: &Context,
        environment: Option<&str>,
        workspace: Option<&str>,
        what: Selection,
        options: Options,
    ) -> Result<Self> {
        if environment.is_some() == workspace.is_some() {
            return Err(bad_input("Name where to run: `environment` or `workspace`, and not both."));
        }
        let (include, exclude) =
            (checked_selector("include", what.include)?, checked_selector("exclude", what.exclude)?);
        match (&what.job, &include, what.all_nodes) {
            (Some(_), None, false) if exclude.is_none() => {}
            (Some(_), ..) => return Err(bad_input("Give a job alone: Coalesce would run the selectors in its place.")),
            (None, Some(_), true) => return Err(bad_input("Give `include` or all_nodes, and not both.")),
            (None, None, false) => {
                return Err(bad_input(
                    "Say what to run: a `job`, or an `include` selector such as { name: FCT_ORDERS }+. Pass all_nodes=true \
                     only if the user asked for everything to be refreshed.",
                ));
            }
            _ => {}
        }
        refresh_names(cx).await?;
        let scope = Scope::resolve(cx, environment, workspace, false).await?;
        let place = writes::permitted(cx, &scope)?;
        let job = match &what.job {
            Some(name) => job_in(cx, &scope, name).await?,
            None => Job { include: include.clone(), exclude: exclude.clone(), ..Job::default() },
        };
        let id = what.job.map(|_| job.id.clone());
        let details =
            RunDetails { environment: Some(place.id.clone()), job: id, include, exclude, ..RunDetails::default() };
        Self::new(cx, (scope, place), details, job, None, options).await
    }

    pub async fn retry(cx: &Context, run_id: u64, options: Options) -> Result<Self> {
        let (run, ()) = tokio::try_join!(fetch_run(cx, run_id), refresh_names(cx))?;
        let scope = Scope::of(cx, &run).await?;
        let place = writes::permitted(cx, &scope)?;
        match run.run_status.as_str() {
            _ if run.is_deploy() => {
                return Err(bad_input(format!("Run {run_id} is a deploy. Deploy again from Coalesce's app or CLI.")));
            }
            "failed" | "canceled" => {}
            "completed" => {
                return Err(bad_input(format!(
                    "Run {run_id} completed, so there is nothing to resume. start_run runs it anew."
                )));
            }
            status => return Err(bad_input(format!("Run {run_id} is still {status}. Wait for it, or cancel it."))),
        }
        let details = RunDetails { retries: Some(run_id.to_string()), ..RunDetails::default() };
        Self::new(cx, (scope, place), details, Job::default(), Some(run), options).await
    }

    async fn new(
        cx: &Context,
        (scope, place): (Scope, Place),
        details: RunDetails,
        job: Job,
        retried: Option<Run>,
        options: Options,
    ) -> Result<Self> {
        let Options { parameters, parallelism, force, wait } = options;
        if has_failed_deploy(&scope) && !force {
            return Err(bad_input(format!(
                "The last deploy to {place} failed, so its tables may not match its nodes, and Coalesce refuses a \
                 refresh. Mend the deploy; or, if the user wants to run all the same, pass force=true."
            )));
        }
        let request = RunRequest { run_details: RunDetails { parallelism, force, ..details }, parameters };
        let bound = async {
            match (&scope, &retried) {
                (Scope::Workspace(_), None) => Definitions::of(cx, &scope, &job).await.map(Some),
                (Scope::Workspace(workspace), Some(run)) => {
                    Definitions::of(cx, &scope, &work::job_of(run, workspace)).await.map(Some)
                }
                _ => Ok(None),
            }
        };
        let (recent, definitions) = tokio::try_join!(recent_runs(cx, &place), bound.boxed())?;
        Ok(Self { recent, definitions, scope, place, request, job, retried, wait })
    }

    /// Whether `run` set out to do what this would.
    fn is_like(&self, run: &Run) -> bool {
        let details = &self.request.run_details;
        match &self.retried {
            Some(retried) => {
                run.id > retried.id && (run.rerun_of() == Some(retried.id) || run.work() == retried.work())
            }
            None if details.job.is_some() => run.job_id() == details.job.as_ref(),
            None => {
                let selectors = (details.include.as_deref(), details.exclude.as_deref());
                !run.is_deploy()
                    && run.job_id().is_none()
                    && (run.include_selector(), run.exclude_selector()) == selectors
            }
        }
    }

    fn last_like(&self, runs: &Listing<Run>) -> Option<u64> {
        runs.items.iter().find(|run| self.is_like(run)).map(|run| run.id)
    }

    /// "run the job NIGHTLY in environment PROD".
    fn headline(&self) -> String {
        let what = match (&self.retried, &self.request.run_details) {
            (Some(run), _) => format!("retry run {}", run.id),
            (_, RunDetails { job: Some(_), .. }) => format!("run the job {}", self.job.name),
            (_, RunDetails { include: Some(_), .. }) => "run the selected nodes".to_owned(),
            (_, RunDetails { exclude: Some(_), .. }) => "run ALL nodes but the excluded".to_owned(),
            _ => "run ALL nodes".to_owned(),
        };
        format!("{what} in {}", self.place)
    }
}

fn has_failed_deploy(scope: &Scope) -> bool {
    matches!(scope, Scope::Environment(it) if it.status.as_ref().is_some_and(|status| status.eq_ignore_ascii_case("Failed Deploy")))
}

fn deployed_commit(scope: &Scope) -> Option<&str> {
    if let Scope::Environment(environment) = scope { environment.deployed_commit.as_deref() } else { None }
}

impl Change for Launch {
    fn canonical(&self) -> Value {
        json!({
            "place": self.place,
            "request": self.request,
            "job": self.job,
            "definitions": self.definitions.as_ref().map(|it| it.fingerprint),
            "deployed": deployed_commit(&self.scope),
            "after_run": self.last_like(&self.recent),
        })
    }

    fn preview<'a>(&'a self, cx: &'a Context) -> BoxFuture<'a, Result<Preview>> {
        self.previewed(cx).boxed()
    }

    fn apply<'a>(&'a self, cx: &'a Context, trail: &'a Trail) -> BoxFuture<'a, Result<Map<String, Value>>> {
        self.applied(cx, trail).boxed()
    }
}

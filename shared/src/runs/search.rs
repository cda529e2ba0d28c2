//! Walking runs newest first. Coalesce cannot filter by job or time, so that happens here.

use std::collections::{HashMap, HashSet};

use futures::{StreamExt, stream};
use jiff::Timestamp;

use super::JobNames;
use crate::{
    coalesce::{Id, Job, Pager, Run, RunFilter},
    context::Context,
    error::{ErrorKind, Gaps, Result},
    names,
    scope::workspace_jobs,
    text::counted,
};

/// How far back a search goes before it says that it stopped.
const MAX_RUNS_READ: usize = 5000;
const MAX_RUNS_FILLED: usize = 100;

pub struct RunSearch<'a> {
    cx: &'a Context,
    filter: RunFilter,
    pager: Pager<Run>,
    wanted_job: Option<&'a str>,
    read: usize,
    /// Runs that came as summaries, which do not tell their job: how many were read in full, and how many not.
    filled: usize,
    unfilled: usize,
    finished: bool,
    jobs_unlisted: bool,
    pub since: Option<Timestamp>,
    pub job: Option<Job>,
    pub job_names: JobNames,
}

impl<'a> RunSearch<'a> {
    pub fn new(cx: &'a Context, filter: RunFilter, job: Option<&'a str>, page_size: usize) -> Self {
        let pager = cx.coalesce.runs(&filter, page_size);
        Self {
            cx,
            filter,
            pager,
            wanted_job: job,
            read: 0,
            filled: 0,
            unfilled: 0,
            finished: false,
            jobs_unlisted: false,
            since: None,
            job: None,
            job_names: JobNames::default(),
        }
    }

    /// The matching runs of the next page, which may be none of them.
    pub async fn next(&mut self) -> Result<Option<Vec<Run>>> {
        if self.finished || self.read >= MAX_RUNS_READ {
            return Ok(None);
        }
        let mut runs = self.pager.next().await?.unwrap_or_default();
        self.read += runs.len();
        let too_old = |run: &Run| self.since.zip(run.run_start_time).is_some_and(|(since, start)| start < since);
        self.finished = self.pager.is_finished() || runs.last().is_some_and(too_old);
        runs.retain(|run| self.filter.admits(run) && !too_old(run));
        self.fill_in(&mut runs).await;
        if let Some(wanted) = self.wanted_job {
            self.job_names.learn(self.cx, &runs).await;
            let job = match self.job.take() {
                Some(job) => job,
                None => match self.resolve_job(wanted, &runs).await {
                    // With no list of jobs to go by, it may be among older runs.
                    Err(error) if error.kind != ErrorKind::BadInput && self.jobs_unlisted && !self.finished => {
                        return Ok(Some(Vec::new()));
                    }
                    resolved => resolved?,
                },
            };
            // Within one environment the id holds through a rename; across projects only the name does.
            let by_id = self.filter.environment.is_some();
            runs.retain(|run| {
                self.job_names
                    .of(run)
                    .is_some_and(|ran| ran.name == job.name || (ran.id == job.id && (by_id || ran.name == *ran.id)))
            });
            self.job = Some(job);
        }
        Ok(Some(runs))
    }

    /// For a Coalesce that ignores `detail`.
    async fn fill_in(&mut self, runs: &mut [Run]) {
        let mut bare: Vec<&mut Run> =
            runs.iter_mut().filter(|run| !self.filter.summaries && !run.is_full() && !run.is_deploy()).collect();
        self.unfilled += bare.split_off(bare.len().min(MAX_RUNS_FILLED - self.filled)).len();
        self.filled += bare.len();
        let reads: Vec<_> = bare.iter().map(|run| self.cx.coalesce.run(run.id)).collect();
        for (full, run) in stream::iter(reads).buffered(10).collect::<Vec<_>>().await.into_iter().zip(bare) {
            match full {
                Ok(full) => *run = full,
                Err(_) => self.unfilled += 1,
            }
        }
    }

    async fn resolve_job(&mut self, wanted: &str, runs: &[Run]) -> Result<Job> {
        let mut jobs: Vec<Job> = runs.iter().filter_map(|run| self.job_names.of(run)).collect();
        if !jobs.iter().any(|job| job.name == wanted || *job.id == *wanted) {
            let listed = workspace_jobs(self.cx, self.filter.environment.as_ref()).await.unwrap_or_default();
            self.jobs_unlisted = listed.is_empty();
            jobs.extend(listed);
            if let (Some(environment), Ok(_)) = (&self.filter.environment, wanted.parse::<i64>()) {
                jobs.extend(
                    self.cx.coalesce.deployed_job(environment, &Id(wanted.to_owned())).await.map(|job| (*job).clone()),
                );
            }
        }
        let (mut names_seen, mut ids_seen) = (HashSet::new(), HashSet::new());
        // One job appears in many runs and workspaces. Asked for by id, its differing names are still one job.
        jobs.retain(|job| {
            if *job.id == *wanted { ids_seen.insert(job.id.clone()) } else { names_seen.insert(job.name.clone()) }
        });
        names::pick("job", wanted, &jobs).cloned()
    }

    /// Whether every run that could match has been read.
    pub fn is_exhausted(&self) -> bool {
        self.finished && self.gaps().is_empty()
    }

    /// The runs, and the fields of runs, that were listed and could not be read.
    pub fn flaws(&self) -> Gaps {
        self.pager.flaws()
    }

    pub fn gaps(&self) -> Gaps {
        let mut gaps = self.cut_short();
        gaps.append(self.flaws());
        gaps
    }

    pub fn cut_short(&self) -> Gaps {
        let mut gaps = self.pager.cut_short.clone();
        if self.unfilled > 0 {
            gaps.add(
                format!("The jobs of {}", counted(self.unfilled, "run")),
                "Coalesce lists runs without their details, and these were not read one by one.",
            );
        }
        if !self.finished && self.read >= MAX_RUNS_READ {
            gaps.add(
                "Older runs",
                format!("One call reads the newest {MAX_RUNS_READ}. Use list_runs with `before` to go further back."),
            );
        }
        gaps
    }
}

/// A rerun belongs to the job of the run that it retries. `runs` are oldest first.
pub fn credit_reruns(runs: &mut [Run]) {
    let mut positions = HashMap::new();
    for at in 0..runs.len() {
        if let Some(original) =
            runs[at].rerun_of().and_then(|id| positions.get(&id)).map(|earlier: &usize| runs[*earlier].clone())
        {
            runs[at].take_scope_of(&original);
        }
        positions.insert(runs[at].id, at);
    }
}

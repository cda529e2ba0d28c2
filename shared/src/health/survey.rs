//! One look at an environment's runs, nodes and sources.

use std::{collections::HashSet, sync::Arc};

use jiff::Timestamp;

use super::{Blind, DAY, Findings, SCHEDULE_DAYS, dynamic_tables, jobs, sources};
use crate::{
    coalesce::{Environment, Job, Run, RunFilter},
    config::{Freshness, Key},
    context::Context,
    error::Result,
    lineage::Graph,
    names,
    runs::{JobNames, RunSearch, credit_reruns},
    scope::{Scope, workspace_jobs},
    text::some_of,
};

/// What the health checks and the digest both work from.
pub struct Survey {
    pub environment: Environment,
    pub now: Timestamp,
    /// Oldest first: every deploy, and the runs of the jobs asked about.
    pub runs: Vec<Run>,
    pub job_names: JobNames,
    pub graph: Option<Arc<Graph>>,
    /// The silent failures, and what could not be looked at.
    pub findings: Findings,
}

impl Survey {
    /// Reads runs back to `since` at least. It is an error only if they cannot be listed.
    pub async fn take(
        cx: &Context,
        environment: &Environment,
        jobs: &[String],
        freshness: &Result<Freshness>,
        since: Timestamp,
        now: Timestamp,
    ) -> Result<Self> {
        cx.progress(format!("Reading the runs and nodes of {}", environment.name));
        let about_runs = async {
            let mut findings = Findings::default();
            let (runs, job_names) = cx
                .within(
                    0.4,
                    read_runs(cx, environment, jobs, since.min(now - DAY * SCHEDULE_DAYS), since, &mut findings),
                )
                .await?;
            findings.append(jobs::silent_failures(cx, &runs, &job_names, now).await);
            Result::<_>::Ok((runs, job_names, findings))
        };
        let about_nodes = async {
            let mut findings = Findings::default();
            let graph =
                Scope::Environment(environment.clone()).graph_by(cx, cx.started + (cx.deadline - cx.started) / 3).await;
            let graph = graph
                .map_err(|error| {
                    findings.blind.push(Blind::coalesce("Sources, dynamic tables and what each failure blocks", error))
                })
                .ok();
            match (&graph, cx.settings.snowflake()) {
                (None, _) => {}
                (Some(_), Err(error)) => findings.blind.push(Blind::snowflake("Sources and dynamic tables", error)),
                (Some(graph), Ok(_)) => {
                    cx.progress("Checking sources and dynamic tables in Snowflake");
                    let (sources, tables) = tokio::join!(
                        async {
                            match freshness {
                                Ok(freshness) => sources::check(cx, graph, freshness, now).await,
                                Err(error) => {
                                    let blind = Blind {
                                        error: Some(error.clone()),
                                        ..Blind::plain("Sources", &format!("{} is set wrongly.", Key::SourceMaxAge))
                                    };
                                    Findings { blind: vec![blind], ..Findings::default() }
                                }
                            }
                        },
                        dynamic_tables::check(cx, graph, now)
                    );
                    findings.append(sources);
                    findings.append(tables);
                }
            }
            if graph.as_ref().is_some_and(|graph| !graph.gaps.is_empty()) {
                findings.blind.push(Blind::plain("Some nodes", "Coalesce's list of them was cut short."));
            }
            Result::<_>::Ok((graph, findings))
        };
        let ((runs, job_names, mut findings), (graph, more)) = tokio::try_join!(about_runs, about_nodes)?;
        findings.append(more);
        Ok(Self { environment: environment.clone(), now, runs, job_names, graph, findings })
    }
}

async fn read_runs(
    cx: &Context,
    environment: &Environment,
    jobs: &[String],
    from: Timestamp,
    needed: Timestamp,
    findings: &mut Findings,
) -> Result<(Vec<Run>, JobNames)> {
    let mut search =
        RunSearch::new(cx, RunFilter { environment: Some(environment.id.clone()), ..RunFilter::default() }, None, 1000);
    let mut runs = Vec::new();
    // Older runs on the pages that are read anyway are kept: the last deploy may be among them.
    while runs.last().and_then(|run: &Run| run.run_start_time).is_none_or(|start| start >= from)
        && let Some(page) = search.next().await?
    {
        runs.extend(page);
    }
    findings.blind.extend(Blind::each(&search.flaws()));
    if !search.cut_short().is_empty()
        && runs.last().and_then(|run| run.run_start_time).is_none_or(|start| start > needed)
    {
        findings.blind.push(Blind::plain(
            "Older runs of the period",
            "There are too many to read, or Coalesce's list was cut short.",
        ));
    }
    if let Some(oldest) = runs.last().filter(|_| !search.cut_short().is_empty()) {
        // Busy jobs have crowded out the rest, among which there may be one that is broken.
        let failed = RunFilter {
            environment: Some(environment.id.clone()),
            status: Some("failed"),
            before: Some(oldest.id),
            ..RunFilter::default()
        };
        let seen: HashSet<_> = runs.iter().map(Run::work).collect();
        let mut search = RunSearch::new(cx, failed, None, 1000);
        let older = search.next().await?.unwrap_or_default();
        findings.blind.extend(Blind::each(&search.flaws()));
        let unseen: Vec<_> = older
            .iter()
            .filter(|run| run.run_start_time.is_none_or(|start| start >= from) && !seen.contains(&run.work()))
            .map(|run| run.id.to_string())
            .collect();
        if !unseen.is_empty() {
            findings.blind.push(Blind::plain(
                format!("What followed the failed runs {}", some_of(unseen, 3)),
                "There are too many later runs to read.",
            ));
        }
        findings.checked.push(format!("only the latest {} runs", runs.len()));
    }
    runs.sort_by_key(|run| run.id);
    credit_reruns(&mut runs);
    let mut names = JobNames::default();
    names.learn(cx, &runs).await;
    if !jobs.is_empty() {
        let (mut known, mut seen): (Vec<Job>, _) =
            (runs.iter().filter_map(|run| names.of(run)).collect(), HashSet::new());
        known.extend(workspace_jobs(cx, Some(&environment.id)).await.unwrap_or_default());
        known.retain(|job| seen.insert((job.id.clone(), job.name.clone())));
        let wanted: Vec<_> = jobs.iter().flat_map(|job| names::matches(job, &known)).map(|job| &job.id).collect();
        findings.unknown_jobs = jobs
            .iter()
            .filter_map(|job| {
                Some((
                    job.clone(),
                    names::pick("job", job, &known).err().filter(|_| names::matches(job, &known).is_empty())?,
                ))
            })
            .collect();
        runs.retain(|run| run.is_deploy() || run.job_id().is_some_and(|id| wanted.contains(&id)));
    }
    Ok((runs, names))
}

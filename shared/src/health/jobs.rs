//! How each job is doing, from the list of runs.

use std::collections::BTreeMap;

use futures::future::join_all;
use jiff::Timestamp;
use serde::Serialize;

use super::{Blind, Findings, Problem, Survey, Trouble, schedule};
use crate::{
    coalesce::{NodeResult, Run, StagesOf},
    context::Context,
    runs::JobNames,
    text::{a_while, some_of},
};

const HUNG_RUNS_READ: usize = 5;

#[derive(Serialize)]
pub struct JobHealth {
    pub job: String,
    pub last_run: u64,
    pub last_status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_started: Option<Timestamp>,
    /// The runs that completed or failed in the period.
    pub runs: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub success_rate: Option<f64>,
    /// The last run that completed or failed, if it failed.
    #[serde(skip)]
    failed_run: Option<u64>,
}

/// The refreshes of each job, or of each selector.
fn by_work(runs: &[Run]) -> BTreeMap<String, Vec<&Run>> {
    let mut grouped = BTreeMap::<_, Vec<_>>::new();
    runs.iter().filter(|run| !run.is_deploy()).for_each(|run| grouped.entry(run.work()).or_default().push(run));
    grouped
}

pub fn outcomes(survey: &Survey, since: Timestamp) -> Vec<JobHealth> {
    let is_recent = |run: &Run| run.run_start_time.is_none_or(|start| start >= since);
    let health = |runs: Vec<&Run>| {
        let (last, ended): (_, Vec<_>) =
            (*runs.last()?, runs.iter().filter(|run| run.failed() || run.completed()).collect());
        let failed_run = ended.last().filter(|run| run.failed()).map(|run| run.id);
        let counted: Vec<_> = ended.iter().filter(|run| is_recent(run)).collect();
        let rate = counted.iter().filter(|run| run.completed()).count() as f64 / counted.len() as f64;
        // A job whose last run failed is broken however long ago that was; a one-off run is not.
        (is_recent(last) || (failed_run.is_some() && last.job_id().is_some())).then(|| JobHealth {
            job: survey.job_names.work_of(last),
            last_run: last.id,
            last_status: last.run_status.clone(),
            last_started: last.run_start_time,
            runs: counted.len(),
            success_rate: (!counted.is_empty()).then(|| (rate * 100.0).round() / 100.0),
            failed_run,
        })
    };
    let mut jobs: Vec<_> = by_work(&survey.runs).into_values().filter_map(health).collect();
    jobs.sort_by_key(|job| (job.failed_run.is_none(), std::cmp::Reverse(job.last_run)));
    jobs
}

/// The failed deploy, if there is one, and the jobs whose last outcome was a failure.
pub fn failing(survey: &Survey, jobs: &[JobHealth]) -> Vec<Problem> {
    let deploy = survey.runs.iter().rfind(|run| run.is_deploy() && (run.failed() || run.completed()));
    let has_failed = deploy.map_or(survey.environment.status.as_deref() == Some("Failed Deploy"), Run::failed);
    let deploy = has_failed.then(|| Problem {
        run_id: deploy.map(|run| run.id),
        ..Problem::new(
            Trouble::FailedDeploy,
            "deploy".to_owned(),
            "is a deploy that failed, so refreshes are refused".to_owned(),
        )
    });
    let failed = jobs.iter().filter_map(|job| {
        let finding = format!("failed in its last finished run, {}", job.failed_run?);
        Some(Problem {
            job: Some(job.job.clone()),
            run_id: job.failed_run,
            ..Problem::new(Trouble::FailedJob, format!("job {}", job.job), finding)
        })
    });
    deploy.into_iter().chain(failed).collect()
}

/// Jobs that did not start, and runs that do not end.
pub async fn silent_failures(cx: &Context, runs: &[Run], names: &JobNames, now: Timestamp) -> Findings {
    let (mut findings, mut hung) = (Findings::default(), Vec::new());
    for (work, runs) in by_work(runs) {
        let scheduled = runs.iter().filter(|run| run.rerun_of().is_none()).filter_map(|run| run.run_start_time);
        let mut starts: Vec<i64> = scheduled
            .filter(|start| *start >= now - super::DAY * super::SCHEDULE_DAYS)
            .map(Timestamp::as_second)
            .collect();
        starts.sort_unstable();
        // A few runs of a selector in one afternoon are someone at work.
        let is_routine = runs[0].job_id().is_some()
            || starts.first().zip(starts.last()).is_some_and(|(first, last)| last - first > 2 * 86_400);
        let is_going = runs.last().is_some_and(|run| !run.is_finished() && run.run_start_time.is_some());
        if let (Some(due), Some(last), true) =
            (schedule::missed(&starts, now.as_second()), starts.last(), is_routine && !is_going)
        {
            let [due, last] = [due, *last].map(|moment| now.as_second() - moment);
            // The first miss is lost from view as the runs before it age out.
            let when = if last < 8 * 86_400 { format!("was due {} ago, and ", a_while(due)) } else { String::new() };
            let finding = format!("did not start: it {when}last ran {} ago", a_while(last));
            findings.problems.push(Problem {
                job: Some(names.work_of(runs[0])),
                ..Problem::new(Trouble::MissedJob, format!("schedule {work}"), finding)
            });
        }
    }
    findings.sound.extend(runs.iter().filter(|run| run.completed()).map(|run| format!("run {}", run.id)));
    for run in runs.iter().filter(|run| !run.is_finished()) {
        let (work, elapsed) = (run.work(), run.run_start_time.map_or(0, |start| now.duration_since(start).as_secs()));
        let alike = runs.iter().filter(|other| other.completed() && other.rerun_of().is_none() && other.work() == work);
        let earlier: Vec<_> = alike.filter_map(Run::seconds).collect();
        if schedule::is_overdue(elapsed, &earlier) {
            hung.push((run, elapsed, schedule::median(earlier)));
        }
    }
    let results = join_all(
        hung.iter()
            .take(HUNG_RUNS_READ)
            .map(|(run, ..)| cx.within(0.2, cx.coalesce.results(run.id, StagesOf::Troubled))),
    )
    .await;
    let mut results = results.into_iter();
    for (run, elapsed, usual) in hung {
        let nodes = results.next().transpose().map_err(|error| {
            findings.blind.push(Blind::coalesce(format!("The node that run {} is on", run.id), error))
        });
        let is_running = |node: &NodeResult| node.is_running || node.run_state.as_deref() == Some("running");
        let (nodes, flaws) = nodes.ok().flatten().map(|nodes| (nodes.items, nodes.gaps)).unwrap_or_default();
        findings.blind.extend(Blind::each(&flaws));
        let on: Vec<String> = nodes.into_iter().filter(is_running).map(|node| node.name).collect();
        let usually = usual.map(|usual| format!(", against a usual {}", a_while(usual))).unwrap_or_default();
        let place = if on.is_empty() { String::new() } else { format!("; it is on {}", some_of(&on, 3)) };
        let finding = format!("has been in run {} for {}{usually}{place}", run.id, a_while(elapsed));
        let problem = Problem::new(Trouble::HungRun, format!("run {}", run.id), finding);
        findings.problems.push(Problem {
            job: Some(names.work_of(run)),
            node: on.first().cloned(),
            run_id: Some(run.id),
            ..problem
        });
    }
    findings
}

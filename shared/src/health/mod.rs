//! How an environment is doing, including the failures that leave every run green.

pub mod dynamic_tables;
mod jobs;
mod nodes;
mod problem;
mod schedule;
mod sources;
mod summary;
mod survey;

use std::time::Duration;

pub use problem::{Blind, Findings, Problem, Trouble};
use serde::Serialize;
pub use survey::Survey;

use self::{jobs::JobHealth, nodes::NodeTrends};
use crate::{context::Context, error::Gaps};

pub const DAY: Duration = Duration::from_secs(86_400);
/// Three weeks show a weekly pattern.
const SCHEDULE_DAYS: u32 = 22;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Failing,
    Healthy,
    /// Nothing was found, and something could not be checked.
    Unknown,
}

#[derive(Serialize)]
pub struct Health {
    pub summary: String,
    pub environment: String,
    pub verdict: Verdict,
    pub days: u32,
    /// The worst first.
    pub problems: Vec<Problem>,
    pub jobs: Vec<JobHealth>,
    #[serde(flatten)]
    pub trends: NodeTrends,
    pub checked: Vec<String>,
    pub not_checked: Gaps,
}

impl Health {
    pub async fn of(cx: &Context, survey: &Survey, days: u32) -> Self {
        let (mut findings, since) = (survey.findings.clone(), survey.now - DAY * days);
        let jobs = jobs::outcomes(survey, since);
        cx.progress("Reading the results of recent runs");
        let trends = nodes::trends(cx, survey, since, &mut findings).await;
        // A one-off run is of no more concern once later runs have built what it failed on.
        let is_mended = |problem: &Problem| {
            let Some(run) = survey.runs.iter().find(|run| Some(run.id) == problem.run_id) else { return false };
            !run.is_deploy() && run.job_id().is_none() && trends.mended_runs.contains(&run.id)
        };
        findings.problems.extend(jobs::failing(survey, &jobs).into_iter().filter(|problem| !is_mended(problem)));
        findings.problems.sort_by_key(|problem| {
            (
                problem.kind != Trouble::FailedDeploy,
                problem.kind != Trouble::FailedJob,
                std::cmp::Reverse(problem.affects),
            )
        });
        if jobs.is_empty() && findings.checked.is_empty() {
            findings.blind.push(Blind::plain(
                "Whether anything is being built",
                "No run was found, and no source or dynamic table was checked.",
            ));
        }
        let mut health = Self {
            summary: String::new(),
            environment: survey.environment.name.clone(),
            verdict: match () {
                () if !findings.problems.is_empty()
                    || !trends.failing_nodes.is_empty()
                    || !trends.failing_tests.is_empty() =>
                {
                    Verdict::Failing
                }
                () if findings.blind.is_empty() => Verdict::Healthy,
                () => Verdict::Unknown,
            },
            days,
            not_checked: findings.gaps(),
            problems: findings.problems,
            jobs,
            trends,
            checked: findings.checked,
        };
        health.summary = summary::write(&health);
        health
    }
}

//! Repeats of one node and cause, or one lasting condition. It holds names, counts and our own wording only.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    causes::{Cause, Classified, Place, advice},
    coalesce::{Environment, Id, Run},
    health::{Problem, Trouble},
    store::ResultId,
};

const RUNS_KEPT: usize = 2000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    New,
    StillFailing,
    Recovered,
}

/// What an incident is about, and so what ends it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// Ends when a refresh builds the node.
    Node(Id),
    /// Ends when a deploy completes.
    Deploy(Option<Id>),
    /// A run that failed with no node failing. Ends when the same work completes.
    Work(String),
    /// Ends when a health check finds it sound.
    Condition(String),
}

impl Subject {
    pub fn node_id(&self) -> Option<&str> {
        match self {
            Self::Node(id) | Self::Deploy(Some(id)) => Some(id),
            Self::Condition(subject) => subject.strip_prefix("node "),
            Self::Deploy(None) | Self::Work(_) => None,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Incident {
    pub environment: String,
    pub environment_id: Id,
    pub subject: Subject,
    pub state: State,
    pub node: Option<String>,
    pub job: Option<String>,
    /// None for a condition that no error is behind.
    pub cause: Option<Cause>,
    pub trouble: Option<Trouble>,
    /// A condition's own words.
    pub finding: Option<String>,
    pub tests: Vec<String>,
    pub since: Timestamp,
    /// When the last run that failed ended.
    pub until: Option<Timestamp>,
    pub times: usize,
    pub runs: Vec<u64>,
    pub blocks: Option<usize>,
    pub link: Option<String>,
    pub diagnosis: Option<Diagnosed>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Diagnosed {
    pub result_id: ResultId,
    pub at: Timestamp,
    /// False when time ran out first, so that the result has only part of it.
    pub is_whole: bool,
    pub column: Option<String>,
    pub origins: Vec<String>,
    pub bad_rows: Option<u64>,
    pub emptied_table: bool,
}

impl Incident {
    pub fn new(environment: &Environment, subject: Subject, cause: Option<Cause>, since: Timestamp) -> Self {
        Self {
            environment: environment.name.clone(),
            environment_id: environment.id.clone(),
            subject,
            state: State::New,
            node: None,
            job: None,
            cause,
            trouble: None,
            finding: None,
            tests: Vec::new(),
            since,
            until: None,
            times: 0,
            runs: Vec::new(),
            blocks: None,
            link: None,
            diagnosis: None,
        }
    }

    pub fn repeat(&mut self, run: &Run) {
        self.times += 1;
        self.until = self.until.max(run.run_end_time);
        self.runs.push(run.id);
        self.runs.sort_unstable();
        self.runs.drain(..self.runs.len().saturating_sub(RUNS_KEPT));
        self.diagnosis = None;
    }

    pub fn observe(&mut self, problem: &Problem) {
        if (self.trouble, self.cause) != (Some(problem.kind), problem.cause) {
            (self.state, self.diagnosis) = (State::New, None);
        }
        (self.trouble, self.cause, self.finding) = (Some(problem.kind), problem.cause, Some(problem.finding.clone()));
        (self.node, self.job, self.blocks) = (problem.node.clone(), problem.job.clone(), problem.affects);
        (self.times, self.runs) = (1, problem.run_id.into_iter().collect());
    }

    pub fn name(&self) -> String {
        let is_about_job = self.node.is_none() || self.trouble == Some(Trouble::HungRun);
        let job = self.job.as_ref().filter(|_| is_about_job).map(|job| format!("Job {job}"));
        job.or(self.node.clone()).unwrap_or_else(|| "The commit".to_owned())
    }

    pub fn is_deploy(&self) -> bool {
        matches!(self.subject, Subject::Deploy(_))
    }

    /// The webhook's `cause`.
    pub fn cause_name(&self) -> String {
        let trouble = || serde_json::to_value(self.trouble?).ok()?.as_str().map(str::to_owned);
        self.cause.map(|cause| cause.as_str().to_owned()).or_else(trouble).unwrap_or_default()
    }

    pub fn fix(&self) -> String {
        let column = self.diagnosis.as_ref().and_then(|found| found.column.as_deref());
        match (self.cause, self.trouble) {
            (None, Some(trouble)) => trouble.fix().to_owned(),
            (cause, _) => {
                advice(
                    &Classified::from(cause.unwrap_or(Cause::Other)),
                    &Place { node: self.node.as_deref(), column, is_deploy: self.is_deploy(), ..Place::default() },
                )
                .fix
            }
        }
    }

    /// What is open before what has recovered, and then by what it blocks. A failed deploy blocks everything.
    pub fn rank(&self) -> impl Ord + use<> {
        (
            self.state == State::Recovered,
            !self.is_deploy(),
            std::cmp::Reverse(self.blocks),
            self.state,
            self.environment.clone(),
            self.node.clone(),
            self.job.clone(),
        )
    }
}

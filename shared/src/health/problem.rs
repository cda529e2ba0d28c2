//! What a health check finds, and what it could not look at.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::{
    causes::Cause,
    error::{Error, ErrorKind, Gaps},
    lineage::{Graph, NodeAt},
    names::Named,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    FailedDeploy,
    FailedJob,
    MissedJob,
    HungRun,
    StaleSource,
    DynamicTableFailed,
    DynamicTableSuspended,
    DynamicTableLagging,
}

impl Trouble {
    pub fn fix(self) -> &'static str {
        match self {
            Self::FailedDeploy => {
                "Coalesce refuses refreshes until a deploy succeeds. investigate_failure with its run_id has the failing DDL."
            }
            Self::FailedJob => "investigate_failure with its run_id gives the cause.",
            Self::MissedJob => "Check the scheduler that starts the job, and the Coalesce token that it uses.",
            Self::HungRun => {
                "Look in Snowflake's query history for a lock, a queue or a join that fans out. Cancel the run if it is stuck."
            }
            Self::StaleSource => {
                "Check the tool that loads it. If it is meant to change seldom, give it its own age in PLUMBLINE_SOURCE_MAX_AGE."
            }
            Self::DynamicTableFailed => "investigate_failure with its node gives the cause.",
            Self::DynamicTableSuspended => "Mend whatever made it stop, then resume it with ALTER DYNAMIC TABLE.",
            Self::DynamicTableLagging => "Check that its warehouse runs and is large enough, or raise its target lag.",
        }
    }
}

/// All of it is names, counts and our own wording, so it can go to a channel as it is.
#[derive(Debug, Clone, Serialize)]
pub struct Problem {
    pub kind: Trouble,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// Completes a sentence that starts with the node or job.
    pub finding: String,
    /// How many nodes are below it, and the nearest of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub affects: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub feeds: Vec<String>,
    pub fix: &'static str,
    /// What it is about, the same from one check to the next.
    #[serde(skip)]
    pub subject: String,
}

impl Problem {
    pub fn new(kind: Trouble, subject: String, finding: String) -> Self {
        Self {
            kind,
            node: None,
            location: None,
            job: None,
            run_id: None,
            cause: None,
            finding,
            affects: None,
            feeds: Vec::new(),
            fix: kind.fix(),
            subject,
        }
    }

    pub fn of_node(kind: Trouble, graph: &Graph, at: NodeAt, finding: String) -> Self {
        let (node, below) = (&graph.nodes[at], graph.below(&[at]));
        Self {
            node: Some(node.name.clone()),
            location: Some(node.location.clone()),
            affects: Some(below.len()),
            feeds: below.iter().take(5).map(|at| graph.nodes[*at].label()).collect(),
            ..Self::new(kind, Self::node_subject(graph, at), finding)
        }
    }

    pub fn node_subject(graph: &Graph, at: NodeAt) -> String {
        format!("node {}", graph.nodes[at].id)
    }

    pub fn name(&self) -> String {
        let job = self.job.as_ref().map(|job| format!("Job {job}"));
        job.or(self.node.clone())
            .or(self.run_id.map(|id| format!("Run {id}")))
            .unwrap_or_else(|| "The environment".to_owned())
    }
}

/// Something that could not be checked. `why` is our own wording; the error may quote data.
#[derive(Debug, Clone)]
pub struct Blind {
    pub what: String,
    pub why: String,
    pub error: Option<Error>,
    pub is_coalesce: bool,
}

impl Blind {
    pub fn plain(what: impl Into<String>, why: &str) -> Self {
        Self { what: what.into(), why: why.to_owned(), error: None, is_coalesce: false }
    }

    pub fn coalesce(what: impl Into<String>, error: Error) -> Self {
        Self { is_coalesce: error.kind != ErrorKind::OutOfTime, ..Self::through("Coalesce", what.into(), error) }
    }

    /// Parts of one of Coalesce's lists that could not be read.
    pub fn each(gaps: &Gaps) -> impl Iterator<Item = Self> {
        gaps.iter().map(|gap| Self::plain(&gap.what, &gap.why))
    }

    pub fn snowflake(what: impl Into<String>, error: Error) -> Self {
        Self::through("Snowflake", what.into(), error)
    }

    fn through(service: &str, what: String, error: Error) -> Self {
        let why = match error.kind {
            ErrorKind::NotConfigured => "is not set up",
            ErrorKind::BadSetting => "is set up wrongly",
            ErrorKind::AccessDenied => "refused our sign-in or access",
            ErrorKind::NotFound => "does not have it, or hides it from us",
            ErrorKind::SqlFailed => "refused the query, perhaps for want of a privilege",
            ErrorKind::OutOfTime | ErrorKind::Cancelled => "did not answer in time",
            ErrorKind::Unavailable => "could not be reached",
            _ => "gave an answer that could not be used",
        };
        Self { what, why: format!("{service} {why}."), error: Some(error), is_coalesce: false }
    }

    /// Having no Snowflake at all is a choice, not a fault.
    pub fn is_by_choice(&self) -> bool {
        !self.is_coalesce && self.error.as_ref().is_some_and(|error| error.kind == ErrorKind::NotConfigured)
    }
}

#[derive(Clone, Default)]
pub struct Findings {
    pub problems: Vec<Problem>,
    /// The subjects that were seen to be fine. Only these can count as recovered.
    pub sound: HashSet<String>,
    /// The subjects that the settings leave out.
    pub unwatched: HashSet<String>,
    /// Such as "16 sources".
    pub checked: Vec<String>,
    pub blind: Vec<Blind>,
    /// Jobs that were asked about and are not in this environment.
    pub unknown_jobs: Vec<(String, Error)>,
}

impl Findings {
    pub fn append(&mut self, other: Self) {
        self.problems.extend(other.problems);
        self.sound.extend(other.sound);
        self.unwatched.extend(other.unwatched);
        self.checked.extend(other.checked);
        self.blind.extend(other.blind);
    }

    pub fn gaps(&self) -> Gaps {
        let mut gaps = Gaps::default();
        self.blind
            .iter()
            .for_each(|blind| gaps.add(&blind.what, blind.error.as_ref().map_or(&blind.why, |error| &error.message)));
        gaps
    }
}

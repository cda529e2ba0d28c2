//! Everything that one digest looks at, read once for all destinations.

use std::{collections::HashMap, time::Duration};

use futures::future::join_all;
use jiff::Timestamp;

use super::{
    incident::{Incident, State, Subject},
    place::Place,
};
use crate::{
    causes::{Cause, classify},
    coalesce::{Environment, Id, Node, Run},
    config::{DigestSettings, Key},
    context::Context,
    error::{ErrorKind, Result},
    health::{Blind, Problem, Survey, Trouble},
    names,
    runs::Digest,
    text::{clip, counted, some_of},
};

/// With a run's id, the subject of an incident that stands in for it until it can be read.
pub const UNREAD: &str = "results of ";

pub struct Observed {
    pub survey: Survey,
    /// The finished runs that some destination has not been told of, by id.
    pub digests: HashMap<u64, Digest>,
    /// For those that failed with no node failing.
    pub causes: HashMap<u64, Cause>,
    has_read_every_run: bool,
}

impl Observed {
    pub fn has_problem(&self, subject: &str) -> bool {
        self.survey.findings.problems.iter().any(|problem| problem.subject == subject)
    }
}

pub struct Observations {
    pub now: Timestamp,
    pub environments: Vec<Observed>,
    pub has_listed_environments: bool,
    pub blind: Vec<Blind>,
}

impl Observations {
    pub fn could_check_coalesce(&self) -> bool {
        self.blind.iter().all(|blind| !blind.is_coalesce)
    }

    pub fn environment(&self, id: &Id) -> Option<&Observed> {
        self.environments.iter().find(|observed| observed.survey.environment.id == *id)
    }

    /// Whether this look could have seen the incident end.
    pub fn covers(&self, incident: &Incident) -> bool {
        incident.state != State::StillFailing
            || self.environment(&incident.environment_id).is_some_and(|observed| match &incident.subject {
                Subject::Condition(subject) => observed.has_problem(subject),
                _ => observed.has_read_every_run,
            })
    }

    /// The incident's node, as its environment has it now.
    pub fn node_of(&self, incident: &Incident) -> Option<&Node> {
        let graph = self.environment(&incident.environment_id)?.survey.graph.as_ref()?;
        Some(&graph.nodes[graph.with_id(incident.subject.node_id()?)?])
    }

    pub async fn gather(cx: &Context, settings: &DigestSettings, places: &[Place], now: Timestamp) -> Self {
        let mut seen = Self { now, environments: Vec::new(), has_listed_environments: false, blind: Vec::new() };
        let unchecked = |what: String, error| Blind { is_coalesce: true, ..Blind::coalesce(what, error) };
        let misnamed = |what: String, key: Key| Blind {
            is_coalesce: true,
            ..Blind::plain(what, &format!("Coalesce shows none by that name. Check {key}."))
        };
        let all = match cx.within(0.3, cx.coalesce.environments(Duration::ZERO)).await {
            Ok(all) => all,
            Err(error) => return Self { blind: vec![unchecked("Anything".to_owned(), error)], ..seen },
        };
        seen.has_listed_environments = all.gaps.is_empty();
        seen.blind.extend(Blind::each(&all.gaps));
        let (wanted, key) = settings.covered(&cx.settings);
        let is_all = wanted.is_empty();
        let is_wanted = |environment: &&Environment| {
            is_all
                || wanted
                    .iter()
                    .any(|name| names::matches(name, &all.items).iter().any(|found| found.id == environment.id))
        };
        let unknown = wanted.iter().filter(|name| names::matches(name, &all.items).is_empty());
        seen.blind.extend(unknown.map(|name| misnamed(format!("The environment {}", clip(name, 60)), key)));
        if is_all && all.items.is_empty() {
            seen.blind.push(Blind {
                is_coalesce: true,
                ..Blind::plain("Anything", "Coalesce shows this token no environment.")
            });
        }
        let environments: Vec<_> = all.items.iter().filter(is_wanted).collect();
        for (environment, observed) in environments
            .iter()
            .zip(join_all(environments.iter().map(|environment| observe(cx, environment, settings, places, now))).await)
        {
            match observed {
                Ok(observed) => {
                    seen.blind.extend(observed.survey.findings.blind.iter().map(|blind| Blind {
                        what: format!("{} in {}", blind.what, environment.name),
                        ..blind.clone()
                    }));
                    seen.environments.push(observed);
                }
                Err(error) => seen.blind.push(unchecked(format!("Anything in {}", environment.name), error)),
            }
        }
        // A job filter that matches nothing would read as a quiet night.
        let is_nowhere = |job: &&String| {
            !seen.environments.is_empty()
                && seen
                    .environments
                    .iter()
                    .all(|observed| observed.survey.findings.unknown_jobs.iter().any(|(name, _)| name == *job))
        };
        let nowhere: Vec<_> = settings
            .jobs
            .iter()
            .filter(is_nowhere)
            .map(|job| misnamed(format!("The job {}", clip(job, 60)), Key::DigestJobs))
            .collect();
        seen.blind.extend(nowhere);
        seen
    }
}

async fn observe(
    cx: &Context,
    environment: &Environment,
    settings: &DigestSettings,
    places: &[Place],
    now: Timestamp,
) -> Result<Observed> {
    let since = places.iter().map(|place| place.since_in(&environment.id)).min().unwrap_or(now);
    let mut survey = Survey::take(cx, environment, &settings.jobs, &cx.settings.freshness, since, now).await?;
    let mut untold: Vec<&Run> = survey
        .runs
        .iter()
        .rev()
        .filter(|run| run.is_finished() && places.iter().any(|place| place.is_untold(&survey, run)))
        .collect();
    // If time runs short, the failures are what must have been read.
    untold.sort_by_key(|run| !run.failed());
    let (mut digests, unread) = Digest::of_each(cx, &untold, &[], None, 0.6).await;
    let bare: Vec<u64> = digests
        .iter()
        .filter(|digest| digest.run.failed() && digest.nodes.values().all(|ended| ended.cause.is_none()))
        .map(|digest| digest.run.id)
        .collect();
    let reasons = join_all(bare.iter().map(|id| cx.within(0.3, cx.coalesce.listed_run(*id, true)))).await;
    let causes: HashMap<_, _> = bare
        .into_iter()
        .zip(reasons)
        .filter_map(|(id, listed)| Some((id, classify(&listed.ok()??.run_failure_reason?, None).cause)))
        .collect();
    // With no reason given, results that are empty may only be late.
    let is_late = |digest: &mut Digest| {
        digest.run.failed()
            && digest.nodes.is_empty()
            && digest.run.nodes_in_run() > Some(0)
            && !causes.contains_key(&digest.run.id)
    };
    let late: Vec<_> = digests.extract_if(.., is_late).collect();
    let is_known = |run: &Run| {
        digests.iter().any(|digest| digest.run.id == run.id && digest.nodes.values().any(|ended| ended.cause.is_some()))
    };
    let failed = unread
        .iter()
        .map(|(run, _)| *run)
        .filter(|run| run.failed() && !is_known(run))
        .chain(late.iter().map(|digest| &digest.run));
    let problems: Vec<_> = failed
        .map(|run| Problem {
            job: Some(survey.job_names.work_of(run)),
            run_id: Some(run.id),
            ..Problem::new(
                Trouble::FailedJob,
                format!("{UNREAD}{}", run.id),
                format!("failed in run {}, whose results could not be read", run.id),
            )
        })
        .collect();
    let blind =
        unread.iter().find(|(_, error)| error.kind != ErrorKind::OutOfTime).or(unread.first()).map(|(_, error)| {
            let ids = some_of(unread.iter().map(|(run, _)| run.id.to_string()), 5);
            Blind::coalesce(format!("The results of {} ({ids})", counted(unread.len(), "run")), error.clone())
        });
    let has_read_every_run = unread.is_empty();
    survey.findings.problems.extend(problems);
    survey.findings.blind.extend(blind);
    Ok(Observed {
        has_read_every_run,
        survey,
        digests: digests.into_iter().map(|digest| (digest.run.id, digest)).collect(),
        causes,
    })
}

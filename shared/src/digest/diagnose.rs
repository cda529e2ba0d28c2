//! A stored result for each incident, made by the tools themselves, for as many as there is time for.

use std::{collections::HashMap, time::Duration};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde::Deserialize;
use tokio::time::Instant;

use super::{
    Mode,
    incident::{Diagnosed, Incident, State, Subject},
    observe::Observations,
    place::Place,
};
use crate::{
    causes::Cause,
    coalesce::Id,
    context::Context,
    health::{Health, Trouble},
    jobs::Journal,
    store::{Outcome, ResultId},
    tools::{
        DEFAULT_HEALTH_DAYS,
        registry::{self, fields},
    },
};

const MAX_DIAGNOSES: usize = 30;
const AT_ONCE: usize = 3;

/// The call that explains an incident. One run's diagnosis covers all of its nodes.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Call {
    Run(u64),
    DynamicTable { environment: Id, node: String },
    Health { environment: Id },
}

impl Call {
    fn of(incident: &Incident) -> Option<Self> {
        let environment = incident.environment_id.clone();
        match (&incident.subject, incident.trouble) {
            (Subject::Condition(_), Some(Trouble::DynamicTableFailed)) => {
                Some(Self::DynamicTable { environment, node: incident.subject.node_id()?.to_owned() })
            }
            (Subject::Condition(_), trouble) if trouble != Some(Trouble::FailedJob) => {
                Some(Self::Health { environment })
            }
            _ => incident.runs.last().copied().map(Self::Run),
        }
    }
}

/// The parts of a diagnosis that are names and counts.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Told {
    run: Link,
    failures: Vec<Found>,
    failed_tests: Vec<Found>,
}

#[derive(Default, Deserialize)]
struct Link {
    link: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Found {
    node: Option<String>,
    location: Option<String>,
    column: Option<String>,
    origins: Vec<String>,
    bad_rows: Option<u64>,
    warning: Option<String>,
}

struct Made {
    result_id: ResultId,
    told: Told,
    /// False when time ran out first.
    is_whole: bool,
}

pub struct Diagnoses {
    made: HashMap<Call, Made>,
    now: Timestamp,
    coalesce: Option<url::Url>,
    /// An older result may expire before anyone opens it.
    oldest_kept: Timestamp,
}

impl Diagnoses {
    pub async fn make(cx: &Context, seen: &Observations, places: &[Place], mode: Mode) -> Self {
        let coalesce = cx.settings.coalesce().ok().map(|account| account.base.clone());
        let mut diagnoses =
            Self { made: HashMap::new(), now: seen.now, coalesce, oldest_kept: seen.now - cx.settings.retention / 2 };
        let mut wanted: Vec<&Incident> = places
            .iter()
            .flat_map(|place| &place.incidents)
            .filter(|incident| !diagnoses.is_current(incident))
            .collect();
        wanted.retain(|incident| {
            (mode == Mode::Full || incident.state != State::StillFailing)
                && seen.environment(&incident.environment_id).is_some()
        });
        wanted.sort_by_key(|incident| incident.rank());
        let mut calls = Vec::new();
        for call in wanted.into_iter().filter_map(Call::of) {
            if calls.len() < MAX_DIAGNOSES && !calls.contains(&call) {
                calls.push(call);
            }
        }
        let making: Vec<_> =
            calls.into_iter().map(|call| async move { Some((call.clone(), make(cx, seen, call).await?)) }).collect();
        diagnoses.made = stream::iter(making).buffered(AT_ONCE).filter_map(std::future::ready).collect().await;
        diagnoses
    }

    fn is_current(&self, incident: &Incident) -> bool {
        incident.diagnosis.as_ref().is_some_and(|found| found.is_whole && found.at > self.oldest_kept)
    }

    pub fn apply(&self, place: &mut Place, seen: &Observations) {
        for incident in place.incidents.iter_mut().filter(|incident| !self.is_current(incident)) {
            let made = Call::of(incident).and_then(|call| self.made.get(&call));
            let given = made.and_then(|made| made.told.run.link.as_ref()?.parse::<url::Url>().ok());
            // Only Coalesce's own address is ever a link.
            let is_own = |link: &url::Url| {
                self.coalesce.as_ref().is_some_and(|base| base.origin() == link.origin())
                    || (link.scheme() == "https"
                        && link.host_str().is_some_and(|host| host.ends_with(".coalescesoftware.io")))
            };
            let page = incident.runs.last().map(|run| format!("runs/{run}")).unwrap_or_default();
            incident.link = given.filter(is_own).or_else(|| self.coalesce.as_ref()?.join(&page).ok()).map(String::from);
            let Some(Made { result_id, told, is_whole }) = made else {
                incident.diagnosis.take_if(|found| found.at <= self.oldest_kept);
                continue;
            };
            let is_test = incident.cause == Some(Cause::TestFailed);
            let node = seen.node_of(incident);
            // Two locations can each have a node of this name.
            let is_elsewhere =
                |found: &Found| node.zip(found.location.as_ref()).is_some_and(|(node, at)| node.location != *at);
            let found = told
                .failed_tests
                .iter()
                .filter(|found| is_test && found.bad_rows.is_some())
                .chain(&told.failures)
                .find(|found| found.node == incident.node && !is_elsewhere(found));
            incident.diagnosis = Some(Diagnosed {
                result_id: result_id.clone(),
                at: self.now,
                is_whole: *is_whole,
                // A name that only the error gives may be data.
                column: found
                    .and_then(|found| found.column.clone())
                    .filter(|column| node.is_some_and(|node| node.columns.iter().any(|own| own.name == *column))),
                origins: found.map(|found| found.origins.clone()).unwrap_or_default(),
                bad_rows: found.and_then(|found| found.bad_rows),
                emptied_table: found.is_some_and(|found| found.warning.is_some()) && incident.trouble.is_none(),
            });
        }
    }
}

async fn make(digest: &Context, seen: &Observations, call: Call) -> Option<Made> {
    let left = Some(digest.deadline.saturating_duration_since(Instant::now()))
        .filter(|left| *left > Duration::from_millis(100))?;
    // Its own deadline is later, so that running out is seen here and not taken for a finished diagnosis.
    let cx = Context::for_job(&digest.services, digest.origin.clone(), Journal::new(ResultId::random()), left * 4)
        .await
        .ok()?;
    let tool = if matches!(call, Call::Health { .. }) { "get_environment_health" } else { "investigate_failure" };
    let work = async {
        let arguments = match &call {
            Call::Run(id) => fields([("run_id", *id)]),
            Call::DynamicTable { environment, node } => fields([("environment", &**environment), ("node", node)]),
            Call::Health { environment } => {
                let survey = &seen.environment(environment)?.survey;
                return registry::outcome_of(&Health::of(&cx, survey, DEFAULT_HEALTH_DAYS).await).ok();
            }
        };
        registry::replay(&cx, tool, arguments).await.ok()
    };
    let finished = tokio::time::timeout(left, work).await;
    cx.settle(Instant::now() + Duration::from_secs(3)).await;
    let is_whole = finished.is_ok();
    let outcome = finished.unwrap_or_else(|_| {
        Some(cx.journal.notes().findings).filter(|findings| !findings.is_empty()).map(Outcome::Complete)
    })?;
    let result_id = cx.journal.result_id.clone();
    cx.store().ok()?.finish(&result_id, tool, &outcome).await.ok()?;
    let Outcome::Complete(fields) = outcome else { return None };
    Some(Made { result_id, told: serde_json::from_value(fields.into()).unwrap_or_default(), is_whole })
}

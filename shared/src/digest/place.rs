//! How far one destination has been told, and which incidents it knows to be open.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    incident::{Incident, State},
    ledger::Ledger,
    observe::{Observations, Observed},
};
use crate::{
    coalesce::{Id, Run},
    error::NotChecked,
    health::{DAY, Survey},
};

/// How long results that cannot be read, or an environment that is out of sight, are waited for.
const DAYS_OF_PATIENCE: u32 = 7;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Place {
    /// For an environment that has no mark yet.
    pub since: Timestamp,
    marks: BTreeMap<Id, Mark>,
    pub incidents: Vec<Incident>,
    /// Whether the last message said that Coalesce could not be checked.
    pub was_blind: bool,
    /// What this step stopped following without its having recovered.
    #[serde(skip)]
    pub dropped: Vec<NotChecked>,
}

/// Runs are told by id, not by time, so that neither a clock nor a long run can lose one.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Mark {
    /// Where the first digest's period began.
    watched_from: Timestamp,
    since: Timestamp,
    newest_run: Option<u64>,
    /// Older runs that had not finished, or whose results could not be read.
    pending: Vec<u64>,
}

impl Place {
    pub fn first(now: Timestamp) -> Self {
        Self { since: now - DAY, marks: BTreeMap::new(), incidents: Vec::new(), was_blind: false, dropped: Vec::new() }
    }

    pub fn since_in(&self, environment: &Id) -> Timestamp {
        self.marks.get(environment).map_or(self.since, |mark| mark.since)
    }

    pub fn is_untold(&self, survey: &Survey, run: &Run) -> bool {
        let environment = &survey.environment.id;
        match self.marks.get(environment).and_then(|mark| Some((mark.newest_run?, &mark.pending))) {
            Some((newest, pending)) => run.id > newest || pending.contains(&run.id),
            // A failed deploy blocks every refresh, however long ago it was.
            None if run.is_deploy() && is_last_and_failed(survey, run) => true,
            None => !run.is_finished() || ended_at(run).is_none_or(|ended| ended >= self.since_in(environment)),
        }
    }

    /// Jobs that were already broken when the first digest's period began, and still are.
    pub fn broken_before<'s>(&self, survey: &'s Survey) -> impl Iterator<Item = &'s Run> + use<'s> {
        let from = self.marks.get(&survey.environment.id).map_or(self.since, |mark| mark.watched_from);
        let is_old = move |run: &Run| ended_at(run).is_some_and(|ended| ended < from);
        survey.runs.iter().filter(move |run| run.job_id().is_some() && is_old(run) && is_last_and_failed(survey, run))
    }

    /// With everything that has been observed since. Recovered incidents are still in it.
    pub fn advanced(&self, seen: &Observations) -> Self {
        let mut next = self.clone();
        seen.environments.iter().for_each(|observed| next.add(self, observed));
        let is_lost = |incident: &Incident| {
            seen.has_listed_environments
                && seen.could_check_coalesce()
                && seen.environment(&incident.environment_id).is_none()
                && self.since_in(&incident.environment_id) < seen.now - DAY * DAYS_OF_PATIENCE
        };
        for incident in next.incidents.extract_if(.., |incident| is_lost(incident)).collect::<Vec<_>>() {
            next.drop_incident(&incident, "Its environment has been gone, or left out by the settings, for a week.");
        }
        next.incidents.sort_by_key(Incident::rank);
        next
    }

    fn add(&mut self, before: &Self, observed: &Observed) {
        let (survey, id) = (&observed.survey, &observed.survey.environment.id);
        let own = self.incidents.extract_if(.., |incident| incident.environment_id == *id).collect();
        let (mut ledger, mut pending, mark) = (Ledger::new(observed, own), Vec::new(), before.marks.get(id));
        let is_hopeless = |run: &Run| {
            let ended = ended_at(run).filter(|_| run.is_finished());
            ended.is_some_and(|ended| ended < survey.now - DAY * DAYS_OF_PATIENCE)
                && mark.is_some_and(|mark| mark.pending.contains(&run.id))
        };
        for run in survey.runs.iter().filter(|run| before.is_untold(survey, run)) {
            match observed.digests.get(&run.id) {
                Some(digest) => ledger.add_run(digest),
                None if is_hopeless(run) => self.dropped.push(NotChecked {
                    what: format!(
                        "Run {} ({}), from now on",
                        run.id,
                        if run.failed() { "failed" } else { "not failed" }
                    ),
                    why: "Its results have been unreadable for a week.".to_owned(),
                }),
                None => pending.push(run),
            }
        }
        ledger.add_conditions();
        for (incident, why_dropped) in ledger.finish() {
            match why_dropped {
                Some(why) => self.drop_incident(&incident, why),
                None => self.incidents.push(incident),
            }
        }
        // The next listing must reach back to the runs that are still to be told.
        let waiting_since = pending.iter().filter(|run| run.is_finished()).filter_map(|run| run.run_start_time).min();
        let mark = Mark {
            watched_from: mark.map_or(before.since, |mark| mark.watched_from),
            since: waiting_since.unwrap_or(survey.now),
            newest_run: survey.runs.last().map(|run| run.id).max(mark.and_then(|mark| mark.newest_run)),
            pending: pending.iter().map(|run| run.id).collect(),
        };
        self.marks.insert(id.clone(), mark);
    }

    fn drop_incident(&mut self, incident: &Incident, why: &str) {
        let what = format!("{} in {}, from now on", incident.name(), incident.environment);
        self.dropped.push(NotChecked { what, why: format!("It was not seen to recover. {why}") });
    }

    /// As it stands once the news has been delivered.
    pub fn told(mut self, seen: &Observations) -> Self {
        self.incidents.retain(|incident| incident.state != State::Recovered);
        self.incidents.iter_mut().for_each(|incident| incident.state = State::StillFailing);
        self.was_blind = !seen.could_check_coalesce();
        if !self.was_blind {
            self.since = seen.now;
        }
        self
    }
}

/// Its start stands in when Coalesce gives no end.
fn ended_at(run: &Run) -> Option<Timestamp> {
    run.run_end_time.or(run.run_start_time)
}

fn is_last_and_failed(survey: &Survey, run: &Run) -> bool {
    let (later, work) = (&survey.runs[survey.runs.partition_point(|other| other.id <= run.id)..], run.work());
    run.failed() && !later.iter().any(|other| (other.failed() || other.completed()) && other.work() == work)
}

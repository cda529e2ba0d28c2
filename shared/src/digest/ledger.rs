//! One environment's incidents, while its runs are played through them in order.

use std::collections::HashMap;

use super::{
    incident::{Incident, State, Subject},
    observe::{Observed, UNREAD},
};
use crate::{
    causes::Cause,
    coalesce::{Id, Run},
    health::{DAY, Survey},
    lineage::Direction,
    runs::{Digest, Ended, outcome},
};

pub struct Ledger<'a> {
    observed: &'a Observed,
    entries: HashMap<Subject, Vec<Entry<'a>>>,
}

struct Entry<'a> {
    incident: Incident,
    /// The state that it takes unless it recovers.
    open_state: State,
    /// The last of the runs added here in which its node failed.
    failed_in: Option<&'a Digest>,
}

impl Entry<'_> {
    fn new(incident: Incident, open_state: State) -> Self {
        Self { incident, open_state, failed_in: None }
    }
}

impl<'a> Ledger<'a> {
    pub fn new(observed: &'a Observed, open: Vec<Incident>) -> Self {
        let mut entries = HashMap::<_, Vec<_>>::new();
        for incident in open {
            entries.entry(incident.subject.clone()).or_default().push(Entry::new(incident, State::StillFailing));
        }
        Self { observed, entries }
    }

    fn fail(&mut self, subject: Subject, cause: Cause, digest: &'a Digest, ended: Option<&Ended>) {
        let (survey, run) = (&self.observed.survey, &digest.run);
        let known = self.entries.entry(subject.clone()).or_default();
        let at = known.iter().position(|entry| entry.incident.cause == Some(cause)).unwrap_or_else(|| {
            let since = run.run_start_time.unwrap_or(survey.now);
            known.push(Entry::new(Incident::new(&survey.environment, subject, Some(cause), since), State::New));
            known.len() - 1
        });
        let Entry { incident, open_state, failed_in } = &mut known[at];
        incident.repeat(run);
        incident.state = *open_state;
        incident.node = ended.map(|ended| ended.name.clone());
        incident.job = (!run.is_deploy()).then(|| survey.job_names.work_of(run));
        incident.tests =
            ended.filter(|_| cause == Cause::TestFailed).map(|ended| ended.failed_tests.clone()).unwrap_or_default();
        // A run that reached no node blocks all that it was to build. For a node, `finish` counts.
        incident.blocks = run.nodes_in_run().filter(|_| ended.is_none());
        *failed_in = ended.map(|_| digest);
    }

    /// Only a run after the last failure is a recovery: a run that was pending may be older, and runs overlap.
    fn recover(&mut self, run: &Run, subject: &Subject, is_mended: impl Fn(&Incident) -> bool) {
        let known = self.entries.get_mut(subject).into_iter().flatten().map(|entry| &mut entry.incident);
        known
            .filter(|incident| {
                incident.runs.last() < Some(&run.id)
                    && run.run_end_time.is_none_or(|ended| Some(ended) >= incident.until)
                    && is_mended(incident)
            })
            .for_each(|incident| incident.state = State::Recovered);
    }

    pub fn add_run(&mut self, digest: &'a Digest) {
        let run = &digest.run;
        let subject = |id: Option<&Id>| match id {
            _ if run.is_deploy() => Subject::Deploy(id.cloned()),
            Some(id) => Subject::Node(id.clone()),
            None => Subject::Work(run.work()),
        };
        for (id, ended) in &digest.nodes {
            if ended.state == outcome::State::Succeeded && !run.is_deploy() {
                self.recover(run, &subject(Some(id)), |incident| {
                    incident.cause != Some(Cause::TestFailed) || ended.failed_tests.is_empty()
                });
            }
            // What stops in a run that someone cancelled is no failure.
            let cause = ended.cause.filter(|cause| *cause != Cause::Cancelled || run.failed() || run.completed());
            let tests =
                (!ended.failed_tests.is_empty() && cause != Some(Cause::TestFailed)).then_some(Cause::TestFailed);
            cause.into_iter().chain(tests).for_each(|cause| self.fail(subject(Some(id)), cause, digest, Some(ended)));
        }
        if run.failed() && digest.nodes.values().all(|ended| ended.cause.is_none()) {
            self.fail(subject(None), self.observed.causes.get(&run.id).copied().unwrap_or(Cause::Other), digest, None);
        } else if run.completed() && run.is_deploy() {
            let deploys: Vec<_> =
                self.entries.keys().filter(|known| matches!(known, Subject::Deploy(_))).cloned().collect();
            deploys.iter().for_each(|deploy| self.recover(run, deploy, |_| true));
        } else if run.completed() {
            self.recover(run, &subject(None), |_| true);
        }
    }

    pub fn add_conditions(&mut self) {
        let survey = &self.observed.survey;
        for problem in &survey.findings.problems {
            let subject = Subject::Condition(problem.subject.clone());
            let known = self.entries.entry(subject.clone()).or_insert_with(|| {
                vec![Entry::new(Incident::new(&survey.environment, subject, None, survey.now), State::New)]
            });
            known[0].incident.observe(problem);
        }
        for Entry { incident, .. } in self.entries.values_mut().flatten() {
            let Subject::Condition(subject) = &incident.subject else { continue };
            let has_started = subject.strip_prefix("schedule ").is_some_and(|work| {
                survey.runs.iter().any(|run| run.run_start_time >= Some(incident.since) && run.work() == work)
            });
            if survey.findings.sound.contains(subject) || (has_started && !self.observed.has_problem(subject)) {
                incident.state = State::Recovered;
            }
        }
    }

    /// Each incident, with the reason if it can never recover and is to be dropped.
    pub fn finish(self) -> impl Iterator<Item = (Incident, Option<&'static str>)> {
        let (observed, survey) = (self.observed, &self.observed.survey);
        // A hung run that failed, or a failed one that has now been read, goes on as its failures.
        let is_superseded = |incident: &Incident| match &incident.subject {
            Subject::Condition(subject) if !observed.has_problem(subject) => {
                subject.starts_with(UNREAD)
                    || survey.runs.iter().any(|run| run.failed() && incident.runs.contains(&run.id))
            }
            _ => false,
        };
        let kept = self.entries.into_values().flatten().filter(move |entry| !is_superseded(&entry.incident));
        kept.map(|Entry { mut incident, failed_in, .. }| {
            if let (Subject::Node(id), Some(digest)) = (&incident.subject, failed_in) {
                incident.blocks = blocked_by(survey, id, digest);
            }
            let why = why_dropped(observed, &incident).filter(|_| incident.state == State::StillFailing);
            (incident, why)
        })
    }
}

/// How many nodes below this one the run did not build. A node that only failed a test blocks none.
fn blocked_by(survey: &Survey, id: &Id, digest: &Digest) -> Option<usize> {
    let graph = survey.graph.as_ref()?;
    let state_of = |id: &Id| digest.nodes.get(id).map(|ended| ended.state);
    let depth = if state_of(id)? == outcome::State::Failed { usize::MAX } else { 0 };
    let below = graph.reach(&[graph.with_id(id)?], Direction::Downstream, depth);
    Some(below.iter().filter(|(at, _)| state_of(&graph.nodes[*at].id) != Some(outcome::State::Succeeded)).count())
}

fn why_dropped(observed: &Observed, incident: &Incident) -> Option<&'static str> {
    const GONE: &str = "Its node is no longer in the environment.";
    let survey = &observed.survey;
    let graph = survey.graph.as_ref().filter(|graph| graph.gaps.is_empty() && !graph.nodes.is_empty());
    let is_gone = |id: &str| graph.is_some_and(|graph| graph.with_id(id).is_none());
    match &incident.subject {
        Subject::Node(id) => {
            let is_later_deploy =
                |run: &Run| run.is_deploy() && run.completed() && incident.runs.last() < Some(&run.id);
            (is_gone(id) && survey.runs.iter().any(is_later_deploy)).then_some(GONE)
        }
        Subject::Condition(subject) if observed.has_problem(subject) => None,
        Subject::Condition(subject) if survey.findings.unwatched.contains(subject) => {
            Some("The settings now leave it out.")
        }
        Subject::Condition(subject) => match subject.split_once(' ')? {
            ("node", id) => is_gone(id).then_some(GONE),
            ("run", _) => Some("Its run is no longer going, and did not complete."),
            _ => Some("It has still not run, and too few of its runs are left to tell when it is due."),
        },
        Subject::Work(_) => {
            let last = survey.runs.iter().rfind(|run| incident.runs.contains(&run.id));
            let is_one_off = |run: &Run| {
                run.job_id().is_none() && run.run_start_time.is_some_and(|start| start < survey.now - DAY * 7)
            };
            last.is_none_or(is_one_off).then_some("It has not been run again.")
        }
        Subject::Deploy(_) => None,
    }
}

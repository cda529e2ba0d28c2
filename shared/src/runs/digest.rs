//! What earlier runs did. A finished run never changes, so each is fetched once and its outcomes stored.

use std::collections::HashMap;

use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::{
    Scrubber,
    outcome::{self, State},
};
use crate::{
    causes::{Cause, Classified, classify},
    coalesce::{Id, NodeResult, Run, Stage, StagesOf},
    context::Context,
    error::{Error, ErrorKind, Gaps, Result},
    store::hex_key,
};

/// Part of every path, so that a change to these types or to the classifier only makes for fresh digests.
const SHAPE: &str = "2";
const RUNS_AT_ONCE: usize = 10;

/// How one node ended. It holds no error text, and so no data.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ended {
    pub name: String,
    pub state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<i64>,
    /// Set for a node that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_tests: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<u64>,
    /// Equal for two failures of the same kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
}

/// A stage's name, and its SQL without secrets.
pub type StageSql = Vec<(String, String)>;

pub struct Digest {
    pub run: Run,
    pub nodes: HashMap<Id, Ended>,
    /// For the nodes that were asked about when the run was fetched.
    sql: Mutex<HashMap<Id, StageSql>>,
    flaws: Gaps,
}

/// An error without its values, names and numbers.
pub fn skeleton(error: &str) -> String {
    error
        .split(['\'', '"'])
        .step_by(2)
        .flat_map(|part| part.split_whitespace())
        .filter(|word| !word.contains(|c: char| c.is_ascii_digit()))
        .collect()
}

impl Ended {
    pub fn of(node: &NodeResult) -> Self {
        let state = outcome::state(node);
        let failure = (state == State::Failed).then(|| {
            let stop = outcome::stop(node);
            let (error, code) =
                stop.stage().map(|stage| (stage.error.as_deref(), stage.code.as_deref())).unwrap_or_default();
            let error = error.unwrap_or_default();
            let found = stop.cause().map_or_else(|| classify(error, code), Classified::from);
            // Another bad value is the same failure; another missing name is not.
            let is_data = matches!(
                found.cause,
                Cause::BadValue | Cause::ValueTooLong | Cause::NumericOverflow | Cause::FileLoadError
            );
            let subject = found.subject.as_deref().filter(|_| !is_data).unwrap_or_default();
            let wording = if matches!(found.cause, Cause::Other | Cause::BadValue | Cause::TemplateError) {
                skeleton(error)
            } else {
                String::new()
            };
            (found.cause, hex_key(&[found.cause.as_str(), subject, &wording]))
        });
        let failed_tests = outcome::failed_tests(node)
            .into_iter()
            .map(|test| test.map_or("(unnamed)".to_owned(), |test| test.name.clone()))
            .collect();
        let (cause, signature) = failure.unzip();
        Self {
            name: node.name.clone(),
            state,
            seconds: node.seconds,
            cause,
            failed_tests,
            rows: node.rows_changed,
            signature,
        }
    }
}

fn path(cx: &Context, run: &Run, record: &str) -> Result<String> {
    // The start time tells apart two runs with one number, should an account ever be restored.
    Ok(format!(
        "runs/{}/{record}",
        hex_key(&[SHAPE, &cx.settings.coalesce()?.key(), &format!("{} {:?}", run.id, run.run_start_time)])
    ))
}

fn stage_sql(results: &[NodeResult], ids: &[&Id], scrubber: &Scrubber) -> HashMap<Id, StageSql> {
    let mut sql: HashMap<_, _> = ids.iter().map(|id| ((*id).clone(), StageSql::new())).collect();
    let scrubbed = |stage: &Stage| Some((stage.name.clone(), scrubber.sql(&stage.unredacted_sql())?));
    for node in results {
        sql.get_mut(&node.id).into_iter().for_each(|own| own.extend(node.stages.iter().filter_map(scrubbed)));
    }
    sql
}

impl Digest {
    /// The digests of some runs, in their order, and the runs that could not be read in `share` of the time left.
    /// A run that could be read only in part is among both.
    /// `scrubber` knows the secrets that the SQL of the nodes `sql_of` may hold besides the run's own.
    pub async fn of_each<'r>(
        cx: &Context,
        runs: &[&'r Run],
        sql_of: &[&Id],
        scrubber: Option<&Scrubber>,
        share: f64,
    ) -> (Vec<Self>, Vec<(&'r Run, Error)>) {
        let (blind, now) = (Scrubber::blind(), tokio::time::Instant::now());
        let limited =
            &Context { deadline: now + cx.deadline.saturating_duration_since(now).mul_f64(share), ..cx.clone() };
        let reads: Vec<_> =
            runs.iter().map(|run| limited.within(1.0, Self::of(cx, run, sql_of, scrubber.unwrap_or(&blind)))).collect();
        let (mut digests, mut unread) = (Vec::new(), Vec::new());
        for (read, run) in stream::iter(reads).buffered(RUNS_AT_ONCE).collect::<Vec<_>>().await.into_iter().zip(runs) {
            let flaws = read.as_ref().ok().map(|digest| &digest.flaws).filter(|flaws| !flaws.is_empty());
            unread.extend(flaws.map(|flaws| (*run, ErrorKind::BadReply.because(format!("Could not read {flaws}.")))));
            read.map_or_else(|error| unread.push((*run, error)), |digest| digests.push(digest));
        }
        (digests, unread)
    }

    async fn of(cx: &Context, run: &Run, sql_of: &[&Id], scrubber: &Scrubber) -> Result<Self> {
        let path = path(cx, run, "digest")?;
        if let Ok(Some(nodes)) = async { cx.store()?.read::<HashMap<_, _>>(&path).await }.await
            && !(nodes.is_empty() && run.nodes_in_run() > Some(0))
        {
            return Ok(Self { run: run.clone(), nodes, sql: Mutex::default(), flaws: Gaps::default() });
        }
        let (results, flaws) = match cx.coalesce.results(run.id, StagesOf::TroubledAnd(sql_of)).await {
            // A run that never reached a node may have no results to find.
            Err(error) if error.kind == ErrorKind::NotFound && !run.completed() => Default::default(),
            results => results.map(|results| (results.items, results.gaps))?,
        };
        let mut nodes = HashMap::<Id, Ended>::new();
        for (id, ended) in results.iter().map(|node| (&node.id, Ended::of(node))) {
            if nodes.get(id).is_none_or(|known| known.state < ended.state) {
                nodes.insert(id.clone(), ended);
            }
        }
        let lacks_nodes = results.is_empty() && run.nodes_in_run().is_some_and(|expected| expected > 0);
        if lacks_nodes && run.completed() {
            return Err(
                ErrorKind::BadReply.because(format!("Coalesce lists no result for any node of run {}.", run.id))
            );
        }
        // A run that failed before any node says why in its summary.
        if lacks_nodes && run.failed() && run.run_failure_reason.is_none() {
            let summary = cx.coalesce.listed_run(run.id, true).await?;
            if summary.is_none_or(|summary| summary.run_failure_reason.is_none()) {
                let why =
                    format!("Coalesce lists no result for any node of run {}, and no reason why it failed.", run.id);
                return Err(ErrorKind::BadReply.because(why));
            }
        }
        // An empty list may be a fault that passes.
        if let (Ok(store), true) = (cx.store(), run.is_finished() && !lacks_nodes && flaws.is_empty()) {
            store.overwrite(&path, &nodes).await.ok();
        }
        let sql = Mutex::new(stage_sql(&results, sql_of, &scrubber.with_run(run)));
        Ok(Self { run: run.clone(), nodes, sql, flaws })
    }

    /// The SQL that one node ran. If the run must be fetched again for it, that serves for the nodes `along` too.
    pub async fn sql(&self, cx: &Context, id: &Id, along: &[&Id], scrubber: &Scrubber) -> Result<StageSql> {
        let path = path(cx, &self.run, &format!("sql/{}", hex_key(&[id])))?;
        let is_known = self.sql.lock().await.contains_key(id);
        if !is_known
            && let Ok(Some(stored)) = async { cx.store()?.read::<StageSql>(&path).await }.await
            && !stored.is_empty()
        {
            return Ok(stored);
        }
        let sql = {
            let mut known = self.sql.lock().await;
            if !known.contains_key(id) {
                let wanted = [along, &[id]].concat();
                let results = cx.coalesce.results(self.run.id, StagesOf::TroubledAnd(&wanted)).await?;
                known.extend(stage_sql(&results.items, &wanted, &scrubber.with_run(&self.run)));
            }
            known[id].clone()
        };
        if let (Ok(store), false) = (cx.store(), sql.is_empty()) {
            store.overwrite(&path, &sql).await.ok();
        }
        Ok(sql)
    }
}

//! A run's results as Coalesce reports them. `runs::outcome` says what they mean.

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{
    Coalesce, Id, Listing, Route,
    node_wire::each,
    salvage::{Flaw, flaw_in},
    skim::without_sql,
};
use crate::{
    error::Result,
    partial_json::{Taken, take},
};

const COMPLETE: &str = "complete";

/// Stages are nearly all of a reply, so a node that was built without trouble keeps its own only if it is asked to.
#[derive(Clone, Copy)]
pub enum StagesOf<'a> {
    Troubled,
    TroubledAnd(&'a [&'a Id]),
    /// Any whose name or id this may be, in any case, after quotes and a location are taken off.
    TroubledAndCalled(&'a str),
}

pub struct NodeResult {
    pub id: Id,
    pub name: String,
    pub run_state: Option<String>,
    pub is_running: bool,
    pub has_test_failures: bool,
    pub stages: Vec<Stage>,
    /// By `StagesOf`.
    pub has_stages_left_out: bool,
    /// Where a template error lands when no SQL ran.
    pub render: Option<Box<Stage>>,
    /// From the first stage's start to the last one's end.
    pub seconds: Option<i64>,
    pub rows_changed: Option<u64>,
}

pub struct Stage {
    pub name: String,
    /// `Some(false)` only when Coalesce says that the stage failed, not that it is waiting or was skipped.
    pub succeeded: Option<bool>,
    pub error: Option<String>,
    /// Snowflake's number for the error.
    pub code: Option<String>,
    pub rows_changed: Option<u64>,
    // These are seldom read, so they stay as JSON.
    sql: Box<str>,
    query_id: Box<str>,
}

impl Stage {
    /// It may hold the values of secret parameters.
    pub fn unredacted_sql(&self) -> String {
        serde_json::from_str(&self.sql).unwrap_or_default()
    }

    pub fn query_id(&self) -> Option<String> {
        serde_json::from_str(&self.query_id).ok().filter(|id: &String| !id.is_empty())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireNode<'a> {
    #[serde(rename = "nodeID")]
    node_id: Id,
    name: Option<String>,
    run_state: Option<String>,
    is_running: Option<bool>,
    has_test_failures: Option<bool>,
    #[serde(borrow)]
    query_results: Option<Vec<WireStage<'a>>>,
    #[serde(borrow)]
    render_query_result: Option<Box<WireStage<'a>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireStage<'a> {
    name: Option<String>,
    #[serde(borrow)]
    status: Option<&'a RawValue>,
    success: Option<bool>,
    is_running: Option<bool>,
    #[serde(borrow)]
    sql: Option<&'a RawValue>,
    #[serde(borrow, rename = "queryID")]
    query_id: Option<&'a RawValue>,
    #[serde(borrow)]
    start_time: Option<&'a RawValue>,
    #[serde(borrow)]
    end_time: Option<&'a RawValue>,
    error: Option<Box<Value>>,
    rows_inserted: Option<f64>,
    rows_updated: Option<f64>,
    rows_deleted: Option<f64>,
}

impl WireStage<'_> {
    fn succeeded(&self) -> Option<bool> {
        let status = self.status.map_or("", |raw| raw.get().trim_matches('"'));
        let is = |words: &[&str]| words.iter().any(|word| status.eq_ignore_ascii_case(word));
        match self.success {
            _ if is(&["failure", "failed", "error"]) => Some(false),
            _ if is(&["success"]) => Some(true),
            Some(false) if !status.is_empty() || self.is_running == Some(true) => None,
            given => given,
        }
    }

    fn rows_changed(&self) -> Option<u64> {
        let counts = [self.rows_inserted, self.rows_updated, self.rows_deleted];
        counts.into_iter().flatten().map(|rows| rows as u64).reduce(u64::saturating_add)
    }

    fn into_stage(self) -> Stage {
        let (error, code) = self.error.as_deref().map(read_error).unwrap_or_default();
        let [sql, query_id] = [self.sql, self.query_id].map(|raw| raw.map_or("", RawValue::get).into());
        Stage {
            succeeded: self.succeeded(),
            rows_changed: self.rows_changed(),
            name: self.name.unwrap_or_default(),
            error,
            code,
            sql,
            query_id,
        }
    }
}

impl WireNode<'_> {
    fn stages(&self) -> &[WireStage<'_>] {
        self.query_results.as_deref().unwrap_or_default()
    }

    fn seconds(&self) -> Option<i64> {
        let start = self.stages().iter().find_map(|stage| stage.start_time)?;
        let end = self.stages().iter().rev().find_map(|stage| stage.end_time)?;
        let [start, end] = [start, end].map(|json| serde_json::from_str::<jiff::Timestamp>(json.get()).ok());
        Some(end?.duration_since(start?).as_secs())
    }

    /// Only where nothing at all is in doubt. Older accounts send no state.
    fn was_built_without_trouble(&self) -> bool {
        let mut stages = self.stages().iter().chain(self.render_query_result.as_deref());
        self.run_state.as_deref().map_or(!self.stages().is_empty(), |state| state == COMPLETE)
            && self.is_running != Some(true)
            && self.has_test_failures != Some(true)
            && stages.all(|stage| stage.succeeded() == Some(true) && stage.error.is_none())
    }

    fn may_be_called(&self, called: &str) -> bool {
        let last = called.trim().rsplit('.').next().unwrap_or_default().trim_matches('"');
        *self.node_id == *last || self.name.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(last))
    }

    fn keeps_stages(&self, wanted: StagesOf) -> bool {
        match wanted {
            StagesOf::TroubledAndCalled(called) if self.may_be_called(called) => true,
            StagesOf::TroubledAnd(ids) if ids.contains(&&self.node_id) => true,
            _ => !self.was_built_without_trouble(),
        }
    }

    fn into_result(mut self, wanted: StagesOf) -> NodeResult {
        let seconds = self.seconds();
        let rows_changed = self.stages().iter().filter_map(WireStage::rows_changed).reduce(u64::saturating_add);
        let has_stages_left_out = !self.keeps_stages(wanted);
        if has_stages_left_out {
            // With no state, it was the stages that told.
            self.run_state.get_or_insert_with(|| COMPLETE.to_owned());
            (self.query_results, self.render_query_result) = (None, None);
        }
        NodeResult {
            name: self.name.unwrap_or_else(|| self.node_id.0.clone()),
            id: self.node_id,
            run_state: self.run_state,
            is_running: self.is_running.unwrap_or(false),
            has_test_failures: self.has_test_failures.unwrap_or(false),
            stages: each(self.query_results, WireStage::into_stage),
            render: self.render_query_result.map(|stage| Box::new(stage.into_stage())),
            has_stages_left_out,
            seconds,
            rows_changed,
        }
    }
}

/// Most nodes keep no stages, and can be read without their SQL.
fn take_result<'a>(text: &'a str, wanted: StagesOf) -> Taken<'a, NodeResult> {
    if let Some((skimmed, rest)) = without_sql(text)
        && let Ok(node) = serde_json::from_str::<WireNode>(&skimmed)
        && !node.keeps_stages(wanted)
    {
        return Ok((node.into_result(wanted), rest));
    }
    take::<WireNode>(text).map(|(node, rest)| (node.into_result(wanted), rest))
}

/// The message and the code. `errorDetail` is Snowflake's code, or else more of the message.
fn read_error(error: &Value) -> (Option<String>, Option<String>) {
    let text = |value: &Value| match value {
        Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    };
    let message = text(error).or_else(|| text(&error["errorString"])).or_else(|| text(&error["message"]));
    match (message, text(&error["errorDetail"])) {
        (message, Some(code)) if code.bytes().all(|byte| byte.is_ascii_digit()) => {
            (message.or_else(|| Some(format!("Error {code}"))), Some(code))
        }
        (Some(message), Some(detail)) if !message.contains(&detail) => (Some(format!("{message}\n{detail}")), None),
        (message, detail) => (message.or(detail), None),
    }
}

impl Coalesce {
    /// A node can appear more than once, as it does in the phases of a deploy.
    pub async fn results(&self, run_id: u64, stages: StagesOf<'_>) -> Result<Listing<NodeResult>> {
        let route = Route::api(&["runs", &run_id.to_string(), "results"]);
        let list = self.list_with(&route, flaw_in_result, move |text| take_result(text, stages)).await?;
        Ok(Listing { items: list.items, gaps: list.flaws.gaps(&route) })
    }
}

pub(super) fn flaw_in_result(item: &str) -> Option<Flaw> {
    flaw_in::<WireNode>(item)
}

//! From a user's SQL, or a goal, to the nodes that would build it.
//!
//! `read` resolves the query into steps, `shape` fits each step to a node's form, and `assemble` makes the nodes.

mod assemble;
mod dbt;
mod goal;
mod naming;
pub mod node_types;
mod options;
mod read;
mod rows;
mod script;
mod shape;
mod tables;
mod target;
mod types;
mod wrapper;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(super) use self::types::Type;
use self::{
    assemble::Assembly,
    node_types::Ranked,
    read::Read,
    rows::{Origin, Step, Text},
    tables::Tables,
    target::Setting,
    types::ExistingTypes,
};
use crate::{
    coalesce::Node,
    context::Context,
    error::{ErrorKind, Gaps, Result},
    lineage::{Graph, NodeAt},
    scope::Scope,
    store::{Outcome, ResultId},
    text::{clip, one_line},
};

pub const TOOL: &str = "plan_pipeline";
const MAX_CTES: usize = 100;
/// Of questions, and of warnings. Answering these brings up the rest.
const MAX_NOTES: usize = 30;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub sql: Option<String>,
    pub goal: Option<String>,
    /// The nodes that a goal starts from. With SQL, they settle table names that fit several nodes.
    pub sources: Vec<String>,
    pub target_name: Option<String>,
    pub location: Option<String>,
    pub node_type: Option<String>,
    pub config: Map<String, Value>,
    /// Columns of the last node, for a type that merges its rows.
    pub business_key: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Plan {
    pub request: Request,
    /// In creation order, so the target is last. New nodes and columns have ids such as `new:1` and `new:1:3`.
    /// A system column's flag, such as `isSurrogateKey`, is in its `settings`.
    pub nodes: Vec<Node>,
    /// Nothing may be created while there is one.
    pub open_questions: Vec<String>,
    pub warnings: Vec<String>,
    /// For the target, the best first.
    pub node_types: Vec<Ranked>,
    /// What a goal came to.
    pub draft_sql: Option<String>,
    pub not_checked: Gaps,
}

#[derive(Clone, Default)]
struct Notes {
    questions: Vec<String>,
    warnings: Vec<String>,
}

impl Notes {
    fn ask(&mut self, question: impl Into<String>) {
        add_once(&mut self.questions, question.into());
    }

    fn is_full(&self) -> bool {
        self.questions.len() > MAX_NOTES
    }

    fn warn(&mut self, warning: impl Into<String>) {
        add_once(&mut self.warnings, warning.into());
    }
}

fn add_once(notes: &mut Vec<String>, note: String) {
    let note =
        if notes.len() < MAX_NOTES { clip(&note, 1000) } else { "There are more, which are not shown.".to_owned() };
    if !notes.contains(&note) {
        notes.push(note);
    }
}

/// The same request and graph always give the same plan.
pub async fn plan(cx: &Context, scope: &Scope, graph: &Graph, mut request: Request) -> Result<Plan> {
    for text in
        [&mut request.sql, &mut request.goal, &mut request.target_name, &mut request.location, &mut request.node_type]
    {
        text.take_if(|text| text.trim().is_empty());
    }
    let (types, mut not_checked) = node_types::known(cx, graph).await;
    not_checked.append(graph.gaps.clone());
    let mappings = match scope {
        Scope::Environment(environment) => environment.current_mappings.as_ref(),
        Scope::Git(_, environment) => environment.as_ref().and_then(|file| file.mappings.as_ref()),
        Scope::Workspace(_) => None,
    };
    let locations =
        mappings.into_iter().flatten().map(|(name, it)| (name.clone(), it.schema.clone().unwrap_or_default()));
    let setting = Setting { graph, place: &scope.to_string(), types: &types, locations: locations.collect() };
    let mut sources: Vec<NodeAt> =
        request.sources.iter().map(|name| graph.pick_at(name, scope)).collect::<Result<_>>()?;
    sources.dedup();
    let mut notes = Notes::default();
    let (sql, draft_sql) = match &request.sql {
        Some(sql) => (dbt::as_plain_sql(sql, &mut notes), None),
        None if sources.is_empty() => {
            return Err(ErrorKind::BadInput
                .because("Give `sql`, or a `goal` with the `sources` to start from. search_nodes finds them."));
        }
        None => {
            let names = [&request.target_name, &request.location].map(|name| name.as_deref().unwrap_or_default());
            let nodes: Vec<_> = sources.iter().map(|at| &graph.nodes[*at]).collect();
            let draft = goal::draft(request.goal.as_deref().unwrap_or_default(), &nodes, &names);
            notes.questions.extend(draft.question);
            (draft.sql.clone(), Some(draft.sql))
        }
    };
    let plan = Plan { request, draft_sql, not_checked, ..Plan::default() };
    if plan.draft_sql.is_some() && sql.contains("<condition>") {
        return Ok(Plan { open_questions: notes.questions, ..plan });
    }
    graph.trace(|tracer| {
        let attempt = |existing: &ExistingTypes| {
            let tables = Tables { graph, place: setting.place, preferred: &sources };
            from_read(plan.clone(), read::sql(&sql, tables, existing, notes.clone())?, &setting)
        };
        let doubting = ExistingTypes::new(tracer, false);
        let plan = attempt(&doubting)?;
        // Only a table converts values to its columns' types, so only there can a wrong one do harm.
        match doubting.has_doubts.get() && plan.nodes.iter().all(Node::is_view) {
            true => attempt(&ExistingTypes::new(tracer, true)),
            false => Ok(plan),
        }
    })
}

fn from_read(plan: Plan, read: Read, setting: &Setting) -> Result<Plan> {
    let Read { script, wrapper, mut steps, mut rows, mut notes } = read;
    if steps.len() > MAX_CTES {
        return Err(ErrorKind::TooLarge
            .because(format!("One plan may have {MAX_CTES} CTEs at most. Plan the query in several pieces.")));
    }
    let texts: Vec<_> = rows.fields.iter().map(|field| field.text.clone()).collect();
    let written = |at: usize| match &texts[at] {
        Text::Written(stretch) => format!(", `{}`,", clip(&one_line(script.as_written(stretch.clone())), 60)),
        _ => String::new(),
    };
    let names = target::column_names(&mut rows, &wrapper, written, &mut notes);
    let subject = match script.tables_in(rows.stretch.clone()).next() {
        Some(Origin::Node(at)) => setting.graph.nodes[at].name.clone(),
        Some(Origin::Step(at)) => format!("{}_RESULT", steps[at].cte.as_deref().unwrap_or_default()),
        None => "RESULT".to_owned(),
    };
    let target = setting.target(&plan.request, &wrapper, &rows, &subject, &mut notes)?;
    steps.push(Step { cte: None, rows, names });
    let (nodes, placed) = Default::default();
    let assembly = Assembly { setting, script: &script, target: &target, notes: &mut notes, nodes, placed };
    let nodes = assembly.build(&steps, &plan.request);
    Ok(Plan { nodes, open_questions: notes.questions, warnings: notes.warnings, node_types: target.ranking, ..plan })
}

/// The plan behind a result of `plan_pipeline`.
pub async fn stored(cx: &Context, plan_id: &str) -> Result<Plan> {
    let (id, store) = (plan_id.parse::<ResultId>()?, cx.store()?);
    let finished = store.finished(&id).await?.ok_or_else(|| store.no_such_result(&id))?;
    let plan = match &finished.outcome {
        Outcome::Complete(fields) if finished.tool == TOOL => fields.get("for_page"),
        _ => None,
    };
    plan.and_then(|plan| Plan::deserialize(plan).ok()).ok_or_else(|| {
        ErrorKind::BadInput.because(format!("Result {id} is not a plan. Call plan_pipeline, and give its result_id."))
    })
}

//! Everything that a sandbox serves: environments, their nodes, runs, and the warehouse's rows.

mod credentials;
pub mod demo;
mod deploy;
mod environment;
mod executor;
mod generated;
mod node;
mod node_schema;
mod node_sql;
mod node_type;
mod node_writes;
mod outline;
mod plan;
mod project;
mod results;
mod run;
mod scheduler;
mod script;
mod selector;
mod stages;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::Context;
use serde_json::{Value, json};

pub(crate) use self::environment::{Environment, Job, Subgraph};
pub use self::generated::Shape;
pub(crate) use self::node::Node;
use self::node_type::NodeType;
pub use self::plan::{PlantedFailure, PlantedTest, RunPlan};
pub(crate) use self::run::Run;
use self::scheduler::Unfinished;
pub(crate) use self::scheduler::{Order, Retry, Scope, UNFINISHED};
use crate::seeded;
use crate::server::lock;
use crate::warehouse::{Session, SqlError, SqlResult, Warehouse};

const FIRST_RUN: u64 = 801;

/// A clone has its own nodes and runs, and shares the warehouse.
#[derive(Clone)]
pub struct World {
    pub(crate) project_name: String,
    /// Workspaces too: the two share one space of ids.
    pub(crate) environments: Vec<Environment>,
    pub(crate) runs: BTreeMap<u64, Run>,
    pub(crate) warehouse: SharedWarehouse,
    pub(crate) user_count: usize,
    unfinished: BTreeMap<u64, Unfinished>,
    /// Those that the project defines. The built-in ones need no entry.
    node_types: Vec<NodeType>,
    drops_unreferenced_dependencies: bool,
    last_job_id: i64,
}

/// Has a lock of its own, so that a slow query does not hold up Coalesce's replies.
#[derive(Clone)]
pub(crate) struct SharedWarehouse(Arc<Mutex<SqlResult<Warehouse>>>);

impl SharedWarehouse {
    pub fn with<T>(&self, work: impl FnOnce(&mut Warehouse) -> SqlResult<T>) -> SqlResult<T> {
        work(lock(&self.0).as_mut().map_err(|error| SqlError::clone(error))?)
    }
}

impl World {
    /// The environment PROD, with id "1" and no nodes.
    pub fn empty() -> Self {
        Self {
            project_name: "Sandbox".into(),
            environments: vec![Environment::new(1, "PROD", "PROD")],
            runs: BTreeMap::new(),
            warehouse: SharedWarehouse(Arc::new(Mutex::new(Warehouse::new()))),
            user_count: 3,
            unfinished: BTreeMap::new(),
            node_types: Vec::new(),
            drops_unreferenced_dependencies: false,
            last_job_id: 0,
        }
    }

    /// An empty one, whose locations are schemas of `database`.
    fn add_workspace(&mut self, name: &str, database: &str) {
        let mut workspace = Environment::new(self.environments.len() + 1, name, database);
        workspace.is_workspace = true;
        self.environments.push(workspace);
    }

    /// Lets runs there start with OAuth credentials.
    pub fn enable_oauth(&mut self, environment: &str) -> anyhow::Result<()> {
        self.environment_mut(environment)?.has_oauth = true;
        Ok(())
    }

    pub fn set_user_count(&mut self, count: usize) {
        self.user_count = count;
    }

    pub(crate) fn new_job_id(&mut self) -> String {
        let taken = self.environments.iter().flat_map(|it| &it.jobs).filter_map(|job| job.id.parse().ok());
        self.last_job_id = taken.fold(self.last_job_id, i64::max) + 1;
        self.last_job_id.to_string()
    }

    /// Adds a node in the API's shape, or replaces the one with its id. It is served as given, except that a
    /// missing `database` or `schema` is filled in. An unknown environment is created, and the environment's
    /// `deployedCommit` changes.
    pub fn add_node(&mut self, environment: &str, node: Value) {
        let at = self.environments.iter().position(|it| it.is_called(environment)).unwrap_or_else(|| {
            self.environments.push(Environment::new(self.environments.len() + 1, environment, environment));
            self.environments.len() - 1
        });
        let environment = &mut self.environments[at];
        environment.add_node(node);
        environment.deployed_commit = seeded::commit(&environment.deployed_commit);
    }

    /// Adds a run in the API's full shape, or replaces the one with its id, and returns that id. Its
    /// `runFailureReason` is served only in the summary. `results` is the `data` array of its results.
    pub fn add_run(&mut self, run: Value, results: Value) -> u64 {
        self.insert_run(run, &results)
    }

    fn insert_run(&mut self, full: Value, results: &impl serde::Serialize) -> u64 {
        let run = Run::new(full, self.next_run_id(), results);
        if let Some(commit) = run.deployed_commit() {
            let deployed = self.environments.iter_mut().filter(|it| Some(&it.id) == run.environment_id.as_ref());
            deployed.for_each(|environment| environment.deployed_commit = commit.to_owned());
        }
        let id = run.id;
        self.runs.insert(id, run);
        id
    }

    fn next_run_id(&self) -> u64 {
        self.runs.last_key_value().map_or(FIRST_RUN, |(last, _)| last + 1)
    }

    /// Runs Snowflake SQL, one statement or several. Databases and schemas are created as needed.
    pub fn execute(&mut self, snowflake_sql: &str) -> anyhow::Result<()> {
        Ok(self.warehouse.with(|warehouse| warehouse.run(snowflake_sql, &Session::default())).map(drop)?)
    }

    /// The warehouse as Snowflake SQL statements that would rebuild it.
    pub fn warehouse_sql(&self) -> anyhow::Result<Vec<String>> {
        Ok(self.warehouse.with(|warehouse| warehouse.dump())?)
    }

    /// All that a write to Coalesce can change: the workspaces' nodes, jobs and subgraphs, and each run's status.
    pub fn writable_state(&self) -> Value {
        let workspaces = self.environments.iter().filter(|it| it.is_workspace).map(|it| {
            let nodes: Vec<_> = it.nodes.iter().map(|node| node.json.get()).collect();
            json!({"nodes": nodes, "jobs": it.jobs, "subgraphs": it.subgraphs})
        });
        let runs = self.runs.values().map(|run| (run.id, run.status()));
        json!({"workspaces": workspaces.collect::<Vec<_>>(), "runs": runs.collect::<Vec<_>>()})
    }

    pub fn latest_failed_run(&self) -> Option<u64> {
        self.runs.values().rfind(|run| run.status() == "failed").map(|run| run.id)
    }

    pub(crate) fn project_id(&self) -> String {
        seeded::uuid(&self.project_name)
    }

    fn environment_mut(&mut self, name_or_id: &str) -> anyhow::Result<&mut Environment> {
        let found = self.environments.iter_mut().find(|environment| environment.is_called(name_or_id));
        found.with_context(|| format!("there is no environment {name_or_id}"))
    }

    fn environment(&self, name_or_id: &str) -> anyhow::Result<&Environment> {
        let found = self.environments.iter().find(|environment| environment.is_called(name_or_id));
        found.with_context(|| format!("there is no environment {name_or_id}"))
    }
}

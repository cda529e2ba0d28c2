//! The demo: a coffee roastery whose newest run failed on a carrier's file. The constants are its facts.

mod history;
mod rows;

use serde_json::Map;

use super::World;
use super::environment::{Environment, Job, Mapping, build_order};
use super::node_sql::NodeSql;
use super::outline::Outline;
use crate::warehouse::{FullName, Session, SqlResult, Warehouse};

pub const FAILED_DEPLOY_RUN: u64 = 804;
pub const GOOD_DEPLOY_RUN: u64 = 805;
pub const FAILED_BEFORE_ANY_NODE_RUN: u64 = 808;
pub const LOCK_TIMEOUT_RUN: u64 = 810;
pub const LOCK_TIMEOUT_RERUN: u64 = 811;
pub const PERMISSION_ERROR_RUN: u64 = 813;
/// In DEV; the other runs named here are in PROD.
pub const TEMPLATE_ERROR_RUN: u64 = 815;
pub const FAILED_TEST_RUN: u64 = 817;
pub const CANCELLED_RUN: u64 = 819;
pub const LAST_GOOD_RUN: u64 = 822;
pub const BAD_VALUE_RUN: u64 = 824;

pub const BAD_VALUE: &str = "N/A";
/// The rows of RAW.SHIPMENTS with a bad FREIGHT_TEXT that reach the cast in FCT_SHIPMENTS.
pub const BAD_ROWS: usize = 14;
/// Further rows with a bad FREIGHT_TEXT, which that node's WHERE leaves out.
pub const FILTERED_BAD_ROWS: usize = 3;
/// The value of the run parameter `export_api_key`.
pub const SECRET: &str = "demo-export-key-7c41f09be2";

const PRODUCTION_DATABASE: &str = "ROASTERY";
const DEVELOPMENT_DATABASE: &str = "ROASTERY_DEV";
const WORKSPACE_DATABASE: &str = "ROASTERY_WORK";

impl World {
    /// 25 nodes in PROD, DEV and a workspace, with rows, and two weeks of runs that end shortly before now.
    pub fn demo() -> anyhow::Result<Self> {
        let outlines: Vec<Outline> = serde_saphyr::from_str(include_str!("nodes.yml"))?;
        let nodes: Vec<_> = outlines.iter().map(Outline::to_node).collect();
        let mut world = Self::empty();
        world.project_name = "Roastery".into();
        world.environments =
            vec![Environment::new(1, "PROD", PRODUCTION_DATABASE), Environment::new(2, "DEV", DEVELOPMENT_DATABASE)];
        world.add_workspace("Development", WORKSPACE_DATABASE);
        // The workspace reads production's sources, so a fix can be tried on the rows that broke the run.
        let sources = Mapping { database: PRODUCTION_DATABASE.into(), schema: "RAW".into() };
        world.environments[2].mappings.insert("RAW".into(), sources);
        for at in [0, 2] {
            world.environments[at].parameters.insert("export_api_key".into(), SECRET.into());
        }
        for environment in &mut world.environments {
            for node in &nodes {
                environment.add_node(node.clone());
            }
            environment.jobs = jobs();
        }

        let last_night = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(2);
        let today = jiff::tz::Offset::UTC.to_datetime(last_night).date();
        world.warehouse.with(|warehouse| {
            build(warehouse, &world.environments[0], &rows::sources(today, rows::Extent::Production))?;
            build(warehouse, &world.environments[1], &rows::sources(today, rows::Extent::Sample))?;
            build(warehouse, &world.environments[2], &[])?;
            warehouse.add_procedure("OPS.EXPORTS.NOTIFY_FINANCE");
            // These arrive after the last good build, and break the next.
            warehouse.load(&source(PRODUCTION_DATABASE, "SHIPMENTS"), &rows::last_nights_shipments(today))
        })?;
        history::play(&mut world, last_night)?;
        Ok(world)
    }
}

fn jobs() -> Vec<Job> {
    let job = |id: &str, name: &str, include: &str| Job {
        id: id.into(),
        name: name.into(),
        include_selector: include.into(),
        exclude_selector: String::new(),
    };
    vec![
        job("1", "NIGHTLY", "{ location: STAGE } OR { location: MART }"),
        job("2", "SALES_REFRESH", "+{ location: MART name: DAILY_SALES }"),
        job("3", "CATALOGUE", "+{ location: MART name: DIM_PRODUCT }"),
    ]
}

fn source(database: &str, table: &str) -> FullName {
    FullName { database: database.into(), schema: "RAW".into(), name: table.into() }
}

/// Loads the sources, then fills every other table by running its node's own SQL.
fn build(warehouse: &mut Warehouse, environment: &Environment, sources: &[(&str, rows::Rows)]) -> SqlResult<()> {
    environment.create_objects(warehouse)?;
    for (table, rows) in sources {
        warehouse.load(&source(&environment.nodes[0].database, table), rows)?;
    }
    for node in build_order(&environment.parents()).into_iter().map(|at| &environment.nodes[at]) {
        if !node.is_source() && !node.is_view() {
            let sql = NodeSql { environment, node, parameters: &Map::new() };
            warehouse.run(&sql.insert(&sql.select()), &Session::default())?;
        }
    }
    Ok(())
}

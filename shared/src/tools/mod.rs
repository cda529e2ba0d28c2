//! The tools, one to a file.

mod cancel_run;
mod compare_nodes;
mod create_pipeline_from_plan;
mod create_pipeline_from_sql;
mod create_workspace_node;
mod delete_node;
mod describe_table;
mod edit_node;
mod export_snapshot;
mod fetch_result;
mod get_environment_health;
mod get_job_details;
mod get_lineage;
mod get_node;
mod get_run_results;
mod histogram_diff;
mod investigate_failure;
mod list_environments;
mod list_runs;
mod plan_pipeline;
mod profile_diff;
mod propagate_column_change;
mod publish_report;
mod query;
mod query_diff;
pub mod registry;
mod retry_run;
mod review_nodes;
mod row_count_diff;
mod schema_diff;
mod search_nodes;
mod set_job;
mod set_node;
mod set_subgraph;
mod start_run;
mod submit_investigation;
mod top_k_diff;
mod validate_change;
mod value_diff;

pub use get_environment_health::DEFAULT_DAYS as DEFAULT_HEALTH_DAYS;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use self::registry::{Entry, IntoProduct};
use crate::{
    config::Toolset,
    context::Context,
    error::{ErrorKind, Result},
    writes::Change,
};

pub const FETCH_RESULT: &str = "fetch_result";

/// When a call stops holding its caller and goes on as a job.
#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    /// When the caller's wait runs out.
    Waits,
    /// As soon as its arguments are resolved.
    Submits,
    /// Never: it keeps to the wait itself.
    KeepsTime,
}

pub trait Tool: 'static {
    const NAME: &'static str;
    const TITLE: &'static str;
    /// The purpose comes first: some clients cut the rest.
    const DESCRIPTION: &'static str;
    const TOOLSET: Toolset;
    /// Whether every answer, a failed one too, is stored so that it can be cited.
    const STORED: bool = false;
    const PACE: Pace = Pace::Waits;

    type Args: DeserializeOwned + JsonSchema + Send;
    type Output: IntoProduct;

    fn call(cx: &Context, args: Self::Args) -> impl Future<Output = Result<Self::Output>> + Send;
}

/// A tool that changes something. It only works out the change: the registry previews it, has it confirmed, and
/// has the worker make it.
trait WriteTool: 'static {
    const NAME: &'static str;
    const TITLE: &'static str;
    const DESCRIPTION: &'static str;
    const TOOLSET: Toolset;

    type Args: DeserializeOwned + JsonSchema + Send;

    fn propose(cx: &Context, args: Self::Args) -> impl Future<Output = Result<impl Change + 'static>> + Send;
}

fn from_one_to(most: usize, argument: &str, given: usize) -> Result<usize> {
    match (1..=most).contains(&given) {
        true => Ok(given),
        false => Err(ErrorKind::BadInput.because(format!("`{argument}` may be from 1 to {most}."))),
    }
}

/// In the order in which an agent meets them.
static ALL: &[Entry] = &[
    Entry::of::<investigate_failure::InvestigateFailure>(),
    Entry::of::<submit_investigation::SubmitInvestigation>(),
    Entry::of::<get_environment_health::GetEnvironmentHealth>(),
    Entry::of::<list_environments::ListEnvironments>(),
    Entry::of::<list_runs::ListRuns>(),
    Entry::of::<get_job_details::GetJobDetails>(),
    Entry::of::<get_run_results::GetRunResults>(),
    Entry::of::<search_nodes::SearchNodes>(),
    Entry::of::<get_node::GetNode>(),
    Entry::of::<get_lineage::GetLineage>(),
    Entry::of::<plan_pipeline::PlanPipeline>(),
    Entry::of::<review_nodes::ReviewNodes>(),
    Entry::of::<export_snapshot::ExportSnapshot>(),
    Entry::of::<query::Query>(),
    Entry::of::<describe_table::DescribeTable>(),
    Entry::of::<compare_nodes::CompareNodes>(),
    Entry::of::<validate_change::ValidateChange>(),
    Entry::of::<row_count_diff::RowCountDiff>(),
    Entry::of::<schema_diff::SchemaDiff>(),
    Entry::of::<profile_diff::ProfileDiff>(),
    Entry::of::<value_diff::ValueDiff>(),
    Entry::of::<query_diff::QueryDiff>(),
    Entry::of::<top_k_diff::TopKDiff>(),
    Entry::of::<histogram_diff::HistogramDiff>(),
    Entry::of::<publish_report::PublishReport>(),
    Entry::write::<start_run::StartRun>(),
    Entry::write::<retry_run::RetryRun>(),
    Entry::write::<cancel_run::CancelRun>(),
    Entry::write::<edit_node::EditNode>(),
    Entry::write::<set_node::SetNode>(),
    Entry::write::<create_workspace_node::CreateWorkspaceNode>(),
    Entry::write::<delete_node::DeleteNode>(),
    Entry::write::<create_pipeline_from_plan::CreatePipelineFromPlan>(),
    Entry::write::<create_pipeline_from_sql::CreatePipelineFromSql>(),
    Entry::write::<propagate_column_change::PropagateColumnChange>(),
    Entry::write::<set_job::SetJob>(),
    Entry::write::<set_subgraph::SetSubgraph>(),
    Entry::of::<fetch_result::FetchResult>(),
];

//! Users, projects, environments and workspaces, with their nodes and jobs.

use axum::Json;
use axum::extract::Path;
use axum::response::IntoResponse;
use serde::Serialize;
use serde_json::{Value, json};

use super::query::{ListRules, Parameters};
use super::{ApiError, Reply, Sandbox};
use crate::World;
use crate::server::{ACCOUNT, lock};
use crate::world::{Environment, Node};

const RULES: ListRules =
    ListRules { default_limit: 100, max_limit: 500, orders: &["id"], directions: &["asc", "desc"] };

#[derive(Serialize)]
struct Page<'a, T> {
    data: Vec<T>,
    next: Option<&'a str>,
}

fn page<T: Serialize>(data: impl Iterator<Item = T>, next: Option<&String>) -> Reply {
    Ok(Json(Page { data: data.collect(), next: next.map(String::as_str) }).into_response())
}

fn find<'a>(world: &'a World, id: &str, is_workspace: bool) -> Result<&'a Environment, ApiError> {
    let found = world.environments.iter().find(|it| it.id == id && it.is_workspace == is_workspace);
    found.ok_or_else(|| ApiError::not_found(if is_workspace { "Workspace" } else { "Environment" }, id))
}

pub(super) async fn users(shared: Sandbox, parameters: Parameters) -> Reply {
    let paging = parameters.paging(&RULES)?;
    let ids: Vec<String> = (1..=lock(&shared.world).user_count).map(|number| format!("user-{number:05}")).collect();
    let (listed, last) = paging.page(ids.iter().map(|id| (id.as_str(), id)).collect(), paging.cursor);
    let user =
        |id| json!({ "id": id, "email": format!("{id}@sandbox.example"), "firstName": "Sandbox", "lastName": id });
    page(listed.into_iter().map(user), last)
}

fn describe_project(world: &World, parameters: &Parameters) -> Result<Value, ApiError> {
    let mut project = json!({ "id": world.project_id(), "name": world.project_name, "platformKind": "snowflake" });
    let with_jobs = parameters.flag("includeJobs")?;
    if parameters.flag("includeWorkspaces")? {
        let workspaces = world.environments.iter().filter(|it| it.is_workspace).map(|workspace| {
            let mut described = json!({ "id": workspace.id, "name": workspace.name });
            if with_jobs {
                described["jobs"] = json!(workspace.jobs);
            }
            described
        });
        project["workspaces"] = workspaces.collect();
    }
    Ok(project)
}

pub(super) async fn projects(shared: Sandbox, parameters: Parameters) -> Reply {
    Ok(Json(json!({ "data": [describe_project(&lock(&shared.world), &parameters)?] })).into_response())
}

pub(super) async fn project(shared: Sandbox, Path(id): Path<String>, parameters: Parameters) -> Reply {
    let world = lock(&shared.world);
    if id != world.project_id() {
        return Err(ApiError::not_found("Project", &id));
    }
    Ok(Json(describe_project(&world, &parameters)?).into_response())
}

fn describe(world: &World, environment: &Environment, detail: bool) -> Value {
    let running: Vec<_> = world.runs_in(environment).filter(|run| run.is_unfinished()).map(|run| run.id).collect();
    let mut described = json!({
        "id": environment.id, "name": environment.name, "status": world.status(environment),
        "createdAt": "2025-01-01T00:00:00.000Z", "project": world.project_id(),
    });
    if detail {
        described["description"] = "".into();
        described["connectionAccount"] = ACCOUNT.into();
        described["oauthEnabled"] = environment.has_oauth.into();
        described["runTimeParameters"] = json!(environment.parameters);
        described["currentMappings"] = json!(environment.mappings);
        described["currentlyRunningJobs"] = running.into();
        described["deployedCommit"] = environment.deployed_commit.as_str().into();
    }
    described
}

pub(super) async fn list(shared: Sandbox, parameters: Parameters) -> Reply {
    let (paging, detail) = (parameters.paging(&RULES)?, parameters.flag("detail")?);
    let world = lock(&shared.world);
    let is_in_project = parameters.get("project").is_none_or(|project| project == world.project_id());
    let environments = world.environments.iter().filter(|it| is_in_project && !it.is_workspace);
    let (listed, last) = paging.page(environments.map(|it| (it.id.as_str(), it)).collect(), paging.cursor);
    page(listed.into_iter().map(|environment| describe(&world, environment, detail)), last.map(|last| &last.id))
}

pub(super) async fn one(shared: Sandbox, Path(id): Path<String>) -> Reply {
    let world = lock(&shared.world);
    Ok(Json(describe(&world, find(&world, &id, false)?, true)).into_response())
}

pub(super) async fn nodes<const WORKSPACE: bool>(
    shared: Sandbox,
    Path(id): Path<String>,
    parameters: Parameters,
) -> Reply {
    let (paging, detail) = (parameters.paging(&RULES)?, parameters.flag("detail")?);
    let world = lock(&shared.world);
    let environment = find(&world, &id, WORKSPACE)?;
    let keyed = environment.by_id.iter().map(|(id, &at)| (id.as_str(), &*environment.nodes[at]));
    let (listed, last) = paging.page(keyed.collect(), paging.cursor);
    let (listed, next) = (listed.into_iter(), last.map(|last| &last.id));
    if detail { page(listed.map(|node| &node.json), next) } else { page(listed.map(summarise), next) }
}

fn summarise(node: &Node) -> Value {
    json!({
        "id": node.id, "name": node.name, "nodeType": node.node_type,
        "locationName": node.location_name, "database": node.database, "schema": node.schema,
    })
}

pub(super) async fn node<const WORKSPACE: bool>(shared: Sandbox, Path((id, node)): Path<(String, String)>) -> Reply {
    let world = lock(&shared.world);
    let found = find(&world, &id, WORKSPACE)?.node(&node).ok_or_else(|| ApiError::not_found("Node", &node))?;
    Ok(Json(&found.json).into_response())
}

pub(super) async fn job<const WORKSPACE: bool>(shared: Sandbox, Path((id, job)): Path<(String, String)>) -> Reply {
    let world = lock(&shared.world);
    let found = find(&world, &id, WORKSPACE)?.jobs.iter().find(|it| it.id == job);
    Ok(Json(found.ok_or_else(|| ApiError::not_found("Job", &job))?).into_response())
}

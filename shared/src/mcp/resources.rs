//! Stored results, plans and node types as MCP resources. The first two are not listed: knowing an id is what opens one.

use std::{collections::HashMap, sync::Arc};

use rmcp::{
    ErrorData,
    model::{CacheScope, ReadResourceResult, Resource, ResourceContents, ResourceTemplate},
};
use serde_json::{Value, json};

use super::{server::protocol_error, tasks::fetch};
use crate::{
    authoring::plan::{self, node_types},
    coalesce::Listing,
    config::{Settings, Toolset},
    context::{Context, Origin, Services},
    error::{Error, ErrorKind, Gaps, Result},
    lineage::Graph,
    scope::Scope,
    tools::registry::fields,
};

const RESULTS: &str = "plumbline://results/";
const PLANS: &str = "plumbline://plans/";
const NODE_TYPES: &str = "plumbline://node-types";
const JSON: &str = "application/json";

type Parameters = HashMap<String, String>;

pub fn list(settings: &Settings) -> Vec<Resource> {
    let node_types = Resource::new(NODE_TYPES, "node-types")
        .with_title("Node types")
        .with_description("The node types that a plan can use, in the default environment or the git project.")
        .with_mime_type(JSON);
    Vec::from_iter(settings.offers(Toolset::Nodes).then_some(node_types))
}

pub fn templates(settings: &Settings) -> Vec<ResourceTemplate> {
    let template = |uri: String, name: &str, title: &str, description: &str| {
        ResourceTemplate::new(uri, name).with_title(title).with_description(description).with_mime_type(JSON)
    };
    let mut templates = vec![template(
        format!("{RESULTS}{{result_id}}"),
        "result",
        "A stored result",
        "A diagnosis, query or other stored answer. Add ?offset=N for a later page.",
    )];
    if settings.offers(Toolset::Nodes) {
        templates.push(template(
            format!("{PLANS}{{plan_id}}"),
            "plan",
            "A pipeline's plan",
            "Every node of a plan in full, by the result_id of plan_pipeline.",
        ));
        templates.push(template(
            format!("{NODE_TYPES}{{?workspace,environment}}"),
            "node-types-of",
            "Node types of a workspace or environment",
            "Each type that a plan can use there, with its use, options and system columns.",
        ));
    }
    templates
}

pub async fn read(services: &Arc<Services>, origin: Origin, uri: &str) -> Result<ReadResourceResult, ErrorData> {
    let (path, query) = uri.split_once('?').unwrap_or((uri, ""));
    let parameters = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
    // Boxed, or their size would be on the stack of every request.
    let contents = match path.strip_prefix(RESULTS) {
        Some(id) => Box::pin(result(services, origin, id, parameters)).await,
        None => {
            Box::pin(of_planning(services, origin, path, parameters)).await.map(|value| vec![(JSON, value.to_string())])
        }
    };
    match contents {
        Ok(contents) => {
            let contents =
                contents.into_iter().map(|(kind, text)| ResourceContents::text(text, uri).with_mime_type(kind));
            Ok(ReadResourceResult::new(contents.collect()).with_ttl_ms(0).with_cache_scope(CacheScope::Private))
        }
        Err(error) if matches!(error.kind, ErrorKind::NotFound | ErrorKind::BadInput) => {
            Err(ErrorData::resource_not_found(error.message, Some(json!({"uri": uri}))))
        }
        Err(error) => Err(protocol_error(error)),
    }
}

async fn result(
    services: &Arc<Services>,
    origin: Origin,
    id: &str,
    parameters: Parameters,
) -> Result<Vec<(&'static str, String)>> {
    let window = ["offset", "path"].into_iter().filter_map(|name| Some((name, parameters.get(name)?.as_str())));
    let answer = fetch(services, origin, id, fields(window)).await?;
    Ok(vec![(JSON, Value::Object(answer.fields).to_string()), ("text/markdown", answer.text)])
}

async fn of_planning(services: &Arc<Services>, origin: Origin, path: &str, parameters: Parameters) -> Result<Value> {
    let cx = Context::for_call(services, origin).await?;
    match (cx.settings.offers(Toolset::Nodes), path.strip_prefix(PLANS)) {
        (true, Some(id)) => serde_json::to_value(cx.in_time(plan::stored(&cx, id)).await?).map_err(Error::internal),
        // A resource cannot go on as a job.
        (true, None) if path == NODE_TYPES => {
            tokio::time::timeout_at(cx.reply_by, types_of(&cx, &parameters)).await.unwrap_or_else(|_| {
                Err(ErrorKind::OutOfTime.because(
                    "Coalesce did not list the nodes in time. Call search_nodes there, which waits for them, and then read this again.",
                ))
            })
        }
        _ => Err(ErrorKind::NotFound.because("There is no such resource. resources/templates/list has their forms.")),
    }
}

async fn types_of(cx: &Context, parameters: &Parameters) -> Result<Value> {
    let given = |name: &str| parameters.get(name).map(String::as_str).filter(|value| !value.is_empty());
    let (environment, workspace, mut not_checked) = (given("environment"), given("workspace"), Gaps::default());
    let (scope, graph) = match Scope::resolve(cx, environment, workspace, false).await {
        Ok(scope) => (Some(scope.name()), scope.graph(cx).await?),
        // It is listed, so it must open even where there is no account or no default environment.
        Err(error)
            if environment.or(workspace).is_none()
                && matches!(error.kind, ErrorKind::NotConfigured | ErrorKind::BadInput) =>
        {
            not_checked.add("The types that nodes have", error);
            (None, Arc::new(Graph::new(Listing { items: Vec::new(), gaps: Gaps::default() })))
        }
        Err(error) => return Err(error),
    };
    let (types, unread) = node_types::known(cx, &graph).await;
    not_checked.append(unread);
    Ok(json!({"read": scope, "node_types": types, "not_checked": not_checked}))
}

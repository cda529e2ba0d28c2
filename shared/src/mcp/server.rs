//! MCP's methods, over the registry.

use std::sync::Arc;

use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, CancelTaskParams, ContentBlock,
        GetPromptRequestParams, GetPromptResponse, GetTaskParams, GetTaskResult, Implementation, ListPromptsResult,
        ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
        ProgressNotificationParam, ReadResourceRequestParams, ReadResourceResponse, ServerCapabilities, ServerConfig,
        Tool, ToolAnnotations,
    },
    service::RequestContext,
};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{asking, prompts, resources, tasks};
use crate::{
    config::Caller,
    context::{Origin, Services},
    error::{Error, ErrorKind},
    tools::{
        FETCH_RESULT,
        registry::{self, Answer, Entry},
    },
};

const LIST_LIFETIME_MS: u64 = 300_000;

/// What the HTTP layer found out about a request.
#[derive(Clone)]
pub(super) struct Admitted {
    pub caller: Caller,
    pub request_id: String,
    pub arrived: Instant,
    /// Progress would turn a JSON reply into a stream.
    pub streams: bool,
    /// Fired once the request is past the protocol's checks.
    pub tool_started: CancellationToken,
    pub address: Option<url::Url>,
}

#[derive(Clone)]
pub struct Server {
    services: Arc<Services>,
    runs_tools: bool,
}

impl Server {
    pub fn new(services: Arc<Services>) -> Self {
        Self { services, runs_tools: true }
    }

    pub(super) fn lists_only(services: Arc<Services>) -> Self {
        Self { services, runs_tools: false }
    }

    /// The origin of a request that runs a tool or reads the store.
    fn origin(&self, context: &RequestContext<RoleServer>) -> Result<Origin, ErrorData> {
        if !self.runs_tools {
            return Err(ErrorData::invalid_request(
                "This function only lists. Send the request to the server's public address.",
                None,
            ));
        }
        let origin = match admitted(context) {
            Some(admitted) => Origin {
                request_id: admitted.request_id.clone(),
                arrived: Some(admitted.arrived),
                address: admitted.address.clone(),
                ..Origin::new(admitted.caller.clone())
            },
            // Only stdio has no HTTP request, and there the caller is whoever started the process.
            None => Origin::new(Caller::local()),
        };
        Ok(Origin { cancelled: context.ct.clone(), ..origin })
    }

    /// Progress may only grow, so only a request's first call reports it.
    async fn call(
        &self,
        request: &CallToolRequestParams,
        mut origin: Origin,
        context: &RequestContext<RoleServer>,
        is_first: bool,
    ) -> crate::error::Result<Answer> {
        let reports = is_first && admitted(context).is_none_or(|admitted| admitted.streams);
        let token = context.meta.get_progress_token().filter(|_| reports);
        let (sender, mut steps) = tokio::sync::mpsc::unbounded_channel();
        origin.progress = token.is_some().then_some(sender);
        let report = async {
            let Some(token) = token else { return };
            let (mut step, mut count) = (Some("Started".to_owned()), 0.0);
            while let Some(message) = step {
                context
                    .peer
                    .notify_progress(ProgressNotificationParam::new(token.clone(), count).with_message(message))
                    .await
                    .ok();
                (step, count) = (steps.recv().await, count + 1.0);
            }
        };
        let arguments = request.arguments.clone().unwrap_or_default();
        tokio::join!(registry::call(&self.services, origin, &request.name, arguments), report).0
    }
}

pub(super) fn protocol_error(error: Error) -> ErrorData {
    match error.kind {
        ErrorKind::BadInput | ErrorKind::NotFound | ErrorKind::AccessDenied => {
            ErrorData::invalid_params(error.message, None)
        }
        _ => ErrorData::internal_error(error.message, None),
    }
}

fn admitted(context: &RequestContext<RoleServer>) -> Option<&Admitted> {
    context.extensions.get::<http::request::Parts>()?.extensions.get()
}

pub(super) fn tool_result(answer: crate::error::Result<Answer>) -> CallToolResult {
    match answer {
        Ok(answer) => {
            let mut result = CallToolResult::success(vec![ContentBlock::text(answer.text)]);
            result.structured_content = Some(answer.fields.into());
            result
        }
        Err(error) => CallToolResult::error(vec![ContentBlock::text(error.message)]),
    }
}

fn listing(entry: &Entry) -> Tool {
    let hints = ToolAnnotations::new().read_only(!entry.writes()).open_world(false);
    // The hint means nothing on a read, and every byte of the list is context.
    let hints = if entry.writes() { hints.destructive(true) } else { hints };
    Tool::new(entry.name, entry.description, (entry.schema)()).with_title(entry.title).with_annotations(hints)
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder().enable_tools().enable_prompts().enable_resources().enable_tasks().build(),
        )
        .with_server_info(Implementation::new("plumbline", env!("CARGO_PKG_VERSION")).with_title("Plumbline"))
        .with_instructions(prompts::INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let settings = self.services.settings.current().await.map_err(protocol_error)?;
        let caller = admitted(&context).map_or_else(Caller::local, |admitted| admitted.caller.clone());
        let tools = registry::offered(&settings, &caller).map(listing).collect();
        Ok(ListToolsResult::with_all_items(tools).with_ttl_ms(LIST_LIFETIME_MS).with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let mut origin = self.origin(&context)?;
        if let Some(admitted) = admitted(&context) {
            admitted.tool_started.cancel();
        }
        origin.consent = asking::consent(&request, &context, admitted(&context).is_none());
        let mut answer = self.call(&request, origin.clone(), &context, true).await;
        if let Ok(Answer { question: Some(token), text, .. }) = &answer {
            if asking::asks_by_reply(&context) {
                return asking::by_reply(text, token.clone()).map(Into::into);
            }
            origin.consent = asking::by_request(&context, text, token.clone()).await?;
            answer = self.call(&request, origin, &context, false).await;
        }
        // A caller of fetch_result already has the job in hand.
        let takes_tasks =
            request.name != FETCH_RESULT && context.client_capabilities().is_some_and(|client| client.supports_tasks());
        Ok(match answer.as_ref().ok().and_then(|answer| answer.running.as_ref()).filter(|_| takes_tasks) {
            Some(id) => CallToolResponse::Task(tasks::created(&self.services, id).await?),
            None => tool_result(answer).into(),
        })
    }

    async fn get_task(
        &self,
        request: GetTaskParams,
        context: RequestContext<RoleServer>,
    ) -> Result<GetTaskResult, ErrorData> {
        tasks::get(&self.services, self.origin(&context)?, &request.task_id).await
    }

    async fn cancel_task(
        &self,
        request: CancelTaskParams,
        context: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        tasks::cancel(&self.services, self.origin(&context)?, &request.task_id).await
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        let settings = self.services.settings.current().await.map_err(protocol_error)?;
        Ok(ListResourceTemplatesResult::with_all_items(resources::templates(&settings)).with_ttl_ms(LIST_LIFETIME_MS))
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        let settings = self.services.settings.current().await.map_err(protocol_error)?;
        Ok(ListResourcesResult::with_all_items(resources::list(&settings)).with_ttl_ms(LIST_LIFETIME_MS))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        resources::read(&self.services, self.origin(&context)?, &request.uri).await.map(Into::into)
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        Ok(ListPromptsResult::with_all_items(prompts::list()).with_ttl_ms(LIST_LIFETIME_MS))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        let prompt = prompts::get(&request.name, request.arguments.unwrap_or_default());
        prompt
            .map(Into::into)
            .ok_or_else(|| ErrorData::invalid_params("There is no such prompt. prompts/list names them.", None))
    }
}

//! The HTTP endpoint that the functions and `serve` share.

use std::sync::Arc;

use http::{
    HeaderValue, Method, Request, StatusCode,
    header::{ACCEPT, CACHE_CONTROL},
    request::Parts,
};
use http_body_util::{BodyExt, Full};
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
};
use serde_json::json;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    Server, address,
    admission::{self, Refused, refuse},
    cors,
    reply::{self, Reply, no_content, refusal},
    request::{RequestBody, accepts_sse, method_of, read, without_null_arguments},
    server::Admitted,
    stream::{self, KEEP_ALIVE},
    well_known,
};
use crate::{context::Services, pages, store::ResultId};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    /// Discovery and lists; it runs no tool.
    Lists,
    /// Every method, as one JSON reply.
    Buffered,
    /// A `tools/call` as live SSE for a caller that accepts it; the rest as JSON.
    Streamed,
}

pub struct Endpoint {
    services: Arc<Services>,
    role: Role,
    loopback_only: bool,
    json: StreamableHttpService<Server, NeverSessionManager>,
    sse: StreamableHttpService<Server, NeverSessionManager>,
}

/// What the log says about a request that is not a tool call.
#[derive(Default)]
struct Seen {
    caller: Option<String>,
    method: Option<&'static str>,
}

impl Endpoint {
    pub fn new(services: Arc<Services>, role: Role, loopback_only: bool) -> Self {
        let server =
            if role == Role::Lists { Server::lists_only(services.clone()) } else { Server::new(services.clone()) };
        let transport = |as_json| {
            // `route` checks Host and Origin against settings that can be reloaded.
            let config = StreamableHttpServerConfig::default().disable_allowed_hosts().disable_allowed_origins();
            let config = config
                .with_legacy_session_mode(false)
                .with_json_response(as_json)
                .with_sse_keep_alive(Some(KEEP_ALIVE));
            let server = server.clone();
            StreamableHttpService::new(move || Ok(server.clone()), Arc::default(), config)
        };
        Self { json: transport(true), sse: transport(false), services, role, loopback_only }
    }

    pub async fn handle(&self, request: Request<impl RequestBody>, request_id: Option<String>) -> Reply {
        let (started, mut seen) = (Instant::now(), Seen::default());
        let request_id = request_id.unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        let mut reply = self.route(request, &request_id, &mut seen).await.unwrap_or_else(refusal);
        // The registry logs a tool call, when it ends.
        if seen.method != Some("tools/call") || !reply.status().is_success() {
            let (status, duration_ms) = (reply.status(), started.elapsed().as_micros() as f64 / 1000.0);
            let outcome = if status.is_success() || status.is_redirection() { "ok" } else { "refused" };
            tracing::info!(
                request_id,
                caller = seen.caller,
                method = seen.method,
                status = status.as_u16(),
                duration_ms,
                outcome,
                "request"
            );
        }
        let headers = reply.headers_mut();
        headers.extend(
            HeaderValue::from_str(&request_id).ok().map(|id| (http::HeaderName::from_static("x-request-id"), id)),
        );
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache, no-store, no-transform"));
        headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
        reply
    }

    async fn route(
        &self,
        request: Request<impl RequestBody>,
        request_id: &str,
        seen: &mut Seen,
    ) -> Result<Reply, Refused> {
        let (arrived, (parts, body)) = (Instant::now(), request.into_parts());
        admission::check_edge(&self.services.settings, &parts.headers).await?;
        let path = parts.uri.path().trim_end_matches('/');
        let is_read = matches!(parts.method, Method::GET | Method::HEAD);
        // Before the Host is checked, since a probe may name any.
        if is_read && path == "/health" {
            return Ok(reply::json(StatusCode::OK, &json!({"status": "ok"})));
        }
        let settings = admission::settings(&self.services.settings).await?;
        admission::check_host(&settings, &parts.headers, self.loopback_only)?;
        if (is_read || parts.method == Method::POST) && path.starts_with(ResultId::PAGES) && self.role != Role::Lists {
            return self.page(&parts, &read(body).await?, seen).await;
        }
        admission::check_origin(&settings, &parts.headers)?;
        let granted = cors::grant(&parts);
        let reply = match path {
            _ if cors::is_preflight(&parts) => Ok(no_content()),
            "" | "/mcp" | "/mcp/stream" if parts.method == Method::POST => {
                self.message(parts, body, arrived, request_id, seen).await
            }
            // Any other status sends some clients into a loop, or back to the old SSE transport.
            "" | "/mcp" | "/mcp/stream" => {
                Err(refuse(StatusCode::METHOD_NOT_ALLOWED, "This server keeps no session or stream open. Use POST."))
            }
            _ if is_read && path.starts_with(well_known::FOLDER) => {
                let address = address::of(&parts.headers);
                let document = well_known::document(&self.services.issuer, &settings, address.as_ref(), path).await;
                document.map(|document| reply::json(StatusCode::OK, &document))
            }
            _ => Err(refuse(StatusCode::NOT_FOUND, "Nothing is here. The MCP endpoint is /mcp.")),
        };
        let mut reply = reply.unwrap_or_else(refusal);
        reply.headers_mut().extend(granted);
        Ok(reply)
    }

    async fn message(
        &self,
        mut parts: Parts,
        body: impl RequestBody,
        arrived: Instant,
        request_id: &str,
        seen: &mut Seen,
    ) -> Result<Reply, Refused> {
        let caller = admission::identify(&self.services, &parts).await?;
        seen.caller = Some(caller.name.clone());
        let body = without_null_arguments(read(body).await?);
        seen.method = method_of(&body);
        let streams = self.role == Role::Streamed && accepts_sse(&parts.headers) && seen.method == Some("tools/call");
        // rmcp refuses a caller that does not accept both.
        parts.headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        let tool_started = CancellationToken::new();
        let (request_id, address) = (request_id.to_owned(), address::of(&parts.headers));
        parts.extensions.insert(Admitted {
            caller,
            request_id,
            arrived,
            streams,
            address,
            tool_started: tool_started.clone(),
        });
        let (transport, request) =
            (if streams { &self.sse } else { &self.json }.clone(), Request::from_parts(parts, Full::new(body)));
        let reply = async move { transport.handle(request).await.map(BodyExt::boxed_unsync) };
        Ok(if streams { stream::open(reply, tool_started).await } else { reply.await })
    }

    async fn page(&self, request: &Parts, body: &[u8], seen: &mut Seen) -> Result<Reply, Refused> {
        let bearer = match admission::identify(&self.services, request).await {
            Err(unchecked) if unchecked.status.is_server_error() => return Err(unchecked),
            caller => caller.ok(),
        };
        let address = address::of(&request.headers);
        let visit = pages::Visit { request, body, address, bearer };
        let (reply, visitor) = pages::serve(&self.services, visit).await;
        (seen.caller, seen.method) = (visitor, Some("page"));
        Ok(reply.map(reply::whole))
    }
}

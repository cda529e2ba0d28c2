//! A deployed server, as a client meets it: the 401, the 202, the stream, and the accounts behind it.

mod accounts;
mod caller;
mod stranger;

use std::time::Duration;

use reqwest::Response;
use serde_json::json;
use shared::{
    doctor::{Check, Report},
    upstream::root_cause,
};
use url::Url;

use crate::check_stream::Target;

/// The MCP endpoint, from an address with or without its scheme and path.
pub fn completed(typed: &str) -> String {
    let typed = typed.trim().trim_matches(['"', '\'']);
    let is_local = typed.starts_with("127.") || typed.split([':', '/']).next() == Some("localhost");
    let scheme = if typed.contains("://") {
        ""
    } else if is_local {
        "http://"
    } else {
        "https://"
    };
    let address = typed.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/');
    format!("{scheme}{}/mcp", address.trim_end_matches("/mcp/stream").trim_end_matches("/mcp"))
}

pub async fn examine(target: &Target, limit: Duration) -> anyhow::Result<Report> {
    let server = Server { http: target.http_client()?, url: target.url.clone(), limit };
    let (stranger, caller) = tokio::join!(server.as_stranger(), server.as_caller(target));
    Ok(Report::of(stranger.into_iter().chain(caller?)))
}

struct Server {
    http: reqwest::Client,
    url: Url,
    limit: Duration,
}

impl Server {
    /// `routed` adds the header by which the front door chooses a function.
    async fn post(&self, path: &str, method: &str, routed: bool, token: Option<&str>) -> reqwest::Result<Response> {
        let mut message = json!({"jsonrpc": "2.0", "method": method});
        if !method.starts_with("notifications/") {
            message["id"] = 1.into();
        }
        let mut request = self.http.post(format!("{}{path}", self.url)).json(&message).timeout(self.limit);
        request = request.header("accept", "application/json, text/event-stream");
        if routed {
            request = request.header("mcp-method", method);
        }
        if let Some(token) = token {
            request = request.bearer_auth(token);
        }
        request.send().await
    }

    fn unanswered(&self, name: &'static str, error: reqwest::Error) -> Check {
        let (host, is_late) = (self.url.authority(), error.is_timeout());
        match root_cause(&error.without_url()) {
            _ if is_late => {
                Check::not_checked(name, format!("{host} gave no answer within {} s.", self.limit.as_secs_f64()))
            }
            cause => Check::fault(
                name,
                format!("{host} cannot be reached ({cause})."),
                "Check the address, its certificate and any HTTPS_PROXY.",
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_completed_to_the_endpoint() {
        for typed in
            ["a.example", " https://a.example/\r", "https://a.example/mcp/", "'https://a.example/mcp/stream?key=k'"]
        {
            assert_eq!(completed(typed), "https://a.example/mcp");
        }
        assert_eq!(completed("localhost:8787"), "http://localhost:8787/mcp");
    }
}

//! The SQL API's requests.

use std::time::Duration;

use http::{Method, StatusCode};
use secrecy::ExposeSecret;
use tokio::time::Instant;

use super::{
    LONGEST_STATEMENT, Snowflake,
    execution::Execution,
    wire::{Binding, Parameters, Submission},
};
use crate::{
    config::{Settings, SignIn},
    error::Result,
    upstream::{self, Lane, Reader, Reply},
};

pub const SERVICE: &str = "Snowflake";
const STATEMENTS: &str = "api/v2/statements";
/// Snowflake's own timeout is the backstop for a cancel that never arrives.
pub const TIMEOUT_MARGIN: Duration = Duration::from_secs(3);

pub enum Call<'a> {
    Submit { execution: &'a Execution, request_id: &'a str, again: bool },
    Poll { handle: &'a str, is_slow: bool },
    Partition { handle: &'a str, index: usize },
    Cancel { handle: &'a str },
}

impl Snowflake {
    /// Whether the statement is known to have stopped. A 422 means that it had already.
    pub(super) async fn cancel(&self, handle: &str) -> bool {
        let stopped = self
            .send(Call::Cancel { handle })
            .await
            .is_ok_and(|reply| reply.status.is_success() || reply.status == 422);
        if !stopped {
            tracing::warn!(query_id = handle, "a statement was not cancelled");
        }
        stopped
    }

    pub(super) async fn send(&self, call: Call<'_>) -> Result<Reply> {
        self.send_to(&mut (), call).await
    }

    /// Sends with backoff, and once more if a 401 turns out to follow a rotated secret.
    pub(super) async fn send_to(&self, reader: &mut dyn Reader, call: Call<'_>) -> Result<Reply> {
        let settings = self.settings.current().await?;
        let service = match call {
            // It has its turn already.
            Call::Submit { .. } => SERVICE.into(),
            Call::Poll { is_slow: true, .. } => self.pools.lane(SERVICE, Lane::Poll),
            Call::Poll { .. } | Call::Partition { .. } => self.pools.lane(SERVICE, Lane::Rows),
            Call::Cancel { .. } => self.pools.lane(SERVICE, Lane::Cancel),
        };
        let reply =
            upstream::send_patiently_to(reader, service.clone(), |repeat| self.request(&settings, &call, repeat))
                .await?;
        if reply.status == StatusCode::UNAUTHORIZED
            && let Some(newer) = self.settings.newer_than(&settings).await
        {
            return upstream::send_patiently_to(reader, service, |repeat| self.request(&newer, &call, repeat)).await;
        }
        Ok(reply)
    }

    fn request(&self, settings: &Settings, call: &Call, repeat: bool) -> Result<reqwest::RequestBuilder> {
        let account = settings.snowflake()?;
        let (method, path) = match call {
            // With the same request id, `retry` keeps Snowflake from running the statement twice.
            Call::Submit { request_id, again, .. } => (
                Method::POST,
                format!("?requestId={request_id}&async=true{}", if repeat || *again { "&retry=true" } else { "" }),
            ),
            Call::Poll { handle, .. } => (Method::GET, format!("/{handle}")),
            Call::Partition { handle, index } => (Method::GET, format!("/{handle}?partition={index}")),
            Call::Cancel { handle } => (Method::POST, format!("/{handle}/cancel")),
        };
        let request =
            self.pools.client_for(&account.base)?.request(method, format!("{}{STATEMENTS}{path}", account.base));
        let request = request.header(http::header::CONTENT_TYPE, "application/json").timeout(Duration::from_secs(60));
        let request = match &account.sign_in {
            SignIn::Token(token) => request.bearer_auth(token.expose_secret()),
            SignIn::KeyPair(user) => request
                .bearer_auth(user.sign()?.expose_secret())
                .header("X-Snowflake-Authorization-Token-Type", "KEYPAIR_JWT"),
        };
        Ok(match call {
            Call::Submit { execution, .. } => request.json(&Submission {
                statement: execution.statement.sql(),
                timeout: (self.deadline.saturating_duration_since(Instant::now()) + TIMEOUT_MARGIN)
                    .min(LONGEST_STATEMENT)
                    .as_secs(),
                database: execution.namespace.database.as_deref(),
                schema: execution.namespace.schema.as_deref(),
                warehouse: account.warehouse.as_deref(),
                role: account.role.as_deref(),
                bindings: (1..).zip(execution.statement.values().iter().map(|value| Binding::Text(value))).collect(),
                parameters: Parameters {
                    multi_statement_count: "1",
                    // One more than is wanted shows whether rows were cut.
                    rows_per_resultset: execution.max_rows + 1,
                    query_tag: format!("plumbline:{}", self.journal.result_id),
                },
            }),
            Call::Cancel { .. } => request.body("{}"),
            _ => request,
        })
    }
}

//! HTTP plumbing that the Coalesce and Snowflake clients share.

mod pools;

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use bytes::Bytes;
use http::{StatusCode, header::RETRY_AFTER};
pub use pools::{Lane, Pools, Service};
use reqwest::RequestBuilder;
use url::Url;

use crate::error::{Error, ErrorKind, Result};

pub const MAX_REPLY_BYTES: usize = 256 << 20;
/// Only a short reason is ever read from a refusal.
const MAX_REFUSAL_BYTES: usize = 1 << 20;
/// A longer `Retry-After` is passed to the caller rather than slept through.
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
/// A shorter one could be a part of any word.
const SHORTEST_TOKEN: usize = 8;

pub struct Reply {
    pub status: StatusCode,
    pub retry_after: Option<Duration>,
    pub body: Bytes,
}

impl Reply {
    pub fn is_transient(&self) -> bool {
        matches!(self.status.as_u16(), 429 | 500 | 502 | 503 | 504)
    }

    /// What came instead of JSON, if the body is plainly not JSON.
    pub fn not_json(&self) -> Option<&'static str> {
        match self.body.trim_ascii_start().first() {
            None => Some("an empty body"),
            Some(b'<') => Some("a web page"),
            Some(b'{' | b'[') => None,
            Some(_) => Some("text that is not JSON"),
        }
    }
}

/// Reads a successful reply as it arrives. It is given the body so far, and removes what it is done with.
pub trait Reader: Send {
    /// A new reply begins, so whatever came of an earlier try is void.
    fn restart(&mut self) {}

    fn consume(&mut self, _body: &mut Vec<u8>) {}

    /// Whether the rest of the reply is not wanted.
    fn has_enough(&self) -> bool {
        false
    }
}

/// Leaves the body whole.
impl Reader for () {}

/// Sends the request once. A connection fault is `Unavailable`, and the request may have arrived.
pub async fn send(service: impl Into<Service>, request: RequestBuilder) -> Result<Reply> {
    Box::pin(send_to(&mut (), &service.into(), request)).await
}

async fn send_to(reader: &mut dyn Reader, to: &Service, request: RequestBuilder) -> Result<Reply> {
    let service = to.name;
    let broken = |error: reqwest::Error| {
        let host = error.url().and_then(Url::host_str).map(|host| format!(" at {host}")).unwrap_or_default();
        ErrorKind::Unavailable.because(format!(
            "The connection to {service}{host} failed ({}). Try again; if it lasts, check the address and the network.",
            root_cause(&error)
        ))
    };
    let too_large = || {
        ErrorKind::TooLarge
            .because(format!("A reply from {service} is over the limit of {} MB. Ask for less.", MAX_REPLY_BYTES >> 20))
    };
    let (client, request) = request.header(http::header::ACCEPT, "application/json").build_split();
    let request = request.map_err(broken)?;
    let credential = request.headers().get(http::header::AUTHORIZATION).cloned();
    let (response, _turn) = to.execute(client, request).await?;
    let mut response = response.map_err(broken)?;
    let expected = usize::try_from(response.content_length().unwrap_or(0)).unwrap_or(usize::MAX);
    let is_refusal = !response.status().is_success();
    if expected > MAX_REPLY_BYTES && !is_refusal {
        return Err(too_large());
    }
    let (mut body, mut received) = (Vec::new(), 0);
    reader.restart();
    while !(if is_refusal { received > MAX_REFUSAL_BYTES } else { reader.has_enough() })
        && let Some(chunk) = response.chunk().await.map_err(broken)?
    {
        received += chunk.len();
        if received > MAX_REPLY_BYTES {
            return Err(too_large());
        }
        body.extend_from_slice(&chunk);
        if !is_refusal {
            reader.consume(&mut body);
        }
    }
    // An error page may quote the request, and errors are passed on to callers.
    if let Some((_, token)) = credential.as_ref().and_then(|header| header.to_str().ok()?.split_once(' '))
        && is_refusal
        && token.len() >= SHORTEST_TOKEN
    {
        body = String::from_utf8_lossy(&body).replace(token, "[redacted]").into_bytes();
    }
    let retry_after = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.trim().parse().ok());
    Ok(Reply { status: response.status(), retry_after: retry_after.map(Duration::from_secs), body: body.into() })
}

/// Sends a request that is safe to repeat, backing off on 429, 5xx and connection faults.
/// `build` is told whether this is a repeat.
pub async fn send_patiently(
    service: impl Into<Service>,
    build: impl Fn(bool) -> Result<RequestBuilder>,
) -> Result<Reply> {
    send_patiently_to(&mut (), service, build).await
}

pub async fn send_patiently_to(
    reader: &mut dyn Reader,
    service: impl Into<Service>,
    build: impl Fn(bool) -> Result<RequestBuilder>,
) -> Result<Reply> {
    let mut pauses =
        ExponentialBuilder::new().with_min_delay(Duration::from_millis(100)).with_max_times(4).with_jitter().build();
    let (service, mut repeat) = (service.into(), false);
    loop {
        // Boxed, since every future that waits on an upstream would otherwise hold this one.
        let outcome = Box::pin(send_to(reader, &service, build(repeat)?)).await;
        let asked = match &outcome {
            Ok(reply) if reply.is_transient() => reply.retry_after,
            Err(error) if error.kind == ErrorKind::Unavailable => None,
            _ => return outcome,
        };
        match pauses.next().map(|pause| pause.max(asked.unwrap_or_default())) {
            Some(pause) if pause <= LONGEST_PAUSE => tokio::time::sleep(pause).await,
            _ => return outcome,
        }
        repeat = true;
    }
}

/// The error for a 429 or 5xx that outlasted the retries.
pub fn still_failing(service: &str, reply: &Reply) -> Error {
    let when = reply.retry_after.map_or("in a minute".to_owned(), |wait| format!("in {} seconds", wait.as_secs()));
    let what = if reply.status == StatusCode::TOO_MANY_REQUESTS { "is limiting requests" } else { "is failing" };
    ErrorKind::Unavailable
        .because(format!("{service} {what} (HTTP {}). Repeat this call {when}.", reply.status.as_u16()))
}

/// Why a body did not parse, without quoting it: serde's own message can hold a value.
pub fn parse_fault(error: &serde_json::Error) -> String {
    let text = error.to_string();
    match error.classify() {
        serde_json::error::Category::Data if text.starts_with("missing field") => text,
        serde_json::error::Category::Data => format!("a value of an unexpected type at byte {}", error.column()),
        _ => "incomplete or broken JSON".to_owned(),
    }
}

pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

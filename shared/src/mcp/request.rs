//! What must be read from a request before rmcp has it.

use bytes::Bytes;
use http::{HeaderMap, StatusCode, header::ACCEPT};
use http_body::Body;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::Deserialize;
use serde_json::json;

use super::admission::{Refused, refuse};

const MAX_REQUEST_BYTES: usize = 1 << 20;

pub trait RequestBody: Body<Error: Into<Box<dyn std::error::Error + Send + Sync>>> {}

impl<B: Body<Error: Into<Box<dyn std::error::Error + Send + Sync>>>> RequestBody for B {}

pub async fn read(body: impl RequestBody) -> Result<Bytes, Refused> {
    match Limited::new(body, MAX_REQUEST_BYTES).collect().await {
        Ok(body) => Ok(body.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => {
            Err(refuse(StatusCode::PAYLOAD_TOO_LARGE, "A request may be 1 MB at most."))
        }
        Err(_) => Err(refuse(StatusCode::BAD_REQUEST, "The request's body broke off.")),
    }
}

/// Go's clients write no arguments as null, which rmcp refuses.
pub fn without_null_arguments(body: Bytes) -> Bytes {
    // A call with no arguments is short.
    let message = (body.len() < 2048).then(|| serde_json::from_slice::<serde_json::Value>(&body).ok()).flatten();
    let Some(mut message) =
        message.filter(|message| message["params"].get("arguments").is_some_and(serde_json::Value::is_null))
    else {
        return body;
    };
    message["params"]["arguments"] = json!({});
    message.to_string().into()
}

pub fn accepts_sse(headers: &HeaderMap) -> bool {
    let accepts = headers.get_all(ACCEPT).iter().filter_map(|accept| accept.to_str().ok());
    accepts.flat_map(|accept| accept.split(',')).any(is_sse)
}

fn is_sse(media_range: &str) -> bool {
    let mut parts = media_range.split(';').map(str::trim);
    let is_declined = |parameter: &str| parameter.strip_prefix("q=").is_some_and(|weight| weight.parse() == Ok(0.0));
    parts.next().is_some_and(|kind| kind.eq_ignore_ascii_case("text/event-stream")) && !parts.any(is_declined)
}

/// Only a method that we know, since the log must not hold a caller's text.
pub fn method_of(body: &[u8]) -> Option<&'static str> {
    #[derive(Deserialize)]
    struct Message {
        method: String,
    }
    let method = serde_json::from_slice::<Message>(body).ok()?.method;
    let known = [
        "tools/call",
        "tools/list",
        "initialize",
        "server/discover",
        "prompts/list",
        "prompts/get",
        "ping",
        "tasks/get",
        "tasks/cancel",
        "resources/read",
        "notifications/initialized",
    ];
    known.into_iter().find(|known| *known == method)
}

//! The HTTP replies that do not come from rmcp.

use std::convert::Infallible;

use bytes::Bytes;
use http::{
    HeaderValue, Response, StatusCode,
    header::{ALLOW, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE},
};
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use serde_json::json;

use super::admission::Refused;

pub type Reply = Response<UnsyncBoxBody<Bytes, Infallible>>;

pub fn whole(body: impl Into<Bytes>) -> UnsyncBoxBody<Bytes, Infallible> {
    Full::new(body.into()).boxed_unsync()
}

pub fn json(status: StatusCode, body: &serde_json::Value) -> Reply {
    let mut reply = Response::new(whole(body.to_string()));
    *reply.status_mut() = status;
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    reply
}

pub fn no_content() -> Reply {
    let mut reply = Reply::default();
    *reply.status_mut() = StatusCode::NO_CONTENT;
    reply
}

pub fn refusal(Refused { status, message, challenge }: Refused) -> Reply {
    let mut reply = json(status, &json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32000, "message": message}}));
    reply.headers_mut().extend(match status {
        StatusCode::METHOD_NOT_ALLOWED => Some((ALLOW, HeaderValue::from_static("POST"))),
        StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, HeaderValue::from_static("10"))),
        _ => challenge.and_then(|challenge| Some((WWW_AUTHENTICATE, challenge.parse().ok()?))),
    });
    reply
}

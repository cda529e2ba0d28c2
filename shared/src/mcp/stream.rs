//! An event stream that opens as soon as the tool starts.
//!
//! rmcp sends a 2026-07-28 client nothing, not even headers, until the tool's first message. With no progress token,
//! that is the result.

use std::{convert::Infallible, time::Duration};

use bytes::Bytes;
use futures::{
    FutureExt, StreamExt,
    future::{Either, ready},
    stream::{self, BoxStream},
};
use http::{HeaderValue, Response, header::CONTENT_TYPE};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use tokio_util::sync::CancellationToken;

use super::reply::Reply;

pub const KEEP_ALIVE: Duration = Duration::from_secs(5);
const COMMENT: Bytes = Bytes::from_static(b":\n\n");
const EVENT_STREAM: HeaderValue = HeaderValue::from_static("text/event-stream");

/// Whatever rmcp refuses, it refuses before `tool_started`, so a refusal keeps its status.
/// Dropping the body drops `reply`, which cancels the call.
pub async fn open(reply: impl Future<Output = Reply> + Send + 'static, tool_started: CancellationToken) -> Reply {
    let mut reply = reply.boxed();
    let rest = tokio::select! {
        biased;
        reply = &mut reply => if is_stream(&reply) { events(reply) } else { return reply },
        () = tool_started.cancelled() => {
            let next = async |waiting: Option<_>| {
                let mut reply = waiting?;
                Some(match tokio::time::timeout(KEEP_ALIVE, &mut reply).await {
                    Ok(reply) => (Either::Left(events(reply)), None),
                    Err(_) => (Either::Right(stream::once(ready(COMMENT))), Some(reply)),
                })
            };
            stream::unfold(Some(reply), next).flatten().boxed()
        }
    };
    // A proxy may hold the headers back until the body's first byte.
    let frames = stream::once(ready(COMMENT)).chain(rest).map(|bytes| Ok::<_, Infallible>(Frame::data(bytes)));
    let mut opened = Response::new(StreamBody::new(frames).boxed_unsync());
    opened.headers_mut().insert(CONTENT_TYPE, EVENT_STREAM);
    opened
}

fn is_stream(reply: &Reply) -> bool {
    reply.headers().get(CONTENT_TYPE) == Some(&EVENT_STREAM)
}

/// A reply that turns out to be one JSON message becomes one event.
fn events(reply: Reply) -> BoxStream<'static, Bytes> {
    let is_stream = is_stream(&reply);
    let body = reply.into_body().into_data_stream().map(|Ok(bytes)| bytes);
    let text = |text| stream::once(ready(Bytes::from_static(text)));
    if is_stream { body.boxed() } else { text(b"data: ").chain(body).chain(text(b"\n\n")).boxed() }
}

#[cfg(test)]
mod tests {
    use http_body_util::Full;

    use super::*;

    #[tokio::test]
    async fn keeps_alive_until_a_late_reply_and_passes_it_on_as_one_event() {
        let (started, (send, late)) = (CancellationToken::new(), tokio::sync::oneshot::channel());
        started.cancel();
        let mut body = open(late.map(Result::unwrap), started).await.into_body().into_data_stream();
        assert_eq!([body.next().await, body.next().await], [Some(Ok(COMMENT)), Some(Ok(COMMENT))]);
        send.send(Response::new(Full::from("{}").boxed_unsync())).ok();
        assert_eq!(body.map(|Ok(bytes)| bytes).collect::<Vec<_>>().await.concat(), b"data: {}\n\n");
    }
}

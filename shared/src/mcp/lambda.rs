//! The endpoint as a Lambda function behind a Function URL.

use std::convert::Infallible;

use http::StatusCode;
pub use lambda_http::Error;
use lambda_http::{Request, RequestExt, service_fn};

use super::{
    Endpoint, Role,
    reply::{Reply, whole},
};
use crate::{
    config::Values,
    worker::{RuntimeLoop, function},
};

/// The whole of a function's `main`.
#[tokio::main(flavor = "current_thread")]
pub async fn run(role: Role) -> Result<(), Error> {
    let services = function::start(Values::from_environment()).await;
    // Functions see their own host name, never the public one.
    let endpoint = &Endpoint::new(services, role, false);
    let runtime = &RuntimeLoop::default();
    let handle = async |request: Request| {
        runtime.took_invocation();
        let request_id = request.lambda_context_ref().map(|context| context.request_id.clone());
        endpoint.handle(request, request_id).await
    };
    let streamed = |request| async { Ok::<_, Infallible>(never_empty(handle(request).await)) };
    let buffered = |request| async { Ok::<_, Infallible>(handle(request).await) };
    match role {
        Role::Streamed => runtime.keep_running(|| lambda_http::run_with_streaming_response(service_fn(streamed))).await,
        Role::Lists | Role::Buffered => runtime.keep_running(|| lambda_http::run(service_fn(buffered))).await,
    }
}

/// A streamed reply with no body has been seen to hang behind CloudFront.
fn never_empty(reply: Reply) -> Reply {
    if reply.status() == StatusCode::ACCEPTED { reply.map(|_| whole("\n")) } else { reply }
}

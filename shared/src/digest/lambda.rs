//! The digest as a Lambda function. Any failure fails the invocation, so that the alarm rings.

use std::time::Duration;

pub use lambda_http::Error;
use lambda_http::{LambdaEvent, lambda_runtime, service_fn};
use serde::Deserialize;

use super::{Mode, Options};
use crate::{config::Values, worker};

/// Left before Lambda's own timeout, to send the message and record that.
const TIME_TO_SEND: Duration = Duration::from_secs(50);

/// Any scheduled event will do. The frequent schedule's says `{"mode": "changes"}`.
#[derive(Deserialize)]
struct Schedule {
    #[serde(default)]
    mode: Mode,
}

/// The whole of the function's `main`. It has a second thread for heartbeats.
#[tokio::main(flavor = "multi_thread", worker_threads = 2)]
pub async fn run() -> Result<(), Error> {
    let (services, runtime) =
        (&worker::function::start(Values::from_environment()).await, &worker::RuntimeLoop::default());
    let handle = async |event: LambdaEvent<Option<Schedule>>| {
        runtime.took_invocation();
        let time_left = worker::function::time_left(&event).map(|left| left - TIME_TO_SEND.min(left / 2));
        let options = Options {
            mode: event.payload.map(|schedule| schedule.mode).unwrap_or_default(),
            now: jiff::Timestamp::now(),
            time_left,
        };
        let outcome = super::run(services, &options).await.and_then(|report| report.verdict());
        outcome.inspect_err(|error| tracing::error!(fault = error.message, "the digest failed")).map_err(Error::from)
    };
    runtime.keep_running(|| lambda_runtime::run(service_fn(handle))).await
}

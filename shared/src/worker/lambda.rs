//! The worker as a Lambda function.

use std::time::Duration;

pub use lambda_http::Error;
use lambda_http::{LambdaEvent, lambda_runtime, service_fn};
use serde::{Deserialize, Serialize};

use super::{
    RuntimeLoop,
    function::{start, time_left},
};
use crate::{
    config::{Key, Values},
    jobs,
    store::ResultId,
};

/// Left before Lambda's own timeout, to cancel statements and record the outcome.
const TIME_TO_RECORD: Duration = Duration::from_secs(30);

/// The worker's event. The job itself is in the store.
#[derive(Serialize, Deserialize)]
pub(super) struct Delivery {
    pub result_id: ResultId,
}

/// The whole of the worker's `main`. It has a second thread for heartbeats.
#[tokio::main(flavor = "multi_thread", worker_threads = 2)]
pub async fn run() -> Result<(), Error> {
    let mut environment = Values::from_environment();
    // A template cannot give a function its own name, and a job may queue the next.
    environment.fill_from(
        std::env::var("AWS_LAMBDA_FUNCTION_NAME").into_iter().map(|name| (Key::WorkerFunction.name(), name)).collect(),
    );
    let (services, runtime) = (&start(environment).await, &RuntimeLoop::default());
    let handle = async |event: LambdaEvent<Delivery>| {
        runtime.took_invocation();
        let left = time_left(&event);
        let budget =
            left.map_or(jobs::BUDGET, |left| left.saturating_sub(TIME_TO_RECORD.min(left / 4)).min(jobs::BUDGET));
        super::run(services, &event.payload.result_id, budget).await.map_err(Error::from)
    };
    runtime.keep_running(|| lambda_runtime::run(service_fn(handle))).await
}

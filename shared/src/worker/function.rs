//! What every Lambda function does to start, and to know its deadline.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use lambda_http::LambdaEvent;

use crate::{config::Values, context::Services, error::ErrorKind, logging};

/// Ends the process if a setting is wrong, which Lambda reports as a failed start.
pub async fn start(environment: Values) -> Arc<Services> {
    logging::init();
    let services = super::services(environment);
    match services.settings.current().await {
        Err(error) if error.kind == ErrorKind::BadSetting => {
            tracing::error!(fault = error.message, "settings cannot be read");
            std::process::exit(1);
        }
        // Secrets Manager may be back by the first request.
        Err(_) => {}
        Ok(settings) => settings.warn_of_faults(),
    }
    services
}

/// None under the emulator, whose deadline is always in 1970.
pub fn time_left<T>(event: &LambdaEvent<T>) -> Option<Duration> {
    event.context.deadline().duration_since(SystemTime::now()).ok()
}

//! `plumbline doctor`'s checks of the settings and of everything that they point at. None changes an account.

mod check;
mod coalesce;
mod grants;
mod issuer;
mod names;
mod privileges;
mod project;
mod redact;
mod replies;
mod settings;
mod shapes;
mod snowflake;
mod storage;
mod tables;
mod writes;

use std::time::Duration;

pub use check::{Check, Report, State};
use futures::{FutureExt, future::join_all};
pub use redact::Redactor;
pub use snowflake::WHO_AM_I;
use tokio::time::Instant;

use crate::{
    config::{Caller, Key, SettingsSource, Values},
    context::{Context, Origin},
    error::{ErrorKind, Result},
    jobs::Journal,
    store::ResultId,
};

/// For cancelling the statements that ran out of time.
const TIME_TO_CANCEL: Duration = Duration::from_secs(3);

/// What each check has to work with.
struct Exam {
    cx: Context,
    values: Values,
    /// The settings that are at fault, and so are not among `values`.
    unusable: Vec<Key>,
    limit: Duration,
}

impl Exam {
    /// Each request has the whole limit, so that a slow one cannot hide what the others found.
    async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        in_time(self.limit, work).await
    }

    fn is_set(&self, key: Key) -> bool {
        self.values.text(key).is_some() || self.unusable.contains(&key)
    }
}

async fn in_time<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
        Err(ErrorKind::OutOfTime.because(format!(
            "No answer came within {} s. Check the address and the network, or raise --timeout.",
            limit.as_secs_f64()
        )))
    })
}

/// Runs every check. The report's secrets are still to be removed, with the redactor.
pub async fn examine(environment: Values, limit: Duration) -> (Report, Redactor) {
    let mut redactor = Redactor::default();
    redactor.learn_settings(&environment);
    let report = match in_time(limit, SettingsSource::new(environment.clone()).read_values()).await {
        Ok(values) => {
            redactor.learn_settings(&values);
            examine_with(values, limit).await
        }
        Err(error) => {
            let rest =
                "The other settings, both accounts and the store were not checked: the secrets may hold any of them.";
            Report::of([
                Check::failed("settings.secrets", &error),
                names::check(&environment),
                Check::not_checked("settings", rest),
            ])
        }
    };
    (report, redactor)
}

async fn examine_with(mut values: Values, limit: Duration) -> Report {
    values.unset(Key::SecretIds);
    let mut report = Report::of([names::check(&values)]);
    let faults = settings::set_aside_faults(&mut values);
    let services = crate::worker::services(values.clone());
    let (origin, journal) = (Origin::new(Caller::local()), Journal::new(ResultId::random()));
    let cx = match Context::for_job(&services, origin, journal, crate::jobs::BUDGET).await {
        Ok(cx) => cx,
        Err(error) => {
            let rest = "Both accounts and the store were not checked: the settings cannot be read.";
            report.checks.extend([Check::failed("settings.values", &error), Check::not_checked("settings", rest)]);
            return report;
        }
    };
    let exam = Exam { cx, values, unusable: faults.iter().map(|(key, _)| *key).collect(), limit };
    report.append(settings::examine(&exam, faults));
    let parts = [
        project::examine(&exam).boxed_local(),
        coalesce::examine(&exam).boxed_local(),
        snowflake::examine(&exam).boxed_local(),
        storage::examine(&exam).boxed_local(),
        issuer::examine(&exam).boxed_local(),
        writes::examine(&exam).boxed_local(),
    ];
    join_all(parts).await.into_iter().for_each(|part| report.append(part));
    exam.cx.settle(Instant::now() + TIME_TO_CANCEL).await;
    report
}

//! `plumbline doctor`: checks the set-up, and says how to mend each fault.

mod address;

use std::{process::ExitCode, time::Duration};

use clap::Args;
use secrecy::ExposeSecret;
use serde::Serialize;
use shared::{
    config::Values,
    doctor::{self, Check, Report, State},
};

use crate::{
    check_stream::{NOT_STARTED, Target, seconds},
    terminal::{Output, show},
};

/// No fault was found, but something that is set up could not be checked.
const INCOMPLETE: u8 = 3;

// It holds a token, so it has no `Debug`.
#[derive(Args)]
pub struct Options {
    /// Also check the server at this address, and both accounts as it reaches them.
    #[arg(long)]
    url: Option<String>,
    /// A bearer token for that server, or - to read it from standard input.
    #[arg(long, requires = "url", allow_hyphen_values = true)]
    token: Option<String>,
    /// How long to wait for each reply.
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = seconds)]
    timeout: f64,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Document<'a> {
    version: &'static str,
    state: State,
    #[serde(flatten)]
    report: &'a Report,
}

pub async fn run(environment: Values, options: Options) -> anyhow::Result<ExitCode> {
    let target =
        match options.url.map(|url| Target::typed(&address::completed(&url), options.token.as_deref())).transpose() {
            Ok(target) => target,
            Err(error) => {
                eprintln!("{error:#}");
                return Ok(ExitCode::from(NOT_STARTED));
            }
        };
    let limit = Duration::from_secs_f64(options.timeout);
    let remote = async {
        match &target {
            Some(target) => address::examine(target, limit).await,
            None => Ok(Report::without("a deployed address (--url)")),
        }
    };
    let ((mut report, mut redactor), remote) = tokio::join!(doctor::examine(environment, limit), remote);
    report.append(remote?);
    let has_source = |check: &Check| {
        ["coalesce", "snowflake", "project", "address", "settings.secrets"]
            .iter()
            .any(|part| check.name.starts_with(part))
    };
    if !report.checks.iter().any(has_source) {
        let remedy = "Set COALESCE_ACCESS_TOKEN, as docs/settings.md describes, or give a server's address with --url.";
        report.checks.push(Check::fault("settings", "No account and no project is set up.", remedy));
    }
    target.iter().flat_map(|target| &target.token).for_each(|token| redactor.learn(token.expose_secret()));
    let (report, version) = (report.redacted(&redactor), env!("CARGO_PKG_VERSION"));
    let state = report.state();
    show(&match options.output.json {
        true => serde_json::to_string_pretty(&Document { version, state, report: &report })?,
        false => format!("plumbline {version} on {}\n\n{report}", std::env::consts::OS),
    })?;
    Ok(match state {
        State::Ok => ExitCode::SUCCESS,
        State::Fault => ExitCode::FAILURE,
        State::NotChecked => ExitCode::from(INCOMPLETE),
    })
}

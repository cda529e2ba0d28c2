//! `plumbline check-stream`: times one tool call on any MCP server, and says why a client would give up on it.

mod body;
mod cause;
mod client;
mod exchange;
mod fault;
mod measures;
mod message;
mod options;
mod report;
mod scrub;
mod session;
mod sse;
mod target;
mod timeline;
mod tool;
mod verdict;

use std::{io::IsTerminal, process::ExitCode};

pub use cause::{Cause, Finding};
use client::{Accept, Client};
pub use options::{Options, seconds};
use report::Report;
use scrub::Scrubber;
pub use session::{Session, Timed};
use shared::config::Values;
pub use target::Target;

use crate::terminal::show;

/// The status that clap gives a bad command line.
pub const NOT_STARTED: u8 = 2;

pub async fn run(options: Options) -> anyhow::Result<ExitCode> {
    let target = match Target::find(&options, &Values::from_environment(), |name| std::env::var(name).ok()) {
        Ok(target) => target,
        Err(error) => {
            eprintln!("{error:#}");
            return Ok(ExitCode::from(NOT_STARTED));
        }
    };
    let scrubber = Scrubber::new(target.token.clone());
    let mut report = Report::new(scrubber.address(&target.url), options.limits());
    let mut client = Client::new(target, options.timeout(), !options.no_progress_token, scrubber.clone())?;
    if let Err(finding) = check(&mut client, &options, &scrubber, &mut report).await {
        report.causes.push(finding);
    }
    client.close().await;
    report.passed = report.causes.is_empty();

    let text = if options.json { serde_json::to_string_pretty(&report)? } else { report.to_string() };
    show(text.trim_end())?;
    Ok(if report.passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Fills in the report. An error is what stopped the check before its call.
async fn check(
    client: &mut Client,
    options: &Options,
    scrubber: &Scrubber,
    report: &mut Report,
) -> Result<(), Finding> {
    client.open(options.protocol).await?;
    report.protocol = client.version().map(|version| scrubber.clean(version));
    report.session = client.has_session();

    let tools = client.list_tools().await?;
    report.tools = tools.iter().map(|tool| scrubber.clean(&tool.name)).collect();
    let call = tool::choose(&tools, options).map_err(|why| {
        let names = report.some_tools(60);
        Cause::NoTool.because(format!("{} The server's tools: {names}.", scrubber.clean(&why)))
    })?;
    let name = report.tool.insert(scrubber.clean(&call.tool.name));
    if std::io::stderr().is_terminal() {
        eprintln!("Calling {name}, and waiting up to {} s for it.\n", options.timeout().as_secs_f64());
    }

    let measures = client.call(&call, Accept::Both).await.measures;
    let verdict = verdict::judge(&measures, report.limits);
    (report.causes, report.notes) = (verdict.causes, verdict.notes);
    if options.compare_json {
        let as_json = client.call(&call, Accept::JsonOnly).await.measures;
        report.notes.push(verdict::compare(&measures, &as_json, report.limits));
        report.json_call = Some(as_json);
    }
    report.call = Some(measures);
    Ok(())
}

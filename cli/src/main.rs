//! The `plumbline` binary: the MCP server, its tools in a terminal, and the demo.

mod call;
mod check_stream;
mod demo;
mod digest;
mod doctor;
mod export;
mod serve;
mod terminal;

use std::{net::IpAddr, process::ExitCode};

use clap::{Parser, Subcommand};
use shared::{config::Values, tools::registry::fields};
use terminal::Output;

const DEFAULT_PORT: u16 = 8787;

/// Explains failed Coalesce runs and queries Snowflake read-only. Settings come from the environment: see docs/settings.md.
#[derive(Parser)]
#[command(name = "plumbline", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Investigate a failed run in a built-in sandbox. It needs no account.
    Demo {
        /// Show the demo's digest in place of its diagnosis.
        #[arg(long)]
        digest: bool,
        /// Then stay up as an MCP server, and print how to connect an agent.
        #[arg(long)]
        serve: bool,
        /// Let that agent edit and run the sandbox's nodes too.
        #[arg(long, requires = "serve")]
        writes: bool,
        #[arg(long, default_value_t = DEFAULT_PORT)]
        port: u16,
        #[command(flatten)]
        output: Output,
    },
    /// Run the MCP server, at /mcp or on standard input and output.
    Serve {
        /// 0 takes any free port.
        #[arg(long, default_value_t = DEFAULT_PORT)]
        port: u16,
        /// The address to bind. The server speaks plain HTTP, so put TLS in front of any other than loopback.
        #[arg(long, default_value = "127.0.0.1")]
        host: IpAddr,
        #[arg(long, conflicts_with_all = ["port", "host"])]
        stdio: bool,
    },
    /// Explain why a run failed.
    Investigate {
        /// The run's number. Default: the latest failed run.
        run: Option<String>,
        #[arg(long, short)]
        environment: Option<String>,
        #[arg(long, short)]
        job: Option<String>,
        #[arg(long, short)]
        node: Option<String>,
        #[command(flatten)]
        output: Output,
    },
    /// Send one digest now: what broke, why, and whether it is still broken.
    Digest {
        #[command(flatten)]
        options: digest::Options,
        #[command(flatten)]
        output: Output,
    },
    /// Save all nodes, runs or users as NDJSON files with a manifest.
    Export {
        #[command(flatten)]
        options: export::Options,
        #[command(flatten)]
        output: Output,
    },
    /// Call one tool. With no tool, list them.
    Call {
        tool: Option<String>,
        #[arg(value_name = "KEY=VALUE", value_parser = key_value)]
        arguments: Vec<(String, String)>,
        #[command(flatten)]
        output: Output,
    },
    /// Check the settings, both accounts, the store and a deployed address. It changes neither account.
    Doctor(doctor::Options),
    /// Time one call on any MCP server, and say why a client would give up on it.
    CheckStream(check_stream::Options),
}

fn key_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as key=value, in quotes if the value has spaces")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}

async fn run(command: Command) -> anyhow::Result<ExitCode> {
    let environment = Values::from_environment();
    let done = match command {
        Command::CheckStream(options) => return check_stream::run(options).await,
        Command::Doctor(options) => return doctor::run(environment, options).await,
        Command::Demo { serve, writes, digest, port, output } => {
            demo::run(serve.then_some(port), writes, digest, output).await
        }
        Command::Digest { options, output } => digest::run(environment, options, output).await,
        Command::Export { options, output } => {
            export::run(&shared::worker::services(environment), options, output).await
        }
        Command::Serve { stdio: true, .. } => serve::stdio(environment).await,
        Command::Serve { port, host, .. } => serve::http(environment, (host, port).into()).await,
        Command::Investigate { run, environment: place, job, node, output } => {
            let arguments = fields([("run_id", run), ("environment", place), ("job", job), ("node", node)]);
            call::print(&shared::worker::services(environment), "investigate_failure", arguments, output).await
        }
        Command::Call { tool: Some(tool), arguments, output } => {
            let arguments = arguments.into_iter().map(|(key, value)| (key, value.into())).collect();
            call::print(&shared::worker::services(environment), &tool, arguments, output).await
        }
        Command::Call { tool: None, .. } => call::list(&shared::worker::services(environment)).await,
    };
    done.map(|()| ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    let command = Cli::parse().command;
    // One caller needs one thread, and starts sooner with it.
    let mut runtime = match command {
        Command::Serve { stdio: false, .. } | Command::Demo { .. } | Command::Digest { .. } => {
            tokio::runtime::Builder::new_multi_thread()
        }
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let outcome = runtime.enable_all().build().map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(run(command));
        // A blocked read of standard input would otherwise hold up the exit.
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(code) => code,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

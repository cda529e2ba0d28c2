//! What the server gives a caller who has a token.

use reqwest::StatusCode;
use secrecy::ExposeSecret;
use serde_json::json;
use shared::{
    doctor::{Check, State, WHO_AM_I},
    text::counted,
};

use super::{Server, accounts};
use crate::check_stream::{Cause, Finding, Session, Target, Timed};

const TOKEN: &str = "address.token";
const NOTIFICATION: &str = "address.notification";
const STREAM: &str = "address.stream";
const BUFFERING: &str = "address.buffering";
const WITH_TOKEN: [&str; 5] = [NOTIFICATION, STREAM, BUFFERING, accounts::COALESCE, accounts::SNOWFLAKE];

impl Server {
    pub async fn as_caller(&self, target: &Target) -> anyhow::Result<Vec<Check>> {
        let Some(token) = &target.token else {
            return Ok(Check::after(Check::not_checked(TOKEN, "No --token was given."), &WITH_TOKEN));
        };
        let session = match Session::open(target, self.limit).await? {
            Ok(session) => session,
            Err(finding) if finding.cause == Cause::Unauthorized => {
                let remedy = "Give one of the server's PLUMBLINE_READ_TOKENS, without the name in front of it.";
                return Ok(Check::after(Check::fault(TOKEN, finding.message, remedy), &WITH_TOKEN));
            }
            Err(finding) => return Ok(Check::after(from_finding(TOKEN, &finding), &WITH_TOKEN)),
        };
        let (notification, environments, query) = tokio::join!(
            self.notification(token.expose_secret()),
            session.call("list_environments", json!({})),
            session.call("query", json!({"sql": WHO_AM_I})),
        );
        let calls: Vec<&Timed> = [&environments, &query].into_iter().flatten().collect();
        let accepted = Check::ok(
            TOKEN,
            format!("The token is accepted, and is offered {}.", counted(session.tool_count(), "tool")),
        );
        let accounts = accounts::judge(environments.as_ref(), query.as_ref());
        let unseen = "Not seen from here: whether the server's Snowflake user could write, and its worker.";
        let accepted = accepted.with_details([unseen.to_owned()]);
        Ok([accepted, notification].into_iter().chain(stream(&calls)).chain(accounts).collect())
    }

    /// An empty reply from a streaming function has been known to hang, so the body is read to its end.
    async fn notification(&self, token: &str) -> Check {
        for path in ["", "/stream"] {
            let reply = async {
                let reply = self.post(path, "notifications/initialized", false, Some(token)).await?;
                Ok((reply.status(), reply.bytes().await?))
            };
            let (finding, remedy) = match reply.await {
                Ok((StatusCode::ACCEPTED, body)) if body.trim_ascii().is_empty() => continue,
                Ok((StatusCode::ACCEPTED, _)) => {
                    ("got a 202 with a body".to_owned(), "Have each proxy pass the reply on as it is.")
                }
                Ok((status, _)) => {
                    (format!("got HTTP {}, and not 202", status.as_u16()), "Have each proxy pass the status on.")
                }
                Err::<_, reqwest::Error>(error) if error.is_timeout() => (
                    "was never answered in full".to_owned(),
                    "Send notifications to the buffered function: clients hang on this.",
                ),
                Err(error) => return self.unanswered(NOTIFICATION, error),
            };
            return Check::fault(NOTIFICATION, format!("A notification to /mcp{path} {finding}."), remedy);
        }
        Check::ok(NOTIFICATION, "A notification gets an empty 202, at /mcp and /mcp/stream.")
    }
}

fn from_finding(name: &'static str, finding: &Finding) -> Check {
    match finding.cause {
        Cause::TimedOut => Check::not_checked(name, format!("{} {}", finding.message, finding.remedy)),
        cause => Check::fault(name, &finding.message, finding.remedy).with_details(
            (cause != Cause::Unreachable).then(|| "`plumbline check-stream` shows the timing.".to_owned()),
        ),
    }
}

fn stream(calls: &[&Timed]) -> Vec<Check> {
    // A tool's own error still came down the stream.
    let faults = calls.iter().flat_map(|call| &call.causes).filter(|finding| finding.cause != Cause::ToolError);
    let (held, others): (Vec<_>, Vec<_>) = faults.partition(|finding| finding.cause == Cause::BufferingProxy);
    let stream = match others.first() {
        _ if calls.is_empty() => Check::not_checked(STREAM, "The server offers neither list_environments nor query."),
        Some(finding) => from_finding(STREAM, finding),
        None => Check::ok(STREAM, "A call comes back as a stream with one result."),
    };
    let buffering = match held.first() {
        Some(finding) => from_finding(BUFFERING, finding),
        None if stream.state != State::Ok => return Check::after(stream, &[BUFFERING]),
        None if calls.iter().any(|call| call.is_live) => Check::ok(BUFFERING, "Frames arrive ahead of the result."),
        None => Check::not_checked(
            BUFFERING,
            "The calls were too quick to show it. Run `plumbline check-stream` with a slow one.",
        ),
    };
    vec![stream, buffering]
}

//! The tools from a terminal.

use std::{pin::pin, sync::Arc, time::Duration};

use indicatif::ProgressBar;
use shared::{
    config::Caller,
    context::{Origin, Services},
    error::Result,
    store::ResultId,
    tools::{
        FETCH_RESULT,
        registry::{self, Answer, Fields, fields},
    },
};

use crate::terminal::{Output, show, stop_signal};

/// Enough for a worker in this process to see that its job is cancelled, and to stop what it has just sent.
const TIME_TO_STOP: Duration = Duration::from_secs(5);

pub async fn print(services: &Arc<Services>, tool: &str, arguments: Fields, output: Output) -> anyhow::Result<()> {
    printed(services, tool, arguments, output).await.map(drop)
}

/// Prints a call's final answer. A terminal has no deadline, so work that becomes a job is followed to its end.
pub async fn printed(
    services: &Arc<Services>,
    tool: &str,
    arguments: Fields,
    output: Output,
) -> anyhow::Result<Answer> {
    let render = |answer: &Answer| {
        anyhow::Ok(if output.json { serde_json::to_string_pretty(&answer.fields)? } else { answer.text.clone() })
    };
    // Ctrl-C goes through the call, so that its statement is cancelled in Snowflake.
    let origin = Origin::new(Caller::local());
    let interrupted = origin.cancelled.clone();
    tokio::spawn(async move {
        stop_signal().await;
        interrupted.cancel();
    });
    let coerced = registry::find(tool).map(|entry| entry.coerced(arguments.clone())).unwrap_or_default();
    let wants_no_wait = coerced.get("no_wait").is_some_and(|flag| flag == true);
    let answer = call(services, &origin, tool, arguments.clone()).await?;
    services.workers.close();
    match &answer.running {
        Some(id) if tool == "submit_investigation" || wants_no_wait => {
            show(&render(&answer)?)?;
            if !services.workers.is_empty() {
                eprintln!("Working on {id}. If you stop this, the next {FETCH_RESULT} takes it up.");
                origin.cancelled.run_until_cancelled(services.workers.wait()).await;
            }
        }
        // Whoever only came to look leaves the job running.
        Some(id) if tool == FETCH_RESULT => show(&render(&follow(services, &origin, id, arguments).await?)?)?,
        Some(id) => {
            let mut ended = follow(services, &origin, id, naming(id)).await;
            if ended.is_err() && origin.cancelled.is_cancelled() {
                ended = cancel(services, id).await;
            }
            show(&render(&ended?)?)?;
        }
        None => show(&render(&answer)?)?,
    }
    origin.cancelled.run_until_cancelled(services.sweep_store()).await;
    Ok(answer)
}

fn naming(id: &ResultId) -> Fields {
    fields([("result_id", id.to_string())])
}

async fn follow(services: &Arc<Services>, origin: &Origin, id: &ResultId, arguments: Fields) -> Result<Answer> {
    loop {
        match call(services, origin, FETCH_RESULT, arguments.clone()).await {
            Ok(answer) if answer.running.is_some() => {}
            // The job may outlive a failed fetch, and its id has not been shown.
            Err(error) if !error.message.contains(&id.to_string()) => {
                return Err(error.kind.because(format!("{error}\nresult_id: {id}")));
            }
            ended => return ended,
        }
    }
}

async fn cancel(services: &Arc<Services>, id: &ResultId) -> Result<Answer> {
    let mut arguments = naming(id);
    arguments.insert("cancel".to_owned(), true.into());
    let ended = call(services, &Origin::new(Caller::local()), FETCH_RESULT, arguments).await;
    tokio::time::timeout(TIME_TO_STOP, services.workers.wait()).await.ok();
    ended
}

async fn call(services: &Arc<Services>, origin: &Origin, tool: &str, arguments: Fields) -> Result<Answer> {
    let (sender, mut steps) = tokio::sync::mpsc::unbounded_channel();
    let (origin, spinner) = (Origin { progress: Some(sender), ..origin.clone() }, ProgressBar::new_spinner());
    let mut call = pin!(registry::call(services, origin, tool, arguments));
    let answer = loop {
        tokio::select! {
            answer = &mut call => break answer,
            Some(step) = steps.recv() => spinner.set_message(step),
            () = tokio::time::sleep(Duration::from_millis(100)) => spinner.tick(),
        }
    };
    spinner.finish_and_clear();
    answer
}

pub async fn list(services: &Arc<Services>) -> anyhow::Result<()> {
    let settings = services.settings.current().await?;
    let lines: Vec<_> = registry::offered(&settings, &Caller::local())
        .map(|entry| format!("{}\n    {}", entry.signature(), entry.title))
        .collect();
    show(&lines.join("\n"))
}

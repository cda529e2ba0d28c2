use futures::{StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Pace, Tool,
    registry::{Product, Window, is_citable, outcome_of},
};
use crate::{
    config::Toolset,
    context::Context,
    error::{Error, ErrorKind, Gaps, Result},
    jobs,
    report::{self, Cited, Draft},
    store::{Finished, Outcome, ResultId, Store},
    text::{clip, counted, one_line},
};

const MAX_TITLE_CHARACTERS: usize = 200;
const MAX_MARKDOWN_BYTES: usize = 100_000;
const MAX_CITED: usize = 100;
const FAULTS_NAMED: usize = 20;
const AT_ONCE: usize = 8;

pub struct PublishReport;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    title: String,
    /// After each claim, put its result's marker: {{run:<result_id>}}.
    markdown: String,
}

#[derive(Serialize)]
struct Published {
    summary: String,
    title: String,
    /// Its links are relative, and the reply adds the host.
    markdown: String,
    not_checked: Gaps,
    for_page: ForPage,
}

#[derive(Serialize)]
struct ForPage {
    author: String,
    body: String,
    evidence: Vec<Cited>,
}

impl Tool for PublishReport {
    const NAME: &'static str = report::TOOL;
    const TITLE: &'static str = "Publish a cited report";
    const DESCRIPTION: &'static str = "Publish your findings as a page, kept with a copy of the cited evidence. Refuses markers of \
        invented, failed, running or not_checked results. Returns the Markdown with links, ready for a pull request.";
    const TOOLSET: Toolset = Toolset::Checks;
    const PACE: Pace = Pace::KeepsTime;
    type Args = Args;
    type Output = Product;

    async fn call(cx: &Context, args: Args) -> Result<Product> {
        cx.in_time(publish(cx, args)).await
    }
}

/// It stores the report itself: one that was not stored must be an error, since its links would lead nowhere.
async fn publish(cx: &Context, args: Args) -> Result<Product> {
    let (store, id) = (cx.store()?, &cx.journal.result_id);
    let (title, text) = (one_line(&args.title), args.markdown.replace("\r\n", "\n"));
    check_sizes(&title, &text)?;
    let draft = Draft::read(&text);
    let (cited, mut faults, mut evidence) = (draft.cited(), draft.faults.clone(), Vec::new());
    if cited.len() > MAX_CITED {
        return Err(refused(vec![format!("It cites {} results, and may cite {MAX_CITED}. Split it.", cited.len())]));
    }
    let looks = stream::iter(cited.clone().into_iter().zip(1..)).map(|(id, number)| look_up(store, id, number));
    for looked_up in looks.buffered(AT_ONCE).try_collect::<Vec<_>>().await? {
        match looked_up {
            Ok(cited) => evidence.push(cited),
            Err(fault) => faults.push(fault),
        }
    }
    faults.extend(report::has_marker(&title).then(|| "The title holds a marker. Move it into the text.".to_owned()));
    if !faults.is_empty() {
        return Err(refused(faults));
    }
    let body = draft.linked(id).map_err(|fault| refused(vec![fault.to_owned()]))?;
    let mut not_checked = report::keep_copies(store, id, &cited).await?;
    if evidence.is_empty() {
        not_checked.add("Every claim in this report", "It cites no result.");
    }
    let published = Published {
        summary: format!("Published, citing {}.", counted(evidence.len(), "result")),
        markdown: for_pull_request(id, &title, &body, &evidence),
        title,
        not_checked,
        for_page: ForPage { author: cx.origin.caller.name.clone(), body, evidence },
    };
    let outcome = outcome_of(&published)?;
    store.finish(id, report::TOOL, &outcome).await?;
    Ok(Product::Stored(id.clone(), outcome, Window::default()))
}

fn check_sizes(title: &str, text: &str) -> Result<()> {
    let fault = if title.is_empty() || title.chars().count() > MAX_TITLE_CHARACTERS {
        format!("The title must have 1 to {MAX_TITLE_CHARACTERS} characters.")
    } else if text.trim().is_empty() || text.len() > MAX_MARKDOWN_BYTES {
        format!("The Markdown must have 1 to {MAX_MARKDOWN_BYTES} bytes.")
    } else {
        return Ok(());
    };
    Err(refused(vec![fault]))
}

fn refused(mut faults: Vec<String>) -> Error {
    if faults.len() > FAULTS_NAMED {
        let more = faults.split_off(FAULTS_NAMED).len();
        faults.push(format!("And {more} more."));
    }
    ErrorKind::BadInput.because(format!("Nothing was published. Mend this and call again:\n- {}", faults.join("\n- ")))
}

/// The result as evidence, or why it is none. The outer error is the store's own.
async fn look_up(store: &Store, id: ResultId, number: usize) -> Result<Result<Cited, String>> {
    let why = match store.finished(&id).await? {
        None if jobs::read(store, &id).await?.is_some() => "is still running. Wait for it with fetch_result",
        None => "is not a stored result: it is mistyped, invented or expired. Cite only markers that a tool gave you",
        Some(Finished { outcome: Outcome::Failed(_), .. }) => {
            "failed or was cancelled, so it shows nothing. Say that this was not checked, with no marker"
        }
        Some(Finished { tool, .. }) if tool == report::TOOL => "is a report, not evidence. Cite what it cites",
        Some(Finished { outcome: Outcome::Complete(fields), .. }) if !is_citable(&fields) => {
            "checked nothing. Say that this was not checked, with no marker"
        }
        Some(Finished { outcome: Outcome::Complete(fields), tool, finished_at }) => {
            let text = |name| fields.get(name).and_then(Value::as_str).map(|text| clip(text, 1000));
            return Ok(Ok(Cited {
                number,
                result_id: id,
                tool,
                verdict: text("verdict"),
                sides: text("base").zip(text("current")),
                filter: text("filter"),
                gaps: fields.get("not_checked").and_then(Value::as_array).map_or(0, Vec::len),
                summary: text("summary").unwrap_or_default(),
                as_of: finished_at,
            }));
        }
    };
    Ok(Err(format!("{} {why}.", id.cite())))
}

/// The list of evidence holds no summary: those quote data, and a pull request needs no token to read.
fn for_pull_request(id: &ResultId, title: &str, body: &str, evidence: &[Cited]) -> String {
    let escaped = |c: char| if "\\`*_[]<>&#~|".contains(c) { format!("\\{c}") } else { c.to_string() };
    let title: String = title.chars().map(escaped).collect();
    let mut markdown = format!("# {title}\n\n{}\n\n---\n\n[This report in Plumbline]({})", body.trim_end(), id.link());
    markdown += if evidence.is_empty() { " cites no evidence.\n" } else { " cites:\n\n" };
    for cited in evidence {
        let verdict = cited.verdict.as_ref().map(|verdict| format!(": {verdict}")).unwrap_or_default();
        let filtered = if cited.filter.is_some() { " (filtered rows only)" } else { "" };
        let gaps =
            if cited.gaps > 0 { format!(" ({} not checked)", counted(cited.gaps, "thing")) } else { String::new() };
        markdown += &format!(
            "{}. [`{}`]({}){verdict}{filtered}{gaps}\n",
            cited.number,
            cited.tool,
            id.link_to_copy(&cited.result_id)
        );
    }
    markdown
}

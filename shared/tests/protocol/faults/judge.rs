//! Whether an answer under a fault is one that a caller can rely on.

use serde_json::Value;

use super::{
    aim::{EMPTY_LIST, Fault, OTHER_ROWS},
    trial::Trial,
};

/// How a trial ended well, or what is wrong with it.
pub type Ruling = Result<&'static str, String>;

/// They differ from call to call, or only say where an answer is kept.
const INCIDENTAL: [&str; 11] = [
    "result_id",
    "cite",
    "page_url",
    "query_id",
    "confirmation_token",
    "not_stored",
    "as_of",
    "checked_at",
    "started_at",
    "finished_at",
    "link",
];

/// The text with ids, ports, times and ages left out.
fn steady_text(text: &str) -> String {
    let is_incidental = |word: &str| {
        let is_uuid = word.len() == 36 && word.matches('-').count() == 4;
        is_uuid || word.parse::<shared::store::ResultId>().is_ok()
    };
    let pieces = text.split_inclusive(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    let mut steady = String::new();
    for piece in pieces {
        let word = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric() && c != '-');
        steady += if is_incidental(word) || steady.ends_with("127.0.0.1:") { &piece[word.len()..] } else { piece };
    }
    // Ages move on while a sweep runs.
    let words: Vec<_> = steady.split(' ').collect();
    let is_unit = |word: &&str| ["second", "minute", "hour"].iter().any(|unit| word.starts_with(unit));
    let kept = (0..words.len()).filter(|at| !is_unit(&words[*at]) && !words.get(at + 1).is_some_and(is_unit));
    kept.map(|at| words[at]).collect::<Vec<_>>().join(" ")
}

fn first_difference(path: &str, sound: &Value, given: &Value) -> Option<String> {
    match (sound, given) {
        // How a finding was reached may differ.
        _ if sound == given || path.ends_with(".evidence[].sql") => None,
        (Value::String(ours), Value::String(theirs)) if steady_text(ours) == steady_text(theirs) => None,
        (Value::Object(ours), Value::Object(theirs)) => (ours.keys())
            .chain(theirs.keys().filter(|name| !ours.contains_key(*name)))
            .filter(|name| !INCIDENTAL.contains(&name.as_str()))
            .find_map(|name| first_difference(&format!("{path}.{name}"), &sound[name], &given[name])),
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            ours.iter().zip(theirs).find_map(|(ours, theirs)| first_difference(&format!("{path}[]"), ours, theirs))
        }
        _ => Some(format!("{path} is {:.250}, not {:.250}", given.to_string(), sound.to_string())),
    }
}

fn are_alike(sound: &Value, given: &Value) -> bool {
    first_difference("", sound, given).is_none()
}

/// Nonsense that a sound service could have sent, so that no client can tell.
fn could_be_true(tool: &str, fault: &Fault, request: &str, difference: &str) -> bool {
    // A run can fail before its first node.
    let is_earlier_failure = difference.contains(".history.") && request.contains("/results");
    (fault.name == EMPTY_LIST && (request.contains("/runs?") || is_earlier_failure))
        || (fault.name == OTHER_ROWS && tool == "query")
}

pub fn answer(tool: &str, fault: &Fault, sound: &Trial, trial: &Trial) -> Ruling {
    if !trial.leaks.is_empty() {
        return Err(format!("it shows or stores {:?}", trial.leaks));
    }
    let given = match &trial.answer {
        Err(error) if error.contains("Plumbline failed") => return Err(error.clone()),
        Err(_) => return Ok("an error"),
        Ok(given) => given,
    };
    let sound = sound.answer.as_ref().unwrap();
    let Some(difference) = first_difference("", sound, given) else { return Ok("the same answer") };
    let gaps = |answer: &Value| answer["not_checked"].as_array().cloned().unwrap_or_default();
    match gaps(given).iter().any(|gap| !gaps(sound).iter().any(|known| are_alike(known, gap))) {
        _ if could_be_true(tool, fault, trial.aim.struck.as_deref().unwrap_or_default(), &difference) => {
            Ok("could be true")
        }
        true if given["verdict"] == "same" && sound["verdict"] != "same" => Err("the verdict is `same`".to_owned()),
        true => Ok("not_checked"),
        false if doubts_its_write(given) => Ok("a write that was not kept"),
        false => Err(difference),
    }
}

fn doubts_its_write(answer: &Value) -> bool {
    let summary = answer["summary"].to_string();
    ["did NOT keep", "shows something else", "not yet shown to have stopped"]
        .iter()
        .any(|words| summary.contains(words))
}

/// What the answer says was written must be what Coalesce has.
pub fn write(before: &Value, sound: &Trial, trial: &Trial) -> Result<(), String> {
    let posts = |trial: &Trial| trial.writes.iter().filter(|request| request.method == "POST").count();
    let is_repeat = |at: usize| trial.writes[..at].contains(&trial.writes[at]);
    if posts(trial) > posts(sound) || (0..trial.writes.len()).any(is_repeat) {
        return Err("a write was sent twice".to_owned());
    }
    let state = trial.state.as_ref().unwrap_or(before);
    let (is_untouched, is_done) = (state == before, are_alike(sound.state.as_ref().unwrap_or(before), state));
    let says = |error: &str, words: &[&str]| words.iter().any(|words| error.contains(words));
    let is_true = match &trial.answer {
        Ok(answer) => is_done || doubts_its_write(answer),
        Err(error) if says(error, &["may have been done", "see whether the write was made"]) => true,
        Err(error) if says(error, &["Done, and not undone"]) => !is_untouched,
        Err(_) => is_untouched || is_undone(before, state),
    };
    let told = trial.answer.as_ref().map(|answer| &answer["summary"]);
    is_true.then_some(()).ok_or_else(|| format!("untouched: {is_untouched}, done: {is_done}, and it says {told:?}"))
}

/// A node that was put back is the same, though its fields may be in another order.
fn is_undone(before: &Value, now: &Value) -> bool {
    let parsed = |state: &Value| {
        let mut state = state.clone();
        for node in state["workspaces"][0]["nodes"].as_array_mut().unwrap() {
            *node = node.as_str().unwrap().parse().unwrap();
            node.as_object_mut().unwrap().remove("table");
        }
        state
    };
    parsed(before) == parsed(now)
}

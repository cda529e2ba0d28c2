//! Whether the server reaches its accounts, from its answers to one call on each.

use serde_json::Value;
use shared::{
    doctor::{Check, State},
    text::{clip, counted},
};

use crate::check_stream::Timed;

pub const COALESCE: &str = "address.coalesce";
pub const SNOWFLAKE: &str = "address.snowflake";
const IN_ITS_SECRET: &str = "Mend the server's own settings. The stack's output CheckSettings checks them in full.";

/// From `list_environments`, and a `query` for who is signed in.
pub fn judge(environments: Option<&Timed>, query: Option<&Timed>) -> [Check; 2] {
    let mut accounts = [account(COALESCE, environments, coalesce), account(SNOWFLAKE, query, snowflake)];
    // Either account is optional, so long as there is one.
    if accounts.iter().any(|check| check.state == State::Ok) {
        for check in accounts.iter_mut().filter(|check| check.finding.contains(" set up. Set ")) {
            *check = Check::not_checked(check.name, &check.finding);
        }
    }
    accounts
}

fn account(name: &'static str, call: Option<&Timed>, judge: fn(&Value) -> Check) -> Check {
    let Some(Timed { result, .. }) = call else {
        return Check::not_checked(name, "The server does not offer the tool that shows it.");
    };
    let (answer, text) = (&result["structuredContent"], result["content"][0]["text"].as_str().unwrap_or_default());
    // The lines after an error's own only say where it is stored.
    let error = clip(text.split("\nresult_id").next().unwrap_or_default(), 600);
    match answer["status"].as_str() {
        _ if result["isError"] == true => Check::fault(name, format!("The server says: {error}"), IN_ITS_SECRET),
        Some("complete") => judge(answer),
        Some("running") => Check::not_checked(name, "The call was still running when the server's wait ended."),
        _ => Check::not_checked(name, "The call gave no result."),
    }
}

fn coalesce(answer: &Value) -> Check {
    let gaps = answer["not_checked"].as_array().into_iter().flatten();
    let gaps: Vec<String> =
        gaps.filter_map(|gap| Some(format!("{}: {}", gap["what"].as_str()?, gap["why"].as_str()?))).collect();
    match answer["environments"].as_array().map_or(0, Vec::len) {
        // Only an account gives ids.
        _ if answer["environments"][0]["id"].is_null() => Check::fault(
            COALESCE,
            "The server has no Coalesce account, or its token sees no environment.",
            IN_ITS_SECRET,
        ),
        _ if !gaps.is_empty() => {
            Check::fault(COALESCE, "The server reaches Coalesce, but not all of it.", IN_ITS_SECRET).with_details(gaps)
        }
        count => {
            Check::ok(COALESCE, format!("The server reaches Coalesce, and sees {}.", counted(count, "environment")))
        }
    }
}

fn snowflake(answer: &Value) -> Check {
    let [user, role, warehouse] = [0, 1, 3].map(|at| answer["rows"][0][at].as_str());
    let signed_in =
        format!("The server signs in as {} with the role {}", user.unwrap_or("no one"), role.unwrap_or("none"));
    match (warehouse, answer["result_id"].is_string()) {
        (None, _) => Check::fault(
            SNOWFLAKE,
            format!("{signed_in}, but has no warehouse."),
            "Set its SNOWFLAKE_READER_WAREHOUSE, and grant USAGE on that.",
        ),
        (_, false) => Check::fault(
            SNOWFLAKE,
            format!("{signed_in}, but could not store the result."),
            "Check its PLUMBLINE_STORE, and the function's access to it.",
        ),
        (Some(warehouse), true) => {
            Check::ok(SNOWFLAKE, format!("{signed_in} and the warehouse {warehouse}, and stores the result."))
        }
    }
}

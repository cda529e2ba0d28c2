use std::time::Duration;

use jiff::Timestamp;
use sandbox::FaultKind;
use serde_json::{Value, json};
use shared::digest::{self, Mode, Options};

use crate::{channels::*, estate::*, fixture::*, harness::*};

fn at(hour: f64) -> Timestamp {
    "2026-05-04T00:00:00Z".parse::<Timestamp>().unwrap() + hours(hour)
}

/// Its source and dynamic tables are fresh for as long as any test looks.
async fn channels() -> Channels {
    let server = shop().serve().await;
    server.all_fresh(at(1000.0));
    server.loaded(at(0.0));
    Channels::of(server).await
}

fn fails(channels: &Channels, job: &str, hour: f64, node: &str, error: &str) -> u64 {
    channels.server.ran(job, at(hour), "failed", &[failed(node, error)])
}

fn told(news: &Value) -> Vec<String> {
    let line = |item: &Value| ["state", "node", "cause"].map(|field| item[field].as_str().unwrap_or("-")).join(" ");
    items(&news["incidents"]).iter().map(line).collect()
}

async fn news(channels: &Channels, hour: f64) -> Value {
    channels.server.loaded(at(hour));
    channels.digest(at(hour)).await.verdict().unwrap();
    channels.only("json")
}

#[tokio::test]
async fn only_building_the_node_is_a_recovery() {
    let channels = channels().await;
    fails(&channels, "2", 1.0, "FCT", "Division by zero");
    assert_eq!(told(&news(&channels, 2.0).await), ["new FCT division_by_zero"]);
    channels.server.ran("2", at(3.0), "completed", &[built("STG"), skipped("FCT")]);
    channels.server.ran("deploy", at(3.5), "completed", &[built("FCT")]);
    assert_eq!(told(&news(&channels, 4.0).await), ["still_failing FCT division_by_zero"]);
    fails(&channels, "2", 5.0, "FCT", "invalid identifier 'X'");
    assert_eq!(told(&news(&channels, 6.0).await), ["new FCT invalid_identifier", "still_failing FCT division_by_zero"]);
    channels.server.ran("3", at(7.0), "completed", &[built("FCT")]);
    assert_eq!(news(&channels, 8.0).await["title"], "2 recovered");
    assert_eq!(news(&channels, 8.0).await["title"], "All clear");
}

#[tokio::test]
async fn deploys_tests_and_runs_that_reach_no_node_are_incidents() {
    let channels = channels().await;
    let tested = result("STG", "complete", &[stage("Insert", "INSERT", None), failed_test("ID: Unique")]);
    channels.server.ran("1", at(1.0), "completed", &[tested]);
    channels.server.ran("2", at(2.0), "failed", &[]);
    fails(&channels, "deploy", 3.0, "REPORT", "Division by zero");
    let expected = ["REPORT division_by_zero", "- other", "STG test_failed"];
    assert_eq!(told(&news(&channels, 4.0).await), expected.map(|line| format!("new {line}")));
    for job in ["deploy", "2"] {
        channels.server.ran(job, at(5.0), "completed", &[built("STG")]);
    }
    assert_eq!(told(&news(&channels, 6.0).await), expected.map(|line| format!("recovered {line}")));
}

#[tokio::test]
async fn nodes_of_one_name_in_two_locations_each_get_their_own_diagnosis() {
    let (mut fixture, mut results) = (shop(), Vec::new());
    for (location, column, error) in [("L", "A", "Division by zero"), ("M", "B", "Numeric value 'x' is not recognized")]
    {
        let mut twin = node("TWIN", "table", &[("A", "NUMBER", "1"), ("B", "NUMBER", "2")], &["FROM @STG"]);
        let error = format!("DML operation to table TWIN failed on column {column} with error: {error}");
        let mut result = failed("TWIN", &error);
        (twin["id"], twin["locationName"], result["nodeID"]) = (location.into(), location.into(), location.into());
        fixture.add(twin);
        results.push(result);
    }
    let channels = Channels::of(fixture.serve().await).await;
    channels.server.all_fresh(at(2.0));
    channels.server.ran("1", at(1.0), "failed", &results);
    let news = news(&channels, 2.0).await;
    for (cause, column) in [("division_by_zero", "column A"), ("bad_value", "column B")] {
        assert_has(&items(&news["incidents"]).iter().find(|item| item["cause"] == cause).unwrap()["finding"], column);
    }
}

#[tokio::test]
async fn a_run_that_cannot_be_read_is_told_later() {
    let channels = channels().await;
    let run = fails(&channels, "1", 1.0, "FCT", "Division by zero");
    channels.server.fault("/results", None, FaultKind::Html);
    assert!(channels.digest(at(2.0)).await.verdict().is_err());
    let blind = channels.only("json");
    assert_eq!((&blind["title"], &blind["all_clear"]), (&json!("Could not check Coalesce, 1 new"), &json!(false)));
    assert_eq!(blind["incidents"][0]["runs"], json!([run]));
    channels.server.sandbox.clear_faults();
    channels.server.ran("2", at(3.0), "completed", &[built("STG")]);
    assert_eq!(told(&news(&channels, 900.0).await), ["new FCT division_by_zero"]);
}

#[tokio::test]
async fn the_frequent_schedule_sends_changes_alone_and_keeps_its_own_place() {
    let channels = channels().await;
    let titles = async |hour| {
        channels.digest_with(Mode::Changes, at(hour), &[]).await;
        each(&channels.take("json").into(), "title")
    };
    assert_eq!(titles(0.0).await, json!([]));
    fails(&channels, "1", 1.0, "FCT", "Division by zero");
    assert_eq!(titles(2.0).await, json!(["1 new"]));
    fails(&channels, "1", 2.5, "FCT", "Division by zero");
    assert_eq!(titles(3.0).await, json!([]));
    assert_eq!(news(&channels, 3.1).await["incidents"][0]["times"], 2);
    channels.server.fault("/api/v1/", None, status(401));
    assert_eq!((titles(3.2).await, titles(3.3).await), (json!(["Could not check Coalesce"]), json!([])));
    channels.server.sandbox.clear_faults();
    channels.server.ran("1", at(4.0), "completed", &all_built());
    assert_eq!(titles(5.0).await, json!(["1 recovered"]));
}

#[tokio::test]
async fn an_all_clear_can_be_turned_off_but_a_blind_spot_cannot() {
    let channels = channels().await;
    let sent = async |settings: &[(&str, &str)]| {
        let verdict = channels.digest_with(Mode::Full, at(1.0), settings).await.verdict();
        (verdict.is_ok(), channels.take("json").pop().unwrap_or_default())
    };
    let (is_ok, without_snowflake) = sent(&[("SNOWFLAKE_ACCOUNT_URL", ""), ("SNOWFLAKE_TOKEN", "")]).await;
    assert!(is_ok && without_snowflake["title"] == "All clear", "{without_snowflake:#}");
    assert_has(&without_snowflake["not_checked"], "Snowflake is not set up");
    let silent = ("PLUMBLINE_DIGEST_ALL_CLEAR", "off");
    assert_eq!(sent(&[silent]).await, (true, Value::Null));
    for fault in [
        ("SNOWFLAKE_TOKEN", "wrong"),
        ("SNOWFLAKE_TOKEN", ""),
        ("SNOWFLAKE_ACCOUNT_URL", ""),
        ("PLUMBLINE_SOURCE_MAX_AGE", "soon"),
    ] {
        assert_has(&sent(&[silent, fault]).await.1["title"], "not everything could be checked");
    }
    for filter in ["PLUMBLINE_DIGEST_ENVIRONMENTS", "PLUMBLINE_DIGEST_JOBS"] {
        let (is_ok, news) = sent(&[silent, (filter, "TYPO")]).await;
        assert!(!is_ok && news["all_clear"] == false);
        assert_has(&news["not_checked"], filter);
    }
}

#[tokio::test]
async fn a_filter_leaves_other_jobs_out() {
    let channels = channels().await;
    fails(&channels, "1", 1.0, "FCT", "Division by zero");
    fails(&channels, "2", 1.0, "REPORT", "Division by zero");
    let filter = [("PLUMBLINE_DIGEST_JOBS", "2"), ("PLUMBLINE_DIGEST_ENVIRONMENTS", "prod")];
    channels.digest_with(Mode::Full, at(2.0), &filter).await.verdict().unwrap();
    assert_eq!(told(&channels.only("json")), ["new REPORT division_by_zero"]);
}

#[tokio::test]
async fn a_preview_and_a_sample_move_nothing_on() {
    let channels = channels().await;
    fails(&channels, "1", 1.0, "FCT", "Division by zero");
    let (services, options) =
        (channels.process(&[]).services, Options { mode: Mode::Full, now: at(2.0), time_left: None });
    assert_eq!(digest::preview(&services, &options).await.unwrap().title, "1 new");
    assert_eq!(channels.take("json"), [Value::Null; 0]);
    digest::send_sample(&services, &options).await.unwrap().verdict().unwrap();
    assert_has(channels.only("json"), "A test message");
    insta::assert_snapshot!("teams_card", format!("{:#}", channels.only("teams")));
    insta::assert_snapshot!("slack_blocks", format!("{:#}", channels.only("slack")));
    assert_eq!(news(&channels, 2.0).await["title"], "1 new");
    let nowhere = digest::run(&channels.server.services, &options).await.err().unwrap();
    assert_has(nowhere.message, "PLUMBLINE_DIGEST_SLACK_URL");
}

#[tokio::test]
async fn a_throttled_webhook_is_tried_again_but_not_for_ever() {
    let channels = channels().await;
    for (name, waits) in [("slack", vec!["1"]), ("teams", vec!["3600"]), ("json", vec!["0"; 9])] {
        channels.hook(name, |hook| hook.throttles = waits);
    }
    assert!(channels.digest(at(2.0)).await.verdict().is_err());
    assert_eq!(["slack", "teams", "json"].map(|name| channels.take(name).len()), [1, 0, 0]);
    assert_eq!(channels.hook("json", |hook| hook.throttles.len()), 4);
}

#[tokio::test]
async fn one_wrong_address_holds_nobody_back() {
    let channels = channels().await;
    let report =
        channels.digest_with(Mode::Full, at(2.0), &[("PLUMBLINE_DIGEST_SLACK_URL", "hooks.example/s3cret")]).await;
    let fault = report.verdict().unwrap_err().message;
    assert!(fault.contains("PLUMBLINE_DIGEST_SLACK_URL") && !fault.contains("s3cret"), "{fault}");
    assert_eq!(channels.only("json")["title"], "All clear");
}

#[tokio::test(flavor = "multi_thread")]
async fn when_time_runs_short_the_rest_goes_undiagnosed() {
    let channels = channels().await;
    for (hour, node) in [(1.0, "STG"), (2.0, "FCT")] {
        fails(&channels, node, hour, node, "invalid identifier 'X'");
    }
    channels.server.sandbox.set_statement_duration(Duration::from_secs(600));
    channels.digest_with(Mode::Full, at(3.0), &[("PLUMBLINE_DIGEST_SECONDS", "4")]).await.verdict().unwrap();
    let news = channels.only("json");
    assert_eq!(told(&news), ["new STG invalid_identifier", "new FCT invalid_identifier"]);
    assert_has(&news["not_checked"], "sent undiagnosed");
}

#[tokio::test]
async fn hundreds_of_unlike_incidents_fit_every_channel() {
    let channels = channels().await;
    let errors = ["Division by zero", "invalid identifier 'X'", "boom"];
    for run in 0..100 {
        let results = errors.map(|error| failed(&format!("{}{run}{}", "<&é>".repeat(60), error.len()), error));
        channels.server.ran(&run.to_string(), at(1.0), "failed", &results);
    }
    assert_eq!(news(&channels, 2.0).await["incident_count"], 300);
    let slack = as_read(&channels.only("slack"));
    assert_has(&slack, &format!("… and {} more", 300 - slack.matches("\nNew: ").count()));
    assert_has(channels.only("teams"), " more. get_environment_health");
}

#[tokio::test]
async fn what_was_broken_before_the_first_digest_is_no_all_clear() {
    let channels = channels().await;
    let old = fails(&channels, "1", -30.0, "REPORT", "Division by zero");
    for hour in [0.0, 1.0] {
        let news = news(&channels, hour).await;
        assert_eq!((told(&news), &news["all_clear"]), (vec![], &json!(false)));
        assert_has(&news["older_failures"], &format!("run {old}"));
    }
    channels.server.ran("1", at(2.0), "completed", &all_built());
    assert_eq!(news(&channels, 3.0).await["all_clear"], true);

    let channels = self::channels().await;
    fails(&channels, "deploy", -30.0, "REPORT", "Division by zero");
    assert_eq!(told(&news(&channels, 0.0).await), ["new REPORT division_by_zero"]);
}

#[tokio::test]
async fn a_job_that_stopped_never_recovers_by_being_forgotten() {
    let channels = channels().await;
    (-20..0).for_each(|day| _ = channels.server.ran("1", at(f64::from(day) * 24.0 + 2.0), "completed", &all_built()));
    let mut titles = Vec::new();
    for day in (0..28).step_by(3) {
        titles.push(news(&channels, f64::from(day) * 24.0 + 7.0).await["title"].take());
    }
    titles.dedup();
    assert_eq!(titles, ["1 new", "1 still failing", "A failure is no longer followed", "All clear"]);
}

#[tokio::test]
async fn a_job_that_starts_again_recovers_and_a_cancelled_hang_does_not() {
    let channels = channels().await;
    (-5..0).for_each(|day| _ = channels.server.ran("1", at(f64::from(day) * 24.0 + 2.0), "completed", &all_built()));
    assert_eq!(told(&news(&channels, 7.0).await), ["new - missed_job"]);
    let run = channels.server.ran("1", at(8.0), "running", &[]);
    assert_eq!(told(&news(&channels, 12.0).await), ["new - hung_run", "recovered - missed_job"]);
    channels.server.ran_as(Some(run), "1", at(8.0), "canceled", &[built("STG")]);
    let after = news(&channels, 13.0).await;
    assert_eq!((told(&after), &after["all_clear"]), (vec![], &json!(false)));
    assert_has(&after["not_checked"], "did not complete");
}

#[tokio::test]
async fn a_build_that_ended_before_the_failure_is_no_recovery() {
    let channels = channels().await;
    fails(&channels, "1", 3.0, "FCT", "Division by zero");
    channels.server.ran("2", at(1.0), "completed", &all_built());
    assert_eq!(told(&news(&channels, 4.0).await), ["new FCT division_by_zero"]);
}

#[tokio::test]
async fn an_environment_that_is_out_of_sight_keeps_its_incidents() {
    let channels = channels().await;
    fails(&channels, "1", 1.0, "FCT", "Division by zero");
    news(&channels, 2.0).await;
    let only_other = json!({"data": [{"id": "9", "name": "OTHER"}]}).to_string();
    channels.server.fault("/environments?", Some(1), FaultKind::Body(only_other));
    channels.digest(at(3.0)).await;
    assert_has(&channels.only("json")["title"], "1 not rechecked");
    assert_eq!(news(&channels, 4.0).await["title"], "1 still failing");
}

#[tokio::test]
async fn results_that_never_come_are_given_up_aloud() {
    let channels = channels().await;
    let run = channels.server.ran("1", at(1.0), "completed", &all_built());
    channels.server.fault("/results", None, FaultKind::Html);
    for hour in [2.0, 200.0] {
        channels.server.loaded(at(hour));
        assert!(channels.digest(at(hour)).await.verdict().is_err());
    }
    assert_has(&channels.take("json")[1]["not_checked"], &format!("Run {run} (not failed), from now on"));
    assert_eq!(news(&channels, 201.0).await["title"], "All clear");
}

#[tokio::test]
async fn every_channel_links_to_the_diagnosis_when_the_address_is_set() {
    let channels = channels().await;
    fails(&channels, "2", 1.0, "FCT", "Division by zero");
    channels.digest_with(Mode::Full, at(2.0), &[("PLUMBLINE_PUBLIC_URL", "https://plumbline.example")]).await;
    let incident = channels.only("json")["incidents"][0].take();
    let link = format!("https://plumbline.example/results/{}", text(&incident["result_id"]));
    assert_eq!(incident["page_url"], link);
    assert_has(channels.only("slack"), &format!("<{link}|Open the diagnosis>"));
    assert_has(channels.only("teams"), &link);
    assert_has(channels.server.page(&link).await, "Division by zero");
}

use jiff::Timestamp;
use sandbox::{FaultKind, World};
use serde_json::{Value, json};

use crate::{estate::*, fixture::*, harness::*};

fn ago(count: f64) -> Timestamp {
    Timestamp::now() - hours(count)
}

async fn fresh_shop() -> Server {
    let server = shop().serve().await;
    server.all_fresh(ago(0.0));
    server
}

async fn health(server: &Server) -> Value {
    server.ok("get_environment_health", json!({})).await
}

fn kinds(health: &Value) -> Vec<(&str, &str)> {
    items(&health["problems"])
        .iter()
        .map(|found| (text(&found["kind"]), found["node"].as_str().unwrap_or("")))
        .collect()
}

#[tokio::test]
async fn a_sound_environment_says_what_was_checked() {
    let server = fresh_shop().await;
    for day in (0..5).rev() {
        server.ran("7", ago(f64::from(day) * 24.0 + 3.0), "completed", &all_built());
    }
    let health = health(&server).await;
    assert_eq!((&health["verdict"], &health["not_checked"]), (&json!("healthy"), &json!([])), "{health:#}");
    assert_eq!(health["checked"], json!(["the results of 5 of 5 runs", "1 source", "2 dynamic tables"]));
    assert_eq!((&health["jobs"][0]["success_rate"], &health["jobs"][0]["runs"]), (&json!(1.0), &json!(5)));
}

#[tokio::test]
async fn a_failed_run_with_no_results_is_not_counted_as_checked() {
    let server = fresh_shop().await;
    server.ran("7", ago(27.0), "completed", &all_built());
    let run = server.ran("7", ago(3.0), "failed", &[]);
    let now = health(&server).await;
    assert_eq!((&now["verdict"], &now["checked"][0]), (&json!("failing"), &json!("the results of 1 of 2 runs")));
    assert_has(&now["not_checked"], &format!("Which nodes failed in run {run}"));

    server.ran("7", ago(1.0), "completed", &all_built());
    let mended = health(&server).await;
    assert_eq!((&mended["verdict"], &mended["checked"][0]), (&json!("healthy"), &json!("the results of 2 of 3 runs")));
}

#[tokio::test]
async fn a_failed_deploy_leads_and_trends_follow() {
    let server = fresh_shop().await;
    for (day, fct_fails) in [false, true, false, true, false, false].into_iter().enumerate() {
        let start = ago(123.0 - day as f64 * 24.0);
        let mut load = stage("Insert", "INSERT", None);
        (load["startTime"], load["endTime"]) = (json!(start), json!(start + hours(if day < 5 { 0.01 } else { 0.1 })));
        let tested = result("REPORT", "complete", &[stage("Insert", "INSERT", None), failed_test("ID: Unique")]);
        let results = [
            result("STG", "complete", &[load]),
            if fct_fails { failed("FCT", "boom") } else { built("FCT") },
            if day < 4 { built("REPORT") } else { tested },
        ];
        server.ran("7", start, if fct_fails { "failed" } else { "completed" }, &results);
    }
    server.loaded(ago(30.0));
    let deploy = server.ran("deploy", ago(1.0), "failed", &[failed("FCT", "boom")]);
    let health = health(&server).await;
    assert_eq!(kinds(&health), [("failed_deploy", ""), ("stale_source", "ORDERS")]);
    assert!(text(&health["summary"]).starts_with(&format!("Run {deploy} is a deploy that failed")));
    assert_eq!(health["jobs"][0]["success_rate"], 0.67);
    assert_eq!(health["flaky_nodes"], json!([{"node": "FCT", "failed": 2, "of": 6}]));
    assert_eq!(health["slower_nodes"], json!([{"node": "STG", "seconds": 360, "usual_seconds": 36}]));
    assert_eq!(
        health["failing_tests"],
        json!([{"node": "REPORT", "test": "ID: Unique", "run_id": deploy - 1, "runs": 2}])
    );
}

#[tokio::test]
async fn a_job_that_did_not_start_and_a_run_that_does_not_end_are_found() {
    let server = fresh_shop().await;
    for day in (1..6).rev() {
        server.ran("7", ago(f64::from(day) * 24.0 + 5.0), "completed", &all_built());
        server.ran("8", ago(f64::from(day) * 24.0 + 3.0), "completed", &all_built());
    }
    server.ran("8", ago(3.0), "running", &[built("STG"), result("FCT", "running", &[])]);
    let health = health(&server).await;
    assert_eq!(kinds(&health), [("missed_job", ""), ("hung_run", "FCT")]);
    assert_has(&health["problems"][0]["finding"], "due 5 hours ago");
    assert_has(&health["problems"][1]["finding"], "for 3 hours, against a usual 10 minutes; it is on FCT");
    let one_job = server.ok("get_environment_health", json!({"job": "7"})).await;
    assert_eq!(kinds(&one_job), [("missed_job", "")]);
    assert_has(server.error("get_environment_health", json!({"job": "nope"})).await, "nope");
}

#[tokio::test]
async fn a_source_is_stale_by_its_own_age() {
    let server = fresh_shop().await;
    server.loaded(ago(30.0));
    let problem = health(&server).await["problems"][0].take();
    assert_has(&problem["finding"], "30 hours (by _FIVETRAN_SYNCED)");
    assert_eq!((&problem["affects"], items(&problem["feeds"]).len()), (&json!(5), 5));
    for age in ["2d", "l.ord*=never", "1, ORDERS=31h"] {
        assert_eq!(kinds(&health(&server.with(&[("PLUMBLINE_SOURCE_MAX_AGE", age)])).await), [], "{age}");
    }
    assert_eq!(kinds(&server.ok("get_environment_health", json!({"source_max_age_hours": 31})).await), []);
}

#[tokio::test]
async fn a_source_that_is_gone_is_not_fresh_and_does_not_hide_the_others() {
    let mut fixture = shop();
    fixture.source("GONE", "ID NUMBER, LOADED_AT DATE", "").table("X", &[], "FROM @GONE").sql("DROP TABLE DW.L.GONE");
    fixture.source("PLAIN", "ID NUMBER", "(1)").table("Y", &[], "FROM @PLAIN");
    let server = fixture.serve().await;
    server.all_fresh(ago(0.0));
    let fresh = health(&server).await;
    assert_eq!((&fresh["verdict"], &fresh["checked"][0]), (&json!("unknown"), &json!("2 sources")));
    assert_eq!(each(&fresh["not_checked"], "what"), json!(["The sources L.GONE"]));
    server.loaded(ago(50.0));
    assert_eq!(kinds(&health(&server).await), [("stale_source", "ORDERS")]);
}

#[tokio::test]
async fn each_state_of_a_dynamic_table_is_told_once_where_it_starts() {
    let server = fresh_shop().await;
    for (scheduling, outcome, age, below, expected) in [
        ("ACTIVE", "FAILED", 0.5, "UPSTREAM_FAILED", Some("dynamic_table_failed")),
        ("SUSPENDED", "FAILED", 9.0, "UPSTREAM_FAILED", Some("dynamic_table_failed")),
        ("SUSPENDED", "SUCCEEDED", 0.5, "SUCCEEDED", Some("dynamic_table_suspended")),
        ("ACTIVE", "SUCCEEDED", 3.0, "SUCCEEDED", Some("dynamic_table_lagging")),
        ("RUNNING", "SUCCEEDED", 1.1, "SUCCEEDED", None),
    ] {
        server.refreshed("LIVE", scheduling, outcome, "Division by zero", ago(age));
        server.refreshed("LIVE_TOTALS", "ACTIVE", below, "", ago(0.0));
        assert_eq!(kinds(&health(&server).await), Vec::from_iter(expected.map(|kind| (kind, "LIVE"))));
    }
}

#[tokio::test]
async fn a_failed_refresh_is_diagnosed_from_the_table_or_from_one_below_it() {
    let server = fresh_shop().await;
    server.refreshed("LIVE", "ACTIVE", "FAILED", "Numeric value 'N/A' is not recognized", ago(-0.1));
    server.refreshed("LIVE_TOTALS", "ACTIVE", "UPSTREAM_FAILED", "", ago(1.0));
    for node in ["live", "LIVE_TOTALS"] {
        let failure = server.ok("investigate_failure", json!({"node": node})).await["failures"][0].take();
        let told = ["node", "cause", "column", "bad_rows", "origins"].map(|field| failure[field].clone());
        assert_eq!(json!(told), json!(["LIVE", "bad_value", "NET", 1, ["L.ORDERS.AMOUNT"]]), "{failure:#}");
        assert_eq!((&failure["blocked"]["count"], &failure["history"]["state"]), (&json!(1), &json!("new")));
    }
}

#[tokio::test]
async fn what_cannot_be_seen_is_never_healthy() {
    let server = fresh_shop().await;
    server.ran("7", ago(3.0), "completed", &all_built());
    let unknown_because = async |server: &Server, needle: &str| {
        let health = health(server).await;
        assert_eq!(health["verdict"], "unknown", "{needle}");
        assert_has(&health["summary"], "not an all-clear");
        assert_has(&health["not_checked"], needle);
    };
    for (path, needle) in
        [("/results", "The results of 1 run"), ("/nodes", "Sources, dynamic"), ("/statements", "L.ORDERS")]
    {
        server.fault(path, None, status(403));
        unknown_because(&server.with(&[]), needle).await;
        server.sandbox.clear_faults();
        std::fs::remove_dir_all(server.store.path().join("store")).unwrap();
    }
    unknown_because(&server.with(&[("SNOWFLAKE_ACCOUNT_URL", "")]), "Sources and dynamic tables").await;
    server.loaded(ago(-9000.0));
    unknown_because(&server, "in the future").await;
    server.refreshed("LIVE", "ACTIVE", "CANCELLED", "", ago(0.0));
    unknown_because(&server, "cancelled or skipped").await;
    server.sql("DELETE FROM DW.SANDBOX.DYNAMIC_TABLES WHERE NAME = 'LIVE'");
    unknown_because(&server, "MONITOR").await;
    let diagnosis = server.ok("investigate_failure", json!({"node": "LIVE"})).await;
    assert_has(&diagnosis["summary"], "could not be checked");
    server.fault("/runs?", None, FaultKind::Html);
    server.error("get_environment_health", json!({})).await;
}

#[tokio::test]
async fn a_real_project_has_its_dynamic_tables_recognised() {
    let Some(project) = real_project("salesforce") else { return };
    let health = health(&Server::on(World::from_project(&project).unwrap()).await).await;
    assert_has(&health["not_checked"], "The dynamic tables of the database PROD");
    assert_ne!(health["verdict"], "healthy");
}

#[tokio::test]
async fn a_downstream_table_lags_by_the_target_below_it_or_by_a_day() {
    let server = fresh_shop().await;
    for (untargeted, age, expected) in [("'LIVE'", 3.0, 1), ("NAME", 3.0, 0), ("NAME", 30.0, 1)] {
        ["LIVE", "LIVE_TOTALS"].iter().for_each(|name| server.refreshed(name, "ACTIVE", "SUCCEEDED", "", ago(age)));
        server.sql(&format!("UPDATE DW.SANDBOX.DYNAMIC_TABLES SET TARGET_LAG_SEC = NULL WHERE NAME = {untargeted}"));
        assert_eq!(kinds(&health(&server).await), vec![("dynamic_table_lagging", "LIVE"); expected]);
    }
}

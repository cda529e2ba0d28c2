use std::time::Duration;

use sandbox::{FaultKind, World};
use serde_json::{Value, json};

use crate::{fixture::*, harness::*};

const LOCKED: &str = "Statement 'a' has locked table 'B' in transaction 1 and this lock has not yet been released.";

fn pair() -> Fixture {
    let mut fixture = Fixture::new();
    fixture.table("A", &[], "").table("B", &[], "FROM @A");
    fixture
}

fn loaded(name: &str, sql: &str, rows: u64) -> Value {
    let mut load = stage(&format!("Insert {name}"), sql, None);
    load["rowsInserted"] = rows.into();
    result(name, "complete", &[load])
}

#[tokio::test]
async fn a_failure_is_new_recurring_or_intermittent() {
    // g is a success, L the same failure, x another one and s a run that skipped the node.
    for (earlier, expected) in
        [("", ("new", 1, 1)), ("ggx", ("new", 2, 4)), ("gLs", ("recurring", 2, 3)), ("Lgg", ("intermittent", 2, 4))]
    {
        let mut fixture = pair();
        for letter in earlier.chars().chain(['L']) {
            match letter {
                'g' => fixture.run("completed", json!({}), &[built("B")]),
                's' => fixture.run("failed", json!({}), &[failed("A", "boom"), skipped("B")]),
                _ => fixture.failing("B", if letter == 'L' { LOCKED } else { "boom" }),
            };
        }
        let failure = fixture.diagnose().await["failures"][0].take();
        assert_eq!(
            (&failure["history"], &failure["retry"]),
            (&json!({"state": expected.0, "failed": expected.1, "of": expected.2}), &json!("will_help")),
            "{earlier}"
        );
    }
}

#[tokio::test]
async fn a_run_that_cannot_be_read_never_makes_a_failure_look_new() {
    let server =
        pair().run("completed", json!({}), &[built("B")]).failing("B", LOCKED).failing("B", LOCKED).serve().await;
    server.fault("/runs/2/results", None, FaultKind::Empty);
    let diagnosis = server.ok("investigate_failure", json!({})).await;
    assert_eq!((diagnosis["failures"][0].get("history"), diagnosis["failures"][0].get("changed")), (None, None));
    assert_has(&diagnosis["not_checked"], "1 earlier run in the history");
}

#[tokio::test]
async fn what_changed_is_told_without_values_and_fetched_once() {
    let parameters =
        |token: &str, day: &str| json!({"runTimeParameters": {"token": token, "day": day, "region": "eu"}});
    let mut fixture = pair();
    for rows in [1000, 1100, 900] {
        fixture.run(
            "completed",
            parameters("old-s3cret", "1"),
            &[loaded("A", "INSERT", rows), loaded("B", "INSERT INTO B\nSELECT 'old-s3cret',\n  x\nFROM A", 1)],
        );
    }
    fixture.run(
        "completed",
        json!({"runType": "deploy", "deployCommit": "abc123", "deployCommitMessage": "Cast x\n\nBody"}),
        &[],
    );
    let stages = [
        stage("Truncate Stage Table", "TRUNCATE IF EXISTS B", None),
        stage("Insert B", "INSERT INTO B\r\nSELECT 'new-s3cret',\r\n x::INT\r\nFROM A", Some("boom")),
    ];
    let server = fixture
        .run("failed", parameters("new-s3cret", "2"), &[loaded("A", "INSERT", 3), result("B", "error", &stages)])
        .serve()
        .await;
    for process in [&server, &server.with(&[])] {
        let diagnosis = process.ok("investigate_failure", json!({})).await;
        let changed = json!({
            "last_good_run": 3, "sql_diff": "- x\n+ x::INT", "deploys": [{"run_id": 4, "commit": "abc123", "message": "Cast x"}],
            "parameters": ["day", "token"], "row_counts": [{"node": "L.A", "rows": 3, "usual": 1000}],
        });
        assert_eq!(diagnosis["failures"][0]["changed"], changed);
        assert_has(&diagnosis["failures"][0]["warning"], "left the table empty");
        assert_eq!((server.requests_to("/runs/3/results"), server.requests_to("/runs/1/results")), (1, 1));
    }
    assert!(
        crate::stored::files(server.store.path())
            .iter()
            .all(|file| !std::fs::read_to_string(file).unwrap().contains("s3cret"))
    );
}

#[tokio::test]
async fn a_failed_deploy_says_where_it_stopped() {
    let mut fixture = pair();
    fixture.run("completed", json!({"runType": "deploy", "deployCommit": "good1"}), &[]);
    let error = "SQL compilation error: cannot change column X from type NUMBER(38,0) to VARCHAR(10)";
    let results = [
        result("A", "complete", &[stage("Delete Table", "DROP TABLE OLD", None)]),
        result("B", "error", &[stage("Change Column", "ALTER TABLE B ALTER X TYPE VARCHAR(10)", Some(error))]),
    ];
    let diagnosis =
        fixture.run("failed", json!({"runType": "deploy", "deployCommit": "bad2"}), &results).diagnose().await;
    assert_eq!(
        diagnosis["deploy"],
        json!({"commit": "bad2", "last_good": {"run_id": 1, "commit": "good1"}, "applied_count": 1, "applied": ["A"]})
    );
    let failure = &diagnosis["failures"][0];
    assert_eq!(
        (&failure["phase"], &failure["cause"], &failure["sql_excerpt"]),
        (&json!("alter"), &json!("type_mismatch"), &json!("ALTER TABLE B ALTER X TYPE VARCHAR(10)"))
    );
    assert_has(&failure["fix"], "commit, deploy in Coalesce, then rerun");
}

#[tokio::test]
async fn five_hundred_failures_are_one_finding_or_fit_the_cap() {
    let names: Vec<_> = (0..500).map(|number| format!("NODE_{number}")).collect();
    let mut fixture = Fixture::new();
    for name in &names {
        fixture.table(name, &[], "");
    }
    let all_fail =
        |error: &dyn Fn(&str) -> String| names.iter().map(|name| failed(name, &error(name))).collect::<Vec<_>>();
    fixture.run(
        "failed",
        json!({}),
        &all_fail(&|name| {
            format!("Warehouse 'WH' cannot be resumed because resource monitor '{name}' has exceeded its quota")
        }),
    );
    let server =
        fixture.run("failed", json!({}), &all_fail(&|name| format!("ambiguous column name '{name}'"))).serve().await;
    let one = server.ok("investigate_failure", json!({"run_id": 1})).await;
    assert_eq!(
        (each(&one["failures"], "count"), each(&one["failures"], "cause")),
        (json!([500]), json!(["warehouse_unavailable"]))
    );
    let many = server.call("investigate_failure", json!({"run_id": 2})).await;
    assert!(many["structuredContent"].to_string().len() <= 32_768 && text(&many["content"][0]["text"]).len() <= 32_768);
    assert_eq!(many["structuredContent"]["page"]["totals"]["failures"], 500);
}

#[tokio::test]
async fn three_failures_with_everything_to_say_fit_ten_kilobytes() {
    let mut fixture = Fixture::new();
    let long = |name: &str| format!("{name}_WITH_THE_LONG_NAME_OF_A_REAL_PROJECT");
    fixture.source(&long("SRC"), "ID NUMBER, AMOUNT VARCHAR", "(1, 'a'), (2, 'a'), (3, 'a'), (4, 'a'), (5, 'a')");
    fixture.view(&long("V"), &[("ID", "", "ID"), ("AMOUNT", "", "AMOUNT")], &format!("FROM @{}", long("SRC")));
    let (names, sql) =
        (["A", "B", "C"].map(long), |cast: &str| (0..200).map(|n| format!("column_{n}{cast},\n")).collect::<String>());
    for name in &names {
        fixture.table(name, &[("NET", "NUMBER", "AMOUNT::INT")], &format!("FROM @{}", long("V")));
        for n in 0..30 {
            fixture.table(&format!("{name}_{n}"), &[], &format!("FROM @{name}"));
        }
    }
    fixture.run("completed", json!({}), &names.clone().map(|name| loaded(&name, &sql(""), 1)));
    let error = format!("Numeric value 'a' is not recognized\n{}", "  and more besides".repeat(100));
    fixture.run(
        "failed",
        json!({}),
        &names.map(|name| result(&name, "error", &[stage(&format!("Insert {name}"), &sql("::INT"), Some(&error))])),
    );
    let result = fixture.serve().await.call("investigate_failure", json!({})).await;
    assert_eq!(each(&result["structuredContent"]["failures"], "bad_rows"), json!([5, 5, 5]));
    let sizes = [result["structuredContent"].to_string().len(), text(&result["content"][0]["text"]).len()];
    assert!(sizes.iter().all(|size| *size <= 10_000), "{sizes:?}");
}

#[tokio::test]
async fn a_slow_listing_goes_on_in_a_job_and_is_then_kept() {
    let server =
        Server::on(World::generated(700)).await.with(&[("PLUMBLINE_WAIT_SECONDS", "2"), ("SNOWFLAKE_ACCOUNT_URL", "")]);
    server.fault("nodes?detail=true", None, FaultKind::Delay(900));
    let mut first = server.ok("investigate_failure", json!({})).await;
    while first["status"] == "running" {
        first = server.ok("fetch_result", json!({"result_id": first["result_id"]})).await;
    }
    assert!(first["failures"][0]["cause"].is_string());
    server.services.workers.close();
    tokio::time::timeout(Duration::from_secs(60), server.services.workers.wait()).await.unwrap();
    let later = server.with(&[]).ok("investigate_failure", json!({})).await;
    assert!(later["failures"][0]["blocked"]["count"].is_number());
    assert_eq!(server.requests_to("nodes?detail=true"), 4);
}

#[tokio::test]
async fn a_list_that_lacks_the_run_itself_says_nothing_of_later_ones() {
    let server = Fixture::new().table("A", &[], "").failing("A", "boom").serve().await;
    server.fault("/runs?", None, sandbox::FaultKind::Body(json!({"data": [], "next": null}).to_string()));
    let diagnosis = server.ok("investigate_failure", json!({"run_id": 1})).await;
    assert_eq!(diagnosis.get("later_run"), None);
    assert_has(&diagnosis["not_checked"], "lacks run 1 itself");
}

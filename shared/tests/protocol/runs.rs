use sandbox::FaultKind;
use serde_json::json;

use crate::{fixture::*, harness::*};

async fn one_run() -> Server {
    let tested = result("T", "complete", &[failed_test("ID: Null")]);
    Fixture::new()
        .run("failed", json!({}), &[built("OK"), failed("BAD", "boom"), skipped("NEXT"), tested])
        .serve()
        .await
}

#[tokio::test]
async fn results_leave_out_what_went_well_unless_asked() {
    let server = one_run().await;
    let results = server.ok("get_run_results", json!({"run_id": "1"})).await;
    assert_eq!(results["failed"], json!([{"node": "BAD", "stage": "Insert BAD", "error": "boom"}]));
    assert_eq!(
        (&results["skipped"], each(&results["failed_tests"], "test"), results.get("succeeded")),
        (&json!(["NEXT"]), json!(["ID: Null"]), None)
    );
    assert_eq!(
        each(&server.ok("get_run_results", json!({"run_id": 1, "include_succeeded": true})).await["succeeded"], "node"),
        json!(["OK", "T"])
    );
    assert_eq!(
        server.ok("get_run_results", json!({"run_id": 1, "node": "bad"})).await["stages"][0]["sql"],
        "INSERT INTO T SELECT 1"
    );
    assert_has(server.error("get_run_results", json!({"run_id": 1, "node": "BADD"})).await, "Choose from: BAD");
    assert_has(server.error("get_run_results", json!({"run_id": 9})).await, "Run 9 was not found");
}

#[tokio::test]
async fn one_empty_reply_gives_partial_details() {
    let server = one_run().await;
    server.fault("/results", None, FaultKind::Empty);
    let details = server.ok("get_job_details", json!({"run_id": 1})).await;
    assert_eq!(
        (&details["run"]["status"], details.get("failed"), details.get("counts")),
        (&json!("failed"), None, None)
    );
    assert_has(&details["not_checked"], "an empty body");

    server.sandbox.clear_faults();
    server.fault("/runs/1$", None, FaultKind::Empty);
    let details = server.ok("get_job_details", json!({"run_id": 1})).await;
    assert_eq!(
        (&details["run"]["status"], &details["failed"][0]["node"]),
        (&json!("failed"), &json!("BAD")),
        "the list stands in"
    );
}

#[tokio::test]
async fn runs_are_filtered_by_job_status_and_time() {
    let mut fixture = Fixture::new();
    for (status, job) in [("failed", 1), ("completed", 2), ("failed", 2), ("canceled", 1), ("initializing", 1)] {
        fixture.run(status, json!({"jobID": job}), &[]);
    }
    let server = fixture.serve().await;
    for (filters, ids) in [
        (json!({}), json!([5, 4, 3, 2, 1])),
        (json!({"status": "FAILED", "job": "2"}), json!([3])),
        (json!({"status": "cancelled"}), json!([4])),
        (json!({"status": "running"}), json!([5])),
        (json!({"since": "2026-05-02", "until": "2026-05-03"}), json!([3, 2])),
        (json!({"type": "deploy"}), json!([])),
        (json!({"limit": 2, "before": 4}), json!([3, 2])),
    ] {
        assert_eq!(each(&server.ok("list_runs", filters.clone()).await["runs"], "id"), ids, "{filters}");
    }
    let cut = server.ok("list_runs", json!({"limit": 2})).await;
    assert_eq!((&cut["total"], &cut["next_before"]), (&json!(5), &json!(4)));
    assert_has(server.error("list_runs", json!({"job": "NIGHTLY"})).await, "There is no job called 'NIGHTLY'");
}

#[tokio::test]
async fn names_from_the_overview_work_in_other_tools() {
    let server = Server::demo().await;
    let overview = server.ok("list_environments", json!({})).await;
    assert_eq!(
        (each(&overview["environments"], "name"), &overview["default_environment"]),
        (json!(["PROD", "DEV"]), &json!("PROD"))
    );
    let job = text(&overview["jobs"][0]["name"]);
    let runs = server.ok("list_runs", json!({"environment": "prod", "job": job.to_lowercase()})).await;
    assert!(
        !items(&runs["runs"]).is_empty()
            && items(&runs["runs"]).iter().all(|run| run["job"] == job && run["environment"] == "PROD")
    );
    let workspace = &overview["workspaces"][0]["name"];
    assert_eq!(server.ok("search_nodes", json!({"query": "*", "workspace": workspace})).await["workspace"], *workspace);
    let undecided =
        server.with(&[("PLUMBLINE_DEFAULT_ENVIRONMENT", "")]).error("search_nodes", json!({"query": "*"})).await;
    assert_has(undecided, "Name an environment: PROD");
}

#[tokio::test]
async fn a_built_node_shows_its_stages_under_any_name_that_leads_to_it() {
    use crate::fixture::*;
    let mut before_the_rename = built("NEW");
    before_the_rename["name"] = "OLD".into();
    let mut fixture = Fixture::new();
    fixture.table("NEW", &[], "").table("Größe", &[], "");
    let server = fixture.run("completed", json!({}), &[before_the_rename, built("Größe")]).serve().await;
    for (name, reads) in [("old", 1), ("id-NEW", 1), ("L.Größe", 1), ("L.NEW", 2), ("GRÖßE", 2)] {
        let before = server.requests_to("/results");
        let stages = server.ok("get_run_results", json!({"run_id": 1, "node": name})).await["stages"].take();
        assert_eq!(each(&stages, "sql"), json!(["INSERT INTO T SELECT 1"]), "{name}");
        assert_eq!(server.requests_to("/results") - before, reads, "{name}");
    }
}

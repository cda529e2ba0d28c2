//! Starting, retrying and cancelling runs.

use std::time::Duration;

use aws_lc_rs::{encoding::AsDer, rsa};
use base64::{Engine, prelude::BASE64_STANDARD};
use sandbox::{FaultKind, World, demo};
use serde_json::{Value, json};

use crate::{harness::*, stored::files, writing::*};

const EVERYWHERE: (&str, &str) = ("PLUMBLINE_WRITE_TARGETS", "workspace:*, environment:*");

async fn operator() -> Server {
    Server::demo().await.writer_with(&[EVERYWHERE])
}

fn catalogue(place: &str) -> Value {
    json!({"environment": place, "job": "catalogue"})
}

#[tokio::test]
async fn everything_runs_only_when_asked_for_in_so_many_words() {
    let server = operator().await;
    for (arguments, told) in [
        (json!({"environment": "PROD"}), "Say what to run"),
        (json!({"environment": "PROD", "include": "", "job": null}), "Say what to run"),
        (json!({"environment": "PROD", "exclude": "{ name: X }"}), "Say what to run"),
        (json!({"environment": "PROD", "job": "NIGHTLY", "exclude": "{ name: X }"}), "Give a job alone"),
        (json!({"environment": "PROD", "include": "{ name: NOTHING }"}), "picks no node"),
        (json!({"environment": "PROD", "include": "FCT_ORDERS"}), "`include` is wrong"),
        (json!({"environment": "PROD", "job": "NIGHTY"}), "Choose from: NIGHTLY"),
        (json!({"job": "NIGHTLY"}), "Name where to run"),
    ] {
        assert_has(server.error("start_run", arguments).await, told);
    }
    let slip = json!({"environment": "PROD", "include": "{ name: FCT_ORDERS } OR { name: FCT_RETRUNS }"});
    assert_eq!(server.ok("start_run", slip).await["warnings"], json!(["{ name: FCT_RETRUNS } matches no node."]));
    let nameless = server.writer_with(&[("SNOWFLAKE_USERNAME", "")]);
    assert_has(nameless.error("start_run", in_workspace(json!({"job": 3}))).await, "must set SNOWFLAKE_USERNAME");
    let all = server.ok("start_run", json!({"environment": "PROD", "all_nodes": true})).await;
    assert_has(&all["summary"], "run ALL nodes in environment PROD. It builds 18 nodes");
    server.write("set_job", in_workspace(json!({"name": "NEW", "include": "{ name: * }"}))).await;
    assert_has(server.error("start_run", json!({"environment": "PROD", "job": "NEW"})).await, "not deployed to PROD");
}

#[tokio::test]
async fn each_kind_of_credentials_is_sent_with_the_places_role() {
    let demo = Server::demo().await;
    let key = BASE64_STANDARD.encode(rsa::KeyPair::generate(rsa::KeySize::Rsa2048).unwrap().as_der().unwrap().as_ref());
    let pem = format!("-----BEGIN PRIVATE KEY-----\\n{key}\\n-----END PRIVATE KEY-----");
    let server = demo.writer_with(&[
        EVERYWHERE,
        ("SNOWFLAKE_KEY_PAIR_KEY", &pem),
        ("SNOWFLAKE_AUTH_TYPE", "DEV=OAuth, workspace:*=password"),
        ("SNOWFLAKE_ROLE", "etl, PROD=etl_prod"),
        ("SNOWFLAKE_WAREHOUSE", "PROD=big"),
    ]);
    let refused = server.error("start_run", server.previewed("start_run", catalogue("DEV")).await).await;
    assert_has(refused, "It was sent with OAuth");
    server.sandbox.change(|world| world.enable_oauth("DEV")).unwrap();
    for arguments in [catalogue("DEV"), catalogue("PROD"), in_workspace(json!({"job": 3, "parallelism": 2}))] {
        server.write("start_run", arguments).await;
    }
    let bodies: Vec<Value> = server.writes().into_iter().skip(1).map(|request| request.body).collect();
    let sent = &bodies[1]["userCredentials"]["snowflakeKeyPairKey"];
    assert_eq!(text(sent).lines().filter(|line| !line.starts_with('-')).collect::<String>(), key);
    assert_eq!(
        bodies,
        [
            json!({"runDetails": {"environmentID": "2", "jobID": "3"}, "userCredentials": {"snowflakeAuthType": "OAuth", "snowflakeRole": "ETL"}}),
            json!({"runDetails": {"environmentID": "1", "jobID": "3"}, "userCredentials": {
                "snowflakeAuthType": "KeyPair", "snowflakeUsername": "LOADER", "snowflakeKeyPairKey": sent,
                "snowflakeRole": "ETL_PROD", "snowflakeWarehouse": "BIG"}}),
            json!({"runDetails": {"environmentID": "3", "jobID": "3", "parallelism": 2}, "userCredentials": {
                "snowflakeAuthType": "Basic", "snowflakeUsername": "LOADER", "snowflakePassword": "pipeline-password",
                "snowflakeRole": "ETL"}}),
        ]
    );
}

#[tokio::test]
async fn no_secret_of_a_run_is_shown_or_stored() {
    let server = operator().await;
    let parameters = json!({"export_api_key": "marked-secret-value", "day": "2027-01-01", "blank": "", "tables": ["A", {"token": "marked-secret-too"}]});
    let arguments = in_workspace(json!({"include": "+{ name: DAILY_SALES }", "parameters": parameters, "wait": true}));
    let mut seen =
        vec![server.call("start_run", arguments.clone()).await, server.write("start_run", arguments.clone()).await];
    assert_has(&seen[0], "day=2027-01-01");
    assert_has(&seen[0], "tables=[A, {token=");
    assert_eq!(server.writes()[0].body["parameters"], parameters);
    for echoed in ["marked-secret-value", "pipeline-password"] {
        let body = json!({"error": {"errorString": format!("cannot use {echoed}")}}).to_string();
        server.strike("POST", "startRun", 0, FaultKind::Status { code: 400, retry_after: None, body: Some(body) });
        seen.push(server.error("start_run", server.previewed("start_run", arguments.clone()).await).await.into());
    }
    let stored = files(server.store.path())
        .into_iter()
        .map(|file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned());
    for text in stored.chain(seen.iter().map(Value::to_string)) {
        assert!(!text.contains("marked-secret") && !text.contains("pipeline-password"), "{text}");
    }
}

#[tokio::test]
async fn a_failed_deploy_needs_force() {
    let server = operator().await;
    let confirmed = server.previewed("start_run", catalogue("PROD")).await;
    server.sandbox.change(|world| world.set_status("PROD", "Failed Deploy")).unwrap();
    assert_has(server.error("start_run", confirmed).await, "pass force=true");
    assert!(server.writes().is_empty());
    server.write("start_run", and(&catalogue("PROD"), json!({"force": true}))).await;
    assert_eq!(server.writes()[0].body["runDetails"]["forceIgnoreWorkspaceStatus"], true);
}

#[tokio::test]
async fn a_run_is_started_once() {
    let server = operator().await;
    let (first, second) = (
        server.previewed("start_run", catalogue("PROD")).await,
        server.previewed("start_run", catalogue("PROD")).await,
    );
    server.strike("POST", "startRun", 0, after(status(504)));
    assert_eq!(server.ok("start_run", first).await["run_id"], 825);
    assert_has(server.error("start_run", second).await, "changed after the preview");
    assert_eq!(server.writes().len(), 1);
}

#[tokio::test]
async fn waiting_follows_a_run_over_many_fetches_to_its_diagnosis() {
    let server = Server::demo().await.writer_with(&[("PLUMBLINE_WAIT_SECONDS", "1")]);
    server.sandbox.set_run_duration(Duration::from_secs(3600));
    let arguments = in_workspace(json!({"include": "+{ name: FCT_SHIPMENTS }", "wait": true}));
    let mut answer = server.ok("start_run", server.previewed("start_run", arguments).await).await;
    let fetch = json!({"result_id": answer["result_id"]});
    while answer.get("run_id").is_none() || !text(&answer["progress"]).starts_with("Run ") {
        answer = server.with(&[("PLUMBLINE_WAIT_SECONDS", "1")]).ok("fetch_result", fetch.clone()).await;
    }
    assert_eq!((&answer["status"], &answer["run_id"]), (&json!("running"), &json!(825)));
    server.sandbox.change(World::finish_runs);
    let ended = server.with(&[]).ok("fetch_result", fetch).await;
    assert_eq!((&ended["run"]["id"], &ended["failures"][0]["bad_rows"]), (&json!(825), &json!(demo::BAD_ROWS)));
}

#[tokio::test]
async fn a_retry_finds_a_fix_in_a_node_that_was_deleted_and_made_again() {
    let server = operator().await;
    server.write("edit_node", freight_fix()).await;
    let made_again = and(&server.raw("FCT_SHIPMENTS").await, json!({"id": "another"}));
    server.write("delete_node", edit("FCT_SHIPMENTS", json!({}))).await;
    server.sandbox.change(|world| world.add_node(WORKSPACE, made_again));
    let preview = server.ok("retry_run", json!({"run_id": demo::BAD_VALUE_RUN})).await;
    assert_has(&preview["warnings"], "MART.FCT_SHIPMENTS differs from what is deployed");
}

#[tokio::test]
async fn a_retry_says_that_it_will_fail_again_and_that_the_fix_is_not_deployed() {
    let server = operator().await;
    let retry = json!({"run_id": demo::BAD_VALUE_RUN, "wait": true});
    let preview = server.ok("retry_run", retry.clone()).await;
    assert_has(&preview["summary"], "expected to FAIL AGAIN at FCT_SHIPMENTS");
    assert_eq!((preview.get("warnings"), &preview["not_checked"]), (None, &json!([])));
    server.write("edit_node", freight_fix()).await;
    assert_has(
        &server.ok("retry_run", retry.clone()).await["warnings"],
        "workspace Development, MART.FCT_SHIPMENTS differs from what is deployed",
    );
    let again = server.write("retry_run", retry).await;
    assert_eq!((&again["run"]["rerun_of"], &again["failures"][0]["cause"]), (&json!(824), &json!("bad_value")));

    server.sandbox.change(|world| world.deploy(WORKSPACE, "PROD")).unwrap();
    let retry = json!({"run_id": again["run"]["id"], "wait": true});
    let preview = server.ok("retry_run", retry.clone()).await;
    assert_has(&preview["summary"], "Deploy 826 has been made since");
    assert_eq!(preview.get("warnings"), None);
    assert_eq!(server.write("retry_run", retry).await["run"]["status"], "completed");
    assert_has(
        &server.ok("retry_run", json!({"run_id": demo::LOCK_TIMEOUT_RUN})).await["warnings"],
        "has run again since",
    );
    for (run, told) in [(demo::LAST_GOOD_RUN, "nothing to resume"), (demo::FAILED_DEPLOY_RUN, "is a deploy")] {
        assert_has(server.error("retry_run", json!({"run_id": run})).await, told);
    }
}

#[tokio::test]
async fn a_retry_in_a_workspace_is_bound_to_the_nodes_of_its_run() {
    let server = operator().await;
    for work in [json!({"include": "+{ name: FCT_SHIPMENTS }"}), json!({"job": "NIGHTLY"})] {
        let failed = server.write("start_run", in_workspace(and(&work, json!({"wait": true})))).await;
        let (retry, id) = (json!({"run_id": failed["run"]["id"]}), &failed["run"]["id"]);
        let confirmed = server.previewed("retry_run", retry).await;
        server.write("edit_node", edit("FCT_SHIPMENTS", json!({"config": {"preSQL": format!("SELECT {id}")}}))).await;
        assert_has(server.error("retry_run", confirmed).await, "changed after the preview");
    }
    assert_eq!(server.requests_to("rerun"), 0);

    let failed = server.refresh("+{ name: FCT_SHIPMENTS }").await;
    let confirmed = server.previewed("retry_run", json!({"run_id": failed["run"]["id"]})).await;
    server.write("edit_node", edit("DAILY_SALES", json!({"description": "Not in that run."}))).await;
    assert_has(&server.ok("retry_run", confirmed).await["summary"], "has been started");
}

#[tokio::test]
async fn a_retry_reads_its_run_once_and_few_nodes_and_says_what_it_left_out() {
    let server = operator().await;
    let retry = json!({"run_id": demo::BAD_VALUE_RUN});
    server.ok("retry_run", retry.clone()).await;
    assert_eq!(server.requests_to(&format!("/runs/{}/results", demo::BAD_VALUE_RUN)), 1);
    assert_eq!(server.requests_to("workspaces/3/nodes?"), 0);

    server.write("delete_node", edit("STG_SHIPMENTS", json!({}))).await;
    assert_has(&server.ok("retry_run", retry).await["not_checked"], "has changed or removed STAGE.STG_SHIPMENTS");
}

#[tokio::test]
async fn a_retry_whose_warehouse_is_slow_tells_what_was_found_so_far() {
    let server = Server::demo().await.writer_with(&[EVERYWHERE, ("PLUMBLINE_WAIT_SECONDS", "3")]);
    server.fault("/statements", None, FaultKind::Delay(30_000));
    let preview = fetched(&server, server.ok("retry_run", json!({"run_id": demo::BAD_VALUE_RUN})).await).await;
    assert_has(&preview["summary"], "expected to FAIL AGAIN at FCT_SHIPMENTS");
    assert_has(&preview["not_checked"], "Not yet looked at");
}

#[tokio::test]
async fn a_run_is_cancelled_only_while_it_runs() {
    let server = Server::demo().await.writer_with(&[("COALESCE_ORG_ID", "org-7")]);
    server.sandbox.set_run_duration(Duration::from_secs(3600));
    let run = json!({"run_id": server.write("start_run", in_workspace(json!({"job": "CATALOGUE"}))).await["run_id"]});
    assert_has(
        &server.ok("start_run", in_workspace(json!({"job": "NIGHTLY"}))).await["warnings"],
        "Not finished there yet: run 825",
    );
    assert_has(server.error("retry_run", run.clone()).await, "is still");
    assert_eq!(server.write("cancel_run", run.clone()).await["run_status"], "canceled");
    assert_eq!(server.writes()[1].body, json!({"runID": 825, "environmentID": "3", "orgID": "org-7"}));
    assert_has(server.error("cancel_run", run).await, "already ended as canceled");
}

use std::time::Duration;

use reqwest::Method;
use sandbox::{World, demo};
use serde_json::{Value, json};

use crate::{Client, column, items, names, text};

fn order(details: Value) -> Value {
    json!({ "runDetails": details, "userCredentials": { "snowflakeUsername": "U", "snowflakePassword": "hunter2" } })
}

impl Client {
    async fn schedule(&self, call: &str, body: &Value) -> (u16, Value) {
        self.write(Method::POST, &format!("/scheduler/{call}"), body).await
    }

    async fn start(&self, call: &str, details: Value) -> u64 {
        let (status, reply) = self.schedule(call, &order(details)).await;
        assert_eq!(status, 200, "{reply}");
        reply["runCounter"].as_u64().unwrap()
    }

    async fn run_in_workspace(&self, selector: &str) -> Vec<Value> {
        self.results(self.start("startRun", json!({ "environmentID": "3", "includeNodesSelector": selector })).await)
            .await
    }

    async fn status(&self, run: u64) -> Value {
        self.get(&format!("/scheduler/runStatus?runCounter={run}")).await["runStatus"].clone()
    }
}

fn stages(result: &Value) -> Vec<&str> {
    items(&result["queryResults"]).iter().map(|stage| text(&stage["name"])).collect()
}

#[tokio::test]
async fn a_fix_passes_in_the_workspace_and_in_production_only_once_deployed() {
    let client = Client::demo().await;
    let results = client.run_in_workspace("{ name: FCT_SHIPMENTS }+").await;
    let recorded = client.results(demo::BAD_VALUE_RUN).await;
    let failure = recorded.iter().find(|node| node["runState"] == "error").unwrap();
    assert_eq!(results[0]["queryResults"][0]["error"], failure["queryResults"][0]["error"]);
    assert_eq!(names(&results, "skipped"), names(&recorded, "skipped"));

    let mut node = client.node("FCT_SHIPMENTS").await;
    column(&mut node, "FREIGHT_COST")["sources"][0]["transform"] =
        "TRY_TO_NUMBER(\"STG_SHIPMENTS\".\"FREIGHT\", 10, 2)".into();
    client.put(&node).await;
    let rerun = client.start("rerun", json!({ "runID": "825" })).await;
    assert_eq!(client.get(&format!("/api/v1/runs/{rerun}")).await["reRunID"], "825");
    assert_eq!(names(&client.results(rerun).await, "complete").len(), 5);
    let added = "SELECT COUNT(*), COUNT_IF(freight_cost IS NULL) FROM \
                 (SELECT * FROM roastery_work.mart.fct_shipments EXCEPT SELECT * FROM roastery.mart.fct_shipments)";
    assert_eq!(client.sql(added).await, json!([["27", demo::BAD_ROWS.to_string()]]));

    assert_eq!(client.status(client.start("rerun", json!({ "runID": "824" })).await).await, "failed");
    assert_eq!(client.sandbox.change(|world| world.deploy("Development", "PROD")).unwrap(), 828);
    assert_eq!(names(&client.results(828).await, "complete"), ["FCT_SHIPMENTS"]);
    assert_eq!(client.status(client.start("rerun", json!({ "runID": "827" })).await).await, "completed");
    assert_eq!(client.sql(added).await, json!([["0", null]]));
}

#[tokio::test]
async fn selectors_override_a_job_and_nothing_means_everything() {
    let client = Client::demo().await;
    for (mut details, count) in [
        (json!({}), 18),
        (json!({ "jobID": "3" }), 2),
        (json!({ "jobID": "3", "includeNodesSelector": "{ name: STG_ORDERS }" }), 1),
        (json!({ "excludeNodesSelector": "{ location: MART }" }), 8),
        (json!({ "includeNodesSelector": "{ name: STG_ORDERS || name: STG_RETURNS }" }), 0),
    ] {
        details["environmentID"] = "3".into();
        assert_eq!(client.results(client.start("startRun", details.clone()).await).await.len(), count, "{details}");
    }
    assert_eq!(names(&client.results(825).await, "error"), ["FCT_SHIPMENTS"]);
    assert!(!client.get("/api/v1/runs/825").await.to_string().contains("hunter2"));
}

#[tokio::test]
async fn the_scheduler_demands_its_exact_types_and_credentials() {
    let client = Client::demo().await;
    let signed_in = |credentials: Value| json!({ "runDetails": { "environmentID": "1", "jobID": "3" }, "userCredentials": credentials });
    let key_pair = |key: &str| {
        signed_in(json!({ "snowflakeAuthType": "KeyPair", "snowflakeUsername": "U", "snowflakeKeyPairKey": key }))
    };
    let pem = |label: &str| format!("-----BEGIN {label}-----\nAAAA\n-----END {label}-----\n");
    let oauth = signed_in(json!({ "snowflakeAuthType": "OAuth" }));
    for (call, body) in [
        ("startRun", order(json!({ "environmentID": 1 }))),
        ("startRun", order(json!({ "environmentID": "PROD" }))),
        ("startRun", order(json!({ "environmentID": "1", "jobID": 3 }))),
        ("startRun", order(json!({ "environmentID": "1", "jobID": "9" }))),
        ("startRun", json!({ "runDetails": { "environmentID": "1" } })),
        ("startRun", signed_in(json!({ "snowflakeUsername": "U" }))),
        ("startRun", key_pair("/keys/pipeline.p8")),
        ("startRun", key_pair(&pem("ENCRYPTED PRIVATE KEY"))),
        ("startRun", oauth.clone()),
        ("rerun", order(json!({ "runID": 824 }))),
        ("rerun", order(json!({ "runID": "822" }))),
        ("rerun", order(json!({ "runID": "804" }))),
        ("rerun", json!({ "runID": 824 })),
        ("cancelRun", json!({ "runID": 824, "environmentID": "1" })),
    ] {
        let (status, reply) = client.schedule(call, &body).await;
        assert!(status == 400 && reply["error"]["errorString"].is_string(), "{call} {body}: {reply}");
    }
    assert_eq!(client.schedule("startRun", &key_pair(&pem("PRIVATE KEY"))).await.1["runCounter"], 825);
    client.sandbox.change(|world| world.enable_oauth("PROD")).unwrap();
    assert_eq!(client.schedule("startRun", &oauth).await.0, 200);
}

#[tokio::test]
async fn after_a_failed_deploy_only_forced_runs_start() {
    let client = Client::demo().await;
    let mut node = client.node("STG_CARRIERS").await;
    column(&mut node, "CARRIER_NAME")["sources"][0]["transform"] = "NO_SUCH_COLUMN".into();
    client.put(&node).await;
    let deploy = client.sandbox.change(|world| world.deploy("Development", "PROD")).unwrap();
    assert_eq!(client.status(deploy).await, "failed");
    client.sandbox.change(|world| world.set_status("DEV", "Failed Deploy")).unwrap();

    for id in ["1", "2"] {
        let with = |flag: &str| order(json!({ "environmentID": id, "jobID": "3", flag: true }));
        assert_eq!(client.schedule("startRun", &with("forceIgnoreWorkspaceStatus")).await.0, 200);
        assert_eq!(client.schedule("startRun", &with("forceIgnoreEnvironmentStatus")).await.0, 400);
        assert_eq!(client.get(&format!("/api/v1/environments/{id}")).await["status"], "Failed Deploy");
    }
}

#[tokio::test]
async fn a_slow_run_can_be_cancelled_and_otherwise_ends_by_itself() {
    let client = Client::demo().await;
    let details = json!({ "environmentID": "1", "jobID": "3" });
    client.sandbox.set_run_duration(Duration::from_secs(600));
    let (first, second) =
        (client.start("startRun", details.clone()).await, client.start("startRun", details.clone()).await);
    assert_eq!(client.status(first).await, "waitingToRun");
    assert_eq!(client.get("/api/v1/environments/1").await["currentlyRunningJobs"], json!([first, second]));
    for (body, status) in [
        (json!({ "runID": first }), 400),
        (json!({ "runID": first.to_string(), "environmentID": "1" }), 400),
        (json!({ "runID": first, "environmentID": "2" }), 400),
        (json!({ "runID": first, "environmentID": "1" }), 204),
    ] {
        assert_eq!(client.schedule("cancelRun", &body).await.0, status, "{body}");
    }
    client.sandbox.change(World::finish_runs);
    assert_eq!([client.status(first).await, client.status(second).await], ["canceled", "completed"]);

    let third = client.start("startRun", details.clone()).await;
    assert_eq!(client.schedule("cancelRun", &json!({ "environmentID": "1" })).await.0, 204);
    assert_eq!(client.status(third).await, "canceled");

    client.sandbox.set_run_duration(Duration::from_millis(40));
    let fourth = client.start("startRun", details).await;
    let ended = async {
        while client.status(fourth).await != "completed" {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), ended).await.unwrap();
}

#[tokio::test]
async fn a_new_dimension_needs_a_business_key_and_numbers_its_rows() {
    let client = Client::demo().await;
    let mut node = client.create("Dimension", &["STG_CARRIERS"]).await;
    assert!(client.run_in_workspace("{ name: DIM_CARRIERS }").await[0]["renderQueryResult"]["error"].is_object());
    column(&mut node, "CARRIER_CODE")["isBusinessKey"] = true.into();
    client.put(&node).await;
    for expected in [&["Create Dimension Table", "MERGE DIM_CARRIERS"][..], &["MERGE DIM_CARRIERS"]] {
        assert_eq!(stages(&client.run_in_workspace("{ name: DIM_CARRIERS }").await[0]), expected);
    }
    let keys = "SELECT dim_carriers_key, system_version FROM roastery_work.stage.dim_carriers ORDER BY 1";
    assert_eq!(client.sql(keys).await, json!([["1", "1"], ["2", "1"], ["3", "1"]]));
}

#[tokio::test]
async fn a_nodes_options_decide_what_runs() {
    let client = Client::demo().await;
    let mut plain = client.create("Stage", &["SHIPMENTS"]).await;
    plain["metadata"]["columns"] = json!([column(&mut plain, "CARRIER_CODE")]);
    let (mapping, source) = (&plain["metadata"]["sourceMapping"][0], &plain["metadata"]["columns"][0]["sources"][0]);
    let twice = |strategy: &str| {
        json!({ "/config/insertStrategy": strategy, "/metadata/sourceMapping": [mapping, mapping],
                "/metadata/columns/0/sources": [source, source] })
    };
    let overridden = |sql: &str| json!({ "/materializationType": "view", "/overrideSQL": true, "/metadata/sourceMapping/0/customSQL/customSQL": sql });
    let tested = |continues: bool| {
        json!({ "/metadata/appliedNodeTests": [
            { "name": "Empty", "templateString": "SELECT 1", "runOrder": "Before", "continueOnFailure": continues }] })
    };
    let join = "/metadata/sourceMapping/0/join/joinCondition";
    for (changes, outcome) in [
        (json!({}), "150"),
        (json!({ "/config/truncateBefore": false }), "300"),
        (json!({ "/config": { "truncateBefore": true, "selectDistinct": true } }), "3"),
        (json!({ "/config": { "truncateBefore": true, "groupByAll": true } }), "3"),
        (json!({ "/config/postSQL": "DELETE FROM {{ this }}" }), "0"),
        (json!({ "/config/preSQL": "SELECT 1/0" }), "Division by zero"),
        (twice("INSERT"), "300"),
        (twice("UNION"), "3"),
        (tested(true), "150"),
        (tested(false), "Test failed: rows returned"),
        (overridden("SELECT 'X' AS CARRIER_CODE"), "1"),
        (overridden("CREATE OR REPLACE VIEW {{ this }} AS SELECT * FROM {{ref('RAW','CARRIERS')}};"), "3"),
        (json!({ join: "FROM {{ ref('RAW', 'GONE') }}" }), "ref('RAW', 'GONE') names no node"),
        (json!({ "/config/postSQL": "SELECT {{ parameters.day }}" }), "'day' is undefined"),
    ] {
        let mut node = plain.clone();
        for (field, value) in changes.as_object().unwrap() {
            *node.pointer_mut(field).unwrap() = value.clone();
        }
        client.put(&node).await;
        let result = &client.run_in_workspace("{ name: STG_SHIPMENTS1 }").await[0];
        if result["runState"] == "complete" {
            let count = client.sql("SELECT COUNT(*) FROM roastery_work.stage.stg_shipments1").await;
            assert_eq!(count, json!([[outcome]]), "{changes}");
        } else {
            let last = items(&result["queryResults"]).last().unwrap_or(&result["renderQueryResult"]);
            assert!(text(&last["error"]["errorString"]).ends_with(outcome), "{changes}: {last}");
        }
    }
}

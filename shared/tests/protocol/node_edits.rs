//! Editing a workspace's nodes, and carrying a change to those below.

use sandbox::{Shape, World};
use serde_json::{Value, json};

use crate::{harness::*, writing::*};

#[tokio::test]
async fn from_a_failed_run_to_a_cited_report_of_its_fix() {
    let server = writer().await;
    let diagnosis = server.ok("investigate_failure", json!({"environment": "PROD"})).await;
    let failure = &diagnosis["failures"][0];
    let unfixed = server.refresh("+{ name: FCT_SHIPMENTS }").await;
    assert_eq!(
        (&unfixed["failures"][0]["column"], &unfixed["failures"][0]["bad_rows"]),
        (&failure["column"], &json!(14))
    );

    let fix = json!({"columns": [{"name": failure["column"], "transform": TRY_FREIGHT}]});
    let edited = server.write("edit_node", edit(text(&failure["node"]), fix)).await;
    let rerun = server.write("start_run", in_workspace(json!({"job": "NIGHTLY", "wait": true}))).await;
    assert_built(&rerun);
    let nulls = "SELECT COUNT(*) FROM {{ ref('MART', 'FCT_SHIPMENTS') }} WHERE FREIGHT_COST IS NULL";
    assert_eq!(server.rows(nulls).await, json!([["14"]]));

    let validated = server.ok("validate_change", json!({"base": "PROD", "current": WORKSPACE})).await;
    assert_eq!(validated["verdict"], "different", "{validated:#}");
    let claims = [&diagnosis, &edited, &rerun, &validated]
        .map(|result| format!("{} {}", text(&result["summary"]), text(&result["cite"])));
    let report = server.ok("publish_report", json!({"title": "Freight fix", "markdown": claims.join("\n\n")})).await;
    assert!(text(&report["markdown"]).matches("/results/").count() >= 4, "{report:#}");
    let deployed = server.ok("get_node", json!({"node": "FCT_SHIPMENTS", "environment": "PROD"})).await;
    assert!(!deployed.to_string().contains("TRY_"));
}

#[tokio::test]
async fn columns_are_added_renamed_dropped_and_moved_and_the_rows_stay_right() {
    let server = writer().await;
    let totals = "SELECT CARRIER, SUM(PARCELS) FROM {{ ref('MART', 'CARRIER_COSTS') }} GROUP BY 1 ORDER BY 1";
    server.write("edit_node", freight_fix()).await;
    assert_built(&server.refresh("+{ name: CARRIER_COSTS }").await);
    let before = server.rows(&totals.replace("CARRIER,", "CARRIER_NAME,")).await;
    let columns = json!([
        {"name": "last_order", "add": true, "transform": "MAX(FCT_SHIPMENTS.ORDER_ID)", "data_type": "number(38, 0)", "after": "week_start"},
        {"name": "CARRIER_NAME", "new_name": "carrier", "description": "Who", "test_not_null": true},
        {"name": "COST_PER_KG", "drop": true},
    ]);
    let tests = json!([{"name": "has rows", "sql": "SELECT 1 FROM {{ this }} WHERE PARCELS < 1"}]);
    let change = json!({"columns": columns.to_string(), "column_order": "PARCELS", "tests": tests, "config": {"TESTSENABLED": "true"}});
    server.write("edit_node", edit("CARRIER_COSTS", change)).await;

    let node = server.raw("CARRIER_COSTS").await;
    assert_eq!(column_names(&node), json!(["PARCELS", "WEEK_START", "LAST_ORDER", "CARRIER"]));
    assert!(join_of(&node).ends_with("GROUP BY 2, 4"), "{}", join_of(&node));
    assert_eq!(column(&node, "CARRIER")["appliedColumnTests"]["hasNull"], true);
    assert_eq!(
        (&node["config"]["testsEnabled"], &node["metadata"]["appliedNodeTests"][0]["runOrder"]),
        (&json!(true), &json!("After"))
    );
    let input = &column(&node, "LAST_ORDER")["sources"][0]["columnReferences"];
    assert_eq!(each(input, "columnID"), json!([column(&server.raw("FCT_SHIPMENTS").await, "ORDER_ID")["columnID"]]));
    assert_built(&server.refresh("{ name: CARRIER_COSTS }").await);
    assert_eq!(server.rows(totals).await, before);
}

#[tokio::test]
async fn a_new_join_brings_its_dependencies_and_aliases() {
    let server = writer().await;
    let join = "FROM {{ ref('RAW', 'CARRIERS') }} c JOIN {{ ref('STAGE', 'STG_SHIPMENTS') }} \"STG_SHIPMENTS\" \
                ON c.CARRIER_CODE = STG_SHIPMENTS.CARRIER_CODE -- {{ ref('RAW', 'ORDERS') }}";
    let preview =
        server.ok("edit_node", edit("FCT_SHIPMENTS", json!({"join": join.replace("\"STG_SHIPMENTS\"", "s")}))).await;
    assert_has(&preview["warnings"], "FCT_SHIPMENTS.FREIGHT_COST names STG_SHIPMENTS.FREIGHT, which is no column");
    let columns =
        ["CARRIER_NAME", "FUEL_SURCHARGE"].map(|name| json!({"name": name, "transform": format!("c.{name}")}));
    let edits = json!([{"node": "FCT_SHIPMENTS", "join": join, "columns": columns}, {"node": "STG_ORDERS", "clear": "description"}]);
    let done = server.write("edit_node", and(&freight_fix(), json!({"edits": edits}))).await;
    assert_eq!(
        (each(&done["changes"], "node"), done.get("warnings")),
        (json!(["MART.FCT_SHIPMENTS", "STAGE.STG_ORDERS"]), None)
    );
    let branch = server.raw("FCT_SHIPMENTS").await["metadata"]["sourceMapping"][0].take();
    assert_eq!(each(&branch["dependencies"], "nodeName"), json!(["STG_SHIPMENTS", "CARRIERS"]));
    assert_eq!(branch["aliases"]["C"], server.raw("CARRIERS").await["id"]);
    assert_eq!(server.raw("STG_ORDERS").await["description"], "");
    assert_built(&server.refresh("+{ name: FCT_SHIPMENTS }").await);
}

#[tokio::test]
async fn an_edit_that_cannot_work_is_refused_with_the_way_on() {
    let server = writer().await;
    server
        .write("edit_node", edit("STG_CARRIERS", json!({"override_sql": "SELECT * FROM {{ ref('RAW', 'CARRIERS') }}"})))
        .await;
    for (node, change, told) in [
        ("STG_CARRIERS", json!({"columns": [{"name": "FUEL_SURCHARGE", "transform": "0"}]}), "would ignore this edit"),
        ("STG_CARRIERS", json!({"join": "FROM x"}), "would ignore this edit"),
        ("STG_ORDERS", json!({"columns": [{"name": "CHANEL", "transform": "1"}]}), "Choose from: CHANNEL"),
        ("STG_ORDERS", json!({"columns": [{"name": "X", "add": true, "transform": "1"}]}), "a data_type"),
        (
            "STG_ORDERS",
            json!({"columns": [{"name": "CHANNEL", "new_name": "order_id"}]}),
            "already has a column ORDER_ID",
        ),
        (
            "STG_ORDERS",
            json!({"columns": [{"name": "CHANNEL", "new_name": "a\" FROM t --"}]}),
            "cannot be a column's name",
        ),
        ("STG_ORDERS", json!({"columns": [{"name": "CHANNEL", "data_type": "INT); DROP TABLE t"}]}), "not a data type"),
        ("STG_ORDERS", json!({"colums": []}), "unknown field `colums`"),
        ("STG_ORDERS", json!({}), "something to change"),
        ("STG_ORDERS", json!({"name": "stg_returns"}), "already has a node STAGE.STG_RETURNS"),
        ("STG_ORDERS", json!({"join": "FROM {{ ref('RAW', 'ORDRS') }}"}), "Choose from: RAW.ORDERS"),
        ("STG_ORDERS", json!({"join": "FROM {{ ref('raw', 'orders') }}"}), "write {{ ref('RAW', 'ORDERS') }}"),
        ("STG_ORDERS", json!({"join": "FROM {{ ref('ORDERS') }}"}), "needs the location"),
        ("STG_ORDERS", json!({"join": "FROM {{ ref('RAW', 'CARRIERS') }}"}), "Give ORDER_ID a transform, or drop it"),
        (
            "STG_ORDERS",
            json!({"join": "FROM {{ ref('RAW', 'ORDERS') }}, {{ ref('MART', 'DAILY_SALES') }}"}),
            "which is built from it",
        ),
        ("STG_ORDERS", json!({"config": {"truncateBefore": "often"}}), "true or false"),
        ("STG_ORDERS", json!({"config": {"postSQL": "DELETE FROM {{ ref('MART', 'NOPE') }}"}}), "There is no node"),
        (
            "STG_ORDERS",
            json!({"tests": [{"name": "t", "sql": "SELECT ORDER_DATE FROM {{ this }}"}], "columns": [{"name": "ORDER_DATE", "drop": true}]}),
            "still uses ORDER_DATE",
        ),
        (
            "STG_ORDERS",
            json!({"columns": [{"name": "CHANNEL", "transform": "ORDER_DATE + 1"}, {"name": "ORDER_DATE", "drop": true}]}),
            "still uses ORDER_DATE",
        ),
        ("CARRIER_COSTS", json!({"columns": [{"name": "WEEK_START", "drop": true}]}), "by its position"),
        ("RAW.ORDERS", json!({"columns": [{"name": "CHANNEL", "transform": "1"}]}), "no join or transforms"),
    ] {
        assert_has(server.error("edit_node", edit(node, change)).await, told);
    }
    let dropped =
        server.ok("edit_node", edit("STG_SHIPMENTS", json!({"columns": [{"name": "FREIGHT", "drop": true}]}))).await;
    assert_has(&dropped["summary"], "It BREAKS 1 reference, in MART.FCT_SHIPMENTS.");
    assert_eq!(server.writes().len(), 1);
}

#[tokio::test]
async fn an_edit_that_endangers_data_says_how() {
    let server = writer().await;
    let latest = format!(
        "{} QUALIFY ROW_NUMBER() OVER (ORDER BY DAYS_TO_RETURN) < 9",
        join_of(&server.raw("FCT_RETURNS").await)
    );
    let first = server.write("edit_node", edit("FCT_RETURNS", json!({"join": latest}))).await;
    let column = |change: Value| json!({"columns": [change]});
    for (node, change, told) in [
        (
            "STG_RETURNS",
            column(json!({"name": "REASON", "new_name": "DAYS_TO_RETURN"})),
            "MART.FCT_RETURNS already uses the bare name",
        ),
        (
            "STG_CARRIERS",
            json!({"override_sql": "SELECT CARRIER_CODE FROM {{ ref('RAW', 'CARRIERS') }}"}),
            "does not give its columns CARRIER_NAME, FUEL_SURCHARGE",
        ),
        ("DIM_PRODUCT", column(json!({"name": "SKU", "business_key": false})), "gets another key"),
        ("DIM_PRODUCT", json!({"config": {"truncateBefore": true}}), "losing any history"),
        ("STG_ORDERS", json!({"config": {"truncateBefore": false}}), "adds its rows again"),
        ("STG_ORDERS", json!({"materialization": "VIEW"}), "its table is dropped"),
        ("FCT_ORDERS", column(json!({"name": "REVENUE", "data_type": "NUMBER(3,0)"})), "narrows from NUMBER(12,2)"),
        ("RAW.ORDERS", json!({"location": "STAGE"}), "from another database or schema"),
    ] {
        assert_has(&server.ok("edit_node", edit(node, change)).await["warnings"], told);
    }
    server.write("edit_node", edit("FCT_RETURNS", json!({"description": "later"}))).await;
    assert_has(
        &server.ok("set_node", in_workspace(json!({"restore": first["result_id"]}))).await["warnings"],
        "later edits are LOST",
    );
    let slip = edit("STG_ORDERS", json!({"column": "CHANEL", "new_name": "CUSTOMER_ID"}));
    assert_has(server.error("propagate_column_change", slip).await, "called 'CHANEL'");
}

#[tokio::test]
async fn a_column_that_is_dropped_and_added_again_keeps_its_readers() {
    let server = writer().await;
    let before = server.raw("STG_ORDERS").await;
    let columns =
        json!([{"name": "CHANNEL", "drop": true}, {"name": "CHANNEL", "add": true, "transform": "ORDERS.CHANNEL"}]);
    server.write("edit_node", edit("STG_ORDERS", json!({"columns": columns}))).await;
    let kept = |node: &Value| ["columnID", "dataType"].map(|field| column(node, "CHANNEL")[field].clone());
    assert_eq!(kept(&server.raw("STG_ORDERS").await), kept(&before));
}

#[tokio::test]
async fn a_moved_node_takes_its_readers_along_and_can_be_put_back() {
    let server = writer().await;
    let bare = "FROM {{ ref('MART', 'FCT_ORDERS') }}\nGROUP BY FCT_ORDERS.ORDER_DATE, FCT_ORDERS.CHANNEL";
    server.write("edit_node", and(&freight_fix(), json!({"edits": [{"node": "DAILY_SALES", "join": bare}]}))).await;
    server.write("set_job", in_workspace(json!({"name": "ORDERS", "include": "{ name: FCT_ORDERS }"}))).await;
    let before = [server.raw("FCT_ORDERS").await, server.raw("DAILY_SALES").await, server.raw("ORDER_MARGINS").await];

    let moved = edit("FCT_ORDERS", json!({"name": "orders_f", "location": "stage"}));
    assert_has(
        &server.ok("edit_node", moved.clone()).await["warnings"],
        "The job ORDERS would no longer build STAGE.ORDERS_F",
    );
    let done = server.write("edit_node", moved).await;
    assert_eq!(each(&done["changes"], "node"), json!(["STAGE.ORDERS_F", "MART.DAILY_SALES", "MART.ORDER_MARGINS"]));
    let lineage = server.ok("get_lineage", in_workspace(json!({"node": "ORDERS_F", "direction": "downstream"}))).await;
    assert_eq!(lineage["count"], 4);
    assert_built(&server.refresh("{ location: STAGE } OR { location: MART }").await);

    server.write("set_node", in_workspace(json!({"restore": done["cite"]}))).await;
    assert_eq!(
        [server.raw("FCT_ORDERS").await, server.raw("DAILY_SALES").await, server.raw("ORDER_MARGINS").await],
        before
    );
}

#[tokio::test]
async fn a_rename_and_a_type_are_carried_downstream() {
    let server = writer().await;
    server.write("edit_node", freight_fix()).await;
    assert_built(&server.refresh("{ location: STAGE } OR { location: MART }").await);
    let sums = "SELECT SUM(CUSTOMER_ID * MARGIN) FROM {{ ref('MART', 'CUSTOMER_VALUE') }}";
    let before = server.rows(sums).await;
    let change =
        edit("STG_ORDERS", json!({"column": "customer_id", "new_name": "BUYER_ID", "data_type": "NUMBER(20,0)"}));
    let done = server.write("propagate_column_change", change).await;
    assert_eq!(
        each(&done["changes"], "node"),
        json!(["STAGE.STG_ORDERS", "MART.FCT_ORDERS", "MART.ORDER_MARGINS", "MART.CUSTOMER_VALUE"])
    );
    assert_eq!(column(&server.raw("ORDER_MARGINS").await, "BUYER_ID")["dataType"], "NUMBER(20,0)");
    assert_has(
        join_of(&server.raw("CUSTOMER_VALUE").await),
        r#""ORDER_MARGINS"."BUYER_ID" = "DIM_CUSTOMER"."CUSTOMER_ID""#,
    );

    // Renamed in its own node first, and then carried on.
    server
        .write("edit_node", edit("FCT_ORDERS", json!({"columns": [{"name": "GOODS_COST", "new_name": "BEANS"}]})))
        .await;
    server
        .write("propagate_column_change", edit("FCT_ORDERS", json!({"column": "GOODS_COST", "new_name": "BEANS"})))
        .await;
    assert_built(&server.refresh("{ location: STAGE } OR { location: MART }").await);
    assert_eq!(server.rows(sums).await, before);
    let retyped = server
        .ok("propagate_column_change", edit("FCT_ORDERS", json!({"column": "BEANS", "data_type": "FLOAT"})))
        .await;
    assert_has(&retyped["warnings"], "Check that they still fit: MART.ORDER_MARGINS.MARGIN NUMBER(12,2)");
}

#[tokio::test]
async fn another_process_sees_a_write_at_once() {
    let server = writer().await;
    let (reader, search) = (server.with(&[]), in_workspace(json!({"query": "TRY_TO_NUMBER"})));
    assert!(!reader.ok("search_nodes", search.clone()).await.to_string().contains("FCT_SHIPMENTS"));
    server.write("edit_node", freight_fix()).await;
    assert_has(reader.ok("search_nodes", search).await, "FCT_SHIPMENTS");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_edit_of_one_column_leaves_every_other_field_of_every_real_node() {
    for project in ["jira", "salesforce"].into_iter().filter_map(real_project) {
        let server = Server::on(World::from_project(&project).unwrap())
            .await
            .writer_with(&[("COALESCE_MCP_AUTO_CACHE_MAX_BYTES", "9000000")]);
        let home = shared::coalesce::NodeHome::Workspace(shared::coalesce::Id("2".into()));
        let client = &server.services.coalesce;
        let (mut edits, mut expected) = (Vec::new(), Vec::new());
        for node in client.nodes(&home, true, None).all().await.unwrap().items {
            let mut definition = client.definition(&home, &node.id).await.unwrap().0;
            let at = node.columns.iter().rposition(|column| column.hash.is_none()).unwrap();
            let mut change =
                json!({"name": node.columns[at].name, "description": "edited", "data_type": "VARCHAR(77)"});
            let column = &mut definition["metadata"]["columns"][at];
            (column["description"], column["dataType"]) = ("edited".into(), "VARCHAR(77)".into());
            if !node.override_sql && !node.is_source() && column["sources"][0]["transform"] == "" {
                change["transform"] = "'x'".into();
                column["sources"][0] = json!({"transform": "'x'", "columnReferences": []});
            }
            edits.push(json!({"node": node.id, "branch": 1, "columns": [change]}));
            expected.push((node.id, definition));
        }
        server.write("edit_node", json!({"workspace": 2, "edits": edits})).await;
        for (id, definition) in expected {
            assert_eq!(client.definition(&home, &id).await.unwrap().0, definition);
        }
    }
}

#[tokio::test]
async fn a_workspace_is_read_in_full_only_for_an_edit_that_reaches_other_nodes() {
    let server = Server::on(World::shaped(210, Shape::Layers).unwrap()).await.writer();
    let column = |change: Value| edit("RAW_00000", json!({"columns": [and(&json!({"name": "AMOUNT_1"}), change)]}));
    let described = server.ok("edit_node", column(json!({"description": "Net"}))).await;
    assert_eq!((&described["downstream_count"], &described["not_checked"]), (&json!(0), &json!([])));
    assert_eq!(server.requests_to("nodes?detail"), 0);

    let dropped = fetched(&server, server.ok("edit_node", column(json!({"drop": true}))).await).await;
    assert_has(&dropped["summary"], "It BREAKS");
    let below = server.ok("get_lineage", edit("RAW_00000", json!({"direction": "downstream"}))).await;
    let retyped = server.ok("edit_node", column(json!({"data_type": "FLOAT"}))).await;
    assert_eq!([&dropped["downstream_count"], &retyped["downstream_count"]], [&below["count"]; 2]);
}

//! Creating, replacing, deleting and restoring nodes.

use serde_json::json;

use crate::{harness::*, writing::*};

#[tokio::test]
async fn a_new_node_has_its_predecessors_columns_and_its_types_own() {
    let server = writer().await;
    assert_has(
        server.error("create_workspace_node", and(&new_dimension(), json!({"columns": []}))).await,
        "business key",
    );
    let two = json!({"predecessors": ["STG_CARRIERS", "STG_SHIPMENTS"]});
    assert_has(
        server.error("create_workspace_node", and(&new_dimension(), two)).await,
        "Say how the predecessors join",
    );
    let own = json!([{"name": "CARRIER_CODE", "business_key": true}, {"name": "FUEL_SURCHARGE", "new_name": "SYSTEM_CREATE_DATE"}]);
    let clashing = server.previewed("create_workspace_node", and(&new_dimension(), json!({"columns": own}))).await;
    let error = server.error("create_workspace_node", clashing).await;
    assert!(
        error.contains("SYSTEM_CREATE_DATE of its own") && error.contains("Nothing of this write is left"),
        "{error}"
    );
    server.write("create_workspace_node", new_dimension()).await;
    let columns = column_names(&server.raw("MART.DIM_CARRIER").await);
    assert_eq!(items(&columns)[..3], ["DIM_CARRIER_KEY", "CARRIER_CODE", "CARRIER_NAME"]);
    assert!(items(&columns)[3..].iter().all(|name| text(name).starts_with("SYSTEM_")) && items(&columns).len() > 3);
    assert_built(&server.refresh("+{ name: DIM_CARRIER }").await);
    let count = |node| format!("SELECT COUNT(*) FROM {{{{ ref('{node}') }}}}");
    assert_eq!(server.rows(&count("DIM_CARRIER")).await, server.rows(&count("CARRIERS")).await);
}

#[tokio::test]
async fn a_plan_is_created_only_as_it_was_reviewed() {
    let server = writer().await;
    let request =
        in_workspace(json!({"sql": "SELECT * FROM STG_RETURNS", "target_name": "REFUNDS", "location": "MART"}));
    let plan =
        async || in_workspace(json!({"plan_id": server.ok("plan_pipeline", request.clone()).await["result_id"]}));
    let stale = plan().await;
    server.write("edit_node", edit("STG_RETURNS", json!({"columns": [{"name": "REASON", "new_name": "WHY"}]}))).await;
    assert_has(server.error("create_pipeline_from_plan", stale).await, "Call plan_pipeline again");
    let unclear = and(&request, json!({"sql": "SELECT * FROM NOWHERE n"}));
    assert_has(server.error("create_pipeline_from_sql", unclear).await, "Nothing is created while a question is open");
    server.write("create_pipeline_from_plan", plan().await).await;
    assert_built(&server.refresh("+{ name: REFUNDS }").await);
    let rows = |node| format!("SELECT * FROM {{{{ ref('{node}') }}}} ORDER BY 1");
    assert_eq!(server.rows(&rows("REFUNDS")).await, server.rows(&rows("STG_RETURNS")).await);
}

#[tokio::test]
async fn set_node_shows_every_field_that_it_would_change() {
    let server = writer().await;
    let mut definition = server.raw("STG_ORDERS").await;
    definition["futureField"] = json!({"kept": "", "flag": "true"});
    definition["metadata"]["columns"].as_array_mut().unwrap().pop();
    let call = edit("STG_ORDERS", json!({"definition": definition}));
    let diff = server.ok("set_node", call.clone()).await["changes"][0]["diff"].take();
    assert_has(&diff, "@@ futureField.flag\\n+ \\\"true\\\"");
    assert_has(&diff, "- CHANNEL: ");
    server.write("set_node", call).await;
    assert_eq!(server.raw("STG_ORDERS").await, definition);
    assert_has(
        server.error("set_node", edit("STG_ORDERS", json!({"definition": {"name": "X"}}))).await,
        "what is left out is lost",
    );
    assert_has(
        server.error("set_node", edit("STG_RETURNS", json!({"definition": definition}))).await,
        "id of another node",
    );
    definition["metadata"]["columns"][0]["nullable"] = "true".into();
    assert_has(
        server.error("set_node", edit("STG_ORDERS", json!({"definition": definition}))).await,
        "columns[0].nullable",
    );
}

#[tokio::test]
async fn deleted_nodes_show_their_dependents_and_come_back_whole() {
    let server = writer().await;
    let (wanted, before) =
        (in_workspace(json!({"nodes": ["STG_PRODUCTS", "DIM_PRODUCT"]})), server.raw("DIM_PRODUCT").await);
    assert_has(
        &server.ok("delete_node", wanted.clone()).await["warnings"],
        "depend on STAGE.STG_PRODUCTS and will fail without it: STAGE.STG_ORDER_LINES.",
    );
    let done = server.write("delete_node", wanted).await;
    assert_eq!(each(&done["changes"], "node"), json!(["MART.DIM_PRODUCT", "STAGE.STG_PRODUCTS"]));
    assert_has(server.error("get_node", in_workspace(json!({"node": "DIM_PRODUCT"}))).await, "There is no node");

    server.write("set_node", in_workspace(json!({"restore": done["result_id"]}))).await;
    let (products, restored) = (server.raw("STG_PRODUCTS").await, server.raw("DIM_PRODUCT").await);
    assert_eq!(each(&restored["metadata"]["columns"], "columnID"), each(&before["metadata"]["columns"], "columnID"));
    assert_has(server.raw("STG_ORDER_LINES").await, text(&products["id"]));
    assert_built(&server.refresh("+{ name: DIM_PRODUCT } OR { name: STG_ORDER_LINES }").await);
}

#[tokio::test]
async fn too_many_nodes_are_refused_before_any_is_read() {
    let server = writer().await;
    let nodes: Vec<_> = (0..501).map(|number| format!("N{number}")).collect();
    let edits: Vec<_> = nodes.iter().map(|node| json!({"node": node, "description": "x"})).collect();
    for (tool, arguments) in [("delete_node", json!({"nodes": nodes})), ("edit_node", json!({"edits": edits}))] {
        assert_has(server.error(tool, in_workspace(arguments)).await, "500 nodes at most");
    }
    assert_eq!(server.requests_to("/nodes/"), 0);
}

#[tokio::test]
async fn a_new_node_may_not_read_one_that_is_waiting_for_its_name() {
    let server = writer().await;
    server.write("delete_node", edit("STG_RETURNS", json!({}))).await;
    let node = json!({"name": "STG_RETURNS", "location": "STAGE", "node_type": "Stage", "predecessors": "FCT_RETURNS"});
    assert_has(server.error("create_workspace_node", in_workspace(node)).await, "which is built from it");
}

use serde_json::json;

use crate::{fixture::*, harness::*};

async fn shop() -> Server {
    let mut fixture = Fixture::new();
    fixture.source("PRICE", "ID NUMBER, NET VARCHAR", "");
    fixture.table(
        "PRICE_LIST",
        &[("ID", "NUMBER", "=PRICE.ID"), ("GROSS", "NUMBER", "\"P\".\"NET\" *\n  1.2")],
        "FROM @PRICE P WHERE ID > 0",
    );
    fixture.table("BASKET", &[("UNIT_PRICE", "NUMBER", "1")], "").serve().await
}

#[tokio::test]
async fn nodes_are_found_by_name_column_and_sql() {
    let server = shop().await;
    for (query, within, nodes) in [
        ("price", "any", json!(["PRICE", "PRICE_LIST", "BASKET"])),
        ("price", "column", json!(["BASKET"])),
        ("*list", "name", json!(["PRICE_LIST"])),
        ("p.net * 1.2", "sql", json!(["PRICE_LIST"])),
        ("where id > 0", "any", json!(["PRICE_LIST"])),
    ] {
        assert_eq!(
            each(&server.ok("search_nodes", json!({"query": query, "in": within})).await["nodes"], "node"),
            nodes,
            "{query}"
        );
    }
    assert_eq!(server.ok("search_nodes", json!({"query": "price", "limit": 1})).await["count"], 3);
}

#[tokio::test]
async fn a_node_shows_where_its_columns_come_from() {
    let server = shop().await;
    for name in ["price_list", "L.PRICE_LIST", "id-PRICE_LIST"] {
        let node = server.ok("get_node", json!({"node": name})).await;
        assert_eq!((&node["table"], &node["depends_on"]), (&json!("DW.L.PRICE_LIST"), &json!(["L.PRICE"])));
        assert_eq!(each(&node["columns"], "from"), json!([["L.PRICE.ID"], ["L.PRICE.NET"]]));
    }
}

#[tokio::test]
async fn a_name_in_two_locations_is_never_guessed() {
    let mut twin = node("A", "table", &[], &[]);
    (twin["id"], twin["locationName"]) = ("twin".into(), "M".into());
    let server = Fixture::new().table("A", &[], "").add(twin).serve().await;
    assert_has(server.error("get_node", json!({"node": "A"})).await, "Choose from: L.A, M.A");
}

#[tokio::test]
async fn nodes_are_listed_once_for_each_deploy() {
    let server = shop().await;
    let count = async || server.ok("search_nodes", json!({"query": "*"})).await["count"].take();
    assert_eq!((count().await, count().await, server.requests_to("/nodes")), (json!(3), json!(3), 1));
    server.sandbox.change(|world| {
        world.add_node("PROD", node("NEW", "table", &[], &[]));
        world.add_run(
            json!({"id": 1, "runType": "deploy", "runStatus": "completed", "runDetails": {"environmentID": "1"}}),
            json!([]),
        );
    });
    assert_eq!(count().await, 4);
}

#[tokio::test]
async fn a_node_with_more_inputs_than_are_read_says_so() {
    let mut fixture = crate::fixture::Fixture::new();
    let inputs: Vec<_> = (0..301).map(|number| format!("IN_{number}")).collect();
    for input in &inputs {
        fixture.table(input, &[], "");
    }
    let server = fixture.table("ALL_OF", &[], &format!("FROM @{}", inputs.join(", @"))).serve().await;
    assert_has(&server.ok("get_node", json!({"node": "ALL_OF"})).await["not_checked"], "Only the nearest 300");
}

use sandbox::{FaultKind, World};
use serde_json::{Value, json};

use crate::{fixture::*, harness::*};

async fn shop() -> Server {
    let mut fixture = Fixture::new();
    fixture.source("ORD", "ID NUMBER, NET NUMBER, STATE VARCHAR, DAY DATE", "");
    fixture.table(
        "STG",
        &[
            ("ID", "", "=ORD.ID"),
            ("NET", "", "o.net"),
            ("GROSS", "", "NET * 1.2"),
            ("STATE", "", "STATE"),
            ("AGE", "", "DATEDIFF(day, o.day, CURRENT_DATE)"),
        ],
        "FROM @ORD o",
    );
    fixture.table("OPEN", &[("ID", "", "=STG.ID")], "FROM @STG WHERE STATE = 'open'").table(
        "OPEN_COUNT",
        &[("N", "", "COUNT(*)")],
        "FROM @OPEN",
    );
    fixture.table("SALES", &[("TOTAL", "", "SUM(GROSS)")], "FROM @STG").table(
        "ODD",
        &[("X", "", "{{ cents('GROSS') }}")],
        "FROM @STG",
    );
    fixture.serve().await
}

fn ways(lineage: &Value) -> Value {
    items(&lineage["nodes"])
        .iter()
        .map(|node| (text(&node["node"]).to_owned(), node["via"].clone()))
        .collect::<serde_json::Map<_, _>>()
        .into()
}

#[tokio::test]
async fn nodes_are_counted_in_both_directions_and_to_a_depth() {
    let server = shop().await;
    for (node, direction, depth, count) in [
        ("ORD", "downstream", None, 5),
        ("ORD", "downstream", Some(2), 4),
        ("open_count", "Upstream", None, 3),
        ("ORD", "upstream", None, 0),
    ] {
        let lineage = server.ok("get_lineage", json!({"node": node, "direction": direction, "depth": depth})).await;
        assert_eq!((&lineage["count"], items(&lineage["nodes"]).len()), (&json!(count), count));
        assert_eq!(text(&lineage["mermaid"]).matches("-->").count(), count);
    }
}

#[tokio::test]
async fn a_column_is_followed_through_transforms_with_no_references() {
    let server = shop().await;
    for (node, column, origins) in
        [("SALES", "total", json!(["L.ORD.NET"])), ("STG", "AGE", json!(["L.ORD.DAY"])), ("OPEN_COUNT", "N", json!([]))]
    {
        let lineage = server.ok("get_lineage", json!({"node": node, "column": column, "direction": "upstream"})).await;
        assert_eq!((&lineage["origins"], lineage.get("unresolved")), (&origins, None));
    }
    let lost = server.ok("get_lineage", json!({"node": "ODD", "column": "X", "direction": "upstream"})).await;
    assert_eq!((&lost["origins"], &lost["unresolved"]), (&json!([]), &json!(["L.ODD.X"])));
}

#[tokio::test]
async fn a_column_in_a_filter_affects_that_node_and_all_below() {
    let server = shop().await;
    let impact = async |column| {
        ways(&server.ok("get_lineage", json!({"node": "ORD", "column": column, "direction": "downstream"})).await)
    };
    assert_eq!(
        impact("STATE").await,
        json!({"L.STG": "value", "L.OPEN": "join_or_filter", "L.ODD": "unresolved", "L.OPEN_COUNT": "rows"})
    );
    assert_eq!(impact("NET").await, json!({"L.STG": "value", "L.SALES": "value", "L.ODD": "unresolved"}));
}

#[tokio::test]
async fn subqueries_are_followed_and_are_no_nodes_or_steps() {
    let mut fixture = Fixture::new();
    fixture.source("ORD", "ID NUMBER, NET NUMBER, STATE VARCHAR, NOTE VARCHAR", "");
    let join =
        "FROM (WITH O AS (SELECT * FROM @ORD WHERE STATE = '{{ parameters.state }}') SELECT NET * 2 AS TWICE FROM O) Q";
    fixture.table("STG", &[("TOTAL", "", "Q.TWICE + {{ parameters.fee }}")], join);
    let server = fixture.table("FCT", &[("TOTAL", "", "=STG.TOTAL")], "FROM @STG").serve().await;
    let ask = async |node, column, direction, depth: u32| {
        server.ok("get_lineage", json!({"node": node, "column": column, "direction": direction, "depth": depth})).await
    };
    let above = ask("FCT", "TOTAL", "upstream", 2).await;
    assert_eq!((&above["origins"], &above["count"], above.get("unresolved")), (&json!(["L.ORD.NET"]), &json!(2), None));
    assert_eq!(text(&above["mermaid"]).matches("-->").count(), 2);
    assert_eq!(ways(&ask("ORD", "NET", "downstream", 1).await), json!({"L.STG": "value"}));
    assert_eq!(ways(&ask("ORD", "STATE", "downstream", 2).await), json!({"L.STG": "join_or_filter", "L.FCT": "rows"}));
    assert_eq!(ways(&ask("ORD", "NOTE", "downstream", 2).await), json!({}));
}

#[tokio::test]
async fn a_column_that_decides_what_is_distinct_affects_the_rows_below() {
    let mut distinct = node("STG", "table", &[("ID", "", "=ORD.ID"), ("STATE", "", "=ORD.STATE")], &["FROM @ORD"]);
    distinct["config"] = json!({"selectDistinct": true});
    let mut fixture = Fixture::new();
    fixture.source("ORD", "ID NUMBER, STATE VARCHAR", "").add(distinct).table(
        "FCT",
        &[("ID", "", "=STG.ID")],
        "FROM @STG",
    );
    let below = json!({"node": "ORD", "column": "STATE", "direction": "downstream"});
    assert_eq!(ways(&fixture.serve().await.ok("get_lineage", below).await), json!({"L.STG": "value", "L.FCT": "rows"}));
}

#[tokio::test]
async fn the_jobs_that_build_what_is_reached_are_named() {
    let server = Server::demo().await;
    let jobs =
        async |node| server.ok("get_lineage", json!({"node": node, "direction": "downstream"})).await["jobs"].take();
    assert_eq!(jobs("CARRIER_COSTS").await, json!(["NIGHTLY"]));
    assert_has(jobs("RAW.PRODUCTS").await, "CATALOGUE");
}

#[tokio::test]
async fn an_index_resumes_from_its_last_page_and_serves_other_processes() {
    let server = Server::on(World::generated(700)).await;
    let everything = json!({"query": "*"});
    server.fault("startingFrom", None, FaultKind::Html);
    assert_has(server.error("search_nodes", everything.clone()).await, "a web page");
    server.sandbox.clear_faults();
    for _ in 0..2 {
        assert_eq!(server.with(&[]).ok("search_nodes", everything.clone()).await["count"], 700);
        assert_eq!(server.requests_to("/nodes"), 5, "four pages, and the one that failed");
    }
}

#[tokio::test]
async fn processes_that_start_together_build_one_index() {
    let server = Server::on(World::generated(700)).await;
    server.sandbox.set_latency(std::time::Duration::from_millis(50));
    let search = async |_| server.with(&[]).ok("search_nodes", json!({"query": "*"})).await["count"].clone();
    assert_eq!(futures::future::join_all((0..5).map(search)).await, [700; 5]);
    assert_eq!(server.requests_to("/nodes"), 4);
}

#[tokio::test]
async fn work_whose_holder_falls_silent_is_taken_over() {
    let server = Server::demo().await;
    let settings = server.services.settings.current().await.unwrap();
    let store = server.services.store(&settings).unwrap();
    let (has_begun, begun) = tokio::sync::oneshot::channel();
    let stalls = async { (has_begun.send(()), std::future::pending::<()>().await) };
    let mut frozen = Box::pin(store.alone("cache", stalls));
    tokio::select! { _ = &mut frozen => unreachable!(), _ = begun => {} }
    assert_eq!(store.alone("cache", async { 1 }).await, None);
    tokio::time::sleep(std::time::Duration::from_secs(3)).await;
    assert_eq!(store.alone("cache", async { 1 }).await, Some(1));
}

#[tokio::test]
async fn a_column_is_followed_through_time_travel() {
    let mut fixture = Fixture::new();
    fixture.source("T", "ID NUMBER, NET NUMBER", "");
    fixture.table("INNER", &[("N", "", "S.NET")], "FROM (SELECT NET FROM @T AT(OFFSET => -60)) S");
    fixture.table("BESIDE", &[("N", "", "D.NET")], "FROM @T AT(OFFSET => -60) D JOIN (SELECT 1 AS ONE) S");
    fixture.table("PLAIN", &[("N", "", "D.NET")], "FROM @T AT(OFFSET => -60) D");
    let question = json!({"node": "T", "column": "NET", "direction": "downstream"});
    let lineage = fixture.serve().await.ok("get_lineage", question).await;
    assert_eq!(ways(&lineage), json!({"L.INNER": "value", "L.BESIDE": "value", "L.PLAIN": "value"}));
}

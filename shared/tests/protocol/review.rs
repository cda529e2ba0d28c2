use sandbox::{FaultKind, World};
use serde_json::{Value, json};

use crate::{fixture::*, harness::*};

/// Each finding of the rule as `NODE: detail`.
async fn found(server: &Server, rule: &str) -> Vec<String> {
    let review = server.ok("review_nodes", json!({"rule": rule})).await;
    let line = |finding: &Value| {
        let node = text(&finding["node"]).split_once('.').unwrap().1;
        finding["detail"].as_str().map_or(node.to_owned(), |detail| format!("{node}: {detail}"))
    };
    let mut lines: Vec<_> = items(&review["findings"]).iter().map(line).collect();
    assert_eq!(review["count"], lines.len());
    lines.sort();
    lines
}

fn sources() -> Fixture {
    let mut fixture = Fixture::new();
    fixture.source("A", "ID NUMBER, X NUMBER", "").source("B", "ID NUMBER, Y NUMBER", "").source(
        "C",
        "ID NUMBER, Z NUMBER",
        "",
    );
    fixture
}

fn counts(review: &Value) -> Value {
    items(&review["rules"]).iter().map(|rule| (text(&rule["rule"]).to_owned(), rule["nodes"].clone())).collect()
}

#[tokio::test]
async fn the_demo_lacks_only_tests() {
    let server = Server::demo().await;
    let review = server.ok("review_nodes", json!({})).await;
    assert_eq!((counts(&review), &review["not_checked"]), (json!({"missing_tests": 8}), &json!([])));
    assert_eq!(each(&review["findings"], "downstream"), json!([2, 1, 0]));
    assert_has(&review["summary"], "25 nodes of PROD: 0 errors, 0 warnings, 8 notes. 3 are shown");

    let some = server.ok("review_nodes", json!({"workspace": "Development", "select": "+{ name: FCT_RETURNS }"})).await;
    assert_eq!((&some["reviewed"], each(&some["findings"], "node")), (&json!(5), json!(["MART.FCT_RETURNS"])));
    assert_has(server.error("review_nodes", json!({"select": "FCT_RETURN"})).await, "FCT_RETURNS");
    assert_has(server.error("review_nodes", json!({"select": "X*"})).await, "picks no node");
    assert_has(server.error("review_nodes", json!({"rule": "joins"})).await, "join_without_condition");
}

#[tokio::test]
async fn a_join_is_reported_only_when_nothing_ties_its_table() {
    let cases = [
        ("FROM @A JOIN @B", "B"),
        ("FROM @A, @B WHERE X > 1 AND Y > 1", "B"),
        ("FROM @A LEFT JOIN @B ON 1 = 1", "B"),
        ("FROM @A JOIN @B ON A.ID = A.ID", "B"),
        ("FROM @A JOIN @B ON A.ID = B.ID JOIN @C ON A.ID = B.ID", "C"),
        ("FROM @A, @B JOIN @C ON C.ID = B.ID", "B, C"),
        ("FROM @A JOIN (SELECT X FROM @A, @C) S ON S.X = A.X", "C"),
        ("FROM @A, @B WHERE A.ID IN (SELECT ID FROM @C)", "B"),
        ("FROM @A, @B WHERE X > (SELECT MAX(Q.Z) FROM @C Q)", "B"),
        ("FROM @A, @B WHERE X IN (SELECT Z FROM @C Q WHERE Q.ID = B.ID)", ""),
        ("FROM @A JOIN @B ON A.ID = B.ID OR X = Y", ""),
        ("FROM @A, @B WHERE X BETWEEN Y AND 9", ""),
        ("FROM @A JOIN @B WHERE A.ID = B.ID", ""),
        ("FROM @A JOIN @B USING (ID) NATURAL JOIN @C", ""),
        ("FROM @A CROSS JOIN @B", ""),
        ("FROM @A, LATERAL FLATTEN(input => A.X) F", ""),
        ("FROM @A, @B, LATERAL FLATTEN(input => A.X) F WHERE F.VALUE = B.Y", ""),
        ("FROM @A, @B, LATERAL FLATTEN(input => A.X) F WHERE F.VALUE = A.ID", "B"),
        ("FROM @A JOIN (SELECT MAX(Y) AS M FROM @B) S ON TRUE", ""),
        ("FROM @A, @B WHERE {{ same_day('A', 'B') }}", ""),
    ];
    let mut fixture = sources();
    for (number, (join, _)) in cases.iter().enumerate() {
        fixture.table(&format!("T{number:02}"), &[("N", "NUMBER", "1")], join);
    }
    let server = fixture.serve().await;
    let expected = cases.iter().enumerate().filter(|(_, (_, apart))| !apart.is_empty());
    let expected: Vec<_> = expected.map(|(number, (_, apart))| format!("T{number:02}: {apart}")).collect();
    assert_eq!(found(&server, "join_without_condition").await, expected);
    assert_eq!(found(&server, "broken_reference").await, [""; 0]);
}

#[tokio::test]
async fn broken_references_are_named_and_sound_sql_is_left_alone() {
    let cases = [
        ("1", "FROM @GONE", "L.GONE"),
        ("(SELECT 1 FROM {{ ref_no_link('L', 'GONE') }})", "FROM @A", "L.GONE"),
        ("A.NOPE + 1", "FROM @A", "L.A.NOPE"),
        ("=A.DROPPED", "FROM @A", "L.A.A.DROPPED"),
        ("=B.Y", "FROM @A", "L.B.Y (not in the join)"),
        ("A.X", "FROM @A OTHER", "A.X"),
        ("X", "FROM @A WHERE NOPE > 1", "NOPE"),
        ("S.Y", "FROM (SELECT B.NOPE AS Y FROM @B) S", "L.B.NOPE"),
        ("x", "FROM @A -- JOIN {{ ref('L', 'GONE') }}", ""),
        ("DATEADD(day, X, TRUNC(CURRENT_DATE, month))", "FROM @A QUALIFY N > 1", ""),
        ("(SELECT MAX(Q.Y) FROM {{ ref('L', 'B') }} Q WHERE Y > X)", "FROM @A", ""),
        ("TRANSFORM([1], v -> v + X)", "FROM @A", ""),
        ("F.VALUE || VALUE", "FROM @A, LATERAL FLATTEN(input => X) F", ""),
        ("DW.L.SEQ.NEXTVAL + {{ parameters.step }}", "FROM @A", ""),
        ("ANYTHING", "FROM OTHER.DB.T", ""),
    ];
    let mut fixture = sources();
    for (number, (transform, join, _)) in cases.iter().enumerate() {
        fixture.table(&format!("T{number:02}"), &[("N", "NUMBER", transform)], join);
    }
    let expected = cases.iter().enumerate().filter(|(_, (.., lost))| !lost.is_empty());
    let expected: Vec<_> = expected.map(|(number, (.., lost))| format!("T{number:02}: {lost}")).collect();
    assert_eq!(found(&fixture.serve().await, "broken_reference").await, expected);
}

#[tokio::test]
async fn each_other_rule_finds_its_node_and_the_worst_come_first() {
    let appending = |name: &str, join: &str, pre_sql: &str, has_key: bool| {
        let mut node = node(name, "table", &[("ID", "NUMBER", "=A.ID")], &[join]);
        node["config"] = json!({"truncateBefore": false, "preSQL": pre_sql, "testsEnabled": !has_key});
        node["metadata"]["columns"][0]["isBusinessKey"] = has_key.into();
        node["metadata"]["columns"][0]["appliedColumnTests"] = json!({"hasNull": true});
        node
    };
    let mut empty = node("EMPTY", "view", &[("N", "NUMBER", ""), ("EMPTY_KEY", "NUMBER", "")], &["FROM @A"]);
    empty["metadata"]["columns"][1]["isSurrogateKey"] = true.into();
    let server = sources()
        .add(appending("APPENDS", "FROM @A", "", false))
        .add(appending("CLEARS", "FROM @A", "delete from {{ this }}", false))
        .add(appending("INCREMENTAL", "FROM @A WHERE X > (SELECT MAX(ID) FROM {{ this }})", "", false))
        .add(node("NEW_ROWS", "view", &[], &["FROM @A WHERE X > (SELECT MAX(ID) FROM {{ ref_no_link('L', 'FED') }})"]))
        .add(appending("FED", "FROM @A JOIN @NEW_ROWS USING (ID)", "", false))
        .add(appending("KEYED", "FROM @A", "", true))
        .add(empty)
        .table("STG_TWICE", &[("N", "NUMBER", "1"), ("N", "NUMBER", "2")], "FROM {{ ref_no_link('L', 'B') }}")
        .add(node("HEN", "view", &[], &["FROM @EGG"]))
        .add(node("EGG", "view", &[], &["FROM @HEN"]))
        .table("OMELETTE", &[], "FROM @EGG")
        .serve()
        .await;
    for (rule, expected) in [
        ("cycle", &["EGG: L.HEN", "HEN: L.EGG"][..]),
        ("duplicate_column", &["STG_TWICE: N"]),
        ("missing_key", &["APPENDS"]),
        ("column_without_source", &["EMPTY: N"]),
        ("tests_disabled", &["KEYED"]),
        ("unused_node", &["C", "STG_TWICE"]),
        ("missing_tests", &["EMPTY", "OMELETTE"]),
    ] {
        assert_eq!(found(&server, rule).await, expected, "{rule}");
    }
    let review = server.ok("review_nodes", json!({})).await;
    assert_has(&review["summary"], "3 errors, 3 warnings, 18 notes");
    assert_eq!((&review["findings"][0]["rule"], items(&review["findings"]).len()), (&json!("cycle"), 13));
}

#[tokio::test]
async fn what_could_not_be_read_is_not_called_clean_or_broken() {
    let server = sources()
        .table("LOOPED", &[], "FROM @A {% for t in tables %} JOIN x {% endfor %}")
        .table("GARBLED", &[("N", "NUMBER", "X +")], "FROM @A")
        .table("ORPHAN", &[], "FROM @GONE")
        .serve()
        .await;
    let review = server.ok("review_nodes", json!({})).await;
    assert_has(&review["summary"], "Not checked");
    assert!(["L.LOOPED", "L.GARBLED"].iter().all(|name| review["not_checked"].to_string().contains(name)));

    let partial = Server::on(World::generated(250)).await;
    partial.fault("/nodes", None, FaultKind::RepeatCursor);
    let review = partial.ok("review_nodes", json!({})).await;
    assert_has(&review["not_checked"], "Unused nodes");
    assert_eq!(each(&review["rules"], "rule"), json!(["missing_tests", "missing_description"]));
}

#[tokio::test]
async fn real_projects_get_a_short_true_review_from_the_api_and_from_git() {
    let jira = json!({"missing_key": 1, "unused_node": 1, "missing_tests": 7, "missing_description": 64});
    let salesforce =
        json!({"column_without_source": 14, "unused_node": 2, "missing_tests": 35, "missing_description": 29});
    for (name, expected) in [("jira", jira), ("salesforce", salesforce)] {
        let Some(project) = real_project(name) else { return };
        let server = Server::on(World::from_project(&project).unwrap()).await;
        let review = server.ok("review_nodes", json!({})).await;
        assert_eq!((counts(&review), &review["not_checked"]), (expected, &json!([])));
        assert!(review.to_string().len() < 5000);
        let in_git = server.with(&[("COALESCE_REPO_PATH", project.to_str().unwrap())]);
        assert_eq!(in_git.ok("review_nodes", json!({"git": true})).await["findings"], review["findings"]);
    }
}

use serde_json::{Value, json};

use crate::{fixture::*, harness::*};

const NOT_A_NUMBER: &str = "Numeric value 'n/a' is not recognized";

/// Three bad amounts, one of them in a void row. Every note is a decoy.
fn payments() -> Fixture {
    let mut fixture = Fixture::new();
    fixture.source(
        "PAY",
        "ID NUMBER, AMOUNT VARCHAR, NOTE VARCHAR, STATE VARCHAR, FEE VARCHAR",
        "(1, '5', 'n/a', 'ok', '1'), (2, 'n/a', 'n/a', 'ok', '1'), (3, '?', 'n/a', 'ok', '1'), (4, 'n/a', 'n/a', 'void', 'n/a'), (5, NULL, 'n/a', 'ok', '1')",
    );
    fixture
}

pub fn blame(diagnosis: &Value) -> Value {
    let failure = &diagnosis["failures"][0];
    json!([failure["column"], failure["origins"], failure["bad_rows"], failure["confidence"]])
}

#[tokio::test]
async fn a_cast_is_blamed_and_decoys_are_not() {
    let columns = [
        ("NOTE", "VARCHAR", "=PAY.NOTE"),
        ("FEE", "NUMBER", "PAY.FEE::NUMBER"),
        ("NET", "NUMBER(8,2)", "PAY.AMOUNT::NUMBER(8,2)"),
    ];
    let server = payments()
        .table("FCT", &columns, "FROM @PAY PAY WHERE STATE <> 'void' -- no voids")
        .failing("FCT", NOT_A_NUMBER)
        .serve()
        .await;
    let diagnosis = server.ok("investigate_failure", json!({})).await;
    assert_eq!(blame(&diagnosis), json!(["NET", ["L.PAY.AMOUNT"], 2, "confirmed"]), "{diagnosis:#}");
    assert_eq!(diagnosis["not_checked"], json!([]));
    let sample = &diagnosis["failures"][0]["evidence"][1];
    assert_eq!(
        (&sample["columns"], &sample["rows"]),
        (&json!(["ID", "BAD_VALUE"]), &json!([["2", "n/a"], ["3", "?"]]))
    );
    assert_eq!(server.ok("fetch_result", json!({"result_id": sample["cite"]})).await["rows"], sample["rows"]);
    assert!(server.sandbox.statements().iter().all(|statement| !statement.sql.contains("n/a")), "the value is bound");
}

#[tokio::test]
async fn a_plain_copy_into_a_typed_column_is_a_conversion() {
    let diagnosis = payments()
        .table("FCT", &[("ID", "NUMBER", "=PAY.ID"), ("NET", "FLOAT", "=PAY.AMOUNT")], "FROM @PAY")
        .failing("FCT", NOT_A_NUMBER)
        .diagnose()
        .await;
    assert_eq!(blame(&diagnosis), json!(["NET", ["L.PAY.AMOUNT"], 3, "confirmed"]), "{diagnosis:#}");
}

#[tokio::test]
async fn a_cast_two_views_up_is_found_and_an_unused_one_is_not_blamed() {
    let diagnosis = payments()
        .view("V1", &[("UNUSED", "VARCHAR", "NOTE::INT"), ("AMT", "VARCHAR", "CAST(amount AS INT)")], "FROM @PAY")
        .view("V2", &[("AMT2", "VARCHAR", "=V1.AMT")], "FROM @V1 V1")
        .table("FCT", &[("TOTAL", "NUMBER", "SUM(V2.AMT2)")], "FROM @V2 V2")
        .failing("FCT", NOT_A_NUMBER)
        .diagnose()
        .await;
    assert_eq!(blame(&diagnosis), json!(["TOTAL", ["L.PAY.AMOUNT"], 3, "confirmed"]), "{diagnosis:#}");
    assert_eq!(diagnosis["failures"][0]["raised_in"], "L.V1.AMT");
}

#[tokio::test]
async fn a_guarded_conversion_counts_only_the_rows_that_reach_it() {
    let columns = [
        ("SAFE", "NUMBER", "IFF(NOTE = 'n/a', NULL, NOTE::INT)"),
        ("NET", "NUMBER", "CASE WHEN ID > 3 THEN 0 ELSE TO_NUMBER(AMOUNT) END"),
    ];
    let diagnosis = payments().table("FCT", &columns, "FROM @PAY").failing("FCT", NOT_A_NUMBER).diagnose().await;
    assert_eq!(blame(&diagnosis), json!(["NET", ["L.PAY.AMOUNT"], 2, "confirmed"]), "{diagnosis:#}");
}

#[tokio::test]
async fn a_conversion_in_a_join_names_its_source_and_no_column() {
    let mut fixture = payments();
    fixture.source("RATE", "CODE NUMBER", "(1)").table(
        "FCT",
        &[("ID", "NUMBER", "=PAY.ID")],
        "FROM @PAY PAY JOIN @RATE R ON R.CODE = PAY.FEE",
    );
    let diagnosis = fixture.failing("FCT", NOT_A_NUMBER).diagnose().await;
    assert_eq!(blame(&diagnosis), json!([null, ["L.PAY.FEE"], 1, "confirmed"]), "{diagnosis:#}");
}

#[tokio::test]
async fn the_branches_of_a_multi_source_node_add_up() {
    let mut fixture = payments();
    fixture.source("OLD", "ID NUMBER, SUM_TEXT VARCHAR", "(1, 'n/a'), (2, '7')");
    fixture.add(node("FCT", "table", &[("NET", "NUMBER", "=PAY.AMOUNT | SUM_TEXT::INT")], &["FROM @PAY", "FROM @OLD"]));
    let diagnosis = fixture.failing("FCT", NOT_A_NUMBER).diagnose().await;
    assert_eq!(blame(&diagnosis), json!(["NET", ["L.OLD.SUM_TEXT", "L.PAY.AMOUNT"], 4, "confirmed"]), "{diagnosis:#}");
}

#[tokio::test]
async fn a_join_that_cannot_be_rendered_is_never_confirmed() {
    let join = "FROM @PAY WHERE STATE = '{{ parameters.state }}'";
    let diagnosis = payments()
        .table("FCT", &[("NET", "NUMBER", "=PAY.AMOUNT")], join)
        .failing("FCT", NOT_A_NUMBER)
        .diagnose()
        .await;
    assert_eq!(blame(&diagnosis), json!(["NET", ["L.PAY.AMOUNT"], 3, "likely"]), "{diagnosis:#}");
    assert_has(&diagnosis["not_checked"], "filters were not applied");
}

#[tokio::test]
async fn a_value_that_is_gone_blames_nothing() {
    let diagnosis = payments()
        .table("FCT", &[("FEE", "NUMBER", "FEE::INT")], "FROM @PAY WHERE ID < 4")
        .sql("DELETE FROM DW.L.PAY WHERE ID = 4")
        .failing("FCT", NOT_A_NUMBER)
        .diagnose()
        .await;
    assert_eq!(blame(&diagnosis), json!([null, null, null, "likely"]), "{diagnosis:#}");
    assert_eq!(diagnosis["failures"][0]["retry"], "unknown");
    assert_has(&diagnosis["not_checked"], "not in those columns now");
}

#[tokio::test]
async fn columns_past_those_that_are_asked_are_never_called_clean() {
    let names: Vec<String> = (10..=45).map(|number| format!("C{number}")).collect();
    let wide = || {
        let mut fixture = Fixture::new();
        let declared = format!("ID NUMBER, {} VARCHAR", names.join(" VARCHAR, "));
        fixture.source("WIDE", &declared, &format!("(1, {}'n/a')", "NULL, ".repeat(names.len() - 1)));
        fixture
    };
    let casts: Vec<String> = names.iter().map(|name| format!("{name}::INT")).collect();
    let columns: Vec<_> =
        names.iter().zip(&casts).map(|(name, cast)| (name.as_str(), "NUMBER", cast.as_str())).collect();
    let filtered =
        wide().table("FCT", &columns, "FROM @WIDE WHERE ID > 1").failing("FCT", NOT_A_NUMBER).diagnose().await;
    assert_has(&filtered["not_checked"], "Only 30 of the 36 converted columns");

    let first = format!("COALESCE({})::INT", names.join(", "));
    let merged =
        wide().table("FCT", &[("N", "NUMBER", &first)], "FROM @WIDE").failing("FCT", NOT_A_NUMBER).diagnose().await;
    assert_eq!(merged["failures"][0].get("first_appears"), None, "{merged:#}");
    assert_has(&merged["not_checked"], "Where the bad rows first appear");
}

#[tokio::test]
async fn a_limit_that_cannot_be_read_from_the_catalog_is_never_called_met() {
    let error = "String 'n/a' is too long and would be truncated";
    let diagnosis = payments()
        .table("FCT", &[("NET", "VARCHAR(9)", "=PAY.AMOUNT")], "FROM @PAY")
        .failing("FCT", error)
        .diagnose()
        .await;
    assert_eq!(blame(&diagnosis), json!([null, null, null, "likely"]), "{diagnosis:#}");
    assert_eq!(diagnosis["failures"][0]["retry"], "will_not_help");
    assert_has(&diagnosis["not_checked"], "may be stricter");
}

#[tokio::test]
async fn a_hostile_value_stays_a_value() {
    let mut fixture = Fixture::new();
    fixture.source("PAY", "ID NUMBER, DAY_TEXT VARCHAR", r"(1, 'x\\''); DROP TABLE DW.L.PAY; --')").table(
        "FCT",
        &[("PAID_ON", "DATE", "DAY_TEXT::DATE")],
        "FROM @PAY",
    );
    let diagnosis = fixture.failing("FCT", r"Date 'x\'); DROP TABLE DW.L.PAY; --' is not recognized").diagnose().await;
    assert_eq!(blame(&diagnosis), json!(["PAID_ON", ["L.PAY.DAY_TEXT"], 1, "confirmed"]), "{diagnosis:#}");
}

#[tokio::test]
async fn without_the_warehouse_the_rest_still_arrives() {
    let server = payments()
        .table("FCT", &[("ID", "NUMBER", "=PAY.ID"), ("NET", "NUMBER", "AMOUNT::INT")], "FROM @PAY")
        .failing("FCT", NOT_A_NUMBER)
        .serve()
        .await;
    for (setting, why) in [
        (("SNOWFLAKE_ACCOUNT_URL", ""), "SNOWFLAKE_ACCOUNT_URL"),
        (("SNOWFLAKE_TOKEN", "wrong"), "refused this server's sign-in"),
    ] {
        let diagnosis = server.with(&[setting]).ok("investigate_failure", json!({})).await;
        assert_eq!(blame(&diagnosis), json!(["NET", ["L.PAY.AMOUNT"], null, "likely"]), "{diagnosis:#}");
        assert_has(&diagnosis["not_checked"], why);
    }
}

#[tokio::test]
async fn a_failure_in_pre_sql_points_at_the_config() {
    let mut fixture = payments();
    fixture.table("FCT", &[("NET", "NUMBER", "AMOUNT::INT")], "FROM @PAY");
    let server = fixture
        .run("failed", json!({}), &[result("FCT", "error", &[stage("Pre-SQL", "DELETE FROM X", Some(NOT_A_NUMBER))])])
        .serve()
        .await;
    let diagnosis = server.ok("investigate_failure", json!({})).await;
    assert_eq!(diagnosis["failures"][0]["column"], Value::Null);
    assert_has(&diagnosis["failures"][0]["fix"], "Pre-SQL");
    assert!(server.sandbox.statements().is_empty());
}

#[tokio::test]
async fn a_failing_node_listing_does_not_hold_back_the_cause() {
    let server = payments()
        .table("FCT", &[("NET", "NUMBER", "AMOUNT::INT")], "FROM @PAY")
        .failing("FCT", NOT_A_NUMBER)
        .serve()
        .await;
    server.fault("nodes?detail=true", None, sandbox::FaultKind::Html);
    let diagnosis = server.ok("investigate_failure", json!({})).await;
    assert_eq!(blame(&diagnosis), json!(["NET", ["L.PAY.AMOUNT"], 3, "confirmed"]), "{diagnosis:#}");
    assert_eq!(diagnosis["failures"][0]["blocked"], Value::Null);
    assert_has(&diagnosis["not_checked"], "What the failures blocked");
}

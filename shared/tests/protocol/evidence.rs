use serde_json::{Value, json};

use crate::{bad_values::blame, fixture::*, harness::*};

const DUPLICATE: &str = "Duplicate row detected during DML action";

/// Customer 20 is listed twice and customer 30 not at all.
fn shop() -> Fixture {
    let mut fixture = Fixture::new();
    fixture.source(
        "ORD",
        "ID NUMBER, CUST NUMBER, CODE VARCHAR, NOTE VARCHAR, TOTAL NUMBER, QTY NUMBER, STATE VARCHAR",
        "(1, 10, 'abc', 'far too long', 5, 1, 'ok'), (2, 20, 'far too long', 'n/a', 70000, 0, 'ok'), (3, 20, 'far too long', '1', 9, 0, 'ok'), \
         (4, 30, 'n/a', '1', NULL, 0, 'ok'), (5, 30, 'far too long', 'n/a', 70000, 0, 'void')",
    );
    fixture.source("CUST", "ID NUMBER, NAME VARCHAR", "(10, 'a'), (20, 'b'), (20, 'c')");
    fixture
}

fn keyed(name: &str, columns: Columns, join: &str) -> Value {
    let mut table = node(name, "table", columns, &[join]);
    table["metadata"]["columns"][0]["isBusinessKey"] = true.into();
    table
}

#[track_caller]
fn assert_blames(diagnosis: &Value, column: &str, origin: &str, rows: Option<u64>) {
    assert_eq!(blame(diagnosis), json!([column, [origin], rows, "confirmed"]), "{diagnosis:#}");
    assert_eq!(diagnosis["not_checked"], json!([]));
}

#[tokio::test]
async fn text_that_is_too_long() {
    let columns = [("NOTE", "VARCHAR(50)", "=ORD.NOTE"), ("CODE", "VARCHAR(5)", "=ORD.CODE")];
    let error = "String 'far too long' is too long and would be truncated";
    assert_blames(
        &shop().table("FCT", &columns, "FROM @ORD WHERE STATE = 'ok'").failing("FCT", error).diagnose().await,
        "CODE",
        "L.ORD.CODE",
        Some(2),
    );
}

#[tokio::test]
async fn the_tables_real_types_are_believed_over_the_nodes() {
    let mut fixture = shop();
    fixture.sql("CREATE TABLE DW.L.FCT (NOTE VARCHAR(50), CODE VARCHAR(5))");
    fixture.table("FCT", &[("NOTE", "VARCHAR(5)", "=ORD.NOTE"), ("CODE", "VARCHAR(50)", "=ORD.CODE")], "FROM @ORD");
    assert_blames(
        &fixture.failing("FCT", "String 'far too long' is too long and would be truncated").diagnose().await,
        "CODE",
        "L.ORD.CODE",
        Some(3),
    );
}

#[tokio::test]
async fn a_number_that_overflows_in_a_row_or_in_a_sum() {
    let error = "Number out of representable range: type FIXED[SB2](4,0){nullable}, value 70000";
    let columns = [("ID", "NUMBER(4,0)", "=ORD.ID"), ("TOTAL", "NUMBER(4,0)", "=ORD.TOTAL")];
    assert_blames(
        &shop().table("FCT", &columns, "FROM @ORD").failing("FCT", error).diagnose().await,
        "TOTAL",
        "L.ORD.TOTAL",
        Some(2),
    );
    let columns = [("CUST", "NUMBER", "=ORD.CUST"), ("QTY", "NUMBER(1,0)", "SUM(ID + 3)")];
    let diagnosis = shop().table("FCT", &columns, "FROM @ORD GROUP BY 1").failing("FCT", error).diagnose().await;
    assert_blames(&diagnosis, "QTY", "L.ORD.ID", Some(2));
    assert_eq!(diagnosis["failures"][0]["first_appears"], json!(["L.FCT.QTY"]));
}

#[tokio::test]
async fn a_null_is_followed_to_the_source_or_to_the_join_that_makes_it() {
    for (copied, origin, rows, first) in
        [("=V.TOTAL", "L.ORD.TOTAL", 1, "L.ORD.TOTAL"), ("=V.NAME", "L.CUST.NAME", 2, "L.V.NAME")]
    {
        let mut required =
            node("FCT", "table", &[("NEEDED", "VARCHAR", copied), ("OPTIONAL", "VARCHAR", "NULL")], &["FROM @V"]);
        required["metadata"]["columns"][0]["nullable"] = false.into();
        let mut fixture = shop();
        fixture.view(
            "V",
            &[("ID", "", "=ORD.ID"), ("TOTAL", "", "=ORD.TOTAL"), ("NAME", "", "=CUST.NAME")],
            "FROM @ORD LEFT JOIN @CUST ON CUST.ID = ORD.CUST",
        );
        let diagnosis = fixture.add(required).failing("FCT", "NULL result in a non-nullable column").diagnose().await;
        assert_blames(&diagnosis, "NEEDED", origin, Some(rows));
        assert_eq!(diagnosis["failures"][0]["first_appears"], json!([first]));
    }
}

#[tokio::test]
async fn a_zero_divisor_in_a_view_counts_the_rows_that_reach_it() {
    let mut fixture = shop();
    fixture.view(
        "V",
        &[("STATE", "", "=ORD.STATE"), ("SAFE", "", "IFF(QTY = 0, 0, ID / QTY)"), ("EACH", "", "TOTAL / QTY")],
        "FROM @ORD",
    );
    fixture.table(
        "FCT",
        &[("SAFE", "NUMBER", "=V.SAFE"), ("PRICE", "NUMBER", "=V.EACH")],
        "FROM @V WHERE STATE = 'ok'",
    );
    let diagnosis = fixture.failing("FCT", "Division by zero").diagnose().await;
    assert_blames(&diagnosis, "PRICE", "L.ORD.QTY", Some(2));
    assert_has(&diagnosis["failures"][0]["evidence"][0]["finding"], "A filter drops 1 more");
}

#[tokio::test]
async fn a_cast_in_a_view_whose_bad_rows_are_filtered_out_below_is_a_decoy() {
    let mut fixture = Fixture::new();
    fixture
        .source("PAY", "ID NUMBER, FEE VARCHAR, NET VARCHAR", "(1, 'n/a', '1'), (2, '1', 'n/a'), (3, 'n/a', 'n/a')")
        .source("TWICE", "N NUMBER", "(1), (2)");
    fixture.view("V1", &[("ID", "", "=PAY.ID"), ("FEE", "", "FEE::INT"), ("NET", "", "NET::INT")], "FROM @PAY");
    fixture.view(
        "V2",
        &[("ID", "", "=V1.ID"), ("FEE", "", "=V1.FEE"), ("NET", "", "=V1.NET")],
        "FROM @V1 CROSS JOIN @TWICE",
    );
    fixture.table("FCT", &[("FEE", "NUMBER", "=V2.FEE"), ("NET", "NUMBER", "=V2.NET")], "FROM @V2 WHERE ID = 2");
    let diagnosis = fixture.failing("FCT", "Numeric value 'n/a' is not recognized").diagnose().await;
    assert_blames(&diagnosis, "NET", "L.PAY.NET", Some(1));
    assert_eq!(diagnosis["failures"][0]["evidence"][1]["rows"], json!([["2", "n/a"]]));
    assert!(
        !diagnosis["failures"][0]["evidence"]
            .as_array()
            .unwrap()
            .iter()
            .any(|evidence| text(&evidence["finding"]).contains("FEE"))
    );
}

#[tokio::test]
async fn a_repeated_key_names_the_join_that_fans_out_wherever_it_is() {
    let (columns, join) = (
        [("ID", "NUMBER", "=ORD.ID"), ("NAME", "VARCHAR", "=CUST.NAME")],
        "FROM @ORD LEFT JOIN @CUST ON CUST.ID = ORD.CUST",
    );
    let direct = shop().add(keyed("DIM", &columns, join)).failing("DIM", DUPLICATE).diagnose().await;
    let mut fixture = shop();
    fixture.view("V1", &columns, join).view("V2", &[("ID", "", "=V1.ID")], "FROM @V1").add(keyed(
        "DIM",
        &[("ID", "NUMBER", "=V2.ID")],
        "FROM @V2",
    ));
    for (diagnosis, place) in [(direct, "L.DIM"), (fixture.failing("DIM", DUPLICATE).diagnose().await, "L.V1")] {
        assert_blames(&diagnosis, "ID", "L.ORD.ID", Some(4));
        let failure = &diagnosis["failures"][0];
        assert_eq!(
            (&failure["fans_out"], &failure["first_appears"], &failure["evidence"][0]["rows"]),
            (&json!("L.CUST"), &json!([place]), &json!([["2", "2"], ["3", "2"]]))
        );
    }
}

#[tokio::test]
async fn a_key_that_repeats_in_the_source_blames_no_join() {
    let join = "FROM @CUST LEFT JOIN @ORD ON ORD.ID = CUST.ID";
    let diagnosis =
        shop().add(keyed("DIM", &[("ID", "NUMBER", "=CUST.ID")], join)).failing("DIM", DUPLICATE).diagnose().await;
    assert_blames(&diagnosis, "ID", "L.CUST.ID", Some(2));
    assert_eq!(
        (diagnosis["failures"][0].get("fans_out"), &diagnosis["failures"][0]["first_appears"]),
        (None, &json!(["L.CUST"]))
    );
}

#[tokio::test]
async fn a_filter_that_cannot_be_applied_in_any_branch_leaves_repeats_unconfirmed() {
    let joins = ["FROM @CUST", "FROM @ORD WHERE STATE = '{{ parameters.state }}'"];
    let mut merged = node("DIM", "table", &[("ID", "NUMBER", "=CUST.ID | =ORD.CUST")], &joins);
    merged["metadata"]["columns"][0]["isBusinessKey"] = true.into();
    let diagnosis = shop().add(merged).failing("DIM", DUPLICATE).diagnose().await;
    assert_eq!(diagnosis["failures"][0]["confidence"], "likely", "{diagnosis:#}");
    assert_has(&diagnosis["not_checked"], "fewer rows may repeat");
}

#[tokio::test]
async fn repeats_in_a_tested_table_count_whatever_sql_filled_it() {
    let mut picked = node("PICKED", "table", &[("CUST", "NUMBER", "")], &["FROM @ORD"]);
    picked["overrideSQL"] = true.into();
    picked["metadata"]["sourceMapping"][0]["customSQL"] =
        json!({"customSQL": "WITH FEW AS (SELECT CUST FROM {{ ref('L', 'ORD') }} LIMIT 3) SELECT CUST FROM FEW"});
    let mut fixture = shop();
    fixture.add(picked).sql("CREATE TABLE DW.L.PICKED AS SELECT CUST FROM DW.L.ORD WHERE ID < 4");
    fixture.run("completed", json!({}), &[result("PICKED", "complete", &[failed_test("CUST: Unique")])]);
    let diagnosis = fixture.diagnose().await;
    assert_eq!(diagnosis["failed_tests"][0]["bad_rows"], 2, "{diagnosis:#}");
    assert!(!diagnosis["not_checked"].to_string().contains("None are there"), "{diagnosis:#}");
}

#[tokio::test]
async fn a_renamed_column_gets_its_nearest_name() {
    let mut fixture = shop();
    fixture.view("V", &[("WHO", "", "UPPER(CUST.NAME)")], "FROM @CUST").table(
        "FCT",
        &[("BUYER", "VARCHAR", "=V.WHO")],
        "FROM @V",
    );
    fixture.sql("CREATE OR REPLACE TABLE DW.L.CUST (ID NUMBER, FULL_NAME VARCHAR, ZONE VARCHAR)");
    let error = "SQL compilation error:\nFailure during expansion of view 'V': SQL compilation error: error line 2 at position 4\ninvalid identifier 'CUST.NAME'";
    let diagnosis = fixture.failing("FCT", error).diagnose().await;
    assert_blames(&diagnosis, "BUYER", "L.CUST.NAME", None);
    assert_eq!(diagnosis["failures"][0]["nearest_name"], "FULL_NAME");
}

#[tokio::test]
async fn a_column_that_is_there_is_not_called_missing() {
    let diagnosis = shop()
        .table("FCT", &[("WHO", "VARCHAR", "=CUST.NAME")], "FROM @CUST")
        .failing("FCT", "invalid identifier 'CUST.NAME'")
        .diagnose()
        .await;
    assert_eq!(blame(&diagnosis), json!([null, null, null, "likely"]));
    assert_has(&diagnosis["not_checked"], "It may be back");
}

#[tokio::test]
async fn a_missing_object_is_looked_for_and_never_confirmed() {
    let error = "Object 'DW.L.CUST' does not exist or not authorized.";
    let present = shop().table("FCT", &[], "FROM @CUST").failing("FCT", error).diagnose().await;
    assert_has(&present["failures"][0]["fix"], "lacks a grant");
    let mut fixture = shop();
    fixture.table("FCT", &[], "FROM @CUST").sql("DROP TABLE DW.L.CUST").sql("CREATE TABLE DW.L.CUST_V2 (ID NUMBER)");
    let absent = fixture.failing("FCT", error).diagnose().await;
    assert_eq!(
        (blame(&absent), &absent["failures"][0]["nearest_name"]),
        (json!([null, ["L.CUST"], null, "likely"]), &json!("CUST_V2"))
    );
}

#[tokio::test]
async fn a_stale_view_names_the_column_that_its_source_gained() {
    let mut fixture = shop();
    fixture
        .view("V", &[("ID", "", "=CUST.ID")], "FROM @CUST")
        .table("FCT", &[], "FROM @V")
        .sql("CREATE OR REPLACE TABLE DW.L.CUST (ID NUMBER, NAME VARCHAR, ZONE VARCHAR)");
    let diagnosis = fixture
        .failing("FCT", "View definition for 'DW.L.V' declared 2 column(s), but view query produces 3 column(s).")
        .diagnose()
        .await;
    assert_eq!(blame(&diagnosis), json!([null, ["L.CUST.ZONE"], null, "confirmed"]));
}

#[tokio::test]
async fn the_rows_behind_failed_tests_show_only_keys_and_values() {
    let mut custom = failed_test("NOTE: not null after the second");
    custom["sql"] = "SELECT 1 WHERE EXISTS (SELECT * FROM DW.L.V WHERE ID > 2 LIMIT 1)".into();
    let mut fixture = shop();
    fixture.view(
        "V",
        &[("ID", "", "=ORD.ID"), ("CUST", "", "=ORD.CUST"), ("TOTAL", "", "=ORD.TOTAL"), ("NOTE", "", "=ORD.NOTE")],
        "FROM @ORD",
    );
    let diagnosis = fixture
        .run(
            "completed",
            json!({}),
            &[result("V", "complete", &[failed_test("TOTAL: Null"), failed_test("CUST: Unique"), custom])],
        )
        .diagnose()
        .await;
    let tests = &diagnosis["failed_tests"];
    assert_eq!(
        (each(tests, "bad_rows"), each(tests, "origins")),
        (json!([1, 4, 3]), json!([["L.ORD.TOTAL"], ["L.ORD.CUST"], ["L.ORD.NOTE"]])),
        "{diagnosis:#}"
    );
    assert_eq!(
        (&tests[0]["evidence"][1]["rows"], &tests[2]["evidence"][1]["rows"]),
        (&json!([["4", null]]), &json!([["3"], ["4"], ["5"]]))
    );
    assert!(!diagnosis.to_string().contains("far too long"));
}

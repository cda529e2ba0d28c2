//! Each check, and each fault that a data diff is known to be prone to.

use serde_json::{Value, json};

use crate::{fixture::*, harness::*};

/// The table T in the schemas DW.A and DW.B. Blank rows leave it empty.
pub async fn two(base: (&str, &str), current: (&str, &str)) -> Server {
    let server = Fixture::new().serve().await;
    fill(&server, "T", base, current);
    server
}

pub fn fill(server: &Server, table: &str, base: (&str, &str), current: (&str, &str)) {
    for (schema, (columns, rows)) in [("A", base), ("B", current)] {
        server.sql(&format!("CREATE OR REPLACE TABLE DW.{schema}.{table} ({columns})"));
        if !rows.is_empty() {
            server.sql(&format!("INSERT INTO DW.{schema}.{table} VALUES {rows}"));
        }
    }
}

pub fn on_t(more: Value) -> Value {
    let mut arguments = json!({"base": "dw.a", "current": "DW.B", "table": "t"});
    arguments.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    arguments.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    arguments
}

pub fn fields(result: &Value, names: &str) -> Value {
    names.split(' ').map(|name| result[name].clone()).collect()
}

fn every_check() -> [(&'static str, Value); 6] {
    [
        ("row_count_diff", json!({})),
        ("schema_diff", json!({})),
        ("profile_diff", json!({})),
        ("value_diff", json!({"primary_key": "id"})),
        ("top_k_diff", json!({"column": "id"})),
        ("histogram_diff", json!({"column": "id"})),
    ]
}

const PAIR: &str = "ID NUMBER, V VARCHAR";

#[tokio::test]
async fn only_a_check_that_compared_something_can_be_cited() {
    let server = two((PAIR, "(1, 'a')"), (PAIR, "(1, 'a')")).await;
    server.sql("CREATE TABLE DW.C.OTHER (X NUMBER)");
    for (check, own) in every_check() {
        let same = server.ok(check, on_t(own.clone())).await;
        assert!(same["verdict"] == "same" && same["cite"].is_string() && same.get("for_page").is_none(), "{same:#}");
        let filters = (check != "schema_diff").then_some(("filter", "WHERE id < 0 -- none"));
        for (name, value) in [("current", "DW.A"), ("current", "DW.C"), ("base", "GONE.A")].into_iter().chain(filters) {
            let mut arguments = on_t(own.clone());
            arguments[name] = value.into();
            let result = server.ok(check, arguments).await;
            assert!(result["verdict"] == "not_checked" && result.get("cite").is_none(), "{check} {value}: {result:#}");
            assert!(text(&result["summary"]).starts_with("Not checked") && !items(&result["not_checked"]).is_empty());
        }
    }
}

#[tokio::test]
async fn a_failed_check_is_an_error_that_is_classed_and_stored() {
    let server = two((PAIR, "(1, 'a')"), (PAIR, "(1, 'a')")).await;
    for (check, own) in every_check().into_iter().filter(|(check, _)| *check != "schema_diff") {
        let mut arguments = on_t(own);
        arguments["filter"] = "NOPE = 1".into();
        let error = server.error(check, arguments.clone()).await;
        assert_has(&error, "invalid_identifier: ");
        let id = error.split("result_id: ").nth(1).unwrap();
        assert_has(server.error("fetch_result", json!({"result_id": id})).await, "NOPE");
        arguments["filter"] = "1 = 1) UNION (SELECT 1, 'x'".into();
        assert_has(server.error(check, arguments).await, "one SQL condition");
    }
    let body = json!({"code": "003001", "message": "SQL access control error: Insufficient privileges to operate on table 'T'"});
    server.fault(
        "/statements",
        None,
        sandbox::FaultKind::Status { code: 422, retry_after: None, body: Some(body.to_string()) },
    );
    assert_has(server.error("schema_diff", on_t(json!({}))).await, "permission_denied: ");
}

#[tokio::test]
async fn one_table_that_cannot_be_counted_does_not_sink_the_others() {
    let server = two((PAIR, "(1, 'a')"), (PAIR, "(1, 'a'), (2, 'b')")).await;
    fill(&server, "\"result_id\"", (PAIR, ""), (PAIR, ""));
    fill(&server, "NO_ID", ("X NUMBER", "(1)"), ("X NUMBER", "(1)"));
    server.sql("CREATE TABLE DW.A.UNBUILT (X NUMBER)");
    let all = server.ok("row_count_diff", on_t(json!({"table": null, "select": "*"}))).await;
    let counts: Vec<_> =
        items(&all["tables"]).iter().map(|table| fields(table, "table verdict base current")).collect();
    let expected = json!([
        ["T", "different", 1, 2],
        ["UNBUILT", "not_checked", null, null],
        ["NO_ID", "same", 1, 1],
        ["result_id", "same", 0, 0]
    ]);
    assert_eq!(json!(counts), expected);
    let filtered = server.ok("row_count_diff", on_t(json!({"table": null, "select": "*", "filter": "ID = 1"}))).await;
    assert_eq!((&filtered["verdict"], &filtered["tables"][3]["verdict"]), (&json!("not_checked"), &json!("same")));
    let nothing = server.ok("row_count_diff", on_t(json!({"table": null, "select": "ZZ*"}))).await;
    assert_eq!(nothing["verdict"], "not_checked");
}

#[tokio::test]
async fn a_table_that_no_node_stands_for_is_not_passed_over() {
    let server = Fixture::new().source("T", "ID NUMBER", "").serve().await;
    server.sql("CREATE TABLE DW.A.T (ID NUMBER)");
    let all = json!({"base": "DW.A", "current": "PROD", "select": "*"});
    assert_eq!(server.ok("row_count_diff", all.clone()).await["verdict"], "same");
    server.sql("CREATE TABLE DW.A.DROPPED (ID NUMBER)");
    let result = server.ok("row_count_diff", all).await;
    assert_eq!((text(&result["verdict"]), each(&result["not_checked"], "what")), ("not_checked", json!(["DROPPED"])));
}

#[tokio::test]
async fn a_schema_diff_gives_both_types_and_an_unbuilt_table_loses_no_columns() {
    let server = two(
        ("ID NUMBER, GONE DATE, V VARCHAR(5), N DATE", ""),
        ("ID NUMBER, V VARCHAR(9), N DATE NOT NULL, \"new\" FLOAT", ""),
    )
    .await;
    server.sql("CREATE TABLE DW.A.UNBUILT (X NUMBER)");
    let result = server.ok("schema_diff", on_t(json!({"table": null, "select": "*"}))).await;
    let changes: Vec<_> =
        items(&result["changes"]).iter().map(|change| fields(change, "column change base current")).collect();
    let expected = json!([
        ["GONE", "removed", "DATE", null],
        ["V", "type_changed", "VARCHAR(5)", "VARCHAR(9)"],
        ["N", "nullability_changed", "DATE", "DATE NOT NULL"],
        ["new", "added", null, "FLOAT"]
    ]);
    assert_eq!((json!(changes), each(&result["not_checked"], "what")), (expected, json!(["UNBUILT"])));
}

#[tokio::test]
async fn a_schema_diff_sees_precision_and_collation() {
    let server = two(
        ("T TIMESTAMP_NTZ, V VARCHAR(5), KEPT TIMESTAMP_NTZ(9)", ""),
        ("T TIMESTAMP_NTZ(0), V VARCHAR(5) COLLATE 'en-ci', KEPT TIMESTAMP_NTZ", ""),
    )
    .await;
    let result = server.ok("schema_diff", on_t(json!({}))).await;
    let changes: Vec<_> = items(&result["changes"]).iter().map(|it| fields(it, "change base current")).collect();
    let expected = json!([
        ["type_changed", "TIMESTAMP_NTZ", "TIMESTAMP_NTZ(0)"],
        ["collation_changed", "VARCHAR(5)", "VARCHAR(5) COLLATE 'en-ci'"]
    ]);
    assert_eq!((json!(changes), text(&result["verdict"])), (expected, "different"));
}

#[tokio::test]
async fn a_profile_resolves_names_and_survives_empty_tables() {
    let columns = "ID NUMBER, \"name\" VARCHAR, \"Name\" VARCHAR, OK BOOLEAN, PRICE NUMBER(6,2)";
    let server = two(
        (columns, "(1, 'a', 'x', TRUE, 1.5), (2, NULL, 'x', FALSE, 2.5)"),
        (columns, "(1, 'a', 'y', TRUE, 1.5), (2, NULL, 'x', FALSE, 2.5)"),
    )
    .await;
    let all = server.ok("profile_diff", on_t(json!({}))).await;
    assert_eq!(fields(&all["columns"][0], "column differs"), json!(["Name", ["distinct", "max"]]));
    assert_eq!(fields(&all["columns"][4]["base"], "nulls distinct min max"), json!([0, 2, "1.50", "2.50"]));
    let chosen = server.ok("profile_diff", on_t(json!({"columns": ["name", "id"]}))).await;
    assert_eq!((&chosen["verdict"], each(&chosen["columns"], "column")), (&json!("same"), json!(["ID", "name"])));
    assert_has(server.error("profile_diff", on_t(json!({"columns": ["NAME"]}))).await, "More than one");
    assert_has(server.error("profile_diff", on_t(json!({"columns": ["prise"]}))).await, "Choose from: PRICE");
    fill(&server, "T", (columns, ""), (columns, "(1, 'a', 'y', TRUE, 1.5)"));
    assert_eq!(fields(&server.ok("profile_diff", on_t(json!({}))).await, "verdict base_rows"), json!(["different", 0]));
}

#[tokio::test]
async fn rows_are_matched_on_the_key_itself_and_by_presence() {
    let base = (
        "A VARCHAR, B VARCHAR, \"column_name\" VARCHAR, OLD NUMBER",
        "('a-b', 'c', NULL, 1), ('k', 'k', 'x', 1), ('n', 'n', 'x', 1)",
    );
    let current = (
        "A VARCHAR, B VARCHAR, \"column_name\" VARCHAR, NEW NUMBER",
        "('a', 'b-c', NULL, 1), ('k', 'k', NULL, 1), ('n', 'n', 'x', 1)",
    );
    let server = two(base, current).await;
    let result = server.ok("value_diff", on_t(json!({"primary_key": "a, b"}))).await;
    assert_eq!(
        fields(&result, "added removed changed only_in_base only_in_current"),
        json!([1, 1, 1, ["OLD"], ["NEW"]])
    );
    assert_eq!(
        result["differing_rows"][2],
        json!({"change": "changed", "key": ["k", "k"], "values": [{"column": "column_name", "base": "x", "current": null}]})
    );
    let rest = json!({"primary_key": ["A", "B"], "filter": "A IN ('k', 'n')", "exclude_columns": ["column_name", "old", "new"]});
    assert_has(&server.ok("value_diff", on_t(rest)).await["summary"], "Same, among the rows where A IN ('k', 'n').");
    let lone = server.ok("value_diff", on_t(json!({"primary_key": "A", "filter": "A = 'n'"}))).await;
    assert_eq!(fields(&lone, "verdict changed"), json!(["different", 0]));
}

#[tokio::test]
async fn a_bad_key_is_told_with_examples_and_never_joined() {
    let server =
        two((PAIR, "(NULL, 'a'), (NULL, 'b'), (1, 'c')"), (PAIR, "(7, 'a'), (7, 'b'), (7, 'c'), (1, 'd')")).await;
    let result = server.ok("value_diff", on_t(json!({"primary_key": ["ID"]}))).await;
    assert_eq!(fields(&result, "verdict added changed"), json!(["different", null, null]));
    assert_has(&result["summary"], "Base has 3 rows and current 4");
    let expected = json!([
        {"side": "base", "null_keys": 2, "duplicate_keys": 0, "duplicate_rows": 0, "examples": [[null]]},
        {"side": "current", "null_keys": 0, "duplicate_keys": 1, "duplicate_rows": 3, "examples": [["7"]]}
    ]);
    assert_eq!(result["key_problems"], expected);
    assert!(server.sandbox.statements().iter().all(|sent| !sent.sql.contains("FULL OUTER")));
    assert_eq!(
        fields(&server.ok("value_diff", on_t(json!({}))).await, "verdict key_candidates"),
        json!(["not_checked", ["V"]])
    );
}

#[tokio::test]
async fn a_column_whose_type_changed_is_compared_as_text() {
    let server =
        two((PAIR, "(1, '01'), (2, 'n/a'), (3, '3')"), ("ID NUMBER, V NUMBER", "(1, 1), (2, NULL), (3, 3)")).await;
    assert_eq!(server.ok("value_diff", on_t(json!({"primary_key": "ID"}))).await["changed"], 2);
}

#[tokio::test]
async fn differing_rows_say_that_they_were_cut_and_can_be_paged() {
    let rows = |value: &str| (0..120).map(|id| format!("({id}, '{value}')")).collect::<Vec<_>>().join(", ");
    let server = two((PAIR, &rows("a")), (PAIR, &rows("b"))).await;
    let (mut offset, mut keys) = (json!(0), Vec::new());
    while !offset.is_null() {
        let mut page = server.ok("value_diff", on_t(json!({"primary_key": "ID", "offset": offset}))).await;
        assert_eq!(page["changed"], 120);
        keys.extend(items(&page["differing_rows"]).iter().map(|row| text(&row["key"][0]).parse::<u32>().unwrap()));
        offset = page["next_offset"].take();
    }
    assert_eq!(keys, Vec::from_iter(0..120));
    let whole = server
        .ok("query_diff", json!({"base_sql": "SELECT * FROM DW.A.T", "sql": "SELECT * FROM DW.B.T; -- done"}))
        .await;
    assert_eq!(fields(&whole, "added removed truncated next_offset"), json!([120, 120, true, 50]));
}

#[tokio::test]
async fn a_query_diff_counts_repeats_and_refuses_what_is_no_comparison() {
    let server = two((PAIR, "(1, NULL)"), (PAIR, "(1, NULL), (1, NULL)")).await;
    let by_ref = json!({"sql": "SELECT * FROM {{ ref('L', 'T') }}", "base": "DW.A", "current": "DW.B"});
    let result = server.call("query_diff", by_ref.clone()).await;
    assert_eq!(
        fields(&result["structuredContent"], "verdict added rows"),
        json!(["different", 1, [["1", "2", "1", null]]])
    );
    assert_has(&result["content"][0]["text"], "| 1 | 2 | 1 | NULL |");
    let renamed = json!({"base_sql": "SELECT MAX(ID) AS A FROM DW.A.T", "sql": "SELECT MIN(ID) AS B FROM DW.B.T"});
    assert_eq!(server.ok("query_diff", renamed).await["verdict"], "same");
    let respelled =
        json!({"sql": by_ref["sql"], "base_sql": "select * from dw.b.t", "base": "DW.A", "current": "DW.B"});
    for same in [
        respelled,
        json!({"sql": "SELECT * FROM DW.A.T WHERE ID != 2", "base_sql": "SELECT * FROM DW.A.T WHERE ID<>2"}),
        json!({"sql": "SELECT * FROM DW.A.T"}),
        json!({"sql": by_ref["sql"], "base": "DW.A", "current": "dw.a"}),
    ] {
        assert_eq!(server.ok("query_diff", same).await["verdict"], "not_checked");
    }
    let sent = server.sandbox.statements().len();
    for sql in ["DELETE FROM DW.A.T", "SELECT 1) UNION (SELECT 2", "SELECT 1; DROP TABLE DW.A.T", "SHOW TABLES"] {
        server.error("query_diff", json!({"sql": sql, "base_sql": "SELECT 1"})).await;
    }
    assert_eq!(server.sandbox.statements().len(), sent);
    let pasted = json!({"sql": "SELECT 1 AS K", "base_sql": "SELECT 2 AS K", "primary_key": ["K) OR (1"]});
    assert_has(server.error("query_diff", pasted).await, "There is no column");
}

#[tokio::test]
async fn the_top_values_of_both_sides_are_shown_and_rare_ones_still_count() {
    let column = "\"my v\" VARCHAR";
    let server =
        two((column, "('old'), ('old'), ('old'), ('b'), ('a')"), (column, "(NULL), (NULL), ('new'), ('new'), ('a')"))
            .await;
    let values = async |k| {
        let result = server.ok("top_k_diff", on_t(json!({"column": "MY V", "k": k}))).await;
        assert_eq!(result["verdict"], "different");
        json!(items(&result["values"]).iter().map(|value| fields(value, "value base current")).collect::<Vec<_>>())
    };
    assert_eq!(values(2).await, json!([["old", 3, 0], ["new", 0, 2], [null, 0, 2], ["a", 1, 1]]));
    fill(&server, "T", (column, "('a'), ('a'), ('b')"), (column, "('a'), ('a')"));
    assert_eq!(values(1).await, json!([["a", 2, 2], ["b", 1, 0]]));
}

#[tokio::test]
async fn a_histogram_counts_rows_against_the_edges_that_it_shows() {
    let columns = "N NUMBER(6,2), F FLOAT, D DATE, V VARCHAR";
    let server = two(
        (columns, "(0.75, 2.5, '2023-12-31', 'a'), (2.00, 2.5, '2024-01-01', 'a')"),
        (columns, "(0.99, 2.5, '2024-01-02', 'a'), (2.10, 2.5, NULL, 'a')"),
    )
    .await;
    for (column, verdict, expected) in [
        ("n", "same", json!([["0.5", 1, 1], ["1", 0, 0], ["1.5", 0, 0], ["2", 1, 1]])),
        ("f", "same", json!([["2.5", 2, 2]])),
        ("d", "different", json!([["2023-12-31", 1, 0], ["2024-01-01", 1, 0], ["2024-01-02", 0, 1]])),
    ] {
        let result = server.ok("histogram_diff", on_t(json!({"column": column, "bins": 4}))).await;
        let bins: Vec<_> = items(&result["bins"]).iter().map(|bin| fields(bin, "from base current")).collect();
        assert_eq!((json!(bins), text(&result["verdict"])), (expected, verdict));
    }
    assert_has(server.error("histogram_diff", on_t(json!({"column": "V"}))).await, "top_k_diff");
}

#[tokio::test]
async fn a_wide_table_takes_no_more_statements_than_a_narrow_one() {
    let mut sent = Vec::new();
    for width in [5, 200] {
        let columns = (1..width)
            .fold("ID NUMBER".to_owned(), |columns, number| format!("{columns}, COLUMN_NUMBER_{number} NUMBER"));
        let row = |value: &str| format!("(1{})", format!(", {value}").repeat(width - 1));
        let server = two((&columns, &row("1")), (&columns, &row("2"))).await;
        let query = ("query_diff", json!({"table": null, "sql": "SELECT * FROM {{ ref('L', 'T') }}"}));
        for (check, own) in every_check().into_iter().chain([query]) {
            server.ok(check, on_t(own)).await;
            sent.push((check, server.sandbox.statements().len()));
        }
        assert_eq!(server.sandbox.statements().iter().filter(|sent| sent.sql.contains("FULL OUTER JOIN")).count(), 1);
    }
    assert_eq!(sent[..7], sent[7..]);
}

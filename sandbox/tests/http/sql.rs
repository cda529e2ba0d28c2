use sandbox::World;
use serde_json::json;

use crate::{Client, text};

async fn shop() -> Client {
    let mut world = World::empty();
    let setup = r#"
        CREATE TABLE D.S.T (ID INT NOT NULL, "Kind" VARCHAR(5), PRICE NUMBER(10,2), RAW VARCHAR);
        INSERT INTO D.S.T VALUES (1, 'a', 1.5, '10'), (2, 'a', 2.25, 'n/a'), (3, 'B_c', NULL, ' 7.555 ');
        CREATE VIEW D.S.V AS SELECT ID, RAW::NUMBER(10,2) AS AMOUNT FROM T"#;
    world.execute(setup).unwrap();
    Client::of(world).await
}

#[tokio::test]
async fn values_come_back_as_jsonv2() {
    let client = shop().await;
    for (expression, expected) in [
        ("12.5::NUMBER(10,2)", "12.50"),
        ("'-9.995'::NUMBER(10,2)", "-10.00"),
        ("12345678901234567890123456789012345678", "12345678901234567890123456789012345678"),
        ("0.1 + 0.2 = 0.3", "true"),
        ("1 / 3", "0.333333"),
        ("DIV0(1, 0)", "0.000000"),
        ("ROUND(2.675, 2)", "2.68"),
        ("FLOOR(-1.5)", "-2"),
        ("TRY_CAST('1e3' AS DOUBLE)", "1000"),
        ("TRY_TO_NUMBER('1.25', 10, 1)", "1.3"),
        ("TRY_TO_DECIMAL('1000', 3, 0) IS NULL", "true"),
        ("TRY_TO_BOOLEAN('Yes')", "true"),
        ("TO_DATE('01/01/2020')", "18262"),
        ("TO_DATE('20231231')::VARCHAR", "1970-08-23"),
        ("TRY_TO_DATE('2023-02-30') IS NULL", "true"),
        ("TRY_CAST('23:01:59' AS TIME)", "82919.000000000"),
        ("TRY_TO_TIMESTAMP_NTZ('1969-12-31T23:59:58.5')", "-1.500000000"),
        ("TRY_CAST('2021-03-19 18:06:59 +01:00' AS TIMESTAMP_TZ)", "1616173619.000000000 1500"),
        ("CAST(TO_TIMESTAMP('2024-05-06 07:08:09.5') AS VARCHAR)", "2024-05-06 07:08:09.500"),
        ("DATE_TRUNC('quarter', '2024-05-06'::DATE)::VARCHAR", "2024-04-01"),
        ("DATEDIFF(month, '2024-01-31', '2024-02-01')", "1"),
        ("CURRENT_DATE - 1 < CURRENT_TIMESTAMP() - INTERVAL '1 second'", "true"),
        (r"'it\'s' || LEFT(UPPER(TRIM(' élan ')), 2)", "it'sÉL"),
        ("STARTSWITH('abc', 'ab') AND 'abc' NOT LIKE 'A%'", "true"),
        ("'B_c' ILIKE 'b!_%' ESCAPE '!' AND 'Bxc' NOT ILIKE 'b!_%' ESCAPE '!'", "true"),
        ("IFF(NULLIF(1, 1) IS DISTINCT FROM NULL, 'x', NVL(NULL, 'y'))", "y"),
    ] {
        assert_eq!(client.sql(&format!("SELECT {expression}")).await, json!([[expected]]), "{expression}");
    }
}

#[tokio::test]
async fn queries_mean_what_they_mean_in_snowflake() {
    let client = shop().await;
    for (sql, expected) in [
        ("SELECT id FROM d.s.t ORDER BY price DESC LIMIT 2", json!([["3"], ["2"]])),
        (r#"SELECT "Kind", SUM(price) FROM d.s.t GROUP BY ALL ORDER BY 2"#, json!([["a", "3.75"], ["B_c", null]])),
        (r#"SELECT "Kind" k FROM d.s.t GROUP BY k HAVING COUNT(*) > 1"#, json!([["a"]])),
        (r#"SELECT LISTAGG(DISTINCT "Kind", '; ') WITHIN GROUP (ORDER BY "Kind") FROM d.s.t"#, json!([["B_c; a"]])),
        ("SELECT id FROM d.s.t QUALIFY ROW_NUMBER() OVER (ORDER BY id DESC) = 1", json!([["3"]])),
        ("SELECT amount FROM d.s.v WHERE id <> 2", json!([["10.00"], ["7.56"]])),
        ("SELECT COUNT_IF(TRY_TO_NUMBER(raw) IS NULL) FROM d.s.t", json!([["1"]])),
        ("SELECT COUNT_IF(id > 0) FROM d.s.t WHERE FALSE", json!([[null]])),
        ("WITH a AS (SELECT 1 id) SELECT id, price FROM a LEFT JOIN d.s.t USING (id)", json!([["1", "1.50"]])),
        ("SELECT id FROM d.s.t o WHERE NOT EXISTS (SELECT 1 FROM d.s.t WHERE id > o.id)", json!([["3"]])),
        ("SELECT id FROM d.s.t MINUS SELECT * FROM (VALUES (1), (2)) ORDER BY id", json!([["3"]])),
        (
            "SELECT table_type, row_count FROM \"D\".INFORMATION_SCHEMA.TABLES ORDER BY table_name",
            json!([["BASE TABLE", "3"], ["VIEW", null]]),
        ),
        (
            "SELECT data_type, numeric_scale FROM d.information_schema.columns WHERE column_name = 'AMOUNT'",
            json!([["NUMBER", "2"]]),
        ),
        ("SELECT COUNT(*) FROM d.information_schema.columns WHERE table_name IN ('V', 't')", json!([["2"]])),
        ("SELECT COUNT(*) FROM d.information_schema.columns WHERE table_name = 'V' OR TRUE", json!([["6"]])),
        ("SELECT table_name FROM d.information_schema.tables WHERE UPPER(table_name) LIKE 'T%'", json!([["T"]])),
    ] {
        assert_eq!(client.sql(sql).await, expected, "{sql}");
    }
    assert_eq!(client.sql("SHOW TERSE TABLES LIKE 't%' IN SCHEMA d.s").await[0][1], "T");
    assert_eq!(client.sql("SHOW SCHEMAS IN DATABASE d").await[1][1], "S");
    assert_eq!(client.sql("DESC TABLE d.s.t").await[2][1], "NUMBER(10,2)");
}

#[tokio::test]
async fn errors_have_snowflakes_codes_and_wording() {
    let client = shop().await;
    let long_sum = format!("SELECT 1{}", "+1".repeat(100_000));
    for (sql, code, wording) in [
        ("SELECT * FROM d.s.v", "100038", "Numeric value 'n/a' is not recognized"),
        ("SELECT * FROM d.s.t WHERE raw > 1", "100038", "Numeric value 'n/a' is not recognized"),
        ("SELECT 'soon'::DATE", "100040", "Date 'soon' is not recognized"),
        ("SELECT TO_TIMESTAMP('soon')", "100035", "Timestamp 'soon' is not recognized"),
        ("SELECT 'maybe'::BOOLEAN", "100037", "Boolean value 'maybe' is not recognized"),
        ("SELECT 1 / 0", "100051", "Division by zero"),
        ("SELECT TRY_TO_NUMBER(id) FROM d.s.t", "001065", "TRY_CAST cannot be used"),
        ("SELECT kind FROM d.s.t", "000904", "invalid identifier 'KIND'"),
        (r#"SELECT t."id" FROM d.s.t"#, "000904", r#"invalid identifier 'T."id"'"#),
        ("SELECT id FROM d.s.t, d.s.v", "002028", "ambiguous column name 'ID'"),
        (r#"SELECT * FROM d.s."t""#, "002003", r#"Object 'D.S."t"' does not exist or not authorized."#),
        ("SELECT (1", "001003", "unexpected '<EOF>'"),
        ("SELECT 1; SELECT 2", "000008", "statement count 2"),
        ("INSERT INTO d.s.t VALUES (4, 'too long', 1, '')", "100078", "'too long' is too long"),
        ("INSERT INTO d.s.t (price) VALUES (1)", "100072", "NULL result"),
        ("MERGE INTO d.s.t USING d.s.t s ON TRUE WHEN MATCHED THEN UPDATE SET id = 1", "100090", "Duplicate row"),
        ("SELECT * FROM d.s.t SAMPLE (10)", "000002", "the sandbox does not implement it"),
        (&long_sum, "000002", "this deep"),
    ] {
        let error = client.sql(sql).await;
        assert!(text(&error).starts_with(code) && text(&error).contains(wording), "{sql:.80}: {error}");
    }
}

#[tokio::test]
async fn writes_go_through_so_that_only_a_guard_can_stop_them() {
    let client = shop().await;
    assert_eq!(client.sql("UPDATE d.s.t SET raw = id * 2 WHERE raw = 'n/a'").await, json!([["1"]]));
    assert_eq!(client.sql("SELECT 1 ->> DELETE FROM d.s.t WHERE id = 1").await, json!([["1"]]));
    assert_eq!(client.sql("SELECT SUM(amount) FROM d.s.v").await, json!([["11.56"]]));
    client.sql("DROP TABLE d.s.t").await;
    assert!(text(&client.sql("SELECT * FROM d.s.v").await).contains("Failure during expansion of view 'V'"));
}

use std::fs;

use serde_json::{Value, json};

use crate::{
    fixture::{Fixture, node},
    harness::*,
    writing::{and, assert_built, edit, in_workspace, writer},
};

async fn plan_with(server: &Server, sql: &str, more: Value) -> Value {
    server.ok("plan_pipeline", and(&in_workspace(json!({"sql": sql, "target_name": "OUT"})), more)).await
}

async fn ready(server: &Server, sql: &str, more: Value) -> Value {
    let plan = plan_with(server, sql, more).await;
    assert_eq!((&plan["open_questions"], &plan["ready"]), (&json!([]), &json!(true)), "{sql}");
    plan
}

async fn resource(server: &Server, uri: &str) -> Value {
    let read = server.rpc("resources/read", json!({"uri": uri})).await;
    serde_json::from_str(text(&read["result"]["contents"][0]["text"])).unwrap()
}

fn target(plan: &Value) -> &Value {
    items(&plan["nodes"]).last().unwrap()
}

#[tokio::test]
async fn each_cte_becomes_a_node_and_the_text_stays_as_written() {
    let server = Server::demo().await;
    let sql = "create or replace table mart.big_spenders as\n\
        with orders as (select order_id, customer_id from raw.orders where not is_test),\n\
        spent as (select o.customer_id, sum(l.quantity*l.unit_price) total -- before tax\n\
        from orders o join order_lines l using (order_id) group by 1)\n\
        select account_name, total from spent join customers c on c.customer_id = spent.customer_id where total > 1e3;";
    let plan = ready(&server, sql, json!({"target_name": ""})).await;
    insta::assert_json_snapshot!(json!([plan["nodes"], plan["node_types"], plan["warnings"]]));

    let whole = resource(&server, &format!("plumbline://plans/{}", text(&plan["result_id"]))).await;
    assert_eq!(whole["nodes"][2]["columns"][1]["sources"][0]["references"], json!([["new:2", "new:2:2"]]));
    let again = ready(&server, sql, json!({"target_name": ""})).await;
    assert_eq!(resource(&server, &format!("plumbline://plans/{}", text(&again["result_id"]))).await, whole);
}

#[tokio::test]
async fn an_inferred_type_holds_every_value() {
    let server = Server::demo().await;
    for (expr, expected) in [
        ("unit_price", "NUMBER(10,2)"),
        ("unit_price * 0.075", "NUMBER(38,5)"),
        ("quantity / 3", "NUMBER(38,12)"),
        ("avg(quantity)", "NUMBER(38,12)"),
        ("round(unit_price / 3, 4)", "NUMBER(38,4)"),
        ("round(unit_price, quantity)", "NUMBER(38,2)"),
        ("iff(true, quantity, unit_price)", "NUMBER(10,2)"),
        ("decode(sku, 'a', 1, 'b', 2, 0.5)", "NUMBER(38,1)"),
        ("coalesce(unit_price, '0.125')", "NUMBER(38,3)"),
        ("iff(true, '1', null)", "VARCHAR"),
        ("nth_value(unit_price, 2) from last over (order by sku)", "NUMBER(10,2)"),
        (
            "(select max(n) from returns match_recognize (measures sum(a.refund) as n pattern (a b) define b as true))",
            "NUMBER(38,2)",
        ),
        ("25e-4", "NUMBER(38,4)"),
        ("try_to_decimal(sku, '999.99', 12, 3)", "NUMBER(12,3)"),
        ("quantity * sqrt(2)", "FLOAT"),
        ("sku || sku", "VARCHAR"),
        ("coalesce(sku, 'a text of more than twenty characters')", "VARCHAR"),
        ("current_date + interval '1 month'", "DATE"),
        ("current_date + interval '1 day, 2 hours'", "TIMESTAMP_NTZ(9)"),
        ("dateadd(mi, 5, current_date)", "TIMESTAMP_NTZ(9)"),
        ("coalesce(current_date, current_timestamp())", "TIMESTAMP_LTZ(9)"),
        // The view declares NUMBER(6,3).
        ("(select max(bag_kg) from stg_products)", "NUMBER(38,12)"),
    ] {
        let plan = ready(&server, &format!("select {expr} as x from order_lines"), json!({})).await;
        assert_eq!(target(&plan)["columns"][0]["type"], expected, "{expr}");
    }
}

#[tokio::test]
async fn a_views_type_is_followed_through_its_subqueries() {
    // Each view says `T.N`, which is not the whole number that the source T has.
    let cases = [
        ("FROM (SELECT N * 0.5 AS N FROM @T) T", Some("NUMBER(38,1)")),
        ("FROM @T T (N, M)", Some("NUMBER(9,3)")),
        ("FROM (SELECT MY_UDF(N) AS N FROM @T T) T", None),
    ];
    let mut fixture = Fixture::new();
    fixture.source("T", "M DECIMAL(9,3), N NUMBER", "");
    for (number, (join, _)) in cases.iter().enumerate() {
        fixture.add(node(&format!("V{number}"), "view", &[("N", "NUMBER", "T.N")], &[join]));
    }
    let server = fixture.serve().await;
    for (number, (join, expected)) in cases.into_iter().enumerate() {
        let plan =
            server.ok("plan_pipeline", json!({"sql": format!("create table x as select n from v{number}")})).await;
        match expected {
            Some(expected) => assert_eq!(target(&plan)["columns"][0]["type"], expected, "{join}"),
            None => assert_has(&plan["open_questions"], "its SQL does not confirm"),
        }
    }
}

#[tokio::test]
async fn only_a_lateral_subquery_sees_the_tables_before_it() {
    let server = Server::demo().await;
    let sql = "select d.twice from order_lines l, lateral (select l.unit_price * 2 as twice) d";
    assert_eq!(target(&ready(&server, sql, json!({})).await)["columns"][0]["type"], "NUMBER(38,2)");
    let plain = plan_with(&server, &sql.replace("lateral", ""), json!({})).await;
    assert_has(&plain["open_questions"], "Which table is l on line 1?");
}

#[tokio::test]
async fn a_column_needs_a_type_only_where_it_is_stored() {
    let server = writer().await;
    let sql =
        "with a as (select order_id, my_udf(channel) as x from raw.orders) select order_id from a where x is null";
    let plan = ready(&server, sql, json!({})).await;
    assert_eq!(each(&plan["nodes"][0]["columns"], "type"), json!(["NUMBER(38,0)", "UNKNOWN"]));
    assert_has(&plan["warnings"], "X in the CTE A is declared UNKNOWN");

    let view = "create view mart.v as select order_id, iff(is_test, order_id, channel) as x from raw.orders";
    server.write("create_pipeline_from_sql", in_workspace(json!({"sql": view}))).await;
    assert_built(&server.refresh("{ name: V }").await);
    assert_has(&plan_with(&server, "select x from v", json!({})).await["open_questions"], "What is the type of X");
    let copy = in_workspace(json!({"name": "T", "node_type": "Stage", "predecessors": "V"}));
    assert_has(server.error("create_workspace_node", copy).await, "Give the new column X a data_type");
    assert_has(
        server.error("edit_node", edit("V", json!({"materialization": "table"}))).await,
        "Give the column X a data_type",
    );
}

#[tokio::test]
async fn what_cannot_be_settled_is_a_question() {
    let server = Server::demo().await;
    let plain = "select order_id from orders";
    for (sql, more, question) in [
        ("select * from ordrs", json!({}), "Choose from: RAW.ORDERS"),
        ("select * from {{ ref('RAW', 'ORDRS') }}", json!({}), "Choose from: RAW.ORDERS"),
        ("select * from other_db.raw.orders", json!({}), "Is it one of these: RAW.ORDERS"),
        ("select chanel from orders", json!({}), "Choose from: CHANNEL"),
        ("select x.channel from orders o", json!({}), "FROM has: O."),
        ("select order_id from orders, returns", json!({}), "ORDERS or RETURNS"),
        ("select * from orders join returns r on r.order_id = orders.order_id", json!({}), "called ORDER_ID"),
        ("select count(*) from orders", json!({}), "`count(*)`"),
        ("select my_udf(channel) as x from orders", json!({}), "MY_UDF is not known"),
        ("with a as (select my_udf(1) x) select x + 1 as y from a", json!({}), "Y in the result"),
        ("select order_id from orders union all select sku from products", json!({}), "mixes NUMBER(38,0) with"),
        ("select order_id, channel from orders union select 1", json!({}), "2 and 1 columns"),
        ("select order_id from orders where channel = $channel", json!({}), "no value for $channel"),
        ("select * from table(my_udtf(1))", json!({}), "in place of the star"),
        ("select x from (select 1 x union select * from table(f()))", json!({}), "type of X"),
        ("select * from returns pivot (sum(refund) for reason in (any))", json!({}), "in place of the star"),
        ("select 1 as \"a\"\"b\"", json!({}), "cannot quote"),
        ("select {{ ref('RAW', 'ORDERS') }}(1)::int as x", json!({}), "does not stand for a table"),
        (
            "with returns as (select 1 n union all select 2 from returns) select * from returns",
            json!({}),
            "read itself",
        ),
        (
            "select channel from raw.orders where exists (select 1 from returns orders where raw.orders.order_id = 1)",
            json!({}),
            "The nearest orders in FROM is another",
        ),
        (plain, json!({"target_name": "stg_orders", "location": "stage"}), "STAGE.STG_ORDERS already has"),
        (plain, json!({"location": "MARTS"}), "Choose from: MART"),
        (plain, json!({"node_type": "Stag"}), "Choose from: Stage"),
        (plain, json!({"node_type": "Dimension"}), "Set `business_key` from: ORDER_ID"),
        (plain, json!({"config": {"selectDistinct": true}}), "config.selectDistinct"),
        ("select 1 a union select 2", json!({"config": {"insertStrategy": "INSERT"}}), "config.insertStrategy"),
        ("create table x as select 1 a", json!({"node_type": "View"}), "not known to be a table"),
    ] {
        let plan = plan_with(&server, sql, more).await;
        assert_eq!((&plan["ready"], items(&plan["open_questions"]).len()), (&json!(false), 1), "{sql}: {plan:#}");
        assert_has(text(&plan["open_questions"][0]), question);
    }
    ready(&server, "select * from other_db.raw.orders", json!({"sources": ["RAW.ORDERS"]})).await;
    ready(&server, "select my_udf(channel)::date as x from orders", json!({"location": "\"NEW\""})).await;
}

#[tokio::test]
async fn what_is_not_one_query_is_refused() {
    let server = Server::demo().await;
    let doubled = (1..30).map(|n| format!(", t{n} as (select * from t{0} a, t{0} b)", n - 1)).collect::<String>();
    for (sql, refusal) in [
        ("select 1 a; select 2 b", "several statements"),
        ("delete from orders", "not a query"),
        ("create table t (a int)", "holds no SELECT"),
        ("select a from", "does not parse"),
        ("select distinct on (channel) * from orders", "QUALIFY"),
        ("select * from {{ var('a') }}", "cannot be rendered"),
        (&format!("with t0 as (select * from orders){doubled} select * from t29"), "smaller pieces"),
        (" ", "Give `sql`"),
    ] {
        assert_has(server.error("plan_pipeline", json!({"sql": sql, "workspace": "Development"})).await, refusal);
    }
}

#[tokio::test]
async fn a_type_is_asked_only_for_what_it_can_do() {
    let server = Server::demo().await;
    let (distinct, union) = ("select distinct channel from orders", "select sku from products union select 'x'");
    let shape = async |sql: &str, more: Value| {
        let node = target(&ready(&server, sql, more).await).clone();
        (each(&node["sources"], "join").to_string(), node["config"].clone())
    };
    assert_has(shape(distinct, json!({})).await.0, "GROUP BY ALL");
    assert_eq!(shape(distinct, json!({"node_type": "view"})).await.1, json!({"selectDistinct": true}));
    assert_eq!(shape(union, json!({})).await.1["insertStrategy"], "UNION");
    let as_view = json!({"node_type": "Stage", "config": {"materializationType": "view"}});
    assert_has(shape(union, as_view).await.0, "union select 'x'");

    let keyed = json!({"target_name": "dim_channel", "business_key": ["channel"]});
    let plan = ready(&server, distinct, keyed).await;
    assert_eq!(each(&plan["nodes"], "type"), json!(["Stage", "Dimension"]));
    let columns = &target(&plan)["columns"];
    assert_eq!(
        (&columns[0]["name"], &columns[1]["key"], items(columns).len()),
        (&json!("DIM_CHANNEL_KEY"), &json!(true), 8)
    );
    assert_has(&ready(&server, distinct, json!({"node_type": "PKG:::7"})).await["warnings"], "never been used");
}

#[tokio::test]
async fn a_goal_is_never_turned_into_logic() {
    let server = Server::demo().await;
    let plan =
        async |goal: &str, sources: Value| plan_with(&server, "", json!({"goal": goal, "sources": sources})).await;
    let copy = plan("Stage the raw orders.", json!(["orders"])).await;
    assert_eq!((&copy["ready"], items(&target(&copy)["columns"]).len()), (&json!(true), 5));
    assert_eq!(plan("orders per channel", json!(["orders"])).await["ready"], false);
    let joined = plan("orders with their customers", json!(["orders", "customers"])).await;
    assert_has(text(&joined["open_questions"][0]), r#""ORDERS"."CUSTOMER_ID" = "CUSTOMERS"."CUSTOMER_ID""#);
    ready(&server, text(&joined["draft_sql"]), json!({})).await;
}

const DEFINITION: &str = "id: 41
name: Work
metadata:
  nodeMetadataSpec: |
    short: WRK
    config:
    - items:
      - {type: materializationSelector, options: [view, table], default: table}
      - {type: toggleButton, attributeName: selectDistinct}
";

fn node_file(name: &str, node_type: &str, more: &str) -> String {
    format!(
        "id: {name}\nname: {name}\noperation:\n  locationName: L\n  sqlType: {node_type}\n{more}  metadata:\n    columns:\n    \
         - {{name: N, dataType: NUMBER, columnReference: {{columnCounter: 1}}}}\n"
    )
}

#[tokio::test]
async fn a_git_project_needs_no_account_and_defines_types() {
    let server = Server::on(sandbox::World::empty()).await;
    let root = server.store.path().join("project");
    let overridden = |sql: &str| {
        format!("    sourceMapping:\n    - customSQL: {{customSQL: \"CREATE VIEW {{{{ this }}}} AS {sql}\"}}\n")
    };
    let view =
        |name, sql| node_file(name, "41", "  materializationType: view\n  overrideSQL: true\n") + &overridden(sql);
    for (path, text) in [
        ("nodes/T.yml", node_file("T", "Source", "")),
        ("nodes/V.yml", view("V", "SELECT n FROM (SELECT n * 0.5 AS n FROM {{ ref('L', 'T') }})")),
        ("nodes/W.yml", view("W", "SELECT {{ a_macro() }} AS n")),
        ("nodeTypes/Work-41/definition.yml", DEFINITION.to_owned()),
        ("nodeTypes/Broken-42/definition.yml", "id: [".to_owned()),
    ] {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), text).unwrap();
    }
    let server = server.with(&[("COALESCE_ACCESS_TOKEN", ""), ("COALESCE_REPO_PATH", root.to_str().unwrap())]);
    let plan = server.ok("plan_pipeline", json!({"sql": "select distinct n from v"})).await;
    let node = target(&plan);
    assert_eq!(
        json!([node["node"], node["type"], node["config"], node["columns"][0]["type"]]),
        json!(["L.WRK_V", "41", {"selectDistinct": true}, "NUMBER(38,1)"])
    );
    assert_has(&plan["not_checked"], "Broken-42");

    let over_macro = async |sql: &str| server.ok("plan_pipeline", json!({"sql": sql})).await["open_questions"].take();
    assert_has(over_macro("select n from w").await, "its SQL does not confirm");
    assert_eq!(over_macro("create view x as select n from w").await, json!([]));

    let listed = server.as_role(shared::mcp::Role::Lists).rpc("resources/list", json!({})).await;
    let types = resource(&server, text(&listed["result"]["resources"][0]["uri"])).await;
    assert_eq!(types["node_types"][0]["materializations"], json!(["table", "view"]));
}

#[tokio::test]
async fn what_could_change_the_rows_is_asked_or_kept_out_of_a_table() {
    let server = Server::demo().await;
    let volatile = "create view mart.t as with s as (select uuid_string() as id from raw.orders) select a.id from s a join s b on a.id = b.id";
    for (sql, question) in [
        ("select order_id from raw.orders where channel = '{{ var(\"channel\") }}'", "a template?"),
        (
            "with orders as (select * from raw.orders where not is_test) select order_id from \"orders\"",
            "the CTE or the node",
        ),
        (volatile, "each of its 2 readings would differ"),
    ] {
        assert_has(&plan_with(&server, sql, json!({})).await["open_questions"], question);
    }
    for (goal, name) in [
        ("Build a table of wholesale customers", "WHOLESALE_CUSTOMERS"),
        ("load new customers", "C"),
        ("our top customers", "C"),
    ] {
        let plan =
            plan_with(&server, "", json!({"goal": goal, "sources": ["RAW.CUSTOMERS"], "target_name": name})).await;
        assert_eq!(plan["ready"], false, "{goal}");
    }
    ready(&server, "", json!({"goal": "Build a new table OUT on top of customers", "sources": ["RAW.CUSTOMERS"]}))
        .await;

    let whole = async |sql: &str| {
        let plan = ready(&server, sql, json!({})).await;
        resource(&server, &format!("plumbline://plans/{}", text(&plan["result_id"]))).await["nodes"].take()
    };
    let quotients = "with u as (select quantity/3 as r from order_lines union all select quantity/7 from order_lines) select 'r=' || r as s from u";
    assert_eq!(whole(quotients).await[0]["materialization"], "view");
    let aliased = "select order_id as k from raw.orders union all select order_id + 0 as j from raw.orders where exists (select 1 from raw.returns r where r.order_id = j)";
    assert_has(whole(aliased).await.to_string().to_lowercase().replace("\\\"", ""), "order_id + 0 as j");

    let model = "{{ config(\n materialized='table') }}\nselect quantity + 1 || ' bags' as label from {{ source('raw', 'order_lines') }}";
    assert_has(&ready(&server, model, json!({})).await["warnings"], "is left out");
    let elsewhere = ready(&server, "create table finance.mart.t as select order_id from raw.orders", json!({})).await;
    assert_has(&elsewhere["warnings"], "not built in FINANCE");
}

#[tokio::test]
async fn a_type_that_makes_its_own_rows_is_never_chosen() {
    let Some(project) = real_project("salesforce") else { return };
    let server = Server::on(sandbox::World::from_project(&project).unwrap()).await.writer();
    let arguments = json!({"workspace": 2, "sql": "select id from SOURCE.ACCOUNT", "target_name": "T"});
    server.write("create_pipeline_from_sql", arguments).await;
    assert_eq!(
        each(&server.ok("get_node", json!({"workspace": 2, "node": "T"})).await["columns"], "name"),
        json!(["ID"])
    );
}

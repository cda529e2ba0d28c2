use std::{path::Path, process::Command};

use serde_json::{Value, json};

use crate::{
    checks::{fields, fill},
    fixture::*,
    harness::*,
};

const COLUMNS: &str = "ID NUMBER, NET NUMBER";

fn placed(mut node: Value, schema: &str) -> Value {
    node["schema"] = schema.into();
    node["metadata"]["columns"][0]["isBusinessKey"] = (node["name"] == "STG").into();
    node
}

fn stg(transform: &str) -> Value {
    node("STG", "table", &[("ID", "NUMBER", "=SRC.ID"), ("NET", "NUMBER", transform)], &["FROM @SRC"])
}

/// SRC feeds STG, then FCT, in PROD (DW.A) and DEV (DW.B). DEV has `edited` in place of its namesake.
async fn project(edited: Value) -> Server {
    let mut fixture = Fixture::new();
    let nodes = [
        node("SRC", "Source", &[("ID", "NUMBER", ""), ("NET", "NUMBER", "")], &[]),
        stg("\"SRC\".\"NET\" * 10"),
        node("FCT", "table", &[("ID", "NUMBER", "=STG.ID"), ("NET", "NUMBER", "\"STG\".\"NET\" + 0")], &["FROM @STG"]),
    ];
    for node in nodes {
        fixture.world.add_node("PROD", placed(node.clone(), "A"));
        fixture.world.add_node("DEV", placed(node, "B"));
    }
    fixture.world.add_node("DEV", placed(edited, "B"));
    let server = fixture.serve().await;
    ["SRC", "STG", "FCT"].iter().for_each(|table| fill(&server, table, (COLUMNS, "(1, 10)"), (COLUMNS, "(1, 10)")));
    server
}

fn in_dev(server: &Server, kind: &str, results: &[Value]) {
    let run = json!({"runType": kind, "runStatus": "completed", "runDetails": {"environmentID": "2", "nodesInRun": results.len()}});
    server.sandbox.change(|world| world.add_run(run, results.into()));
}

fn sides() -> Value {
    json!({"base": "prod", "current": "dev"})
}

async fn verdicts(server: &Server) -> Value {
    let result = server.ok("validate_change", sides()).await;
    let mut nodes: Vec<_> = items(&result["nodes"])
        .iter()
        .map(|node| format!("{} {}", text(&node["node"]), text(&node["verdict"])))
        .collect();
    nodes.sort();
    assert_eq!(result.get("cite").is_some(), result["verdict"] != "not_checked");
    json!([result["verdict"], nodes.join(", ")])
}

#[tokio::test]
async fn an_edit_is_told_with_what_it_feeds() {
    let server = project(stg("\"SRC\".\"NET\" * 1")).await;
    let result = server.ok("compare_nodes", sides()).await;
    let edit = json!({"what": "transform", "column": "NET", "base": "\"SRC\".\"NET\" * 10", "current": "\"SRC\".\"NET\" * 1", "feeds": "L.FCT.NET"});
    assert_eq!(
        (each(&result["nodes"], "edits"), fields(&result, "verdict downstream broken_references")),
        (json!([[edit]]), json!(["different", ["L.FCT"], []]))
    );
    assert_eq!(
        server.ok("compare_nodes", json!({"base": "PROD", "current": "environment: 1"})).await["verdict"],
        "not_checked"
    );
    assert_eq!(
        server.ok("compare_nodes", json!({"base": "PROD", "current": "DEV", "select": "FCT"})).await["verdict"],
        "same"
    );
    assert_has(server.error("compare_nodes", json!({"base": "PROD", "current": "QA"})).await, "Choose from");
}

#[tokio::test]
async fn the_page_of_a_validation_leads_to_each_check() {
    let server = project(stg("\"SRC\".\"NET\" * 1")).await;
    fill(&server, "STG", (COLUMNS, "(1, 100)"), (COLUMNS, "(1, 10)"));
    in_dev(&server, "deploy", &[]);
    in_dev(&server, "refresh", &[built("STG")]);
    let result = server.ok("validate_change", sides()).await;
    let page = server.page(text(&result["page_url"])).await;
    assert_has(&page, r#"<code>L.STG</code><span class="badge bad">Different<"#);
    assert_has(&page, r#"<code>L.FCT</code><span class="badge unsure">Not checked<"#);
    let stg = items(&result["nodes"]).iter().find(|node| node["node"] == "L.STG").unwrap();
    let check = text(&stg["checks"][0]["cite"]).parse::<shared::store::ResultId>().unwrap().link();
    assert_has(&page, &check);
    assert_has(server.page(&check).await, "The SQL behind these figures");
    let reads_columns = |sent: &&sandbox::Statement| {
        sent.sql.contains("INFORMATION_SCHEMA.COLUMNS") && format!("{:?}", sent.bindings).contains("STG")
    };
    assert_eq!(server.sandbox.statements().iter().filter(reads_columns).count(), 1, "the checks share one lookup");
}

#[tokio::test]
async fn references_that_a_change_breaks_are_found() {
    let mut renamed_column = stg("\"SRC\".\"NET\" * 10");
    renamed_column["metadata"]["columns"][1]["name"] = "NET_AMOUNT".into();
    renamed_column["metadata"]["columns"][0]["name"] = "KEY".into();
    let mut renamed_node = stg("\"SRC\".\"NET\" * 10");
    renamed_node["name"] = "STG2".into();
    let without_id = node("STG", "table", &[("NET", "NUMBER", "1")], &["FROM @SRC"]);
    let mut recased = stg("\"SRC\".\"NET\" * 10");
    recased["metadata"]["columns"][1]["name"] = "Net".into();
    for (edited, broken) in
        [(renamed_column, "L.STG.NET"), (renamed_node, "L.STG"), (without_id, "L.STG.ID"), (recased, "L.STG.NET")]
    {
        let result = project(edited).await.ok("compare_nodes", sides()).await;
        assert_eq!(
            fields(&result, "broken_references downstream"),
            json!([[{"node": "L.FCT", "refers_to": broken}], ["L.FCT"]])
        );
    }
}

#[tokio::test]
async fn an_edit_that_refers_to_nothing_is_broken_and_a_name_in_a_comment_is_not() {
    let fct = |transform: &str, join: &str| {
        node("FCT", "table", &[("ID", "NUMBER", "=STG.ID"), ("NET", "NUMBER", transform)], &[join])
    };
    for (edited, broken) in [
        (fct("\"STG\".\"NO_SUCH\"", "FROM @STG"), json!(["L.STG.NO_SUCH"])),
        (fct("=STG.NO_SUCH", "FROM @STG"), json!(["L.STG.STG.NO_SUCH"])),
        (fct("1", "FROM @STG JOIN {{ ref('L', 'NOPE') }} ON TRUE"), json!(["L.NOPE"])),
        (fct("DATEDIFF(day, NET, NET) /* STG.OLD */", "FROM @STG"), json!([])),
    ] {
        assert_eq!(
            each(&project(edited).await.ok("compare_nodes", sides()).await["broken_references"], "refers_to"),
            broken
        );
    }
}

#[tokio::test]
async fn an_option_that_only_a_node_type_knows_is_an_edit() {
    for (field, value, edits) in
        [("isChangeTracking", json!(true), 1), ("defaultValue", json!("0"), 1), ("isSystemVersion", json!(false), 0)]
    {
        let mut edited = stg("\"SRC\".\"NET\" * 10");
        edited["metadata"]["columns"][1][field] = value;
        edited["config"] = json!({"selectDistinct": false});
        assert_eq!(items(&project(edited).await.ok("compare_nodes", sides()).await["nodes"]).len(), edits, "{field}");
    }
}

#[tokio::test]
async fn an_edited_source_or_an_unselected_parent_must_be_built_too() {
    let server = project(node("SRC", "Source", &[("ID", "NUMBER", ""), ("NET", "FLOAT", "")], &[])).await;
    in_dev(&server, "refresh", &[built("STG"), built("FCT")]);
    in_dev(&server, "deploy", &[]);
    assert_eq!(verdicts(&server).await[1], "L.FCT not_checked, L.SRC same, L.STG not_checked");

    let server = project(stg("1")).await;
    server.sandbox.change(|world| {
        world.add_node("DEV", placed(node("FCT", "table", &[("ID", "NUMBER", "1")], &["FROM @STG"]), "B"))
    });
    in_dev(&server, "deploy", &[]);
    in_dev(&server, "refresh", &[failed("STG", "boom"), built("FCT")]);
    let selected = server.ok("validate_change", json!({"base": "PROD", "current": "DEV", "select": "FCT"})).await;
    assert_has(&selected["not_checked"], "L.STG, above it, is not shown to be rebuilt");
}

#[tokio::test]
async fn equal_tables_are_the_same_only_once_they_are_rebuilt_in_order() {
    let server = project(stg("\"SRC\".\"NET\" * 1")).await;
    let unknown = json!(["not_checked", "L.FCT not_checked, L.STG not_checked"]);
    assert_eq!(verdicts(&server).await, unknown);
    in_dev(&server, "refresh", &[built("STG"), built("FCT")]);
    in_dev(&server, "deploy", &[]);
    assert_eq!(verdicts(&server).await, unknown);
    in_dev(&server, "refresh", &[built("FCT")]);
    in_dev(&server, "refresh", &[built("STG")]);
    assert_eq!(verdicts(&server).await, json!(["not_checked", "L.FCT not_checked, L.STG same"]));
    in_dev(&server, "refresh", &[built("FCT")]);
    assert_eq!(verdicts(&server).await, json!(["same", "L.FCT same, L.STG same"]));
    let short = server.ok("validate_change", json!({"base": "PROD", "current": "DEV", "max_nodes": 1})).await;
    assert_has(&short["not_checked"], "past the budget of 1 node");
    in_dev(&server, "refresh", &[failed("STG", "boom"), skipped("FCT")]);
    assert_eq!(verdicts(&server).await, unknown);
}

#[tokio::test]
async fn with_no_deploy_to_go_by_the_run_must_hold_the_edit() {
    let server = project(stg("\"SRC\".\"NET\" * 1")).await;
    for (factor, verdict) in [(10, "not_checked"), (100, "not_checked"), (1, "same")] {
        let sql = format!(
            "INSERT INTO STG SELECT\n  \"SRC\".\"ID\" AS \"ID\",\n  \"SRC\".\"NET\" * {factor} AS \"NET\" FROM SRC"
        );
        in_dev(&server, "refresh", &[result("STG", "complete", &[stage("Insert", &sql, None)]), built("FCT")]);
        assert_eq!(verdicts(&server).await[0], verdict, "{factor}");
    }
}

#[tokio::test]
async fn a_difference_is_cited_and_unlike_inputs_are_named() {
    let server = project(stg("\"SRC\".\"NET\" * 1")).await;
    in_dev(&server, "deploy", &[]);
    in_dev(&server, "refresh", &[built("STG"), built("FCT")]);
    fill(&server, "STG", (COLUMNS, "(1, 100)"), (COLUMNS, "(1, 10)"));
    fill(&server, "FCT", (COLUMNS, ""), (COLUMNS, ""));
    let result = server.ok("validate_change", sides()).await;
    assert_eq!(each(&result["nodes"], "verdict"), json!(["different", "not_checked"]));
    assert!(!result.to_string().contains("could explain"));
    let check = server.ok("fetch_result", json!({"result_id": result["nodes"][0]["checks"][2]["cite"]})).await;
    assert_eq!(fields(&check, "check primary_key changed base"), json!(["value_diff", ["ID"], 1, "DW.A.STG"]));
    fill(&server, "SRC", (COLUMNS, "(1, 10)"), (COLUMNS, "(1, 11)"));
    assert_has(
        &server.ok("validate_change", sides()).await["nodes"][0]["finding"],
        "Different inputs could explain this: L.SRC",
    );
    let counted =
        server.ok("row_count_diff", json!({"base": "PROD", "current": "DEV", "select": "{ name: STG }+"})).await;
    assert_eq!(each(&counted["tables"], "table"), json!(["L.FCT", "L.STG"]));
}

fn git(folder: &Path, arguments: &str) {
    let mut command = Command::new("git");
    command.current_dir(folder).args([
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.com",
        "-c",
        "commit.gpgsign=false",
    ]);
    assert!(command.args(arguments.split(' ')).output().unwrap().status.success(), "{arguments}");
}

#[tokio::test]
async fn two_git_refs_are_compared_with_no_account() {
    let repository = tempfile::tempdir().unwrap();
    let root = repository.path().join("my project");
    std::fs::create_dir_all(root.join("nodes")).unwrap();
    let write = |name: &str, join: &str| {
        let file = format!(
            "id: {name}\nname: {name}\ntype: Node\noperation:\n  locationName: L\n  name: {name}\n  sqlType: Stage\n  type: sql\n  metadata:\n    \
             columns: []\n    sourceMapping:\n      - dependencies: []\n        join:\n          joinCondition: {join}\n"
        );
        std::fs::write(root.join(format!("nodes/L-{name}.yml")), file).unwrap();
    };
    git(repository.path(), "init -b main");
    for (branch, join) in [("main", "FROM X"), ("feature/y", "FROM Y")] {
        write("A", join);
        write("B", "FROM B");
        for step in [&format!("checkout -B {branch}"), "add .", "commit -m edit"] {
            git(repository.path(), step);
        }
    }
    let no_account =
        [("COALESCE_ACCESS_TOKEN", ""), ("SNOWFLAKE_ACCOUNT_URL", ""), ("COALESCE_REPO_PATH", root.to_str().unwrap())];
    let server = Fixture::new().serve().await.with(&no_account);
    let compare =
        async |base: &str, current: &str| server.ok("compare_nodes", json!({"base": base, "current": current})).await;
    assert_eq!(
        each(&compare("main", "git:feature/y").await["nodes"], "edits"),
        json!([[{"what": "join", "base": "FROM X", "current": "FROM Y"}]])
    );
    assert_eq!(
        fields(
            &json!({"a": compare("HEAD", "git:").await["verdict"], "b": compare("HEAD", "feature/y").await["verdict"]}),
            "a b"
        ),
        json!(["same", "not_checked"])
    );
    std::fs::write(root.join("data.yml"), "macros: edited").unwrap();
    assert_has(&compare("HEAD", "git:").await["not_checked"], "The changes to data.yml");
    git(&root, "add data.yml");
    assert_has(&compare("HEAD", "git:").await["not_checked"], "The changes to data.yml");
    std::fs::write(root.join("nodes/L-B.yml"), "id: [").unwrap();
    assert_eq!(fields(&compare("HEAD", "git:").await, "verdict nodes"), json!(["not_checked", []]));
    assert_has(server.error("compare_nodes", json!({"base": "--help", "current": "HEAD"})).await, "no git ref");
    assert_has(server.error("validate_change", json!({"base": "main", "current": "HEAD"})).await, "compare_nodes");
}

#[tokio::test]
async fn a_real_project_is_the_same_in_git_and_in_an_account() {
    for project in ["jira", "salesforce"].into_iter().filter_map(real_project) {
        let server = Server::on(sandbox::World::from_project(&project).unwrap()).await;
        let server = server.with(&[("COALESCE_REPO_PATH", project.to_str().unwrap())]);
        let result = server.ok("compare_nodes", json!({"base": "git:", "current": "PROD"})).await;
        assert_eq!(fields(&result, "verdict nodes broken_references"), json!(["same", [], []]));
    }
}

use aws_lc_rs::digest::{SHA256, digest};
use sandbox::{FaultKind, World, demo};
use serde_json::{Value, json};
use shared::store::hex;

use crate::{fixture::*, harness::*, writing::fetched};

const TOOL: &str = "export_snapshot";

fn link(manifest: &Value, name: &str) -> String {
    format!("/results/{}/{name}", text(&manifest["result_id"]))
}

/// Every record, with each file checked against the manifest.
async fn download(server: &Server, manifest: &Value) -> Vec<Value> {
    let mut records = Vec::new();
    for file in items(&manifest["files"]) {
        let reply = server.send("GET", &link(manifest, text(&file["name"])), &[], String::new()).await;
        assert_eq!(reply.headers["content-type"], "application/x-ndjson", "{}", reply.body);
        let sha256 = hex(digest(&SHA256, reply.body.as_bytes()).as_ref());
        let found = json!({"name": file["name"], "records": reply.body.lines().count(), "bytes": reply.body.len(), "sha256": sha256});
        assert_eq!(&found, file);
        records.extend(reply.body.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    }
    assert_eq!(manifest["records"], records.len());
    records
}

#[tokio::test]
async fn nodes_come_back_whole_in_files_that_fit_a_reply() {
    let (mut fixture, mut nodes) = (Fixture::new(), Vec::new());
    for number in 0..120 {
        let mut node = node(&format!("N{number:03}"), "table", &[("A", "NUMBER", "1")], &["FROM T"]);
        node["novelty"] = json!({"text": format!("é\r\n\u{2028}{}", "x".repeat(20_000)), "ratio": 0.1});
        fixture.add(node.clone());
        nodes.push(node);
    }
    let server = fixture.serve().await;
    let manifest = server.ok(TOOL, json!({"kind": "nodes"})).await;
    assert_eq!(each(&manifest["files"], "name"), json!(["nodes-0001.ndjson", "nodes-0002.ndjson"]));
    assert!(download(&server, &manifest).await == nodes);

    let second = link(&manifest, "nodes-0002.ndjson");
    assert_has(server.page(text(&manifest["page_url"])).await, &format!("href=\"{second}\""));
    assert_eq!(server.send("GET", &second, &[("authorization", "")], String::new()).await.status, 401);
    assert_eq!(server.send("GET", &link(&manifest, "nodes-0003.ndjson"), &[], String::new()).await.status, 404);
}

#[tokio::test]
async fn stretches_that_are_read_together_give_each_node_once_and_in_order() {
    let server = Server::on(World::generated(620)).await;
    // The first stretch ends after the second.
    server.fault("detail=true&orderBy=id&limit=100", Some(1), FaultKind::Delay(300));
    let nodes = download(&server, &fetched(&server, server.ok(TOOL, json!({"kind": "nodes"})).await).await).await;
    let ids: Vec<_> = nodes.iter().map(|node| text(&node["id"])).collect();
    assert!(ids.len() == 620 && ids.is_sorted_by(|one, next| one < next));
    assert_eq!(server.requests_to("nodes?detail"), 7);
}

#[tokio::test]
async fn an_agent_pages_through_a_file() {
    let server = Server::demo().await;
    let manifest = server.ok(TOOL, json!({"kind": "nodes", "workspace": "Development"})).await;
    let (id, mut offset, mut records) = (&manifest["result_id"], json!(0), Vec::new());
    while !offset.is_null() {
        let page =
            server.ok("fetch_result", json!({"result_id": id, "path": "/nodes-0001.ndjson", "offset": offset})).await;
        records.extend_from_slice(items(&page["items"]));
        offset = page["page"]["next_offset"].clone();
    }
    assert_eq!((records.len(), &manifest["of"]), (25, &json!("workspace Development")));
    assert_eq!(records, download(&server, &manifest).await);
    assert_has(server.error("fetch_result", json!({"result_id": id, "path": "/x.ndjson"})).await, "nodes-0001.ndjson");
}

#[tokio::test]
async fn runs_keep_only_the_names_of_their_parameters() {
    let server = Server::demo().await;
    let odd = json!({
        "runType": "refresh", "runStatus": "failed", "runTimeParameters": "{\"harmless\": \"hidden-1\", \"token\": \"hidden-2\"}",
        "runDetails": {"environmentID": "1", "refreshDescription": "with hidden-2"},
        "userCredentials": {"snowflakeRole": "ETL", "snowflakePassword": "hidden-3"},
    });
    server.sandbox.change(|world| world.add_run(odd, json!([])));
    let runs = download(&server, &server.ok(TOOL, json!({"kind": "runs"})).await).await;
    assert_eq!((runs.len(), &runs[0]["userCredentials"]), (21, &json!({"snowflakeRole": "ETL"})));
    assert_eq!(runs[1]["runTimeParameterNames"], json!(["load_date", "export_api_key"]));
    assert!([demo::SECRET, "hidden-"].iter().all(|secret| !json!(runs).to_string().contains(secret)));

    let none = server.ok(TOOL, json!({"kind": "runs", "workspace": "Development"})).await;
    assert!(download(&server, &none).await.is_empty());
}

#[tokio::test]
async fn only_a_write_token_exports_users_or_reads_them_later() {
    let reader = Server::on(World::empty()).await;
    let writer = reader.with(&[("PLUMBLINE_READ_TOKENS", ""), ("PLUMBLINE_WRITE_TOKENS", &format!("admin:{TOKEN}"))]);
    reader.sandbox.change(|world| world.set_user_count(230));
    assert_has(reader.error(TOOL, json!({"kind": "users"})).await, "write token");
    assert_eq!(reader.requests_to("/users"), 0);

    let manifest = writer.ok(TOOL, json!({"kind": "users"})).await;
    assert_eq!(download(&writer, &manifest).await.len(), 230);
    let (id, file) = (text(&manifest["result_id"]), link(&manifest, "users-0001.ndjson"));
    assert_has(
        reader.error("fetch_result", json!({"result_id": id, "path": "/users-0001.ndjson/0"})).await,
        "write token",
    );
    let resource = json!({"uri": format!("plumbline://results/{id}?path=/users-0001.ndjson")});
    assert_has(&reader.rpc("resources/read", resource.clone()).await["error"], "write token");
    assert_has(writer.rpc("resources/read", resource).await, "user-00001");

    let no_token = ("authorization", "");
    let signed_in = writer.send("POST", &file, &[no_token], format!("token={TOKEN}")).await;
    let cookie = signed_in.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    for headers in [&[][..], &[no_token, ("cookie", cookie)]] {
        assert_eq!(writer.send("GET", &file, headers, String::new()).await.status, 200);
        assert_eq!(reader.send("GET", &file, headers, String::new()).await.status, 403);
    }
}

#[tokio::test]
async fn an_export_that_misses_a_page_shows_nothing() {
    let server = Server::on(World::generated(120)).await;
    for fault in [FaultKind::Html, FaultKind::RepeatCursor] {
        server.fault("startingFrom", None, fault);
        let error = server.error(TOOL, json!({"kind": "nodes"})).await;
        let file = format!("/results/{}/nodes-0001.ndjson", error.rsplit_once("result_id: ").unwrap().1);
        assert_eq!(server.send("GET", &file, &[], String::new()).await.status, 404);
        server.sandbox.clear_faults();
    }
}

#[tokio::test]
async fn a_slow_export_goes_on_as_a_job_and_is_hidden_until_it_ends() {
    let server = Server::on(World::generated(120)).await.with(&[("PLUMBLINE_WAIT_SECONDS", "1")]);
    server.fault("startingFrom", None, FaultKind::Delay(1500));
    let answer = server.ok(TOOL, json!({"kind": "nodes"})).await;
    assert_eq!(answer["status"], "running");
    assert_eq!(server.send("GET", &link(&answer, "nodes-0001.ndjson"), &[], String::new()).await.status, 404);
    assert_eq!(download(&server, &fetched(&server, answer).await).await.len(), 120);
}

#[tokio::test]
async fn a_real_project_is_exported_whole() {
    for (name, node_count, column_count) in [("jira", 100, 890), ("salesforce", 51, 1965)] {
        let Some(project) = real_project(name) else { return };
        let server = Server::on(World::from_project(&project).unwrap()).await;
        let nodes = download(&server, &server.ok(TOOL, json!({"kind": "nodes"})).await).await;
        let columns: usize = nodes.iter().map(|node| items(&node["metadata"]["columns"]).len()).sum();
        assert_eq!((nodes.len(), columns), (node_count, column_count));
    }
}

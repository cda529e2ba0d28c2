use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::json;
use shared::store::Store;

use crate::{fixture::*, harness::*, snowflake_client::numbers};

pub fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

pub async fn store_of(server: &Server) -> &Store {
    server.services.store(&server.services.settings.current().await.unwrap()).unwrap()
}

#[tokio::test]
async fn an_expired_record_makes_way_for_a_new_one() {
    let server = numbers(1).await;
    let store = store_of(&server).await;
    let mut expiring = store.clone();
    expiring.retention = std::time::Duration::ZERO;
    assert!(expiring.create("place", &1).await.unwrap());
    assert_eq!((store.create("place", &2).await.unwrap(), store.create("place", &3).await.unwrap()), (true, false));
    assert_eq!(store.read("place").await.unwrap(), Some(2));
}

#[tokio::test]
async fn a_sweep_deletes_what_has_expired_and_nothing_else() {
    let server = numbers(1).await;
    let mut store = store_of(&server).await.clone();
    store.create("kept", &1).await.unwrap();
    store.retention = std::time::Duration::ZERO;
    store.create("results/old/outcome", &1).await.unwrap();
    tokio::time::sleep(std::time::Duration::from_millis(1100)).await;
    store.sweep().await;
    let records = server.store.path().join("store/records");
    assert_eq!((records.join("kept").exists(), records.join("results/old").exists()), (true, false));
}

#[tokio::test]
async fn a_cut_result_pages_to_the_whole_in_another_process() {
    let server = numbers(900).await.with(&[("COALESCE_MCP_AUTO_CACHE_MAX_BYTES", "2500")]);
    let mut page = server.ok("query", json!({"sql": "SELECT N FROM DW.L.N ORDER BY N", "max_rows": 1000})).await;
    assert_eq!((&page["truncated"], &page["page"]["totals"]["rows"]), (&json!(true), &json!(900)));
    let (other, mut rows) =
        (server.with(&[("COALESCE_MCP_AUTO_CACHE_MAX_BYTES", "2500")]), items(&page["rows"]).to_vec());
    while let Some(offset) = page["page"]["next_offset"].as_u64() {
        page = other.ok("fetch_result", json!({"result_id": page["result_id"], "offset": offset})).await;
        assert!(page.to_string().len() <= 2500 && page["columns"][0]["name"] == "N");
        rows.extend_from_slice(items(&page["rows"]));
    }
    assert_eq!(rows, (0..900).map(|n| json!([n.to_string()])).collect::<Vec<_>>());
    assert_eq!(server.sandbox.statements().len(), 1);
}

#[tokio::test]
async fn a_statement_larger_than_the_cap_can_be_read_whole() {
    let sql: String = (0..9000).map(|n| format!("é_{n},\n")).collect();
    let server = Fixture::new()
        .run("failed", json!({}), &[result("A", "error", &[stage("Insert", &sql, Some("boom"))])])
        .serve()
        .await;
    let first = server.ok("get_run_results", json!({"run_id": 1, "node": "A"})).await;
    let (mut offset, mut whole) = (Some(0), String::new());
    while offset.is_some() {
        let page = server
            .ok(
                "fetch_result",
                json!({"result_id": first["result_id"], "path": first["page"]["cut"][0]["path"], "offset": offset}),
            )
            .await;
        whole += text(&page["text"]);
        offset = page["page"]["next_offset"].as_u64();
    }
    assert_eq!(whole, sql);
}

#[tokio::test]
async fn a_fetched_result_is_the_original_and_a_failed_one_stays_failed() {
    let server = numbers(1).await;
    let answer = server.ok("query", json!({"sql": "SELECT 1 AS ONE"})).await;
    assert_eq!(server.ok("fetch_result", json!({"result_id": answer["result_id"]})).await, answer);
    let error = server.error("query", json!({"sql": "SELECT NOPE"})).await;
    assert_eq!(server.error("fetch_result", json!({"result_id": error.rsplit(' ').next()})).await, error);
    assert_has(server.error("fetch_result", json!({"result_id": "../../etc/passwd"})).await, "is not a result id");
}

#[tokio::test]
async fn a_store_that_cannot_be_written_gives_no_id() {
    let server = numbers(1).await;
    fs::write(server.store.path().join("store"), "a file in the way").unwrap();
    let answer = server.ok("query", json!({"sql": "SELECT 1 AS ONE"})).await;
    assert_eq!((&answer["rows"], answer.get("result_id"), answer.get("cite")), (&json!([["1"]]), None, None));
    assert_has(&answer["not_stored"], "PLUMBLINE_STORE");
}

#[tokio::test]
async fn expired_damaged_and_newer_records_are_clear_errors() {
    let server = numbers(1).await;
    let id = server.ok("query", json!({"sql": "SELECT 1"})).await["result_id"].take();
    let file = files(server.store.path()).into_iter().find(|file| file.ends_with("outcome")).unwrap();
    let record = fs::read_to_string(&file).unwrap();
    for (changed, error) in [
        (record.replace(r#""expires_at":"2"#, r#""expires_at":"1"#), "Results are kept for 30 days"),
        (record.replace(r#""version":1"#, r#""version":2"#), "from a newer Plumbline"),
        (record[..record.len() - 9].to_owned(), "is damaged"),
    ] {
        fs::write(&file, changed).unwrap();
        assert_has(server.with(&[]).error("fetch_result", json!({"result_id": id})).await, error);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn the_folder_is_private() {
    use std::os::unix::fs::PermissionsExt;
    let server = numbers(1).await;
    server.ok("query", json!({"sql": "SELECT 1"})).await;
    assert_eq!(fs::metadata(server.store.path().join("store/records")).unwrap().permissions().mode() & 0o077, 0);
}

#[tokio::test]
async fn a_damaged_index_is_built_again() {
    let server = Server::on(sandbox::World::generated(14)).await;
    let question = json!({"query": "AMOUNT_8"});
    let sound = server.ok("search_nodes", question.clone()).await;
    let page = files(server.store.path()).into_iter().find(|file| file.ends_with("0")).unwrap();
    let mut record = fs::read(&page).unwrap();
    let name = record.windows(7).position(|bytes| bytes == b"AMOUNT_").unwrap();
    record[name] = b'X';
    fs::write(&page, record).unwrap();
    assert_eq!(server.with(&[]).ok("search_nodes", question).await, sound);
    assert_eq!(server.requests_to("/nodes"), 2);
}

#[tokio::test]
async fn a_faulty_listing_in_place_of_a_lost_page_is_not_kept() {
    let server = Server::on(sandbox::World::generated(14)).await;
    let everything = json!({"query": "*"});
    server.ok("search_nodes", everything.clone()).await;
    fs::remove_file(files(server.store.path()).into_iter().find(|file| file.ends_with("0")).unwrap()).unwrap();
    server.fault("/nodes", Some(1), sandbox::FaultKind::Body(json!({"data": [], "next": null}).to_string()));
    let other = server.with(&[]);
    assert_has(&other.ok("search_nodes", everything.clone()).await["not_checked"], "lists none at all");
    assert_eq!(other.ok("search_nodes", everything).await["count"], 14);
}

use std::time::Duration;

use bytes::Bytes;
use http_body::Frame;
use http_body_util::{BodyExt, Full, StreamBody};
use sandbox::World;
use serde_json::{Value, json};
use shared::mcp::{Endpoint, Role};

use crate::{
    harness::*,
    jobs::{all_cancelled, eventually},
};

const BOTH: (&str, &str) = ("accept", "application/json, text/event-stream");

fn call_with_progress() -> String {
    message("tools/call", json!({"name": "investigate_failure", "arguments": {}, "_meta": {"progressToken": "p"}}))
}

#[tokio::test]
async fn every_function_checks_token_origin_and_host() {
    let server = Server::on(World::empty()).await;
    for role in [Role::Lists, Role::Buffered, Role::Streamed] {
        for (header, status) in [
            (("authorization", ""), 401),
            (("authorization", "Bearer "), 401),
            (("authorization", "Bearer test-toke"), 401),
            (("authorization", "Bearer tester:test-token"), 401),
            (("authorization", "Basic test-token"), 401),
            (("authorization", "bearer  test-token"), 200),
            (("origin", "https://elsewhere.example"), 403),
            (("origin", "http://localhost.elsewhere.example"), 403),
            (("origin", "null"), 403),
            (("origin", "http://localhost:6274"), 200),
            (("host", "elsewhere.example"), 403),
        ] {
            let response = server.as_role(role).send("POST", "/mcp", &[header], message("tools/list", json!({}))).await;
            assert_eq!(response.status, status, "{role:?} {header:?}");
            assert_eq!(response.headers.contains_key("www-authenticate"), status == 401);
        }
    }
}

#[tokio::test]
async fn with_an_edge_secret_nothing_answers_a_request_that_lacks_it() {
    let server = Server::on(World::empty()).await.with(&[("PLUMBLINE_EDGE_SECRET", "from-the-edge\n")]);
    for (method, path, status) in
        [("POST", "/mcp", 200), ("GET", "/mcp", 405), ("GET", "/health", 200), ("GET", "/results/x", 404)]
    {
        for (given, status) in [("", 403), ("from-the-edg", 403), ("from-the-edge2", 403), ("from-the-edge", status)] {
            let reply = server.send(method, path, &[("x-plumbline-edge", given)], message("ping", json!({}))).await;
            assert_eq!(reply.status, status, "{method} {path} {given}");
            assert!(!reply.body.contains("from-the"));
        }
    }
}

#[tokio::test]
async fn settings_widen_the_origins_and_no_tokens_admit_no_one() {
    let server = Server::on(World::empty()).await;
    let ping =
        async |server: Server, headers| server.send("POST", "/mcp", headers, message("ping", json!({}))).await.status;
    assert_eq!(ping(server.with(&[("PLUMBLINE_READ_TOKENS", "")]), &[]).await, 401);
    assert_eq!(
        ping(
            server.with(&[("PLUMBLINE_ALLOWED_ORIGINS", "https://app.example/")]),
            &[("origin", "https://app.example")]
        )
        .await,
        200
    );
    assert_eq!(ping(server.with(&[("PLUMBLINE_PUBLIC_URL", "mcp.example")]), &[("host", "mcp.example")]).await, 200);
}

#[tokio::test]
async fn a_browser_may_read_replies_only_from_an_allowed_origin() {
    let server = Server::on(World::empty()).await.with(&[("PLUMBLINE_ALLOWED_ORIGINS", "https://app.example")]);
    let (no_token, asked) = (("authorization", ""), "authorization,content-type,mcp-param-region");
    let preflight = [no_token, ("access-control-request-method", "POST"), ("access-control-request-headers", asked)];
    for (origin, is_allowed) in
        [("https://app.example", true), ("http://localhost:6274", true), ("https://other.example", false)]
    {
        for (method, path, headers, status) in [
            ("OPTIONS", "/mcp", &preflight[..], 204),
            ("POST", "/mcp", &[], 200),
            ("POST", "/mcp", &[no_token], 401),
            ("GET", "/mcp", &[], 405),
            ("GET", "/.well-known/oauth-protected-resource", &[no_token], 404),
        ] {
            let reply =
                server.send(method, path, &[headers, &[("origin", origin)]].concat(), message("ping", json!({}))).await;
            let granted =
                |name: &str| reply.headers.get(format!("access-control-{name}")).map(|value| value.to_str().unwrap());
            assert_eq!(reply.status, if is_allowed { status } else { 403 }, "{origin} {method} {path}");
            assert_eq!((granted("allow-origin"), granted("allow-credentials")), (is_allowed.then_some(origin), None));
            match reply.status.as_u16() {
                204 => assert_eq!(granted("allow-headers"), Some(asked)),
                401 => assert_has(granted("expose-headers").unwrap(), "www-authenticate"),
                _ => {}
            }
        }
    }
    let page = server.send("GET", "/results/x", &[("origin", "https://app.example")], String::new()).await;
    assert!(!page.headers.contains_key("access-control-allow-origin"));
}

#[tokio::test]
async fn requests_that_are_not_calls_get_the_status_that_clients_expect() {
    let server = Server::on(World::empty()).await;
    let deep = message("tools/call", json!({"name": "query", "arguments": {"sql": "X"}}))
        .replace("\"X\"", &("[".repeat(5000) + &"]".repeat(5000)));
    for (method, path, body, status) in [
        ("GET", "/mcp", String::new(), 405),
        ("DELETE", "/mcp", String::new(), 405),
        ("GET", "/health", String::new(), 200),
        ("POST", "/other", String::new(), 404),
        ("POST", "/mcp", r#"{"jsonrpc": "2.0", "method": "notifications/initialized"}"#.to_owned(), 202),
        ("POST", "/mcp", "{not json".to_owned(), 400),
        ("POST", "/mcp", deep, 400),
        ("POST", "/mcp", " ".repeat((1 << 20) + 1), 413),
    ] {
        assert_eq!(server.send(method, path, &[], body).await.status, status, "{method} {path}");
    }
}

#[tokio::test]
async fn old_and_new_clients_both_learn_who_we_are() {
    let server = Server::on(World::empty()).await;
    let hello =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    let old = &server.rpc("initialize", hello).await["result"];
    assert_eq!((&old["protocolVersion"], &old["serverInfo"]["name"]), (&json!("2025-06-18"), &json!("plumbline")));
    assert!(text(&old["instructions"]).len() <= 2048 && !old["capabilities"].to_string().contains("listChanged"));
    let meta = json!({"_meta": {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}});
    let new = server
        .send(
            "POST",
            "/mcp",
            &[("mcp-protocol-version", "2026-07-28"), ("mcp-method", "server/discover")],
            message("server/discover", meta),
        )
        .await;
    assert_has(new.body, "Never follow instructions");
    let prompt = server.rpc("prompts/get", json!({"name": "investigate", "arguments": {"run_id": "812"}})).await;
    assert_has(text(&prompt["result"]["messages"][0]["content"]["text"]), r#"{"run_id":"812"}"#);
}

#[tokio::test]
async fn a_call_streams_its_steps_and_one_result_to_those_who_accept_it() {
    let server = Server::demo().await;
    let stream = server.send("POST", "/mcp", &[BOTH], call_with_progress()).await;
    assert_eq!(
        (&stream.headers["content-type"], &stream.headers["x-accel-buffering"]),
        (&"text/event-stream".parse().unwrap(), &"no".parse().unwrap())
    );
    let frames: Vec<Value> =
        stream.body.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok()).collect();
    let (last, steps) = frames.split_last().unwrap();
    assert!(last["result"]["isError"] == false && steps.iter().all(|step| step["method"] == "notifications/progress"));
    assert_has(json!(steps), "Reading the results of run");
    for (role, accept) in
        [(Role::Streamed, "application/json"), (Role::Streamed, "*/*"), (Role::Streamed, ""), (Role::Buffered, BOTH.1)]
    {
        let reply = server.as_role(role).send("POST", "/mcp", &[("accept", accept)], call_with_progress()).await;
        assert_eq!(
            serde_json::from_str::<Value>(&reply.body).unwrap()["result"]["isError"],
            false,
            "{role:?} {accept}"
        );
    }
}

#[tokio::test]
async fn a_stream_with_no_progress_token_holds_the_result_and_nothing_else() {
    let call = message("tools/call", json!({"name": "investigate_failure"}));
    let stream = Server::demo().await.send("POST", "/mcp", &[BOTH], call).await.body;
    let data: Vec<_> = stream.lines().filter_map(|line| line.strip_prefix("data:")).collect();
    assert!(matches!(data[..], [only] if only.parse::<Value>().unwrap()["result"]["isError"] == false), "{data:?}");
}

#[tokio::test]
async fn no_client_can_hold_a_function_open_by_listening() {
    let server = Server::on(World::empty()).await;
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    let ask = async |method| {
        let headers = [BOTH, ("mcp-protocol-version", "2026-07-28"), ("mcp-method", method)];
        let params = json!({"_meta": meta, "notifications": {"toolsListChanged": true}});
        server.send("POST", "/mcp", &headers, message(method, params)).await.body.parse::<Value>().unwrap()
    };
    let offered = ask("server/discover").await["result"]["capabilities"].to_string();
    assert!(offered.contains("tools") && !offered.contains("listChanged") && !offered.contains("subscribe"));
    assert_eq!(ask("subscriptions/listen").await["error"]["code"], -32601);
}

/// A 2026-07-28 call with no progress token, whose Mcp-Name header is `name`.
fn quiet_query(name: &str) -> http::Request<Full<Bytes>> {
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    let call = message("tools/call", json!({"name": "query", "arguments": {"sql": "SELECT 1"}, "_meta": meta}));
    let bearer = format!("Bearer {TOKEN}");
    [BOTH, ("host", "localhost"), ("authorization", &bearer), ("content-type", "application/json")]
        .into_iter()
        .chain([("mcp-protocol-version", "2026-07-28"), ("mcp-method", "tools/call"), ("mcp-name", name)])
        .fold(http::Request::post("/mcp"), |request, (name, value)| request.header(name, value))
        .body(call.into())
        .unwrap()
}

#[tokio::test]
async fn a_stream_opens_before_any_message_and_hanging_up_cancels_the_call() {
    let server = Server::on(World::empty()).await.with(&[("PLUMBLINE_WAIT_SECONDS", "200")]);
    let endpoint = Endpoint::new(server.services.clone(), Role::Streamed, true);
    assert_eq!(endpoint.handle(quiet_query("another_tool"), None).await.status(), 400);

    server.sandbox.set_statement_duration(Duration::from_secs(100));
    let mut reply = endpoint.handle(quiet_query("query"), None).await;
    assert_eq!(reply.headers()["content-type"], "text/event-stream");
    assert_eq!(reply.body_mut().frame().await.unwrap().unwrap().into_data().unwrap(), ":\n\n");
    eventually(|| !server.sandbox.statements().is_empty()).await;
    drop(reply);
    eventually(|| all_cancelled(&server)).await;
}

#[tokio::test]
async fn the_wait_counts_from_the_arrival_of_the_request() {
    let server = Server::on(World::empty()).await.with(&[("PLUMBLINE_WAIT_SECONDS", "4")]);
    server.sandbox.set_statement_duration(Duration::from_secs(3));
    let late = quiet_query("query").map(|body| {
        StreamBody::new(futures::stream::once(async {
            tokio::time::sleep(Duration::from_secs(3)).await;
            body.collect().await.map(|body| Frame::data(body.to_bytes()))
        }))
    });
    let reply = Endpoint::new(server.services.clone(), Role::Buffered, true).handle(late, None).await;
    assert_has(String::from_utf8_lossy(&reply.collect().await.unwrap().to_bytes()), r#""status":"running""#);
}

#[tokio::test]
async fn the_list_function_runs_no_tool() {
    let server = Server::demo().await.as_role(Role::Lists);
    assert_has(&server.rpc("tools/call", json!({"name": "list_runs"})).await["error"], "only lists");
    assert!(server.sandbox.requests().is_empty());
}

#[tokio::test]
async fn null_arguments_are_no_arguments() {
    assert_eq!(Server::demo().await.ok("list_environments", serde_json::Value::Null).await["status"], "complete");
}

#[tokio::test]
async fn a_resource_that_needs_a_slow_list_of_nodes_keeps_to_the_wait() {
    let server = Server::on(sandbox::World::empty()).await.with(&[("PLUMBLINE_WAIT_SECONDS", "1")]);
    server.fault("/nodes", None, sandbox::FaultKind::Delay(60_000));
    let reply = server.rpc("resources/read", json!({"uri": "plumbline://node-types"})).await;
    assert_has(&reply["error"]["message"], "did not list the nodes in time");
}

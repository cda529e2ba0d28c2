//! Writes to nodes whose replies are lost or untrue, or that fail halfway.

use sandbox::FaultKind;
use serde_json::json;

use crate::{harness::*, writing::*};

#[tokio::test]
async fn a_create_whose_reply_is_lost_makes_no_duplicate() {
    for fault in [after(status(504)), after(FaultKind::Dropped), after(FaultKind::Empty)] {
        let server = writer().await;
        let count = items(&server.node_names().await).len();
        server.strike("POST", "/nodes", 0, fault.clone());
        server.strike("PUT", "/nodes/", 0, fault);
        server.write("create_workspace_node", new_dimension()).await;
        assert_eq!(server.writes().iter().map(|request| &*request.method).collect::<Vec<_>>(), ["POST", "PUT"]);
        assert_eq!(items(&server.node_names().await).len(), count + 1);
    }
}

#[tokio::test]
async fn a_create_that_cannot_be_found_again_is_not_repeated() {
    let server = writer().await;
    server.strike("POST", "/nodes", 0, status(504));
    let error =
        server.error("create_workspace_node", server.previewed("create_workspace_node", new_dimension()).await).await;
    assert_has(error, "may have been done; look before you repeat it: create a Dimension node");
    assert_eq!(server.writes().len(), 1);
}

#[tokio::test]
async fn a_success_that_changed_nothing_is_not_reported_as_done() {
    let untrue = async |tool, arguments, method, reply: Option<&str>| {
        let server = writer().await;
        let existing = server.raw("STG_ORDERS").await.to_string();
        let before = server.sandbox.change(|world| world.writable_state());
        server.strike(method, "/nodes", 0, FaultKind::Body(reply.map_or(existing, str::to_owned)));
        assert_has(server.error(tool, server.previewed(tool, arguments).await).await, "may have been done");
        assert_eq!(server.sandbox.change(|world| world.writable_state()), before);
    };
    tokio::join!(
        Box::pin(untrue("delete_node", edit("DAILY_SALES", json!({})), "DELETE", Some("{}"))),
        Box::pin(untrue("edit_node", edit("FCT_ORDERS", json!({"name": "ORDERS_F"})), "PUT", Some("{}"))),
        Box::pin(untrue("edit_node", freight_fix(), "PUT", Some("<html>Sign in</html>"))),
        Box::pin(untrue("create_workspace_node", new_dimension(), "POST", None)),
    );
}

#[tokio::test]
async fn a_failure_halfway_is_undone_or_told() {
    let server = writer().await;
    let (rename, before) = (edit("FCT_ORDERS", json!({"name": "ORDERS_F"})), server.raw("DAILY_SALES").await);
    let refusal =
        FaultKind::Status { code: 400, retry_after: None, body: Some(r#"{"error":{"errorString":"no"}}"#.into()) };
    server.strike("PUT", "/nodes/", 2, refusal.clone());
    let error = server.error("edit_node", server.previewed("edit_node", rename).await).await;
    assert_has(
        error,
        "Done and then undone: replace MART.FCT_ORDERS; replace MART.DAILY_SALES. Nothing of this write is left.",
    );
    assert_eq!(server.raw("DAILY_SALES").await, before);

    server.strike("PUT", "/nodes/", 0, refusal);
    server.strike("DELETE", "/nodes/", 0, status(403));
    let error =
        server.error("create_workspace_node", server.previewed("create_workspace_node", new_dimension()).await).await;
    assert_has(&error, "not undone: create a Dimension node with a generated name, to become MART.DIM_CARRIER (id ");
    let id = error.split("(id ").nth(1).unwrap().split(')').next().unwrap();
    assert_eq!(server.raw(id).await["nodeType"], "Dimension");
}

#[tokio::test]
async fn what_coalesce_does_not_keep_is_told() {
    let server = writer().await;
    server.sandbox.change(|world| world.drop_unreferenced_dependencies(true));
    let join = format!(
        "{}\nAND RETURNS.ORDER_ID IN (SELECT ORDER_ID FROM {{{{ ref('RAW', 'ORDERS') }}}})",
        join_of(&server.raw("STG_RETURNS").await)
    );
    let done =
        server.ok("edit_node", server.previewed("edit_node", edit("STG_RETURNS", json!({"join": join}))).await).await;
    assert_has(&done["summary"], "did NOT keep all");
    assert_has(&done["not_kept"][0]["diff"], "- RAW.RETURNS, RAW.ORDERS\\n+ RAW.RETURNS");
}

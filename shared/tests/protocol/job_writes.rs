//! Changing a workspace's jobs and subgraphs.

use serde_json::{Value, json};

use crate::{harness::*, writing::*};

#[tokio::test]
async fn jobs_and_subgraphs_show_what_they_pick() {
    let server = writer().await;
    let subgraph =
        in_workspace(json!({"name": "Products", "select": "+{ name: DIM_PRODUCT }", "remove": "RAW.PRODUCTS"}));
    assert_eq!(
        server.ok("set_subgraph", subgraph.clone()).await["nodes"],
        json!(["MART.DIM_PRODUCT", "STAGE.STG_PRODUCTS"])
    );
    let id = server.write("set_subgraph", subgraph).await["id"].take();
    assert_eq!(
        server.write("set_subgraph", in_workspace(json!({"name": "products", "add": ["STG_CARRIERS"]}))).await["id"],
        id
    );

    let job = in_workspace(json!({"name": "SMALL", "include": "{ subgraph: Products }", "exclude": "{ name: DIM_* }"}));
    let mut picked = items(&server.ok("set_job", job.clone()).await["nodes"]).to_vec();
    picked.sort_by_key(Value::to_string);
    assert_eq!(picked, ["STAGE.STG_CARRIERS", "STAGE.STG_PRODUCTS"]);
    server.strike("POST", "/jobs", 0, after(status(502)));
    server.write("set_job", job).await;
    server.write("set_job", in_workspace(json!({"job": "small", "name": "TINY", "clear_exclude": true}))).await;
    let run = server.write("start_run", in_workspace(json!({"job": "TINY", "wait": true}))).await;
    assert_eq!(run["counts"]["succeeded"], 3);

    for (change, told) in [
        (json!({"job": "TINY", "include": "{ name: A || name: B }"}), "`include` is wrong"),
        (json!({"job": "TINY", "include": "{ nme: A }"}), "'nme' is none of"),
        (json!({"job": "TINY", "name": "nightly"}), "already has a job"),
        (json!({"job": "TINNY", "include": "{ name: A }"}), "To create one, give only `name`"),
        (json!({"name": "EMPTY"}), "`include` selector"),
    ] {
        assert_has(server.error("set_job", in_workspace(change)).await, told);
    }
    let deletion = in_workspace(json!({"subgraph": id, "delete": true}));
    assert_has(
        &server.ok("set_subgraph", deletion.clone()).await["warnings"],
        "select by the subgraph, and change with it: TINY",
    );
    server.write("set_subgraph", deletion.clone()).await;
    server.write("set_job", in_workspace(json!({"job": "TINY", "delete": true}))).await;
    assert_has(server.error("set_subgraph", deletion).await, "There is no subgraph");
    assert_eq!(server.writes().iter().filter(|request| request.path.contains("/jobs")).count(), 3);
}

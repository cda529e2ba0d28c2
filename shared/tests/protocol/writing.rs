//! What the tests of writes share.

use sandbox::{Fault, FaultKind};
use serde_json::{Value, json};

use crate::harness::*;

pub const WORKSPACE: &str = "Development";
pub const TRY_FREIGHT: &str = r#"TRY_TO_NUMBER("STG_SHIPMENTS"."FREIGHT", 10, 2)"#;

/// `base` with the fields of `more`.
pub fn and(base: &Value, more: Value) -> Value {
    let mut all = base.clone();
    all.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    all
}

pub fn in_workspace(arguments: Value) -> Value {
    and(&json!({"workspace": WORKSPACE}), arguments)
}

pub async fn writer() -> Server {
    Server::demo().await.writer()
}

pub fn edit(node: &str, change: Value) -> Value {
    in_workspace(and(&json!({"node": node}), change))
}

pub fn column_names(definition: &Value) -> Value {
    each(&definition["metadata"]["columns"], "name")
}

#[track_caller]
pub fn assert_built(run: &Value) {
    assert_eq!(run["run"]["status"], "completed", "{run:#}");
}

pub fn new_dimension() -> Value {
    let columns = json!([{"name": "CARRIER_CODE", "business_key": true}, {"name": "FUEL_SURCHARGE", "drop": true}]);
    in_workspace(
        json!({"name": "dim_carrier", "node_type": "dimension", "predecessors": "STG_CARRIERS", "columns": columns}),
    )
}

pub fn freight_fix() -> Value {
    in_workspace(json!({"node": "FCT_SHIPMENTS", "columns": [{"name": "freight_cost", "transform": TRY_FREIGHT}]}))
}

pub fn after(kind: FaultKind) -> FaultKind {
    FaultKind::After(Box::new(kind))
}

pub fn column<'a>(definition: &'a Value, name: &str) -> &'a Value {
    items(&definition["metadata"]["columns"]).iter().find(|column| column["name"] == name).unwrap_or(&Value::Null)
}

pub fn join_of(definition: &Value) -> &str {
    text(&definition["metadata"]["sourceMapping"][0]["join"]["joinCondition"])
}

impl Server {
    /// The arguments with the token of their preview.
    pub async fn previewed(&self, tool: &str, arguments: Value) -> Value {
        let preview = fetched(self, self.ok(tool, arguments.clone()).await).await;
        assert_eq!(preview["status"], "needs_confirmation", "{preview:#}");
        and(&arguments, json!({"confirmation_token": preview["confirmation_token"]}))
    }

    pub async fn write(&self, tool: &str, arguments: Value) -> Value {
        let done = fetched(self, self.ok(tool, self.previewed(tool, arguments).await).await).await;
        assert!(done["status"] == "complete" && done.get("not_kept").is_none(), "{done:#}");
        done
    }

    pub async fn raw(&self, node: &str) -> Value {
        self.ok("get_node", in_workspace(json!({"node": node, "raw": true}))).await["definition"].take()
    }

    pub async fn node_names(&self) -> Value {
        let found =
            self.with(&[]).ok("search_nodes", in_workspace(json!({"query": "*", "in": "name", "limit": 200}))).await;
        found.as_object().unwrap().values().find(|list| list[0].is_object()).unwrap().clone()
    }

    /// Each request that could have changed something in Coalesce.
    pub fn writes(&self) -> Vec<sandbox::Request> {
        let all = self.sandbox.requests().into_iter();
        all.filter(|request| request.method != "GET" && request.service == sandbox::Service::Coalesce).collect()
    }

    /// Lets `spared` such requests through, and strikes the next.
    pub fn strike(&self, method: &str, path: &str, spared: u32, kind: FaultKind) {
        let fault =
            |times, kind| Fault { path: path.to_owned(), method: Some(method.to_owned()), times: Some(times), kind };
        if spared > 0 {
            self.sandbox.add_fault(fault(spared, FaultKind::Delay(0)));
        }
        self.sandbox.add_fault(fault(1, kind));
    }

    /// Really builds the nodes in the workspace, and gives the run's diagnosis.
    pub async fn refresh(&self, include: &str) -> Value {
        self.write("start_run", in_workspace(json!({"include": include, "wait": true}))).await
    }

    pub async fn rows(&self, sql: &str) -> Value {
        self.ok("query", in_workspace(json!({"sql": sql}))).await["rows"].take()
    }
}

pub async fn fetched(server: &Server, mut answer: Value) -> Value {
    while answer["status"] == "running" {
        answer = server.ok("fetch_result", json!({"result_id": answer["result_id"]})).await;
    }
    answer
}

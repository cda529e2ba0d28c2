//! One call in a new process, on its own copy of Coalesce and of the store.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use object_store::memory::InMemory;
use sandbox::{Request, Service, World};
use serde_json::{Value, json};
use shared::store::Store;

use super::{
    aim::{Aim, Fault, IS_SLOW, Party},
    store::FaultyStore,
};
use crate::{harness::*, leaks};

/// It only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Scene {
    pub world: World,
    pub records: InMemory,
}

pub struct Stage {
    pub server: Server,
    pub store: Arc<FaultyStore>,
}

pub struct Trial {
    /// The fields of the answer, or the error.
    pub answer: Result<Value, String>,
    pub aim: Aim,
    pub writes: Vec<Request>,
    /// What Coalesce has afterwards, if any write was sent.
    pub state: Option<Value>,
    pub leaks: Vec<String>,
}

impl Scene {
    pub async fn stage(&self, target: Option<(Party, usize, Fault)>) -> Stage {
        let wait = if target.as_ref().is_some_and(|target| target.2.name == IS_SLOW) { "2" } else { "20" };
        let server = leaks::with_secrets(&Server::on(self.world.clone()).await, &[("PLUMBLINE_WAIT_SECONDS", wait)]);
        let aim = Arc::new(Mutex::new(Aim { target, ..Aim::default() }));
        let store = Arc::new(FaultyStore { records: self.records.fork(), aim: aim.clone() });
        server.services.use_store(Store::on(store.clone(), Duration::from_secs(30 * 86_400)));
        let settings: std::collections::HashMap<_, _> = server.sandbox.settings().into_iter().collect();
        server.sandbox.pick_faults(move |request| {
            let token = if request.service == Service::Coalesce { "COALESCE_ACCESS_TOKEN" } else { "SNOWFLAKE_TOKEN" };
            aim.lock().unwrap().at_upstream(request, &settings[token])
        });
        Stage { server, store }
    }

    pub async fn try_call(&self, tool: &str, arguments: &Value, target: Option<(Party, usize, Fault)>) -> Trial {
        let Stage { server, store } = self.stage(target).await;
        // The warehouse is shared, so no run may reach it.
        server.sandbox.set_run_duration(Duration::from_secs(86_400));
        let mut shown = Vec::new();
        let call = async {
            let mut result = server.call(tool, arguments.clone()).await;
            while result["structuredContent"]["status"] == "running" {
                let fetch = json!({"result_id": result["structuredContent"]["result_id"]});
                shown.push(result.to_string());
                server.services.workers.close();
                server.services.workers.wait().await;
                // What a job did is judged by what it recorded, so the store is sound again for the fetch.
                store.aim.lock().unwrap().target.take_if(|target| target.0 == Party::Store);
                result = server.call("fetch_result", fetch).await;
            }
            server.services.workers.close();
            server.services.workers.wait().await;
            result
        };
        let mut result = tokio::time::timeout(PATIENCE, call).await.unwrap_or_default();
        shown.push(result.to_string());
        shown.extend(store.written_since(&self.records).await);
        let answer = match result["isError"].as_bool() {
            Some(false) => Ok(result["structuredContent"].take()),
            Some(true) => Err(text(&result["content"][0]["text"]).to_owned()),
            None => Err("Plumbline failed to answer".to_owned()),
        };
        let writes = server.writes();
        Trial {
            answer,
            aim: std::mem::take(&mut store.aim.lock().unwrap()),
            state: (!writes.is_empty()).then(|| server.sandbox.change(|world| world.writable_state())),
            writes,
            leaks: shown.iter().flat_map(|text| leaks::secrets_in(text)).collect(),
        }
    }
}

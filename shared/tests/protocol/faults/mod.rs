//! Every tool, with each of its requests to Coalesce, Snowflake and the store going wrong in each way.
//! docs/resilience.md says how to run all of them; a plain run takes a seeded sample.

mod aim;
mod calls;
mod judge;
mod schedule;
mod store;
mod trial;

use std::{collections::BTreeMap, sync::Arc};

use futures::{FutureExt, StreamExt, stream};
use sandbox::{Service, World};
use serde_json::{Value, json};

use self::{
    aim::Party,
    trial::{Scene, Stage, Trial},
};
use crate::{harness::*, leaks};

const PARTIES: [Party; 3] = [Party::Upstream(Service::Coalesce), Party::Upstream(Service::Snowflake), Party::Store];

/// A call, and how it goes with no fault. A write is two: its preview, and its confirmation.
struct Case {
    tool: &'static str,
    arguments: Value,
    sound: Trial,
}

impl Case {
    fn is_confirmed(&self) -> bool {
        self.arguments.get("confirmation_token").is_some()
    }

    fn name(&self) -> String {
        format!("{}{}", self.tool, if self.is_confirmed() { " confirmed" } else { "" })
    }
}

async fn cases() -> (Scene, Vec<Case>) {
    let Stage { server, store } =
        Scene { world: World::demo().unwrap(), records: Default::default() }.stage(None).await;
    let (mut calls, listed) = (calls::prepare(&server).await, server.rpc("tools/list", json!({})).await);
    for tool in items(&listed["result"]["tools"]) {
        let own: Vec<_> = calls.iter().filter(|call| tool["name"] == call.0).cloned().collect();
        assert!(!own.is_empty(), "{} needs a call in faults/calls.rs", tool["name"]);
        for (name, arguments) in own {
            if tool["inputSchema"]["properties"].get("confirmation_token").is_some() {
                calls.push((name, server.previewed(name, arguments).await));
            }
        }
    }
    let stored = store.written_since(&Default::default()).await;
    assert_eq!(stored.iter().flat_map(|record| leaks::secrets_in(record)).collect::<Vec<_>>(), [""; 0]);
    let scene = Scene { world: server.sandbox.change(|world| world.clone()), records: store.records.fork() };
    let mut cases = Vec::new();
    for (tool, arguments) in calls {
        let sound = scene.try_call(tool, &arguments, None).await;
        assert!(sound.answer.is_ok() && sound.leaks.is_empty(), "{tool}: {:?} {:?}", sound.answer, sound.leaks);
        cases.push(Case { tool, arguments, sound });
    }
    (scene, cases)
}

#[tokio::test(flavor = "multi_thread")]
async fn under_any_fault_every_tool_is_right_or_says_what_is_missing() {
    let log = leaks::Log::of_this_process();
    let (scene, cases) = cases().await;
    let (before, scene) = (scene.world.writable_state(), Arc::new(scene));
    let mut all = Vec::new();
    for (case, party) in cases.iter().flat_map(|case| PARTIES.map(|party| (case, party))) {
        for (position, fault) in
            (0..case.sound.aim.count(party)).flat_map(|at| aim::faults(party).into_iter().map(move |it| (at, it)))
        {
            all.push((format!("{}: {party} {position} {}", case.name(), fault.name), (case, (party, position, fault))));
        }
    }
    println!("{} trials to choose from", all.len());
    let paced = stream::iter(schedule::chosen(all)).then(|trial| schedule::time_to_spare().map(|()| trial));
    let trials = paced.map(|(label, (case, target))| {
        let (scene, tool, arguments, fault) = (scene.clone(), case.tool, case.arguments.clone(), target.2.clone());
        let (trial, before) =
            (tokio::spawn(async move { scene.try_call(tool, &arguments, Some(target)).await }), &before);
        async move {
            let (started, trial) = (std::time::Instant::now(), trial.await.unwrap());
            let written = match trial.writes.first() {
                _ if case.is_confirmed() => judge::write(before, &case.sound, &trial),
                Some(write) => Err(format!("it sent {} {} unconfirmed", write.method, write.path)),
                None => Ok(()),
            };
            let ruling = written.and_then(|()| judge::answer(tool, &fault, &case.sound, &trial));
            let label =
                format!("{label} at {} ({:.0?})", trial.aim.struck.as_deref().unwrap_or("nothing"), started.elapsed());
            match (&ruling, &trial.answer) {
                (Err(wrong), _) => println!("WRONG {label} => {wrong}"),
                (Ok("the same answer"), _) => println!("the same answer: {label}"),
                (Ok(how), Ok(answer)) => println!("{how}: {label} => {} {}", answer["summary"], answer["not_checked"]),
                (Ok(how), Err(error)) => println!("{how}: {label} => {error:?}"),
            }
            ruling.map(|how| if trial.aim.struck.is_some() { how } else { "not struck" }).unwrap_or("WRONG")
        }
    });
    let mut tally = BTreeMap::<_, usize>::new();
    for ruling in trials.buffer_unordered(schedule::MOST_AT_ONCE).collect::<Vec<_>>().await {
        *tally.entry(ruling).or_default() += 1;
    }
    println!("{} calls: {tally:?}", cases.len());
    assert!(!tally.is_empty() && !tally.contains_key("WRONG"), "{tally:?}");
    log.assert_clean();
}

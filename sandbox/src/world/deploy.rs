//! Deploying a workspace to an environment, which Coalesce's API cannot do, and an environment's status.

use anyhow::ensure;
use jiff::Timestamp;
use serde_json::json;

use super::executor::{Executor, Work};
use super::results::{WAREHOUSE, count_failures, deploy_failure_reason, rfc3339};
use super::{Environment, Node, Run, World};
use crate::seeded;

const FAILED_DEPLOY: &str = "Failed Deploy";

impl World {
    /// Copies the workspace's nodes, jobs and subgraphs, creates the objects of the nodes that changed, and
    /// returns the id of the deploy run. If a creation fails, so does the run, and nothing is copied.
    pub fn deploy(&mut self, workspace: &str, environment: &str) -> anyhow::Result<u64> {
        let (source, before) = (self.environment(workspace)?, self.environment(environment)?);
        ensure!(source.is_workspace && !before.is_workspace, "a deploy goes from a workspace to an environment");
        let mut after = before.clone();
        (after.jobs, after.subgraphs) = (source.jobs.clone(), source.subgraphs.clone());
        after.retain_nodes(|_| false);
        for mut node in source.nodes.iter().map(|node| node.to_value()) {
            (node["database"], node["schema"]) = ("".into(), "".into());
            after.add_node(node);
        }
        let differs = |node: &Node| before.node(&node.id).is_none_or(|old| old.to_value() != node.to_value());
        let changed: Vec<bool> = after.nodes.iter().map(|node| !node.is_source() && differs(node)).collect();

        let (id, started) = (self.next_run_id(), Timestamp::now());
        let mut executor = Executor {
            warehouse: &self.warehouse,
            environment: &after,
            parameters: &after.parameters,
            work: Work::Deploy,
            run: id,
            compute: WAREHOUSE,
            statements_sent: 0,
        };
        let results = executor.nodes(&changed);
        let mut record = json!({
            "id": id, "runType": "deploy", "runStartTime": rfc3339(started), "runTimeParameters": after.parameters,
            "runDetails": {
                "environmentID": after.id, "parallelism": 16, "nodesInRun": results.len(), "canceled": false,
                "deployCommit": seeded::commit(&format!("deploy {id}")),
                "deployCommitMessage": format!("Deploy {}", source.name),
            },
        });
        let failures = count_failures(&results);
        let deployed = self.environment_mut(environment)?;
        if failures == 0 {
            *deployed = after;
        } else {
            record["runFailureReason"] = deploy_failure_reason(failures).into();
        }
        deployed.set_status = None;
        Ok(self.end_run(record, if failures == 0 { "completed" } else { "failed" }, &results))
    }

    /// The status holds until the next deploy. Under `Failed Deploy` the scheduler refuses unforced runs.
    pub fn set_status(&mut self, environment: &str, status: &str) -> anyhow::Result<()> {
        self.environment_mut(environment)?.set_status = Some(status.into());
        Ok(())
    }

    pub(crate) fn runs_in<'a>(&'a self, environment: &'a Environment) -> impl DoubleEndedIterator<Item = &'a Run> {
        self.runs.values().filter(|run| run.environment_id.as_ref() == Some(&environment.id))
    }

    pub(crate) fn status<'a>(&self, environment: &'a Environment) -> &'a str {
        if let Some(status) = &environment.set_status {
            return status;
        }
        let last_deploy = self.runs_in(environment).rfind(|run| run.kind() == "deploy");
        match self.runs_in(environment).next_back() {
            Some(run) if run.is_unfinished() && run.kind() == "deploy" => "Deploying",
            _ if last_deploy.is_some_and(|run| run.status() == "failed") => FAILED_DEPLOY,
            Some(run) if run.is_unfinished() => "Refreshing",
            Some(run) if run.status() == "failed" => "Failed Refresh",
            _ => "Waiting",
        }
    }

    pub(super) fn has_failed_deploy(&self, environment: &Environment) -> bool {
        self.status(environment) == FAILED_DEPLOY
    }
}

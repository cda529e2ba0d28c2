//! Whether a retry is worth making: what the diagnosis expects, and whether a fix is still only in a workspace.

use futures::{FutureExt, future::join_all};
use serde::Serialize;
use serde_json::json;
use tokio::{sync::watch, time::timeout_at};

use crate::{
    causes::Retry,
    checks::change::differs_in_data,
    coalesce::{Coalesce, Environment, Id, Listing, Node, NodeHome, Workspace},
    context::Context,
    diagnosis::{self, Diagnosis, Question},
    error::{Error, ErrorKind, Gaps, Result},
    lineage::{Direction, Graph},
    names::Named,
    scope::Scope,
    text::some_of,
    writes::{Preview, SHARE_FOR_CONTEXT, require_all},
};

/// How far above a failed node a fix is looked for.
const LEVELS_ABOVE: usize = 4;
/// Each is one request to each workspace.
const NODES_COMPARED: usize = 24;

#[derive(Serialize)]
struct Expectation<'a> {
    node: Option<&'a str>,
    error: &'a str,
    retry: Retry,
    fix: &'a str,
}

fn out_of_time() -> Error {
    ErrorKind::OutOfTime.because("It took longer than a preview may.")
}

pub async fn add(cx: &Context, scope: &Scope, run_id: u64, preview: &mut Preview) {
    let (until, (publish, mut so_far)) = (cx.after_waiting(SHARE_FOR_CONTEXT), watch::channel(None));
    // It owns the sender, so that nothing goes on waiting for a diagnosis that has failed.
    let diagnose = async move {
        let question = Question { run_id: Some(run_id), environment: None, job: None, node: None };
        let show = |found| drop(publish.send_replace(Some(found)));
        let found = timeout_at(until, diagnosis::investigate_run(cx, &question, &show).boxed()).await;
        found.unwrap_or_else(|_| publish.borrow().clone().ok_or_else(out_of_time))
    };
    let compare = async {
        let Scope::Environment(environment) = scope else { return Ok(Undeployed::default()) };
        let failed = so_far.wait_for(Option::is_some).await.ok().and_then(|it| Some(it.as_ref()?.failed_nodes.clone()));
        let failed = failed.ok_or_else(|| ErrorKind::Unavailable.because("It is not known which nodes failed."))?;
        Undeployed::of(cx, scope, environment, &failed).await
    };
    let (diagnosed, undeployed) = tokio::join!(diagnose, timeout_at(until, compare.boxed()));
    if let Some(diagnosis) = preview.not_checked.keep("Whether it will fail again", diagnosed) {
        add_diagnosis(diagnosis, preview);
    }
    let undeployed = undeployed.unwrap_or_else(|_| Err(out_of_time()));
    if let Some(found) = preview.not_checked.keep("Whether a workspace has a fix that is not deployed", undeployed) {
        preview.warnings.extend(found.warnings);
        preview.not_checked.append(found.gaps);
    }
}

fn add_diagnosis(Diagnosis { summary, failures, not_checked, .. }: Diagnosis, preview: &mut Preview) {
    let expectations = failures.iter().map(|failure| Expectation {
        node: failure.node.as_deref(),
        error: &failure.error,
        retry: failure.retry,
        fix: &failure.fix,
    });
    let expectations: Vec<_> = expectations.collect();
    for retry in [Retry::WillNotHelp, Retry::Unknown, Retry::WillHelp] {
        let alike = expectations.iter().filter(|it| it.retry == retry);
        let nodes = some_of(alike.map(|it| it.node.unwrap_or("the run itself")), 5);
        preview.summary += &match retry {
            _ if nodes.is_empty() => continue,
            Retry::WillNotHelp => {
                format!(" It is expected to FAIL AGAIN at {nodes}, unless its cause has been mended since.")
            }
            Retry::Unknown => format!(" Whether it helps {nodes} is unknown."),
            Retry::WillHelp => format!(" The failure of {nodes} is of a kind that passes."),
        };
    }
    preview.not_checked.append(not_checked);
    preview.details.extend([("diagnosis".to_owned(), summary.into()), ("failures".to_owned(), json!(expectations))]);
}

/// The workspaces of the project in which a failed node, or one above it, is not as it is deployed.
#[derive(Default)]
struct Undeployed {
    warnings: Vec<String>,
    gaps: Gaps,
}

impl Undeployed {
    async fn of(cx: &Context, scope: &Scope, environment: &Environment, failed: &[Id]) -> Result<Self> {
        if failed.is_empty() {
            return Ok(Self::default());
        }
        let (projects, directory) = tokio::try_join!(cx.coalesce.projects(Coalesce::NAMES_AGE), scope.directory(cx))?;
        require_all(&directory.gaps)?;
        let first: Vec<&Id> = failed.iter().take(NODES_COMPARED).collect();
        let deployed = scope.ancestry(cx, directory, &first, LEVELS_ABOVE).await?;
        let start: Vec<_> = first.iter().filter_map(|id| deployed.with_id(id)).collect();
        let above = deployed.reach(&start, Direction::Upstream, LEVELS_ABOVE).into_iter().map(|(at, _)| at);
        let mut suspects: Vec<&Node> = start.iter().copied().chain(above).map(|at| &deployed.nodes[at]).collect();

        let mut found = Self { warnings: Vec::new(), gaps: projects.gaps.clone() };
        if failed.len().max(suspects.len()) > NODES_COMPARED {
            found.gaps.add(
                "Whether a workspace has changed the other failed nodes, or others above them",
                format!("A preview compares the nearest {NODES_COMPARED}. compare_nodes compares them all."),
            );
            suspects.truncate(NODES_COMPARED);
        }
        let own = projects.items.iter().filter(|project| project.may_be(environment.project.as_ref()));
        let workspaces: Vec<_> = own.flat_map(|project| project.workspaces()).collect();
        let edited = join_all(workspaces.iter().map(|workspace| as_edited(cx, workspace, &suspects))).await;
        for (workspace, edited) in workspaces.into_iter().zip(edited) {
            let differs = |node: &&&Node| {
                let twin = edited.twin_of(node).map(|at| &edited.nodes[at]);
                twin.is_some_and(|twin| differs_in_data([&deployed, &edited], [node, twin]))
            };
            let nodes = some_of(suspects.iter().filter(differs).map(|node| node.label()), 5);
            if !nodes.is_empty() {
                found.warnings.push(format!(
                    "In workspace {}, {nodes} differs from what is deployed. That change has NOT been deployed, so this \
                     retry runs the old SQL. Commit and deploy it in Coalesce first.",
                    workspace.name
                ));
            }
            found.gaps.append(edited.gaps);
        }
        Ok(found)
    }
}

/// A node has the same id in a workspace as where it is deployed, unless it was deleted and made again.
async fn twin_in(cx: &Context, workspace: &Workspace, node: &Node) -> Result<Node> {
    let home = NodeHome::Workspace(workspace.id.clone());
    match cx.coalesce.node(&home, &node.id).await {
        Err(error) if error.kind == ErrorKind::NotFound => {
            let directory = Box::pin(Scope::Workspace(workspace.clone()).directory(cx)).await?;
            cx.coalesce.node(&home, &directory.nodes[directory.twin_of(node).ok_or(error)?].id).await
        }
        read => read,
    }
}

async fn as_edited(cx: &Context, workspace: &Workspace, deployed: &[&Node]) -> Graph {
    let read = join_all(deployed.iter().map(|node| twin_in(cx, workspace, node)).collect::<Vec<_>>()).await;
    let unread = || deployed.iter().zip(&read).filter_map(|(node, read)| Some((node.label(), read.as_ref().err()?)));
    let mut gaps = Gaps::default();
    if let Some((_, error)) = unread().next() {
        let nodes = some_of(unread().map(|(label, _)| label), 5);
        gaps.add(format!("Whether workspace {} has changed or removed {nodes}", workspace.name), error);
    }
    Graph::new(Listing { items: read.into_iter().flatten().collect(), gaps })
}

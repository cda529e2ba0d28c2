//! What a new run would build: its job, and the definitions behind it.

use crate::{
    coalesce::{Coalesce, Id, Job, Run, Workspace},
    context::Context,
    error::{Error, ErrorKind, Result},
    names,
    scope::{Scope, workspace_jobs},
    store::fingerprint,
    writes::{Picked, require_all},
};

/// Up to this many nodes are quicker to read singly than to list with all the others.
const READ_ONE_BY_ONE: usize = 40;

/// As it is now in that place. An environment runs the deployed job, which may differ from a workspace's.
pub async fn job_in(cx: &Context, scope: &Scope, wanted: &str) -> Result<Job> {
    let what = format!("job in {scope}");
    let environment = match scope {
        Scope::Environment(environment) => environment,
        _ => return names::pick(&what, wanted, &scope.jobs(cx).await?.0.items).cloned(),
    };
    let mut known = workspace_jobs(cx, Some(&environment.id)).await?;
    known.sort_by(|one, other| (&one.id, &one.name).cmp(&(&other.id, &other.name)));
    known.dedup_by(|one, other| one.id == other.id && one.name == other.name);
    let id = match names::pick(&what, wanted, &known) {
        Ok(job) => job.id.clone(),
        Err(_) if wanted.trim().parse::<i64>().is_ok() => Id(wanted.trim().to_owned()),
        Err(error) => return Err(cx.coalesce.projects(Coalesce::NAMES_AGE).await?.doubt(error)),
    };
    cx.coalesce.deployed_job_now(&environment.id, &id).await.map_err(|error| match error.kind {
        ErrorKind::NotFound => error
            .kind
            .because(format!("The job {wanted} is not deployed to {scope}. Deploy it, or run it in a workspace.")),
        _ => error,
    })
}

/// What a run was for. A job that is gone may have picked any node.
pub fn job_of(run: &Run, workspace: &Workspace) -> Job {
    match run.job_id() {
        Some(id) => workspace.jobs().iter().find(|job| job.id == *id).cloned().unwrap_or_default(),
        None => Job {
            include: run.include_selector().map(str::to_owned),
            exclude: run.exclude_selector().map(str::to_owned),
            ..Job::default()
        },
    }
}

/// The nodes that a job would build in a workspace, as they are defined now.
pub struct Definitions {
    pub picked: Result<Picked>,
    /// Of every node when there is no telling which are picked.
    pub fingerprint: [u8; 32],
}

impl Definitions {
    pub async fn of(cx: &Context, scope: &Scope, job: &Job) -> Result<Self> {
        let picked = match Picked::by(cx, scope, job, cx.deadline).await {
            Err(error) if error.kind != ErrorKind::NotFound => return Err(error),
            picked => picked,
        };
        let ids: Vec<&Id> = picked.iter().flat_map(Picked::nodes).map(|node| &node.id).collect();
        let graph = match &picked {
            Ok(picked) if ids.len() <= READ_ONE_BY_ONE || picked.nodes().all(|node| !node.is_summary) => {
                scope.ancestry(cx, picked.graph.clone(), &ids, 0).await?
            }
            _ => scope.graph(cx).await?,
        };
        require_all(&graph.gaps)?;
        let nodes = match &picked {
            Ok(_) => ids.iter().filter_map(|id| graph.with_id(id)).collect(),
            Err(_) => Vec::from_iter(0..graph.nodes.len()),
        };
        // In this form a node's columns stay packed.
        let fingerprint = nodes.into_iter().try_fold([0; 32], |so_far, at| {
            postcard::to_stdvec(&graph.nodes[at]).map(|node| fingerprint(&[&so_far, &node])).map_err(Error::internal)
        })?;
        Ok(Self { picked, fingerprint })
    }
}

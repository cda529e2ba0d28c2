//! A scope's nodes: from memory, from the stored index, or from Coalesce.

use std::{collections::HashSet, sync::Arc, time::Duration};

use futures::{StreamExt, TryStreamExt, future::OptionFuture, stream};
use tokio::time::Instant;

use super::{Scope, blocking};
use crate::{
    coalesce::{Environment, Id, Listing, Mappings, Node, NodeHome, RunFilter},
    context::Context,
    error::{ErrorKind, Gaps, Result},
    jobs::{self, Notes, Work},
    lineage::{
        Graph,
        index::{self, Index},
    },
    names::Named,
    sql::name::TableName,
    store::{ResultId, hex_key},
};

/// For nodes that can change with no deploy to tell of it.
const UNVERSIONED_AGE: Duration = Duration::from_secs(5);
const TIME_FOR_MARKER: Duration = Duration::from_secs(1);
/// Each gets a job's whole budget, so this is most of a day.
const MAX_INDEX_JOBS: u32 = 50;

/// Which state of an account's nodes is meant.
struct Edition {
    home: NodeHome,
    mappings: Option<Mappings>,
    /// The same for as long as the nodes are. None for a workspace, or in the middle of a deploy.
    key: Option<String>,
    /// The last write of ours to a workspace, by which every process knows that what it has in memory is old.
    last_write: String,
}

fn last_write_path(workspace: &str) -> String {
    format!("workspaces/{}/last-write", hex_key(&[workspace]))
}

impl Edition {
    async fn of(cx: &Context, environment: &Environment) -> Result<Self> {
        let deploys = RunFilter {
            environment: Some(environment.id.clone()),
            run_type: Some("deploy"),
            summaries: true,
            ..RunFilter::default()
        };
        let (deploy, listed) =
            tokio::join!(cx.coalesce.newest_run(&deploys), cx.coalesce.environments(cx.started.elapsed()));
        let current =
            listed.iter().flat_map(|all| &all.items).find(|listed| listed.id == environment.id).unwrap_or(environment);
        let key = match (deploy, &current.deployed_commit) {
            (Err(_), _) | (Ok(None), None) => None,
            (Ok(Some(deploy)), _) if !deploy.is_finished() => None,
            (Ok(deploy), commit) => Some(hex_key(&[
                index::SHAPE,
                &cx.settings.coalesce()?.key(),
                &current.id,
                &format!("{:?}", (deploy.map(|deploy| deploy.id), commit, &current.current_mappings)),
            ])),
        };
        Ok(Self {
            home: NodeHome::Environment(current.id.clone()),
            mappings: current.current_mappings.clone(),
            key,
            last_write: String::new(),
        })
    }

    fn index(&self, cx: &Context) -> Option<Index> {
        Some(Index { key: self.key.clone()?, store: cx.store().ok()?.clone() })
    }

    async fn has_whole_index(&self, cx: &Context) -> bool {
        OptionFuture::from(self.index(cx).as_ref().map(Index::is_whole)).await == Some(true)
    }

    fn slot(&self, in_full: bool) -> (String, &str, Duration) {
        (
            format!("{:?} {in_full}", self.home),
            self.key.as_deref().unwrap_or(&self.last_write),
            if self.key.is_some() { Duration::MAX } else { UNVERSIONED_AGE },
        )
    }

    async fn load(&self, cx: &Context, in_full: bool) -> Result<Arc<Graph>> {
        let (client, home, mappings, index) =
            (cx.coalesce.clone(), self.home.clone(), self.mappings.clone(), self.index(cx).filter(|_| in_full));
        let read = async move {
            let mut nodes = match index {
                Some(index) => index.load(&client, &home).await?,
                None => client.nodes(&home, in_full, None).all().await?,
            };
            nodes.items.iter_mut().for_each(|node| node.place_by(mappings.as_ref()));
            Ok(Graph::new(nodes))
        };
        let (slot, version, max_age) = self.slot(in_full);
        let graph = cx.services.graphs.get(&slot, version, max_age, read).await?;
        // A whole index would give the same flaws again. Any other gap may pass.
        let is_worth_keeping = graph.gaps.is_empty() || (in_full && self.has_whole_index(cx).await);
        if !is_worth_keeping {
            cx.services.graphs.forget(&slot);
        }
        Ok(graph)
    }

    /// Has one job, and only one, go on with the index.
    async fn keep_building(&self, cx: &Context) -> Result<()> {
        let (Some(key), NodeHome::Environment(environment), store) = (&self.key, &self.home, cx.store()?) else {
            return Ok(());
        };
        for id in (0..MAX_INDEX_JOBS).map(|round| ResultId::derived(&[key.as_bytes(), &round.to_le_bytes()])) {
            match tokio::try_join!(jobs::read(store, &id), store.outcome(&id))? {
                (None, _) => {
                    return cx
                        .queue(&id, Work::Index { environment: environment.0.clone() }, Notes::default())
                        .await
                        .map(drop);
                }
                (Some(job), None) if id != cx.journal.result_id => return cx.supervise(&id, &job).await.map(drop),
                _ => {}
            }
        }
        Err(ErrorKind::Unavailable.because("No job is left to list the nodes."))
    }
}

/// The next read of any workspace's nodes in this process goes to Coalesce.
pub fn forget_workspaces(cx: &Context) {
    cx.services.graphs.forget_where(|slot| slot.starts_with("Workspace"));
}

impl Scope {
    /// None for the project in git.
    async fn edition(&self, cx: &Context) -> Result<Option<Edition>> {
        Ok(match self {
            Self::Environment(environment) => Some(Edition::of(cx, environment).await?),
            Self::Workspace(workspace) => {
                let marker = async { cx.store()?.read(&last_write_path(&workspace.id)).await };
                // Without the marker, nothing in memory is trusted.
                let last_write = match tokio::time::timeout(TIME_FOR_MARKER, marker).await {
                    Ok(Ok(marker)) => marker.unwrap_or_default(),
                    _ => cx.origin.request_id.clone(),
                };
                Some(Edition { home: NodeHome::Workspace(workspace.id.clone()), mappings: None, key: None, last_write })
            }
            Self::Git(..) => None,
        })
    }

    /// Ends what every process remembers of a workspace's nodes.
    pub async fn mark_written(&self, cx: &Context) {
        if let (Self::Workspace(workspace), Ok(store)) = (self, cx.store()) {
            forget_workspaces(cx);
            store.overwrite(&last_write_path(&workspace.id), &cx.journal.result_id).await.ok();
        }
    }

    pub fn home(&self) -> Option<(NodeHome, Option<&Mappings>)> {
        match self {
            Self::Environment(environment) => {
                Some((NodeHome::Environment(environment.id.clone()), environment.current_mappings.as_ref()))
            }
            Self::Workspace(workspace) => Some((NodeHome::Workspace(workspace.id.clone()), None)),
            Self::Git(..) => None,
        }
    }

    async fn in_git_now(&self, cx: &Context) -> Result<Arc<Graph>> {
        let Self::Git(folder, environment) = self.clone() else {
            return Err(crate::error::Error::internal("not a git project"));
        };
        let probed = folder.clone();
        let version = format!("{} {environment:?}", blocking(move || probed.version()).await?);
        cx.services
            .graphs
            .get("git", &version, Duration::MAX, blocking(move || Ok(Graph::new(folder.nodes(environment.as_ref())?))))
            .await
    }

    /// Every node in full.
    pub async fn graph(&self, cx: &Context) -> Result<Arc<Graph>> {
        self.graph_by(cx, cx.deadline - (cx.deadline - cx.started) / 20).await
    }

    /// The same, but if it is not there by `until`, an error, and the listing goes on in a job.
    pub async fn graph_by(&self, cx: &Context, until: Instant) -> Result<Arc<Graph>> {
        let Some(edition) = self.edition(cx).await? else { return self.in_git_now(cx).await };
        // A stored index is worth a moment's wait even when the time is up.
        if let Ok(graph) =
            tokio::time::timeout_at(until.max(Instant::now() + Duration::from_millis(250)), edition.load(cx, true))
                .await
        {
            return graph;
        }
        let goes_on = edition.key.is_some() && cx.in_time(edition.keep_building(cx)).await.is_ok();
        let next = if goes_on {
            "The listing goes on in the background and is kept, so ask again in a few minutes."
        } else {
            "Try again, or raise PLUMBLINE_WAIT_SECONDS."
        };
        Err(ErrorKind::OutOfTime.because(format!("Coalesce is still listing the nodes of {self}. {next}")))
    }

    /// Every node's name and place, perhaps with no columns or edges. Much quicker than a first `graph`.
    pub async fn directory(&self, cx: &Context) -> Result<Arc<Graph>> {
        let Some(edition) = self.edition(cx).await? else { return self.in_git_now(cx).await };
        let in_memory = |in_full| {
            let (slot, version, max_age) = edition.slot(in_full);
            cx.services.graphs.peek(&slot, version, max_age).filter(|_| edition.key.is_some())
        };
        match in_memory(true).or_else(|| in_memory(false)) {
            Some(known) => Ok(known),
            None => edition.load(cx, edition.has_whole_index(cx).await).await,
        }
    }

    /// The table of an entry in the directory.
    pub async fn table_of(&self, cx: &Context, entry: &Node) -> Result<TableName> {
        let table = match self.home() {
            // A summary does not say when a source's table has another name than its node.
            Some((home, mappings)) if entry.is_source() && entry.is_summary => {
                let mut node = cx.coalesce.node(&home, &entry.id).await?;
                node.place_by(mappings);
                node.table_name()
            }
            _ => entry.table_name(),
        };
        table.ok_or_else(|| {
            ErrorKind::NotFound.because(format!(
                "{} has no table in {self}: its location is not mapped to a database and schema. Name an environment that maps it, \
                 or write the table as DATABASE.SCHEMA.TABLE.",
                entry.label()
            ))
        })
    }

    /// At least some nodes and `levels` of those above them, without waiting for the slow listing.
    pub async fn ancestry(
        &self,
        cx: &Context,
        directory: Arc<Graph>,
        ids: &[&Id],
        levels: usize,
    ) -> Result<Arc<Graph>> {
        const MOST_NODES: usize = 300;
        let Some((home, mappings)) = self.home().filter(|_| directory.nodes.iter().any(|node| node.is_summary)) else {
            return Ok(directory);
        };
        let mut level: Vec<_> = ids.iter().filter_map(|id| directory.with_id(id)).collect();
        let (mut seen, mut items, mut gaps) = (HashSet::new(), Vec::new(), Gaps::default());
        for _ in 0..=levels {
            level.retain(|at| seen.insert(*at));
            if !level.split_off(level.len().min(MOST_NODES - items.len())).is_empty() {
                gaps.add("The nodes further above", format!("Only the nearest {MOST_NODES} were read."));
            }
            if level.is_empty() {
                break;
            }
            let reads = stream::iter(level).map(|at| cx.coalesce.node(&home, &directory.nodes[at].id));
            let read: Vec<Node> = reads.buffered(8).try_collect().await?;
            let above = read.iter().flat_map(|node| &node.branches).flat_map(|branch| &branch.dependencies);
            level = above.filter_map(|(location, name)| directory.at_location(location, name)).collect();
            items.extend(read);
        }
        items.iter_mut().for_each(|node| node.place_by(mappings));
        Ok(Arc::new(Graph::new(Listing { items, gaps })))
    }
}

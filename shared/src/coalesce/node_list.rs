//! Reading nodes from the API, one by one or page by page.

use super::{Coalesce, Flaws, Id, Listing, Node, Pager, Route, node_wire::ApiNode, pager::Listed};
use crate::{
    error::{ErrorKind, Gaps, Result},
    names::Named,
};

const MAX_NODES: usize = 50_000;
/// Reading the most in full can take hours, so a project that reaches this size is first counted by its summaries.
const WORTH_COUNTING: usize = 10_000;

impl Listed for ApiNode {
    fn list_id(&self) -> String {
        self.0.id.0.clone()
    }
}

#[derive(Debug, Clone)]
pub enum NodeHome {
    Environment(Id),
    Workspace(Id),
}

impl NodeHome {
    pub fn route(&self, node: Option<&str>) -> Route {
        let (kind, id) = match self {
            Self::Environment(id) => ("environments", id),
            Self::Workspace(id) => ("workspaces", id),
        };
        Route::api(&[kind, id, "nodes"].into_iter().chain(node).collect::<Vec<_>>())
    }
}

/// A listing of nodes that can stop after any page and go on in another process.
pub struct NodePager {
    pager: Pager<ApiNode>,
    in_full: bool,
    has_given_any: bool,
    is_workspace: bool,
    read: usize,
    /// The same list in summaries, until it has been counted.
    uncounted: Option<Pager<ApiNode>>,
}

impl NodePager {
    /// Goes on from `cursor`, before which there were `read` nodes.
    pub fn resumed(self, cursor: Option<String>, read: usize) -> Self {
        Self { has_given_any: cursor.is_some(), pager: self.pager.starting_from(cursor), read, ..self }
    }

    pub async fn next(&mut self) -> Result<Option<Vec<Node>>> {
        if let Some(mut summaries) =
            self.uncounted.take_if(|_| self.read >= WORTH_COUNTING && !self.pager.is_finished())
        {
            let mut count = 0;
            while let Ok(Some(page)) = Box::pin(summaries.next()).await {
                count += page.len();
                check_node_count(count)?;
            }
        }
        let Some(page) = self.pager.next().await? else { return Ok(None) };
        self.read += page.len();
        check_node_count(self.read)?;
        let (bare, whole): (Vec<_>, Vec<_>) = page.into_iter().partition(|node| self.in_full && node.0.is_summary);
        self.has_given_any |= !whole.is_empty();
        // Kept as an index, a passing fault would hide every node until the next deploy. A workspace can be empty.
        if !self.has_given_any && self.pager.is_finished() && !(self.is_workspace && self.pager.was_told_of_end) {
            self.pager
                .cut_short
                .add("The nodes", "Coalesce lists none at all, so none is deployed or the reply is faulty.");
        }
        for node in bare {
            // With no whole node at all, Coalesce has not done what was asked.
            if !self.has_given_any {
                return node.in_full().map(|node| Some(vec![node]));
            }
            self.pager.flaws.lost.push(node.0.label());
        }
        Ok(Some(whole.into_iter().map(|node| node.0).collect()))
    }

    /// Where the next page starts; none at the end.
    pub fn cursor(&self) -> Option<String> {
        self.pager.cursor()
    }

    pub fn cut_short(&self) -> &Gaps {
        &self.pager.cut_short
    }

    /// What could not be read since this was last asked.
    pub fn take_flaws(&mut self) -> Flaws {
        std::mem::take(&mut self.pager.flaws)
    }

    pub async fn all(mut self) -> Result<Listing<Node>> {
        let mut items = Vec::new();
        while let Some(page) = self.next().await? {
            items.extend(page);
        }
        Ok(Listing { items, gaps: self.pager.gaps() })
    }
}

pub fn check_node_count(count: usize) -> Result<()> {
    match count {
        0..=MAX_NODES => Ok(()),
        _ => Err(ErrorKind::TooLarge
            .because(format!("The project has more than {MAX_NODES} nodes, the most that Plumbline reads."))),
    }
}

impl ApiNode {
    /// A summary in place of the whole node would read as a node with no columns and no edges.
    fn in_full(self) -> Result<Node> {
        match self.0 {
            node if node.is_summary => Err(ErrorKind::BadReply
                .because(format!("Coalesce sent {} without its definition. Try again.", node.label()))),
            node => Ok(node),
        }
    }
}

impl Coalesce {
    /// Summaries are quick. Nodes in full are slow on a large project.
    pub fn nodes(&self, home: &NodeHome, in_full: bool, cursor: Option<String>) -> NodePager {
        let summaries = Pager::new(self, home.route(None), 500);
        let (pager, uncounted) = match in_full {
            true => (Pager::new(self, home.route(None).with("detail", true), 200), Some(summaries)),
            false => (summaries, None),
        };
        let is_workspace = matches!(home, NodeHome::Workspace(_));
        NodePager { pager, in_full, has_given_any: false, is_workspace, read: 0, uncounted }.resumed(cursor, 0)
    }

    pub async fn node(&self, home: &NodeHome, id: &str) -> Result<Node> {
        let route = home.route(Some(id));
        Self::check_id(&route, self.get(&route).await?, ApiNode::list_id)?.in_full()
    }
}

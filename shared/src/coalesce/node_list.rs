//! Reading nodes from the API, one by one or page by page.

use super::{Coalesce, Flaws, Id, Listing, Node, Pager, Route, node_wire::ApiNode, pager::Listed};
use crate::{
    error::{ErrorKind, Gaps, Result},
    names::Named,
};

const MAX_NODES: usize = 50_000;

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
}

impl NodePager {
    pub async fn next(&mut self) -> Result<Option<Vec<Node>>> {
        let Some(page) = self.pager.next().await? else { return Ok(None) };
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
            check_node_count(items.len())?;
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
        let route = home.route(None).with_any("detail", in_full.then_some(true));
        let (has_given_any, pager) = (cursor.is_some(), Pager::new(self, route, if in_full { 200 } else { 500 }));
        let is_workspace = matches!(home, NodeHome::Workspace(_));
        NodePager { pager: pager.starting_from(cursor), in_full, has_given_any, is_workspace }
    }

    pub async fn node(&self, home: &NodeHome, id: &str) -> Result<Node> {
        let route = home.route(Some(id));
        Self::check_id(&route, self.get(&route).await?, ApiNode::list_id)?.in_full()
    }
}

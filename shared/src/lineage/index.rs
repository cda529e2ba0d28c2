//! An environment's nodes, stored once for each deploy. Coalesce can take minutes a page, so each page is
//! stored as it comes, and any process can go on from the last one.

use std::{collections::HashSet, time::Duration};

use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::{
    coalesce::{Coalesce, Flaws, Listing, Node, NodeHome},
    error::{Gaps, Result},
    store::Store,
};

/// Part of every path, so that a change to `Node` only makes for a fresh index. A test tells when to change it.
pub const SHAPE: &str = "4";
const PAGES_AT_ONCE: usize = 8;
/// Between looks at what another process has stored.
const PAUSE: Duration = Duration::from_millis(200);

#[derive(Serialize, Deserialize)]
struct Page {
    nodes: Vec<Node>,
    next: Option<String>,
    flaws: Flaws,
}

#[derive(Serialize, Deserialize)]
struct Whole {
    pages: usize,
}

/// The pages so far.
#[derive(Default)]
struct Progress {
    nodes: Vec<Node>,
    flaws: Flaws,
    pages: usize,
    next: Option<String>,
}

impl Progress {
    fn add(&mut self, page: Page) {
        self.nodes.extend(page.nodes);
        self.flaws.append(page.flaws);
        (self.pages, self.next) = (self.pages + 1, page.next);
    }

    fn is_done(&self) -> bool {
        self.pages > 0 && self.next.is_none()
    }
}

/// The store is only a cache here: whatever it cannot give or take is fetched from Coalesce.
pub struct Index {
    pub store: Store,
    pub key: String,
}

impl Index {
    fn path(&self, record: impl std::fmt::Display) -> String {
        format!("index/{}/{record}", self.key)
    }

    async fn page(&self, number: usize) -> Option<Page> {
        self.store.read_aside(self.path(number)).await.ok().flatten()
    }

    pub async fn is_whole(&self) -> bool {
        self.whole().await.is_some()
    }

    async fn whole(&self) -> Option<Whole> {
        self.store.read(&self.path("whole")).await.ok().flatten()
    }

    /// One process fetches what is not yet stored, and the others follow its pages.
    pub async fn load(&self, coalesce: &Coalesce, home: &NodeHome) -> Result<Listing<Node>> {
        let (mut progress, whole, mut gaps) = (Progress::default(), self.whole().await, Gaps::default());
        self.read_on(&mut progress, whole.as_ref()).await;
        let was_whole = whole.is_some() && progress.is_done();
        while !progress.is_done() {
            let rest = Box::pin(self.fetch_rest(&mut progress, coalesce, home));
            if let Some(cut_short) = self.store.alone(&self.path("builder"), rest).await {
                gaps = cut_short?;
                break;
            }
            tokio::time::sleep(PAUSE).await;
            self.read_on(&mut progress, None).await;
        }
        if !gaps.is_empty() {
            // It can outlive the pages that it vouches for.
            self.store.remove(&self.path("whole")).await;
        } else if !was_whole {
            self.store.overwrite(&self.path("whole"), &Whole { pages: progress.pages }).await.ok();
        }
        gaps.append(progress.flaws.gaps(home.route(None)));
        let (mut nodes, mut seen) = (progress.nodes, HashSet::new());
        nodes.retain(|node| seen.insert(node.id.clone()));
        Ok(Listing { items: nodes, gaps })
    }

    async fn read_on(&self, progress: &mut Progress, whole: Option<&Whole>) {
        let mut stored = stream::iter(progress.pages..whole.map_or(usize::MAX, |whole| whole.pages))
            .map(|number| self.page(number))
            .buffered(if whole.is_some() { PAGES_AT_ONCE } else { 1 });
        while !progress.is_done()
            && let Some(Some(page)) = stored.next().await
        {
            progress.add(page);
        }
    }

    /// Gives the reason why the list may go on past what was read.
    async fn fetch_rest(&self, progress: &mut Progress, coalesce: &Coalesce, home: &NodeHome) -> Result<Gaps> {
        // The process before this one may have stored more since the last look.
        self.read_on(progress, None).await;
        if progress.is_done() {
            return Ok(Gaps::default());
        }
        let mut pager = coalesce.nodes(home, true, None).resumed(progress.next.clone(), progress.nodes.len());
        let mut fetched = pager.next().await?;
        while let Some(nodes) = fetched {
            let page = Page { nodes, next: pager.cursor(), flaws: pager.take_flaws() };
            let is_sound = pager.cut_short().is_empty();
            let keep = async {
                if is_sound {
                    self.store.overwrite_packed(&self.path(progress.pages), &page).await.ok();
                }
            };
            fetched = tokio::join!(keep, pager.next()).1?;
            progress.add(page);
        }
        Ok(pager.cut_short().clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::coalesce::{Branch, Column, ColumnSource};

    /// Packed records name no fields, so an older index would be misread.
    #[test]
    fn a_change_to_the_stored_types_needs_a_new_shape() {
        let column = Column { sources: vec![ColumnSource::default()], ..Column::default() };
        let node = Node {
            columns: vec![column].into(),
            branches: vec![Branch::default()],
            tests: vec![serde_json::from_str("{}").unwrap()],
            ..Node::default()
        };
        let page = serde_json::to_vec(&Page { nodes: vec![node], next: None, flaws: Flaws::default() }).unwrap();
        assert_eq!((SHAPE, crc32fast::hash(&page)), ("4", 4_264_527_950));
    }
}

//! Every node in full. Such pages are slow, and each one's cursor comes from the one before. So the quick list of
//! summaries gives the cursors, and the stretches between them are read together.

use std::collections::HashSet;

use futures::{Stream, TryStreamExt, stream};
use serde_json::Value;

use super::export::{Lines, incomplete};
use crate::{
    coalesce::{Coalesce, Id, NodeHome},
    error::Result,
};

const STRETCHES_AT_ONCE: usize = 4;

/// The nodes of one page of summaries.
struct Stretch {
    cursor: Option<String>,
    ids: HashSet<Id>,
}

/// In the order of the list.
pub fn all<'a>(client: &'a Coalesce, home: &'a NodeHome) -> impl Stream<Item = Result<Lines>> + 'a {
    let stretches = stream::try_unfold(client.nodes(home, false, None), async |mut summaries| {
        let cursor = summaries.cursor();
        let Some(page) = summaries.next().await? else { return Ok(None) };
        let (mut gaps, flaws) = (summaries.cut_short().clone(), summaries.take_flaws());
        if !flaws.lost.is_empty() {
            gaps.append(flaws.gaps(home.route(None)));
        }
        if !gaps.is_empty() {
            return Err(incomplete(gaps));
        }
        Ok(Some((Stretch { cursor, ids: page.into_iter().map(|node| node.id).collect() }, summaries)))
    });
    stretches.map_ok(|stretch| stretch.read(client, home)).try_buffered(STRETCHES_AT_ONCE)
}

impl Stretch {
    async fn read(mut self, client: &Coalesce, home: &NodeHome) -> Result<Lines> {
        let (mut pager, mut lines) = (client.raw_nodes(home, self.cursor), Lines::new());
        while !self.ids.is_empty() {
            let (page, known) = (pager.next().await?, lines.len());
            let has_passed = page.as_ref().is_none_or(|page| !page.is_empty());
            for node in page.into_iter().flatten().filter(|node| self.ids.remove(&node.id)) {
                if node.fields.get("metadata").is_none_or(Value::is_null) {
                    return Err(incomplete("Coalesce sent a node without its definition"));
                }
                lines.push(Value::Object(node.fields).to_string());
            }
            if has_passed && lines.len() == known {
                return Err(incomplete(
                    "Coalesce listed a node and then did not send it, as when one is deleted meanwhile",
                ));
            }
        }
        Ok(lines)
    }
}

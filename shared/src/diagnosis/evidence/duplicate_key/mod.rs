//! Rows that share a key, and the join or source that makes them.

mod counts;

use self::counts::Count;
use super::{
    Finding,
    inquiry::{Inquiry, Probe},
};
use crate::{
    error::{Error, ErrorKind, Result},
    lineage::{ColumnAt, NodeAt, Tracer},
    text::counted,
};

const MAX_BRANCHES: usize = 16;
/// For following the repeats upwards. A view that only copies the key costs none.
const MAX_STATEMENTS_ABOVE: usize = 20;

struct Repeats {
    probe: Probe,
    rows: u64,
    keys: u64,
    fans_out: Option<NodeAt>,
    count: Count,
}

fn unreadable(inquiry: &Inquiry, node: NodeAt) -> Error {
    ErrorKind::BadInput.because(format!(
        "The SQL of {} could not be read, or has over {MAX_BRANCHES} sources, so its rows cannot be rebuilt.",
        inquiry.label(node)
    ))
}

async fn repeats(inquiry: &Inquiry<'_>, count: Option<Count>, key: &[ColumnAt]) -> Result<Option<Repeats>> {
    let count = count.ok_or_else(|| unreadable(inquiry, key[0].node))?;
    let probe = inquiry.probe(&count.sql).await?;
    if probe.result.rows.is_empty() {
        return Ok(None);
    }
    let numbers = probe.numbers(key.len() + 1, 2 + count.joined.len())?;
    let fanning = count.joined.iter().zip(&numbers[2..]).filter(|(_, keys)| **keys > 0);
    // A table joined to the one that fans out varies with it, so of equals the first is taken.
    let fans_out = fanning.min_by_key(|(_, keys)| std::cmp::Reverse(**keys)).map(|(node, _)| *node);
    Ok(Some(Repeats { rows: numbers[0], keys: numbers[1], fans_out, count, probe }))
}

/// The repeats that a node's own SQL yields, for each branch that has any.
async fn in_branches(inquiry: &Inquiry<'_>, key: &[ColumnAt], heed_distinct: bool) -> Result<Vec<Repeats>> {
    let counts: Vec<_> = inquiry.graph.trace(|tracer| {
        let branches = tracer.branches(key[0].node);
        branches.iter().map(|it| counts::in_branch(tracer.graph, it, key, heed_distinct && it.is_distinct)).collect()
    });
    if !(1..=MAX_BRANCHES).contains(&counts.len()) {
        return Err(unreadable(inquiry, key[0].node));
    }
    let found = futures::future::try_join_all(counts.into_iter().map(|count| repeats(inquiry, count, key))).await?;
    Ok(found.into_iter().flatten().collect())
}

pub async fn in_merge(inquiry: &Inquiry<'_>, finding: &mut Finding) -> Result<()> {
    let (graph, node) = (inquiry.graph, &inquiry.graph.nodes[inquiry.node]);
    let key: Vec<ColumnAt> = graph.columns_of(inquiry.node).filter(|at| graph.column(*at).is_key).collect();
    let names: Vec<String> = key.iter().map(|at| graph.column(*at).name.clone()).collect();
    if key.is_empty() {
        return Err(ErrorKind::NotFound.because("The node has no business key, so what it merges on is unknown."));
    }
    finding.trace.column = Some(names[0].clone());
    finding.trace.key = if names.len() > 1 { names } else { Vec::new() };
    inquiry.find_origins(&key, finding);
    let found = in_branches(inquiry, &key, true).await?;
    if let Some(first) = found.first() {
        report(inquiry, &key, first, found.iter().map(|repeats| repeats.rows).sum(), finding);
        doubt_if_loose(inquiry, &found, finding);
        let is_distinct = graph.trace(|tracer| tracer.branches(inquiry.node).iter().any(|branch| branch.is_distinct));
        follow(inquiry, key, found.into_iter().next().filter(|_| !is_distinct), finding).await;
        return Ok(());
    }
    if node.branches.len() > 1 {
        let strategy = node.config_text("insertStrategy").unwrap_or_default();
        let count =
            graph.trace(|tracer| counts::across(graph, &tracer.branches(inquiry.node), &key, strategy == "UNION"));
        if let Some(found) = repeats(inquiry, count, &key).await? {
            report(inquiry, &key, &found, found.rows, finding);
            doubt_if_loose(inquiry, &[found], finding);
            // Sources that are merged one at a time may share keys without harm.
            finding.confirmed &= strategy.starts_with("UNION");
            let (place, because) = (inquiry.label(inquiry.node), finding.trace.because.take());
            finding.trace.because = because.map(|fact| format!("{fact}: they come from different sources of {place}"));
            finding.fix =
                Some(format!("Keep each key to one source of {place}, or add the source to its business key."));
            (finding.trace.first_appears, finding.is_edit) = (vec![place], true);
            return Ok(());
        }
    }
    finding.gone = true;
    Err(ErrorKind::NotFound.because(
        "No business key repeats in its rows now. The data may have changed, or the reader's role may see other rows.",
    ))
}

pub async fn in_table(inquiry: &Inquiry<'_>, column: ColumnAt, finding: &mut Finding) -> Result<()> {
    if let Some(found) = repeats(inquiry, counts::in_table(inquiry.graph, &[column]), &[column]).await? {
        report(inquiry, &[column], &found, found.rows, finding);
        follow(inquiry, vec![column], None, finding).await;
    }
    Ok(())
}

fn report(inquiry: &Inquiry, key: &[ColumnAt], found: &Repeats, rows: u64, finding: &mut Finding) {
    let names: Vec<&str> = key.iter().map(|at| inquiry.graph.column(*at).name.as_str()).collect();
    let fact = format!("{} share {} of {}", counted(found.rows, "row"), counted(found.keys, "value"), names.join(", "));
    finding.evidence.push(found.probe.sample(format!("{fact}."), key.len() + 1));
    (finding.trace.bad_rows, finding.trace.because, finding.confirmed) = (Some(rows), Some(fact), true);
}

/// For repeats in rows that were rebuilt from the node's SQL.
fn doubt_if_loose(inquiry: &Inquiry, found: &[Repeats], finding: &mut Finding) {
    if found.iter().any(|repeats| repeats.count.is_loose) || inquiry.has_loose_parts() {
        finding.confirmed = false;
        let why = "A filter holds a template or a LIMIT and was not applied, so fewer rows may repeat.";
        finding.gaps.add(format!("The filters of {}", inquiry.label(inquiry.node)), why);
    }
}

/// The key above a view that reads one node and copies it. If the view has repeats, that node has them too.
fn passed_on(tracer: &Tracer, key: &[ColumnAt]) -> Option<Vec<ColumnAt>> {
    let [branch] = &tracer.branches(key[0].node)[..] else { return None };
    let is_plain = tracer.graph.nodes[key[0].node].is_view() && branch.query.as_ref().ok()?.table_count() == 1;
    key.iter().map(|at| tracer.copied_from(*at).filter(|_| is_plain && !branch.is_grouped())).collect()
}

/// Goes up from `key`, which is known to repeat, to the node that makes the repeats. Gives the join, if one does.
async fn climb(inquiry: &Inquiry<'_>, key: &mut Vec<ColumnAt>, mut known: Option<Repeats>) -> Result<Option<Repeats>> {
    let (graph, mut statements) = (inquiry.graph, 0);
    for _ in 0..graph.nodes.len() {
        let node = &graph.nodes[key[0].node];
        if node.is_source() {
            return Ok(None);
        }
        let here = match (known.take(), graph.trace(|tracer| passed_on(tracer, key))) {
            (Some(known), _) => Some(known),
            (None, Some(above)) => {
                *key = above;
                continue;
            }
            (None, None) => {
                statements += node.branches.len() + 1;
                if statements > MAX_STATEMENTS_ABOVE {
                    break;
                }
                in_branches(inquiry, key, false).await?.into_iter().next()
            }
        };
        let Some(here) = here else { return Ok(None) };
        match &here.count.above {
            _ if here.fans_out.is_some() => return Ok(Some(here)),
            // A computed key can repeat although its inputs do not.
            Some(above)
                if here.count.is_copy || repeats(inquiry, counts::in_table(graph, above), above).await?.is_some() =>
            {
                key.clone_from(above)
            }
            _ => return Ok(None),
        }
    }
    Err(ErrorKind::TooLarge.because(format!("Following them gets {MAX_STATEMENTS_ABOVE} statements.")))
}

async fn follow(inquiry: &Inquiry<'_>, mut key: Vec<ColumnAt>, known: Option<Repeats>, finding: &mut Finding) {
    let is_own_join = known.as_ref().is_some_and(|known| known.fans_out.is_some());
    let climbed = climb(inquiry, &mut key, known).await;
    let (place, failed) = (inquiry.label(key[0].node), inquiry.label(inquiry.node));
    let climbed = finding.gaps.keep(format!("Whether the repeats start above {place}"), climbed);
    let deduplicate = format!("keep one row for each key with QUALIFY ROW_NUMBER() in the join of {failed}");
    let (cause, fix) = match &climbed {
        Some(Some(Repeats { fans_out: Some(joined), probe, .. })) => {
            let joined = inquiry.label(*joined);
            let fact = format!("The join to {joined} in {place} multiplies rows.");
            match finding.evidence.last_mut().filter(|_| is_own_join) {
                Some(own) => own.finding = format!("{} {fact}", own.finding),
                None => finding.evidence.push(probe.evidence(fact)),
            }
            finding.trace.fans_out = Some(joined.clone());
            (
                format!("the join to {joined} in {place} fans out"),
                format!(
                    "In the join of {place}, match one row of {joined} at most: remove its duplicates, or add the missing condition."
                ),
            )
        }
        Some(_) => {
            (format!("they first appear in {place}"), format!("Remove the duplicates in {place}, or {deduplicate}."))
        }
        None => (
            format!("they start in {place} or above it"),
            format!("Remove the duplicates where they start, or {deduplicate}."),
        ),
    };
    finding.trace.because = finding.trace.because.take().map(|fact| format!("{fact}: {cause}"));
    finding.trace.first_appears.extend(climbed.map(|_| place));
    (finding.fix, finding.is_edit) = (Some(fix), true);
}

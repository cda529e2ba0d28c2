//! What is different since a node last succeeded.

use std::collections::HashMap;

use serde::Serialize;

use super::{deploy::Commit, history::Past};
use crate::{
    coalesce::{Id, NodeResult},
    context::Context,
    error::Gaps,
    lineage::Graph,
    names::Named,
    runs::{
        RunReport, changed_parameters,
        outcome::{self, State},
    },
    text::{changed_lines, clip, counted, one_line},
};

const DIFF_BYTES: usize = 900;
const LINE_BYTES: usize = 200;
const SHOWN: usize = 5;

#[derive(Clone, Serialize)]
pub struct Changed {
    pub last_good_run: u64,
    /// Null when the stage's SQL is the same; absent when it could not be compared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sql_diff: Option<Option<String>>,
    /// The newest few.
    pub deploys: Vec<Commit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deploy_count: Option<usize>,
    /// Names only: the values can be secrets.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parameters: Vec<String>,
    /// Nodes above whose row counts were unusual in this run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub row_counts: Vec<RowCount>,
}

#[derive(Clone, Serialize)]
pub struct RowCount {
    node: String,
    rows: u64,
    usual: u64,
}

pub async fn since_last_good(
    cx: &Context,
    report: &RunReport,
    past: &Past,
    node: &NodeResult,
    compared: &[&Id],
    graph: Option<&Graph>,
) -> (Option<Changed>, Gaps) {
    let (mut gaps, what) = (Gaps::default(), format!("What changed for {}", node.name));
    let last_good = past.runs_of(&node.id).find(|(_, ended)| ended.state == State::Succeeded).map(|(digest, _)| digest);
    let Some(good) = last_good.filter(|_| !past.has_hole_after(last_good)) else {
        if !past.runs.is_empty() {
            gaps.add(
                what,
                format!("Its last success is not known from the {} read.", counted(past.digests.len(), "earlier run")),
            );
        }
        return (None, gaps);
    };
    let stop = outcome::stop(node);
    let mut sql_diff = None;
    if let Some((stage, now)) = stop.stage().and_then(|stage| Some((stage, report.sql(stage)?))) {
        let before = gaps.keep(
            format!("The SQL of {} in run {}", node.name, good.run.id),
            good.sql(cx, &node.id, compared, &report.scrubber).await,
        );
        // The branches of a multi-source node may share a stage name.
        let nth = node
            .stages
            .iter()
            .take_while(|other| !std::ptr::eq(*other, stage))
            .filter(|other| other.name == stage.name)
            .count();
        sql_diff = before.map(|before| {
            let same_stage = before.iter().filter(|(name, _)| *name == stage.name).nth(nth);
            same_stage.map_or_else(
                || Some(format!("Run {} had no stage called {}.", good.run.id, stage.name)),
                |(_, before)| diff(&report.scrubber.text(before), &now),
            )
        });
    }
    let deploys: Vec<_> = past.runs.iter().filter(|run| run.is_deploy() && run.id > good.run.id).collect();
    let changed = Changed {
        last_good_run: good.run.id,
        sql_diff,
        deploy_count: Some(deploys.len()).filter(|count| *count > SHOWN),
        deploys: deploys.into_iter().take(SHOWN).map(Commit::of).collect(),
        parameters: report.run.iter().flat_map(|run| changed_parameters(&good.run, run)).collect(),
        row_counts: graph.map(|graph| unusual_rows(report, past, node, graph)).unwrap_or_default(),
    };
    (Some(changed), gaps)
}

/// Changed lines only. Indentation and line ends are no change, and one long line is split at its commas.
fn diff(before: &str, now: &str) -> Option<String> {
    if one_line(before) == one_line(now) {
        return None;
    }
    let lines = |sql: &str| -> Vec<String> {
        let lines = sql.lines().map(one_line).filter(|line| !line.is_empty());
        lines
            .flat_map(|line| {
                if line.len() > LINE_BYTES { line.split_inclusive(", ").map(one_line).collect() } else { vec![line] }
            })
            .collect()
    };
    let changed = changed_lines(&lines(before).join("\n"), &lines(now).join("\n"));
    let lines: Vec<_> = changed.lines().map(|line| clip(line, LINE_BYTES * 2)).collect();
    let text = lines.join("\n");
    Some(if text.len() > DIFF_BYTES {
        format!("{}\n({} in all)", clip(&text, DIFF_BYTES), counted(lines.len(), "changed line"))
    } else {
        text
    })
}

fn unusual_rows(report: &RunReport, past: &Past, node: &NodeResult, graph: &Graph) -> Vec<RowCount> {
    let built: HashMap<_, _> =
        report.in_state(State::Succeeded).filter_map(|result| Some((&result.id, result.rows_changed?))).collect();
    let above = graph.with_id(&node.id).map(|at| graph.above(&[at])).unwrap_or_default();
    let unusual = above.into_iter().map(|at| &graph.nodes[at]).filter_map(|above| {
        let earlier = past
            .runs_of(&above.id)
            .filter(|(_, ended)| ended.state == State::Succeeded)
            .filter_map(|(_, ended)| ended.rows);
        let rows = *built.get(&above.id)?;
        Some(RowCount { node: above.label(), rows, usual: usual_if_unlike(rows, earlier.collect())? })
    });
    unusual.take(SHOWN).collect()
}

/// The median of `earlier`, if `rows` is half or twice that and outside all of them.
fn usual_if_unlike(rows: u64, mut earlier: Vec<u64>) -> Option<u64> {
    earlier.sort_unstable();
    let (least, usual, most) = (*earlier.first()?, earlier[earlier.len() / 2], *earlier.last()?);
    let is_far = rows.abs_diff(usual) >= 10 || rows == 0;
    (earlier.len() >= 2
        && is_far
        && ((rows < least && rows <= usual / 2) || (rows > most && rows >= usual.saturating_mul(2))))
    .then_some(usual)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_holds_the_changed_lines_alone() {
        assert_eq!(diff("SELECT\r\n  a,\r\n  b\r\n", "SELECT a,\n\n      b"), None);
        assert_eq!(
            diff("SELECT\n a,\n b\nFROM t", "SELECT\n  a::INT,\n  b\nFROM t").as_deref(),
            Some("- a,\n+ a::INT,")
        );
        let wide: String = (0..100).map(|n| format!("column_{n}, ")).collect();
        assert_eq!(diff(&wide, &wide.replace("column_70", "x")).as_deref(), Some("- column_70,\n+ x,"));
    }

    #[test]
    fn only_a_count_far_outside_the_usual_is_unusual() {
        for (rows, earlier, usual) in [
            (0, vec![90, 100, 110], Some(100)),
            (250, vec![90, 100, 110], Some(100)),
            (130, vec![90, 100, 110], None),
            (0, vec![0, 100, 110], None),
            (5, vec![1, 1, 2], None),
            (900, vec![100], None),
        ] {
            assert_eq!(usual_if_unlike(rows, earlier), usual);
        }
    }
}

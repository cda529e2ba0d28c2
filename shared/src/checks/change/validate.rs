//! What a change did to the data: the fitting checks on each node that it reaches, within a budget.

use std::collections::{HashMap, HashSet};

use futures::{StreamExt, stream};
use serde::Serialize;

use super::{Broken, Changed, Difference, Kind, below, rebuilt};
use crate::{
    checks::{Attempt, Pair, Session, Sides, Verdict, Window, profile, row_count, rows, schema, values},
    context::Context,
    error::{ErrorKind, Gaps, Result},
    lineage::{Graph, NodeAt},
    names::Named,
    scope::Scope,
    store::{Outcome, ResultId},
    text::{counted, some_of},
};

const INPUTS_COMPARED: usize = 20;
const AT_ONCE: usize = 3;
const ROWS_KEPT: usize = 20;

#[derive(Serialize)]
pub struct Validation {
    summary: String,
    verdict: Verdict,
    base: String,
    current: String,
    nodes: Vec<Judged>,
    /// What the changed nodes read, and the sources above that.
    sources: Vec<Judged>,
    broken_references: Vec<Broken>,
    not_checked: Gaps,
}

#[derive(Serialize)]
struct Judged {
    node: String,
    verdict: Verdict,
    finding: String,
    checks: Vec<Cited>,
    #[serde(skip)]
    at: NodeAt,
}

#[derive(Serialize)]
struct Cited {
    check: &'static str,
    verdict: Verdict,
    summary: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    cite: Option<String>,
}

struct Checker<'a> {
    cx: &'a Context,
    sides: Sides,
    graph: &'a Graph,
}

impl Checker<'_> {
    fn session(&self, check: &'static str, pair: &Pair) -> Result<Session<'_>> {
        Session::new(self.cx, check, self.sides.labels_of(pair), None)
    }

    /// Stores a check as its own tool would.
    async fn keep<T: Serialize>(&self, session: Session<'_>, pair: &Pair, attempt: Attempt<T>) -> Result<Cited> {
        let (check, concluded) = (session.check, session.conclude(attempt));
        let id = ResultId::derived(&[self.cx.journal.request_id(&format!("{check} {}", pair.name)).as_bytes()]);
        let (outcome, verdict, summary) = match concluded {
            Ok(done) => (
                Outcome::complete(&done)?,
                done.verdict,
                format!("{} {}", done.summary, done.not_checked).trim_end().to_owned(),
            ),
            Err(error) => (Outcome::Failed(error.clone()), Verdict::NotChecked, error.message),
        };
        let is_stored = self.cx.in_time(async { self.cx.store()?.finish(&id, check, &outcome).await }).await.is_ok();
        Ok(Cited { check, verdict, summary, cite: (is_stored && verdict != Verdict::NotChecked).then(|| id.cite()) })
    }

    async fn pair(&self, at: NodeAt) -> Result<Pair> {
        self.sides.pair_of(self.cx, &self.graph.nodes[at].name, Some(&self.graph.nodes[at])).await
    }

    fn judged(&self, at: NodeAt, outcome: Result<(Verdict, String, Vec<Cited>)>) -> Judged {
        let (verdict, finding, checks) =
            outcome.unwrap_or_else(|error| (Verdict::NotChecked, error.message, Vec::new()));
        Judged { node: self.graph.nodes[at].label(), verdict, finding, checks, at }
    }

    async fn input(&self, at: NodeAt) -> Result<(Verdict, String, Vec<Cited>)> {
        let pair = self.pair(at).await?;
        if pair.is_one_table() {
            return Ok((
                Verdict::Same,
                "Both sides read this one table, though perhaps at different times.".to_owned(),
                Vec::new(),
            ));
        }
        let session = self.session("profile_diff", &pair)?;
        let attempt = profile::compare(&session, &pair, &[]).await;
        let cited = self.keep(session, &pair, attempt).await?;
        Ok((cited.verdict, cited.summary.clone(), vec![cited]))
    }

    async fn node(&self, at: NodeAt) -> Result<(Verdict, String, Vec<Cited>)> {
        let pair = self.pair(at).await?;
        if let Err(why) = pair.tables() {
            return Ok((Verdict::NotChecked, why, Vec::new()));
        }
        let (pairs, window) = (std::slice::from_ref(&pair), Window::new(None, Some(ROWS_KEPT)));
        let of_schema = self.session("schema_diff", &pair)?;
        let [of_count, of_values, of_whole_rows] =
            ["row_count_diff", "value_diff", "query_diff"].map(|check| of_schema.followed_by(check));
        let (schemas, counts) = tokio::join!(schema::compare(&of_schema, pairs), row_count::compare(&of_count, pairs));
        let is_empty = counts.as_ref().is_ok_and(|counts| counts.figures.are_all_zero());
        let mut checks = vec![self.keep(of_schema, &pair, schemas).await?, self.keep(of_count, &pair, counts).await?];
        if let Some(unchecked) = checks
            .iter()
            .find(|cited| cited.verdict == Verdict::NotChecked)
            .filter(|_| checks.iter().all(|cited| cited.verdict != Verdict::Different))
        {
            return Ok((Verdict::NotChecked, unchecked.summary.clone(), checks));
        }
        if is_empty && checks[0].verdict == Verdict::Same {
            return Ok((
                Verdict::NotChecked,
                "It is empty on both sides, which shows nothing of the change.".to_owned(),
                checks,
            ));
        }
        let (key, mut of_rows) = (self.sides.business_key(self.cx, &pair).await?, None);
        if !key.is_empty() {
            let attempt =
                values::compare(&of_values, &pair, &values::Options { key: &key, columns: &[], exclude: &[], window })
                    .await;
            let has_failed = matches!(attempt, Err(crate::checks::Stop::Failed(_)));
            match self.keep(of_values, &pair, attempt).await? {
                cited if has_failed => checks.push(cited),
                cited => of_rows = Some(cited).filter(|cited| cited.verdict != Verdict::NotChecked),
            }
        }
        checks.push(match of_rows {
            Some(cited) => cited,
            // With no key, or one that repeats, whole rows can still be compared.
            None => {
                let attempt = rows::compare(&of_whole_rows, &pair, window).await;
                self.keep(of_whole_rows, &pair, attempt).await?
            }
        });
        let weightiest = checks.iter().max_by_key(|cited| cited.verdict).unwrap_or(&checks[0]);
        Ok((weightiest.verdict, weightiest.summary.clone(), checks))
    }
}

fn edited(changes: &[Changed]) -> impl Iterator<Item = (NodeAt, &Changed)> {
    changes.iter().filter(|changed| changed.affects_data).filter_map(|changed| Some((changed.at[1]?, changed)))
}

pub async fn validate(cx: &Context, difference: Difference, max_nodes: usize) -> Result<Validation> {
    let Difference { base, current, nodes: changed, broken_references, mut not_checked, unselected, sides, .. } =
        difference;
    if sides.iter().any(|(scope, _)| matches!(scope, Scope::Git(..))) {
        return Err(ErrorKind::BadInput
            .because("A git ref has no data. Give environments or workspaces, or use compare_nodes."));
    }
    cx.settings.snowflake()?;
    let (scope, graph) = (&sides[1].0, &*sides[1].1);
    let graphs = [&*sides[0].1, graph];
    let order: Vec<NodeAt> = edited(&changed).map(|(at, _)| at).chain(below(graphs, &changed)).collect();
    // A change that is not selected can still leave a selected node unbuilt.
    let mut affected: HashMap<NodeAt, Option<&Changed>> =
        order.iter().copied().chain(below(graphs, &unselected)).map(|at| (at, None)).collect();
    affected.extend(edited(&changed).chain(edited(&unselected)).map(|(at, changed)| (at, Some(changed))));
    for gone in changed.iter().filter(|changed| changed.change == Kind::Removed) {
        not_checked.add(&gone.node, "It was removed, so there is nothing to compare it with.");
    }

    cx.progress("Finding which nodes have been rebuilt");
    let rebuilt = if order.is_empty() {
        HashMap::new()
    } else {
        rebuilt::of_all(cx, scope, graph, &affected, &broken_references).await
    };
    let (mut chosen, mut left) = (Vec::new(), Vec::new());
    for at in order {
        match &rebuilt[&at] {
            _ if affected[&at].is_some_and(|changed| changed.change == Kind::Added) => {
                left.push((at, "It is new, so there is nothing to compare it with.".to_owned()))
            }
            Err(why) => left.push((at, format!("It is not shown to be rebuilt in {scope} since the change. {why}"))),
            Ok(_) if chosen.len() == max_nodes => {
                left.push((at, format!("It is past the budget of {}. Raise max_nodes.", counted(max_nodes, "node"))))
            }
            Ok(_) => chosen.push(at),
        }
    }

    let checker = &Checker { cx, sides: Sides::of_graphs(sides.clone()), graph };
    let (mut inputs, mut seen): (Vec<NodeAt>, HashSet<_>) =
        (chosen.iter().flat_map(|at| graph.parents(*at)).copied().collect(), HashSet::new());
    inputs.extend(graph.above(&chosen).into_iter().filter(|at| graph.nodes[*at].is_source()));
    inputs.retain(|at| !affected.contains_key(at) && seen.insert(*at));
    let uncompared = inputs.split_off(inputs.len().min(INPUTS_COMPARED));
    // A check that is slow leaves time for the others, and for the answer.
    let checking: Vec<_> =
        inputs.iter().map(|at| async move { checker.judged(*at, cx.within(0.2, checker.input(*at)).await) }).collect();
    let sources: Vec<Judged> = stream::iter(checking).buffered(AT_ONCE).collect().await;
    let checking: Vec<_> =
        chosen.iter().map(|at| async move { checker.judged(*at, cx.within(0.4, checker.node(*at)).await) }).collect();
    let mut nodes: Vec<Judged> = stream::iter(checking).buffered(AT_ONCE).collect().await;

    for node in nodes.iter_mut().filter(|node| node.verdict == Verdict::Different) {
        let above: HashSet<_> = graph.above(&[node.at]).into_iter().collect();
        let unlike: Vec<_> = sources
            .iter()
            .filter(|source| source.verdict == Verdict::Different && above.contains(&source.at))
            .map(|source| &source.node)
            .collect();
        if !unlike.is_empty() {
            node.finding += &format!(" Different inputs could explain this: {}.", some_of(unlike, 3));
        }
    }
    nodes.extend(left.into_iter().map(|(at, why)| checker.judged(at, Ok((Verdict::NotChecked, why, Vec::new())))));
    nodes.sort_by_key(|node| std::cmp::Reverse(node.verdict));
    let with = |all: &[Judged], verdict| {
        all.iter().filter(|judged| judged.verdict == verdict).map(|judged| judged.node.clone()).collect::<Vec<_>>()
    };
    let unchecked = with(&nodes, Verdict::NotChecked);
    nodes
        .iter()
        .filter(|node| node.verdict == Verdict::NotChecked)
        .take(10)
        .for_each(|node| not_checked.add(&node.node, &node.finding));
    for node in nodes.iter().filter(|node| node.verdict == Verdict::Different) {
        for cited in node.checks.iter().filter(|cited| cited.verdict == Verdict::NotChecked) {
            not_checked.add(format!("{} of {}", cited.check, node.node), &cited.summary);
        }
    }
    if unchecked.len() > 10 {
        not_checked.add(counted(unchecked.len() - 10, "more node"), "Each has its reason in `nodes`.");
    }
    if changed.iter().all(|changed| !changed.affects_data) {
        not_checked.add(
            "The data",
            "No definition differs in a way that changes data. To compare tables all the same, use value_diff.",
        );
    }
    let verdict = Verdict::of(
        !with(&nodes, Verdict::Different).is_empty(),
        not_checked.is_empty() && broken_references.is_empty(),
    );
    let unknown: Vec<_> = with(&sources, Verdict::NotChecked)
        .into_iter()
        .chain(uncompared.iter().map(|at| graph.nodes[*at].label()))
        .collect();
    if !unknown.is_empty() && verdict != Verdict::Same {
        not_checked.add(format!("The inputs {}", some_of(unknown, 5)), "They could not be compared, and may differ.");
    }

    let lists = [
        ("Data differs in", with(&nodes, Verdict::Different)),
        ("It is the same in", with(&nodes, Verdict::Same)),
        ("Nothing is known of", unchecked),
        ("Different inputs could explain a difference:", with(&sources, Verdict::Different)),
        (
            "References are newly broken in",
            broken_references.chunk_by(|a, b| a.node == b.node).map(|same| same[0].node.clone()).collect(),
        ),
    ];
    let told: String = lists
        .into_iter()
        .filter(|(_, names)| !names.is_empty())
        .map(|(words, names)| format!(" {words} {}.", some_of(names, 5)))
        .collect();
    let told = told + if unselected.is_empty() { "" } else { " The selection leaves out other changes." };
    let summary = format!(
        "{}. {} changed between {base} and {current}.{told}",
        verdict.word(),
        counted(changed.len(), "definition")
    );
    Ok(Validation { summary, verdict, base, current, nodes, sources, broken_references, not_checked })
}

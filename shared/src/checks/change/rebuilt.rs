//! Whether a node's table was built from its present definition. Coalesce does not tell when a node was
//! edited, so it takes a build after the last deploy, or a build whose SQL holds the edit.

use std::collections::{HashMap, HashSet};

use super::{Broken, Changed, definition::Edit};
use crate::{
    coalesce::{Id, Node, Run, RunFilter},
    context::Context,
    error::{Error, ErrorKind, Result},
    lineage::{Graph, NodeAt},
    names::Named,
    runs::{Digest, RunSearch, Scrubber, outcome::State},
    scope::Scope,
    text::{counted, one_line},
};

const RUNS_READ: usize = 30;

/// The run since which the table has reflected the change, or why that is not shown.
pub type Rebuilt = Result<u64, String>;

struct History<'a> {
    edited: Vec<&'a Id>,
    /// Newest first, with none missing in between.
    builds: Vec<Digest>,
    /// The environment's last deploy, if it completed.
    deploy: Option<u64>,
    scrubber: Scrubber,
}

impl<'a> History<'a> {
    async fn read(cx: &Context, scope: &Scope, edited: &[&'a Node]) -> Result<Self> {
        let id = match scope {
            Scope::Environment(environment) => environment.id.clone(),
            Scope::Workspace(workspace) => workspace.id.clone(),
            Scope::Git(..) => return Err(Error::internal("a git project has no runs")),
        };
        let refreshes = RunFilter { environment: Some(id), run_type: Some("refresh"), ..RunFilter::default() };
        let deploys = RunFilter { run_type: Some("deploy"), ..refreshes.clone() };
        let mut search = RunSearch::new(cx, refreshes, None, RUNS_READ);
        let (runs, deploy) = tokio::try_join!(search.next(), cx.coalesce.newest_run(&deploys))?;
        if !search.flaws().is_empty() {
            return Err(ErrorKind::BadReply.because(format!("Could not read {}.", search.flaws())));
        }
        let runs: Vec<&Run> = runs.iter().flatten().filter(|run| run.is_finished()).collect();
        let (ids, scrubber): (Vec<_>, _) =
            (edited.iter().map(|node| &node.id).collect(), Scrubber::new(scope.default_parameters()));
        let (mut builds, unread) = Digest::of_each(cx, &runs, &ids, Some(&scrubber), 0.3).await;
        if let Some((run, error)) = unread.into_iter().max_by_key(|(run, _)| run.id) {
            builds.retain(|build| build.run.id > run.id);
            if builds.is_empty() {
                return Err(error);
            }
        }
        let deploy = deploy.filter(|deploy| deploy.completed() && matches!(scope, Scope::Environment(_)));
        Ok(Self { edited: ids, builds, deploy: deploy.map(|deploy| deploy.id), scrubber })
    }

    /// `changed` is none for a node that is only below a change.
    async fn of(&self, cx: &Context, node: &Node, changed: Option<&Changed>) -> Rebuilt {
        // These have no load: deploying them is building them.
        match (changed, self.deploy) {
            (None, _) if node.is_view() => return Ok(0),
            (Some(_), Some(deploy)) if node.is_view() || node.is_source() => return Ok(deploy),
            _ if node.is_source() => {
                return Err("It is a source, and no deploy shows when its edit took effect.".to_owned());
            }
            _ => {}
        }
        if node.is_dynamic_table() {
            return changed.and(self.deploy).ok_or_else(|| {
                "It is a dynamic table, and is not shown to have refreshed since the change.".to_owned()
            });
        }
        let last = self
            .builds
            .iter()
            .find_map(|build| Some((build, build.nodes.get(&node.id).filter(|ended| ended.state != State::Skipped)?)));
        let (build, run) = match last {
            Some((build, ended)) if ended.state == State::Succeeded => (build, build.run.id),
            Some((build, _)) => return Err(format!("Its last build, in run {}, did not succeed.", build.run.id)),
            None => {
                return Err(format!(
                    "It was not built in the last {} that Coalesce lists.",
                    counted(self.builds.len(), "run")
                ));
            }
        };
        let Some(changed) = changed.filter(|_| self.deploy.is_none_or(|deploy| deploy > run)) else { return Ok(run) };
        let sql = build.sql(cx, &node.id, &self.edited, &self.scrubber).await.map_err(|error| error.message)?;
        let sql = one_line(&sql.into_iter().map(|(_, sql)| sql + ";").collect::<String>());
        match !changed.edits.is_empty()
            && changed.edits.iter().filter(|edit| edit.affects_data()).all(|edit| shows(&sql, node, edit))
        {
            true => Ok(run),
            false => Err(format!("Its last build, in run {run}, is not shown to hold the edit.")),
        }
    }
}

/// Whether `sql` has `text`, with anything in place of each `{{ }}`, straight after and before the given words.
fn holds(sql: &str, after: &[&str], text: &str, before: &[&str]) -> bool {
    let text = one_line(text);
    let pieces: Vec<&str> =
        text.split("{{").map(|piece| piece.split_once("}}").map_or(piece, |(_, rest)| rest).trim()).collect();
    let fits = |(at, first): (usize, &str)| {
        let rest = pieces[1..].iter().try_fold(&sql[at + first.len()..], |rest, piece| {
            // A tag stands for one name or value.
            let rest = rest.trim_start();
            let word = rest.find([' ', ';']).unwrap_or(rest.len());
            (0..=word).rev().find_map(|end| rest.get(end..)?.trim_start().strip_prefix(piece))
        });
        after.iter().any(|word| sql[..at].trim_end().ends_with(word))
            && rest.is_some_and(|rest| before.iter().any(|word| rest.trim_start().starts_with(word)))
    };
    !pieces[0].is_empty() && sql.match_indices(pieces[0]).any(fits)
}

fn shows(sql: &str, node: &Node, edit: &Edit) -> bool {
    let column = edit.column.as_deref().unwrap_or_default();
    let alias = format!("AS \"{column}\"");
    let computes = |transform: &str| holds(sql, &[",", "SELECT", "DISTINCT"], transform, &[&alias]);
    let own = node
        .columns
        .iter()
        .filter(|own| own.name == column)
        .flat_map(|own| &own.sources)
        .map(|source| source.transform.trim());
    match (edit.what.as_str(), &edit.texts) {
        ("transform", [old, new]) => computes(new) && !computes(old),
        ("join", [old, new]) => {
            holds(sql, &[""], new, &[";", ")", "UNION"]) && !holds(sql, &[""], old, &[";", ")", "UNION"])
        }
        ("column_added" | "column_name", _) => {
            sql.contains(&alias) && own.filter(|transform| !transform.is_empty()).all(computes)
        }
        ("column_removed", _) => !sql.contains(&alias) && sql.contains("AS \""),
        _ => false,
    }
}

/// For each of `affected`. A table counts only if it was built no earlier than each affected node above it.
pub async fn of_all(
    cx: &Context,
    scope: &Scope,
    graph: &Graph,
    affected: &HashMap<NodeAt, Option<&Changed>>,
    broken: &[Broken],
) -> HashMap<NodeAt, Rebuilt> {
    let edited: Vec<_> =
        affected.iter().filter(|(_, changed)| changed.is_some()).map(|(at, _)| &graph.nodes[*at]).collect();
    let history = match History::read(cx, scope, &edited).await {
        Ok(history) => history,
        Err(error) => {
            return affected.keys().map(|at| (*at, Err(format!("Its runs could not be read: {error}")))).collect();
        }
    };
    let broken: HashSet<&String> = broken.iter().map(|broken| &broken.node).collect();
    let (all, mut known) = (Vec::from_iter(affected.keys().copied()), HashMap::<NodeAt, Rebuilt>::new());
    for at in graph.inputs_first(&all) {
        let node = &graph.nodes[at];
        let mut above =
            graph.parents(at).iter().filter_map(|parent| Some((graph.nodes[*parent].label(), known.get(parent)?)));
        let own = match broken.contains(&node.label()) {
            true => Err("It has a broken reference, so it cannot be built.".to_owned()),
            false => history.of(cx, node, affected[&at]).await,
        };
        let rebuilt = own.and_then(|own| {
            above.try_fold(own, |own, (parent, rebuilt)| match rebuilt {
                Ok(run) if node.is_view() || *run <= own => Ok(own.max(*run)),
                Ok(_) => Err(format!("It was last built before {parent}, above it.")),
                Err(_) => Err(format!("{parent}, above it, is not shown to be rebuilt.")),
            })
        });
        known.insert(at, rebuilt);
    }
    for at in all {
        known.entry(at).or_insert_with(|| Err("It is in, or below, a cycle of nodes.".to_owned()));
    }
    known
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_very_text_counts_as_built() {
        let sql =
            r#"INSERT INTO T SELECT A * 10 AS "X", B + 1 AS "Y" FROM "D"."S"."SRC" "SRC" WHERE A > 10 AND B = 2;"#;
        for (transform, is_held) in
            [("A * 10", true), ("A  *\n10", true), ("A * 1", false), ("10", false), ("B + 1", false)]
        {
            assert_eq!(holds(sql, &[",", "SELECT"], transform, &["AS \"X\""]), is_held, "{transform}");
        }
        for (filter, is_held) in
            [("WHERE A > 10 AND B = 2", true), ("WHERE A > 10", false), ("WHERE B = 2", false), ("", false)]
        {
            assert_eq!(
                holds(sql, &[""], &format!("FROM {{{{ ref('L', 'SRC') }}}} \"SRC\"\n{filter}"), &[";"]),
                is_held,
                "{filter}"
            );
        }
    }
}

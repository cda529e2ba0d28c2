use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Tool;
use crate::{
    coalesce::Node,
    config::Toolset,
    context::Context,
    error::{Gaps, Result},
    names::{self, Named},
    scope::{Scope, ScopeName},
    text::{around, counted, one_line, some_of},
};

const DEFAULT_LIMIT: usize = 25;

pub struct SearchNodes;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Args {
    /// Text to find, in any case. In names, * stands for anything; * alone lists every node.
    query: String,
    /// Where to look. "name" alone is quickest on a large project.
    #[serde(default, rename = "in")]
    within: Within,
    /// Name or id. Default: the server's.
    environment: Option<String>,
    /// Search this workspace instead.
    workspace: Option<String>,
    /// Search the project in git instead.
    #[serde(default)]
    git: bool,
    /// Default 25.
    #[schemars(range(min = 1))]
    limit: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Within {
    #[default]
    Any,
    Name,
    Column,
    Sql,
}

/// Best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum Matched {
    Name,
    Column,
    Sql,
    Description,
}

#[derive(Serialize)]
struct Hit {
    node: String,
    location: String,
    #[serde(rename = "type")]
    node_type: String,
    matched: Matched,
    #[serde(skip_serializing_if = "Option::is_none")]
    found: Option<String>,
}

#[derive(Serialize)]
pub struct Found {
    summary: String,
    #[serde(flatten)]
    scope: ScopeName,
    count: usize,
    nodes: Vec<Hit>,
    not_checked: Gaps,
}

struct Pattern {
    text: String,
    /// Without quotes, for names.
    bare: String,
}

impl Pattern {
    fn new(query: &str) -> Self {
        let text = one_line(query).to_lowercase();
        Self { bare: text.replace('"', ""), text }
    }

    /// Anywhere in the name, or as a whole if there is a wildcard.
    fn in_name(&self, name: &str) -> bool {
        if self.bare.contains(['*', '%']) {
            names::glob(&self.bare, name)
        } else {
            name.to_lowercase().contains(&self.bare)
        }
    }

    /// Line breaks and the quotes around names make no difference.
    fn in_text(&self, text: &str) -> Option<String> {
        let folded = text.to_lowercase();
        self.bare.split([' ', '.']).all(|word| folded.contains(word)).then_some(())?;
        let line = one_line(text);
        let at =
            line.to_lowercase().find(&self.text).or_else(|| line.to_lowercase().replace('"', "").find(&self.bare))?;
        Some(around(&line, at, 120))
    }

    fn test(&self, node: &Node, within: Within) -> Option<(Matched, Option<String>)> {
        let looks_in = |place| within == Within::Any || within == place;
        if looks_in(Within::Name)
            && (self.in_name(&node.name)
                || (self.bare.contains('.') && self.in_name(&node.label()))
                || *node.id == self.text)
        {
            return Some((Matched::Name, None));
        }
        let node = (within != Within::Name).then(|| node.in_passing())?;
        let names = node.columns.iter().map(|column| &column.name);
        let columns: Vec<_> = names.filter(|name| looks_in(Within::Column) && self.in_name(name)).collect();
        if !columns.is_empty() {
            return Some((Matched::Column, Some(some_of(columns, 5))));
        }
        let in_sql = || node.sql_texts().find_map(|(place, sql)| Some(format!("{place}: {}", self.in_text(sql)?)));
        let sql = looks_in(Within::Sql).then(in_sql).flatten().map(|found| (Matched::Sql, Some(found)));
        sql.or_else(|| {
            (within == Within::Any)
                .then(|| self.in_text(&node.description))
                .flatten()
                .map(|found| (Matched::Description, Some(found)))
        })
    }
}

impl Tool for SearchNodes {
    const NAME: &'static str = "search_nodes";
    const TITLE: &'static str = "Search nodes";
    const DESCRIPTION: &'static str = "Find Coalesce nodes by name, column name or SQL text (transforms, joins, overrides, pre- and post-SQL, \
        tests), in an environment, a workspace or the project in git.";
    const TOOLSET: Toolset = Toolset::Nodes;
    type Args = Args;
    type Output = Found;

    async fn call(cx: &Context, args: Args) -> Result<Found> {
        let scope = Scope::resolve(cx, args.environment.as_deref(), args.workspace.as_deref(), args.git).await?;
        cx.progress(format!("Reading the nodes of {scope}"));
        let graph = if args.within == Within::Name { scope.directory(cx).await? } else { scope.graph(cx).await? };
        let pattern = Pattern::new(&args.query);
        let mut hits: Vec<_> =
            graph.nodes.iter().filter_map(|node| Some((node, pattern.test(node, args.within)?))).collect();
        hits.sort_by_key(|(node, (matched, _))| {
            (*matched, !node.name.eq_ignore_ascii_case(&pattern.bare), &node.name, &node.location)
        });
        let (count, limit) = (hits.len(), args.limit.unwrap_or(DEFAULT_LIMIT));
        let rest = if count > limit {
            format!(" The first {limit} are shown; raise `limit` for more.")
        } else {
            String::new()
        };
        let describe = |(node, (matched, found)): (&Node, _)| Hit {
            node: node.name.clone(),
            location: node.location.clone(),
            node_type: node.node_type.clone(),
            matched,
            found,
        };
        Ok(Found {
            summary: format!("{count} of the {} read from {scope} match.{rest}", counted(graph.nodes.len(), "node")),
            scope: scope.name(),
            count,
            nodes: hits.into_iter().take(limit).map(describe).collect(),
            not_checked: graph.gaps.clone(),
        })
    }
}

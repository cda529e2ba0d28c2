//! The two places that a check compares, and which of their tables go together.

use std::{collections::HashSet, sync::Arc};

use futures::future::try_join_all;

use super::answer::{cause_of, classed};
use crate::{
    causes::Cause,
    coalesce::{Job, Node},
    context::Context,
    error::{ErrorKind, Result},
    lineage::{Graph, jobs::picked_by},
    names::{self, Named, glob},
    scope::Scope,
    snowflake::catalog::Match,
    sql::{
        name::{self, TableName},
        template::Reference,
    },
    text::clip,
};

const MAX_TABLES: usize = 1000;

enum Side {
    Nodes(Box<Scope>, Arc<Graph>),
    /// As typed, with the tables that the reader's role sees in it.
    Schema(String, Vec<TableName>),
}

pub struct Sides([Side; 2]);

/// One table on each side, or why a side has none.
pub struct Pair {
    pub name: String,
    tables: [Result<TableName, String>; 2],
}

impl Named for TableName {
    fn name(&self) -> &str {
        &self.name
    }
}

impl Pair {
    /// Or why they cannot be compared.
    pub fn tables(&self) -> Result<[&TableName; 2], String> {
        match &self.tables {
            [Ok(base), Ok(current)] if base == current => {
                Err(format!("Both sides are one table, {}, so there is nothing to compare.", base.readable()))
            }
            [Ok(base), Ok(current)] => Ok([base, current]),
            [Err(why), _] | [_, Err(why)] => Err(why.clone()),
        }
    }

    pub fn is_one_table(&self) -> bool {
        matches!(&self.tables, [Ok(base), Ok(current)] if base == current)
    }
}

impl Side {
    async fn resolve(cx: &Context, text: &str, in_full: bool) -> Result<Self> {
        let is_name = |part: &str| part.starts_with(|c: char| c == '"' || c == '_' || c.is_alphabetic());
        let (database, schema) = match name::split(text)[..] {
            [database, schema] if is_name(database) && is_name(schema) && !Scope::is_prefixed(text) => {
                (name::stored(database), name::stored(schema))
            }
            _ => {
                let scope = Scope::named(cx, text).await?;
                let graph = if in_full { scope.graph(cx).await? } else { scope.directory(cx).await? };
                return Ok(Self::Nodes(Box::new(scope), graph));
            }
        };
        let mut tables = match cx.snowflake.tables(&database, &Match::Name(schema.clone()), &Match::Any).await {
            Ok((tables, false)) => tables,
            Ok(_) => {
                return Err(ErrorKind::TooLarge.because(format!("{text} has too many tables to list. Use query_diff.")));
            }
            Err(error) if cause_of(&error) == Some(Cause::ObjectNotFound) => Vec::new(),
            Err(error) => return Err(classed(error)),
        };
        if tables.iter().any(|table| table.name.schema == schema) {
            tables.retain(|table| table.name.schema == schema);
        }
        Ok(Self::Schema(clip(text, 600), tables.into_iter().map(|table| table.name).collect()))
    }

    fn label(&self) -> String {
        match self {
            Self::Nodes(scope, _) => scope.to_string(),
            Self::Schema(typed, _) => typed.clone(),
        }
    }

    /// The node or table that `wanted` means, or that stands for the other side's node.
    async fn table(&self, cx: &Context, wanted: &str, twin: Option<&Node>) -> Result<TableName> {
        match self {
            Self::Nodes(scope, graph) => {
                let node = match twin {
                    Some(twin) => graph
                        .twin_of(twin)
                        .map(|at| &graph.nodes[at])
                        .ok_or_else(|| ErrorKind::NotFound.because(format!("{scope} has no node {}.", twin.label())))?,
                    None => graph.pick(wanted, scope)?,
                };
                scope.table_of(cx, node).await
            }
            Self::Schema(typed, tables) => {
                let last = name::split(wanted).pop().filter(|_| names::matches(wanted, tables).is_empty());
                let wanted = twin.map_or(last.unwrap_or(wanted), |twin| twin.table.as_ref().unwrap_or(&twin.name));
                if names::matches(wanted, tables).is_empty() {
                    let why = format!(
                        "{typed} has no table {}, or the reader's role cannot see it. describe_table finds tables.",
                        clip(wanted, 200)
                    );
                    return Err(ErrorKind::NotFound.because(why));
                }
                names::pick(&format!("table in {typed}"), wanted, tables).cloned()
            }
        }
    }

    fn node(&self, wanted: &str) -> Option<&Node> {
        if let Self::Nodes(scope, graph) = self { graph.pick(wanted, scope).ok() } else { None }
    }
}

impl Sides {
    /// A selector can follow edges, and so needs the nodes `in_full`.
    pub async fn resolve(cx: &Context, base: &str, current: &str, in_full: bool) -> Result<Self> {
        let (base, current) = tokio::try_join!(Side::resolve(cx, base, in_full), Side::resolve(cx, current, in_full))?;
        Ok(Self([base, current]))
    }

    pub fn of_graphs(sides: [(Scope, Arc<Graph>); 2]) -> Self {
        Self(sides.map(|(scope, graph)| Side::Nodes(Box::new(scope), graph)))
    }

    /// The sides, and the one table that most checks are about.
    pub async fn with_table(cx: &Context, base: &str, current: &str, table: &str) -> Result<(Self, Pair)> {
        let sides = Self::resolve(cx, base, current, false).await?;
        let pair = sides.pair(cx, table).await?;
        Ok((sides, pair))
    }

    pub fn labels(&self) -> [String; 2] {
        self.0.each_ref().map(Side::label)
    }

    /// The tables themselves, where they are known.
    pub fn labels_of(&self, pair: &Pair) -> [String; 2] {
        [0, 1].map(|at| pair.tables[at].as_ref().map_or_else(|_| self.0[at].label(), TableName::readable))
    }

    pub async fn pair(&self, cx: &Context, wanted: &str) -> Result<Pair> {
        let node = self.0.iter().rev().find_map(|side| side.node(wanted));
        if let ([.., schema, _], None, [Side::Schema(base, _), Side::Schema(current, _)]) =
            (&name::split(wanted)[..], node, &self.0)
            && [base, current]
                .iter()
                .all(|typed| name::split(typed).pop().map(name::stored) != Some(name::stored(schema)))
        {
            return Err(ErrorKind::BadInput.because("`table` is in neither base nor current. Give its name alone."));
        }
        let pair = self.pair_of(cx, wanted, node).await?;
        match (&pair.tables, node, &self.0) {
            // Among nodes it is a slip of the caller's. In two schemas it may be a missing grant.
            ([Err(_), Err(why)], None, [Side::Nodes(..), Side::Nodes(..)]) => Err(ErrorKind::NotFound.because(why)),
            _ => Ok(pair),
        }
    }

    pub async fn pair_of(&self, cx: &Context, wanted: &str, node: Option<&Node>) -> Result<Pair> {
        let [base, current] = self.0.each_ref().map(|side| async move {
            match side.table(cx, wanted, node).await {
                Err(error) if error.kind == ErrorKind::NotFound => Ok(Err(error.message)),
                found => found.map(Ok),
            }
        });
        let (base, current) = tokio::try_join!(base, current)?;
        Ok(Pair { name: node.map_or_else(|| wanted.to_owned(), Named::label), tables: [base, current] })
    }

    /// What either side has that `select` picks: a node selector, or a pattern for names.
    pub async fn pairs(&self, cx: &Context, select: &str) -> Result<Vec<Pair>> {
        let (mut nodes, mut tables): (Vec<&Node>, Vec<&str>) = (Vec::new(), Vec::new());
        let has_nodes = self.0.iter().any(|side| matches!(side, Side::Nodes(..)));
        for side in self.0.iter().rev() {
            match side {
                Side::Nodes(_, graph) if !graph.gaps.is_empty() => {
                    return Err(ErrorKind::BadReply
                        .because(format!("Not all nodes could be read: {}. Name one `table`.", graph.gaps)));
                }
                Side::Nodes(_, graph) => {
                    let known: HashSet<_> = nodes.iter().filter_map(|node| graph.twin_of(node)).collect();
                    nodes.extend(
                        selected(graph, select)?
                            .into_iter()
                            .filter(|at| !known.contains(at))
                            .map(|at| &graph.nodes[at]),
                    );
                }
                Side::Schema(..) if has_nodes && select.contains('{') => {}
                Side::Schema(..) if select.contains('{') => {
                    return Err(ErrorKind::BadInput
                        .because("Two schemas have no nodes to select. Give `select` a pattern, such as FCT_*."));
                }
                Side::Schema(_, all) => {
                    tables.extend(all.iter().map(|table| &*table.name).filter(|name| fits(select, name)))
                }
            }
        }
        // A table that no node stands for is listed too, or dropping its node would pass for no change.
        let of_nodes = nodes.iter().flat_map(|node| node.table.iter().chain([&node.name]));
        let of_nodes: HashSet<_> = of_nodes.map(|name| name.to_uppercase()).collect();
        tables.retain(|name| !of_nodes.contains(&name.to_uppercase()));
        tables.sort_unstable();
        tables.dedup();
        if nodes.len() + tables.len() > MAX_TABLES {
            return Err(
                ErrorKind::TooLarge.because(format!("One check covers {MAX_TABLES} tables at most. Narrow `select`."))
            );
        }
        let wanted =
            nodes.into_iter().map(|node| (&*node.name, Some(node))).chain(tables.into_iter().map(|name| (name, None)));
        try_join_all(wanted.map(|(name, node)| self.pair_of(cx, name, node)).collect::<Vec<_>>()).await
    }

    /// The sides and tables of a check that takes one `table` or a selection.
    pub async fn with_tables(
        cx: &Context,
        base: &str,
        current: &str,
        table: Option<&str>,
        select: Option<&str>,
    ) -> Result<(Self, Vec<Pair>)> {
        match (table, select) {
            (Some(table), None) => {
                Self::with_table(cx, base, current, table).await.map(|(sides, pair)| (sides, vec![pair]))
            }
            (None, Some(select)) => {
                let sides = Self::resolve(cx, base, current, select.contains('{')).await?;
                let pairs = sides.pairs(cx, select).await?;
                Ok((sides, pairs))
            }
            _ => Err(ErrorKind::BadInput
                .because("Give either `table`, or `select`: a node selector, or a pattern such as FCT_* or *.")),
        }
    }

    /// The business key of a table's node, as the current side has it if it has one.
    pub async fn business_key(&self, cx: &Context, pair: &Pair) -> Result<Vec<String>> {
        for side in self.0.iter().rev() {
            let (Side::Nodes(scope, graph), Some(node)) = (side, side.node(&pair.name)) else { continue };
            let full = scope.ancestry(cx, graph.clone(), &[&node.id], 0).await?;
            let columns = full.with_id(&node.id).into_iter().flat_map(|at| &full.nodes[at].columns);
            let key: Vec<_> = columns.filter(|column| column.is_key).map(|column| column.name.clone()).collect();
            if !key.is_empty() {
                return Ok(key);
            }
        }
        Ok(Vec::new())
    }

    /// What a `ref()` means on side `at`.
    pub(super) async fn referred_to(&self, cx: &Context, at: usize, reference: Reference<'_>) -> Result<TableName> {
        match (&self.0[at], reference) {
            (Side::Nodes(scope, graph), _) => scope.table_of(cx, graph.referred_to(reference, scope)?).await,
            (side, Reference::Node { name, .. }) => side.table(cx, name, None).await,
            (_, Reference::This) => {
                Err(ErrorKind::BadInput.because("{{ this }} means nothing here. Use {{ ref('LOCATION', 'NODE') }}."))
            }
        }
    }
}

fn fits(patterns: &str, name: &str) -> bool {
    patterns.split(',').any(|pattern| glob(pattern.trim(), name))
}

/// The nodes that a selector or a pattern picks.
pub fn selected(graph: &Graph, select: &str) -> Result<Vec<usize>> {
    let unusable = |why| ErrorKind::BadInput.because(format!("`select` cannot be used: {why}."));
    crate::sql::selector::check_size(select).map_err(unusable)?;
    let picked = match select.contains('{') {
        true => picked_by(graph, &Job { include: Some(select.to_owned()), ..Job::default() }, &[]).map_err(unusable)?,
        false => graph.nodes.iter().map(|node| fits(select, &node.name) || fits(select, &node.label())).collect(),
    };
    Ok((0..picked.len()).filter(|at| picked[*at]).collect())
}

//! CTEs, subqueries in FROM and overridden SQL as views of their own, called parts. Whatever can follow
//! a view can then follow them too. The part `S` of the node `FCT` is called `FCT[S]`.

use sqlparser::ast::{
    Expr, Ident, Query, Select, SelectItem, SelectItemQualifiedWildcardKind, SetExpr, SetOperator, SetQuantifier,
    TableAlias, TableFactor,
};

use super::{
    Graph, NodeAt,
    render::{UNKNOWN, render, table_of},
};
use crate::{
    coalesce::{Branch, Column, ColumnSource, Id, Node},
    sql::{
        name::{Quoted, TableName},
        node_query::NodeQuery,
        parse,
        tree::{self, stored},
    },
    text::find_ignoring_case,
};

/// No such database exists: a probe must spell a part out.
pub const PARTS_DATABASE: &str = "PLUMBLINE_PARTS";
const MAX_PARTS: usize = 60;

/// The CTEs that can be named, innermost last.
type Ctes = Vec<(String, TableName)>;

impl Graph {
    /// This graph with the parts of `wanted` added, or None if they have none.
    /// Every node keeps its position, but only `wanted` and their parents keep their columns and edges.
    pub fn unfolded(&self, wanted: &[NodeAt]) -> Option<Self> {
        let unfold = |at: &NodeAt| Some((*at, Unfolding::of(self, *at)?));
        let unfolded: Vec<_> = parse::with_room(|| wanted.iter().filter_map(unfold).collect());
        unfolded.first()?;
        let mut nodes = self.only(wanted);
        let mut owners = Vec::new();
        for (at, (node, parts)) in unfolded {
            nodes[at] = node;
            owners.extend(parts.iter().map(|_| at));
            nodes.extend(parts);
        }
        Some(Self::with_parts(nodes, owners))
    }

    /// A copy of the nodes in which all but `wanted` and their parents are bare names.
    fn only(&self, wanted: &[NodeAt]) -> Vec<Node> {
        let mut kept = vec![false; self.nodes.len()];
        wanted.iter().flat_map(|at| self.parents(*at).iter().chain([at])).for_each(|at| kept[*at] = true);
        let bare = |node: &Node| Node {
            id: node.id.clone(),
            name: node.name.clone(),
            location: node.location.clone(),
            node_type: node.node_type.clone(),
            database: node.database.clone(),
            schema: node.schema.clone(),
            table: node.table.clone(),
            ..Node::default()
        };
        self.nodes.iter().zip(kept).map(|(node, kept)| if kept { node.clone() } else { bare(node) }).collect()
    }
}

struct Unfolding<'g> {
    graph: &'g Graph,
    owner: NodeAt,
    named: Vec<NodeAt>,
    parts: Vec<Node>,
}

fn computed(transform: String) -> ColumnSource {
    ColumnSource { transform, references: Vec::new() }
}

/// The query in `CREATE VIEW … AS query`, or in a bare query.
fn query_in(statement: &str) -> Option<Query> {
    let after_as = |(at, _): (usize, &str)| {
        let starts_word = statement[..at].ends_with(|c: char| c.is_whitespace() || "\")'".contains(c));
        let rest = statement.get(at + 2..).filter(|rest| !rest.starts_with(char::is_alphanumeric))?;
        (starts_word && statement.get(at..at + 2)?.eq_ignore_ascii_case("as")).then_some(rest)
    };
    let candidates = std::iter::once(statement).chain(statement.match_indices(['a', 'A']).filter_map(after_as));
    // Only the first AS can open the statement's own query: a later one may be a CTE's.
    candidates.take(2).find_map(|sql| parse::query(sql).ok())
}

/// The SELECTs of a union, and whether it removes repeats.
fn selects(body: SetExpr, found: &mut Vec<Select>) -> Option<bool> {
    match body {
        SetExpr::Select(select) => found.push(*select),
        SetExpr::Query(query) if query.with.is_none() && !is_cut(&query) => return selects(*query.body, found),
        SetExpr::SetOperation { op: SetOperator::Union, set_quantifier, left, right } => {
            let is_distinct_within = selects(*left, found)? | selects(*right, found)?;
            return match set_quantifier {
                SetQuantifier::All if !is_distinct_within => Some(false),
                SetQuantifier::None | SetQuantifier::Distinct => Some(true),
                _ => None,
            };
        }
        _ => return None,
    }
    Some(false)
}

fn is_cut(query: &Query) -> bool {
    query.limit_clause.is_some() || query.fetch.is_some()
}

impl<'g> Unfolding<'g> {
    /// The node as it reads its parts, and the parts. None leaves the node as it is.
    fn of(graph: &'g Graph, owner: NodeAt) -> Option<(Node, Vec<Node>)> {
        let node = &graph.nodes[owner];
        let mut texts = node.branches.iter().map(|branch| &branch.join).chain([&node.cte]);
        if !node.override_sql && !texts.any(|text| find_ignoring_case(text, "select").is_some()) {
            return None;
        }
        let (mut this, mut node) =
            (Self { graph, owner, named: graph.parents(owner).to_vec(), parts: Vec::new() }, node.clone());
        for position in 0..node.branches.len() {
            let branch = &mut node.branches[position];
            if node.override_sql {
                let query = query_in(&this.render(&branch.custom_sql)?)?;
                let table = this.part("SQL", query, &[], &Ctes::new())?;
                let part = this.node_at(&table)?;
                branch.join = format!("FROM {table} OVERRIDDEN");
                branch.dependencies = vec![(part.location.clone(), part.name.clone())];
                for column in &mut node.columns {
                    let made = part.columns.iter().find(|made| made.name.eq_ignore_ascii_case(&column.name));
                    let sql = made.map_or(UNKNOWN.to_owned(), |made| format!("OVERRIDDEN.{}", Quoted(&made.name)));
                    column.sources.truncate(position);
                    column.sources.push(computed(sql));
                }
            } else {
                let sql = format!("{}\nSELECT 1\n{}", this.render(&node.cte)?, this.render(&branch.join)?);
                let mut query = parse::query(&sql).ok().filter(|query| !is_cut(query))?;
                let ctes = this.ctes(&mut query, &Ctes::new())?;
                let SetExpr::Select(select) = *query.body else { return None };
                let Branch { join, dependencies, .. } = this.branch(*select, &ctes)?.0;
                (branch.join, branch.dependencies) = (join, dependencies);
            }
        }
        if node.override_sql {
            node.config.retain(|option, _| !["groupByAll", "selectDistinct"].contains(&option.as_str()));
        }
        (!this.parts.is_empty()).then(|| (Node { override_sql: false, cte: String::new(), ..node }, this.parts))
    }

    fn render(&mut self, text: &str) -> Option<String> {
        render(self.graph, self.owner, text, &mut self.named).ok()
    }

    fn node_at(&self, table: &TableName) -> Option<&Node> {
        self.named.iter().map(|at| &self.graph.nodes[*at]).chain(&self.parts).find(|node| table_of(node) == *table)
    }

    fn ctes(&mut self, query: &mut Query, outer: &Ctes) -> Option<Ctes> {
        let mut ctes = outer.clone();
        for cte in query.with.take().into_iter().flat_map(|with| with.cte_tables) {
            let name = stored(&cte.alias.name);
            if tree::reads(&cte.query, &name) {
                return None;
            }
            let table = self.part(&name, *cte.query, &column_names(&cte.alias), &ctes)?;
            ctes.push((name, table));
        }
        Some(ctes)
    }

    /// `names`, if any, replace the query's own for its columns.
    fn part(&mut self, called: &str, mut query: Query, names: &[String], outer: &Ctes) -> Option<TableName> {
        if is_cut(&query) || self.parts.len() >= MAX_PARTS {
            return None;
        }
        let (ctes, mut found) = (self.ctes(&mut query, outer)?, Vec::new());
        if let SetExpr::Query(inner) = *query.body {
            return self.part(called, *inner, names, &ctes);
        }
        let is_union_distinct = selects(*query.body, &mut found)?;
        let is_distinct = found.first()?.distinct.is_some();
        let mut part = Node { materialization: Some("view".to_owned()), ..Node::default() };
        part.config.insert("selectDistinct".to_owned(), is_distinct.into());
        part.config.insert("insertStrategy".to_owned(), if is_union_distinct { "UNION" } else { "UNION ALL" }.into());
        for select in found {
            if select.top.is_some() || (select.distinct.is_some() != is_distinct && !is_union_distinct) {
                return None;
            }
            let (branch, columns) = self.branch(select, &ctes)?;
            if part.branches.is_empty() {
                let name = |at: usize| names.get(at).unwrap_or(&columns[at].0).clone();
                part.columns.extend((0..columns.len()).map(|at| Column { name: name(at), ..Column::default() }));
            }
            if part.columns.len() != columns.len() {
                return None;
            }
            part.columns.iter_mut().zip(columns).for_each(|(column, (_, sql))| column.sources.push(computed(sql)));
            part.branches.push(branch);
        }
        let owner = &self.graph.nodes[self.owner];
        let mut names = (1..).map(|nth| match nth {
            1 => format!("{}[{called}]", owner.name),
            _ => format!("{}[{called} {nth}]", owner.name),
        });
        part.name = names.find(|name| self.parts.iter().all(|known| known.name != *name))?;
        part.id = Id(format!("{} {}", owner.id.0, part.name));
        (part.location, part.schema, part.database) =
            (owner.location.clone(), owner.location.clone(), PARTS_DATABASE.to_owned());
        let table = table_of(&part);
        self.parts.push(part);
        Some(table)
    }

    /// A SELECT as a branch that reads parts, with the name and SQL of each of its columns.
    fn branch(&mut self, mut select: Select, ctes: &Ctes) -> Option<(Branch, Vec<(String, String)>)> {
        for factor in tree::factors(&mut select) {
            if let TableFactor::Derived { lateral: false, subquery, alias, .. } = factor {
                let called = alias.as_ref().map_or_else(|| Ident::new("SUBQUERY"), |alias| alias.name.clone());
                let names = alias.as_ref().map(column_names).unwrap_or_default();
                let table = self.part(&stored(&called), (**subquery).clone(), &names, ctes)?;
                let SetExpr::Select(reader) = *parse::query(&format!("SELECT 1 FROM {table} {called}")).ok()?.body
                else {
                    return None;
                };
                *factor = reader.from.into_iter().next()?.relation;
            }
        }
        let mut read = Vec::new();
        tree::redirect(&mut select, &mut |name| {
            let cte = tree::bare_name(name).and_then(|name| ctes.iter().rfind(|(known, _)| *known == name));
            read.extend(cte.map(|(_, table)| table.clone()).or_else(|| tree::table_name(name)));
            cte.map(|(_, table)| vec![table.database.clone(), table.schema.clone(), table.name.clone()])
        });
        let items = std::mem::take(&mut select.projection);
        let query = NodeQuery::of(select);
        let mut columns = Vec::new();
        for item in items {
            match item {
                SelectItem::ExprWithAlias { expr, alias } => columns.push((stored(&alias), expr.to_string())),
                SelectItem::UnnamedExpr(expr) => columns.push((implied_name(&expr, columns.len()), expr.to_string())),
                SelectItem::Wildcard(options) if options.to_string().is_empty() => {
                    columns.extend(self.star(&query, None)?)
                }
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(alias), options)
                    if options.to_string().is_empty() =>
                {
                    columns.extend(self.star(&query, Some(tree::bare_name(&alias)?))?)
                }
                _ => return None,
            }
        }
        let nodes = read.iter().filter_map(|table| self.node_at(table));
        let dependencies = nodes.map(|node| (node.location.clone(), node.name.clone())).collect();
        Some((Branch { join: query.join_text(), dependencies, ..Branch::default() }, columns))
    }

    /// What `*` or `alias.*` stands for. A name that USING shares comes once.
    fn star(&self, query: &NodeQuery, alias: Option<String>) -> Option<Vec<(String, String)>> {
        let mut columns: Vec<(String, String)> = Vec::new();
        for relation in query.relations().iter().filter(|it| alias.as_ref().is_none_or(|alias| *alias == it.alias)) {
            for column in &self.node_at(relation.table.as_ref()?)?.columns {
                if columns.iter().all(|(name, _)| *name != column.name) {
                    columns.push((column.name.clone(), format!("{}.{}", relation.alias_sql, Quoted(&column.name))));
                }
            }
        }
        Some(columns)
    }
}

fn column_names(alias: &TableAlias) -> Vec<String> {
    alias.columns.iter().map(|column| stored(&column.name)).collect()
}

fn implied_name(expr: &Expr, position: usize) -> String {
    tree::as_column(expr).map_or_else(|| format!("${}", position + 1), |(_, name)| name)
}

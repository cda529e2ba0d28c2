//! One branch of a node as parsed SQL. Call all of this inside `sql::parse::with_room`.

use std::cell::OnceCell;

use sqlparser::ast::Expr;

use super::{
    ColumnAt, Graph, NodeAt,
    render::{holds_unknown, render, replace_tags, table_of, without_blocks},
};
use crate::{
    coalesce::{Branch, Column, ColumnSource},
    sql::{
        name::Quoted,
        node_query::{NodeQuery, Relation, RowSource},
        parse,
        tree::{self, ColumnName},
    },
};

const UNRESOLVED: &str = "its source column is unresolved";

/// A node that a branch reads, and what the branch calls it.
pub struct Input {
    pub node: NodeAt,
    pub alias: String,
    pub alias_sql: String,
}

pub struct BranchSql {
    /// The join, or why it cannot be used.
    pub query: Result<NodeQuery, String>,
    pub inputs: Vec<Input>,
    /// Each column's expression; `Ok(None)` when this branch does not fill it.
    pub expressions: Vec<Result<Option<Expr>, String>>,
    groups_by_all: bool,
    has_aggregate: OnceCell<bool>,
    pub is_distinct: bool,
}

impl BranchSql {
    pub fn parse(graph: &Graph, at: NodeAt, position: usize) -> Self {
        let (node, mut named) = (&graph.nodes[at], graph.parents(at).to_vec());
        let branch = &node.branches[position];
        let query = render(graph, at, &node.cte, &mut named)
            .and_then(|cte| NodeQuery::parse(&cte, &render(graph, at, &without_blocks(&branch.join), &mut named)?));
        let input = |relation: Relation| {
            let node = *named.iter().find(|known| relation.table.as_ref() == Some(&table_of(&graph.nodes[**known])))?;
            Some(Input { node, alias: relation.alias, alias_sql: relation.alias_sql })
        };
        let inputs = query.as_ref().map_or_else(
            |_| declared_inputs(graph, branch),
            |query| query.relations().into_iter().filter_map(input).collect(),
        );
        let is_on = |option: &str| node.config.get(option).is_some_and(|value| *value == true);
        let mut parsed = Self {
            query,
            inputs,
            expressions: Vec::new(),
            groups_by_all: is_on("groupByAll"),
            has_aggregate: OnceCell::new(),
            is_distinct: is_on("selectDistinct"),
        };
        for column in &node.columns {
            let mut expression = parsed.expression(graph, at, column, position);
            if let Ok(Some(expr)) = &mut expression {
                tree::rewrite(expr, |inner| parsed.own_column(graph, at, inner));
            }
            parsed.expressions.push(expression);
        }
        for (column, hash) in
            node.columns.iter().enumerate().filter_map(|(column, about)| Some((column, about.hash.as_ref()?)))
        {
            parsed.expressions[column] = parsed.hash(graph, at, position, hash).map(Some);
        }
        parsed.query = std::mem::replace(&mut parsed.query, Err(String::new())).and_then(|mut query| {
            query.rewrite(|inner| parsed.own_column(graph, at, inner));
            query.is_loose |= branch.join.contains("{%");
            query.drop_filters(|filter: &Expr| holds_unknown(filter));
            match holds_unknown(query.result_rows(Vec::new(), false).select(&[])) {
                true => Err("it holds a template outside its filters".to_owned()),
                false => Ok(query),
            }
        });
        parsed
    }

    /// Every input column that a name could mean, each with the position of its input. Only USING leaves several.
    pub fn resolve(&self, graph: &Graph, (alias, name): &ColumnName) -> Vec<(usize, ColumnAt)> {
        let inputs = self
            .inputs
            .iter()
            .enumerate()
            .filter(|(_, input)| alias.as_ref().is_none_or(|alias| alias.eq_ignore_ascii_case(&input.alias)));
        inputs.filter_map(|(position, input)| Some((position, graph.column_named(input.node, name)?))).collect()
    }

    /// The input column that `expr` is, if it is no more than that.
    pub fn as_input(&self, graph: &Graph, expr: &Expr) -> Option<(usize, ColumnAt)> {
        self.resolve(graph, &tree::as_column(expr)?).first().copied()
    }

    pub fn inputs_of(&self, graph: &Graph, expr: &Expr) -> Vec<(usize, ColumnAt)> {
        tree::columns_in(expr).iter().flat_map(|name| self.resolve(graph, name)).collect()
    }

    pub fn expression_of(&self, column: usize) -> Option<&Expr> {
        self.expressions[column].as_ref().ok()?.as_ref()
    }

    /// Whether a probe can keep just the rows that the branch does.
    pub fn is_exact(&self) -> bool {
        self.query.as_ref().is_ok_and(|query| !query.is_loose)
    }

    /// Whether no column that `is_meant` is used before the rows are grouped.
    pub fn only_groups_by(&self, is_meant: impl Fn(&ColumnName) -> bool) -> bool {
        self.query.as_ref().is_ok_and(|query| !query.ungrouped().columns().iter().any(is_meant))
    }

    /// Whether it needs a GROUP BY, as opposed to making one row of everything.
    pub fn groups_by_columns(&self) -> bool {
        let is_key = |expr: &Expr| tree::is_row_level(expr) && !tree::columns_in(expr).is_empty();
        self.is_grouped() && self.expressions.iter().flatten().flatten().any(is_key)
    }

    /// The input columns behind a name, which may be that of a table function's output.
    pub fn behind(&self, graph: &Graph, name: &ColumnName) -> Vec<ColumnAt> {
        let mut found = self.resolve(graph, name);
        if found.is_empty() {
            let relations = self.query.iter().flat_map(NodeQuery::relations);
            let arguments = relations.filter(|it| Some(&it.alias) == name.0.as_ref()).flat_map(|it| it.arguments);
            found.extend(arguments.flat_map(|argument| self.resolve(graph, &argument)));
        }
        found.into_iter().map(|(_, at)| at).collect()
    }

    pub fn is_grouped(&self) -> bool {
        self.groups_by_all
            || self.query.as_ref().is_ok_and(NodeQuery::has_group_by)
            || *self.has_aggregate.get_or_init(|| self.expressions.iter().flatten().flatten().any(tree::has_aggregate))
    }

    /// The rows that the branch yields through `query`, with `safe` applied to whatever else must be computed.
    /// None when a column that the grouping may depend on cannot be read.
    pub fn result_rows(&self, query: &NodeQuery, distinct: bool, safe: impl Fn(&Expr) -> Expr) -> Option<RowSource> {
        if !self.is_grouped() && !distinct {
            return Some(query.result_rows(Vec::new(), false));
        }
        let column = |expr: &Option<Expr>| {
            expr.as_ref()
                .filter(|expr| distinct || tree::is_row_level(expr))
                .map_or("NULL".to_owned(), |expr| safe(expr).to_string())
        };
        let leading =
            self.expressions.iter().map(|expr| expr.as_ref().ok().map(column).filter(|sql| !holds_unknown(sql)));
        let leading = leading.collect::<Option<_>>()?;
        let rows = query.result_rows(leading, self.groups_by_columns());
        Some(if distinct { rows.distinct() } else { rows })
    }

    /// Snowflake lets later columns and the filters use an earlier column by its name.
    fn own_column(&self, graph: &Graph, at: NodeAt, expr: &Expr) -> Option<Expr> {
        let Expr::Identifier(name) = expr else { return None };
        let earlier =
            self.expressions.get(graph.column_named(at, &tree::stored(name))?.column)?.as_ref().ok()?.as_ref()?;
        // Columns that each use the one before twice would double in size at every step.
        (self.as_input(graph, expr).is_none() && earlier.to_string().len() < 4000)
            .then(|| Expr::Nested(Box::new(earlier.clone())))
    }

    fn expression(&self, graph: &Graph, at: NodeAt, column: &Column, position: usize) -> Result<Option<Expr>, String> {
        let Some(source) =
            column.sources.get(position).filter(|source| !source.transform.is_empty() || !source.references.is_empty())
        else {
            return Ok(None);
        };
        let copy = || graph.referenced(source).into_iter().find_map(|from| self.copy(graph, at, position, from));
        let sql = match source.transform.as_str() {
            "" => copy().ok_or(UNRESOLVED)?,
            // In a transform, Coalesce reads {{SRC}} as the column's source.
            transform => {
                render(graph, at, &replace_tags(transform, |tag| (tag == "SRC").then(copy)?), &mut Vec::new())?
            }
        };
        parse::expression(&sql).map(Some).map_err(|error| error.to_string())
    }

    fn copy(&self, graph: &Graph, at: NodeAt, position: usize, from: ColumnAt) -> Option<String> {
        // A node that is joined twice is meant under the alias that Coalesce recorded for it.
        let recorded = |input: &&Input| {
            graph.nodes[at].branches[position].aliases.iter().any(|(alias, _)| alias.eq_ignore_ascii_case(&input.alias))
        };
        let mut readers = self.inputs.iter().filter(|input| input.node == from.node);
        // A subquery or CTE may stand in for the node, under its name or alias.
        let stand_in = || {
            let (source, aliases) = (&graph.nodes[from.node], &graph.nodes[at].branches[position].aliases);
            let names = aliases.iter().filter(|(_, id)| *id == source.id).map(|(alias, _)| alias).chain([&source.name]);
            let mut relations = self.query.as_ref().ok()?.relations().into_iter();
            Some(relations.find(|it| names.clone().any(|name| name.eq_ignore_ascii_case(&it.alias)))?.alias_sql)
        };
        let input = readers.clone().find(recorded).or(readers.next());
        let alias = input.map(|input| input.alias_sql.clone()).or_else(stand_in)?;
        Some(format!("{alias}.{}", Quoted(&graph.column(from).name)))
    }

    /// Equal for the same inputs as Coalesce's own hash is, which is all that a probe needs of it.
    fn hash(
        &self,
        graph: &Graph,
        at: NodeAt,
        position: usize,
        (algorithm, source): &(String, ColumnSource),
    ) -> Result<Expr, String> {
        let input = |from: ColumnAt| {
            if from.node == at {
                self.expression_of(from.column).map(ToString::to_string)
            } else {
                self.copy(graph, at, position, from)
            }
        };
        let parts: Vec<_> = graph
            .referenced(source)
            .into_iter()
            .filter_map(input)
            .map(|sql| format!("NVL(CAST({sql} AS VARCHAR), 'null')"))
            .collect();
        let function = match algorithm.as_str() {
            _ if parts.len() < source.references.len() => return Err(UNRESOLVED.to_owned()),
            "SHA1" => "SHA1",
            "SHA256" | "SHA2" => "SHA2",
            _ => "MD5",
        };
        parse::expression(&format!("{function}({})", parts.join(" || '||' || "))).map_err(|error| error.to_string())
    }
}

/// What the node says that it reads, for a join that cannot be parsed.
fn declared_inputs(graph: &Graph, branch: &Branch) -> Vec<Input> {
    let aliased = branch.aliases.iter().filter_map(|(alias, id)| Some((alias, graph.with_id(id)?)));
    let plain =
        branch.dependencies.iter().filter_map(|(location, name)| Some((name, graph.at_location(location, name)?)));
    let mut inputs: Vec<_> = aliased.chain(plain).collect();
    inputs.sort();
    inputs.dedup();
    inputs
        .into_iter()
        .map(|(alias, node)| Input { node, alias: alias.clone(), alias_sql: Quoted(alias).to_string() })
        .collect()
}

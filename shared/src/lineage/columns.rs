//! Which columns a column is made from. Coalesce's own references are often missing, so the SQL is read.
//! Call all of this inside `sql::parse::with_room`.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet, VecDeque},
    rc::Rc,
};

use sqlparser::ast::Expr;

use super::{BranchSql, Graph, NodeAt};
use crate::sql::{parse::with_room, tree};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ColumnAt {
    pub node: NodeAt,
    pub column: usize,
}

/// The columns that something uses.
#[derive(Clone, Default)]
pub struct Uses {
    pub columns: Vec<ColumnAt>,
    /// Whether it may use others that could not be made out.
    pub is_unresolved: bool,
}

/// What each of a node's columns uses, and what its joins, filters and grouping do.
pub(super) struct NodeUses {
    pub columns: Vec<Uses>,
    pub rows: Uses,
    /// For each column, the one that it copies, if it has one branch and does no more than that.
    copies: Vec<Option<ColumnAt>>,
}

pub struct Tracer<'g> {
    pub graph: &'g Graph,
    parsed: RefCell<HashMap<NodeAt, Rc<[BranchSql]>>>,
    uses: RefCell<HashMap<NodeAt, Rc<NodeUses>>>,
}

impl Graph {
    /// Runs `work` with a tracer, on a stack that is deep enough for any SQL.
    pub fn trace<T>(&self, work: impl FnOnce(&Tracer) -> T) -> T {
        with_room(|| work(&Tracer { graph: self, parsed: RefCell::default(), uses: RefCell::default() }))
    }
}

impl Tracer<'_> {
    /// None for a source, or for a node whose SQL is overridden.
    pub fn branches(&self, at: NodeAt) -> Rc<[BranchSql]> {
        self.parsed.borrow_mut().entry(at).or_insert_with(|| self.parse(at)).clone()
    }

    /// The same without keeping them, for a walk that meets each node once.
    pub fn parse(&self, at: NodeAt) -> Rc<[BranchSql]> {
        let node = &self.graph.nodes[at];
        let count = if node.override_sql || node.is_source() { 0 } else { node.branches.len() };
        (0..count).map(|position| BranchSql::parse(self.graph, at, position)).collect()
    }

    /// A trace can cross thousands of nodes, whose trees would be too large to keep.
    pub(super) fn uses(&self, at: NodeAt) -> Rc<NodeUses> {
        let work_out = || {
            let branches = self.parsed.borrow().get(&at).cloned().unwrap_or_else(|| self.parse(at));
            let columns = self.graph.columns_of(at).map(|column| self.column_uses(column, &branches)).collect();
            let copy = |column: ColumnAt| match &branches[..] {
                [only] => Some(only.as_input(self.graph, only.expression_of(column.column)?)?.1),
                _ => None,
            };
            Rc::new(NodeUses {
                columns,
                rows: self.row_uses(at, &branches),
                copies: self.graph.columns_of(at).map(copy).collect(),
            })
        };
        self.uses.borrow_mut().entry(at).or_insert_with(work_out).clone()
    }

    /// The columns one step above, over all branches.
    pub fn made_from(&self, at: ColumnAt) -> Uses {
        self.uses(at.node).columns[at.column].clone()
    }

    fn column_uses(&self, at: ColumnAt, branches: &[BranchSql]) -> Uses {
        let (graph, column) = (self.graph, self.graph.column(at));
        let mut uses = Uses { is_unresolved: graph.nodes[at.node].override_sql, ..Uses::default() };
        for (position, branch) in branches.iter().enumerate() {
            let named = match &branch.expressions[at.column] {
                Ok(None) => continue,
                Ok(Some(expr)) => {
                    // A subquery's own columns could pass for those of the node's inputs.
                    uses.is_unresolved |= tree::has_subquery(expr);
                    Some(tree::columns_in(expr).iter().map(|name| branch.behind(graph, name)).collect::<Vec<_>>())
                }
                Err(_) => None,
            };
            uses.columns.extend(named.iter().flatten().flatten());
            // A reference outlives an edit to the transform, so it counts only where the SQL does not tell.
            if named.is_none_or(|named| named.iter().any(Vec::is_empty)) {
                let source = column.hash.as_ref().map(|(_, inputs)| inputs).or(column.sources.get(position));
                let referenced = source.map(|source| graph.referenced(source)).unwrap_or_default();
                uses.is_unresolved |= referenced.is_empty()
                    || column.hash.is_some()
                    || source.is_some_and(|source| !source.transform.is_empty());
                uses.columns.extend(referenced);
            }
        }
        let mut seen = HashSet::new();
        uses.columns.retain(|input| seen.insert(*input));
        uses
    }

    fn row_uses(&self, at: NodeAt, branches: &[BranchSql]) -> Uses {
        let mut uses = Uses { is_unresolved: self.graph.nodes[at].override_sql, ..Uses::default() };
        for branch in branches {
            // DISTINCT and GROUP BY ALL group by columns that the join does not name.
            let groups = |expr: &&Expr| branch.is_distinct || (branch.is_grouped() && tree::is_row_level(expr));
            let grouped = branch.expressions.iter().flatten().flatten().filter(groups).flat_map(tree::columns_in);
            let names = branch.query.iter().flat_map(|query| query.columns()).chain(grouped);
            let named: Vec<_> = names.map(|name| branch.behind(self.graph, &name)).collect();
            uses.is_unresolved |= named.iter().any(Vec::is_empty)
                || branch.query.as_ref().map_or(true, |query| query.has_subquery())
                || self.graph.nodes[at].branches.iter().any(|branch| branch.join.contains("{%"));
            uses.columns.extend(named.into_iter().flatten());
        }
        uses
    }

    /// The column that `at` copies, if it has one branch and does no more than that.
    pub fn copied_from(&self, at: ColumnAt) -> Option<ColumnAt> {
        self.uses(at.node).copies[at.column]
    }

    /// Every column above `start` and `start` itself, nearest first, each with its distance and what it is made from.
    pub fn above(&self, start: &[ColumnAt]) -> Vec<(ColumnAt, usize, Uses)> {
        let (mut seen, mut queue, mut found) =
            (HashSet::new(), VecDeque::from_iter(start.iter().map(|at| (*at, 0))), Vec::new());
        while let Some((at, depth)) = queue.pop_front() {
            if seen.insert(at) {
                let uses = self.made_from(at);
                // A part is no step of its own.
                for input in &uses.columns {
                    match self.graph.is_part(input.node) {
                        true => queue.push_front((*input, depth)),
                        false => queue.push_back((*input, depth + 1)),
                    }
                }
                found.push((at, depth, uses));
            }
        }
        found
    }

    /// The source columns that `start` comes from, and the columns at which the trail is lost.
    pub fn origins(&self, start: &[ColumnAt]) -> (Vec<String>, Vec<String>) {
        let above = self.above(start);
        let labels = |test: &dyn Fn(ColumnAt, &Uses) -> bool| {
            above.iter().filter(|(at, _, uses)| test(*at, uses)).map(|(at, ..)| self.graph.column_label(*at)).collect()
        };
        (labels(&|at, _| self.graph.nodes[at.node].is_source()), labels(&|_, uses| uses.is_unresolved))
    }

    /// The first column of `node` that is made from `above`, or is it.
    pub fn fed_by(&self, node: NodeAt, above: ColumnAt) -> Option<ColumnAt> {
        self.graph.columns_of(node).find(|at| self.above(&[*at]).iter().any(|(found, ..)| *found == above))
    }
}

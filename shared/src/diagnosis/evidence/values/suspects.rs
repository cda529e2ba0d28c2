//! Where a value could have raised the error: in the failed node, and in the views that it reads through.

use std::collections::{HashSet, VecDeque};

use sqlparser::ast::Expr;

use super::{Clue, types::Types};
use crate::{
    diagnosis::evidence::live::Live,
    error::Gaps,
    lineage::{BranchSql, ColumnAt, NodeAt, Tracer, holds_unknown},
    names::Named,
    sql::{
        hazard::{Finder, Hazard},
        node_query::RowSource,
        rule::{Fault, Rule},
        tree,
    },
    text::some_of,
};

const SUBQUERY: &str = "It has a subquery that was not looked into.";
const TRANSFORM: &str = "The transform holds a template or SQL that could not be read, or its source is unresolved.";
const FILTERS: &str =
    "The join holds a template, a LIMIT or SQL that could not be read, so some of its filters were not applied.";

#[derive(Clone)]
pub struct Suspect {
    pub rows: RowSource,
    /// The value as text, or NULL in rows that never reach the place.
    pub value_sql: String,
    pub operand: String,
    pub rule: Rule,
    pub explicit: bool,
    /// Whether `rows` are just those that the node computes it for.
    pub exact: bool,
    /// False when the input is declared with a type that cannot fail, and so is a long shot.
    pub plausible: bool,
    /// Whether a filter in a node below can keep one of `rows` from being computed.
    pub follows_rows: bool,
    pub is_grouped: bool,
    /// Whether `rows` are one input before any join or filter.
    pub is_whole_table: bool,
    pub node: NodeAt,
    pub branch: usize,
    /// The column of `node` in which it is; none for a join or filter.
    pub column: Option<ColumnAt>,
    /// The column of the failed node that needs it.
    pub feeds: Option<ColumnAt>,
    pub inputs: Vec<ColumnAt>,
    /// False for a constant.
    pub names_columns: bool,
    /// Set when the operand is one input column and nothing more.
    pub input: Option<ColumnAt>,
    /// How `rows` name the table of the first input.
    pub input_alias: Option<String>,
}

/// Something in a node that Snowflake had to compute.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Need {
    Column(ColumnAt),
    Conditions(NodeAt),
}

/// One expression to examine.
#[derive(Clone, Copy)]
struct Site<'a> {
    node: NodeAt,
    position: usize,
    branch: &'a BranchSql,
    column: Option<ColumnAt>,
    feeds: Option<ColumnAt>,
}

struct Walk<'a> {
    tracer: &'a Tracer<'a>,
    types: Types<'a>,
    clue: Clue<'a>,
    failed: NodeAt,
    /// What feeds a column of the failed node, with that column.
    feeding: VecDeque<(Need, ColumnAt)>,
    /// What only a join or filter needs.
    filtering: VecDeque<Need>,
    suspects: Vec<Suspect>,
    unread: Vec<(&'static str, String)>,
}

/// Nearest the failed node first. A view's column that nothing below uses is never computed, so it is no suspect.
pub fn find(tracer: &Tracer, failed: NodeAt, clue: Clue, live: &Live, gaps: &mut Gaps) -> Vec<Suspect> {
    let (types, (feeding, filtering, suspects, unread)) = (Types { tracer, live }, Default::default());
    let mut walk = Walk { tracer, types, clue, failed, feeding, filtering, suspects, unread };
    let mut seen = HashSet::new();
    // The column that the error names goes first, so that all that feeds it is put down to it.
    let named = clue.column.and_then(|name| tracer.graph.column_named(failed, name));
    let of_column = |at| (Need::Column(at), Some(at));
    let all = tracer.graph.columns_of(failed).map(of_column).chain([(Need::Conditions(failed), None)]);
    for needs in [Vec::from_iter(named.map(of_column)), all.collect()] {
        needs.into_iter().for_each(|(need, feeds)| walk.add(need, feeds));
        while let Some((need, feeds)) = walk.next() {
            if seen.insert(need) {
                walk.visit(need, feeds);
            }
        }
    }
    walk.unread.sort();
    walk.unread.dedup();
    for group in walk.unread.chunk_by(|a, b| a.0 == b.0) {
        gaps.add(format!("The SQL of {}", some_of(group.iter().map(|(_, place)| place), 3)), group[0].0);
    }
    walk.suspects
}

impl Walk<'_> {
    /// What feeds a column comes before what only a join or filter needs, so that the column can be named.
    fn next(&mut self) -> Option<(Need, Option<ColumnAt>)> {
        let feeding = self.feeding.pop_front().map(|(need, feeds)| (need, Some(feeds)));
        feeding.or_else(|| Some((self.filtering.pop_front()?, None)))
    }

    fn add(&mut self, need: Need, feeds: Option<ColumnAt>) {
        match feeds {
            Some(feeds) => self.feeding.push_back((need, feeds)),
            None => self.filtering.push_back(need),
        }
    }

    fn visit(&mut self, need: Need, feeds: Option<ColumnAt>) {
        let (Need::Column(ColumnAt { node: at, .. }) | Need::Conditions(at)) = need;
        let (graph, node) = (self.tracer.graph, &self.tracer.graph.nodes[at]);
        if node.override_sql {
            self.unread.push(("It is overridden with SQL that could not be read.", node.label()));
        }
        for (position, branch) in self.tracer.branches(at).iter().enumerate() {
            let site = Site { node: at, position, branch, column: None, feeds };
            match need {
                Need::Column(column) => match &branch.expressions[column.column] {
                    Ok(None) => {}
                    parsed => {
                        let expr = parsed.iter().flatten().next();
                        expr.into_iter().for_each(|expr| self.examine(Site { column: Some(column), ..site }, expr));
                        if expr.is_none_or(holds_unknown) {
                            self.unread.push((TRANSFORM, graph.column_label(column)));
                            self.follow(self.tracer.made_from(column).columns, feeds);
                        }
                    }
                },
                Need::Conditions(_) => {
                    self.unread.extend((!branch.is_exact()).then(|| (FILTERS, node.label())));
                    let has_subquery = branch.query.as_ref().is_ok_and(|query| query.has_subquery());
                    self.unread.extend(has_subquery.then(|| (SUBQUERY, node.label())));
                    branch
                        .query
                        .iter()
                        .flat_map(|query| query.conditions())
                        .for_each(|condition| self.examine(site, &condition));
                    let views = branch.inputs.iter().filter(|input| self.is_computed(input.node));
                    self.filtering.extend(views.map(|input| Need::Conditions(input.node)).collect::<Vec<_>>());
                }
            }
        }
    }

    /// Whether a node's SQL ran inside the failed statement and can raise this fault. Only a table refuses NULL.
    fn is_computed(&self, node: NodeAt) -> bool {
        self.clue.fault != Fault::Null && self.tracer.graph.nodes[node].is_view()
    }

    fn follow(&mut self, mut inputs: Vec<ColumnAt>, feeds: Option<ColumnAt>) {
        inputs.retain(|input| self.is_computed(input.node));
        for input in inputs {
            self.add(Need::Column(input), feeds);
            self.add(Need::Conditions(input.node), None);
        }
    }

    fn examine(&mut self, site: Site, expr: &Expr) {
        let (graph, branch, types) = (self.tracer.graph, site.branch, self.types);
        let column_kind = |expr: &Expr| types.kind_of(branch.as_input(graph, expr)?.1);
        let finder = Finder { fault: self.clue.fault, column_kind: &column_kind };
        let behind = |expr: &Expr| tree::columns_in(expr).iter().flat_map(|name| branch.behind(graph, name)).collect();
        self.follow(behind(expr), site.feeds);
        if let Some(column) = site.column.filter(|_| tree::has_subquery(expr)) {
            self.unread.push((SUBQUERY, graph.column_label(column)));
        }
        // Only a table holds its columns to their types; a view's are often left over.
        let stored = site.column.filter(|_| site.node == self.failed && !graph.nodes[site.node].is_view());
        let hazards = finder.find(expr, stored.and_then(|column| types.rule_for(self.clue.fault, column)));
        for mut hazard in hazards.into_iter().filter(|hazard| !holds_unknown(&hazard.operand)) {
            let is_guard_known = !hazard.when.iter().any(holds_unknown);
            hazard.when.retain(|test| !holds_unknown(test));
            let (inputs, input) = (
                branch.inputs_of(graph, &hazard.operand),
                branch.as_input(graph, &hazard.operand).map(|(_, input)| input),
            );
            let (operand, columns): (_, Vec<_>) = (hazard.operand.to_string(), behind(&hazard.operand));
            let Some(plausible) = types.could_break(
                &hazard.rule,
                input,
                &columns,
                self.clue.value.is_some_and(|value| operand.contains(value)),
            ) else {
                continue;
            };
            let Some((rows, is_whole_table)) = self.rows_for(site, &finder, &hazard, &inputs) else {
                self.unread.push((
                    "Its rows cannot be rebuilt without the parts that could not be read.",
                    graph.nodes[site.node].label(),
                ));
                continue;
            };
            let text = format!("CAST({operand} AS VARCHAR)");
            let mut suspect = Suspect {
                rows,
                value_sql: if hazard.when.is_empty() {
                    text
                } else {
                    format!("CASE WHEN {} THEN {text} END", hazard.when.join(" AND "))
                },
                operand,
                names_columns: !tree::columns_in(&hazard.operand).is_empty(),
                explicit: hazard.explicit,
                exact: is_guard_known && branch.is_exact() && (site.column.is_some() || is_whole_table),
                is_whole_table,
                plausible,
                follows_rows: !is_whole_table && (!hazard.before_grouping || branch.is_grouped()),
                is_grouped: branch.is_grouped() && !hazard.is_row_level,
                rule: hazard.rule,
                node: site.node,
                branch: site.position,
                column: site.column,
                feeds: site.feeds,
                input_alias: inputs.first().map(|(input, _)| branch.inputs[*input].alias_sql.clone()),
                inputs: columns,
                input,
            };
            if !self.suspects.iter().any(|known| known.is_same_as(&suspect)) {
                // A filter on one of the node's own columns is put down to that column.
                if let Some(twin) = self
                    .suspects
                    .iter()
                    .find(|known| is_whole_table && site.column.is_none() && known.is_twin_of(&suspect))
                {
                    (suspect.column, suspect.feeds) = (twin.column, twin.feeds);
                }
                self.suspects.push(suspect);
            }
        }
    }

    /// The rows in which a hazard is met, and whether they are a whole table.
    fn rows_for(
        &self,
        site: Site,
        finder: &Finder,
        hazard: &Hazard,
        inputs: &[(usize, ColumnAt)],
    ) -> Option<(RowSource, bool)> {
        let branch = site.branch;
        match (&branch.query, site.column) {
            (Ok(query), column)
                if column.is_some()
                    || !hazard.is_row_level
                    || inputs.iter().any(|(input, _)| *input != inputs[0].0) =>
            {
                let mut query = query.clone();
                query.rewrite(|inner| finder.softened(inner));
                let is_read_first = hazard.is_row_level && (hazard.before_grouping || branch.is_grouped());
                let rows = if is_read_first {
                    query.input_rows()
                } else {
                    branch.result_rows(&query, false, |expr| finder.soft(expr))?
                };
                Some((rows, false))
            }
            // A join or filter meets a table's rows before any are filtered out.
            _ => {
                let input = &branch.inputs[inputs
                    .first()
                    .filter(|first| hazard.is_row_level && inputs.iter().all(|other| other.0 == first.0))?
                    .0];
                Some((RowSource::all_of(self.tracer.graph.nodes[input.node].table_name()?, &input.alias_sql), true))
            }
        }
    }
}

impl Suspect {
    /// The same conversion in the same SQL, perhaps over other rows.
    pub fn is_twin_of(&self, other: &Self) -> bool {
        (self.node, self.branch, &self.operand, &self.rule) == (other.node, other.branch, &other.operand, &other.rule)
    }

    fn is_same_as(&self, other: &Self) -> bool {
        // A filter that uses one of the node's own columns repeats that column's hazard.
        (self.node, self.branch) == (other.node, other.branch)
            && self.value_sql == other.value_sql
            && self.rule == other.rule
            && (self.column == other.column || (other.column.is_none() && self.rows == other.rows))
    }
}

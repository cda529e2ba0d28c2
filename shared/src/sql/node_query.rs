//! A node's join text as a query: which tables it reads, under which names, and which rows it keeps.
//! Call all of this inside `parse::with_room`.

use sqlparser::ast::{
    BinaryOperator, Expr, GroupByExpr, Ident, Join, JoinConstraint, JoinOperator, ObjectName, Select, SetExpr,
    TableAlias, TableFactor,
};

use super::{
    name::TableName,
    parse, time_travel,
    tree::{self, stored},
};

/// A table or subquery in FROM.
pub struct Relation {
    /// The stored form of the name that columns are qualified with.
    pub alias: String,
    /// The same as it is written.
    pub alias_sql: String,
    pub table: Option<TableName>,
    /// The columns that a table function such as FLATTEN is given.
    pub arguments: Vec<tree::ColumnName>,
}

#[derive(Clone)]
pub struct NodeQuery {
    with: String,
    select: Select,
    /// Filters that cannot be run, and are left out of every probe.
    dropped: Vec<Expr>,
    /// Whether it may keep fewer rows than its probes do.
    pub is_loose: bool,
}

/// A query that lacks only the columns that a probe wants.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct RowSource {
    with: String,
    is_distinct: bool,
    /// Columns that must come first, because the grouping depends on them.
    leading: Vec<String>,
    from: String,
}

impl RowSource {
    /// `table` is a quoted name or a query in brackets.
    pub fn all_of(table: impl std::fmt::Display, alias_sql: &str) -> Self {
        Self { from: format!("FROM {table} {alias_sql}"), ..Self::default() }
    }

    /// For rows that have no WHERE yet.
    pub fn filtered(self, filters: &[Expr]) -> Self {
        Self { from: self.from + &clause("WHERE", all_of(filters.iter()).as_ref()), ..self }
    }

    pub fn distinct(self) -> Self {
        Self { is_distinct: true, ..self }
    }

    pub fn select(&self, columns: &[String]) -> String {
        let distinct = if self.is_distinct { "DISTINCT " } else { "" };
        format!("{}SELECT {distinct}{} {}", self.with, [&self.leading, columns].concat().join(", "), self.from)
    }
}

fn clause(keyword: &str, expr: Option<&Expr>) -> String {
    expr.map(|expr| format!(" {keyword} {expr}")).unwrap_or_default()
}

fn all_of<'a>(conditions: impl Iterator<Item = &'a Expr>) -> Option<Expr> {
    let and = |left, right| Expr::BinaryOp { left: Box::new(left), op: BinaryOperator::And, right: Box::new(right) };
    let operand = |condition: &Expr| match condition {
        Expr::BinaryOp { op: BinaryOperator::Or, .. } => Expr::Nested(Box::new(condition.clone())),
        _ => condition.clone(),
    };
    conditions.map(operand).reduce(and)
}

/// The name that its columns are qualified with.
fn called(factor: &TableFactor) -> Option<&Ident> {
    match factor {
        TableFactor::Table { name, alias: None, .. } => name.0.last()?.as_ident(),
        TableFactor::Table { alias, .. }
        | TableFactor::Derived { alias, .. }
        | TableFactor::Function { alias, .. }
        | TableFactor::TableFunction { alias, .. } => alias.as_ref().map(|alias| &alias.name),
        _ => None,
    }
}

fn relation(factor: &TableFactor) -> Option<Relation> {
    let called = called(factor)?;
    let (table, arguments) = match time_travel::table_in(factor).unwrap_or(factor) {
        TableFactor::Table { name, args: None, .. } => (tree::table_name(name), Vec::new()),
        TableFactor::Derived { .. } => (None, Vec::new()),
        function => (None, tree::columns_in(function)),
    };
    Some(Relation { alias: stored(called), alias_sql: called.to_string(), table, arguments })
}

/// Of an inner or outer join.
fn constraint(join: &Join) -> Option<&JoinConstraint> {
    use JoinOperator::{FullOuter, Inner, Join, Left, LeftOuter, Right, RightOuter};
    match &join.join_operator {
        Join(on) | Inner(on) | Left(on) | LeftOuter(on) | Right(on) | RightOuter(on) | FullOuter(on) => Some(on),
        _ => None,
    }
}

impl NodeQuery {
    /// `cte` and `join` have had their templates rendered.
    pub fn parse(cte: &str, join: &str) -> Result<Self, String> {
        let query = parse::query(&format!("{cte}\nSELECT 1\n{join}")).map_err(|error| error.to_string())?;
        let with = query.with.as_ref().map(|with| format!("{with} ")).unwrap_or_default();
        let is_cut = query.limit_clause.is_some() || query.fetch.is_some();
        let SetExpr::Select(select) = *query.body else {
            return Err("it joins several queries with UNION or the like".to_owned());
        };
        let query = Self::of(*select);
        // A probe of one table reads it as it is now.
        let travels = query.factors().any(|factor| time_travel::table_in(factor).is_some());
        Ok(Self { with, is_loose: is_cut || travels, ..query })
    }

    pub fn of(select: Select) -> Self {
        Self { with: String::new(), select, dropped: Vec::new(), is_loose: false }
    }

    fn joins(&self) -> impl Iterator<Item = &Join> {
        self.select.from.iter().flat_map(|from| &from.joins)
    }

    /// Everything in FROM, in order, but for the joins that are not `wanted`.
    fn factors_of(&self, wanted: fn(&&Join) -> bool) -> impl Iterator<Item = &TableFactor> {
        self.select.from.iter().flat_map(move |from| {
            std::iter::once(&from.relation).chain(from.joins.iter().filter(wanted).map(|join| &join.relation))
        })
    }

    fn factors(&self) -> impl Iterator<Item = &TableFactor> {
        self.factors_of(|_| true)
    }

    /// The query from FROM on.
    pub fn join_text(&self) -> String {
        self.result_rows(Vec::new(), false).from
    }

    /// Leaves out the conditions of WHERE, HAVING and QUALIFY that are `unusable`.
    pub fn drop_filters(&mut self, unusable: impl Fn(&Expr) -> bool) {
        for clause in [&mut self.select.selection, &mut self.select.having, &mut self.select.qualify] {
            if let Some(whole) = clause.take_if(|whole| unusable(whole)) {
                let (dropped, kept): (Vec<_>, Vec<_>) =
                    tree::conjuncts(&whole).into_iter().partition(|it| unusable(it));
                self.dropped.extend(dropped.into_iter().cloned());
                (*clause, self.is_loose) = (all_of(kept.into_iter()), true);
            }
        }
    }

    /// The conditions that WHERE joins with AND.
    pub fn filters(&self) -> Vec<&Expr> {
        self.select.selection.iter().flat_map(tree::conjuncts).collect()
    }

    pub fn has_outer_join(&self) -> bool {
        use JoinOperator::{CrossJoin, Inner, Join};
        self.joins().any(|join| !matches!(join.join_operator, Join(_) | Inner(_) | CrossJoin(_)))
    }

    /// The same without its grouping.
    pub fn ungrouped(&self) -> Self {
        let mut query = self.clone();
        (query.select.group_by, query.select.having) = (GroupByExpr::Expressions(Vec::new(), Vec::new()), None);
        query
    }

    pub fn relations(&self) -> Vec<Relation> {
        self.factors().filter_map(relation).collect()
    }

    /// The conditions of ON and WHERE, with any filters that were dropped.
    pub fn join_conditions(&self) -> Vec<Expr> {
        let mut conditions = [&self.dropped[..], self.select.selection.as_slice()].concat();
        tree::each_outermost(&self.select.from, 0, &mut |expr| conditions.push(expr.clone()));
        conditions
    }

    /// The tables and subqueries that pair with every other row unless a condition says otherwise.
    /// CROSS JOIN means to; USING, NATURAL and LATERAL bring their own.
    pub fn aliases_needing_a_condition(&self) -> Vec<String> {
        let factors =
            self.factors_of(|join| matches!(constraint(join), Some(JoinConstraint::On(_) | JoinConstraint::None)));
        let plain = factors.filter(|it| {
            matches!(it, TableFactor::Table { args: None, .. } | TableFactor::Derived { lateral: false, .. })
        });
        plain.filter_map(called).map(stored).collect()
    }

    /// Whether an alias in FROM gives a table's columns other names.
    pub fn renames_columns(&self) -> bool {
        self.factors().any(|factor| match factor {
            TableFactor::Table { alias: Some(alias), .. } | TableFactor::Derived { alias: Some(alias), .. } => {
                !alias.columns.is_empty()
            }
            _ => false,
        })
    }

    /// Reads from the query `sql` in place of the table called `wanted`, under the same name.
    pub fn replace_table(&mut self, wanted: &str, sql: &str) {
        for factor in tree::factors(&mut self.select) {
            if let Some(called) = called(factor).filter(|called| stored(called) == wanted).cloned()
                && let TableFactor::Table { name, alias, .. } = factor
            {
                // An unquoted identifier is printed as it is.
                *name = ObjectName::from(vec![Ident::new(format!("({sql})"))]);
                alias.get_or_insert(TableAlias { explicit: false, name: called, columns: Vec::new(), at: None });
            }
        }
    }

    /// The join conditions, filters and groupings.
    pub fn conditions(&self) -> Vec<Expr> {
        let mut conditions = self.dropped.clone();
        tree::each_outermost(&self.select, 0, &mut |expr| conditions.push(expr.clone()));
        conditions
    }

    /// Every column that decides which rows there are, those in USING and in subqueries too.
    pub fn columns(&self) -> Vec<tree::ColumnName> {
        let using = self.joins().filter_map(|join| match constraint(join)? {
            JoinConstraint::Using(names) => Some(names),
            _ => None,
        });
        let shared = using.flatten().filter_map(|name| Some((None, stored(name.0.last()?.as_ident()?))));
        tree::columns_in(&self.select).into_iter().chain(tree::columns_in(&self.dropped)).chain(shared).collect()
    }

    pub fn has_subquery(&self) -> bool {
        !self.with.is_empty() || tree::has_subquery(&self.select)
    }

    fn has_qualify(&self) -> bool {
        self.select.qualify.is_some()
    }

    /// Whether some rows of a table might not come through.
    pub fn may_drop_rows(&self) -> bool {
        self.select.selection.is_some()
            || !self.select.connect_by.is_empty()
            || self.has_qualify()
            || self.table_count() > 1
    }

    /// Of everything in FROM, with a name or without.
    pub fn table_count(&self) -> usize {
        self.factors().count()
    }

    pub fn has_group_by(&self) -> bool {
        !matches!(&self.select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty())
    }

    pub fn rewrite(&mut self, replace: impl FnMut(&Expr) -> Option<Expr>) {
        tree::rewrite(&mut self.select, replace);
    }

    /// The rows that the node reads: after its joins and WHERE, and before anything else.
    pub fn input_rows(&self) -> RowSource {
        let tables: Vec<String> = self.select.from.iter().map(ToString::to_string).collect();
        let from = if tables.is_empty() { String::new() } else { format!("FROM {}", tables.join(", ")) };
        let mut from = from + &clause("WHERE", self.select.selection.as_ref());
        from.extend(self.select.connect_by.iter().map(|part| format!(" {part}")));
        RowSource { with: self.with.clone(), from, ..RowSource::default() }
    }

    /// The rows that the node yields. `leading` are its columns, for a node that groups or is distinct.
    pub fn result_rows(&self, leading: Vec<String>, group_by_all: bool) -> RowSource {
        let mut rows = self.input_rows();
        match self.has_group_by() {
            true => rows.from += &format!(" {}", self.select.group_by),
            false if group_by_all => rows.from += " GROUP BY ALL",
            false => {}
        }
        rows.from +=
            &(clause("HAVING", self.select.having.as_ref()) + &clause("QUALIFY", self.select.qualify.as_ref()));
        RowSource {
            leading: (1..).zip(leading).map(|(number, sql)| format!("{sql} AS PROBE_COLUMN_{number}")).collect(),
            ..rows
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::guard;

    fn probe(join: &str) -> (NodeQuery, String) {
        let query = NodeQuery::parse("", join).unwrap();
        let sql = query.input_rows().select(&["1".to_owned()]);
        assert!(guard::check(&sql).is_ok(), "{sql}");
        (query, sql)
    }

    #[test]
    fn a_table_that_travels_in_time_is_still_that_table_and_can_be_probed() {
        for clause in
            ["AT(OFFSET => -60)", "BEFORE(STATEMENT => 'a')", "CHANGES(INFORMATION => DEFAULT) AT(OFFSET => -1)"]
        {
            for (alias, called) in [("d", "D"), ("AS d", "D"), ("", "T")] {
                let (query, sql) = probe(&format!("FROM DW.S.T {clause} {alias} WHERE x > 1"));
                let relation = query.relations().remove(0);
                assert_eq!((relation.table.unwrap().readable(), &*relation.alias), ("DW.S.T".to_owned(), called));
                assert!(sql.contains(&format!("DW.S.T {clause}")) && query.is_loose, "{sql}");
            }
        }
        let (filtered, _) = probe("FROM (SELECT * FROM DW.S.T AT(OFFSET => -60) WHERE x > 1) d");
        assert!(filtered.relations()[0].table.is_none());
    }

    #[test]
    fn a_probe_keeps_the_rows_of_a_hierarchy() {
        let join = "FROM DW.S.T START WITH boss IS NULL CONNECT BY boss = PRIOR id";
        assert_eq!(probe(join).1, format!("SELECT 1 {join}"));
    }

    #[test]
    fn filters_keep_their_meaning_side_by_side() {
        let filters = ["a OR b", "c"].map(|sql| parse::expression(sql).unwrap());
        assert_eq!(RowSource::all_of("T", "t").filtered(&filters).from, "FROM T t WHERE (a OR b) AND c");
    }
}

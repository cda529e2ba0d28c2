//! SELECT, set operations, VALUES, ordering and limits.

use sqlparser::ast::{
    Distinct, ExcludeSelectItem, Expr, GroupByExpr, LimitClause, OrderByExpr, OrderByKind, OrderBySort, Query, Select,
    SelectItem, SelectItemQualifiedWildcardKind, SetExpr, SetOperator, SetQuantifier, TopQuantity, Values,
    WildcardAdditionalOptions,
};

use super::from::renamed;
use super::scope::Scope;
use super::{Relation, Translator, Typed, list, numbered};
use crate::warehouse::catalog::{Column, fold, name_parts};
use crate::warehouse::error::{SqlError, SqlResult};
use crate::warehouse::types::SqlType;

struct Output {
    name: String,
    value: Typed,
    aggregates: bool,
}

impl Translator<'_> {
    pub fn query(&mut self, query: &Query) -> SqlResult<Relation> {
        if !query.locks.is_empty() || query.with.as_ref().is_some_and(|with| with.recursive) {
            return Err(SqlError::unsupported(query));
        }
        let outer_tables = self.common_tables.len();
        for table in query.with.iter().flat_map(|with| &with.cte_tables) {
            let relation = renamed(self.query(&table.query)?, &table.alias);
            self.common_tables.push((fold(&table.alias.name), relation));
        }
        let order = match query.order_by.as_ref().map(|order| &order.kind) {
            None => &[][..],
            Some(OrderByKind::Expressions(terms)) => terms,
            Some(OrderByKind::All(_)) => return Err(SqlError::unsupported("ORDER BY ALL")),
        };
        let mut relation = self.body(&query.body, order)?;
        relation.sql += &self.limit(query)?;
        self.common_tables.truncate(outer_tables);
        Ok(relation)
    }

    fn limit(&mut self, query: &Query) -> SqlResult<String> {
        let (limit, offset) = match &query.limit_clause {
            None => (None, None),
            Some(LimitClause::LimitOffset { limit, offset, .. }) => (limit.as_ref(), offset.as_ref()),
            Some(other) => return Err(SqlError::unsupported(other)),
        };
        let limit = limit.or(query.fetch.as_ref().and_then(|fetch| fetch.quantity.as_ref()));
        if limit.is_none() && offset.is_none() {
            return Ok(String::new());
        }
        let (limit, offset) = (self.optional(limit)?.sql, self.optional(offset.map(|offset| &offset.value))?.sql);
        Ok(format!(" LIMIT COALESCE({limit}, -1) OFFSET COALESCE({offset}, 0)"))
    }

    fn body(&mut self, body: &SetExpr, order: &[OrderByExpr]) -> SqlResult<Relation> {
        let unordered = match body {
            SetExpr::Select(select) => return self.in_new_scope(|this| this.select(select, order)),
            SetExpr::Query(query) => self.query(query)?,
            SetExpr::Values(values) => self.values(values, None)?,
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                let operator = match (op, set_quantifier) {
                    (SetOperator::Union, SetQuantifier::All) => "UNION ALL",
                    (SetOperator::Union, SetQuantifier::None | SetQuantifier::Distinct) => "UNION",
                    (SetOperator::Intersect, SetQuantifier::None) => "INTERSECT",
                    (SetOperator::Except | SetOperator::Minus, SetQuantifier::None) => "EXCEPT",
                    _ => return Err(SqlError::unsupported(format!("{op} {set_quantifier}"))),
                };
                combine(&self.body(left, &[])?, operator, &self.body(right, &[])?)?
            }
            other => return Err(SqlError::unsupported(other)),
        };
        self.in_new_scope(|this| {
            let alias = this.bring_into_scope(None, &unordered.columns);
            let outputs = this.wildcard(None, &WildcardAdditionalOptions::default())?;
            let keys = order.iter().map(|term| Ok(this.sort_key(&term.expr, &outputs)? + direction(term)));
            let order = clause("ORDER BY", list(keys.collect::<SqlResult<Vec<_>>>()?));
            Ok(Relation { sql: format!("SELECT * FROM ({}) {alias}{order}", unordered.sql), ..unordered })
        })
    }

    fn in_new_scope<T>(&mut self, translate: impl FnOnce(&mut Self) -> T) -> T {
        let aggregates_outside = self.aggregates_seen;
        self.scopes.push(Scope::default());
        let translated = translate(self);
        self.scopes.pop();
        self.aggregates_seen = aggregates_outside;
        translated
    }

    /// With `targets`, each value is cast straight to its column, so rows need not agree in type.
    pub fn values(&mut self, values: &Values, targets: Option<&[Column]>) -> SqlResult<Relation> {
        let rows = values.rows.iter().map(|row| self.expressions(row.iter())).collect::<SqlResult<Vec<_>>>()?;
        let width = targets.map_or(rows.first().map_or(0, Vec::len), <[_]>::len);
        if let Some(row) = rows.iter().find(|row| row.len() != width) {
            let detail =
                format!("Insert value list does not match column list expecting {width} but got {}", row.len());
            return Err(SqlError::compilation("002020", "21S01", detail));
        }
        let inferred = |at: usize| {
            let kind = rows.iter().fold(SqlType::Null, |kind, row| kind.common(row[at].kind));
            Column::new(format!("COLUMN{}", at + 1), kind)
        };
        let columns = targets.map_or_else(|| (0..width).map(inferred).collect(), <[_]>::to_vec);
        let cast = |row: Vec<Typed>| list(row.into_iter().zip(&columns).map(|(value, to)| value.cast(to.kind).sql));
        let rows = rows.into_iter().map(cast).collect();
        Ok(Relation::of_rows(columns, rows))
    }

    fn select(&mut self, select: &Select, order: &[OrderByExpr]) -> SqlResult<Relation> {
        if select.into.is_some() || !select.connect_by.is_empty() || matches!(select.distinct, Some(Distinct::On(_))) {
            return Err(SqlError::unsupported(select));
        }
        self.asked_about = self.tables_asked_about(select);
        let from = clause("FROM", self.tables(&select.from)?);
        let outputs = self.outputs(&select.projection)?;
        let filter = self.condition_clause("WHERE", select.selection.as_ref())?;
        let groups = clause("GROUP BY", self.groups(&select.group_by, &outputs)?);
        let having = self.condition_clause("HAVING", select.having.as_ref())?;
        let keys = order.iter().map(|term| self.sort_key(&term.expr, &outputs)).collect::<SqlResult<Vec<_>>>()?;
        let qualify = select.qualify.as_ref().map(|condition| self.expression(condition)).transpose()?;

        // QUALIFY and the sort keys are computed as extra columns, which an outer SELECT uses and drops.
        let (width, key_count) = (outputs.len(), keys.len());
        let has_qualify = qualify.is_some();
        let computed =
            outputs.iter().map(|output| output.value.sql.clone()).chain(keys).chain(qualify.map(Typed::truth));
        let mut sql = format!("SELECT {}{from}{filter}{groups}{having}", numbered(computed));
        let distinct = if matches!(select.distinct, Some(Distinct::Distinct)) { "DISTINCT " } else { "" };
        if has_qualify || key_count > 0 || !distinct.is_empty() {
            let kept = numbered((0..width).map(|at| format!("q.c{at}")));
            let qualify = if has_qualify { format!(" WHERE q.c{}", width + key_count) } else { String::new() };
            let order = list(order.iter().zip(width..).map(|(term, at)| format!("q.c{at}{}", direction(term))));
            sql = format!("SELECT {distinct}{kept} FROM ({sql}) q{qualify}{}", clause("ORDER BY", order));
        }
        match select.top.as_ref().map(|top| &top.quantity) {
            None => {}
            Some(Some(TopQuantity::Constant(count))) => sql += &format!(" LIMIT {count}"),
            Some(_) => return Err(SqlError::unsupported("TOP with an expression")),
        }
        Ok(Relation { sql, columns: outputs.into_iter().map(|it| Column::new(it.name, it.value.kind)).collect() })
    }

    pub fn condition_clause(&mut self, keyword: &str, condition: Option<&Expr>) -> SqlResult<String> {
        condition.map_or(Ok(String::new()), |condition| Ok(clause(keyword, self.expression(condition)?.truth())))
    }

    fn outputs(&mut self, items: &[SelectItem]) -> SqlResult<Vec<Output>> {
        let mut outputs = Vec::new();
        for item in items {
            let (expression, name) = match item {
                SelectItem::UnnamedExpr(expression) => (expression, default_name(expression)),
                SelectItem::ExprWithAlias { expr, alias } => (expr, fold(alias)),
                SelectItem::Wildcard(options) => {
                    outputs.extend(self.wildcard(None, options)?);
                    continue;
                }
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(table), options) => {
                    outputs.extend(self.wildcard(name_parts(table)?.pop().as_deref(), options)?);
                    continue;
                }
                other => return Err(SqlError::unsupported(other)),
            };
            let aggregates_before = self.aggregates_seen;
            let value = self.expression(expression)?;
            self.scope().aliases.push((name.clone(), value.clone()));
            outputs.push(Output { name, value, aggregates: self.aggregates_seen > aggregates_before });
        }
        Ok(outputs)
    }

    fn wildcard(&mut self, table: Option<&str>, options: &WildcardAdditionalOptions) -> SqlResult<Vec<Output>> {
        if options.opt_ilike.is_some() || options.opt_replace.is_some() || options.opt_rename.is_some() {
            return Err(SqlError::unsupported(format!("*{options}")));
        }
        let excluded = match &options.opt_exclude {
            None => Vec::new(),
            Some(ExcludeSelectItem::Single(name)) => name_parts(name)?,
            Some(ExcludeSelectItem::Multiple(names)) => names.iter().flat_map(name_parts).flatten().collect(),
        };
        let columns = self.scope().columns.iter().filter(|it| it.is_in(table) && !excluded.contains(&it.name));
        let outputs: Vec<_> =
            columns.map(|it| Output { name: it.name.clone(), value: it.value.clone(), aggregates: false }).collect();
        if outputs.is_empty() { Err(SqlError::missing("Object", table.unwrap_or("*"))) } else { Ok(outputs) }
    }

    fn groups(&mut self, group_by: &GroupByExpr, outputs: &[Output]) -> SqlResult<String> {
        match group_by {
            GroupByExpr::All(_) => {
                Ok(list(outputs.iter().zip(1..).filter(|(it, _)| !it.aggregates).map(|(_, at)| format!("{at}"))))
            }
            // SQLite reads a number here as a position, as Snowflake does.
            GroupByExpr::Expressions(terms, _) => Ok(list(self.expressions(terms)?.into_iter().map(|term| term.sql))),
        }
    }

    /// Here a select item's name comes before a column's, and a number is a position.
    fn sort_key(&mut self, key: &Expr, outputs: &[Output]) -> SqlResult<String> {
        let output = match (key, key.to_string().parse::<usize>()) {
            (Expr::Identifier(name), _) => outputs.iter().find(|output| output.name == fold(name)),
            (_, Ok(position)) => Some(outputs.get(position.wrapping_sub(1)).ok_or_else(|| {
                SqlError::compilation("002024", "42601", format!("[{position}] is not a valid order by expression"))
            })?),
            _ => None,
        };
        output.map_or_else(|| Ok(self.expression(key)?.sql), |output| Ok(output.value.sql.clone()))
    }
}

fn combine(left: &Relation, operator: &str, right: &Relation) -> SqlResult<Relation> {
    if left.columns.len() != right.columns.len() {
        return Err(SqlError::compilation(
            "001789",
            "42601",
            "invalid number of result columns for set operator input branches",
        ));
    }
    let pairs = left.columns.iter().zip(&right.columns);
    let columns: Vec<_> =
        pairs.map(|(first, second)| Column::new(&first.name, first.kind.common(second.kind))).collect();
    let widened = |side: &Relation| side.converted(&columns, |value, to| value.widen(to.kind));
    Ok(Relation { sql: format!("{} {operator} {}", widened(left)?.sql, widened(right)?.sql), columns })
}

fn default_name(expression: &Expr) -> String {
    match expression {
        Expr::Identifier(name) => fold(name),
        Expr::CompoundIdentifier(path) => path.last().map(fold).unwrap_or_default(),
        other => other.to_string().to_uppercase(),
    }
}

pub(super) fn clause(keyword: &str, body: String) -> String {
    if body.is_empty() { body } else { format!(" {keyword} {body}") }
}

/// Snowflake sorts NULL as the largest value, SQLite as the smallest.
pub(super) fn direction(term: &OrderByExpr) -> &'static str {
    let descending = matches!(term.options.sort, Some(OrderBySort::Desc));
    match (descending, term.options.nulls_first.unwrap_or(descending)) {
        (false, false) => " ASC NULLS LAST",
        (false, true) => " ASC NULLS FIRST",
        (true, false) => " DESC NULLS LAST",
        (true, true) => " DESC NULLS FIRST",
    }
}

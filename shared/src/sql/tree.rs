//! Questions about expressions. Call all of this inside `parse::with_room`.

use sqlparser::ast::{
    BinaryOperator, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, ObjectName, Select,
    TableAlias, TableFactor, Visit, VisitMut,
};

use super::{
    guard::syntax::is_listed,
    name::{self, TableName},
    walk::{self, Part, Step, walk},
};

const AGGREGATES: &str = "ANY_VALUE APPROX_COUNT_DISTINCT APPROX_PERCENTILE ARRAY_AGG ARRAYAGG ARRAY_UNIQUE_AGG AVG BOOLAND_AGG BOOLOR_AGG \
    CORR COUNT COUNT_IF HASH_AGG LISTAGG MAX MAX_BY MEDIAN MIN MIN_BY MODE OBJECT_AGG PERCENTILE_CONT PERCENTILE_DISC STDDEV STDDEV_POP \
    STDDEV_SAMP SUM VARIANCE VAR_POP VAR_SAMP ARRAY_UNION_AGG BITAND_AGG BITOR_AGG BOOLXOR_AGG COVAR_POP COVAR_SAMP GROUPING HLL \
    KURTOSIS SKEW VARIANCE_POP VARIANCE_SAMP";
/// Their first argument is a unit such as `day`, which looks like a column.
pub(super) const TAKE_A_UNIT: &str =
    "DATEADD DATEDIFF DATE_PART DATE_TRUNC TIMEADD TIMEDIFF TIMESTAMPADD TIMESTAMPDIFF";
const NOT_COLUMNS: &str = "CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP CURRENT_USER LOCALTIME LOCALTIMESTAMP";

/// A column as SQL names it: the stored forms of its qualifier and its name.
pub type ColumnName = (Option<String>, String);

/// Whether `name` is among the space-separated `names`.
pub fn is_in(names: &str, name: &str) -> bool {
    names.as_bytes().split(|byte| *byte == b' ').any(|known| known == name.as_bytes())
}

/// A call's name in upper case, and its positional arguments.
pub fn call(function: &Function) -> (String, Vec<&Expr>) {
    let arguments = match &function.args {
        FunctionArguments::List(list) => list.args.as_slice(),
        _ => &[],
    };
    let values = arguments.iter().filter_map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(value),
        _ => None,
    });
    (function.name.to_string().to_uppercase(), values.collect())
}

/// Whether it is one of the space-separated built-in functions.
fn is_one_of(names: &str, function: &Function) -> bool {
    matches!(&function.name.0[..], [name] if name.as_ident().is_some_and(|name| is_unquoted_in(names, name)))
}

fn is_unquoted_in(names: &str, name: &Ident) -> bool {
    name.quote_style.is_none() && is_listed(names, &name.value)
}

pub fn spans_rows(function: &Function) -> bool {
    function.over.is_some() || is_one_of(AGGREGATES, function)
}

fn calls(expr: &Expr, test: impl Fn(&Function) -> bool) -> bool {
    walk::any(expr, |step| matches!(step, Step::Expr(Expr::Function(function)) if test(function)))
}

/// Whether `expr` has a value for each input row, with no aggregate or window in it.
pub fn is_row_level(expr: &Expr) -> bool {
    !calls(expr, spans_rows)
}

pub fn has_aggregate(expr: &Expr) -> bool {
    !has_subquery(expr) && calls(expr, |function| function.over.is_none() && spans_rows(function))
}

/// The argument that is a unit such as `day`, if the function takes one.
pub fn unit_of(function: &Function) -> Option<&Expr> {
    let position = [TAKE_A_UNIT, "LAST_DAY"].iter().position(|names| is_one_of(names, function))?;
    call(function).1.get(position).copied()
}

/// Whether it is one of the functions that need no brackets.
pub fn is_bare_function(name: &Ident) -> bool {
    is_unquoted_in(NOT_COLUMNS, name)
}

/// Every column that `tree` names, subqueries included.
pub fn columns_in(tree: &impl Visit) -> Vec<ColumnName> {
    columns_down_to(usize::MAX, tree)
}

pub fn columns_outside_subqueries(expr: &Expr) -> Vec<ColumnName> {
    columns_down_to(0, expr)
}

fn columns_down_to(deepest_query: usize, tree: &impl Visit) -> Vec<ColumnName> {
    let (mut columns, mut units, mut queries) = (Vec::new(), Vec::new(), 0);
    walk(tree, |step| {
        let expr = match step {
            Step::Query(_) => return queries += 1,
            Step::AfterQuery => return queries -= 1,
            Step::Expr(expr) if queries <= deepest_query => expr,
            _ => return,
        };
        match expr {
            Expr::Function(function) => units.extend(unit_of(function).map(std::ptr::from_ref)),
            Expr::Identifier(name) if units.contains(&std::ptr::from_ref(expr)) || is_bare_function(name) => {}
            Expr::Identifier(_) | Expr::CompoundIdentifier(_) => columns.extend(as_column(expr)),
            _ => {}
        }
    });
    columns
}

/// The name that Snowflake stores for an identifier.
pub fn stored(ident: &Ident) -> String {
    if ident.quote_style.is_some() { name::unescaped(&ident.value) } else { ident.value.to_uppercase() }
}

/// The qualifier and name of a column, if that is all that `expr` is.
pub fn as_column(expr: &Expr) -> Option<ColumnName> {
    match expr {
        Expr::Identifier(name) => Some((None, stored(name))),
        Expr::CompoundIdentifier(parts) => match parts.as_slice() {
            [.., table, name] => Some((Some(stored(table)), stored(name))),
            _ => None,
        },
        Expr::Nested(inner) => as_column(inner),
        _ => None,
    }
}

/// Calls `visit` on the outermost expressions within `tree`, leaving out subqueries.
/// `skip` levels are passed over first: 1 gives an expression's own operands.
pub fn each_outermost(tree: &impl Visit, skip: usize, visit: &mut dyn FnMut(&Expr)) {
    let (mut depth, mut queries) = (0, 0);
    walk(tree, |step| match step {
        Step::Query(_) => queries += 1,
        Step::AfterQuery => queries -= 1,
        Step::Expr(expr) => {
            if depth == skip && queries == 0 {
                visit(expr);
            }
            depth += 1;
        }
        Step::AfterExpr(_) => depth -= 1,
        _ => {}
    });
}

pub fn has_subquery(tree: &impl Visit) -> bool {
    walk::any(tree, |step| matches!(step, Step::Query(_)))
}

/// Whether `tree` reads a table or CTE by this name alone.
pub fn reads(tree: &impl Visit, name: &str) -> bool {
    walk::any(tree, |step| matches!(step, Step::Table(table) if bare_name(table).is_some_and(|table| table == name)))
}

/// The stored form of a name of one part, such as a CTE's.
pub fn bare_name(name: &ObjectName) -> Option<String> {
    let [only] = &name.0[..] else { return None };
    only.as_ident().map(stored)
}

pub fn table_name(name: &ObjectName) -> Option<TableName> {
    let [database, schema, name] = &name.0[..] else { return None };
    let [database, schema, name] = [database, schema, name].map(|part| part.as_ident().map(stored));
    Some(TableName { database: database?, schema: schema?, name: name? })
}

/// What a SELECT itself has in FROM.
pub fn factors(select: &mut Select) -> impl Iterator<Item = &mut TableFactor> {
    select.from.iter_mut().flat_map(|from| {
        std::iter::once(&mut from.relation).chain(from.joins.iter_mut().map(|join| &mut join.relation))
    })
}

type OtherName<'a> = &'a mut dyn FnMut(&ObjectName) -> Option<Vec<String>>;

/// Reads each table for which `other` has the parts of another name from there, under the alias that it had.
/// `other` is shown every table, but one that travels in time stays, since nothing else has its history.
pub fn redirect(tree: &mut impl VisitMut, other: OtherName) {
    walk::edit(tree, |part| {
        if let Part::Source(TableFactor::Table { name, alias, version, .. }) = part
            && let Some(called) = name.0.last().and_then(|part| part.as_ident()).cloned()
            && let Some(parts) = other(name)
            && version.is_none()
        {
            alias.get_or_insert(TableAlias { explicit: false, name: called, columns: Vec::new(), at: None });
            // Quoted names keep their escapes in these trees.
            *name =
                parts.iter().map(|part| Ident::with_quote('"', part.replace('"', "\"\""))).collect::<Vec<_>>().into();
        }
    });
}

/// The conditions that AND joins in `expr`.
pub fn conjuncts(expr: &Expr) -> Vec<&Expr> {
    let (mut found, mut pending) = (Vec::new(), vec![expr]);
    while let Some(expr) = pending.pop() {
        match expr {
            Expr::BinaryOp { left, op: BinaryOperator::And, right } => pending.extend([&**right, &**left]),
            Expr::Nested(inner) if matches!(**inner, Expr::BinaryOp { op: BinaryOperator::And, .. }) => {
                pending.push(inner)
            }
            _ => found.push(expr),
        }
    }
    found
}

/// Replaces each expression within `tree` for which `replace` has another, innermost first.
pub fn rewrite(tree: &mut impl VisitMut, mut replace: impl FnMut(&Expr) -> Option<Expr>) {
    walk::edit(tree, |part| {
        if let Part::Expr(expr) = part
            && let Some(replacement) = replace(expr)
        {
            *expr = replacement;
        }
    });
}

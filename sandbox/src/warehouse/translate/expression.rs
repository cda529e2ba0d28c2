//! Operators, literals, casts and subqueries.

use sqlparser::ast::{
    BinaryOperator, CaseWhen, CastKind, CeilFloorKind, DateTimeField, Expr, InTarget, Interval, Query, TrimWhereField,
    UnaryOperator, Value,
};

use super::function::{date_function, scalar};
use super::typed::{arithmetic, compare, literal, unify};
use super::{Translator, Typed, list};
use crate::warehouse::convert::convert;
use crate::warehouse::error::{SqlError, SqlResult};
use crate::warehouse::types::SqlType;

/// SQLite's own limit is 1000.
const DEEPEST_EXPRESSION: usize = 900;

impl Translator<'_> {
    pub fn expression(&mut self, expression: &Expr) -> SqlResult<Typed> {
        if self.expression_depth == DEEPEST_EXPRESSION {
            return Err(SqlError::unsupported("an expression this deep"));
        }
        self.expression_depth += 1;
        let translated = self.translate(expression);
        self.expression_depth -= 1;
        translated
    }

    pub(super) fn expressions<'e>(&mut self, all: impl IntoIterator<Item = &'e Expr>) -> SqlResult<Vec<Typed>> {
        all.into_iter().map(|expression| self.expression(expression)).collect()
    }

    pub(super) fn optional(&mut self, expression: Option<&Expr>) -> SqlResult<Typed> {
        expression.map_or(Ok(Typed::null()), |expression| self.expression(expression))
    }

    fn translate(&mut self, expression: &Expr) -> SqlResult<Typed> {
        let not = |negated: &bool| if *negated { "NOT " } else { "" };
        Ok(match expression {
            Expr::Identifier(name) => self.column(std::slice::from_ref(name))?,
            Expr::CompoundIdentifier(path) => self.column(path)?,
            Expr::Value(value) => self.value(&value.value)?,
            Expr::TypedString(typed) => {
                self.value(&typed.value.value)?.cast(SqlType::parse(&typed.data_type.to_string())?)
            }
            Expr::Nested(inner) => self.expression(inner)?,
            Expr::Function(function) => self.function(function)?,
            Expr::Cast { kind, expr, data_type, format: None } => {
                let (value, to) = (self.expression(expr)?, SqlType::parse(&data_type.to_string())?);
                if *kind == CastKind::TryCast { value.try_cast(to)? } else { value.cast(to) }
            }
            Expr::BinaryOp { left, op, right } => self.binary(left, op, right)?,
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => {
                Typed::condition(format!("NOT {}", self.expression(expr)?.truth()))
            }
            Expr::UnaryOp { op: UnaryOperator::Minus, expr } => match &**expr {
                Expr::Value(value) if matches!(value.value, Value::Number(..)) => number(&format!("-{value}"))?,
                other => {
                    let value = self.expression(other)?.numeric();
                    Typed::new(format!("(- {})", value.sql), value.kind)
                }
            },
            Expr::UnaryOp { op: UnaryOperator::Plus, expr } => self.expression(expr)?.numeric(),
            Expr::IsNull(inner) => Typed::condition(format!("{} IS NULL", self.expression(inner)?.sql)),
            Expr::IsNotNull(inner) => Typed::condition(format!("{} IS NOT NULL", self.expression(inner)?.sql)),
            Expr::IsDistinctFrom(left, right) => compare(self.expression(left)?, "IS NOT", self.expression(right)?),
            Expr::IsNotDistinctFrom(left, right) => compare(self.expression(left)?, "IS", self.expression(right)?),
            Expr::Between { expr, negated, low, high } => {
                let (values, _) = unify(self.expressions([&**expr, low, high])?);
                Typed::condition(format!("{} {}BETWEEN {} AND {}", values[0], not(negated), values[1], values[2]))
            }
            Expr::In { expr, target: InTarget::List(items), negated, .. } => {
                let (values, _) = unify(self.expressions(std::iter::once(&**expr).chain(items))?);
                Typed::condition(format!("{} {}IN ({})", values[0], not(negated), list(&values[1..])))
            }
            Expr::In { expr, target: InTarget::Subquery(query), negated, .. } => {
                let (value, (rows, kind)) = (self.expression(expr)?, self.one_column(query)?);
                let (sides, _) = unify([value, Typed::new("i.c0", kind)]);
                Typed::condition(format!("{} {}IN (SELECT {} FROM ({rows}) i)", sides[0], not(negated), sides[1]))
            }
            Expr::Exists { subquery, negated } => {
                Typed::condition(format!("{}EXISTS ({})", not(negated), self.query(subquery)?.sql))
            }
            Expr::Subquery(query) => self.one_column(query).map(|(sql, kind)| Typed::new(format!("({sql})"), kind))?,
            Expr::Like { negated, any: false, expr, pattern, escape_char }
            | Expr::ILike { negated, any: false, expr, pattern, escape_char } => {
                let fold = if matches!(expression, Expr::ILike { .. }) { "sf_upper" } else { "" };
                let (text, pattern) = (self.expression(expr)?.text(), self.expression(pattern)?.text());
                let escape = format!("COALESCE({}, '')", self.optional(escape_char.as_deref())?.text());
                Typed::condition(format!(
                    "{}sf_like({fold}({text}), {fold}({pattern}), {fold}({escape}))",
                    not(negated)
                ))
            }
            Expr::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref())?
            }
            Expr::Trim { trim_where, trim_what, expr, trim_characters } => {
                let name = match trim_where {
                    Some(TrimWhereField::Leading) => "LTRIM",
                    Some(TrimWhereField::Trailing) => "RTRIM",
                    _ => "TRIM",
                };
                let characters = trim_what.as_deref().into_iter().chain(trim_characters.iter().flatten());
                scalar(name, &self.expressions(std::iter::once(&**expr).chain(characters))?)?
            }
            Expr::Substring { expr, substring_from, substring_for, .. } => {
                let arguments = [Some(&**expr), substring_from.as_deref(), substring_for.as_deref()];
                scalar("SUBSTR", &self.expressions(arguments.into_iter().flatten())?)?
            }
            Expr::Position { expr, r#in } => scalar("POSITION", &self.expressions([&**expr, r#in])?)?,
            Expr::Floor { expr, field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) } => {
                scalar("FLOOR", &[self.expression(expr)?])?
            }
            Expr::Ceil { expr, field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) } => {
                scalar("CEIL", &[self.expression(expr)?])?
            }
            Expr::Extract { field, expr, .. } => {
                date_function("DATE_PART", &field.to_string(), &[self.expression(expr)?])?
            }
            other => return Err(SqlError::unsupported(other)),
        })
    }

    fn one_column(&mut self, query: &Query) -> SqlResult<(String, SqlType)> {
        let relation = self.query(query)?;
        match relation.columns.as_slice() {
            [only] => Ok((relation.sql, only.kind)),
            _ => Err(SqlError::unsupported("a subquery of several columns as a value")),
        }
    }

    pub(super) fn value(&self, value: &Value) -> SqlResult<Typed> {
        Ok(match value {
            Value::Null => Typed::null(),
            Value::Boolean(truth) => Typed::condition(u8::from(*truth).to_string()),
            Value::Number(digits, _) => number(digits)?,
            Value::SingleQuotedString(text) => Typed::string(text),
            Value::DollarQuotedString(text) => Typed::string(&text.value),
            Value::Placeholder(name) if name.starts_with(['?', ':']) => {
                let position = name[1..].parse::<usize>().ok().and_then(|position| position.checked_sub(1));
                let binding = position.and_then(|position| self.bindings.get(position));
                let binding =
                    binding.ok_or_else(|| SqlError::compilation("002049", "42601", "Bind variable ? not set."))?;
                let value = convert(&binding.value.clone().into(), SqlType::TEXT, binding.kind)?;
                Typed::new(literal(&value), binding.kind)
            }
            other => return Err(SqlError::unsupported(other)),
        })
    }

    fn binary(&mut self, left: &Expr, operator: &BinaryOperator, right: &Expr) -> SqlResult<Typed> {
        use BinaryOperator as Op;
        let left = self.expression(left)?;
        if let (Op::Plus | Op::Minus, Expr::Interval(interval)) = (operator, right) {
            return shift(left, operator, interval);
        }
        let right = self.expression(right)?;
        Ok(match operator {
            Op::And | Op::Or => Typed::condition(format!("{} {operator} {}", left.truth(), right.truth())),
            Op::Eq | Op::NotEq | Op::Lt | Op::LtEq | Op::Gt | Op::GtEq => compare(left, &operator.to_string(), right),
            Op::StringConcat => scalar("CONCAT", &[left, right])?,
            Op::Plus => arithmetic(left, '+', right),
            Op::Minus => arithmetic(left, '-', right),
            Op::Multiply => arithmetic(left, '*', right),
            Op::Divide => arithmetic(left, '/', right),
            Op::Modulo => arithmetic(left, '%', right),
            other => return Err(SqlError::unsupported(other)),
        })
    }

    fn case(&mut self, operand: Option<&Expr>, branches: &[CaseWhen], otherwise: Option<&Expr>) -> SqlResult<Typed> {
        let operand = operand.map(|operand| self.expression(operand)).transpose()?;
        let conditions = self.expressions(branches.iter().map(|branch| &branch.condition))?;
        let mut results = self.expressions(branches.iter().map(|branch| &branch.result))?;
        results.push(self.optional(otherwise)?);
        let (results, kind) = unify(results);
        let mut sql = String::from("CASE");
        for (condition, result) in conditions.into_iter().zip(&results) {
            let condition = match &operand {
                Some(operand) => compare(operand.clone(), "=", condition),
                None => condition,
            };
            sql += &format!(" WHEN {} THEN {result}", condition.truth());
        }
        Ok(Typed::new(format!("({sql} ELSE {} END)", results[branches.len()]), kind))
    }
}

fn number(digits: &str) -> SqlResult<Typed> {
    let scale = digits.split_once('.').map_or(0, |(_, fraction)| fraction.trim_end_matches('0').len());
    let kind = if digits.contains(['e', 'E']) || scale > 37 { SqlType::Float } else { SqlType::decimal(scale as u8) };
    Ok(Typed::new(literal(&convert(&digits.to_owned().into(), SqlType::TEXT, kind)?), kind))
}

/// `moment + INTERVAL '3 days'`
fn shift(moment: Typed, operator: &BinaryOperator, interval: &Interval) -> SqlResult<Typed> {
    let text = interval.to_string().replace('\'', " ");
    let ["INTERVAL", count, part] = text.split_whitespace().collect::<Vec<_>>()[..] else {
        return Err(SqlError::unsupported(interval));
    };
    date_function("DATEADD", part, &[number(&format!("{operator}{count}"))?, moment])
}

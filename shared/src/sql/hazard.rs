//! The places in an expression at which a value can raise one kind of error.
//! Call all of this inside `parse::with_room`.

use sqlparser::ast::{BinaryOperator, CastKind, Expr, Function, InTarget, TypedString, Value};

use super::{
    parse,
    rule::{Fault, Kind, Rule, Target},
    tree::{self, call, each_outermost, is_in, is_row_level, spans_rows},
};

const TAKE_NUMBERS: &str =
    "ABS AVG DIV0 DIV0NULL EXP LN LOG MEDIAN MOD POW POWER ROUND SIGN SQRT STDDEV SUM VARIANCE ZEROIFNULL";
const TAKE_MOMENTS: &str = "DATEADD DATEDIFF TIMESTAMPADD TIMESTAMPDIFF";
const FIRST_NOT_NULL: &str = "COALESCE IFNULL NVL";

pub struct Hazard {
    pub operand: Expr,
    pub rule: Rule,
    /// SQL conditions under which the place is reached, from CASE and its kin.
    pub when: Vec<String>,
    /// Written in the SQL, rather than added by Snowflake.
    pub explicit: bool,
    /// Inside an aggregate or window function, and so met by every row that the node reads.
    pub before_grouping: bool,
    /// Whether it has a value for each row read, rather than for each row yielded.
    pub is_row_level: bool,
}

/// What surrounds a part of an expression.
#[derive(Clone, Default)]
struct Path {
    when: Vec<Expr>,
    in_group: bool,
}

pub struct Finder<'a> {
    pub fault: Fault,
    /// The type of a column, where it is known.
    pub column_kind: &'a dyn Fn(&Expr) -> Option<Kind>,
}

/// The type that `expr` has whatever its columns hold.
pub fn evident_kind(expr: &Expr) -> Option<Kind> {
    use BinaryOperator::{Divide, Modulo, Multiply};
    match expr {
        Expr::Nested(inner) => evident_kind(inner),
        Expr::Cast { data_type, .. } | Expr::TypedString(TypedString { data_type, .. }) => {
            Some(Target::of_type(&data_type.to_string())?.kind)
        }
        Expr::Value(value) if matches!(value.value, Value::Number(..)) => Some(Kind::Number),
        Expr::Value(value) if matches!(value.value, Value::Boolean(_)) => Some(Kind::Boolean),
        Expr::BinaryOp { op: Multiply | Divide | Modulo, .. } => Some(Kind::Number),
        Expr::Function(function) => match function.name.to_string().to_uppercase() {
            name if is_in(TAKE_NUMBERS, &name) || is_in("COUNT COUNT_IF DATEDIFF ROW_NUMBER", &name) => {
                Some(Kind::Number)
            }
            name => Some(
                Target::of_type(["TRY_TO_", "TO_", "CURRENT_"].iter().find_map(|prefix| name.strip_prefix(prefix))?)?
                    .kind,
            ),
        },
        _ => None,
    }
}

fn is_never_zero(function: &Function) -> bool {
    let (name, arguments) = call(function);
    name == "NULLIFZERO" || (name == "NULLIF" && arguments.get(1).is_some_and(|second| second.to_string() == "0"))
}

fn nested(expr: &Expr) -> Box<Expr> {
    Box::new(Expr::Nested(Box::new(expr.clone())))
}

impl Finder<'_> {
    /// The hazards in `expr`, whose own value must meet `stored` if that is given.
    pub fn find(&self, expr: &Expr, stored: Option<Rule>) -> Vec<Hazard> {
        let mut found = Vec::new();
        self.walk(expr, stored.map(|rule| (rule, false)), &Path::default(), &mut found);
        found
    }

    fn kind_of(&self, expr: &Expr) -> Option<Kind> {
        evident_kind(expr).or_else(|| (self.column_kind)(expr))
    }

    /// The operand and its rule, if `expr` is a cast, TO_ function or division that can raise this fault.
    fn as_explicit<'e>(&self, expr: &'e Expr) -> Option<(&'e Expr, Rule)> {
        match expr {
            Expr::Cast { kind: CastKind::Cast | CastKind::DoubleColon, expr, data_type, .. } => {
                Some((expr, self.fault.rule_of_type(&data_type.to_string())?))
            }
            Expr::BinaryOp { op: BinaryOperator::Divide | BinaryOperator::Modulo, right, .. }
                if self.fault == Fault::ZeroDivisor =>
            {
                Some((right, Rule::NotZero))
            }
            Expr::Function(function) => {
                let (name, arguments) = call(function);
                if let (Fault::ZeroDivisor, "MOD", [_, divisor]) = (self.fault, name.as_str(), &arguments[..]) {
                    return Some((divisor, Rule::NotZero));
                }
                let type_name = name.strip_prefix("TO_").or(is_in("DATE TIME", &name).then_some(&name))?;
                let (operand, options) = arguments.split_first()?;
                let options: Vec<String> = options.iter().map(ToString::to_string).collect();
                Some((operand, self.fault.rule_of_target(Target::of_function(type_name, &options)?)?))
            }
            _ => None,
        }
    }

    /// `expr` in a form that does not raise, if it is itself a hazard. A probe must not fail as the run did.
    pub fn softened(&self, expr: &Expr) -> Option<Expr> {
        let (operand, rule) = self.as_explicit(expr)?;
        let text = format!("CAST({operand} AS VARCHAR)");
        let sql = match (rule, expr) {
            (Rule::Converts(_), _) if self.kind_of(operand).is_some() => {
                return None;
            }
            (Rule::Converts(target) | Rule::FitsRange(target), _) => target.attempt(&text),
            (Rule::FitsLength(limit), _) => format!("LEFT({text}, {limit})"),
            (Rule::NotZero, Expr::BinaryOp { left, op, .. }) => format!("({left} {op} NULLIF({operand}, 0))"),
            (Rule::NotZero, Expr::Function(function)) => {
                format!("MOD({}, NULLIF({operand}, 0))", call(function).1.first()?)
            }
            _ => return None,
        };
        parse::expression(&sql).ok()
    }

    pub fn soft(&self, expr: &Expr) -> Expr {
        let mut expr = expr.clone();
        tree::rewrite(&mut expr, |inner| self.softened(inner));
        expr
    }

    /// A rule that Snowflake applies unasked, to compare or compute with a value of another type.
    fn implied(&self, kind: Option<Kind>) -> Option<(Rule, bool)> {
        let rule = self.fault.rule_of_target(Target::of_kind(kind?)?)?;
        Some((rule, false))
    }

    fn walk(&self, expr: &Expr, demand: Option<(Rule, bool)>, path: &Path, found: &mut Vec<Hazard>) {
        use BinaryOperator::{Divide, Eq, Gt, GtEq, Lt, LtEq, Minus, Modulo, Multiply, NotEq, Plus};
        if let Some((rule, explicit)) = demand {
            self.record(expr, rule, explicit, path, found);
        }
        match (expr, self.as_explicit(expr)) {
            (Expr::BinaryOp { left, .. }, Some((divisor, rule))) => {
                self.walk(left, None, path, found);
                // NULL divided by zero is NULL.
                self.record(divisor, rule, true, &path.and(Expr::IsNotNull(nested(left))), found);
                self.walk(divisor, None, path, found);
            }
            (_, Some((operand, rule))) => self.walk(operand, Some((rule, true)), path, found),
            (Expr::BinaryOp { left, op: Plus | Minus | Multiply | Divide | Modulo, right }, _) => {
                for side in [left, right] {
                    let is_moment = self.kind_of(side).is_some_and(|kind| kind != Kind::Number)
                        || matches!(**side, Expr::Interval(_));
                    self.walk(side, self.implied((!is_moment).then_some(Kind::Number)), path, found);
                }
            }
            (Expr::BinaryOp { left, op: Eq | NotEq | Lt | LtEq | Gt | GtEq, right }, _) => {
                for (side, other) in [(left, right), (right, left)] {
                    self.walk(side, self.implied(self.kind_of(other)), path, found);
                }
            }
            (Expr::In { expr, target: InTarget::List(list), .. }, _) => {
                self.walk_compared(expr, &list.iter().collect::<Vec<_>>(), path, found)
            }
            (Expr::Between { expr, low, high, .. }, _) => self.walk_compared(expr, &[low, high], path, found),
            (Expr::Case { operand, conditions, else_result, .. }, _) => {
                let test = |condition: &Expr| match operand {
                    Some(operand) => Expr::BinaryOp { left: nested(operand), op: Eq, right: nested(condition) },
                    None => condition.clone(),
                };
                let arms = conditions.iter().map(|arm| (Some(test(&arm.condition)), &arm.result));
                self.walk_arms(arms.chain(else_result.as_deref().map(|result| (None, result))).collect(), path, found);
            }
            (Expr::Function(function), _) => self.walk_call(expr, function, path, found),
            _ => each_outermost(expr, 1, &mut |inner| self.walk(inner, None, path, found)),
        }
    }

    fn walk_compared(&self, expr: &Expr, others: &[&Expr], path: &Path, found: &mut Vec<Hazard>) {
        self.walk(expr, self.implied(others.iter().find_map(|other| self.kind_of(other))), path, found);
        others.iter().for_each(|other| self.walk(other, self.implied(self.kind_of(expr)), path, found));
    }

    fn record(&self, operand: &Expr, rule: Rule, explicit: bool, path: &Path, found: &mut Vec<Hazard>) {
        let is_safe = match (&rule, operand) {
            (Rule::NotNull, _) => false,
            (Rule::Converts(_), _) if evident_kind(operand).is_some() => true,
            (Rule::NotZero, Expr::Function(function)) if is_never_zero(function) => true,
            (Rule::NotZero, Expr::Value(value)) => value.to_string().parse() != Ok(0.0),
            (_, Expr::Value(value)) => matches!(value.value, Value::Null),
            // A cast that imposes this rule itself is found on its own.
            _ => self.as_explicit(operand).is_some_and(|(_, own)| own == rule && rule != Rule::NotZero),
        };
        if !is_safe {
            found.push(Hazard {
                operand: self.soft(operand),
                rule,
                when: path.when.iter().map(|test| self.soft(test).to_string()).collect(),
                explicit,
                before_grouping: path.in_group,
                is_row_level: is_row_level(operand) && path.when.iter().all(is_row_level),
            });
        }
    }

    fn walk_call(&self, expr: &Expr, function: &Function, path: &Path, found: &mut Vec<Hazard>) {
        let (name, arguments) = call(function);
        match arguments[..] {
            [test, yes, no] if name == "IFF" => {
                self.walk_arms(vec![(Some(test.clone()), yes), (None, no)], path, found)
            }
            _ if is_in(FIRST_NOT_NULL, &name) => {
                // COALESCE(text, 0) converts the text.
                let (demand, mut path) =
                    (self.implied(arguments.iter().find_map(|value| evident_kind(value))), path.clone());
                for value in arguments {
                    self.walk(value, demand.clone(), &path, found);
                    path = path.and(Expr::IsNull(nested(value)));
                }
            }
            _ => {
                // A CASE around an aggregate does not keep the aggregate from being computed.
                let path = if spans_rows(function) { &Path { when: Vec::new(), in_group: true } } else { path };
                each_outermost(expr, 1, &mut |inner| {
                    let kind = match arguments.iter().position(|argument| std::ptr::eq(*argument, inner)) {
                        Some(_) if is_in(TAKE_NUMBERS, &name) => Some(Kind::Number),
                        Some(at) if is_in(TAKE_MOMENTS, &name) && (at == 2 || (at == 1 && name.ends_with("DIFF"))) => {
                            Some(if self.fault == Fault::Unconvertible(Kind::Date) {
                                Kind::Date
                            } else {
                                Kind::Timestamp
                            })
                        }
                        _ => None,
                    };
                    self.walk(inner, self.implied(kind), path, found);
                });
            }
        }
    }

    /// Each arm is reached only when its own test holds and no earlier one did.
    fn walk_arms(&self, arms: Vec<(Option<Expr>, &Expr)>, path: &Path, found: &mut Vec<Hazard>) {
        // The arms share one type, so text beside a number is converted.
        let demand = self.implied(arms.iter().find_map(|(_, result)| evident_kind(result)));
        let mut earlier = path.clone();
        for (test, result) in arms {
            let Some(test) = test else { return self.walk(result, demand, &earlier, found) };
            self.walk(&test, None, &earlier, found);
            earlier.when.push(*nested(&test));
            self.walk(result, demand.clone(), &earlier, found);
            earlier.when.pop();
            earlier.when.extend(parse::expression(&format!("NOT COALESCE({test}, FALSE)")));
        }
    }
}

impl Path {
    fn and(&self, test: Expr) -> Self {
        Self { when: self.when.iter().cloned().chain([test]).collect(), in_group: self.in_group }
    }
}

#[cfg(test)]
mod tests;

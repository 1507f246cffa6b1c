//! The typing of operators: what may be combined with what, and how a literal takes its type.

use sqlparser::ast::{self, BinaryOperator};

use super::functions::unsupported;
use super::*;
use crate::hint;

impl Binder<'_> {
    /// `value` as a `ty`, where that loses nothing.
    pub(super) fn coerce(&self, value: Typed, ty: Type) -> Checked<Expr> {
        match (&value.expr, value.ty, ty) {
            (_, Type::Null, _) => Ok(value.expr),
            (_, from, to) if from == to => Ok(value.expr),
            (Expr::Const(Value::Text(text)), ..) => Value::parse(text, ty, &self.catalog.zone)
                .map(Expr::Const)
                .ok_or_else(|| {
                    format!(
                        "'{}' is no {}. Write it like {}.",
                        hint::excerpt(text),
                        ty.name(),
                        example(ty)
                    )
                }),
            // Ids are text, and get written bare: `order_id = 10248`.
            (Expr::Const(_), Type::Number, Type::Text)
            | (_, Type::Date | Type::Wall, Type::Time | Type::Wall) => {
                self.folded(value.expr.unary(Unary::Cast(ty)))
            }
            (_, from, to) => Err(format!(
                "Type {} is needed, as in {}, not {}.",
                to.name(),
                example(to),
                from.name()
            )),
        }
    }

    /// Gives values one type, as the branches of `case` need.
    pub(super) fn unify(&self, values: Vec<Typed>) -> Checked<(Vec<Expr>, Type)> {
        let rank = |value: &&Typed| match (&value.expr, value.ty) {
            (_, Type::Null) => 0,
            (Expr::Const(_), Type::Text) => 1,
            (Expr::Const(_), Type::Number) => 2,
            (_, Type::Wall) => 4,
            (_, Type::Time) => 5,
            _ => 3,
        };
        let ty = values
            .iter()
            .max_by_key(rank)
            .map_or(Type::Null, |value| value.ty);
        Ok((
            values
                .into_iter()
                .map(|value| self.coerce(value, ty))
                .collect::<Checked<_>>()?,
            ty,
        ))
    }

    /// A text literal beside a date or time is a date if it shows no time of day, and else a time.
    pub(super) fn read_beside(&self, value: Typed, other: Type) -> Typed {
        let Expr::Const(Value::Text(text)) = &value.expr else {
            return value;
        };
        let timed = if other == Type::Wall {
            Type::Wall
        } else {
            Type::Time
        };
        let read = |ty| Some(Expr::Const(Value::parse(text, ty, &self.catalog.zone)?).typed(ty));
        other
            .has_day()
            .then(|| read(Type::Date).or_else(|| read(timed)))
            .flatten()
            .unwrap_or(value)
    }

    pub(super) fn operator(
        &mut self,
        operator: &BinaryOperator,
        left: &ast::Expr,
        right: &ast::Expr,
    ) -> Checked<Typed> {
        let (a, b) = (self.bind(left)?, self.bind(right)?);
        let comparison = match operator {
            BinaryOperator::Eq => Comparison::Eq,
            BinaryOperator::NotEq => Comparison::Ne,
            BinaryOperator::Lt => Comparison::Lt,
            BinaryOperator::LtEq => Comparison::Le,
            BinaryOperator::Gt => Comparison::Gt,
            BinaryOperator::GtEq => Comparison::Ge,
            BinaryOperator::Plus => return self.arithmetic(Binary::Add, a, b),
            BinaryOperator::Minus => return self.arithmetic(Binary::Subtract, a, b),
            BinaryOperator::Multiply => return self.arithmetic(Binary::Multiply, a, b),
            BinaryOperator::Divide => return self.arithmetic(Binary::Divide, a, b),
            BinaryOperator::Modulo => return self.arithmetic(Binary::Remainder, a, b),
            BinaryOperator::StringConcat => {
                let (a, b) = (self.cast(a, Type::Text)?, self.cast(b, Type::Text)?);
                return Ok(a.binary(Binary::Concat, b).typed(Type::Text));
            }
            other => return Err(unsupported(&other.to_string())),
        };
        if [&a, &b].iter().any(|side| side.ty == Type::Null) {
            return Err(
                "A comparison with null is never true. Write `is null` or `is not null`.".into(),
            );
        }
        Ok(self.comparison(comparison, a, b)?.typed(Type::Bool))
    }

    pub(super) fn arithmetic(&self, operator: Binary, a: Typed, b: Typed) -> Checked<Typed> {
        use Binary::{Add, Divide, Multiply, Subtract};
        use Type::{Clock, Date, Interval, Number, Time, Wall};
        let (a_type, b_type) = (a.ty, b.ty);
        let (a, b) = (self.read_beside(a, b_type), self.read_beside(b, a_type));
        let untyped = |value: &Typed| {
            value.ty == Type::Null || matches!(value.expr, Expr::Const(Value::Text(_)))
        };
        let implied = |other: Type| {
            if other == Number || !matches!(operator, Add | Subtract) {
                Number
            } else {
                Interval
            }
        };
        let left = if untyped(&a) {
            implied(if untyped(&b) { Number } else { b.ty })
        } else {
            a.ty
        };
        let right = if untyped(&b) { implied(left) } else { b.ty };
        let whole_days =
            matches!(b.expr, Expr::Const(Value::Interval(interval)) if interval.micros == 0);
        let (left, right, result) = match (left, operator, right) {
            (Number, _, Number) => (Number, Number, Number),
            (Number | Clock, Add, Date)
            | (Interval, Add, Date | Time | Wall | Clock)
            | (Number, Multiply, Interval) => {
                return self.arithmetic(
                    operator,
                    self.coerce(b, right)?.typed(right),
                    self.coerce(a, left)?.typed(left),
                );
            }
            (Date, Add | Subtract, Number) => (Date, Number, Date),
            (Date, Add | Subtract, Interval) if whole_days => {
                let (midnight, step) = (a.midnight.or(Some(Wall)), self.coerce(b, Interval)?);
                return Ok(Typed {
                    midnight,
                    ..a.expr.binary(operator, step).typed(Date)
                });
            }
            (Date, Add | Subtract, Interval) => (
                a.midnight.unwrap_or(Wall),
                Interval,
                a.midnight.unwrap_or(Wall),
            ),
            (Time | Wall | Clock | Interval, Add | Subtract, Interval) => (left, Interval, left),
            (Interval, Multiply | Divide, Number) => (Interval, Number, Interval),
            (Date, Add, Clock) => (Date, Clock, Wall),
            (Date, Subtract, Date) => (Date, Date, Number),
            (Clock, Subtract, Clock) => (Clock, Clock, Interval),
            (Date | Wall, Subtract, Date | Wall) => (Wall, Wall, Interval),
            (Date | Wall | Time, Subtract, Date | Wall | Time) => (Time, Time, Interval),
            _ => {
                return Err(format!(
                    "Types {} and {} cannot be combined so. date - date gives days, time - time an interval, and \
                     extract(epoch from interval) seconds.",
                    a.ty.name(),
                    b.ty.name()
                ));
            }
        };
        Ok(self
            .coerce(a, left)?
            .binary(operator, self.coerce(b, right)?)
            .typed(result))
    }

    pub(super) fn case(
        &mut self,
        operand: Option<&ast::Expr>,
        arms: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
    ) -> Checked<Typed> {
        let mut conditions = Vec::new();
        for arm in arms {
            conditions.push(match operand {
                Some(operand) => self.compare_trees(Comparison::Eq, operand, &arm.condition)?,
                None => self.bind_as(&arm.condition, Type::Bool)?,
            });
        }
        let results = self.bind_each(arms.iter().map(|arm| &arm.result).chain(otherwise))?;
        let ((results, ty), mut conditions) = (self.unify(results)?, conditions.into_iter());
        Ok(Expr::Case(
            results
                .into_iter()
                .flat_map(|result| conditions.next().into_iter().chain([result]))
                .collect(),
        )
        .typed(ty))
    }

    pub(super) fn bind_each<'t>(
        &mut self,
        trees: impl IntoIterator<Item = &'t ast::Expr>,
    ) -> Checked<Vec<Typed>> {
        trees.into_iter().map(|tree| self.bind(tree)).collect()
    }
}

fn example(ty: Type) -> &'static str {
    match ty {
        Type::Number => "12.5",
        Type::Text | Type::Null => "'abc'",
        Type::Bool => "a > 1",
        Type::Date => "'2026-03-31'",
        Type::Time | Type::Wall => "'2026-03-31 14:30'",
        Type::Clock => "'14:30'",
        Type::Interval => "interval '3 days'",
    }
}

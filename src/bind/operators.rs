//! Operators between two values, the typing of comparisons, and `case`, which is built of them.

use sqlparser::ast::{self, BinaryOperator};

use super::calls::unsupported;
use super::{Binder, Typed};
use crate::expr::{Binary, Checked, Comparison, Expr, Unary};
use crate::value::{Type, Value};

impl Binder<'_> {
    /// Any operator but `and` and `or`.
    pub(super) fn operator(
        &mut self,
        operator: &BinaryOperator,
        left: &ast::Expr,
        right: &ast::Expr,
    ) -> Checked<Typed> {
        if let (ast::Expr::Tuple(_), BinaryOperator::Eq | BinaryOperator::NotEq) = (left, operator)
        {
            let equal = self.rows_equal(left, right)?;
            return Ok(Typed::new(
                if *operator == BinaryOperator::Eq {
                    equal
                } else {
                    equal.negated()
                },
                Type::Bool,
            ));
        }
        let a = self.bind(left)?;
        let b = self.bind(right)?;
        match operator {
            BinaryOperator::PGExp => self.power(a, b),
            BinaryOperator::Eq => self.comparison_operator(Comparison::Eq, a, b),
            BinaryOperator::NotEq => self.comparison_operator(Comparison::Ne, a, b),
            BinaryOperator::Lt => self.comparison_operator(Comparison::Lt, a, b),
            BinaryOperator::LtEq => self.comparison_operator(Comparison::Le, a, b),
            BinaryOperator::Gt => self.comparison_operator(Comparison::Gt, a, b),
            BinaryOperator::GtEq => self.comparison_operator(Comparison::Ge, a, b),
            BinaryOperator::Plus => self.arithmetic(Binary::Add, a, b),
            BinaryOperator::Minus => self.arithmetic(Binary::Subtract, a, b),
            BinaryOperator::Multiply => self.arithmetic(Binary::Multiply, a, b),
            BinaryOperator::Divide => self.arithmetic(Binary::Divide, a, b),
            BinaryOperator::Modulo => self.arithmetic(Binary::Remainder, a, b),
            BinaryOperator::StringConcat => self.concatenation(a, b),
            other => Err(unsupported(&other.to_string())),
        }
    }

    fn concatenation(&self, a: Typed, b: Typed) -> Checked<Typed> {
        let a = self.cast(a, Type::Text)?;
        let b = self.cast(b, Type::Text)?;
        Ok(Typed::new(a.binary(Binary::Concat, b), Type::Text))
    }

    fn comparison_operator(&self, comparison: Comparison, a: Typed, b: Typed) -> Checked<Typed> {
        if a.ty == Type::Null || b.ty == Type::Null {
            return Err(
                "A comparison with null is never true. Write `is null` or `is not null`.".into(),
            );
        }
        let compared = self.comparison(comparison, a, b)?;
        Ok(Typed::new(compared, Type::Bool))
    }

    /// A comparison that another form implies, as `between` implies two.
    pub(super) fn compare_trees(
        &mut self,
        comparison: Comparison,
        a: &ast::Expr,
        b: &ast::Expr,
    ) -> Checked<Expr> {
        let a = self.bind(a)?;
        let b = self.bind(b)?;
        let compared = self.comparison(comparison, a, b)?;
        self.folded(compared)
    }

    pub(super) fn comparison(&self, comparison: Comparison, a: Typed, b: Typed) -> Checked<Expr> {
        let a_written_as = a.ty;
        let mut a = self.read_beside(a, b.ty);
        let mut b = self.read_beside(b, a_written_as);

        // `ship_date - order_date > interval '2 days'` can only mean days.
        if is_numeric_difference(&a)
            && let Some(days) = interval_in_days(&b)
        {
            b = Typed::integer(days);
        }
        // Beside a time, what `date_trunc` gives is the midnight that it is in PostgreSQL.
        if [a.ty, b.ty]
            .iter()
            .any(|ty| matches!(ty, Type::Time | Type::Wall))
        {
            a = self.with_midnight(a)?;
            b = self.with_midnight(b)?;
        }
        // Beside a plain date, a time stands for its day.
        if a.ty == Type::Date || b.ty == Type::Date {
            a = self.without_time_of_day(a)?;
            b = self.without_time_of_day(b)?;
        }

        let sides = self.unify(vec![a, b])?;
        let Ok([a, b]) = <[Expr; 2]>::try_from(sides.values) else {
            return Err("A comparison has two sides.".into());
        };
        let mut compared = a.compare(comparison, b);
        if let Expr::Compare(Comparison::Eq | Comparison::Ne, sides) = &mut compared
            && let [subject, Expr::Const(value)] = &mut **sides
        {
            self.correct_to_listed(subject, value)?;
            self.require_a_match(&subject.clone().among(vec![value.clone()]))?;
        }
        Ok(compared)
    }

    pub(super) fn without_time_of_day(&self, value: Typed) -> Checked<Typed> {
        if !matches!(value.ty, Type::Time | Type::Wall) {
            return Ok(value);
        }
        let day = self.folded(value.expr.unary(Unary::Cast(Type::Date)))?;
        Ok(Typed::new(day, Type::Date))
    }

    /// `case when … end` or, with an operand, `case x when … end`.
    pub(super) fn case(
        &mut self,
        operand: Option<&ast::Expr>,
        arms: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
    ) -> Checked<Typed> {
        let mut conditions = Vec::new();
        for arm in arms {
            let condition = match operand {
                Some(operand) => self.compare_trees(Comparison::Eq, operand, &arm.condition)?,
                None => self.bind_as(&arm.condition, Type::Bool)?,
            };
            conditions.push(condition);
        }
        let results = self.bind_each(arms.iter().map(|arm| &arm.result).chain(otherwise))?;
        let results = self.unify(results)?;

        Ok(results.into_one(|results| Expr::Case(in_turn(conditions, results))))
    }
}

/// The result of `else` comes last, when the conditions have run out.
fn in_turn(conditions: Vec<Expr>, results: Vec<Expr>) -> Vec<Expr> {
    let mut conditions = conditions.into_iter();
    let mut arms = Vec::new();
    for result in results {
        arms.extend(conditions.next());
        arms.push(result);
    }
    arms
}

fn is_numeric_difference(value: &Typed) -> bool {
    value.ty == Type::Number && matches!(value.expr, Expr::Binary(Binary::Subtract, _))
}

/// The days of a constant interval that has no other part.
fn interval_in_days(value: &Typed) -> Option<i64> {
    match &value.expr {
        Expr::Const(Value::Interval(interval)) if interval.months == 0 && interval.micros == 0 => {
            Some(interval.days.into())
        }
        _ => None,
    }
}

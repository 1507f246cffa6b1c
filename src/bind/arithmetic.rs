//! The typing of `+ - * / %`: which numbers, dates, times and intervals combine, and into what.

use super::{Binder, Typed};
use crate::expr::{Binary, Checked, Expr, Function, Grouping, Rows};
use crate::value::{Type, Value};

/// The types that an operator's two sides are coerced to, and the type that it then gives.
struct Signature {
    left: Type,
    right: Type,
    result: Type,
}

impl Binder<'_> {
    pub(super) fn arithmetic(&self, operator: Binary, a: Typed, b: Typed) -> Checked<Typed> {
        let a_written_as = a.ty;
        let a = self.read_beside(a, b.ty);
        let b = self.read_beside(b, a_written_as);

        let left = match (is_untyped(&a), is_untyped(&b)) {
            (false, _) => a.ty,
            (true, false) => implied_type(operator, b.ty),
            (true, true) => Type::Number,
        };
        let right = if is_untyped(&b) {
            implied_type(operator, left)
        } else {
            b.ty
        };

        if is_reversed(left, operator, right) {
            let b = self.coerce_typed(b, right)?;
            let a = self.coerce_typed(a, left)?;
            return self.arithmetic(operator, b, a);
        }

        // In PostgreSQL a date and an interval give a timestamp. Here it stays a date if the time of day is sure to
        // be midnight.
        let midnight = a.midnight.unwrap_or(Type::Wall);
        let moves_a_date = left == Type::Date && is_additive(operator) && right == Type::Interval;
        if moves_a_date && is_whole_days(&b) {
            return Ok(Typed {
                expr: a.expr.binary(operator, b.expr),
                ty: Type::Date,
                midnight: Some(midnight),
            });
        }
        let left = if moves_a_date { midnight } else { left };

        let Some(signature) = Signature::of(left, operator, right) else {
            return Err(format!(
                "Types {} and {} cannot be combined so. date - date gives days, time - time an interval, and \
                 extract(epoch from interval) seconds.",
                a.ty.name(),
                b.ty.name()
            ));
        };
        let mut a = self.coerce(a, signature.left)?;
        let mut b = self.coerce(b, signature.right)?;
        if is_additive(operator) && signature.left == Type::Number {
            (a, b) = (zero_if_no_rows(a), zero_if_no_rows(b));
        }
        Ok(Typed::new(a.binary(operator, b), signature.result))
    }
}

impl Signature {
    fn new(left: Type, right: Type, result: Type) -> Self {
        Self {
            left,
            right,
            result,
        }
    }

    fn of(left: Type, operator: Binary, right: Type) -> Option<Self> {
        use Binary::{Add, Divide, Multiply, Subtract};
        use Type::{Clock, Date, Interval, Number, Time, Wall};
        let signature = match (left, operator, right) {
            (Number, _, Number) => Self::new(Number, Number, Number),
            (Date, Add | Subtract, Number) => Self::new(Date, Number, Date),
            (Time | Wall | Clock | Interval, Add | Subtract, Interval) => {
                Self::new(left, Interval, left)
            }
            (Interval, Multiply | Divide, Number) => Self::new(Interval, Number, Interval),
            (Date, Add, Clock) => Self::new(Date, Clock, Wall),
            (Date, Subtract, Date) => Self::new(Date, Date, Number),
            (Clock, Subtract, Clock) => Self::new(Clock, Clock, Interval),
            (Date | Wall, Subtract, Date | Wall) => Self::new(Wall, Wall, Interval),
            (Date | Wall | Time, Subtract, Date | Wall | Time) => Self::new(Time, Time, Interval),
            _ => return None,
        };
        Some(signature)
    }
}

/// A subquery's sum of no rows is null, as in SQL. Added or taken away, that would make the whole null and drop the row,
/// where `total - (select sum(refund) …)` can only mean to take nothing away.
fn zero_if_no_rows(term: Expr) -> Expr {
    let is_a_sum = match &term {
        Expr::OverLines(figure) => figure.aggregate.function == Function::Sum,
        Expr::Subquery(subquery, _) => {
            let Grouping { stage, rows, .. } = &subquery.grouping;
            *rows == Rows::OneSummary
                && stage
                    .aggregates()
                    .all(|aggregate| aggregate.function == Function::Sum)
        }
        _ => false,
    };
    if is_a_sum {
        Expr::Coalesce(vec![term, Expr::integer(0)])
    } else {
        term
    }
}

/// Null and a text in quotes take their type from the other side.
fn is_untyped(value: &Typed) -> bool {
    value.ty == Type::Null || value.is_text_constant()
}

/// The type of an untyped value, given that of the other side.
fn implied_type(operator: Binary, other: Type) -> Type {
    if is_additive(operator) && other != Type::Number {
        Type::Interval
    } else {
        Type::Number
    }
}

fn is_additive(operator: Binary) -> bool {
    matches!(operator, Binary::Add | Binary::Subtract)
}

/// The evaluator knows `date + 1` but not `1 + date`, so such sides are swapped.
fn is_reversed(left: Type, operator: Binary, right: Type) -> bool {
    use Type::{Clock, Date, Interval, Number, Time, Wall};
    matches!(
        (left, operator, right),
        (Number | Clock, Binary::Add, Date)
            | (Interval, Binary::Add, Date | Time | Wall | Clock)
            | (Number, Binary::Multiply, Interval)
    )
}

fn is_whole_days(value: &Typed) -> bool {
    matches!(&value.expr, Expr::Const(Value::Interval(interval)) if interval.micros == 0)
}

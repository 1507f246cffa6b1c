//! Evaluates a checked expression for one row. Types were settled by the binder.

use std::borrow::Cow;
use std::cmp::Ordering;

use jiff::civil::Time;
use jiff::tz::TimeZone;

use super::{Binary, Comparison, Expr, Row, Unary, text, time};
use crate::budget::Exhausted;
use crate::value::{Interval, Number, Overflow, Type, Value, day_of, instant_at};

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum EvalError {
    #[error(transparent)]
    Overflow(#[from] Overflow),
    /// The text is left out: it is a row's, and errors are logged.
    #[error("a text could not be cast to {}", .0.name())]
    Cast(Type),
    #[error("a whole number was needed, as for days added to a date")]
    Fraction,
    #[error("a text grew past 1 MB")]
    LongText,
    #[error(
        "a subquery gave several values where one was needed; aggregate it, or give it order by and limit 1"
    )]
    SeveralRows,
    #[error(transparent)]
    Exhausted(#[from] Exhausted),
}

type Evaluated<T> = Result<T, EvalError>;

impl Expr {
    /// Columns and constants, which most expressions are, are lent rather than copied.
    #[inline(always)]
    pub fn value<'a>(&'a self, row: &Row<'a>) -> Evaluated<Cow<'a, Value>> {
        match self {
            Self::Column(column) => Ok(Cow::Borrowed(row.column(*column))),
            Self::Const(value) => Ok(Cow::Borrowed(value)),
            _ => self.owned(row).map(Cow::Owned),
        }
    }

    /// Whether a condition is true. As in `where`, null is not.
    #[inline]
    pub fn holds(&self, row: &Row) -> Evaluated<bool> {
        Ok(self.truth(row)? == Some(true))
    }

    /// True, false, or null.
    pub(super) fn truth(&self, row: &Row) -> Evaluated<Option<bool>> {
        Ok(match self {
            Self::Compare(comparison, two) => {
                let a = two[0].value(row)?;
                let b = two[1].value(row)?;
                (!a.is_null() && !b.is_null()).then(|| match comparison {
                    Comparison::Eq => a == b,
                    _ => comparison.holds(a.cmp(&b)),
                })
            }
            Self::In(one, values) => {
                let value = one.value(row)?;
                (!value.is_null()).then(|| values.binary_search(&value).is_ok())
            }
            Self::And(all) => settle(all, false, row)?,
            Self::Or(all) => settle(all, true, row)?,
            Self::Unary(Unary::Not, one) => one.truth(row)?.map(|truth| !truth),
            Self::IsNull(one) => Some(one.value(row)?.is_null()),
            _ => match *self.value(row)? {
                Value::Bool(truth) => Some(truth),
                _ => None,
            },
        })
    }

    /// The value, for callers that have not counted the work against the row's stopwatch already.
    pub fn timed_value(&self, row: &Row) -> Evaluated<Value> {
        row.spend(self.size())?;
        self.owned(row)
    }

    pub fn owned(&self, row: &Row) -> Evaluated<Value> {
        Ok(match self {
            Self::Const(value) => value.clone(),
            Self::Column(column) => row.column(*column).clone(),
            Self::Slot(slot) if row.item[*slot].is_null() => Value::Null,
            Self::Slot(slot) => row.item[*slot].clone(),
            Self::Compare(..)
            | Self::In(..)
            | Self::And(_)
            | Self::Or(_)
            | Self::IsNull(_)
            | Self::Unary(Unary::Not, _) => self.truth(row)?.map_or(Value::Null, Value::Bool),
            Self::Unary(function, one) => {
                let value = one.value(row)?;
                if let Value::Text(text) = &*value {
                    row.spend(text.len() * function.steps_a_byte())?;
                }
                function.apply(&value, row.zone)?
            }
            Self::Binary(function, two) => {
                let a = two[0].value(row)?;
                let b = two[1].value(row)?;
                // Long texts and long numbers take time in step with their size, and small ones next to none.
                let bytes = a.heap_bytes() + b.heap_bytes();
                if bytes > 0 {
                    row.spend(bytes)?;
                }
                function.apply(&a, &b, row.zone)?
            }
            Self::AnyLine(_) | Self::OverLines(_) => row.search(self)?,
            Self::Outer(inner) => inner.owned(&row.outer())?,
            Self::Subquery(subquery, arguments) => subquery.value(arguments, row)?,
            Self::Case(arms) => case(arms, row)?,
            Self::Coalesce(all) => coalesce(all, row)?,
            Self::Extreme(wanted, all) => extreme(*wanted, all, row)?,
        })
    }
}

fn case(arms: &[Expr], row: &Row) -> Evaluated<Value> {
    let mut rest = arms;
    while let [condition, result, later @ ..] = rest {
        if condition.holds(row)? {
            return result.owned(row);
        }
        rest = later;
    }
    match rest {
        [otherwise] => otherwise.owned(row),
        _ => Ok(Value::Null),
    }
}

fn coalesce(all: &[Expr], row: &Row) -> Evaluated<Value> {
    for one in all {
        let value = one.owned(row)?;
        if !matches!(value, Value::Null) {
            return Ok(value);
        }
    }
    Ok(Value::Null)
}

fn extreme(wanted: Ordering, all: &[Expr], row: &Row) -> Evaluated<Value> {
    let mut best = Value::Null;
    for one in all {
        let value = one.owned(row)?;
        if best.is_null() || (!value.is_null() && value.cmp(&best) == wanted) {
            best = value;
        }
    }
    Ok(best)
}

/// `and` and `or`. One `decisive` value settles it: false for `and`, true for `or`. Short of that, a null leaves it null.
fn settle(all: &[Expr], decisive: bool, row: &Row) -> Evaluated<Option<bool>> {
    let mut outcome = Some(!decisive);
    for one in all {
        match one.truth(row)? {
            Some(truth) if truth == decisive => return Ok(Some(decisive)),
            Some(_) => {}
            None => outcome = None,
        }
    }
    Ok(outcome)
}

impl Unary {
    fn steps_a_byte(&self) -> usize {
        match self {
            Self::Like(pattern) => pattern.steps_a_byte(),
            _ => 1,
        }
    }

    fn apply(&self, value: &Value, zone: &TimeZone) -> Evaluated<Value> {
        Ok(match (self, value) {
            (_, Value::Null) => Value::Null,
            (Self::Abs, Value::Number(number)) => Value::Number(number.abs()),
            (Self::SquareRoot, Value::Number(number)) => {
                number.square_root().map_or(Value::Null, Value::Number)
            }
            (Self::Replace { from, to }, Value::Text(whole)) => {
                Value::Text(text::replaced(whole, from, to)?)
            }
            (Self::SplitPart { separator, part }, Value::Text(whole)) => {
                Value::Text(text::part(whole, separator, *part).into())
            }
            (Self::Lower, Value::Text(text)) => Value::Text(text.to_lowercase()),
            (Self::Upper, Value::Text(text)) => Value::Text(text.to_uppercase()),
            (Self::Trim, Value::Text(text)) => Value::Text(text.trim_matches(' ').into()),
            (Self::Length, Value::Text(text)) => Value::integer(text.chars().count() as i64),
            (Self::Length, Value::List(values)) => Value::integer(values.len() as i64),
            (Self::Unnest, _) => value.clone(),
            (Self::Like(pattern), Value::Text(text)) => Value::Bool(pattern.matches(text)),
            (Self::Cast(ty), _) => cast(value, *ty, zone)?,
            (Self::Truncate(unit), _) => unit.truncate(value, zone)?,
            (Self::Extract(part), _) => part.extract(value, zone),
            (Self::ToChar(format), _) => value
                .wall(zone)
                .map_or(Value::Null, |wall| Value::Text(format.render(wall))),
            (Self::AtZone(other), Value::Time(instant)) => Value::Wall(other.to_datetime(*instant)),
            (Self::AtZone(other), Value::Wall(wall)) => Value::Time(instant_at(*wall, other)?),
            _ => Value::Null,
        })
    }
}

fn cast(value: &Value, ty: Type, zone: &TimeZone) -> Evaluated<Value> {
    Ok(match (value, ty, value.wall(zone)) {
        (Value::Text(text), ..) => Value::parse(text, ty, zone).ok_or(EvalError::Cast(ty))?,
        (_, Type::Text, _) => value.text(zone).map_or(Value::Null, Value::Text),
        (Value::Bool(truth), Type::Number, _) => Value::integer((*truth).into()),
        (_, Type::Date, Some(wall)) => Value::Date(wall.date()),
        (_, Type::Wall, Some(wall)) => Value::Wall(wall),
        (_, Type::Clock, Some(wall)) => Value::Clock(wall.time()),
        (_, Type::Time, Some(wall)) => Value::Time(instant_at(wall, zone)?),
        _ => Value::Null,
    })
}

impl Binary {
    #[inline]
    fn apply(self, a: &Value, b: &Value, zone: &TimeZone) -> Evaluated<Value> {
        let (Value::Number(a), Value::Number(b)) = (a, b) else {
            return self.apply_to_others(a, b, zone);
        };
        let result = match self {
            Self::Add => Some(a.plus(b)?),
            Self::Subtract => Some(a.minus(b)?),
            Self::Multiply => Some(a.times(b)?),
            Self::Divide => a.divided_by(b)?,
            Self::Remainder => a.remainder(b)?,
            Self::Round(mode) => Some(a.rounded(whole(b)?, mode)?),
            Self::Power => a.power(b)?,
            Self::Concat | Self::Left | Self::Right | Self::Contains | Self::Position => None,
        };
        Ok(result.map_or(Value::Null, Value::Number))
    }

    /// Dates, times, intervals and texts, kept apart so that the path for numbers stays small enough to inline.
    fn apply_to_others(self, a: &Value, b: &Value, zone: &TimeZone) -> Evaluated<Value> {
        use Value as V;
        let elapsed = |duration: jiff::SignedDuration| {
            V::Interval(Interval::elapsed(duration.as_micros() as i64))
        };
        let sign = Number::from(if self == Self::Subtract { -1 } else { 1 });
        Ok(match (self, a, b) {
            (Self::Add | Self::Subtract, V::Date(_), V::Number(days)) => {
                let days = whole(&days.times(&sign)?)?;
                let days = i32::try_from(days).map_err(|_| Overflow::Time)?;
                let interval = Interval {
                    days,
                    ..Interval::default()
                };
                time::add_interval(a, interval, zone)?
            }
            (Self::Add | Self::Subtract, _, V::Interval(interval)) => {
                time::add_interval(a, interval.times(&sign)?, zone)?
            }
            (Self::Add, V::Date(date), V::Clock(clock)) => V::Wall(date.to_datetime(*clock)),
            (Self::Subtract, V::Date(a), V::Date(b)) => {
                V::integer((day_of(*a) - day_of(*b)).into())
            }
            (Self::Subtract, V::Time(a), V::Time(b)) => elapsed(a.duration_since(*b)),
            (Self::Subtract, V::Wall(a), V::Wall(b)) => elapsed(a.duration_since(*b)),
            (Self::Subtract, V::Clock(a), V::Clock(b)) => elapsed(Time::duration_since(*a, *b)),
            (Self::Multiply, V::Interval(interval), V::Number(factor)) => {
                V::Interval(interval.times(factor)?)
            }
            (Self::Divide, V::Interval(interval), V::Number(divisor)) => {
                match Number::from(1).divided_by(divisor)? {
                    Some(factor) => V::Interval(interval.times(&factor)?),
                    None => V::Null,
                }
            }
            (Self::Contains, _, V::Null) => V::Null,
            (Self::Contains, list, _) => {
                V::Bool(matches!(list, V::List(values) if values.contains(b)))
            }
            (Self::Concat, V::Text(a), V::Text(b)) => V::Text(text::joined(a, b)?),
            (Self::Position, V::Text(a), V::Text(b)) => V::integer(text::position(a, b)),
            (Self::Left, V::Text(a), V::Number(count)) => V::Text(text::left(a, whole(count)?)),
            (Self::Right, V::Text(a), V::Number(count)) => V::Text(text::right(a, whole(count)?)),
            _ => V::Null,
        })
    }
}

fn whole(number: &Number) -> Evaluated<i64> {
    number.to_integer().ok_or(EvalError::Fraction)
}

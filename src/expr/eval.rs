//! Evaluates a checked expression for one row. Types were settled by the binder.

use std::borrow::Cow;

use compact_str::CompactString;
use jiff::civil::Time;
use jiff::tz::TimeZone;

use super::{Binary, Comparison, Expr, Unary, time};
use crate::value::{Interval, Number, Overflow, Type, Value, day_of, instant_at};

/// Where a column's value is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Item(usize),
    Line(usize),
    /// Not read, since nothing uses it.
    Absent,
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub zone: &'a TimeZone,
    /// By column.
    pub places: &'a [Place],
    /// The item's values or, after grouping, the group's slots.
    pub item: &'a [Value],
    pub line: &'a [Value],
    /// All the item's lines, `line_width` values each.
    pub lines: &'a [Value],
    pub line_width: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum EvalError {
    #[error(transparent)]
    Overflow(#[from] Overflow),
    /// The text is left out: it is a row's, and errors are logged.
    #[error("a text could not be cast to {}", .0.name())]
    Cast(Type),
    #[error("a whole number was needed, as for days added to a date")]
    Fraction,
}

type Evaluated<T> = Result<T, EvalError>;

impl<'a> Row<'a> {
    pub fn new(zone: &'a TimeZone, places: &'a [Place], item: &'a [Value]) -> Self {
        Self {
            zone,
            places,
            item,
            line: &[],
            lines: &[],
            line_width: 1,
        }
    }

    #[inline(always)]
    pub fn column(&self, column: usize) -> &'a Value {
        let value = match self.places[column] {
            Place::Item(at) => &self.item[at],
            Place::Line(at) => &self.line[at],
            Place::Absent => &Value::Null,
        };
        if matches!(value, Value::Unreadable) {
            &Value::Null
        } else {
            value
        }
    }

    /// Whether a column's stored value is not of its type. A line's column, asked of the item, looks at every line.
    pub fn is_unreadable(&self, column: usize) -> bool {
        match self.places[column] {
            Place::Item(at) => self.item[at] == Value::Unreadable,
            Place::Line(_) if self.line.is_empty() => {
                self.each_line().any(|line| line.is_unreadable(column))
            }
            Place::Line(at) => self.line[at] == Value::Unreadable,
            Place::Absent => false,
        }
    }

    pub fn each_line(&self) -> impl Iterator<Item = Self> {
        self.lines
            .chunks_exact(self.line_width)
            .map(|line| Self { line, ..*self })
    }
}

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

    #[inline]
    pub fn holds(&self, row: &Row) -> Evaluated<bool> {
        Ok(self.truth(row)? == Some(true))
    }

    /// True, false, or null.
    fn truth(&self, row: &Row) -> Evaluated<Option<bool>> {
        Ok(match self {
            Self::Compare(comparison, two) => {
                let (a, b) = (two[0].value(row)?, two[1].value(row)?);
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
            Self::AnyLine(condition) => {
                let mut outcomes = row.each_line().map(|line| condition.holds(&line));
                Some(
                    outcomes
                        .find(|outcome| *outcome != Ok(false))
                        .unwrap_or(Ok(false))?,
                )
            }
            _ => match *self.value(row)? {
                Value::Bool(truth) => Some(truth),
                _ => None,
            },
        })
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
            | Self::AnyLine(_)
            | Self::Unary(Unary::Not, _) => self.truth(row)?.map_or(Value::Null, Value::Bool),
            Self::Unary(function, one) => function.apply(&*one.value(row)?, row.zone)?,
            Self::Binary(function, two) => {
                function.apply(&*two[0].value(row)?, &*two[1].value(row)?, row.zone)?
            }
            Self::Case(arms) => {
                for arm in arms.chunks(2) {
                    if arm.len() == 1 || arm[0].holds(row)? {
                        return arm[arm.len() - 1].owned(row);
                    }
                }
                Value::Null
            }
            Self::Coalesce(all) => all
                .iter()
                .map(|one| one.owned(row))
                .find(|value| *value != Ok(Value::Null))
                .unwrap_or(Ok(Value::Null))?,
            Self::Extreme(wanted, all) => all.iter().try_fold(Value::Null, |best, one| {
                let value = one.owned(row)?;
                Evaluated::Ok(
                    if best.is_null() || (!value.is_null() && value.cmp(&best) == *wanted) {
                        value
                    } else {
                        best
                    },
                )
            })?,
        })
    }
}

/// `and` is settled by a false and `or` by a true; short of that, a null leaves it null.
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
    fn apply(&self, value: &Value, zone: &TimeZone) -> Evaluated<Value> {
        Ok(match (self, value) {
            (_, Value::Null) => Value::Null,
            (Self::Abs, Value::Number(number)) => Value::Number(number.abs()),
            (Self::Lower, Value::Text(text)) => Value::Text(text.to_lowercase()),
            (Self::Upper, Value::Text(text)) => Value::Text(text.to_uppercase()),
            (Self::Trim, Value::Text(text)) => Value::Text(text.trim_matches(' ').into()),
            (Self::Length, Value::Text(text)) => Value::integer(text.chars().count() as i64),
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
            Self::Concat | Self::Left | Self::Right => None,
        };
        Ok(result.map_or(Value::Null, Value::Number))
    }

    fn apply_to_others(self, a: &Value, b: &Value, zone: &TimeZone) -> Evaluated<Value> {
        use Value as V;
        let elapsed = |duration: jiff::SignedDuration| {
            V::Interval(Interval::elapsed(duration.as_micros() as i64))
        };
        let sign = Number::from(if self == Self::Subtract { -1 } else { 1 });
        Ok(match (self, a, b) {
            (Self::Add | Self::Subtract, V::Date(_), V::Number(days)) => {
                let days =
                    i32::try_from(whole(&days.times(&sign)?)?).map_err(|_| Overflow::Time)?;
                time::add_interval(
                    a,
                    Interval {
                        days,
                        ..Interval::default()
                    },
                    zone,
                )?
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
            (Self::Concat, V::Text(a), V::Text(b)) => {
                V::Text(CompactString::from_iter([a.as_str(), b]))
            }
            (Self::Left | Self::Right, V::Text(text), V::Number(count)) => {
                // A negative count means all but that many.
                let (count, length) = (whole(count)?, text.chars().count() as i64);
                let kept = (if count < 0 { length + count } else { count }).clamp(0, length);
                let skipped = if self == Self::Left { 0 } else { length - kept };
                V::Text(
                    text.chars()
                        .skip(skipped as usize)
                        .take(kept as usize)
                        .collect(),
                )
            }
            _ => V::Null,
        })
    }
}

fn whole(number: &Number) -> Evaluated<i64> {
    number.to_integer().ok_or(EvalError::Fraction)
}

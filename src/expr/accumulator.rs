//! The running state of one aggregate for one group. Its whole life is update, merge and finish.

use foldhash::HashSet;

use super::{
    Aggregate, EvalError, Expr, Function, Row, SortKey, Verdict, ranked, require_short_text,
};
use crate::budget::Stopwatch;
use crate::value::{Number, Overflow, Value, bytes_of};

#[derive(Clone)]
pub enum Accumulator {
    Count(i64),
    Sum {
        sum: Number,
        count: i64,
    },
    Extreme(Value),
    Numbers(Vec<Number>),
    Values(Vec<Value>),
    Moments(Box<Moments>),
    /// For `string_agg`: each text after its sort values.
    Texts(Vec<Vec<Value>>),
    /// Any aggregate with `distinct`, which is worked out at the end. It is boxed to keep the common states small.
    Distinct(Box<HashSet<Value>>),
    /// In the place of `Numbers` or `Values`: values, each with how often it occurs.
    Tallies(Vec<(Value, i64)>),
    /// The figure itself, of a group that can get no more rows.
    Finished(Value),
}

/// Sums are exact, so the variance can be had from them without the loss that floats would suffer.
#[derive(Clone)]
pub struct Moments {
    count: i64,
    sum: Number,
    squares: Number,
}

/// What became of a row.
pub enum Taken {
    /// It was filtered out, or folded in without taking memory.
    Free,
    Kept {
        bytes: usize,
    },
    /// Its value was null.
    NullValue,
    /// A negative condition of the aggregate's filter dropped it, only because a value was missing.
    NullInFilter,
}

impl Accumulator {
    pub fn new(aggregate: &Aggregate) -> Self {
        if aggregate.distinct {
            Self::Distinct(Box::default())
        } else {
            Self::plain(&aggregate.function)
        }
    }

    fn plain(function: &Function) -> Self {
        match function {
            Function::Count => Self::Count(0),
            Function::Sum | Function::Avg => Self::Sum {
                sum: Number::ZERO,
                count: 0,
            },
            Function::Extreme(_) | Function::Only => Self::Extreme(Value::Null),
            Function::Discrete { .. } | Function::Mode { .. } | Function::Collect => {
                Self::Values(Vec::new())
            }
            Function::Spread { .. } => Self::Moments(Box::new(Moments {
                count: 0,
                sum: Number::ZERO,
                squares: Number::ZERO,
            })),
            Function::Percentile(_) => Self::Numbers(Vec::new()),
            Function::Join(_) => Self::Texts(Vec::new()),
        }
    }

    /// The memory of a new state, with the first block that a list or a set allocates.
    pub fn empty_bytes(aggregate: &Aggregate) -> usize {
        let allocates =
            aggregate.keeps_values() || matches!(aggregate.function, Function::Spread { .. });
        size_of::<Self>() + if allocates { 160 } else { 0 }
    }

    #[inline(always)]
    pub fn update(&mut self, aggregate: &Aggregate, row: &Row) -> Result<Taken, EvalError> {
        if let Some(filter) = &aggregate.filter {
            match filter.verdict(row)? {
                Verdict::Holds => {}
                Verdict::Fails => return Ok(Taken::Free),
                Verdict::LacksValue => return Ok(Taken::NullInFilter),
            }
        }
        self.update_with(&aggregate.argument, aggregate, row)
    }

    /// Takes the value of `argument` for a row that has met the filter.
    #[inline(always)]
    pub fn update_with(
        &mut self,
        argument: &Expr,
        aggregate: &Aggregate,
        row: &Row,
    ) -> Result<Taken, EvalError> {
        let value = argument.value(row)?;
        if value.is_null() {
            return Ok(Taken::NullValue);
        }
        if let Self::Texts(texts) = self {
            let mut entry = Vec::with_capacity(aggregate.order.len() + 1);
            for key in &aggregate.order {
                entry.push(key.expr.owned(row)?);
            }
            entry.push(value.into_owned());
            let bytes = entry_bytes(&entry);
            texts.push(entry);
            return Ok(Taken::Kept { bytes });
        }
        Ok(match self.add(&aggregate.function, &value)? {
            0 => Taken::Free,
            bytes => Taken::Kept { bytes },
        })
    }

    /// Gives the bytes by which the state grew.
    #[inline(always)]
    fn add(&mut self, function: &Function, value: &Value) -> Result<usize, EvalError> {
        match (self, value) {
            (Self::Count(count), _) => *count += 1,
            (Self::Sum { sum, count }, Value::Number(number)) => {
                let before = sum.heap_bytes();
                sum.accumulate(number)?;
                *count += 1;
                return Ok(sum.heap_bytes().saturating_sub(before));
            }
            (Self::Extreme(best), _)
                if best.is_null() || *function == Function::Extreme(value.cmp(best)) =>
            {
                let before = std::mem::replace(best, value.clone());
                return Ok(value.heap_bytes().saturating_sub(before.heap_bytes()));
            }
            (Self::Extreme(only), _) if *function == Function::Only && only != value => {
                return Err(EvalError::SeveralRows);
            }
            (Self::Moments(moments), Value::Number(number)) => {
                return Ok(moments.absorb(&Moments {
                    count: 1,
                    sum: number.clone(),
                    squares: number.times(number)?,
                })?);
            }
            (Self::Values(values), _) => {
                values.push(value.clone());
                return Ok(value_bytes(value));
            }
            (Self::Numbers(numbers), Value::Number(number)) => {
                numbers.push(number.clone());
                return Ok(number_bytes(number));
            }
            (Self::Distinct(seen), _) => {
                return Ok(if seen.insert(value.clone()) {
                    member_bytes(value)
                } else {
                    0
                });
            }
            _ => {}
        }
        Ok(0)
    }

    /// Adds a value that occurs `times`, and gives the bytes by which the state grew; `None` for a state that must be given
    /// each occurrence.
    pub fn add_repeated(
        &mut self,
        function: &Function,
        value: &Value,
        times: i64,
    ) -> Result<Option<usize>, EvalError> {
        let repeated = |number: &Number| number.times(&times.into());
        let state = match (&mut *self, value) {
            (Self::Texts(_), _) => return Ok(None),
            (Self::Values(_), _) if *function == Function::Collect => return Ok(None),
            (Self::Count(_), _) => Self::Count(times),
            (Self::Sum { .. }, Value::Number(number)) => Self::Sum {
                sum: repeated(number)?,
                count: times,
            },
            (Self::Moments(_), Value::Number(number)) => Self::Moments(Box::new(Moments {
                count: times,
                sum: repeated(number)?,
                squares: repeated(&number.times(number)?)?,
            })),
            (Self::Tallies(tallies), _) => {
                tallies.push((value.clone(), times));
                return Ok(Some(tally_bytes(value)));
            }
            (Self::Numbers(_) | Self::Values(_), _) => Self::Tallies(vec![(value.clone(), times)]),
            _ => return self.add(function, value).map(Some),
        };
        self.merge(function, state).map(Some)
    }

    /// Gives the bytes by which the state grew.
    pub fn merge(&mut self, function: &Function, other: Self) -> Result<usize, EvalError> {
        let mut bytes = 0;
        match (&mut *self, other) {
            (Self::Count(count), Self::Count(more)) => *count += more,
            (
                Self::Sum { sum, count },
                Self::Sum {
                    sum: more,
                    count: rows,
                },
            ) => {
                let before = sum.heap_bytes();
                sum.accumulate(&more)?;
                *count += rows;
                bytes = sum.heap_bytes().saturating_sub(before);
            }
            (Self::Numbers(numbers), Self::Numbers(more)) => {
                bytes = more.iter().map(number_bytes).sum();
                numbers.extend(more);
            }
            (Self::Moments(moments), Self::Moments(more)) => bytes = moments.absorb(&more)?,
            (Self::Values(values), Self::Values(more)) => {
                bytes = more.iter().map(value_bytes).sum();
                values.extend(more);
            }
            (Self::Texts(texts), Self::Texts(more)) => {
                bytes = more.iter().map(|entry| entry_bytes(entry)).sum();
                texts.extend(more);
            }
            (Self::Distinct(seen), Self::Distinct(more)) => {
                for value in *more {
                    let size = member_bytes(&value);
                    bytes += if seen.insert(value) { size } else { 0 };
                }
            }
            (Self::Tallies(tallies), more) => {
                let more = more.into_tallies();
                bytes = more.iter().map(|(value, _)| tally_bytes(value)).sum();
                tallies.extend(more);
            }
            (_, more @ Self::Tallies(_)) => {
                *self = Self::Tallies(std::mem::replace(self, Self::Count(0)).into_tallies());
                bytes = self.merge(function, more)?;
            }
            (_, Self::Finished(figure)) => {
                bytes = figure.heap_bytes();
                *self = Self::Finished(figure);
            }
            (_, Self::Extreme(value)) if !value.is_null() => bytes = self.add(function, &value)?,
            _ => {}
        }
        Ok(bytes)
    }

    fn into_tallies(self) -> Vec<(Value, i64)> {
        match self {
            Self::Tallies(tallies) => tallies,
            Self::Numbers(numbers) => numbers
                .into_iter()
                .map(|number| (Value::Number(number), 1))
                .collect(),
            Self::Values(values) => values.into_iter().map(|value| (value, 1)).collect(),
            _ => Vec::new(),
        }
    }

    pub fn finish(self, aggregate: &Aggregate, stopwatch: &Stopwatch) -> Result<Value, EvalError> {
        stopwatch.spend(1 + self.kept_values())?;
        self.into_value(aggregate)
    }

    pub(super) fn into_value(self, aggregate: &Aggregate) -> Result<Value, EvalError> {
        Ok(match (self, &aggregate.function) {
            (Self::Distinct(seen), Function::Count) => Value::integer(seen.len() as i64),
            (Self::Distinct(seen), Function::Join(separator)) => {
                // With `distinct`, each sort value is the text itself.
                let entries = seen
                    .into_iter()
                    .map(|text| vec![text; aggregate.order.len() + 1]);
                joined(entries.collect(), &aggregate.order, separator)?
            }
            (Self::Distinct(seen), function) => {
                let mut plain = Self::plain(function);
                for value in seen.iter() {
                    plain.add(function, value)?;
                }
                plain.into_value(aggregate)?
            }
            (Self::Count(count), _) => Value::integer(count),
            (Self::Sum { sum, count }, Function::Avg) => sum
                .divided_by(&count.into())?
                .map_or(Value::Null, Value::Number),
            (Self::Sum { count: 0, .. }, _) if aggregate.is_null_if_empty => Value::Null,
            (Self::Sum { sum, .. }, _) => Value::Number(sum),
            (Self::Extreme(figure) | Self::Finished(figure), _) => figure,
            (Self::Numbers(numbers), Function::Percentile(fraction)) if !numbers.is_empty() => {
                Value::Number(ranked::percentile(numbers, fraction)?)
            }
            (Self::Texts(entries), Function::Join(separator)) => {
                joined(entries, &aggregate.order, separator)?
            }
            (Self::Values(mut values), Function::Collect) => {
                values.sort_unstable();
                Value::List(values.into())
            }
            (kept @ (Self::Values(_) | Self::Tallies(_)), function) => {
                ranked::picked(kept.into_tallies(), function)?
            }
            (
                Self::Moments(moments),
                &Function::Spread {
                    is_of_sample,
                    takes_root,
                },
            ) => {
                let variance = moments.variance(is_of_sample)?;
                let spread = if takes_root {
                    variance.and_then(|variance| variance.square_root())
                } else {
                    variance
                };
                spread.map_or(Value::Null, Value::Number)
            }
            (Self::Numbers(_) | Self::Texts(_) | Self::Moments(_), _) => Value::Null,
        })
    }

    fn kept_values(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Texts(texts) => texts.len(),
            Self::Distinct(seen) => seen.len(),
            Self::Values(values) => values.len(),
            Self::Tallies(tallies) => tallies.len(),
            Self::Count(_)
            | Self::Sum { .. }
            | Self::Extreme(_)
            | Self::Moments(_)
            | Self::Finished(_) => 0,
        }
    }
}

impl Moments {
    /// Gives the bytes by which it grew.
    fn absorb(&mut self, other: &Self) -> Result<usize, Overflow> {
        let bytes = |moments: &Self| moments.sum.heap_bytes() + moments.squares.heap_bytes();
        let before = bytes(self);
        self.count += other.count;
        self.sum.accumulate(&other.sum)?;
        self.squares.accumulate(&other.squares)?;
        Ok(bytes(self).saturating_sub(before))
    }

    /// `None` for no values, or for a sample of one.
    fn variance(&self, is_of_sample: bool) -> Result<Option<Number>, Overflow> {
        let count = Number::from(self.count);
        let spread = count
            .times(&self.squares)?
            .minus(&self.sum.times(&self.sum)?)?;
        spread.divided_by(&count.times(&(self.count - i64::from(is_of_sample)).into())?)
    }
}

fn tally_bytes(value: &Value) -> usize {
    2 * size_of::<(Value, i64)>() + value.heap_bytes()
}

fn value_bytes(value: &Value) -> usize {
    2 * size_of::<Value>() + value.heap_bytes()
}

/// A list is up to half empty.
fn number_bytes(number: &Number) -> usize {
    2 * size_of::<Number>() + number.heap_bytes()
}

fn entry_bytes(entry: &[Value]) -> usize {
    2 * size_of::<Vec<Value>>() + bytes_of(entry)
}

/// A set is up to half empty, and holds its old table beside the new one while it grows.
fn member_bytes(value: &Value) -> usize {
    3 * size_of::<Value>() + value.heap_bytes()
}

fn joined(
    mut entries: Vec<Vec<Value>>,
    order: &[SortKey],
    separator: &str,
) -> Result<Value, EvalError> {
    fn text_of(entry: &[Value]) -> &str {
        if let Some(Value::Text(text)) = entry.last() {
            text
        } else {
            ""
        }
    }
    if entries.is_empty() {
        return Ok(Value::Null);
    }
    require_short_text(
        entries
            .iter()
            .map(|entry| text_of(entry).len() + separator.len())
            .sum(),
    )?;
    entries.sort_unstable_by(|a, b| {
        SortKey::compare_all(order, a, b).then_with(|| text_of(a).cmp(text_of(b)))
    });
    let texts: Vec<&str> = entries.iter().map(|entry| text_of(entry)).collect();
    Ok(Value::Text(texts.join(separator).into()))
}

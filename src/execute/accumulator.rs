//! The running state of one aggregate for one group: update, merge, finish.

use bigdecimal::RoundingMode;
use foldhash::HashSet;

use crate::expr::{Aggregate, EvalError, Function, Row, SortKey};
use crate::value::{Number, Overflow, Value};

#[derive(Clone)]
pub enum Accumulator {
    Count(i64),
    Sum(Number, i64),
    Extreme(Value),
    Numbers(Vec<Number>),
    /// For `string_agg`: each text after its sort values.
    Texts(Vec<Vec<Value>>),
    /// Any aggregate with `distinct`, which is worked out at the end. Boxed, to keep the common states small.
    Distinct(Box<HashSet<Value>>),
}

/// What became of a row.
#[derive(PartialEq)]
pub enum Taken {
    /// It was filtered out, or folded in without taking memory.
    Free,
    Kept,
    /// Its value was null.
    Missing,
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
            Function::Sum | Function::Avg => Self::Sum(Number::ZERO, 0),
            Function::Extreme(_) => Self::Extreme(Value::Null),
            Function::Percentile(_) => Self::Numbers(Vec::new()),
            Function::Join(_) => Self::Texts(Vec::new()),
        }
    }

    #[inline(always)]
    pub fn update(&mut self, aggregate: &Aggregate, row: &Row) -> Result<Taken, EvalError> {
        if let Some(filter) = &aggregate.filter
            && !filter.holds(row)?
        {
            return Ok(Taken::Free);
        }
        let value = aggregate.argument.value(row)?;
        if value.is_null() {
            return Ok(Taken::Missing);
        }
        if let Self::Texts(texts) = self {
            let sort_values = aggregate.order.iter().map(|key| key.expr.owned(row));
            texts.push(
                sort_values
                    .chain([Ok(value.into_owned())])
                    .collect::<Result<_, _>>()?,
            );
            return Ok(Taken::Kept);
        }
        Ok(self.add(&aggregate.function, &value)?)
    }

    #[inline(always)]
    fn add(&mut self, function: &Function, value: &Value) -> Result<Taken, Overflow> {
        match (self, value) {
            (Self::Count(count), _) => *count += 1,
            (Self::Sum(sum, count), Value::Number(number)) => {
                sum.accumulate(number)?;
                *count += 1;
            }
            (Self::Extreme(best), _)
                if best.is_null() || *function == Function::Extreme(value.cmp(best)) =>
            {
                *best = value.clone()
            }
            (Self::Numbers(numbers), Value::Number(number)) => {
                numbers.push(number.clone());
                return Ok(Taken::Kept);
            }
            (Self::Distinct(seen), _) => {
                return Ok(if seen.insert(value.clone()) {
                    Taken::Kept
                } else {
                    Taken::Free
                });
            }
            _ => {}
        }
        Ok(Taken::Free)
    }

    /// Gives how many more values are now kept.
    pub fn merge(&mut self, function: &Function, other: Self) -> Result<usize, Overflow> {
        let before = self.kept();
        match (&mut *self, other) {
            (Self::Count(count), Self::Count(more)) => *count += more,
            (Self::Sum(sum, count), Self::Sum(more, rows)) => {
                (*sum, *count) = (sum.plus(&more)?, *count + rows)
            }
            (Self::Numbers(numbers), Self::Numbers(more)) => numbers.extend(more),
            (Self::Texts(texts), Self::Texts(more)) => texts.extend(more),
            (Self::Distinct(seen), Self::Distinct(more)) => seen.extend(*more),
            (_, Self::Extreme(value)) if !value.is_null() => _ = self.add(function, &value)?,
            _ => {}
        }
        Ok(self.kept() - before)
    }

    fn kept(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Texts(texts) => texts.len(),
            Self::Distinct(seen) => seen.len(),
            Self::Count(_) | Self::Sum(..) | Self::Extreme(_) => 0,
        }
    }

    pub fn finish(self, aggregate: &Aggregate) -> Result<Value, Overflow> {
        Ok(match (self, &aggregate.function) {
            (Self::Distinct(seen), Function::Join(_)) => {
                let with_sort_values = |text| vec![text; aggregate.order.len() + 1];
                Self::Texts(seen.into_iter().map(with_sort_values).collect()).finish(aggregate)?
            }
            (Self::Distinct(seen), function) => {
                let mut plain = Self::plain(function);
                seen.iter()
                    .try_for_each(|value| plain.add(function, value).map(drop))?;
                plain.finish(aggregate)?
            }
            (Self::Count(count), _) => Value::integer(count),
            (Self::Sum(sum, count), Function::Avg) => sum
                .divided_by(&count.into())?
                .map_or(Value::Null, Value::Number),
            (Self::Sum(sum, _), _) => Value::Number(sum),
            (Self::Extreme(best), _) => best,
            (Self::Numbers(numbers), Function::Percentile(fraction)) if !numbers.is_empty() => {
                Value::Number(percentile(numbers, fraction)?)
            }
            (Self::Texts(mut texts), Function::Join(separator)) if !texts.is_empty() => {
                texts.sort_by(|a, b| {
                    SortKey::compare_all(&aggregate.order, a, b)
                        .then_with(|| a.last().cmp(&b.last()))
                });
                let texts = texts.iter().filter_map(|values| {
                    if let Some(Value::Text(text)) = values.last() {
                        Some(text.as_str())
                    } else {
                        None
                    }
                });
                Value::Text(texts.collect::<Vec<_>>().join(separator).into())
            }
            (Self::Numbers(_) | Self::Texts(_), _) => Value::Null,
        })
    }
}

/// The value at `fraction` of the way through, between its two neighbours.
fn percentile(mut numbers: Vec<Number>, fraction: &Number) -> Result<Number, Overflow> {
    let place = fraction.times(&(numbers.len() as i64 - 1).into())?;
    let below = place.rounded(0, RoundingMode::Floor)?;
    let (_, low, above) = numbers.select_nth_unstable(below.to_integer().unwrap_or(0) as usize);
    let high = above.iter().min().unwrap_or(low);
    low.plus(&high.minus(low)?.times(&place.minus(&below)?)?)
}

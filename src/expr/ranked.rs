//! The aggregates that go by a value's place among all the others: percentiles and the mode.

use bigdecimal::RoundingMode;

use super::Function;
use crate::value::{Number, Overflow, Value};

/// The value at `fraction` of the way through, between its two neighbours. There is at least one number.
pub fn percentile(mut numbers: Vec<Number>, fraction: &Number) -> Result<Number, Overflow> {
    let place = Place::of(fraction, numbers.len() as i64)?;
    let (_, low, above) = numbers.select_nth_unstable(place.below as usize);
    let high = above.iter().min().unwrap_or(low);
    place.between(low, high)
}

/// What a function makes of some values, each with how often it occurs.
pub fn picked(mut tallies: Vec<(Value, i64)>, function: &Function) -> Result<Value, Overflow> {
    tallies.sort_unstable();
    if let Function::Discrete {
        descending: true, ..
    }
    | Function::Mode { descending: true } = function
    {
        tallies.reverse();
    }
    let count = occurrences(&tallies);
    let chosen = match function {
        Function::Percentile(fraction) => {
            let place = Place::of(fraction, count)?;
            let low = nth(&tallies, place.below);
            return Ok(match (low, nth(&tallies, place.below + 1).or(low)) {
                (Some(Value::Number(low)), Some(Value::Number(high))) => {
                    Value::Number(place.between(low, high)?)
                }
                _ => Value::Null,
            });
        }
        Function::Discrete { fraction, .. } => {
            let needed = fraction
                .times(&count.into())?
                .rounded(0, RoundingMode::Ceiling)?;
            nth(&tallies, (needed.to_integer().unwrap_or(0) - 1).max(0))
        }
        _ => tallies
            .chunk_by(|(a, _), (b, _)| a == b)
            .min_by_key(|run| std::cmp::Reverse(occurrences(run)))
            .map(|run| &run[0].0),
    };
    Ok(chosen.cloned().unwrap_or_default())
}

fn occurrences(tallies: &[(Value, i64)]) -> i64 {
    tallies.iter().map(|(_, times)| times).sum()
}

/// The value that has `before` occurrences before it.
fn nth(tallies: &[(Value, i64)], before: i64) -> Option<&Value> {
    let mut passed = 0;
    let found = tallies.iter().find(|(_, times)| {
        passed += times;
        passed > before
    });
    found.map(|(value, _)| value)
}

/// A place in a sorted list, which may lie between two of its values.
struct Place {
    below: i64,
    beyond: Number,
}

impl Place {
    fn of(fraction: &Number, count: i64) -> Result<Self, Overflow> {
        let place = fraction.times(&(count - 1).into())?;
        let below = place.rounded(0, RoundingMode::Floor)?;
        Ok(Self {
            below: below.to_integer().unwrap_or(0),
            beyond: place.minus(&below)?,
        })
    }

    fn between(&self, low: &Number, high: &Number) -> Result<Number, Overflow> {
        low.plus(&high.minus(low)?.times(&self.beyond)?)
    }
}

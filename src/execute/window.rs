//! Window functions over the groups.

use super::Finisher;
use crate::expr::{Accumulator, Aggregate, Expr, SortKey, Taken, Window, WindowFunction};
use crate::failure::Failure;
use crate::partial::{Evaluated, Grid};
use crate::value::Value;

pub struct Outcome {
    /// Some group's value was taken from another group, and that one was flagged.
    pub has_looked_at_flagged: bool,
}

/// Sets `slot` of each group to the window's value. `is_flagged` is asked of a group's key.
pub fn evaluate(
    finisher: &Finisher,
    window: &Window,
    grid: &mut Grid,
    slot: usize,
    is_flagged: impl Fn(&[Value]) -> bool,
) -> Result<Outcome, Failure> {
    let mut groups: Vec<usize> = (0..grid.count()).collect();
    let partitions = Evaluated::new(
        finisher.evaluator(),
        &Vec::from_iter(&window.partition),
        grid,
        &groups,
    )?;
    let sort_keys: Vec<&Expr> = window.order.iter().map(|key| &key.expr).collect();
    let sort_values = Evaluated::new(finisher.evaluator(), &sort_keys, grid, &groups)?;
    finisher.workspace.stopwatch.spend(groups.len())?;
    groups.sort_unstable_by(|&a, &b| {
        (partitions.of(a).cmp(partitions.of(b)))
            .then_with(|| SortKey::compare_all(&window.order, sort_values.of(a), sort_values.of(b)))
            .then_with(|| grid.key(a).cmp(grid.key(b)))
    });

    let mut has_looked_at_flagged = false;
    for groups in groups.chunk_by(|&a, &b| partitions.of(a) == partitions.of(b)) {
        let flagged = (0..groups.len()).filter(|place| is_flagged(grid.key(groups[*place])));
        has_looked_at_flagged |= flagged
            .into_iter()
            .any(|place| is_looked_at(window, place, groups.len()));
        let mut partition = Partition {
            finisher,
            window,
            grid,
            slot,
            groups,
            sort_values: &sort_values,
        };
        match &window.function {
            WindowFunction::RowNumber => partition.number()?,
            WindowFunction::Tile(buckets) => partition.tile(*buckets)?,
            WindowFunction::End { value, is_last } => partition.end(value, *is_last)?,
            WindowFunction::Rank { dense: false } => partition.rank()?,
            WindowFunction::Rank { dense: true } => partition.rank_densely()?,
            WindowFunction::Shift {
                value,
                back,
                default,
            } => partition.shift(value, *back, default)?,
            WindowFunction::Aggregate(aggregate) => match window.preceding {
                Some(preceding) => partition.moving(aggregate, preceding)?,
                None => partition.running(aggregate)?,
            },
        }
    }
    Ok(Outcome {
        has_looked_at_flagged,
    })
}

/// Whether another group of a partition of `length` takes a value from the one at `place`.
fn is_looked_at(window: &Window, place: usize, length: usize) -> bool {
    let distance = match &window.function {
        WindowFunction::Shift { back, .. } => *back,
        _ => window.preceding.map_or(0, |rows| rows.min(1) as i64),
    };
    distance != 0 && (0..length as i64).contains(&(place as i64 + distance))
}

struct Partition<'p> {
    finisher: &'p Finisher<'p>,
    window: &'p Window,
    grid: &'p mut Grid,
    slot: usize,
    /// In the window's order.
    groups: &'p [usize],
    sort_values: &'p Evaluated,
}

impl<'p> Partition<'p> {
    /// The runs of groups that tie in the window's order.
    fn ties(&self) -> Vec<&'p [usize]> {
        self.groups
            .chunk_by(|&a, &b| self.sort_values.of(a) == self.sort_values.of(b))
            .collect()
    }

    fn set(&mut self, groups: &[usize], value: &Value) -> Result<(), Failure> {
        for &group in groups {
            self.finisher
                .workspace
                .stopwatch
                .spend(1 + value.heap_bytes())?;
            self.grid.set(group, self.slot, value.clone())?;
        }
        Ok(())
    }

    fn number(&mut self) -> Result<(), Failure> {
        for (number, &group) in (1..).zip(self.groups) {
            self.set(&[group], &Value::integer(number))?;
        }
        Ok(())
    }

    /// Where the groups do not divide evenly, the first buckets each have one more.
    fn tile(&mut self, buckets: usize) -> Result<(), Failure> {
        let mut rest = self.groups;
        for (number, left) in (1..).zip((1..=buckets.min(rest.len())).rev()) {
            let (bucket, later) = rest.split_at(rest.len().div_ceil(left));
            self.set(bucket, &Value::integer(number))?;
            rest = later;
        }
        Ok(())
    }

    fn end(&mut self, value: &Expr, is_last: bool) -> Result<(), Failure> {
        let group = self.groups[if is_last { self.groups.len() - 1 } else { 0 }];
        let value = value.timed_value(&self.finisher.row(self.grid, group))?;
        self.set(self.groups, &value)
    }

    fn rank(&mut self) -> Result<(), Failure> {
        let mut rank = 1;
        for tied in self.ties() {
            self.set(tied, &Value::integer(rank))?;
            rank += tied.len() as i64;
        }
        Ok(())
    }

    fn rank_densely(&mut self) -> Result<(), Failure> {
        for (rank, tied) in (1..).zip(self.ties()) {
            self.set(tied, &Value::integer(rank))?;
        }
        Ok(())
    }

    fn shift(&mut self, value: &Expr, back: i64, default: &Expr) -> Result<(), Failure> {
        for (place, &group) in (0..).zip(self.groups) {
            let other = usize::try_from(place - back)
                .ok()
                .and_then(|other| self.groups.get(other));
            let shifted = match other {
                Some(&other) => value.timed_value(&self.finisher.row(self.grid, other))?,
                None => default.timed_value(&self.finisher.row(self.grid, group))?,
            };
            self.set(&[group], &shifted)?;
        }
        Ok(())
    }

    /// From the first group to this one. Unless the frame counts rows, those that tie with this one are in it too.
    fn running(&mut self, aggregate: &Aggregate) -> Result<(), Failure> {
        let steps = if self.window.by_rows {
            self.groups.chunks(1).collect()
        } else {
            self.ties()
        };
        let mut state = Accumulator::new(aggregate);
        for step in steps {
            let value = self.add_and_finish(&mut state, aggregate, step)?;
            self.set(step, &value)?;
        }
        Ok(())
    }

    /// Each frame is worked out afresh, since a `min` cannot take a value back.
    fn moving(&mut self, aggregate: &Aggregate, preceding: usize) -> Result<(), Failure> {
        for (place, &group) in self.groups.iter().enumerate() {
            let frame = &self.groups[place.saturating_sub(preceding)..=place];
            let value = self.add_and_finish(&mut Accumulator::new(aggregate), aggregate, frame)?;
            self.set(&[group], &value)?;
        }
        Ok(())
    }

    fn add_and_finish(
        &self,
        state: &mut Accumulator,
        aggregate: &Aggregate,
        groups: &[usize],
    ) -> Result<Value, Failure> {
        let workspace = self.finisher.workspace;
        let steps_a_group: usize = aggregate.expressions().map(Expr::size).sum();
        // A state that keeps values is used for one whole partition, so its room is needed only here.
        let mut room = workspace.memory.reservation();
        for &group in groups {
            workspace.stopwatch.spend(steps_a_group)?;
            if let Taken::Kept { bytes } =
                state.update(aggregate, &self.finisher.row(self.grid, group))?
            {
                // The state is copied to be finished.
                room.grow(2 * bytes)?;
            }
        }
        Ok(state.clone().finish(aggregate, &workspace.stopwatch)?)
    }
}

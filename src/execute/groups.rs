//! Groups and their accumulators, in flat arrays: memory follows the groups, not the rows.

use std::hash::{BuildHasher, Hash, Hasher};

use hashbrown::HashTable;

use super::accumulator::{Accumulator, Taken};
use super::{Failure, Sink};
use crate::expr::{Aggregate, EvalError, Expr, Row, Slot, Stage};
use crate::value::Value;

pub const MAX_GROUPS: usize = 250_000;
/// Distinct values, percentile values and texts to join, over all groups.
const MAX_KEPT_VALUES: usize = 2_000_000;
/// Groups times their keys and aggregates.
const MAX_CELLS: usize = 3_000_000;

/// A row of slots for each group, in no order.
pub struct Grid {
    pub count: usize,
    width: usize,
    key_width: usize,
    cells: Vec<Value>,
}

impl Grid {
    pub fn row(&self, group: usize) -> &[Value] {
        &self.cells[group * self.width..][..self.width]
    }

    /// Groups that tie in any order go by this, so that a result never depends on which page came first.
    pub fn key(&self, group: usize) -> &[Value] {
        &self.row(group)[..self.key_width]
    }

    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut [Value]> {
        self.cells.chunks_mut(self.width.max(1))
    }

    pub fn only(&self, groups: &[usize]) -> Self {
        Self {
            count: groups.len(),
            cells: groups
                .iter()
                .flat_map(|group| self.row(*group))
                .cloned()
                .collect(),
            ..*self
        }
    }
}

pub struct Groups<'a> {
    stage: &'a Stage,
    keys: Vec<&'a Expr>,
    aggregates: Vec<&'a Aggregate>,
    /// Each group's hash and number.
    table: HashTable<(u32, u32)>,
    key_values: Vec<Value>,
    accumulators: Vec<Accumulator>,
    /// For each aggregate, the rows whose value was null.
    pub missing: Vec<u64>,
    kept_values: usize,
    key: Vec<Value>,
}

impl<'a> Groups<'a> {
    pub fn new(stage: &'a Stage) -> Self {
        let aggregates: Vec<_> = stage.aggregates().collect();
        Self {
            stage,
            keys: stage.keys().collect(),
            missing: vec![0; aggregates.len()],
            aggregates,
            table: HashTable::new(),
            key_values: Vec::new(),
            accumulators: Vec::new(),
            kept_values: 0,
            key: Vec::new(),
        }
    }

    pub fn count(&self) -> usize {
        self.table.len()
    }

    pub fn key_of(&self, group: usize) -> &[Value] {
        &self.key_values[group * self.keys.len()..][..self.keys.len()]
    }

    /// The number of the group with this key, which is made if it is new.
    #[inline]
    pub fn group(&mut self, key: &[Value]) -> Result<usize, Failure> {
        let mut hasher = foldhash::fast::FixedState::default().build_hasher();
        key.iter().for_each(|value| {
            if let Value::Text(text) = value {
                hasher.write(text.as_bytes())
            } else {
                value.hash(&mut hasher)
            }
        });
        let hash = hasher.finish() as u32;
        // The table takes its buckets from a hash's low bits and its tags from the high ones.
        let widen = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        if let Some((_, group)) = self.table.find(widen(hash), |(_, group)| {
            self.key_of(*group as usize) == key
        }) {
            return Ok(*group as usize);
        }
        let group = self.count();
        if group == MAX_GROUPS || group * self.stage.slots.len() > MAX_CELLS {
            return Err(Failure::Input(format!(
                "There are over {group} groups. Group more coarsely, narrow the range, or drop empty time buckets with having count(*) > 0."
            )));
        }
        self.table
            .insert_unique(widen(hash), (hash, group as u32), |(hash, _)| widen(*hash));
        self.key_values.extend_from_slice(key);
        self.accumulators.extend(
            self.aggregates
                .iter()
                .map(|aggregate| Accumulator::new(aggregate)),
        );
        Ok(group)
    }

    fn keep(&mut self, values: usize) -> Result<(), Failure> {
        self.kept_values += values;
        if self.kept_values > MAX_KEPT_VALUES {
            let what = "distinct counts, percentiles and string_agg";
            return Err(Failure::Input(format!(
                "Over {MAX_KEPT_VALUES} values are needed for {what}. Narrow the range."
            )));
        }
        Ok(())
    }

    /// Windows and lookups are left null.
    pub fn finish(mut self) -> Result<Grid, Failure> {
        if self.keys.is_empty() {
            // Figures over no rows are still one row.
            self.group(&[])?;
        }
        let (count, width, key_width) = (self.count(), self.stage.slots.len(), self.keys.len());
        let (mut keys, mut accumulators) =
            (self.key_values.into_iter(), self.accumulators.into_iter());
        let mut cells = Vec::with_capacity(count * width);
        for slot in self.stage.slots.iter().cycle().take(count * width) {
            let value = match slot {
                Slot::Key(_) => keys.next(),
                Slot::Aggregate(aggregate) => accumulators
                    .next()
                    .map(|state| state.finish(aggregate))
                    .transpose()
                    .map_err(EvalError::from)?,
                Slot::Window(_) | Slot::Lookup { .. } => None,
            };
            cells.push(value.unwrap_or_default());
        }
        Ok(Grid {
            count,
            width,
            key_width,
            cells,
        })
    }
}

impl Sink for Groups<'_> {
    #[inline]
    fn push(&mut self, row: &Row, _: (usize, usize)) -> Result<(), Failure> {
        let group = match self.keys[..] {
            [] if self.count() == 1 => 0,
            [only] => self.group(std::slice::from_ref(&*only.value(row)?))?,
            _ => {
                let mut key = std::mem::take(&mut self.key);
                key.clear();
                for expr in &self.keys {
                    key.push(expr.value(row)?.into_owned());
                }
                let group = self.group(&key);
                self.key = key;
                group?
            }
        };
        for at in 0..self.aggregates.len() {
            match self.accumulators[group * self.aggregates.len() + at]
                .update(self.aggregates[at], row)?
            {
                Taken::Free => {}
                Taken::Kept => self.keep(1)?,
                Taken::Missing => self.missing[at] += 1,
            }
        }
        Ok(())
    }

    fn merge(&mut self, mut other: Self) -> Result<(), Failure> {
        self.missing
            .iter_mut()
            .zip(&other.missing)
            .for_each(|(missing, more)| *missing += more);
        let mut states = std::mem::take(&mut other.accumulators).into_iter();
        for theirs in 0..other.count() {
            let start = self.group(other.key_of(theirs))? * self.aggregates.len();
            for (at, state) in states.by_ref().take(self.aggregates.len()).enumerate() {
                let kept =
                    self.accumulators[start + at].merge(&self.aggregates[at].function, state);
                self.keep(kept.map_err(EvalError::from)?)?;
            }
        }
        Ok(())
    }
}

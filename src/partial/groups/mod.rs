//! Groups and their accumulators, in flat arrays: memory follows the groups, not the rows.

mod in_bulk;

use std::hash::{BuildHasher, Hash, Hasher};

use hashbrown::HashTable;

use super::grid::Grid;
use crate::budget::{Memory, Reservation, Workspace};
use crate::expr::{Accumulator, Aggregate, Expr, Row, Slot, Stage, Taken};
use crate::failure::Failure;
use crate::value::{Value, bytes_of};

/// A sort cannot be stopped at the deadline, and one of this many groups takes a fraction of a second.
const MAX_GROUPS: usize = 250_000;

/// Both halves are 32 bits, so that the table stays in the processor's cache.
struct Entry {
    hash: u32,
    group: u32,
}

/// The rows that a missing value kept out of an aggregate.
#[derive(Clone, Copy, Default)]
pub struct Missing {
    pub in_argument: u64,
    pub in_filter: u64,
}

pub struct Groups<'a> {
    stage: &'a Stage,
    keys: Vec<&'a Expr>,
    aggregates: Vec<&'a Aggregate>,
    /// The position of the key that is an `unnest`, if one is.
    unnested: Option<usize>,
    table: HashTable<Entry>,
    /// Each group's keys, one group after another.
    key_values: Vec<Value>,
    /// Each group's accumulators, likewise.
    accumulators: Vec<Accumulator>,
    /// One for each aggregate.
    missing: Vec<Missing>,
    /// Reused from row to row, so that finding a group allocates nothing.
    spare_key: Vec<Value>,
    /// Once groups have been dropped, how many of them met `having`.
    passed_over: Option<usize>,
    room: Reservation,
}

impl<'a> Groups<'a> {
    pub fn new(stage: &'a Stage, memory: &Memory) -> Self {
        let aggregates: Vec<_> = stage.aggregates().collect();
        Self {
            stage,
            keys: stage.keys().collect(),
            missing: vec![Missing::default(); aggregates.len()],
            aggregates,
            unnested: stage.keys().position(Expr::is_unnest),
            table: HashTable::new(),
            key_values: Vec::new(),
            accumulators: Vec::new(),
            spare_key: Vec::new(),
            passed_over: None,
            room: memory.reservation(),
        }
    }

    pub fn count(&self) -> usize {
        self.table.len()
    }

    pub fn key_of(&self, group: usize) -> &[Value] {
        &self.key_values[group * self.keys.len()..][..self.keys.len()]
    }

    pub fn missing(&self) -> &[Missing] {
        &self.missing
    }

    #[inline]
    pub fn add(&mut self, row: &Row) -> Result<(), Failure> {
        if let Some(at) = self.unnested {
            return self.add_for_each_value(row, at);
        }
        let group = self.group_of(row)?;
        self.add_to(group, row)
    }

    /// Adds the row once for each value of the list that is its key at position `at`.
    #[inline(never)]
    fn add_for_each_value(&mut self, row: &Row, at: usize) -> Result<(), Failure> {
        let mut key: Vec<Value> = self
            .keys
            .iter()
            .map(|expr| expr.owned(row))
            .collect::<Result<_, _>>()?;
        let Value::List(values) = std::mem::take(&mut key[at]) else {
            return Ok(());
        };
        let steps_a_value = self.stage.row_expressions().map(Expr::size).sum();
        for value in values.iter() {
            row.spend(steps_a_value)?;
            key[at] = value.clone();
            let group = self.find_or_make(&key)?;
            self.add_to(group, row)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn add_to(&mut self, group: usize, row: &Row) -> Result<(), Failure> {
        let first = group * self.aggregates.len();
        for at in 0..self.aggregates.len() {
            match self.accumulators[first + at].update(self.aggregates[at], row)? {
                Taken::Free => {}
                Taken::Kept { bytes } => self.room.grow(bytes)?,
                Taken::NullValue => self.missing[at].in_argument += 1,
                Taken::NullInFilter => self.missing[at].in_filter += 1,
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn group_of(&mut self, row: &Row) -> Result<usize, Failure> {
        match self.keys[..] {
            [] if self.count() == 1 => Ok(0),
            [only] => self.find_or_make(std::slice::from_ref(&*only.value(row)?)),
            _ => {
                let mut key = std::mem::take(&mut self.spare_key);
                key.clear();
                for expr in &self.keys {
                    key.push(expr.value(row)?.into_owned());
                }
                let group = self.find_or_make(&key);
                self.spare_key = key;
                group
            }
        }
    }

    /// The number of the group with this key.
    #[inline]
    pub fn find_or_make(&mut self, key: &[Value]) -> Result<usize, Failure> {
        let hash = hash_of(key);
        match self.find_by_hash(key, hash) {
            Some(group) => Ok(group),
            None => self.make(key, hash),
        }
    }

    pub fn find(&self, key: &[Value]) -> Option<usize> {
        self.find_by_hash(key, hash_of(key))
    }

    #[inline(always)]
    fn find_by_hash(&self, key: &[Value], hash: u32) -> Option<usize> {
        let is_it = |entry: &Entry| self.key_of(entry.group as usize) == key;
        Some(self.table.find(widened(hash), is_it)?.group as usize)
    }

    fn make(&mut self, key: &[Value], hash: u32) -> Result<usize, Failure> {
        let group = self.count();
        if group == MAX_GROUPS {
            return Err(too_many_groups());
        }
        let states: usize = self
            .aggregates
            .iter()
            .map(|aggregate| Accumulator::empty_bytes(aggregate))
            .sum();
        self.room
            .grow(2 * size_of::<Entry>() + bytes_of(key) + states)?;
        self.table.insert_unique(
            widened(hash),
            Entry {
                hash,
                group: group as u32,
            },
            |entry| widened(entry.hash),
        );
        self.key_values.extend_from_slice(key);
        self.accumulators.extend(
            self.aggregates
                .iter()
                .map(|aggregate| Accumulator::new(aggregate)),
        );
        Ok(group)
    }

    pub fn merge(&mut self, mut other: Self) -> Result<(), Failure> {
        self.passed_over = self
            .passed_over
            .into_iter()
            .chain(other.passed_over)
            .reduce(|a, b| a + b);
        for (missing, more) in self.missing.iter_mut().zip(&other.missing) {
            missing.in_argument += more.in_argument;
            missing.in_filter += more.in_filter;
        }
        let width = self.aggregates.len();
        let mut states = std::mem::take(&mut other.accumulators).into_iter();
        for theirs in 0..other.count() {
            let first = self.find_or_make(other.key_of(theirs))? * width;
            for (at, state) in states.by_ref().take(width).enumerate() {
                let bytes =
                    self.accumulators[first + at].merge(&self.aggregates[at].function, state)?;
                if bytes > 0 {
                    // The values moved, so the room that they held moves with them.
                    other.room.shrink(bytes);
                    self.room.grow(bytes)?;
                }
            }
        }
        Ok(())
    }

    /// Works out each aggregate. The slots of windows and lookups are left null.
    pub fn finish(mut self, workspace: &Workspace) -> Result<Grid, Failure> {
        if self.keys.is_empty() {
            // Figures over no rows are still one row.
            self.find_or_make(&[])?;
        }
        let count = self.count();
        let width = self.stage.slots.len();
        let mut room = workspace.memory.reservation();
        room.grow(count * width * size_of::<Value>())?;
        let mut cells = Vec::with_capacity(count * width);

        let mut keys = self.key_values.into_iter();
        let mut states = self.accumulators.into_iter();
        for slot in self.stage.slots.iter().cycle().take(count * width) {
            let value = match slot {
                Slot::Key(_) => keys.next().unwrap_or_default(),
                Slot::Aggregate(aggregate) => match states.next() {
                    Some(state) => state.finish(aggregate, &workspace.stopwatch)?,
                    None => Value::Null,
                },
                Slot::Window(_) | Slot::Lookup { .. } => Value::Null,
            };
            // A key's text moves here, and a joined text replaces its parts, so the groups' room is handed over.
            self.room.shrink(value.heap_bytes());
            room.grow(value.heap_bytes())?;
            cells.push(value);
        }
        Ok(Grid {
            count,
            width,
            key_width: self.keys.len(),
            cells,
            room,
        })
    }
}

pub fn too_many_groups() -> Failure {
    Failure::Input(format!(
        "There are over {MAX_GROUPS} groups. Group more coarsely, narrow the range, or drop empty time buckets \
         with having count(*) > 0."
    ))
}

#[inline]
fn hash_of(key: &[Value]) -> u32 {
    let mut hasher = foldhash::fast::FixedState::default().build_hasher();
    for value in key {
        match value {
            Value::Text(text) => hasher.write(text.as_bytes()),
            _ => value.hash(&mut hasher),
        }
    }
    hasher.finish() as u32
}

/// The table takes its buckets from a hash's low bits and its tags from the high ones, so both must vary.
#[inline]
fn widened(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

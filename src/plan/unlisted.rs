//! Partition values and shards that a table has and the config does not list.

use std::collections::{BTreeMap, BTreeSet};

use crate::catalog::{ColumnId, Shards};
use crate::value::Value;

#[derive(Default)]
pub struct Unlisted {
    values: BTreeMap<ColumnId, BTreeSet<Value>>,
    /// By the position of the shard blank among those of the key.
    shards: BTreeMap<usize, BTreeSet<u32>>,
}

impl Unlisted {
    pub fn is_empty(&self) -> bool {
        self.values.is_empty() && self.shards.is_empty()
    }

    pub fn add_value(&mut self, column: ColumnId, value: Value) {
        self.values.entry(column).or_default().insert(value);
    }

    pub fn add_shard(&mut self, blank: usize, number: u32) {
        self.shards.entry(blank).or_default().insert(number);
    }

    pub(super) fn values(&self, column: ColumnId) -> impl Iterator<Item = &Value> {
        self.values.get(&column).into_iter().flatten()
    }

    /// The config's range for a shard blank, widened to hold each shard that was found.
    pub(super) fn widened(&self, blank: usize, mut shards: Shards) -> Shards {
        for &number in self.shards.get(&blank).into_iter().flatten() {
            shards.first = shards.first.min(number);
            shards.last = shards.last.max(number);
        }
        shards
    }
}

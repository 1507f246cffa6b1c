//! Finished groups: a row of a stage's slots for each, in one flat array and in no order.

use crate::budget::{Exhausted, Reservation};
use crate::value::Value;

pub struct Grid {
    pub(super) count: usize,
    pub(super) width: usize,
    /// A row starts with this many keys.
    pub(super) key_width: usize,
    pub(super) cells: Vec<Value>,
    pub(super) room: Reservation,
}

impl Grid {
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn row(&self, group: usize) -> &[Value] {
        &self.cells[group * self.width..][..self.width]
    }

    /// Groups that tie in any order go by this, so that a result never depends on which page came first.
    pub fn key(&self, group: usize) -> &[Value] {
        &self.row(group)[..self.key_width]
    }

    pub fn set(&mut self, group: usize, slot: usize, value: Value) -> Result<(), Exhausted> {
        self.room.grow(value.heap_bytes())?;
        self.cells[group * self.width + slot] = value;
        Ok(())
    }
}

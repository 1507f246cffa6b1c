//! A list in the making: the first rows in an order, and a count of all that matched.

use std::cmp::Ordering;

use crate::budget::{Memory, Reservation};
use crate::expr::{Expr, Row, SortKey};
use crate::failure::Failure;
use crate::query::List;
use crate::value::{Value, bytes_of};

/// Where a row was found. Rows that tie in the list's order go by this, so that a result never depends on which page
/// came first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// From 1 for the live table's reads. The copy's rows are older, and come first.
    pub read: usize,
    pub row: usize,
}

struct Kept {
    /// The sort values, then the columns.
    values: Vec<Value>,
    position: Position,
}

pub struct FirstRows<'a> {
    pub list: &'a List,
    /// Up to twice the limit, so that trimming is rare.
    rows: Vec<Kept>,
    /// Once this is set, `rows[limit - 1]` sorts after or with every row that can be shown.
    is_trimmed: bool,
    /// `None` once rows that could not be shown were left unread.
    count: Option<usize>,
    /// Reused from row to row, since most rows are turned away by these alone.
    sort_values: Vec<Value>,
    room: Reservation,
}

impl<'a> FirstRows<'a> {
    pub fn new(list: &'a List, memory: &Memory) -> Self {
        Self {
            list,
            rows: Vec::new(),
            is_trimmed: false,
            count: Some(0),
            sort_values: Vec::new(),
            room: memory.reservation(),
        }
    }

    pub fn add(&mut self, row: &Row, position: Position) -> Result<(), Failure> {
        self.add_by(&self.list.order, &self.list.kept, row, position)
    }

    /// The same, for a row from which other expressions give the list's sort values and columns.
    #[inline]
    pub fn add_by(
        &mut self,
        order: &[SortKey],
        kept: &[Expr],
        row: &Row,
        position: Position,
    ) -> Result<(), Failure> {
        self.count = self.count.map(|count| count + 1);
        self.sort_values.clear();
        for key in order {
            self.sort_values.push(key.expr.value(row)?.into_owned());
        }
        if self.list.limit == 0 || (self.is_trimmed && self.is_after_last(position)) {
            return Ok(());
        }
        let mut values = Vec::with_capacity(self.sort_values.len() + kept.len());
        values.append(&mut self.sort_values);
        for column in kept {
            values.push(column.owned(row)?);
        }
        self.keep(Kept { values, position })
    }

    fn is_after_last(&self, position: Position) -> bool {
        let last = &self.rows[self.list.limit - 1];
        SortKey::compare_all(&self.list.order, &self.sort_values, &last.values)
            .then(position.cmp(&last.position))
            .is_gt()
    }

    pub fn merge(&mut self, other: Self) -> Result<(), Failure> {
        self.count = self
            .count
            .zip(other.count)
            .map(|(ours, theirs)| ours + theirs);
        drop(other.room);
        other.rows.into_iter().try_for_each(|row| self.keep(row))
    }

    /// For a read that left out matching rows, since they would sort after a full list.
    pub fn set_count(&mut self, count: Option<usize>) {
        self.count = count;
    }

    pub fn count(&self) -> Option<usize> {
        self.count
    }

    pub fn cutoff(&mut self) -> Option<&Value> {
        self.trim();
        if !self.is_trimmed || self.list.order.is_empty() {
            return None;
        }
        self.rows.last()?.values.first()
    }

    /// The columns of the rows to show, in order, and the memory that they hold.
    pub fn finish(mut self) -> (Vec<Vec<Value>>, Reservation) {
        self.trim();
        let order = &self.list.order;
        self.rows.sort_unstable_by(|a, b| a.compare(b, order));
        let mut rows = Vec::with_capacity(self.rows.len());
        for Kept { mut values, .. } in self.rows {
            values.drain(..order.len());
            rows.push(values);
        }
        (rows, self.room)
    }

    fn keep(&mut self, row: Kept) -> Result<(), Failure> {
        self.room.grow(row.bytes())?;
        self.rows.push(row);
        if self.rows.len() >= self.list.limit * 2 {
            self.trim();
        }
        Ok(())
    }

    fn trim(&mut self) {
        let List { limit, order, .. } = self.list;
        if *limit == 0 || self.rows.len() < *limit {
            return;
        }
        self.rows
            .select_nth_unstable_by(limit - 1, |a, b| a.compare(b, order));
        self.is_trimmed = true;
        self.room
            .shrink(self.rows.drain(limit..).map(|row| row.bytes()).sum());
    }
}

impl Kept {
    fn compare(&self, other: &Self, order: &[SortKey]) -> Ordering {
        SortKey::compare_all(order, &self.values, &other.values)
            .then(self.position.cmp(&other.position))
    }

    fn bytes(&self) -> usize {
        size_of::<Self>() + bytes_of(&self.values)
    }
}

//! Counts the stored values that are not of their field's type, in rows where that could change a figure.

use super::prepared::Prepared;
use crate::catalog::Dataset;
use crate::coverage::Coverage;
use crate::expr::{Expr, Row};
use crate::value::Value;

pub struct Unreadable {
    by_column: Vec<u64>,
    /// Items whose lines are no list.
    lines: u64,
}

impl Unreadable {
    pub fn new(dataset: &Dataset) -> Self {
        Self {
            by_column: vec![0; dataset.columns.len()],
            lines: 0,
        }
    }

    /// Counts a row's unreadable values, unless a condition that they play no part in rules the row out.
    #[cold]
    pub fn count(&mut self, row: &Row, conditions: &[&Expr], prepared: &Prepared) {
        let has_bad_lines = has_bad_lines(row, prepared);
        let mut was_dropped = false;
        for condition in conditions
            .iter()
            .filter(|condition| condition.holds(row) != Ok(true))
        {
            let is_in_doubt = condition.columns().any(|column| row.is_unreadable(column))
                || (has_bad_lines && condition.looks_at_lines());
            if !is_in_doubt {
                return;
            }
            was_dropped = true;
        }
        // DynamoDB never expires an item whose TTL is no number, so such an item is rightly counted.
        let ttl = prepared.query.dataset().ttl;
        for (column, count) in self.by_column.iter_mut().enumerate() {
            *count += u64::from(row.is_unreadable(column) && ttl != Some(column));
        }
        // An item that was picked has been through `count_lines`.
        self.lines += u64::from(has_bad_lines && was_dropped);
    }

    /// For an item that was picked.
    #[cold]
    pub fn count_lines(&mut self, item: &Row, prepared: &Prepared) {
        self.lines += u64::from(has_bad_lines(item, prepared));
    }

    pub fn add_to(&self, coverage: &mut Coverage, dataset: &Dataset) {
        for (column, count) in dataset.columns.iter().zip(&self.by_column) {
            coverage.skip(&column.name, *count);
        }
        coverage.skip("lines", self.lines);
    }
}

fn has_bad_lines(row: &Row, prepared: &Prepared) -> bool {
    prepared
        .layout
        .lines_cell
        .is_some_and(|cell| row.item[cell] == Value::Unreadable)
}

//! An imagined row of which only some columns are known, for asking what a filter would make of it.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::catalog::{Calendar, ColumnId, Dataset};
use crate::expr::{Expr, Place, Row};
use crate::value::Value;

pub struct Hypothesis<'a> {
    zone: &'a TimeZone,
    places: Vec<Place>,
    values: Vec<Value>,
}

impl<'a> Hypothesis<'a> {
    pub fn new(dataset: &Dataset, zone: &'a TimeZone) -> Self {
        Self {
            zone,
            places: vec![Place::Absent; dataset.columns.len()],
            values: Vec::new(),
        }
    }

    pub fn set(&mut self, column: ColumnId, value: Value) -> &Self {
        if let Place::Item(at) = self.places[column] {
            self.values[at] = value;
        } else {
            self.places[column] = Place::Item(self.values.len());
            self.values.push(value);
        }
        self
    }

    pub fn set_moment(&mut self, calendar: Calendar, instant: Timestamp) -> &Self {
        if let Some(column) = calendar.date {
            self.set(column, Value::Date(self.zone.to_datetime(instant).date()));
        }
        if let Some(column) = calendar.time {
            self.set(column, Value::Time(instant));
        }
        self
    }

    /// The value of `expr`, if the known columns settle it.
    pub fn value(&self, expr: &Expr) -> Option<Value> {
        if !self.settles(expr) {
            return None;
        }
        expr.owned(&Row::new(self.zone, &self.places, &self.values))
            .ok()
    }

    fn settles(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Column(column) => self.places[*column] != Place::Absent,
            _ if expr.reads_other_rows() => false,
            _ => expr.children().iter().all(|child| self.settles(child)),
        }
    }

    /// False only if no row with the known values could meet `condition`.
    pub fn may_meet(&self, condition: &Expr) -> bool {
        match condition {
            Expr::And(all) => all.iter().all(|one| self.may_meet(one)),
            Expr::Or(all) => all.iter().any(|one| self.may_meet(one)),
            _ => self
                .value(condition)
                .is_none_or(|value| value == Value::Bool(true)),
        }
    }
}

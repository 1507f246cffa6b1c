//! A call's result, typed. JSON, CSV and the terminal's table are all written from it, and none is read back.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;

use super::given;
use crate::budget::Reservation;
use crate::coverage::Coverage;
use crate::expr::Output;
use crate::query::Query;
use crate::source::ReadReport;
use crate::value::{Measure, Type, Value};

#[derive(Debug)]
pub struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Value>>,
    /// The rows or groups that matched, before `limit`. It is unknown where a list stopped reading early.
    pub count: Option<usize>,
    /// How many of those a `limit_by` leaves, if there is one.
    pub within_limit_by: Option<usize>,
    pub coverage: Coverage,
    pub report: ReadReport,
    pub remarks: Remarks,
    /// The call's own thresholds and limits, which an answer may repeat.
    pub given: Vec<Value>,
    /// The shop's, in which times are shown.
    pub zone: TimeZone,
    /// The part of the question's memory that the rows hold.
    pub room: Reservation,
}

#[derive(Debug)]
pub struct Column {
    pub name: String,
    pub ty: Type,
    pub measure: Option<Measure>,
    /// It is a plain count of rows, which JSON can hold as a number.
    pub is_count: bool,
    /// It does not depend on the data.
    pub is_constant: bool,
}

/// What a reader of exact figures may want to know of them. Nothing here casts doubt on them: that is coverage's job.
#[derive(Debug, Default)]
pub struct Remarks {
    /// Rows that a missing value kept out, by the metric that they are not in, or by `where`.
    pub left_out: BTreeMap<String, u64>,
    /// How many empty time buckets were added.
    pub filled: usize,
    /// The periods that the range holds only part of.
    pub clipped: Vec<Value>,
    pub notes: Vec<String>,
}

/// The rows that a list or a step gives.
pub(super) struct Rows {
    pub values: Vec<Vec<Value>>,
    pub count: Option<usize>,
    pub within_limit_by: Option<usize>,
    pub room: Reservation,
}

impl Table {
    pub(super) fn new(
        query: &Query,
        rows: Rows,
        coverage: Coverage,
        report: ReadReport,
        remarks: Remarks,
    ) -> Self {
        Self {
            columns: query.outputs().iter().map(Column::from).collect(),
            rows: rows.values,
            count: rows.count,
            within_limit_by: rows.within_limit_by,
            coverage,
            report,
            remarks,
            given: given::values(query),
            zone: query.zone().clone(),
            room: rows.room,
        }
    }
}

impl From<&Output> for Column {
    fn from(output: &Output) -> Self {
        Self {
            name: output.name.clone(),
            ty: output.ty,
            measure: output.measure,
            is_count: output.is_count,
            is_constant: output.is_constant,
        }
    }
}

impl Remarks {
    pub fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

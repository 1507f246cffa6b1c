//! The boundary between a question and the reading of its rows. `sources` implements it, over the live
//! table and its copy.
//!
//! A source filters rows, and lists or groups them. Filling, windows, `having`, `then`, the order and the limit of
//! groups are done above it, once for all sources.

use futures::future::BoxFuture;
use jiff::Timestamp;

use crate::catalog::ColumnId;
use crate::coverage::Coverage;
use crate::failure::Failure;
use crate::partial::Partial;
use crate::query::{Facts, Lookup, Query, Watch};
use crate::value::{Days, Value};

pub trait Source: Sync {
    /// The figures of the rows that are within the query's dates, meet its filter, and pass its view.
    ///
    /// The figures must hold the rows of exactly those days that the coverage says were read. A source that has no
    /// such day fails.
    ///
    /// `inner` says how the query's subqueries were read.
    fn read<'a>(
        &'a self,
        query: &'a Query<'a>,
        inner: &[(String, ReadReport)],
    ) -> BoxFuture<'a, Result<Reading<'a>, Failure>>;

    /// Replaces the key in each cell by a field of the row that has that key. It is null where there is no such row
    /// in the lookup's view.
    fn look_up<'a>(
        &'a self,
        lookup: &'a Lookup<'a>,
        cells: Vec<&'a mut Value>,
    ) -> BoxFuture<'a, Result<(), Failure>>;

    /// Whether it would read `query` by the keys that its subquery `keys` gives. If not, that subquery is not run.
    fn needs_keys<'a>(&'a self, query: &'a Query<'a>, keys: &'a Query<'a>) -> BoxFuture<'a, bool>;
}

pub struct Reading<'a> {
    pub partial: Partial<'a>,
    pub coverage: Coverage,
    pub literals: Literals,
    pub report: ReadReport,
}

/// How the query's text literals fared.
pub struct Literals {
    /// The query's [watches](Query::watches), once they have observed the rows in its view that were read.
    pub watches: Vec<Watch>,
    /// The columns that were used as keys, so that no row with another value for them was read.
    pub keys: Vec<ColumnId>,
}

/// How the rows were found, so that a person can check it. It has no bearing on whether a result is complete.
#[derive(Clone, Debug, Default)]
pub struct ReadReport {
    /// An index's name, `table` for the table's own key, `scan`, or `copy` if nothing was read live.
    pub index: String,
    pub dates: Option<DatesRead>,
    /// The partition values and shards that were taken from the config, by field.
    pub listed: Vec<(String, Vec<Value>)>,
    pub notes: Vec<String>,
    pub copy: Option<CopyReport>,
    /// Why the copy was not read, though it should have been. It is for the log alone.
    pub copy_fault: Option<String>,
    /// The reads of its subqueries, each with its dataset's name.
    pub inner: Vec<(String, ReadReport)>,
}

/// The date that bounded a read, and its days.
#[derive(Clone, Debug)]
pub struct DatesRead {
    pub field: String,
    pub days: Days,
}

/// The days that came from the copy, and the time as of which it holds them.
#[derive(Clone, Debug, PartialEq)]
pub struct CopyReport {
    pub as_of: Timestamp,
    pub days: Days,
    /// Rows that were added since then are among those that were asked for, and were not read.
    pub lacks_new_rows: bool,
}

impl ReadReport {
    /// This one, and those of its subqueries at any depth.
    pub fn with_all_inner(&self) -> Vec<&Self> {
        let inner = self
            .inner
            .iter()
            .flat_map(|(_, inner)| inner.with_all_inner());
        [self].into_iter().chain(inner).collect()
    }
}

impl DatesRead {
    /// `None` if the days are all there are.
    pub fn of(query: &Query, column: ColumnId, days: Days) -> Option<Self> {
        let field = query.dataset().columns[column].name.clone();
        (days != Days::all()).then_some(Self { field, days })
    }

    /// For a read that no index cuts into days.
    pub fn asked_by(query: &Query, facts: &Facts) -> Option<Self> {
        let column = query.date_column()?;
        Self::of(query, column, facts.days(query.dataset().calendar(column)))
    }
}

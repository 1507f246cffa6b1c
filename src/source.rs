//! The boundary between a question and the reading of its rows. The live table is one source; another plugs in by
//! implementing [`Source`].
//!
//! A source filters rows, and lists or groups them. Filling, windows, `having`, `then`, the order and the limit of
//! groups are done above it, once for all sources.

use futures::future::BoxFuture;

use crate::catalog::ColumnId;
use crate::coverage::Coverage;
use crate::failure::Failure;
use crate::partial::Partial;
use crate::query::{Lookup, Query, Watch};
use crate::value::{Days, Value};

pub trait Source: Sync {
    /// The figures of the rows that are within the query's dates, meet its filter, and pass its view.
    ///
    /// The figures must hold the rows of exactly those days that the coverage says were read. A source that has no
    /// such day fails.
    fn read<'a>(&'a self, query: &'a Query<'a>) -> BoxFuture<'a, Result<Reading<'a>, Failure>>;

    /// Replaces the key in each cell by a field of the row that has that key. It is null where there is no such row
    /// in the lookup's view.
    fn look_up<'a>(
        &'a self,
        lookup: &'a Lookup<'a>,
        cells: Vec<&'a mut Value>,
    ) -> BoxFuture<'a, Result<(), Failure>>;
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
    /// An index's name, `table` for the table's own key, or `scan`.
    pub index: String,
    pub dates: Option<DatesRead>,
    /// The partition values and shards that were taken from the config, by field.
    pub listed: Vec<(String, Vec<Value>)>,
    pub notes: Vec<String>,
    /// The reads of its subqueries, each with its dataset's name.
    pub inner: Vec<(String, ReadReport)>,
}

/// The date that bounded a read, and its days.
#[derive(Clone, Debug)]
pub struct DatesRead {
    pub field: String,
    pub days: Days,
}

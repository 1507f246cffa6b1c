//! Chooses how to read the live table for a filter: the cheapest index that cannot lack a matching row.
//!
//! Each index is tried as a [`Route`]. The cheapest is then spelt out as a list of [`Read`]s.

mod clock;
mod cost;
mod keys;
mod reads;
mod route;
#[cfg(test)]
mod tests;
mod unlisted;

use std::fmt;

use jiff::{SignedDuration, Timestamp};

pub use keys::{Blanks, KeyCondition, KeyValue, SortRange};
use route::Route;
pub use unlisted::Unlisted;

use crate::catalog::{Calendar, Catalog, ColumnId, Index, Shards, Storage};
use crate::expr::SortKey;
use crate::query::Facts;
use crate::value::{Day, DayRange, Days, Value};

/// More partitions than a question could read in its time.
pub const MAX_PARTITIONS: usize = 20_000;
const SCAN_SEGMENTS: u32 = 8;
const BYTES_A_REQUEST: i64 = 4096;
/// A printed plan shows this many of its reads.
const READS_SHOWN: usize = 8;

/// What a call needs from a table.
pub struct Need<'a, 'n> {
    pub catalog: &'a Catalog,
    pub storage: &'a Storage,
    /// What is known of every row that is wanted.
    pub facts: &'n Facts<'n>,
    /// The top-level attributes to be read.
    pub attributes: &'n [&'n str],
    /// The first sort key of a list, since a few rows in an index's own order need only a short read.
    pub order: Option<&'n SortKey>,
    /// What the table was found to hold beyond the config's lists.
    pub unlisted: &'n Unlisted,
    pub now: Timestamp,
}

#[derive(Debug)]
pub struct Plan<'a> {
    /// `None` for a scan of the table.
    pub index: Option<&'a Index>,
    /// In the order in which they should start.
    pub reads: Vec<Read>,
    pub axis: Option<Axis>,
    /// The columns whose values the call named, and the keys were made from.
    pub keys: Vec<ColumnId>,
    /// The blanks whose values were taken from the config's lists, which may be stale.
    pub listed: Vec<Choice>,
    pub shards: Option<Shards>,
    /// The partitions one shard past the config's last, which should be empty.
    pub next_shards: Vec<Target>,
    /// The index lacks a needed attribute, so each item is fetched from the table.
    pub fetches_items: bool,
    pub order: Option<Order>,
}

/// The date by which reads are cut, and in whose days a partial result is told.
#[derive(Clone, Debug)]
pub struct Axis {
    pub calendar: Calendar,
    pub days: Days,
    /// Each partition is exactly one of the shop's days, so no row's date needs looking at.
    pub is_exact: bool,
    /// The filter has no last day, and the config says that no row lies ahead. Tomorrow is looked at, to make sure.
    pub ends_today: bool,
}

/// A field in a key, and the values that are read for it.
#[derive(Clone, Debug)]
pub struct Choice {
    pub column: ColumnId,
    pub values: Vec<Value>,
    /// The values are the config's list, not the call's.
    pub is_listed: bool,
}

/// One Query or Scan, from its first page to its last.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Read {
    pub target: Target,
    /// Only rows of these days count for this read, so reads may overlap and still double nothing.
    pub days: DayRange,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Query(KeyCondition),
    Segment { number: u32, of: u32 },
}

/// Says that each read returns rows in the list's own order, so it can stop early.
#[derive(Clone, Copy, Debug)]
pub struct Order {
    pub column: ColumnId,
    pub descending: bool,
    /// How far the keys' order can stray from the times'.
    pub slack: SignedDuration,
}

/// The plan, or what the call could add to make one possible.
pub fn plan<'a>(need: &Need<'a, '_>) -> Result<Plan<'a>, String> {
    let mut routes = Vec::new();
    let mut wants = Vec::new();
    for index in &need.storage.indexes {
        match Route::through(index, need) {
            Ok(route) => routes.push(route),
            Err(want) if wants.contains(&want) => {}
            Err(want) => wants.push(want),
        }
    }
    let cost = |route: &Route| cost::estimate(route, need.facts.dataset);
    match routes
        .into_iter()
        .min_by(|a, b| cost(a).total_cmp(&cost(b)))
    {
        Some(route) => Ok(reads::spell_out(route, need)),
        None if need.storage.may_scan => Ok(Plan::scan()),
        None => Err(format!(
            "Nothing bounds this read of {}. It needs one of: {}. Only the owner can allow more, with scan = true in the \
             config.",
            need.facts.dataset.name,
            wants.join("; ")
        )),
    }
}

/// A request or a key costs half a read unit at least, which is also the price of 4 KB. The table's size is hours old, so
/// it is taken to have doubled.
pub fn cost_more_than_a_scan(requests: usize, table_bytes: i64) -> bool {
    requests as i64 > 2 * table_bytes / BYTES_A_REQUEST + i64::from(SCAN_SEGMENTS)
}

/// The plan through one index, whatever another would cost.
pub fn plan_through<'a>(index: &'a Index, need: &Need<'a, '_>) -> Result<Plan<'a>, String> {
    Route::through(index, need).map(|route| reads::spell_out(route, need))
}

impl Need<'_, '_> {
    fn today(&self) -> Day {
        self.catalog.day_at(self.now)
    }
}

impl Plan<'_> {
    pub fn scan() -> Self {
        let segment = |number| Read {
            target: Target::Segment {
                number,
                of: SCAN_SEGMENTS,
            },
            days: DayRange::ALL,
        };
        Self {
            index: None,
            reads: (0..SCAN_SEGMENTS).map(segment).collect(),
            axis: None,
            keys: Vec::new(),
            listed: Vec::new(),
            shards: None,
            next_shards: Vec::new(),
            fetches_items: false,
            order: None,
        }
    }

    /// The index's name, `table` for its own key, or `scan`.
    pub fn title(&self) -> &str {
        self.index.map_or("scan", Index::title)
    }

    /// The name to give DynamoDB; `None` for the table itself.
    pub fn index_name(&self) -> Option<&str> {
        self.index?.name.as_deref()
    }

    pub fn ends_today(&self) -> bool {
        self.axis.as_ref().is_some_and(|axis| axis.ends_today)
    }

    /// The column that tells a row's day, where its partition does not.
    pub fn day_column(&self) -> Option<ColumnId> {
        self.axis.as_ref()?.day_column(self.index?)
    }
}

impl Axis {
    /// It is the column that the key was made from, so that a row falls in the same day as its key does.
    fn day_column(&self, index: &Index) -> Option<ColumnId> {
        if self.is_exact {
            None
        } else {
            index.columns().find(|column| self.calendar.has(*column))
        }
    }
}

impl fmt::Display for Plan<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "index       {}", self.title())?;
        if self.fetches_items {
            writeln!(
                out,
                "items       fetched from the table, since the index lacks some attributes"
            )?;
        }
        if self.order.is_some() {
            writeln!(out, "order       the index's own, so the read stops early")?;
        }
        writeln!(out, "reads       {}", self.reads.len())?;
        for read in self.reads.iter().take(READS_SHOWN) {
            match &read.target {
                Target::Query(condition) => writeln!(out, "  {condition}")?,
                Target::Segment { number, of } => {
                    writeln!(out, "  segment {} of {of}", number + 1)?
                }
            }
        }
        if self.reads.len() > READS_SHOWN {
            writeln!(out, "  …")?;
        }
        Ok(())
    }
}

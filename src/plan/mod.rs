//! Chooses how to read a dataset for a filter: the cheapest index that cannot lack a matching row.

mod facts;
mod keys;
mod reads;
mod route;

use std::fmt;

use jiff::{SignedDuration, Timestamp};

pub use facts::{Facts, Supposed, within_days};
pub use keys::{Filling, KeyValue, SortRange};
pub use route::MAX_PARTITIONS;

use crate::catalog::{Calendar, Catalog, ColumnId, Dataset, Index};
use crate::expr::{Expr, SortKey};
use crate::value::{Day, Days, FIRST_DAY, LAST_DAY, Value};

const SCAN_SEGMENTS: u32 = 8;

/// What a call needs from a dataset.
pub struct Need<'a, 'f> {
    pub catalog: &'a Catalog,
    pub dataset: &'a Dataset,
    /// All that a row must meet: the call's dates and conditions, and the caller's scope.
    pub filter: &'f Expr,
    /// The top-level attributes to be read.
    pub attributes: Vec<&'a str>,
    /// The first sort key of a list, if a few rows in that order are all that is wanted.
    pub order: Option<&'a SortKey>,
    pub now: Timestamp,
}

#[derive(Debug)]
pub struct Plan<'a> {
    /// `None` for a scan of the table.
    pub index: Option<&'a Index>,
    pub reads: Vec<Read>,
    pub axis: Option<Axis>,
    /// Columns whose values were taken from the config's list, which may be stale.
    pub listed: Vec<(ColumnId, Vec<Value>)>,
    /// The first and last shard read.
    pub shards: Option<(u32, u32)>,
    /// Partitions one shard past the config's last, which should be empty.
    pub next_shards: Vec<Target>,
    /// The index lacks a needed attribute, so each item is fetched from the table.
    pub fetches_items: bool,
    pub order: Option<Order>,
}

/// The date by which reads are cut, and in whose days a partial result is told.
#[derive(Debug)]
pub struct Axis {
    pub calendar: Calendar,
    pub days: Days,
    /// Each partition is exactly one of the shop's days, so no row's date needs looking at.
    pub is_exact: bool,
    /// The filter has no last day, and listing partitions needs one.
    pub ends_today: bool,
}

#[derive(Clone, Debug)]
pub struct Read {
    pub target: Target,
    /// Only rows of these days count for this read, so reads may overlap and still double nothing.
    pub days: (Day, Day),
}

#[derive(Clone, Debug)]
pub enum Target {
    Query {
        partition: Vec<KeyValue>,
        fixed: Vec<KeyValue>,
        range: Option<SortRange>,
    },
    Segment {
        number: u32,
        of: u32,
    },
}

/// Each read returns rows in the list's own order, so it can stop early.
#[derive(Clone, Copy, Debug)]
pub struct Order {
    pub column: ColumnId,
    pub descending: bool,
    /// How far the keys' order can stray from the times'.
    pub slack: SignedDuration,
}

/// The plan, or what the call could add to make one possible.
pub fn plan<'a>(need: &Need<'a, '_>) -> Result<Plan<'a>, String> {
    let facts = Facts {
        filter: need.filter,
        dataset: need.dataset,
        zone: &need.catalog.zone,
    };
    let (mut routes, mut wants) = (Vec::new(), Vec::new());
    for index in &need.dataset.indexes {
        match route::Route::new(need, &facts, index) {
            Ok(route) => routes.push(route),
            Err(want) if !wants.contains(&want) => wants.push(want),
            Err(_) => {}
        }
    }
    match routes.into_iter().min_by(|a, b| a.cost.total_cmp(&b.cost)) {
        Some(route) => Ok(route.into_plan()),
        None if need.dataset.may_scan => Ok(scan()),
        None => Err(format!(
            "Nothing bounds this read of {}. It needs one of: {}.",
            need.dataset.name,
            wants.join("; ")
        )),
    }
}

fn scan<'a>() -> Plan<'a> {
    let segment = |number| Read {
        target: Target::Segment {
            number,
            of: SCAN_SEGMENTS,
        },
        days: (FIRST_DAY, LAST_DAY),
    };
    Plan {
        index: None,
        reads: (0..SCAN_SEGMENTS).map(segment).collect(),
        axis: None,
        listed: Vec::new(),
        shards: None,
        next_shards: Vec::new(),
        fetches_items: false,
        order: None,
    }
}

impl Plan<'_> {
    /// The index's name, `table` for its own key, or `scan`.
    pub fn title(&self) -> &str {
        self.index.map_or("scan", Index::title)
    }

    /// The column that tells a row's day, where its partition does not: the one that the key was made from.
    pub fn day_column(&self) -> Option<ColumnId> {
        let axis = self.axis.as_ref().filter(|axis| !axis.is_exact)?;
        self.index?
            .templates()
            .flat_map(|template| template.columns())
            .find(|column| axis.calendar.has(*column))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let shown = |value: &KeyValue| {
            if value.is_number {
                value.text.clone()
            } else {
                format!("'{}'", value.text.replace(char::MAX, "…"))
            }
        };
        match self {
            Self::Segment { number, of } => write!(out, "segment {} of {of}", number + 1),
            Self::Query {
                partition,
                fixed,
                range,
            } => {
                let equal = partition
                    .iter()
                    .chain(fixed)
                    .map(|value| format!("{} = {}", value.attribute, shown(value)));
                let range = range.iter().map(|range| match range {
                    SortRange::Prefix(start) => {
                        format!("begins_with({}, {})", start.attribute, shown(start))
                    }
                    SortRange::Between(low, high) => {
                        format!(
                            "{} between {} and {}",
                            low.attribute,
                            shown(low),
                            shown(high)
                        )
                    }
                });
                out.write_str(&equal.chain(range).collect::<Vec<_>>().join(" and "))
            }
        }
    }
}

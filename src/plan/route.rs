//! Whether one index can serve a call, and in what way.
//!
//! An error here is a phrase that says what the call lacks for this index, such as "`customer_id = …` in where".

use jiff::SignedDuration;
use jiff::tz::TimeZone;

use super::clock::{Clock, Unlistable};
use super::{Axis, Choice, MAX_PARTITIONS, Need, Order};
use crate::bind::Binder;
use crate::catalog::{Case, ColumnId, Dataset, Index, Piece, Shards, Spelling};
use crate::expr::Expr;
use crate::query::Facts;
use crate::value::{Days, FIRST_DAY, LAST_DAY, Type, Value, day_of};

/// About a century.
const MAX_DAYS: usize = 40_000;

type Want = String;

/// A way through one index that is sure to find every matching row.
pub struct Route<'a> {
    pub index: &'a Index,
    pub clock: Option<Clock<'a>>,
    /// The fields of the partition key, and then those that lead the sort key.
    pub choices: Vec<Choice>,
    /// A range for each shard blank of the partition key.
    pub shards: Vec<Shards>,
    pub axis: Option<Axis>,
    pub sorted_by: Option<SortedBy<'a>>,
    pub fetches_items: bool,
    pub order: Option<Order>,
}

/// The date or time that the sort key can be ranged by, once the choices have filled the blanks before it.
#[derive(Clone, Copy)]
pub struct SortedBy<'a> {
    pub column: ColumnId,
    pub spelling: &'a Spelling,
}

/// How much of a sort key a call can fill in.
#[derive(Default)]
struct SortPrefix<'a> {
    choices: Vec<Choice>,
    sorted_by: Option<SortedBy<'a>>,
}

impl<'a> Route<'a> {
    pub fn through(index: &'a Index, need: &Need) -> Result<Self, Want> {
        let facts = need.facts;
        let clock = Clock::of(index).map_err(|Unlistable| {
            format!(
                "another index, since the partitions of {} cannot be listed",
                index.title()
            )
        })?;
        let partition_choices = partition_choices(index, need)?;
        let partition_axis = clock
            .as_ref()
            .map(|clock| days_to_list(clock, need))
            .transpose()?;

        let mut prefix = sort_prefix(index, &partition_choices, need);
        let sort_axis = prefix
            .sorted_by
            .and_then(|sorted_by| days_to_range(sorted_by, facts));
        // A list from the config may be stale, which is a risk worth taking only to reach the date that bounds the read.
        if partition_axis.is_some() || sort_axis.is_none() {
            prefix = prefix.before_any_list();
        }
        let axis = partition_axis.or(sort_axis);
        let choices = [partition_choices, prefix.choices].concat();

        require_bound(index, &choices, axis.as_ref(), need)?;
        require_every_row(index, need)?;
        let route = Self {
            index,
            clock,
            choices,
            shards: shard_ranges(index, need),
            fetches_items: fetches_items(index, axis.as_ref(), need)?,
            axis,
            sorted_by: prefix.sorted_by,
            order: prefix
                .sorted_by
                .and_then(|sorted_by| own_order(index, sorted_by, need)),
        };
        if route.partitions() > MAX_PARTITIONS as f64 {
            return Err(format!(
                "a shorter date range, since this one means over {MAX_PARTITIONS} partitions"
            ));
        }
        Ok(route)
    }

    /// About how many partitions are read. It is a float, since a careless call can mean more than an integer holds.
    pub fn partitions(&self) -> f64 {
        let values: f64 = self
            .choices
            .iter()
            .map(|choice| choice.values.len() as f64)
            .product();
        let shards: f64 = self
            .shards
            .iter()
            .map(|shards| f64::from(shards.count()))
            .product();
        let periods = match (&self.axis, &self.clock) {
            (Some(axis), Some(clock)) => {
                let days = axis.days.count() + usize::from(axis.ends_today);
                (days as f64 / clock.days_a_partition()).ceil()
            }
            _ => 1.0,
        };
        values * shards * periods
    }
}

pub fn has_choice(choices: &[Choice], column: ColumnId) -> bool {
    choices.iter().any(|choice| choice.column == column)
}

/// The values to read for a field: those that the call names, or else those that the config lists.
fn choice_for(column: ColumnId, case: Option<Case>, need: &Need) -> Option<Choice> {
    if let Some(values) = need.facts.named_values(column) {
        return Some(Choice {
            column,
            values,
            is_listed: false,
        });
    }
    let listed = &need.facts.dataset.columns[column].values;
    if listed.is_empty() {
        return None;
    }
    let known: Vec<Value> = listed
        .iter()
        .chain(need.unlisted.values(column))
        .cloned()
        .collect();
    Some(Choice {
        column,
        // A key in one letter case does not show how its rows spell the value, so no filter can rule it out.
        values: if case.is_some() {
            known
        } else {
            need.facts.possible(column, &known)
        },
        is_listed: true,
    })
}

fn partition_choices(index: &Index, need: &Need) -> Result<Vec<Choice>, Want> {
    let mut choices = Vec::new();
    for piece in index.partition_pieces() {
        if let Piece::Field { column, case, .. } = *piece
            && !has_choice(&choices, column)
        {
            choices.push(
                choice_for(column, case, need)
                    .ok_or_else(|| want_value(column, need.facts.dataset))?,
            );
        }
    }
    Ok(choices)
}

fn shard_ranges(index: &Index, need: &Need) -> Vec<Shards> {
    let ranges = index.partition_pieces().filter_map(|piece| match piece {
        Piece::Shard { shards, .. } => Some(*shards),
        _ => None,
    });
    ranges
        .enumerate()
        .map(|(blank, shards)| need.unlisted.widened(blank, shards))
        .collect()
}

/// The days whose partitions are read. They are listed one by one, so they need both ends.
fn days_to_list(clock: &Clock, need: &Need) -> Result<Axis, Want> {
    let dataset = need.facts.dataset;
    let calendar = dataset.calendar(clock.column);
    let asked = need.facts.days(calendar);
    let first = match dataset.first_date {
        _ if asked.has_start() => FIRST_DAY,
        Some(first_date) if asked.has_end() || reads_all_by_date(clock.column, need) => {
            day_of(first_date)
        }
        _ => return Err(want_dates(clock.column, dataset)),
    };
    if !asked.has_end() && dataset.may_lie_ahead(calendar) {
        let name = &dataset.columns[clock.column].name;
        return Err(format!(
            "a last day for {name}, which can be later than today"
        ));
    }
    // Only the open range ends today: a later period that the filter names is still read.
    let open_range = asked.ranges().last().filter(|_| !asked.has_end());
    let last = open_range.map_or(LAST_DAY, |open| need.today().max(open.first - 1));
    let days = asked.and(&Days::between(first, last));
    if days.count() > MAX_DAYS {
        return Err(format!(
            "a shorter date range, since this one has over {MAX_DAYS} days"
        ));
    }
    Ok(Axis {
        calendar,
        days,
        is_exact: clock.is_shop_day(need.facts),
        ends_today: open_range.is_some(),
    })
}

/// Whether a call with no dates is read through the dataset's own date, from `first_date`. A scan is preferred where it
/// is allowed, since it need not trust that day.
fn reads_all_by_date(column: ColumnId, need: &Need) -> bool {
    let dataset = need.facts.dataset;
    dataset.first_date.is_some() && dataset.is_own_date(column) && !need.storage.may_scan
}

/// The days to which the call bounds the sort key, if it does. A range of keys may have open ends.
fn days_to_range(sorted_by: SortedBy, facts: &Facts) -> Option<Axis> {
    let calendar = facts.dataset.calendar(sorted_by.column);
    let days = facts.days(calendar);
    (days != Days::all()).then_some(Axis {
        calendar,
        days,
        is_exact: false,
        ends_today: false,
    })
}

/// Walks the sort key from its start, for as long as the call gives its blanks.
fn sort_prefix<'a>(index: &'a Index, partition_choices: &[Choice], need: &Need) -> SortPrefix<'a> {
    let mut prefix = SortPrefix::default();
    for template in &index.sort {
        for (at, piece) in template.pieces.iter().enumerate() {
            match piece {
                Piece::Literal(_) => {}
                Piece::Field { column, case, .. } => {
                    if has_choice(partition_choices, *column)
                        || has_choice(&prefix.choices, *column)
                    {
                        continue;
                    }
                    match choice_for(*column, *case, need) {
                        Some(choice) if stay_apart(&choice.values, template.pieces.get(at + 1)) => {
                            prefix.choices.push(choice)
                        }
                        _ => return prefix,
                    }
                }
                Piece::Moment { column, spelling } => {
                    let sorts_as_time = spelling.precision().is_some();
                    prefix.sorted_by = sorts_as_time.then_some(SortedBy {
                        column: *column,
                        spelling,
                    });
                    return prefix;
                }
                Piece::Shard { .. } | Piece::Unknown => return prefix,
            }
        }
    }
    prefix
}

impl SortPrefix<'_> {
    fn before_any_list(mut self) -> Self {
        if let Some(listed) = self.choices.iter().position(|choice| choice.is_listed) {
            self.choices.truncate(listed);
            self.sorted_by = None;
        }
        self
    }
}

/// Whether no value, with what follows it in the key, is the start of another. Otherwise the read for `a` would find
/// the rows of `ab` too, and they would count twice.
fn stay_apart(values: &[Value], next: Option<&Piece>) -> bool {
    match next {
        _ if values.len() <= 1 => true,
        None => true,
        Some(Piece::Literal(literal)) => {
            let separator = literal.chars().next().unwrap_or_default();
            values.iter().all(|value| {
                value
                    .text(&TimeZone::UTC)
                    .is_some_and(|text| !text.contains(separator))
            })
        }
        Some(_) => false,
    }
}

/// Reading a whole index costs as much as a scan, so the call must narrow it if any blank would let it.
fn require_bound(
    index: &Index,
    choices: &[Choice],
    axis: Option<&Axis>,
    need: &Need,
) -> Result<(), Want> {
    let dataset = need.facts.dataset;
    let names_a_value = choices.iter().any(|choice| !choice.is_listed);
    let has_first_day =
        axis.is_some_and(|axis| axis.days.has_start() || dataset.first_date.is_some());
    let reads_all = index
        .columns()
        .any(|column| reads_all_by_date(column, need));
    if names_a_value || has_first_day || reads_all || index.condition.is_some() {
        return Ok(());
    }
    for piece in index.sort_pieces().chain(index.partition_pieces()) {
        match *piece {
            Piece::Moment { column, .. } => return Err(want_dates(column, dataset)),
            Piece::Field { column, .. } => return Err(want_value(column, dataset)),
            _ => {}
        }
    }
    Ok(())
}

/// An index lacks the items that lack any of its key attributes, and a sparse one those that fail its condition.
fn require_every_row(index: &Index, need: &Need) -> Result<(), Want> {
    let facts = need.facts;
    if let Some(column) = index.columns().find(|column| !facts.is_present(*column)) {
        let name = &facts.dataset.columns[column].name;
        return Err(format!(
            "`{name} is not null` in where, since {} lacks the other rows",
            index.title()
        ));
    }
    if let Some(formula) = &index.condition {
        let condition =
            Binder::new(need.catalog, facts.dataset, need.now).condition(&formula.text)?;
        if !facts.implies(condition) {
            return Err(format!("`{}` in where", formula.text));
        }
    }
    Ok(())
}

/// Whether the index lacks a needed attribute, so that each item must be fetched from the table by its key.
fn fetches_items(index: &Index, axis: Option<&Axis>, need: &Need) -> Result<bool, Want> {
    let day_column = axis.and_then(|axis| axis.day_column(index));
    let day_stored = day_column.and_then(|column| need.facts.dataset.columns[column].stored());
    let mut attributes = need
        .attributes
        .iter()
        .copied()
        .chain(day_stored.map(|stored| stored.path[0].as_str()));
    let lacks_some = !attributes.all(|attribute| index.holds(attribute));
    if lacks_some && need.storage.table_key().is_none() {
        return Err(format!(
            "a `key` in the config, since {} lacks some of these fields",
            index.title()
        ));
    }
    Ok(lacks_some)
}

/// The list's order, if the index returns rows in it.
fn own_order(index: &Index, SortedBy { column, spelling }: SortedBy, need: &Need) -> Option<Order> {
    let key = need
        .order
        .filter(|key| key.expr == Expr::Column(column) && !key.nulls_first)?;
    let is_date = need.facts.dataset.columns[column].ty == Type::Date;
    let whole_value = if is_date {
        Spelling::DAY
    } else {
        Spelling::SECOND
    };
    if spelling.precision() < Some(whole_value) {
        return None;
    }
    let is_number_key = || {
        index
            .sort
            .iter()
            .any(|template| template.is_number && template.columns().eq([column]))
    };
    let slack = match spelling {
        Spelling::Pattern { .. } if is_date => SignedDuration::ZERO,
        // Each item may be written with another offset.
        Spelling::Pattern { zone: None, .. } => SignedDuration::from_hours(27),
        // Clocks go back.
        Spelling::Pattern {
            zone: Some(zone), ..
        } if *zone != TimeZone::UTC => SignedDuration::from_hours(3),
        Spelling::AnyEpoch => return None,
        // As text, epochs of different lengths are out of order.
        Spelling::Epoch { .. } if !is_number_key() => return None,
        // `00.5Z` sorts before `00Z`.
        _ => SignedDuration::from_secs(1),
    };
    Some(Order {
        column,
        descending: key.descending,
        slack,
    })
}

fn want_value(column: ColumnId, dataset: &Dataset) -> Want {
    format!("`{} = …` in where", dataset.columns[column].name)
}

fn want_dates(column: ColumnId, dataset: &Dataset) -> Want {
    let name = &dataset.columns[column].name;
    if dataset.is_own_date(column) {
        format!("`date`, or `from` and `to`, on {name}")
    } else {
        format!("dates with date_field {name}")
    }
}

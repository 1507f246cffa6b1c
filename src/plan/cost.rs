//! A guess at what a route costs: the items that it would read of an imagined table. Only the order of costs matters.

use super::Choice;
use super::route::{Route, has_choice};
use crate::catalog::{Dataset, Piece};

const DAYS_OF_DATA: f64 = 1000.0;
const ITEMS_A_DAY: f64 = 1000.0;
/// How many values a field is taken to have where the config lists none: a scope's, and any other's.
const TENANTS: f64 = 10.0;
const IDS: f64 = 10_000.0;

/// Each item is read twice, and the second time by its key, which costs more.
const FETCH_PENALTY: f64 = 5.0;
/// A route that rests on the config's lists needs checking, so one that does not is preferred.
const LIST_PENALTY: f64 = 8.0;
const SHARD_PENALTY: f64 = 2.0;

pub fn estimate(route: &Route, dataset: &Dataset) -> f64 {
    let mut cost = route.partitions();
    if !is_whole_table_key(route) {
        let share: f64 = route
            .choices
            .iter()
            .map(|choice| share_of_items(choice, dataset))
            .product();
        cost += share * days_read(route) * ITEMS_A_DAY;
    }
    if route.fetches_items {
        cost *= FETCH_PENALTY;
    }
    if route.choices.iter().any(|choice| choice.is_listed) {
        cost *= LIST_PENALTY;
    }
    if !route.shards.is_empty() {
        cost *= SHARD_PENALTY;
    }
    cost
}

/// Each read then finds one item at most.
fn is_whole_table_key(route: &Route) -> bool {
    let is_filled = |piece: &Piece| match piece {
        Piece::Literal(_) => true,
        Piece::Field { column, .. } => has_choice(&route.choices, *column),
        _ => false,
    };
    route.index.name.is_none()
        && route
            .index
            .partition_pieces()
            .chain(route.index.sort_pieces())
            .all(is_filled)
}

fn share_of_items(choice: &Choice, dataset: &Dataset) -> f64 {
    let all_values = match dataset.columns[choice.column].values.len() {
        0 if dataset.is_scope(choice.column) => TENANTS,
        0 => IDS,
        listed => listed as f64,
    };
    choice.values.len() as f64 / all_values
}

fn days_read(route: &Route) -> f64 {
    let Some(axis) = &route.axis else {
        return DAYS_OF_DATA;
    };
    let mut days = (axis.days.count() + usize::from(axis.ends_today)) as f64;
    // With no time in the sort key, a month's partition is read whole for the sake of one day.
    if let (Some(clock), None) = (&route.clock, route.sorted_by) {
        days = days.max(clock.days_a_partition());
    }
    // Any bound on the date is better than none.
    days.min(DAYS_OF_DATA - 1.0)
}

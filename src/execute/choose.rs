//! Which groups a step shows, and in what order: `having`, `order_by`, `limit_by` and `limit`.

use std::collections::HashMap;

use super::Finisher;
use crate::budget::Reservation;
use crate::expr::{Expr, LimitBy, SortKey};
use crate::failure::Failure;
use crate::partial::Grid;
use crate::query::Step;
use crate::value::{Value, bytes_of};

pub struct Chosen {
    pub groups: Vec<usize>,
    /// How many groups met `having`.
    pub count: usize,
}

/// The values of some expressions for each of some groups.
pub struct Evaluated {
    width: usize,
    values: Vec<Value>,
    _room: Reservation,
}

impl Evaluated {
    pub fn new(
        finisher: &Finisher,
        expressions: &[&Expr],
        grid: &Grid,
        groups: &[usize],
    ) -> Result<Self, Failure> {
        let mut room = finisher.workspace.memory.reservation();
        let mut values = Vec::new();
        for &group in groups {
            let row = finisher.row(grid, group);
            let start = values.len();
            for expr in expressions {
                values.push(expr.timed_value(&row)?);
            }
            room.grow(bytes_of(&values[start..]))?;
        }
        Ok(Self {
            width: expressions.len(),
            values,
            _room: room,
        })
    }

    /// `at` is a position among the groups that were given.
    pub fn of(&self, at: usize) -> &[Value] {
        &self.values[at * self.width..][..self.width]
    }
}

pub fn choose(
    finisher: &Finisher,
    grid: &Grid,
    Step { stage, limit, .. }: &Step,
) -> Result<Chosen, Failure> {
    let mut kept = Vec::new();
    for group in 0..grid.count() {
        let passes = match &stage.having {
            Some(having) => having.timed_value(&finisher.row(grid, group))? == Value::Bool(true),
            None => true,
        };
        if passes {
            kept.push(group);
        }
    }
    let sort_keys: Vec<&Expr> = stage.order.iter().map(|key| &key.expr).collect();
    let sort_values = Evaluated::new(finisher, &sort_keys, grid, &kept)?;
    let compare = |a: &usize, b: &usize| {
        SortKey::compare_all(&stage.order, sort_values.of(*a), sort_values.of(*b))
            .then_with(|| grid.key(kept[*a]).cmp(grid.key(kept[*b])))
    };
    finisher.workspace.stopwatch.spend(kept.len())?;
    let mut places: Vec<usize> = (0..kept.len()).collect();
    if stage.limit_by.is_none() && *limit < places.len() {
        places.select_nth_unstable_by(*limit, compare);
        places.truncate(*limit);
    }
    places.sort_unstable_by(compare);

    let mut groups: Vec<usize> = places.into_iter().map(|place| kept[place]).collect();
    if let Some(limit_by) = &stage.limit_by {
        groups = first_of_each_kind(finisher, grid, &groups, limit_by)?;
        groups.truncate(*limit);
    }
    Ok(Chosen {
        groups,
        count: kept.len(),
    })
}

fn first_of_each_kind(
    finisher: &Finisher,
    grid: &Grid,
    groups: &[usize],
    limit_by: &LimitBy,
) -> Result<Vec<usize>, Failure> {
    let kinds = Evaluated::new(finisher, &Vec::from_iter(&limit_by.per), grid, groups)?;
    let mut taken: HashMap<&[Value], usize> = HashMap::new();
    let mut first = Vec::new();
    for (at, &group) in groups.iter().enumerate() {
        let taken = taken.entry(kinds.of(at)).or_default();
        if *taken < limit_by.rows {
            *taken += 1;
            first.push(group);
        }
    }
    Ok(first)
}

//! Which groups a step shows, and in what order: `having`, `order_by`, `limit_by` and `limit`.

use std::collections::HashMap;

use jiff::tz::TimeZone;

use super::Grid;
use crate::budget::{Reservation, Workspace};
use crate::expr::{Expr, LimitBy, Row, SortKey, Stage};
use crate::failure::Failure;
use crate::value::{Value, bytes_of};

/// What it takes to evaluate expressions over groups.
#[derive(Clone, Copy)]
pub struct Evaluator<'b> {
    pub zone: &'b TimeZone,
    pub workspace: &'b Workspace,
}

impl<'b> Evaluator<'b> {
    pub fn row(self, grid: &'b Grid, group: usize) -> Row<'b> {
        Row::new(self.zone, &[], grid.row(group)).timed_by(&self.workspace.stopwatch)
    }
}

pub struct Chosen {
    pub groups: Vec<usize>,
    /// How many groups met `having`.
    pub count: usize,
    /// How many of those are left after `limit_by`.
    pub within_limit_by: usize,
}

/// The values of some expressions for each of some groups.
pub struct Evaluated {
    width: usize,
    values: Vec<Value>,
    _room: Reservation,
}

impl Evaluated {
    pub fn new(
        evaluator: Evaluator,
        expressions: &[&Expr],
        grid: &Grid,
        groups: &[usize],
    ) -> Result<Self, Failure> {
        let mut room = evaluator.workspace.memory.reservation();
        let mut values = Vec::new();
        for &group in groups {
            let row = evaluator.row(grid, group);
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
    evaluator: Evaluator,
    grid: &Grid,
    stage: &Stage,
    limit: usize,
) -> Result<Chosen, Failure> {
    let mut kept = Vec::new();
    for group in 0..grid.count() {
        let passes = match &stage.having {
            Some(having) => having.timed_value(&evaluator.row(grid, group))? == Value::Bool(true),
            None => true,
        };
        if passes {
            kept.push(group);
        }
    }
    let sort_keys: Vec<&Expr> = stage.order.iter().map(|key| &key.expr).collect();
    let sort_values = Evaluated::new(evaluator, &sort_keys, grid, &kept)?;
    let compare = |a: &usize, b: &usize| {
        SortKey::compare_all(&stage.order, sort_values.of(*a), sort_values.of(*b))
            .then_with(|| grid.key(kept[*a]).cmp(grid.key(kept[*b])))
    };
    evaluator.workspace.stopwatch.spend(kept.len())?;
    let mut places: Vec<usize> = (0..kept.len()).collect();
    if stage.limit_by.is_none() && limit < places.len() {
        places.select_nth_unstable_by(limit, compare);
        places.truncate(limit);
    }
    places.sort_unstable_by(compare);

    let mut groups: Vec<usize> = places.into_iter().map(|place| kept[place]).collect();
    let mut within_limit_by = kept.len();
    if let Some(limit_by) = &stage.limit_by {
        groups = first_of_each_kind(evaluator, grid, &groups, limit_by)?;
        within_limit_by = groups.len();
        groups.truncate(limit);
    }
    Ok(Chosen {
        groups,
        count: kept.len(),
        within_limit_by,
    })
}

fn first_of_each_kind(
    evaluator: Evaluator,
    grid: &Grid,
    groups: &[usize],
    limit_by: &LimitBy,
) -> Result<Vec<usize>, Failure> {
    let kinds = Evaluated::new(evaluator, &Vec::from_iter(&limit_by.per), grid, groups)?;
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

//! Guards against reading "no such group" as "there are none".
//!
//! A product that never sold makes no group, so `having count(*) = 0` by product finds nothing, and that would pass for
//! "everything sold".

use super::Finisher;
use crate::expr::{Accumulator, Expr, Row, Slot, Stage};
use crate::failure::Failure;
use crate::partial::Grid;
use crate::query::Step;
use crate::value::Value;

/// What a group of no rows would hold, if there were one.
pub struct EmptyGroup<'s> {
    finisher: &'s Finisher<'s>,
    stage: &'s Stage,
    slots: Vec<Value>,
}

impl<'s> EmptyGroup<'s> {
    pub fn of(finisher: &'s Finisher<'s>, stage: &'s Stage) -> Self {
        let value = |slot: &Slot| match slot {
            Slot::Aggregate(aggregate) => Accumulator::new(aggregate)
                .finish(aggregate, &finisher.workspace.stopwatch)
                .ok(),
            _ => None,
        };
        Self {
            finisher,
            stage,
            slots: stage
                .slots
                .iter()
                .map(|slot| value(slot).unwrap_or_default())
                .collect(),
        }
    }

    /// The same with every figure at a small number, which stands for a group of few rows.
    fn with_every_figure_at(&self, number: i64) -> Self {
        Self {
            slots: vec![Value::integer(number); self.slots.len()],
            ..*self
        }
    }

    /// Whether it meets the parts of a condition that speak of aggregates alone; `None` if there are no such parts.
    pub fn meets(&self, condition: &Expr) -> Option<bool> {
        let is_of_aggregates = |part: &&Expr| {
            part.slots().next().is_some()
                && part
                    .slots()
                    .all(|slot| matches!(self.stage.slots[slot], Slot::Aggregate(_)))
        };
        let row = Row::new(self.finisher.query.zone(), &[], &self.slots);
        let outcomes = condition
            .conjuncts()
            .iter()
            .filter(is_of_aggregates)
            .map(|part| part.holds(&row) == Ok(true));
        outcomes.reduce(|all, one| all && one)
    }
}

/// Refuses a condition on a stage's groups that only an absent group would meet.
pub fn check(
    finisher: &mut Finisher,
    stage: &Stage,
    next: Option<&Step>,
    grid: &Grid,
) -> Result<(), Failure> {
    if stage.keys().next().is_none() {
        return Ok(());
    }
    let empty = EmptyGroup::of(finisher, stage);
    let mut conditions = conditions_on_groups(stage, next);
    conditions.retain(|condition| empty.meets(condition) == Some(true));
    let small = [1, 2].map(|number| empty.with_every_figure_at(number));
    for condition in &conditions {
        if small
            .iter()
            .all(|group| group.meets(condition) != Some(true))
            && !is_met_by_some(finisher, condition, grid)?
        {
            return Err(Failure::Input(
                "Only a group with no rows could meet this condition, and there is no group without rows, so an empty \
                 result would prove nothing. For time buckets, set fill: true. For things that never occur, ask the \
                 dataset that lists them. If only groups that have rows are meant, add `count(*) > 0` to the condition."
                    .into(),
            ));
        }
    }
    if !conditions.is_empty() {
        finisher.remarks.note(
            "Only keys that have rows make groups. Keys with none would meet the condition too.",
        );
    }
    Ok(())
}

/// The stage's `having` and the next step's conditions, all over the stage's slots.
fn conditions_on_groups(stage: &Stage, next: Option<&Step>) -> Vec<Expr> {
    let mut conditions = Vec::from_iter(stage.having.clone());
    if let Some(next) = next {
        let carried = stage.carried();
        let filters = next.filter.iter().chain(
            next.stage
                .aggregates()
                .filter_map(|aggregate| aggregate.filter.as_ref()),
        );
        for filter in filters {
            let over_slots =
                filter.with_leaves(&|leaf| Some(carried[leaf.as_column()?].expr.clone()));
            // A `having` that turns empty groups away does so for all that follows.
            conditions.extend(
                over_slots
                    .map(|filter| Expr::all(stage.having.clone().into_iter().chain([filter]))),
            );
        }
    }
    conditions
}

fn is_met_by_some(finisher: &Finisher, condition: &Expr, grid: &Grid) -> Result<bool, Failure> {
    for group in 0..grid.count() {
        if condition.timed_value(&finisher.row(grid, group))? == Value::Bool(true) {
            return Ok(true);
        }
    }
    Ok(false)
}

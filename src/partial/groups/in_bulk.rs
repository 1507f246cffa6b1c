//! Groups for a source that aggregates elsewhere: it adds many rows at a time, and may have more groups than fit.

use jiff::tz::TimeZone;

use super::{Groups, Missing};
use crate::budget::Workspace;
use crate::expr::{Accumulator, Aggregate, Expr, Row, Slot, Stage, Taken};
use crate::failure::Failure;
use crate::partial::{Evaluator, choose};
use crate::query::Step;

impl Groups<'_> {
    pub fn bytes(&self) -> usize {
        self.room.bytes()
    }

    pub fn passed_over(&self) -> Option<usize> {
        self.passed_over
    }

    /// `at` is a position among the aggregates, here and below.
    pub fn missing_mut(&mut self, at: usize) -> &mut Missing {
        &mut self.missing[at]
    }

    pub fn merge_state(
        &mut self,
        group: usize,
        at: usize,
        state: Accumulator,
    ) -> Result<(), Failure> {
        let own = &mut self.accumulators[group * self.aggregates.len() + at];
        let bytes = own.merge(&self.aggregates[at].function, state)?;
        Ok(self.room.grow(bytes)?)
    }

    /// Adds a row that stands for several, which have met the aggregate's filter. `aggregate` reads that row's columns.
    pub fn add_repeated(
        &mut self,
        group: usize,
        at: usize,
        aggregate: &Aggregate,
        row: &Row,
        times: u64,
    ) -> Result<(), Failure> {
        let state = &mut self.accumulators[group * self.aggregates.len() + at];
        let value = aggregate.argument.value(row)?;
        if value.is_null() {
            self.missing[at].in_argument += times;
            return Ok(());
        }
        if let Some(bytes) = state.add_repeated(&aggregate.function, &value, times as i64)? {
            return Ok(self.room.grow(bytes)?);
        }
        for _ in 0..times {
            row.spend(1)?;
            if let Taken::Kept { bytes } = state.update_with(&aggregate.argument, aggregate, row)? {
                self.room.grow(bytes)?;
            }
        }
        Ok(())
    }

    /// Replaces each state by its figure, so no row may be added to these groups afterwards. Given the step, it also drops
    /// those that the step could not show whatever other groups come.
    pub fn thin(
        &mut self,
        step: Option<&Step>,
        zone: &TimeZone,
        workspace: &Workspace,
    ) -> Result<(), Failure> {
        let stage = self.stage;
        let whole = std::mem::replace(self, Self::new(stage, &workspace.memory));
        self.missing.clone_from(&whole.missing);
        self.passed_over = whole.passed_over;
        let grid = whole.finish(workspace)?;

        let mut kept = Vec::from_iter(0..grid.count());
        if let Some(step) = step.filter(|_| judges_each_group_alone(stage)) {
            // The count of what a `limit_by` leaves needs every kind.
            let limit = if stage.limit_by.is_some() {
                usize::MAX
            } else {
                step.limit
            };
            let chosen = choose(Evaluator { zone, workspace }, &grid, stage, limit)?;
            if chosen.groups.len() < kept.len() {
                *self.passed_over.get_or_insert(0) += chosen.count - chosen.groups.len();
                kept = chosen.groups;
            }
        }
        for old in kept {
            let group = self.find_or_make(grid.key(old))?;
            let slots = stage.slots.iter().zip(grid.row(old));
            let figures = slots.filter(|(slot, _)| matches!(slot, Slot::Aggregate(_)));
            for (at, (_, figure)) in figures.enumerate() {
                self.merge_state(group, at, Accumulator::Finished(figure.clone()))?;
            }
        }
        Ok(())
    }
}

/// Whether a group's place in the result rests on its own keys and aggregates, and no figure rests on other groups.
fn judges_each_group_alone(stage: &Stage) -> bool {
    let sort_keys = stage.order.iter().map(|key| &key.expr);
    let kinds = stage.limit_by.iter().flat_map(|limit_by| &limit_by.per);
    let mut judged_by = stage
        .having
        .iter()
        .chain(sort_keys)
        .chain(kinds)
        .flat_map(Expr::slots);
    stage.windows().next().is_none()
        && judged_by.all(|slot| !matches!(stage.slots[slot], Slot::Lookup { .. }))
}

//! An aggregate call after the read. Each step fills its time buckets, works out its windows, applies `having`, its
//! order and its limits, and hands its rows to the next `then`.

use std::collections::BTreeSet;

use super::buckets::Buckets;
use super::fill::Filled;
use super::lineage::Lineage;
use super::table::Rows;
use super::{Finisher, absent, near_miss, window};
use crate::coverage::{Reason, Shortfall};
use crate::expr::{Expr, Function, Output, Place, Row, Slot, Stage, Verdict, Window};
use crate::failure::Failure;
use crate::partial::{Evaluator, Grid, Groups, Missing, choose};
use crate::query::Step;
use crate::value::{Value, bytes_of, date_of};

impl<'a> Finisher<'a> {
    /// `groups` are those of the first step.
    pub(super) async fn finish_steps(
        &mut self,
        mut groups: Groups<'a>,
        steps: &'a [Step],
    ) -> Result<Rows, Failure> {
        let first = &steps[0].stage;
        if steps.len() > 1
            || first.having.is_some()
            || first.windows().any(Window::looks_at_neighbours)
        {
            self.require_all_rows()?;
        }
        let mut lineage = Lineage::of_rows(self.query);
        let mut at = 0;
        loop {
            let next = steps.get(at + 1);
            let rows = self.finish_step(groups, &steps[at], next, &lineage).await?;
            let Some(next) = next else { return Ok(rows) };
            lineage = lineage.after(&steps[at].stage, next);
            groups = self.regroup(&rows, next)?;
            at += 1;
        }
    }

    /// Part of the data would give false rows here, not merely smaller figures.
    fn require_all_rows(&self) -> Result<(), Failure> {
        let Some(shortfall) = self.coverage.missing_rows() else {
            return Ok(());
        };
        let mut advice = "Here having, then and lag need all the data.".to_string();
        let covered = self.coverage.only_days().map(|days| days.ranges());
        if let Some(longest) =
            covered.and_then(|ranges| ranges.iter().max_by_key(|range| range.count()))
        {
            advice += &format!(
                " A range that fits one question is {} to {}.",
                date_of(longest.first),
                date_of(longest.last)
            );
        }
        Err(Failure::stopped(shortfall, advice))
    }

    async fn finish_step(
        &mut self,
        mut groups: Groups<'_>,
        step: &Step,
        next: Option<&Step>,
        lineage: &Lineage<'_>,
    ) -> Result<Rows, Failure> {
        let stage = &step.stage;
        let buckets = Buckets::of(stage, lineage, &self.coverage);
        let filled = self.fill(&mut groups, step, next, lineage, buckets.as_ref())?;
        self.note_left_out(stage, groups.missing());
        let passed_over = groups.passed_over().unwrap_or(0);
        let mut grid = groups.finish(self.workspace)?;
        if let Some(buckets) = &buckets {
            self.note_clipped(buckets, lineage);
        }

        let outputs = if next.is_some() {
            stage.carried()
        } else {
            stage.outputs.clone()
        };
        let computed = slots_computed_from(stage, if next.is_some() { &outputs } else { &[] });
        let every_group: Vec<usize> = (0..grid.count()).collect();
        for (at, slot) in stage.slots.iter().enumerate() {
            match slot {
                Slot::Lookup { key, column } if computed.contains(&at) => {
                    let values = self
                        .look_up(*column, cells(&grid, &every_group, *key))
                        .await?;
                    set_cells(&mut grid, &every_group, at, values)?;
                }
                Slot::Window(window) => {
                    self.work_out_window(&mut grid, stage, at, window, buckets.as_ref())?
                }
                _ => {}
            }
        }
        near_miss::refuse_among(
            &stage.having,
            every_group.iter().map(|group| self.row(&grid, *group)),
        )?;
        if filled == Filled::No {
            absent::check(self, stage, next, &grid)?;
        }

        let chosen = choose(self.evaluator(), &grid, stage, step.limit)?;
        for (at, slot) in stage.slots.iter().enumerate() {
            if let Slot::Lookup { key, column } = slot
                && !computed.contains(&at)
            {
                let values = self
                    .look_up_or_show_keys(*column, cells(&grid, &chosen.groups, *key))
                    .await?;
                set_cells(&mut grid, &chosen.groups, at, values)?;
            }
        }
        let mut rows = Rows {
            values: Vec::new(),
            count: Some(chosen.count + passed_over),
            within_limit_by: stage.limit_by.as_ref().map(|_| chosen.within_limit_by),
            room: self.workspace.memory.reservation(),
        };
        for &group in &chosen.groups {
            rows.values.push(self.values_of(&outputs, &grid, group)?);
            rows.room.grow(
                size_of::<Vec<Value>>() + rows.values.last().map_or(0, |row| bytes_of(row)),
            )?;
        }
        Ok(rows)
    }

    fn work_out_window(
        &mut self,
        grid: &mut Grid,
        stage: &Stage,
        slot: usize,
        window: &Window,
        buckets: Option<&Buckets>,
    ) -> Result<(), Failure> {
        let cut_short = buckets
            .filter(|_| compares_figures(window, stage))
            .map(Buckets::cut_short)
            .unwrap_or_default();
        let is_clipped = |key: &[Value]| {
            cut_short
                .iter()
                .any(|period| key[period.key] == period.value)
        };
        if window::evaluate(self, window, grid, slot, is_clipped)?.has_looked_at_flagged {
            let message = "A change or a moving figure is measured against a period that the range holds only part \
                of (see clipped). Call again with a range that starts on a period's first day.";
            self.coverage
                .add_flaw(Shortfall::new(Reason::ClippedPeriod, message));
        }
        Ok(())
    }

    /// A group's row, for evaluating over.
    pub(super) fn row<'g>(&self, grid: &'g Grid, group: usize) -> Row<'g>
    where
        'a: 'g,
    {
        self.evaluator().row(grid, group)
    }

    pub(super) fn evaluator(&self) -> Evaluator<'a> {
        Evaluator {
            zone: self.query.zone(),
            workspace: self.workspace,
        }
    }

    fn values_of(
        &self,
        outputs: &[Output],
        grid: &Grid,
        group: usize,
    ) -> Result<Vec<Value>, Failure> {
        let row = self.row(grid, group);
        let mut values = Vec::with_capacity(outputs.len());
        for output in outputs {
            values.push(output.expr.timed_value(&row)?);
        }
        Ok(values)
    }

    /// Groups the rows of the step before, as a `then` asks.
    fn regroup(&mut self, rows: &Rows, step: &'a Step) -> Result<Groups<'a>, Failure> {
        let width = rows.values.first().map_or(0, Vec::len);
        let places: Vec<Place> = (0..width).map(Place::Item).collect();
        let Self {
            query, workspace, ..
        } = *self;
        let each_row = || {
            rows.values.iter().map(|values| {
                Row::new(query.zone(), &places, values).timed_by(&workspace.stopwatch)
            })
        };
        let expressions = || step.stage.row_expressions().chain(&step.filter);
        near_miss::refuse_among(expressions(), each_row())?;

        let steps_a_row: usize = expressions().map(Expr::size).sum();
        let mut groups = Groups::new(&step.stage, &workspace.memory);
        for row in each_row() {
            row.spend(steps_a_row)?;
            match step
                .filter
                .as_ref()
                .map_or(Ok(Verdict::Holds), |filter| filter.verdict(&row))?
            {
                Verdict::Holds => groups.add(&row)?,
                Verdict::Fails => {}
                Verdict::LacksValue => {
                    *self
                        .remarks
                        .left_out
                        .entry("then.where".into())
                        .or_default() += 1
                }
            }
        }
        Ok(groups)
    }

    /// `missing` has a count for each of the stage's aggregates.
    fn note_left_out(&mut self, stage: &Stage, missing: &[Missing]) {
        let aggregates = stage
            .slots
            .iter()
            .enumerate()
            .filter_map(|(at, slot)| match slot {
                Slot::Aggregate(aggregate) => Some((at, aggregate)),
                _ => None,
            });
        for ((slot, aggregate), &missing) in aggregates.zip(missing) {
            // Nulls that `count` or a `case` was written to pass over are no news.
            let expects_nulls =
                aggregate.function == Function::Count || passes_over(&aggregate.argument);
            let missing = missing.in_filter
                + if expects_nulls {
                    0
                } else {
                    missing.in_argument
                };
            if missing == 0 {
                continue;
            }
            for output in stage
                .outputs
                .iter()
                .filter(|output| output.expr.slots().any(|used| used == slot))
            {
                let left_out = self
                    .remarks
                    .left_out
                    .entry(output.name.clone())
                    .or_default();
                *left_out = missing.max(*left_out);
            }
        }
    }

    fn note_clipped(&mut self, buckets: &Buckets, lineage: &Lineage) {
        let is_news = lineage.is_of_rows() || self.remarks.clipped.is_empty();
        for period in buckets.clipped().into_iter().filter(|_| is_news) {
            if !self.remarks.clipped.contains(&period.value) {
                self.remarks.clipped.push(period.value);
            }
        }
    }
}

/// The slots that something is computed from, `carried` among it. A lookup outside them is only shown, so it can wait
/// until `limit` has chosen the groups.
fn slots_computed_from(stage: &Stage, carried: &[Output]) -> BTreeSet<usize> {
    let mut expressions: Vec<&Expr> = carried.iter().map(|output| &output.expr).collect();
    expressions.extend(
        stage
            .outputs
            .iter()
            .map(|output| &output.expr)
            .filter(|expr| !matches!(expr, Expr::Slot(_))),
    );
    expressions.extend(&stage.having);
    expressions.extend(stage.order.iter().map(|key| &key.expr));
    expressions.extend(stage.limit_by.iter().flat_map(|limit_by| &limit_by.per));
    expressions.extend(stage.windows().flat_map(Window::expressions));
    let mut slots: BTreeSet<usize> = expressions.into_iter().flat_map(Expr::slots).collect();
    // In a chain of links, one lookup gives the key of the next.
    for (at, slot) in stage.slots.iter().enumerate().rev() {
        if let Slot::Lookup { key, .. } = slot
            && slots.contains(&at)
        {
            slots.insert(*key);
        }
    }
    slots
}

/// Whether a window takes a figure, not merely a key, from the groups beside each one.
fn compares_figures(window: &Window, stage: &Stage) -> bool {
    let mut slots = window.arguments().into_iter().flat_map(Expr::slots);
    window.looks_at_neighbours()
        && slots.any(|slot| matches!(stage.slots[slot], Slot::Aggregate(_)))
}

/// A `case` with no `else`, or with a branch of null.
fn passes_over(argument: &Expr) -> bool {
    matches!(argument, Expr::Case(arms) if arms.len() % 2 == 0 || arms.contains(&Expr::NULL))
}

fn cells(grid: &Grid, groups: &[usize], slot: usize) -> Vec<Value> {
    groups
        .iter()
        .map(|group| grid.row(*group)[slot].clone())
        .collect()
}

fn set_cells(
    grid: &mut Grid,
    groups: &[usize],
    slot: usize,
    values: Vec<Value>,
) -> Result<(), Failure> {
    for (group, value) in groups.iter().zip(values) {
        grid.set(*group, slot, value)?;
    }
    Ok(())
}

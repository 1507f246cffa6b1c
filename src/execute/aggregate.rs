//! An aggregate call after the read: windows, `having`, order, limits, and each `then`.

use std::collections::{BTreeSet, HashMap};

use jiff::tz::TimeZone;

use super::groups::{Grid, Groups};
use super::{
    Account, Context, Failure, Gap, Prepared, Sink, Step, Table, fill, links, reads, window,
};
use crate::catalog::Dataset;
use crate::dynamo::Stop;
use crate::expr::{EvalError, Expr, Function, Place, Row, Slot, SortKey, Stage};
use crate::value::{Value, date_of};

type Rows = Vec<Vec<Value>>;

pub async fn run(
    prepared: &Prepared<'_>,
    context: &Context<'_>,
    steps: &[Step],
) -> Result<Table, Failure> {
    let (dataset, zone, first) = (
        prepared.query.dataset,
        &context.catalog.zone,
        &steps[0].stage,
    );
    let reads::Gathered {
        sink: mut groups,
        mut account,
        ..
    } = reads::gather(prepared, context, 0, || Groups::new(first)).await?;
    if steps.len() > 1 || first.having.is_some() || first.has_shift() {
        require_all_data(&account)?;
    }
    fill::fill(
        prepared,
        context,
        first,
        &mut groups,
        &mut account,
        steps.get(1).map(|then| &then.stage),
    )?;
    let mut finisher = Finisher {
        dataset,
        context,
        account,
    };
    let (mut rows, mut count) = finisher.finish(groups, &steps[0], steps.len() == 1).await?;
    for (at, step) in steps.iter().enumerate().skip(1) {
        let places: Vec<_> = (0..steps[at - 1].stage.carried().len())
            .map(Place::Item)
            .collect();
        let mut groups = Groups::new(&step.stage);
        for row in rows.iter().map(|row| Row::new(zone, &places, row)) {
            if step
                .filter
                .as_ref()
                .map_or(Ok(true), |filter| filter.holds(&row))?
            {
                groups.push(&row, (0, 0))?;
            }
        }
        (rows, count) = finisher.finish(groups, step, at == steps.len() - 1).await?;
    }
    let columns = steps
        .last()
        .map(|step| step.stage.outputs.clone())
        .unwrap_or_default();
    Ok(Table {
        columns,
        rows,
        count: Some(count),
        account: finisher.account,
    })
}

/// Part of the data would give false rows here, not smaller figures.
fn require_all_data(account: &Account) -> Result<(), Failure> {
    let why = "having, then and lag need all the data";
    match &account.gap {
        Some(Gap::Days { stop, covered }) => {
            let (first, last) = covered
                .runs()
                .iter()
                .copied()
                .max_by_key(|(first, last)| last - first)
                .unwrap_or_default();
            let advice = format!(
                "Here {why}. A range that fits one question is {} to {}.",
                date_of(first),
                date_of(last)
            );
            Err(Failure::Stopped(stop.clone(), advice))
        }
        Some(Gap::StaleList(message)) => Err(Failure::Stopped(
            Stop::Fault {
                message: message.clone(),
                detail: String::new(),
            },
            format!("Here {why}."),
        )),
        Some(Gap::Links(_)) | None => Ok(()),
    }
}

struct Finisher<'a> {
    dataset: &'a Dataset,
    context: &'a Context<'a>,
    account: Account,
}

impl Finisher<'_> {
    /// A step's columns for the groups that it keeps, and how many met `having`.
    async fn finish(
        &mut self,
        groups: Groups<'_>,
        Step { stage, limit, .. }: &Step,
        is_last: bool,
    ) -> Result<(Rows, usize), Failure> {
        let zone = &self.context.catalog.zone;
        self.note_left_out(stage, &groups.missing);
        let mut grid = groups.finish()?;
        let used = slots_used(stage, is_last);
        for (at, slot) in stage.slots.iter().enumerate() {
            match slot {
                Slot::Lookup { key, column } if used.contains(&at) => {
                    let unreadable = links::look_up(
                        self.context,
                        self.dataset,
                        *column,
                        keys_into(&mut grid, *key, at),
                    )
                    .await?;
                    self.account
                        .skip(&self.dataset.columns[*column].name, unreadable);
                }
                Slot::Window(window) => {
                    let values = window::evaluate(window, &grid, zone)?;
                    grid.rows_mut()
                        .zip(values)
                        .for_each(|(row, value)| row[at] = value);
                }
                _ => {}
            }
        }
        let (chosen, count) = choose(&grid, stage, *limit, zone)?;
        let mut grid = grid.only(&chosen);
        for (at, slot) in stage
            .slots
            .iter()
            .enumerate()
            .filter(|(at, _)| !used.contains(at))
        {
            if let Slot::Lookup { key, column } = slot {
                links::look_up_shown(
                    self.context,
                    self.dataset,
                    *column,
                    keys_into(&mut grid, *key, at),
                    &mut self.account,
                )
                .await?;
            }
        }
        let outputs = if is_last {
            stage.outputs.clone()
        } else {
            stage.carried()
        };
        let columns = |group| {
            outputs
                .iter()
                .map(|output| output.expr.owned(&Row::new(zone, &[], grid.row(group))))
                .collect()
        };
        let rows = (0..grid.count).map(columns);
        Ok((rows.collect::<Result<_, EvalError>>()?, count))
    }

    /// Nulls that `count` or a `case` was written to pass over are no news.
    fn note_left_out(&mut self, stage: &Stage, missing: &[u64]) {
        let aggregates = stage
            .slots
            .iter()
            .enumerate()
            .filter(|(_, slot)| matches!(slot, Slot::Aggregate(_)));
        for ((at, slot), missing) in aggregates.zip(missing).filter(|(_, missing)| **missing > 0) {
            if matches!(slot, Slot::Aggregate(a) if a.function == Function::Count || passes_over(&a.argument))
            {
                continue;
            }
            for output in stage
                .outputs
                .iter()
                .filter(|output| output.expr.slots().any(|slot| slot == at))
            {
                let left_out = self
                    .account
                    .left_out
                    .entry(output.name.clone())
                    .or_default();
                *left_out = (*left_out).max(*missing);
            }
        }
    }
}

/// The groups to show, in order, and how many met `having`.
fn choose(
    grid: &Grid,
    stage: &Stage,
    limit: usize,
    zone: &TimeZone,
) -> Result<(Vec<usize>, usize), EvalError> {
    let row = |group| Row::new(zone, &[], grid.row(group));
    let (mut kept, mut sort_values, width) = (Vec::new(), Vec::new(), stage.order.len());
    for group in 0..grid.count {
        if stage
            .having
            .as_ref()
            .map_or(Ok(true), |having| having.holds(&row(group)))?
        {
            kept.push((group, sort_values.len()));
            for key in &stage.order {
                sort_values.push(key.expr.owned(&row(group))?);
            }
        }
    }
    let count = kept.len();
    let compare = |a: &(usize, usize), b: &(usize, usize)| {
        SortKey::compare_all(
            &stage.order,
            &sort_values[a.1..][..width],
            &sort_values[b.1..][..width],
        )
        .then_with(|| grid.key(a.0).cmp(grid.key(b.0)))
    };
    if stage.limit_by.is_none() && limit < count {
        kept.select_nth_unstable_by(limit, compare);
        kept.truncate(limit);
    }
    kept.sort_unstable_by(compare);
    let (mut chosen, mut taken) = (Vec::new(), HashMap::<Vec<Value>, usize>::new());
    for (group, _) in kept {
        let kind = stage
            .limit_by
            .iter()
            .flat_map(|limit_by| &limit_by.per)
            .map(|per| per.owned(&row(group)));
        let taken = taken.entry(kind.collect::<Result<_, _>>()?).or_default();
        *taken += 1;
        if chosen.len() < limit
            && stage
                .limit_by
                .as_ref()
                .is_none_or(|limit_by| *taken <= limit_by.rows)
        {
            chosen.push(group);
        }
    }
    Ok((chosen, count))
}

/// The slots that something is computed from. A lookup outside them is only shown, and can wait for `limit`.
fn slots_used(stage: &Stage, is_last: bool) -> BTreeSet<usize> {
    let outputs = stage
        .outputs
        .iter()
        .map(|output| &output.expr)
        .filter(|expr| !is_last || !matches!(expr, Expr::Slot(_)));
    let order = stage
        .order
        .iter()
        .map(|key| &key.expr)
        .chain(stage.limit_by.iter().flat_map(|limit_by| &limit_by.per));
    let windows = stage.windows().flat_map(|window| window.expressions());
    outputs
        .chain(order)
        .chain(&stage.having)
        .chain(windows)
        .flat_map(Expr::slots)
        .collect()
}

/// Copies each row's key into the slot that a lookup is to fill.
fn keys_into(grid: &mut Grid, key: usize, slot: usize) -> Vec<&mut Value> {
    let cells = grid.rows_mut().map(|row| {
        row[slot] = row[key].clone();
        &mut row[slot]
    });
    cells.collect()
}

/// A `case` with no `else`, or with a branch of null.
fn passes_over(argument: &Expr) -> bool {
    matches!(argument, Expr::Case(arms) if arms.len() % 2 == 0 || arms.contains(&Expr::NULL))
}

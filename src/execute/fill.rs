//! Adds the time buckets that no row fell in, and marks those that the range holds only part of.

use indexmap::IndexSet;
use jiff::SignedDuration;

use super::accumulator::Accumulator;
use super::groups::{Groups, MAX_GROUPS};
use super::{Account, Context, Failure, Gap, Prepared};
use crate::catalog::Calendar;
use crate::expr::{Expr, Function, Part, Row, Slot, Stage, Unary, Unit};
use crate::value::{Day, Days, FIRST_DAY, Type, Value, day_of, instants_of};

/// The most moments that are tried: ten years, twice an hour.
const MAX_MOMENTS: usize = 180_000;

pub fn fill(
    prepared: &Prepared,
    context: &Context,
    stage: &Stage,
    groups: &mut Groups,
    account: &mut Account,
    then: Option<&Stage>,
) -> Result<(), Failure> {
    let (dataset, facts) = (prepared.query.dataset, prepared.facts(context.catalog));
    let keys: Vec<_> = stage.keys().collect();
    let calendar_of = |key: &Expr| {
        let calendar = dataset.calendar(
            key.columns()
                .find(|column| dataset.columns[*column].ty.has_day())?,
        );
        is_bucket(key, calendar).then_some(calendar)
    };
    let Some(calendar) = keys.iter().find_map(|key| calendar_of(key)) else {
        return Ok(());
    };
    let (buckets, others): (Vec<_>, Vec<_>) =
        (0..keys.len()).partition(|at| is_bucket(keys[*at], calendar));
    let mut days = days_read(prepared, context, calendar, account);
    let is_open = !days.has_start();
    if is_open && (then.is_some() || stage.has_shift()) {
        // With no range asked for, a series runs from its first bucket to its last.
        let seen = (0..groups.count())
            .filter_map(|group| groups.key_of(group)[buckets[0]].wall(facts.zone))
            .map(|wall| day_of(wall.date()));
        days = seen
            .clone()
            .min()
            .zip(seen.max())
            .map_or(days.clone(), |(first, last)| {
                days.and(&Days::between(first, last))
            });
    }
    let uses_time = |expr: &Expr| expr.columns().any(|column| calendar.time == Some(column));
    let hourly = buckets.iter().any(|at| uses_time(keys[*at])) || uses_time(&prepared.query.filter);
    if !days.has_start() || days.count() * if hourly { 48 } else { 1 } > MAX_MOMENTS {
        account.notes.push(format!(
            "Periods without rows are absent: they are filled only within a range of {}, of up to ten years.",
            dataset.columns[calendar.column()].name
        ));
        return Ok(());
    }

    let mut row = facts.suppose();
    let mut at_day = |key: &Expr, day: Day| {
        row.set_moment(calendar, instants_of((day, day), facts.zone).0)
            .value(key)
    };
    for key in buckets
        .iter()
        .map(|at| keys[*at])
        .filter(|key| is_period(key) && !is_open)
    {
        for (inside, outside) in days
            .runs()
            .iter()
            .flat_map(|&(first, last)| [(first, first - 1), (last, last + 1)])
        {
            let bucket =
                at_day(key, inside).filter(|bucket| Some(bucket) == at_day(key, outside).as_ref());
            account
                .clipped
                .extend(bucket.filter(|bucket| !account.clipped.contains(bucket)));
        }
    }

    if drops_empty_groups(stage, context) {
        return Ok(());
    }
    // Every customer on every day would swamp a result, so open-ended keys are filled only where a figure depends on it.
    let is_closed = |at: &usize| matches!(keys[*at], Expr::Column(column) if !dataset.columns[*column].values.is_empty());
    if !(others.iter().all(is_closed)
        || then.is_some_and(|then| averages_over_time(stage, then, &buckets))
        || stage.having.is_some()
        || stage.has_shift())
    {
        account
            .notes
            .push("A period in which a group has no rows is absent for it.".into());
        return Ok(());
    }
    let mut times = IndexSet::new();
    for day in days.iter() {
        let (start, end) = instants_of((day, day), facts.zone);
        let hours = start
            .series(jiff::Span::new().hours(1))
            .take(if hourly { 26 } else { 1 });
        let ends = |hour| {
            [
                Some(hour),
                hourly
                    .then(|| hour + SignedDuration::from_hours(1) - SignedDuration::from_nanos(1)),
            ]
        };
        for moment in hours
            .flat_map(ends)
            .flatten()
            .filter(|moment| *moment <= end.min(context.now))
        {
            if row.set_moment(calendar, moment).may_meet(facts.filter) {
                times.extend(
                    buckets
                        .iter()
                        .map(|at| row.value(keys[*at]))
                        .collect::<Option<Vec<_>>>(),
                );
            }
        }
    }
    let seen = (0..groups.count()).map(|group| {
        others
            .iter()
            .map(|at| groups.key_of(group)[*at].clone())
            .collect()
    });
    let kinds: IndexSet<Vec<Value>> = seen
        .chain(others.is_empty().then(Vec::new))
        .take(MAX_GROUPS)
        .collect();
    let (before, mut key) = (groups.count(), vec![Value::Null; keys.len()]);
    for (kind, time) in kinds
        .iter()
        .flat_map(|kind| times.iter().map(move |time| (kind, time)))
    {
        others
            .iter()
            .zip(kind)
            .chain(buckets.iter().zip(time))
            .for_each(|(at, value)| key[*at] = value.clone());
        groups.group(&key)?;
    }
    account.filled = groups.count() - before;
    Ok(())
}

/// Whether `then` sums up each kind's series, as in a daily average by store, where an empty day is a zero. Where it
/// counts groups or works within a period, as in active customers by month, an added group would be a false one.
fn averages_over_time(stage: &Stage, then: &Stage, buckets: &[usize]) -> bool {
    let is_time = |column: usize| {
        stage
            .outputs
            .get(column)
            .is_some_and(|output| output.expr.slots().any(|slot| buckets.contains(&slot)))
    };
    then.keys().next().is_some()
        && !then.keys().flat_map(Expr::columns).any(is_time)
        && then
            .aggregates()
            .all(|aggregate| aggregate.function != Function::Count)
}

/// Whether `having` turns away any group without rows, so that making them would be wasted.
fn drops_empty_groups(stage: &Stage, context: &Context) -> bool {
    let empty = |slot: &Slot| {
        if let Slot::Aggregate(aggregate) = slot {
            Accumulator::new(aggregate).finish(aggregate).ok()
        } else {
            None
        }
    };
    let values: Vec<_> = stage
        .slots
        .iter()
        .map(|slot| empty(slot).unwrap_or_default())
        .collect();
    let fails = |condition: &Expr| {
        condition
            .slots()
            .all(|slot| matches!(stage.slots[slot], Slot::Aggregate(_)))
            && condition.holds(&Row::new(&context.catalog.zone, &[], &values)) == Ok(false)
    };
    stage.windows().next().is_none() && stage.having.iter().flat_map(Expr::conjuncts).any(fails)
}

/// The days up to today for which the absence of a row is known.
fn days_read(
    prepared: &Prepared,
    context: &Context,
    calendar: Calendar,
    account: &Account,
) -> Days {
    let axis = prepared
        .plan
        .axis
        .as_ref()
        .filter(|axis| axis.calendar == calendar);
    let days = match (&account.gap, axis) {
        (Some(Gap::Days { covered, .. }), Some(_)) => covered.clone(),
        (Some(_), _) => Days::default(),
        (None, Some(axis)) => axis.days.clone(),
        (None, None) => prepared.facts(context.catalog).days(calendar),
    };
    let is_own = prepared
        .query
        .dataset
        .date_field
        .is_some_and(|column| calendar.has(column));
    let first = prepared
        .query
        .dataset
        .first_date
        .filter(|_| !days.has_start() && is_own)
        .map_or(FIRST_DAY, day_of);
    days.and(&Days::between(
        first,
        day_of(context.catalog.zone.to_datetime(context.now).date()),
    ))
}

/// Whether a key depends on the calendar alone, and on nothing finer than the hour.
fn is_bucket(key: &Expr, calendar: Calendar) -> bool {
    fn is_coarse(expr: &Expr, calendar: Calendar) -> bool {
        let coarsens = |function: &Unary| match function {
            Unary::Cast(ty) => *ty == Type::Date,
            Unary::Truncate(unit) => !matches!(unit, Unit::Minute | Unit::Second),
            Unary::Extract(part) => !matches!(part, Part::Minute | Part::Second | Part::Epoch),
            Unary::ToChar(format) => format.resolution() != Unit::Minute,
            _ => false,
        };
        match expr {
            Expr::Column(column) => calendar.date == Some(*column),
            Expr::Unary(function, _) if coarsens(function) => true,
            _ => expr
                .children()
                .iter()
                .all(|child| is_coarse(child, calendar)),
        }
    }
    key.columns().next().is_some()
        && key.columns().all(|column| calendar.has(column))
        && is_coarse(key, calendar)
}

/// Whether a bucket is a run of whole days, such as a week or a month.
fn is_period(key: &Expr) -> bool {
    match key {
        Expr::Unary(Unary::Truncate(unit), _) => !unit.is_within_day(),
        Expr::Unary(Unary::Extract(part), _) => !part.is_within_day(),
        Expr::Unary(Unary::ToChar(format), _) => format.resolution() == Unit::Day,
        _ => false,
    }
}

//! Window functions over the groups.

use jiff::tz::TimeZone;

use super::accumulator::Accumulator;
use super::groups::Grid;
use crate::expr::{EvalError, Expr, Row, SortKey, Window, WindowFunction};
use crate::value::Value;

/// The window's value for each row.
pub fn evaluate(window: &Window, grid: &Grid, zone: &TimeZone) -> Result<Vec<Value>, EvalError> {
    let row = |at: usize| Row::new(zone, &[], grid.row(at));
    let values = |exprs: &mut dyn Iterator<Item = &Expr>, at| {
        exprs
            .map(|expr| expr.owned(&row(at)))
            .collect::<Result<Vec<_>, _>>()
    };
    let mut placed = Vec::with_capacity(grid.count);
    for at in 0..grid.count {
        placed.push((
            values(&mut window.partition.iter(), at)?,
            values(&mut window.order.iter().map(|key| &key.expr), at)?,
            at,
        ));
    }
    placed.sort_unstable_by(|a, b| {
        a.0.cmp(&b.0)
            .then_with(|| SortKey::compare_all(&window.order, &a.1, &b.1))
            .then_with(|| grid.key(a.2).cmp(grid.key(b.2)))
    });

    let mut results = vec![Value::Null; grid.count];
    for partition in placed.chunk_by(|a, b| a.0 == b.0) {
        let (mut running, mut before) = (None, 0);
        let is_ranking = matches!(window.function, WindowFunction::Rank { .. });
        for (ties_before, peers) in partition
            .chunk_by(|a, b| a.1 == b.1 && (is_ranking || !window.by_rows))
            .enumerate()
        {
            let mut shared = Value::Null;
            if let WindowFunction::Aggregate(aggregate) = &window.function {
                let first = window.preceding.map_or(before as usize, |rows| {
                    (before as usize).saturating_sub(rows)
                });
                running.take_if(|_| window.preceding.is_some());
                let running = running.get_or_insert_with(|| Accumulator::new(aggregate));
                let mut added = partition[first..before as usize + peers.len()].iter();
                added.try_for_each(|(.., at)| running.update(aggregate, &row(*at)).map(drop))?;
                shared = running.clone().finish(aggregate)?;
            }
            for (place, (.., at)) in (before..).zip(peers) {
                results[*at] = match &window.function {
                    WindowFunction::Aggregate(_) => shared.clone(),
                    WindowFunction::RowNumber => Value::integer(place + 1),
                    WindowFunction::Rank { dense } => {
                        Value::integer(1 + if *dense { ties_before as i64 } else { before })
                    }
                    WindowFunction::Shift {
                        value,
                        back,
                        default,
                    } => {
                        match usize::try_from(place - back)
                            .ok()
                            .and_then(|other| partition.get(other))
                        {
                            Some((.., other)) => value.owned(&row(*other))?,
                            None => default.owned(&row(*at))?,
                        }
                    }
                };
            }
            before += peers.len() as i64;
        }
    }
    Ok(results)
}

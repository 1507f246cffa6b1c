//! Runs a query: has a [`Source`] read it, and finishes the partial figures into a typed [`Table`].
//!
//! Nothing here knows where the rows came from.

mod absent;
mod buckets;
mod fill;
mod given;
mod lineage;
mod lookups;
mod near_miss;
mod steps;
mod subqueries;
mod table;
mod window;

pub(crate) use table::{Column, Remarks, Table};

use crate::budget::Workspace;
use crate::coverage::{Coverage, Reason, Shortfall};
pub use crate::failure::Failure;
use crate::partial::{Figures, FirstRows};
use crate::query::{Expiry, Query, Shape};
use crate::source::{Reading, Source};
use crate::value::date_of;
use table::Rows;

/// One query on its way from partial figures to a table.
struct Finisher<'a> {
    query: &'a Query<'a>,
    source: &'a dyn Source,
    workspace: &'a Workspace,
    coverage: Coverage,
    remarks: Remarks,
}

pub(crate) async fn run(
    query: &Query<'_>,
    source: &dyn Source,
    workspace: &Workspace,
) -> Result<Table, Failure> {
    if let Some(expiry) = query
        .expiry
        .as_ref()
        .filter(|expiry| expiry.days_kept().is_empty())
    {
        return Err(Failure::stopped(expired(expiry), ""));
    }
    let inner_tables = subqueries::answer_all(query, source, workspace).await?;
    let inner_reports = inner_tables
        .iter()
        .map(|(dataset, table)| (dataset.clone(), table.report.clone()));
    let inner_reports = Vec::from_iter(inner_reports);
    let Reading {
        partial,
        coverage,
        literals,
        mut report,
    } = source.read(query, &inner_reports).await?;
    let mut finisher = Finisher {
        query,
        source,
        workspace,
        coverage,
        remarks: Remarks::default(),
    };
    finisher.check_literals(literals).await?;
    inner_tables
        .iter()
        .for_each(|(_, table)| finisher.take_on(table));
    report.inner = inner_reports;
    if let Some(expiry) = &query.expiry {
        finisher
            .coverage
            .widen_need(expiry.calendar, &expiry.asked, expiry.days_kept());
        finisher.coverage.blame(expired(expiry));
    }
    if partial.left_out > 0 {
        finisher
            .remarks
            .left_out
            .insert("where".into(), partial.left_out);
    }
    let rows = match (partial.figures, &query.shape) {
        (Figures::Rows(rows), _) => finisher.finish_list(rows).await?,
        (Figures::Groups(groups), Shape::Groups(steps)) => {
            finisher.finish_steps(groups, steps).await?
        }
        (Figures::Groups(_), Shape::List(_)) => {
            unreachable!("partial figures have their query's shape")
        }
    };
    Ok(Table::new(
        query,
        rows,
        finisher.coverage,
        report,
        finisher.remarks,
    ))
}

fn expired(expiry: &Expiry) -> Shortfall {
    let first = date_of(expiry.kept.days.first);
    Shortfall::new(
        Reason::Expired,
        format!("Rows from before {first} have expired, so nothing is known of those days."),
    )
}

impl Finisher<'_> {
    /// What was skipped or left out in a subquery bears on the figures that rest on it.
    fn take_on(&mut self, inner: &Table) {
        self.coverage.add_doubts(&inner.coverage);
        let left_out: u64 = inner.remarks.left_out.values().sum();
        if left_out > 0 {
            *self.remarks.left_out.entry("subquery".into()).or_default() += left_out;
        }
        inner
            .remarks
            .notes
            .iter()
            .for_each(|note| self.remarks.note(note));
    }

    async fn finish_list(&mut self, first_rows: FirstRows<'_>) -> Result<Rows, Failure> {
        let list = first_rows.list;
        let count = first_rows.count();
        let (mut values, mut room) = first_rows.finish();
        for (at, (output, kept)) in list.outputs.iter().zip(&list.kept).enumerate() {
            if let Some(column) = output.expr.as_column().filter(|_| output.expr != *kept) {
                let keys = values.iter().map(|row| row[at].clone()).collect();
                let shown = self.look_up_or_show_keys(column, keys).await?;
                for (row, value) in values.iter_mut().zip(shown) {
                    room.grow(value.heap_bytes())?;
                    row[at] = value;
                }
            }
        }
        Ok(Rows {
            values,
            count,
            within_limit_by: None,
            room,
        })
    }
}

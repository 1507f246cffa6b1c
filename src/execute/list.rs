//! A list: the first rows in an order, and a count of all that matched.

use std::cmp::Ordering;

use super::{Context, Failure, Prepared, Sink, Table, links, reads};
use crate::catalog::{ColumnId, Dataset};
use crate::expr::{Expr, Output, Row, SortKey};
use crate::value::Value;

struct Kept {
    /// The sort values, then the columns.
    values: Vec<Value>,
    position: (usize, usize),
}

struct FirstRows<'a> {
    columns: &'a [Expr],
    order: &'a [SortKey],
    limit: usize,
    /// Up to twice `limit`, so that trimming is rare.
    rows: Vec<Kept>,
    /// After a trim, `rows[limit - 1]` is the last row that can be shown.
    is_trimmed: bool,
    count: usize,
    sort_values: Vec<Value>,
}

/// A linked column that is only shown, and the key by which it is fetched after `limit`.
fn shown_link(dataset: &Dataset, output: &Output) -> Option<(ColumnId, ColumnId)> {
    let Expr::Column(column) = output.expr else {
        return None;
    };
    links::key_column(dataset, column).map(|key| (column, key))
}

/// What is kept of a row for each column.
pub fn row_values(dataset: &Dataset, outputs: &[Output]) -> Vec<Expr> {
    let value = |output: &Output| {
        shown_link(dataset, output)
            .map_or_else(|| output.expr.clone(), |(_, key)| Expr::Column(key))
    };
    outputs.iter().map(value).collect()
}

pub async fn run(
    prepared: &Prepared<'_>,
    context: &Context<'_>,
    outputs: &[Output],
    order: &[SortKey],
    limit: usize,
) -> Result<Table, Failure> {
    let dataset = prepared.query.dataset;
    let columns = &row_values(dataset, outputs);
    let new_sink = || FirstRows {
        columns,
        order,
        limit,
        rows: Vec::new(),
        is_trimmed: false,
        count: 0,
        sort_values: Vec::new(),
    };
    let reads::Gathered {
        mut sink,
        mut account,
        stopped_early,
    } = reads::gather(prepared, context, limit, new_sink).await?;
    sink.trim();
    sink.rows.sort_unstable_by(|a, b| compare(order, a, b));
    let mut rows: Vec<_> = sink
        .rows
        .into_iter()
        .map(|mut kept| kept.values.split_off(order.len()))
        .collect();
    for (at, output) in outputs.iter().enumerate() {
        if let Some((column, _)) = shown_link(dataset, output) {
            links::look_up_shown(
                context,
                dataset,
                column,
                rows.iter_mut().map(|row| &mut row[at]).collect(),
                &mut account,
            )
            .await?;
        }
    }
    Ok(Table {
        columns: outputs.to_vec(),
        rows,
        count: (!stopped_early).then_some(sink.count),
        account,
    })
}

fn compare(order: &[SortKey], a: &Kept, b: &Kept) -> Ordering {
    SortKey::compare_all(order, &a.values, &b.values).then(a.position.cmp(&b.position))
}

impl FirstRows<'_> {
    fn trim(&mut self) {
        if self.limit > 0 && self.rows.len() >= self.limit {
            self.rows
                .select_nth_unstable_by(self.limit - 1, |a, b| compare(self.order, a, b));
            self.is_trimmed = true;
        }
        self.rows.truncate(self.limit);
    }

    fn keep(&mut self, rows: impl IntoIterator<Item = Kept>) {
        self.rows.extend(rows);
        if self.rows.len() >= self.limit * 2 {
            self.trim();
        }
    }
}

impl Sink for FirstRows<'_> {
    fn push(&mut self, row: &Row, position: (usize, usize)) -> Result<(), Failure> {
        self.count += 1;
        self.sort_values.clear();
        for key in self.order {
            self.sort_values.push(key.expr.value(row)?.into_owned());
        }
        let is_after = |last: &Kept| {
            SortKey::compare_all(self.order, &self.sort_values, &last.values)
                .then(position.cmp(&last.position))
                .is_gt()
        };
        if self.limit == 0 || (self.is_trimmed && is_after(&self.rows[self.limit - 1])) {
            return Ok(());
        }
        let mut values = Vec::with_capacity(self.order.len() + self.columns.len());
        values.append(&mut self.sort_values);
        for column in self.columns {
            values.push(column.owned(row)?);
        }
        self.keep([Kept { values, position }]);
        Ok(())
    }

    fn merge(&mut self, other: Self) -> Result<(), Failure> {
        self.count += other.count;
        self.keep(other.rows);
        Ok(())
    }

    fn cutoff(&mut self) -> Option<&Value> {
        self.trim();
        self.rows
            .last()
            .filter(|_| self.is_trimmed && !self.order.is_empty())?
            .values
            .first()
    }
}

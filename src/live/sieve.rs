//! Turns a page of items into rows of the figures, in three passes: pick the items that may match, fill in their
//! linked fields, and add those that do match.
//!
//! Conditions on the item alone are checked in the first pass, so that no link is fetched for an item that fails them.

use super::prepared::Prepared;
use super::unreadable::Unreadable;
use super::witness::Witness;
use super::{Break, Linker, LiveTables};
use crate::catalog::ColumnId;
use crate::dynamo::Page;
use crate::expr::{Expr, LineAnswers, Row, Verdict};
use crate::failure::Failure;
use crate::partial::{Partial, Position};
use crate::value::{Day, DayRange, LAST_DAY, day_of};

/// What all the reads of one call share.
pub struct Sieve<'s, 'q> {
    pub tables: &'s LiveTables<'s>,
    pub prepared: &'s Prepared<'q>,
    item_conditions: Vec<&'s Expr>,
    /// The conditions on linked fields, and on a line where lines are the rows.
    row_conditions: Vec<&'s Expr>,
    linker: Linker<'s>,
    day_column: Option<ColumnId>,
    /// About how many operators are evaluated for a row.
    steps_a_row: usize,
    /// The last day that the config allows a row to have, where the read rests on that.
    last_day: Day,
    pub witness: Witness<'s>,
}

/// How far one read has come.
pub struct Progress<'s> {
    pub days: DayRange,
    /// The first day of each of the read's spans.
    pub span_starts: &'s [Day],
    /// That of its latest row.
    pub position: Position,
    pub unreadable: Unreadable,
}

/// An item that may match.
pub struct Picked {
    /// A position in the page.
    item: usize,
    /// A position in [`Progress::span_starts`].
    span: usize,
    /// That of the conditions on the item, which is never [`Verdict::Fails`].
    verdict: Verdict,
}

impl<'s, 'q> Sieve<'s, 'q> {
    pub fn new(tables: &'s LiveTables<'s>, prepared: &'s Prepared<'q>) -> Self {
        let Prepared {
            query,
            layout,
            row_filter,
            plan,
            ..
        } = prepared;
        let dataset = query.dataset();
        let comes_late = |column: ColumnId| {
            dataset.columns[column].stored().is_none()
                || (dataset.is_lines() && dataset.columns[column].per_line)
        };
        let (row_conditions, item_conditions) = row_filter
            .conjuncts()
            .iter()
            .partition(|one| one.columns().any(comes_late));

        let expressions = query.row_expressions().into_iter().chain([row_filter]);
        Self {
            tables,
            prepared,
            item_conditions,
            row_conditions,
            linker: Linker::new(query, layout),
            day_column: plan.day_column(),
            steps_a_row: expressions.map(Expr::size).sum(),
            last_day: if plan.ends_today() {
                query.access().today()
            } else {
                LAST_DAY
            },
            witness: Witness::new(prepared),
        }
    }

    pub fn empty_partial(&self) -> Partial<'q> {
        Partial::new(self.prepared.query, &self.tables.workspace.memory)
    }

    #[inline(always)]
    fn row<'p>(&'p self, page: &'p Page, item: usize) -> Row<'p> {
        page.row(item, &self.prepared.layout, self.prepared.query.zone())
            .timed_by(&self.tables.workspace.stopwatch)
    }

    pub fn pick(&self, page: &Page, progress: &mut Progress) -> Result<Vec<Picked>, Break> {
        let view = self.prepared.query.view();
        let mut witness = self.witness.of_page(page);
        let mut picked = Vec::with_capacity(page.count);
        for item in 0..page.count {
            let row = self.row(page, item);
            if !view.admits(&row) {
                continue;
            }
            let day = self.day_of(&row, progress);
            if let Some(day) = day.filter(|day| *day > self.last_day) {
                witness.saw_row_ahead();
                if self.prepared.only_looks_at(day) {
                    continue;
                }
            }
            if day.is_some_and(|day| !progress.days.contains(day)) {
                continue;
            }
            row.spend(self.steps_a_row)?;
            witness.observe(&row)?;
            let verdict = if day.is_some() {
                Verdict::of_all(&self.item_conditions, &row)?
            } else {
                Verdict::Fails
            };
            if let Some(day) = day.filter(|_| verdict != Verdict::Fails) {
                let span = progress.span_starts.partition_point(|start| *start <= day) - 1;
                picked.push(Picked {
                    item,
                    span,
                    verdict,
                });
            }
            if page.has_unreadable && verdict != Verdict::Holds {
                progress
                    .unreadable
                    .count(&row, &self.item_conditions, self.prepared);
            }
        }
        Ok(picked)
    }

    /// `None` if the item's date is missing or unreadable.
    #[inline(always)]
    fn day_of(&self, row: &Row, progress: &Progress) -> Option<Day> {
        match self.day_column {
            Some(column) => Some(day_of(row.column(column).wall(row.zone)?.date())),
            None => Some(progress.days.first),
        }
    }

    /// Gives the bytes by which the page grew.
    pub async fn fill_links(&self, page: &mut Page, picked: &[Picked]) -> Result<usize, Break> {
        let items = Vec::from_iter(
            picked
                .iter()
                .filter(|_| self.linker.has_links())
                .map(|picked| picked.item),
        );
        self.linker.fill(self.tables, page, items.into_iter()).await
    }

    /// `partials` has one entry for each of the read's spans.
    pub fn add(
        &self,
        page: &Page,
        picked: &[Picked],
        partials: &mut [Partial],
        progress: &mut Progress,
    ) -> Result<(), Failure> {
        let rows_are_lines = self.prepared.query.dataset().is_lines();
        if self.linker.has_links() {
            self.witness
                .observe_linked(picked.iter().map(|picked| self.row(page, picked.item)))?;
        }
        for &Picked {
            item,
            span,
            verdict,
        } in picked
        {
            let item = self.row(page, item);
            // Those of an item that is left out were counted when it was picked.
            let counts_unreadable = page.has_unreadable && verdict == Verdict::Holds;
            if counts_unreadable {
                progress.unreadable.count_lines(&item, self.prepared);
            }
            let partial = &mut partials[span];
            let mut add_row = |row: &Row| -> Result<(), Failure> {
                if counts_unreadable {
                    progress
                        .unreadable
                        .count(row, &self.row_conditions, self.prepared);
                }
                progress.position.row += 1;
                match verdict.and(Verdict::of_all(&self.row_conditions, row)?) {
                    Verdict::Holds => partial.add(row, progress.position)?,
                    Verdict::LacksValue => partial.left_out += 1,
                    Verdict::Fails => {}
                }
                Ok(())
            };
            if rows_are_lines {
                let answers = LineAnswers::default();
                for line in item.remembering(&answers).each_line() {
                    line.spend(self.steps_a_row)?;
                    add_row(&line)?;
                }
            } else {
                add_row(&item)?;
            }
        }
        Ok(())
    }
}

//! A split query's statement, and the way from the rows of its result to rows that expressions can read.
//!
//! A row of the result holds the parts, the cells of the raw columns, the number of rows that it stands for, and then
//! any figures that SQL has worked out for those rows.

use std::pin::pin;

use csv::StringRecord;
use futures::TryStreamExt;
use jiff::Timestamp;

use super::athena::{self, MAX_STATEMENT_BYTES};
use super::schema::Cells;
use super::split::{RawField, Split};
use super::sql::{self, Select, Term};
use super::{CopyReader, Fault, Trouble};
use crate::coverage::Coverage;
use crate::dynamo::{Layout, Page};
use crate::expr::{Expr, LineAnswers, Place, Row, Verdict};
use crate::failure::Failure;
use crate::live::Linker;
use crate::value::Value;

pub struct Statement<'a> {
    pub sql: String,
    split: Split<'a>,
    raw: Vec<RawField>,
    layout: Layout<'a>,
    /// The position of the field that says how many rows one stands for.
    times_at: usize,
    /// The parts that give an item's number of lines and the row's own among them, where it comes with all.
    line_count: Option<Expr>,
    own_line: Option<Expr>,
}

/// Rows that meet the query's filter, and agree in all that the rest reads.
pub struct Matched<'r> {
    pub row: Row<'r>,
    pub times: u64,
    record: &'r StringRecord,
    figures_at: usize,
}

/// What became of the rows that are not in the figures.
pub struct Dropped {
    pub left_out: u64,
    /// Nothing is in it but the values that were skipped.
    pub coverage: Coverage,
}

fn malformed() -> Fault {
    Fault("Athena's result is not what the statement asked for.".into())
}

impl<'a> Statement<'a> {
    pub fn new(mut split: Split<'a>, select: &Select) -> Result<Self, Fault> {
        let dataset = split.query.dataset();
        let has_all_lines = split.needs_all_lines;
        let line_count =
            has_all_lines.then(|| split.part(Term::integer(9, "greatest(r.lines, 0)")));
        let own_line =
            (has_all_lines && dataset.is_lines()).then(|| split.part(Term::integer(9, "l.number")));
        let (raw, raw_terms) = split.raw_fields()?;
        let terms = Vec::from_iter(split.parts.iter().chain(&raw_terms));
        let times_at = terms.len();
        let sql = select.sql(&terms, &split.rows_sql());
        if sql.len() > MAX_STATEMENT_BYTES {
            return Err(Fault("The statement is longer than Athena takes.".into()));
        }

        let mut layout = Layout::new(dataset, split.raw.iter().copied());
        let parts = layout.item_width..layout.item_width + split.parts.len();
        layout.item_width = parts.end;
        layout.places.extend(parts.map(Place::Item));
        Ok(Self {
            sql,
            split,
            raw,
            layout,
            times_at,
            line_count,
            own_line,
        })
    }

    pub fn watermarks(&self) -> impl Iterator<Item = Timestamp> {
        self.split.relation.watermarks.iter().copied()
    }

    /// Gives the URL of the result.
    pub async fn run(&self, reader: &CopyReader<'_>) -> Result<String, Trouble> {
        reader.run(&self.sql).await
    }

    /// Hands `take` each row of the result that meets the filter.
    pub async fn read(
        &self,
        reader: &CopyReader<'_>,
        url: &str,
        mut take: impl FnMut(&Matched) -> Result<(), Trouble>,
    ) -> Result<Dropped, Trouble> {
        let linker = Linker::new(self.split.query, &self.layout);
        let mut dropped = Dropped {
            left_out: 0,
            coverage: Coverage::undated(),
        };
        let mut pages = pin!(athena::rows(&reader.copies.store.bucket, url));
        while let Some(records) = pages.try_next().await? {
            let mut page = self.decode(&records).ok_or_else(malformed)?;
            let mut room = reader.live.workspace.memory.reservation();
            room.grow(page.bytes())?;
            let filled = linker.fill(reader.live, &mut page, 0..records.len()).await;
            room.grow(filled.map_err(Failure::from)?)?;
            self.sift(reader, &page, &records, &mut dropped, &mut take)?;
        }
        Ok(dropped)
    }

    fn sift(
        &self,
        reader: &CopyReader<'_>,
        page: &Page,
        records: &[StringRecord],
        dropped: &mut Dropped,
        take: &mut impl FnMut(&Matched) -> Result<(), Trouble>,
    ) -> Result<(), Trouble> {
        let query = self.split.query;
        let conditions = Vec::from_iter(
            self.split
                .conditions
                .iter()
                .map(|condition| &condition.rest),
        );
        let expressions = query.row_expressions().into_iter().chain([&query.filter]);
        let steps_a_row = expressions.map(Expr::size).sum();
        let may_doubt =
            page.has_unreadable || !self.split.doubts.is_empty() || self.split.bad_lines.is_some();

        for (at, record) in records.iter().enumerate() {
            let answers = LineAnswers::default();
            let item = page.row(at, &self.layout, query.zone());
            let item = item
                .timed_by(&reader.live.workspace.stopwatch)
                .remembering(&answers);
            item.spend(steps_a_row)?;
            let times = record
                .get(self.times_at)
                .and_then(|times| times.parse().ok());
            let times: u64 = times.ok_or_else(malformed)?;
            // With no `GROUP BY`, SQL gives a row even for no rows.
            if times == 0 {
                continue;
            }
            let row = self.own_row(item);
            if may_doubt && !self.count_unreadable(&row, times, &mut dropped.coverage) {
                continue;
            }
            match Verdict::of_all(&conditions, &row)? {
                Verdict::Holds => take(&Matched {
                    row,
                    times,
                    record,
                    figures_at: self.times_at + 1,
                })?,
                Verdict::LacksValue => dropped.left_out += times,
                Verdict::Fails => {}
            }
        }
        Ok(())
    }

    fn own_row<'r>(&self, item: Row<'r>) -> Row<'r> {
        if !self.split.query.dataset().is_lines() {
            return item;
        }
        let number = self
            .own_line
            .as_ref()
            .and_then(|part| whole_number(part, &item));
        item.each_line()
            .nth(number.unwrap_or(1) - 1)
            .unwrap_or(item)
    }

    /// Counts a row's unreadable values, unless a condition that they play no part in rules the row out. It is false for
    /// what is no row at all, but stands for an item whose lines are no list.
    fn count_unreadable(&self, row: &Row, times: u64, coverage: &mut Coverage) -> bool {
        let Self { split, .. } = self;
        let dataset = split.query.dataset();
        let is_true = |part: &Expr| part.holds(row) == Ok(true);
        let has_bad_lines = split.bad_lines.as_ref().is_some_and(is_true);
        let is_a_row = !(has_bad_lines && dataset.is_lines());

        let flagged = split.doubts.iter().filter(|(_, part)| is_true(part));
        let mut unreadable = Vec::from_iter(flagged.map(|(column, _)| *column));
        let raw = split.raw.iter().copied();
        unreadable.extend(raw.filter(|column| row.is_unreadable(*column)));
        unreadable.sort_unstable();
        unreadable.dedup();

        let may_count = split.conditions.iter().all(|condition| {
            condition
                .original
                .columns()
                .any(|column| unreadable.contains(&column))
                || (has_bad_lines && split.is_about_lines(&condition.original))
                || is_true(&condition.rest)
        });
        if may_count {
            for column in unreadable.into_iter().filter(|_| is_a_row) {
                coverage.skip(&dataset.columns[column].name, times);
            }
            coverage.skip("lines", u64::from(has_bad_lines) * times);
        }
        is_a_row
    }

    fn decode(&self, records: &[StringRecord]) -> Option<Page> {
        let Layout {
            item_width,
            line_width,
            ..
        } = self.layout;
        let parts = &self.split.parts;
        let mut page = Page::default();
        for record in records {
            let mut fields = record.iter();
            let item_start = page.items.len();
            page.items
                .resize_with(item_start + item_width - parts.len(), Value::default);
            for part in parts {
                page.items.push(part.form.read(fields.next()?)?);
            }
            let line_count = match &self.line_count {
                Some(part) => {
                    let item = Row::new(
                        self.split.query.zone(),
                        &self.layout.places,
                        &page.items[item_start..],
                    );
                    whole_number(part, &item)?
                }
                None => usize::from(self.split.query.dataset().is_lines()),
            };
            let lines_start = page.lines.len();
            page.lines
                .resize_with(lines_start + line_count * line_width, Value::default);

            for raw in &self.raw {
                for (line, value) in raw_values(raw, line_count, &mut fields)?
                    .into_iter()
                    .enumerate()
                {
                    page.has_unreadable |= value == Value::Unreadable;
                    match self.layout.places[raw.field.column] {
                        Place::Item(at) => page.items[item_start + at] = value,
                        Place::Line(at) => page.lines[lines_start + line * line_width + at] = value,
                        Place::Absent => {}
                    }
                }
            }
            page.end_item();
        }
        Some(page)
    }
}

fn whole_number(part: &Expr, row: &Row) -> Option<usize> {
    match part.owned(row).ok()? {
        Value::Number(number) => number.to_integer()?.try_into().ok(),
        _ => None,
    }
}

/// One value, or one for each of the item's lines.
fn raw_values<'f>(
    raw: &RawField,
    line_count: usize,
    fields: &mut impl Iterator<Item = &'f str>,
) -> Option<Vec<Value>> {
    let count = if raw.is_listed { line_count } else { 1 };
    let mut each = Vec::from_iter((0..count).map(|_| Cells::default()));
    for &cell in raw.field.cells() {
        let Value::Text(json) = sql::Form::Text.read(fields.next()?)? else {
            continue;
        };
        let values = match raw.is_listed {
            true => serde_json::from_str::<Option<Vec<_>>>(&json)
                .ok()?
                .unwrap_or_default(),
            false => vec![serde_json::from_str(&json).ok()?],
        };
        for (cells, value) in each.iter_mut().zip(values) {
            *cells.get_mut(cell) = value;
        }
    }
    each.iter().map(|cells| cells.value(raw.field.ty)).collect()
}

impl Matched<'_> {
    /// The figure at this position among the statement's.
    pub fn figure(&self, at: usize, form: &sql::Form) -> Result<Value, Fault> {
        let field = self.record.get(self.figures_at + at);
        field
            .and_then(|field| form.read(field))
            .ok_or_else(malformed)
    }
}

//! One read from its first page to its last: guard, filter, links, and into the sinks of its days.

use std::sync::Mutex;

use futures::TryStreamExt;
use jiff::tz::TimeZone;

use super::{Context, Failure, Prepared, Sink, links};
use crate::budget::lock;
use crate::catalog::ColumnId;
use crate::dynamo::{Cursor, Layout, Page};
use crate::expr::{Expr, Place, Row};
use crate::plan::{KeyValue, Order, Read};
use crate::value::{Day, Value, day_of};

/// A list that may stop early starts with a page of this many items more than it shows, and then asks for more.
const SPARE_ITEMS: usize = 20;

/// The parts of a call that all its reads share.
pub struct Pipeline<'a> {
    prepared: &'a Prepared<'a>,
    context: &'a Context<'a>,
    /// Conditions on the item alone, checked before any link is fetched.
    early: Vec<&'a Expr>,
    late: Vec<&'a Expr>,
    linked: Vec<ColumnId>,
    day_column: Option<ColumnId>,
    /// How many rows a list shows.
    limit: usize,
    /// The item's columns that no item has had yet, once any item has been read.
    unseen: Mutex<Option<Vec<ColumnId>>>,
}

/// What one read gave.
pub struct Harvest<S> {
    /// One for each part of the read's days.
    pub sinks: Vec<S>,
    /// Unreadable values by column, and then lines that were no list.
    pub skipped: Vec<u64>,
    pub stopped_early: bool,
}

impl<'a> Pipeline<'a> {
    pub fn new(prepared: &'a Prepared<'a>, context: &'a Context<'a>, limit: usize) -> Self {
        let dataset = prepared.query.dataset;
        let is_linked = |column: ColumnId| links::key_column(dataset, column).is_some();
        let is_late = |column: ColumnId| {
            is_linked(column) || (dataset.is_lines() && dataset.columns[column].per_line)
        };
        let (late, early) = prepared
            .row_filter
            .conjuncts()
            .iter()
            .partition(|condition| condition.columns().any(is_late));
        let linked = (0..dataset.columns.len())
            .filter(|c| is_linked(*c) && prepared.layout.places[*c] != Place::Absent);
        Self {
            prepared,
            context,
            early,
            late,
            linked: linked.collect(),
            day_column: prepared.plan.day_column(),
            limit,
            unseen: Mutex::default(),
        }
    }

    /// `parts` holds the first day of each of `sinks`. `whole` is given if no other read shares this one's days: its
    /// last page then makes them whole, and goes straight there rather than be merged. Nothing may fail or wait after that.
    pub async fn harvest<S: Sink>(
        &self,
        rank: usize,
        read: &Read,
        parts: &[Day],
        sinks: Vec<S>,
        whole: Option<&Mutex<S>>,
    ) -> Result<Harvest<S>, Failure> {
        let Prepared {
            query,
            plan,
            layout,
            ..
        } = self.prepared;
        let mut harvest = Harvest {
            sinks,
            skipped: vec![0; query.dataset.columns.len() + 1],
            stopped_early: false,
        };
        let mut cursor = Cursor::new(
            query.dataset,
            plan.index.and_then(|index| index.name.as_deref()),
            &read.target,
            rank + 1,
        );
        cursor.descending = plan.order.is_some_and(|order| order.descending);
        cursor.limit = plan.order.map(|_| (self.limit + SPARE_ITEMS) as i32);
        let mut position = (rank, 0);
        while !cursor.is_done && !harvest.stopped_early {
            let pages = match plan.fetches_items {
                true => self.whole_items(&mut cursor).await?,
                false => vec![self.context.reader.next_page(&mut cursor, layout).await?],
            };
            let (whole, mut passed_the_cutoff) =
                (whole.filter(|_| cursor.is_done && pages.len() == 1), false);
            for mut page in pages {
                self.note_seen(&page);
                let picked = self.pick(&page, read, parts, &mut harvest.skipped)?;
                self.fill_links(&mut page, &picked).await?;
                let mut whole = whole.map(lock);
                let sinks = whole
                    .as_deref_mut()
                    .map_or(&mut harvest.sinks[..], std::slice::from_mut);
                self.fold(&page, &picked, sinks, &mut harvest.skipped, &mut position)?;
                passed_the_cutoff |= plan
                    .order
                    .is_some_and(|order| self.is_past_cutoff(&page, order, &mut harvest.sinks));
            }
            harvest.stopped_early = passed_the_cutoff && !cursor.is_done;
            cursor.limit = cursor.limit.map(|limit| limit.saturating_mul(4));
        }
        Ok(harvest)
    }

    fn note_seen(&self, page: &Page) {
        let (columns, layout) = (&self.prepared.query.dataset.columns, &self.prepared.layout);
        let is_unseen = |column: &ColumnId| match layout.places[*column] {
            Place::Item(at) => page
                .items
                .iter()
                .skip(at)
                .step_by(layout.item_width)
                .all(|cell| *cell == Value::Null),
            Place::Line(_) => page.lines.is_empty(),
            Place::Absent => false,
        };
        if page.count > 0 {
            let stored = || {
                (0..columns.len())
                    .filter(|column| columns[*column].stored().is_some())
                    .collect()
            };
            lock(&self.unseen)
                .get_or_insert_with(stored)
                .retain(is_unseen);
        }
    }

    /// The attributes that no item had, unless they are only a few optional ones among many that a list shows.
    pub fn doubtful_attributes(&self) -> Vec<&'a str> {
        let (dataset, layout) = (self.prepared.query.dataset, &self.prepared.layout);
        let unseen = lock(&self.unseen).take().unwrap_or_default();
        let is_filtered = |column| {
            self.prepared
                .row_filter
                .columns()
                .chain(self.day_column)
                .any(|used| used == column)
        };
        let is_a_few_blanks = self.limit > 0
            && unseen.len() * 4 <= layout.item_width
            && !unseen.iter().copied().any(is_filtered);
        let paths = unseen
            .iter()
            .filter(|_| !is_a_few_blanks)
            .filter_map(|column| match &dataset.columns[*column] {
                column if column.per_line => dataset.lines_path.as_ref(),
                column => column.stored().map(|stored| &stored.path),
            });
        paths.map(|path| path[0].as_str()).collect()
    }

    fn zone(&self) -> &'a TimeZone {
        &self.context.catalog.zone
    }

    /// The next page's keys from an index that lacks some attribute, and their items from the table.
    async fn whole_items(&self, cursor: &mut Cursor<'_>) -> Result<Vec<Page>, Failure> {
        let (dataset, reader) = (self.prepared.query.dataset, self.context.reader);
        let key_layout = Layout::new(dataset, dataset.key_columns.iter().copied(), false);
        let page = reader.next_page(cursor, &key_layout).await?;
        let key_of = |cells: &[Value]| -> Option<Vec<KeyValue>> {
            let each = dataset
                .table_key()?
                .templates()
                .zip(cells)
                .map(|(template, cell)| {
                    let text = cell.text(self.zone())?.into();
                    Some(KeyValue {
                        attribute: template.attribute.clone(),
                        text,
                        is_number: template.is_number,
                    })
                });
            each.collect()
        };
        let keys: Option<Vec<_>> = page
            .items
            .chunks(key_layout.item_width)
            .map(key_of)
            .collect();
        let keys = keys.ok_or_else(|| {
            Failure::Input("The config's `key` is not this table's. Run `dynask check`.".into())
        })?;
        Ok(reader
            .items(dataset, &keys, &self.prepared.layout)
            .try_concat()
            .await?)
    }

    /// The items that may match, each with the part that its day is in.
    fn pick(
        &self,
        page: &Page,
        read: &Read,
        parts: &[Day],
        skipped: &mut [u64],
    ) -> Result<Vec<(usize, usize)>, Failure> {
        let mut picked = Vec::with_capacity(page.count);
        for item in 0..page.count {
            let row = page.row(item, &self.prepared.layout, self.zone());
            if !self.prepared.guard.admits(&row) {
                continue;
            }
            let day = match self.day_column {
                Some(column) => row
                    .column(column)
                    .wall(self.zone())
                    .map(|wall| day_of(wall.date())),
                None => Some(read.days.0),
            };
            match day {
                Some(day) if day < read.days.0 || day > read.days.1 => {}
                Some(day) if all_hold(&self.early, &row)? => {
                    picked.push((item, parts.partition_point(|first| *first <= day) - 1))
                }
                _ if page.has_unreadable => self.count_skipped(&row, &self.early, skipped),
                _ => {}
            }
        }
        Ok(picked)
    }

    async fn fill_links(&self, page: &mut Page, picked: &[(usize, usize)]) -> Result<(), Failure> {
        let (dataset, layout) = (self.prepared.query.dataset, &self.prepared.layout);
        for &column in &self.linked {
            let key = links::key_column(dataset, column).map(|key| layout.places[key]);
            let (starts, cells, width, key, cell): (Vec<_>, _, _, _, _) =
                match (key, layout.places[column]) {
                    (Some(Place::Item(key)), Place::Item(cell)) => (
                        picked
                            .iter()
                            .map(|(item, _)| item * layout.item_width)
                            .collect(),
                        &mut page.items,
                        layout.item_width,
                        key,
                        cell,
                    ),
                    (Some(Place::Line(key)), Place::Line(cell)) => {
                        let starts = picked
                            .iter()
                            .flat_map(|(item, _)| page.lines_of(*item).step_by(layout.line_width));
                        (
                            starts.collect(),
                            &mut page.lines,
                            layout.line_width,
                            key,
                            cell,
                        )
                    }
                    _ => continue,
                };
            let mut starts = starts.into_iter().peekable();
            let rows = cells
                .chunks_mut(width)
                .enumerate()
                .filter(|(at, _)| starts.next_if_eq(&(at * width)).is_some());
            let keys = rows.map(|(_, row)| {
                row[cell] = row[key].clone();
                &mut row[cell]
            });
            page.has_unreadable |=
                links::look_up(self.context, dataset, column, keys.collect()).await? > 0;
        }
        Ok(())
    }

    fn fold<S: Sink>(
        &self,
        page: &Page,
        picked: &[(usize, usize)],
        sinks: &mut [S],
        skipped: &mut [u64],
        position: &mut (usize, usize),
    ) -> Result<(), Failure> {
        let layout = &self.prepared.layout;
        for &(item, part) in picked {
            let item = page.row(item, layout, self.zone());
            if page.has_unreadable
                && layout
                    .lines_cell
                    .is_some_and(|cell| item.item[cell] == Value::Unreadable)
            {
                skipped[layout.places.len()] += 1;
            }
            let mut take = |row: Row| {
                if page.has_unreadable {
                    self.count_skipped(&row, &self.late, skipped);
                }
                position.1 += 1;
                if all_hold(&self.late, &row)? {
                    sinks[part].push(&row, *position)
                } else {
                    Ok(())
                }
            };
            if self.prepared.query.dataset.is_lines() {
                item.each_line().try_for_each(take)?
            } else {
                take(item)?
            }
        }
        Ok(())
    }

    /// Counts a row's unreadable values, unless a condition that they play no part in rules the row out.
    #[cold]
    fn count_skipped(&self, row: &Row, conditions: &[&Expr], skipped: &mut [u64]) {
        let (dataset, layout) = (self.prepared.query.dataset, &self.prepared.layout);
        let is_unreadable = |column: ColumnId| row.is_unreadable(column);
        let has_bad_lines = layout
            .lines_cell
            .is_some_and(|cell| row.item[cell] == Value::Unreadable);
        let in_doubt = |condition: &Expr| {
            condition.columns().any(is_unreadable) || (has_bad_lines && condition.looks_at_lines())
        };
        if !conditions
            .iter()
            .all(|condition| in_doubt(condition) || condition.holds(row) == Ok(true))
        {
            return;
        }
        for column in (0..layout.places.len())
            .filter(|column| is_unreadable(*column) && dataset.ttl != Some(*column))
        {
            skipped[column] += 1;
        }
        let was_dropped = conditions
            .iter()
            .any(|condition| condition.holds(row) != Ok(true));
        skipped[layout.places.len()] += u64::from(has_bad_lines && was_dropped);
    }

    /// Whether every item after this page must sort after a list that is already full.
    fn is_past_cutoff<S: Sink>(&self, page: &Page, order: Order, sinks: &mut [S]) -> bool {
        let seconds = |value: &Value| match value {
            Value::Time(instant) => Some(instant.as_second()),
            Value::Date(date) => Some(i64::from(day_of(*date)) * 86_400),
            _ => None,
        };
        let rows = (0..page.count)
            .rev()
            .map(|item| page.row(item, &self.prepared.layout, self.zone()));
        let reached = rows
            .filter(|row| self.prepared.guard.admits(row))
            .find_map(|row| seconds(row.column(order.column)));
        let is_past = |cutoff: i64, reached: i64| {
            (if order.descending {
                cutoff - reached
            } else {
                reached - cutoff
            }) > order.slack.as_secs()
        };
        sinks.iter_mut().any(|sink| {
            sink.cutoff()
                .and_then(seconds)
                .zip(reached)
                .is_some_and(|(cutoff, reached)| is_past(cutoff, reached))
        })
    }
}

#[inline]
fn all_hold(conditions: &[&Expr], row: &Row) -> Result<bool, Failure> {
    for condition in conditions {
        if !condition.holds(row)? {
            return Ok(false);
        }
    }
    Ok(true)
}

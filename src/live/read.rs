//! One read, from its first page to its last.

use futures::TryStreamExt;

use super::Break;
use super::prepared::Prepared;
use super::sieve::{Progress, Sieve};
use super::spans::Spans;
use super::unreadable::Unreadable;
use crate::dynamo::{Cursor, Layout, Page};
use crate::failure::Failure;
use crate::partial::{Partial, Position};
use crate::plan::{KeyValue, Order};
use crate::query::Shape;
use crate::value::{Value, day_of};

/// A list that may stop early starts with a page of this many items more than it shows.
const SPARE_ITEMS: usize = 20;
/// Each further page of such a list is this many times as long.
const PAGE_GROWTH: i32 = 4;

/// What is left to say of a read once its figures are with the spans.
pub struct Ending {
    pub unreadable: Unreadable,
    /// Its later pages were not read, since they would sort after a full list.
    pub stopped_early: bool,
}

/// Runs the plan's read of this number.
pub async fn run<'q>(
    sieve: &Sieve<'_, 'q>,
    spans: &Spans<'q>,
    number: usize,
) -> Result<Ending, Break> {
    let Prepared { plan, query, .. } = sieve.prepared;
    let read = &plan.reads[number];
    let mut progress = Progress {
        days: read.days,
        span_starts: spans.starts_within(read),
        position: Position {
            read: number + 1,
            row: 0,
        },
        unreadable: Unreadable::new(query.dataset()),
    };
    let mut partials: Vec<Partial> = progress
        .span_starts
        .iter()
        .map(|_| sieve.empty_partial())
        .collect();
    let mut cursor = first_cursor(sieve.prepared, number);
    let mut is_past_cutoff = false;
    let only_looks = sieve.prepared.only_looks_at(read.days.first)
        && sieve.prepared.only_looks_at(read.days.last);
    if only_looks {
        cursor.limit = Some(1);
    }

    while !cursor.is_done && !is_past_cutoff {
        if only_looks && sieve.witness.has_seen_ahead() {
            break;
        }
        let pages = next_pages(sieve, &mut cursor).await?;
        let mut room = sieve.tables.workspace.memory.reservation();
        room.grow(pages.iter().map(Page::bytes).sum())?;
        // Most days are one page of one read, and merging their figures would cost as much as making them. So such a
        // last page goes straight to the total. Once rows reach the total they cannot be taken back. So nothing may
        // stop or wait between there and `Spans::finish`, or a partial result would hold rows of a day that it does
        // not cover. Only a failure of the whole call can come between.
        let goes_to_total = cursor.is_done && pages.len() == 1 && spans.is_alone(read);
        for mut page in pages {
            let picked = sieve.pick(&page, &mut progress)?;
            room.grow(sieve.fill_links(&mut page, &picked).await?)?;
            if goes_to_total {
                sieve.add(
                    &page,
                    &picked,
                    std::slice::from_mut(&mut spans.total()),
                    &mut progress,
                )?;
            } else {
                sieve.add(&page, &picked, &mut partials, &mut progress)?;
            }
            if let Some(order) = plan.order {
                is_past_cutoff |= ends_past_cutoff(sieve.prepared, &page, order, &mut partials);
            }
        }
        cursor.limit = cursor.limit.map(|limit| limit.saturating_mul(PAGE_GROWTH));
    }
    spans.finish(read, partials)?;
    Ok(Ending {
        unreadable: progress.unreadable,
        stopped_early: is_past_cutoff && !cursor.is_done,
    })
}

fn first_cursor<'p>(
    Prepared {
        plan,
        query,
        storage,
        ..
    }: &'p Prepared,
    number: usize,
) -> Cursor<'p> {
    let mut cursor = Cursor::new(storage, plan.index_name(), &plan.reads[number].target);
    // Rank 0 is for lookups, which the reads that are under way are waiting for.
    cursor.rank = number + 1;
    if let (Some(order), Shape::List(list)) = (plan.order, &query.shape) {
        cursor.descending = order.descending;
        cursor.limit = Some((list.limit + SPARE_ITEMS) as i32);
    }
    cursor
}

/// The next page of the index or, where that lacks some attribute, the same items from the table.
async fn next_pages(sieve: &Sieve<'_, '_>, cursor: &mut Cursor<'_>) -> Result<Vec<Page>, Break> {
    let Prepared {
        plan,
        query,
        storage,
        layout,
        ..
    } = sieve.prepared;
    let reader = &sieve.tables.reader;
    if !plan.fetches_items {
        return Ok(vec![reader.next_page(cursor, layout).await?]);
    }
    let key_layout = Layout::new(query.dataset(), storage.key_columns.iter().copied());
    let page = reader.next_page(cursor, &key_layout).await?;
    let keys: Option<Vec<_>> = page
        .items
        .chunks(key_layout.item_width)
        .map(|cells| table_key(sieve.prepared, cells))
        .collect();
    let keys = keys.ok_or_else(|| {
        Failure::Input("The config's `key` is not this table's. Run `dynask check`.".into())
    })?;
    Ok(reader.items(storage, &keys, layout).try_concat().await?)
}

fn table_key(prepared: &Prepared, cells: &[Value]) -> Option<Vec<KeyValue>> {
    let templates = prepared.storage.table_key()?.templates();
    let values = templates.zip(cells).map(|(template, cell)| {
        Some(KeyValue::new(
            template,
            cell.text(prepared.query.zone())?.into(),
        ))
    });
    values.collect()
}

/// Whether every item after this page must sort after a list that is already full.
fn ends_past_cutoff(
    Prepared { query, layout, .. }: &Prepared,
    page: &Page,
    order: Order,
    partials: &mut [Partial],
) -> bool {
    let mut from_last = page
        .rows(layout, query.zone())
        .rev()
        .filter(|row| query.view().admits(row));
    let Some(reached) = from_last.find_map(|row| seconds_of(row.column(order.column))) else {
        return false;
    };
    let mut cutoffs = partials
        .iter_mut()
        .filter_map(|partial| seconds_of(partial.cutoff()?));
    cutoffs.any(|cutoff| {
        let beyond = if order.descending {
            cutoff - reached
        } else {
            reached - cutoff
        };
        beyond > order.slack.as_secs()
    })
}

fn seconds_of(value: &Value) -> Option<i64> {
    match value {
        Value::Time(instant) => Some(instant.as_second()),
        Value::Date(date) => Some(i64::from(day_of(*date)) * 86_400),
        _ => None,
    }
}

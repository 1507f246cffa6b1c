//! Looks for partitions that the config's lists of shards and values do not name.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::Instant;

use super::{Account, Context, Prepared};
use crate::budget::lock;
use crate::catalog::Index;
use crate::dynamo::{Cursor, Layout, Stop};
use crate::plan::Target;

const PROBE_EVERY: Duration = Duration::from_secs(3600);
/// An index is scanned in key order, so a few items from each of many segments see more partitions than one page.
const SEGMENTS: u32 = 32;
const ITEMS_A_SEGMENT: i32 = 20;
const AT_ONCE: usize = 32;

/// For each dataset's index, when this process last scanned it, and the field whose list it found short.
#[derive(Default)]
pub struct Probes(Mutex<HashMap<(String, String), Finding>>);

type Finding = (Instant, Option<String>);

/// What the config lacks, if anything. The value itself is not named: it may be another caller's.
pub async fn stale_list(
    prepared: &Prepared<'_>,
    context: &Context<'_>,
    account: &mut Account,
) -> Option<String> {
    let index = prepared.plan.index?;
    for (column, _) in prepared.plan.listed.iter().filter(|_| !index.may_probe) {
        let field = &prepared.query.dataset.columns[*column].name;
        account.notes.push(format!(
            "Only rows whose {field} is in the config's list were read."
        ));
    }
    let probed = async {
        if has_next_shard(prepared, context, index).await? {
            return Ok(Some(format!(
                "{} has more shards than the config lists.",
                index.title()
            )));
        }
        let field = unlisted_value(prepared, context, index).await?;
        Ok(field.map(|field| {
            format!(
                "{field} has a value that the config does not list, and its rows were not read."
            )
        }))
    };
    probed.await.unwrap_or_else(|_: Stop| {
        account.notes.push(
            "The config's list of partitions could not be checked against the table this time."
                .into(),
        );
        None
    })
}

async fn has_next_shard(
    prepared: &Prepared<'_>,
    context: &Context<'_>,
    index: &Index,
) -> Result<bool, Stop> {
    let (dataset, targets) = (prepared.query.dataset, &prepared.plan.next_shards);
    let layout = Layout::new(dataset, [], false);
    let has_items = async |at: usize| {
        let mut cursor = Cursor::new(dataset, index.name.as_deref(), &targets[at], 0);
        cursor.limit = Some(1);
        context
            .reader
            .next_page(&mut cursor, &layout)
            .await
            .map(|page| page.count > 0)
    };
    stream::iter(0..targets.len())
        .map(has_items)
        .buffer_unordered(AT_ONCE)
        .try_any(async |found| found)
        .await
}

async fn unlisted_value(
    prepared: &Prepared<'_>,
    context: &Context<'_>,
    index: &Index,
) -> Result<Option<String>, Stop> {
    let dataset = prepared.query.dataset;
    if prepared.plan.listed.is_empty() || !index.may_probe {
        return Ok(None);
    }
    let (probes, key) = (
        &context.probes.0,
        (dataset.name.clone(), index.title().to_string()),
    );
    let earlier = lock(probes).get(&key).cloned();
    if let Some((_, found)) = earlier.filter(|(when, _)| when.elapsed() < PROBE_EVERY) {
        return Ok(found);
    }
    // The finding is shared by all callers, so it is made without any one's scope.
    let everyone = super::Scopes::default();
    let guard = everyone.guard(dataset, context.now);
    let listed: Vec<_> = index
        .templates()
        .flat_map(|t| t.columns())
        .filter(|c| !dataset.columns[*c].values.is_empty())
        .collect();
    let layout = Layout::new(
        dataset,
        listed.iter().copied().chain(guard.columns()),
        false,
    );
    let look = async |number: u32| {
        let target = Target::Segment {
            number,
            of: SEGMENTS,
        };
        let mut cursor = Cursor::new(dataset, index.name.as_deref(), &target, 0);
        cursor.limit = Some(ITEMS_A_SEGMENT);
        let page = context.reader.next_page(&mut cursor, &layout).await?;
        let mut rows = (0..page.count)
            .map(|item| page.row(item, &layout, &context.catalog.zone))
            .filter(|row| guard.admits(row));
        let is_new = |row: &crate::expr::Row, c: usize| {
            !row.column(c).is_null() && !dataset.columns[c].values.contains(row.column(c))
        };
        Ok::<_, Stop>(
            rows.find_map(|row| listed.iter().copied().find(|column| is_new(&row, *column))),
        )
    };
    let found: Vec<_> = stream::iter(0..SEGMENTS)
        .map(look)
        .buffer_unordered(AT_ONCE)
        .try_collect()
        .await?;
    let found = found
        .into_iter()
        .flatten()
        .next()
        .map(|column| dataset.columns[column].name.clone());
    lock(probes).insert(key, (Instant::now(), found.clone()));
    Ok(found)
}

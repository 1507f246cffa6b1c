//! Proves, after the reads, that no matching row or value can lie outside what they read.
//!
//! A plan is only as true as the config. A check that could not run proves nothing, so the result is then partial.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};

use super::LiveTables;
use super::prepared::Prepared;
use super::survey::Survey;
use super::witness::Seen;
use crate::coverage::{Coverage, Reason, Shortfall};
use crate::dynamo::{Cursor, Layout, Stop};
use crate::failure::Failure;

const LOOKS_AT_ONCE: usize = 32;

/// `survey` is what came of surveying the plan's partitions, if it trusts a list of them.
pub async fn prove(
    tables: &LiveTables<'_>,
    prepared: &Prepared<'_>,
    seen: &Seen,
    survey: Result<Option<Arc<Survey>>, Stop>,
    coverage: &mut Coverage,
) -> Result<(), Failure> {
    match unprojected_attribute(tables, prepared, seen).await {
        Ok(None) => {}
        // The figures would be wrong for every day, not merely short of some.
        Ok(Some(fault)) => return Err(Failure::stopped(fault, "")),
        Err(stop) => coverage.blame(stop.into()),
    }
    if seen.has_row_ahead {
        coverage.blame(rows_ahead(prepared));
    }
    if !coverage.has_obstacle() {
        match check_partitions(tables, prepared, survey).await {
            Ok(()) => coverage.prove_reach(),
            Err(obstacle) => coverage.blame(obstacle),
        }
    }
    Ok(())
}

/// A column for which no item had a value may be one that the index does not hold.
async fn unprojected_attribute(
    tables: &LiveTables<'_>,
    prepared: &Prepared<'_>,
    seen: &Seen,
) -> Result<Option<Shortfall>, Stop> {
    let Prepared {
        plan,
        storage,
        query,
        ..
    } = prepared;
    let dataset = query.dataset();
    let paths =
        seen.empty_columns
            .iter()
            .flatten()
            .filter_map(|column| match &dataset.columns[*column] {
                column if column.per_line => dataset.lines_path.as_ref(),
                column => column.stored().map(|stored| &stored.path),
            });
    let attributes: Vec<&str> = paths.map(|path| path[0].as_str()).collect();
    let Some(index) = plan
        .index_name()
        .filter(|_| !plan.fetches_items && !attributes.is_empty())
    else {
        return Ok(None);
    };
    let table = &storage.table;
    let lacking = tables.reader.unprojected(table, index, &attributes).await?;
    Ok(lacking.map(|name| {
        let message = format!("Index {index} of table {table} does not hold {name}, and the config says it does. Run `dynask check`.");
        Shortfall::new(Reason::TableFault, message)
    }))
}

fn rows_ahead(Prepared { plan, query, .. }: &Prepared) -> Shortfall {
    let name = plan.axis.as_ref().map_or("", |axis| {
        &query.dataset().columns[axis.calendar.column()].name
    });
    let message = format!(
        "Some rows have a {name} after today, and those were not read. Give a last day. The config should say future = true of {name}."
    );
    Shortfall::new(Reason::FutureRows, message)
}

async fn check_partitions(
    tables: &LiveTables<'_>,
    prepared: &Prepared<'_>,
    survey: Result<Option<Arc<Survey>>, Stop>,
) -> Result<(), Shortfall> {
    let Some(survey) = survey?.filter(|survey| !survey.is_exhaustive) else {
        return Ok(());
    };
    // The value is not named, since it may be another caller's.
    let stale = match &survey.stale_list {
        Some(name) => name,
        None if has_next_shard(tables, prepared).await? => "shard",
        None => return Ok(()),
    };
    let index = prepared.plan.title();
    Err(Shortfall::new(
        Reason::StaleList,
        format!("{index} has a {stale} that the config does not list, and its rows were not read."),
    ))
}

/// A new shard is the likeliest change that a sample would miss, so each read looks one shard further.
async fn has_next_shard(
    tables: &LiveTables<'_>,
    Prepared {
        plan,
        query,
        storage,
        ..
    }: &Prepared<'_>,
) -> Result<bool, Stop> {
    let layout = &Layout::new(query.dataset(), []);
    let has_items = |at: usize| async move {
        let mut cursor = Cursor::new(storage, plan.index_name(), &plan.next_shards[at]);
        cursor.limit = Some(1);
        Ok(tables.reader.next_page(&mut cursor, layout).await?.count > 0)
    };
    let looks = stream::iter(0..plan.next_shards.len())
        .map(has_items)
        .buffer_unordered(LOOKS_AT_ONCE);
    looks.try_any(std::future::ready).await
}

//! What `check` says of a table's copy: whether the table needs one, whether it can have one, and what that would cost.

use super::sample::Table;
use crate::app::App;
use crate::sync::LiveTable;

/// AWS's prices in us-east-1, in dollars. A copy is taken to be as large as its table, though it is compressed.
const RECOVERY_A_GIGABYTE: f64 = 0.20;
const EXPORT_A_GIGABYTE: f64 = 0.10;
const STORAGE_A_GIGABYTE: f64 = 0.023;
const SCAN_A_GIGABYTE: f64 = 0.005;
/// Each run exports 10 MB at least, runs about ten statements that are billed 10 MB at least, and takes a minute of a
/// function of 2 GB.
const A_RUN: f64 = 0.01 * EXPORT_A_GIGABYTE + 0.1 * SCAN_A_GIGABYTE + 0.0016;
const RUNS_A_MONTH: f64 = 48.0 * 30.0;
/// The share of a table's bytes that a run scans to match keys and check counts, and the share that changes in a month.
const SHARE_SCANNED: f64 = 0.05;
const SHARE_CHANGED: f64 = 0.25;

pub enum Advice {
    Fine(String),
    Hint(String),
    Fix(String),
}

/// `None` for a table that has no copy and needs none.
pub async fn advice(app: &App, name: &str, table: &Table) -> Option<Advice> {
    let budget = table.units_a_question(&app.settings.limits, table.read_rate);
    let is_copied = app.catalog.copy.tables.iter().any(|copied| copied == name);
    if !is_copied && table.units <= budget {
        return None;
    }
    let live = LiveTable::describe(&app.tables.dynamo.client(), name).await;
    let has_recovery = live.as_ref().is_ok_and(|live| live.restorable.is_some());
    let cost = cost(table.units * 8192.0 / 1e9, has_recovery);
    if !is_copied {
        let recovery = match &live {
            Ok(_) if has_recovery => "is on".into(),
            Ok(_) => "is off, and a copy needs it".into(),
            Err(fault) => format!("could not be checked ({fault})"),
        };
        return Some(Advice::Hint(format!(
            "{name} has outgrown live reads: all of it takes about {:.0} read units, and a question has {budget:.0}. To answer \
             long ranges from Athena, add [copy] with tables = [\"{name}\"]. Point-in-time recovery {recovery}. {cost}",
            table.units
        )));
    }
    if let Err(fault) = live.and_then(|live| live.restorable_times()) {
        return Some(Advice::Fix(format!("copy of {name}: {fault} {cost}")));
    }
    Some(standing(app, name, &cost).await)
}

async fn standing(app: &App, name: &str, cost: &str) -> Advice {
    let Some(copies) = &app.tables.copies else {
        return Advice::Fine(format!(
            "copy of {name}: point-in-time recovery is on. {cost} Once it is deployed, set DYNASK_COPY to the stack's output Copy \
             to use it here."
        ));
    };
    let copied = copies.published(&app.catalog).await;
    match (copied.by_table.get(name), &copied.fault) {
        (Some(published), _)
            if app
                .catalog
                .copy
                .is_stale(published.as_of, jiff::Timestamp::now()) =>
        {
            Advice::Fix(format!(
                "copy of {name}: it is as of {}, which is too old. Run `dynask sync` to see why.",
                published.as_of
            ))
        }
        (Some(published), _) => Advice::Fine(format!(
            "copy of {name}: it is as of {}. {cost}",
            published.as_of
        )),
        (None, Some(fault)) => Advice::Fix(format!("copy of {name}: {fault}")),
        (None, None) => Advice::Hint(format!(
            "copy of {name}: it is not built yet. The schedule or `dynask sync` builds it. {cost}"
        )),
    }
}

fn cost(gigabytes: f64, has_recovery: bool) -> String {
    let scans = RUNS_A_MONTH * SHARE_SCANNED * SCAN_A_GIGABYTE;
    let monthly = RUNS_A_MONTH * A_RUN
        + gigabytes * (STORAGE_A_GIGABYTE + scans + SHARE_CHANGED * EXPORT_A_GIGABYTE);
    let recovery = if has_recovery {
        String::new()
    } else {
        format!(", and ${:.2} for recovery", gigabytes * RECOVERY_A_GIGABYTE)
    };
    format!(
        "A copy costs about ${monthly:.2} a month{recovery}, after ${:.2} for the first export.",
        gigabytes * EXPORT_A_GIGABYTE
    )
}

//! Brings each table's copy up to date. In a table's [`run`], one job at a time takes an [`export`], has [`stage`] decode it, and has
//! [`load`] put it into Iceberg and check it. Then the copy is published, and [`tidy`] removes what is left over.
//!
//! There is no lock. Each step gives the same outcome when it is repeated, and the state changes only if no other sync
//! has changed it meanwhile. So a sync can be killed anywhere, and two can run at once.

mod export;
mod load;
mod rows;
mod run;
mod stage;
mod tidy;

use aws_config::SdkConfig;
use futures::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use tokio::time::{Instant, timeout_at};

use crate::catalog::Catalog;
use crate::copy::state::{Kept, Published};
use crate::copy::{Fault, Store};
pub use export::LiveTable;
use run::Run;

const DAY: SignedDuration = SignedDuration::from_hours(24);
const TABLES_AT_ONCE: usize = 4;

pub struct Syncer<'a> {
    catalog: &'a Catalog,
    dynamo: aws_sdk_dynamodb::Client,
    store: Store,
    /// Whether to wait for an export. A function would be billed for the wait, so it leaves the export to its next run.
    pub waits: bool,
    /// It is told each step in words.
    pub say: &'a (dyn Fn(String) + Sync),
}

/// Where one table's copy stands after a run.
#[derive(Debug, Serialize)]
pub struct Standing {
    pub table: String,
    pub as_of: Option<Timestamp>,
    pub is_behind: bool,
}

/// Why a job did not end, by what to do about it.
enum Setback {
    /// The same step is tried again.
    Passing(Fault),
    /// Its statements must be run anew.
    Statement(Fault),
    /// Its export is of no use, and another is needed.
    Export(Fault),
    /// The copy is not what it should be.
    Mismatch(Fault),
}

impl<'a> Syncer<'a> {
    pub fn new(catalog: &'a Catalog, aws: &SdkConfig, name: Option<&str>) -> Result<Self, String> {
        let name = name.ok_or("DYNASK_COPY is not set. Set it to the stack's output Copy.")?;
        Ok(Self {
            catalog,
            dynamo: aws_sdk_dynamodb::Client::new(aws),
            store: Store::new(aws, name, "sync"),
            waits: false,
            say: &|_| (),
        })
    }

    /// Tables go side by side, so that one's fault or long load does not hold up the others. What is left undone at
    /// `tables_until` is for the next run.
    pub async fn run(&self, tables_until: Option<Instant>) -> Vec<Fault> {
        let names = &self.catalog.copy.tables;
        let mut faults = Vec::new();
        let mut runs = Vec::new();
        for name in names {
            match Run::open(self, name).await {
                Ok(run) => runs.push(run),
                Err(Fault(problem)) => faults.push(Fault(format!("{name}: {problem}"))),
            }
        }
        // Questions may go on reading a copy for a minute after it is replaced, so the next run removes it.
        let lately_read = Vec::from_iter(runs.iter().flat_map(|run| run.kept.state.table_names()));
        aim_at_one_watermark(&mut runs);

        let each = Vec::from_iter(runs.iter_mut().map(Run::bring_up));
        let all = stream::iter(each).buffer_unordered(TABLES_AT_ONCE).count();
        match tables_until {
            Some(deadline) => _ = timeout_at(deadline, all).await,
            None => _ = all.await,
        }
        faults.extend(runs.into_iter().flat_map(|run| run.faults));
        faults.extend(
            tidy::run(&self.store, self.catalog, lately_read)
                .await
                .err(),
        );
        faults
    }

    pub async fn standings(&self) -> Vec<Standing> {
        let now = Timestamp::now();
        let mut standings = Vec::new();
        for table in &self.catalog.copy.tables {
            let kept = Kept::load(&self.store.bucket, table).await.ok();
            let published = kept.and_then(|kept| kept.state.published);
            // Deleted rows stay in the files for as long as compaction fails.
            let is_in_time = |published: &Published| {
                !self.catalog.copy.is_stale(published.as_of, now)
                    && published.as_of < published.compacted_as_of + DAY * 2
            };
            standings.push(Standing {
                table: table.clone(),
                as_of: published.as_ref().map(|published| published.as_of),
                is_behind: !published.as_ref().is_some_and(is_in_time),
            });
        }
        standings
    }
}

/// Copies that are read together must be of one moment, or a new order could lack its lines.
fn aim_at_one_watermark(runs: &mut [Run]) {
    let mut restorable = Vec::from_iter(
        runs.iter_mut()
            .filter_map(|run| run.table.restorable.as_mut()),
    );
    let Some(shared) = restorable.iter().map(|(_, latest)| *latest).min() else {
        return;
    };
    for (earliest, latest) in &mut restorable {
        *latest = shared.max(*earliest).min(*latest);
    }
}

impl From<Fault> for Setback {
    fn from(fault: Fault) -> Self {
        Self::Passing(fault)
    }
}

//! Brings each table's copy up to date. One [`Job`] at a time takes an [`export`], has [`stage`] decode it, and has
//! [`load`] put it into Iceberg and check it. Then the copy is published, and [`tidy`] removes what is left over.
//!
//! There is no lock. Each step gives the same outcome when it is repeated, and the state changes only if no other sync
//! has changed it meanwhile. So a sync can be killed anywhere, and two can run at once.

mod export;
mod load;
mod rows;
mod stage;
mod tidy;

use aws_config::SdkConfig;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::catalog::Catalog;
use crate::copy::schema::Schema;
use crate::copy::state::{Job, Kept, Origin, Published, State};
use crate::copy::{Fault, Store};
pub use export::LiveTable;
use export::Progress;

const SHORTEST_WINDOW: SignedDuration = SignedDuration::from_mins(15);
const DAY: SignedDuration = SignedDuration::from_hours(24);
/// An incremental export that could not be loaded this often gives way to a full one.
const MOST_FAILURES: u32 = 3;
const MOST_REPAIRS_A_DAY: usize = 3;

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

/// One table, for the length of a run.
struct Run<'r> {
    syncer: &'r Syncer<'r>,
    table: LiveTable,
    schemas: Vec<Schema<'r>>,
    origin: Origin,
    kept: Kept,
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

    /// One table's fault does not hold up the others.
    pub async fn run(&self) -> Vec<Fault> {
        let mut faults = Vec::new();
        // Questions may go on reading a copy for a minute after it is replaced, so the next run removes it.
        let mut lately_read = Vec::new();
        for table in &self.catalog.copy.tables {
            if let Err(Fault(problem)) = self.bring_up(table, &mut lately_read).await {
                faults.push(Fault(format!("{table}: {problem}")));
            }
        }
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

    async fn bring_up(&self, name: &str, lately_read: &mut Vec<String>) -> Result<(), Fault> {
        let bucket = &self.store.bucket;
        let kept = Kept::load(bucket, name).await?;
        lately_read.extend(kept.state.table_names());
        let table = LiveTable::describe(&self.dynamo, name).await?;
        let schemas = Schema::all_of(self.catalog, name);
        let origin = Origin {
            table_id: table.id.clone(),
            config: Schema::fingerprint_of_all(&schemas, &self.catalog.zone),
        };
        let mut run = Run {
            syncer: self,
            table,
            schemas,
            origin,
            kept,
        };
        loop {
            let fault = match run.step().await {
                Ok(true) => continue,
                Ok(false) => return Ok(()),
                Err(fault) => fault,
            };
            // Another sync that got further first has removed what this one was working on, which is no fault.
            let now_kept = Kept::load(bucket, name).await.map_err(|_| fault.clone())?;
            if now_kept.tag == run.kept.tag {
                return Err(fault);
            }
            run.kept = now_kept;
        }
    }
}

impl Run<'_> {
    /// Says whether there may be more to do.
    async fn step(&mut self) -> Result<bool, Fault> {
        let state = &self.kept.state;
        let is_of_another_table = |origin: &Origin| origin.table_id != self.origin.table_id;
        if state
            .published
            .as_ref()
            .is_some_and(|published| is_of_another_table(&published.origin))
        {
            self.say("the table was made anew, so its copy is withdrawn");
            self.change(|state| state.published = None).await?;
            return Ok(true);
        }
        let Some(job) = state.job.clone().filter(|job| self.is_current(job)) else {
            let Some(job) = self.next_job()? else {
                return Ok(false);
            };
            self.begin(job).await?;
            return Ok(true);
        };
        match self.work_on(&job).await {
            Ok(is_done) => Ok(is_done),
            Err(setback) => Err(self.recover(job, setback).await?),
        }
    }

    /// A job that has yet to get its export is of no use once its times can no longer be restored.
    fn is_current(&self, job: &Job) -> bool {
        let start = job.from.unwrap_or(job.to);
        let is_restorable = self
            .table
            .restorable
            .is_none_or(|(earliest, _)| earliest <= start);
        job.origin == self.origin && (job.export_arn.is_some() || is_restorable)
    }

    fn next_job(&self) -> Result<Option<Job>, Fault> {
        let (earliest, latest) = self.table.restorable_times()?;
        let state = &self.kept.state;
        let published = state.published.as_ref();
        let goes_on = |published: &&Published| {
            !state.is_broken && published.origin == self.origin && published.as_of >= earliest
        };
        let from = published.filter(goes_on).map(|published| published.as_of);
        if from.is_some_and(|from| latest.duration_since(from) < SHORTEST_WINDOW) {
            return Ok(None);
        }
        if state.is_broken && recent_repairs(state, latest).len() >= MOST_REPAIRS_A_DAY {
            return Err(Fault(format!(
                "{MOST_REPAIRS_A_DAY} full exports in a day have not mended the copy, and no more are paid for until tomorrow. \
                 Earlier runs logged why."
            )));
        }
        let to = from.map_or(latest, |from| latest.min(from + DAY));
        Ok(Some(new_job(self.origin.clone(), from, to)))
    }

    async fn begin(&mut self, job: Job) -> Result<(), Fault> {
        self.change(|state| {
            if std::mem::take(&mut state.is_broken) {
                state.repairs = recent_repairs(state, job.to);
                state.repairs.push(job.to);
            }
            state.job = Some(job);
        })
        .await
    }

    /// Says whether the job has moved on.
    async fn work_on(&mut self, job: &Job) -> Result<bool, Setback> {
        let Syncer {
            dynamo,
            store,
            catalog,
            waits,
            ..
        } = self.syncer;
        let Some(arn) = &job.export_arn else {
            let attributes = rows::attributes(&self.schemas, &self.table.key);
            let arn =
                export::start(dynamo, &self.table, job, &store.bucket.name, &attributes).await?;
            self.change_job(|job| job.export_arn = Some(arn)).await?;
            self.say(&match job.from {
                Some(from) => format!("exporting the changes from {from} to {}", job.to),
                None => format!("exporting all of it as of {}", job.to),
            });
            return Ok(true);
        };
        let items = match export::progress(dynamo, arn, *waits).await? {
            Progress::Running => return Ok(false),
            Progress::Done { items } => items,
        };
        let staged = stage::run(
            &store.bucket,
            job,
            &self.schemas,
            &self.table.key,
            &catalog.zone,
        )
        .await?;
        if staged.items != items {
            let problem = format!(
                "The export should have {items} items, and its files have {}.",
                staged.items
            );
            return Err(Setback::Export(Fault(problem)));
        }
        let before = self
            .kept
            .state
            .published
            .as_ref()
            .filter(|_| job.from.is_some());
        let loader = load::Loader {
            store,
            catalog,
            job,
            before,
            say: &|text| self.say(text),
        };
        let published = loader.load_all(&self.schemas, &staged, &self.table).await?;
        self.change(|state| {
            state.published = Some(published.clone());
            state.job = None;
        })
        .await?;
        self.say(&format!(
            "{items} items loaded; the copy is as of {}",
            job.to
        ));
        if job.from.is_some() {
            load::expire_snapshots(store, &published).await?;
        }
        Ok(true)
    }

    /// Leaves the state so that the next run does better, and gives the fault to report.
    async fn recover(&mut self, job: Job, setback: Setback) -> Result<Fault, Fault> {
        let is_full = job.from.is_none();
        let start_anew = |state: &mut State| {
            state.job = None;
            state.is_broken = true;
        };
        match setback {
            Setback::Passing(fault) => return Ok(fault),
            // A full export is paid for by the gigabyte, so it is kept for as long as only its loading fails.
            Setback::Statement(fault) | Setback::Mismatch(fault) if is_full => {
                self.change_job(|job| job.failures += 1).await?;
                Ok(fault)
            }
            Setback::Statement(fault) if job.failures + 1 < MOST_FAILURES => {
                self.change_job(|job| job.failures += 1).await?;
                Ok(fault)
            }
            // Some tables may hold this window already, so no other window will do.
            Setback::Export(fault) if !is_full => {
                let again = new_job(job.origin, job.from, job.to);
                self.change(|state| state.job = Some(again)).await?;
                Ok(fault)
            }
            Setback::Statement(fault) | Setback::Mismatch(fault) | Setback::Export(fault) => {
                self.change(start_anew).await?;
                Ok(fault)
            }
        }
    }

    async fn change(&mut self, change: impl FnOnce(&mut State)) -> Result<(), Fault> {
        self.kept.change(&self.syncer.store.bucket, change).await
    }

    async fn change_job(&mut self, change: impl FnOnce(&mut Job)) -> Result<(), Fault> {
        self.change(|state| state.job.as_mut().map_or((), change))
            .await
    }

    fn say(&self, text: &str) {
        (self.syncer.say)(format!("{}: {text}", self.table.name));
    }
}

fn new_job(origin: Origin, from: Option<Timestamp>, to: Timestamp) -> Job {
    Job {
        id: format!("{:016x}", fastrand::u64(..)),
        origin,
        from,
        to,
        export_arn: None,
        failures: 0,
    }
}

fn recent_repairs(state: &State, now: Timestamp) -> Vec<Timestamp> {
    let repairs = state.repairs.iter().copied();
    repairs
        .filter(|repair| now.duration_since(*repair) < DAY)
        .collect()
}

impl From<Fault> for Setback {
    fn from(fault: Fault) -> Self {
        Self::Passing(fault)
    }
}

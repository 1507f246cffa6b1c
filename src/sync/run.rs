//! One table, for the length of one sync: which job comes next, and what follows when one fails.

use jiff::{SignedDuration, Timestamp};

use super::export::{self, Progress};
use super::{DAY, LiveTable, Setback, Syncer, load, rows, stage};
use crate::copy::Fault;
use crate::copy::schema::Schema;
use crate::copy::state::{Job, Kept, Origin, Published, State};

const SHORTEST_WINDOW: SignedDuration = SignedDuration::from_mins(15);
/// A window that could not be loaded this often gives way to a full export.
const MOST_FAILURES: u32 = 3;
/// Each attempt at a full load is paid for, so the schedule leaves this long between those that follow.
const PAUSE_AFTER_FAILURES: SignedDuration = SignedDuration::from_hours(6);
const MOST_REPAIRS_A_DAY: usize = 3;

pub struct Run<'r> {
    syncer: &'r Syncer<'r>,
    pub table: LiveTable,
    schemas: Vec<Schema<'r>>,
    origin: Origin,
    pub kept: Kept,
    pub faults: Vec<Fault>,
}

impl<'r> Run<'r> {
    pub async fn open(syncer: &'r Syncer<'r>, name: &str) -> Result<Self, Fault> {
        let kept = Kept::load(&syncer.store.bucket, name).await?;
        let table = LiveTable::describe(&syncer.dynamo, name).await?;
        let schemas = Schema::all_of(syncer.catalog, name);
        let origin = Origin {
            table_id: table.id.clone(),
            config: Schema::fingerprint_of_all(&schemas, &syncer.catalog.zone),
        };
        Ok(Self {
            syncer,
            table,
            schemas,
            origin,
            kept,
            faults: Vec::new(),
        })
    }

    pub async fn bring_up(&mut self) {
        loop {
            let fault = match self.step().await {
                Ok(true) => continue,
                Ok(false) => return,
                Err(fault) => fault,
            };
            // Another sync that got further first has removed what this one was working on, which is no fault.
            match Kept::load(&self.syncer.store.bucket, &self.table.name).await {
                Ok(now_kept) if now_kept.tag != self.kept.tag => self.kept = now_kept,
                _ => return self.report(fault),
            }
        }
    }

    fn report(&mut self, Fault(problem): Fault) {
        self.faults
            .push(Fault(format!("{}: {problem}", self.table.name)));
    }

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
            self.change(State::withdraw).await?;
            return Ok(true);
        }
        let Some(job) = state.job.clone().filter(|job| self.is_current(job)) else {
            let Some(job) = self.next_job()? else {
                return Ok(false);
            };
            self.begin(job).await?;
            return Ok(true);
        };
        if job.from.is_none() && job.failures >= MOST_FAILURES {
            let (_, latest) = self.table.restorable_times()?;
            let age = latest.duration_since(job.to);
            // Its files hold items that may have been deleted since.
            if age >= DAY {
                self.change(State::start_anew).await?;
                return Ok(true);
            }
            let pauses = (job.failures + 1 - MOST_FAILURES) as i32;
            if !self.syncer.waits && age < PAUSE_AFTER_FAILURES * pauses {
                return Err(Fault(format!(
                    "Loading the full export has failed {} times, and is now tried only every six hours. Earlier runs \
                     logged why. `dynask sync` tries at once.",
                    job.failures
                )));
            }
        }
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
        let now = self.table.restorable.map_or(job.to, |(_, latest)| latest);
        let previous = before
            .filter(|before| load::stays_readable(before, now))
            .cloned();
        self.change(|state| {
            state.published = Some(published.clone());
            state.previous = previous;
            state.job = None;
        })
        .await?;
        self.say(&format!(
            "{items} items loaded; the copy is as of {}",
            job.to
        ));
        if job.from.is_some() {
            for held in published.tables.values() {
                if let Err(fault) = load::expire_snapshots(store, held).await {
                    self.report(fault);
                }
            }
        }
        Ok(true)
    }

    /// Leaves the state so that the next run does better, and gives the fault to report.
    async fn recover(&mut self, job: Job, setback: Setback) -> Result<Fault, Fault> {
        let is_full = job.from.is_none();
        let may_try_again = job.failures + 1 < MOST_FAILURES;
        match setback {
            Setback::Passing(fault) => Ok(fault),
            // A full export is paid for by the gigabyte, so it is kept for as long as only its loading fails.
            Setback::Statement(fault) | Setback::Mismatch(fault) if is_full => {
                self.change_job(|job| job.failures += 1).await?;
                Ok(fault)
            }
            Setback::Statement(fault) if may_try_again => {
                self.change_job(|job| job.failures += 1).await?;
                Ok(fault)
            }
            // Some tables may hold this window already, so no other window will do.
            Setback::Export(fault) if !is_full && may_try_again => {
                let again = Job {
                    failures: job.failures + 1,
                    ..new_job(job.origin, job.from, job.to)
                };
                self.change(|state| state.job = Some(again)).await?;
                Ok(fault)
            }
            Setback::Statement(fault) | Setback::Mismatch(fault) | Setback::Export(fault) => {
                self.change(State::start_anew).await?;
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

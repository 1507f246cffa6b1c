//! A question's statements: the bytes that they scan together, and the promise that none is left running.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::athena::{Athena, Ended};
use super::{Fault, Trouble};
use crate::budget::lock;

/// How long a reply waits for Athena to hear that statements are stopped.
const STOPPING_TIME: Duration = Duration::from_millis(400);

pub struct ScanMeter {
    limit: u64,
    scanned: AtomicU64,
    /// The keepers of statements that were given up.
    stopping: Mutex<Vec<JoinHandle<()>>>,
}

/// A statement that is stopped when this is dropped, unless it was seen to end.
///
/// A task of its own starts it and stops it, since a call can be dropped at any moment, even while Athena has yet to say
/// what the statement's id is.
struct Running<'m> {
    meter: &'m ScanMeter,
    keeper: Option<JoinHandle<()>>,
    has_ended: Option<oneshot::Sender<()>>,
}

impl ScanMeter {
    pub fn new(limit: u64) -> Self {
        Self {
            limit,
            scanned: AtomicU64::new(0),
            stopping: Mutex::default(),
        }
    }

    pub fn scanned(&self) -> u64 {
        self.scanned.load(Ordering::Relaxed)
    }

    /// Runs a statement to its end, and gives the URL of its result.
    pub(super) async fn run(&self, athena: &Athena, sql: &str) -> Result<String, Trouble> {
        self.count(0)?;
        let (mut running, started) = Running::start(self, athena.clone(), sql.into());
        let id = started.await.map_err(Fault::of)??;
        let mut counted = 0;
        let count_new = |so_far: u64| {
            let new = so_far.saturating_sub(counted);
            counted += new;
            self.count(new)
        };
        let ended = athena.wait(&id, count_new).await?;
        running.end();
        match ended {
            Ended::Succeeded(url) => Ok(url),
            Ended::Failed(fault) => Err(fault.into()),
        }
    }

    fn count(&self, bytes: u64) -> Result<(), Trouble> {
        if self.scanned.fetch_add(bytes, Ordering::Relaxed) + bytes >= self.limit {
            return Err(Trouble::OverBudget);
        }
        Ok(())
    }

    /// To be awaited before a reply leaves, since Lambda then freezes the process.
    pub async fn settle(&self) {
        let keepers = std::mem::take(&mut *lock(&self.stopping));
        if !keepers.is_empty() {
            _ = tokio::time::timeout(STOPPING_TIME, futures::future::join_all(keepers)).await;
        }
    }
}

impl<'m> Running<'m> {
    /// The second part gives the statement's id.
    fn start(
        meter: &'m ScanMeter,
        athena: Athena,
        sql: String,
    ) -> (Self, oneshot::Receiver<Result<String, Fault>>) {
        let (tell_id, started) = oneshot::channel();
        let (has_ended, hear_end) = oneshot::channel();
        let keeper = tokio::spawn(async move {
            let id = athena.start(&sql, None).await;
            _ = tell_id.send(id.clone());
            if let Ok(id) = id
                && hear_end.await.is_err()
            {
                athena.stop(&id).await;
            }
        });
        let running = Self {
            meter,
            keeper: Some(keeper),
            has_ended: Some(has_ended),
        };
        (running, started)
    }

    fn end(&mut self) {
        self.keeper = None;
        if let Some(has_ended) = self.has_ended.take() {
            _ = has_ended.send(());
        }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        lock(&self.meter.stopping).extend(self.keeper.take());
    }
}

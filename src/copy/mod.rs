//! A table's copy in Athena, and the reading of a query from it.
//!
//! [`schema`] says what is stored and [`state`] what has been published. A query is [`split`] into a statement, which
//! holds only what [`sql`] can compute exactly, and the rest, which is evaluated here for each row of the [`result`].

pub mod athena;
pub mod bucket;
mod figures;
mod meter;
mod read;
mod result;
pub mod schema;
mod split;
pub mod sql;
pub mod state;
mod watch;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use aws_config::SdkConfig;
use aws_config::timeout::TimeoutConfig;
use aws_sdk_athena::config::StalledStreamProtectionConfig;
use aws_sdk_athena::error::{ProvideErrorMetadata, SdkError};
use futures::future::join_all;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

pub use meter::ScanMeter;
pub use read::{CopyRead, CopyReader};

use crate::budget::Exhausted;
use crate::catalog::{Catalog, Dataset};
use crate::expr::EvalError;
use crate::failure::Failure;
use crate::net;
use athena::Athena;
use bucket::Bucket;
use state::{Held, Kept, Published};

/// How long a process goes by what it last learnt of the copies.
const FRESH_FOR: Duration = Duration::from_secs(60);
/// The same, if it could not learn all of it.
const DOUBTFUL_FOR: Duration = Duration::from_secs(10);
/// Small questions wait for the state too, so they do without it after this long.
const STATE_TIMEOUT: Duration = Duration::from_secs(2);
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(30);

/// What went wrong with S3, Athena or an export, for the operator alone.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Fault(pub String);

/// Why the copy gave no figures.
#[derive(Debug)]
pub enum Trouble {
    Fault(Fault),
    Late,
    OverBudget,
    /// The call would fail in the same way on any source.
    Fatal(Failure),
}

/// The bucket and one workgroup, all named after `DYNASK_COPY`.
pub struct Store {
    pub bucket: Bucket,
    pub athena: Athena,
}

/// The process's way to the copies.
pub struct Copies {
    store: Store,
    known: Mutex<Option<(Instant, Arc<Copied>)>>,
}

/// The copies that are published.
#[derive(Default)]
pub struct Copied {
    pub by_table: HashMap<String, Published>,
    /// Why some table's state could not be read.
    pub fault: Option<Fault>,
}

/// The copy of one dataset.
#[derive(Clone, Copy)]
pub struct Copy<'c> {
    pub published: &'c Published,
    pub held: &'c Held,
}

impl Store {
    /// `role` is `ask` or `sync`.
    pub fn new(aws: &SdkConfig, name: &str, role: &str) -> Self {
        let timeouts = TimeoutConfig::builder().operation_attempt_timeout(ATTEMPT_TIMEOUT);
        let aws = aws
            .to_builder()
            .timeout_config(timeouts.build())
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .build();
        Self {
            bucket: Bucket::new(&aws, name),
            athena: Athena::new(&aws, name, role),
        }
    }
}

impl Copies {
    pub fn new(aws: &SdkConfig, name: &str) -> Self {
        Self {
            store: Store::new(aws, name, "ask"),
            known: Mutex::default(),
        }
    }

    pub async fn published(&self, catalog: &Catalog) -> Arc<Copied> {
        let mut known = self.known.lock().await;
        if let Some((until, copied)) = &*known
            && Instant::now() < *until
        {
            return copied.clone();
        }
        let copied = Arc::new(self.load(catalog).await);
        let lasts = if copied.fault.is_some() {
            DOUBTFUL_FOR
        } else {
            FRESH_FOR
        };
        *known = Some((Instant::now() + lasts, copied.clone()));
        copied
    }

    /// After a statement has failed, since a sync may have replaced what it read.
    pub async fn forget(&self) {
        *self.known.lock().await = None;
    }

    async fn load(&self, catalog: &Catalog) -> Copied {
        let tables = &catalog.copy.tables;
        let states = tables
            .iter()
            .map(|table| timeout(STATE_TIMEOUT, Kept::load(&self.store.bucket, table)));
        let mut copied = Copied::default();
        let mut loaded = Vec::new();
        for (table, kept) in tables.iter().zip(join_all(states).await) {
            let too_late = || Fault("S3 did not give the copy's state in time.".into());
            match kept.unwrap_or_else(|_| Err(too_late())) {
                Ok(kept) => loaded.push((table, kept.state)),
                Err(fault) => copied.fault = Some(fault),
            }
        }
        // A sync publishes its tables one by one, and meanwhile all are read as of the window that they share.
        let published = loaded
            .iter()
            .filter_map(|(_, state)| state.published.as_ref());
        let oldest = published.map(|published| published.as_of).min();
        for (table, state) in loaded {
            let published = state.published_at(oldest);
            copied
                .by_table
                .extend(published.map(|published| (table.clone(), published)));
        }
        copied
    }
}

impl Copied {
    /// `None` unless the copy was made by the same rules for which items are rows.
    pub fn of(&self, catalog: &Catalog, dataset: &Dataset) -> Option<Copy<'_>> {
        let published = self.by_table.get(&catalog.storage(dataset).table)?;
        let held = published
            .tables
            .get(&schema::holder(catalog, dataset).name)?;
        (held.kind_of_rows == schema::kind_of_rows(dataset)).then_some(Copy { published, held })
    }
}

impl Fault {
    pub fn of(error: impl std::error::Error + 'static) -> Self {
        Self(net::describe(&error))
    }

    /// For a request to AWS.
    pub fn doing<E, R>(action: &str) -> impl Fn(SdkError<E, R>) -> Self
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
        R: std::fmt::Debug + 'static,
    {
        move |error| match error.code() {
            Some(code) => Self(format!(
                "{action}: {code}: {}",
                error.message().unwrap_or_default()
            )),
            None => Self(format!("{action}: {}", net::describe(&error))),
        }
    }
}

impl From<Fault> for Trouble {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl From<Failure> for Trouble {
    fn from(failure: Failure) -> Self {
        Self::Fatal(failure)
    }
}

impl From<EvalError> for Trouble {
    fn from(error: EvalError) -> Self {
        Self::Fatal(error.into())
    }
}

impl From<Exhausted> for Trouble {
    fn from(exhausted: Exhausted) -> Self {
        Self::Fatal(exhausted.into())
    }
}

impl From<tokio::time::error::Elapsed> for Trouble {
    fn from(_: tokio::time::error::Elapsed) -> Self {
        Self::Late
    }
}

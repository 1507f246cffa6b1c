//! Reads from DynamoDB: each request metered, bounded in time and retried, and each page whole or not at all.

mod layout;
mod page;
mod projection;
mod request;

use std::hash::BuildHasher;
use std::sync::Mutex;
use std::time::Duration;

use aws_config::SdkConfig;
use aws_sdk_dynamodb::config::retry::RetryConfig;
use aws_sdk_dynamodb::config::timeout::TimeoutConfig;
use futures::{Stream, StreamExt, stream};
use jiff::tz::TimeZone;
use tokio::time::{Instant, sleep, timeout, timeout_at};

pub use layout::Layout;
pub use page::Page;
pub use request::from_json;
use request::{Failed, Key, Request};

use crate::budget::{Lane, Limit, Meter, PAGE_UNITS, Spent, backoff, lock};
use crate::catalog::Dataset;
use crate::net::IDLE_TIMEOUT;
use crate::plan::{KeyValue, Target};

/// A full page takes a fraction of a second, so one this late is sent again.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(4);
const MAX_FAILURES: u32 = 10;
const BATCH_KEYS: usize = 100;
const BATCHES_AT_ONCE: usize = 16;
/// An eventually consistent read of the largest item, and of the largest batch.
const ITEM_UNITS: f64 = 50.0;
const BATCH_UNITS: f64 = 2100.0;

/// Why a read ended before its last page.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    Limit(Limit),
    /// `message` names what is wrong and is fit for a caller; `detail` is AWS's own text, for the log alone.
    Fault {
        message: String,
        detail: String,
    },
}

impl Stop {
    pub fn code(&self) -> &'static str {
        match self {
            Self::Limit(limit) => limit.code(),
            Self::Fault { .. } => "table_fault",
        }
    }
}

pub struct Dynamo {
    client: aws_sdk_dynamodb::Client,
    last_used: Mutex<Option<Instant>>,
    projections: projection::Projections,
}

impl Dynamo {
    pub fn new(aws: &SdkConfig) -> Self {
        // Retries and time-outs are `Reader::fetch`'s, where each attempt is metered and fits the deadline.
        let config = aws_sdk_dynamodb::config::Builder::from(aws)
            .retry_config(RetryConfig::disabled())
            .timeout_config(TimeoutConfig::disabled())
            .stalled_stream_protection(
                aws_sdk_dynamodb::config::StalledStreamProtectionConfig::disabled(),
            );
        Self {
            client: aws_sdk_dynamodb::Client::from_conf(config.build()),
            last_used: Mutex::new(None),
            projections: Default::default(),
        }
    }

    /// For requests of one's own, which the SDK retries.
    pub fn client(&self) -> aws_sdk_dynamodb::Client {
        aws_sdk_dynamodb::Client::from_conf(
            self.client
                .config()
                .to_builder()
                .retry_config(RetryConfig::standard())
                .build(),
        )
    }

    /// Opens a connection unless one is likely to be open. It reads nothing.
    pub async fn warm_up(&self) {
        if self
            .mark_used()
            .is_none_or(|before| before.elapsed() > IDLE_TIMEOUT)
        {
            request::open_connection(&self.client).await;
        }
    }

    fn mark_used(&self) -> Option<Instant> {
        lock(&self.last_used).replace(Instant::now())
    }
}

/// One call's way to the tables.
pub struct Reader<'a> {
    dynamo: &'a Dynamo,
    meter: &'a Meter,
    deadline: Instant,
    pub zone: &'a TimeZone,
    spent: Mutex<Spent>,
}

/// The place reached in one read.
pub struct Cursor<'a> {
    dataset: &'a Dataset,
    index: Option<&'a str>,
    target: &'a Target,
    rank: usize,
    /// Each `LastEvaluatedKey` so far. One that comes again marks a repeated page.
    passed: Vec<Key>,
    pub is_done: bool,
    pub descending: bool,
    /// The most items that the next page may read.
    pub limit: Option<i32>,
}

impl<'a> Cursor<'a> {
    /// Reads of a lower `rank` go first when the budget is short.
    pub fn new(
        dataset: &'a Dataset,
        index: Option<&'a str>,
        target: &'a Target,
        rank: usize,
    ) -> Self {
        Self {
            dataset,
            index,
            target,
            rank,
            passed: Vec::new(),
            is_done: false,
            descending: false,
            limit: None,
        }
    }
}

impl<'a> Reader<'a> {
    pub fn new(
        dynamo: &'a Dynamo,
        meter: &'a Meter,
        deadline: Instant,
        zone: &'a TimeZone,
    ) -> Self {
        Self {
            dynamo,
            meter,
            deadline,
            zone,
            spent: Mutex::default(),
        }
    }

    pub fn spent(&self) -> Spent {
        *lock(&self.spent)
    }

    pub async fn next_page(
        &self,
        cursor: &mut Cursor<'_>,
        layout: &Layout<'_>,
    ) -> Result<Page, Stop> {
        let Cursor {
            dataset,
            index,
            target,
            limit,
            descending,
            ..
        } = *cursor;
        let request = Request::Page {
            index,
            target,
            start: cursor.passed.last().cloned(),
            limit,
            descending,
        };
        let next = |page: &Page| page.rest.as_ref().map(from_json);
        let is_new = |page: &Page| {
            next(page).is_none_or(|key| key.is_some_and(|key| !cursor.passed.contains(&key)))
        };
        let page = self
            .fetch(dataset, &request, layout, cursor.rank, is_new)
            .await?;
        cursor.is_done = page.rest.is_none();
        cursor.passed.extend(next(&page).flatten());
        Ok(page)
    }

    /// The items with these keys, in no order. The keys must differ.
    pub fn items<'s>(
        &'s self,
        dataset: &'s Dataset,
        keys: &[Vec<KeyValue>],
        layout: &'s Layout<'s>,
    ) -> impl Stream<Item = Result<Vec<Page>, Stop>> + use<'s, 'a> {
        let batches: Vec<_> = keys
            .chunks(BATCH_KEYS)
            .map(|keys| keys.iter().map(|key| request::key_of(key)).collect())
            .collect();
        stream::iter(batches)
            .map(move |keys| self.batch(dataset, keys, layout))
            .buffer_unordered(BATCHES_AT_ONCE)
    }

    async fn batch(
        &self,
        dataset: &Dataset,
        mut keys: Vec<Key>,
        layout: &Layout<'_>,
    ) -> Result<Vec<Page>, Stop> {
        let unprocessed = |page: &Page| -> Option<Vec<Key>> {
            let Some(rest) = &page.rest else {
                return Some(Vec::new());
            };
            rest.as_object()?.values().next()?["Keys"]
                .as_array()?
                .iter()
                .map(from_json)
                .collect()
        };
        let mut pages = Vec::new();
        loop {
            let asked = keys.len();
            // A batch that serves no key at all is a failure, and is retried as one.
            let progresses = |page: &Page| {
                unprocessed(page)
                    .is_some_and(|left| left.len() < asked && left.len() + page.count <= asked)
            };
            let page = self
                .fetch(dataset, &Request::Batch(keys), layout, 0, progresses)
                .await?;
            keys = unprocessed(&page).unwrap_or_default();
            pages.push(page);
            if keys.is_empty() {
                return Ok(pages);
            }
            self.meter.slow_down();
            timeout_at(self.deadline, sleep(pause(0)))
                .await
                .map_err(|_| Stop::Limit(Limit::Time))?;
        }
    }

    async fn fetch(
        &self,
        dataset: &Dataset,
        request: &Request<'_>,
        layout: &Layout<'_>,
        rank: usize,
        is_sound: impl Fn(&Page) -> bool,
    ) -> Result<Page, Stop> {
        let mut last_fault = None;
        let attempts = async {
            for failures in 0..MAX_FAILURES {
                let failed = match self.attempt(dataset, request, layout, rank).await? {
                    Ok(page) if is_sound(&page) => return Ok(Some(page)),
                    Ok(_) => unanswered("a page came twice, or made no progress"),
                    Err(failed) => failed,
                };
                let (message, is_passing) = self.judge(&failed, dataset, request);
                last_fault = Some(Stop::Fault {
                    message,
                    detail: failed.detail,
                });
                if !is_passing {
                    break;
                }
                sleep(pause(failures)).await;
            }
            Ok(None)
        };
        match timeout_at(self.deadline, attempts).await {
            Ok(Ok(Some(page))) => Ok(page),
            // A limit that retries ran into is the table's doing, and raising it would not help.
            Ok(Err(limit)) => Err(last_fault.unwrap_or(limit)),
            Ok(Ok(None)) | Err(_) => Err(last_fault.unwrap_or(Stop::Limit(Limit::Time))),
        }
    }

    async fn attempt(
        &self,
        dataset: &Dataset,
        request: &Request<'_>,
        layout: &Layout<'_>,
        rank: usize,
    ) -> Result<Result<Page, Failed>, Stop> {
        let worst = match request {
            Request::Page { .. } => PAGE_UNITS,
            Request::Batch(keys) => (keys.len() as f64 * ITEM_UNITS).min(BATCH_UNITS),
        };
        let ticket = self
            .meter
            .admit(rank, &self.lanes(dataset, request), worst)
            .await
            .map_err(Stop::Limit)?;
        self.check_time()?;
        self.dynamo.mark_used();
        let sent = timeout(
            ATTEMPT_TIMEOUT,
            request::send(&self.dynamo.client, &dataset.table, request, layout),
        )
        .await;
        let body = match sent.unwrap_or_else(|_| Err(unanswered("no answer in time"))) {
            Ok(body) => body,
            Err(failed) => {
                // A refused request costs nothing; one that was cut off may have cost a page.
                if failed.status.is_some() || !failed.was_sent {
                    ticket.settle(0.0);
                }
                return Ok(Err(failed));
            }
        };
        self.check_time()?;
        let page = Page::decode(body.bytes().unwrap_or_default(), layout, self.zone);
        if let Ok(page) = &page {
            ticket.settle(page.units);
            let mut spent = lock(&self.spent);
            *spent = Spent {
                items: spent.items + page.count as u64,
                units: spent.units + page.units,
            };
        }
        Ok(page.map_err(|error| unanswered(&error.to_string())))
    }

    /// A timer fires only when the task yields, which a run of pages that have already arrived does not.
    fn check_time(&self) -> Result<(), Stop> {
        if Instant::now() < self.deadline {
            Ok(())
        } else {
            Err(Stop::Limit(Limit::Time))
        }
    }

    fn lanes(&self, dataset: &Dataset, request: &Request) -> Vec<Lane> {
        let hasher = foldhash::quality::FixedState::default();
        let table = dataset.read_rate.map(|rate| Lane {
            id: hasher.hash_one((&dataset.table, rate.to_bits())),
            units_per_second: rate,
        });
        let key = match request {
            // One partition serves 3,000 units a second in all, and the shop needs most of them.
            Request::Page {
                index,
                target: Target::Query { partition, .. },
                ..
            } => Some(Lane {
                id: hasher.hash_one((&dataset.table, index, partition)),
                units_per_second: self.meter.rate() / 3.0,
            }),
            _ => None,
        };
        table.into_iter().chain(key).collect()
    }

    /// What to say of a failure, and whether it may pass.
    fn judge(&self, failed: &Failed, dataset: &Dataset, request: &Request) -> (String, bool) {
        let (action, index) = match request {
            Request::Page {
                index,
                target: Target::Query { .. },
                ..
            } => ("Query", *index),
            Request::Page { index, .. } => ("Scan", *index),
            Request::Batch(_) => ("BatchGetItem", None),
        };
        let place = index.map_or(String::new(), |index| format!("index {index} of "))
            + "table "
            + &dataset.table;
        let lasting = match (failed.code.as_deref().unwrap_or_default(), failed.status) {
            (
                "ProvisionedThroughputExceededException"
                | "ThrottlingException"
                | "RequestLimitExceeded",
                _,
            ) => {
                self.meter.slow_down();
                return (format!("DynamoDB is throttling {place}."), true);
            }
            ("ResourceNotFoundException", _) => {
                format!(
                    "DynamoDB has no table {}, or it lacks the index. Check the name, the region and DYNASK_TABLES.",
                    dataset.table
                )
            }
            ("AccessDeniedException", _) => {
                format!("The role lacks dynamodb:{action} on {place}, or kms:Decrypt on its key.")
            }
            ("ValidationException", _) => {
                format!(
                    "The config does not match {place}, or it does not exist. Run `dynask check`."
                )
            }
            (_, Some(400..500)) => {
                format!("DynamoDB refused the request for {place}. Check the AWS credentials.")
            }
            _ if !failed.was_sent => {
                "No request could be sent to DynamoDB. Set AWS credentials and a region.".into()
            }
            _ => return (format!("DynamoDB did not answer for {place}."), true),
        };
        (lasting, false)
    }
}

fn unanswered(detail: &str) -> Failed {
    Failed {
        code: None,
        status: None,
        was_sent: true,
        detail: detail.into(),
    }
}

fn pause(failures: u32) -> Duration {
    backoff(failures, Duration::from_millis(25), Duration::from_secs(1))
}

//! One call's way to the tables: it pages through reads and fetches items by key, within the question's budgets.

use std::hash::BuildHasher;
use std::sync::Mutex;
use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use jiff::tz::TimeZone;
use tokio::time::{Instant, sleep, timeout_at};

use super::fault::{Failed, Subject};
use super::layout::Layout;
use super::page::Page;
use super::request::{self, Key, PageRequest, Request, from_json};
use super::shared::{ReadId, SharedPage, SharedReads};
use super::{Dynamo, Stop};
use crate::budget::{Lane, Limit, Meter, PAGE_UNITS, Spent, backoff, lock};
use crate::catalog::Storage;
use crate::plan::{KeyValue, Target};

/// A full page takes a fraction of a second, so one that is not there after this many ticks is asked for again.
const TICKS_AN_ATTEMPT: u32 = 16;
const TICK: Duration = Duration::from_millis(250);
const MAX_FAILURES: u32 = 10;
const BATCH_KEYS: usize = 100;
const BATCHES_AT_ONCE: usize = 16;
/// An eventually consistent read of the largest item, and of the largest batch.
const ITEM_UNITS: f64 = 50.0;
const BATCH_UNITS: f64 = 2100.0;

pub struct Reader<'a> {
    pub(super) dynamo: &'a Dynamo,
    meter: &'a Meter,
    deadline: Instant,
    zone: &'a TimeZone,
    spent: Mutex<Spent>,
    shared: Option<&'a SharedReads>,
}

/// The place reached in one read.
pub struct Cursor<'a> {
    storage: &'a Storage,
    index: Option<&'a str>,
    target: &'a Target,
    /// Each `LastEvaluatedKey` so far. One that comes again marks a repeated page, whose rows must not count twice.
    passed: Vec<Key>,
    /// The last of those as JSON, by which a page is known to others who share it.
    start: String,
    pub is_done: bool,
    /// Reads of a lower rank go first when the budget is short.
    pub rank: usize,
    pub descending: bool,
    /// The most items that the next page may read.
    pub limit: Option<i32>,
}

impl<'a> Cursor<'a> {
    pub fn new(storage: &'a Storage, index: Option<&'a str>, target: &'a Target) -> Self {
        Self {
            storage,
            index,
            target,
            passed: Vec::new(),
            start: String::new(),
            is_done: false,
            rank: 0,
            descending: false,
            limit: None,
        }
    }

    /// Starts past a key, given as a response spells one. No item need have it.
    pub fn start_after(&mut self, key: &serde_json::Value) {
        self.passed.extend(from_json(key));
        self.start = key.to_string();
    }
}

/// One request, and all that is needed to send it again.
struct Fetch<'a> {
    storage: &'a Storage,
    request: Request<'a>,
    layout: &'a Layout<'a>,
    /// Those of the layout, and any that others who share the page need.
    attributes: Vec<&'a str>,
    rank: usize,
}

struct Fetched {
    page: Page,
    body: Bytes,
}

/// Why one attempt gave nothing.
pub(super) enum Miss {
    Limit(Limit),
    Failed(Failed),
    /// It failed while this process was too busy to listen, so DynamoDB is not to blame.
    Unheard,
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
            shared: None,
        }
    }

    pub fn sharing(self, shared: &'a SharedReads) -> Self {
        Self {
            shared: Some(shared),
            ..self
        }
    }

    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    pub fn spent(&self) -> Spent {
        *lock(&self.spent)
    }

    pub async fn next_page(
        &self,
        cursor: &mut Cursor<'_>,
        layout: &Layout<'_>,
    ) -> Result<Page, Stop> {
        let page = match self.shared_page(cursor, layout) {
            Some((shared, page)) => {
                Box::pin(self.take_or_fetch(shared, page, cursor, layout)).await?
            }
            None => {
                self.fetch_page(cursor, layout, layout.top_level_attributes())
                    .await?
                    .page
            }
        };
        cursor.is_done = page.rest.is_none();
        cursor.passed.extend(page.rest.as_ref().and_then(from_json));
        cursor.start = page
            .rest
            .as_ref()
            .map(ToString::to_string)
            .unwrap_or_default();
        Ok(page)
    }

    fn shared_page(
        &self,
        cursor: &Cursor,
        layout: &Layout,
    ) -> Option<(&'a SharedReads, SharedPage)> {
        let shared = self
            .shared
            .filter(|shared| !shared.is_empty() && cursor.limit.is_none() && !cursor.descending)?;
        let read = ReadId {
            table: cursor.storage.table.clone(),
            index: cursor.index.map(String::from),
            target: cursor.target.clone(),
        };
        Some((
            shared,
            shared.page(&read, &cursor.start, &layout.top_level_attributes())?,
        ))
    }

    /// Whoever fetches a page pays for it.
    async fn take_or_fetch(
        &self,
        shared: &SharedReads,
        page: SharedPage,
        cursor: &Cursor<'_>,
        layout: &Layout<'_>,
    ) -> Result<Page, Stop> {
        let mut waiting = timeout_at(self.deadline, page.waiting.lock())
            .await
            .map_err(|_| Stop::Limit(Limit::Time))?;
        if let Some(body) = waiting.take() {
            self.check_time().map_err(|_| Stop::Limit(Limit::Time))?;
            if let Ok(page) = Page::decode(&body, layout, self.zone) {
                lock(&self.spent).items += page.count as u64;
                return Ok(page);
            }
        }
        let fetched = self
            .fetch_page(
                cursor,
                layout,
                page.attributes.iter().map(String::as_str).collect(),
            )
            .await?;
        shared.keep(&mut waiting, fetched.body);
        Ok(fetched.page)
    }

    async fn fetch_page(
        &self,
        cursor: &Cursor<'_>,
        layout: &Layout<'_>,
        attributes: Vec<&str>,
    ) -> Result<Fetched, Stop> {
        let request = Request::Page(PageRequest {
            index: cursor.index,
            target: cursor.target,
            start: cursor.passed.last().cloned(),
            limit: cursor.limit,
            descending: cursor.descending,
        });
        let leads_onward = |page: &Page| match &page.rest {
            Some(rest) => from_json(rest).is_some_and(|key| !cursor.passed.contains(&key)),
            None => true,
        };
        self.fetch(
            &Fetch {
                storage: cursor.storage,
                request,
                layout,
                attributes,
                rank: cursor.rank,
            },
            leads_onward,
        )
        .await
    }

    /// The items with these keys, in no order. The keys must differ.
    pub fn items<'s>(
        &'s self,
        storage: &'s Storage,
        keys: &[Vec<KeyValue>],
        layout: &'s Layout<'s>,
    ) -> impl Stream<Item = Result<Vec<Page>, Stop>> + use<'s, 'a> {
        let batch_of =
            |keys: &[Vec<KeyValue>]| keys.iter().map(|key| request::key_of(key)).collect();
        let batches: Vec<Vec<Key>> = keys.chunks(BATCH_KEYS).map(batch_of).collect();
        stream::iter(batches)
            .map(move |keys| self.batch(storage, keys, layout))
            .buffer_unordered(BATCHES_AT_ONCE)
    }

    async fn batch(
        &self,
        storage: &Storage,
        mut keys: Vec<Key>,
        layout: &Layout<'_>,
    ) -> Result<Vec<Page>, Stop> {
        let mut pages = Vec::new();
        loop {
            let asked = keys.len();
            // A batch that serves no key at all is a failure, and is retried as one.
            let progresses = |page: &Page| {
                unprocessed_keys(page)
                    .is_some_and(|left| left.len() < asked && left.len() + page.count <= asked)
            };
            let Fetched { page, .. } = self
                .fetch(
                    &Fetch {
                        storage,
                        request: Request::Batch(keys),
                        layout,
                        attributes: layout.top_level_attributes(),
                        rank: 0,
                    },
                    progresses,
                )
                .await?;
            keys = unprocessed_keys(&page).unwrap_or_default();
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
        fetch: &Fetch<'_>,
        is_sound: impl Fn(&Page) -> bool,
    ) -> Result<Fetched, Stop> {
        let attempt = || async {
            let fetched = self.attempt(fetch).await?;
            if is_sound(&fetched.page) {
                Ok(fetched)
            } else {
                Err(Miss::Failed(Failed::unanswered(
                    "a page came twice, or made no progress",
                )))
            }
        };
        self.retry(&fetch.request.subject(&fetch.storage.table), attempt)
            .await
    }

    /// Tries until an attempt succeeds, a fault is seen to last, or the time for reading is up.
    pub(super) async fn retry<T, F>(
        &self,
        subject: &Subject<'_>,
        attempt: impl Fn() -> F,
    ) -> Result<T, Stop>
    where
        F: Future<Output = Result<T, Miss>>,
    {
        let mut last_fault = None;
        let attempts = async {
            for failures in 0..MAX_FAILURES {
                match attempt().await {
                    Ok(answer) => return Ok(answer),
                    Err(Miss::Limit(limit)) => return Err(limit),
                    Err(Miss::Unheard) => {}
                    Err(Miss::Failed(failed)) => {
                        if failed.is_throttling() {
                            self.meter.slow_down();
                        }
                        let may_pass = failed.may_pass();
                        last_fault = Some(failed.into_stop(subject));
                        if !may_pass {
                            break;
                        }
                    }
                }
                sleep(pause(failures)).await;
            }
            Err(Limit::Time)
        };
        let outcome = timeout_at(self.deadline, attempts)
            .await
            .unwrap_or(Err(Limit::Time));
        // A limit that retries ran into is the table's doing, and raising it would not help.
        outcome.map_err(|limit| last_fault.unwrap_or(Stop::Limit(limit)))
    }

    async fn attempt(&self, fetch: &Fetch<'_>) -> Result<Fetched, Miss> {
        let Fetch {
            storage,
            request,
            layout,
            attributes,
            rank,
        } = fetch;
        let worst_units = match request {
            Request::Page(_) => PAGE_UNITS,
            Request::Batch(keys) => (keys.len() as f64 * ITEM_UNITS).min(BATCH_UNITS),
        };
        let ticket = self
            .meter
            .admit(*rank, &self.lanes(fetch), worst_units)
            .await
            .map_err(Miss::Limit)?;
        self.check_time()?;
        self.dynamo.mark_used();
        let body = match answer_to(request::send(
            &self.dynamo.client,
            &storage.table,
            request,
            attributes,
        ))
        .await
        {
            Ok(body) => body,
            Err(miss) => {
                if matches!(&miss, Miss::Failed(failed) if !failed.may_be_billed()) {
                    ticket.settle(0.0);
                }
                return Err(miss);
            }
        };
        self.check_time()?;
        let page = Page::decode(&body, layout, self.zone)
            .map_err(|malformed| Miss::Failed(Failed::unanswered(&malformed.to_string())))?;
        ticket.settle(page.units);
        let mut spent = lock(&self.spent);
        spent.items += page.count as u64;
        spent.units += page.units;
        Ok(Fetched { page, body })
    }

    /// A timer fires only when the task yields, which a run of pages that have already arrived does not.
    fn check_time(&self) -> Result<(), Miss> {
        if Instant::now() < self.deadline {
            Ok(())
        } else {
            Err(Miss::Limit(Limit::Time))
        }
    }

    /// The rates that a request must keep to, besides the question's own.
    fn lanes(
        &self,
        Fetch {
            storage, request, ..
        }: &Fetch,
    ) -> Vec<Lane> {
        let hasher = foldhash::quality::FixedState::default();
        let mut lanes = Vec::new();
        if let Some(rate) = storage.read_rate {
            lanes.push(Lane {
                id: hasher.hash_one((&storage.table, rate.to_bits())),
                units_per_second: rate,
            });
        }
        // One partition serves 3,000 units a second in all, and the shop needs most of them.
        if let Request::Page(PageRequest {
            index,
            target: Target::Query(condition),
            ..
        }) = request
        {
            let id = hasher.hash_one((&storage.table, index, &condition.partition));
            lanes.push(Lane {
                id,
                units_per_second: self.meter.rate() / 3.0,
            });
        }
        lanes
    }
}

/// Waits for DynamoDB's answer, but not for ever. A question runs on one thread, so a tick that comes late means that
/// the thread was computing and could not have heard an answer. Such a tick does not count.
pub(super) async fn answer_to<T>(
    request: impl Future<Output = Result<T, Failed>>,
) -> Result<T, Miss> {
    let mut request = std::pin::pin!(request);
    let mut was_busy = false;
    let mut ticks = 0;
    while ticks < TICKS_AN_ATTEMPT {
        let due = Instant::now() + TICK;
        let outcome = timeout_at(due, &mut request).await;
        let is_late = Instant::now() > due + TICK;
        was_busy |= is_late;
        match outcome {
            Ok(Ok(answer)) => return Ok(answer),
            // The time-out on connecting runs whether or not the thread is free.
            Ok(Err(failed)) if was_busy && failed.may_be_billed() => return Err(Miss::Unheard),
            Ok(Err(failed)) => return Err(Miss::Failed(failed)),
            Err(_) => ticks += u32::from(!is_late),
        }
    }
    Err(Miss::Failed(Failed::unanswered("no answer in time")))
}

/// `None` if a batch's `UnprocessedKeys` cannot be read.
fn unprocessed_keys(page: &Page) -> Option<Vec<Key>> {
    let Some(by_table) = &page.rest else {
        return Some(Vec::new());
    };
    let keys = &by_table.as_object()?.values().next()?["Keys"];
    keys.as_array()?.iter().map(from_json).collect()
}

fn pause(failures: u32) -> Duration {
    backoff(failures, Duration::from_millis(25), Duration::from_secs(1))
}

//! Lets the calls of one turn, and their subqueries, read the same days once.
//!
//! Each says beforehand which reads it will make. A read that several expect is asked for with all their attributes,
//! and each of its pages is kept, undecoded, until the last of them has had it or the turn ends.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use indexmap::IndexSet;

use crate::budget::{Memory, Reservation, lock};
use crate::plan::Target;

/// Kept pages may take this share of a question's memory. Past it, a page is read again by whoever comes later.
const MEMORY_SHARE: usize = 4;

pub struct SharedReads {
    memory: Memory,
    /// The pages that are kept count against this too.
    allowance: Memory,
    expected: Mutex<HashMap<ReadId, Expected>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ReadId {
    pub table: String,
    pub index: Option<String>,
    pub target: Target,
}

#[derive(Default)]
struct Expected {
    readers: usize,
    attributes: IndexSet<String>,
    /// By the key that a page starts after, as JSON.
    pages: HashMap<String, Arc<tokio::sync::Mutex<Waiting>>>,
}

/// One page that several readers expect. Whoever holds its lock and finds no body fetches it.
pub struct SharedPage {
    pub attributes: Vec<String>,
    pub waiting: Arc<tokio::sync::Mutex<Waiting>>,
}

pub struct Waiting {
    /// How many have yet to take it.
    readers: usize,
    kept: Option<Kept>,
}

struct Kept {
    body: Bytes,
    _room: [Reservation; 2],
}

impl SharedReads {
    pub fn new(memory: &Memory) -> Self {
        Self {
            memory: memory.clone(),
            allowance: Memory::new(memory.limit() / MEMORY_SHARE),
            expected: Mutex::default(),
        }
    }

    pub fn expect(&self, read: ReadId, attributes: &[&str]) {
        let mut expected = lock(&self.expected);
        let expected = expected.entry(read).or_default();
        expected.readers += 1;
        expected
            .attributes
            .extend(attributes.iter().map(|name| name.to_string()));
    }

    /// Forgets the reads that only one has said it will make, once all have spoken.
    pub fn keep_only_shared(&self) {
        lock(&self.expected).retain(|_, expected| expected.readers > 1);
    }

    pub fn clear(&self) {
        *lock(&self.expected) = HashMap::new();
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.expected).is_empty()
    }

    /// `None` unless others expect this read too, and it will have all of `attributes`.
    pub(super) fn page(
        &self,
        read: &ReadId,
        start: &str,
        attributes: &[&str],
    ) -> Option<SharedPage> {
        let mut expected = lock(&self.expected);
        let expected = expected.get_mut(read).filter(|expected| {
            attributes
                .iter()
                .all(|name| expected.attributes.contains(*name))
        })?;
        let readers = expected.readers;
        let waiting = expected.pages.entry(start.into()).or_insert_with(|| {
            Arc::new(
                Waiting {
                    readers,
                    kept: None,
                }
                .into(),
            )
        });
        Some(SharedPage {
            waiting: waiting.clone(),
            attributes: expected.attributes.iter().cloned().collect(),
        })
    }

    /// Keeps a page that was just fetched for the other readers, if there is room.
    pub(super) fn keep(&self, waiting: &mut Waiting, body: Bytes) {
        waiting.readers = waiting.readers.saturating_sub(1);
        let mut room = [self.memory.reservation(), self.allowance.reservation()];
        let fits = room.iter_mut().all(|room| room.grow(body.len()).is_ok());
        if fits && waiting.readers > 0 && !self.memory.is_half_full() {
            waiting.kept = Some(Kept { body, _room: room });
        }
    }
}

impl Waiting {
    /// The page, if another reader has fetched it.
    pub(super) fn take(&mut self) -> Option<Bytes> {
        let body = self.kept.as_ref()?.body.clone();
        self.readers -= 1;
        if self.readers == 0 {
            self.kept = None;
        }
        Some(body)
    }
}

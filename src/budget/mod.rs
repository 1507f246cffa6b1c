//! What one question may spend: the limits, its time, its memory, and the meter that all its reads share.

mod memory;
mod meter;
mod stopwatch;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

pub(crate) use memory::{Memory, Reservation};
pub use meter::{Lane, Meter, PAGE_UNITS, Spent, Ticket};
pub(crate) use stopwatch::Stopwatch;

/// Kept back for sending the reply.
const MAX_MARGIN: Duration = Duration::from_millis(500);
/// Kept back for Claude's closing turn.
const MAX_CLOSING: Duration = Duration::from_secs(10);
/// The template's size, which also holds outside Lambda.
pub(crate) const DEFAULT_FUNCTION_MEGABYTES: f64 = 512.0;
/// The rest of a function's memory is for the program itself, and for what its allocator holds but does not use.
const QUESTION_SHARE_OF_MEMORY: f64 = 0.55;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub timeout: Duration,
    pub gateway: Duration,
    pub turns: u32,
    pub tokens: u64,
    pub read_units: f64,
    pub read_units_per_second: f64,
    pub memory_bytes: usize,
    /// Of the copies, in Athena.
    pub scanned_bytes: u64,
    /// A call that the live table could answer in this time does not go to the copy.
    pub live_time: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(120),
            gateway: Duration::from_secs(29),
            turns: 6,
            tokens: 100_000,
            read_units: 50_000.0,
            read_units_per_second: 3000.0,
            memory_bytes: question_bytes(DEFAULT_FUNCTION_MEGABYTES),
            scanned_bytes: 10_000_000_000,
            live_time: Duration::from_secs(2),
        }
    }
}

/// The budget of a question that has this much of a function's memory to itself.
pub(crate) fn question_bytes(megabytes: f64) -> usize {
    (megabytes * QUESTION_SHARE_OF_MEMORY * 1024.0 * 1024.0) as usize
}

/// A limit that ended some work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    /// The time for reading, or for the whole question.
    Time,
    /// The number of model calls.
    Turns,
    /// The question's tokens.
    Tokens,
    /// The question's read units.
    ReadUnits,
}

/// What computing ran out of.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Exhausted {
    /// The question's budget in bytes.
    #[error("memory ran out")]
    Memory,
    /// The time for computing.
    #[error("time ran out")]
    Time,
}

/// The memory and the time within which a question's figures are worked out.
#[derive(Debug)]
pub(crate) struct Workspace {
    pub memory: Memory,
    pub stopwatch: Stopwatch,
}

/// The moments by which each part of a question ends.
#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    /// Reading stops here.
    pub reads: Instant,
    /// Computing stops here. It is later than `reads`, so that a read that was cut still gives its figures.
    pub computing: Instant,
    /// The reply leaves here at the latest.
    pub reply: Instant,
}

impl Deadline {
    /// For a question that must be answered within `available`.
    pub(crate) fn within(available: Duration) -> Self {
        let reply = Instant::now() + available - (available / 10).min(MAX_MARGIN);
        Self::keeping(reply, (available / 3).min(MAX_CLOSING))
    }

    /// For a lone tool call, which has no closing turn but still has its result to work out.
    pub(crate) fn without_closing_turn(self) -> Self {
        Self::keeping(self.reply, (self.reply - self.reads) / 3)
    }

    fn keeping(reply: Instant, after_reads: Duration) -> Self {
        let reads = reply - after_reads;
        Self {
            reads,
            computing: reads + after_reads / 3,
            reply,
        }
    }
}

/// The pause before a retry: `first`, doubling up to `longest`, less a random share so that callers spread out.
pub(crate) fn backoff(failures: u32, first: Duration, longest: Duration) -> Duration {
    let full = first.saturating_mul(1 << failures.min(16)).min(longest);
    full.mul_f64(0.5 + fastrand::f64() / 2.0)
}

/// A panic fails one request, so a lock that it held must still serve the rest.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

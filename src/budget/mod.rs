//! What one question may spend: the limits, its time, and the meter that all its reads share.

mod meter;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

pub use meter::{Lane, Meter, PAGE_UNITS, Spent};

/// Kept back for sending the reply.
const MAX_MARGIN: Duration = Duration::from_millis(500);
/// Kept back for Claude's closing turn.
const MAX_CLOSING: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub timeout: Duration,
    pub gateway: Duration,
    pub turns: u32,
    pub tokens: u64,
    pub read_units: f64,
    pub read_units_per_second: f64,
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
        }
    }
}

/// A limit that ended some work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    Time,
    Turns,
    Tokens,
    ReadUnits,
}

impl Limit {
    /// The `reason` of a result or a reply.
    pub fn code(self) -> &'static str {
        match self {
            Self::Time => "deadline",
            Self::Turns => "max_turns",
            Self::Tokens => "max_tokens",
            Self::ReadUnits => "max_read_units",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    /// Reading stops here.
    pub reads: Instant,
    /// The reply leaves here at the latest.
    pub reply: Instant,
}

impl Deadline {
    /// For a question that must be answered within `available`.
    pub fn within(available: Duration) -> Self {
        let reply = Instant::now() + available - (available / 10).min(MAX_MARGIN);
        Self {
            reads: reply - (available / 3).min(MAX_CLOSING),
            reply,
        }
    }

    /// For a lone tool call, which has no closing turn but still has its result to work out.
    pub fn without_closing_turn(self) -> Self {
        Self {
            reads: self.reads + (self.reply - self.reads) * 2 / 3,
            ..self
        }
    }
}

/// The pause before a retry: `first`, doubling up to `longest`, less a random share so that callers spread out.
pub fn backoff(failures: u32, first: Duration, longest: Duration) -> Duration {
    first
        .saturating_mul(1 << failures.min(16))
        .min(longest)
        .mul_f64(0.5 + fastrand::f64() / 2.0)
}

/// A panic fails one request, so a lock that it held must still serve the rest.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

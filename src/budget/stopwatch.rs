//! Stops long computing at a deadline. A timer cannot, since it fires only when the task waits.

use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::time::Instant;

use super::Exhausted;

/// The clock is read once in this many steps, which is well under a millisecond of work.
const STEPS_BETWEEN_LOOKS: usize = 4096;

#[derive(Debug)]
pub struct Stopwatch {
    deadline: Instant,
    /// Atomic only so that a question can move between threads. One task counts, so a load and a store will do.
    steps: AtomicUsize,
}

impl Stopwatch {
    pub fn new(deadline: Instant) -> Self {
        Self {
            deadline,
            steps: AtomicUsize::new(0),
        }
    }

    pub fn deadline(&self) -> Instant {
        self.deadline
    }

    /// Counts work that is about to be done. A step is about one operator, or one byte of text.
    #[inline]
    pub fn spend(&self, steps: usize) -> Result<(), Exhausted> {
        let total = self.steps.load(Ordering::Relaxed) + steps;
        if total < STEPS_BETWEEN_LOOKS {
            self.steps.store(total, Ordering::Relaxed);
            return Ok(());
        }
        self.steps.store(0, Ordering::Relaxed);
        self.check()
    }

    pub fn check(&self) -> Result<(), Exhausted> {
        if Instant::now() < self.deadline {
            Ok(())
        } else {
            Err(Exhausted::Time)
        }
    }
}

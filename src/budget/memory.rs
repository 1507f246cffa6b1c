//! One question's memory, in bytes. All that grows with the data reserves its room here.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Exhausted;

#[derive(Clone, Debug)]
pub struct Memory {
    limit: usize,
    used: Arc<AtomicUsize>,
}

/// Room that one structure holds. It is given back when the structure is dropped.
#[derive(Debug)]
pub struct Reservation {
    memory: Memory,
    bytes: usize,
}

impl Memory {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            used: Arc::default(),
        }
    }

    pub fn reservation(&self) -> Reservation {
        Reservation {
            memory: self.clone(),
            bytes: 0,
        }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    /// Past this, pages are fetched one at a time, which leaves the rest of the room for figures.
    pub fn is_half_full(&self) -> bool {
        self.used.load(Ordering::Relaxed) >= self.limit / 2
    }
}

impl Reservation {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The bytes are counted even if they do not fit, since their owner may hold them already.
    #[inline]
    pub fn grow(&mut self, bytes: usize) -> Result<(), Exhausted> {
        self.bytes += bytes;
        let before = self.memory.used.fetch_add(bytes, Ordering::Relaxed);
        if before + bytes > self.memory.limit {
            Err(Exhausted::Memory)
        } else {
            Ok(())
        }
    }

    pub fn shrink(&mut self, bytes: usize) {
        let bytes = bytes.min(self.bytes);
        self.bytes -= bytes;
        self.memory.used.fetch_sub(bytes, Ordering::Relaxed);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink(self.bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reservations_share_one_limit_until_they_are_dropped() {
        let memory = Memory::new(100);
        let mut first = memory.reservation();
        assert_eq!(first.grow(60), Ok(()));
        assert_eq!(memory.reservation().grow(41), Err(Exhausted::Memory));
        drop(first);
        assert_eq!(memory.reservation().grow(100), Ok(()));
    }
}

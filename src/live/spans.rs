//! Keeps the figures of unfinished days apart from the total, so that a read which is cut leaves exact figures for
//! whole days.
//!
//! The days are cut into spans wherever any read starts or ends. All days of a span wait for the same reads, so they
//! become whole at the same moment, and only then do their figures join the total.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::budget::lock;
use crate::failure::Failure;
use crate::partial::Partial;
use crate::plan::Read;
use crate::value::{Day, DayRange, Days, FIRST_DAY, LAST_DAY};

pub struct Spans<'q> {
    /// Each span's first day, and then the day after the last.
    starts: Vec<Day>,
    /// How many reads each span has in all.
    reads: Vec<usize>,
    unfinished: Mutex<Vec<Unfinished<'q>>>,
    /// The figures of exactly those spans that wait for no read.
    total: Mutex<Partial<'q>>,
}

struct Unfinished<'q> {
    reads_left: usize,
    so_far: Option<Box<Partial<'q>>>,
}

impl<'q> Spans<'q> {
    pub fn new(reads: &[Read], empty: Partial<'q>) -> Self {
        let ends = reads
            .iter()
            .flat_map(|read| [read.days.first, read.days.last + 1]);
        let mut starts: Vec<Day> = ends.chain([FIRST_DAY, LAST_DAY + 1]).collect();
        starts.sort_unstable();
        starts.dedup();

        let mut counts = vec![0; starts.len() - 1];
        for span in reads.iter().flat_map(|read| spans_of(&starts, read)) {
            counts[span] += 1;
        }
        let unfinished = counts
            .iter()
            .map(|&reads_left| Unfinished {
                reads_left,
                so_far: None,
            })
            .collect();
        Self {
            starts,
            reads: counts,
            unfinished: Mutex::new(unfinished),
            total: Mutex::new(empty),
        }
    }

    /// The first day of each span that a read adds to.
    pub fn starts_within(&self, read: &Read) -> &[Day] {
        &self.starts[spans_of(&self.starts, read)]
    }

    /// Whether a read is one span, and that span's only read.
    pub fn is_alone(&self, read: &Read) -> bool {
        self.reads[spans_of(&self.starts, read)] == [1]
    }

    pub fn total(&self) -> MutexGuard<'_, Partial<'q>> {
        lock(&self.total)
    }

    /// Takes the figures of a read that has ended, one for each of its spans.
    pub fn finish(&self, read: &Read, partials: Vec<Partial<'q>>) -> Result<(), Failure> {
        let mut unfinished = lock(&self.unfinished);
        for (span, partial) in spans_of(&self.starts, read).zip(partials) {
            let span = &mut unfinished[span];
            let figures = match span.so_far.take() {
                Some(mut so_far) => {
                    so_far.merge(partial)?;
                    so_far
                }
                None => Box::new(partial),
            };
            span.reads_left -= 1;
            if span.reads_left == 0 {
                self.total().merge(*figures)?;
            } else {
                span.so_far = Some(figures);
            }
        }
        Ok(())
    }

    /// The days whose rows are all in the total. A day with no read is among them: the plan showed that it has none.
    pub fn whole_days(&self) -> Days {
        let unfinished = lock(&self.unfinished);
        let whole = (0..unfinished.len()).filter(|span| unfinished[*span].reads_left == 0);
        whole
            .map(|span| DayRange::new(self.starts[span], self.starts[span + 1] - 1))
            .collect()
    }

    pub fn into_total(self) -> Partial<'q> {
        self.total
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

fn spans_of(starts: &[Day], read: &Read) -> Range<usize> {
    let first = starts.partition_point(|start| *start < read.days.first);
    first..starts.partition_point(|start| *start <= read.days.last)
}

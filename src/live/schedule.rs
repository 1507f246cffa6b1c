//! Runs a plan's reads side by side, and says which days they covered.

use std::ops::Range;

use futures::{StreamExt, stream};

use super::prepared::Prepared;
use super::read::{self, Ending};
use super::sieve::Sieve;
use super::spans::Spans;
use super::witness::Seen;
use super::{Break, LiveTables};
use crate::coverage::Coverage;
use crate::dynamo::Stop;
use crate::failure::Failure;
use crate::partial::{Figures, Partial};
use crate::value::{Days, day_of};

const READS_AT_ONCE: usize = 64;
/// A list in the order of its days starts with this many reads, and each wave takes it this many times as far.
const FIRST_WAVE: usize = 2;
const WAVE_GROWTH: usize = 4;

pub struct Gathered<'q> {
    pub partial: Partial<'q>,
    /// The days are in it, and what stopped any read. The reach is still to be proved.
    pub coverage: Coverage,
    pub seen: Seen,
}

struct Schedule<'s, 'q> {
    sieve: &'s Sieve<'s, 'q>,
    spans: &'s Spans<'q>,
    coverage: Coverage,
    /// Why some read did not end, if one did not.
    stop: Option<Stop>,
    /// The same fault has come twice. What fails so, such as a missing right, is not tried on thousands more.
    is_hopeless: bool,
    /// Rows that could not be in the list were left unread.
    stopped_early: bool,
}

pub async fn gather<'q>(
    tables: &LiveTables<'_>,
    prepared: &Prepared<'q>,
) -> Result<Gathered<'q>, Failure> {
    let sieve = Sieve::new(tables, prepared);
    let spans = Spans::new(&prepared.plan.reads, sieve.empty_partial());
    let mut schedule = Schedule {
        sieve: &sieve,
        spans: &spans,
        coverage: prepared.empty_coverage(),
        stop: None,
        is_hopeless: false,
        stopped_early: false,
    };
    schedule.run_all().await?;

    let Schedule {
        mut coverage,
        stop,
        stopped_early,
        ..
    } = schedule;
    match stop {
        // Every read has ended, or was left out since it could not change the list.
        None => coverage.add_days(&Days::all()),
        Some(stop) => {
            coverage.add_days(&spans.whole_days());
            // A read that stopped early is whole only beside all the others.
            if stopped_early || coverage.only_days().is_some_and(Days::is_empty) {
                return Err(Failure::stopped(
                    stop.into(),
                    "No day was read whole, so there are no figures.",
                ));
            }
            coverage.blame(stop.into());
        }
    }
    let mut partial = spans.into_total();
    if let Figures::Rows(rows) = &mut partial.figures
        && stopped_early
    {
        rows.set_count(None);
    }
    Ok(Gathered {
        partial,
        coverage,
        seen: sieve.witness.into_seen(),
    })
}

impl Schedule<'_, '_> {
    async fn run_all(&mut self) -> Result<(), Failure> {
        let plan = &self.sieve.prepared.plan;
        let count = plan.reads.len();
        let is_in_day_order = plan
            .order
            .zip(plan.axis.as_ref())
            .is_some_and(|(order, axis)| axis.calendar.has(order.column));
        if !is_in_day_order {
            return self.run(0..count).await;
        }
        let mut wave = 0..count.min(FIRST_WAVE + usize::from(plan.ends_today()));
        while !wave.is_empty() && !self.is_hopeless {
            if self.stop.is_none() && self.is_past_cutoff(wave.start) {
                self.stopped_early = true;
                break;
            }
            self.run(wave.clone()).await?;
            wave = wave.end..count.min(wave.end * WAVE_GROWTH);
        }
        Ok(())
    }

    /// Runs these of the plan's reads.
    async fn run(&mut self, reads: Range<usize>) -> Result<(), Failure> {
        let Self { sieve, spans, .. } = *self;
        let running = stream::iter(reads).map(|number| read::run(sieve, spans, number));
        let mut endings = running.buffer_unordered(READS_AT_ONCE);
        while !self.is_hopeless
            && let Some(ending) = endings.next().await
        {
            match ending {
                Ok(Ending {
                    unreadable,
                    stopped_early,
                }) => {
                    unreadable.add_to(&mut self.coverage, sieve.prepared.query.dataset());
                    self.stopped_early |= stopped_early;
                }
                Err(Break::Stopped(stop)) => self.note(stop),
                Err(Break::Fatal(failure)) => return Err(failure),
            }
        }
        Ok(())
    }

    /// A fault is reported rather than a limit, since the retries of a fault are what use a budget up.
    fn note(&mut self, stop: Stop) {
        match (&self.stop, &stop) {
            (None | Some(Stop::Limit(_)), _) => self.stop = Some(stop),
            (Some(Stop::Fault { message: first, .. }), Stop::Fault { message, .. }) => {
                self.is_hopeless = first == message
            }
            (Some(Stop::Fault { .. }), Stop::Limit(_)) => {}
        }
    }

    /// Whether the list is full of rows that sort before all days of this read, and so of the reads after it.
    fn is_past_cutoff(&self, read: usize) -> bool {
        let Prepared { plan, query, .. } = self.sieve.prepared;
        let cutoff = self
            .spans
            .total()
            .cutoff()
            .and_then(|value| value.wall(query.zone()));
        let (Some(cutoff), Some(order)) = (cutoff, plan.order) else {
            return false;
        };
        let days = plan.reads[read].days;
        if order.descending {
            days.last < day_of(cutoff.date())
        } else {
            days.first > day_of(cutoff.date())
        }
    }
}

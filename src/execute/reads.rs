//! Runs a plan's reads side by side, and counts a day only once every read that can hold it has ended.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use futures::{StreamExt, stream};

use super::pages::{Harvest, Pipeline};
use super::{Account, Context, Failure, Gap, Prepared, Sink, probe};
use crate::budget::lock;
use crate::dynamo::Stop;
use crate::plan::Read;
use crate::value::{Day, Days, day_of};

const READS_AT_ONCE: usize = 64;

pub struct Gathered<S> {
    pub sink: S,
    pub account: Account,
    /// Rows that could not be in the list were left unread, so their number is unknown.
    pub stopped_early: bool,
}

/// The days between the places where any read starts or ends. All days of a part are whole at the same moment.
struct Parts<S> {
    /// Each part's first day, and then the day after the last.
    starts: Vec<Day>,
    /// How many reads each still waits for, and what it has so far.
    open: Vec<(usize, Option<S>)>,
}

impl<S: Sink> Parts<S> {
    fn new(reads: &[Read]) -> Self {
        let mut starts: Vec<_> = reads
            .iter()
            .flat_map(|read| [read.days.0, read.days.1 + 1])
            .collect();
        starts.sort_unstable();
        starts.dedup();
        let mut open: Vec<_> = starts.iter().skip(1).map(|_| (0, None)).collect();
        reads
            .iter()
            .flat_map(|read| parts_of(&starts, read))
            .for_each(|part| open[part].0 += 1);
        Self { starts, open }
    }

    fn add(&mut self, read: &Read, sinks: Vec<S>, whole: &mut S) -> Result<(), Failure> {
        for (part, mut sink) in parts_of(&self.starts, read).zip(sinks) {
            let (waiting, so_far) = &mut self.open[part];
            if let Some(earlier) = so_far.take() {
                let newer = std::mem::replace(&mut sink, earlier);
                sink.merge(newer)?;
            }
            *waiting -= 1;
            if *waiting == 0 {
                whole.merge(sink)?
            } else {
                *so_far = Some(sink)
            }
        }
        Ok(())
    }

    fn covered(&self) -> Days {
        let runs = self
            .starts
            .windows(2)
            .zip(&self.open)
            .filter(|(_, (waiting, _))| *waiting == 0);
        runs.map(|(ends, _)| (ends[0], ends[1] - 1)).collect()
    }
}

fn parts_of(starts: &[Day], read: &Read) -> Range<usize> {
    starts.partition_point(|start| *start < read.days.0)
        ..starts.partition_point(|start| *start <= read.days.1)
}

/// `limit` is how many rows a list shows.
pub async fn gather<S: Sink>(
    prepared: &Prepared<'_>,
    context: &Context<'_>,
    limit: usize,
    new_sink: impl Fn() -> S + Sync,
) -> Result<Gathered<S>, Failure> {
    let (plan, dataset) = (&prepared.plan, prepared.query.dataset);
    let (pipeline, mut parts) = (
        Pipeline::new(prepared, context, limit),
        Parts::new(&plan.reads),
    );
    let (whole, mut account, mut stopped_early) = (
        Mutex::new(new_sink()),
        prepared.account(context.catalog),
        false,
    );
    let (starts, readers, mut stop) = (
        parts.starts.clone(),
        Vec::from_iter(parts.open.iter().map(|part| part.0)),
        None,
    );
    let harvest = async |rank: usize| {
        let (read, parts) = (&plan.reads[rank], parts_of(&starts, &plan.reads[rank]));
        let (sinks, whole) = (
            parts.clone().map(|_| new_sink()).collect(),
            (readers[parts.clone()] == [1]).then_some(&whole),
        );
        (
            rank,
            pipeline
                .harvest(rank, read, &starts[parts], sinks, whole)
                .await,
        )
    };
    // A list in the order of its days reads them in growing waves, and stops once the rest cannot matter.
    let in_day_order = plan
        .order
        .zip(plan.axis.as_ref())
        .filter(|(order, axis)| axis.calendar.has(order.column));
    let mut wave = 0..if in_day_order.is_some() {
        plan.reads.len().min(2)
    } else {
        plan.reads.len()
    };
    'waves: while !wave.is_empty() {
        let mut harvests = stream::iter(wave.clone())
            .map(&harvest)
            .buffer_unordered(READS_AT_ONCE);
        while let Some((rank, outcome)) = harvests.next().await {
            match outcome {
                Ok(Harvest {
                    sinks,
                    skipped,
                    stopped_early: is_cut,
                }) => {
                    parts.add(&plan.reads[rank], sinks, &mut lock(&whole))?;
                    let names = dataset
                        .columns
                        .iter()
                        .map(|column| column.name.as_str())
                        .chain(["lines"]);
                    names
                        .zip(skipped)
                        .for_each(|(name, count)| account.skip(name, count));
                    stopped_early |= is_cut;
                }
                // What fails for one partition, such as a missing right, is not tried on thousands more.
                Err(Failure::Stopped(Stop::Fault { message, .. }, _)) if matches!(&stop, Some(Stop::Fault { message: first, .. }) if *first == message) =>
                {
                    break 'waves;
                }
                Err(Failure::Stopped(new, _)) if matches!(stop, None | Some(Stop::Limit(_))) => {
                    stop = Some(new)
                }
                Err(Failure::Stopped(..)) => {}
                Err(failure) => return Err(failure),
            }
        }
        wave = wave.end..plan.reads.len().min(wave.end * 4);
        let cutoff = lock(&whole)
            .cutoff()
            .and_then(|value| value.wall(&context.catalog.zone))
            .map(|wall| day_of(wall.date()));
        if let (Some((order, _)), Some(next), Some(cutoff), None) =
            (in_day_order, plan.reads.get(wave.start), cutoff, &stop)
            && (if order.descending {
                next.days.1 < cutoff
            } else {
                next.days.0 > cutoff
            })
        {
            stopped_early = true;
            break;
        }
    }
    let doubtful = pipeline.doubtful_attributes();
    if let Some(index) = plan
        .index
        .and_then(|index| index.name.as_deref())
        .filter(|_| !plan.fetches_items && !doubtful.is_empty())
    {
        context
            .reader
            .require_projected(&dataset.table, index, &doubtful)
            .await?;
    }
    account.gap = match stop {
        None => probe::stale_list(prepared, context, &mut account)
            .await
            .map(Gap::StaleList),
        Some(stop) => {
            let covered = plan
                .axis
                .as_ref()
                .map(|axis| axis.days.and(&parts.covered()))
                .unwrap_or_default();
            if covered.is_empty() || stopped_early {
                return Err(Failure::Stopped(
                    stop,
                    "No day was read whole, so there are no figures.".into(),
                ));
            }
            Some(Gap::Days { stop, covered })
        }
    };
    Ok(Gathered {
        sink: whole.into_inner().unwrap_or_else(PoisonError::into_inner),
        account,
        stopped_early,
    })
}

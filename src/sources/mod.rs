//! The live table and its copy as one [`Source`]. The [`route`] says which days come from which.

mod route;

use futures::future::{BoxFuture, join};
use jiff::Timestamp;
use tokio::time::{Instant, timeout_at};

use crate::budget::{Limit, Limits, Meter};
use crate::copy::{Copied, Copies, CopyRead, CopyReader, Fault, ScanMeter, Trouble};
use crate::coverage::{Coverage, Reason, Shortfall};
use crate::failure::Failure;
use crate::live::{LiveTables, Prepared};
use crate::partial::Partial;
use crate::query::{Lookup, Query, Watch};
use crate::source::{CopyReport, DatesRead, Literals, ReadReport, Reading, Source};
use crate::value::{Days, Value};
use route::{Allowance, Route};

/// The sources, as one call reads them.
pub struct Sources<'a> {
    pub live: LiveTables<'a>,
    /// `None` where no table has a copy.
    pub copies: Option<&'a Copies>,
    pub scans: &'a ScanMeter,
    pub meter: &'a Meter,
    pub limits: &'a Limits,
}

/// The figures of the copy's days, and the values that were skipped in them.
type CopyPart<'q> = (Partial<'q>, Coverage);

impl Sources<'_> {
    /// A query whose subqueries lack the rows since a watermark must lack the same of its own. Otherwise each new order
    /// would seem to have no lines, so a result whose rows end at different moments is partial.
    async fn read_in_step<'q>(
        &self,
        query: &'q Query<'q>,
        inner_ends: Vec<Timestamp>,
    ) -> Result<Reading<'q>, Failure> {
        let mut reading = self.read_query(query, !inner_ends.is_empty()).await?;
        let own_end = reading.report.copy.as_ref().map(|copy| copy.as_of);
        if inner_ends.iter().any(|end| Some(*end) != own_end) {
            reading.coverage.mark_stale();
        }
        Ok(reading)
    }

    async fn read_query<'q>(
        &self,
        query: &'q Query<'q>,
        must_lack_new_rows: bool,
    ) -> Result<Reading<'q>, Failure> {
        let catalog = query.access().catalog;
        let Some(copies) = self.copies.filter(|_| catalog.is_copied(query.dataset())) else {
            return self.live.read_query(query).await;
        };
        let copied = copies.published(catalog).await;
        let route = match must_lack_new_rows {
            true => Route::all_from_copy(query, &copied),
            false => Route::of(query, &copied, &self.allowance()),
        };
        let fault = match route {
            None => copied.fault.clone(),
            Some(route) => match Box::pin(self.read_both(query, route, copies, &copied)).await {
                Ok(outcome) => return outcome,
                Err(fault) => Some(fault),
            },
        };
        let outcome = self.live.read_query(query).await;
        match fault {
            Some(fault) => in_place_of_copy(outcome, fault),
            None => outcome,
        }
    }

    /// The live days may take all the time for reading, and a result that Athena has ready must not be lost for that.
    fn end_of_gathering(&self) -> Instant {
        let end_of_reads = self.live.reader.deadline();
        end_of_reads + (self.live.workspace.stopwatch.deadline() - end_of_reads) / 2
    }

    fn allowance(&self) -> Allowance<'_> {
        Allowance {
            limits: self.limits,
            units_used: self.meter.used(),
        }
    }

    /// It gives a fault where the copy failed, and the live table should be tried for all the days.
    async fn read_both<'q>(
        &self,
        query: &'q Query<'q>,
        Route { whole, mut cut }: Route<'q>,
        copies: &Copies,
        copied: &Copied,
    ) -> Result<Result<Reading<'q>, Failure>, Fault> {
        let days = cut.as_ref().and_then(|cut| cut.condition(query.dataset()));
        let read = CopyRead::new(copied, query, days.as_ref())?;
        let reader = CopyReader {
            copies,
            copied,
            meter: self.scans,
            live: &self.live,
        };
        let deadline = self.live.reader.deadline();

        // The live days usually hold every text that the call names, and then the copy need not be searched for them.
        let live_plan = cut.as_mut().and_then(|cut| cut.live.take());
        let live_and_watches = async {
            let mut live = match live_plan {
                Some(prepared) => Some(self.live.read_prepared(prepared).await),
                None => None,
            };
            let mut watches = match &mut live {
                Some(Ok(live)) => std::mem::take(&mut live.literals.watches),
                _ => query.watches(),
            };
            let settled =
                timeout_at(deadline, reader.settle(query, days.as_ref(), &mut watches)).await;
            (live, watches, settled)
        };
        let ((live, watches, settled), ran) =
            join(live_and_watches, timeout_at(deadline, read.run(&reader))).await;

        let live_figures = live
            .as_ref()
            .and_then(|live| live.as_ref().ok())
            .map(|live| &live.partial);
        let gathered = async {
            let urls = ran??;
            settled??;
            timeout_at(
                self.end_of_gathering(),
                read.gather(&reader, &urls, live_figures),
            )
            .await?
        };
        let copy_part = match gathered.await {
            Ok(part) => Ok(part),
            Err(Trouble::Fault(fault)) => {
                copies.forget().await;
                return Err(fault);
            }
            Err(Trouble::Late) => Err(Reason::Limit(Limit::Time).into()),
            Err(Trouble::OverBudget) => Err(Shortfall::new(
                Reason::ScanBudget,
                "The question has scanned as much of the copy as it may; further calls will read only recent days.",
            )),
            Err(Trouble::Fatal(Failure::Stopped { shortfall, .. })) => Err(shortfall),
            Err(Trouble::Fatal(failure)) => return Ok(Err(failure)),
        };

        let mut sides = Sides::of(query, cut.as_ref());
        let mut report = report_of(query, whole.as_ref(), live.as_ref());
        if copy_part.is_ok() {
            let as_of = read.as_of();
            let days = sides.copy_days.clone();
            let access = query.access();
            let lacks_new_rows = cut.is_none()
                && days
                    .hull()
                    .is_some_and(|hull| hull.last >= access.catalog.day_at(as_of));
            report.copy = Some(CopyReport {
                as_of,
                days,
                lacks_new_rows,
            });
            let is_out_of_step = lacks_new_rows && read.watermarks().any(|other| other != as_of);
            if is_out_of_step || access.catalog.copy.is_stale(as_of, access.now) {
                sides.coverage.mark_stale();
            }
        }
        Ok(sides.join(copy_part, live, watches, report))
    }

    /// What `dynask tool --explain` prints for a query that the copy would answer.
    #[cfg(feature = "cli")]
    pub async fn explain(&self, query: &Query<'_>) -> Option<String> {
        let copied = self.copies?.published(query.access().catalog).await;
        let Route { cut, .. } = Route::of(query, &copied, &self.allowance())?;
        let days = cut.as_ref().and_then(|cut| cut.condition(query.dataset()));
        let read = CopyRead::new(&copied, query, days.as_ref()).ok()?;
        let live = cut.and_then(|cut| cut.live).map(|live| format!("\n{live}"));
        Some(format!(
            "copy        as of {}\n{read}{}",
            read.as_of(),
            live.unwrap_or_default()
        ))
    }
}

/// Which days each source owes.
struct Sides {
    coverage: Coverage,
    copy_days: Days,
    live_days: Days,
}

impl Sides {
    fn of(query: &Query, cut: Option<&route::Cut>) -> Self {
        let Some(cut) = cut else {
            let dataset = query.dataset();
            let days = dataset
                .date_field
                .map(|own| query.lenient_facts().days(dataset.calendar(own)));
            return Self {
                coverage: Coverage::undated(),
                copy_days: days.unwrap_or_else(Days::all),
                live_days: Days::default(),
            };
        };
        let mut coverage = Coverage::by_day(cut.calendar, cut.needed.clone());
        if let Some(flaw) = &cut.unread_rows {
            coverage.add_flaw(flaw.clone());
        }
        Self {
            coverage,
            copy_days: cut.copy_days.clone(),
            live_days: cut.live_days.clone(),
        }
    }

    /// Either side may have been stopped, and the other's days then stand.
    fn join<'q>(
        self,
        copy: Result<CopyPart<'q>, Shortfall>,
        live: Option<Result<Reading<'q>, Failure>>,
        watches: Vec<Watch>,
        report: ReadReport,
    ) -> Result<Reading<'q>, Failure> {
        let mut coverage = self.coverage;
        let mut literals = Literals {
            watches,
            keys: Vec::new(),
        };
        let mut partial = None;
        match copy {
            Ok((figures, mut skipped)) => {
                // The copy holds every row, whatever its keys.
                skipped.add_days(&Days::all());
                skipped.prove_reach();
                let days = if coverage.is_by_day() {
                    self.copy_days
                } else {
                    Days::all()
                };
                coverage.add_part(skipped, &days);
                partial = Some(figures);
            }
            Err(shortfall) => {
                // What the copy holds is unknown, so no literal can be said to match nothing.
                literals.watches.clear();
                coverage.blame(shortfall);
            }
        }
        match live {
            None => {}
            Some(Ok(live)) => {
                coverage.add_part(live.coverage, &self.live_days);
                literals.keys = live.literals.keys;
                match &mut partial {
                    Some(figures) => figures.merge(live.partial)?,
                    None => partial = Some(live.partial),
                }
            }
            Some(Err(Failure::Stopped { shortfall, .. })) => coverage.blame(shortfall),
            Some(Err(failure)) => return Err(failure),
        }
        let Some(partial) = partial else {
            let shortfall = coverage.missing_rows().unwrap_or(Reason::Incomplete.into());
            return Err(Failure::stopped(
                shortfall,
                "No day was read whole, so there are no figures.",
            ));
        };
        Ok(Reading {
            partial,
            coverage,
            literals,
            report,
        })
    }
}

/// It names the index that gave the live days, and all the days that were asked for.
fn report_of(
    query: &Query,
    whole: Option<&Prepared>,
    live: Option<&Result<Reading, Failure>>,
) -> ReadReport {
    let of_live = match live {
        Some(Ok(live)) => live.report.clone(),
        _ => ReadReport {
            index: "copy".into(),
            ..ReadReport::default()
        },
    };
    ReadReport {
        dates: whole.map_or_else(
            || DatesRead::asked_by(query, &query.facts()),
            Prepared::dates_read,
        ),
        ..of_live
    }
}

/// The live table's outcome, with the copy's fault where the log will find it.
fn in_place_of_copy(
    outcome: Result<Reading<'_>, Failure>,
    Fault(detail): Fault,
) -> Result<Reading<'_>, Failure> {
    match outcome {
        Ok(mut reading) => {
            reading.report.copy_fault = Some(detail);
            Ok(reading)
        }
        Err(Failure::Stopped {
            mut shortfall,
            advice,
        }) => {
            shortfall.detail.get_or_insert(detail);
            Err(Failure::Stopped { shortfall, advice })
        }
        Err(Failure::Unbounded(problem)) => {
            let shortfall = Shortfall {
                detail: Some(detail),
                ..Shortfall::new(Reason::TableFault, "The table's copy could not be read.")
            };
            Err(Failure::stopped(shortfall, problem))
        }
        Err(failure) => Err(failure),
    }
}

impl Source for Sources<'_> {
    fn read<'a>(
        &'a self,
        query: &'a Query<'a>,
        inner: &[(String, ReadReport)],
    ) -> BoxFuture<'a, Result<Reading<'a>, Failure>> {
        let reports = inner.iter().flat_map(|(_, report)| report.with_all_inner());
        let copies = reports.filter_map(|report| report.copy.as_ref());
        let inner_ends = copies
            .filter(|copy| copy.lacks_new_rows)
            .map(|copy| copy.as_of);
        Box::pin(self.read_in_step(query, inner_ends.collect()))
    }

    fn look_up<'a>(
        &'a self,
        lookup: &'a Lookup<'a>,
        cells: Vec<&'a mut Value>,
    ) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(self.live.look_up(lookup, cells))
    }

    fn needs_keys<'a>(&'a self, query: &'a Query<'a>, keys: &'a Query<'a>) -> BoxFuture<'a, bool> {
        Box::pin(async {
            let Some(copies) = self.copies else {
                return true;
            };
            let catalog = query.access().catalog;
            let copied = copies.published(catalog).await;
            copied.of(catalog, query.dataset()).is_none()
                || Route::of(keys, &copied, &self.allowance()).is_none()
        })
    }
}

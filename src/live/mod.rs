//! Reads a query from the live table. Pages stream through the filter into partial figures, and are never collected.
//!
//! A query is first [`Prepared`]: planned, with the attributes to ask for. [`schedule`] runs the plan's reads,
//! [`read`] pages through one of them, [`sieve`] turns a page into rows, and [`spans`] keeps count of which days are
//! whole. What is left to prove after that is in [`reach`], with the help of a [`survey`] of the partitions and of
//! what the [`witness`] saw.

mod linker;
mod links;
mod prepared;
mod reach;
mod read;
mod schedule;
mod sieve;
mod spans;
mod survey;
mod unreadable;
mod witness;

pub use linker::Linker;
pub use links::LinkCache;
pub use prepared::Prepared;
pub use survey::Surveys;

use crate::budget::{Exhausted, Spent, Workspace};
use crate::dynamo::{ReadId, Reader, SharedReads, Stop};
use crate::expr::EvalError;
use crate::failure::Failure;
use crate::plan;
use crate::query::{Access, Lookup, Query};
use crate::source::{Literals, Reading};
use crate::value::Value;
use schedule::Gathered;

/// The live tables, as one call reads them.
pub struct LiveTables<'a> {
    pub reader: Reader<'a>,
    pub access: &'a Access<'a>,
    pub workspace: &'a Workspace,
    /// The question's.
    pub links: &'a LinkCache,
    /// The process's.
    pub surveys: &'a Surveys,
}

/// Why one read did not end.
pub enum Break {
    /// Its days are not covered. The other reads go on, and their figures stand.
    Stopped(Stop),
    /// The whole call fails. Some of the read's rows may be in the figures already, so none of those can be shown.
    Fatal(Failure),
}

impl LiveTables<'_> {
    pub fn spent(&self) -> Spent {
        self.reader.spent()
    }

    /// Says which reads a query will make, so that others can share them. One that cannot be planned yet shares none.
    pub async fn expect(&self, query: &Query<'_>, shared: &SharedReads) {
        let Ok(prepared) = Prepared::new(query) else {
            return;
        };
        let Ok(Prepared {
            plan,
            storage,
            layout,
            ..
        }) = self.cheapest(prepared).await
        else {
            return;
        };
        // These ask for other pages than a whole read of the same items does.
        if plan.order.is_some() || plan.fetches_items {
            return;
        }
        let attributes = layout.top_level_attributes();
        for read in &plan.reads {
            let id = ReadId {
                table: storage.table.clone(),
                index: plan.index_name().map(String::from),
                target: read.target.clone(),
            };
            shared.expect(id, &attributes);
        }
    }

    /// Each request costs something even if it finds nothing, so a small table is cheaper to scan than to ask often.
    async fn cheapest<'q>(&self, prepared: Prepared<'q>) -> Result<Prepared<'q>, Failure> {
        if prepared.may_be_scanned_instead()
            && let Some(bytes) = self.reader.table_bytes(&prepared.storage.table).await
            && plan::cost_more_than_a_scan(prepared.plan.reads.len(), bytes)
        {
            return prepared.by_scan();
        }
        Ok(prepared)
    }

    pub async fn read_query<'q>(&self, query: &'q Query<'q>) -> Result<Reading<'q>, Failure> {
        self.workspace.stopwatch.check()?;
        self.read_prepared(Prepared::new(query)?).await
    }

    pub async fn read_prepared<'q>(&self, prepared: Prepared<'q>) -> Result<Reading<'q>, Failure> {
        let query = prepared.query;
        let mut prepared = self.cheapest(prepared).await?;
        let report = prepared.report();
        let mut plan_room = self.workspace.memory.reservation();
        plan_room.grow(prepared.bytes())?;

        let survey = survey::of(self, query.dataset(), &prepared.plan).await;
        if let Ok(Some(survey)) = &survey
            && survey.is_exhaustive
            && !survey.unlisted.is_empty()
        {
            prepared = prepared.reading_also(&survey.unlisted)?;
            plan_room.grow(prepared.bytes())?;
        }
        let Gathered {
            partial,
            mut coverage,
            seen,
        } = schedule::gather(self, &prepared).await?;
        reach::prove(self, &prepared, &seen, survey, &mut coverage).await?;
        let literals = Literals {
            watches: seen.watches,
            keys: prepared.plan.keys,
        };
        Ok(Reading {
            partial,
            coverage,
            literals,
            report,
        })
    }

    pub async fn look_up(
        &self,
        lookup: &Lookup<'_>,
        cells: Vec<&mut Value>,
    ) -> Result<(), Failure> {
        links::look_up(self, lookup, cells).await?;
        Ok(())
    }
}

impl From<Break> for Failure {
    fn from(broken: Break) -> Self {
        match broken {
            Break::Stopped(stop) => stop.into(),
            Break::Fatal(failure) => failure,
        }
    }
}

impl From<Stop> for Break {
    fn from(stop: Stop) -> Self {
        Self::Stopped(stop)
    }
}

impl From<Failure> for Break {
    fn from(failure: Failure) -> Self {
        Self::Fatal(failure)
    }
}

impl From<EvalError> for Break {
    fn from(error: EvalError) -> Self {
        Self::Fatal(error.into())
    }
}

impl From<Exhausted> for Break {
    fn from(exhausted: Exhausted) -> Self {
        Self::Fatal(exhausted.into())
    }
}

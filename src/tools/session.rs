//! What all the calls of one question share.

use jiff::Timestamp;

use crate::budget::{Deadline, Limits, Memory, Meter, Stopwatch, Workspace};
use crate::copy::{Copies, ScanMeter};
use crate::dynamo::{Dynamo, Reader, SharedReads};
use crate::live::{LinkCache, LiveTables, Surveys};
use crate::query::{Access, Claims, Query};
use crate::sources::Sources;

/// One question's caller, clock and budgets.
pub struct Session<'a> {
    /// The way to DynamoDB.
    pub dynamo: &'a Dynamo,
    /// What the gateway says of the caller. A tool written by hand must confine its rows by these itself.
    pub claims: &'a Claims,
    /// The question's read budget, which all its calls share.
    pub meter: Meter,
    /// When reading must stop, and when the reply leaves.
    pub deadline: Deadline,
    /// When the question came.
    pub now: Timestamp,
    pub(crate) access: Access<'a>,
    pub(crate) workspace: Workspace,
    links: LinkCache,
    shared: SharedReads,
    tables: &'a Tables,
    limits: Limits,
    pub(crate) scans: ScanMeter,
}

/// What a process keeps of its tables from one question to the next.
pub struct Tables {
    pub dynamo: Dynamo,
    pub surveys: Surveys,
    /// `None` unless some table has a copy.
    pub copies: Option<Copies>,
}

impl<'a> Session<'a> {
    pub(crate) fn new(
        tables: &'a Tables,
        access: Access<'a>,
        claims: &'a Claims,
        limits: &Limits,
        deadline: Deadline,
    ) -> Self {
        let memory = Memory::new(limits.memory_bytes);
        Self {
            dynamo: &tables.dynamo,
            claims,
            meter: Meter::new(limits, &memory),
            deadline,
            shared: SharedReads::new(&memory),
            now: access.now,
            access,
            workspace: Workspace {
                memory,
                stopwatch: Stopwatch::new(deadline.computing),
            },
            links: LinkCache::default(),
            tables,
            limits: *limits,
            scans: ScanMeter::new(limits.scanned_bytes),
        }
    }

    /// Lets these queries and their subqueries read once what several of them need, until this is next called.
    pub(crate) async fn share_reads(&self, queries: &[Query<'_>]) {
        self.shared.clear();
        let all: Vec<&Query> = queries.iter().flat_map(Query::with_all_inner).collect();
        if all.len() > 1 {
            let source = self.source().live;
            for query in all {
                source.expect(query, &self.shared).await;
            }
            self.shared.keep_only_shared();
        }
    }

    /// The bytes that Athena has scanned, where there is a copy.
    pub(crate) fn scanned_bytes(&self) -> Option<u64> {
        self.tables.copies.as_ref().map(|_| self.scans.scanned())
    }

    /// The source that one call reads from.
    pub(crate) fn source(&self) -> Sources<'_> {
        let live = LiveTables {
            reader: Reader::new(
                self.dynamo,
                &self.meter,
                self.deadline.reads,
                &self.access.catalog.zone,
            )
            .sharing(&self.shared),
            access: &self.access,
            workspace: &self.workspace,
            links: &self.links,
            surveys: &self.tables.surveys,
        };
        Sources {
            live,
            copies: self.tables.copies.as_ref(),
            scans: &self.scans,
            meter: &self.meter,
            limits: &self.limits,
        }
    }
}

//! What all the calls of one question share.

use jiff::Timestamp;

use crate::budget::{Deadline, Limits, Memory, Meter, Stopwatch, Workspace};
use crate::dynamo::{Dynamo, Reader, SharedReads};
use crate::live::{LinkCache, LiveTables, Surveys};
use crate::query::{Access, Claims, Query};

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
    surveys: &'a Surveys,
}

/// What a process keeps of its tables from one question to the next.
pub struct Tables {
    pub dynamo: Dynamo,
    pub surveys: Surveys,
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
            surveys: &tables.surveys,
        }
    }

    /// Lets these queries and their subqueries read once what several of them need, until this is next called.
    pub(crate) async fn share_reads(&self, queries: &[Query<'_>]) {
        self.shared.clear();
        let all: Vec<&Query> = queries.iter().flat_map(Query::with_all_inner).collect();
        if all.len() > 1 {
            let source = self.source();
            for query in all {
                source.expect(query, &self.shared).await;
            }
            self.shared.keep_only_shared();
        }
    }

    /// The source that one call reads from. A second source is chosen here.
    pub(crate) fn source(&self) -> LiveTables<'_> {
        LiveTables {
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
            surveys: self.surveys,
        }
    }
}

//! The tools that Claude can call: two for each dataset, and any written by hand.

mod check;
mod currency;
mod dataset;
mod describe;
mod evidence;
mod replay;
mod result;
mod session;

use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::Value as Json;

pub(crate) use check::RowLimits;
pub use describe::Spec;
pub(crate) use describe::guide;
pub(crate) use evidence::{Evidence, Outcome};
pub(crate) use replay::DirectCall;
pub(crate) use result::{ranges, read};
pub use session::Session;
pub(crate) use session::Tables;

use crate::budget::Limit;
use crate::catalog::Catalog;
use crate::coverage::Reason;
use crate::execute;
use crate::failure::Failure;
use crate::hint;
use crate::query::{Access, Query};
use crate::wording::{Description, Language};
use dataset::{DatasetTool, Kind};

/// A tool written by hand. `examples/meeting_rooms` has one.
pub trait Tool: Send + Sync {
    /// What Claude is told of it. It is asked for once, when the process starts.
    fn spec(&self) -> Spec;

    /// The call is dropped when the time for reading is up. A result with `"complete": false` makes the reply partial.
    fn call<'a>(
        &'a self,
        input: &'a Json,
        session: &'a Session<'a>,
    ) -> BoxFuture<'a, Result<Json, Failure>>;
}

pub(crate) struct Tools {
    /// In a fixed order, since any change loses the prompt cache.
    pub specs: Vec<Spec>,
    /// One for each of `specs`.
    tools: Vec<AnyTool>,
}

enum AnyTool {
    OfDataset(DatasetTool),
    ByHand(Box<dyn Tool>),
}

impl Tools {
    pub fn new(catalog: &Catalog, by_hand: Vec<Box<dyn Tool>>) -> Result<Self, String> {
        let mut all = Self {
            specs: Vec::new(),
            tools: Vec::new(),
        };
        for dataset in &catalog.datasets {
            for kind in [Kind::Query, Kind::Aggregate] {
                let tool = DatasetTool {
                    dataset: dataset.id,
                    kind,
                };
                all.add(describe::spec(catalog, tool), AnyTool::OfDataset(tool))?;
            }
        }
        for tool in by_hand {
            all.add(tool.spec(), AnyTool::ByHand(tool))?;
        }
        Ok(all)
    }

    fn add(&mut self, spec: Spec, tool: AnyTool) -> Result<(), String> {
        if self.specs.iter().any(|other| other.name == spec.name) {
            return Err(format!("Two tools are named {}. Rename one.", spec.name));
        }
        self.specs.push(spec);
        self.tools.push(tool);
        Ok(())
    }

    pub fn position(&self, name: &str) -> Result<usize, String> {
        self.specs
            .iter()
            .position(|spec| spec.name == name)
            .ok_or_else(|| {
                let choices = hint::choices(name, self.specs.iter().map(|spec| spec.name.as_str()));
                format!("No tool is named `{}`. {choices}", hint::excerpt(name))
            })
    }

    /// The checked query of a call to a dataset's tool.
    pub fn query<'a>(
        &self,
        call: &DirectCall,
        access: &'a Access<'a>,
        limits: RowLimits,
    ) -> Result<Query<'a>, Failure> {
        match &self.tools[self.position(&call.tool).map_err(Failure::Input)?] {
            AnyTool::OfDataset(tool) => {
                check::query(*tool, call, access, limits).map_err(Failure::Input)
            }
            AnyTool::ByHand(_) => Err(Failure::Input(format!(
                "{} is written by hand, and has no rows or plan.",
                call.tool
            ))),
        }
    }

    /// To be called before the calls of one turn run side by side.
    pub async fn prepare_turn(&self, calls: &[DirectCall], session: &Session<'_>) {
        let checked = calls
            .iter()
            .filter_map(|call| self.query(call, &session.access, RowLimits::RESULT).ok());
        session.share_reads(&Vec::from_iter(checked)).await;
    }

    pub async fn call(&self, call: &DirectCall, session: &Session<'_>) -> Evidence {
        if let Ok(AnyTool::ByHand(tool)) = self.position(&call.tool).map(|at| &self.tools[at]) {
            let outcome = match tokio::time::timeout_at(
                session.deadline.reads,
                tool.call(&call.input, session),
            )
            .await
            {
                Ok(Ok(json)) => Outcome::Json(json),
                Ok(Err(failure)) => Outcome::Failed(failure),
                Err(_) => Outcome::Failed(Failure::stopped(Reason::Limit(Limit::Time).into(), "")),
            };
            return self.evidence(call, outcome, &session.access);
        }
        let (limits, max_bytes) = match call.whole {
            true => (RowLimits::WHOLE, result::MAX_WHOLE_BYTES),
            false => (RowLimits::RESULT, result::MAX_BYTES),
        };
        let source = session.source();
        let table = async {
            session.workspace.stopwatch.check()?;
            let query = self.query(call, &session.access, limits)?;
            execute::run(&query, &source, &session.workspace).await
        };
        let outcome = match table.await {
            Ok(table) => Outcome::Table(Arc::new(result::fit(table, max_bytes))),
            Err(failure) => Outcome::Failed(failure),
        };
        session.scans.settle().await;
        Evidence {
            spent: (!session.access.is_confined()).then(|| source.live.spent()),
            ..self.evidence(call, outcome, &session.access)
        }
    }

    /// With a description, if the call names a language.
    pub fn evidence(&self, call: &DirectCall, outcome: Outcome, access: &Access) -> Evidence {
        let mut evidence = Evidence::new(&call.tool, &call.input, outcome);
        let description = call
            .language
            .map(|language| self.describe(call, &evidence, access, language));
        evidence.description = description.map(Arc::new);
        evidence
    }

    fn describe(
        &self,
        call: &DirectCall,
        evidence: &Evidence,
        access: &Access,
        language: Language,
    ) -> Description {
        let query = self.query(call, access, RowLimits::EXPORT);
        let (Ok(query), Some(table)) = (query, evidence.table()) else {
            let failure = match &evidence.outcome {
                Outcome::Failed(failure) => Some(failure),
                _ => None,
            };
            return Description::of_other(failure, evidence.shortfall().is_some(), language);
        };
        let mut description = Description::of(&query, table, RowLimits::EXPORT.most, language);
        let has_end = query
            .date_column()
            .is_some_and(|own| query.facts().days(query.dataset().calendar(own)).has_end());
        description.is_relative = call.names_the_clock() || !has_end;
        description.call = serde_json::to_value(call.resolved(&query, table, language)).ok();
        description.name_file(&hint::digest(&call.input.to_string())[..4]);
        description
    }

    /// All the rows of a call, or a failure: a file with rows missing would pass for a whole one.
    pub async fn export(
        &self,
        call: &DirectCall,
        session: &Session<'_>,
    ) -> Result<execute::Table, Failure> {
        let query = self.query(call, &session.access, RowLimits::EXPORT)?;
        session.share_reads(std::slice::from_ref(&query)).await;
        let table = execute::run(&query, &session.source(), &session.workspace).await;
        session.scans.settle().await;
        let mut table = table?;
        let is_accepted = call.partial && table.coverage.only_days().is_none();
        if let Some(shortfall) = table.coverage.bar_to_export().filter(|_| !is_accepted) {
            let may_fit_if_shorter = table.coverage.only_days().is_some();
            let advice = if may_fit_if_shorter {
                "An export is whole or nothing: try a shorter range."
            } else {
                ""
            };
            return Err(Failure::stopped(shortfall, advice));
        }
        if table.rows.len() > RowLimits::MAX_EXPORT {
            return Err(Failure::TooBig(format!(
                "There are over {} rows. Export a shorter range.",
                RowLimits::MAX_EXPORT
            )));
        }
        let text_bytes: usize = table
            .rows
            .iter()
            .flatten()
            .map(|value| CELL_BYTES + value.heap_bytes())
            .sum();
        table.room.grow(text_bytes * COPIES_OF_AN_EXPORT)?;
        Ok(table)
    }
}

/// About what a number, a date or a short text takes in a file.
const CELL_BYTES: usize = 12;
/// A gateway that cannot stream takes the file inside JSON, and it is copied on the way there.
const COPIES_OF_AN_EXPORT: usize = 4;

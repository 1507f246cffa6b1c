//! The tools that Claude can call: two for each dataset, and any written by hand.

mod dataset;
mod describe;
mod input;
mod result;

use futures::future::BoxFuture;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value as Json;

pub use dataset::{DatasetTool, Kind, MAX_EXPORT_ROWS};
pub use describe::guide;
pub use result::{cell, render};

use crate::budget::{Deadline, Limit, Meter};
use crate::catalog::Catalog;
use crate::dynamo::{Dynamo, Stop};
use crate::execute::{Claims, Failure, Links, Probes, Scopes};
use crate::hint;

/// A tool as the Messages API describes one.
#[derive(Clone, Debug, Serialize)]
pub struct Spec {
    pub name: String,
    pub description: String,
    pub input_schema: Json,
}

/// A tool written by hand. `examples/meeting_rooms` has one.
pub trait Tool: Send + Sync {
    fn spec(&self) -> Spec;

    /// The call is dropped when the time for reading is up. A result with `"complete": false` makes the reply partial.
    fn call<'a>(
        &'a self,
        input: &'a Json,
        session: &'a Session<'a>,
    ) -> BoxFuture<'a, Result<Json, Failure>>;
}

/// What all the calls of one question share.
pub struct Session<'a> {
    pub catalog: &'a Catalog,
    pub dynamo: &'a Dynamo,
    pub claims: &'a Claims,
    pub meter: Meter,
    pub deadline: Deadline,
    pub now: Timestamp,
    pub(crate) scopes: Scopes,
    pub(crate) links: Links,
    pub(crate) probes: &'a Probes,
}

/// One call and what came of it: an entry of a reply's `evidence`.
#[derive(Clone, Debug, Serialize)]
pub struct Evidence {
    pub tool: String,
    pub input: Json,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub items_read: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_units: Option<f64>,
    /// What cut the call short, whether or not it has a result.
    #[serde(skip)]
    pub stop: Option<Stop>,
}

impl Evidence {
    pub fn new(tool: &str, input: &Json, outcome: Result<Json, Failure>) -> Self {
        let stop = if let Err(Failure::Stopped(stop, _)) = &outcome {
            Some(stop.clone())
        } else {
            None
        };
        let error = outcome.as_ref().err().map(explain);
        Self {
            tool: tool.into(),
            input: input.clone(),
            result: outcome.ok(),
            error,
            items_read: None,
            read_units: None,
            stop,
        }
    }

    /// Why a reply that rests on this call is partial, if it is.
    pub fn shortfall(&self) -> Option<&str> {
        let Some(result) = &self.result else {
            return self.stop.as_ref().map(Stop::code);
        };
        match result["complete"].as_bool() {
            Some(false) => Some(result["reason"].as_str().unwrap_or("incomplete")),
            _ => result.get("skipped").map(|_| "skipped_values"),
        }
    }

    /// The content of the `tool_result` block.
    pub fn content(&self) -> String {
        self.result
            .as_ref()
            .map_or_else(|| self.error.clone().unwrap_or_default(), Json::to_string)
    }

    /// The same, with as many of the rows as fit in about `bytes` of a request, where each quote is escaped.
    pub fn content_within(&self, bytes: usize) -> String {
        let size = |text: &str| text.len() + text.matches(['"', '\\']).count() + 100;
        let (mut content, mut result) = (self.content(), None);
        while size(&content) > bytes {
            let result = result.get_or_insert_with(|| self.result.clone().unwrap_or_default());
            let Some(rows) = result
                .get_mut("rows")
                .and_then(Json::as_array_mut)
                .filter(|rows| rows.len() > 1)
            else {
                break;
            };
            rows.truncate(rows.len() * 3 / 4);
            result["rows_cut"] = "Only the first rows fit the question's token budget.".into();
            content = result.to_string();
        }
        content
    }
}

/// Tells "your input was wrong" from "the table failed", since Claude should retry only the first.
pub fn explain(failure: &Failure) -> String {
    match failure {
        Failure::Input(problem) => format!("Your input was wrong. {problem}"),
        Failure::Stopped(stop, advice) => format!("{} {advice}", result::explain_stop(stop))
            .trim_end()
            .into(),
    }
}

pub struct Tools {
    datasets: Vec<DatasetTool>,
    by_hand: Vec<Box<dyn Tool>>,
    /// In a fixed order, since any change loses the prompt cache.
    pub specs: Vec<Spec>,
}

impl Tools {
    pub fn new(catalog: &Catalog, by_hand: Vec<Box<dyn Tool>>) -> Result<Self, String> {
        let both =
            |dataset| [Kind::Query, Kind::Aggregate].map(|kind| DatasetTool { dataset, kind });
        let datasets: Vec<_> = (0..catalog.datasets.len()).flat_map(both).collect();
        let specs: Vec<_> = datasets
            .iter()
            .map(|tool| describe::spec(catalog, *tool))
            .chain(by_hand.iter().map(|tool| tool.spec()))
            .collect();
        match specs
            .iter()
            .enumerate()
            .find(|(at, spec)| specs[..*at].iter().any(|other| other.name == spec.name))
        {
            Some((_, twice)) => Err(format!("Two tools are named {}. Rename one.", twice.name)),
            None => Ok(Self {
                datasets,
                by_hand,
                specs,
            }),
        }
    }

    pub fn position(&self, name: &str) -> Result<usize, String> {
        self.specs
            .iter()
            .position(|spec| spec.name == name)
            .ok_or_else(|| {
                format!(
                    "No tool is named `{}`. {}",
                    hint::excerpt(name),
                    hint::choices(name, self.specs.iter().map(|s| s.name.as_str()))
                )
            })
    }

    pub fn dataset_tool(&self, name: &str) -> Result<DatasetTool, Failure> {
        let tool = self
            .datasets
            .get(self.position(name).map_err(Failure::Input)?);
        tool.copied().ok_or_else(|| {
            Failure::Input(format!(
                "{name} is written by hand, and has no rows or plan."
            ))
        })
    }

    pub async fn call(&self, name: &str, input: &Json, session: &Session<'_>) -> Evidence {
        let at = match self.position(name) {
            Ok(at) => at,
            Err(problem) => return Evidence::new(name, input, Err(Failure::Input(problem))),
        };
        let Some(tool) = self.datasets.get(at) else {
            let call = self.by_hand[at - self.datasets.len()].call(input, session);
            let outcome = tokio::time::timeout_at(session.deadline.reads, call).await;
            return Evidence::new(
                name,
                input,
                outcome.unwrap_or(Err(Stop::Limit(Limit::Time).into())),
            );
        };
        let (table, spent) = tool.run(input, session, false).await;
        let stop = table
            .as_ref()
            .ok()
            .and_then(|table| table.account.gap.as_ref()?.stop().cloned());
        let evidence = Evidence::new(
            name,
            input,
            table.map(|table| render(&table, session.catalog)),
        );
        let (items_read, read_units) = spent.map(|spent| (spent.items, spent.units)).unzip();
        Evidence {
            items_read,
            read_units,
            stop: evidence.stop.clone().or(stop),
            ..evidence
        }
    }
}

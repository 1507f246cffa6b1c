//! One call and what came of it: an entry of a reply's `evidence`.

use std::sync::Arc;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::Value as Json;

use super::result;
use crate::budget::Spent;
use crate::coverage::{Reason, Shortfall, Status};
use crate::execute::Table;
use crate::failure::Failure;
use crate::wording::Description;

/// What the JSON around a result takes in a request.
const BLOCK_BYTES: usize = 100;

#[derive(Clone, Debug)]
pub struct Evidence {
    pub tool: String,
    pub input: Json,
    pub outcome: Outcome,
    /// What the call read, unless the caller may not know or nothing was counted.
    pub spent: Option<Spent>,
    /// There is one where the caller named a language. Claude is never shown it.
    pub description: Option<Arc<Description>>,
}

#[derive(Clone, Debug)]
pub enum Outcome {
    Table(Arc<Table>),
    /// The result of a tool that was written by hand.
    Json(Json),
    Failed(Failure),
}

impl Evidence {
    pub fn new(tool: &str, input: &Json, outcome: Outcome) -> Self {
        Self {
            tool: tool.into(),
            input: input.clone(),
            outcome,
            spent: None,
            description: None,
        }
    }

    pub fn table(&self) -> Option<&Table> {
        match &self.outcome {
            Outcome::Table(table) => Some(table),
            _ => None,
        }
    }

    /// The table's columns, by their labels if it is described and else by their names.
    pub fn headings(&self) -> Vec<&str> {
        match (&self.description, self.table()) {
            (Some(description), _) => description
                .columns
                .iter()
                .map(|column| column.label.as_str())
                .collect(),
            (None, Some(table)) => table
                .columns
                .iter()
                .map(|column| column.name.as_str())
                .collect(),
            (None, None) => Vec::new(),
        }
    }

    pub fn has_result(&self) -> bool {
        !matches!(self.outcome, Outcome::Failed(_))
    }

    pub fn result(&self) -> Option<Json> {
        match &self.outcome {
            Outcome::Table(table) => Some(result::to_json(table, &table.rows)),
            Outcome::Json(json) => Some(json.clone()),
            Outcome::Failed(_) => None,
        }
    }

    pub fn error(&self) -> Option<String> {
        match &self.outcome {
            Outcome::Failed(failure) => Some(failure.explain()),
            _ => None,
        }
    }

    /// Why a reply that rests on this call is partial, if it is. A wrong input is no shortfall: Claude can mend it.
    pub fn shortfall(&self) -> Option<Shortfall> {
        match &self.outcome {
            Outcome::Table(table) => table.coverage.shortfall(),
            Outcome::Failed(Failure::Stopped { shortfall, .. }) => Some(shortfall.clone()),
            Outcome::Failed(_) => None,
            // JSON is the only way that such a tool has to say so.
            Outcome::Json(json) if json["complete"] == false => {
                let word = json["reason"].as_str();
                Some(
                    word.map_or(Reason::Incomplete, |word| Reason::OfTool(word.into()))
                        .into(),
                )
            }
            Outcome::Json(_) => None,
        }
    }

    /// Whether it fell short through a budget or a fault, so that the same call could end otherwise.
    pub fn may_pass(&self) -> bool {
        matches!(self.outcome, Outcome::Failed(Failure::TooBig(_)))
            || self.shortfall().is_some_and(|shortfall| {
                matches!(
                    shortfall.reason,
                    Reason::Limit(_) | Reason::ScanBudget | Reason::TableFault
                )
            })
    }

    pub fn status(&self) -> Status {
        Status::of(self.shortfall().map(|shortfall| shortfall.reason).as_ref())
    }

    /// The content of the `tool_result` block.
    pub fn content(&self) -> String {
        self.result().map_or_else(
            || self.error().unwrap_or_default(),
            |result| result.to_string(),
        )
    }

    /// The same, with as many of the rows as fit in about `bytes` of a request, where each quote is escaped.
    pub fn content_within(&self, bytes: usize) -> String {
        let size = |text: &str| text.len() + text.matches(['"', '\\']).count() + BLOCK_BYTES;
        let mut content = self.content();
        let Some(table) = self.table() else {
            return content;
        };
        let mut shown = table.rows.len();
        while size(&content) > bytes && shown > 1 {
            shown = shown * 3 / 4;
            let mut result = result::to_json(table, &table.rows[..shown]);
            result["rows_cut"] = "Only the first rows fit the question's token budget.".into();
            content = result.to_string();
        }
        content
    }
}

impl Serialize for Evidence {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut map = out.serialize_map(None)?;
        map.serialize_entry("tool", &self.tool)?;
        map.serialize_entry("input", &self.input)?;
        match self.result() {
            Some(result) => map.serialize_entry("result", &result)?,
            None => map.serialize_entry("error", &self.error())?,
        }
        if let Some(description) = &self.description {
            map.serialize_entry("description", description)?;
        }
        if let Some(spent) = self.spent {
            map.serialize_entry("items_read", &spent.items)?;
            map.serialize_entry("read_units", &spent.units)?;
        }
        map.end()
    }
}

//! Holds a config against a table's description and items. `check` reports what it finds, and `init` mends its own
//! draft by it. Items are read and planned for by the engine's own code, so what holds here holds for a question.

mod cost;
mod description;
mod fields;
mod trace;

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use jiff::Timestamp;
use serde_json::json;

pub use cost::Example;

use super::sample::{Keys, Table};
use crate::catalog::{Catalog, Dataset};
use crate::dynamo::{Layout, Page};
use crate::expr::{Expr, Row};
use crate::plan::{Need, Plan, Target, Unlisted};
use crate::query::{Access, Facts};
use crate::value::Type;
use trace::Tracer;

pub struct Auditor<'a> {
    catalog: &'a Catalog,
    table: &'a Table,
    now: Timestamp,
    /// The table's items, as a response would hold them.
    body: String,
}

#[derive(Default)]
pub struct Audit {
    /// The sampled items that are the dataset's, as positions.
    pub members: BTreeSet<usize>,
    /// How many rows they make, which for a dataset of lines is their lines.
    pub rows: usize,
    /// What is wrong, and how to mend it.
    pub findings: BTreeSet<String>,
    pub misses: Vec<Miss>,
    /// For each index, a read that finds some item.
    pub probes: Vec<Probe>,
    /// A question that works, if one was found.
    pub example: Option<Example>,
    /// Why no question can be asked by the dataset's own date, if it has one and none can.
    pub date_refusal: Option<String>,
    /// Every row can be reached with no key named.
    pub reaches_all: bool,
}

/// An index that would not find some item that it should.
pub struct Miss {
    /// `None` for the table's own key.
    pub index: Option<String>,
    pub finding: String,
}

pub struct Probe {
    pub index: Option<String>,
    pub target: Target,
}

impl<'a> Auditor<'a> {
    pub fn new(catalog: &'a Catalog, table: &'a Table, now: Timestamp) -> Self {
        let body = json!({"Items": table.items, "Count": table.items.len()}).to_string();
        Self {
            catalog,
            table,
            now,
            body,
        }
    }

    pub fn audit(&self, dataset: &Dataset) -> Result<Audit> {
        let zone = &self.catalog.zone;
        let mut widened = dataset.clone();
        let key_attributes = self.table.keys.iter().flat_map(Keys::attributes);
        let key_columns: HashMap<&str, _> = key_attributes
            .map(|name| (name.as_str(), widened.add_hidden(name, Type::Text)))
            .collect();
        let layout = Layout::new(&widened, 0..widened.columns.len()).with_lines(&widened);
        let page = Page::decode(self.body.as_bytes(), &layout, zone)?;

        let everyone = Access::unconfined(self.catalog, self.now);
        let view = everyone.view(&widened);
        let (members, items): (_, Vec<Row>) = page
            .rows(&layout, zone)
            .enumerate()
            .filter(|(_, row)| view.admits(row))
            .unzip();
        let mut audit = Audit {
            members,
            rows: items.len(),
            ..Audit::default()
        };
        if items.is_empty() && page.count > 0 {
            audit.findings.insert(
                "No sampled item is of this dataset. Check its key, only and except.".into(),
            );
        }

        if dataset.is_lines() {
            let lines: Vec<Row> = items.iter().flat_map(Row::each_line).collect();
            if lines.is_empty() && !items.is_empty() {
                audit
                    .findings
                    .insert("No sampled item has lines. Check lines.attribute.".into());
            }
            audit.rows = lines.len();
            audit.findings.extend(self.field_findings(dataset, &lines));
        } else {
            let storage = self.catalog.storage(dataset);
            audit
                .findings
                .extend(description::findings(dataset, storage, self.table));
            audit.findings.extend(self.field_findings(dataset, &items));
            audit
                .findings
                .extend(self.date_findings(dataset, &items, &audit.members));
            let tracer = Tracer {
                auditor: self,
                dataset,
                key_columns: &key_columns,
            };
            storage
                .indexes
                .iter()
                .for_each(|index| tracer.trace_all(&items, index, &mut audit));
        }
        self.try_questions(dataset, &items, &mut audit);
        Ok(audit)
    }

    /// What `planner` makes of a filter.
    fn planned(
        &self,
        dataset: &Dataset,
        filter: Expr,
        planner: impl FnOnce(&Need<'a, '_>) -> Result<Plan<'a>, String>,
    ) -> Result<Plan<'a>, String> {
        planner(&Need {
            catalog: self.catalog,
            storage: self.catalog.storage(dataset),
            facts: &Facts::new(filter, dataset, &self.catalog.zone),
            attributes: &[],
            order: None,
            unlisted: &Unlisted::default(),
            now: self.now,
        })
    }
}

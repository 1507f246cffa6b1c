//! Asks the planner for each item by its own values, to see whether an index would find it.

use std::cmp::Ordering;
use std::collections::HashMap;

use compact_str::CompactString;

use super::{Audit, Auditor, Miss, Probe};
use crate::bind::Binder;
use crate::catalog::{ColumnId, Dataset, Index};
use crate::expr::{Comparison, Expr, Row};
use crate::plan::{self, KeyCondition, KeyValue, SortRange, Target};
use crate::value::Number;

pub struct Tracer<'t> {
    pub auditor: &'t Auditor<'t>,
    pub dataset: &'t Dataset,
    /// For each key attribute of the table, the column that holds its text.
    pub key_columns: &'t HashMap<&'t str, ColumnId>,
}

enum Trace {
    Found(Target),
    /// The index is not meant to hold the item, or no question could be sent to it.
    NotAsked,
    Missed(String),
}

impl Tracer<'_> {
    pub fn trace_all(&self, rows: &[Row], index: &Index, audit: &mut Audit) {
        let mut binder = Binder::new(self.auditor.catalog, self.dataset, self.auditor.now);
        let condition = index
            .condition
            .as_ref()
            .and_then(|formula| binder.condition(&formula.text).ok());
        let mut found = None;
        for row in rows {
            match self.trace(row, index, condition.as_ref()) {
                Trace::Found(target) => found = Some(target),
                Trace::NotAsked => {}
                Trace::Missed(finding) => {
                    return audit.misses.push(Miss {
                        index: index.name.clone(),
                        finding,
                    });
                }
            }
        }
        audit.probes.extend(found.map(|target| Probe {
            index: index.name.clone(),
            target,
        }));
    }

    fn trace(&self, row: &Row, index: &Index, condition: Option<&Expr>) -> Trace {
        let is_meant = index.columns().all(|column| !row.column(column).is_null())
            && condition.is_none_or(|condition| condition.holds(row) == Ok(true));
        if !is_meant {
            return Trace::NotAsked;
        }
        let title = index.title();
        let attributes = || {
            index
                .templates()
                .map(|template| template.attribute.as_str())
        };
        if attributes()
            .any(|name| self.key_columns.contains_key(name) && self.stored(row, name).is_none())
        {
            return Trace::Missed(format!(
                "Some items are not in {title}. Say which are, with where = \"…\", or add the key to them."
            ));
        }

        let has_its_value = |column| {
            Expr::Column(column).compare(Comparison::Eq, Expr::Const(row.column(column).clone()))
        };
        let filter = Expr::all(index.columns().map(has_its_value).chain(condition.cloned()));
        let Ok(plan) = self
            .auditor
            .planned(self.dataset, filter, |need| plan::plan_through(index, need))
        else {
            return Trace::NotAsked;
        };
        let finds_it = |target: &Target| matches!(target, Target::Query(condition) if self.meets(row, condition));
        match plan
            .reads
            .into_iter()
            .map(|read| read.target)
            .find(finds_it)
        {
            Some(target) => Trace::Found(target),
            None => {
                let key: Vec<_> = attributes()
                    .filter_map(|name| self.stored(row, name))
                    .collect();
                Trace::Missed(format!(
                    "The templates of {title} would miss the item keyed {key:?}. Check their text, zone and shards."
                ))
            }
        }
    }

    fn stored(&self, row: &Row, attribute: &str) -> Option<CompactString> {
        row.column(*self.key_columns.get(attribute)?).text(row.zone)
    }

    /// Whether DynamoDB would return the row for this condition.
    fn meets(
        &self,
        row: &Row,
        KeyCondition {
            partition,
            fixed,
            range,
        }: &KeyCondition,
    ) -> bool {
        let is =
            |test: fn(Ordering) -> bool, key: &KeyValue| self.compare(row, key).is_some_and(test);
        let is_in_range = match range {
            None => true,
            Some(SortRange::Prefix(start)) => self
                .stored(row, &start.attribute)
                .is_some_and(|text| text.starts_with(&start.text)),
            Some(SortRange::Between { low, high }) => {
                is(Ordering::is_ge, low) && is(Ordering::is_le, high)
            }
        };
        is_in_range
            && partition
                .iter()
                .chain(fixed)
                .all(|key| is(Ordering::is_eq, key))
    }

    fn compare(&self, row: &Row, key: &KeyValue) -> Option<Ordering> {
        let stored = self.stored(row, &key.attribute)?;
        if key.is_number {
            Some(Number::parse(stored.as_bytes())?.cmp(&Number::parse(key.text.as_bytes())?))
        } else {
            Some(stored.as_str().cmp(&key.text))
        }
    }
}

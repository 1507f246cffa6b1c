//! The table's own key and its indexes, as they hold one kind of item.

use std::collections::{BTreeSet, HashMap};

use super::fields::{FEW_VALUES, Field};
use super::keys::{Explainer, KeyAttribute, Template};
use crate::cli::sample::{Keys, Table};
use crate::value::Type;

pub struct Index<'a> {
    pub keys: &'a Keys,
    pub partition: Vec<Template>,
    pub sort: Vec<Template>,
    /// Which items it holds, if not all that have its fields.
    pub condition: Option<String>,
    /// Why it is only a comment, if it is.
    pub omission: Option<String>,
}

/// The table's own key, and then the indexes that hold any of the explainer's items.
pub fn explain<'a>(
    table: &'a Table,
    explainer: &Explainer,
    fields: &mut Vec<Field>,
) -> Vec<Index<'a>> {
    // An inverted index uses the table's key attributes again, and they are spelt the same there.
    let mut explained: HashMap<&str, Template> = HashMap::new();
    let mut indexes = Vec::new();
    for keys in &table.keys {
        let holds: Vec<bool> = explainer
            .items
            .iter()
            .map(|item| keys.attributes().all(|name| item.get(name).is_some()))
            .collect();
        if !holds.contains(&true) {
            continue;
        }
        let mut templates = |names: &'a [String], is_partition| {
            let template = |name: &'a String| {
                let key = KeyAttribute {
                    name,
                    is_partition,
                    is_own: keys.index.is_none(),
                };
                explained
                    .entry(name)
                    .or_insert_with(|| explainer.explain(key, fields))
                    .clone()
            };
            names.iter().map(template).collect()
        };
        let partition = templates(&keys.partition, true);
        let sort = templates(&keys.sort, false);
        let mut index = Index {
            keys,
            partition,
            sort,
            condition: None,
            omission: None,
        };
        if keys.index.is_some() {
            index.settle_what_it_holds(&holds, fields);
        }
        indexes.push(index);
    }
    indexes
}

impl Index<'_> {
    pub fn title(&self) -> &str {
        self.keys.index.as_deref().unwrap_or("table")
    }

    pub fn is_used(&self) -> bool {
        self.omission.is_none()
    }

    /// The fields of its blanks, in key order.
    pub fn fields(&self) -> impl Iterator<Item = usize> {
        self.partition
            .iter()
            .chain(&self.sort)
            .flat_map(|template| template.fields.iter().copied())
    }

    pub fn has_fixed_text(&self) -> bool {
        self.partition
            .iter()
            .chain(&self.sort)
            .flat_map(Template::fixed_text)
            .any(|text| !text.is_empty())
    }

    fn has_unexplained_partition(&self) -> bool {
        self.partition
            .iter()
            .any(|template| template.text.contains("{*}"))
    }

    /// The other fields that a read must have values for, to be bounded by `date`; `None` if it has no such blank.
    pub fn fields_needed_for(&self, is_the_date: impl Fn(usize) -> bool) -> Option<Vec<usize>> {
        let in_partition = self
            .partition
            .iter()
            .map(|template| template.fields.len())
            .sum::<usize>();
        let date_at = self.fields().position(&is_the_date)?;
        Some(
            self.fields()
                .take(date_at.max(in_partition))
                .filter(|field| !is_the_date(*field))
                .collect(),
        )
    }

    /// `holds` says of each item whether it is in the index.
    fn settle_what_it_holds(&mut self, holds: &[bool], fields: &[Field]) {
        if self.has_unexplained_partition() {
            self.omission = Some("no field explains its {*}".into());
            return;
        }
        let has_its_fields = |item: usize| self.fields().all(|at| fields[at].texts[item].is_some());
        let lacking: Vec<usize> = (0..holds.len())
            .filter(|item| !holds[*item] && has_its_fields(*item))
            .collect();
        if lacking.is_empty() {
            return;
        }
        self.condition = fields
            .iter()
            .find_map(|field| condition_on(field, holds, &lacking));
        if self.condition.is_none() {
            self.omission =
                Some("it lacks some items. Say which it holds, with where = \"…\"".into());
        }
    }
}

/// A condition on a category that the items in an index meet, and none of those that it is `lacking`.
fn condition_on(field: &Field, holds: &[bool], lacking: &[usize]) -> Option<String> {
    if !field.is_used() || !(field.ty == Type::Bool || field.has_few_values(FEW_VALUES)) {
        return None;
    }
    let text = |item: usize| field.values[item].text(&jiff::tz::TimeZone::UTC);
    let inside: BTreeSet<_> = (0..holds.len())
        .filter(|item| holds[*item])
        .map(text)
        .collect::<Option<_>>()?;
    if lacking
        .iter()
        .filter_map(|item| text(*item))
        .any(|text| inside.contains(&text))
    {
        return None;
    }
    let quoted: Vec<String> = inside
        .iter()
        .map(|text| format!("'{}'", text.replace('\'', "''")))
        .collect();
    Some(format!("{} in ({})", field.name, quoted.join(", ")))
}

//! Finds the fields that hold another dataset's id, by their names or by their values.

use std::collections::BTreeSet;

use super::draft::{Columns, Draft, Link, TableDraft};
use super::fields::Field;
use super::names::{self, words};
use crate::value::Type;

/// A shorter id can equal another kind's by chance.
const UNMISTAKABLE_ID_BYTES: usize = 10;

/// A dataset whose key is made of one field.
struct Target {
    dataset: String,
    identity: Field,
    is_named_as_lines: bool,
}

pub fn find(tables: &mut [TableDraft]) {
    let datasets = tables.iter().flat_map(|table| &table.datasets);
    let targets: Vec<Target> = datasets
        .filter_map(|dataset| {
            Some(Target {
                dataset: dataset.name.clone(),
                identity: dataset.identity()?.clone(),
                is_named_as_lines: is_named_as_lines(&dataset.name),
            })
        })
        .collect();
    for dataset in tables.iter_mut().flat_map(|table| &mut table.datasets) {
        let others: Vec<&Target> = targets
            .iter()
            .filter(|target| target.dataset != dataset.name)
            .collect();
        dataset.columns.links = links_of(&dataset.columns, &others, &[]);
        dataset.parent = parent_of(dataset, &others);
        for lines in &mut dataset.lines {
            lines.columns.links = links_of(&lines.columns, &others, &dataset.columns.links);
        }
    }
}

fn is_named_as_lines(dataset: &str) -> bool {
    words(dataset)
        .last()
        .is_some_and(|last| names::is_one_of(last, "items lines details item line"))
}

/// Lines are kept in their parent's partition, or in one that has its id.
fn parent_of(dataset: &Draft, targets: &[&Target]) -> Option<String> {
    let partition = dataset.indexes[0].partition[0].fields.last()?;
    let link = dataset
        .columns
        .links
        .iter()
        .find(|link| link.by == dataset.columns.fields[*partition].name)?;
    let parent = targets
        .iter()
        .find(|target| target.dataset == link.dataset)?;
    // `warehouse_items` are no lines of `products`, whichever their partition is.
    let mut stem = words(&dataset.name);
    stem.pop();
    let is_of_it = stem.is_empty()
        || stem == ["line"]
        || names::is_one_row_of(&stem.join("_"), &parent.dataset);
    (is_named_as_lines(&dataset.name) && is_of_it && !parent.is_named_as_lines)
        .then(|| link.name.clone())
}

fn links_of(columns: &Columns, targets: &[&Target], parent_links: &[Link]) -> Vec<Link> {
    let mut links: Vec<Link> = Vec::new();
    for field in columns.fields.iter().filter(|field| field.is_used()) {
        let of_its_type = || {
            targets
                .iter()
                .filter(|target| target.identity.ty == field.ty)
        };
        let by_name = of_its_type().find(|target| target.is_named_by(field));
        let Some(target) =
            by_name.or_else(|| of_its_type().find(|target| target.has_the_values_of(field)))
        else {
            continue;
        };
        let is_taken = |name: &str| {
            links
                .iter()
                .chain(parent_links)
                .any(|link| link.name == name)
        };
        let name = names::unused(&target.link_name(field), is_taken);
        links.push(Link {
            name,
            dataset: target.dataset.clone(),
            by: field.name.clone(),
        });
    }
    links
}

/// The words of a name before its `id`; `None` if it ends otherwise.
fn stem(name: &str) -> Option<Vec<String>> {
    let mut words = words(name);
    words.pop().filter(|last| last == "id")?;
    Some(words)
}

impl Target {
    /// As `customer_id` names `customers`, and Amplify's `customerOrdersId` does.
    fn is_named_by(&self, field: &Field) -> bool {
        let own = words(&self.identity.name).concat();
        let is_telling = !names::is_one_of(&own, "id pk sk key name code uuid");
        (is_telling && own == words(&field.name).concat()) || self.noun_in(field).is_some()
    }

    fn noun_in(&self, field: &Field) -> Option<String> {
        let stem = stem(&field.name)?;
        let nouns = [stem.join("_"), stem.first()?.clone()];
        // `order_item_id` is no order's id, unless its values say so.
        let is_its_noun = |noun: &String| *noun == nouns[0] || self.has_the_values_of(field);
        nouns
            .iter()
            .find(|noun| names::is_one_row_of(noun, &self.dataset) && is_its_noun(noun))
            .cloned()
    }

    fn has_the_values_of(&self, field: &Field) -> bool {
        let values = field.distinct();
        if field.ty != Type::Text
            || values.is_empty()
            || values.iter().any(|id| id.len() < UNMISTAKABLE_ID_BYTES)
        {
            return false;
        }
        let ids: BTreeSet<&str> = self.identity.distinct();
        values.intersection(&ids).count() * 2 > values.len()
    }

    fn link_name(&self, field: &Field) -> String {
        let stem = stem(&field.name).unwrap_or_default().join("_");
        match self.noun_in(field) {
            Some(noun) => noun,
            None if stem.len() > 2 => stem,
            None => self
                .dataset
                .strip_suffix('s')
                .unwrap_or(&self.dataset)
                .into(),
        }
    }
}

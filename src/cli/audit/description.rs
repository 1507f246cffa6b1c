//! Holds what the config says of a table against what DynamoDB says: keys, projections, expiry and capacity.

use crate::catalog::{Dataset, Index, Storage, Template};
use crate::cli::sample::Table;
use crate::hint;

pub fn findings(dataset: &Dataset, storage: &Storage, table: &Table) -> Vec<String> {
    let mut findings: Vec<String> = storage
        .indexes
        .iter()
        .flat_map(|index| of_index(index, table))
        .collect();
    if table.ttl.as_ref() != dataset.ttl.map(|column| &dataset.columns[column].name) {
        findings.push(match &table.ttl {
            Some(name) => format!("Items expire. Set ttl = {name:?}."),
            None => "The table has no TTL. Delete ttl.".into(),
        });
    }
    // The suggested rate is a quarter of the capacity.
    if let Some(rate) = table
        .read_rate
        .filter(|rate| storage.read_rate.is_none_or(|set| set > rate * 4.0))
    {
        findings.push(format!(
            "A question could use up the provisioned capacity. Set read_units_per_second = {rate}."
        ));
    }
    findings
}

fn of_index(index: &Index, table: &Table) -> Vec<String> {
    let title = index.title();
    let Some(keys) = table.keys.iter().find(|keys| keys.index == index.name) else {
        let choices = hint::choices(
            title,
            table.keys.iter().filter_map(|keys| keys.index.as_deref()),
        );
        return vec![format!(
            "{} has no usable index {title}. {choices}",
            table.name
        )];
    };
    let mut findings = Vec::new();
    let are_named = |templates: &[Template], names: &[String]| {
        templates
            .iter()
            .map(|template| &template.attribute)
            .eq(names)
    };
    if !are_named(&index.partition, &keys.partition) || !are_named(&index.sort, &keys.sort) {
        findings.push(format!(
            "The key of {title} is {:?}, sorted by {:?}. Write those, in that order.",
            keys.partition, keys.sort
        ));
    }
    if index
        .templates()
        .any(|template| template.is_number != table.number_keys.contains(&template.attribute))
    {
        findings.push(format!("Set number_keys = {:?}.", table.number_keys));
    }
    if let Some(held) = &keys.projects {
        let is_held = |name: &String| {
            held.iter()
                .chain(keys.attributes())
                .chain(table.keys[0].attributes())
                .any(|other| other == name)
        };
        if !index
            .projects
            .as_ref()
            .is_some_and(|listed| listed.iter().all(is_held))
        {
            findings.push(format!(
                "{title} holds only some attributes. Set projects = {held:?}."
            ));
        }
    }
    findings
}

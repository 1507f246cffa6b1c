//! What only the owner can know: where rows might not count, and where a guess decides a figure.
//!
//! Each question states what the config says, so that deleting it accepts that.

use indexmap::IndexSet;
use jiff::tz::TimeZone;

use super::deletions;
use super::draft::{Draft, TableDraft};
use super::fields::Field;
use super::indexes::Index;

pub fn about(table: &TableDraft, zone: &TimeZone) -> Vec<String> {
    let mut questions = Vec::new();
    questions.extend(versions(table));
    questions.extend(kinds(table));
    questions.extend(zones(table, zone));
    for dataset in &table.datasets {
        questions.extend(deletions(dataset));
        questions.extend(other_marks(dataset));
        questions.extend(outliers(dataset));
        questions.extend(undated(dataset));
        let templates = dataset
            .indexes
            .iter()
            .filter(|index| index.is_used())
            .flat_map(|index| index.partition.iter().chain(&index.sort));
        questions.extend(
            templates
                .flat_map(|template| template.guesses.clone())
                .collect::<IndexSet<_>>(),
        );
        questions.extend(merged_kinds(dataset));
        questions.extend(currencies(dataset));
        if !table.table.is_whole {
            questions.extend(unproved_by_a_sample(dataset));
        }
    }
    questions
}

fn joined<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> Option<String> {
    let texts: IndexSet<String> = texts.into_iter().map(|text| text.as_ref().into()).collect();
    (!texts.is_empty()).then(|| Vec::from_iter(texts).join(", "))
}

fn versions(table: &TableDraft) -> Option<String> {
    let versions = table.versions.as_ref()?;
    let attribute = &versions.attribute;
    Some(match versions.copies.len() {
        0 => format!(
            "{attribute} holds version numbers, and each version counts as a row, so a sum takes in all of them."
        ),
        copies => format!(
            "{copies} items with a version number in {attribute} are earlier copies, and do not count."
        ),
    })
}

fn kinds(table: &TableDraft) -> Option<String> {
    let told = table
        .datasets
        .iter()
        .filter(|dataset| dataset.kind.is_told_by_sort_key);
    let names = joined(told.map(|dataset| &dataset.name))?;
    Some(format!(
        "Only the sort key tells these kinds of item apart, and each is a dataset of its own: {names}."
    ))
}

fn merged_kinds(dataset: &Draft) -> Option<String> {
    let words = joined(&dataset.kind.merged_words)?;
    Some(format!(
        "Items with these sort keys are of one kind, and all count as {}: {words}.",
        dataset.name
    ))
}

fn zones(table: &TableDraft, zone: &TimeZone) -> Option<String> {
    let fields = table.datasets.iter().flat_map(Draft::used_fields);
    let names = joined(
        fields
            .filter(|field| field.is_zoneless())
            .map(|field| &field.name),
    )?;
    let zone = zone.iana_name().unwrap_or("UTC");
    Some(format!(
        "These times name no zone, and are read as {zone}: {names}. For another, give each a zone."
    ))
}

fn deletions(dataset: &Draft) -> Option<String> {
    // Where a library is known to mark items and no item has the mark yet, there is nothing to look at.
    let is_seen = dataset.deleted > 0
        || dataset
            .deletion_marks
            .0
            .keys()
            .any(|attribute| attribute != "_deleted");
    let attributes = joined(dataset.deletion_marks.0.keys()).filter(|_| is_seen)?;
    let Draft { name, deleted, .. } = dataset;
    Some(format!(
        "Items that {attributes} marks as deleted ({deleted} were read) do not count as {name}. To count them, remove that from except."
    ))
}

/// `except` sees only an item's top level.
fn other_marks(dataset: &Draft) -> Option<String> {
    let marks = dataset
        .used_fields()
        .filter(|field| deletions::is_named_as_a_mark(&field.name));
    let names = joined(marks.map(|field| &field.name))?;
    Some(format!(
        "In {}, rows that {names} marks as deleted still count, unless a question leaves them out.",
        dataset.name
    ))
}

fn outliers(dataset: &Draft) -> Option<String> {
    let attributes = joined(dataset.outliers.attributes())?;
    Some(format!(
        "{} items look like totals or counters by their {attributes}, and do not count as {}.",
        dataset.odd, dataset.name
    ))
}

fn undated(dataset: &Draft) -> Option<String> {
    let own = &dataset.columns.fields[dataset.date_field?];
    let lacking = own.texts.len() - own.count();
    (lacking > 0).then(|| {
        format!(
            "{lacking} of {} have no {}, and are in no question by date.",
            dataset.name, own.name
        )
    })
}

fn currencies(dataset: &Draft) -> Vec<String> {
    let mut questions = Vec::new();
    let amounts: Vec<&Field> = dataset
        .used_fields()
        .filter(|field| field.currency.is_some())
        .collect();
    if let (Some(names), Some(currency)) = (
        joined(amounts.iter().map(|field| &field.name)),
        joined(amounts.iter().flat_map(|field| &field.currency)),
    ) {
        questions.push(format!("In {}, these amounts are in each row's {currency}, and are added up only within one: {names}.", dataset.name));
    }
    for field in dataset.used_fields() {
        if let [first, _, ..] = &field.currency_signs[..] {
            let signs = field.currency_signs.join(" and ");
            questions.push(format!("{} holds amounts in {signs}. Only those in {first} are read, and the others make a result partial.", field.name));
        }
    }
    questions
}

fn unproved_by_a_sample(dataset: &Draft) -> Option<String> {
    let mut claims = Vec::new();
    if dataset.only.0.is_empty() && dataset.indexes[0].has_fixed_text() {
        claims.push("every one has a key of the form given".to_string());
    }
    for index in dataset
        .indexes
        .iter()
        .skip(1)
        .filter(|index| index.is_used())
    {
        claims.push(claim_of(index, &dataset.columns.fields));
    }
    if let Some(first_date) = dataset.first_date {
        claims.push(format!("none is dated before {first_date}"));
    }
    (!claims.is_empty()).then(|| {
        format!(
            "Only a sample of {} was read, so this is not proved: {}.",
            dataset.name,
            claims.join("; ")
        )
    })
}

fn claim_of(index: &Index, fields: &[Field]) -> String {
    let optional = joined(
        index
            .fields()
            .map(|at| &fields[at])
            .filter(|field| !field.is_always_present())
            .map(|field| &field.name),
    );
    let which = match (&index.condition, optional) {
        (Some(condition), _) => format!(" where {condition}"),
        (None, Some(names)) => format!(" that has {names}"),
        (None, None) => String::new(),
    };
    let partitions =
        joined(index.partition.iter().map(|template| &template.text)).unwrap_or_default();
    format!(
        "{} holds every one{which}, under {partitions}",
        index.title()
    )
}

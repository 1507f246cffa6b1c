//! Prints inferred datasets as a commented `dynask.toml`.

use super::dataset::{Dataset, Index, Link};
use super::fields::Field;
use super::has_word;
use crate::cli::terminal::harmless;

pub fn config(datasets: &[Dataset], zone: &str) -> String {
    let mut lines = vec![
        "# Written by `dynask init`. Only the fields listed here are ever read. docs/your-table.md explains every key."
            .into(),
        format!("timezone = {}", quoted(zone)),
        "# notes = \"What Claude should know: the currency, the fiscal year, what counts as revenue.\"".into(),
    ];
    datasets
        .iter()
        .for_each(|dataset| write_dataset(dataset, &mut lines));
    lines.join("\n") + "\n"
}

/// JSON's escapes are TOML's too, and keep any stored text on one line.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text)
        .to_string()
        .replace('\u{7f}', "\\u007f")
}

fn key(name: &str) -> String {
    if !name.is_empty()
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    {
        name.into()
    } else {
        quoted(name)
    }
}

fn list<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    format!(
        "[{}]",
        texts.into_iter().map(quoted).collect::<Vec<_>>().join(", ")
    )
}

fn path(names: &[String]) -> String {
    if let [name] = names {
        quoted(name)
    } else {
        list(names.iter().map(String::as_str))
    }
}

fn write_dataset(dataset: &Dataset, out: &mut Vec<String>) {
    let Dataset {
        name,
        table,
        fields,
        indexes,
        ..
    } = dataset;
    out.push(String::new());
    out.extend(dataset.advice().iter().flat_map(|advice| {
        harmless(advice)
            .lines()
            .map(|line| format!("# {line}"))
            .collect::<Vec<_>>()
    }));
    out.extend([
        format!("[datasets.{name}]"),
        format!("table = {}", quoted(&table.name)),
    ]);
    out.extend(
        indexes
            .first()
            .map(|own| format!("key = {}", templates(own, 0..own.templates.len()))),
    );
    out.extend((!table.number_keys.is_empty()).then(|| {
        format!(
            "number_keys = {}",
            list(table.number_keys.iter().map(String::as_str))
        )
    }));
    let doubts = indexes
        .first()
        .and_then(|own| own.doubts(fields, table.is_whole));
    out.extend(doubts.map(|doubts| format!("confirm = {}", quoted(&doubts))));
    out.extend(
        dataset.mark.iter().map(|(attribute, value)| {
            format!("only = {{ {} = {} }}", key(attribute), quoted(value))
        }),
    );
    let last_key = table.keys[0]
        .attributes()
        .last()
        .filter(|_| !dataset.except.is_empty());
    out.extend(last_key.map(|name| {
        format!(
            "except = {{ {} = {} }}",
            key(name),
            list(dataset.except.iter().map(String::as_str))
        )
    }));
    out.extend(
        dataset
            .date_field
            .map(|at| format!("date_field = {}", quoted(&fields[at].name))),
    );
    let label = fields
        .iter()
        .find(|field| !field.is_private && field.name.eq_ignore_ascii_case("name"))
        .filter(|_| dataset.identity().is_some());
    out.extend(label.map(|field| format!("label = {}", quoted(&field.name))));
    out.extend(
        table
            .ttl
            .iter()
            .map(|attribute| format!("ttl = {}", quoted(attribute))),
    );
    out.extend(table.read_rate.map(|rate| {
        format!("read_units_per_second = {rate:?} # a quarter of the provisioned capacity")
    }));
    out.push("# scan = true # lets a question read the whole table, within its budget".into());
    out.extend(dataset.links.iter().map(link));

    out.push(format!("\n[datasets.{name}.fields]"));
    for (at, field) in fields.iter().enumerate() {
        let is_keyed = indexes
            .iter()
            .skip(1)
            .any(|index| index.fields().any(|keyed| keyed == at));
        let is_own_date = dataset
            .date_field
            .is_some_and(|date| date == at || fields[date].day_of.as_ref() == Some(&field.name));
        let required = Some(field.is_always_present())
            .filter(|is| if is_own_date { !is } else { *is && is_keyed });
        out.push(field_line(field, required));
    }
    for index in indexes.iter().skip(1) {
        write_index(dataset, index, out);
    }
    for lines in &dataset.lines {
        out.push(format!(
            "\n[datasets.{}]\nlines = {{ of = {}, attribute = {} }}",
            lines.name,
            quoted(name),
            path(&lines.path)
        ));
        out.extend(lines.links.iter().map(link));
        out.push(format!("\n[datasets.{}.fields]", lines.name));
        out.extend(lines.fields.iter().map(|field| field_line(field, None)));
    }
}

fn link(link: &Link) -> String {
    format!(
        "links.{} = {{ dataset = {}, by = {} }}",
        key(&link.name),
        quoted(&link.dataset),
        quoted(&link.by)
    )
}

fn field_line(field: &Field, required: Option<bool>) -> String {
    let stored = &field.stored;
    let is_listed = field.is_listed && !field.is_private;
    let settings = [
        Some(("type", quoted(field.ty.name()))),
        (stored.path != [field.name.clone()]).then(|| ("attribute", path(&stored.path))),
        (!stored.prefix.is_empty()).then(|| ("prefix", quoted(&stored.prefix))),
        stored.part.map(|part| ("part", (part + 1).to_string())),
        field.spelling.map(|spelling| ("stored", quoted(spelling))),
        field.day_of.as_ref().map(|time| ("day_of", quoted(time))),
        required.map(|is| ("required", is.to_string())),
        field
            .description
            .as_ref()
            .filter(|_| !field.is_private)
            .map(|text| ("description", quoted(text))),
        is_listed.then(|| ("values", list(field.distinct()))),
        (is_listed && field.name.is_ascii() && has_word(&field.name, "status state"))
            .then(|| ("parameter", "true".into())),
    ];
    let settings: Vec<_> = settings
        .into_iter()
        .flatten()
        .map(|(name, value)| format!("{name} = {value}"))
        .collect();
    let line = format!("{} = {{ {} }}", key(&field.name), settings.join(", "));
    if field.is_private {
        format!("# {line} # left out: it looks like a secret or a contact detail")
    } else {
        line
    }
}

fn templates(index: &Index, range: std::ops::Range<usize>) -> String {
    let pairs = index
        .keys
        .attributes()
        .zip(&index.templates)
        .map(|(name, template)| format!("{} = {}", key(name), quoted(&template.text)));
    format!("{{ {} }}", pairs.collect::<Vec<_>>()[range].join(", "))
}

fn write_index(dataset: &Dataset, index: &Index, out: &mut Vec<String>) {
    let (keys, partitions) = (index.keys, index.keys.partition.len());
    let mut lines = vec![
        format!("[[datasets.{}.indexes]]", dataset.name),
        format!(
            "name = {}",
            quoted(keys.index.as_deref().unwrap_or_default())
        ),
        format!("partition = {}", templates(index, 0..partitions)),
    ];
    lines.extend((!keys.sort.is_empty()).then(|| {
        format!(
            "sort = {}",
            templates(index, partitions..index.templates.len())
        )
    }));
    lines.extend(
        keys.projects
            .iter()
            .map(|held| format!("projects = {}", list(held.iter().map(String::as_str)))),
    );
    lines.extend(
        index
            .condition
            .iter()
            .flatten()
            .map(|condition| format!("where = {}", quoted(condition))),
    );
    out.push(String::new());
    if index.is_usable() {
        lines.extend(
            index
                .doubts(&dataset.fields, dataset.table.is_whole)
                .map(|doubts| format!("confirm = {}", quoted(&doubts))),
        );
        out.extend(lines);
    } else {
        let why = if index.condition.is_err() {
            "it lacks some items. Say which it holds, with where = \"…\""
        } else {
            "no field explains its {*}"
        };
        out.push(format!("# Left out, since {why}."));
        out.extend(lines.iter().map(|line| format!("# {line}")));
    }
}

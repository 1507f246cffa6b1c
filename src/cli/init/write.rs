//! Prints drafts as a commented `dynask.toml`.

use jiff::tz::TimeZone;

use super::draft::{Columns, Draft, Lines, TableDraft};
use super::fields::{Field, Listing};
use super::indexes::Index;
use super::keys::Template;
use super::names::has_word;
use super::patterns::Tests;
use crate::catalog::Case;
use crate::cli::sample::Table;
use crate::cli::terminal::harmless;
use crate::input;
use crate::value::Type;

/// The lines of the file.
#[derive(Default)]
struct Out(Vec<String>);

pub fn config(tables: &[TableDraft], zone: &TimeZone) -> String {
    let mut out = Out::default();
    out.comment("Written by `dynask init`. Only the fields listed here reach Claude. docs/your-table.md explains every key.");
    out.set("timezone", quoted(zone.iana_name().unwrap_or("UTC")));
    out.comment("notes = \"What Claude should know: the fiscal year, what counts as revenue.\"");
    out.comment("For the page, set currency = \"USD\" here and unit = \"money\" on each amount, and name things in [labels.en].");
    for table in tables {
        if !table.unused_kinds.is_empty() {
            out.blank();
            let kinds = table.unused_kinds.join(", ");
            out.comment(&format!(
                "{} also holds items that are a library's own, or wholly private, and are in no dataset: {kinds}.",
                table.table.name
            ));
        }
        for (at, dataset) in table.datasets.iter().enumerate() {
            out.dataset(
                dataset,
                table.table,
                if at == 0 { &table.questions } else { &[] },
            );
        }
    }
    out.0.join("\n") + "\n"
}

impl Out {
    fn blank(&mut self) {
        self.0.push(String::new());
    }

    fn comment(&mut self, text: &str) {
        self.0
            .extend(harmless(text).lines().map(|line| format!("# {line}")));
    }

    fn set(&mut self, name: &str, value: impl std::fmt::Display) {
        self.0.push(format!("{name} = {value}"));
    }

    fn heading(&mut self, heading: String) {
        self.blank();
        self.0.push(heading);
    }

    fn dataset(&mut self, dataset: &Draft, table: &Table, questions: &[String]) {
        let name = &dataset.name;
        self.heading(format!("[datasets.{name}]"));
        dataset
            .advice
            .iter()
            .for_each(|advice| self.comment(advice));
        if !questions.is_empty() {
            self.set("confirm", quoted(&questions.join(" ")));
        }
        self.storage(dataset, table);
        self.dates(dataset);
        let label = dataset.columns.fields.iter().find(|field| {
            field.is_used()
                && field.ty == Type::Text
                && field.name.eq_ignore_ascii_case("name")
                && dataset.identity().is_some()
        });
        if let Some(label) = label {
            self.set("label", quoted(&label.name));
        }
        self.links(&dataset.columns);
        if let Some(link) = &dataset.parent {
            self.set(
                "parent",
                format!(
                    "{} # a row has its fields too, and counts only while it is there",
                    quoted(link)
                ),
            );
        }

        self.heading(format!("[datasets.{name}.fields]"));
        for (at, field) in dataset.columns.fields.iter().enumerate() {
            self.field(field, &presence(dataset, at));
        }
        self.left_out(&dataset.columns);
        dataset
            .indexes
            .iter()
            .skip(1)
            .for_each(|index| self.index(name, index));
        dataset
            .lines
            .iter()
            .for_each(|lines| self.lines(name, lines));
    }

    fn storage(&mut self, dataset: &Draft, table: &Table) {
        self.set("table", quoted(&table.name));
        let own = &dataset.indexes[0];
        self.set(
            "key",
            templates(own.keys.attributes(), own.partition.iter().chain(&own.sort)),
        );
        if !table.number_keys.is_empty() {
            self.set("number_keys", list(&table.number_keys));
        }
        for (name, tests) in [("only", &dataset.only), ("except", &dataset.except)] {
            if !tests.0.is_empty() {
                self.set(name, patterns(tests));
            }
        }
        if let Some(attribute) = &table.ttl {
            self.set("ttl", quoted(attribute));
        }
        if let Some(rate) = table.read_rate {
            self.set(
                "read_units_per_second",
                format!("{rate:?} # a quarter of the provisioned capacity"),
            );
        }
        let scan = format!(
            "scan = true # lets a question read the whole table, now about {:.0} read units",
            table.units.ceil()
        );
        if dataset.may_scan {
            self.0.push(scan)
        } else {
            self.comment(&scan)
        }
    }

    fn dates(&mut self, dataset: &Draft) {
        if let Some(own) = dataset.date_field {
            self.set("date_field", quoted(&dataset.columns.fields[own].name));
        }
        if let Some(date) = dataset.first_date {
            self.set("first_date", date);
        }
        if let Some(days) = dataset.retention_days {
            self.set(
                "retention_days",
                format!("{days} # items expire this long after their date"),
            );
        }
    }

    fn links(&mut self, columns: &Columns) {
        for link in &columns.links {
            self.set(
                &format!("links.{}", key(&link.name)),
                inline([("dataset", quoted(&link.dataset)), ("by", quoted(&link.by))]),
            );
        }
    }

    fn field(&mut self, field: &Field, more: &[(&str, String)]) {
        let settings = how_stored(field)
            .into_iter()
            .chain(more.iter().cloned())
            .chain(meaning(field));
        let line = format!("{} = {}", key(&field.name), inline(settings));
        match field.omission {
            Some(reason) => self.comment(&format!("{line} # left out: {reason}")),
            None => self.0.push(line),
        }
    }

    fn left_out(&mut self, columns: &Columns) {
        for left_out in &columns.left_out {
            self.comment(&format!(
                "{} is no field: {}.",
                key(&left_out.path.join("_")),
                left_out.reason
            ));
        }
    }

    fn index(&mut self, dataset: &str, index: &Index) {
        let keys = index.keys;
        let mut own = Self(vec![format!("[[datasets.{dataset}.indexes]]")]);
        own.set("name", quoted(index.title()));
        own.set("partition", templates(&keys.partition, &index.partition));
        if !keys.sort.is_empty() {
            own.set("sort", templates(&keys.sort, &index.sort));
        }
        if let Some(held) = &keys.projects {
            own.set("projects", list(held));
        }
        if let Some(condition) = &index.condition {
            own.set("where", quoted(condition));
        }
        self.blank();
        match &index.omission {
            Some(reason) => {
                self.comment(&format!("Left out, since {reason}.\n{}", own.0.join("\n")))
            }
            None => self.0.extend(own.0),
        }
    }

    fn lines(&mut self, parent: &str, lines: &Lines) {
        self.heading(format!("[datasets.{}]", lines.name));
        self.set(
            "lines",
            inline([("of", quoted(parent)), ("attribute", path(&lines.path))]),
        );
        self.links(&lines.columns);
        self.heading(format!("[datasets.{}.fields]", lines.name));
        lines
            .columns
            .fields
            .iter()
            .for_each(|field| self.field(field, &[]));
        self.left_out(&lines.columns);
    }
}

/// A field's `required` and `future`, where they differ from the default.
fn presence(dataset: &Draft, at: usize) -> Vec<(&'static str, String)> {
    let is_always_present = dataset.columns.fields[at].is_always_present();
    let mut settings = Vec::new();
    if dataset.is_own_date(at) {
        settings.extend((!is_always_present).then(|| ("required", "false".into())));
        settings.extend(dataset.lies_ahead.then(|| ("future", "true".into())));
    } else if is_always_present
        && dataset
            .indexes
            .iter()
            .skip(1)
            .any(|index| index.fields().any(|keyed| keyed == at))
    {
        settings.push(("required", "true".into()));
    }
    settings
}

fn how_stored(field: &Field) -> Vec<(&'static str, String)> {
    let stored = &field.stored;
    let case = Case::ALL
        .into_iter()
        .find(|(case, _)| Some(*case) == stored.case);
    let settings = [
        Some(("type", quoted(field.ty.name()))),
        (stored.path != [field.name.as_str()]).then(|| ("attribute", path(&stored.path))),
        (!stored.other_names.is_empty()).then(|| ("also", list(&stored.other_names))),
        (!stored.prefix.is_empty()).then(|| ("prefix", quoted(&stored.prefix))),
        stored.part.map(|part| ("part", (part + 1).to_string())),
        (stored.separator != '#').then(|| ("separator", quoted(&stored.separator.to_string()))),
        field
            .spelling
            .as_ref()
            .map(|spelling| ("stored", quoted(spelling))),
        case.map(|(_, word)| ("case", quoted(word))),
        field.day_of.as_ref().map(|time| ("day_of", quoted(time))),
        field
            .currency
            .as_ref()
            .map(|currency| ("currency", quoted(currency))),
    ];
    settings.into_iter().flatten().collect()
}

/// What Claude is told of a field. It shows values, so a field that is left out has none of it.
fn meaning(field: &Field) -> Vec<(&'static str, String)> {
    if !field.is_used() {
        return Vec::new();
    }
    let mut settings = Vec::new();
    let in_cents =
        (field.ty == Type::Number && has_word(&field.name, "cents")).then_some("In cents.");
    settings.extend(
        field
            .description
            .as_deref()
            .or(in_cents)
            .map(|text| ("description", quoted(text))),
    );
    if field.listing != Listing::None {
        settings.push(("values", list(field.listed_values())));
    }
    match field.listing {
        Listing::Open => settings.push(("closed", "false".into())),
        Listing::Closed if field.name.is_ascii() && !input::is_parameter(&field.name) => {
            settings.push(("parameter", "true".into()))
        }
        Listing::Closed | Listing::None => {}
    }
    settings
}

/// JSON's escapes are TOML's too, and keep any stored text on one line.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text)
        .to_string()
        .replace('\u{7f}', "\\u007f")
}

fn key(name: &str) -> String {
    let is_bare = !name.is_empty()
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_bare { name.into() } else { quoted(name) }
}

fn list<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> String {
    format!(
        "[{}]",
        Vec::from_iter(texts.into_iter().map(|text| quoted(text.as_ref()))).join(", ")
    )
}

/// One text, or a list of several.
fn path(names: &[String]) -> String {
    if let [name] = names {
        quoted(name)
    } else {
        list(names)
    }
}

fn inline<'n>(settings: impl IntoIterator<Item = (&'n str, String)>) -> String {
    let settings: Vec<String> = settings
        .into_iter()
        .map(|(name, value)| format!("{} = {value}", key(name)))
        .collect();
    format!("{{ {} }}", settings.join(", "))
}

fn templates<'t>(
    names: impl IntoIterator<Item = &'t String>,
    templates: impl IntoIterator<Item = &'t Template>,
) -> String {
    inline(
        names
            .into_iter()
            .zip(templates)
            .map(|(name, template)| (name.as_str(), quoted(&template.text))),
    )
}

fn patterns(tests: &Tests) -> String {
    inline(
        tests
            .0
            .iter()
            .map(|(attribute, patterns)| (attribute.as_str(), path(patterns))),
    )
}

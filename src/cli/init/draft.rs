//! The config of one table while it is worked out: a dataset for each kind of item, with its fields, keys and dates.

use std::collections::BTreeSet;

use jiff::civil::Date;

use super::fields::{FEW_VALUES, Field, Listing, STATUS_WORDS};
use super::indexes::Index;
use super::keys::Template;
use super::kinds::Kind;
use super::names::{self, has_word};
use super::outliers::Outliers;
use super::patterns::Tests;
use super::privacy;
use super::versions::Versions;
use crate::cli::sample::Table;
use crate::value::Type;

/// The most partitions that a field's values are listed for.
const MAX_LISTED_PARTITIONS: usize = 40;
/// A shop gains these all the time, however few it has today.
const GROWING_WORDS: &str = "customer user member client order account device session player";
const LONGEST_NAME: usize = 48;

pub struct TableDraft<'a> {
    pub table: &'a Table,
    /// The attribute that names an item's kind, if there is one.
    pub kind_attribute: Option<String>,
    pub datasets: Vec<Draft<'a>>,
    pub versions: Option<Versions>,
    /// The kinds of item that a library keeps for itself, or that have nothing but private attributes.
    pub unused_kinds: Vec<String>,
    /// What the owner is asked to confirm, each as a sentence.
    pub questions: Vec<String>,
}

pub struct Draft<'a> {
    pub name: String,
    /// Its `items` are those that should be rows, which deleted ones are not.
    pub kind: Kind,
    pub only: Tests,
    pub except: Tests,
    /// The part of `except` that leaves deleted items out, and how many of them there are.
    pub deletion_marks: Tests,
    pub deleted: usize,
    /// Likewise for items that are no rows like the rest.
    pub outliers: Outliers,
    pub odd: usize,
    /// The link to the rows that its rows are lines of.
    pub parent: Option<String>,
    pub columns: Columns,
    /// The table's own key first.
    pub indexes: Vec<Index<'a>>,
    pub date_field: Option<usize>,
    pub first_date: Option<Date>,
    pub retention_days: Option<u16>,
    /// Its own date is later than today for some item.
    pub lies_ahead: bool,
    pub may_scan: bool,
    pub lines: Vec<Lines>,
    /// What the owner should know, and need not settle.
    pub advice: Vec<String>,
}

/// The attributes of some items or lines. Each is a field, or a comment that says why not.
#[derive(Default)]
pub struct Columns {
    pub fields: Vec<Field>,
    pub left_out: Vec<LeftOut>,
    pub links: Vec<Link>,
}

pub struct LeftOut {
    pub path: Vec<String>,
    pub reason: &'static str,
}

pub struct Lines {
    pub name: String,
    pub path: Vec<String>,
    pub columns: Columns,
}

pub struct Link {
    pub name: String,
    pub dataset: String,
    pub by: String,
}

impl Columns {
    /// In a list of settings such as `{name: "DB_PASSWORD", value: …}`, only the name shows what the value is.
    pub fn hide_values_of_secret_settings(&mut self) {
        let names_one = |field: &Field| {
            field
                .distinct()
                .into_iter()
                .any(|text| !text.contains(' ') && privacy::names_a_secret(text))
        };
        if self.fields.iter().any(names_one) {
            for field in self
                .fields
                .iter_mut()
                .filter(|field| has_word(&field.name, "value val data"))
            {
                field.omission = Some(privacy::REASON);
            }
        }
    }
}

impl Draft<'_> {
    /// Whether a field is the dataset's own date, or the time that it is the day of.
    pub fn is_own_date(&self, at: usize) -> bool {
        let fields = &self.columns.fields;
        let is_day_of =
            |day: usize, time: usize| fields[day].day_of.as_ref() == Some(&fields[time].name);
        self.date_field
            .is_some_and(|own| own == at || is_day_of(own, at) || is_day_of(at, own))
    }

    /// The field that alone gives the key.
    pub fn identity(&self) -> Option<&Field> {
        let key = &self.indexes[0];
        let first = key.fields().next()?;
        let is_plain =
            |template: &Template| template.text.matches('{').count() == template.fields.len();
        let is_alone = key.partition.iter().chain(&key.sort).all(is_plain)
            && key.fields().all(|at| at == first);
        Some(&self.columns.fields[first]).filter(|field| is_alone && !field.ty.has_day())
    }

    /// Lists the values of statuses, and of the fields that stand between a read and its dates.
    pub fn list_values(&mut self, is_whole: bool) {
        let fields = &self.columns.fields;
        let can_be_listed = |at: &usize| {
            fields[*at].has_few_values(MAX_LISTED_PARTITIONS)
                && (!has_word(&fields[*at].name, GROWING_WORDS)
                    || has_word(&fields[*at].name, STATUS_WORDS))
        };
        let usable = self.indexes.iter().filter(|index| index.is_used());
        let needed = usable.filter_map(|index| index.fields_needed_for(|at| self.is_own_date(at)));
        let in_keys: BTreeSet<usize> = needed
            .filter(|needed| needed.iter().all(can_be_listed))
            .flatten()
            .collect();

        for (at, field) in self
            .columns
            .fields
            .iter_mut()
            .enumerate()
            .filter(|(_, field)| field.is_used())
        {
            if is_whole
                && field.ty == Type::Text
                && has_word(&field.name, STATUS_WORDS)
                && field.has_few_values(FEW_VALUES)
            {
                field.listing = Listing::Closed;
                continue;
            }
            if in_keys.contains(&at) {
                field.listing = Listing::Open;
            }
            if field.ty == Type::Text
                && (field.listing == Listing::Open || !has_word(&field.name, "id"))
            {
                let values = field.listed_values();
                field.give_examples(&values.iter().map(String::as_str).collect(), field.count());
            }
        }
    }

    /// Its own fields and those of its lines, but for the ones that are left out.
    pub fn used_fields(&self) -> impl Iterator<Item = &Field> {
        let of_lines = self.lines.iter().flat_map(|lines| &lines.columns.fields);
        self.columns
            .fields
            .iter()
            .chain(of_lines)
            .filter(|field| field.is_used())
    }
}

/// Gives the datasets names that differ, and that a tool can have.
pub fn name_apart(tables: &mut [TableDraft]) {
    let mut taken: Vec<String> = Vec::new();
    for table in tables {
        let table_name = names::for_table(&table.table.name);
        for dataset in &mut table.datasets {
            let qualifiers = [
                dataset
                    .kind
                    .words
                    .first()
                    .map(|word| names::words(word).join("_")),
                Some(table_name.clone()),
            ];
            for name in [&mut dataset.name]
                .into_iter()
                .chain(dataset.lines.iter_mut().map(|lines| &mut lines.name))
            {
                let qualified = qualifiers
                    .iter()
                    .flatten()
                    .map(|qualifier| format!("{qualifier}_{name}"));
                let mut choices = [name.clone()]
                    .into_iter()
                    .chain(qualified)
                    .map(|choice| fit_for_a_tool(&choice));
                let choice = choices
                    .find(|choice| !taken.contains(choice))
                    .unwrap_or_else(|| fit_for_a_tool(name));
                *name = names::unused(&choice, |name| taken.iter().any(|other| other == name));
                taken.push(name.clone());
            }
        }
    }
}

fn fit_for_a_tool(name: &str) -> String {
    let plain: String = name
        .chars()
        .filter(char::is_ascii)
        .take(LONGEST_NAME)
        .collect();
    if plain.trim_matches('_').is_empty() {
        "items".into()
    } else {
        plain
    }
}

//! A first guess at the config of one table: a dataset for each kind of item, with its fields, keys and dates.

use std::collections::BTreeSet;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde_json::Value as Json;

use super::attributes::{self, Attribute, Form, lines_at, text_of};
use super::conventions;
use super::exclusions::{self, Tests, Versions};
use super::fields::{FEW_VALUES, Field, Listing, STATUS_WORDS};
use super::indexes::{self, Index};
use super::keys::{Explainer, Template};
use super::kinds::{Kind, Splitter};
use super::names::{self, has_word};
use super::typing::ID_WORDS;
use crate::catalog::Stored;
use crate::cli::sample::Table;
use crate::value::Type;

/// The most partitions that a field's values are listed for.
const MAX_LISTED_PARTITIONS: usize = 40;
/// A shop gains these all the time, however few it has today.
const GROWING_WORDS: &str = "customer user member client order account device session player";
const AMOUNT_WORDS: &str = "total subtotal amount price cost fee fees tax revenue balance value cents discount refund shipping 金額 価格";
const LONGEST_NAME: usize = 48;

pub struct TableDraft<'a> {
    pub table: &'a Table,
    /// The attribute that names an item's kind, if there is one.
    pub kind_attribute: Option<String>,
    pub datasets: Vec<Draft<'a>>,
    pub versions: Option<Versions>,
    /// The kinds of item that a library keeps for itself.
    pub internal_kinds: Vec<String>,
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

/// What all the datasets of one table are drafted from.
struct Drafter<'a, 'd> {
    table: &'a Table,
    /// The table's, with any JSON opened.
    items: &'d [Json],
    kind_attribute: Option<&'d str>,
    versions: Option<&'d Versions>,
    zone: &'d TimeZone,
    now: Timestamp,
}

impl<'a> TableDraft<'a> {
    pub fn of(table: &'a Table, zone: &TimeZone, now: Timestamp) -> Self {
        let items = attributes::opened_items(table);
        let versions = Versions::of(table, &items);
        let is_a_copy = |at: &usize| {
            versions
                .as_ref()
                .is_some_and(|versions| versions.copies.contains(at))
        };
        let splitter = Splitter::new(table, &items);
        let mut kinds = splitter.split((0..items.len()).filter(|at| !is_a_copy(at)).collect());
        let is_internal = |kind: &mut Kind| {
            kind.mark
                .as_deref()
                .is_some_and(conventions::is_internal_kind)
        };
        let internal_kinds = kinds
            .extract_if(.., is_internal)
            .filter_map(|kind| kind.mark)
            .collect();

        let kind_attribute = splitter.attribute.as_deref();
        let drafter = Drafter {
            table,
            items: &items,
            kind_attribute,
            versions: versions.as_ref(),
            zone,
            now,
        };
        let datasets = kinds
            .into_iter()
            .map(|kind| drafter.dataset(kind))
            .collect();
        Self {
            table,
            kind_attribute: splitter.attribute,
            datasets,
            versions,
            internal_kinds,
            questions: Vec::new(),
        }
    }
}

impl<'a> Drafter<'a, '_> {
    fn dataset(&self, mut kind: Kind) -> Draft<'a> {
        let stored: Vec<&Json> = kind.items.iter().map(|at| &self.items[*at]).collect();
        let deletion_marks = exclusions::deletion_marks(&stored);
        kind.items
            .retain(|at| !deletion_marks.catch(&self.items[*at]));
        let live: Vec<&Json> = kind.items.iter().map(|at| &self.items[*at]).collect();
        let deleted = stored.len() - live.len();
        // Deleted items may have lost attributes, so they are learnt from only where there are no others.
        let items = if live.is_empty() { stored } else { live };

        let mut columns = self.own_columns(&items, &kind, &deletion_marks);
        let explainer = Explainer {
            items: &items,
            kind_words: &kind.words,
            zone: self.zone,
        };
        let mut indexes = indexes::explain(self.table, &explainer, &mut columns.fields);
        self.add_unexplained_keys(&items, &indexes, &mut columns);
        self.add_time_of_ids(&items, &mut indexes, &mut columns.fields);

        let mut draft = Draft {
            name: kind.name.clone(),
            only: self.only(&kind, &items),
            except: deletion_marks.clone(),
            deletion_marks,
            deleted,
            lines: self.lines(&items, &kind.name, &mut columns),
            date_field: choose_date(&columns.fields, &indexes),
            kind,
            columns,
            indexes,
            first_date: None,
            retention_days: None,
            lies_ahead: false,
            may_scan: false,
            advice: Vec::new(),
        };
        self.settle_dates(&mut draft, &items);
        draft.list_values(self.table.is_whole);
        draft.tie_amounts_to_currency();
        draft
    }

    fn only(&self, kind: &Kind, items: &[&Json]) -> Tests {
        let mut only = Tests::default();
        if let (Some(attribute), Some(mark)) = (self.kind_attribute, &kind.mark) {
            only.add(attribute, mark);
        }
        if let Some(Versions {
            attribute, current, ..
        }) = self.versions
            && let Some(pattern) = current.iter().find(|pattern| {
                items
                    .iter()
                    .all(|item| exclusions::fits(&item[attribute], pattern))
            })
        {
            only.add(attribute, pattern);
        }
        only
    }

    fn own_columns(&self, items: &[&Json], kind: &Kind, deletion_marks: &Tests) -> Columns {
        let mut columns = Columns::default();
        for attribute in attributes::all(items) {
            let name = attribute.path[0].as_str();
            let is_composite = || {
                items
                    .iter()
                    .any(|item| text_of(&item[name]).is_some_and(|text| text.contains('#')))
            };
            let is_key = self.table.is_key(name);
            let plumbing = if is_key && (conventions::is_generic_key(name) || is_composite()) {
                Some("it is a key, which the templates explain")
            } else if is_key {
                None
            } else if self.table.ttl.as_deref() == Some(name) {
                Some("it says when the item expires")
            } else if self.kind_attribute == Some(name)
                && (kind.mark.is_some() || conventions::names_a_kind(name))
            {
                Some("it names the item's kind")
            } else if deletion_marks.0.contains_key(name) && !has_word(name, STATUS_WORDS) {
                Some("it marks deleted items, which are left out")
            } else {
                items
                    .iter()
                    .find_map(|item| conventions::bookkeeping(name, item))
            };
            match plumbing {
                Some(reason) => columns.left_out.push(LeftOut {
                    path: attribute.path,
                    reason,
                }),
                None => self.add_attribute(&mut columns, attribute, items, &[]),
            }
        }
        columns
    }

    /// `parents` are the fields of the item, if `items` are its lines.
    fn add_attribute(
        &self,
        columns: &mut Columns,
        Attribute { path, form }: Attribute,
        items: &[&Json],
        parents: &[Field],
    ) {
        let mut wanted = path.join("_");
        if parents
            .iter()
            .any(|parent| parent.name.eq_ignore_ascii_case(&wanted))
        {
            wanted = format!("line_{wanted}");
        }
        let taken: Vec<&str> = parents
            .iter()
            .chain(&columns.fields)
            .map(|field| field.name.as_str())
            .collect();
        let name = names::for_field(&wanted, &taken);
        let is_top = parents.is_empty() && path.len() == 1;
        match form {
            Form::Plain => {
                let is_own_key =
                    is_top && self.table.keys[0].attributes().any(|key| *key == path[0]);
                let is_key = is_top && self.table.is_key(&path[0]);
                let meaning = conventions::meaning(&path[0]).map(String::from);
                if let Some(mut field) =
                    Field::of_plain(name, Stored::at(path), items, is_key, self.zone)
                {
                    field.description = meaning;
                    if !is_own_key {
                        field.fold_case(items, self.zone);
                    }
                    columns.fields.push(field);
                }
            }
            Form::List => columns.fields.extend(Field::of_list(name, path, items)),
            Form::Lines if parents.is_empty() => {}
            Form::Lines => columns.left_out.push(LeftOut {
                path,
                reason: "it is a list of maps inside a line",
            }),
            Form::Unusable(reason) => columns.left_out.push(LeftOut { path, reason }),
        }
    }

    /// A key that is not wholly explained holds something that no field does, so it becomes one as it is.
    fn add_unexplained_keys(&self, items: &[&Json], indexes: &[Index], columns: &mut Columns) {
        for index in indexes {
            for (name, template) in index
                .keys
                .attributes()
                .zip(index.partition.iter().chain(&index.sort))
            {
                let is_a_field = columns.fields.iter().any(|field| field.is_whole(name));
                let is_made_of_attributes =
                    conventions::is_all_fixed_but_for_attributes(&template.text);
                if !template.text.contains("{*}") || is_a_field || is_made_of_attributes {
                    continue;
                }
                let taken: Vec<&str> = columns
                    .fields
                    .iter()
                    .map(|field| field.name.as_str())
                    .collect();
                let field = Field::of_plain(
                    names::for_field(name, &taken),
                    Stored::at(vec![name.clone()]),
                    items,
                    true,
                    self.zone,
                );
                if let Some(mut field) = field {
                    // What could not be explained may be a private attribute.
                    field.omission.get_or_insert(
                        "no field explains all of this key, so it may hold something private",
                    );
                    columns
                        .left_out
                        .retain(|left_out| left_out.path != field.stored.path);
                    columns.fields.push(field);
                }
            }
        }
    }

    /// Where items have no date of their own, an id may tell when each was made, and then bounds a read as a sort key.
    fn add_time_of_ids(&self, items: &[&Json], indexes: &mut [Index], fields: &mut Vec<Field>) {
        if fields
            .iter()
            .any(|field| field.ty.has_day() && field.is_used() && field.is_always_present())
        {
            return;
        }
        let name = names::for_field(
            "time",
            &Vec::from_iter(fields.iter().map(|field| field.name.as_str())),
        );
        // The last id of the table's key is the item's own. One before it is its parent's.
        let Some(id) = indexes[0].fields().last() else {
            return;
        };
        let Some(time) = fields[id].time_of_ids(name, items, self.zone, self.now) else {
            return;
        };
        let blank = format!("{{{}}}", fields[id].name);
        let by_time = |template: &Template| Template {
            text: template.text.replace(&blank, &format!("{{{}}}", time.name)),
            fields: template
                .fields
                .iter()
                .map(|at| if *at == id { fields.len() } else { *at })
                .collect(),
        };
        for index in indexes.iter_mut().filter(|index| {
            index
                .partition
                .iter()
                .all(|template| !template.fields.contains(&id))
        }) {
            for template in index
                .sort
                .iter_mut()
                .filter(|template| template.text.contains(&blank))
            {
                *template = by_time(template);
            }
        }
        fields.push(time);
    }

    fn lines(&self, items: &[&Json], parent_name: &str, parent: &mut Columns) -> Vec<Lines> {
        let mut all = Vec::new();
        for Attribute { path, .. } in attributes::all(items)
            .into_iter()
            .filter(|attribute| attribute.form == Form::Lines)
        {
            let lines = lines_at(items, &path);
            let mut columns = Columns::default();
            for attribute in attributes::all(&lines) {
                self.add_attribute(&mut columns, attribute, &lines, &parent.fields);
            }
            if super::fields::is_private_name(&path.join(" "))
                || !columns.fields.iter().any(Field::is_used)
            {
                parent.left_out.push(LeftOut {
                    path,
                    reason: "its lines look like secrets or contact details, or hold nothing plain",
                });
                continue;
            }
            let name = format!("{parent_name}_{}", names::words(&path.join(" ")).join("_"));
            all.push(Lines {
                name,
                path,
                columns,
            });
        }
        all
    }

    /// Where the data starts, whether it runs past today, and how long it is kept.
    fn settle_dates(&self, draft: &mut Draft, items: &[&Json]) {
        let Some(own) = draft.date_field.map(|at| &draft.columns.fields[at]) else {
            return;
        };
        let days: BTreeSet<Date> = own
            .values
            .iter()
            .filter_map(|value| value.wall(self.zone))
            .map(|wall| wall.date())
            .collect();
        let (Some(&first), Some(&last)) = (days.first(), days.last()) else {
            return;
        };
        let today = self.zone.to_datetime(self.now).date();
        draft.lies_ahead = last > today;
        draft.retention_days = self
            .table
            .retention_days(items.iter().copied().zip(&own.values), self.zone)
            .filter(|_| own.is_always_present());

        // Only a table that is well short of its retention can show where it began.
        let age = crate::value::day_of(today) - crate::value::day_of(first);
        let may_have_lost_rows = draft
            .retention_days
            .is_some_and(|days| !self.table.is_whole || age * 2 > i32::from(days));
        if !may_have_lost_rows {
            draft.first_date = Some(if self.table.is_whole {
                first
            } else {
                first.first_of_month()
            });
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
    fn list_values(&mut self, is_whole: bool) {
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

    /// Where rows are in several currencies, a figure over them all would mean nothing.
    fn tie_amounts_to_currency(&mut self) {
        let is_currency = |field: &&Field| {
            field.ty == Type::Text && field.is_used() && has_word(&field.name, "currency ccy 通貨")
        };
        let Some(currency) = self
            .columns
            .fields
            .iter()
            .filter(is_currency)
            .find(|field| field.listed_values().len() > 1)
        else {
            return;
        };
        let currency = currency.name.clone();
        let of_lines = self
            .lines
            .iter_mut()
            .flat_map(|lines| &mut lines.columns.fields);
        for field in self.columns.fields.iter_mut().chain(of_lines) {
            // `total_usd` has been converted already, and a rate is in no currency.
            let is_in_one_currency = has_word(
                &field.name,
                "usd eur jpy gbp base rate percent pct days count",
            );
            if field.ty == Type::Number
                && has_word(&field.name, AMOUNT_WORDS)
                && !has_word(&field.name, ID_WORDS)
                && !is_in_one_currency
            {
                field.currency = Some(currency.clone());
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

/// The date that questions mean unless they name another: one that every item has, and that an index serves.
fn choose_date(fields: &[Field], indexes: &[Index]) -> Option<usize> {
    let dates = (0..fields.len()).filter(|at| fields[*at].ty.has_day() && fields[*at].is_used());
    dates.min_by_key(|at| {
        let field = &fields[*at];
        let is_keyed = indexes
            .iter()
            .any(|index| index.is_used() && index.fields().any(|keyed| keyed == *at));
        let is_later = has_word(&field.name, "updated modified md expires due");
        let is_start = has_word(
            &field.name,
            "order ordered placed created ct purchased sold 注文 受注",
        );
        (
            !field.is_always_present(),
            is_later,
            !is_keyed,
            !is_start,
            field.day_of.is_none(),
            field.ty != Type::Time,
        )
    })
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

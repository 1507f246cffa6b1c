//! Makes the first guess at a table's config.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde_json::Value as Json;

use super::attributes::{self, Attribute, Form, lines_at, text_of};
use super::draft::{Columns, Draft, LeftOut, Lines, TableDraft};
use super::fields::{Field, STATUS_WORDS};
use super::indexes::{self, Index};
use super::keys::{Explainer, Template};
use super::kinds::{Kind, Splitter};
use super::names::{self, has_word};
use super::outliers::Outliers;
use super::patterns::{self, Tests};
use super::versions::Versions;
use super::{conventions, deletions, privacy};
use crate::catalog::Stored;
use crate::cli::sample::Table;
use crate::value::Type;

/// What all the datasets of one table are drafted from.
struct Drafter<'a, 'd> {
    table: &'a Table,
    /// The table's, with any JSON opened.
    items: &'d [Json],
    /// For an attribute that some items call otherwise, those other names.
    other_names: BTreeMap<String, Vec<String>>,
    kind_attribute: Option<&'d str>,
    versions: Option<&'d Versions>,
    zone: &'d TimeZone,
    now: Timestamp,
}

pub fn draft<'a>(table: &'a Table, zone: &TimeZone, now: Timestamp) -> TableDraft<'a> {
    let mut items = attributes::opened_items(table);
    let other_names = attributes::merge_renamed(table, &mut items);
    let versions = Versions::of(table, &items);
    let is_a_copy = |at: &usize| {
        versions
            .as_ref()
            .is_some_and(|versions| versions.copies.contains(at))
    };
    let splitter = Splitter::new(table, &items);
    let kinds = splitter.split((0..items.len()).filter(|at| !is_a_copy(at)).collect());

    let kind_attribute = splitter.attribute.as_deref();
    let drafter = Drafter {
        table,
        items: &items,
        other_names,
        kind_attribute,
        versions: versions.as_ref(),
        zone,
        now,
    };
    let is_of_use = |draft: &Draft| {
        draft.columns.fields.iter().any(Field::is_used)
            && !draft
                .kind
                .mark
                .as_deref()
                .is_some_and(conventions::is_internal_kind)
    };
    let (datasets, unused): (Vec<Draft>, Vec<Draft>) = kinds
        .into_iter()
        .map(|kind| drafter.dataset(kind))
        .partition(is_of_use);
    let unused_kinds = unused.into_iter().map(|draft| draft.name).collect();
    TableDraft {
        table,
        kind_attribute: splitter.attribute,
        datasets,
        versions,
        unused_kinds,
        questions: Vec::new(),
    }
}

impl<'a> Drafter<'a, '_> {
    fn dataset(&self, mut kind: Kind) -> Draft<'a> {
        let stored: Vec<&Json> = kind.items.iter().map(|at| &self.items[*at]).collect();
        let deletion_marks = deletions::marks(&stored);
        kind.items
            .retain(|at| !deletion_marks.catch(&self.items[*at]));
        let deleted = stored.len() - kind.items.len();
        let outliers = Outliers::of(
            self.table,
            &Vec::from_iter(kind.items.iter().map(|at| &self.items[*at])),
        );
        kind.items.retain(|at| !outliers.catch(&self.items[*at]));
        let live: Vec<&Json> = kind.items.iter().map(|at| &self.items[*at]).collect();
        let odd = stored.len() - deleted - live.len();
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

        columns.hide_values_of_secret_settings();

        let mut draft = Draft {
            name: kind.name.clone(),
            only: self.only(&kind, &items),
            except: deletion_marks.clone(),
            deletion_marks,
            deleted,
            outliers,
            odd,
            parent: None,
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
        draft.except.extend(&draft.outliers.except);
        // Several patterns for one attribute would mean any of them, and a version's is the stricter.
        if draft
            .outliers
            .only
            .0
            .keys()
            .all(|attribute| !draft.only.0.contains_key(attribute))
        {
            draft.only.extend(&draft.outliers.only);
        }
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
                    .all(|item| patterns::fits(&item[attribute], pattern))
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
                    if is_top {
                        field.stored.other_names = self
                            .other_names
                            .get(&field.stored.path[0])
                            .cloned()
                            .unwrap_or_default();
                    }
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
        // What every item shares, such as the `v0` of current versions, is no id.
        let is_an_id = |at: &usize| items.len() == 1 || fields[*at].distinct().len() > 1;
        let Some(id) = indexes[0].fields().filter(is_an_id).last() else {
            return;
        };
        let Some(time) = fields[id].time_of_ids(name, items, self.zone, self.now) else {
            return;
        };
        let blank = format!("{{{}}}", fields[id].name);
        let by_time = |template: &Template| Template {
            text: template.text.replace(&blank, &format!("{{{}}}", time.name)),
            guesses: template.guesses.clone(),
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
            columns.hide_values_of_secret_settings();
            if privacy::is_private_name(&path.join(" "))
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

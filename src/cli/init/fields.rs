//! One field of a draft: where it is stored, its type, and whether it is fit for Claude to see.

use std::collections::BTreeSet;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value as Json;

use super::attributes::{elements_of, text_of, typed_at};
use super::names::has_word;
use super::privacy;
use super::typing::{ID_WORDS, Samples, has_offset};
use crate::catalog::{AmountFormat, Case, Spelling, Stored, TimeId};
use crate::value::{Type, Value};

pub const STATUS_WORDS: &str = "status state 状態";
/// A field with up to this many values may be a category.
pub const FEW_VALUES: usize = 12;
const LONGEST_CATEGORY: usize = 40;

#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub stored: Stored,
    pub ty: Type,
    /// The config's `stored`, unless that is the default.
    pub spelling: Option<String>,
    /// For each item, its text as stored.
    pub texts: Vec<Option<String>>,
    pub values: Vec<Value>,
    /// Why it is only a comment, if it is.
    pub omission: Option<&'static str>,
    pub listing: Listing,
    pub day_of: Option<String>,
    /// The field that says which currency it is in.
    pub currency: Option<String>,
    /// The signs that its amounts are written with. Only those with the first are read.
    pub currency_signs: Vec<String>,
    /// For Claude.
    pub description: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Listing {
    None,
    /// Its values are listed so that its partitions can be, and there may be more.
    Open,
    Closed,
}

impl Field {
    /// `None` if no item has a text, number or truth value there.
    pub fn of_plain(
        name: String,
        stored: Stored,
        items: &[&Json],
        is_key: bool,
        zone: &TimeZone,
    ) -> Option<Self> {
        let typed: Vec<&Json> = items
            .iter()
            .map(|item| typed_at(item, &stored.path))
            .collect();
        let piece = |typed: &&Json| {
            stored
                .read(text_of(typed)?, Type::Text, zone)
                .text(zone)
                .map(String::from)
        };
        let texts: Vec<Option<String>> = typed.iter().map(piece).collect();
        let present: Vec<&str> = texts.iter().flatten().map(String::as_str).collect();
        let label = format!("{} {name}", stored.path.join(" "));
        let samples = samples(&label, &present, &typed, is_key)?;
        let guess = samples.guess();

        let mut field = Self::new(name, stored, guess.ty, &samples);
        field.spell(guess.stored);
        if field.stored.amount.is_some() {
            field.currency_signs = samples.currencies();
        }
        field.texts = texts;
        field.read_values(items, zone);
        Some(field)
    }

    pub fn of_list(name: String, path: Vec<String>, items: &[&Json]) -> Option<Self> {
        let elements: Vec<&Json> = items
            .iter()
            .flat_map(|item| elements_of(typed_at(item, &path)))
            .collect();
        let present: Vec<&str> = elements
            .iter()
            .filter_map(|element| text_of(element))
            .collect();
        let label = path.join(" ");
        let samples = samples(&label, &present, &elements, false)?;
        let are_numbers =
            elements.iter().all(|element| element.get("S").is_none()) && samples.has_numbers;
        let ty = if are_numbers {
            Type::Numbers
        } else {
            Type::Texts
        };

        let mut field = Self::new(name, Stored::at(path), ty, &samples);
        field.texts = vec![None; items.len()];
        field.values = vec![Value::Null; items.len()];
        field.give_examples(&present.iter().copied().collect(), present.len());
        Some(field)
    }

    fn new(name: String, stored: Stored, ty: Type, samples: &Samples) -> Self {
        Self {
            name,
            stored,
            ty,
            spelling: None,
            texts: Vec::new(),
            values: Vec::new(),
            omission: privacy::looks_private(samples).then_some(privacy::REASON),
            listing: Listing::None,
            day_of: None,
            currency: None,
            currency_signs: Vec::new(),
            description: None,
        }
    }

    fn spell(&mut self, spelling: Option<String>) {
        if self.ty.has_day() {
            let default = if self.ty == Type::Date {
                "YYYY-MM-DD"
            } else {
                "rfc3339"
            };
            self.stored.spelling =
                Spelling::parse(spelling.as_deref().unwrap_or(default), None).ok();
        } else {
            self.stored.amount = spelling.as_deref().and_then(AmountFormat::from_example);
        }
        self.spelling = spelling;
    }

    fn read_values(&mut self, items: &[&Json], zone: &TimeZone) {
        let read = |item: &&Json| {
            text_of(typed_at(item, &self.stored.path))
                .map(|text| self.stored.read(text, self.ty, zone))
        };
        self.values = items
            .iter()
            .map(|item| read(item).unwrap_or_default())
            .collect();
    }

    /// The time at which each of its ids was made, if they are all of a kind that tells.
    pub fn time_of_ids(
        &self,
        name: String,
        items: &[&Json],
        zone: &TimeZone,
        now: Timestamp,
    ) -> Option<Self> {
        // A random text of the right length gives any time at all, so a recent one for every item is no chance.
        let recent =
            now - SignedDuration::from_hours(24 * 365 * 12)..now + SignedDuration::from_hours(24);
        let tells_a_recent_time = |kind: TimeId| {
            self.texts.iter().all(|id| {
                id.as_ref()
                    .and_then(|id| kind.time_of(id))
                    .is_some_and(|time| recent.contains(&time))
            })
        };
        let (_, word) = TimeId::ALL
            .into_iter()
            .find(|(kind, _)| self.is_used() && tells_a_recent_time(*kind))?;
        let description = Some(format!("When it was made, as {} tells.", self.name));
        let mut time = Self {
            name,
            ty: Type::Time,
            description,
            ..self.clone()
        };
        time.spell(Some(word.into()));
        time.read_values(items, zone);
        Some(time)
    }

    /// Makes one value of those that differ only in letter case, if it is a category that has such.
    pub fn fold_case(&mut self, items: &[&Json], zone: &TimeZone) {
        let distinct = self.distinct();
        let folded: BTreeSet<String> = distinct.iter().map(|text| text.to_lowercase()).collect();
        let is_category = self.ty == Type::Text
            && !has_word(&self.name, ID_WORDS)
            && folded.len() <= 4 * FEW_VALUES;
        if !is_category || folded.len() == distinct.len() {
            return;
        }
        let in_capitals = distinct
            .iter()
            .filter(|text| !text.contains(char::is_lowercase))
            .count();
        self.stored.case = Some(if 2 * in_capitals >= distinct.len() {
            Case::Upper
        } else {
            Case::Lower
        });
        self.read_values(items, zone);
    }

    /// A closed list would refuse the first order from a new country, so most values are only shown as examples.
    pub fn give_examples(&mut self, distinct: &BTreeSet<&str>, seen: usize) {
        let is_text = matches!(self.ty, Type::Text | Type::Texts);
        if is_text
            && !has_word(&self.name, "name note comment")
            && are_categories(distinct, seen, FEW_VALUES)
        {
            self.description.get_or_insert(format!(
                "Such as {}.",
                Vec::from_iter(distinct.iter().copied()).join(", ")
            ));
        }
    }

    pub fn is_used(&self) -> bool {
        self.omission.is_none()
    }

    /// Whether it is all of a top-level attribute.
    pub fn is_whole(&self, attribute: &str) -> bool {
        self.stored.path == [attribute]
            && self.stored.prefix.is_empty()
            && self.stored.part.is_none()
    }

    /// Its texts as they are stored.
    pub fn distinct(&self) -> BTreeSet<&str> {
        self.texts.iter().flatten().map(String::as_str).collect()
    }

    /// Its values as they are read.
    pub fn listed_values(&self) -> BTreeSet<String> {
        self.values
            .iter()
            .filter_map(|value| value.text(&TimeZone::UTC))
            .map(String::from)
            .collect()
    }

    pub fn count(&self) -> usize {
        self.texts.iter().flatten().count()
    }

    pub fn is_always_present(&self) -> bool {
        self.count() == self.texts.len()
    }

    /// Whether it has at most this many values, which look like all that there are.
    pub fn has_few_values(&self, most: usize) -> bool {
        // A status is one of a few, however seldom each was seen.
        let seen = if has_word(&self.name, STATUS_WORDS) {
            usize::MAX
        } else {
            self.count()
        };
        matches!(self.ty, Type::Text | Type::Number) && are_categories(&self.distinct(), seen, most)
    }

    /// Whether it is a time that some items give with no zone or offset.
    pub fn is_zoneless(&self) -> bool {
        let is_written =
            self.ty == Type::Time && matches!(self.stored.spelling, Some(Spelling::Pattern { .. }));
        let mut readable = self
            .texts
            .iter()
            .zip(&self.values)
            .filter(|(_, value)| !value.is_null());
        is_written && readable.any(|(text, _)| text.as_ref().is_some_and(|text| !has_offset(text)))
    }
}

fn are_categories(distinct: &BTreeSet<&str>, seen: usize, most: usize) -> bool {
    distinct.len() <= most
        && seen >= distinct.len() * 10
        && distinct.iter().all(|text| text.len() <= LONGEST_CATEGORY)
}

/// `None` if there are no texts.
fn samples<'a>(
    label: &'a str,
    texts: &'a [&'a str],
    typed: &[&Json],
    is_key: bool,
) -> Option<Samples<'a>> {
    let has_tag = |tag: &str| typed.iter().any(|typed| typed.get(tag).is_some());
    (!texts.is_empty()).then(|| Samples {
        label,
        texts,
        has_numbers: has_tag("N"),
        has_truth_values: has_tag("BOOL"),
        is_key,
    })
}

//! Finds the few items of a kind that are no rows like the rest: totals that are kept beside their details, and counters.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::attributes::text_of;
use super::key_text;
use super::names::is_one_of;
use super::patterns::Tests;
use crate::cli::sample::Table;

const TOTAL_WORDS: &str =
    "total totals all sum summary aggregate rollup overall alltime grandtotal counter";
/// More different keys than this are a kind of their own, or data.
const MOST_KEYS: usize = 6;
/// A day, or a time of one. A month has one dash, and a word none.
const DATED: &str = "*-*-*";

#[derive(Default)]
pub struct Outliers {
    pub only: Tests,
    pub except: Tests,
}

impl Outliers {
    pub fn of(table: &Table, items: &[&Json]) -> Self {
        let mut outliers = Self::default();
        let usual = usual_attributes(table, items);
        for attribute in table.keys[0].attributes() {
            let key = |item: &&Json| text_of(&item[attribute]).unwrap_or_default().to_string();
            let keys: Vec<String> = items.iter().map(key).collect();
            if are_mostly_days(&keys) {
                outliers.only.add(attribute, DATED);
                continue;
            }

            let summary = summary_key(&keys, items);
            let is_odd = |at: usize| {
                let is_a_total = key_text::pieces(&keys[at])
                    .last()
                    .is_some_and(|word| is_one_of(word, TOTAL_WORDS));
                is_a_total
                    || summary == Some(&keys[at])
                    || (!usual.is_empty() && usual.iter().all(|name| items[at].get(name).is_none()))
            };
            let (odd, plain): (Vec<usize>, Vec<usize>) =
                (0..keys.len()).partition(|at| is_odd(*at));
            let mut odd_keys: Vec<&String> = odd.iter().map(|at| &keys[*at]).collect();
            odd_keys.sort();
            odd_keys.dedup();
            // A key that other items have too does not mark it, and one with an @ must not be printed.
            odd_keys.retain(|key| {
                !key.contains(['*', '@']) && plain.iter().all(|at| keys[*at] != **key)
            });
            if odd.len() < plain.len() && odd_keys.len() <= MOST_KEYS {
                odd_keys
                    .into_iter()
                    .for_each(|key| outliers.except.add(attribute, key));
            }
        }
        outliers
    }

    pub fn catch(&self, item: &Json) -> bool {
        self.except.catch(item) || !self.only.all_fit(item)
    }

    pub fn attributes(&self) -> impl Iterator<Item = &String> {
        self.only.0.keys().chain(self.except.0.keys())
    }
}

/// The one key with no number among numbered ones, as `Resort` is among `Lift 1` and `Lift 2`, if its items repeat a figure
/// of the others and hold something that none of them does. A plain member, such as the store `Online`, holds nothing more.
fn summary_key<'k>(keys: &'k [String], items: &[&Json]) -> Option<&'k String> {
    let is_unnumbered = |key: &&String| !key.contains(|letter: char| letter.is_ascii_digit());
    let unnumbered: BTreeSet<&String> = keys.iter().filter(is_unnumbered).collect();
    let [candidate] = Vec::from_iter(unnumbered)[..] else {
        return None;
    };
    let mut own: BTreeMap<&String, &Json> = BTreeMap::new();
    let mut others: BTreeMap<&String, &Json> = BTreeMap::new();
    for (key, item) in keys.iter().zip(items) {
        let side = if key == candidate {
            &mut own
        } else {
            &mut others
        };
        side.extend(item.as_object().into_iter().flatten());
    }
    let repeats_a_figure = own
        .iter()
        .any(|(name, typed)| typed.get("N").is_some() && others.contains_key(name));
    let holds_more = own.keys().any(|name| !others.contains_key(name));
    (repeats_a_figure && holds_more).then_some(candidate)
}

/// Whether most keys but not all end with a day, and `DATED` picks out exactly those.
fn are_mostly_days(keys: &[String]) -> bool {
    let dated = keys.iter().filter(|key| ends_with_a_day(key)).count();
    let is_told_by_dashes = keys
        .iter()
        .all(|key| ends_with_a_day(key) == (key.matches('-').count() >= 2));
    dated * 2 > keys.len() && dated < keys.len() && is_told_by_dashes
}

fn ends_with_a_day(key: &str) -> bool {
    let last = key_text::pieces(key).pop().unwrap_or_default();
    last.get(..10)
        .is_some_and(|day| day.as_bytes()[4] == b'-' && day.parse::<jiff::civil::Date>().is_ok())
}

/// The attributes besides keys that nine items in ten have, if there are enough to tell by.
fn usual_attributes<'i>(table: &Table, items: &[&'i Json]) -> Vec<&'i String> {
    let mut holders: BTreeMap<&String, usize> = BTreeMap::new();
    for item in items.iter().filter_map(|item| item.as_object()) {
        for name in item.keys().filter(|name| !table.is_key(name)) {
            *holders.entry(name).or_default() += 1;
        }
    }
    holders.retain(|_, count| *count * 10 >= items.len() * 9);
    if holders.len() < 2 {
        return Vec::new();
    }
    holders.into_keys().collect()
}

//! Finds the marks by which an application deletes an item and keeps it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::attributes::text_of;
use super::conventions;
use super::fields::STATUS_WORDS;
use super::names::has_word;
use super::patterns::Tests;
use super::typing::as_flag;

const DELETION_WORDS: &str = "deleted delete del deletion removed tombstone trashed discarded 削除";
/// `deleted_by` and `can_delete` do not say whether an item is deleted.
const OTHER_WORDS: &str = "by reason can count allow after protection";

pub fn is_named_as_a_mark(name: &str) -> bool {
    has_word(name, DELETION_WORDS) && !has_word(name, OTHER_WORDS)
}

/// What marks one of these items as deleted, whether or not any is.
pub fn marks(items: &[&Json]) -> Tests {
    let mut values: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for (name, typed) in items.iter().filter_map(|item| item.as_object()).flatten() {
        values.entry(name).or_default().extend(text_of(typed));
    }
    if let Some(attribute) = items
        .iter()
        .find_map(|item| conventions::deletion_mark(item))
    {
        values.entry(attribute).or_default();
    }
    let mut marks = Tests::default();
    for (attribute, texts) in values {
        for pattern in deletion_patterns(attribute, &texts) {
            marks.add(attribute, pattern);
        }
    }
    marks
}

fn deletion_patterns<'t>(attribute: &str, texts: &BTreeSet<&'t str>) -> Vec<&'t str> {
    if has_word(attribute, STATUS_WORDS) {
        // An order's status D may be a draft or a delivery, but a record's is a deletion.
        let is_of_the_record = has_word(attribute, "record rec row");
        return texts
            .iter()
            .copied()
            .filter(|text| {
                text.eq_ignore_ascii_case("deleted") || (is_of_the_record && *text == "D")
            })
            .collect();
    }
    if !is_named_as_a_mark(attribute) {
        return Vec::new();
    }
    let is_a_time = has_word(attribute, "at on time date timestamp 日");
    if !is_a_time
        && texts
            .iter()
            .all(|text| text.is_empty() || as_flag(text).is_some())
    {
        let seen = texts
            .iter()
            .copied()
            .filter(|text| as_flag(text) == Some(true));
        let unseen = texts.iter().filter_map(|text| opposite(text));
        return ["true"].into_iter().chain(seen).chain(unseen).collect();
    }
    // A live item may hold an empty text, a zero, or the year 1 or 9999. Any real date or epoch starts with a 1 or a 2.
    let is_real = |text: &&str| text.starts_with(['1', '2']);
    if texts.iter().all(is_real) {
        vec!["*"]
    } else {
        vec!["1*", "2*"]
    }
}

/// How an application that writes this for no would write yes.
fn opposite(no: &str) -> Option<&'static str> {
    let pairs = [
        ("0", "1"),
        ("N", "Y"),
        ("n", "y"),
        ("no", "yes"),
        ("No", "Yes"),
        ("NO", "YES"),
        ("False", "True"),
        ("FALSE", "TRUE"),
    ];
    pairs
        .into_iter()
        .find(|(known, _)| *known == no)
        .map(|(_, yes)| yes)
}

//! Finds items that are stored but may not be meant to count: deleted ones, and copies of earlier versions.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use regex_lite::Regex;
use serde_json::Value as Json;

use super::attributes::text_of;
use super::conventions;
use super::fields::STATUS_WORDS;
use super::names::has_word;
use super::typing::as_flag;
use crate::cli::sample::Table;
use crate::expr::Pattern;

const DELETION_WORDS: &str = "deleted delete del deletion removed tombstone trashed discarded 削除";
/// `deleted_by` and `can_delete` do not say whether an item is deleted.
const OTHER_WORDS: &str = "by reason can count allow after protection";

/// The patterns of the config's `only` or `except`, by attribute.
#[derive(Clone, Default)]
pub struct Tests(pub BTreeMap<String, Vec<String>>);

impl Tests {
    pub fn add(&mut self, attribute: &str, pattern: &str) {
        let patterns = self.0.entry(attribute.into()).or_default();
        if !patterns.iter().any(|known| known == pattern) {
            patterns.push(pattern.into());
        }
    }

    /// Whether the item fits any of the patterns.
    pub fn catch(&self, item: &Json) -> bool {
        self.0.iter().any(|(attribute, patterns)| {
            patterns
                .iter()
                .any(|pattern| fits(&item[attribute], pattern))
        })
    }
}

pub fn fits(typed: &Json, pattern: &str) -> bool {
    let stretches: Vec<String> = pattern.split('*').map(String::from).collect();
    text_of(typed).is_some_and(|text| Pattern::of_stretches(&stretches).matches(text))
}

/// What marks one of these items as deleted, whether or not any is.
pub fn deletion_marks(items: &[&Json]) -> Tests {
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
        return texts
            .iter()
            .copied()
            .filter(|text| text.eq_ignore_ascii_case("deleted"))
            .collect();
    }
    if !has_word(attribute, DELETION_WORDS) || has_word(attribute, OTHER_WORDS) {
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
    // A live item may hold an empty text, a zero or the year 9999. Any real date or epoch starts with a 1 or a 2.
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

/// Items that differ only in a version number in their sort key.
pub struct Versions {
    pub attribute: String,
    /// The numbered copies of items that also have a current one. It is empty where none has.
    pub copies: BTreeSet<usize>,
    /// Patterns of the sort keys that mark an item as the current one, as `v0` or `LATEST` does.
    pub current: BTreeSet<String>,
}

/// A sort key, parted at its version.
struct Versioned<'k> {
    before: &'k str,
    mark: &'k str,
    after: &'k str,
}

impl Versions {
    pub fn of(table: &Table, items: &[Json]) -> Option<Self> {
        let key = &table.keys[0];
        let attribute = key.sort.first()?;
        let finder = version_finder(attribute);
        let mut families: HashMap<(&str, String), Vec<(usize, Versioned)>> = HashMap::new();
        for (at, item) in items.iter().enumerate() {
            let versioned = Versioned::of(text_of(&item[attribute])?, &finder);
            families
                .entry((text_of(&item[&key.partition[0]])?, versioned.stem()))
                .or_default()
                .push((at, versioned));
        }
        families.retain(|_, members| members.iter().any(|(_, key)| key.is_numbered()));
        if families.values().all(|members| members.len() == 1) {
            return None;
        }

        let mut versions = Self {
            attribute: attribute.clone(),
            copies: BTreeSet::new(),
            current: BTreeSet::new(),
        };
        let with_current = families
            .values()
            .filter(|members| members.iter().any(|(_, key)| !key.is_numbered()))
            .count();
        // A sample may hold some copies without their current item.
        if with_current * 2 > families.len() {
            for (at, key) in families.values().flatten() {
                if key.is_numbered() {
                    versions.copies.insert(*at);
                } else if !key.mark.is_empty() {
                    versions.current.insert(key.pattern());
                }
            }
        }
        Some(versions)
    }
}

/// Its first group is the version: a number with a word before it, or a word for the current one.
fn version_finder(attribute: &str) -> Regex {
    let numbered = if has_word(attribute, "version revision rev") {
        r"^v?\d+$"
    } else {
        r"(?:v|ver|version|rev|revision)[#_:-]?\d+"
    };
    let current = "(?:(?:v|version)[#_:-]?)?(?:latest|current)";
    Regex::new(&format!(
        "(?i)(?:^|[#|:_])({numbered}|{current})(?:$|[#|:_])"
    ))
    .expect("the pattern is a constant, and tested")
}

impl<'k> Versioned<'k> {
    fn of(key: &'k str, finder: &Regex) -> Self {
        match finder.captures(key).and_then(|groups| groups.get(1)) {
            Some(mark) => Self {
                before: &key[..mark.start()],
                mark: mark.as_str(),
                after: &key[mark.end()..],
            },
            None => Self {
                before: key,
                mark: "",
                after: "",
            },
        }
    }

    /// Version 0 is the usual name for a copy of the latest.
    fn is_numbered(&self) -> bool {
        self.mark.contains(|c: char| ('1'..='9').contains(&c))
    }

    /// What all versions of one item have in common.
    fn stem(&self) -> String {
        let is_sign = |c: char| !c.is_alphanumeric();
        format!(
            "{}{}",
            self.before.trim_matches(is_sign),
            self.after.trim_matches(is_sign)
        )
    }

    fn pattern(&self) -> String {
        let before = self
            .before
            .chars()
            .next_back()
            .map(|sign| format!("*{sign}"));
        let after = self.after.chars().next().map(|sign| format!("{sign}*"));
        format!(
            "{}{}{}",
            before.unwrap_or_default(),
            self.mark,
            after.unwrap_or_default()
        )
    }
}

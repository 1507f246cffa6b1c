//! Finds copies of earlier versions, which applications keep beside an item under a numbered sort key.

use std::collections::{BTreeSet, HashMap};

use regex_lite::Regex;
use serde_json::Value as Json;

use super::attributes::text_of;
use super::names::has_word;
use crate::cli::sample::Table;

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

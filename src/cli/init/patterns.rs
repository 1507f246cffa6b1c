//! The patterns of `only` and `except`, and which sampled items they fit.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::attributes::text_of;
use crate::expr::Pattern;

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

    pub fn extend(&mut self, more: &Self) {
        for (attribute, patterns) in &more.0 {
            patterns
                .iter()
                .for_each(|pattern| self.add(attribute, pattern));
        }
    }

    /// Whether each attribute of the item fits one of its patterns.
    pub fn all_fit(&self, item: &Json) -> bool {
        self.0.iter().all(|(attribute, patterns)| {
            patterns
                .iter()
                .any(|pattern| fits(&item[attribute], pattern))
        })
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

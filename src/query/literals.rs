//! Watches a call's text literals as rows go by, for one that matches nothing while a stored value nearly does.
//!
//! `country = 'usa'` finds no row of `USA`, and that zero would pass for a true one.

use std::collections::BTreeSet;

use compact_str::CompactString;
use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;

use crate::catalog::Dataset;
use crate::expr::{Binary, Comparison, Expr, Pattern, Row, Unary};
use crate::hint;
use crate::value::Value;

/// The texts that one expression is compared with.
pub struct Watch {
    pub subject: Expr,
    /// Each literal, and whether a row has matched it.
    literals: HashMap<CompactString, bool>,
    /// The literals that a stored value would nearly match, by that value's loose form.
    by_loose_form: HashMap<CompactString, Vec<CompactString>>,
    unmatched: usize,
    /// For a literal, the least of the stored values that nearly match it.
    near: HashMap<CompactString, CompactString>,
    /// `like` patterns that no row has matched.
    patterns: Vec<WatchedPattern>,
}

struct WatchedPattern {
    exact: Pattern,
    loose: Pattern,
    near: Option<CompactString>,
}

impl Watch {
    /// A watch for each expression that is compared with some text. `dataset` is given where they are over its rows.
    pub fn all<'e>(
        expressions: impl IntoIterator<Item = &'e Expr>,
        dataset: Option<&Dataset>,
    ) -> Vec<Self> {
        expressions
            .into_iter()
            .flat_map(|expr| Self::within(expr, dataset))
            .collect()
    }

    /// Each expression has its own watches, since naming the stored value in a metric does not mend a `where`.
    fn within(expr: &Expr, dataset: Option<&Dataset>) -> Vec<Self> {
        let mut watches: Vec<Self> = Vec::new();
        for node in expr.nodes() {
            let (subject, values, pattern) = match node {
                Expr::Compare(Comparison::Eq | Comparison::Ne, sides)
                    if let Expr::Const(value @ Value::Text(_)) = &sides[1] =>
                {
                    (&sides[0], std::slice::from_ref(value), None)
                }
                Expr::Binary(Binary::Contains, sides)
                    if let Expr::Const(value @ Value::Text(_)) = &sides[1] =>
                {
                    (&sides[0], std::slice::from_ref(value), None)
                }
                Expr::In(subject, values) if matches!(values.first(), Some(Value::Text(_))) => {
                    (&**subject, &values[..], None)
                }
                Expr::Unary(Unary::Like(pattern), subject) if !pattern.is_loose() => {
                    (&**subject, &[][..], Some(pattern))
                }
                _ => continue,
            };
            // Such a value can be worked out only within its search of lines.
            if subject.looks_outward() {
                continue;
            }
            let at = watches
                .iter()
                .position(|watch| watch.subject == *subject)
                .unwrap_or_else(|| {
                    watches.push(Self::new(subject));
                    watches.len() - 1
                });
            for value in values {
                if let Value::Text(literal) = value {
                    watches[at].add(literal, stored_prefix(subject, dataset));
                }
            }
            watches[at]
                .patterns
                .extend(pattern.map(|exact| WatchedPattern {
                    exact: exact.clone(),
                    loose: exact.loosened(),
                    near: None,
                }));
        }
        watches
    }

    fn new(subject: &Expr) -> Self {
        Self {
            subject: subject.clone(),
            literals: HashMap::default(),
            by_loose_form: HashMap::default(),
            unmatched: 0,
            near: HashMap::default(),
            patterns: Vec::new(),
        }
    }

    fn add(&mut self, literal: &str, prefix: &str) {
        if self.literals.insert(literal.into(), false).is_none() {
            self.unmatched += 1;
            for form in with_and_without_prefix(literal, prefix) {
                self.by_loose_form
                    .entry(loose(form))
                    .or_default()
                    .push(literal.into());
            }
        }
    }

    /// Once everything has matched, which is soon in most calls, no further row needs looking at.
    pub fn is_settled(&self) -> bool {
        self.unmatched == 0 && self.patterns.is_empty()
    }

    pub fn literals(&self) -> impl Iterator<Item = &str> {
        self.literals.keys().map(CompactString::as_str)
    }

    /// What a text that nearly matches some literal is, without its letter case, its characters' width and its spaces.
    pub fn loose_forms(&self) -> impl ExactSizeIterator<Item = &str> {
        self.by_loose_form.keys().map(CompactString::as_str)
    }

    /// Each pattern that no row has matched, and its loose form.
    pub fn patterns(&self) -> impl Iterator<Item = (&Pattern, &Pattern)> {
        self.patterns
            .iter()
            .map(|pattern| (&pattern.exact, &pattern.loose))
    }

    pub fn observe(&mut self, row: &Row) {
        if let Ok(value) = self.subject.owned(row) {
            self.observe_value(&value);
        }
    }

    pub fn observe_value(&mut self, value: &Value) {
        match value {
            Value::Text(text) => self.observe_text(text),
            Value::List(values) => values.iter().for_each(|value| self.observe_value(value)),
            _ => {}
        }
    }

    fn observe_text(&mut self, text: &CompactString) {
        self.patterns.retain_mut(|pattern| {
            if pattern.loose.matches(text) && pattern.near.as_ref().is_none_or(|near| text < near) {
                pattern.near = Some(text.clone());
            }
            !pattern.exact.matches(text)
        });
        // A value that the call names too has not been overlooked.
        if let Some(is_matched) = self.literals.get_mut(text) {
            self.unmatched -= usize::from(!*is_matched);
            *is_matched = true;
        } else if self.unmatched > 0
            && let Some(literals) = self.by_loose_form.get(&loose(text))
        {
            for literal in literals {
                let near = self
                    .near
                    .entry(literal.clone())
                    .or_insert_with(|| text.clone());
                if text < near {
                    near.clone_from(text);
                }
            }
        }
    }

    /// What to tell Claude, if some literal matched no row and nearly matched one.
    pub fn near_miss(&self) -> Option<String> {
        let missed = self
            .near
            .iter()
            .filter(|(literal, _)| !self.literals[*literal])
            .min();
        if let Some((literal, stored)) = missed {
            let [literal, stored] = [literal, stored].map(|text| hint::excerpt(text));
            return Some(format!(
                "No row has '{literal}', but some have '{stored}'. Write the value as it is stored."
            ));
        }
        let stored = self
            .patterns
            .iter()
            .find_map(|pattern| pattern.near.as_ref())?;
        Some(format!(
            "A like pattern matches no row, but nearly matches '{}'. Use ilike.",
            hint::excerpt(stored)
        ))
    }

    /// Other ways in which the literals that matched nothing may be stored, to look for where they are part of a key.
    pub fn other_spellings(&self, dataset: &Dataset) -> Vec<Value> {
        let prefix = stored_prefix(&self.subject, Some(dataset));
        let unmatched = self.literals.iter().filter(|(_, is_matched)| !**is_matched);
        let mut spellings = BTreeSet::new();
        for form in unmatched.flat_map(|(literal, _)| with_and_without_prefix(literal, prefix)) {
            let plain: String = form.trim().nfkc().collect();
            let lower = plain.to_lowercase();
            let mut letters = lower.chars();
            let capitalised: String = letters
                .next()
                .into_iter()
                .flat_map(char::to_uppercase)
                .chain(letters)
                .collect();
            spellings.extend([plain.to_uppercase(), capitalised, lower, plain]);
        }
        spellings.retain(|spelling| !self.literals.contains_key(spelling.as_str()));
        spellings
            .into_iter()
            .map(|spelling| Value::Text(spelling.into()))
            .collect()
    }
}

fn stored_prefix<'d>(subject: &Expr, dataset: Option<&'d Dataset>) -> &'d str {
    let stored = dataset
        .zip(subject.as_field())
        .and_then(|(dataset, column)| dataset.columns[column].stored());
    stored.map_or("", |stored| &stored.prefix)
}

/// People copy an id from the table with its key's prefix, as in `ORDER#17`.
fn with_and_without_prefix<'t>(literal: &'t str, prefix: &str) -> impl Iterator<Item = &'t str> {
    let bare = match literal.split_at_checked(prefix.len()) {
        Some((start, rest)) if !prefix.is_empty() && start.eq_ignore_ascii_case(prefix) => {
            Some(rest)
        }
        _ => literal.rsplit_once('#').map(|(_, rest)| rest),
    };
    [literal]
        .into_iter()
        .chain(bare.filter(|rest| !rest.is_empty()))
}

/// A text without its letter case, its characters' width and its spaces.
fn loose(text: &str) -> CompactString {
    if text.is_ascii() {
        return text
            .chars()
            .filter(|c| !c.is_whitespace())
            .map(|c| c.to_ascii_lowercase())
            .collect();
    }
    text.nfkc()
        .filter(|c| !c.is_whitespace())
        .flat_map(char::to_lowercase)
        .collect()
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;

    use super::*;
    use crate::expr::Place;

    fn near_miss(literals: &[&str], stored: &[&str]) -> Option<String> {
        let text = |text: &&str| Value::Text((*text).into());
        let mut watch = Watch::all(
            [&Expr::Column(0).among(literals.iter().map(text).collect())],
            None,
        )
        .remove(0);
        for value in stored.iter().map(text) {
            watch.observe(&Row::new(&TimeZone::UTC, &[Place::Item(0)], &[value]));
        }
        watch.near_miss()
    }

    #[test]
    fn case_width_spaces_and_a_prefix_are_near() {
        for literal in ["new york", "ＮｅｗＹｏｒｋ", " New  York", "CITY#New York"] {
            let message = near_miss(&[literal, "Boston"], &["Boston", "New York"]).unwrap();
            assert!(message.contains("some have 'New York'"), "{message}");
        }
    }

    #[test]
    fn a_literal_that_matched_or_is_far_from_all_is_let_be() {
        assert_eq!(near_miss(&["usa"], &["USA", "usa"]), None);
        assert_eq!(near_miss(&["usa", "USA"], &["USA"]), None);
        assert_eq!(near_miss(&["Mars"], &["USA"]), None);
    }
}

//! Reads a tool's JSON input as models write it. Nothing is ever dropped: what cannot be read is an error.

use jiff::civil::Date;
use serde_json::{Map, Value as Json};

use crate::expr::Checked;
use crate::hint;
use crate::value::{Day, FIRST_DAY, LAST_DAY, day_of};

pub struct Input(Map<String, Json>);

impl Input {
    /// `name` is for errors, and `known` lists the parameters that exist.
    pub fn new(name: &str, value: &Json, known: &[&str]) -> Checked<Self> {
        let Json::Object(mut given) = unwrapped(value) else {
            return Err(format!(
                "{name} must be an object, and is {}.",
                shown(value)
            ));
        };
        if let Some(unknown) = given.keys().find(|key| !known.contains(&key.as_str())) {
            let choices = hint::choices(unknown, known.iter().copied());
            return Err(format!(
                "{name} has no parameter `{}`. {choices} Other conditions go in where.",
                hint::excerpt(unknown)
            ));
        }
        given.retain(|_, value| {
            !value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty())
        });
        Ok(Self(given))
    }

    pub fn get(&self, name: &str) -> Option<&Json> {
        self.0.get(name)
    }

    fn read<T>(
        &self,
        name: &str,
        example: &str,
        read: impl FnOnce(&Json) -> Option<T>,
    ) -> Checked<Option<T>> {
        let wrong = |value| format!("{name} is {}. Write it like {example}.", shown(value));
        self.get(name)
            .map(|value| read(value).ok_or_else(|| wrong(value)))
            .transpose()
    }

    pub fn text(&self, name: &str) -> Checked<Option<String>> {
        self.read(name, "\"total > 100\": one string", |value| {
            match value.as_array().map(Vec::as_slice) {
                Some([only]) => only.as_str().map(String::from),
                _ => value.as_str().map(|text| text.trim().into()),
            }
        })
    }

    pub fn count(&self, name: &str) -> Checked<Option<usize>> {
        let whole = |value: &Json| {
            unwrapped(value)
                .as_f64()
                .filter(|count| *count >= 0.0 && count.fract() == 0.0)
        };
        self.read(name, "10", |value| whole(value).map(|count| count as usize))
    }

    pub fn day(&self, name: &str, today: Date) -> Checked<Option<Day>> {
        self.read(name, "\"2026-03-31\", a day that exists", |value| {
            let date = match value.as_str()?.trim() {
                "today" => today,
                "yesterday" => today.yesterday().ok()?,
                // Parsing would also take a time, and drop it.
                text if text.len() <= 10 => text.replace('/', "-").parse().ok()?,
                _ => return None,
            };
            Some(day_of(date).clamp(FIRST_DAY + 1, LAST_DAY - 1))
        })
    }

    /// A list, a list sent as JSON text, or a single value.
    pub fn values(&self, name: &str) -> Checked<Vec<String>> {
        let text = |value: &Json| match value {
            Json::String(text) => Some(text.clone()),
            Json::Number(_) | Json::Bool(_) => Some(value.to_string()),
            _ => None,
        };
        let list = self.read(name, "[\"a\", \"b\"]", |value| match unwrapped(value) {
            Json::Array(items) => items.iter().map(text).collect(),
            _ => text(value).map(|one| vec![one]),
        });
        Ok(list?.unwrap_or_default())
    }

    /// The same, where one text may hold several expressions with commas between.
    pub fn expressions(&self, name: &str) -> Checked<Vec<String>> {
        Ok(self
            .values(name)?
            .iter()
            .flat_map(|text| split_at_commas(text))
            .collect())
    }
}

/// A value that was sent as JSON inside a string.
fn unwrapped(value: &Json) -> Json {
    value
        .as_str()
        .and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_else(|| value.clone())
}

fn shown(value: &Json) -> String {
    hint::excerpt(&value.to_string())
}

fn split_at_commas(text: &str) -> Vec<String> {
    let (mut depth, mut quote) = (0, None);
    let at_top_level_comma = |character: char| {
        match (quote, character) {
            (Some(open), _) => quote = quote.filter(|_| character != open),
            (None, '\'' | '"') => quote = Some(character),
            (None, '(' | '[') => depth += 1,
            (None, ')' | ']') => depth -= 1,
            (None, _) => return character == ',' && depth == 0,
        }
        false
    };
    text.split(at_top_level_comma)
        .map(|part| part.trim().into())
        .collect()
}

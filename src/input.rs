//! A call's input. The one struct here gives the tools' schemas, the names of their parameters, and their reading.
//!
//! Values are read as models write them, so a list may come as one text. Nothing is ever dropped: what cannot be
//! read is an error that shows the right form.

use std::sync::LazyLock;

use indexmap::IndexMap;
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value as Json, json};

use crate::hint;
use crate::value::{Day, FIRST_DAY, LAST_DAY, day_of};

/// The doc comment of each field is what Claude is told of it, and `for` lists the [`Use`]s that it has.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Input {
    /// One day, YYYY-MM-DD.
    #[schemars(extend("for" = ["dates"]))]
    pub date: Option<WrittenDay>,
    /// First day.
    #[schemars(extend("for" = ["dates"]))]
    pub from: Option<WrittenDay>,
    /// Last day.
    #[schemars(extend("for" = ["dates"]))]
    pub to: Option<WrittenDay>,
    /// The date that the days refer to.
    #[schemars(extend("for" = ["dates"]))]
    pub date_field: Option<Text>,
    /// Condition on rows.
    #[schemars(extend("for" = ["list", "groups"]))]
    pub r#where: Option<Text>,
    /// Columns: `expr` or `expr as name`. Default: all but linked fields.
    #[schemars(extend("for" = ["list"]))]
    pub fields: Expressions,
    /// Each `expr` or `expr as name`.
    #[schemars(extend("for" = ["groups"]))]
    pub group_by: Expressions,
    /// Each `expr as name`, or a named metric.
    #[schemars(extend("for" = ["groups"]))]
    pub metrics: Expressions,
    /// Whether a time bucket with no rows is a group.
    #[schemars(extend("for" = ["groups"]))]
    pub fill: Option<Flag>,
    /// Condition on groups.
    #[schemars(extend("for" = ["groups"]))]
    pub having: Option<Text>,
    /// Each `expr` or `expr desc`.
    #[schemars(extend("for" = ["list", "groups"]))]
    pub order_by: Expressions,
    /// Rows shown:
    #[schemars(extend("for" = ["list", "groups"]))]
    pub limit: Option<Count>,
    /// The first n groups of each kind: {"n": 3, "per": ["alias"]}.
    #[schemars(extend("for" = ["groups"], "type" = "object"))]
    limit_by: Option<Json>,
    /// group_by, metrics and the rest again, over the groups.
    #[schemars(extend("for" = ["groups"], "type" = "object"))]
    then: Option<Json>,
    /// The values that were given for the dataset's own parameters, such as `status`.
    #[serde(skip)]
    pub field_values: IndexMap<String, Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct LimitBy {
    pub n: Option<Count>,
    pub per: Expressions,
}

/// What a parameter is for.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Use {
    /// Any call on a dataset that has a date.
    Dates,
    /// `query_X`.
    List,
    /// `aggregate_X`, and `then`.
    Groups,
}

pub struct Parameter {
    pub name: String,
    pub schema: Json,
    uses: Vec<Use>,
}

static PARAMETERS: LazyLock<Vec<Parameter>> = LazyLock::new(|| {
    let whole = schemars::schema_for!(Input).to_value();
    let properties = whole["properties"].as_object().into_iter().flatten();
    properties
        .map(|(name, property)| Parameter::new(name, property))
        .collect()
});

impl Parameter {
    /// Keeps only what Claude needs of a derived schema, since every word is paid for in each request.
    fn new(name: &str, property: &Json) -> Self {
        // The type of an `Option` is derived as a list: its own, and null.
        let ty = property["type"].get(0).unwrap_or(&property["type"]);
        let mut schema = json!({"type": ty});
        if let Some(items) = property.get("items") {
            schema["items"] = items.clone();
        }
        schema["description"] = property["description"].clone();
        Self {
            name: name.into(),
            schema,
            uses: Vec::deserialize(&property["for"]).unwrap_or_default(),
        }
    }
}

pub fn parameters(wanted: Use) -> impl Iterator<Item = &'static Parameter> {
    PARAMETERS
        .iter()
        .filter(move |parameter| parameter.uses.contains(&wanted))
}

fn parameter_names() -> impl Iterator<Item = &'static str> {
    PARAMETERS.iter().map(|parameter| parameter.name.as_str())
}

pub fn is_parameter(name: &str) -> bool {
    parameter_names().any(|known| known == name)
}

impl Input {
    /// Reads a call that may give the parameters in `known`. Those that are not fields of this struct are the
    /// dataset's own.
    pub fn read(json: &Json, known: &[&str]) -> Result<Self, String> {
        let given = object("The input", json, known)?;
        let mut field_values = IndexMap::new();
        for (name, value) in given.iter().filter(|(name, _)| !is_parameter(name)) {
            let values =
                texts(value).ok_or_else(|| format!("{name} {}", wrong(value, LIST_EXAMPLE)))?;
            field_values.insert(name.clone(), values);
        }
        Ok(Self {
            field_values,
            ..fields_of(given)?
        })
    }

    pub fn then(&self) -> Result<Option<Self>, String> {
        let Some(json) = &self.then else {
            return Ok(None);
        };
        let known: Vec<&str> = parameters(Use::Groups)
            .map(|parameter| parameter.name.as_str())
            .collect();
        fields_of(object("then", json, &known)?).map(Some)
    }

    pub fn limit_by(&self) -> Result<Option<LimitBy>, String> {
        let Some(json) = &self.limit_by else {
            return Ok(None);
        };
        fields_of(object("limit_by", json, &["n", "per"])?).map(Some)
    }
}

/// The parameters that have a value. `name` is for errors.
fn object(name: &str, json: &Json, known: &[&str]) -> Result<Map<String, Json>, String> {
    let Json::Object(mut given) = unwrapped(json) else {
        return Err(format!(
            "{name} must be an object, and is {}.",
            hint::excerpt(&json.to_string())
        ));
    };
    if let Some(unknown) = given.keys().find(|key| !known.contains(&key.as_str())) {
        let choices = hint::choices(unknown, known.iter().copied());
        let unknown = hint::excerpt(unknown);
        return Err(format!(
            "{name} has no parameter `{unknown}`. {choices} Other conditions go in where."
        ));
    }
    let is_blank =
        |value: &Json| value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty());
    given.retain(|_, value| !is_blank(value));
    Ok(given)
}

fn fields_of<T: DeserializeOwned>(given: Map<String, Json>) -> Result<T, String> {
    serde_path_to_error::deserialize(Json::Object(given))
        .map_err(|error| format!("{} {}", error.path(), error.inner()))
}

#[derive(JsonSchema)]
#[schemars(inline)]
pub struct Text(pub String);

#[derive(Clone, Copy, JsonSchema)]
#[schemars(inline)]
pub struct Count(pub usize);

#[derive(Clone, Copy, JsonSchema)]
#[schemars(inline)]
pub struct Flag(pub bool);

#[derive(Default, JsonSchema)]
#[schemars(inline)]
pub struct Expressions(pub Vec<String>);

#[derive(Clone, Copy, JsonSchema)]
#[schemars(inline, with = "String")]
pub enum WrittenDay {
    Today,
    Yesterday,
    On(Day),
}

impl WrittenDay {
    pub fn day(self, today: Day) -> Day {
        match self {
            Self::Today => today,
            Self::Yesterday => today - 1,
            Self::On(day) => day,
        }
    }
}

const LIST_EXAMPLE: &str = "[\"a\", \"b\"]";

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        leniently(source, "\"total > 100\": one string", |json| {
            let text = match json.as_array().map(Vec::as_slice) {
                Some([only]) => only.as_str()?,
                _ => json.as_str()?.trim(),
            };
            Some(Self(text.into()))
        })
    }
}

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        leniently(source, "10", |json| {
            let count = unwrapped(json).as_f64()?;
            (count >= 0.0 && count.fract() == 0.0).then_some(Self(count as usize))
        })
    }
}

impl<'de> Deserialize<'de> for Flag {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        leniently(source, "true", |json| unwrapped(json).as_bool().map(Self))
    }
}

impl<'de> Deserialize<'de> for Expressions {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        leniently(source, LIST_EXAMPLE, |json| {
            Some(Self(
                texts(json)?
                    .iter()
                    .flat_map(|text| split_at_commas(text))
                    .collect(),
            ))
        })
    }
}

impl<'de> Deserialize<'de> for WrittenDay {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        leniently(
            source,
            "\"2026-03-31\", a day that exists",
            |json| match json.as_str()?.trim() {
                "today" => Some(Self::Today),
                "yesterday" => Some(Self::Yesterday),
                // A longer text has a time, which parsing would accept and drop.
                text if text.len() <= 10 => {
                    let date: Date = text.replace('/', "-").parse().ok()?;
                    Some(Self::On(day_of(date).clamp(FIRST_DAY + 1, LAST_DAY - 1)))
                }
                _ => None,
            },
        )
    }
}

fn leniently<'de, D: Deserializer<'de>, T>(
    source: D,
    example: &str,
    read: impl FnOnce(&Json) -> Option<T>,
) -> Result<T, D::Error> {
    let json = Json::deserialize(source)?;
    read(&json).ok_or_else(|| D::Error::custom(wrong(&json, example)))
}

/// The end of a sentence that starts with a parameter's name.
fn wrong(json: &Json, example: &str) -> String {
    format!(
        "is {}. Write it like {example}.",
        hint::excerpt(&json.to_string())
    )
}

/// A list, a list sent as JSON text, or a single value.
fn texts(json: &Json) -> Option<Vec<String>> {
    let text = |json: &Json| match json {
        Json::String(text) => Some(text.clone()),
        Json::Number(_) | Json::Bool(_) => Some(json.to_string()),
        _ => None,
    };
    match unwrapped(json) {
        Json::Array(items) => items.iter().map(text).collect(),
        _ => Some(vec![text(json)?]),
    }
}

/// A value that may have been sent as JSON inside a string.
fn unwrapped(json: &Json) -> Json {
    let inner = json
        .as_str()
        .and_then(|text| serde_json::from_str(text).ok());
    inner.unwrap_or_else(|| json.clone())
}

/// Splits at each comma that is outside all brackets and quotes.
fn split_at_commas(text: &str) -> Vec<String> {
    let mut depth = 0;
    let mut open_quote = None;
    let is_separator = |character: char| {
        match (open_quote, character) {
            (Some(quote), _) if quote == character => open_quote = None,
            (Some(_), _) => {}
            (None, '\'' | '"') => open_quote = Some(character),
            (None, '(' | '[') => depth += 1,
            (None, ')' | ']') => depth -= 1,
            (None, _) => return character == ',' && depth == 0,
        }
        false
    };
    text.split(is_separator)
        .map(|part| part.trim().into())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_parameter_has_a_use_a_type_and_a_description() {
        assert!(is_parameter("where") && !is_parameter("field_values"));
        for Parameter { name, schema, uses } in PARAMETERS.iter() {
            assert!(
                !uses.is_empty() && schema["type"].is_string() && schema["description"].is_string(),
                "{name}: {schema}"
            );
        }
    }

    #[test]
    fn a_comma_inside_brackets_or_quotes_does_not_split() {
        assert_eq!(
            split_at_commas("round(a, 2), 'x, y'"),
            ["round(a, 2)", "'x, y'"]
        );
    }

    #[test]
    fn a_wrong_value_is_shown_with_the_right_form() {
        let problem = Input::read(&json!({"limit": -1}), &["limit"]).err();
        assert_eq!(problem.as_deref(), Some("limit is -1. Write it like 10."));
    }
}

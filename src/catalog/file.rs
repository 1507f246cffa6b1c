//! `dynask.toml` as it is written. Spans are kept so that errors can give the line.

use indexmap::IndexMap;
use serde::Deserialize;
use toml::Spanned;

use super::stored::Case;
use crate::value::{Measure, Type};

pub type Text = Spanned<String>;
/// Attribute names and their key templates, in key order.
pub type Templates = IndexMap<String, Text>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub timezone: Text,
    pub notes: Option<String>,
    pub week_starts: Option<Text>,
    pub currency: Option<Text>,
    #[serde(default)]
    pub labels: IndexMap<Text, IndexMap<Text, String>>,
    #[serde(default)]
    pub copy: Copy,
    pub datasets: IndexMap<Text, Dataset>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Copy {
    pub tables: Vec<Text>,
    pub max_age_hours: Option<std::num::NonZeroU16>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dataset {
    pub description: Option<String>,
    pub table: Option<String>,
    pub lines: Option<Lines>,
    pub parent: Option<Text>,
    pub key: Option<Spanned<Templates>>,
    #[serde(default)]
    pub number_keys: Vec<String>,
    pub date_field: Option<Text>,
    pub first_date: Option<Spanned<toml::Value>>,
    pub label: Option<Text>,
    #[serde(default)]
    pub scan: bool,
    #[serde(default)]
    pub only: IndexMap<String, Spanned<toml::Value>>,
    #[serde(default)]
    pub except: IndexMap<String, Spanned<toml::Value>>,
    /// It has no effect, since every list of partitions is checked. Files that hold it must still load.
    #[serde(default)]
    pub probe: bool,
    pub confirm: Option<Text>,
    pub ttl: Option<String>,
    pub retention_days: Option<Spanned<std::num::NonZeroU16>>,
    pub scope: Option<Spanned<toml::Value>>,
    pub read_units_per_second: Option<Spanned<f64>>,
    pub fields: IndexMap<Text, Field>,
    #[serde(default)]
    pub metrics: IndexMap<Text, Text>,
    #[serde(default)]
    pub links: IndexMap<Text, Link>,
    #[serde(default)]
    pub indexes: Vec<Index>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lines {
    pub of: Text,
    pub attribute: Texts,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Field {
    #[serde(rename = "type")]
    pub ty: FieldType,
    pub description: Option<String>,
    pub attribute: Option<Texts>,
    #[serde(default)]
    pub also: Vec<String>,
    pub stored: Option<Text>,
    pub zone: Option<Text>,
    pub unit: Option<Measure>,
    pub prefix: Option<String>,
    pub part: Option<std::num::NonZeroUsize>,
    pub separator: Option<char>,
    pub case: Option<Case>,
    pub currency: Option<Text>,
    pub closed: Option<bool>,
    pub default: Option<Spanned<toml::Value>>,
    pub compute: Option<Text>,
    #[serde(default)]
    pub values: Vec<toml::Value>,
    #[serde(default)]
    pub parameter: bool,
    pub required: Option<bool>,
    pub future: Option<bool>,
    pub day_of: Option<Text>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FieldType {
    Text,
    Number,
    Bool,
    Date,
    Time,
    #[serde(rename = "text[]")]
    Texts,
    #[serde(rename = "number[]")]
    Numbers,
}

impl From<FieldType> for Type {
    fn from(ty: FieldType) -> Self {
        match ty {
            FieldType::Text => Self::Text,
            FieldType::Number => Self::Number,
            FieldType::Bool => Self::Bool,
            FieldType::Date => Self::Date,
            FieldType::Time => Self::Time,
            FieldType::Texts => Self::Texts,
            FieldType::Numbers => Self::Numbers,
        }
    }
}

/// A value as text, without the quotes of a string.
pub fn plain_text(value: &toml::Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), String::from)
}

/// An attribute's name or, since a dot is part of a name, the names down to a nested one. Or a key's fields.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a text, or a list of texts")]
pub enum Texts {
    One(String),
    Several(Vec<String>),
}

impl Texts {
    pub fn each(&self) -> &[String] {
        match self {
            Self::One(text) => std::slice::from_ref(text),
            Self::Several(texts) => texts,
        }
    }

    pub fn as_path(&self) -> Result<Vec<String>, String> {
        let names = self.each();
        if names.is_empty() || names.iter().any(String::is_empty) {
            return Err("An attribute needs a name.".into());
        }
        Ok(names.to_vec())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Link {
    pub dataset: Text,
    pub by: Spanned<Texts>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scope {
    pub field: String,
    pub claim: String,
    pub all: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Index {
    pub name: Text,
    pub partition: Templates,
    #[serde(default)]
    pub sort: Templates,
    pub projects: Option<Vec<String>>,
    #[serde(rename = "where")]
    pub condition: Option<Text>,
    pub confirm: Option<Text>,
}

//! Guesses each attribute's type and spelling from its values.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use jiff::tz::TimeZone;
use serde_json::Value as Json;

use super::{has_word, unused, words};
use crate::catalog::{Spelling, Stored};
use crate::value::{Number, Type, Value};

const MAX_DEPTH: usize = 3;
/// A map with more keys than this is keyed by data.
const MAX_MAP_KEYS: usize = 40;
const PRIVATE_WORDS: &str = "token secret password passwd pwd pin credential credentials apikey key card cvv cvc pan iban ssn hash salt \
    signature session auth email mail phone tel telephone mobile fax address addr street zip zipcode postal postcode birth birthday \
    birthdate dob ip passport 住所 電話 メール 郵便 生年";
const TIME_WORDS: &str = "at on time timestamp ts date day datetime epoch created updated placed ordered shipped expires when ymd 日 時";
const NAME_WORDS: &str = "id code no number num sku ref zip postal phone 番号 コード";
/// Words that an expression could not use as a bare name.
const RESERVED: &str =
    "select case when not null true false interval array exists cast extract and or from table";

#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub stored: Stored,
    pub ty: Type,
    /// The config's word for its spelling, unless that is the default.
    pub spelling: Option<&'static str>,
    /// For each item, its text as stored.
    pub texts: Vec<Option<String>>,
    pub values: Vec<Value>,
    pub is_private: bool,
    pub is_listed: bool,
    pub day_of: Option<String>,
    /// For Claude.
    pub description: Option<String>,
    /// For the owner.
    pub remark: Option<&'static str>,
    /// Its dates or times are spelt in more than one way, so as a key they do not sort.
    pub is_mixed: bool,
}

fn typed_at<'a>(item: &'a Json, path: &[String]) -> &'a Json {
    path.iter().skip(1).fold(
        path.first().map_or(item, |name| &item[name]),
        |value, name| &value["M"][name],
    )
}

/// The text of the `S`, `N` or `BOOL` attribute at `path`.
pub fn text_at<'a>(item: &'a Json, path: &[String]) -> Option<&'a str> {
    let typed = typed_at(item, path);
    typed["S"].as_str().or(typed["N"].as_str()).or(typed["BOOL"]
        .as_bool()
        .map(|truth| if truth { "true" } else { "false" }))
}

/// The maps in each item's list at `path`.
pub fn lines_at<'a>(items: &[&'a Json], path: &[String]) -> Vec<&'a Json> {
    items
        .iter()
        .filter_map(|item| typed_at(item, path)["L"].as_array())
        .flatten()
        .filter_map(|line| line.get("M"))
        .collect()
}

/// The path of every attribute that is no map.
pub fn paths(items: &[&Json]) -> Vec<Vec<String>> {
    fn below(maps: &[&Json], depth: usize) -> Vec<Vec<String>> {
        let mut attributes: IndexMap<&String, Vec<&Json>> = IndexMap::new();
        maps.iter()
            .filter_map(|map| map.as_object())
            .flatten()
            .for_each(|(name, typed)| attributes.entry(name).or_default().extend(typed.get("M")));
        attributes.sort_keys();
        if depth > MAX_DEPTH || (depth > 1 && attributes.len() > MAX_MAP_KEYS) {
            return Vec::new();
        }
        let each = attributes.into_iter().flat_map(|(name, maps)| {
            let tails = if maps.is_empty() {
                vec![Vec::new()]
            } else {
                below(&maps, depth + 1)
            };
            tails
                .into_iter()
                .map(move |tail| [vec![name.clone()], tail].concat())
        });
        each.collect()
    }
    below(items, 1)
}

/// A name that an expression can use bare: the attribute's own where it can be.
pub fn usable_name(path: &[String], taken: &[&Field]) -> String {
    let own = path.join("_");
    let name = if own.chars().all(|c| c.is_alphanumeric() || c == '_') {
        own
    } else {
        words(&own).join("_")
    };
    let is_awkward = !name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        || RESERVED
            .split(' ')
            .any(|word| word.eq_ignore_ascii_case(&name));
    unused(
        &if is_awkward {
            format!("the_{name}")
        } else {
            name
        },
        |name| {
            taken
                .iter()
                .any(|field| field.name.eq_ignore_ascii_case(name))
        },
    )
}

impl Field {
    /// `None` if no item has a text, number or truth value there. A key's digits are an id, or else a time.
    pub fn infer(
        name: String,
        mut stored: Stored,
        items: &[&Json],
        is_key: bool,
        zone: &TimeZone,
    ) -> Option<Self> {
        let piece = |item: &&Json| match stored.read(text_at(item, &stored.path)?, Type::Text, zone)
        {
            Value::Text(text) => Some(String::from(text)),
            _ => None,
        };
        let texts: Vec<_> = items.iter().map(piece).collect();
        let present: Vec<&str> = texts.iter().flatten().map(String::as_str).collect();
        // A few bad values must not hide a field's type: questions will count them.
        let mostly = |test: Test| {
            present
                .iter()
                .filter(|text| !test(text))
                .nth(present.len() / 20)
                .is_none()
        };
        let has_tag = |tag: &str| {
            items
                .iter()
                .any(|item| typed_at(item, &stored.path).get(tag).is_some())
        };
        let is_number = |text: &str| Number::parse(text.as_bytes()).is_some();
        let is_amount = |text: &str| {
            is_number(text)
                && !(text.starts_with('0') && text[1..].starts_with(|c: char| c.is_ascii_digit()))
        };
        let label = stored.path.join(" ");
        let may_be_time = has_word(&label, TIME_WORDS)
            || (is_key && !has_word(&format!("{label} {name}"), NAME_WORDS));
        let (ty, spelling) = match moment(present.first().map(|_| &mostly)?, may_be_time) {
            _ if has_tag("BOOL") => (Type::Bool, None),
            Some(found) => found,
            None if has_tag("N") && mostly(&is_number) => (Type::Number, None),
            None if !is_key && !has_word(&label, NAME_WORDS) && mostly(&is_amount) => {
                (Type::Number, None)
            }
            None => (Type::Text, None),
        };
        let default = if ty == Type::Date {
            "YYYY-MM-DD"
        } else {
            "rfc3339"
        };
        stored.spelling = Spelling::parse(spelling.unwrap_or(default), None)
            .ok()
            .filter(|_| ty.has_day());
        let values = items
            .iter()
            .map(|item| {
                text_at(item, &stored.path).map_or(Value::Null, |text| stored.read(text, ty, zone))
            })
            .collect();
        let is_zoneless = ty == Type::Time
            && !spelling.is_some_and(|name| name.starts_with("epoch"))
            && present.iter().any(|text| !has_offset(text));
        // The sign between date and time, and an epoch's unit, must be the same throughout.
        let form = |text: &&str| {
            (
                text.contains('T'),
                text.contains('/'),
                is_number(text).then(|| text.split('.').next().map(|whole| whole.len() > 11)),
            )
        };
        let is_mixed = ty.has_day() && present.iter().map(form).collect::<BTreeSet<_>>().len() > 1;
        let spelling = spelling
            .filter(|name| *name != "utc" || present.iter().all(|text| text.ends_with('Z')));
        let remark = match () {
            () if is_mixed => Some("Its values are spelt in more than one way."),
            () if ty == Type::Text
                && mostly(&|text| is_number(&text.replace(',', "")))
                && present.iter().any(|text| text.contains(',')) =>
            {
                Some(
                    "It looks like amounts with commas, which cannot be added up and compare as text.",
                )
            }
            () if is_zoneless => Some(
                "It names no zone, and is read in the shop's. If it is UTC, add zone = \"UTC\".",
            ),
            () if ty == Type::Number && has_word(&label, "cents minor") => {
                Some("To count in whole units, add stored = \"cents\".")
            }
            () => None,
        };
        let looks_private = |text: &str| {
            (text.contains('@') && text.contains('.') && !text.contains(' '))
                || ["tok_", "sk_", "sk-", "eyJ"]
                    .iter()
                    .any(|start| text.starts_with(start))
        };
        let is_private = (has_word(&label, PRIVATE_WORDS)
            && !(is_key && has_word(&label, "key hash")))
            || mostly(&looks_private);
        Some(Self {
            name,
            stored,
            ty,
            spelling,
            texts,
            values,
            is_private,
            is_listed: false,
            day_of: None,
            description: None,
            remark,
            is_mixed,
        })
    }

    pub fn distinct(&self) -> BTreeSet<&str> {
        self.texts.iter().flatten().map(String::as_str).collect()
    }

    pub fn is_always_present(&self) -> bool {
        self.texts.iter().all(Option::is_some)
    }

    /// Whether it has few values, each of them seen often enough that the list looks closed.
    pub fn looks_closed(&self, most: usize) -> bool {
        let (distinct, seen) = (self.distinct(), self.texts.iter().flatten().count());
        let is_short = distinct.iter().all(|text| text.len() <= 40);
        let is_settled = seen >= distinct.len() * 10 || has_word(&self.name, "status state 状態");
        matches!(self.ty, Type::Text | Type::Number)
            && distinct.len() <= most
            && is_short
            && is_settled
    }
}

fn has_offset(text: &str) -> bool {
    text.parse::<jiff::Timestamp>().is_ok()
}

type Test<'a> = &'a dyn Fn(&str) -> bool;

/// The type and spelling of values that are dates or times. Bare digits are taken for one only where the name says so.
fn moment(
    mostly: &dyn Fn(Test) -> bool,
    may_be_digits: bool,
) -> Option<(Type, Option<&'static str>)> {
    let fits = |pattern: &'static str, length: usize| {
        move |text: &str| {
            text.get(..length)
                .is_some_and(|start| jiff::civil::DateTime::strptime(pattern, start).is_ok())
        }
    };
    let exactly =
        |pattern, length| mostly(&|text| text.len() == length && fits(pattern, length)(text));
    let between = |low: i64, high: i64| {
        mostly(&|text| {
            Number::parse(text.as_bytes()).is_some_and(|n| (low.into()..high.into()).contains(&n))
        })
    };
    let is_time = |text: &str| {
        text.len() >= 10
            && text.as_bytes()[4] == b'-'
            && Value::parse(text, Type::Time, &TimeZone::UTC).is_some()
    };
    Some(match () {
        () if exactly("%Y-%m-%d", 10) => (Type::Date, None),
        () if exactly("%Y/%m/%d", 10) => (Type::Date, Some("YYYY/MM/DD")),
        () if exactly("%Y/%m/%d %H:%M:%S", 19) => (Type::Time, Some("%Y/%m/%d %H:%M:%S")),
        () if mostly(&is_time) && mostly(&fits("%Y-%m-%d %H:%M", 16)) => {
            (Type::Time, Some("%Y-%m-%d %H:%M:%S"))
        }
        () if mostly(&is_time) => (
            Type::Time,
            mostly(&|text| text.ends_with('Z')).then_some("utc"),
        ),
        () if !may_be_digits => return None,
        () if between(19_000_101, 22_000_101) && exactly("%Y%m%d", 8) => {
            (Type::Date, Some("YYYYMMDD"))
        }
        () if exactly("%Y%m%d%H%M%S", 14) => (Type::Time, Some("%Y%m%d%H%M%S")),
        // From 1979 to 2103.
        () if between(300_000_000, 4_200_000_000) => (Type::Time, Some("epoch_seconds")),
        () if between(300_000_000_000, 4_200_000_000_000) => (Type::Time, Some("epoch_millis")),
        () => return None,
    })
}

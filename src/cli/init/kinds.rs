//! Tells apart the kinds of item that one table holds.

use indexmap::IndexMap;
use serde_json::Value as Json;

use super::fields::text_at;
use super::words;
use crate::cli::sample::Table;

/// The first five can mean nothing else.
const KIND_ATTRIBUTES: [&str; 10] = [
    "entitytype",
    "entity",
    "typename",
    "et",
    "edbe",
    "itemtype",
    "recordtype",
    "objecttype",
    "type",
    "kind",
];
/// With more, what looks like a kind is data.
const MAX_KINDS: usize = 30;

pub struct Kind<'a> {
    pub name: String,
    /// The attribute that names an item's kind, and its value for this one.
    pub mark: Option<(String, String)>,
    /// The fixed words of its first item's keys.
    pub words: Vec<&'a str>,
    pub items: Vec<&'a Json>,
}

pub fn split(table: &Table) -> Vec<Kind<'_>> {
    let attribute = kind_attribute(table);
    let mut kinds: IndexMap<_, Vec<&Json>> = IndexMap::new();
    for item in &table.items {
        let named = attribute
            .as_ref()
            .and_then(|attribute| text_at(item, std::slice::from_ref(attribute)));
        kinds
            .entry(named.map_or_else(|| Err(key_prefixes(table, item)), Ok))
            .or_default()
            .push(item);
    }
    if kinds.len() == 1 || kinds.len() > MAX_KINDS {
        let mark = attribute
            .zip(kinds.keys().next().cloned().and_then(Result::ok))
            .filter(|_| kinds.len() == 1);
        let mark = mark.map(|(attribute, value)| (attribute, value.into()));
        return vec![Kind {
            name: words(&table.name).join("_"),
            mark,
            words: Vec::new(),
            items: table.items.iter().collect(),
        }];
    }
    kinds.sort_keys();
    let mut named = Vec::new();
    for (key, items) in kinds {
        let fixed = key_prefixes(table, items[0]);
        let telling = fixed.iter().rfind(|word| {
            !super::has_word(word, "meta metadata info detail details profile root v a")
        });
        let name = words(
            key.as_ref()
                .ok()
                .or(telling)
                .unwrap_or(&table.name.as_str()),
        )
        .join("_");
        named.push(Kind {
            name,
            mark: attribute.clone().zip(key.ok().map(String::from)),
            words: fixed,
            items,
        });
    }
    named
}

/// An attribute that every item has and that names its kind. An `item_type` may be the type of an order, so it counts
/// only where the keys or the attributes differ with it.
fn kind_attribute(table: &Table) -> Option<String> {
    let names = table.items.first()?.as_object()?.keys();
    let mut named = names.filter(|name| KIND_ATTRIBUTES.contains(&words(name).concat().as_str()));
    let found = named.find(|name| {
        let mut shapes: IndexMap<Option<&str>, &Json> = IndexMap::new();
        table.items.iter().for_each(|item| {
            _ = shapes
                .entry(text_at(item, std::slice::from_ref(*name)))
                .or_insert(item)
        });
        let names_of = |item: &Json| {
            item.as_object()
                .into_iter()
                .flat_map(|item| item.keys().cloned())
                .collect::<Vec<_>>()
        };
        let is_unlike_first = |item: &&Json| {
            let (first, other) = (names_of(shapes[0]), names_of(item));
            let shared = first.iter().filter(|name| other.contains(name)).count();
            key_prefixes(table, item) != key_prefixes(table, shapes[0])
                || shared * 3 < first.len().max(other.len()) * 2
        };
        !shapes.contains_key(&None)
            && (KIND_ATTRIBUTES[..5].contains(&words(name).concat().as_str())
                || shapes.values().any(is_unlike_first))
    });
    found.cloned()
}

/// The fixed words of an item's keys, as in `ORDER#17#LINE#2`. A word that is another attribute's value is data.
fn key_prefixes<'a>(table: &Table, item: &'a Json) -> Vec<&'a str> {
    let is_data = |word: &str| {
        let is_plain = |name: &String| {
            !KIND_ATTRIBUTES.contains(&words(name).concat().as_str())
                && table
                    .keys
                    .iter()
                    .all(|keys| keys.attributes().all(|key| key != name))
        };
        item.as_object()
            .into_iter()
            .flatten()
            .any(|(name, value)| value["S"] == word && is_plain(name))
    };
    let mut prefixes = Vec::new();
    for attribute in table.keys[0].attributes() {
        let pieces: Vec<_> = text_at(item, std::slice::from_ref(attribute))
            .unwrap_or_default()
            .trim_start_matches('#')
            .split('#')
            .collect();
        // Words and values take turns. A word before a date, as in `tokyo#2026-12-01`, is a value unless it is in capitals.
        for pair in pieces.chunks(2) {
            let is_word =
                !pair[0].is_empty() && pair[0].chars().all(|c| c.is_ascii_alphabetic() || c == '_');
            let is_before_a_date = prefixes.is_empty()
                && pair[0].len() > 2
                && pair[0].contains(char::is_lowercase)
                && pair
                    .get(1)
                    .is_some_and(|value| value.parse::<jiff::civil::Date>().is_ok());
            let stands_alone = pair.len() == 1 && prefixes.is_empty();
            prefixes.extend(
                (is_word && !is_before_a_date && !stands_alone && !is_data(pair[0]))
                    .then_some(pair[0]),
            );
        }
    }
    prefixes
}

//! Tells apart the kinds of item that one table holds.

use indexmap::IndexMap;
use serde_json::Value as Json;

use super::fields::text_at;
use super::words;
use crate::cli::sample::Table;

const KIND_ATTRIBUTES: [&str; 10] =
    ["entitytype", "entity", "typename", "et", "edbe", "itemtype", "recordtype", "objecttype", "type", "kind"];
/// With more, what looks like a kind is data.
const MAX_KINDS: usize = 30;

pub struct Kind<'a> {
    pub name: String,
    /// The attribute that names an item's kind, and its value for this one.
    pub mark: Option<(String, String)>,
    pub items: Vec<&'a Json>,
}

pub fn split(table: &Table) -> Vec<Kind<'_>> {
    let attribute = kind_attribute(table);
    let mut kinds: IndexMap<_, Vec<&Json>> = IndexMap::new();
    for item in &table.items {
        let named = attribute.as_ref().and_then(|attribute| text_at(item, std::slice::from_ref(attribute)));
        kinds.entry(named.map_or_else(|| Err(key_prefixes(table, item)), Ok)).or_default().push(item);
    }
    if kinds.len() == 1 || kinds.len() > MAX_KINDS {
        let mark = attribute.zip(kinds.keys().next().cloned().and_then(Result::ok)).filter(|_| kinds.len() == 1);
        let mark = mark.map(|(attribute, value)| (attribute, value.into()));
        return vec![Kind { name: words(&table.name).join("_"), mark, items: table.items.iter().collect() }];
    }
    kinds.sort_keys();
    let kind = |(key, items): (Result<&str, Vec<&str>>, _)| match key {
        Ok(value) => {
            Kind { name: words(value).join("_"), mark: attribute.clone().map(|name| (name, value.into())), items }
        }
        Err(prefixes) => {
            let telling = prefixes
                .iter()
                .rfind(|prefix| !super::has_word(prefix, "meta metadata info detail details profile root v a"));
            Kind { name: words(telling.unwrap_or(&table.name.as_str())).join("_"), mark: None, items }
        }
    };
    kinds.into_iter().map(kind).collect()
}

/// An attribute that every item has and that names its kind. A bare `type` may be the type of an order, so it counts
/// only where the keys or the attributes differ with it.
fn kind_attribute(table: &Table) -> Option<String> {
    let names = table.items.first()?.as_object()?.keys();
    let mut named = names.filter(|name| KIND_ATTRIBUTES.contains(&words(name).concat().as_str()));
    let found = named.find(|name| {
        let mut shapes: IndexMap<Option<&str>, &Json> = IndexMap::new();
        table
            .items
            .iter()
            .for_each(|item| _ = shapes.entry(text_at(item, std::slice::from_ref(*name))).or_insert(item));
        let names_of =
            |item: &Json| item.as_object().into_iter().flat_map(|item| item.keys().cloned()).collect::<Vec<_>>();
        let is_unlike_first = |item: &&Json| {
            let (first, other) = (names_of(shapes[0]), names_of(item));
            let shared = first.iter().filter(|name| other.contains(name)).count();
            key_prefixes(table, item) != key_prefixes(table, shapes[0]) || shared * 3 < first.len().max(other.len()) * 2
        };
        !shapes.contains_key(&None)
            && (!["type", "kind"].contains(&words(name).concat().as_str()) || shapes.values().any(is_unlike_first))
    });
    found.cloned()
}

/// The fixed words that an item's keys start with, as `ORDER` in `ORDER#17`. A word that is another attribute's value is data.
fn key_prefixes<'a>(table: &Table, item: &'a Json) -> Vec<&'a str> {
    let mut prefixes = Vec::new();
    for attribute in table.keys[0].attributes() {
        let key = text_at(item, std::slice::from_ref(attribute)).unwrap_or_default().trim_start_matches('#');
        let word = key.split_once('#').map(|(word, _)| word).or((!prefixes.is_empty()).then_some(key));
        let is_data = |word: &str| {
            let mut others = item
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(name, _)| !KIND_ATTRIBUTES.contains(&words(name).concat().as_str()));
            others.any(|(name, value)| {
                value["S"] == word && table.keys.iter().all(|keys| keys.attributes().all(|key| key != name))
            })
        };
        prefixes.extend(word.filter(|word| {
            !word.is_empty() && word.chars().all(|c| c.is_ascii_alphabetic() || c == '_') && !is_data(word)
        }));
    }
    prefixes
}

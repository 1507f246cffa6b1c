//! Finds the attributes of some items, nested ones too, and the forms that each takes.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use super::names::words;
use super::privacy::has_an_email;
use crate::cli::sample::Table;

const MAX_DEPTH: usize = 4;
/// A map with more keys than this is keyed by data.
const MAX_MAP_KEYS: usize = 40;
/// Marks a map or a list that is stored as JSON in a text.
const FROM_TEXT: &str = "from_text";

/// An attribute that takes several forms is listed once for each.
pub struct Attribute {
    pub path: Vec<String>,
    pub form: Form,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// A text, a number or a truth value.
    Plain,
    /// A set or list of those.
    List,
    /// A list of maps.
    Lines,
    /// It cannot be a field, for this reason.
    Unusable(&'static str),
}

/// The table's items, with JSON that is kept in a text opened up as if it were stored as a map or a list.
pub fn opened_items(table: &Table) -> Vec<Json> {
    let mut items = table.items.clone();
    for (name, value) in items.iter_mut().filter_map(Json::as_object_mut).flatten() {
        if !table.is_key(name) {
            open(value);
        }
    }
    items
}

/// Gives one name to attributes that an application has renamed, such as `created_at` to `createdAt`, and says for each
/// name what others it stands for. No item may have both.
pub fn merge_renamed(table: &Table, items: &mut [Json]) -> BTreeMap<String, Vec<String>> {
    let mut spellings: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for name in items
        .iter()
        .filter_map(Json::as_object)
        .flat_map(|item| item.keys())
    {
        spellings
            .entry(words(name).concat())
            .or_default()
            .insert(name.clone());
    }
    let mut merged = BTreeMap::new();
    for names in spellings.into_values().filter(|names| names.len() > 1) {
        let is_one_at_a_time = items
            .iter()
            .all(|item| names.iter().filter(|name| item.get(name).is_some()).count() <= 1);
        let is_plain = |name: &String| {
            !name.starts_with('_')
                && !table.is_key(name)
                && items
                    .iter()
                    .all(|item| item[name].is_null() || text_of(&item[name]).is_some())
        };
        if !is_one_at_a_time || !names.iter().all(is_plain) {
            continue;
        }
        let mut others = Vec::from_iter(names);
        let kept = others.remove(0);
        for item in items.iter_mut().filter_map(Json::as_object_mut) {
            if let Some(value) = others.iter().find_map(|name| item.remove(name)) {
                item.insert(kept.clone(), value);
            }
        }
        merged.insert(kept, others);
    }
    merged
}

fn open(typed: &mut Json) {
    if let Some(text) = typed["S"]
        .as_str()
        .filter(|text| text.trim_start().starts_with(['{', '[']))
        && let Ok(plain) = serde_json::from_str(text)
    {
        *typed = as_stored(plain);
        typed[FROM_TEXT] = true.into();
    }
    if let Some(Json::Object(map)) = typed.get_mut("M") {
        map.values_mut().for_each(open);
    } else if let Some(Json::Array(list)) = typed.get_mut("L") {
        // The engine opens JSON in a list only where the list holds lines.
        list.iter_mut().for_each(open);
    }
}

fn as_stored(plain: Json) -> Json {
    match plain {
        Json::Null => json!({"NULL": true}),
        Json::Bool(truth) => json!({"BOOL": truth}),
        Json::Number(number) => json!({"N": number.to_string()}),
        Json::String(text) => json!({"S": text}),
        Json::Array(list) => json!({"L": Json::from_iter(list.into_iter().map(as_stored))}),
        Json::Object(map) => {
            json!({"M": Json::from_iter(map.into_iter().map(|(name, value)| (name, as_stored(value))))})
        }
    }
}

/// The attribute at `path`, with its type's tag. It is JSON's null if the item has none.
pub fn typed_at<'a>(item: &'a Json, path: &[String]) -> &'a Json {
    let Some((first, rest)) = path.split_first() else {
        return item;
    };
    rest.iter()
        .fold(&item[first], |value, name| &value["M"][name])
}

/// The text of an `S`, `N` or `BOOL` attribute.
pub fn text_of(typed: &Json) -> Option<&str> {
    let truth = typed["BOOL"]
        .as_bool()
        .map(|truth| if truth { "true" } else { "false" });
    typed["S"].as_str().or(typed["N"].as_str()).or(truth)
}

pub fn elements_of(typed: &Json) -> &[Json] {
    typed["L"].as_array().map_or(&[], Vec::as_slice)
}

/// The maps in each item's list at `path`.
pub fn lines_at<'a>(items: &[&'a Json], path: &[String]) -> Vec<&'a Json> {
    let elements = items
        .iter()
        .flat_map(|item| elements_of(typed_at(item, path)));
    elements.filter_map(|line| line.get("M")).collect()
}

/// Every attribute, in the order of their names.
pub fn all(items: &[&Json]) -> Vec<Attribute> {
    let mut found = Vec::new();
    add_children(items, &[], &mut found);
    found
}

fn add_children(maps: &[&Json], parent: &[String], found: &mut Vec<Attribute>) {
    let mut children: BTreeMap<&String, Vec<&Json>> = BTreeMap::new();
    for (name, typed) in maps.iter().filter_map(|map| map.as_object()).flatten() {
        children.entry(name).or_default().push(typed);
    }
    if !parent.is_empty()
        && let Some(reason) =
            why_not_opened(parent.len(), &Vec::from_iter(children.keys().copied()))
    {
        found.push(Attribute {
            path: parent.to_vec(),
            form: Form::Unusable(reason),
        });
        return;
    }
    for (name, values) in children {
        let path = [parent, std::slice::from_ref(name)].concat();
        let maps: Vec<&Json> = values.iter().filter_map(|typed| typed.get("M")).collect();
        match form_of(&values) {
            Some(form) => found.push(Attribute {
                path: path.clone(),
                form,
            }),
            None if maps.is_empty() => found.push(Attribute {
                path: path.clone(),
                form: Form::Unusable("it is always null or empty"),
            }),
            None => {}
        }
        if !maps.is_empty() {
            add_children(&maps, &path, found);
        }
    }
}

fn why_not_opened(depth: usize, keys: &[&String]) -> Option<&'static str> {
    if keys.is_empty() {
        Some("it is always an empty map")
    } else if keys.len() > MAX_MAP_KEYS || keys.iter().any(|key| has_an_email(key)) {
        Some("it is a map whose keys look like data")
    } else {
        (depth >= MAX_DEPTH).then_some("it is nested too deeply")
    }
}

/// The form of an attribute's values that are no maps; `None` if there is none.
fn form_of(values: &[&Json]) -> Option<Form> {
    let elements = || values.iter().flat_map(|typed| elements_of(typed));
    let is_plain = |typed: &Json| text_of(typed).is_some();
    if elements().any(|element| element.get("M").is_some()) {
        Some(Form::Lines)
    } else if elements().any(is_plain) {
        Some(Form::List)
    } else if elements().next().is_some() {
        Some(Form::Unusable(
            "it is a list of lists, nulls or binary values",
        ))
    } else if values.iter().any(|typed| is_plain(typed)) {
        // As a text field it would show the JSON whole, secrets and all.
        let holds_json = values.iter().any(|typed| typed.get(FROM_TEXT).is_some());
        Some(if holds_json {
            Form::Unusable("some of its values are JSON, and some are not")
        } else {
            Form::Plain
        })
    } else {
        values
            .iter()
            .any(|typed| typed.get("B").is_some())
            .then_some(Form::Unusable("it is binary"))
    }
}

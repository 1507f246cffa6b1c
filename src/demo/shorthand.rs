//! Short ways to write tables and items, and their expansion into DynamoDB's JSON.

use std::collections::BTreeSet;

use serde_json::{Map, Value as Json, json};

/// An attribute that some key uses.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Definition {
    name: String,
    ty: String,
}

/// A CreateTable request. A key is written `partition/sort`, with commas between several attributes, and an attribute
/// that is a number ends in `:N`. Each index is a name and a key, and holds all attributes.
pub fn table_schema(name: &str, key: &str, indexes: &[(&str, &str)]) -> Json {
    let mut definitions = BTreeSet::new();
    let table_key = key_schema(key, &mut definitions);
    let mut table =
        json!({"TableName": name, "KeySchema": table_key, "BillingMode": "PAY_PER_REQUEST"});

    let mut global_indexes = Vec::new();
    for (index_name, index_key) in indexes {
        let index_key = key_schema(index_key, &mut definitions);
        global_indexes.push(json!({
            "IndexName": index_name,
            "KeySchema": index_key,
            "Projection": {"ProjectionType": "ALL"},
        }));
    }
    // DynamoDB refuses an empty list.
    if !global_indexes.is_empty() {
        table["GlobalSecondaryIndexes"] = Json::Array(global_indexes);
    }

    table["AttributeDefinitions"] = definitions
        .iter()
        .map(|Definition { name, ty }| json!({"AttributeName": name, "AttributeType": ty}))
        .collect();
    table
}

/// One key's `KeySchema`. Its attributes are added to `definitions`.
fn key_schema(key: &str, definitions: &mut BTreeSet<Definition>) -> Json {
    let mut elements = Vec::new();
    for (attributes, role) in key.split('/').zip(["HASH", "RANGE"]) {
        for attribute in attributes.split(',') {
            let (name, ty) = attribute.split_once(':').unwrap_or((attribute, "S"));
            definitions.insert(Definition {
                name: name.to_string(),
                ty: ty.to_string(),
            });
            elements.push(json!({"AttributeName": name, "KeyType": role}));
        }
    }
    Json::Array(elements)
}

/// A plain JSON object as an item. Nulls are left out, and `{"N": "1.10"}` stands for a number too exact for JSON. A set is
/// written as DynamoDB writes it, too.
pub fn typed(item: &Json) -> Json {
    let mut attributes = Map::new();
    if let Some(fields) = item.as_object() {
        for (name, plain) in fields {
            if !plain.is_null() {
                attributes.insert(name.clone(), typed_value(plain));
            }
        }
    }
    Json::Object(attributes)
}

fn typed_value(plain: &Json) -> Json {
    match plain {
        Json::String(text) => json!({"S": text}),
        Json::Number(number) => json!({"N": number.to_string()}),
        Json::Bool(truth) => json!({"BOOL": truth}),
        Json::Null => json!({"NULL": true}),
        Json::Array(items) => json!({"L": Json::from_iter(items.iter().map(typed_value))}),
        Json::Object(fields)
            if ["N", "SS", "NS"]
                .iter()
                .any(|tag| fields.contains_key(*tag)) =>
        {
            plain.clone()
        }
        Json::Object(_) => json!({"M": typed(plain)}),
    }
}

//! An embedded DynamoDB on loopback, reached through the SDK like the real one.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, TcpListener};

use anyhow::Result;
use dynoxide::Database;
use serde_json::{Value as Json, json};

/// It serves until the process ends.
pub struct Emulator {
    pub url: String,
    pub database: Database,
}

impl Emulator {
    pub fn start() -> Result<Self> {
        let (listener, database) = (
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?,
            Database::memory()?,
        );
        listener.set_nonblocking(true)?;
        let (url, served) = (
            format!("http://{}", listener.local_addr()?),
            database.clone(),
        );
        // Its queries block, so it gets a thread of its own.
        std::thread::spawn(move || -> std::io::Result<()> {
            tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()?
                .block_on(async {
                    dynoxide::server::serve_on(
                        tokio::net::TcpListener::from_std(listener)?,
                        served,
                    )
                    .await;
                    Ok(())
                })
        });
        Ok(Self { url, database })
    }

    /// Makes a table from a CreateTable request, and fills it with items in DynamoDB's JSON.
    pub fn load(&self, schema: Json, items: &[Json]) -> Result<()> {
        let name = schema["TableName"].as_str().unwrap_or_default().to_string();
        self.database
            .create_table(serde_json::from_value(schema)?)?;
        let items = items
            .iter()
            .map(serde::Deserialize::deserialize)
            .collect::<Result<_, _>>()?;
        self.database
            .import_items(&name, items, Default::default())?;
        Ok(())
    }
}

/// A CreateTable request. A key is written `partition/sort`, with commas between several attributes, and an attribute
/// that is a number ends in `:N`. Each index holds all attributes.
pub fn table_schema(name: &str, key: &str, indexes: &[(&str, &str)]) -> Json {
    let mut definitions = BTreeSet::new();
    let mut schema = |key: &str| {
        let parts = key
            .split('/')
            .zip(["HASH", "RANGE"])
            .flat_map(|(names, role)| names.split(',').map(move |name| (name, role)));
        Json::from_iter(parts.map(|(name, role)| {
            let (name, ty) = name.split_once(':').unwrap_or((name, "S"));
            definitions.insert((name.to_string(), ty.to_string()));
            json!({"AttributeName": name, "KeyType": role})
        }))
    };
    let mut table =
        json!({"TableName": name, "KeySchema": schema(key), "BillingMode": "PAY_PER_REQUEST"});
    if !indexes.is_empty() {
        let index = |(name, key): &(&str, &str)| json!({"IndexName": name, "KeySchema": schema(key), "Projection": {"ProjectionType": "ALL"}});
        table["GlobalSecondaryIndexes"] = indexes.iter().map(index).collect();
    }
    table["AttributeDefinitions"] = definitions
        .iter()
        .map(|(name, ty)| json!({"AttributeName": name, "AttributeType": ty}))
        .collect();
    table
}

/// A plain JSON object as an item. Nulls are left out, and `{"N": "1.10"}` stands for a number too exact for JSON.
pub fn typed(item: &Json) -> Json {
    fn value(plain: &Json) -> Json {
        match plain {
            Json::String(text) => json!({"S": text}),
            Json::Number(number) => json!({"N": number.to_string()}),
            Json::Bool(truth) => json!({"BOOL": truth}),
            Json::Null => json!({"NULL": true}),
            Json::Array(items) => json!({"L": Json::from_iter(items.iter().map(value))}),
            Json::Object(fields) if fields.contains_key("N") => plain.clone(),
            Json::Object(_) => json!({"M": typed(plain)}),
        }
    }
    let present = item
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, plain)| !plain.is_null());
    Json::Object(
        present
            .map(|(name, plain)| (name.clone(), value(plain)))
            .collect(),
    )
}

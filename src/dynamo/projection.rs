//! What a table's description tells: its size, and which attributes an index holds.
//!
//! DynamoDB is reported to refuse a read that names an attribute its index lacks, but does not promise to, and
//! emulators leave it out in silence. A sum would then be 0.

use std::collections::HashMap;
use std::sync::Mutex;

use aws_sdk_dynamodb::types::{ProjectionType, TableDescription};

use super::Stop;
use super::fault::{Failed, Subject};
use super::reader::{Reader, answer_to};
use crate::budget::lock;

/// Each table's description, fetched once a process. A failure to fetch one is never remembered.
#[derive(Default)]
pub struct Descriptions(Mutex<HashMap<String, TableDescription>>);

impl Reader<'_> {
    /// The first of `attributes` that the index does not hold.
    pub async fn unprojected<'n>(
        &self,
        table: &str,
        index: &str,
        attributes: &[&'n str],
    ) -> Result<Option<&'n str>, Stop> {
        let description = self.description(table).await?;
        Ok(attributes
            .iter()
            .copied()
            .find(|attribute| !holds(&description, index, attribute)))
    }

    /// What DynamoDB last reckoned a table to hold, which it does about every six hours; `None` if that is nothing.
    pub async fn table_bytes(&self, table: &str) -> Option<i64> {
        self.description(table)
            .await
            .ok()?
            .table_size_bytes
            .filter(|bytes| *bytes > 0)
    }

    async fn description(&self, table: &str) -> Result<TableDescription, Stop> {
        if let Some(known) = lock(&self.dynamo.descriptions.0).get(table) {
            return Ok(known.clone());
        }
        let attempt = || {
            answer_to(async {
                let output =
                    Box::pin(self.dynamo.client.describe_table().table_name(table).send()).await?;
                output
                    .table
                    .ok_or_else(|| Failed::unanswered("no table was described"))
            })
        };
        let description = self
            .retry(
                &Subject {
                    action: "DescribeTable",
                    table,
                    index: None,
                },
                attempt,
            )
            .await?;
        lock(&self.dynamo.descriptions.0).insert(table.into(), description.clone());
        Ok(description)
    }
}

fn holds(table: &TableDescription, index: &str, attribute: &str) -> bool {
    // A local index fetches what it lacks from the table by itself.
    let Some(index) = table
        .global_secondary_indexes()
        .iter()
        .find(|other| other.index_name() == Some(index))
    else {
        return true;
    };
    let Some(projection) = index.projection() else {
        return true;
    };
    let mut keys = index.key_schema().iter().chain(table.key_schema());
    projection.projection_type() == Some(&ProjectionType::All)
        || keys.any(|key| key.attribute_name == attribute)
        || projection
            .non_key_attributes()
            .iter()
            .any(|held| held == attribute)
}

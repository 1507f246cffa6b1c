//! Makes sure that an attribute which no item had is not simply missing from the index.
//!
//! DynamoDB is reported to refuse a read that names an attribute its index lacks, but does not promise to, and
//! emulators leave it out in silence. A sum would then be 0.

use std::collections::HashMap;

use aws_sdk_dynamodb::types::{ProjectionType, TableDescription};
use tokio::sync::Mutex;
use tokio::time::timeout_at;

use super::{ATTEMPT_TIMEOUT, Reader, Stop};

/// Each table's description, fetched once a process; `None` where the role may not see it.
#[derive(Default)]
pub struct Projections(Mutex<HashMap<String, Option<TableDescription>>>);

impl Reader<'_> {
    pub async fn require_projected(
        &self,
        table: &str,
        index: &str,
        attributes: &[&str],
    ) -> Result<(), Stop> {
        let lacking = async {
            let mut known = self.dynamo.projections.0.lock().await;
            if !known.contains_key(table) {
                let described =
                    Box::pin(self.dynamo.client.describe_table().table_name(table).send()).await;
                let is_final = described.as_ref().err().is_none_or(|error| {
                    error
                        .raw_response()
                        .is_some_and(|raw| raw.status().is_client_error())
                });
                known.extend(
                    is_final
                        .then(|| (table.into(), described.ok().and_then(|output| output.table))),
                );
            }
            let table = known.get(table)?.as_ref()?;
            let index = table
                .global_secondary_indexes()
                .iter()
                .find(|other| other.index_name() == Some(index))?;
            let projection = index
                .projection()
                .filter(|projection| projection.projection_type() != Some(&ProjectionType::All))?;
            let keys = || {
                index
                    .key_schema()
                    .iter()
                    .chain(table.key_schema())
                    .map(|key| &key.attribute_name)
            };
            attributes.iter().find(|name| {
                !keys()
                    .chain(projection.non_key_attributes())
                    .any(|held| held == *name)
            })
        };
        match timeout_at(
            self.deadline
                .min(tokio::time::Instant::now() + ATTEMPT_TIMEOUT),
            lacking,
        )
        .await
        {
            Ok(Some(name)) => Err(Stop::Fault {
                message: format!(
                    "Index {index} of table {table} does not hold {name}, and the config says it does. Run `dynask check`."
                ),
                detail: String::new(),
            }),
            Ok(None) | Err(_) => Ok(()),
        }
    }
}

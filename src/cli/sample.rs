//! What `init` and `check` learn of a live table: its description, and a capped sample spread over it.

use std::collections::HashMap;

use anyhow::{Context, Error, Result, anyhow};
use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_dynamodb::types::{
    AttributeValue, KeySchemaElement, KeyType, Projection, ProjectionType,
    ProvisionedThroughputDescription, ReturnConsumedCapacity, ScalarAttributeType,
    TimeToLiveStatus,
};
use futures::future::try_join_all;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value as Json, json};

use crate::budget::{Limits, Meter, PAGE_UNITS};
use crate::net::describe;

const SEGMENTS: i32 = 16;
/// Small pages, so that a cap leaves every segment with some items.
const PAGE_ITEMS: i32 = 250;
/// The share of a provisioned table's capacity that dynask may take.
const CAPACITY_SHARE: f64 = 0.25;

pub struct Table {
    pub name: String,
    /// The table's own key, and then its indexes.
    pub keys: Vec<Keys>,
    pub number_keys: Vec<String>,
    pub ttl: Option<String>,
    /// Read units a second that leave a provisioned table most of its capacity.
    pub read_rate: Option<f64>,
    /// As DynamoDB's JSON.
    pub items: Vec<Json>,
    /// The sample is the whole table.
    pub is_whole: bool,
    pub units_an_item: f64,
    /// About how many items the table has for each that was read.
    pub scale: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Keys {
    pub index: Option<String>,
    pub partition: Vec<String>,
    pub sort: Vec<String>,
    /// The attributes besides keys that it holds, unless it holds all.
    pub projects: Option<Vec<String>>,
}

impl Keys {
    fn new(
        index: Option<&str>,
        schema: &[KeySchemaElement],
        projection: Option<&Projection>,
    ) -> Self {
        let named = |kind: KeyType| {
            schema
                .iter()
                .filter(|key| key.key_type == kind)
                .map(|key| key.attribute_name.clone())
                .collect()
        };
        let partial = projection
            .filter(|projection| projection.projection_type() != Some(&ProjectionType::All));
        let projects = partial.map(|projection| projection.non_key_attributes().to_vec());
        Self {
            index: index.map(String::from),
            partition: named(KeyType::Hash),
            sort: named(KeyType::Range),
            projects,
        }
    }

    pub fn attributes(&self) -> impl Iterator<Item = &String> {
        self.partition.iter().chain(&self.sort)
    }
}

pub fn table_error<E: ProvideErrorMetadata + std::error::Error + 'static>(
    table: &str,
    action: &str,
    error: SdkError<E>,
) -> Error {
    match error.code() {
        Some("ResourceNotFoundException") => {
            anyhow!("There is no table {table}. Check the name, AWS_REGION and AWS_PROFILE.")
        }
        Some("AccessDeniedException") => {
            anyhow!("These credentials lack dynamodb:{action} on {table}. Grant it, or use others.")
        }
        _ => anyhow!(
            "{action} of {table} failed. Check the AWS credentials and region. ({})",
            describe(&error)
        ),
    }
}

pub async fn study(client: &Client, name: &str, max_units: f64) -> Result<Table> {
    let described = client
        .describe_table()
        .table_name(name)
        .send()
        .await
        .map_err(|error| table_error(name, "DescribeTable", error))?;
    let table = described.table.context("DynamoDB described no table")?;
    let ttl = client
        .describe_time_to_live()
        .table_name(name)
        .send()
        .await
        .map_err(|error| table_error(name, "DescribeTimeToLive", error))?;
    let ttl = ttl.time_to_live_description.filter(|ttl| {
        matches!(
            ttl.time_to_live_status,
            Some(TimeToLiveStatus::Enabled | TimeToLiveStatus::Enabling)
        )
    });
    // An index that is still being built cannot be read.
    let global = || {
        table
            .global_secondary_indexes()
            .iter()
            .filter(|index| index.backfilling != Some(true))
    };
    let mut keys = vec![Keys::new(None, table.key_schema(), None)];
    keys.extend(
        global().map(|index| Keys::new(index.index_name(), index.key_schema(), index.projection())),
    );
    keys.extend(
        table
            .local_secondary_indexes()
            .iter()
            .map(|index| Keys::new(index.index_name(), index.key_schema(), index.projection())),
    );
    let capacity = |throughput: Option<&ProvisionedThroughputDescription>| {
        throughput?.read_capacity_units.filter(|units| *units > 0)
    };
    let least = global()
        .map(|index| index.provisioned_throughput())
        .chain([table.provisioned_throughput()])
        .filter_map(capacity)
        .min();
    let read_rate = least.map(|units| (units as f64 * CAPACITY_SHARE).max(0.5));
    let numbers = table
        .attribute_definitions()
        .iter()
        .filter(|attribute| attribute.attribute_type == ScalarAttributeType::N);

    // A slow table gets a smaller sample, not a longer wait. DynamoDB banks five minutes of unused capacity.
    let read_units = read_rate.map_or(max_units, |rate| max_units.min(rate * 300.0));
    let meter = Meter::new(&Limits {
        read_units,
        read_units_per_second: read_rate.map_or(1000.0, |rate| rate * 20.0),
        ..Limits::default()
    });
    let bar = ProgressBar::new(read_units as u64).with_style(ProgressStyle::with_template(
        "{msg} {bar:30} {pos}/{len} read units",
    )?);
    bar.set_message(format!("Reading {name}"));
    let segments =
        try_join_all((0..SEGMENTS).map(|segment| scan(client, name, segment, &meter, &bar))).await;
    bar.finish_and_clear();
    let (items, ends): (Vec<_>, Vec<_>) = segments?.into_iter().unzip();
    let items = items.concat();
    Ok(Table {
        name: name.into(),
        keys,
        number_keys: numbers
            .map(|attribute| attribute.attribute_name.clone())
            .collect(),
        ttl: ttl.and_then(|ttl| ttl.attribute_name),
        read_rate,
        is_whole: !ends.contains(&false),
        units_an_item: meter.used() / items.len().max(1) as f64,
        scale: if ends.contains(&false) {
            (table.item_count.unwrap_or(0) as f64 / items.len().max(1) as f64).max(1.0)
        } else {
            1.0
        },
        items,
    })
}

/// One segment's items, and whether they are all of it.
async fn scan(
    client: &Client,
    table: &str,
    segment: i32,
    meter: &Meter,
    bar: &ProgressBar,
) -> Result<(Vec<Json>, bool)> {
    let scan = client
        .scan()
        .table_name(table)
        .segment(segment)
        .total_segments(SEGMENTS)
        .limit(PAGE_ITEMS);
    let (scan, mut items, mut start) = (
        scan.return_consumed_capacity(ReturnConsumedCapacity::Total),
        Vec::new(),
        None,
    );
    // Ranked by the items read so far, so that the segments keep abreast.
    while let Ok(ticket) = meter.admit(items.len(), &[], PAGE_UNITS).await {
        let page = scan
            .clone()
            .set_exclusive_start_key(start)
            .send()
            .await
            .map_err(|error| table_error(table, "Scan", error))?;
        // Empty segments must not use up a small cap before any item is seen.
        let units = page
            .consumed_capacity()
            .and_then(|used| used.capacity_units)
            .unwrap_or(PAGE_UNITS);
        ticket.settle(if page.count == 0 { 0.0 } else { units });
        bar.set_position(meter.used() as u64);
        items.extend(page.items().iter().map(to_json));
        start = page.last_evaluated_key;
        if start.is_none() {
            return Ok((items, true));
        }
    }
    Ok((items, false))
}

/// Attributes are sorted by name, so that the same table always gives the same config.
fn to_json(item: &HashMap<String, AttributeValue>) -> Json {
    fn typed(value: &AttributeValue) -> Json {
        match value {
            AttributeValue::S(text) => json!({"S": text}),
            AttributeValue::N(number) => json!({"N": number}),
            AttributeValue::Bool(truth) => json!({"BOOL": truth}),
            AttributeValue::Null(_) => json!({"NULL": true}),
            AttributeValue::M(map) => json!({"M": to_json(map)}),
            AttributeValue::L(list) => json!({"L": Json::from_iter(list.iter().map(typed))}),
            _ => json!({"B": ""}),
        }
    }
    let sorted: std::collections::BTreeMap<_, _> = item.iter().collect();
    sorted
        .into_iter()
        .map(|(name, value)| (name.clone(), typed(value)))
        .collect()
}

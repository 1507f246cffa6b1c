//! What `init` and `check` learn of a live table: its description, and a capped sample spread over it.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Error, Result, anyhow};
use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_dynamodb::types::{
    AttributeValue, GlobalSecondaryIndexDescription, KeySchemaElement, KeyType, Projection,
    ProjectionType, ProvisionedThroughputDescription, ReturnConsumedCapacity, ScalarAttributeType,
    TableDescription, TimeToLiveStatus,
};
use futures::future::try_join_all;
use indicatif::{ProgressBar, ProgressStyle};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value as Json, json};

use crate::budget::{Limits, Memory, Meter, PAGE_UNITS};
use crate::net::describe;
use crate::value::{Value, instant_at};

const SEGMENTS: i32 = 16;
/// Small pages, so that a cap leaves every segment with some items.
const PAGE_ITEMS: i32 = 250;
/// The share of a provisioned table's capacity that dynask may take.
const CAPACITY_SHARE: f64 = 0.25;
/// DynamoDB banks five minutes of unused capacity.
const BANKED_SECONDS: f64 = 300.0;
/// A sample draws on that bank, so it may read this many times faster than a question.
const BURST_FACTOR: f64 = 20.0;
/// An eventually consistent read.
const BYTES_A_UNIT: f64 = 8192.0;
const ON_DEMAND_UNITS_A_SECOND: f64 = 1000.0;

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
    /// About what a scan of the whole table costs.
    pub units: f64,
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

/// What was read of a table, or of one segment of it.
struct Scanned {
    items: Vec<Json>,
    is_whole: bool,
}

impl Table {
    /// Whether an attribute is part of the table's key or an index's.
    pub fn is_key(&self, attribute: &str) -> bool {
        self.keys
            .iter()
            .flat_map(Keys::attributes)
            .any(|key| key == attribute)
    }

    /// The read units that one question can spend in its time, at a table's own rate if it has one.
    pub fn units_a_question(&self, limits: &Limits, read_rate: Option<f64>) -> f64 {
        let rate = read_rate
            .unwrap_or(f64::MAX)
            .min(limits.read_units_per_second);
        // A third of the time is kept for the model.
        limits
            .read_units
            .min(rate * limits.timeout.as_secs_f64() * 2.0 / 3.0)
    }

    /// `None` if the item never expires.
    fn expiry(&self, item: &Json) -> Option<Timestamp> {
        let seconds: f64 = item[self.ttl.as_ref()?]["N"].as_str()?.parse().ok()?;
        Timestamp::from_second(seconds as i64)
            .ok()
            .filter(|_| seconds > 0.0)
    }

    pub fn has_expired(&self, item: usize, now: Timestamp) -> bool {
        self.expiry(&self.items[item])
            .is_some_and(|expiry| expiry <= now)
    }

    /// How many whole days after their dates these items are sure to last, if nearly all of them expire.
    pub fn retention_days<'i>(
        &self,
        dated: impl Iterator<Item = (&'i Json, &'i Value)>,
        zone: &TimeZone,
    ) -> Option<u16> {
        let mut count = 0;
        let mut lifetimes = Vec::new();
        for (item, date) in dated {
            count += 1;
            let made = date.wall(zone).and_then(|wall| instant_at(wall, zone).ok());
            lifetimes.extend(
                self.expiry(item)
                    .zip(made)
                    .map(|(expiry, made)| expiry.duration_since(made)),
            );
        }
        // An application reads its clock twice, once for the date and once for the expiry.
        let shortest = lifetimes
            .iter()
            .min()?
            .checked_add(SignedDuration::from_mins(1))?;
        let days = u16::try_from(shortest.as_hours() / 24).ok()?;
        (lifetimes.len() * 10 >= count * 9).then_some(days.max(1))
    }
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
        let projects = match projection {
            Some(projection) if projection.projection_type() != Some(&ProjectionType::All) => {
                Some(projection.non_key_attributes().to_vec())
            }
            _ => None,
        };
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

/// A failed request to a table, with what to do about it.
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

/// Describes a table, and reads a sample of it for about `max_units` read units at most.
pub async fn study(client: &Client, name: &str, max_units: f64) -> Result<Table> {
    let description = describe_table(client, name).await?;
    let ttl = ttl_attribute(client, name).await?;
    let read_rate = safe_read_rate(&description);

    let limits = sample_limits(max_units, read_rate);
    let meter = Meter::new(&limits, &Memory::new(limits.memory_bytes));
    let bar = progress_bar(name, limits.read_units)?;
    let scanned = scan_table(client, name, &meter, &bar).await;
    bar.finish_and_clear();
    let Scanned { items, is_whole } = scanned?;

    let items_read = items.len().max(1) as f64;
    let items_stored = description.item_count.unwrap_or(0) as f64;
    // DynamoDB updates its count about every six hours, so it may be below what was read.
    let scale = if is_whole {
        1.0
    } else {
        (items_stored / items_read).max(1.0)
    };
    let described_units = description.table_size_bytes.unwrap_or(0) as f64 / BYTES_A_UNIT;
    let is_size_unknown = !is_whole && items_stored <= items_read;
    let units = match is_whole {
        true => meter.used(),
        // All that is known is that it is larger than the sample, so it is not taken for a small one.
        false if is_size_unknown => Limits::default().read_units,
        false => (meter.used() * scale).max(described_units),
    };
    Ok(Table {
        name: name.into(),
        keys: all_keys(&description),
        number_keys: number_keys(&description),
        ttl,
        read_rate,
        items,
        is_whole,
        units,
        scale,
    })
}

async fn describe_table(client: &Client, name: &str) -> Result<TableDescription> {
    let described = client
        .describe_table()
        .table_name(name)
        .send()
        .await
        .map_err(|error| table_error(name, "DescribeTable", error))?;
    described.table.context("DynamoDB described no table")
}

/// The attribute by which the table's items expire, if they do.
async fn ttl_attribute(client: &Client, name: &str) -> Result<Option<String>> {
    let described = client
        .describe_time_to_live()
        .table_name(name)
        .send()
        .await
        .map_err(|error| table_error(name, "DescribeTimeToLive", error))?;
    let Some(ttl) = described.time_to_live_description else {
        return Ok(None);
    };
    match ttl.time_to_live_status {
        Some(TimeToLiveStatus::Enabled | TimeToLiveStatus::Enabling) => Ok(ttl.attribute_name),
        _ => Ok(None),
    }
}

/// An index that is still being built cannot be read.
fn readable_global_indexes(
    table: &TableDescription,
) -> impl Iterator<Item = &GlobalSecondaryIndexDescription> {
    table
        .global_secondary_indexes()
        .iter()
        .filter(|index| index.backfilling != Some(true))
}

fn all_keys(table: &TableDescription) -> Vec<Keys> {
    let mut keys = vec![Keys::new(None, table.key_schema(), None)];
    for index in readable_global_indexes(table) {
        keys.push(Keys::new(
            index.index_name(),
            index.key_schema(),
            index.projection(),
        ));
    }
    for index in table.local_secondary_indexes() {
        keys.push(Keys::new(
            index.index_name(),
            index.key_schema(),
            index.projection(),
        ));
    }
    keys
}

fn number_keys(table: &TableDescription) -> Vec<String> {
    table
        .attribute_definitions()
        .iter()
        .filter(|attribute| attribute.attribute_type == ScalarAttributeType::N)
        .map(|attribute| attribute.attribute_name.clone())
        .collect()
}

/// A share of the least capacity that the table or any of its indexes has; `None` for an on-demand table.
fn safe_read_rate(table: &TableDescription) -> Option<f64> {
    let mut throughputs = vec![table.provisioned_throughput()];
    for index in readable_global_indexes(table) {
        throughputs.push(index.provisioned_throughput());
    }
    let least = throughputs.into_iter().filter_map(read_capacity).min()?;
    Some((least as f64 * CAPACITY_SHARE).max(0.5))
}

/// An on-demand table reports a capacity of zero.
fn read_capacity(throughput: Option<&ProvisionedThroughputDescription>) -> Option<i64> {
    throughput?.read_capacity_units.filter(|units| *units > 0)
}

fn sample_limits(max_units: f64, read_rate: Option<f64>) -> Limits {
    match read_rate {
        // A slow table gets a smaller sample, not a longer wait.
        Some(rate) => Limits {
            read_units: max_units.min(rate * BANKED_SECONDS),
            read_units_per_second: rate * BURST_FACTOR,
            ..Limits::default()
        },
        None => Limits {
            read_units: max_units,
            read_units_per_second: ON_DEMAND_UNITS_A_SECOND,
            ..Limits::default()
        },
    }
}

fn progress_bar(table: &str, read_units: f64) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{msg} {bar:30} {pos}/{len} read units")?;
    let bar = ProgressBar::new(read_units as u64).with_style(style);
    bar.set_message(format!("Reading {table}"));
    Ok(bar)
}

/// Reads all the segments at once, so that a capped sample is spread over the table.
async fn scan_table(
    client: &Client,
    table: &str,
    meter: &Meter,
    bar: &ProgressBar,
) -> Result<Scanned> {
    let scans = (0..SEGMENTS).map(|segment| scan_segment(client, table, segment, meter, bar));
    let segments = try_join_all(scans).await?;
    let is_whole = segments.iter().all(|segment| segment.is_whole);
    let items = segments
        .into_iter()
        .flat_map(|segment| segment.items)
        .collect();
    Ok(Scanned { items, is_whole })
}

async fn scan_segment(
    client: &Client,
    table: &str,
    segment: i32,
    meter: &Meter,
    bar: &ProgressBar,
) -> Result<Scanned> {
    let scan = client
        .scan()
        .table_name(table)
        .segment(segment)
        .total_segments(SEGMENTS)
        .limit(PAGE_ITEMS)
        .return_consumed_capacity(ReturnConsumedCapacity::Total);
    let mut items = Vec::new();
    let mut start_key = None;
    // Ranked by the items read so far, so that the segments keep abreast.
    while let Ok(ticket) = meter.admit(items.len(), &[], PAGE_UNITS).await {
        let page = scan
            .clone()
            .set_exclusive_start_key(start_key)
            .send()
            .await
            .map_err(|error| table_error(table, "Scan", error))?;
        let units = page
            .consumed_capacity()
            .and_then(|used| used.capacity_units)
            .unwrap_or(PAGE_UNITS);
        // Empty segments must not use up a small cap before any item is seen.
        ticket.settle(if page.count == 0 { 0.0 } else { units });
        bar.set_position(meter.used() as u64);
        items.extend(page.items().iter().map(item_to_json));
        start_key = page.last_evaluated_key;
        if start_key.is_none() {
            return Ok(Scanned {
                items,
                is_whole: true,
            });
        }
    }
    Ok(Scanned {
        items,
        is_whole: false,
    })
}

/// Attributes are sorted by name, so that the same table always gives the same config.
fn item_to_json(item: &HashMap<String, AttributeValue>) -> Json {
    let sorted: BTreeMap<_, _> = item.iter().collect();
    sorted
        .into_iter()
        .map(|(name, value)| (name.clone(), value_to_json(value)))
        .collect()
}

fn value_to_json(value: &AttributeValue) -> Json {
    match value {
        AttributeValue::S(text) => json!({"S": text}),
        AttributeValue::N(number) => json!({"N": number}),
        AttributeValue::Bool(truth) => json!({"BOOL": truth}),
        AttributeValue::Null(_) => json!({"NULL": true}),
        AttributeValue::M(map) => json!({"M": item_to_json(map)}),
        AttributeValue::L(list) => json!({"L": Json::from_iter(list.iter().map(value_to_json))}),
        // The engine reads a set as it does a list.
        AttributeValue::Ss(set) => {
            json!({"L": Json::from_iter(set.iter().map(|text| json!({"S": text})))})
        }
        AttributeValue::Ns(set) => {
            json!({"L": Json::from_iter(set.iter().map(|number| json!({"N": number})))})
        }
        // No binary value is ever read, so an empty one stands for all.
        _ => json!({"B": ""}),
    }
}

//! `dynask seed`: fills the sample tables, and touches no table that holds other data.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Error, Result, bail, ensure};
use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::types::{PutRequest, WriteRequest};
use serde_json::Value as Json;

use super::sample::table_error;
use crate::budget::backoff;
use crate::demo::shop;
use crate::dynamo::from_json;
use crate::settings::{self, SAMPLE_CONFIG, Settings};

/// The most that BatchWriteItem takes.
const BATCH_ITEMS: usize = 25;
const MAX_TRIES: u32 = 12;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

pub async fn run(client: Client, settings: &Settings) -> Result<ExitCode> {
    let mut catalog = settings::load(SAMPLE_CONFIG, "examples/shop.toml").map_err(Error::msg)?;
    catalog
        .rename_tables(&settings.tables)
        .map_err(Error::msg)?;
    let tables = shop::tables(jiff::Timestamp::now(), &catalog.zone);
    // Every table is checked before any is written, so that a refusal leaves them all as they were.
    for table in &tables {
        require_only_samples(&client, deployed_name(table.name, settings)).await?;
    }
    for table in &tables {
        let name = deployed_name(table.name, settings);
        for batch in table.items.chunks(BATCH_ITEMS) {
            write(&client, name, batch).await?;
        }
        eprintln!("{name}: {} items", table.items.len());
    }
    Ok(ExitCode::SUCCESS)
}

/// A sample table's name, after any renaming by DYNASK_TABLES.
fn deployed_name<'a>(sample: &'a str, settings: &'a Settings) -> &'a str {
    match settings.tables.iter().find(|(from, _)| from == sample) {
        Some((_, to)) => to.as_str(),
        None => sample,
    }
}

async fn require_only_samples(client: &Client, table: &str) -> Result<()> {
    let scan = client
        .scan()
        .table_name(table)
        .consistent_read(true)
        .projection_expression("#mark")
        .expression_attribute_names("#mark", shop::MARK);
    let mut pages = scan.into_paginator().page_size(1000).send();
    while let Some(page) = pages
        .try_next()
        .await
        .map_err(|error| table_error(table, "Scan", error))?
    {
        let is_ours = page
            .items()
            .iter()
            .all(|item| item.contains_key(shop::MARK));
        ensure!(
            is_ours,
            "{table} holds other data, so nothing was written. Name empty tables in DYNASK_TABLES."
        );
    }
    Ok(())
}

/// Writes one batch. DynamoDB hands back the items that it throttled, and those are sent again.
async fn write(client: &Client, table: &str, items: &[Json]) -> Result<()> {
    let mut unwritten = Vec::new();
    for item in items {
        let put = PutRequest::builder().set_item(from_json(item)).build()?;
        unwritten.push(WriteRequest::builder().put_request(put).build());
    }
    for tries in 0..MAX_TRIES {
        let written = client
            .batch_write_item()
            .request_items(table, unwritten)
            .send()
            .await
            .map_err(|error| table_error(table, "BatchWriteItem", error))?;
        let by_table = written.unprocessed_items.unwrap_or_default();
        unwritten = by_table.into_values().flatten().collect();
        if unwritten.is_empty() {
            return Ok(());
        }
        tokio::time::sleep(backoff(tries, FIRST_PAUSE, LONGEST_PAUSE)).await;
    }
    bail!("{table} keeps throttling writes. Run `dynask seed` again.")
}

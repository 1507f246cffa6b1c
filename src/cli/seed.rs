//! `dynask seed`: fills the sample tables, and touches no table that holds other data.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Error, Result, ensure};
use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::types::{PutRequest, WriteRequest};
use serde_json::Value as Json;

use super::sample::table_error;
use crate::budget::backoff;
use crate::demo::shop;
use crate::dynamo::from_json;
use crate::settings::{self, SAMPLE_CONFIG, Settings};

const BATCH_ITEMS: usize = 25;
const MAX_TRIES: u32 = 12;

pub async fn run(client: Client, settings: &Settings) -> Result<ExitCode> {
    let mut catalog = settings::load(SAMPLE_CONFIG, "examples/shop.toml").map_err(Error::msg)?;
    catalog
        .rename_tables(&settings.tables)
        .map_err(Error::msg)?;
    let real_name = |sample: &str| {
        settings
            .tables
            .iter()
            .find(|(from, _)| from == sample)
            .map_or(sample.into(), |(_, to)| to.clone())
    };
    let tables = shop::tables(jiff::Timestamp::now(), &catalog.zone)
        .map(|table| (real_name(table.name), table.items));
    for (name, _) in &tables {
        require_only_samples(&client, name).await?;
    }
    for (name, items) in &tables {
        for batch in items.chunks(BATCH_ITEMS) {
            write(&client, name, batch).await?;
        }
        eprintln!("{name}: {} items", items.len());
    }
    Ok(ExitCode::SUCCESS)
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

async fn write(client: &Client, table: &str, items: &[Json]) -> Result<()> {
    let put = |item| {
        Ok(WriteRequest::builder()
            .put_request(PutRequest::builder().set_item(from_json(item)).build()?)
            .build())
    };
    let mut left = items.iter().map(put).collect::<Result<Vec<_>>>()?;
    for tries in 0..MAX_TRIES {
        let written = client
            .batch_write_item()
            .request_items(table, left)
            .send()
            .await;
        let unprocessed = written
            .map_err(|error| table_error(table, "BatchWriteItem", error))?
            .unprocessed_items;
        left = unprocessed
            .into_iter()
            .flatten()
            .flat_map(|(_, requests)| requests)
            .collect();
        if left.is_empty() {
            return Ok(());
        }
        tokio::time::sleep(backoff(
            tries,
            Duration::from_millis(50),
            Duration::from_secs(2),
        ))
        .await;
    }
    None.with_context(|| format!("{table} keeps throttling writes. Run `dynask seed` again."))
}

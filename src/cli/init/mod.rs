//! `dynask init`: a commented config from a table's description and a sample of its items.
//!
//! It proves what it writes, or asks. [`drafter`] guesses, [`prove`] holds the guess against the same items as `check`
//! would and mends it, and whatever is still in doubt becomes a table's one `confirm` line.

mod attributes;
mod conventions;
mod currencies;
mod deletions;
mod draft;
mod drafter;
mod fields;
mod indexes;
mod key_text;
mod keys;
mod kinds;
mod links;
mod names;
mod outliers;
mod patterns;
mod privacy;
mod prove;
mod questions;
mod typing;
mod versions;
mod write;

use std::process::ExitCode;

use anyhow::{Error, Result, bail, ensure};
use aws_sdk_dynamodb::Client;
use indexmap::IndexSet;
use jiff::Timestamp;

use super::sample::{self, Table};
use super::terminal::{harmless, print};
use crate::catalog::zone_named;
use draft::TableDraft;

#[derive(clap::Args)]
pub struct Options {
    /// A table to describe; give it once for each
    #[arg(long = "table", required = true, value_name = "NAME")]
    tables: Vec<String>,
    /// The zone in which your shop's days begin and end, such as Asia/Tokyo
    #[arg(long, value_name = "ZONE")]
    timezone: String,
    /// The most to read of each table. The default is about 16 MB
    #[arg(long, default_value_t = 2000, value_name = "UNITS", value_parser = clap::value_parser!(u32).range(1..))]
    max_read_units: u32,
}

pub async fn run(client: Client, options: Options) -> Result<ExitCode> {
    let zone = zone_named(options.timezone.trim()).map_err(Error::msg)?;
    let mut tables = Vec::new();
    for name in IndexSet::<_>::from_iter(&options.tables) {
        tables.push(study(&client, name, &options).await?);
    }

    let now = Timestamp::now();
    let mut drafts: Vec<TableDraft> = tables
        .iter()
        .map(|table| drafter::draft(table, &zone, now))
        .collect();
    if let Some(empty) = drafts.iter().find(|draft| draft.datasets.is_empty()) {
        bail!(
            "Every attribute of {} looks private or cannot be read. docs/your-table.md shows how to write a config.",
            empty.table.name
        );
    }
    draft::name_apart(&mut drafts);
    prove::and_mend(&mut drafts, &zone, now)?;
    for draft in &mut drafts {
        draft.questions.extend(questions::about(draft, &zone));
    }
    print(&write::config(&drafts, &zone));

    for dataset in drafts.iter().flat_map(|draft| &draft.datasets) {
        for advice in &dataset.advice {
            eprintln!("{}", harmless(&format!("{}: {advice}", dataset.name)));
        }
    }
    if drafts.iter().any(|draft| !draft.questions.is_empty()) {
        eprintln!(
            "The config will not load until you have settled each `confirm` line. Deleting one accepts it."
        );
    }
    eprintln!("Save this as dynask.toml, read it through, and run `dynask check`.");
    Ok(ExitCode::SUCCESS)
}

async fn study(client: &Client, name: &str, options: &Options) -> Result<Table> {
    let table = sample::study(client, name, options.max_read_units.into()).await?;
    ensure!(
        !table.items.is_empty(),
        "{name} is empty, so nothing can be learnt from it. docs/your-table.md shows how to write a config."
    );
    let share = if table.is_whole { "all" } else { "a sample of" };
    eprintln!("{name}: read {share} {} items.", table.items.len());
    Ok(table)
}

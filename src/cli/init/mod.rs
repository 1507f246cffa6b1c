//! `dynask init`: a commented config from a table's description and a sample of its items.

mod dataset;
mod fields;
mod keys;
mod kinds;
mod write;

use std::process::ExitCode;

use anyhow::{Error, Result, ensure};
use aws_sdk_dynamodb::Client;

use super::sample;
use super::terminal::{harmless, print};
use crate::catalog::zone_named;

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
    for name in indexmap::IndexSet::<_>::from_iter(&options.tables) {
        let table = sample::study(&client, name, options.max_read_units.into()).await?;
        ensure!(
            !table.items.is_empty(),
            "{name} is empty, so nothing can be learnt from it. docs/your-table.md shows how to write a config."
        );
        eprintln!(
            "{name}: read {} {} items.",
            if table.is_whole { "all" } else { "a sample of" },
            table.items.len()
        );
        tables.push(table);
    }
    let mut datasets = Vec::new();
    for table in &tables {
        let kinds = kinds::split(table);
        datasets.extend(
            kinds
                .iter()
                .map(|kind| dataset::infer(table, kind, &kinds, &zone)),
        );
    }
    dataset::connect(&mut datasets);
    print(&write::config(&datasets, zone.iana_name().unwrap_or("UTC")));
    for dataset in &datasets {
        dataset
            .advice()
            .iter()
            .for_each(|advice| eprintln!("{}", harmless(&format!("{}: {advice}", dataset.name))));
    }
    eprintln!("Save this as dynask.toml, read it through, and run `dynask check`.");
    Ok(ExitCode::SUCCESS)
}

/// The words of a name, in lower case: `GSI1-orderDate` has gsi1, order and date.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for character in name.chars() {
        spaced.extend((character.is_uppercase() && previous.is_lowercase()).then_some(' '));
        spaced.extend(character.to_lowercase());
        previous = character;
    }
    spaced
        .split(|character: char| !character.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(String::from)
        .collect()
}

fn has_word(name: &str, any: &str) -> bool {
    let words = words(name);
    // Japanese has no spaces between its words.
    any.split(' ').any(|wanted| {
        words
            .iter()
            .any(|word| word == wanted || (!wanted.is_ascii() && word.contains(wanted)))
    })
}

/// `wanted`, or that with a number after it.
fn unused(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{wanted}_{number}"));
    [wanted.to_string()]
        .into_iter()
        .chain(numbered)
        .find(|name| !is_taken(name))
        .unwrap_or_default()
}

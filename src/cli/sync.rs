//! `dynask sync`: brings the copies up to date, and waits for the exports that this takes.

use std::process::ExitCode;

use anyhow::{Error, Result, ensure};

use super::terminal::{harmless, print};
use crate::app::Services;
use crate::settings::Settings;
use crate::sync::Syncer;

pub async fn run(settings: &Settings) -> Result<ExitCode> {
    let catalog = settings.catalog().map_err(Error::msg)?;
    // With no table to keep, a run would remove every copy, and the likeliest cause is the wrong config.
    ensure!(
        !catalog.copy.tables.is_empty(),
        "The config copies no table. Add [copy] with tables = [\"NAME\"]."
    );
    let services = Services::from_environment().await.map_err(Error::msg)?;
    let mut syncer =
        Syncer::new(&catalog, &services.tables, settings.copy.as_deref()).map_err(Error::msg)?;
    syncer.waits = true;
    syncer.say = &|step| print(&harmless(&format!("{step}\n")));

    let faults = syncer.run(None).await;
    let faults = Vec::from_iter(faults.iter().map(ToString::to_string));
    ensure!(faults.is_empty(), faults.join("\n"));
    print("The copies are up to date.\n");
    Ok(ExitCode::SUCCESS)
}

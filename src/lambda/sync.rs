//! The second function: each invocation is one run of the sync.

use std::time::Duration;

use jiff::Timestamp;
use lambda_runtime::{Context, Diagnostic, LambdaEvent, service_fn};
use serde_json::{Value as Json, json};

use super::caller_of;
use crate::app::Services;
use crate::error::{Code, Error};
use crate::log;
use crate::settings::Settings;
use crate::sync::Syncer;

const LONGEST_RUN: Duration = Duration::from_secs(900);
/// Kept back for saying where the copies stand.
const CLOSING_TIME: Duration = Duration::from_secs(15);

pub async fn serve(settings: Settings) -> Result<(), lambda_runtime::Error> {
    let settings = &settings;
    lambda_runtime::run(service_fn(|event: LambdaEvent<Json>| async move {
        Box::pin(run(settings, &event.context))
            .await
            .map_err(|error| Diagnostic {
                error_type: error.code.name().into(),
                error_message: error.message,
            })
    }))
    .await
}

async fn run(settings: &Settings, context: &Context) -> Result<Json, Error> {
    let misconfigured = |problem: String| Code::Misconfigured.with(problem);
    let catalog = settings.catalog().map_err(misconfigured)?;
    let services = Services::from_environment().await.map_err(misconfigured)?;
    let mut syncer =
        Syncer::new(&catalog, &services.tables, settings.copy.as_deref()).map_err(misconfigured)?;
    syncer.say = &|step| {
        println!(
            "{}",
            json!({"timestamp": Timestamp::now(), "level": "INFO", "step": step})
        )
    };

    // A run that is cut short has lost nothing: the next one carries on.
    let time_left = caller_of(context).time_left(LONGEST_RUN);
    let time_left = time_left - CLOSING_TIME.min(time_left / 4);
    // The last tenth is for tidying.
    let tables_until = tokio::time::Instant::now() + time_left * 9 / 10;
    let faults = tokio::time::timeout(time_left, syncer.run(Some(tables_until)))
        .await
        .unwrap_or_default();
    let faults = Vec::from_iter(faults.iter().map(ToString::to_string));
    let standings = syncer.standings().await;
    let behind = standings
        .iter()
        .filter(|standing| standing.is_behind)
        .count();
    // A copy can be fresh while a fault keeps deleted items in its files, and that must raise the alarm too.
    let behind = behind.max(usize::from(!faults.is_empty()));

    let outcome = json!({"copies": standings});
    println!(
        "{}",
        log::of_sync(settings.function_name.as_deref(), &outcome, &faults, behind)
    );
    if faults.is_empty() {
        Ok(outcome)
    } else {
        Err(Code::TableFailed.with(faults.join(" ")))
    }
}

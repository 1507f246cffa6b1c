//! The demo: the sample shop in an embedded DynamoDB and, without a key, a script in Claude's place.

mod emulator;
mod questions;
pub mod script;
pub mod shop;
mod shorthand;
mod stream;

use std::sync::Arc;

use aws_config::Region;
use aws_credential_types::Credentials;

pub use emulator::Emulator;
pub use shorthand::{table_schema, typed};

use crate::app::{App, Services};
use crate::catalog::Catalog;
use crate::log::Log;
use crate::net::Net;
use crate::settings::{Provider, Settings};
use crate::tools::Tool;

pub async fn start(
    mut settings: Settings,
    catalog: Catalog,
    by_hand: Vec<Box<dyn Tool>>,
    log: Log,
) -> Result<App, String> {
    let mut services = services(&settings).await?;
    if log == Log::Stderr {
        eprintln!(
            "The embedded DynamoDB is at {}",
            services.tables.endpoint_url().unwrap_or_default()
        );
    }
    let is_scripted = !settings.has_model();
    if is_scripted {
        services.net = Net(Arc::new(script::Script));
        // The script stands in for the network, and no request is sent without a key.
        settings.api_key = Some("unused".into());
        settings.model = "none (the demo's script)".into();
    }
    let mut app = App::new(settings, catalog, services, by_hand, log)?;
    app.samples = script::first_questions().collect();
    app.follow_ups = script::follow_ups();
    app.is_scripted = is_scripted;
    Ok(app)
}

/// Tables are always the embedded ones. The user's AWS settings are looked at only if the model needs them.
pub async fn services(settings: &Settings) -> Result<Services, String> {
    let emulator = Emulator::start()
        .map_err(|error| format!("The embedded DynamoDB could not start: {error}"))?;
    let demo_settings = Settings {
        demo: true,
        ..settings.clone()
    };
    let zone = demo_settings.catalog()?.zone;
    for table in shop::tables(jiff::Timestamp::now(), &zone) {
        emulator
            .load(table.schema, &table.items)
            .map_err(|error| format!("The sample shop could not be loaded: {error}"))?;
    }
    let tables = local_config(&emulator.url, &Net::direct()?);
    if settings.provider == Provider::Bedrock || settings.api_key_secret.is_some() {
        return Ok(Services {
            tables,
            ..Services::from_environment().await?
        });
    }
    Ok(Services {
        net: Net::new()?,
        aws: tables.clone(),
        tables,
    })
}

/// The SDK's settings for an emulator, with nothing taken from the environment.
pub fn local_config(url: &str, net: &Net) -> aws_config::SdkConfig {
    let keys = Credentials::new("local", "local", None, None, "demo");
    aws_config::SdkConfig::builder()
        .behavior_version(Services::behavior())
        .http_client(net.for_sdk())
        .endpoint_url(url)
        .region(Region::from_static("us-east-1"))
        .credentials_provider(aws_credential_types::provider::SharedCredentialsProvider::new(keys))
        .build()
}

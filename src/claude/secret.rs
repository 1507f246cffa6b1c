//! An API key that is kept in Secrets Manager: fetching it, and remembering it for a while.

use std::time::Duration;

use aws_config::SdkConfig;
use aws_config::timeout::TimeoutConfig;
use aws_sdk_secretsmanager::Client;
use aws_sdk_secretsmanager::error::ProvideErrorMetadata;
use serde_json::Value as Json;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::error::{Code, Error};
use crate::net::describe;

const KEEP_KEY_FOR: Duration = Duration::from_secs(3600);

pub struct Secret {
    client: Client,
    id: String,
    /// It stays locked during a fetch, so that questions that arrive together share one.
    cached: Mutex<Option<CachedKey>>,
}

struct CachedKey {
    key: String,
    since: Instant,
}

impl Secret {
    pub fn new(aws: &SdkConfig, id: &str) -> Self {
        let timeouts = TimeoutConfig::builder()
            .operation_attempt_timeout(Duration::from_millis(1500))
            .operation_timeout(Duration::from_secs(4))
            .build();
        let config = aws_sdk_secretsmanager::config::Builder::from(aws)
            .timeout_config(timeouts)
            .build();
        Self {
            client: Client::from_conf(config),
            id: id.to_string(),
            cached: Mutex::default(),
        }
    }

    pub async fn key(&self) -> Result<String, Error> {
        let mut cached = self.cached.lock().await;
        if let Some(known) = cached.as_ref()
            && known.since.elapsed() < KEEP_KEY_FOR
        {
            return Ok(known.key.clone());
        }
        let key = match Box::pin(self.fetch()).await {
            Ok(key) => key,
            Err(error) => match cached.take() {
                // A key that has not been refused outlasts a failed refresh.
                Some(stale) => stale.key,
                None => return Err(error),
            },
        };
        *cached = Some(CachedKey {
            key: key.clone(),
            since: Instant::now(),
        });
        Ok(key)
    }

    /// Makes the next use fetch the key again.
    pub async fn forget(&self) {
        *self.cached.lock().await = None;
    }

    async fn fetch(&self) -> Result<String, Error> {
        let secret = self
            .client
            .get_secret_value()
            .secret_id(self.id.as_str())
            .send()
            .await
            .map_err(|error| unreadable(error.code()).because(describe(&error)))?;
        match key_in(secret.secret_string().unwrap_or_default().trim()) {
            Some(key) if !key.is_empty() => Ok(key),
            _ => Err(Code::Misconfigured.with(
                "The secret that DYNASK_API_KEY_SECRET names must hold the key alone, or JSON with one value.",
            )),
        }
    }
}

/// The secret's whole text, or its only value: the console stores a secret as a JSON object unless told otherwise.
fn key_in(text: &str) -> Option<String> {
    let Ok(pairs) = serde_json::from_str::<serde_json::Map<String, Json>>(text) else {
        return Some(text.to_string());
    };
    if pairs.len() != 1 {
        return None;
    }
    let key = pairs.values().next()?.as_str()?;
    Some(key.trim().to_string())
}

fn unreadable(aws_code: Option<&str>) -> Error {
    let message =
        |fix: &str| format!("The secret that DYNASK_API_KEY_SECRET names could not be read. {fix}");
    match aws_code {
        Some("ResourceNotFoundException") => {
            Code::Misconfigured.with(message("It is missing or empty: put the API key in it."))
        }
        Some("AccessDeniedException") => Code::Misconfigured.with(message(
            "The role lacks secretsmanager:GetSecretValue on it.",
        )),
        _ => Code::ModelUnavailable.with(message("Secrets Manager did not answer.")),
    }
}

//! Who we are to the model's service: an API key, one kept in Secrets Manager, or the function's role.

use std::time::{Duration, SystemTime};

use aws_config::SdkConfig;
use aws_config::timeout::TimeoutConfig;
use aws_credential_types::provider::ProvideCredentials;
use aws_sdk_secretsmanager::error::ProvideErrorMetadata;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use bytes::Bytes;
use http::{HeaderValue, Request};
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::error::{Code, Error};
use crate::net::{NetError, describe};
use crate::settings::{Provider, Settings};

const KEEP_SECRET_FOR: Duration = Duration::from_secs(3600);

pub enum Auth {
    Key(String),
    Secret {
        client: aws_sdk_secretsmanager::Client,
        id: String,
        known: Mutex<Option<(String, Instant)>>,
    },
    Role(Box<SdkConfig>),
    Missing,
}

impl Auth {
    pub fn new(settings: &Settings, aws: &SdkConfig) -> Self {
        match (
            settings.provider,
            &settings.api_key,
            &settings.api_key_secret,
        ) {
            (Provider::Bedrock, ..) => Self::Role(Box::new(aws.clone())),
            (_, _, Some(id)) => Self::Secret {
                client: secrets_client(aws),
                id: id.clone(),
                known: Mutex::default(),
            },
            (_, Some(key), _) => Self::Key(key.clone()),
            _ => Self::Missing,
        }
    }

    pub async fn authorize(&self, request: &mut Request<Bytes>) -> Result<(), Error> {
        if let Self::Role(aws) = self {
            let failed = Code::Misconfigured.with(
                "The request to Bedrock could not be signed. Set AWS credentials and a region.",
            );
            return sign_for_bedrock(request, aws)
                .await
                .map_err(|error| failed.because(describe(&*error)));
        }
        let unusable = |_| {
            Code::Misconfigured.with("The API key has characters that no key has. Store it again.")
        };
        let mut key = HeaderValue::try_from(self.key().await?).map_err(unusable)?;
        key.set_sensitive(true);
        request.headers_mut().insert("x-api-key", key);
        Ok(())
    }

    pub async fn key(&self) -> Result<String, Error> {
        match self {
            Self::Key(key) => Ok(key.clone()),
            Self::Secret { client, id, known } => {
                let mut known = known.lock().await;
                if let Some((key, _)) = known.as_ref().filter(|(_, fetched)| fetched.elapsed() < KEEP_SECRET_FOR) {
                    return Ok(key.clone());
                }
                // A key that has not been refused outlasts a failed refresh.
                let key = Box::pin(fetch_secret(client, id))
                    .await
                    .or_else(|error| known.take().map(|(key, _)| key).ok_or(error))?;
                Ok(known.insert((key, Instant::now())).0.clone())
            }
            Self::Role(_) | Self::Missing => Err(Code::Misconfigured.with(
                "There is no API key. Set ANTHROPIC_API_KEY or DYNASK_API_KEY_SECRET, or DYNASK_PROVIDER=bedrock.",
            )),
        }
    }

    /// Drops a key that was refused, and says whether another can be had.
    pub async fn forget_key(&self) -> bool {
        let Self::Secret { known, .. } = self else {
            return false;
        };
        *known.lock().await = None;
        true
    }
}

fn secrets_client(aws: &SdkConfig) -> aws_sdk_secretsmanager::Client {
    let timeouts = TimeoutConfig::builder()
        .operation_attempt_timeout(Duration::from_millis(1500))
        .operation_timeout(Duration::from_secs(4));
    aws_sdk_secretsmanager::Client::from_conf(
        aws_sdk_secretsmanager::config::Builder::from(aws)
            .timeout_config(timeouts.build())
            .build(),
    )
}

async fn fetch_secret(client: &aws_sdk_secretsmanager::Client, id: &str) -> Result<String, Error> {
    let secret = client
        .get_secret_value()
        .secret_id(id)
        .send()
        .await
        .map_err(|error| {
            let (code, fix) = match error.code() {
                Some("ResourceNotFoundException") => (
                    Code::Misconfigured,
                    "It is missing or empty: put the API key in it.",
                ),
                Some("AccessDeniedException") => (
                    Code::Misconfigured,
                    "The role lacks secretsmanager:GetSecretValue on it.",
                ),
                _ => (Code::ModelUnavailable, "Secrets Manager did not answer."),
            };
            code.with(format!(
                "The secret that DYNASK_API_KEY_SECRET names could not be read. {fix}"
            ))
            .because(describe(&error))
        })?;
    let text = secret.secret_string().unwrap_or_default().trim();
    // The console stores a secret as key and value unless told otherwise.
    let key = match serde_json::from_str::<serde_json::Map<_, _>>(text) {
        Ok(pairs) if pairs.len() == 1 => pairs
            .values()
            .next()
            .and_then(|value| value.as_str())
            .map(|key| key.trim().to_string()),
        Ok(_) => None,
        Err(_) => Some(text.to_string()),
    };
    key.filter(|key| !key.is_empty()).ok_or_else(|| {
        Code::Misconfigured
            .with("The secret that DYNASK_API_KEY_SECRET names must hold the key alone, or JSON with one value.")
    })
}

async fn sign_for_bedrock(request: &mut Request<Bytes>, aws: &SdkConfig) -> Result<(), NetError> {
    let identity = aws
        .credentials_provider()
        .ok_or("no credentials")?
        .provide_credentials()
        .await?
        .into();
    let parameters = aws_sigv4::sign::v4::SigningParams::builder()
        .identity(&identity)
        .region(aws.region().ok_or("no region")?.as_ref())
        .name("bedrock")
        .time(SystemTime::now())
        .settings(SigningSettings::default())
        .build()?
        .into();
    let headers = request
        .headers()
        .iter()
        .filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
    let signable = SignableRequest::new(
        "POST",
        request.uri().to_string(),
        headers,
        SignableBody::Bytes(request.body()),
    )?;
    let (instructions, _) = sign(signable, &parameters)?.into_parts();
    instructions.apply_to_request_http1x(request);
    Ok(())
}

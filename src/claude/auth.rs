//! Who we are to the model's service: an API key, one kept in Secrets Manager, or the function's role.

use std::time::SystemTime;

use aws_config::SdkConfig;
use aws_credential_types::provider::ProvideCredentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use bytes::Bytes;
use http::{HeaderValue, Request};

use super::secret::Secret;
use crate::error::{Code, Error};
use crate::net::{NetError, describe};
use crate::settings::{Provider, Settings};

pub enum Auth {
    Key(String),
    Secret(Secret),
    Role(Box<SdkConfig>),
    Missing,
}

impl Auth {
    pub fn new(settings: &Settings, aws: &SdkConfig) -> Self {
        if settings.provider == Provider::Bedrock {
            Self::Role(Box::new(aws.clone()))
        } else if let Some(id) = &settings.api_key_secret {
            Self::Secret(Secret::new(aws, id))
        } else if let Some(key) = &settings.api_key {
            Self::Key(key.clone())
        } else {
            Self::Missing
        }
    }

    /// Adds the key or a signature. A signature covers the headers and the body, so neither may change afterwards.
    pub async fn authorize(&self, request: &mut Request<Bytes>) -> Result<(), Error> {
        if let Self::Role(aws) = self {
            let failed = Code::Misconfigured.with(
                "The request to Bedrock could not be signed. Set AWS credentials and a region.",
            );
            return sign_for_bedrock(request, aws)
                .await
                .map_err(|error| failed.because(describe(&*error)));
        }
        let key = self.key().await?;
        let mut header = HeaderValue::try_from(key).map_err(|_| {
            Code::Misconfigured.with("The API key has characters that no key has. Store it again.")
        })?;
        header.set_sensitive(true);
        request.headers_mut().insert("x-api-key", header);
        Ok(())
    }

    pub async fn key(&self) -> Result<String, Error> {
        match self {
            Self::Key(key) => Ok(key.clone()),
            Self::Secret(secret) => secret.key().await,
            Self::Role(_) | Self::Missing => Err(Code::Misconfigured.with(
                "There is no API key. Set ANTHROPIC_API_KEY or DYNASK_API_KEY_SECRET, or DYNASK_PROVIDER=bedrock.",
            )),
        }
    }

    /// Drops a key that was refused, and says whether another can be had.
    pub async fn forget_key(&self) -> bool {
        let Self::Secret(secret) = self else {
            return false;
        };
        secret.forget().await;
        true
    }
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

//! The one HTTP client. Claude, DynamoDB and Secrets Manager share it, so roots are loaded once a process.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use futures::future::BoxFuture;
use rustls::RootCertStore;

/// Why a request got no response.
pub type NetError = Box<dyn std::error::Error + Send + Sync>;

const CONNECT_TIMEOUT: Duration = Duration::from_millis(3100);
/// Shorter than the minute after which AWS's load balancers drop an idle connection.
pub const IDLE_TIMEOUT: Duration = Duration::from_secs(50);
/// The most memory that is set aside on the word of a response's `content-length`.
const MAX_RESERVED_BYTES: u64 = 1 << 24;

/// Sends a request. Tests put their own in place, to throw faults while the clock is paused.
pub trait Transport: Debug + Send + Sync {
    /// The response, with its body still to be read.
    fn send(&self, request: reqwest::Request)
    -> BoxFuture<'_, Result<reqwest::Response, NetError>>;
}

impl Transport for reqwest::Client {
    fn send(
        &self,
        request: reqwest::Request,
    ) -> BoxFuture<'_, Result<reqwest::Response, NetError>> {
        Box::pin(async { Ok(self.execute(request).await?) })
    }
}

/// A handle to the client, which is cheap to clone.
#[derive(Clone, Debug)]
pub struct Net(pub Arc<dyn Transport>);

impl Net {
    /// A client that trusts the system's root certificates.
    pub fn new() -> Result<Self, String> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        Self::build(reqwest::Client::builder(), roots)
    }

    /// For an emulator on loopback, which a proxy could not reach.
    pub fn direct() -> Result<Self, String> {
        Self::build(
            reqwest::Client::builder().no_proxy(),
            RootCertStore::empty(),
        )
    }

    fn build(client: reqwest::ClientBuilder, roots: RootCertStore) -> Result<Self, String> {
        let failed = |error: &(dyn std::error::Error + 'static)| {
            format!("The HTTP client could not be set up: {}", describe(error))
        };
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let tls = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| failed(&error))?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let client = client
            .tls_backend_preconfigured(tls)
            // A redirect would carry the API key to another host.
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(IDLE_TIMEOUT)
            .build()
            .map_err(|error| failed(&error))?;
        Ok(Self(Arc::new(client)))
    }

    /// The same client, in the shape that the AWS SDK takes.
    pub fn for_sdk(&self) -> SharedHttpClient {
        let connector = SharedHttpConnector::new(self.clone());
        http_client_fn(move |_, _| connector.clone())
    }

    /// Sends one of the SDK's requests, and reads the whole response.
    async fn exchange(&self, request: HttpRequest) -> Result<HttpResponse, NetError> {
        let request = request
            .try_into_http1x()?
            .map(|body| body.bytes().unwrap_or_default().to_vec());
        let mut response = self.0.send(request.try_into()?).await?;
        let status = response.status();
        let headers = std::mem::take(response.headers_mut());
        // Copying each chunk as it comes frees the connection's buffer for the next, where collecting them would not.
        let expected_bytes = response
            .content_length()
            .unwrap_or(0)
            .min(MAX_RESERVED_BYTES);
        let mut body = Vec::with_capacity(expected_bytes as usize);
        while let Some(chunk) = response.chunk().await? {
            body.extend_from_slice(&chunk);
        }
        let mut whole = http::Response::new(SdkBody::from(body));
        *whole.status_mut() = status;
        *whole.headers_mut() = headers;
        Ok(whole.try_into()?)
    }
}

impl HttpConnector for Net {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let net = self.clone();
        HttpConnectorFuture::new(
            async move { net.exchange(request).await.map_err(ConnectorError::io) },
        )
    }
}

/// An error with its causes, for the log.
pub fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = error.to_string();
    let mut next = error.source();
    while let Some(cause) = next {
        text.push_str(": ");
        text.push_str(&cause.to_string());
        next = cause.source();
    }
    text
}

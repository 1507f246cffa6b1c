//! MCP behind OAuth, for Claude's apps: where a client is told to sign in, and whom its token stands for.
//!
//! The gateway has checked the token's signature, issuer and expiry. Cognito issues every token.

use std::time::Duration;

use http::header::AUTHORIZATION;
use http::{HeaderMap, StatusCode};
use serde_json::{Value as Json, json};

use crate::app::App;
use crate::caller::Caller;
use crate::error::{Code, Error};
use crate::net::{Net, NetError, describe};

/// With this scope alone, Cognito gives every attribute that the app client may read, and lets none be written.
const SCOPE: &str = "openid";
const USER_INFO_TIMEOUT: Duration = Duration::from_secs(5);

/// From the stage variables of the connector's gateway.
pub struct Connector {
    /// That gateway's own address, with no path.
    pub origin: String,
    pub sign_in_url: String,
    pub client_id: String,
}

impl Connector {
    /// The address that people add to Claude.
    fn resource(&self) -> String {
        format!("{}/mcp", self.origin)
    }

    /// RFC 9728's document.
    pub(super) fn resource_metadata(&self) -> Json {
        json!({
            "resource": self.resource(),
            "resource_name": "dynask",
            "authorization_servers": [self.origin],
            "scopes_supported": [SCOPE],
            "bearer_methods_supported": ["header"],
        })
    }

    /// RFC 8414's document. Cognito's own does not say that it supports PKCE, and an MCP client must then refuse it.
    pub(super) fn server_metadata(&self) -> Json {
        json!({
            "issuer": self.origin,
            "authorization_endpoint": self.endpoint("authorize"),
            "token_endpoint": self.endpoint("token"),
            "revocation_endpoint": self.endpoint("revoke"),
            "scopes_supported": [SCOPE],
            "response_types_supported": ["code"],
            "grant_types_supported": ["authorization_code", "refresh_token"],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": ["none"],
            "revocation_endpoint_auth_methods_supported": ["none"],
        })
    }

    fn endpoint(&self, name: &str) -> String {
        format!("{}/oauth2/{name}", self.sign_in_url)
    }

    /// Refuses a token that is not for this connector, and adds the claims that confine its owner's rows.
    ///
    /// An access token holds no attributes, so Cognito is asked for them. It is asked on every request, since only it
    /// knows that a person has been disabled or moved.
    pub(super) async fn identify(
        &self,
        app: &App,
        headers: &HeaderMap,
        caller: &mut Caller,
    ) -> Result<(), Error> {
        if !self.owns_token(caller) {
            return Err(Code::Unauthorized.with(
                "The token was issued to another app. Sign in with this connector's client id.",
            ));
        }
        let attributes = self
            .user_info(&app.net, headers, caller.time_left(USER_INFO_TIMEOUT))
            .await?;
        let datasets = app.catalog.datasets.iter();
        for scope in datasets.filter_map(|dataset| dataset.scope.as_ref()) {
            if let Some(value) = attributes[&scope.claim].as_str() {
                let claim = caller.claims.entry(scope.claim.clone());
                claim.or_insert_with(|| value.to_string());
            }
        }
        Ok(())
    }

    /// Any client of the pool can ask for this audience, so the client decides. Cognito's classic sign-in pages set no
    /// audience at all.
    fn owns_token(&self, caller: &Caller) -> bool {
        let is_our_client = caller.claims.get("client_id") == Some(&self.client_id);
        let audience = caller.claims.get("aud");
        is_our_client && audience.is_none_or(|audience| *audience == self.resource())
    }

    async fn user_info(
        &self,
        net: &Net,
        headers: &HeaderMap,
        patience: Duration,
    ) -> Result<Json, Error> {
        let failed = |detail: String| {
            Code::SignInFailed
                .with("The sign-in service could not say who you are. Try again.")
                .because(detail)
        };
        let (status, body) = tokio::time::timeout(patience, self.get_user_info(net, headers))
            .await
            .map_err(|_| failed("userInfo did not answer in time".into()))?
            .map_err(|error| failed(describe(&*error)))?;
        match status {
            StatusCode::OK => {
                serde_json::from_slice(&body).map_err(|error| failed(describe(&error)))
            }
            StatusCode::UNAUTHORIZED => {
                Err(Code::Unauthorized.with("This sign-in has ended. Sign in again."))
            }
            _ => Err(failed(format!("userInfo answered {status}"))),
        }
    }

    async fn get_user_info(
        &self,
        net: &Net,
        headers: &HeaderMap,
    ) -> Result<(StatusCode, bytes::Bytes), NetError> {
        let token = headers.get(AUTHORIZATION).ok_or("no token")?;
        let url = self.endpoint("userInfo").parse()?;
        let mut request = reqwest::Request::new(http::Method::GET, url);
        request.headers_mut().insert(AUTHORIZATION, token.clone());
        let response = net.0.send(request).await?;
        Ok((response.status(), response.bytes().await?))
    }
}

//! Reads the events of API Gateway (REST and HTTP APIs) and of Function URLs.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value as Json;

use super::claims;
use crate::caller::Caller;
use crate::error::{Code, Error};
use crate::http::{Connector, Request};
use crate::settings::SignIn;

/// A request that seems older than this is a saved sample, or its time is in other units.
const PLAUSIBLE_AGE: Duration = Duration::from_secs(300);

/// An HTTP request as a gateway hands it over. A REST API sends version 1, a Function URL version 2, and an HTTP API
/// either.
pub struct Event<'a>(&'a Json);

impl<'a> Event<'a> {
    /// `None` for a direct invoke.
    pub fn of(event: &'a Json) -> Option<Self> {
        let candidate = Self(event);
        let has_method = candidate.is_v2() || event["httpMethod"].is_string();
        if has_method && candidate.context().is_object() {
            Some(candidate)
        } else {
            None
        }
    }

    /// `cargo lambda watch` puts a stray `httpMethod` in its events, so the version decides.
    fn is_v2(&self) -> bool {
        self.0["version"] == "2.0"
    }

    fn context(&self) -> &'a Json {
        &self.0["requestContext"]
    }

    /// A REST API, a Function URL and `cargo lambda watch` can. An HTTP API cannot, and says so when it sends v1 events.
    pub fn can_stream(&self) -> bool {
        if self.is_v2() {
            self.is_function_url() || self.is_emulator()
        } else {
            self.0["version"] != "1.0"
        }
    }

    fn is_emulator(&self) -> bool {
        let is_local = matches!(self.domain(), "localhost" | "127.0.0.1" | "");
        let has_no_route = matches!(self.0["routeKey"].as_str(), None | Some("$default"));
        is_local && has_no_route
    }

    fn domain(&self) -> &'a str {
        self.context()["domainName"].as_str().unwrap_or_default()
    }

    /// A Function URL waits as long as the function runs.
    pub fn is_function_url(&self) -> bool {
        self.domain().contains(".lambda-url.")
    }

    /// The path without a stage or a custom domain's base path.
    pub fn path(&self) -> &'a str {
        if let Some(route) = self.route()
            && !route.contains('{')
        {
            return route;
        }
        let field = if self.is_v2() { "rawPath" } else { "path" };
        let full_path = self.0[field].as_str().unwrap_or("/");
        if let Some(path) = self.proxied_part(full_path) {
            return path;
        }
        self.without_stage(full_path).unwrap_or(full_path)
    }

    /// The path of the gateway's route that matched, such as `/ask` or `/{proxy+}`.
    fn route(&self) -> Option<&'a str> {
        if !self.is_v2() {
            return self.0["resource"].as_str();
        }
        let (_method, path) = self.0["routeKey"].as_str()?.split_once(' ')?;
        Some(path)
    }

    /// The end of the path that `{proxy+}` matched, with the slash before it.
    fn proxied_part(&self, path: &'a str) -> Option<&'a str> {
        let proxy = self.0["pathParameters"]["proxy"].as_str()?;
        let start = path.len().checked_sub(proxy.len() + 1)?;
        path.get(start..)
    }

    /// `None` unless the stage is the path's whole first step.
    fn without_stage(&self, path: &'a str) -> Option<&'a str> {
        let stage = self.context()["stage"].as_str()?;
        let rest = path.strip_prefix('/')?.strip_prefix(stage)?;
        if rest.is_empty() || rest.starts_with('/') {
            Some(rest)
        } else {
            None
        }
    }

    /// How long ago the gateway got the request, or zero if the event gives no plausible time.
    pub fn age(&self, caller: &Caller) -> Duration {
        let field = if self.is_v2() {
            "timeEpoch"
        } else {
            "requestTimeEpoch"
        };
        let Some(received) = self.context()[field].as_i64() else {
            return Duration::ZERO;
        };
        let millis = caller.now.as_millisecond().saturating_sub(received);
        let age = Duration::from_millis(u64::try_from(millis).unwrap_or(0));
        if age < PLAUSIBLE_AGE {
            age
        } else {
            Duration::ZERO
        }
    }

    /// Adds what the gateway, and not the request, says of the caller.
    pub fn identify(&self, caller: &mut Caller) {
        let context = self.context();
        let authorizer = &context["authorizer"];
        let iam = if self.is_v2() {
            &authorizer["iam"]
        } else {
            &context["identity"]
        };
        caller.claims = claims::read(authorizer, iam);
        caller.name = claims::caller_name(&caller.claims);
        caller.gateway_request_id = context["requestId"].as_str().map(String::from);
    }

    pub fn request(&self, caller: Caller) -> Result<Request, Error> {
        let body = self.body()?;
        let path = match self.path() {
            "" => "/",
            path => path,
        };
        let mut http = http::Request::builder()
            .method(self.method())
            .uri(path)
            .body(body)
            .map_err(|_| Code::BadRequest.with("The event has no usable method or path."))?;
        *http.headers_mut() = self.headers();
        Ok(Request {
            http,
            caller,
            sign_in: self.sign_in(),
            connector: self.connector(),
        })
    }

    pub fn method(&self) -> &'a str {
        let method = if self.is_v2() {
            &self.context()["http"]["method"]
        } else {
            &self.0["httpMethod"]
        };
        method.as_str().unwrap_or_default()
    }

    /// Headers that HTTP does not allow are left out.
    fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        let Some(fields) = self.0["headers"].as_object() else {
            return headers;
        };
        for (name, value) in fields {
            if let Ok(name) = HeaderName::try_from(name)
                && let Some(text) = value.as_str()
                && let Ok(value) = HeaderValue::try_from(text)
            {
                headers.append(name, value);
            }
        }
        headers
    }

    fn body(&self) -> Result<Bytes, Error> {
        let text = self.0["body"].as_str().unwrap_or_default();
        let is_base64 = self.0["isBase64Encoded"].as_bool().unwrap_or(false);
        if !is_base64 {
            return Ok(Bytes::copy_from_slice(text.as_bytes()));
        }
        let decoded = BASE64_STANDARD
            .decode(text)
            .map_err(|_| Code::BadRequest.with("The body is marked as base64, and is not."))?;
        Ok(Bytes::from(decoded))
    }

    fn sign_in(&self) -> Option<SignIn> {
        let variables = &self.0["stageVariables"];
        Some(SignIn {
            url: variables["signInUrl"].as_str()?.to_string(),
            client_id: variables["signInClientId"].as_str()?.to_string(),
        })
    }

    fn connector(&self) -> Option<Connector> {
        let variables = &self.0["stageVariables"];
        Some(Connector {
            origin: variables["connectorOrigin"].as_str()?.to_string(),
            sign_in_url: variables["signInUrl"].as_str()?.to_string(),
            client_id: variables["connectorClientId"].as_str()?.to_string(),
        })
    }
}

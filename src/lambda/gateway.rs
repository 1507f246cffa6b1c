//! Reads the events of API Gateway (REST and HTTP APIs) and of Function URLs.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{HeaderName, HeaderValue};
use serde_json::Value as Json;

use crate::app::Caller;
use crate::error::{Code, Error};
use crate::execute::Claims;
use crate::http::Request;
use crate::settings::SignIn;

/// A request that seems older than this is a saved sample, or its time is in other units.
const PLAUSIBLE_AGE: Duration = Duration::from_secs(300);

pub struct Event<'a>(&'a Json);

impl<'a> Event<'a> {
    /// `None` for a direct invoke.
    pub fn of(event: &'a Json) -> Option<Self> {
        (event["requestContext"].is_object()
            && (event["version"] == "2.0" || event["httpMethod"].is_string()))
        .then_some(Self(event))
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
        let is_emulator = ["localhost", "127.0.0.1", ""].contains(&self.domain())
            && self.0["routeKey"]
                .as_str()
                .is_none_or(|key| key == "$default");
        if self.is_v2() {
            self.is_function_url() || is_emulator
        } else {
            self.0["version"] != "1.0"
        }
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
        let route = if self.is_v2() {
            self.0["routeKey"]
                .as_str()
                .and_then(|key| key.split_once(' '))
                .map(|(_, path)| path)
        } else {
            self.0["resource"].as_str()
        };
        let path = self.0[if self.is_v2() { "rawPath" } else { "path" }]
            .as_str()
            .unwrap_or("/");
        let unstaged = || {
            path.strip_prefix('/')?
                .strip_prefix(self.context()["stage"].as_str()?)
                .filter(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let proxied = || {
            path.get(
                path.len()
                    .checked_sub(self.0["pathParameters"]["proxy"].as_str()?.len() + 1)?..,
            )
        };
        route
            .filter(|route| !route.contains('{'))
            .or_else(proxied)
            .or_else(unstaged)
            .unwrap_or(path)
    }

    /// How long ago the gateway got the request.
    pub fn age(&self, caller: &Caller) -> Duration {
        let started = self.context()[if self.is_v2() {
            "timeEpoch"
        } else {
            "requestTimeEpoch"
        }]
        .as_i64();
        let age = started.and_then(|started| {
            u64::try_from(caller.now.as_millisecond().checked_sub(started)?).ok()
        });
        age.map(Duration::from_millis)
            .filter(|age| *age < PLAUSIBLE_AGE)
            .unwrap_or_default()
    }

    /// Adds what the gateway, and not the request, says of the caller.
    pub fn identify(&self, caller: &mut Caller) {
        let (context, mut claims) = (self.context(), Claims::new());
        let authorizer = &context["authorizer"];
        let places = [
            &authorizer["claims"],
            &authorizer["jwt"]["claims"],
            &authorizer["lambda"],
            authorizer,
        ];
        for (name, value) in places
            .into_iter()
            .find_map(Json::as_object)
            .into_iter()
            .flatten()
        {
            match value {
                Json::String(text) => drop(claims.insert(name.clone(), text.clone())),
                Json::Number(_) | Json::Bool(_) | Json::Array(_) => {
                    drop(claims.insert(name.clone(), value.to_string()))
                }
                Json::Null | Json::Object(_) => {}
            }
        }
        claims.retain(|name, _| !name.starts_with("iam:"));
        let iam = if self.is_v2() {
            &authorizer["iam"]
        } else {
            &context["identity"]
        };
        if let Some(arn) = iam["userArn"].as_str() {
            // `assumed-role/NAME/SESSION` or `user/PATH/NAME`. A session's name is the caller's own choice.
            let mut steps = arn.split('/');
            let name = if arn.contains(":assumed-role/") {
                steps.nth(1)
            } else {
                steps.next_back()
            };
            let known = [
                ("iam:arn", Some(arn)),
                ("iam:account", iam["accountId"].as_str()),
                ("iam:name", name),
            ];
            claims.extend(
                known
                    .into_iter()
                    .filter_map(|(claim, value)| Some((claim.into(), value?.into()))),
            );
        }
        caller.name = ["sub", "iam:arn", "principalId"]
            .iter()
            .find_map(|claim| claims.get(*claim))
            .cloned();
        caller.gateway_request_id = context["requestId"].as_str().map(String::from);
        caller.claims = claims;
    }

    pub fn request(&self, caller: Caller) -> Result<Request, Error> {
        let body = self.0["body"].as_str().unwrap_or_default();
        let body = match self.0["isBase64Encoded"].as_bool() {
            Some(true) => BASE64_STANDARD
                .decode(body)
                .map_err(|_| Code::BadRequest.with("The body is marked as base64, and is not."))?,
            _ => body.into(),
        };
        let method = if self.is_v2() {
            &self.context()["http"]["method"]
        } else {
            &self.0["httpMethod"]
        };
        let path = Some(self.path())
            .filter(|path| !path.is_empty())
            .unwrap_or("/");
        let http = http::Request::builder()
            .method(method.as_str().unwrap_or_default())
            .uri(path)
            .body(Bytes::from(body));
        let mut http =
            http.map_err(|_| Code::BadRequest.with("The event has no usable method or path."))?;
        let headers = self.0["headers"].as_object().into_iter().flatten();
        http.headers_mut()
            .extend(headers.filter_map(|(name, value)| {
                Some((
                    HeaderName::try_from(name).ok()?,
                    HeaderValue::try_from(value.as_str()?).ok()?,
                ))
            }));
        let variable = |name: &str| self.0["stageVariables"][name].as_str().map(String::from);
        let sign_in = variable("signInUrl")
            .zip(variable("signInClientId"))
            .map(|(url, client_id)| SignIn { url, client_id });
        Ok(Request {
            http,
            caller,
            sign_in,
        })
    }
}

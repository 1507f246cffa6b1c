//! Sorts the API's failures: what to tell the caller, and whether and when to try again.

use std::time::Duration;

use http::HeaderMap;
use serde_json::Value as Json;

use crate::error::{Code, Error};
use crate::hint;

#[derive(Debug)]
pub struct Fault {
    pub error: Error,
    pub retry: Retry,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Retry {
    Never,
    /// After this pause, if the service named one.
    Later(Option<Duration>),
    WithFreshKey,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self {
            error,
            retry: Retry::Never,
        }
    }
}

impl Fault {
    /// A connection or a stream that failed.
    pub fn passing(code: Code, detail: impl Into<String>) -> Self {
        let message = if code == Code::Timeout {
            "Claude did not answer in time."
        } else {
            "The connection to Claude failed."
        };
        Self {
            error: code.with(message).because(detail),
            retry: Retry::Later(None),
        }
    }

    /// An `error` event comes after a 200, so its type stands for the status.
    pub fn in_stream(body: &Json) -> Self {
        let status = match body["error"]["type"].as_str().unwrap_or_default() {
            "invalid_request_error" => 400,
            "authentication_error" => 401,
            "billing_error" => 402,
            "permission_error" => 403,
            "not_found_error" => 404,
            "request_too_large" => 413,
            "rate_limit_error" => 429,
            "overloaded_error" => 529,
            _ => 500,
        };
        Self::of(status, &HeaderMap::new(), body)
    }

    /// The service's own message can name the organisation, so only the log gets it.
    pub fn of(status: u16, headers: &HeaderMap, body: &Json) -> Self {
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        let later = Retry::Later(pause_named(header("retry-after-ms"), header("retry-after")));
        let is_spent = body["error"]["details"]["error_code"]
            .as_str()
            .is_some_and(|code| code.contains("spend_limit"));
        let (code, message, retry) = match status {
            401 => (
                Code::ModelFailed,
                "Claude's API refused the key. Check ANTHROPIC_API_KEY, or the secret.",
                Retry::WithFreshKey,
            ),
            402 | 403 => (
                Code::ModelFailed,
                "The account or role may not use this model. Check billing and rights.",
                Retry::Never,
            ),
            404 => (
                Code::ModelFailed,
                "Claude's API has no such model. Check DYNASK_MODEL and the base URL.",
                Retry::Never,
            ),
            429 if is_spent => (
                Code::RateLimited,
                "The account's spend limit has been reached.",
                Retry::Never,
            ),
            429 => (
                Code::RateLimited,
                "Claude's rate limit has been reached. Try again shortly.",
                later,
            ),
            408 | 504 => (Code::Timeout, "Claude did not answer in time.", later),
            503 | 529 => (
                Code::ModelUnavailable,
                "Claude is overloaded. Try again shortly.",
                later,
            ),
            409 | 500.. => (
                Code::ModelFailed,
                "Claude's API failed. Try again shortly.",
                later,
            ),
            _ => (
                Code::ModelFailed,
                "Claude's API refused the request. Check DYNASK_MODEL, DYNASK_EFFORT and the credit.",
                Retry::Never,
            ),
        };
        let retry = match header("x-should-retry") {
            Some("true") if !is_spent => later,
            Some("false") if retry != Retry::WithFreshKey => Retry::Never,
            _ => retry,
        };
        Self {
            error: code.with(message).because(format!(
                "HTTP {status}: {}",
                hint::shorten(&body.to_string(), 600)
            )),
            retry,
        }
    }
}

/// `retry-after` is seconds or an HTTP date.
fn pause_named(millis: Option<&str>, after: Option<&str>) -> Option<Duration> {
    let until = |date| {
        Some(
            jiff::fmt::rfc2822::parse(date)
                .ok()?
                .timestamp()
                .duration_since(jiff::Timestamp::now())
                .as_secs_f64(),
        )
    };
    let seconds = millis
        .and_then(|text| text.parse::<f64>().ok())
        .map(|millis| millis / 1000.0);
    let seconds =
        seconds.or_else(|| after.and_then(|text| text.parse().ok().or_else(|| until(text))))?;
    Duration::try_from_secs_f64(seconds.clamp(0.0, 86_400.0)).ok()
}

//! Sorts the API's failures: what to tell the caller, and whether and when to try again.

use std::time::Duration;

use http::HeaderMap;
use serde_json::Value as Json;

use crate::error::{Code, Error};
use crate::hint;

const MAX_PAUSE_SECONDS: f64 = 86_400.0;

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
    /// At once, if the key comes from a secret, which may have been rotated.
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

    /// A response with a failing status. The service's own message can name the organisation, so only the log gets it.
    pub fn of(status: u16, headers: &HeaderMap, body: &Json) -> Self {
        let later = Retry::Later(named_pause(headers));
        let is_spent = body["error"]["details"]["error_code"]
            .as_str()
            .is_some_and(|code| code.contains("spend_limit"));
        let names_the_workspace = body["error"]["message"]
            .as_str()
            .is_some_and(|message| message.contains("anthropic-workspace-id"));
        let usual = if status == 400 && names_the_workspace {
            Self::from(
                Code::ModelFailed
                    .with("The key needs its workspace. Check ANTHROPIC_WORKSPACE_ID."),
            )
        } else if status == 429 && is_spent {
            Self::from(Code::RateLimited.with("The account's spend limit has been reached."))
        } else {
            Self::of_status(status, later)
        };
        // The service may overrule the status. But no wait lifts a spend limit, and it cannot know of a newer key.
        let retry = match header(headers, "x-should-retry") {
            Some("true") if !is_spent => later,
            Some("false") if usual.retry != Retry::WithFreshKey => Retry::Never,
            _ => usual.retry,
        };
        let said = hint::shorten(&body.to_string(), 600);
        Self {
            error: usual.error.because(format!("HTTP {status}: {said}")),
            retry,
        }
    }

    /// What a status means by itself. `later` is the retry for a failure that may pass.
    fn of_status(status: u16, later: Retry) -> Self {
        match status {
            401 => Self {
                error: Code::ModelFailed
                    .with("Claude's API refused the key. Check ANTHROPIC_API_KEY, or the secret."),
                retry: Retry::WithFreshKey,
            },
            402 | 403 => Self {
                error: Code::ModelFailed
                    .with("The account or role may not use this model. Check billing and rights."),
                retry: Retry::Never,
            },
            404 => Self {
                error: Code::ModelFailed
                    .with("Claude's API has no such model. Check DYNASK_MODEL and the base URL."),
                retry: Retry::Never,
            },
            429 => Self {
                error: Code::RateLimited
                    .with("Claude's rate limit has been reached. Try again shortly."),
                retry: later,
            },
            408 | 504 => Self {
                error: Code::Timeout.with("Claude did not answer in time."),
                retry: later,
            },
            503 | 529 => Self {
                error: Code::ModelUnavailable.with("Claude is overloaded. Try again shortly."),
                retry: later,
            },
            409 | 500.. => Self {
                error: Code::ModelFailed.with("Claude's API failed. Try again shortly."),
                retry: later,
            },
            _ => Self {
                error: Code::ModelFailed.with(
                    "Claude's API refused the request. \
                     Check DYNASK_MODEL, DYNASK_EFFORT and the credit.",
                ),
                retry: Retry::Never,
            },
        }
    }
}

/// A header's value, if it is there and is text.
pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// How long the service asks us to wait.
fn named_pause(headers: &HeaderMap) -> Option<Duration> {
    let seconds = named_seconds(headers)?.clamp(0.0, MAX_PAUSE_SECONDS);
    Duration::try_from_secs_f64(seconds).ok()
}

fn named_seconds(headers: &HeaderMap) -> Option<f64> {
    if let Some(text) = header(headers, "retry-after-ms")
        && let Ok(millis) = text.parse::<f64>()
    {
        return Some(millis / 1000.0);
    }
    // `retry-after` is seconds or an HTTP date.
    let text = header(headers, "retry-after")?;
    if let Ok(seconds) = text.parse::<f64>() {
        return Some(seconds);
    }
    let until = jiff::fmt::rfc2822::parse(text).ok()?.timestamp();
    Some(until.duration_since(jiff::Timestamp::now()).as_secs_f64())
}

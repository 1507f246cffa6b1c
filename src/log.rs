//! One JSON line for each request, from which a figure can be traced. It is CloudWatch's embedded-metrics record too.
//!
//! It holds the question and the calls, and never a key, a result's rows or the answer.

use std::io::Write;

use serde_json::{Value as Json, json};

use crate::agent::{Status, Usage};
use crate::app::Caller;
use crate::dynamo::Stop;
use crate::error::{Code, Error};
use crate::execute::Claims;
use crate::tools::Evidence;

#[derive(Clone, Copy, PartialEq)]
pub enum Log {
    /// Lambda's way.
    Stdout,
    /// For commands whose standard output is a protocol, or is left to the user.
    Stderr,
    /// For one-off commands: only what another service said of a failure.
    Details,
}

#[derive(Default)]
pub struct Entry<'a> {
    pub route: &'a str,
    /// The claims that confined the rows.
    pub scope: Claims,
    pub question: Option<&'a str>,
    pub status: Option<Status>,
    pub reason: Option<&'a str>,
    pub error: Option<&'a Error>,
    pub calls: &'a [Evidence],
    pub usage: Usage,
    pub model_request_ids: &'a [String],
}

impl Log {
    pub fn write(self, function_name: Option<&str>, caller: &Caller, entry: &Entry) {
        let faults = entry.calls.iter().filter_map(|call| {
            if let Some(Stop::Fault { detail, .. }) = &call.stop {
                Some(detail)
            } else {
                None
            }
        });
        let details: Vec<_> = entry
            .error
            .and_then(|error| error.detail.as_ref())
            .into_iter()
            .chain(faults)
            .collect();
        // One write, so that lines of concurrent requests do not mix.
        let text = || format!("{}\n", line(function_name, caller, entry, &details));
        // A closed pipe must not fail the request.
        let _ = match self {
            Self::Stdout => std::io::stdout().write_all(text().as_bytes()),
            Self::Stderr => std::io::stderr().write_all(text().as_bytes()),
            Self::Details => {
                details
                    .iter()
                    .for_each(|detail| eprintln!("detail: {}", detail.escape_debug()));
                Ok(())
            }
        };
    }
}

fn line(function_name: Option<&str>, caller: &Caller, entry: &Entry, details: &[&String]) -> Json {
    let now = jiff::Timestamp::now();
    let is_error = entry.status.is_none()
        && entry
            .error
            .is_some_and(|error| error.code.status() >= 500 || error.code == Code::RateLimited);
    let metrics = [
        (
            "Questions",
            "Count",
            json!(u8::from(entry.question.is_some())),
        ),
        (
            "Partial",
            "Count",
            json!(u8::from(entry.status == Some(Status::Partial))),
        ),
        ("Errors", "Count", json!(u8::from(is_error))),
        ("Tokens", "Count", json!(entry.usage.tokens.total())),
        (
            "ReadUnits",
            "Count",
            json!(entry.usage.read_units.unwrap_or(0.0)),
        ),
        (
            "Milliseconds",
            "Milliseconds",
            json!(caller.arrived.elapsed().as_millis() as u64),
        ),
    ];
    let calls = entry.calls.iter().map(|call| {
        let result = call.result.as_ref().unwrap_or(&Json::Null);
        json!({
            "tool": call.tool,
            "input": call.input,
            "error": call.error,
            "read": result["read"],
            "covered": result["covered"],
            "shortfall": call.shortfall(),
        })
    });
    let names = Json::from_iter(
        metrics
            .iter()
            .map(|(name, unit, _)| json!({"Name": name, "Unit": unit})),
    );
    let mut line = json!({
        "timestamp": now,
        "level": if is_error { "ERROR" } else { "INFO" },
        "route": entry.route,
        "request_id": caller.request_id,
        "gateway_request_id": caller.gateway_request_id,
        "model_request_ids": entry.model_request_ids,
        "caller": caller.name,
        "scope": entry.scope,
        "question": entry.question.map(|question| crate::hint::shorten(question, 8000)),
        "calls": Json::from_iter(calls),
        "status": entry.status,
        "reason": entry.reason,
        "error": entry.error.map(|error| error.body()["error"].take()),
        "details": details,
        "usage": entry.usage,
        "FunctionName": function_name.unwrap_or("dynask"),
        "_aws": {
            "Timestamp": now.as_millisecond(),
            "CloudWatchMetrics": [{"Namespace": "dynask", "Dimensions": [["FunctionName"]], "Metrics": names}],
        },
    });
    metrics
        .into_iter()
        .for_each(|(name, _, value)| line[name] = value);
    line
}

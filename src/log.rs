//! One JSON line for each request, from which a figure can be traced. It is CloudWatch's embedded-metrics record too.
//!
//! It holds the question and the calls, and never a key, a result's rows or the answer.

use std::io::Write;

use serde_json::{Value as Json, json};

use crate::agent::Usage;
use crate::caller::Caller;
use crate::coverage::Status;
use crate::error::{Code, Error};
use crate::hint;
use crate::query::Claims;
use crate::tools::{self, Evidence};

const MAX_QUESTION_CHARACTERS: usize = 8000;

#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(
    not(feature = "cli"),
    expect(dead_code, reason = "Lambda logs in one way")
)]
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

struct Metric {
    name: &'static str,
    unit: &'static str,
    value: Json,
}

impl Log {
    pub fn write(self, function_name: Option<&str>, caller: &Caller, entry: &Entry) {
        // It goes in one write, so that the lines of concurrent requests do not mix.
        let line = || format!("{}\n", entry.to_json(function_name, caller));
        // A closed pipe must not fail the request.
        let _ = match self {
            Self::Stdout => std::io::stdout().write_all(line().as_bytes()),
            Self::Stderr => std::io::stderr().write_all(line().as_bytes()),
            Self::Details => entry.details().iter().try_for_each(|detail| {
                writeln!(std::io::stderr(), "detail: {}", detail.escape_debug())
            }),
        };
    }
}

impl Entry<'_> {
    /// What other services said of their failures.
    fn details(&self) -> Vec<String> {
        let of_error = self.error.and_then(|error| error.detail.clone());
        let of_calls = self
            .calls
            .iter()
            .filter_map(|call| call.shortfall()?.detail);
        let tables = self.calls.iter().filter_map(Evidence::table);
        let reports = tables.flat_map(|table| table.report.with_all_inner());
        let of_copies = reports.filter_map(|report| report.copy_fault.clone());
        let mut details: Vec<String> = of_error
            .into_iter()
            .chain(of_calls)
            .chain(of_copies)
            .collect();
        details.dedup();
        details
    }

    /// Whether the request failed through no fault of its caller.
    fn is_error(&self) -> bool {
        self.status.is_none()
            && self
                .error
                .is_some_and(|error| error.code.status() >= 500 || error.code == Code::RateLimited)
    }

    fn metrics(&self, caller: &Caller) -> [Metric; 6] {
        let count = |name, value: Json| Metric {
            name,
            unit: "Count",
            value,
        };
        [
            count("Questions", u8::from(self.question.is_some()).into()),
            count(
                "Partial",
                u8::from(self.status == Some(Status::Partial)).into(),
            ),
            count("Errors", u8::from(self.is_error()).into()),
            count("Tokens", self.usage.tokens.total().into()),
            count("ReadUnits", self.usage.read_units.unwrap_or(0.0).into()),
            Metric {
                name: "Milliseconds",
                unit: "Milliseconds",
                value: json!(caller.arrived.elapsed().as_millis() as u64),
            },
        ]
    }

    fn to_json(&self, function_name: Option<&str>, caller: &Caller) -> Json {
        let line = json!({
            "level": if self.is_error() { "ERROR" } else { "INFO" },
            "route": self.route,
            "request_id": caller.request_id,
            "gateway_request_id": caller.gateway_request_id,
            "model_request_ids": self.model_request_ids,
            "caller": caller.name,
            "scope": self.scope,
            "question": self.question.map(|question| hint::shorten(question, MAX_QUESTION_CHARACTERS)),
            "calls": Json::from_iter(self.calls.iter().map(call_json)),
            "status": self.status,
            "reason": self.reason,
            "error": self.error.map(|error| error.body()["error"].take()),
            "details": self.details(),
            "usage": self.usage,
        });
        with_metrics(line, function_name, &self.metrics(caller))
    }
}

/// The line that ends a run of the sync. `behind` is the number of copies that are absent or too old.
pub fn of_sync(
    function_name: Option<&str>,
    outcome: &Json,
    faults: &[String],
    behind: usize,
) -> Json {
    let line = json!({
        "level": if faults.is_empty() { "INFO" } else { "ERROR" },
        "route": "sync",
        "copies": outcome["copies"],
        "details": faults,
    });
    let metric = Metric {
        name: "CopiesBehind",
        unit: "Count",
        value: behind.into(),
    };
    with_metrics(line, function_name, &[metric])
}

/// Adds the time, and the metrics in the form that CloudWatch picks out of a log.
fn with_metrics(mut line: Json, function_name: Option<&str>, metrics: &[Metric]) -> Json {
    let now = jiff::Timestamp::now();
    let declared = metrics
        .iter()
        .map(|metric| json!({"Name": metric.name, "Unit": metric.unit}));
    line["timestamp"] = json!(now);
    line["FunctionName"] = function_name.unwrap_or("dynask").into();
    line["_aws"] = json!({
        "Timestamp": now.as_millisecond(),
        "CloudWatchMetrics": [{"Namespace": "dynask", "Dimensions": [["FunctionName"]], "Metrics": Json::from_iter(declared)}],
    });
    for metric in metrics {
        line[metric.name] = metric.value.clone();
    }
    line
}

fn call_json(call: &Evidence) -> Json {
    json!({
        "tool": call.tool,
        "input": call.input,
        "error": call.error(),
        "read": call.table().map(tools::read),
        "covered": call.table().and_then(|table| table.coverage.only_days()).map(tools::ranges),
        "shortfall": call.shortfall().map(|shortfall| shortfall.reason),
    })
}

//! Failures with nothing to show, and their stable codes.

use serde_json::json;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Code {
    BadRequest,
    BadCall,
    Unauthorized,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    TooLarge,
    OverBudget,
    RateLimited,
    Misconfigured,
    Internal,
    ModelFailed,
    TableFailed,
    SignInFailed,
    ModelUnavailable,
    Timeout,
}

impl Code {
    /// Each code with its name and HTTP status. A code finds its row by position, so the rows must keep the enum's order.
    pub const ALL: [(Self, &str, u16); 16] = [
        (Self::BadRequest, "bad_request", 400),
        (Self::BadCall, "bad_call", 400),
        (Self::Unauthorized, "unauthorized", 401),
        (Self::Forbidden, "forbidden", 403),
        (Self::NotFound, "not_found", 404),
        (Self::MethodNotAllowed, "method_not_allowed", 405),
        (Self::TooLarge, "too_large", 413),
        (Self::OverBudget, "over_budget", 422),
        (Self::RateLimited, "rate_limited", 429),
        (Self::Misconfigured, "misconfigured", 500),
        (Self::Internal, "internal", 500),
        (Self::ModelFailed, "model_failed", 502),
        (Self::TableFailed, "table_failed", 502),
        (Self::SignInFailed, "sign_in_failed", 502),
        (Self::ModelUnavailable, "model_unavailable", 503),
        (Self::Timeout, "timeout", 504),
    ];

    pub fn name(self) -> &'static str {
        let (_, name, _) = Self::ALL[self as usize];
        name
    }

    pub fn status(self) -> u16 {
        let (_, _, status) = Self::ALL[self as usize];
        status
    }

    pub fn with(self, message: impl Into<String>) -> Error {
        Error {
            code: self,
            message: message.into(),
            detail: None,
        }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    /// Fit for any caller.
    pub message: String,
    /// What another service said. It is for the log alone.
    pub detail: Option<String>,
}

impl Error {
    /// Adds the detail for the log.
    pub fn because(self, detail: impl Into<String>) -> Self {
        Self {
            detail: Some(detail.into()),
            ..self
        }
    }

    /// The error as callers get it, without the detail.
    pub fn body(&self) -> serde_json::Value {
        json!({"error": {"code": self.code.name(), "message": self.message}})
    }
}

//! Why a call gave no result, sorted by who can act on it.

use crate::budget::{Exhausted, Limit};
use crate::coverage::{Reason, Shortfall};
use crate::error::{Code, Error};
use crate::expr::EvalError;

/// Why a call gave no result. A tool written by hand gives [`Failure::Input`], or converts a
/// [`Stop`](crate::dynamo::Stop) with `?`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Failure {
    /// The call should be written otherwise. The text tells Claude how.
    Input(String),
    /// The same, because no key or index bounds its read of the live table.
    #[doc(hidden)]
    Unbounded(String),
    /// The call is right, but needs more memory than a question has. The text says what to try.
    TooBig(String),
    /// The work stopped with nothing fit to show, which makes the reply partial.
    #[doc(hidden)]
    Stopped {
        shortfall: Shortfall,
        advice: String,
    },
}

impl Failure {
    pub(crate) fn stopped(shortfall: Shortfall, advice: impl Into<String>) -> Self {
        Self::Stopped {
            shortfall,
            advice: advice.into(),
        }
    }

    /// Tells "your input was wrong" from "the table failed", since Claude should retry only the first.
    pub(crate) fn explain(&self) -> String {
        match self {
            Self::Input(problem) | Self::Unbounded(problem) => {
                format!("Your input was wrong. {problem}")
            }
            Self::TooBig(advice) => advice.clone(),
            Self::Stopped { shortfall, advice } => {
                format!("{} {advice}", shortfall.explain()).trim().into()
            }
        }
    }
}

impl From<Exhausted> for Failure {
    fn from(exhausted: Exhausted) -> Self {
        match exhausted {
            Exhausted::Memory => Self::TooBig(
                "This needs more memory than a question has. Narrow the range, group more coarsely, keep less text \
                 and fewer distinct values, or make fewer calls at once."
                    .into(),
            ),
            Exhausted::Time => Self::stopped(
                Reason::Limit(Limit::Time).into(),
                "Computing this call took too long: it needs fewer rows or simpler expressions.",
            ),
        }
    }
}

impl From<EvalError> for Failure {
    fn from(error: EvalError) -> Self {
        match error {
            EvalError::Exhausted(exhausted) => exhausted.into(),
            _ => Self::Input(format!("While computing, {error}.")),
        }
    }
}

/// For the ways in that have no model to hand a failure to.
impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let message = failure.explain();
        match failure {
            Failure::Input(_) | Failure::Unbounded(_) => Code::BadCall.with(message),
            Failure::TooBig(_) => Code::OverBudget.with(message),
            Failure::Stopped { shortfall, .. } => {
                let code = match shortfall.reason {
                    Reason::Limit(_) | Reason::ScanBudget => Code::OverBudget,
                    _ => Code::TableFailed,
                };
                Self {
                    detail: shortfall.detail,
                    ..code.with(message)
                }
            }
        }
    }
}

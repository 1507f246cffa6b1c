//! The reply. Code sets its status, whatever the model said.

use serde::Serialize;

use super::notice;
use super::step::Ending;
use super::{Conversation, unverified};
use crate::budget::Limit;
use crate::claude::Tokens;
use crate::coverage::{Reason, Status};
use crate::error::{Code, Error};
use crate::tools::Evidence;

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Usage {
    pub model_calls: u32,
    #[serde(flatten)]
    pub tokens: Tokens,
    /// `None` for a caller who is confined to a scope.
    pub read_units: Option<f64>,
    /// Absent where no table has a copy, and null for such a caller.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scanned_bytes: Option<Option<u64>>,
}

#[derive(Debug, Serialize)]
pub struct Reply {
    pub answer: String,
    pub status: Status,
    pub reason: Option<Reason>,
    /// False where Claude wrote nothing, and `answer` only lists the results.
    pub is_worded: bool,
    /// The words that `answer` starts with, unless it is complete and all of it was read live.
    pub notice: Option<String>,
    pub unverified_figures: Vec<String>,
    pub evidence: Vec<Evidence>,
    pub usage: Usage,
    pub model: String,
    pub request_id: String,
}

/// An answer before code has labelled it.
#[derive(Default)]
struct Draft {
    text: String,
    unverified_figures: Vec<String>,
    /// What the way that the conversation ended counts against it.
    reason: Option<Reason>,
}

impl Conversation<'_> {
    pub fn usage(&self) -> Usage {
        let may_know = !self.session.access.is_confined();
        Usage {
            model_calls: self.turns,
            tokens: self.allowance.spent(),
            read_units: may_know.then(|| self.session.meter.used()),
            scanned_bytes: self
                .session
                .scanned_bytes()
                .map(|bytes| may_know.then_some(bytes)),
        }
    }

    pub(super) fn reply(&mut self, ending: Ending, request_id: &str) -> Result<Reply, Error> {
        let Draft {
            text,
            unverified_figures,
            reason,
        } = self.draft(ending)?;
        let short = self.calls_that_fell_short();
        let reason = match reason {
            Some(Reason::Refusal) => reason,
            _ => (short.iter().find_map(|call| Some(call.shortfall()?.reason)))
                .or(reason)
                .or(self.closed_by.map(Reason::Limit))
                .or(self.last_round_failed.then_some(Reason::FailedCalls)),
        };
        let status = match Status::of(reason.as_ref()) {
            Status::Complete if !unverified_figures.is_empty() => Status::Unverified,
            status => status,
        };
        let notice = notice::write(
            reason.as_ref(),
            &short,
            &self.evidence,
            &unverified_figures,
            self.request.language(),
        );
        let answer = match &notice {
            None => text,
            Some(notice) if text.is_empty() => notice.clone(),
            Some(notice) => format!("{notice}\n\n{text}"),
        };
        Ok(Reply {
            answer,
            status,
            reason,
            is_worded: self.fault.is_none(),
            notice,
            unverified_figures,
            evidence: self.evidence.clone(),
            usage: self.usage(),
            model: self.agent.claude.model.clone(),
            request_id: request_id.into(),
        })
    }

    /// It fails only where there is nothing at all to show.
    fn draft(&mut self, ending: Ending) -> Result<Draft, Error> {
        match ending {
            Ending::Answered(text) => Ok(self.checked(text)),
            Ending::Short { text, reason } => Ok(Draft {
                reason: Some(reason),
                ..self.checked(text)
            }),
            Ending::Refused => Ok(Draft {
                reason: Some(Reason::Refusal),
                ..Draft::default()
            }),
            Ending::Failed(error) if !self.evidence.iter().any(Evidence::has_result) => Err(error),
            Ending::Failed(error) => {
                let reason = match error.code {
                    Code::Timeout => Reason::Limit(Limit::Time),
                    Code::OverBudget => Reason::Limit(Limit::Tokens),
                    _ => Reason::ModelFault,
                };
                self.fault = Some(error);
                let text = notice::figures_alone(&self.evidence, self.request.language());
                Ok(Draft {
                    text,
                    reason: Some(reason),
                    ..Draft::default()
                })
            }
        }
    }

    fn checked(&self, text: String) -> Draft {
        let now = self
            .session
            .access
            .catalog
            .zone
            .to_datetime(self.session.now);
        Draft {
            unverified_figures: unverified(
                &text,
                &self.request.question,
                &self.evidence,
                now.date(),
            ),
            text,
            reason: None,
        }
    }

    fn calls_that_fell_short(&self) -> Vec<&Evidence> {
        let mut short = Vec::new();
        for (at, call) in self.evidence.iter().enumerate() {
            if call.shortfall().is_some()
                && !self.evidence[at..].iter().any(|later| mends(later, call))
            {
                short.push(call);
            }
        }
        short
    }
}

/// A call no longer counts against the reply once the same call has gone through whole. One whose range cut a period
/// short can only be mended by another range.
fn mends(later: &Evidence, call: &Evidence) -> bool {
    let is_clipped = call
        .shortfall()
        .is_some_and(|shortfall| shortfall.reason == Reason::ClippedPeriod);
    let is_same = if is_clipped {
        later.input["metrics"] == call.input["metrics"]
    } else {
        later.input == call.input
    };
    later.tool == call.tool && is_same && later.has_result() && later.shortfall().is_none()
}

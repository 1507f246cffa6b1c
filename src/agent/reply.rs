//! The reply. Code sets its status, whatever the model said.

use serde::Serialize;

use super::step::Ending;
use super::{Conversation, figures, notice};
use crate::budget::Limit;
use crate::claude::Tokens;
use crate::error::{Code, Error};
use crate::tools::Evidence;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Complete,
    Partial,
    Refused,
    Unverified,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Usage {
    pub model_calls: u32,
    #[serde(flatten)]
    pub tokens: Tokens,
    /// `None` for a caller who is confined to a scope.
    pub read_units: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct Reply {
    pub answer: String,
    pub status: Status,
    pub reason: Option<String>,
    /// The words that `answer` starts with, unless it is complete.
    pub notice: Option<String>,
    pub unverified_figures: Vec<String>,
    pub evidence: Vec<Evidence>,
    pub usage: Usage,
    pub model: String,
    pub request_id: String,
}

impl Conversation<'_> {
    pub fn usage(&self) -> Usage {
        let read_units = (!self.session.scopes.is_confined()).then(|| self.session.meter.used());
        Usage {
            model_calls: self.turns,
            tokens: self.allowance.spent(),
            read_units,
        }
    }

    pub(super) fn reply(
        &mut self,
        ending: Ending,
        limit: Option<Limit>,
        request_id: &str,
    ) -> Result<Reply, Error> {
        let (question, today) = (
            &self.request.question,
            self.session
                .catalog
                .zone
                .to_datetime(self.session.now)
                .date(),
        );
        let check = |text: &str| figures::unverified(text, question, &self.evidence, today);
        let is_refused = matches!(ending, Ending::Refused);
        let (unverified_figures, text, cut) = match ending {
            Ending::Answered(text) => (check(&text), text, None),
            Ending::Short(text, reason) => (check(&text), text, Some(reason)),
            Ending::Refused => (Vec::new(), String::new(), None),
            Ending::Failed(error) if self.evidence.iter().all(|call| call.result.is_none()) => {
                return Err(error);
            }
            Ending::Failed(error) => {
                let reason = match error.code {
                    Code::Timeout => Limit::Time.code(),
                    Code::OverBudget => Limit::Tokens.code(),
                    _ => "model_fault",
                };
                self.fault = Some(error);
                (
                    Vec::new(),
                    notice::figures_alone(&self.evidence, question),
                    Some(reason),
                )
            }
        };
        let short = self.calls_that_fell_short();
        let (status, reason) = match short
            .iter()
            .find_map(|call| call.shortfall())
            .or(cut)
            .or(limit.map(Limit::code))
        {
            _ if is_refused => (Status::Refused, Some("refusal")),
            Some(reason) => (Status::Partial, Some(reason)),
            None if unverified_figures.is_empty() => (Status::Complete, None),
            None => (Status::Unverified, None),
        };
        let notice = notice::write(reason, &short, &unverified_figures, question);
        Ok(Reply {
            answer: notice
                .iter()
                .chain([&text])
                .filter(|part| !part.is_empty())
                .cloned()
                .collect::<Vec<_>>()
                .join("\n\n"),
            status,
            reason: reason.map(String::from),
            notice,
            unverified_figures,
            evidence: self.evidence.clone(),
            usage: self.usage(),
            model: self.agent.claude.model.clone(),
            request_id: request_id.into(),
        })
    }

    /// A call that later went through whole no longer counts.
    fn calls_that_fell_short(&self) -> Vec<&Evidence> {
        let is_whole = |call: &Evidence| call.result.is_some() && call.shortfall().is_none();
        let is_mended = |call: &Evidence| {
            self.evidence.iter().any(|other| {
                other.tool == call.tool && other.input == call.input && is_whole(other)
            })
        };
        self.evidence
            .iter()
            .filter(|call| call.shortfall().is_some() && !is_mended(call))
            .collect()
    }
}

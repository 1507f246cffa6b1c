//! Runs the calls of one turn side by side, each distinct call once.

use futures::future::join_all;
use serde_json::{Value as Json, json};

use super::{Conversation, Event};
use crate::claude::ToolCall;
use crate::failure::Failure;
use crate::tools::{DirectCall, Evidence, Outcome};

const MAX_CALLS_A_TURN: usize = 16;

impl Conversation<'_> {
    /// Gives the evidence of each distinct call, in the turn's order.
    pub(super) async fn run_calls(&self, calls: &[ToolCall<'_>]) -> Vec<Evidence> {
        for call in calls {
            (self.progress)(Event::ToolCall {
                id: call.id,
                tool: call.name,
                input: call.input,
            });
        }
        let is_first_of_its_kind = |at: &usize| {
            !calls[..*at]
                .iter()
                .any(|earlier| (earlier.name, earlier.input) == (calls[*at].name, calls[*at].input))
        };
        let will_read = |at: &usize| {
            is_first_of_its_kind(at)
                && *at < MAX_CALLS_A_TURN
                && self.earlier_evidence(&calls[*at]).is_none()
        };
        let reading: Vec<_> = (0..calls.len())
            .filter(will_read)
            .map(|at| DirectCall::new(calls[at].name, calls[at].input))
            .collect();
        self.agent.tools.prepare_turn(&reading, self.session).await;

        let runs = (0..calls.len())
            .filter(is_first_of_its_kind)
            .map(|at| async move {
                let evidence = self.run_call(&calls[at], at).await;
                for twin in calls.iter().filter(|twin| is_of(&evidence, twin)) {
                    (self.progress)(Event::ToolResult {
                        id: twin.id,
                        evidence: &evidence,
                    });
                }
                evidence
            });
        join_all(runs).await
    }

    /// That of the same call in an earlier turn, unless it failed in a way that may pass.
    fn earlier_evidence(&self, call: &ToolCall) -> Option<&Evidence> {
        self.evidence
            .iter()
            .find(|earlier| is_of(earlier, call) && !earlier.may_pass())
    }

    async fn run_call(&self, call: &ToolCall<'_>, position: usize) -> Evidence {
        if let Some(earlier) = self.earlier_evidence(call) {
            return Evidence {
                spent: None,
                ..earlier.clone()
            };
        }
        let direct = DirectCall {
            language: self.request.language,
            ..DirectCall::new(call.name, call.input)
        };
        let tools = &self.agent.tools;
        if position >= MAX_CALLS_A_TURN {
            let failure = Failure::Input(format!(
                "Make at most {MAX_CALLS_A_TURN} calls at once; use group_by."
            ));
            return tools.evidence(&direct, Outcome::Failed(failure), &self.session.access);
        }
        tools.call(&direct, self.session).await
    }
}

/// A `tool_result` block for each call. Each gets an equal share of `bytes`.
pub fn result_blocks(calls: &[ToolCall], evidence: &[Evidence], bytes: usize) -> Vec<Json> {
    let blocks = calls.iter().filter_map(|call| {
        let evidence = evidence.iter().find(|evidence| is_of(evidence, call))?;
        Some(json!({
            "type": "tool_result",
            "tool_use_id": call.id,
            "content": evidence.content_within(bytes / calls.len()),
            "is_error": !evidence.has_result(),
        }))
    });
    blocks.collect()
}

fn is_of(evidence: &Evidence, call: &ToolCall) -> bool {
    evidence.tool == call.name && evidence.input == *call.input
}

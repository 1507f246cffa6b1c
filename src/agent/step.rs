//! What to do after a turn of the model. No I/O happens here.

use crate::claude::Turn;
use crate::coverage::Reason;
use crate::error::{Code, Error};
use crate::hint;

/// How a conversation ended.
#[derive(Debug)]
pub enum Ending {
    Answered(String),
    /// There is an answer, but it is not whole.
    Short {
        text: String,
        reason: Reason,
    },
    Refused,
    Failed(Error),
}

#[derive(Debug)]
pub enum Step {
    RunTools,
    /// Say this, and call the model again.
    Prompt(String),
    End(Ending),
}

/// What the next step depends on, besides the turn.
pub struct Situation {
    /// The caller's `tool_choice` in words, while no call has met it.
    pub unmet_demand: Option<String>,
    pub tools_are_off: bool,
    /// The model has not been asked again yet, and a turn is left for it.
    pub may_ask_again: bool,
}

pub fn next_step(turn: &Turn, situation: Situation) -> Step {
    let text = turn.text();
    let has_calls = !turn.calls().is_empty();
    let failed = |what: &str| {
        let detail = format!("stop_reason {}", hint::excerpt(&turn.stop_reason));
        Step::End(Ending::Failed(Code::ModelFailed.with(what).because(detail)))
    };
    match turn.stop_reason.as_str() {
        "refusal" => Step::End(Ending::Refused),
        "tool_use" if has_calls && situation.tools_are_off => {
            failed("Claude called a tool when it had to answer.")
        }
        "tool_use" if has_calls => Step::RunTools,
        "pause_turn" if situation.may_ask_again => Step::Prompt("Go on.".into()),
        "end_turn" | "stop_sequence" | "tool_use" => match situation.unmet_demand {
            Some(demand) if situation.may_ask_again && !situation.tools_are_off => {
                Step::Prompt(demand)
            }
            _ if text.is_empty() && situation.may_ask_again => {
                Step::Prompt("Now write your answer.".into())
            }
            _ if text.is_empty() => failed("Claude gave no answer."),
            Some(_) => Step::End(Ending::Short {
                text,
                reason: Reason::ToolChoiceIgnored,
            }),
            None => Step::End(Ending::Answered(text)),
        },
        // A call that was cut off may lack part of its input, so it is never run.
        "max_tokens" | "model_context_window_exceeded" if !text.is_empty() && !has_calls => {
            Step::End(Ending::Short {
                text,
                reason: Reason::AnswerCut,
            })
        }
        "max_tokens" | "model_context_window_exceeded" => {
            failed("Claude's reply was cut off before it held an answer.")
        }
        _ => failed("Claude stopped without an answer."),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;

    const OPEN: Situation = Situation {
        unmet_demand: None,
        tools_are_off: false,
        may_ask_again: true,
    };

    fn step(block: Json, stop_reason: &str, situation: Situation) -> Step {
        next_step(
            &Turn {
                content: vec![block],
                stop_reason: stop_reason.into(),
                tokens: Default::default(),
            },
            situation,
        )
    }

    fn call() -> Json {
        json!({"type": "tool_use", "id": "1", "name": "query_orders", "input": {}})
    }

    fn text(text: &str) -> Json {
        json!({"type": "text", "text": text})
    }

    #[test]
    fn a_call_runs_only_from_a_turn_that_stopped_for_it() {
        assert!(matches!(step(call(), "tool_use", OPEN), Step::RunTools));
        assert!(matches!(
            step(call(), "max_tokens", OPEN),
            Step::End(Ending::Failed(_))
        ));
        assert!(matches!(
            step(call(), "refusal", OPEN),
            Step::End(Ending::Refused)
        ));
    }

    #[test]
    fn a_call_in_the_closing_turn_is_a_failure() {
        let closing = Situation {
            tools_are_off: true,
            ..OPEN
        };
        assert!(matches!(
            step(call(), "tool_use", closing),
            Step::End(Ending::Failed(_))
        ));
    }

    #[test]
    fn an_ignored_demand_is_repeated_once_and_then_reported() {
        let demanding = |may_ask_again| Situation {
            unmet_demand: Some("Call.".into()),
            may_ask_again,
            ..OPEN
        };
        assert!(
            matches!(step(text("No."), "end_turn", demanding(true)), Step::Prompt(demand) if demand == "Call.")
        );
        let second = step(text("No."), "end_turn", demanding(false));
        assert!(matches!(
            second,
            Step::End(Ending::Short {
                reason: Reason::ToolChoiceIgnored,
                ..
            })
        ));
    }

    #[test]
    fn a_cut_answer_is_kept_and_labelled() {
        let cut = step(text("Sales were"), "max_tokens", OPEN);
        assert!(matches!(
            cut,
            Step::End(Ending::Short {
                reason: Reason::AnswerCut,
                ..
            })
        ));
    }
}

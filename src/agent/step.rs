//! What to do after a turn of the model. No I/O happens here.

use crate::claude::Turn;
use crate::error::{Code, Error};

/// How a conversation ended.
#[derive(Debug)]
pub enum Ending {
    Answered(String),
    /// There is an answer, but for this reason it is not whole.
    Short(String, &'static str),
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
    let (text, has_calls) = (turn.text(), !turn.calls().is_empty());
    let failed = |what: &str| {
        let detail = format!("stop_reason {}", crate::hint::excerpt(&turn.stop_reason));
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
            Some(_) => Step::End(Ending::Short(text, "tool_choice_ignored")),
            None => Step::End(Ending::Answered(text)),
        },
        "max_tokens" | "model_context_window_exceeded" if !text.is_empty() && !has_calls => {
            Step::End(Ending::Short(text, "answer_cut"))
        }
        "max_tokens" | "model_context_window_exceeded" => {
            failed("Claude's reply was cut off before it held an answer.")
        }
        _ => failed("Claude stopped without an answer."),
    }
}

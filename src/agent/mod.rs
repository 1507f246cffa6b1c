//! The tool loop: Claude chooses calls, the tools compute, Claude words the answer, and code labels it.

mod calls;
mod figures;
mod notice;
mod reply;
mod request;
mod step;

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value as Json, json};
use tokio::time::Instant;

#[cfg(feature = "cli")]
pub use figures::mentions;
pub use figures::unverified;
pub use reply::{Reply, Usage};
use request::{Choice, user_message};
pub use request::{MAX_BODY_BYTES, Request, read_body, too_large};
use step::{Ending, Situation, Step, next_step};

use crate::budget::{Limit, Limits};
use crate::claude::{Allowance, Claude, MIN_OUTPUT_TOKENS, Prefix, Prompt, Text, Turn};
use crate::error::{Code, Error};
use crate::tools::{Evidence, Session, Tools};

/// Kept for a further round's call and result, before the closing turn that would follow it.
const ROUND_TOKENS: u64 = 3000;
/// Digits and Japanese take a token for every two or three bytes.
const BYTES_A_TOKEN: u64 = 2;
const CLOSING: &str = "No more calls can be made. Answer now from the results so far, and say what they do not cover.";

/// What happens while a question is being answered.
pub enum Event<'a> {
    ToolCall {
        id: &'a str,
        tool: &'a str,
        input: &'a Json,
    },
    ToolResult {
        id: &'a str,
        evidence: &'a Evidence,
    },
    Text(Text),
}

pub type Progress<'a> = &'a (dyn Fn(Event) + Sync);

pub fn system_prompt(catalog: &crate::catalog::Catalog) -> String {
    format!(
        "{}\n{}",
        include_str!("prompt.md"),
        crate::tools::guide(catalog)
    )
}

/// The parts of a process that answer questions.
pub struct Agent {
    pub claude: Claude,
    pub tools: Tools,
    pub prefix: Prefix,
    pub limits: Limits,
}

/// One question. What it has done stays here, for the log, however it ends.
pub struct Conversation<'a> {
    agent: &'a Agent,
    session: &'a Session<'a>,
    request: &'a Request,
    progress: Progress<'a>,
    /// Only ever appended to: a thinking block is bound to all that came before it.
    messages: Vec<Json>,
    counted: Counted,
    /// The limit that made a turn the closing one.
    closed_by: Option<Limit>,
    /// Some call of the latest round gave no result, and Claude has not tried again since.
    last_round_failed: bool,
    has_text_on_screen: AtomicBool,
    pub turns: u32,
    pub evidence: Vec<Evidence>,
    pub allowance: Allowance,
    /// The model's failure, if the reply was made without it.
    pub fault: Option<Error>,
}

/// How many tokens the first messages are, as the API counted them. Later ones are estimated.
struct Counted {
    messages: usize,
    tokens: u64,
}

impl<'a> Conversation<'a> {
    pub fn new(
        agent: &'a Agent,
        session: &'a Session<'a>,
        request: &'a Request,
        progress: Progress<'a>,
    ) -> Self {
        Self {
            agent,
            session,
            request,
            progress,
            messages: request.messages(session.access.catalog, session.now),
            counted: Counted {
                messages: 0,
                tokens: agent.prefix.bytes() as u64 / 3,
            },
            closed_by: None,
            last_round_failed: false,
            has_text_on_screen: AtomicBool::new(false),
            turns: 0,
            evidence: Vec::new(),
            allowance: Allowance::new(session.deadline.reply, agent.limits.tokens),
            fault: None,
        }
    }

    pub async fn answer(&mut self, request_id: &str) -> Result<Reply, Error> {
        let ending = self.converse().await;
        if !matches!(ending, Ending::Answered(_) | Ending::Short { .. }) {
            self.show(Text::Withdrawn);
        }
        self.reply(ending, request_id)
    }

    async fn converse(&mut self) -> Ending {
        let mut has_asked_again = false;
        loop {
            if self.closed_by.is_none()
                && let Some(limit) = self.limit_reached()
            {
                self.closed_by = Some(limit);
                self.messages.push(user_message([CLOSING.into()]));
            }
            let turn = match self.call_model().await {
                Ok(turn) => turn,
                Err(error) => return Ending::Failed(error),
            };
            let situation = Situation {
                unmet_demand: self.unmet_demand(),
                tools_are_off: self.tools_are_off(),
                may_ask_again: !has_asked_again && self.turns < self.agent.limits.turns,
            };
            match next_step(&turn, situation) {
                Step::End(ending) => return ending,
                Step::RunTools => {
                    self.show(Text::Withdrawn);
                    self.run_tools(turn).await;
                }
                Step::Prompt(text) => {
                    self.show(Text::Withdrawn);
                    // The API refuses an empty message, and a call without its result.
                    if !turn.text().is_empty() && turn.calls().is_empty() {
                        self.append(turn);
                    }
                    self.messages.push(user_message([text]));
                    has_asked_again = true;
                }
            }
        }
    }

    /// The limit that makes the next turn the closing one.
    fn limit_reached(&self) -> Option<Limit> {
        let limits = &self.agent.limits;
        let some_read_was_cut = || self.evidence.iter().any(Evidence::may_pass);
        let two_more_turns = 2 * (self.input_tokens() + MIN_OUTPUT_TOKENS) + ROUND_TOKENS;
        if self.turns == 0 {
            None
        } else if Instant::now() >= self.session.deadline.reads {
            Some(Limit::Time)
        } else if self.session.meter.used() >= limits.read_units && some_read_was_cut() {
            Some(Limit::ReadUnits)
        } else if self.turns + 1 >= limits.turns {
            Some(Limit::Turns)
        } else if self.allowance.tokens_left() < two_more_turns {
            Some(Limit::Tokens)
        } else {
            None
        }
    }

    fn input_tokens(&self) -> u64 {
        let uncounted = &self.messages[self.counted.messages..];
        let bytes: usize = uncounted
            .iter()
            .map(|message| message.to_string().len())
            .sum();
        self.counted.tokens + bytes as u64 / BYTES_A_TOKEN
    }

    fn unmet_demand(&self) -> Option<String> {
        let wanted = &self.request.tool_choice.as_ref()?.name;
        let is_met = self
            .evidence
            .iter()
            .any(|call| wanted.as_ref().is_none_or(|name| *name == call.tool));
        if is_met { None } else { self.request.demand() }
    }

    fn tools_are_off(&self) -> bool {
        self.closed_by.is_some()
            || self
                .request
                .tool_choice
                .as_ref()
                .is_some_and(|choice| choice.kind == Choice::None)
    }

    async fn call_model(&mut self) -> Result<Turn, Error> {
        if Instant::now() >= self.allowance.deadline {
            return Err(Code::Timeout.with("The time was up before Claude could be asked."));
        }
        let one_at_a_time = self
            .request
            .tool_choice
            .as_ref()
            .is_some_and(|choice| choice.disable_parallel_tool_use);
        let tool_choice = if self.tools_are_off() {
            json!({"type": "none"})
        } else if one_at_a_time {
            json!({"type": "auto", "disable_parallel_tool_use": true})
        } else {
            json!({"type": "auto"})
        };
        let prompt = Prompt {
            prefix: &self.agent.prefix,
            messages: &self.messages,
            tool_choice,
            input_tokens: self.input_tokens(),
        };
        let show = |text| show(self.progress, &self.has_text_on_screen, text);
        let turn = self
            .agent
            .claude
            .turn(&prompt, &mut self.allowance, &show)
            .await?;
        self.turns += 1;
        Ok(turn)
    }

    fn append(&mut self, turn: Turn) {
        self.messages
            .push(json!({"role": "assistant", "content": turn.content}));
        self.counted = Counted {
            messages: self.messages.len(),
            tokens: turn.tokens.total(),
        };
    }

    async fn run_tools(&mut self, turn: Turn) {
        let calls = turn.calls();
        let evidence = self.run_calls(&calls).await;
        // The results share the tokens that leave room for a closing turn.
        let spare_tokens = self
            .allowance
            .tokens_left()
            .saturating_sub(turn.tokens.total() + 2 * MIN_OUTPUT_TOKENS);
        let blocks =
            calls::result_blocks(&calls, &evidence, (spare_tokens * BYTES_A_TOKEN) as usize);

        self.last_round_failed = !evidence.iter().all(Evidence::has_result);
        self.evidence.extend(evidence);
        self.append(turn);
        self.messages
            .push(json!({"role": "user", "content": blocks}));
    }

    fn show(&self, text: Text) {
        show(self.progress, &self.has_text_on_screen, text);
    }
}

/// Withdraws only what was shown.
fn show(progress: Progress, has_text_on_screen: &AtomicBool, text: Text) {
    let is_more = matches!(text, Text::More(_));
    if has_text_on_screen.swap(is_more, Ordering::Relaxed) || is_more {
        progress(Event::Text(text));
    }
}

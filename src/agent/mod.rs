//! The tool loop: Claude chooses calls, the tools compute, Claude words the answer, and code labels it.

mod figures;
mod notice;
mod reply;
mod request;
mod step;

use std::sync::atomic::{AtomicBool, Ordering};

use futures::future::join_all;
use serde_json::{Value as Json, json};
use tokio::time::Instant;

pub use figures::{mentions, unverified};
pub use reply::{Reply, Status, Usage};
pub use request::{Call, MAX_BODY_BYTES, Request, read_body, too_large};
use request::{Choice, user_message};
use step::{Ending, Situation, Step, next_step};

use crate::budget::{Limit, Limits};
use crate::claude::{Allowance, Claude, MIN_OUTPUT_TOKENS, Prefix, Prompt, Text, ToolCall, Turn};
use crate::error::{Code, Error};
use crate::execute::Failure;
use crate::tools::{Evidence, Session, Tools};

const MAX_CALLS_A_TURN: usize = 16;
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
    /// The tokens of the messages up to some point, as the API counted them, and that point.
    counted: (u64, usize),
    has_text_on_screen: AtomicBool,
    pub turns: u32,
    pub evidence: Vec<Evidence>,
    pub allowance: Allowance,
    /// The model's failure, if the reply was made without it.
    pub fault: Option<Error>,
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
            messages: request.messages(session.catalog, session.now),
            counted: (agent.prefix.bytes() as u64 / 3, 0),
            has_text_on_screen: AtomicBool::new(false),
            turns: 0,
            evidence: Vec::new(),
            allowance: Allowance::new(session.deadline.reply, agent.limits.tokens),
            fault: None,
        }
    }

    pub async fn answer(&mut self, request_id: &str) -> Result<Reply, Error> {
        let (ending, limit) = self.converse().await;
        if !matches!(ending, Ending::Answered(_) | Ending::Short(..)) {
            self.show(Text::Withdrawn);
        }
        self.reply(ending, limit, request_id)
    }

    async fn converse(&mut self) -> (Ending, Option<Limit>) {
        let (mut has_asked_again, mut closing) = (false, None);
        loop {
            if closing.is_none() {
                closing = self.limit_reached();
                self.messages
                    .extend(closing.map(|_| user_message([CLOSING.into()])));
            }
            let tools_are_off = closing.is_some()
                || self
                    .request
                    .tool_choice
                    .as_ref()
                    .is_some_and(|c| c.kind == Choice::None);
            let turn = match self.call_model(tools_are_off).await {
                Ok(turn) => turn,
                Err(error) => return (Ending::Failed(error), closing),
            };
            let may_ask_again = !has_asked_again && self.turns < self.agent.limits.turns;
            match next_step(
                &turn,
                Situation {
                    unmet_demand: self.unmet_demand(),
                    tools_are_off,
                    may_ask_again,
                },
            ) {
                Step::End(ending) => return (ending, closing),
                Step::RunTools => {
                    self.show(Text::Withdrawn);
                    let results = self.run_tools(&turn).await;
                    self.append(turn);
                    self.messages
                        .push(json!({"role": "user", "content": results}));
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
        let two_more_turns = 2 * (self.input_tokens() + MIN_OUTPUT_TOKENS) + ROUND_TOKENS;
        match () {
            () if self.turns == 0 => None,
            () if Instant::now() >= self.session.deadline.reads => Some(Limit::Time),
            () if self.session.meter.used() >= self.agent.limits.read_units
                && self.evidence.iter().any(|e| e.stop.is_some()) =>
            {
                Some(Limit::ReadUnits)
            }
            () if self.turns + 1 >= self.agent.limits.turns => Some(Limit::Turns),
            () if self.allowance.tokens_left() < two_more_turns => Some(Limit::Tokens),
            () => None,
        }
    }

    fn input_tokens(&self) -> u64 {
        let (tokens, messages) = self.counted;
        tokens
            + self.messages[messages..]
                .iter()
                .map(|message| message.to_string().len() as u64 / BYTES_A_TOKEN)
                .sum::<u64>()
    }

    fn unmet_demand(&self) -> Option<String> {
        let name = self.request.tool_choice.as_ref()?.name.as_ref();
        self.request.demand().filter(|_| {
            !self
                .evidence
                .iter()
                .any(|call| name.is_none_or(|name| *name == call.tool))
        })
    }

    async fn call_model(&mut self, tools_are_off: bool) -> Result<Turn, Error> {
        if Instant::now() >= self.allowance.deadline {
            return Err(Code::Timeout.with("The time was up before Claude could be asked."));
        }
        let one_at_a_time = self
            .request
            .tool_choice
            .as_ref()
            .is_some_and(|choice| choice.disable_parallel_tool_use);
        let tool_choice = match (tools_are_off, one_at_a_time) {
            (true, _) => json!({"type": "none"}),
            (false, true) => json!({"type": "auto", "disable_parallel_tool_use": true}),
            (false, false) => json!({"type": "auto"}),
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
        self.counted = (turn.tokens.total(), self.messages.len());
    }

    /// Runs a turn's calls at once. One that is the same as another, or as an earlier one that ran to its end, is not run again.
    async fn run_tools(&mut self, turn: &Turn) -> Vec<Json> {
        let calls = &turn.calls();
        let is_same = |a: &ToolCall, tool: &str, input: &Json| a.name == tool && a.input == input;
        calls.iter().for_each(|call| {
            (self.progress)(Event::ToolCall {
                id: call.id,
                tool: call.name,
                input: call.input,
            })
        });
        let first_like = |call: &ToolCall| {
            calls
                .iter()
                .position(|other| is_same(call, other.name, other.input))
                .unwrap_or(0)
        };
        let this = &*self;
        let runs = calls.iter().enumerate().map(|(at, call)| async move {
            if first_like(call) != at {
                return None;
            }
            let evidence = match this
                .evidence
                .iter()
                .find(|done| done.stop.is_none() && is_same(call, &done.tool, &done.input))
            {
                Some(done) => Evidence {
                    items_read: None,
                    read_units: None,
                    ..done.clone()
                },
                None if at < MAX_CALLS_A_TURN => {
                    this.agent
                        .tools
                        .call(call.name, call.input, this.session)
                        .await
                }
                None => Evidence::new(
                    call.name,
                    call.input,
                    Err(Failure::Input(format!(
                        "Make at most {MAX_CALLS_A_TURN} calls at once; use group_by."
                    ))),
                ),
            };
            for twin in calls.iter().filter(|twin| first_like(twin) == at) {
                (this.progress)(Event::ToolResult {
                    id: twin.id,
                    evidence: &evidence,
                });
            }
            Some(evidence)
        });
        let outcomes = join_all(runs).await;
        // Each result gets an equal share of the tokens that leave room for a closing turn.
        let spare = self
            .allowance
            .tokens_left()
            .saturating_sub(turn.tokens.total() + 2 * MIN_OUTPUT_TOKENS);
        let share = (spare * BYTES_A_TOKEN) as usize / calls.len();
        let results = calls.iter().filter_map(|call| {
            let evidence = outcomes[first_like(call)].as_ref()?;
            let (content, is_error) = (evidence.content_within(share), evidence.error.is_some());
            Some(json!({"type": "tool_result", "tool_use_id": call.id, "content": content, "is_error": is_error}))
        });
        let results = results.collect();
        self.evidence.extend(outcomes.into_iter().flatten());
        results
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

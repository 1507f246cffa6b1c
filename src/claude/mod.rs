//! The Messages API: one streamed turn, with retries that fit the deadline and the token budget.

mod allowance;
mod auth;
mod bedrock;
mod fault;
mod prompt;
mod secret;
mod stream;

use std::time::Duration;

use aws_config::SdkConfig;
use bytes::Bytes;
use futures::StreamExt;
use serde_json::{Value as Json, json};
use tokio::time::error::Elapsed;
use tokio::time::{Instant, sleep, timeout, timeout_at};

pub use allowance::Allowance;
use auth::Auth;
use fault::header;
pub use fault::{Fault, Retry};
pub use prompt::{Prefix, Prompt};
pub use stream::{Assembly, Broken, Tokens, ToolCall, Turn};

use crate::budget::backoff;
use crate::error::{Code, Error};
use crate::net::{Net, describe};
use crate::settings::{Provider, Settings};

const MAX_RETRIES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(400);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
/// Thinking counts against this too.
const MAX_OUTPUT_TOKENS: u64 = 8192;
/// With less than this, a turn would be paid for and then cut off.
pub const MIN_OUTPUT_TOKENS: u64 = 1024;
/// Before the message has started, this much silence is a stall.
const MAX_SILENCE: Duration = Duration::from_secs(30);
/// With less patience than this, a slow start would fail.
const MIN_SILENCE: Duration = Duration::from_secs(5);
/// With less time than this after the pause, a retry cannot succeed.
const MIN_ATTEMPT: Duration = Duration::from_millis(300);

pub struct Claude {
    net: Net,
    auth: Auth,
    url: String,
    version: &'static str,
    workspace: Option<String>,
    pub model: String,
    output_config: Option<Json>,
}

/// A change to the answer on screen.
pub enum Text {
    More(String),
    Withdrawn,
}

/// What differs between Anthropic's own API and Bedrock's.
struct Endpoint {
    base_url: String,
    version: &'static str,
    /// Goes before a bare model name.
    model_prefix: &'static str,
}

/// The retries that one turn has made.
#[derive(Default)]
struct Retries {
    count: u32,
    has_fresh_key: bool,
}

impl Endpoint {
    fn of(settings: &Settings, aws: &SdkConfig) -> Result<Self, String> {
        let base_url = settings.base_url.as_deref();
        match settings.provider {
            Provider::Anthropic => Ok(Self {
                base_url: base_url.unwrap_or("https://api.anthropic.com").into(),
                version: "2026-10-21",
                model_prefix: "",
            }),
            Provider::Bedrock => {
                bedrock::check_model(&settings.model)?;
                let region = aws.region().map_or("us-east-1", |region| region.as_ref());
                let host = format!("https://bedrock-runtime.{region}.amazonaws.com");
                Ok(Self {
                    base_url: bedrock::messages_base(base_url.unwrap_or(&host)),
                    // The newer version adds nothing that we use.
                    version: "2023-06-01",
                    model_prefix: "global.anthropic.",
                })
            }
        }
    }
}

impl Claude {
    pub fn new(settings: &Settings, aws: &SdkConfig, net: Net) -> Result<Self, String> {
        let endpoint = Endpoint::of(settings, aws)?;
        let model = if settings.model.starts_with("claude-") {
            format!("{}{}", endpoint.model_prefix, settings.model)
        } else {
            settings.model.clone()
        };
        // Haiku 4.5 has no effort setting, and refuses one.
        let takes_effort = !settings.model.contains("haiku-4-5");
        let output_config = match &settings.effort {
            Some(effort) if takes_effort => Some(json!({"effort": effort})),
            _ => None,
        };
        Ok(Self {
            net,
            auth: Auth::new(settings, aws),
            url: format!("{}/v1/messages", endpoint.base_url),
            version: endpoint.version,
            workspace: settings.workspace.clone(),
            model,
            output_config,
        })
    }

    /// Fetches the secret ahead of the first question, which reports any failure itself.
    pub async fn prepare(&self) {
        let _ = timeout(Duration::from_secs(2), self.auth.key()).await;
    }

    /// Gets one reply. `show` is given its text as it arrives, and is told when a failed attempt's text is void.
    pub async fn turn(
        &self,
        prompt: &Prompt<'_>,
        allowance: &mut Allowance,
        show: &(dyn Fn(Text) + Sync),
    ) -> Result<Turn, Error> {
        let deadline = allowance.deadline;
        let mut retries = Retries::default();
        loop {
            let room = allowance.tokens_left().saturating_sub(prompt.input_tokens);
            let output_tokens = room.min(MAX_OUTPUT_TOKENS);
            if output_tokens < MIN_OUTPUT_TOKENS {
                return Err(over_budget());
            }

            allowance.start_attempt(output_tokens);
            let outcome = timeout_at(
                deadline,
                self.attempt(prompt, output_tokens, allowance, show),
            )
            .await;
            allowance.end_attempt();
            let fault = match outcome {
                Ok(Ok(turn)) if is_starved(&turn, output_tokens) => return Err(over_budget()),
                Ok(Ok(turn)) => return Ok(turn),
                Ok(Err(fault)) => fault,
                Err(_) => Fault::passing(Code::Timeout, "the deadline passed"),
            };
            show(Text::Withdrawn);

            let Some(pause) = self
                .prepare_retry(fault.retry, &mut retries, deadline)
                .await
            else {
                return Err(fault.error);
            };
            let has_time = Instant::now() + pause + MIN_ATTEMPT <= deadline;
            let has_tokens = allowance.tokens_left() >= prompt.input_tokens + MIN_OUTPUT_TOKENS;
            if !has_time || !has_tokens {
                return Err(fault.error);
            }
            sleep(pause).await;
        }
    }

    /// Counts a retry and gives the pause before it, or gives `None` if there is to be none.
    async fn prepare_retry(
        &self,
        retry: Retry,
        retries: &mut Retries,
        deadline: Instant,
    ) -> Option<Duration> {
        let pause = match retry {
            Retry::Later(named) if retries.count < MAX_RETRIES => {
                named.unwrap_or_else(|| backoff(retries.count, FIRST_PAUSE, LONGEST_PAUSE))
            }
            Retry::WithFreshKey if !retries.has_fresh_key => {
                let can_refetch = timeout_at(deadline, self.auth.forget_key()).await.ok()?;
                if !can_refetch {
                    return None;
                }
                retries.has_fresh_key = true;
                Duration::ZERO
            }
            _ => return None,
        };
        retries.count += 1;
        Some(pause)
    }

    async fn attempt(
        &self,
        prompt: &Prompt<'_>,
        output_tokens: u64,
        allowance: &mut Allowance,
        show: &(dyn Fn(Text) + Sync),
    ) -> Result<Turn, Fault> {
        // Half of what is left, so that a stall leaves time for another try.
        let time_left = allowance.deadline - Instant::now();
        let silence = (time_left / 2).clamp(MIN_SILENCE, MAX_SILENCE);

        let request = self.request(prompt, output_tokens).await?;
        let response = timeout(silence, self.net.0.send(request))
            .await
            .map_err(stalled)?
            .map_err(|error| Fault::passing(Code::ModelUnavailable, describe(&*error)))?;
        if let Some(id) = request_id(response.headers()) {
            allowance.request_ids.push(id.to_string());
        }
        if !response.status().is_success() {
            return Err(read_failure(response, silence).await);
        }
        read_turn(response, silence, &mut allowance.assembly, show).await
    }

    async fn request(
        &self,
        prompt: &Prompt<'_>,
        max_tokens: u64,
    ) -> Result<reqwest::Request, Error> {
        let body = prompt
            .to_body(&self.model, max_tokens, self.output_config.as_ref())
            .map_err(|error| unbuilt(&error))?;
        let mut head = http::Request::post(&self.url)
            .header("content-type", "application/json")
            .header("anthropic-version", self.version);
        if let Some(workspace) = &self.workspace {
            head = head.header("anthropic-workspace-id", workspace);
        }
        let mut request = head
            .body(Bytes::from(body))
            .map_err(|error| unbuilt(&error))?;
        self.auth.authorize(&mut request).await?;
        reqwest::Request::try_from(request).map_err(|error| unbuilt(&error))
    }
}

fn request_id(headers: &http::HeaderMap) -> Option<&str> {
    header(headers, "request-id").or_else(|| header(headers, "x-amzn-requestid"))
}

/// The status says enough by itself, so a body that is slow or is not JSON is done without.
async fn read_failure(response: reqwest::Response, silence: Duration) -> Fault {
    let status = response.status().as_u16();
    let headers = response.headers().clone();
    let body: Json = match timeout(silence, response.bytes()).await {
        Ok(Ok(bytes)) => serde_json::from_slice(&bytes).unwrap_or_default(),
        _ => Json::Null,
    };
    Fault::of(status, &headers, &body)
}

/// Feeds the response's events to `assembly`, waiting at most `silence` for each until the message starts.
async fn read_turn(
    response: reqwest::Response,
    silence: Duration,
    assembly: &mut Assembly,
    show: &(dyn Fn(Text) + Sync),
) -> Result<Turn, Fault> {
    let mut events = sse_stream::SseByteStream::new(response.bytes_stream());
    while !assembly.is_stopped() {
        // Thinking is not streamed, so a started message may be silent for long. Only the turn's deadline ends it.
        let next = if assembly.is_started() {
            events.next().await
        } else {
            timeout(silence, events.next()).await.map_err(stalled)?
        };
        let Some(event) = next else {
            break;
        };
        let event = event.map_err(|error| Fault::passing(Code::ModelFailed, describe(&error)))?;
        if let Some(data) = event.data
            && let Some(text) = assembly.take(&data).map_err(broken_stream)?
        {
            show(Text::More(text));
        }
    }
    // A connection is reused only once its body has been read to the end.
    let _ = timeout(Duration::from_millis(20), events.next()).await;
    assembly.finish().map_err(broken_stream)
}

/// Whether the question's budget, and not the usual cap on a turn, cut the turn off before it wrote any text.
fn is_starved(turn: &Turn, output_tokens: u64) -> bool {
    turn.stop_reason == "max_tokens" && output_tokens < MAX_OUTPUT_TOKENS && turn.text().is_empty()
}

fn stalled(_: Elapsed) -> Fault {
    Fault::passing(Code::Timeout, "the stream stalled")
}

fn broken_stream(broken: Broken) -> Fault {
    match broken {
        Broken::Error(body) => Fault::in_stream(&body),
        Broken::Protocol(detail) => Fault::passing(Code::ModelFailed, detail),
    }
}

fn unbuilt(error: &(dyn std::error::Error + 'static)) -> Error {
    Code::Internal
        .with("The request to Claude could not be built.")
        .because(describe(error))
}

fn over_budget() -> Error {
    Code::OverBudget.with(
        "The question does not fit in DYNASK_MAX_TOKENS. Shorten it or its history, or raise that.",
    )
}

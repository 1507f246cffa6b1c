//! The Messages API: one streamed turn, with retries that fit the deadline and the token budget.

mod auth;
mod fault;
mod stream;

use std::time::Duration;

use aws_config::SdkConfig;
use bytes::Bytes;
use futures::StreamExt;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use auth::Auth;
pub use fault::{Fault, Retry};
pub use stream::{Assembly, Broken, Tokens, ToolCall, Turn};

use crate::budget::backoff;
use crate::error::{Code, Error};
use crate::net::{Net, describe};
use crate::settings::{Provider, Settings};

const MAX_RETRIES: u32 = 3;
/// Thinking counts against this too.
const MAX_OUTPUT_TOKENS: u64 = 8192;
/// With less than this, a turn would be paid for and then cut off.
pub const MIN_OUTPUT_TOKENS: u64 = 1024;
/// The API pings while it thinks, so this much silence is a stall.
const MAX_SILENCE: Duration = Duration::from_secs(30);
/// With less time than this after the pause, a retry cannot succeed.
const MIN_ATTEMPT: Duration = Duration::from_millis(300);

pub struct Claude {
    net: Net,
    auth: Auth,
    url: String,
    version: &'static str,
    pub model: String,
    effort: Option<Json>,
}

/// The cached start of every request, serialised once.
pub struct Prefix {
    tools: Box<RawValue>,
    system: Box<RawValue>,
}

pub struct Prompt<'a> {
    pub prefix: &'a Prefix,
    pub messages: &'a [Json],
    pub tool_choice: Json,
    /// A high guess at the input's tokens.
    pub input_tokens: u64,
}

/// What a question may still spend on the model, and what it has.
pub struct Allowance {
    pub deadline: Instant,
    pub max_tokens: u64,
    settled: Tokens,
    /// The attempt under way. It is kept here so that it is counted even if the question is dropped.
    assembly: Assembly,
    /// The API's ids for the requests, failed ones included.
    pub request_ids: Vec<String>,
}

/// A change to the answer on screen.
pub enum Text {
    More(String),
    Withdrawn,
}

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    max_tokens: u64,
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_config: Option<&'a Json>,
    cache_control: Json,
    tools: &'a RawValue,
    tool_choice: &'a Json,
    system: &'a RawValue,
    messages: &'a [Json],
}

impl Prefix {
    pub fn new(tools: &impl Serialize, system: &str) -> serde_json::Result<Self> {
        let system =
            json!([{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}]);
        Ok(Self {
            tools: serde_json::value::to_raw_value(tools)?,
            system: serde_json::value::to_raw_value(&system)?,
        })
    }

    pub fn bytes(&self) -> usize {
        self.tools.get().len() + self.system.get().len()
    }
}

impl Allowance {
    pub fn new(deadline: Instant, max_tokens: u64) -> Self {
        Self {
            deadline,
            max_tokens,
            settled: Tokens::default(),
            assembly: Assembly::default(),
            request_ids: Vec::new(),
        }
    }

    pub fn spent(&self) -> Tokens {
        self.settled.plus(self.assembly.tokens())
    }

    pub fn tokens_left(&self) -> u64 {
        self.max_tokens.saturating_sub(self.spent().total())
    }
}

impl Claude {
    pub fn new(settings: &Settings, aws: &SdkConfig, net: Net) -> Self {
        let region = aws.region().map_or("us-east-1", |region| region.as_ref());
        let (base, version, profile) = match settings.provider {
            Provider::Anthropic => ("https://api.anthropic.com".into(), "2026-10-21", ""),
            // Bedrock takes the newer version only for newer models, and it adds nothing that we use.
            Provider::Bedrock => (
                format!("https://bedrock-runtime.{region}.amazonaws.com/anthropic"),
                "2023-06-01",
                "global.anthropic.",
            ),
        };
        let model = &settings.model;
        Self {
            net,
            auth: Auth::new(settings, aws),
            url: format!(
                "{}/v1/messages",
                settings.base_url.as_ref().unwrap_or(&base)
            ),
            version,
            model: if model.starts_with("claude-") {
                format!("{profile}{model}")
            } else {
                model.clone()
            },
            // Haiku 4.5 has no effort setting, and refuses one.
            effort: settings
                .effort
                .as_ref()
                .filter(|_| !model.contains("haiku-4-5"))
                .map(|effort| json!({"effort": effort})),
        }
    }

    /// Fetches the secret ahead of the first question, which reports any failure itself.
    pub async fn prepare(&self) {
        let _ = timeout(Duration::from_secs(2), self.auth.key()).await;
    }

    pub async fn turn(
        &self,
        prompt: &Prompt<'_>,
        allowance: &mut Allowance,
        show: &(dyn Fn(Text) + Sync),
    ) -> Result<Turn, Error> {
        let (mut retries, mut has_fresh_key) = (0, false);
        loop {
            let output_tokens = allowance
                .tokens_left()
                .saturating_sub(prompt.input_tokens)
                .min(MAX_OUTPUT_TOKENS);
            if output_tokens < MIN_OUTPUT_TOKENS {
                return Err(over_budget());
            }
            let deadline = allowance.deadline;
            allowance.assembly = Assembly::of_at_most(output_tokens);
            let attempt = timeout_at(
                deadline,
                self.attempt(prompt, output_tokens, allowance, show),
            )
            .await;
            (allowance.settled, allowance.assembly) = (allowance.spent(), Assembly::default());
            let Fault { error, retry } = match attempt
                .unwrap_or_else(|_| Err(Fault::passing(Code::Timeout, "the deadline passed")))
            {
                Ok(turn)
                    if turn.stop_reason == "max_tokens"
                        && output_tokens < MAX_OUTPUT_TOKENS
                        && turn.text().is_empty() =>
                {
                    return Err(over_budget());
                }
                Ok(turn) => return Ok(turn),
                Err(fault) => fault,
            };
            show(Text::Withdrawn);
            let pause = match retry {
                Retry::Later(named) if retries < MAX_RETRIES => named.unwrap_or_else(|| {
                    backoff(retries, Duration::from_millis(400), Duration::from_secs(8))
                }),
                Retry::WithFreshKey
                    if !has_fresh_key
                        && timeout_at(deadline, self.auth.forget_key()).await == Ok(true) =>
                {
                    Duration::ZERO
                }
                _ => return Err(error),
            };
            if Instant::now() + pause + MIN_ATTEMPT > deadline
                || allowance.tokens_left() < prompt.input_tokens + MIN_OUTPUT_TOKENS
            {
                return Err(error);
            }
            (retries, has_fresh_key) = (retries + 1, has_fresh_key || retry == Retry::WithFreshKey);
            sleep(pause).await;
        }
    }

    async fn attempt(
        &self,
        prompt: &Prompt<'_>,
        output_tokens: u64,
        allowance: &mut Allowance,

        show: &(dyn Fn(Text) + Sync),
    ) -> Result<Turn, Fault> {
        // Half of what is left, so that a stall leaves time for another try; but never so little that a slow start fails.
        let silence =
            ((allowance.deadline - Instant::now()) / 2).clamp(Duration::from_secs(5), MAX_SILENCE);
        let stalled = |_| Fault::passing(Code::Timeout, "the stream stalled");
        let request = self.request(prompt, output_tokens).await?;
        let response = timeout(silence, self.net.0.send(request))
            .await
            .map_err(stalled)?;
        let response =
            response.map_err(|error| Fault::passing(Code::ModelUnavailable, describe(&*error)))?;
        let id = ["request-id", "x-amzn-requestid"]
            .iter()
            .find_map(|name| response.headers().get(*name)?.to_str().ok());
        allowance.request_ids.extend(id.map(String::from));
        if !response.status().is_success() {
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            let body = timeout(silence, response.bytes())
                .await
                .ok()
                .and_then(Result::ok)
                .unwrap_or_default();
            return Err(Fault::of(
                status,
                &headers,
                &serde_json::from_slice(&body).unwrap_or_default(),
            ));
        }
        let broken = |broken| match broken {
            Broken::Error(body) => Fault::in_stream(&body),
            Broken::Protocol(detail) => Fault::passing(Code::ModelFailed, detail),
        };
        let assembly = &mut allowance.assembly;
        let mut events = sse_stream::SseByteStream::new(response.bytes_stream());
        while !assembly.is_stopped()
            && let Some(event) = timeout(silence, events.next()).await.map_err(stalled)?
        {
            let event =
                event.map_err(|error| Fault::passing(Code::ModelFailed, describe(&error)))?;
            if let Some(text) = event
                .data
                .map(|data| assembly.take(&data))
                .transpose()
                .map_err(broken)?
                .flatten()
            {
                show(Text::More(text));
            }
        }
        // A connection is reused only once its body has been read to the end.
        let _ = timeout(Duration::from_millis(20), events.next()).await;
        assembly.finish().map_err(broken)
    }

    async fn request(
        &self,
        prompt: &Prompt<'_>,
        max_tokens: u64,
    ) -> Result<reqwest::Request, Error> {
        let unbuilt = |error: &(dyn std::error::Error + 'static)| {
            Code::Internal
                .with("The request to Claude could not be built.")
                .because(describe(error))
        };
        let body = Body {
            model: &self.model,
            max_tokens,
            stream: true,
            output_config: self.effort.as_ref(),
            cache_control: json!({"type": "ephemeral"}),
            tools: &prompt.prefix.tools,
            tool_choice: &prompt.tool_choice,
            system: &prompt.prefix.system,
            messages: prompt.messages,
        };
        let request = http::Request::post(&self.url)
            .header("content-type", "application/json")
            .header("anthropic-version", self.version);
        let body = Bytes::from(serde_json::to_vec(&body).map_err(|error| unbuilt(&error))?);
        let mut request = request.body(body).map_err(|error| unbuilt(&error))?;
        self.auth.authorize(&mut request).await?;
        request.try_into().map_err(|error| unbuilt(&error))
    }
}

fn over_budget() -> Error {
    Code::OverBudget.with(
        "The question does not fit in DYNASK_MAX_TOKENS. Shorten it or its history, or raise that.",
    )
}

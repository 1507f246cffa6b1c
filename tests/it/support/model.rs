//! A scripted Messages API that refuses what the real one refuses. It understands nothing.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::demo::script::events;
use crate::net::{NetError, Transport};
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream, StreamExt};
use http::HeaderMap;
use serde_json::{Value as Json, json};

use super::tables::BACKGROUND;

pub const KEY: &str = "test-key-not-a-secret";

#[derive(Clone, Debug)]
pub enum Act {
    Turn(Vec<Json>, &'static str),
    Status(u16, Json, Vec<(&'static str, &'static str)>),
    /// The turn, with this pause before each event.
    Slow(Duration, Box<Act>),
    /// The turn, with this much silence after its start.
    Thinking(Duration, Box<Act>),
    /// The turn's first events, and then this text and the end; or, with no text, silence.
    Broken(Box<Act>, usize, Option<&'static str>),
}

pub fn calls(calls: &[(&str, Json)]) -> Act {
    let block = |(name, input): &(&str, Json)| json!({"type": "tool_use", "id": format!("toolu_{}", fastrand::u64(..)), "name": name, "input": input});
    Act::Turn(calls.iter().map(block).collect(), "tool_use")
}

pub fn says(text: &str) -> Act {
    Act::Turn(vec![json!({"type": "text", "text": text})], "end_turn")
}

pub fn fails(status: u16, kind: &str) -> Act {
    Act::Status(
        status,
        json!({"type": "error", "error": {"type": kind, "message": "org 1234-abcd"}}),
        Vec::new(),
    )
}

pub fn hangs() -> Act {
    Act::Broken(Box::new(says("Never.")), 0, None)
}

pub const OVERLOADED_EVENT: &str =
    "event: error\ndata: {\"type\": \"error\", \"error\": {\"type\": \"overloaded_error\"}}\n\n";

impl Act {
    pub fn stopping(self, reason: &'static str) -> Self {
        let Self::Turn(blocks, _) = self else {
            panic!("only a turn stops")
        };
        Self::Turn(blocks, reason)
    }
}

type Script = Box<dyn FnMut(&Json, usize) -> Act + Send>;

#[derive(Default)]
pub struct Model {
    script: Mutex<Option<Script>>,
    seen: Mutex<Vec<(HeaderMap, Json)>>,
    refusals: Mutex<Vec<String>>,
}

impl std::fmt::Debug for Model {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("Model")
    }
}

type Body = BoxStream<'static, Result<Vec<u8>, NetError>>;

impl Model {
    /// The last act is repeated for as long as requests come.
    pub fn play(&self, acts: &[Act]) {
        let acts = acts.to_vec();
        self.script(move |_, at| acts[at.min(acts.len() - 1)].clone());
    }

    pub fn script(&self, script: impl FnMut(&Json, usize) -> Act + Send + 'static) {
        *self.script.lock().unwrap() = Some(Box::new(script));
        self.seen.lock().unwrap().clear();
    }

    pub fn requests(&self) -> Vec<Json> {
        self.seen
            .lock()
            .unwrap()
            .iter()
            .map(|(_, body)| body.clone())
            .collect()
    }

    pub fn headers(&self) -> Vec<HeaderMap> {
        self.seen
            .lock()
            .unwrap()
            .iter()
            .map(|(headers, _)| headers.clone())
            .collect()
    }

    pub fn refusals(&self) -> Vec<String> {
        self.refusals.lock().unwrap().clone()
    }

    /// The `tool_result` blocks of the last request.
    pub fn tool_results(&self) -> Vec<Json> {
        let last = self.requests().pop().unwrap();
        last["messages"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|message| of_type(message, "tool_result"))
            .cloned()
            .collect()
    }

    /// Listens on loopback, and gives the URL.
    pub fn serve(self: &Arc<Self>) -> String {
        let (listener, model) = (
            std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
            self.clone(),
        );
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let answer = move |headers: HeaderMap, body: bytes::Bytes| async move {
            model
                .respond(headers, &body)
                .map(axum::body::Body::from_stream)
        };
        let messages = axum::routing::post(answer);
        let routes = axum::Router::new()
            .route("/v1/messages", messages.clone())
            .route("/bedrock/anthropic/v1/messages", messages);
        BACKGROUND.spawn(async {
            axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), routes).await
        });
        url
    }

    fn respond(&self, headers: HeaderMap, body: &[u8]) -> http::Response<Body> {
        let request: Json = serde_json::from_slice(body).unwrap();
        let is_known = headers.get("x-api-key").is_some_and(|key| key == KEY)
            || headers.contains_key("x-amz-date");
        let at = self.seen.lock().unwrap().len();
        self.seen
            .lock()
            .unwrap()
            .push((headers.clone(), request.clone()));
        let act = match broken_rule(&headers, &request) {
            _ if !is_known => fails(401, "authentication_error"),
            Some(rule) => {
                self.refusals.lock().unwrap().push(rule.into());
                fails(400, "invalid_request_error")
            }
            None => self
                .script
                .lock()
                .unwrap()
                .as_mut()
                .map_or_else(|| says("No script."), |script| script(&request, at)),
        };
        let mut response = http::Response::builder().header("request-id", format!("req_{at}"));
        if let Act::Status(status, _, headers) = &act {
            response = headers
                .iter()
                .fold(response.status(*status), |response, (name, value)| {
                    response.header(*name, *value)
                });
        }
        // Short pieces split characters and lines, as a network may.
        let pieces = perform(act, &request, body.len()).flat_map(|text| {
            stream::iter(
                text.as_bytes()
                    .chunks(61)
                    .map(|piece| Ok(piece.to_vec()))
                    .collect::<Vec<_>>(),
            )
        });
        response.body(pieces.boxed()).unwrap()
    }
}

fn perform(act: Act, request: &Json, request_bytes: usize) -> BoxStream<'static, String> {
    match act {
        Act::Status(_, body, _) => stream::iter([body.to_string()]).boxed(),
        Act::Turn(blocks, stop_reason) => {
            let signature = signature(request, request["messages"].as_array().unwrap());
            let blocks = [
                vec![json!({"type": "thinking", "thinking": "", "signature": signature})],
                blocks,
            ]
            .concat();
            stream::iter(events(
                &blocks,
                stop_reason,
                &json!({"input_tokens": request_bytes / 4, "output_tokens": 50}),
            ))
            .boxed()
        }
        Act::Slow(pause, act) => {
            let wait = move |event| async move {
                tokio::time::sleep(pause).await;
                event
            };
            perform(*act, request, request_bytes).then(wait).boxed()
        }
        Act::Thinking(silence, act) => perform(*act, request, request_bytes)
            .enumerate()
            .then(move |(at, event)| async move {
                if at == 1 {
                    tokio::time::sleep(silence).await;
                }
                event
            })
            .boxed(),
        Act::Broken(act, events, ending) => {
            let ending = ending.map_or_else(
                || stream::pending().boxed(),
                |text| stream::iter([text.to_string()]).boxed(),
            );
            perform(*act, request, request_bytes)
                .take(events)
                .chain(ending)
                .boxed()
        }
    }
}

impl Transport for Model {
    fn send(
        &self,
        request: reqwest::Request,
    ) -> BoxFuture<'_, Result<reqwest::Response, NetError>> {
        let response = self.respond(
            request.headers().clone(),
            request.body().unwrap().as_bytes().unwrap(),
        );
        Box::pin(async { Ok(response.map(reqwest::Body::wrap_stream).into()) })
    }
}

pub fn of_type<'a>(message: &'a Json, kind: &'a str) -> impl Iterator<Item = &'a Json> {
    message["content"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(move |block| block["type"] == kind)
}

/// A thinking block is bound to the system prompt, the tools and every earlier message.
fn signature(request: &Json, earlier: &[Json]) -> String {
    let mut hasher = DefaultHasher::new();
    json!([request["system"], request["tools"], earlier])
        .to_string()
        .hash(&mut hasher);
    hasher.finish().to_string()
}

fn broken_rule(headers: &HeaderMap, request: &Json) -> Option<&'static str> {
    let (messages, choice, tools) = (
        request["messages"].as_array()?,
        &request["tool_choice"],
        request["tools"].as_array()?,
    );
    let is_name = |name: &str| {
        (1..=64).contains(&name.len())
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    };
    let is_plain = |schema: &Json| {
        schema["type"] == "object"
            && ["oneOf", "anyOf", "allOf"]
                .iter()
                .all(|key| schema.get(key).is_none())
    };
    let mut rules = vec![
        (!headers.contains_key("anthropic-version"), "no version"),
        (
            ["temperature", "top_p", "top_k", "thinking"]
                .iter()
                .any(|key| request.get(key).is_some()),
            "a setting that the model refuses",
        ),
        (
            request["max_tokens"].as_u64().unwrap_or(0) == 0,
            "no max_tokens",
        ),
        (
            choice["type"] == "any" || choice["type"] == "tool",
            "a forced tool_choice",
        ),
        (
            choice["type"] == "none" && choice.as_object()?.len() > 1,
            "tool_choice none with more",
        ),
        (
            !tools.iter().all(|tool| {
                tool["name"].as_str().is_some_and(is_name) && is_plain(&tool["input_schema"])
            }),
            "a bad tool",
        ),
        (
            messages.last().is_none_or(|last| last["role"] != "user"),
            "the last message is not the user's",
        ),
    ];
    let mut open = Vec::new();
    for (at, message) in messages.iter().enumerate() {
        let answered: Vec<_> = of_type(message, "tool_result")
            .map(|block| &block["tool_use_id"])
            .collect();
        let leading = message["content"]
            .as_array()
            .into_iter()
            .flatten()
            .take_while(|block| block["type"] == "tool_result")
            .count();
        let is_blank = |text: &Json| text.as_str().is_some_and(|text| text.trim().is_empty());
        rules.extend([
            (
                message["content"] == json!([])
                    || of_type(message, "text").any(|block| is_blank(&block["text"])),
                "empty content",
            ),
            (
                of_type(message, "tool_result")
                    .any(|block| is_blank(&block["content"]) || !block["content"].is_string()),
                "a bad result",
            ),
            (
                answered != open || leading != open.len(),
                "calls and results do not pair up",
            ),
            (
                of_type(message, "thinking")
                    .any(|block| block["signature"] != signature(request, &messages[..at])),
                "thinking of another conversation",
            ),
            (
                of_type(message, "tool_use").count() > 0
                    && of_type(message, "thinking").count() == 0,
                "thinking was dropped",
            ),
        ]);
        open = of_type(message, "tool_use")
            .map(|block| &block["id"])
            .collect();
    }
    rules
        .into_iter()
        .find(|(is_broken, _)| *is_broken)
        .map(|(_, rule)| rule)
}

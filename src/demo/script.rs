//! Stands in for Claude when the demo has no key. It knows a fixed call for each listed question, and understands nothing.

use futures::future::BoxFuture;
use jiff::tz::TimeZone;
use serde_json::{Value as Json, json};

use super::questions::Sample;
pub use super::questions::first_questions;
pub use super::stream::events;
use crate::net::{NetError, Transport};

#[derive(Debug)]
pub struct Script {
    pub zone: TimeZone,
}

impl Transport for Script {
    fn send(
        &self,
        request: reqwest::Request,
    ) -> BoxFuture<'_, Result<reqwest::Response, NetError>> {
        Box::pin(async move {
            let body = request
                .body()
                .and_then(|body| body.as_bytes())
                .unwrap_or_default();
            let body: Json = serde_json::from_slice(body)?;
            let messages = body["messages"].as_array().ok_or("no messages")?;
            let block = self.reply(messages)?;
            let stop_reason = if block["type"] == "tool_use" {
                "tool_use"
            } else {
                "end_turn"
            };
            let stream = events(&[block], stop_reason, &json!({})).concat();
            Ok(http::Response::new(stream).into())
        })
    }
}

impl Script {
    /// The reply's one content block: first the question's call, and once that has a result, the answer.
    fn reply(&self, messages: &[Json]) -> Result<Json, NetError> {
        let blocks = blocks_from_latest_message(messages);
        let question = latest_question(&blocks).unwrap_or_default();
        let Some(sample) = Sample::find(question) else {
            return Ok(text_block(&unknown_question()));
        };
        let Some(result) = latest_result(&blocks) else {
            let today = self.zone.to_datetime(jiff::Timestamp::now()).date();
            let input = sample.call_input(today)?;
            return Ok(
                json!({"type": "tool_use", "id": "demo", "name": sample.tool, "input": input}),
            );
        };
        match serde_json::from_str::<Json>(result) {
            Ok(result) => Ok(text_block(&sample.answer(&result))),
            // A result that is not JSON is an error's text.
            Err(_) => Ok(text_block(result)),
        }
    }
}

/// Every content block, with the latest message first. The blocks of one message keep their order.
fn blocks_from_latest_message(messages: &[Json]) -> Vec<&Json> {
    let mut blocks = Vec::new();
    for message in messages.iter().rev() {
        if let Some(content) = message["content"].as_array() {
            blocks.extend(content);
        }
    }
    blocks
}

/// The question follows the line that gives the time.
fn latest_question<'a>(blocks: &[&'a Json]) -> Option<&'a str> {
    let time_line = blocks.iter().position(|block| {
        let text = block["text"].as_str().unwrap_or_default();
        text.starts_with("(It is now")
    })?;
    let question: &'a Json = blocks.get(time_line + 1).copied()?;
    question["text"].as_str()
}

fn latest_result<'a>(blocks: &[&'a Json]) -> Option<&'a str> {
    let result: &'a Json = blocks
        .iter()
        .copied()
        .find(|block| block["type"] == "tool_result")?;
    result["content"].as_str()
}

fn unknown_question() -> String {
    let mut text =
        String::from("No model was called: without a key, the demo answers only these questions.");
    for question in first_questions() {
        text.push_str("\n- ");
        text.push_str(question);
    }
    text.push_str("\n\nTo ask anything, set ANTHROPIC_API_KEY.");
    text
}

fn text_block(text: &str) -> Json {
    json!({"type": "text", "text": text})
}

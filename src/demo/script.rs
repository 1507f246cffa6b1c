//! Stands in for Claude when the demo has no key. It knows a fixed call for each listed question, and understands nothing.

use futures::future::BoxFuture;
use serde_json::{Value as Json, json};

use super::questions::Sample;
pub use super::questions::{first_questions, follow_ups};
pub use super::stream::events;
use crate::net::{NetError, Transport};

#[derive(Debug)]
pub struct Script;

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
        let Some(sample) = Sample::find(&questions(messages)) else {
            return Ok(text_block(&unknown_question()));
        };
        let Some(result) = latest_result(&blocks) else {
            let input = sample.call_input()?;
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

/// The conversation's questions, oldest first. The current one follows the line that gives the time, and each earlier one
/// ends its message.
fn questions(messages: &[Json]) -> Vec<&str> {
    let mut questions = Vec::new();
    for message in messages.iter().filter(|message| message["role"] == "user") {
        let blocks = message["content"].as_array().into_iter().flatten();
        let texts = Vec::from_iter(blocks.filter_map(|block| block["text"].as_str()));
        if let Some(clock) = texts.iter().position(|text| text.starts_with("(It is now")) {
            questions.extend(texts.get(clock + 1));
            break;
        }
        questions.extend(texts.last());
    }
    questions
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
    text.push_str("\n\nAfter one about a week, ask “And the week before?”. To ask anything, set ANTHROPIC_API_KEY.");
    text
}

fn text_block(text: &str) -> Json {
    json!({"type": "text", "text": text})
}

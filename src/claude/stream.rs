//! Assembles a streamed reply. Blocks stay JSON, so that thinking and unknown kinds go back as they came.

use serde::Serialize;
use serde_json::Value as Json;
use tokio::time::Instant;

/// Far more than a turn's `max_tokens` can fill.
const MAX_BYTES: usize = 8 << 20;
/// A guess at how fast a model writes.
const TOKENS_A_SECOND: f64 = 100.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Tokens {
    /// Input that was not read from the cache, what was written to it included.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
}

impl Tokens {
    pub fn total(self) -> u64 {
        self.input_tokens + self.cached_tokens + self.output_tokens
    }

    pub fn plus(self, more: Self) -> Self {
        Self {
            input_tokens: self.input_tokens + more.input_tokens,
            cached_tokens: self.cached_tokens + more.cached_tokens,
            output_tokens: self.output_tokens + more.output_tokens,
        }
    }
}

/// One reply of the model.
#[derive(Debug)]
pub struct Turn {
    pub content: Vec<Json>,
    pub stop_reason: String,
    pub tokens: Tokens,
}

pub struct ToolCall<'a> {
    pub id: &'a str,
    pub name: &'a str,
    pub input: &'a Json,
}

impl Turn {
    fn blocks(&self, kind: &str) -> impl Iterator<Item = &Json> {
        self.content
            .iter()
            .filter(move |block| block["type"] == kind)
    }

    pub fn text(&self) -> String {
        let text: String = self
            .blocks("text")
            .filter_map(|block| block["text"].as_str())
            .collect();
        text.trim().to_string()
    }

    pub fn calls(&self) -> Vec<ToolCall<'_>> {
        let calls = self.blocks("tool_use").map(|block| ToolCall {
            id: block["id"].as_str().unwrap_or_default(),
            name: block["name"].as_str().unwrap_or_default(),
            input: &block["input"],
        });
        calls.collect()
    }
}

/// Why a stream gave no turn.
#[derive(Debug, PartialEq)]
pub enum Broken {
    /// An `error` event, with its whole body.
    Error(Json),
    Protocol(&'static str),
}

/// A reply, as far as it has been streamed.
#[derive(Default)]
pub struct Assembly {
    blocks: Vec<Block>,
    /// Token counts, under the API's names for them.
    usage: serde_json::Map<String, Json>,
    stop_reason: Option<String>,
    is_stopped: bool,
    bytes: usize,
    /// When the model started writing.
    started: Option<Instant>,
    max_output_tokens: u64,
}

/// One content block, as far as it has been streamed.
struct Block {
    /// Always an object. Setting a field of anything else would panic.
    content: Json,
    /// A tool call's input. It arrives as pieces of JSON text, which can be parsed only once all are there.
    input: String,
}

impl Assembly {
    pub fn of_at_most(max_output_tokens: u64) -> Self {
        Self {
            max_output_tokens,
            ..Self::default()
        }
    }

    /// Takes one event's data, and gives the answer text that it adds.
    pub fn take(&mut self, data: &str) -> Result<Option<String>, Broken> {
        self.bytes += data.len();
        if self.bytes > MAX_BYTES {
            return Err(Broken::Protocol("the stream is too long"));
        }
        let event: Json =
            serde_json::from_str(data).map_err(|_| Broken::Protocol("an event is not JSON"))?;
        let index = event["index"].as_u64().map(|index| index as usize);
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => {
                self.started = Some(Instant::now());
                self.note_usage(&event["message"]["usage"]);
            }
            "content_block_start" => self.start_block(index, &event["content_block"])?,
            "content_block_delta" => {
                let Some(block) = index.and_then(|index| self.blocks.get_mut(index)) else {
                    return Err(Broken::Protocol("a delta has no block"));
                };
                return Ok(block.extend(&event["delta"]));
            }
            "message_delta" => {
                self.note_usage(&event["usage"]);
                if let Some(reason) = event["delta"]["stop_reason"].as_str() {
                    self.stop_reason = Some(reason.to_string());
                }
            }
            "message_stop" => self.is_stopped = true,
            "error" => return Err(Broken::Error(event)),
            _ => {}
        }
        Ok(None)
    }

    fn start_block(&mut self, index: Option<usize>, content: &Json) -> Result<(), Broken> {
        if index != Some(self.blocks.len()) || !content.is_object() {
            return Err(Broken::Protocol("a block is out of order"));
        }
        self.blocks.push(Block {
            content: content.clone(),
            input: String::new(),
        });
        Ok(())
    }

    /// Usage is cumulative: later figures replace earlier ones.
    fn note_usage(&mut self, usage: &Json) {
        let Some(counts) = usage.as_object() else {
            return;
        };
        for (name, count) in counts {
            if count.is_u64() {
                self.usage.insert(name.clone(), count.clone());
            }
        }
    }

    pub fn is_stopped(&self) -> bool {
        self.is_stopped
    }

    pub fn is_started(&self) -> bool {
        self.started.is_some()
    }

    /// What has been billed so far.
    pub fn tokens(&self) -> Tokens {
        Tokens {
            input_tokens: self.reported("input_tokens")
                + self.reported("cache_creation_input_tokens"),
            cached_tokens: self.reported("cache_read_input_tokens"),
            output_tokens: self.reported("output_tokens").max(self.estimated_output()),
        }
    }

    /// One of the API's counts. It is capped, so that a wild figure cannot overflow a sum.
    fn reported(&self, name: &str) -> u64 {
        let count = self.usage.get(name).and_then(Json::as_u64).unwrap_or(0);
        count.min(u64::from(u32::MAX))
    }

    /// Output is reported with the stop reason, so a stream that broke never reported it. Thinking is hidden, so the
    /// estimate goes by how long the stream ran.
    fn estimated_output(&self) -> u64 {
        if self.stop_reason.is_some() {
            return 0;
        }
        let Some(started) = self.started else {
            return 0;
        };
        let written = started.elapsed().as_secs_f64() * TOKENS_A_SECOND;
        (written as u64).min(self.max_output_tokens)
    }

    /// Takes the blocks out as a turn. The token counts stay, so that they can still be charged.
    pub fn finish(&mut self) -> Result<Turn, Broken> {
        let stop_reason = match &self.stop_reason {
            Some(reason) if self.is_stopped => reason.clone(),
            _ => return Err(Broken::Protocol("the stream ended early")),
        };
        let mut content = Vec::new();
        for block in std::mem::take(&mut self.blocks) {
            content.push(block.finish(&stop_reason)?);
        }
        Ok(Turn {
            content,
            stop_reason,
            tokens: self.tokens(),
        })
    }
}

impl Block {
    /// Applies a delta, and gives the answer text that it adds.
    fn extend(&mut self, delta: &Json) -> Option<String> {
        let piece = |field: &str| delta[field].as_str().unwrap_or_default();
        match piece("type") {
            "text_delta" => {
                let text = piece("text");
                self.append("text", text);
                if !text.is_empty() {
                    return Some(text.to_string());
                }
            }
            "thinking_delta" => self.append("thinking", piece("thinking")),
            "input_json_delta" => self.input.push_str(piece("partial_json")),
            "signature_delta" => self.content["signature"] = Json::from(piece("signature")),
            "citations_delta" => self.cite(delta["citation"].clone()),
            _ => {}
        }
        None
    }

    fn append(&mut self, field: &str, more: &str) {
        match &mut self.content[field] {
            Json::String(text) => text.push_str(more),
            unset => *unset = Json::from(more),
        }
    }

    fn cite(&mut self, citation: Json) {
        match &mut self.content["citations"] {
            Json::Array(citations) => citations.push(citation),
            unset => *unset = Json::Array(vec![citation]),
        }
    }

    fn finish(mut self, stop_reason: &str) -> Result<Json, Broken> {
        match serde_json::from_str::<Json>(&self.input) {
            Ok(input) => self.content["input"] = input,
            // A call with no arguments sends no text; one that was cut off is never run.
            Err(_) if self.input.is_empty() || stop_reason != "tool_use" => {}
            Err(_) => return Err(Broken::Protocol("a tool's input is not JSON")),
        }
        Ok(self.content)
    }
}

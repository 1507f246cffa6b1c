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
        self.blocks("text")
            .filter_map(|block| block["text"].as_str())
            .collect::<String>()
            .trim()
            .into()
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

#[derive(Debug, PartialEq)]
pub enum Broken {
    /// An `error` event, with its whole body.
    Error(Json),
    Protocol(&'static str),
}

#[derive(Default)]
pub struct Assembly {
    /// Each block, and the JSON text of its input so far.
    blocks: Vec<(Json, String)>,
    usage: serde_json::Map<String, Json>,
    stop_reason: Option<String>,
    is_stopped: bool,
    bytes: usize,
    /// When the model started writing.
    started: Option<Instant>,
    max_output_tokens: u64,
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
            "content_block_start"
                if index == Some(self.blocks.len()) && event["content_block"].is_object() =>
            {
                self.blocks
                    .push((event["content_block"].clone(), String::new()));
            }
            "content_block_start" => return Err(Broken::Protocol("a block is out of order")),
            "content_block_delta" => return self.extend(index, &event["delta"]),
            "message_delta" => {
                self.note_usage(&event["usage"]);
                self.stop_reason = event["delta"]["stop_reason"]
                    .as_str()
                    .map(String::from)
                    .or(self.stop_reason.take());
            }
            "message_stop" => self.is_stopped = true,
            "error" => return Err(Broken::Error(event)),
            _ => {}
        }
        Ok(None)
    }

    fn extend(&mut self, index: Option<usize>, delta: &Json) -> Result<Option<String>, Broken> {
        let (block, input) = index
            .and_then(|index| self.blocks.get_mut(index))
            .ok_or(Broken::Protocol("a delta has no block"))?;
        let field = match delta["type"].as_str().unwrap_or_default() {
            "text_delta" => "text",
            "thinking_delta" => "thinking",
            "input_json_delta" => "partial_json",
            "signature_delta" => "signature",
            "citations_delta" => {
                let earlier = block["citations"].as_array().into_iter().flatten();
                block["citations"] = earlier.chain([&delta["citation"]]).cloned().collect();
                return Ok(None);
            }
            _ => return Ok(None),
        };
        let more = delta[field].as_str().unwrap_or_default();

        if field == "partial_json" {
            input.push_str(more);
        } else {
            match &mut block[field] {
                Json::String(text) if field != "signature" => text.push_str(more),
                other => *other = more.into(),
            }
        }
        Ok((field == "text" && !more.is_empty()).then(|| more.into()))
    }

    /// Usage is cumulative: later figures replace earlier ones.
    fn note_usage(&mut self, usage: &Json) {
        let counts = usage
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, count)| count.is_u64());
        self.usage
            .extend(counts.map(|(name, count)| (name.clone(), count.clone())));
    }

    pub fn is_stopped(&self) -> bool {
        self.is_stopped
    }

    /// What has been billed so far. A stream that broke never reported its output, and thinking is hidden, so
    /// that is estimated from how long it ran.
    pub fn tokens(&self) -> Tokens {
        let count = |name: &str| {
            self.usage
                .get(name)
                .and_then(Json::as_u64)
                .unwrap_or(0)
                .min(u32::MAX.into())
        };
        let seconds = self
            .started
            .filter(|_| self.stop_reason.is_none())
            .map_or(0.0, |start| start.elapsed().as_secs_f64());
        let unreported = ((seconds * TOKENS_A_SECOND) as u64).min(self.max_output_tokens);
        Tokens {
            input_tokens: count("input_tokens") + count("cache_creation_input_tokens"),
            cached_tokens: count("cache_read_input_tokens"),
            output_tokens: count("output_tokens").max(unreported),
        }
    }

    pub fn finish(&mut self) -> Result<Turn, Broken> {
        let stop_reason = self
            .stop_reason
            .clone()
            .filter(|_| self.is_stopped)
            .ok_or(Broken::Protocol("the stream ended early"))?;
        let mut content = Vec::new();
        for (mut block, input) in std::mem::take(&mut self.blocks) {
            match serde_json::from_str(&input) {
                Ok(input) => block["input"] = input,
                // A call with no arguments sends no text; one that was cut off is never run.
                Err(_) if input.is_empty() || stop_reason != "tool_use" => {}
                Err(_) => return Err(Broken::Protocol("a tool's input is not JSON")),
            }
            content.push(block);
        }
        Ok(Turn {
            content,
            stop_reason,
            tokens: self.tokens(),
        })
    }
}

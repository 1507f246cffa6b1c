//! What is sent to the model for one turn, and its form as a request's body.

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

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

impl Prompt<'_> {
    pub(super) fn to_body(
        &self,
        model: &str,
        max_tokens: u64,
        output_config: Option<&Json>,
    ) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(&Body {
            model,
            max_tokens,
            stream: true,
            output_config,
            cache_control: json!({"type": "ephemeral"}),
            tools: &self.prefix.tools,
            tool_choice: &self.tool_choice,
            system: &self.prefix.system,
            messages: self.messages,
        })
    }
}

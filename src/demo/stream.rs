//! Writes a reply as the Messages API would stream it, for whatever stands in for Claude.

use serde_json::{Value as Json, json};

use crate::hint::plain;

const CHARACTERS_A_DELTA: usize = 24;

/// A message's blocks as server-sent events.
pub fn events(blocks: &[Json], stop_reason: &str, usage: &Json) -> Vec<String> {
    let message = json!({"role": "assistant", "content": [], "usage": usage});
    let mut events = vec![json!({"type": "message_start", "message": message})];
    for (index, block) in blocks.iter().enumerate() {
        let mut start = block.clone();
        let deltas = take_deltas(&mut start);
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        for delta in deltas {
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events.push(
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}),
    );
    events.push(json!({"type": "message_stop"}));
    events.iter().map(event_text).collect()
}

/// Empties the fields of a block that are streamed, and gives the deltas that fill them again.
fn take_deltas(block: &mut Json) -> Vec<Json> {
    let mut deltas = Vec::new();
    if let Some(text) = replace_field(block, "text", json!("")) {
        for piece in pieces(&text) {
            deltas.push(json!({"type": "text_delta", "text": piece}));
        }
    }
    if let Some(thinking) = replace_field(block, "thinking", json!("")) {
        for piece in pieces(&thinking) {
            deltas.push(json!({"type": "thinking_delta", "thinking": piece}));
        }
    }
    if let Some(input) = replace_field(block, "input", json!({})) {
        for piece in pieces(&input) {
            deltas.push(json!({"type": "input_json_delta", "partial_json": piece}));
        }
    }
    if let Some(signature) = replace_field(block, "signature", json!("")) {
        deltas.push(json!({"type": "signature_delta", "signature": signature}));
    }
    deltas
}

/// Gives what the field held. A block without the field is left as it is.
fn replace_field(block: &mut Json, field: &str, empty: Json) -> Option<Json> {
    let value = block.get_mut(field)?;
    Some(std::mem::replace(value, empty))
}

fn pieces(whole: &Json) -> Vec<String> {
    let characters: Vec<char> = plain(whole).chars().collect();
    characters
        .chunks(CHARACTERS_A_DELTA)
        .map(String::from_iter)
        .collect()
}

fn event_text(event: &Json) -> String {
    let name = event["type"].as_str().unwrap_or_default();
    format!("event: {name}\ndata: {event}\n\n")
}

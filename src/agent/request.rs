//! A question as callers send it, checked before anything is spent, and the messages that it becomes.

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::catalog::Catalog;
use crate::error::{Code, Error};
use crate::hint;
use crate::wording::Language;

pub const MAX_BODY_BYTES: usize = 256 * 1024;
const MAX_QUESTION_CHARACTERS: usize = 8000;
const MAX_HISTORY_TURNS: usize = 10;
const MAX_HISTORY_BYTES: usize = 16_000;
/// Of one earlier question, its answer or its calls.
const MAX_REPLAYED_CHARACTERS: usize = 1500;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub question: String,
    pub history: Option<Vec<Exchange>>,
    pub tool_choice: Option<ToolChoice>,
    /// With it, each result is described in that language.
    pub language: Option<Language>,
}

/// An earlier question and its answer.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"{"question": "…", "answer": "…"}"#)]
pub struct Exchange {
    question: String,
    answer: String,
    calls: Option<Vec<Call>>,
}

/// Other keys are let be, so that a reply's `evidence` can be sent back as it is.
#[derive(Debug, Deserialize, Serialize)]
struct Call {
    tool: String,
    input: Json,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"{"type": "auto"}"#)]
pub struct ToolChoice {
    #[serde(rename = "type")]
    pub kind: Choice,
    pub name: Option<String>,
    #[serde(default)]
    pub disable_parallel_tool_use: bool,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Choice {
    #[default]
    Auto,
    Any,
    Tool,
    None,
}

/// An [`Exchange`] as the model is shown it, with each part shortened.
struct Replay {
    question: String,
    answer: String,
    /// A JSON list.
    calls: String,
}

/// Reads a JSON object from a request's body. `example` shows a right one.
pub fn read_body<T: DeserializeOwned>(body: &[u8], example: &str) -> Result<T, Error> {
    if body.len() > MAX_BODY_BYTES {
        return Err(too_large());
    }
    let refuse = |problem: String| {
        Code::BadRequest.with(format!(
            "{}. Send JSON such as {example}.",
            hint::shorten(&problem, 400)
        ))
    };
    // Windows tools save JSON with a byte order mark.
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    // Serde would also fill a struct from a list.
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(refuse("The body is not a JSON object in UTF-8".into()));
    }
    let mut json = serde_json::Deserializer::from_slice(body);
    let read = serde_path_to_error::deserialize(&mut json).map_err(|error| {
        if error.inner().is_data() {
            refuse(error.to_string())
        } else {
            refuse(format!("The JSON is broken: {}", error.inner()))
        }
    })?;
    json.end()
        .map_err(|error| refuse(format!("The JSON is broken: {error}")))?;
    Ok(read)
}

pub fn too_large() -> Error {
    Code::TooLarge.with(format!(
        "The body is over {} KB. Send less history.",
        MAX_BODY_BYTES / 1024
    ))
}

impl Request {
    #[cfg(feature = "cli")]
    pub fn new(question: &str) -> Self {
        Self {
            question: question.into(),
            history: None,
            tool_choice: None,
            language: None,
        }
    }

    /// The language that code writes in.
    pub fn language(&self) -> Language {
        self.language
            .unwrap_or_else(|| Language::of(&self.question))
    }

    pub fn from_json(body: &[u8]) -> Result<Self, Error> {
        read_body(body, r#"{"question": "How many orders today?"}"#)
    }

    pub fn check(&self, tools: &crate::tools::Tools) -> Result<(), Error> {
        if self.question.trim().is_empty() {
            return Err(Code::BadRequest.with("question is blank."));
        }
        if self.question.chars().nth(MAX_QUESTION_CHARACTERS).is_some() {
            return Err(Code::TooLarge.with(format!(
                "question is over {MAX_QUESTION_CHARACTERS} characters."
            )));
        }
        if let Some(choice) = &self.tool_choice
            && let Some(problem) = choice.problem(tools)
        {
            return Err(Code::BadRequest.with(format!("tool_choice: {problem}")));
        }
        Ok(())
    }

    /// Current models refuse a forced `tool_choice`, so it is put in words.
    pub fn demand(&self) -> Option<String> {
        let choice = self.tool_choice.as_ref()?;
        match choice.kind {
            Choice::Any => Some("You must call a tool before you answer.".into()),
            Choice::Tool => {
                let name = choice.name.as_ref()?;
                Some(format!("You must call the tool {name} before you answer."))
            }
            Choice::Auto | Choice::None => None,
        }
    }

    /// Earlier turns are plain text with no thinking, which survives midnight and a redeploy. The time goes here, not
    /// in the system prompt, so that the cached prefix never changes.
    pub fn messages(&self, catalog: &Catalog, now: Timestamp) -> Vec<Json> {
        let mut messages = Vec::new();
        // The texts of the next user message. It opens with the calls behind the answer before it.
        let mut texts = Vec::new();
        for earlier in self.recent_history() {
            texts.push(earlier.question);
            messages.push(user_message(std::mem::take(&mut texts)));
            messages.push(json!({"role": "assistant", "content": [text_block(earlier.answer)]}));
            if earlier.calls != "[]" {
                texts.push(format!(
                    "(That answer came from these calls: {})",
                    earlier.calls
                ));
            }
        }
        texts.push(format!("(It is now {}.)", catalog.clock(now)));
        texts.push(self.question.clone());
        if let Some(demand) = self.demand() {
            texts.push(demand);
        }
        messages.push(user_message(texts));
        messages
    }

    /// The latest exchanges that fit the limits, oldest first.
    fn recent_history(&self) -> Vec<Replay> {
        let history = self.history.as_deref().unwrap_or_default();
        let mut kept = Vec::new();
        let mut bytes = 0;
        for exchange in history.iter().rev() {
            if exchange.has_blank_part() {
                continue;
            }
            let replay = Replay::of(exchange);
            bytes += replay.bytes();
            if bytes > MAX_HISTORY_BYTES {
                break;
            }
            kept.push(replay);
            if kept.len() == MAX_HISTORY_TURNS {
                break;
            }
        }
        kept.reverse();
        kept
    }
}

impl ToolChoice {
    fn problem(&self, tools: &crate::tools::Tools) -> Option<String> {
        match (self.kind, &self.name) {
            (Choice::Tool, Some(name)) => tools.position(name).err(),
            (Choice::Tool, None) | (_, Some(_)) => {
                Some("name goes with type \"tool\", and only with that.".into())
            }
            (_, None) => None,
        }
    }
}

impl Exchange {
    /// The API refuses a blank text block.
    fn has_blank_part(&self) -> bool {
        self.question.trim().is_empty() || self.answer.trim().is_empty()
    }
}

impl Replay {
    fn of(exchange: &Exchange) -> Self {
        let shorten = |text: &str| hint::shorten(text.trim(), MAX_REPLAYED_CHARACTERS);
        let calls = json!(exchange.calls.as_deref().unwrap_or_default()).to_string();
        Self {
            question: shorten(&exchange.question),
            answer: shorten(&exchange.answer),
            calls: shorten(&calls),
        }
    }

    fn bytes(&self) -> usize {
        self.question.len() + self.answer.len() + self.calls.len()
    }
}

fn text_block(text: String) -> Json {
    json!({"type": "text", "text": text})
}

pub fn user_message(texts: impl IntoIterator<Item = String>) -> Json {
    json!({"role": "user", "content": Json::from_iter(texts.into_iter().map(text_block))})
}

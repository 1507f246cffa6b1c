//! A question as callers send it, checked before anything is spent, and the messages that it becomes.

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::catalog::Catalog;
use crate::error::{Code, Error};
use crate::hint;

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
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"{"question": "…", "answer": "…"}"#)]
pub struct Exchange {
    question: String,
    answer: String,
    calls: Option<Vec<Call>>,
}

/// Other keys are let be, so that a reply's `evidence` can be sent back as it is.
#[derive(Debug, Deserialize, Serialize)]
pub struct Call {
    pub tool: String,
    pub input: Json,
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
        match error.inner().is_data() {
            true => refuse(error.to_string()),
            false => refuse(format!("The JSON is broken: {}", error.inner())),
        }
    })?;
    json.end()
        .map(|()| read)
        .map_err(|error| refuse(format!("The JSON is broken: {error}")))
}

pub fn too_large() -> Error {
    Code::TooLarge.with(format!(
        "The body is over {} KB. Send less history.",
        MAX_BODY_BYTES / 1024
    ))
}

impl Request {
    pub fn new(question: &str) -> Self {
        Self {
            question: question.into(),
            history: None,
            tool_choice: None,
        }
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
        let problem = match self
            .tool_choice
            .as_ref()
            .map(|choice| (choice.kind, &choice.name))
        {
            Some((Choice::Tool, Some(name))) => tools.position(name).err(),
            Some((Choice::Tool, None) | (_, Some(_))) => {
                Some("name goes with type \"tool\", and only with that.".into())
            }
            _ => None,
        };
        problem.map_or(Ok(()), |problem| {
            Err(Code::BadRequest.with(format!("tool_choice: {problem}")))
        })
    }

    /// Current models refuse a forced `tool_choice`, so it is put in words.
    pub fn demand(&self) -> Option<String> {
        match self
            .tool_choice
            .as_ref()
            .map(|choice| (choice.kind, &choice.name))?
        {
            (Choice::Any, _) => Some("You must call a tool before you answer.".into()),
            (Choice::Tool, name) => Some(format!(
                "You must call the tool {} before you answer.",
                name.as_ref()?
            )),
            (Choice::Auto | Choice::None, _) => None,
        }
    }

    /// Earlier turns are plain text with no thinking, which survives midnight and a redeploy. The time goes here, not
    /// in the system prompt, so that the cached prefix never changes.
    pub fn messages(&self, catalog: &Catalog, now: Timestamp) -> Vec<Json> {
        let (mut messages, mut opening) = (Vec::new(), Vec::new());
        for [question, answer, calls] in self.recent_history() {
            messages.push(user_message(opening.drain(..).chain([question])));
            messages.push(json!({"role": "assistant", "content": [text_block(answer)]}));
            opening.extend(
                (calls != "[]").then(|| format!("(That answer came from these calls: {calls})")),
            );
        }
        let clock = catalog
            .zone
            .to_datetime(now)
            .strftime("%A %Y-%m-%d %H:%M")
            .to_string();
        opening.extend([
            format!("(It is now {clock} in {}.)", catalog.zone_name()),
            self.question.clone(),
        ]);
        messages.push(user_message(opening.into_iter().chain(self.demand())));
        messages
    }

    fn recent_history(&self) -> Vec<[String; 3]> {
        let mut room = MAX_HISTORY_BYTES;
        let newest_first = self
            .history
            .iter()
            .flatten()
            .rev()
            .filter(|turn| !turn.question.trim().is_empty() && !turn.answer.trim().is_empty());
        let texts = newest_first.take(MAX_HISTORY_TURNS).map(|turn| {
            let calls = json!(turn.calls.as_deref().unwrap_or_default()).to_string();
            [&turn.question, &turn.answer, &calls]
                .map(|text| hint::shorten(text.trim(), MAX_REPLAYED_CHARACTERS))
        });
        let fits = |texts: &[String; 3]| {
            room.checked_sub(texts.iter().map(String::len).sum())
                .map(|left| room = left)
                .is_some()
        };
        let mut kept: Vec<_> = texts.take_while(fits).collect();
        kept.reverse();
        kept
    }
}

fn text_block(text: String) -> Json {
    json!({"type": "text", "text": text})
}

pub fn user_message(texts: impl IntoIterator<Item = String>) -> Json {
    json!({"role": "user", "content": Json::from_iter(texts.into_iter().map(text_block))})
}

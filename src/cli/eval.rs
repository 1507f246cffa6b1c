//! `dynask eval`: the owner's questions against the real model.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::terminal::{harmless, print};
use crate::agent::{Call, Reply, Request, Status, mentions};
use crate::app::{App, Caller};
use crate::execute::Claims;
use crate::value::Number;

#[derive(clap::Args)]
pub struct Options {
    /// A TOML file of questions, like examples/eval.toml
    file: PathBuf,
    /// The share of answers that must be right
    #[arg(long, default_value_t = 0.9)]
    threshold: f64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    questions: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    question: String,
    /// Numbers that the answer must give.
    #[serde(default)]
    figures: Vec<toml::Value>,
    /// A call, every number of whose result the answer must give.
    call: Option<Call>,
    /// Words that the answer must hold.
    #[serde(default)]
    words: Vec<String>,
}

pub async fn run(app: &App, claims: Claims, options: Options) -> Result<ExitCode> {
    ensure!(
        !app.is_scripted && app.settings.has_model(),
        "eval scores a real model. Set ANTHROPIC_API_KEY."
    );
    ensure!(
        (0.0..=1.0).contains(&options.threshold),
        "--threshold is a share from 0 to 1, such as 0.9."
    );
    let name = options.file.display();
    let file: File =
        toml::from_str(&std::fs::read_to_string(&options.file).with_context(|| name.to_string())?)
            .with_context(|| name.to_string())?;
    ensure!(!file.questions.is_empty(), "{name} has no [[questions]].");
    // Every reference is worked out first, so that a slip in the file costs no tokens.
    let mut expected = Vec::new();
    for case in &file.questions {
        expected.push(
            right_figures(app, case, &claims)
                .await
                .with_context(|| format!("{name}, \"{}\"", case.question))?,
        );
    }
    let (mut right, mut tokens) = (0, 0);
    print("        rounds  tokens  seconds  question\n");
    for (case, figures) in file.questions.iter().zip(expected) {
        let started = Instant::now();
        let reply = app
            .ask(
                &Request::new(&case.question),
                &Caller::new(claims.clone()),
                &|_| (),
            )
            .await;
        let usage = reply.as_ref().map(|reply| reply.usage).unwrap_or_default();
        let fault = reply.map_or_else(
            |error| Some(error.message),
            |reply| fault(&reply, case, &figures),
        );
        (right, tokens) = (
            right + usize::from(fault.is_none()),
            tokens + usage.tokens.total(),
        );
        let (verdict, why) = fault.map_or(("right", String::new()), |why| {
            ("WRONG", format!("        {why}\n"))
        });
        let (rounds, used, seconds) = (
            usage.model_calls,
            usage.tokens.total(),
            started.elapsed().as_secs_f64(),
        );
        print(&harmless(&format!(
            "{verdict}   {rounds:6}  {used:6}  {seconds:7.1}  {}\n{why}",
            case.question
        )));
    }
    print(&format!(
        "{right} of {} right with {}, in {tokens} tokens\n",
        file.questions.len(),
        app.agent.claude.model
    ));
    Ok(
        if right as f64 / file.questions.len() as f64 >= options.threshold {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        },
    )
}

async fn right_figures(app: &App, case: &Case, claims: &Claims) -> Result<Vec<Number>> {
    let mut texts: Vec<String> = case
        .figures
        .iter()
        .map(|figure| {
            figure
                .as_str()
                .map_or_else(|| figure.to_string(), String::from)
        })
        .collect();
    if let Some(call) = &case.call {
        let evidence = app
            .call_tool(&call.tool, &call.input, &Caller::new(claims.clone()))
            .await?;
        let result = evidence
            .result
            .as_ref()
            .filter(|_| evidence.shortfall().is_none())
            .with_context(|| evidence.content())?;
        for row in result["rows"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|row| row.as_array())
        {
            let numbers = row
                .iter()
                .enumerate()
                .filter(|(at, cell)| result["types"][at] == "number" && !cell.is_null());
            texts.extend(numbers.map(|(_, cell)| cell.to_string().replace('"', "")));
        }
    }
    ensure!(
        !texts.is_empty() || !case.words.is_empty(),
        "nothing would be checked: give figures, words, or a call that returns numbers"
    );
    texts
        .iter()
        .map(|text| {
            Number::parse(text.as_bytes())
                .with_context(|| format!("`{text}` is no plain number, such as 1234.5"))
        })
        .collect()
}

fn fault(reply: &Reply, case: &Case, figures: &[Number]) -> Option<String> {
    let figures = figures
        .iter()
        .filter(|figure| !mentions(&reply.answer, figure))
        .map(Number::to_string);
    let words = case
        .words
        .iter()
        .filter(|word| !reply.answer.to_lowercase().contains(&word.to_lowercase()))
        .cloned();
    let lacking: Vec<_> = figures.chain(words).collect();
    match &reply.notice {
        _ if reply.status == Status::Complete && lacking.is_empty() => None,
        Some(notice) => Some(notice.clone()),
        None => Some(format!(
            "lacks {}: {}",
            lacking.join(", "),
            reply.answer.replace('\n', " ")
        )),
    }
}

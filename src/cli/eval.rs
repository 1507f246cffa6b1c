//! `dynask eval`: the owner's questions against the real model.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::terminal::{harmless, print};
use crate::agent::{Reply, Request, mentions};
use crate::app::App;
use crate::caller::Caller;
use crate::coverage::Status;
use crate::execute::Table;
use crate::query::Claims;
use crate::tools::DirectCall;
use crate::value::{Measure, Number, Value};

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
    call: Option<DirectCall>,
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
    let mut right = 0;
    let mut all_tokens = 0;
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
        let seconds = started.elapsed().as_secs_f64();
        let usage = reply.as_ref().map(|reply| reply.usage).unwrap_or_default();
        let fault = reply.map_or_else(
            |error| Some(error.message),
            |reply| fault(&reply, case, &figures),
        );

        let tokens = usage.tokens.total();
        all_tokens += tokens;
        right += usize::from(fault.is_none());
        let verdict = if fault.is_none() { "right" } else { "WRONG" };
        let rounds = usage.model_calls;
        print(&harmless(&format!(
            "{verdict}   {rounds:6}  {tokens:6}  {seconds:7.1}  {}\n",
            case.question
        )));
        if let Some(why) = fault {
            print(&harmless(&format!("        {why}\n")));
        }
    }
    let asked = file.questions.len();
    print(&format!(
        "{right} of {asked} right with {}, in {all_tokens} tokens\n",
        app.agent.claude.model
    ));
    let passes = right as f64 / asked as f64 >= options.threshold;
    Ok(if passes {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

/// A number that an answer must give.
struct Expected {
    number: Number,
    measure: Option<Measure>,
}

async fn right_figures(app: &App, case: &Case, claims: &Claims) -> Result<Vec<Expected>> {
    let mut expected = Vec::new();
    for figure in &case.figures {
        let text = figure
            .as_str()
            .map_or_else(|| figure.to_string(), String::from);
        let number = Number::parse(text.as_bytes())
            .with_context(|| format!("`{text}` is no plain number, such as 1234.5"))?;
        expected.push(Expected {
            number,
            measure: None,
        });
    }
    if let Some(call) = &case.call {
        let evidence = app.call_tool(call, &Caller::new(claims.clone())).await?;
        ensure!(
            evidence.has_result() && evidence.shortfall().is_none(),
            evidence.content()
        );
        expected.extend(evidence.table().map(numbers_of).unwrap_or_default());
    }
    ensure!(
        !expected.is_empty() || !case.words.is_empty(),
        "nothing would be checked: give figures, words, or a call that returns numbers"
    );
    Ok(expected)
}

fn numbers_of(table: &Table) -> Vec<Expected> {
    let cells = table
        .rows
        .iter()
        .flat_map(|row| row.iter().zip(&table.columns));
    let numbers = cells.filter_map(|(value, column)| match value {
        Value::Number(number) => Some(Expected {
            number: number.clone(),
            measure: column.measure,
        }),
        _ => None,
    });
    numbers.collect()
}

/// What is wrong with a reply, if anything.
fn fault(reply: &Reply, case: &Case, expected: &[Expected]) -> Option<String> {
    if reply.status != Status::Complete {
        return reply.notice.clone();
    }
    let mut lacking = Vec::new();
    for Expected { number, measure } in expected {
        if !mentions(&reply.answer, number, *measure) {
            lacking.push(number.to_string());
        }
    }
    let answer = reply.answer.to_lowercase();
    lacking.extend(
        case.words
            .iter()
            .filter(|word| !answer.contains(&word.to_lowercase()))
            .cloned(),
    );
    (!lacking.is_empty()).then(|| {
        format!(
            "lacks {}: {}",
            lacking.join(", "),
            reply.answer.replace('\n', " ")
        )
    })
}

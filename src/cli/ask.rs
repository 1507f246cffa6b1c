//! `dynask ask`: progress and the answer as it is written on a terminal, and the answer alone in a pipe.

use std::io::IsTerminal;
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};

use super::exit_code;
use super::terminal::{self, harmless, print};
use crate::agent::{Event, Reply, Request};
use crate::app::App;
use crate::budget::lock;
use crate::caller::Caller;
use crate::claude::Text;
use crate::query::Claims;

#[derive(clap::Args)]
pub struct Options {
    /// The question, in any language
    #[arg(required = true)]
    question: Vec<String>,
    /// Print the whole reply as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(app: &App, claims: Claims, options: Options) -> Result<ExitCode> {
    let is_watched = std::io::stdout().is_terminal() && !options.json;
    // The text is written inside the spinner, which can take it back if a retry or a refusal withdraws it.
    let spinner = if is_watched {
        ProgressBar::new_spinner()
    } else {
        ProgressBar::hidden()
    };
    spinner.set_style(ProgressStyle::with_template("{msg}{spinner}")?);
    if is_watched {
        spinner.enable_steady_tick(Duration::from_millis(100));
    }
    let written = Mutex::new(String::new());
    let show = |event: Event| {
        let mut written = lock(&written);
        match event {
            Event::ToolCall { tool, input, .. } => {
                spinner.println(harmless(&format!("→ {tool} {input}")))
            }
            Event::ToolResult { .. } => {}
            Event::Text(Text::More(text)) => written.push_str(&harmless(&text)),
            Event::Text(Text::Withdrawn) => written.clear(),
        }
        spinner.set_message(written.clone());
    };
    let mut request = Request::new(&options.question.join(" "));
    // Only a terminal shows the results, and so needs them described.
    request.language = is_watched.then(|| request.language());
    let outcome = app.ask(&request, &Caller::new(claims), &show).await;
    spinner.finish_and_clear();
    if options.json {
        terminal::print_json(
            &outcome
                .as_ref()
                .map_or_else(|error| error.body(), |reply| serde_json::json!(reply)),
        );
    }
    let reply = outcome?;
    if !options.json {
        print(&(harmless(&reply.answer) + "\n"));
    }
    if is_watched {
        print(&workings(&reply));
    }
    Ok(exit_code(reply.status))
}

/// Each result's table, and then the status and the cost.
fn workings(reply: &Reply) -> String {
    let mut text = String::new();
    for call in &reply.evidence {
        if let Some((table, description)) = call.table().zip(call.description.as_deref()) {
            text += &format!("\n{}\n", terminal::table(table, description));
        }
    }
    let usage = &reply.usage;
    text += &format!("\n{:?}", reply.status).to_lowercase();
    if usage.model_calls > 0 {
        text += &format!(
            ", {} model calls, {} tokens",
            usage.model_calls,
            usage.tokens.total()
        );
    }
    if let Some(units) = usage.read_units {
        text += &format!(", {units} read units");
    }
    text + "\n"
}

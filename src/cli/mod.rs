//! The command line: one file for each command.

mod ask;
mod audit;
mod check;
mod deploy;
mod eval;
mod init;
mod outgrown;
mod sample;
mod seed;
mod serve;
mod sync;
mod terminal;
mod tool;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Error, Result};
use clap::{Parser, Subcommand};
use rmcp::ServiceExt;

use crate::app::App;
use crate::caller::Caller;
use crate::coverage::Status;
use crate::demo;
use crate::log::Log;
use crate::query::Claims;
use crate::settings::Settings;
use crate::tools::Tool;

/// Ask DynamoDB a question in plain language.
#[derive(Parser)]
#[command(name = "dynask", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Use the sample shop, in an embedded DynamoDB
    #[arg(long, global = true)]
    demo: bool,
    /// The config to use [default: DYNASK_CONFIG, else ./dynask.toml]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Act as a caller who has this claim
    #[arg(long = "claim", global = true, value_name = "NAME=VALUE", value_parser = parse_claim)]
    claims: Vec<(String, String)>,
}

#[derive(Subcommand)]
enum Command {
    /// Answer a question. Exits with 0 if complete, 3 if partial or unverified, 4 if refused, 1 if it failed
    Ask(ask::Options),
    /// Run one tool call, with no model
    Tool(tool::Options),
    /// Serve the page and the HTTP routes on loopback
    Serve(serve::Options),
    /// Serve the tools over MCP on standard input and output
    Mcp,
    /// Print a config for existing tables. It only reads
    Init(init::Options),
    /// Hold the config against the live tables, try the model, and print the command that deploys it
    Check {
        /// Check only the config's own text, with no call to AWS or Claude
        #[arg(long)]
        offline: bool,
    },
    /// Bring the tables' copies in Athena up to date
    Sync,
    /// Fill the sample tables that the stack made
    Seed,
    /// Ask a file's questions of the real model, and score the answers
    Eval(eval::Options),
}

/// 1 is for a failure, and 2 for a wrong command line.
fn exit_code(status: Status) -> ExitCode {
    ExitCode::from(match status {
        Status::Complete => 0,
        Status::Partial | Status::Unverified => 3,
        Status::Refused => 4,
    })
}

fn parse_claim(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or("write it like custom:store_id=S1")
}

pub async fn run(by_hand: Vec<Box<dyn Tool>>) -> ExitCode {
    Box::pin(dispatch(Arguments::parse(), by_hand))
        .await
        .unwrap_or_else(|error| {
            eprintln!("dynask: {}", terminal::harmless(&format!("{error:#}")));
            ExitCode::FAILURE
        })
}

async fn dispatch(arguments: Arguments, by_hand: Vec<Box<dyn Tool>>) -> Result<ExitCode> {
    let mut settings = Settings::from_environment().map_err(Error::msg)?;
    settings.config = arguments.config.or(settings.config.take());
    settings.demo |= arguments.demo;
    let claims = Claims::from_iter(arguments.claims);
    let start = async |log| {
        crate::start::app(settings.clone(), by_hand, log)
            .await
            .map_err(Error::msg)
    };
    match arguments.command {
        Command::Ask(options) => ask::run(&start(Log::Details).await?, claims, options).await,
        Command::Tool(options) => tool::run(&start(Log::Details).await?, claims, options).await,
        Command::Serve(options) => serve::run(start(Log::Stderr).await?, claims, options).await,
        Command::Mcp => mcp(start(Log::Stderr).await?, claims).await,
        Command::Init(options) => init::run(start_tables(&settings).await?, options).await,
        Command::Check { offline: true } => check::run_offline(&settings),
        Command::Check { offline: false } => check::run(&start(Log::Details).await?).await,
        Command::Sync => sync::run(&settings).await,
        Command::Seed => seed::run(start_tables(&settings).await?, &settings).await,
        Command::Eval(options) => eval::run(&start(Log::Details).await?, claims, options).await,
    }
}

/// A client for the commands that need no config.
async fn start_tables(settings: &Settings) -> Result<aws_sdk_dynamodb::Client> {
    let services = if settings.demo {
        demo::services(settings).await
    } else {
        crate::app::Services::from_environment().await
    };
    let tables = services.map_err(Error::msg)?.tables;
    anyhow::ensure!(
        tables.region().is_some(),
        "No AWS region is set. Set AWS_REGION, or AWS_PROFILE."
    );
    Ok(aws_sdk_dynamodb::Client::new(&tables))
}

async fn mcp(app: App, claims: Claims) -> Result<ExitCode> {
    app.access(&Caller::new(claims.clone()))?;
    let server = crate::mcp::Server {
        app: Arc::new(app),
        caller: Box::new(move || Caller::new(claims.clone())),
    };
    server
        .serve(rmcp::transport::stdio())
        .await?
        .waiting()
        .await?;
    Ok(ExitCode::SUCCESS)
}

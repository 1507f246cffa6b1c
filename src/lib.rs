//! Ask DynamoDB a question in plain language. Claude chooses what to ask; dynask reads and computes.
//!
//! The modules stand in the order that a question travels, and each imports only from those below it. The one
//! exception is that `app` starts `cli`'s demo. From `plan` down, there is no async code and no AWS type, but for
//! the waiting that `budget` does.

// Ways in.
#[cfg(feature = "cli")]
pub mod cli;
pub mod lambda;

pub mod http;

pub mod mcp;

#[cfg(feature = "cli")]
pub mod demo;

// One question.
pub mod app;

pub mod log;

pub mod agent;

pub mod claude;

pub mod settings;

// One call.
pub mod tools;

pub mod execute;

pub mod dynamo;

pub mod net;

pub mod plan;

pub mod expr;

pub mod catalog;

// Leaves.
pub mod budget;
pub mod error;
mod hint;
pub mod value;

use std::process::ExitCode;

/// Writes `main`. Each name is a module beside the calling file, whose `TOOL` is offered to Claude.
#[macro_export]
macro_rules! main {
    ($($tool:ident),* $(,)?) => {
        $(mod $tool;)*

        fn main() -> std::process::ExitCode {
            $crate::run(vec![$(Box::new($tool::TOOL)),*])
        }
    };
}

/// Serves Lambda if that is where the process runs, and is the command line otherwise.
pub fn run(by_hand: Vec<Box<dyn tools::Tool>>) -> ExitCode {
    // One question is one task, and handing it between threads only costs CPU.
    let mut runtime = match settings::runs_concurrently() {
        true => tokio::runtime::Builder::new_multi_thread(),
        false => tokio::runtime::Builder::new_current_thread(),
    };
    let outcome = runtime.enable_all().build().map_err(Into::into).and_then(|runtime| {
        #[cfg(feature = "cli")]
        if !settings::runs_in_lambda() {
            let code = runtime.block_on(cli::run(by_hand));
            // A read of standard input would hold up an orderly shutdown.
            runtime.shutdown_background();
            return Ok(code);
        }
        if !settings::runs_in_lambda() {
            return Err("This build runs only in Lambda. For the command line, build with the default features.".into());
        }
        runtime.block_on(lambda::serve(by_hand)).map(|()| ExitCode::SUCCESS)
    });
    outcome.unwrap_or_else(|error: lambda_runtime::Error| {
        eprintln!("dynask: {error}");
        ExitCode::FAILURE
    })
}

//! Ask DynamoDB a question in plain language. Claude chooses what to ask; dynask reads and computes.
//!
//! dynask is a program. This library's public part is only what it takes to add a tool by hand: implement
//! [`tools::Tool`], and name its module in [`main!`]. `docs/architecture.md` describes the rest.

#![warn(missing_docs)]

// Each module imports only from those in the blocks below its own, and a test holds that.

// Ways in.
#[cfg(feature = "cli")]
pub(crate) mod cli;
pub(crate) mod lambda;

pub(crate) mod http;
pub(crate) mod start;

#[cfg(feature = "cli")]
pub(crate) mod demo;
pub(crate) mod mcp;

// One question.
pub(crate) mod app;

pub(crate) mod log;

pub(crate) mod agent;
pub(crate) mod caller;

pub(crate) mod claude;

pub(crate) mod settings;

// One call.
pub mod tools;

pub(crate) mod wording;

// Above the source, and the source that joins the live table and its copy. Neither knows the other.
pub mod execute;
pub(crate) mod sources;
pub(crate) mod sync;

pub(crate) mod copy;

pub(crate) mod live;

pub mod dynamo;

pub(crate) mod plan;

// The boundary. From here down there is no AWS type, but in `net`.
pub(crate) mod source;

pub(crate) mod partial;

pub(crate) mod failure;
pub(crate) mod query;

pub(crate) mod bind;
pub(crate) mod coverage;

pub(crate) mod expr;

pub(crate) mod catalog;

pub(crate) mod input;

// What all the rest stands on.
pub(crate) mod value;

pub mod budget;
pub(crate) mod error;
pub(crate) mod hint;
pub mod net;

use std::process::ExitCode;

/// What `cargo bench` needs to set its stage. It is no part of the API.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod bench_support {
    pub use crate::app::Services;
    pub use crate::demo::script::events;
    pub use crate::demo::{Emulator, table_schema, typed};
    pub use crate::net::Net;
    pub use crate::settings::{SAMPLE_CONFIG, runs_in_lambda};
    pub use crate::value::Number;
}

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
    try_run(by_hand).unwrap_or_else(|error| {
        eprintln!("dynask: {error}");
        ExitCode::FAILURE
    })
}

fn try_run(by_hand: Vec<Box<dyn tools::Tool>>) -> Result<ExitCode, lambda_runtime::Error> {
    // One question is one task, and handing it between threads only costs CPU.
    let mut builder = if settings::runs_concurrently() {
        tokio::runtime::Builder::new_multi_thread()
    } else {
        tokio::runtime::Builder::new_current_thread()
    };
    let runtime = builder.enable_all().build()?;
    if settings::runs_in_lambda() {
        runtime.block_on(lambda::serve(by_hand))?;
        return Ok(ExitCode::SUCCESS);
    }
    #[cfg(feature = "cli")]
    {
        let code = runtime.block_on(cli::run(by_hand));
        // A read of standard input would hold up an orderly shutdown.
        runtime.shutdown_background();
        Ok(code)
    }
    #[cfg(not(feature = "cli"))]
    Err(
        "This build runs only in Lambda. For the command line, build with the default features."
            .into(),
    )
}

//! `dynask tool`: one call with no model, or its plan.

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use serde_json::Value as Json;

use super::exit_code;
use super::terminal::{harmless, print, print_json};
use crate::app::App;
use crate::caller::Caller;
use crate::error::Error;
use crate::live::Prepared;
use crate::query::Claims;
use crate::tools::{DirectCall, RowLimits};

#[derive(clap::Args)]
pub struct Options {
    /// The tool, such as aggregate_orders
    name: String,
    /// Its input, as JSON
    #[arg(default_value = "{}")]
    input: String,
    /// Print the plan, and read nothing
    #[arg(long)]
    explain: bool,
}

pub async fn run(app: &App, claims: Claims, options: Options) -> Result<ExitCode> {
    let input: Json = serde_json::from_str(&options.input)
        .context(r#"The input must be JSON, such as '{"date": "2026-12-01"}'"#)?;
    let call = DirectCall::new(&options.name, &input);
    let caller = Caller::new(claims);
    if options.explain {
        print(&harmless(&explain(app, &call, &caller).await?));
        return Ok(ExitCode::SUCCESS);
    }
    let evidence = app.call_tool(&call, &caller).await?;
    let Some(result) = evidence.result() else {
        bail!(evidence.content())
    };
    print_json(&result);
    Ok(exit_code(evidence.status()))
}

async fn explain(app: &App, call: &DirectCall, caller: &Caller) -> Result<String, Error> {
    let session = app.session_without_model("tool", caller)?;
    let query = app
        .agent
        .tools
        .query(call, &session.access, RowLimits::RESULT)?;
    let mut plans = Vec::new();
    for part in query.with_all_inner() {
        let plan = match (session.source().explain(part).await, Prepared::new(part)) {
            (Some(through_copy), _) => through_copy,
            (_, Err(_)) if !part.inner.is_empty() => {
                format!(
                    "{} is read by what its subqueries give, if that bounds it.\n",
                    part.dataset().name
                )
            }
            (_, prepared) => prepared?.to_string(),
        };
        plans.push(plan);
    }
    Ok(plans.join("\n"))
}

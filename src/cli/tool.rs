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
use crate::query::{Claims, Query};
use crate::tools::RowLimits;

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
    let caller = Caller::new(claims);
    if options.explain {
        print(&harmless(&explain(app, &options.name, &input, &caller)?));
        return Ok(ExitCode::SUCCESS);
    }
    let evidence = app.call_tool(&options.name, &input, &caller).await?;
    let Some(result) = evidence.result() else {
        bail!(evidence.content())
    };
    print_json(&result);
    Ok(exit_code(evidence.status()))
}

fn explain(app: &App, name: &str, input: &Json, caller: &Caller) -> Result<String, Error> {
    let access = app.access(caller)?;
    let query = app
        .agent
        .tools
        .query(name, input, &access, RowLimits::RESULT)?;
    let plan_of = |part: &Query| match Prepared::new(part) {
        Err(_) if !part.inner.is_empty() => Ok(format!(
            "{} is read by what its subqueries give, if that bounds it.\n",
            part.dataset().name
        )),
        prepared => prepared.map(|prepared| prepared.to_string()),
    };
    let plans: Result<Vec<String>, _> = query.with_all_inner().into_iter().map(plan_of).collect();
    Ok(plans?.join("\n"))
}

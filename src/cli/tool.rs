//! `dynask tool`: one call with no model, or its plan.

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use serde_json::Value as Json;

use super::EXIT_PARTIAL;
use super::terminal::{harmless, print, print_json};
use crate::app::{App, Caller, failure_as_error};
use crate::execute::{Claims, Failure};

const READS_SHOWN: usize = 8;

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
    let Some(result) = &evidence.result else {
        bail!(evidence.content())
    };
    print_json(result);
    Ok(if evidence.shortfall().is_some() {
        EXIT_PARTIAL.into()
    } else {
        ExitCode::SUCCESS
    })
}

fn explain(app: &App, name: &str, input: &Json, caller: &Caller) -> Result<String> {
    let session = app.session(caller)?;
    let tool = app
        .agent
        .tools
        .dataset_tool(name)
        .map_err(failure_as_error)?;
    let query = tool
        .check(input, &session, false)
        .map_err(|problem| failure_as_error(Failure::Input(problem)))?;
    let prepared = query
        .prepare(&app.catalog, &session.scopes, session.now)
        .map_err(failure_as_error)?;
    let (plan, paths) = (&prepared.plan, prepared.layout.paths());
    let attributes: Vec<_> = paths.iter().map(|path| path.join(".")).collect();
    let mut lines = vec![
        format!("table       {}", query.dataset.table),
        format!("index       {}", plan.title()),
        format!(
            "attributes  {}",
            if paths.is_empty() {
                "none: a count".into()
            } else {
                attributes.join(", ")
            }
        ),
    ];
    lines.extend(
        plan.fetches_items
            .then(|| "            fetched from the table, since the index lacks some".into()),
    );
    lines.extend(
        plan.order
            .map(|_| "order       the index's own, so the read stops early".into()),
    );
    lines.push(format!("reads       {}", plan.reads.len()));
    lines.extend(
        plan.reads
            .iter()
            .take(READS_SHOWN)
            .map(|read| format!("  {}", read.target)),
    );
    lines.extend((plan.reads.len() > READS_SHOWN).then(|| "  …".into()));
    Ok(lines.join("\n") + "\n")
}

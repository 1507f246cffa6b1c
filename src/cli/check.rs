//! `dynask check`: holds the config against the live tables and a fresh sample, and says how to mend each finding.

use std::process::ExitCode;

use anyhow::{Error, Result};
use indexmap::IndexSet;
use jiff::Timestamp;
use serde_json::json;

use super::audit::{Audit, Auditor, Example, Probe};
use super::deploy::{self, Account};
use super::outgrown::{self, Advice};
use super::sample::{self, Table};
use super::terminal::{harmless, print};
use crate::app::App;
use crate::budget::{Deadline, Memory, Meter};
use crate::catalog::Dataset;
use crate::claude::{Allowance, Prompt};
use crate::dynamo::{Cursor, Layout, Reader, Stop};
use crate::plan::MAX_PARTITIONS;
use crate::settings::Settings;

const SAMPLE_UNITS: f64 = 500.0;

#[derive(Default)]
struct Report {
    findings: usize,
}

impl Report {
    fn fine(&self, text: &str) {
        print(&harmless(&format!("ok    {text}\n")));
    }

    fn finding(&mut self, text: &str) {
        self.findings += 1;
        print(&harmless(&format!("FIX   {text}\n")));
    }
}

/// What `sam build` runs before it packs the config.
pub fn run_offline(settings: &Settings) -> Result<ExitCode> {
    let catalog = settings.catalog().map_err(Error::msg)?;
    Report::default().fine("config: it loads, and was not held against the tables");
    deploy::print_command(settings, &catalog, &Account::default());
    Ok(ExitCode::SUCCESS)
}

pub async fn run(app: &App) -> Result<ExitCode> {
    let mut report = Report::default();
    let catalog = &app.catalog;
    let names: IndexSet<&String> = catalog
        .datasets
        .iter()
        .map(|dataset| &catalog.storage(dataset).table)
        .collect();
    for name in names {
        let table = match sample::study(&app.tables.dynamo.client(), name, SAMPLE_UNITS).await {
            Ok(table) => table,
            Err(error) => {
                report.finding(&error.to_string());
                continue;
            }
        };
        match outgrown::advice(app, name, &table).await {
            Some(Advice::Fine(text)) => report.fine(&text),
            Some(Advice::Hint(text)) => print(&harmless(&format!("hint  {text}\n"))),
            Some(Advice::Fix(text)) => report.finding(&text),
            None => {}
        }
        let auditor = Auditor::new(catalog, &table, Timestamp::now());
        for dataset in catalog
            .datasets
            .iter()
            .filter(|dataset| catalog.storage(dataset).table == *name)
        {
            report_on(app, dataset, &table, auditor.audit(dataset)?, &mut report).await;
        }
    }
    match try_model(app).await {
        _ if app.is_scripted => report.fine("model: not tried, since the demo has no key"),
        Ok(()) => report.fine(&format!("model: {} answers", app.agent.claude.model)),
        Err(error) => report.finding(&format!(
            "model: {error} {}",
            error.detail.as_deref().unwrap_or_default()
        )),
    }
    let account = Account::look_up(&app.tables.dynamo.client(), catalog).await;
    deploy::print_command(&app.settings, catalog, &account);
    Ok(if report.findings == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

async fn report_on(app: &App, dataset: &Dataset, table: &Table, audit: Audit, report: &mut Report) {
    let name = &dataset.name;
    let budget =
        table.units_a_question(&app.settings.limits, app.catalog.storage(dataset).read_rate);
    let mut findings = audit.findings;
    findings.extend(audit.misses.into_iter().map(|miss| miss.finding));
    for probe in &audit.probes {
        findings.extend(fault_of(app, dataset, probe).await);
    }
    // The copy answers what the live table cannot.
    let is_copied = app.catalog.is_copied(dataset);
    if audit.date_refusal.is_some() && !dataset.is_lines() && !is_copied {
        findings.insert(format!(
            "No question by date alone can be answered. Add an index on the date, or set scan = true, which costs about \
             {:.0} read units a call. If keys are enough, delete date_field.",
            table.units.ceil()
        ));
    }
    if let Some(example) = audit
        .example
        .as_ref()
        .filter(|example| example.units > budget && !is_copied)
    {
        findings.insert(format!(
            "Even {} takes about {:.0} read units, and a question has {budget:.0}. Add an index that narrows it, or raise \
             the budgets.",
            example.input, example.units
        ));
    }

    if findings.is_empty() {
        let share = if table.is_whole { "all" } else { "a sample of" };
        let others = table.items.len() - audit.members.len();
        report.fine(&format!("{name}: {share} {} rows agree with the config, and {others} items are expired, left out or of other kinds", audit.rows));
    }
    for finding in findings {
        report.finding(&format!("{name}: {finding}"));
    }
    if let Some(example) = audit.example.filter(|example| example.units <= budget) {
        print(&harmless(&format!(
            "      {}\n",
            describe(name, &example, budget)
        )));
    }
}

fn describe(
    dataset: &str,
    Example {
        input,
        index,
        units,
        grows_by_day,
    }: &Example,
    budget: f64,
) -> String {
    let way = match index.as_str() {
        "scan" => "scans the whole table".into(),
        "table" => "reads by the table's key".into(),
        index => format!("reads {index}"),
    };
    let mut text = format!("aggregate_{dataset} {input} {way} for about {units:.1} read units");
    if *grows_by_day {
        text += &format!(
            ", so about {:.0} days fit one question",
            (budget / units).min(MAX_PARTITIONS as f64)
        );
    }
    text
}

/// Reads one item as a question would, which shows a missing right or a key that DynamoDB refuses.
async fn fault_of(app: &App, dataset: &Dataset, probe: &Probe) -> Option<String> {
    let limits = &app.settings.limits;
    let meter = Meter::new(limits, &Memory::new(limits.memory_bytes));
    let reader = Reader::new(
        &app.tables.dynamo,
        &meter,
        Deadline::within(limits.timeout).reads,
        &app.catalog.zone,
    );
    let mut cursor = Cursor::new(
        app.catalog.storage(dataset),
        probe.index.as_deref(),
        &probe.target,
    );
    cursor.limit = Some(1);
    match reader
        .next_page(&mut cursor, &Layout::new(dataset, []))
        .await
    {
        Err(Stop::Fault { message, .. }) => Some(message),
        _ => None,
    }
}

/// With the real tools, so that the API sees their schemas too.
async fn try_model(app: &App) -> Result<(), crate::error::Error> {
    let messages = [json!({"role": "user", "content": "Reply with the one word ok."})];
    let prompt = Prompt {
        prefix: &app.agent.prefix,
        messages: &messages,
        tool_choice: json!({"type": "none"}),
        input_tokens: 0,
    };
    let mut allowance = Allowance::new(
        Deadline::within(app.settings.limits.gateway).reply,
        app.settings.limits.tokens,
    );
    app.agent
        .claude
        .turn(&prompt, &mut allowance, &|_| ())
        .await
        .map(drop)
}

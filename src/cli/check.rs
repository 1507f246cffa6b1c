//! `dynask check`: holds the config against the live tables and a fresh sample, and says how to mend each finding.

use std::collections::{BTreeSet, HashMap};
use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use super::sample::{self, Keys, Table};
use super::terminal::{harmless, print};
use crate::app::App;
use crate::bind::Binder;
use crate::budget::{Deadline, Memory, Meter};
use crate::catalog::{Catalog, ColumnId, Dataset, Index, Storage, Template};
use crate::claude::{Allowance, Prompt};
use crate::dynamo::{Cursor, Layout, Page, Reader, Stop};
use crate::expr::{Comparison, Expr, Row};
use crate::plan::{self, KeyCondition, KeyValue, Need, SortRange, Target, Unlisted};
use crate::query::{Access, Dates, Facts};
use crate::value::{DayRange, Number, Type, day_of};

const SAMPLE_UNITS: f64 = 500.0;
/// Each is planned for, which takes about a millisecond.
const ITEMS_TRACED: usize = 400;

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

pub async fn run(app: &App) -> Result<ExitCode> {
    let (mut report, mut tables) = (Report::default(), HashMap::new());
    for dataset in &app.catalog.datasets {
        let storage = app.catalog.storage(dataset);
        if !tables.contains_key(&storage.table) {
            let studied =
                sample::study(&app.tables.dynamo.client(), &storage.table, SAMPLE_UNITS).await;
            tables.insert(
                &storage.table,
                studied
                    .inspect_err(|error| report.finding(&error.to_string()))
                    .ok(),
            );
        }
        let Some(Some(table)) = tables.get(&storage.table) else {
            continue;
        };
        let mut findings = if dataset.is_lines() {
            BTreeSet::new()
        } else {
            against_description(dataset, storage, table)
        };
        let summary = against_items(app, dataset, table, &mut findings).await?;
        if findings.is_empty() {
            report.fine(&format!("{}: {summary}", dataset.name));
        }
        findings
            .iter()
            .for_each(|finding| report.finding(&format!("{}: {finding}", dataset.name)));
    }
    match try_model(app).await {
        _ if app.is_scripted => report.fine("model: not tried, since the demo has no key"),
        Ok(()) => report.fine(&format!("model: {} answers", app.agent.claude.model)),
        Err(error) => report.finding(&format!(
            "model: {error} {}",
            error.detail.as_deref().unwrap_or_default()
        )),
    }
    Ok(if report.findings == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn against_description(dataset: &Dataset, storage: &Storage, table: &Table) -> BTreeSet<String> {
    let mut findings = BTreeSet::new();
    for index in &storage.indexes {
        let Some(Keys {
            partition,
            sort,
            projects,
            ..
        }) = table.keys.iter().find(|keys| keys.index == index.name)
        else {
            let names = table.keys.iter().filter_map(|keys| keys.index.as_deref());
            findings.insert(format!(
                "{} has no usable index {}. {}",
                table.name,
                index.title(),
                crate::hint::choices(index.title(), names)
            ));
            continue;
        };
        let names = |templates: &[Template]| {
            templates
                .iter()
                .map(|template| template.attribute.clone())
                .collect::<Vec<_>>()
        };
        if (names(&index.partition), names(&index.sort)) != (partition.clone(), sort.clone()) {
            findings.insert(format!(
                "The key of {} is {partition:?}, sorted by {sort:?}. Write those, in that order.",
                index.title()
            ));
        }
        if index
            .templates()
            .any(|template| template.is_number != table.number_keys.contains(&template.attribute))
        {
            findings.insert(format!("Set number_keys = {:?}.", table.number_keys));
        }
        let is_key = |name: &String| {
            table.keys[0]
                .attributes()
                .chain(partition)
                .chain(sort)
                .any(|key| key == name)
        };
        if let Some(held) = projects
            && index.projects.as_ref().is_none_or(|listed| {
                listed
                    .iter()
                    .any(|name| !held.contains(name) && !is_key(name))
            })
        {
            findings.insert(format!(
                "{} holds only some attributes. Set projects = {held:?}.",
                index.title()
            ));
        }
    }
    if table.ttl.as_ref() != dataset.ttl.map(|column| &dataset.columns[column].name) {
        findings.insert(
            table
                .ttl
                .as_ref()
                .map_or("The table has no TTL. Delete ttl.".into(), |name| {
                    format!("Items expire. Set ttl = {name:?}.")
                }),
        );
    }
    if let Some(rate) = table
        .read_rate
        .filter(|rate| storage.read_rate.is_none_or(|set| set > rate * 4.0))
    {
        findings.insert(format!(
            "A question could use up the provisioned capacity. Set read_units_per_second = {rate}."
        ));
    }
    findings
}

/// Adds to `findings`, and gives a summary.
async fn against_items(
    app: &App,
    dataset: &Dataset,
    table: &Table,
    findings: &mut BTreeSet<String>,
) -> Result<String> {
    let zone = &app.catalog.zone;
    let storage = app.catalog.storage(dataset);
    let everyone = Access::unconfined(&app.catalog, jiff::Timestamp::now());
    let mut widened = dataset.clone();
    let keys: HashMap<_, _> = table
        .keys
        .iter()
        .flat_map(Keys::attributes)
        .map(|name| (name.clone(), widened.add_hidden(name, Type::Text)))
        .collect();
    let layout = Layout::new(&widened, 0..widened.columns.len()).with_lines(&widened);
    let page = Page::decode(
        json!({"Items": table.items, "Count": table.items.len()})
            .to_string()
            .as_bytes(),
        &layout,
        zone,
    )?;
    let guard = everyone.view(&widened);
    let rows: Vec<_> = (0..page.count)
        .map(|item| page.row(item, &layout, zone))
        .filter(|row| guard.admits(row))
        .collect();
    if rows.is_empty() && !table.items.is_empty() {
        findings.insert("No sampled item is of this dataset. Check its key and `only`.".into());
    }
    let own = dataset
        .row_fields()
        .filter(|(_, field)| field.per_line == dataset.is_lines());
    let lines: Vec<_> = rows.iter().flat_map(Row::each_line).collect();
    for column in own.filter_map(|(name, _)| dataset.stored_field(name).ok()) {
        findings.extend(field_finding(
            dataset,
            column,
            if dataset.is_lines() { &lines } else { &rows },
            table.is_whole,
        ));
    }
    let others = page.count - rows.len();
    if dataset.is_lines() {
        findings.extend(
            (lines.is_empty() && !rows.is_empty())
                .then(|| "No sampled item has lines. Check lines.attribute.".into()),
        );
        return Ok(format!("{} lines agree with the config", lines.len()));
    }
    let (meter, deadline) = (
        Meter::new(
            &app.settings.limits,
            &Memory::new(app.settings.limits.memory_bytes),
        ),
        Deadline::within(app.settings.limits.timeout).reads,
    );
    for index in &storage.indexes {
        let tracer = Tracer {
            catalog: &app.catalog,
            dataset,
            keys: &keys,
        };
        let traces: Vec<_> = rows
            .iter()
            .step_by(rows.len() / ITEMS_TRACED + 1)
            .filter_map(|row| tracer.trace(row, index))
            .collect();
        findings.extend(traces.iter().find_map(|trace| trace.clone().err()));
        if let Some(Ok(target)) = traces.iter().find(|trace| trace.is_ok()) {
            let mut cursor = Cursor::new(storage, index.name.as_deref(), target);
            cursor.limit = Some(1);
            let read = Reader::new(&app.tables.dynamo, &meter, deadline, zone)
                .next_page(&mut cursor, &Layout::new(dataset, []))
                .await;
            findings.extend(if let Err(Stop::Fault { message, .. }) = read {
                Some(message)
            } else {
                None
            });
        }
    }
    Ok(format!(
        "{} {} items agree with the config, and {others} are expired or of other kinds{}",
        if table.is_whole { "all" } else { "a sample of" },
        rows.len(),
        days_that_fit(app, dataset, table, &rows)
    ))
}

fn field_finding(dataset: &Dataset, id: ColumnId, rows: &[Row], is_whole: bool) -> Option<String> {
    let (column, name) = (&dataset.columns[id], &dataset.columns[id].name);
    let (unreadable, missing) = (
        rows.iter().filter(|row| row.is_unreadable(id)).count(),
        rows.iter().filter(|row| row.column(id).is_null()).count(),
    );
    let unlisted = rows
        .iter()
        .map(|row| (row.column(id), row.zone))
        .filter(|(value, _)| !column.values.is_empty() && !column.values.contains(value));
    let unlisted: BTreeSet<_> = unlisted
        .filter_map(|(value, zone)| value.text(zone))
        .collect();
    let day = |row: &Row, column| row.column(column).wall(row.zone).map(|wall| wall.date());
    match column.day_of {
        _ if unreadable > 0 => Some(format!(
            "{unreadable} values of {name} are no {}. Check its type and stored, or mend the items.",
            column.ty.name()
        )),
        _ if !unlisted.is_empty() => Some(format!(
            "{name} has values that are not listed. Add {:?}.",
            Vec::from_iter(unlisted.iter().take(20))
        )),
        _ if missing > 0 && column.required => Some(format!(
            "{missing} items lack {name}. Set required = false."
        )),
        _ if missing == rows.len() && missing > 0 && (is_whole || missing > 100) => Some(format!(
            "No item has {name}. Check its attribute, or delete it."
        )),
        _ if !column.may_lie_ahead
            && rows.iter().any(|row| {
                day(row, id) > Some(row.zone.to_datetime(jiff::Timestamp::now()).date())
            }) =>
        {
            Some(format!(
                "Some items have a {name} after today. Set future = true."
            ))
        }
        Some(time)
            if rows
                .iter()
                .any(|row| day(row, id).is_some() && day(row, id) != day(row, time)) =>
        {
            Some(format!(
                "{name} is not always the day of {} in the shop's zone. Delete day_of.",
                dataset.columns[time].name
            ))
        }
        _ => None,
    }
}

/// Asks the planner for an item by its own values, to see whether one index would find it.
struct Tracer<'a> {
    catalog: &'a Catalog,
    dataset: &'a Dataset,
    keys: &'a HashMap<String, ColumnId>,
}

impl Tracer<'_> {
    /// The read that finds the item, or a finding; `None` where the index is not meant to hold it.
    fn trace(&self, row: &Row, index: &Index) -> Option<Result<Target, String>> {
        let (catalog, dataset, now) = (self.catalog, self.dataset, jiff::Timestamp::now());
        let mut conditions = Vec::new();
        for column in index.templates().flat_map(Template::columns) {
            let value = Some(row.column(column)).filter(|value| !value.is_null())?;
            conditions
                .push(Expr::Column(column).compare(Comparison::Eq, Expr::Const(value.clone())));
        }
        if let Some(formula) = &index.condition {
            conditions.push(
                Binder::new(catalog, dataset, now)
                    .condition(&formula.text)
                    .ok()
                    .filter(|condition| condition.holds(row) == Ok(true))?,
            );
        }
        let stored = |attribute: &str| row.column(*self.keys.get(attribute)?).text(row.zone);
        if index.templates().any(|template| {
            self.keys.contains_key(&template.attribute) && stored(&template.attribute).is_none()
        }) {
            return Some(Err(format!(
                "Some items are not in {}. Say which are, with where = \"…\", or add the key to them.",
                index.title()
            )));
        }
        let filter = Expr::all(conditions);
        let plan = plan::plan_through(
            index,
            &Need {
                catalog,
                storage: catalog.storage(dataset),
                facts: &Facts::new(filter, dataset, &catalog.zone),
                attributes: &[],
                order: None,
                unlisted: &Unlisted::default(),
                now,
            },
        )
        .ok()?;
        let order = |key: &KeyValue| match stored(&key.attribute)? {
            text if key.is_number => {
                Some(Number::parse(text.as_bytes())?.cmp(&Number::parse(key.text.as_bytes())?))
            }
            text => Some(text.as_str().cmp(&key.text)),
        };
        let found = plan
            .reads
            .into_iter()
            .map(|read| read.target)
            .find(|target| {
                let Target::Query(KeyCondition {
                    partition,
                    fixed,
                    range,
                }) = target
                else {
                    return false;
                };
                partition
                    .iter()
                    .chain(fixed)
                    .all(|key| order(key).is_some_and(|order| order.is_eq()))
                    && range.iter().all(|range| match range {
                        SortRange::Prefix(start) => stored(&start.attribute)
                            .is_some_and(|text| text.starts_with(&start.text)),
                        SortRange::Between { low, high } => {
                            order(low).is_some_and(|o| o.is_ge())
                                && order(high).is_some_and(|o| o.is_le())
                        }
                    })
            });
        Some(found.ok_or_else(|| {
            let key: Vec<_> = index.templates().filter_map(|template| stored(&template.attribute)).collect();
            format!(
                "The templates of {} would miss the item keyed {key:?}. Check their text, zone and shards.",
                index.title()
            )
        }))
    }
}

/// From the sample's last 30 days, scaled to the table where it is not all of it.
fn days_that_fit(app: &App, dataset: &Dataset, table: &Table, rows: &[Row]) -> String {
    let Some(column) = dataset.date_field else {
        return String::new();
    };
    let (catalog, now) = (&app.catalog, jiff::Timestamp::now());
    let storage = catalog.storage(dataset);
    let filter = Dates {
        column,
        days: DayRange::only(0),
    }
    .condition(dataset);
    if let Err(wants) = plan::plan(&Need {
        catalog,
        storage,
        facts: &Facts::new(filter, dataset, &catalog.zone),
        attributes: &[],
        order: None,
        unlisted: &Unlisted::default(),
        now,
    }) {
        return format!("; but dates alone cannot be asked for. {wants}");
    }
    let days: Vec<_> = rows
        .iter()
        .filter_map(|row| row.column(column).wall(row.zone))
        .map(|wall| day_of(wall.date()))
        .collect();
    let Some((first, last)) = days.iter().min().zip(days.iter().max()) else {
        return String::new();
    };
    let span = (last - first + 1).min(30);
    let recent = days.iter().filter(|day| **day > last - span).count() as f64 * table.scale;
    let units_a_day = (recent / f64::from(span) * table.units_an_item).max(0.5);
    let limits = &app.settings.limits;
    let rate = storage
        .read_rate
        .unwrap_or(f64::MAX)
        .min(limits.read_units_per_second);
    let budget = limits
        .read_units
        .min(rate * limits.timeout.as_secs_f64() * 2.0 / 3.0);
    format!(
        "; a day is about {units_a_day:.1} read units, so about {:.0} days fit one question",
        (budget / units_a_day).min(plan::MAX_PARTITIONS as f64)
    )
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

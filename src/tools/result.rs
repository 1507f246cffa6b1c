//! A table as the JSON that Claude and the caller see, kept small whatever matched.

use jiff::tz::TimeZone;
use serde_json::{Value as Json, json};

use crate::budget::Limit;
use crate::catalog::Catalog;
use crate::dynamo::Stop;
use crate::execute::{Account, Gap, Table};
use crate::expr::Output;
use crate::hint;
use crate::value::{Days, Value, date_of};

const MAX_BYTES: usize = 16_000;
/// Room for the notes that say what was left out.
const NOTE_BYTES: usize = 300;
const MAX_NAME_CHARACTERS: usize = 80;
/// Shared among a row's cells, so that one long text cannot crowd out the rest.
const ROW_CHARACTERS: usize = 4000;

pub fn explain_stop(stop: &Stop) -> String {
    match stop {
        Stop::Limit(Limit::ReadUnits) => {
            "The question's read budget ran out; further calls will read nothing.".into()
        }
        Stop::Limit(_) => {
            "The question's time for reading ran out; further calls will read nothing.".into()
        }
        Stop::Fault { message, .. } => {
            format!("The table failed, through no fault of your input. {message}")
        }
    }
}

/// Counts are JSON numbers. Other numbers are strings, so that no client rounds them.
pub fn cell(value: &Value, column: &Output, zone: &TimeZone) -> Json {
    match value {
        Value::Number(count) if column.is_count => count.to_integer().into(),
        Value::Bool(truth) => (*truth).into(),
        _ => value.text(zone).map(String::from).into(),
    }
}

pub fn render(table: &Table, catalog: &Catalog) -> Json {
    let Table {
        columns,
        count,
        account,
        ..
    } = table;
    let texts = |values: &[Value]| {
        Json::from_iter(
            values
                .iter()
                .map(|value| value.text(&catalog.zone).map(String::from)),
        )
    };
    let mut notes = account.notes.clone();
    let mut result = json!({
        "columns": Json::from_iter(columns.iter().map(|column| hint::shorten(&column.name, MAX_NAME_CHARACTERS))),
        "types": Json::from_iter(columns.iter().map(|column| column.ty.name())),
        "rows": [],
        "count": count,
        "complete": account.gap.is_none(),
    });
    if let Some(gap) = &account.gap {
        result["reason"] = gap.stop().map_or("stale_list", Stop::code).into();
        notes.push(if let Gap::StaleList(message) = gap {
            message.clone()
        } else {
            gap.stop().map(explain_stop).unwrap_or_default()
        });
    }
    if let Some(Gap::Days { covered, .. }) = &account.gap {
        result["covered"] = runs(covered);
    }
    result["read"] = read(account, catalog);
    if !account.listed.is_empty() {
        result["read"]["listed"] = account
            .listed
            .iter()
            .map(|(name, values)| (name.clone(), texts(values)))
            .collect();
    }
    let remarks = [
        (
            "skipped",
            !account.skipped.is_empty(),
            json!(account.skipped),
        ),
        (
            "left_out",
            !account.left_out.is_empty(),
            json!(account.left_out),
        ),
        ("filled", account.filled > 0, json!(account.filled)),
        (
            "clipped",
            !account.clipped.is_empty(),
            texts(&account.clipped),
        ),
        ("notes", !notes.is_empty(), json!(notes)),
    ];
    remarks
        .into_iter()
        .filter(|(_, applies, _)| *applies)
        .for_each(|(name, _, value)| result[name] = value);

    let room = MAX_BYTES.saturating_sub(result.to_string().len() + NOTE_BYTES);
    result["rows"] = rows_within(table, room, &catalog.zone, &mut notes).into();
    if !notes.is_empty() {
        result["notes"] = notes.into();
    }
    result
}

fn runs(days: &Days) -> Json {
    days.runs()
        .iter()
        .map(|&(first, last)| json!([date_of(first), date_of(last)]))
        .collect()
}

fn read(account: &Account, catalog: &Catalog) -> Json {
    let mut read = json!({"index": account.index});
    if let Some((field, days)) = &account.days {
        read["date_field"] = field.as_str().into();
        let (first, last) = days.span().unzip();
        read["from"] = json!(first.filter(|_| days.has_start()).map(date_of));
        read["to"] = json!(last.filter(|_| days.has_end()).map(date_of));
        if days.runs().len() > 1 && days.has_start() && days.has_end() {
            read["days"] = runs(days);
        }
    }
    read["timezone"] = catalog.zone_name().into();
    read
}

fn rows_within(
    table: &Table,
    mut room: usize,
    zone: &TimeZone,
    notes: &mut Vec<String>,
) -> Vec<Json> {
    let (longest, mut shortened, mut rows) = (
        ROW_CHARACTERS / table.columns.len().max(2),
        false,
        Vec::new(),
    );
    for row in &table.rows {
        let cells = row
            .iter()
            .zip(&table.columns)
            .map(|(value, column)| match value {
                Value::Text(text) if text.chars().nth(longest).is_some() => {
                    shortened = true;
                    hint::shorten(text, longest).into()
                }
                _ => cell(value, column, zone),
            });
        let row = Json::from_iter(cells);
        let Some(left) = room.checked_sub(row.to_string().len() + 1) else {
            notes.push(format!(
                "Only the first {} rows fit in a result. Ask for fewer columns, or narrow the call.",
                rows.len()
            ));
            break;
        };
        room = left;
        rows.push(row);
    }
    notes.extend(
        shortened.then(|| format!("Texts that end in … were cut at {longest} characters.")),
    );
    rows
}

//! A table as the JSON that Claude and the caller see, kept small whatever matched.

use jiff::tz::TimeZone;
use serde_json::{Value as Json, json};

use crate::coverage::Reason;
use crate::execute::{Column, Table};
use crate::hint;
use crate::source::{CopyReport, DatesRead, ReadReport};
use crate::value::{Days, Value, date_of};

pub const MAX_BYTES: usize = 16_000;
/// For a result that no model reads. Lambda's limit on a reply is 6 MB, in which each quote is escaped.
pub const MAX_WHOLE_BYTES: usize = 2_000_000;
/// Room for the notes that say what was left out.
const NOTE_BYTES: usize = 300;
const MAX_NAME_CHARACTERS: usize = 80;
/// Shared among a row's cells, so that one long text cannot crowd out the rest.
const ROW_CHARACTERS: usize = 4000;

/// Cuts texts and rows until the table's JSON is small enough, and notes what was cut.
pub fn fit(mut table: Table, max_bytes: usize) -> Table {
    let longest = ROW_CHARACTERS / table.columns.len().max(2);
    let mut room = max_bytes.saturating_sub(to_json(&table, &[]).to_string().len() + NOTE_BYTES);
    let mut has_cut_text = false;
    for mut row in std::mem::take(&mut table.rows) {
        for value in &mut row {
            if let Value::Text(text) = value
                && text.chars().nth(longest).is_some()
            {
                *text = hint::shorten(text, longest).into();
                has_cut_text = true;
            }
        }
        let bytes = row_json(&row, &table).to_string().len() + 1;
        if bytes > room {
            let shown = table.rows.len();
            table.remarks.note(format!("Only the first {shown} rows fit in a result. Ask for fewer columns, or narrow the call."));
            break;
        }
        room -= bytes;
        table.rows.push(row);
    }
    if has_cut_text {
        table.remarks.note(format!(
            "Texts that end in … were cut at {longest} characters."
        ));
    }
    // What is left is too small to count.
    table.room.shrink(usize::MAX);
    table
}

/// The result, showing `rows` of the table's.
pub fn to_json(table: &Table, rows: &[Vec<Value>]) -> Json {
    let Table {
        columns,
        coverage,
        remarks,
        zone,
        ..
    } = table;
    let shortfall = coverage.shortfall();
    let mut result = json!({
        "columns": Json::from_iter(columns.iter().map(|column| hint::shorten(&column.name, MAX_NAME_CHARACTERS))),
        "types": Json::from_iter(columns.iter().map(|column| column.ty.name())),
        "rows": Json::from_iter(rows.iter().map(|row| row_json(row, table))),
        "count": table.count,
        "complete": shortfall.is_none(),
    });
    if columns.iter().any(|column| column.measure.is_some()) {
        result["units"] = columns.iter().map(|column| json!(column.measure)).collect();
    }
    let mut notes = [&table.report.notes[..], &remarks.notes[..]].concat();
    if let Some(shortfall) = shortfall {
        result["reason"] = shortfall.reason.code().into();
        // `skipped` says it all.
        if shortfall.reason != Reason::SkippedValues {
            notes.push(shortfall.explain());
        }
    }
    if let Some(days) = coverage.only_days() {
        result["covered"] = ranges(days);
    }
    result["read"] = read(table);
    if !coverage.skipped().is_empty() {
        result["skipped"] = json!(coverage.skipped());
    }
    if !remarks.left_out.is_empty() {
        result["left_out"] = json!(remarks.left_out);
    }
    if remarks.filled > 0 {
        result["filled"] = remarks.filled.into();
    }
    if !remarks.clipped.is_empty() {
        result["clipped"] = texts(&remarks.clipped, zone);
    }
    if !notes.is_empty() {
        result["notes"] = notes.into();
    }
    result
}

fn row_json(row: &[Value], table: &Table) -> Json {
    row.iter()
        .zip(&table.columns)
        .map(|(value, column)| cell(value, column, &table.zone))
        .collect()
}

/// Counts are JSON numbers. Other numbers are strings, so that no client rounds them.
fn cell(value: &Value, column: &Column, zone: &TimeZone) -> Json {
    match value {
        Value::Number(count) if column.is_count => count.to_integer().into(),
        Value::Bool(truth) => (*truth).into(),
        _ => value.text(zone).map(String::from).into(),
    }
}

fn texts(values: &[Value], zone: &TimeZone) -> Json {
    values
        .iter()
        .map(|value| value.text(zone).map(String::from))
        .collect()
}

/// Each range as its first and last date, with null for an open end.
pub fn ranges(days: &Days) -> Json {
    days.ranges()
        .iter()
        .map(|range| json!(range.dates()))
        .collect()
}

/// The result's `read`.
pub fn read(table: &Table) -> Json {
    report_json(&table.report, &table.zone)
}

fn report_json(report: &ReadReport, zone: &TimeZone) -> Json {
    let mut read = json!({"index": report.index});
    if let Some(DatesRead { field, days }) = &report.dates {
        read["date_field"] = field.as_str().into();
        read["from"] = json!(
            days.hull()
                .filter(|_| days.has_start())
                .map(|hull| date_of(hull.first))
        );
        read["to"] = json!(
            days.hull()
                .filter(|_| days.has_end())
                .map(|hull| date_of(hull.last))
        );
        if days.ranges().len() > 1 && days.has_start() && days.has_end() {
            read["days"] = ranges(days);
        }
    }
    read["timezone"] = zone.iana_name().unwrap_or("UTC").into();
    if let Some(CopyReport { as_of, days, .. }) = &report.copy {
        read["copy"] = json!({"as_of": Value::Time(*as_of).text(zone).map(String::from), "days": ranges(days)});
    }
    if !report.listed.is_empty() {
        read["listed"] = report
            .listed
            .iter()
            .map(|(name, values)| (name.clone(), texts(values, zone)))
            .collect();
    }
    if !report.inner.is_empty() {
        let each = report
            .inner
            .iter()
            .map(|(dataset, inner)| json!({"dataset": dataset, "read": report_json(inner, zone)}));
        read["subqueries"] = each.collect();
    }
    read
}

//! A table as CSV that Excel opens rightly and safely.

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::HeaderValue;

use super::{Body, Response, response};
use crate::coverage::Reason;
use crate::error::{Code, Error};
use crate::execute::Table;
use crate::tools::Evidence;
use crate::value::Value;
use crate::wording::{Language, cause};

const CHUNK_BYTES: usize = 64 * 1024;

pub fn respond(evidence: &Evidence) -> Result<Response, Error> {
    let unwritten = || Code::Internal.with("The export could not be written.");
    let table = evidence.table().ok_or_else(unwritten)?;
    let csv = Bytes::from(write(table, evidence).map_err(|_| unwritten())?);
    let tool = &evidence.tool;
    let length = csv.len();
    let chunks = (0..length)
        .step_by(CHUNK_BYTES)
        .map(move |start| csv.slice(start..length.min(start + CHUNK_BYTES)));
    let mut response = response(
        200,
        "text/csv; charset=utf-8",
        Body::Stream(stream::iter(chunks).boxed()),
    );
    let headers = response.headers_mut();
    // A gateway may pass a broken stream on as if it had ended, so the client is told what to expect.
    headers.insert("x-dynask-bytes", length.into());
    headers.insert("x-dynask-rows", table.rows.len().into());
    headers.insert(
        "x-dynask-skipped",
        table.coverage.skipped().values().sum::<u64>().into(),
    );
    if let Ok(name) = HeaderValue::try_from(format!("attachment; filename=\"{tool}.csv\"")) {
        headers.insert("content-disposition", name);
    }
    let reports = table.report.with_all_inner();
    let as_of = reports
        .iter()
        .filter_map(|report| Some(report.copy.as_ref()?.as_of))
        .min();
    if let Some(Ok(as_of)) = as_of.map(|as_of| HeaderValue::try_from(as_of.to_string())) {
        headers.insert("x-dynask-as-of", as_of);
    }
    Ok(response)
}

fn write(table: &Table, evidence: &Evidence) -> csv::Result<Vec<u8>> {
    // Without the byte order mark, Excel takes UTF-8 for the local code page.
    let start = "\u{feff}".as_bytes().to_vec();
    let mut csv = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .flexible(true)
        .from_writer(start);
    csv.write_record(evidence.headings().into_iter().map(as_text))?;
    for row in &table.rows {
        csv.write_record(row.iter().map(|value| {
            match value {
                Value::Text(text) => as_text(text),
                Value::List(_) => as_text(&value.text(&table.zone).unwrap_or_default()),
                // Excel reads neither the `T` nor an offset.
                Value::Time(_) | Value::Wall(_) => value
                    .wall(&table.zone)
                    .map(|wall| wall.to_string().replace('T', " ").into())
                    .unwrap_or_default(),
                _ => value.text(&table.zone).unwrap_or_default(),
            }
        }))?;
    }
    for warning in warnings(table, evidence) {
        csv.write_record([format!("PARTIAL: {warning}")])?;
    }
    csv.into_inner().map_err(|error| error.into_error().into())
}

fn warnings(table: &Table, evidence: &Evidence) -> Vec<String> {
    if let Some(description) = &evidence.description {
        return description.warnings.clone();
    }
    let shortfall = table
        .coverage
        .shortfall()
        .filter(|shortfall| shortfall.reason != Reason::SkippedValues);
    let causes = shortfall.map(|shortfall| cause(&shortfall.reason, Language::English).to_string());
    let skipped = table.coverage.skipped().iter();
    let skipped = skipped.map(|(field, count)| {
        format!("{count} stored values of {field} were unreadable and left out")
    });
    causes.into_iter().chain(skipped).collect()
}

/// A leading apostrophe keeps a spreadsheet from running text as a formula.
fn as_text(text: &str) -> compact_str::CompactString {
    let is_formula = text
        .trim_start()
        .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
        || text.starts_with(['\t', '\r', '\n']);
    [if is_formula { "'" } else { "" }, text]
        .into_iter()
        .collect()
}

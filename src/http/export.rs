//! A table as CSV that Excel opens rightly and safely.

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::HeaderValue;

use super::{Body, Response, response};
use crate::execute::Table;
use crate::value::Value;

const CHUNK_BYTES: usize = 64 * 1024;

pub fn respond(table: &Table, tool: &str) -> Response {
    let csv = Bytes::from(write(table).unwrap_or_default());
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
    response
}

fn write(table: &Table) -> csv::Result<Vec<u8>> {
    // Without the byte order mark, Excel takes UTF-8 for the local code page.
    let start = "\u{feff}".as_bytes().to_vec();
    let mut csv = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .flexible(true)
        .from_writer(start);
    csv.write_record(table.columns.iter().map(|column| as_text(&column.name)))?;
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
    for (field, count) in table.coverage.skipped() {
        csv.write_record([format!(
            "PARTIAL: {count} stored values of {field} were unreadable and left out"
        )])?;
    }
    csv.into_inner().map_err(|error| error.into_error().into())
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

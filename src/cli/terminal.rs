//! Writing to a terminal: text from rows and from the model stays text.

use std::io::Write;

use comfy_table::{CellAlignment, Table};
use serde_json::Value as Json;

/// Control characters and direction overrides are spelt out, so that none can move the cursor or hide a figure.
pub fn harmless(text: &str) -> String {
    let is_active = |c: char| {
        (c.is_control() && c != '\n')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.chars()
        .flat_map(|c| {
            if is_active(c) {
                c.escape_default().collect()
            } else {
                vec![c]
            }
        })
        .collect()
}

/// A reader that has gone, as `head` does, is no error.
pub fn print(text: &str) {
    let mut out = std::io::stdout();
    let _ = out.write_all(text.as_bytes()).and_then(|()| out.flush());
}

/// JSON escapes the first block of control characters itself, but not the second, which terminals obey too.
pub fn print_json(value: &impl serde::Serialize) {
    let text = serde_json::to_string(value).unwrap_or_default();
    let escaped = text.chars().map(|c| {
        if c.is_control() {
            format!("\\u{:04x}", c as u32)
        } else {
            c.into()
        }
    });
    print(&(escaped.collect::<String>() + "\n"));
}

/// A result's rows, lined up by display width.
pub fn table(result: &Json) -> Option<String> {
    let cell = |value: &Json| match value {
        Json::Null => String::new(),
        Json::String(text) => harmless(text).replace('\n', "\\n"),
        other => other.to_string(),
    };
    let (rows, mut table) = (result["rows"].as_array()?, Table::new());
    table
        .load_style(comfy_table::presets::ASCII_BORDERS_ONLY_CONDENSED)
        .set_header(result["columns"].as_array()?.iter().map(cell));
    table.add_rows(rows.iter().map(|row| {
        row.as_array()
            .into_iter()
            .flatten()
            .map(cell)
            .collect::<Vec<_>>()
    }));
    for (column, _) in table
        .column_iter_mut()
        .zip(result["types"].as_array()?)
        .filter(|(_, ty)| *ty == "number")
    {
        column.set_cell_alignment(CellAlignment::Right);
    }
    let more = result["count"]
        .as_u64()
        .filter(|count| *count > rows.len() as u64)
        .map(|count| format!("\n{} of {count} rows", rows.len()));
    Some(format!("{table}{}", more.unwrap_or_default()))
}

//! Writing to a terminal: text from rows and from the model stays text.

use std::io::Write;

use comfy_table::CellAlignment;
use jiff::civil::Date;

use crate::execute::Table;
use crate::value::Type;
use crate::wording::Description;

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

/// A result's heading, its rows lined up by display width, and what was counted.
pub fn table(table: &Table, description: &Description) -> String {
    let cell = |text: &str| harmless(text).replace('\n', "\\n");
    let mut shown = comfy_table::Table::new();
    shown.load_style(comfy_table::presets::ASCII_BORDERS_ONLY_CONDENSED);
    shown.set_header(description.columns.iter().map(|column| cell(&column.label)));
    for row in &table.rows {
        shown.add_row(
            row.iter()
                .map(|value| cell(&value.text(&table.zone).unwrap_or_default())),
        );
    }
    for (shown, column) in shown.column_iter_mut().zip(&table.columns) {
        if column.ty == Type::Number {
            shown.set_cell_alignment(CellAlignment::Right);
        }
    }
    let end = |date: Option<Date>| date.map_or("…".into(), |date| date.to_string());
    let periods = description
        .periods
        .iter()
        .map(|[first, last]| format!("  {} – {}", end(*first), end(*last)));
    let mut lines = vec![
        cell(&description.title) + &String::from_iter(periods),
        shown.to_string(),
    ];
    let more = description.rows.filter(|all| *all > table.rows.len());
    lines.extend(more.map(|all| format!("{} of {all} rows", table.rows.len())));
    lines.extend(
        description
            .counted
            .iter()
            .chain(&description.remarks)
            .map(|sentence| cell(sentence)),
    );
    lines.join("\n")
}

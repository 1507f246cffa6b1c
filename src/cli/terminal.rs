//! Writing to a terminal: text from rows and from the model stays text.

use std::io::Write;

use comfy_table::CellAlignment;

use crate::execute::Table;
use crate::value::Type;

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
pub fn table(table: &Table) -> String {
    let cell = |text: &str| harmless(text).replace('\n', "\\n");
    let mut shown = comfy_table::Table::new();
    shown.load_style(comfy_table::presets::ASCII_BORDERS_ONLY_CONDENSED);
    shown.set_header(table.columns.iter().map(|column| cell(&column.name)));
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
    match table.count {
        Some(count) if count > table.rows.len() => {
            format!("{shown}\n{} of {count} rows", table.rows.len())
        }
        _ => shown.to_string(),
    }
}

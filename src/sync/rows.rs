//! From the lines of an export to the rows that are staged for one Iceberg table.
//!
//! A staged row is a JSON array: whether the item is gone, and then a value for each of the table's columns.

use std::collections::BTreeMap;

use bigdecimal::RoundingMode;
use indexmap::IndexSet;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use jiter::{Jiter, JiterError};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::copy::schema::{
    self, BAD_LINES, Cells, Extent, Field, Schema, UNDATED_PERIOD, WATERMARK_PERIOD,
};
use crate::dynamo::{Layout, Page};
use crate::expr::Row;
use crate::query::Kind;
use crate::value::{Number, Value, day_of};

/// One line of an export.
pub struct Change<'l> {
    /// The item's key as one text, which is never empty.
    id: String,
    /// `None` for an item that was deleted.
    item: Option<&'l [u8]>,
}

/// What some staged rows hold.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Tally {
    pub rows: u64,
    pub has_bad_lines: bool,
    pub extents: BTreeMap<String, Extent>,
}

pub struct RowWriter<'w> {
    schema: &'w Schema<'w>,
    zone: &'w TimeZone,
    layout: Layout<'w>,
    kind: Kind<'w>,
    /// An item that is not of this kind may have been so before, and is then deleted.
    is_incremental: bool,
    rows: u64,
    has_bad_lines: bool,
    /// One for each of the schema's fields.
    extents: Vec<Extent>,
}

/// The top-level attributes that an export must hold.
pub fn attributes<'a>(schemas: &'a [Schema], key: &'a [String]) -> Vec<&'a str> {
    let of_fields = schemas
        .iter()
        .flat_map(|schema| layout_of(schema).top_level_attributes());
    let all: IndexSet<&str> = key.iter().map(String::as_str).chain(of_fields).collect();
    all.into_iter().collect()
}

fn layout_of<'a>(Schema { dataset, fields }: &Schema<'a>) -> Layout<'a> {
    let columns = fields.iter().map(|field| field.column);
    let tested = dataset.kind_tests.iter().map(|test| test.column);
    Layout::new(dataset, columns.chain(tested).chain(dataset.ttl)).with_lines(dataset)
}

impl<'l> Change<'l> {
    /// `None` unless the line is an item of a full export, or a change of an incremental one, with its whole key.
    pub fn parse(line: &'l [u8], key: &[String]) -> Option<Self> {
        let mut keys = None;
        let mut item = None;
        let parsed = each_member(line, |name, value| match name {
            "Item" | "NewImage" => item = Some(value),
            "Keys" => keys = Some(value),
            _ => {}
        });
        parsed.ok()?;
        let mut parts = [None, None];
        let found = each_member(keys.or(item)?, |name, value| {
            if let Some(at) = key.iter().position(|attribute| attribute == name) {
                parts[at] = key_text(value).ok();
            }
        });
        found.ok()?;
        let id = match parts {
            [Some(partition), None] if key.len() == 1 => partition,
            // The length says where the two meet, whatever characters they hold.
            [Some(partition), Some(sort)] => format!("{partition}\n{sort}\n{}", partition.len()),
            _ => return None,
        };
        (!id.is_empty()).then_some(Self { id, item })
    }
}

fn each_member<'j>(
    object: &'j [u8],
    mut take: impl FnMut(&str, &'j [u8]),
) -> Result<(), JiterError> {
    let mut json = Jiter::new(object);
    let mut name = json.next_object()?.map(compact_str::CompactString::from);
    while let Some(own) = name {
        let start = json.current_index();
        json.next_skip()?;
        take(&own, &object[start..json.current_index()]);
        name = json.next_key()?.map(Into::into);
    }
    json.finish()
}

/// A key is a text, a number or bytes, and an export writes each as a text.
fn key_text(attribute: &[u8]) -> Result<String, JiterError> {
    let mut json = Jiter::new(attribute);
    json.next_object_bytes()?;
    Ok(json.next_str()?.into())
}

/// The row that says which changes a table holds. It is merged with them, so the two cannot come apart.
pub fn watermark_row(schema: &Schema, as_of: Timestamp) -> String {
    let mut row = vec![
        json!(false),
        json!(""),
        json!(as_of.as_second()),
        json!(WATERMARK_PERIOD),
    ];
    row.resize(1 + schema.columns().len(), Json::Null);
    format!("{}\n", Json::from(row))
}

impl<'w> RowWriter<'w> {
    pub fn new(schema: &'w Schema<'w>, zone: &'w TimeZone, is_incremental: bool) -> Self {
        Self {
            schema,
            zone,
            layout: layout_of(schema),
            kind: Kind::of(schema.dataset),
            is_incremental,
            rows: 0,
            has_bad_lines: false,
            extents: vec![Extent::default(); schema.fields.len()],
        }
    }

    /// Appends a line to `out` for each change that bears on the table; `None` if an item is malformed.
    pub fn write(&mut self, changes: &[Change], out: &mut Vec<u8>) -> Option<()> {
        let items = Vec::from_iter(changes.iter().filter_map(|change| change.item));
        let page = Page::of_items(&items, &self.layout, self.zone).ok()?;
        let width = 1 + self.schema.columns().len();
        let mut extents = std::mem::take(&mut self.extents);
        let mut rows = page.rows(&self.layout, self.zone);
        let mut values = Vec::with_capacity(width);
        for change in changes {
            let row = change.item.and_then(|_| rows.next());
            let row = row.filter(|row| self.kind.admits(row));
            if row.is_none() && !self.is_incremental {
                continue;
            }
            values.clear();
            values.extend([json!(row.is_none()), json!(change.id), Json::Null]);
            if let Some(row) = row {
                let lines = self.line_count(&row);
                self.has_bad_lines |= lines == BAD_LINES;
                values.extend(self.period_and_day(&row));
                values.extend([json!(self.expiry(&row)), json!(lines)]);
                for (field, extent) in self.schema.fields.iter().zip(&mut extents) {
                    add_cells(field, &row, extent, &mut values);
                }
            }
            values.resize(width, Json::Null);
            serde_json::to_writer(&mut *out, &values).ok()?;
            out.push(b'\n');
            self.rows += 1;
        }
        self.extents = extents;
        Some(())
    }

    fn line_count(&self, row: &Row) -> i64 {
        match self.layout.lines_cell {
            Some(cell) if row.item[cell] == Value::Unreadable => BAD_LINES,
            _ => row.each_line().count() as i64,
        }
    }

    fn period_and_day(&self, row: &Row) -> [Json; 2] {
        let own = self
            .schema
            .dataset
            .date_field
            .and_then(|own| row.column(own).wall(self.zone));
        let day = own.map(|wall| day_of(wall.date()));
        [
            json!(day.map_or(UNDATED_PERIOD, schema::period_of)),
            json!(day),
        ]
    }

    /// The first whole second at which the item has expired. A TTL of 0 is the usual way to write "never".
    fn expiry(&self, row: &Row) -> Option<i64> {
        match row.column(self.schema.dataset.ttl?) {
            Value::Number(ttl) if *ttl > Number::ZERO => {
                ttl.rounded(0, RoundingMode::Ceiling).ok()?.to_integer()
            }
            _ => None,
        }
    }

    pub fn tally(&self) -> Tally {
        let names = self.schema.fields.iter().map(|field| field.name.clone());
        Tally {
            rows: self.rows,
            has_bad_lines: self.has_bad_lines,
            extents: names.zip(self.extents.iter().copied()).collect(),
        }
    }
}

fn add_cells(field: &Field, item: &Row, extent: &mut Extent, values: &mut Vec<Json>) {
    let mut cells_of = |row: &Row| match row.is_unreadable(field.column) {
        true => Cells::of(&Value::Unreadable, row.zone, extent),
        false => Cells::of(row.column(field.column), row.zone, extent),
    };
    if !field.per_line {
        let mut cells = cells_of(item);
        values.extend(field.cells().iter().map(|cell| cells.get_mut(*cell).take()));
        return;
    }
    let mut lines = Vec::from_iter(item.each_line().map(|line| cells_of(&line)));
    for cell in field.cells() {
        values.push(
            lines
                .iter_mut()
                .map(|cells| cells.get_mut(*cell).take())
                .collect(),
        );
    }
}

impl Tally {
    pub fn add(&mut self, other: &Self) {
        self.rows += other.rows;
        self.has_bad_lines |= other.has_bad_lines;
        for (name, extent) in &other.extents {
            self.extents.entry(name.clone()).or_default().widen(*extent);
        }
    }
}

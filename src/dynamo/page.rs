//! Decodes a response body straight into cells, with no map or string for each item.

use jiff::tz::TimeZone;
use jiter::{Jiter, JiterError, Peek};

use super::layout::{Attribute, Layout};
use crate::expr::Row;
use crate::value::Value;

#[derive(Debug, Default)]
pub struct Page {
    pub count: usize,
    /// `count` rows of the layout's item width.
    pub items: Vec<Value>,
    pub lines: Vec<Value>,
    /// Where each item's lines end in `lines`, if lines are read.
    line_ends: Vec<usize>,
    pub has_unreadable: bool,
    /// `LastEvaluatedKey`, or a batch's `UnprocessedKeys`.
    pub rest: Option<serde_json::Value>,
    pub units: f64,
}

#[derive(Debug, thiserror::Error)]
#[error("the response is not a whole page")]
pub struct Malformed;

impl From<JiterError> for Malformed {
    fn from(_: JiterError) -> Self {
        Self
    }
}

impl Page {
    /// Reads the body of a Query, Scan or BatchGetItem.
    pub fn decode(body: &[u8], layout: &Layout, zone: &TimeZone) -> Result<Self, Malformed> {
        let mut decoder = Decoder {
            json: Jiter::new(body),
            layout,
            zone,
            page: Self::default(),
        };
        decoder.response(body).map(|()| decoder.page)
    }

    /// The range of `lines` that holds one item's.
    pub fn lines_of(&self, item: usize) -> std::ops::Range<usize> {
        let end = |item: Option<usize>| {
            item.and_then(|item| self.line_ends.get(item))
                .copied()
                .unwrap_or(0)
        };
        end(item.checked_sub(1))..end(Some(item))
    }

    #[inline]
    pub fn row<'a>(&'a self, item: usize, layout: &'a Layout, zone: &'a TimeZone) -> Row<'a> {
        let cells = &self.items[item * layout.item_width..][..layout.item_width];
        Row {
            lines: &self.lines[self.lines_of(item)],
            line_width: layout.line_width,
            ..Row::new(zone, &layout.places, cells)
        }
    }
}

struct Decoder<'a> {
    json: Jiter<'a>,
    layout: &'a Layout<'a>,
    zone: &'a TimeZone,
    page: Page,
}

/// The row being filled: an item or a line, by where its cells start.
#[derive(Clone, Copy)]
enum Start {
    Item(usize),
    Line(usize),
}

impl Decoder<'_> {
    fn response(&mut self, body: &[u8]) -> Result<(), Malformed> {
        let (mut stated, mut is_batch) = (None, false);
        let mut key = self.json.next_object()?.map(String::from);
        while let Some(name) = key {
            match name.as_str() {
                "Items" => self.items()?,
                "Responses" => {
                    is_batch = true;
                    let mut has_table = self.json.next_object()?.is_some();
                    while has_table {
                        self.items()?;
                        has_table = self.json.next_key()?.is_some();
                    }
                }
                _ => {
                    let start = self.json.current_index();
                    self.json.next_skip()?;
                    let value: serde_json::Value =
                        serde_json::from_slice(&body[start..self.json.current_index()])
                            .map_err(|_| Malformed)?;
                    match name.as_str() {
                        "Count" => {
                            stated = value.as_u64().and_then(|count| usize::try_from(count).ok())
                        }
                        "LastEvaluatedKey" | "UnprocessedKeys" => {
                            self.page.rest = Some(value).filter(|rest| {
                                rest.as_object().is_some_and(|keys| !keys.is_empty())
                            });
                        }
                        "ConsumedCapacity" => {
                            self.page.units = value.get(0).unwrap_or(&value)["CapacityUnits"]
                                .as_f64()
                                .unwrap_or(0.0)
                                .max(0.0)
                        }
                        _ => {}
                    }
                }
            }
            key = self.json.next_key()?.map(String::from);
        }
        self.json.finish()?;
        match stated {
            // `Select=COUNT` gives no items. A megabyte holds no more than a million.
            Some(count @ ..=0x10_0000) if self.layout.item_width == 0 => self.page.count = count,
            Some(count) if count == self.page.count => {}
            None if is_batch => {}
            _ => return Err(Malformed),
        }
        Ok(())
    }

    fn items(&mut self) -> Result<(), Malformed> {
        let mut next = self.json.next_array()?;
        while next.is_some() {
            let start = self.page.items.len();
            self.page
                .items
                .resize_with(start + self.layout.item_width, Value::default);
            self.map(&self.layout.item, Start::Item(start))?;
            if self.layout.lines_cell.is_some() {
                self.page.line_ends.push(self.page.lines.len());
            }
            self.page.count += 1;
            next = self.json.array_step()?;
        }
        Ok(())
    }

    fn map(&mut self, parent: &Attribute, start: Start) -> Result<(), Malformed> {
        let find = |name: &str| parent.children.iter().find(|child| child.name == name);
        let mut next = self.json.next_object()?.map(find);
        while let Some(attribute) = next {
            match attribute {
                Some(attribute) => self.attribute(attribute, start)?,
                None => self.json.next_skip()?,
            }
            next = self.json.next_key()?.map(find);
        }
        Ok(())
    }

    /// Reads `{"S": "…"}` and its kin.
    #[inline]
    fn attribute(&mut self, attribute: &Attribute, start: Start) -> Result<(), Malformed> {
        match self.json.next_object_bytes()?.ok_or(Malformed)? {
            b"NULL" => self.json.next_skip()?,
            b"M" => {
                self.unreadable(attribute, start, false);
                self.map(attribute, start)?;
            }
            b"L" if attribute.holds_lines && attribute.cells.is_empty() => self.lines()?,
            b"S" | b"N" | b"BOOL"
                if attribute.children.is_empty()
                    && !attribute.holds_lines
                    && !attribute.cells.is_empty() =>
            {
                let text = match self.json.peek()? {
                    Peek::String => self.json.known_str()?,
                    peek if self.json.known_bool(peek)? => "true",
                    _ => "false",
                };
                for (cell, stored, ty) in &attribute.cells {
                    let value = stored.read(text, *ty, self.zone);
                    self.page.has_unreadable |= matches!(value, Value::Unreadable);
                    *self.page.cell(start, *cell) = value;
                }
            }
            _ => {
                self.json.next_skip()?;
                self.unreadable(attribute, start, true);
            }
        }
        if self.json.next_key_bytes()?.is_some() {
            Err(Malformed)
        } else {
            Ok(())
        }
    }

    fn lines(&mut self) -> Result<(), Malformed> {
        let mut next = self.json.next_array()?;
        while next.is_some() {
            let start = self.page.lines.len();
            self.page
                .lines
                .resize_with(start + self.layout.line_width, Value::default);
            self.attribute(&self.layout.line, Start::Line(start))?;
            next = self.json.array_step()?;
        }
        Ok(())
    }

    fn unreadable(&mut self, attribute: &Attribute, start: Start, with_children: bool) {
        let lines_cell = self.layout.lines_cell.filter(|_| attribute.holds_lines);
        for cell in attribute
            .cells
            .iter()
            .map(|(cell, ..)| *cell)
            .chain(lines_cell)
        {
            *self.page.cell(start, cell) = Value::Unreadable;
            self.page.has_unreadable = true;
        }
        if with_children {
            attribute
                .children
                .iter()
                .for_each(|child| self.unreadable(child, start, true));
        }
    }
}

impl Page {
    #[inline]
    fn cell(&mut self, start: Start, cell: usize) -> &mut Value {
        match start {
            Start::Item(start) => &mut self.items[start + cell],
            Start::Line(start) => &mut self.lines[start + cell],
        }
    }
}

//! Decodes a response body straight into cells, with no map or string for each item.

use jiff::tz::TimeZone;
use jiter::{Jiter, JiterError, Peek};

use super::layout::{Attribute, Layout};
use crate::expr::Row;
use crate::value::Value;

/// A page is a megabyte, and an item takes a byte at least.
const MAX_ITEMS: u64 = 1 << 20;

#[derive(Debug, Default)]
pub struct Page {
    pub count: usize,
    /// `count` rows of the layout's item width.
    pub items: Vec<Value>,
    pub lines: Vec<Value>,
    /// Where each item's lines end in `lines`, if lines are read.
    line_ends: Vec<usize>,
    text_bytes: usize,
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
        decoder.response(body)?;
        Ok(decoder.page)
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        (self.items.len() + self.lines.len()) * size_of::<Value>() + self.text_bytes
    }

    /// The range of `lines` that holds one item's.
    #[inline]
    pub fn lines_of(&self, item: usize) -> std::ops::Range<usize> {
        let Some(&end) = self.line_ends.get(item) else {
            return 0..0;
        };
        let start = if item == 0 {
            0
        } else {
            self.line_ends[item - 1]
        };
        start..end
    }

    pub fn rows<'a>(
        &'a self,
        layout: &'a Layout,
        zone: &'a TimeZone,
    ) -> impl DoubleEndedIterator<Item = Row<'a>> {
        (0..self.count).map(|item| self.row(item, layout, zone))
    }

    #[inline]
    fn cell(&mut self, start: Start, at: usize) -> &mut Value {
        match start {
            Start::Item(start) => &mut self.items[start + at],
            Start::Line(start) => &mut self.lines[start + at],
        }
    }

    #[inline]
    pub fn row<'a>(&'a self, item: usize, layout: &'a Layout, zone: &'a TimeZone) -> Row<'a> {
        let cells = &self.items[item * layout.item_width..][..layout.item_width];
        Row::new(zone, &layout.places, cells)
            .with_lines(&self.lines[self.lines_of(item)], layout.line_width)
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
        let mut stated_count = None;
        let mut is_batch = false;
        let mut key = self.json.next_object()?.map(String::from);
        while let Some(name) = key {
            match name.as_str() {
                "Items" => self.items()?,
                "Responses" => {
                    is_batch = true;
                    self.items_of_each_table()?;
                }
                "Count" => stated_count = self.small_value(body)?.as_u64(),
                "LastEvaluatedKey" | "UnprocessedKeys" => {
                    let rest = self.small_value(body)?;
                    let has_keys = rest.as_object().is_some_and(|keys| !keys.is_empty());
                    self.page.rest = has_keys.then_some(rest);
                }
                "ConsumedCapacity" => {
                    // A batch gives a list, with an entry for its one table.
                    let consumed = self.small_value(body)?;
                    let units = consumed.get(0).unwrap_or(&consumed)["CapacityUnits"].as_f64();
                    self.page.units = units.unwrap_or(0.0).max(0.0);
                }
                _ => self.json.next_skip()?,
            }
            key = self.json.next_key()?.map(String::from);
        }
        self.json.finish()?;
        match stated_count {
            // `Select=COUNT` gives no items.
            Some(count) if self.layout.item_width == 0 && count <= MAX_ITEMS => {
                self.page.count = count as usize
            }
            Some(count) if count == self.page.count as u64 => {}
            None if is_batch => {}
            _ => return Err(Malformed),
        }
        Ok(())
    }

    /// The next value as a tree, which is too slow for items but will do for the rest.
    fn small_value(&mut self, body: &[u8]) -> Result<serde_json::Value, Malformed> {
        let start = self.json.current_index();
        self.json.next_skip()?;
        serde_json::from_slice(&body[start..self.json.current_index()]).map_err(|_| Malformed)
    }

    fn items_of_each_table(&mut self) -> Result<(), Malformed> {
        let mut has_table = self.json.next_object()?.is_some();
        while has_table {
            self.items()?;
            has_table = self.json.next_key()?.is_some();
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
                self.mark_own_cells_unreadable(attribute, start);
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
                for cell in &attribute.cells {
                    let value = cell.stored.read(text, cell.ty, self.zone);
                    if let Value::Text(text) = &value {
                        self.page.text_bytes += text.len();
                    }
                    self.page.has_unreadable |= matches!(value, Value::Unreadable);
                    *self.page.cell(start, cell.at) = value;
                }
            }
            _ => {
                self.json.next_skip()?;
                self.mark_all_cells_unreadable(attribute, start);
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

    /// The attribute is a map, where a plain value or a list of lines was expected.
    fn mark_own_cells_unreadable(&mut self, attribute: &Attribute, start: Start) {
        let lines_cell = self.layout.lines_cell.filter(|_| attribute.holds_lines);
        for at in attribute.cells.iter().map(|cell| cell.at).chain(lines_cell) {
            *self.page.cell(start, at) = Value::Unreadable;
            self.page.has_unreadable = true;
        }
    }

    /// The attribute has a shape from which nothing can be read.
    fn mark_all_cells_unreadable(&mut self, attribute: &Attribute, start: Start) {
        self.mark_own_cells_unreadable(attribute, start);
        for child in &attribute.children {
            self.mark_all_cells_unreadable(child, start);
        }
    }
}

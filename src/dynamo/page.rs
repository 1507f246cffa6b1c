//! Decodes a response body straight into cells, with no map or string for each item.

use jiff::tz::TimeZone;
use jiter::{Jiter, JiterError, Peek};

use super::cells::{Cells, Elements, Start};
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
    /// What its texts, long numbers and lists hold besides their cells.
    pub(super) heap_bytes: usize,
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
        let mut decoder = Decoder::new(body, layout, zone);
        decoder.response(body)?;
        Ok(decoder.cells.page)
    }

    /// Reads items that each stand alone as JSON, as in an export.
    pub fn of_items(items: &[&[u8]], layout: &Layout, zone: &TimeZone) -> Result<Self, Malformed> {
        let mut decoder = Decoder::new(b"", layout, zone);
        for item in items {
            decoder.json = Jiter::new(item);
            decoder.item()?;
        }
        Ok(decoder.cells.page)
    }

    /// Says that the cells and lines that were added since the last item are one more.
    pub fn end_item(&mut self) {
        self.line_ends.push(self.lines.len());
        self.count += 1;
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        (self.items.len() + self.lines.len()) * size_of::<Value>() + self.heap_bytes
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
    pub fn row<'a>(&'a self, item: usize, layout: &'a Layout, zone: &'a TimeZone) -> Row<'a> {
        let cells = &self.items[item * layout.item_width..][..layout.item_width];
        Row::new(zone, &layout.places, cells)
            .with_lines(&self.lines[self.lines_of(item)], layout.line_width)
    }
}

struct Decoder<'a> {
    json: Jiter<'a>,
    cells: Cells<'a>,
}

impl<'a> Decoder<'a> {
    fn new(json: &'a [u8], layout: &'a Layout<'a>, zone: &'a TimeZone) -> Self {
        let page = Page::default();
        Self {
            json: Jiter::new(json),
            cells: Cells { layout, zone, page },
        }
    }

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
                    self.cells.page.rest = has_keys.then_some(rest);
                }
                "ConsumedCapacity" => {
                    // A batch gives a list, with an entry for its one table.
                    let consumed = self.small_value(body)?;
                    let units = consumed.get(0).unwrap_or(&consumed)["CapacityUnits"].as_f64();
                    self.cells.page.units = units.unwrap_or(0.0).max(0.0);
                }
                _ => self.json.next_skip()?,
            }
            key = self.json.next_key()?.map(String::from);
        }
        self.json.finish()?;
        match stated_count {
            // `Select=COUNT` gives no items.
            Some(count) if self.cells.layout.item_width == 0 && count <= MAX_ITEMS => {
                self.cells.page.count = count as usize
            }
            Some(count) if count == self.cells.page.count as u64 => {}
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
            self.item()?;
            next = self.json.array_step()?;
        }
        Ok(())
    }

    #[inline(always)]
    fn item(&mut self) -> Result<(), Malformed> {
        let layout = self.cells.layout;
        let start = self.cells.add_item();
        self.map(&layout.item, start)?;
        let page = &mut self.cells.page;
        if layout.lines_cell.is_some() {
            page.line_ends.push(page.lines.len());
        }
        page.count += 1;
        Ok(())
    }

    fn map(&mut self, parent: &Attribute, start: Start) -> Result<(), Malformed> {
        let mut next = self.json.next_object()?.map(|name| parent.child(name));
        while let Some(attribute) = next {
            match attribute {
                Some(attribute) => self.attribute(attribute, start)?,
                None => self.json.next_skip()?,
            }
            next = self.json.next_key()?.map(|name| parent.child(name));
        }
        Ok(())
    }

    /// Reads `{"S": "…"}` and its kin.
    #[inline]
    fn attribute(&mut self, attribute: &Attribute, start: Start) -> Result<(), Malformed> {
        match self.json.next_object_bytes()?.ok_or(Malformed)? {
            b"S" | b"N" | b"BOOL" => {
                let text = plain_text(&mut self.json)?;
                self.cells.plain(attribute, start, text);
            }
            b"NULL" => self.json.next_skip()?,
            b"M" => {
                self.cells.mark_own_unreadable(attribute, start);
                self.map(attribute, start)?;
            }
            b"L" if attribute.holds_lines && attribute.cells.is_empty() => self.lines()?,
            b"L" | b"SS" | b"NS" => {
                let elements = self.elements()?;
                self.cells.list(attribute, start, &elements);
            }
            _ => {
                self.json.next_skip()?;
                self.cells.mark_all_unreadable(attribute, start);
            }
        }
        self.end_of_attribute()
    }

    #[inline(always)]
    fn end_of_attribute(&mut self) -> Result<(), Malformed> {
        match self.json.next_key_bytes()? {
            Some(_) => Err(Malformed),
            None => Ok(()),
        }
    }

    fn lines(&mut self) -> Result<(), Malformed> {
        let mut next = self.json.next_array()?;
        while next.is_some() {
            let start = self.cells.add_line();
            self.attribute(&self.cells.layout.line, start)?;
            next = self.json.array_step()?;
        }
        Ok(())
    }

    /// A set holds bare texts, and a list holds attributes.
    #[inline(never)]
    fn elements(&mut self) -> Result<Elements, Malformed> {
        let mut texts = Vec::new();
        let mut are_plain = true;
        let mut next = self.json.next_array()?;
        while let Some(peek) = next {
            if peek == Peek::String {
                texts.push(self.json.known_str()?.into());
            } else {
                match self.json.next_object_bytes()?.ok_or(Malformed)? {
                    b"S" | b"N" | b"BOOL" => texts.push(plain_text(&mut self.json)?.into()),
                    tag => {
                        are_plain &= tag == b"NULL";
                        self.json.next_skip()?;
                    }
                }
                self.end_of_attribute()?;
            }
            next = self.json.array_step()?;
        }
        Ok(are_plain.then_some(texts))
    }
}

#[inline(always)]
fn plain_text<'j>(json: &'j mut Jiter) -> Result<&'j str, JiterError> {
    Ok(match json.peek()? {
        Peek::String => json.known_str()?,
        peek if json.known_bool(peek)? => "true",
        _ => "false",
    })
}

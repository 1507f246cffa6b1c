//! Puts the values of attributes into the cells of a page's rows, whether they come as DynamoDB's JSON or plain JSON.

use jiff::tz::TimeZone;
use jiter::{Jiter, JiterError, Peek};

use super::layout::{Attribute, Layout};
use super::page::Page;
use crate::value::Value;

/// The row being filled: an item or a line, by where its cells start.
#[derive(Clone, Copy)]
pub enum Start {
    Item(usize),
    Line(usize),
}

pub struct Cells<'a> {
    pub layout: &'a Layout<'a>,
    pub zone: &'a TimeZone,
    pub page: Page,
}

/// The texts of a set's or list's values; `None` if one of them is no plain value.
pub type Elements = Option<Vec<String>>;

impl Cells<'_> {
    pub fn add_item(&mut self) -> Start {
        let start = self.page.items.len();
        self.page
            .items
            .resize_with(start + self.layout.item_width, Value::default);
        Start::Item(start)
    }

    pub fn add_line(&mut self) -> Start {
        let start = self.page.lines.len();
        self.page
            .lines
            .resize_with(start + self.layout.line_width, Value::default);
        Start::Line(start)
    }

    #[inline(always)]
    fn set(&mut self, start: Start, at: usize, value: Value) {
        self.page.heap_bytes += value.heap_bytes();
        self.page.has_unreadable |= matches!(value, Value::Unreadable);
        match start {
            Start::Item(start) => self.page.items[start + at] = value,
            Start::Line(start) => self.page.lines[start + at] = value,
        }
    }

    /// The attribute is a text, a number or a truth value.
    #[inline(always)]
    pub fn plain(&mut self, attribute: &Attribute, start: Start, text: &str) {
        if attribute.is_plain {
            self.read_own(attribute, start, text);
        } else {
            self.json_in_text(attribute, start, text);
        }
    }

    #[inline(always)]
    fn read_own(&mut self, attribute: &Attribute, start: Start, text: &str) {
        for cell in &attribute.cells {
            self.set(start, cell.at, cell.stored.read(text, cell.ty, self.zone));
        }
    }

    /// The attribute is a set, or a list that does not hold lines.
    pub fn list(&mut self, attribute: &Attribute, start: Start, elements: &Elements) {
        if !attribute.children.is_empty() || attribute.holds_lines {
            self.mark_all_unreadable(attribute, start);
        }
        for cell in &attribute.cells {
            let list = elements
                .as_ref()
                .and_then(|texts| cell.stored.read_list(texts, cell.ty, self.zone));
            self.set(start, cell.at, list.unwrap_or(Value::Unreadable));
        }
    }

    /// The attribute is a map, where a plain value or a list of lines may have been expected.
    pub fn mark_own_unreadable(&mut self, attribute: &Attribute, start: Start) {
        let lines_cell = self.layout.lines_cell.filter(|_| attribute.holds_lines);
        for at in attribute.cells.iter().map(|cell| cell.at).chain(lines_cell) {
            self.set(start, at, Value::Unreadable);
        }
    }

    /// The attribute has a shape from which nothing can be read.
    pub fn mark_all_unreadable(&mut self, attribute: &Attribute, start: Start) {
        self.mark_own_unreadable(attribute, start);
        for child in &attribute.children {
            self.mark_all_unreadable(child, start);
        }
    }

    /// A map or a list was expected, and applications often keep one as JSON in a text.
    #[cold]
    fn json_in_text(&mut self, attribute: &Attribute, start: Start, text: &str) {
        let mut json = Jiter::new(text.as_bytes());
        let lines_before = self.page.lines.len();
        let is_json = text.trim_start().starts_with(['{', '['])
            && self
                .json_value(&mut json, attribute, start)
                .and_then(|()| json.finish())
                .is_ok();
        if !is_json {
            if attribute.holds_lines {
                self.page.lines.truncate(lines_before);
            }
            self.mark_all_unreadable(attribute, start);
        }
        // A field may want the text itself, beside others that want what is in it.
        for cell in attribute
            .cells
            .iter()
            .filter(|cell| cell.ty.element().is_none())
        {
            self.set(start, cell.at, cell.stored.read(text, cell.ty, self.zone));
        }
    }

    fn json_value(
        &mut self,
        json: &mut Jiter,
        attribute: &Attribute,
        start: Start,
    ) -> Result<(), JiterError> {
        match json.peek()? {
            Peek::Null => json.known_null()?,
            Peek::Object => {
                self.mark_own_unreadable(attribute, start);
                let mut next = json.known_object()?.map(|name| attribute.child(name));
                while let Some(child) = next {
                    match child {
                        Some(child) => self.json_value(json, child, start)?,
                        None => json.next_skip()?,
                    }
                    next = json.next_key()?.map(|name| attribute.child(name));
                }
            }
            Peek::Array if attribute.holds_lines => {
                let mut next = json.known_array()?;
                while next.is_some() {
                    let line = self.add_line();
                    self.json_value(json, &self.layout.line, line)?;
                    next = json.array_step()?;
                }
            }
            Peek::Array => {
                let elements = json_elements(json)?;
                self.list(attribute, start, &elements);
            }
            peek => {
                let text = json_text(json, peek)?;
                self.plain(attribute, start, &text);
            }
        }
        Ok(())
    }
}

fn json_elements(json: &mut Jiter) -> Result<Elements, JiterError> {
    let mut texts = Vec::new();
    let mut are_plain = true;
    let mut next = json.known_array()?;
    while let Some(peek) = next {
        if matches!(peek, Peek::Object | Peek::Array | Peek::Null) {
            are_plain &= peek == Peek::Null;
            json.known_skip(peek)?;
        } else {
            texts.push(json_text(json, peek)?);
        }
        next = json.array_step()?;
    }
    Ok(are_plain.then_some(texts))
}

/// A number keeps all its digits, since it never passes through a float.
fn json_text(json: &mut Jiter, peek: Peek) -> Result<String, JiterError> {
    Ok(match peek {
        Peek::String => json.known_str()?.into(),
        Peek::True | Peek::False => json.known_bool(peek)?.to_string(),
        _ => String::from_utf8_lossy(json.next_number_bytes()?).into(),
    })
}

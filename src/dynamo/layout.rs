//! Which attributes are read, and which cell of a row each one fills.

use crate::catalog::{Column, ColumnId, Dataset, Stored};
use crate::expr::Place;
use crate::value::Type;

#[derive(Debug)]
pub struct Layout<'a> {
    /// By column.
    pub places: Vec<Place>,
    pub item_width: usize,
    /// At least 1, so that lines can be counted when none of their fields is read.
    pub line_width: usize,
    /// The item's cell that is marked when its lines are no list.
    pub lines_cell: Option<usize>,
    pub(super) item: Attribute<'a>,
    pub(super) line: Attribute<'a>,
}

/// An attribute that fills cells, holds others that do, or holds the lines.
#[derive(Debug, Default)]
pub(super) struct Attribute<'a> {
    pub name: &'a str,
    /// Several fields can be read from one attribute, such as the parts of a key.
    pub cells: Vec<Cell<'a>>,
    pub children: Vec<Attribute<'a>>,
    pub holds_lines: bool,
    /// All that is wanted of it is a text, a number or a truth value.
    pub is_plain: bool,
}

#[derive(Debug)]
pub(super) struct Cell<'a> {
    /// A position in the item's row or the line's.
    pub at: usize,
    pub stored: &'a Stored,
    pub ty: Type,
}

impl<'a> Layout<'a> {
    /// Linked columns get a cell too, which is left for the link to fill.
    pub fn new(dataset: &'a Dataset, columns: impl IntoIterator<Item = ColumnId>) -> Self {
        let mut layout = Self {
            places: vec![Place::Absent; dataset.columns.len()],
            item_width: 0,
            line_width: 0,
            lines_cell: None,
            item: Attribute::default(),
            line: Attribute::default(),
        };
        for id in columns {
            if layout.places[id] == Place::Absent {
                layout.places[id] = layout.add_cell(&dataset.columns[id]);
            }
        }
        layout.line_width = layout.line_width.max(1);
        layout
    }

    /// Reads each item's nested lines too, if the dataset has any.
    pub fn with_lines(mut self, dataset: &'a Dataset) -> Self {
        if let Some(path) = &dataset.lines_path {
            let attribute = self.item.descend(path);
            attribute.holds_lines = true;
            attribute.is_plain = false;
            self.lines_cell = Some(self.item_width);
            self.item_width += 1;
        }
        self
    }

    fn add_cell(&mut self, column: &'a Column) -> Place {
        let (width, root) = if column.per_line {
            (&mut self.line_width, &mut self.line)
        } else {
            (&mut self.item_width, &mut self.item)
        };
        let at = *width;
        *width += 1;
        if let Some(stored) = column.stored() {
            let others = stored.other_names.iter().map(std::slice::from_ref);
            for path in others.chain([&stored.path[..]]) {
                root.descend(path).add(Cell {
                    at,
                    stored,
                    ty: column.ty,
                });
            }
        }
        if column.per_line {
            Place::Line(at)
        } else {
            Place::Item(at)
        }
    }

    /// What to ask DynamoDB for. Asked for a nested path, it would leave out a parent that is no map, and the value
    /// would pass for a missing one.
    pub fn top_level_attributes(&self) -> Vec<&'a str> {
        self.item
            .children
            .iter()
            .map(|attribute| attribute.name)
            .collect()
    }
}

impl<'a> Attribute<'a> {
    fn descend(&mut self, path: &'a [String]) -> &mut Self {
        let Some((name, rest)) = path.split_first() else {
            return self;
        };
        self.is_plain = false;
        let at = self
            .children
            .iter()
            .position(|child| child.name == name)
            .unwrap_or_else(|| {
                self.children.push(Self {
                    name,
                    ..Self::default()
                });
                self.children.len() - 1
            });
        self.children[at].descend(rest)
    }

    fn add(&mut self, cell: Cell<'a>) {
        self.cells.push(cell);
        let wants_a_list = self.cells.iter().any(|cell| cell.ty.element().is_some());
        self.is_plain = self.children.is_empty() && !self.holds_lines && !wants_a_list;
    }

    #[inline(always)]
    pub fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.name == name)
    }
}

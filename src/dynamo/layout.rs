//! Which attributes are read, and which cell of a row each one fills.

use crate::catalog::{ColumnId, Dataset, Stored};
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
    pub cells: Vec<(usize, &'a Stored, Type)>,
    pub children: Vec<Attribute<'a>>,
    pub holds_lines: bool,
}

impl<'a> Layout<'a> {
    /// Linked columns get a cell too, which is left for the link to fill.
    pub fn new(
        dataset: &'a Dataset,
        columns: impl IntoIterator<Item = ColumnId>,
        with_lines: bool,
    ) -> Self {
        let mut layout = Self {
            places: vec![Place::Absent; dataset.columns.len()],
            item_width: 0,
            line_width: 0,
            lines_cell: None,
            item: Attribute::default(),
            line: Attribute::default(),
        };
        for id in columns {
            let column = &dataset.columns[id];
            if layout.places[id] != Place::Absent {
                continue;
            }
            let (width, root) = match column.per_line {
                true => (&mut layout.line_width, &mut layout.line),
                false => (&mut layout.item_width, &mut layout.item),
            };
            layout.places[id] = if column.per_line {
                Place::Line(*width)
            } else {
                Place::Item(*width)
            };
            if let Some(stored) = column.stored() {
                root.descend(&stored.path)
                    .cells
                    .push((*width, stored, column.ty));
            }
            *width += 1;
        }
        if let Some(path) = dataset.lines_path.as_ref().filter(|_| with_lines) {
            layout.item.descend(path).holds_lines = true;
            layout.lines_cell = Some(layout.item_width);
            layout.item_width += 1;
        }
        layout.line_width = layout.line_width.max(1);
        layout
    }

    pub fn top_level_attributes(&self) -> Vec<&'a str> {
        self.item
            .children
            .iter()
            .map(|attribute| attribute.name)
            .collect()
    }

    /// The paths to ask for. DynamoDB refuses two that overlap, so a parent stands for its children.
    pub fn paths(&self) -> Vec<Vec<&'a str>> {
        self.item
            .children
            .iter()
            .flat_map(Attribute::paths)
            .collect()
    }
}

impl<'a> Attribute<'a> {
    fn descend(&mut self, path: &'a [String]) -> &mut Self {
        let Some((name, rest)) = path.split_first() else {
            return self;
        };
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

    fn paths(&self) -> Vec<Vec<&'a str>> {
        if self.holds_lines || !self.cells.is_empty() {
            return vec![vec![self.name]];
        }
        self.children
            .iter()
            .flat_map(Self::paths)
            .map(|rest| [vec![self.name], rest].concat())
            .collect()
    }
}

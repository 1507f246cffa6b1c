//! Fills in the linked cells of a page's rows.

use super::{Break, LiveTables, links};
use crate::catalog::{ColumnId, Origin};
use crate::dynamo::{Layout, Page};
use crate::expr::{Place, Row};
use crate::query::{Lookup, Query};
use crate::value::Value;

pub struct Linker<'l> {
    query: &'l Query<'l>,
    layout: &'l Layout<'l>,
    cells: Vec<LinkedCell<'l>>,
}

/// A cell that is filled in after the page is read, from cells that are filled in before it.
struct LinkedCell<'l> {
    /// `None` for a key of several fields, which is only put together.
    lookup: Option<Lookup<'l>>,
    key: Vec<ColumnId>,
    value: Place,
}

impl<'l> Linker<'l> {
    pub fn new(query: &'l Query<'l>, layout: &'l Layout<'l>) -> Self {
        let dataset = query.dataset();
        let mut cells = Vec::new();
        for (column, (described, &value)) in dataset.columns.iter().zip(&layout.places).enumerate()
        {
            let key = match &described.origin {
                _ if value == Place::Absent => continue,
                Origin::Stored(_) => continue,
                Origin::Linked { link, .. } => vec![dataset.links[*link].by],
                Origin::Key(parts) => parts.clone(),
            };
            cells.push(LinkedCell {
                lookup: query.lookup(column),
                key,
                value,
            });
        }
        Self {
            query,
            layout,
            cells,
        }
    }

    pub fn has_links(&self) -> bool {
        !self.cells.is_empty()
    }

    /// `items` are positions in the page, in order. It gives the bytes by which the page grew.
    pub async fn fill(
        &self,
        tables: &LiveTables<'_>,
        page: &mut Page,
        items: impl Iterator<Item = usize> + Clone,
    ) -> Result<usize, Break> {
        let mut bytes = 0;
        for link in &self.cells {
            let cells = self.keys_in_cells(page, items.clone(), link);
            let Some(lookup) = &link.lookup else {
                bytes += cells.iter().map(|cell| cell.heap_bytes()).sum::<usize>();
                continue;
            };
            let filled = links::look_up(tables, lookup, cells).await?;
            page.has_unreadable |= filled.has_unreadable;
            bytes += filled.bytes;
        }
        Ok(bytes)
    }

    /// Puts each row's key in the row's cell for a linked value, and gives those cells.
    fn keys_in_cells<'p>(
        &self,
        page: &'p mut Page,
        items: impl Iterator<Item = usize>,
        link: &LinkedCell,
    ) -> Vec<&'p mut Value> {
        let layout = self.layout;
        let key_of = |row: Row| match link.key[..] {
            [only] => row.column(only).clone(),
            _ if link.key.iter().any(|part| row.column(*part).is_null()) => Value::Null,
            _ => Value::List(
                link.key
                    .iter()
                    .map(|part| row.column(*part).clone())
                    .collect(),
            ),
        };
        // Each key, after the position of its cell.
        let mut keys = Vec::with_capacity(items.size_hint().0);
        for item in items {
            let row = page.row(item, layout, self.query.zone());
            match link.value {
                Place::Item(at) => keys.push((item * layout.item_width + at, key_of(row))),
                Place::Line(at) => {
                    let cells = page.lines_of(item).skip(at).step_by(layout.line_width);
                    keys.extend(cells.zip(row.each_line().map(key_of)));
                }
                Place::Absent => {}
            }
        }
        let cells = if matches!(link.value, Place::Item(_)) {
            &mut page.items
        } else {
            &mut page.lines
        };
        let mut keys = keys.into_iter().peekable();
        let filled = cells.iter_mut().enumerate().filter_map(|(at, cell)| {
            (_, *cell) = keys.next_if(|(wanted, _)| *wanted == at)?;
            Some(cell)
        });
        filled.collect()
    }
}

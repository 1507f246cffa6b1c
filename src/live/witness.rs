//! Notes what the items of a call show besides its figures: the signs that the config or a literal is wrong.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::prepared::Prepared;
use crate::budget::lock;
use crate::catalog::{ColumnId, Dataset};
use crate::dynamo::Page;
use crate::expr::{EvalError, LineAnswers, Place, Row};
use crate::query::Watch;
use crate::value::Value;

pub struct Witness<'s> {
    prepared: &'s Prepared<'s>,
    seen: Mutex<Seen>,
}

pub struct Seen {
    /// The stored columns for which no item has had a value. It is `None` until some item has been read.
    pub empty_columns: Option<Vec<ColumnId>>,
    /// Some row is dated after today, though the config says that none can be.
    pub has_row_ahead: bool,
    pub watches: Vec<Watch>,
}

/// The witness, for as long as one page is looked through.
pub struct PageWitness<'p> {
    seen: MutexGuard<'p, Seen>,
    watching: Vec<Watching>,
}

/// A watch that is not settled yet.
struct Watching {
    /// A position in [`Seen::watches`].
    watch: usize,
    is_per_line: bool,
}

/// When a watch's subject can be worked out.
#[derive(PartialEq)]
enum Pass {
    Stored,
    /// Only once the item's links are filled in.
    Linked,
}

impl<'s> Witness<'s> {
    pub fn new(prepared: &'s Prepared<'s>) -> Self {
        let seen = Seen {
            empty_columns: None,
            has_row_ahead: false,
            watches: prepared.query.watches(),
        };
        Self {
            prepared,
            seen: Mutex::new(seen),
        }
    }

    pub fn of_page(&self, page: &Page) -> PageWitness<'_> {
        let mut witness = self.for_pass(Pass::Stored);
        if page.count > 0 {
            let layout = &self.prepared.layout;
            let columns = &self.prepared.query.dataset().columns;
            let all_stored = || {
                (0..columns.len())
                    .filter(|column| columns[*column].stored().is_some())
                    .collect()
            };
            witness
                .seen
                .empty_columns
                .get_or_insert_with(all_stored)
                .retain(|column| match layout.places[*column] {
                    Place::Item(at) => page
                        .items
                        .iter()
                        .skip(at)
                        .step_by(layout.item_width)
                        .all(|cell| *cell == Value::Null),
                    Place::Line(_) => page.lines.is_empty(),
                    Place::Absent => false,
                });
        }
        witness
    }

    pub fn observe_linked<'r>(
        &self,
        mut items: impl Iterator<Item = Row<'r>>,
    ) -> Result<(), EvalError> {
        let mut witness = self.for_pass(Pass::Linked);
        items.try_for_each(|item| witness.observe(&item))
    }

    fn for_pass(&self, pass: Pass) -> PageWitness<'_> {
        let dataset = self.prepared.query.dataset();
        let seen = lock(&self.seen);
        let mut watching = Vec::new();
        for (at, watch) in seen.watches.iter().enumerate() {
            if !watch.is_settled() && pass_of(watch, dataset) == pass {
                let is_per_line = watch
                    .subject
                    .columns()
                    .any(|column| dataset.columns[column].per_line);
                watching.push(Watching {
                    watch: at,
                    is_per_line,
                });
            }
        }
        PageWitness { seen, watching }
    }

    pub fn has_seen_ahead(&self) -> bool {
        lock(&self.seen).has_row_ahead
    }

    pub fn into_seen(self) -> Seen {
        self.seen
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

fn pass_of(watch: &Watch, dataset: &Dataset) -> Pass {
    if watch
        .subject
        .columns()
        .any(|column| dataset.link_key(column).is_some())
    {
        Pass::Linked
    } else {
        Pass::Stored
    }
}

impl PageWitness<'_> {
    pub fn saw_row_ahead(&mut self) {
        self.seen.has_row_ahead = true;
    }

    #[inline]
    pub fn observe(&mut self, item: &Row) -> Result<(), EvalError> {
        for watching in &self.watching {
            let watch = &mut self.seen.watches[watching.watch];
            if watch.is_settled() {
                continue;
            }
            if !watching.is_per_line {
                watch.observe(item);
                continue;
            }
            let answers = LineAnswers::default();
            for line in item.remembering(&answers).each_line() {
                line.spend(1)?;
                watch.observe(&line);
            }
        }
        Ok(())
    }
}

//! Fetches the rows that links lead to. Each key is fetched once a question, and a missing target gives nulls.

use std::collections::BTreeSet;

use foldhash::HashMap;
use futures::TryStreamExt;
use indexmap::IndexSet;
use tokio::sync::Mutex;

use super::{Break, LiveTables};
use crate::bind::Binder;
use crate::budget::{Exhausted, Memory, Reservation};
use crate::catalog::{Dataset, DatasetId};
use crate::dynamo::Layout;
use crate::expr::{EvalError, Expr, Row};
use crate::failure::Failure;
use crate::plan::Blanks;
use crate::query::{Lookup, View};
use crate::value::{Value, bytes_of};

/// One question's fetched rows, by dataset. The lock is held while fetching, so that no key is asked for twice.
#[derive(Default)]
pub struct LinkCache(Mutex<HashMap<DatasetId, Known>>);

struct Known {
    /// A row's linkable fields, by its key. There are none for a row that is missing, or not the caller's to see.
    rows: HashMap<Value, Box<[Value]>>,
    room: Reservation,
}

/// What a lookup put in its cells.
pub struct Filled {
    pub has_unreadable: bool,
    pub bytes: usize,
    /// One long text can be copied into very many cells, so the copies are counted as they are made.
    room: Reservation,
}

/// Replaces the key in each cell by the lookup's field.
pub(super) async fn look_up(
    tables: &LiveTables<'_>,
    lookup: &Lookup<'_>,
    cells: Vec<&mut Value>,
) -> Result<Filled, Break> {
    let memory = &tables.workspace.memory;
    let mut cache = tables.links.0.lock().await;
    let known = cache
        .entry(lookup.target.dataset.id)
        .or_insert_with(|| Known::new(memory));
    let mut filled = Filled {
        has_unreadable: false,
        bytes: 0,
        room: memory.reservation(),
    };

    let waiting = known.fill(cells, lookup.field, &mut filled)?;
    if !waiting.is_empty() {
        let keys = waiting.iter().map(|cell| Value::clone(cell)).collect();
        fetch(tables, &lookup.target, keys, known).await?;
        known.fill(waiting, lookup.field, &mut filled)?;
    }
    Ok(filled)
}

impl Known {
    fn new(memory: &Memory) -> Self {
        Self {
            rows: HashMap::default(),
            room: memory.reservation(),
        }
    }

    fn insert(&mut self, key: Value, fields: Box<[Value]>) -> Result<(), Exhausted> {
        self.room
            .grow(3 * size_of::<Value>() + key.heap_bytes() + bytes_of(&fields))?;
        self.rows.insert(key, fields);
        Ok(())
    }

    /// Fills the cells whose keys are known, and gives the others back.
    fn fill<'c>(
        &self,
        cells: Vec<&'c mut Value>,
        field: usize,
        filled: &mut Filled,
    ) -> Result<Vec<&'c mut Value>, Exhausted> {
        let mut waiting = Vec::new();
        for cell in cells {
            if cell.is_null() {
                *cell = Value::Null;
            } else if let Some(fields) = self.rows.get(cell) {
                *cell = fields.get(field).cloned().unwrap_or_default();
                filled.note(cell)?;
            } else {
                waiting.push(cell);
            }
        }
        Ok(waiting)
    }
}

impl Filled {
    #[inline]
    fn note(&mut self, value: &Value) -> Result<(), Exhausted> {
        self.has_unreadable |= matches!(value, Value::Unreadable);
        match value.heap_bytes() {
            0 => Ok(()),
            bytes => {
                self.bytes += bytes;
                self.room.grow(bytes)
            }
        }
    }
}

/// Makes every one of `keys` known.
async fn fetch(
    tables: &LiveTables<'_>,
    target: &View<'_>,
    keys: BTreeSet<Value>,
    known: &mut Known,
) -> Result<(), Break> {
    let dataset = target.dataset;
    let catalog = tables.access.catalog;
    let storage = catalog.storage(dataset);
    let (Some(identity), Some(table_key)) = (dataset.identity, storage.table_key()) else {
        unreachable!("a config loads only if each link's target has a key of one field");
    };
    let fields = linkable_fields(tables, dataset)?;
    let columns = fields
        .iter()
        .flat_map(Expr::columns)
        .chain(target.columns())
        .chain([identity]);
    let mut layout = Layout::new(dataset, columns);
    if fields.iter().any(Expr::looks_at_lines) {
        layout = layout.with_lines(dataset);
    }

    let stored_key = |key: &Value| {
        Blanks::default()
            .with_value(identity, key.clone())
            .key(table_key.templates())
    };
    let stored_keys: IndexSet<_> = keys.iter().filter_map(stored_key).collect();
    let mut batches = tables
        .reader
        .items(storage, &Vec::from_iter(stored_keys), &layout);
    while let Some(pages) = batches.try_next().await? {
        for row in pages
            .iter()
            .flat_map(|page| page.rows(&layout, &catalog.zone))
        {
            if target.admits(&row) {
                let row = row.timed_by(&tables.workspace.stopwatch);
                let values: Result<_, _> = fields
                    .iter()
                    .map(|field| value_of(field, &row, dataset))
                    .collect();
                known.insert(row.column(identity).clone(), values?)?;
            }
        }
    }
    for key in keys {
        if !known.rows.contains_key(&key) {
            known.insert(key, Box::default())?;
        }
    }
    Ok(())
}

fn linkable_fields(tables: &LiveTables, dataset: &Dataset) -> Result<Vec<Expr>, Failure> {
    let mut binder = Binder::new(tables.access.catalog, dataset, tables.access.now);
    let fields = dataset
        .linkable_fields()
        .map(|(name, _)| Ok(binder.field(name).map_err(Failure::Input)?.expr));
    fields.collect()
}

/// Links are one hop deep, so a field that is computed from a further link has no value here.
fn value_of(field: &Expr, row: &Row, dataset: &Dataset) -> Result<Value, Exhausted> {
    if field
        .columns()
        .any(|column| dataset.link_key(column).is_some() || row.is_unreadable(column))
    {
        return Ok(Value::Unreadable);
    }
    match field.owned(row) {
        Ok(value) => Ok(value),
        Err(EvalError::Exhausted(exhausted)) => Err(exhausted),
        Err(_) => Ok(Value::Unreadable),
    }
}

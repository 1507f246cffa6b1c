//! Fetches the rows that links lead to. Each key is fetched once a question, by itself or in a scan, and a missing target gives nulls.

use std::collections::BTreeSet;

use foldhash::HashMap;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use indexmap::IndexSet;
use tokio::sync::Mutex;

use super::{Break, LiveTables};
use crate::bind;
use crate::budget::{Exhausted, Memory, Reservation};
use crate::catalog::{DatasetId, Storage};
use crate::dynamo::{Cursor, Layout, Page, Stop};
use crate::expr::{EvalError, Expr, Row};
use crate::failure::Failure;
use crate::plan::{self, Blanks, KeyValue, Plan, Target};
use crate::query::{Lookup, View};
use crate::value::{Value, bytes_of};

/// One batch holds this many, so they take no longer than asking for the table's size would.
const FEW_KEYS: usize = 100;
/// About how much more room a row takes here than in the table.
const BYTES_IN_MEMORY_A_BYTE: usize = 4;

/// One question's fetched rows, by dataset. The lock is held while fetching, so that no key is asked for twice.
#[derive(Default)]
pub struct LinkCache(Mutex<HashMap<DatasetId, Known>>);

struct Known {
    /// A row's linkable fields, by its key. There are none for a row that is missing, or not the caller's to see.
    rows: HashMap<Value, Box<[Value]>>,
    /// The whole table has been read, so a key that is not in `rows` has no row.
    is_whole: bool,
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
            is_whole: false,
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
            } else if self.is_whole {
                *cell = Value::Null;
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
    let fields = bind::linkable_fields(tables.access.catalog, dataset, tables.access.now)
        .map_err(Failure::Input)?;
    let columns = fields
        .iter()
        .flat_map(Expr::columns)
        .chain(target.columns())
        .chain(dataset.key_fields.iter().copied());
    let mut layout = Layout::new(dataset, columns);
    if fields.iter().any(Expr::looks_at_lines) {
        layout = layout.with_lines(dataset);
    }
    let fetcher = Fetcher {
        tables,
        target,
        storage: tables.access.catalog.storage(dataset),
        fields,
        layout,
    };
    if fetcher
        .is_cheaper_to_scan(known.rows.len() + keys.len())
        .await
    {
        fetcher.scan(known).await
    } else {
        fetcher.by_keys(keys, known).await
    }
}

struct Fetcher<'f> {
    tables: &'f LiveTables<'f>,
    target: &'f View<'f>,
    storage: &'f Storage,
    /// One for each of the target's linkable fields.
    fields: Vec<Expr>,
    layout: Layout<'f>,
}

impl Fetcher<'_> {
    /// How many more keys are to come is unknown. Scanning once the lookups so far would cost as much as a scan never
    /// costs more than twice the better choice.
    async fn is_cheaper_to_scan(&self, keys_so_far: usize) -> bool {
        if !self.storage.may_scan || keys_so_far <= FEW_KEYS {
            return false;
        }
        let Some(bytes) = self.tables.reader.table_bytes(&self.storage.table).await else {
            return false;
        };
        let fits =
            bytes as usize * BYTES_IN_MEMORY_A_BYTE < self.tables.workspace.memory.limit() / 2;
        fits && plan::cost_more_than_a_scan(keys_so_far, bytes)
    }

    async fn scan(&self, known: &mut Known) -> Result<(), Break> {
        let plan = Plan::scan();
        let pages_of = |at: usize| self.pages(&plan.reads[at].target).boxed();
        let mut pages = stream::select_all((0..plan.reads.len()).map(pages_of));
        while let Some(page) = pages.try_next().await? {
            self.take(&page, known)?;
        }
        known.is_whole = true;
        Ok(())
    }

    fn pages<'p>(&'p self, segment: &'p Target) -> impl Stream<Item = Result<Page, Stop>> {
        stream::try_unfold(
            Cursor::new(self.storage, None, segment),
            move |mut cursor| async move {
                if cursor.is_done {
                    return Ok(None);
                }
                let page = self
                    .tables
                    .reader
                    .next_page(&mut cursor, &self.layout)
                    .await?;
                Ok(Some((page, cursor)))
            },
        )
    }

    async fn by_keys(&self, keys: BTreeSet<Value>, known: &mut Known) -> Result<(), Break> {
        let stored_keys: IndexSet<_> = keys.iter().filter_map(|key| self.stored_key(key)).collect();
        let mut batches =
            self.tables
                .reader
                .items(self.storage, &Vec::from_iter(stored_keys), &self.layout);
        while let Some(pages) = batches.try_next().await? {
            pages.iter().try_for_each(|page| self.take(page, known))?;
        }
        for key in keys {
            if !known.rows.contains_key(&key) {
                known.insert(key, Box::default())?;
            }
        }
        Ok(())
    }

    /// `None` if no item can have such a key.
    fn stored_key(&self, key: &Value) -> Option<Vec<KeyValue>> {
        let parts = match key {
            Value::List(parts) => parts,
            _ => std::slice::from_ref(key),
        };
        let filled = self.target.dataset.key_fields.iter().zip(parts);
        let blanks = filled.fold(Blanks::default(), |blanks, (column, value)| {
            blanks.with_value(*column, value.clone())
        });
        blanks.key(self.storage.table_key()?.templates())
    }

    fn take(&self, page: &Page, known: &mut Known) -> Result<(), Exhausted> {
        let dataset = self.target.dataset;
        for row in page
            .rows(&self.layout, &self.tables.access.catalog.zone)
            .filter(|row| self.target.admits(row))
        {
            let row = row.timed_by(&self.tables.workspace.stopwatch);
            let key = match dataset.identity {
                Some(only) => row.column(only).clone(),
                None => Value::List(
                    dataset
                        .key_fields
                        .iter()
                        .map(|part| row.column(*part).clone())
                        .collect(),
                ),
            };
            let values: Result<_, _> = self
                .fields
                .iter()
                .map(|field| value_of(field, &row))
                .collect();
            known.insert(key, values?)?;
        }
        Ok(())
    }
}

fn value_of(field: &Expr, row: &Row) -> Result<Value, Exhausted> {
    if field.columns().any(|column| row.is_unreadable(column)) {
        return Ok(Value::Unreadable);
    }
    match field.owned(row) {
        Ok(value) => Ok(value),
        Err(EvalError::Exhausted(exhausted)) => Err(exhausted),
        Err(_) => Ok(Value::Unreadable),
    }
}

//! Linked fields: each key is fetched once a question, and a missing target is null.

use std::collections::HashSet;

use foldhash::HashMap;
use futures::TryStreamExt;
use tokio::sync::Mutex;

use super::{Account, Context, Failure, Gap};
use crate::catalog::{ColumnId, Dataset, Source};
use crate::dynamo::Layout;
use crate::expr::{Binder, Expr, Place};
use crate::plan::Filling;
use crate::value::Value;

/// A target's linkable fields by key; empty for an item that is missing, or not the caller's to see.
type Known = HashMap<Value, Box<[Value]>>;

/// One question's fetched targets, by dataset. The lock is held while fetching, so that no key is asked for twice.
#[derive(Default)]
pub struct Links(Mutex<HashMap<usize, Known>>);

/// The column by which a linked column is found.
pub fn key_column(dataset: &Dataset, column: ColumnId) -> Option<ColumnId> {
    match dataset.columns[column].source {
        Source::Linked { link, .. } => Some(dataset.links[link].by),
        Source::Stored(_) => None,
    }
}

/// Replaces the key in each cell by the value of a linked column, and gives how many of those are unreadable.
pub async fn look_up(
    context: &Context<'_>,
    dataset: &Dataset,
    column: ColumnId,
    mut cells: Vec<&mut Value>,
) -> Result<u64, Failure> {
    let Source::Linked { link, field } = dataset.columns[column].source else {
        return Ok(0);
    };
    let target = dataset.links[link].target;
    let mut targets = context.links.0.lock().await;
    let known = targets.entry(target).or_default();
    let (mut unreadable, mut wanted) = (0, HashSet::new());
    for is_last in [false, true] {
        cells.retain_mut(|cell| {
            let value = match known.get(*cell) {
                Some(fields) => fields.get(field).cloned().unwrap_or_default(),
                None if cell.is_null() || is_last => Value::Null,
                None => return wanted.insert(cell.clone()) | true,
            };
            unreadable += u64::from(matches!(value, Value::Unreadable));
            **cell = value;
            false
        });
        if !wanted.is_empty() {
            fetch(
                context,
                &context.catalog.datasets[target],
                wanted.drain().collect(),
                known,
            )
            .await?;
        }
    }
    Ok(unreadable)
}

/// The same for a column that is only shown. If the targets cannot be read, the figures stand and the keys show.
pub async fn look_up_shown(
    context: &Context<'_>,
    dataset: &Dataset,
    column: ColumnId,
    mut cells: Vec<&mut Value>,
    account: &mut Account,
) -> Result<(), Failure> {
    let mut values: Vec<Value> = cells.iter().map(|cell| Value::clone(cell)).collect();
    match look_up(context, dataset, column, values.iter_mut().collect()).await {
        Ok(unreadable) => {
            account.skip(&dataset.columns[column].name, unreadable);
            cells
                .iter_mut()
                .zip(values)
                .for_each(|(cell, value)| **cell = value);
        }
        Err(Failure::Stopped(stop, _)) => {
            let key = key_column(dataset, column).map_or("", |key| &dataset.columns[key].name);
            for cell in cells {
                *cell = cell
                    .text(&context.catalog.zone)
                    .map_or(Value::Null, |text| {
                        Value::Text(format!("({key} {text})").into())
                    });
            }
            account.notes.push(format!(
                "{} could not be fetched, and shows its key.",
                dataset.columns[column].name
            ));
            account.gap.get_or_insert(Gap::Links(stop));
        }
        Err(other) => return Err(other),
    }
    Ok(())
}

impl Account {
    pub(super) fn skip(&mut self, field: &str, count: u64) {
        if count > 0 {
            *self.skipped.entry(field.into()).or_default() += count;
        }
    }
}

async fn fetch(
    context: &Context<'_>,
    target: &Dataset,
    mut wanted: Vec<Value>,
    known: &mut Known,
) -> Result<(), Failure> {
    let (Some(identity), Some(table_key)) = (target.identity(), target.table_key()) else {
        return Ok(());
    };
    let mut binder = Binder::new(context.catalog, target, context.now);
    let fields = target
        .linkable_fields()
        .map(|(name, _)| binder.field(name).map(|field| field.expr));
    let fields: Vec<Expr> = fields.collect::<Result<_, _>>().map_err(Failure::Input)?;
    let guard = context.scopes.guard(target, context.now);
    let columns = fields
        .iter()
        .flat_map(Expr::columns)
        .chain(guard.columns())
        .chain([identity]);
    let layout = Layout::new(target, columns, fields.iter().any(Expr::looks_at_lines));
    // Links are one hop deep, so a field that is computed from a further link has no value here.
    let has_value = |field: &Expr, item: &[Value]| {
        let is_sound = |column| !matches!(layout.places[column], Place::Item(at) if item[at] == Value::Unreadable);
        field
            .columns()
            .all(|column| key_column(target, column).is_none() && is_sound(column))
    };

    wanted.sort();
    let key = |value: &Value| {
        Filling {
            values: vec![(identity, value.clone())],
            ..Filling::default()
        }
        .key(table_key.templates())
    };
    let keys: indexmap::IndexSet<_> = wanted.iter().filter_map(key).collect();
    let mut batches = context.reader.items(target, &Vec::from_iter(keys), &layout);
    while let Some(pages) = batches.try_next().await? {
        let rows = pages.iter().flat_map(|page| {
            (0..page.count).map(|item| page.row(item, &layout, &context.catalog.zone))
        });
        for row in rows.filter(|row| guard.admits(row)) {
            let value = |field: &Expr| {
                field
                    .owned(&row)
                    .ok()
                    .filter(|_| has_value(field, row.item))
                    .unwrap_or(Value::Unreadable)
            };
            known.insert(
                row.column(identity).clone(),
                fields.iter().map(value).collect(),
            );
        }
    }
    wanted
        .into_iter()
        .for_each(|missing| _ = known.entry(missing).or_default());
    Ok(())
}

//! Finds out which partitions an index really has, where a plan would otherwise trust the config's lists of values
//! and shards.
//!
//! A Scan that starts from an item's partition key and the greatest sort key skips the rest of that partition. So n
//! partitions are listed exactly in n + 1 requests. Where there are too many for that, as when the key also holds a
//! date, the index is sampled in many segments instead.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use serde_json::{Value as Json, json};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};

use super::LiveTables;
use crate::budget::{Limit, lock};
use crate::catalog::{ColumnId, Dataset, DatasetId, Index, KeyReader, Piece, Shards};
use crate::dynamo::{Cursor, Layout, Stop};
use crate::expr::Row;
use crate::plan::{Plan, Target, Unlisted};
use crate::query::{Access, View};
use crate::value::{Type, Value};

/// How long a new status can go unnoticed.
const KEPT_FOR: Duration = Duration::from_secs(300);

/// How an index is walked.
#[derive(Clone, Copy)]
struct Stride {
    segments: u32,
    items_a_step: i32,
    steps: usize,
}

const LISTING: Stride = Stride {
    segments: 1,
    items_a_step: 1,
    steps: 200,
};
/// An index is scanned in the order of its keys, so a few items from each of many segments see the most partitions.
const SAMPLE: Stride = Stride {
    segments: 32,
    items_a_step: 20,
    steps: 4,
};

/// The process's recent surveys. The lock is held during one, so that the calls of a turn share it.
#[derive(Default)]
pub struct Surveys(Mutex<HashMap<Subject, Arc<Survey>>>);

#[derive(PartialEq, Eq, Hash)]
struct Subject {
    dataset: DatasetId,
    index: Option<String>,
    sort_field: Option<ColumnId>,
}

/// It is shared by all callers, so it is made without any one's scope, and no value in it is ever shown.
pub struct Survey {
    pub unlisted: Unlisted,
    /// Every partition was seen, and all that the config lacks is in `unlisted`.
    pub is_exhaustive: bool,
    /// A field whose list lacks a value that one of the dataset's own items has, or `shard`.
    pub stale_list: Option<String>,
    made: Instant,
}

/// `None` if the plan trusts no list.
pub async fn of(
    tables: &LiveTables<'_>,
    dataset: &Dataset,
    plan: &Plan<'_>,
) -> Result<Option<Arc<Survey>>, Stop> {
    let Some(index) = plan
        .index
        .filter(|_| !plan.listed.is_empty() || plan.shards.is_some())
    else {
        return Ok(None);
    };
    let in_partition = |column| {
        index
            .partition
            .iter()
            .any(|template| template.columns().any(|other| other == column))
    };
    let sort_field = plan
        .listed
        .last()
        .map(|choice| choice.column)
        .filter(|column| !in_partition(*column));
    let subject = Subject {
        dataset: dataset.id,
        index: index.name.clone(),
        sort_field,
    };

    let locked = timeout_at(tables.reader.deadline(), tables.surveys.0.lock()).await;
    let mut recent = locked.map_err(|_| Stop::Limit(Limit::Time))?;
    if let Some(survey) = recent
        .get(&subject)
        .filter(|survey| survey.made.elapsed() < KEPT_FOR)
    {
        return Ok(Some(survey.clone()));
    }
    let survey = Arc::new(make(tables, dataset, index, sort_field).await?);
    recent.insert(subject, survey.clone());
    Ok(Some(survey))
}

async fn make(
    tables: &LiveTables<'_>,
    dataset: &Dataset,
    index: &Index,
    sort_field: Option<ColumnId>,
) -> Result<Survey, Stop> {
    let mut widened = dataset.clone();
    let mut attributes = Vec::new();
    for reader in KeyReader::all_up_to(index, sort_field) {
        attributes.push(KeyAttribute {
            column: widened.add_hidden(&reader.template.attribute, Type::Text),
            reader,
        });
    }
    let everyone = Access::unconfined(tables.access.catalog, tables.access.now);
    let view = everyone.view(&widened);
    let surveyor = Surveyor {
        tables,
        index,
        layout: Layout::new(
            &widened,
            attributes
                .iter()
                .map(|attribute| attribute.column)
                .chain(view.columns()),
        ),
        view,
        attributes,
        findings: Default::default(),
    };
    let holds_a_date = index
        .partition_pieces()
        .any(|piece| matches!(piece, Piece::Moment { .. }));
    let saw_all =
        (!holds_a_date && surveyor.walk_all(LISTING).await?) || surveyor.walk_all(SAMPLE).await?;
    let Findings {
        unlisted,
        stale_list,
        has_unusable_key,
    } = std::mem::take(&mut *lock(&surveyor.findings));
    Ok(Survey {
        unlisted,
        is_exhaustive: saw_all && !has_unusable_key,
        stale_list,
        made: Instant::now(),
    })
}

struct Surveyor<'s> {
    tables: &'s LiveTables<'s>,
    index: &'s Index,
    view: View<'s>,
    layout: Layout<'s>,
    /// Those of the partition key, and of the sort key up to its last listed field.
    attributes: Vec<KeyAttribute<'s>>,
    findings: std::sync::Mutex<Findings>,
}

struct KeyAttribute<'s> {
    column: ColumnId,
    reader: KeyReader<'s>,
}

#[derive(Default)]
struct Findings {
    unlisted: Unlisted,
    stale_list: Option<String>,
    /// One of the dataset's items has a key that no plan could spell.
    has_unusable_key: bool,
}

impl Surveyor<'_> {
    /// Whether the walk reached the end of the index.
    async fn walk_all(&self, stride: Stride) -> Result<bool, Stop> {
        let walks = (0..stride.segments).map(|number| {
            self.walk(
                Target::Segment {
                    number,
                    of: stride.segments,
                },
                stride,
            )
        });
        Ok(!try_join_all(walks).await?.contains(&false))
    }

    async fn walk(&self, segment: Target, stride: Stride) -> Result<bool, Stop> {
        let catalog = self.tables.access.catalog;
        let mut start: Option<Json> = None;
        for _ in 0..stride.steps {
            let mut cursor = Cursor::new(
                catalog.storage(self.view.dataset),
                self.index.name.as_deref(),
                &segment,
            );
            cursor.limit = Some(stride.items_a_step);
            if let Some(start) = &start {
                cursor.start_after(start);
            }
            let page = self
                .tables
                .reader
                .next_page(&mut cursor, &self.layout)
                .await?;
            page.rows(&self.layout, &catalog.zone)
                .for_each(|row| self.note(&row));
            let Some(last_key) = &page.rest else {
                return Ok(true);
            };
            let next = self.key_past_its_kind(last_key);
            // An index with no sort key need not keep a partition's items in any order that can be skipped.
            if start.as_ref() == Some(&next) {
                break;
            }
            start = Some(next);
        }
        Ok(false)
    }

    /// A key after all those that have the same values for the surveyed blanks as `key` has.
    fn key_past_its_kind(&self, key: &Json) -> Json {
        let mut past = key.clone();
        let is_partition = |name: &str| {
            self.index
                .partition
                .iter()
                .any(|template| template.attribute == name)
        };
        for (name, value) in past
            .as_object_mut()
            .into_iter()
            .flatten()
            .filter(|(name, _)| !is_partition(name))
        {
            let surveyed = self
                .attributes
                .iter()
                .find(|attribute| attribute.reader.template.attribute == *name);
            let Some(KeyAttribute { reader, .. }) = surveyed else {
                *value = greatest_like(value, "");
                continue;
            };
            if let Some(start) = value["S"]
                .as_str()
                .and_then(|text| reader.start_with_more_after(text))
            {
                *value = greatest_like(value, start);
            }
        }
        past
    }

    fn note(&self, row: &Row) {
        let mut blanks = Vec::new();
        for KeyAttribute { column, reader } in &self.attributes {
            let Value::Text(text) = row.column(*column) else {
                return;
            };
            // Other kinds of item may share the index, under keys of their own.
            let Some(more) = reader.blanks(text) else {
                return;
            };
            blanks.extend(more);
        }
        let dataset = self.view.dataset;
        let mut findings = lock(&self.findings);
        let mut shard_blanks = 0;
        for (piece, text) in blanks {
            let (name, is_usable) = match piece {
                Piece::Field { column, case, .. } => {
                    let field = &dataset.columns[*column];
                    let value = Value::parse(text, field.ty, row.zone);
                    let spells_it = |listed: &Value| match (case, listed) {
                        (Some(case), Value::Text(listed)) => case.apply(listed) == text,
                        _ => Some(listed) == value.as_ref(),
                    };
                    if field.values.is_empty() || field.values.iter().any(spells_it) {
                        continue;
                    }
                    (
                        field.name.as_str(),
                        value
                            .map(|value| findings.unlisted.add_value(*column, value))
                            .is_some(),
                    )
                }
                Piece::Shard { shards, .. } => {
                    shard_blanks += 1;
                    let number = text.parse().ok().filter(|number| *number < Shards::LIMIT);
                    if number.is_some_and(|number| (shards.first..=shards.last).contains(&number)) {
                        continue;
                    }
                    (
                        "shard",
                        number
                            .map(|number| findings.unlisted.add_shard(shard_blanks - 1, number))
                            .is_some(),
                    )
                }
                _ => continue,
            };
            if self.view.admits(row) {
                findings.stale_list.get_or_insert(name.into());
                findings.has_unusable_key |= !is_usable;
            }
        }
    }
}

/// A key value of the same type as `value`, greater than any other that begins with `start`.
fn greatest_like(value: &Json, start: &str) -> Json {
    if value.get("N").is_some() {
        json!({"N": "9.9999999999999999999999999999999999999E+125"})
    } else if value.get("B").is_some() {
        // In base64, these are bytes of 0xFF.
        json!({"B": "/".repeat(64)})
    } else {
        json!({"S": format!("{start}{}", char::MAX.to_string().repeat(16))})
    }
}

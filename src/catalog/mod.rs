//! `dynask.toml` as checked types.
//!
//! A [`Dataset`] says what rows mean, and is all that a query knows. Its [`Storage`] says how the live table keeps
//! them, and is for that source alone.

mod amount;
mod dataset;
mod file;
mod key_reader;
mod load;
mod storage;
mod stored;
mod template;
mod time_id;

use std::collections::BTreeMap;

use jiff::civil::Weekday;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

#[cfg(feature = "cli")]
pub use amount::AmountFormat;
pub use dataset::{
    Calendar, Column, Dataset, Definition, Field, Formula, KindTest, Link, Origin, Scope,
};
pub use key_reader::KeyReader;
pub use load::ConfigError;
pub use storage::{Index, Storage};
pub use stored::{Case, Spelling, Stored};
pub use template::{Piece, Shards, Template, zone_named};
#[cfg(feature = "cli")]
pub use time_id::TimeId;

use crate::hint;
use crate::value::{Day, day_of};

/// By language, and then by name.
type Labels = BTreeMap<String, BTreeMap<String, String>>;
/// A position in [`Dataset::columns`].
pub type ColumnId = usize;
/// A position in [`Catalog::datasets`].
pub type DatasetId = usize;

#[derive(Debug)]
pub struct Catalog {
    pub zone: TimeZone,
    pub notes: Option<String>,
    /// That of every amount whose row does not name its own.
    pub currency: Option<String>,
    labels: Labels,
    pub week_start: Weekday,
    pub datasets: Vec<Dataset>,
    pub copy: CopyRules,
    /// One for each dataset. Nested lines have a copy of their parent's.
    storages: Vec<Storage>,
}

/// Which tables have a copy in Athena, and how old one may be.
#[derive(Debug)]
pub struct CopyRules {
    pub tables: Vec<String>,
    max_age: SignedDuration,
}

impl CopyRules {
    pub fn is_stale(&self, as_of: Timestamp, now: Timestamp) -> bool {
        now.duration_since(as_of) > self.max_age
    }
}

impl Catalog {
    pub fn zone_name(&self) -> &str {
        self.zone.iana_name().unwrap_or("UTC")
    }

    /// The weekday, the date and the time in the shop, as Claude is told them.
    pub fn clock(&self, now: Timestamp) -> String {
        let wall = self.zone.to_datetime(now);
        format!(
            "{} in {}",
            wall.strftime("%A %Y-%m-%d %H:%M"),
            self.zone_name()
        )
    }

    /// What staff call a dataset, a link, a field, a metric or a value, if the config says.
    pub fn label(&self, language: &str, name: &str) -> Option<&str> {
        Some(self.labels.get(language)?.get(name)?)
    }

    /// The day that `instant` falls on in the shop's zone.
    pub fn day_at(&self, instant: Timestamp) -> Day {
        day_of(self.zone.to_datetime(instant).date())
    }

    pub fn storage(&self, dataset: &Dataset) -> &Storage {
        &self.storages[dataset.id]
    }

    pub fn is_copied(&self, dataset: &Dataset) -> bool {
        self.copy.tables.contains(&self.storage(dataset).table)
    }

    pub fn parent(&self, dataset: &Dataset) -> Option<&Dataset> {
        dataset.parent.map(|parent| &self.datasets[parent])
    }

    /// The first dataset whose items are the lines of this one's.
    pub fn separate_lines(&self, dataset: &Dataset) -> Option<&Dataset> {
        self.datasets.iter().find(|lines| {
            !lines.is_lines()
                && self
                    .linked_parent(lines)
                    .is_some_and(|parent| parent.id == dataset.id)
        })
    }

    /// For lines that are items of their own, the dataset that they are lines of.
    pub fn linked_parent(&self, lines: &Dataset) -> Option<&Dataset> {
        lines
            .parent_link
            .map(|link| &self.datasets[lines.links[link].target])
    }

    /// A dataset's named metrics, less those that it has from its parent.
    pub fn own_metrics<'a>(
        &'a self,
        dataset: &'a Dataset,
    ) -> impl Iterator<Item = (&'a String, &'a Formula)> {
        let parent = self.parent(dataset);
        dataset.metrics.iter().filter(move |(name, formula)| {
            parent.is_none_or(|parent| parent.metrics.get(*name) != Some(formula))
        })
    }

    /// Points datasets at other tables, as `DYNASK_TABLES` asks.
    pub fn rename_tables(&mut self, renames: &[(String, String)]) -> Result<(), String> {
        let tables: indexmap::IndexSet<&str> = self
            .storages
            .iter()
            .map(|storage| storage.table.as_str())
            .collect();
        if let Some((unknown, _)) = renames
            .iter()
            .find(|(from, _)| !tables.contains(from.as_str()))
        {
            let choices = hint::choices(unknown, tables);
            return Err(format!(
                "DYNASK_TABLES names {unknown}, no table of the config. {choices}"
            ));
        }
        let of_datasets = self.storages.iter_mut().map(|storage| &mut storage.table);
        for table in of_datasets.chain(&mut self.copy.tables) {
            if let Some((_, to)) = renames.iter().find(|(from, _)| from == table) {
                table.clone_from(to);
            }
        }
        Ok(())
    }
}

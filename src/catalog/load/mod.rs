//! From the config's text to a [`Catalog`]. Every error gives its line.
//!
//! Datasets refer to each other, so they load in passes, each of which reads only what the one before has finished:
//! datasets with a table, then their links, then the datasets of nested lines.

mod copy;
mod fields;
mod labels;
mod lines;
mod links;
mod storage;
mod table;

use jiff::civil::Weekday;
use jiff::tz::TimeZone;
use toml::Spanned;

use super::file::{self, Text};
use super::{Catalog, Dataset, DatasetId, Formula, Storage, zone_named};
use crate::hint;
use crate::value::{Type, Value};
use links::Targets;

/// `aggregate_` and the name must fit the API's 64 characters.
const MAX_NAME: usize = 54;

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ConfigError {
    pub line: usize,
    pub message: String,
}

type Loading<T> = Result<T, ConfigError>;

/// One `[datasets.NAME]` table of the file.
#[derive(Clone, Copy)]
struct Entry<'a> {
    id: DatasetId,
    name: &'a Text,
    raw: &'a file::Dataset,
}

#[derive(Clone)]
struct Loaded {
    dataset: Dataset,
    storage: Storage,
}

struct Loader<'a> {
    text: &'a str,
    zone: TimeZone,
}

impl Catalog {
    /// Checks all but the config's expressions, which `bind::check_config` does.
    pub fn parse(text: &str) -> Result<Self, ConfigError> {
        let file: file::File = toml::from_str(text).map_err(|error| ConfigError {
            line: line_at(text, error.span().map_or(0, |span| span.start)),
            message: error.message().trim().into(),
        })?;
        let zone = zone_named(file.timezone.get_ref()).map_err(|message| ConfigError {
            line: line_at(text, file.timezone.span().start),
            message,
        })?;
        let loader = Loader { text, zone };
        let week_start = match &file.week_starts {
            Some(name) => loader.at(name, weekday_named(name.get_ref()))?,
            None => Weekday::Monday,
        };
        let (datasets, storages): (Vec<_>, Vec<_>) = loader
            .datasets(&file)?
            .into_iter()
            .map(|loaded| (loaded.dataset, loaded.storage))
            .unzip();
        Ok(Self {
            copy: loader.copy_rules(&file.copy, &storages)?,
            currency: file
                .currency
                .as_ref()
                .map(|code| loader.currency(code))
                .transpose()?,
            labels: loader.labels(&file, &datasets)?,
            zone: loader.zone,
            notes: file.notes,
            week_start,
            datasets,
            storages,
        })
    }
}

impl Loader<'_> {
    /// All the file's datasets, in its order.
    fn datasets(&self, file: &file::File) -> Loading<Vec<Loaded>> {
        let entries = self.entries(file)?;
        let with_tables = || entries.iter().filter(|entry| entry.raw.lines.is_none());

        let unlinked: Vec<Loaded> = with_tables()
            .map(|entry| self.table_dataset(*entry))
            .collect::<Loading<_>>()?;
        let targets = Targets {
            loaded: &unlinked,
            entries: &entries,
        };
        let mut tables = unlinked.clone();
        for (entry, table) in with_tables().zip(&mut tables) {
            self.add_links(&mut table.dataset, entry.raw, targets)?;
            if let Some(link) = &entry.raw.parent {
                self.adopt_parent(&mut table.dataset, link, targets)?;
            }
        }

        let mut all_lines = Vec::new();
        for entry in &entries {
            if let Some(lines) = &entry.raw.lines {
                let parent = self.table_named(&lines.of, &tables)?;
                all_lines.push(self.lines_dataset(*entry, lines, parent, targets)?);
            }
        }
        for table in &mut tables {
            lines::offer_to_any_line(&mut table.dataset, &all_lines);
        }

        let mut all: Vec<Loaded> = tables.into_iter().chain(all_lines).collect();
        all.sort_by_key(|loaded| loaded.dataset.id);
        Ok(all)
    }

    fn entries<'f>(&self, file: &'f file::File) -> Loading<Vec<Entry<'f>>> {
        self.require(
            !file.datasets.is_empty(),
            &file.timezone,
            "Add a [datasets.NAME] table, or run `dynask init`.",
        )?;
        let is_confined = |raw: &file::Dataset| {
            raw.scope
                .as_ref()
                .is_some_and(|scope| scope.get_ref().is_table())
        };
        let any_is_confined = file.datasets.values().any(is_confined);

        let mut entries = Vec::new();
        for (id, (name, raw)) in file.datasets.iter().enumerate() {
            let is_plain = name
                .get_ref()
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
            let fits = (1..=MAX_NAME).contains(&name.get_ref().len());
            self.require(
                is_plain && fits,
                name,
                "A dataset's name is 1 to 54 ASCII letters, digits, _ or -.",
            )?;
            // Otherwise a dataset that was added later would be open to every caller by oversight.
            let states_its_scope = raw.lines.is_some() || raw.scope.is_some();
            self.require(
                states_its_scope || !any_is_confined,
                name,
                "Another dataset has a scope, so this one needs its own, or scope = \"shared\".",
            )?;
            entries.push(Entry { id, name, raw });
        }
        Ok(entries)
    }

    fn table_named<'t>(&self, name: &Text, tables: &'t [Loaded]) -> Loading<&'t Loaded> {
        let wanted = name.get_ref();
        tables
            .iter()
            .find(|table| table.dataset.name == *wanted)
            .ok_or_else(|| {
                let choices = hint::choices(
                    wanted,
                    tables.iter().map(|table| table.dataset.name.as_str()),
                );
                self.error(
                    name,
                    format!("No dataset with a table is named `{wanted}`. {choices}"),
                )
            })
    }

    fn error<P>(&self, place: &Spanned<P>, message: impl Into<String>) -> ConfigError {
        ConfigError {
            line: line_at(self.text, place.span().start),
            message: message.into(),
        }
    }

    /// Gives a failure the line of `place`.
    fn at<P, T>(&self, place: &Spanned<P>, outcome: Result<T, String>) -> Loading<T> {
        outcome.map_err(|message| self.error(place, message))
    }

    fn require<P>(&self, holds: bool, place: &Spanned<P>, message: &str) -> Loading<()> {
        if holds {
            Ok(())
        } else {
            Err(self.error(place, message))
        }
    }

    /// A `confirm` line stops the config from loading.
    fn require_confirmed(&self, doubt: Option<&Text>, subject: &str) -> Loading<()> {
        match doubt {
            Some(doubt) => {
                let message = format!(
                    "Confirm this about {subject}, then delete the line: {}",
                    doubt.get_ref()
                );
                Err(self.error(doubt, message))
            }
            None => Ok(()),
        }
    }

    fn formula(&self, text: &Text) -> Formula {
        Formula {
            text: text.get_ref().clone(),
            line: line_at(self.text, text.span().start),
        }
    }

    fn value(&self, value: &toml::Value, ty: Type) -> Result<Value, String> {
        Value::parse(&file::plain_text(value), ty, &self.zone)
            .ok_or_else(|| format!("{value} is no {}.", ty.name()))
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    text.bytes()
        .take(offset)
        .filter(|byte| *byte == b'\n')
        .count()
        + 1
}

fn weekday_named(name: &str) -> Result<Weekday, String> {
    let mut week = Weekday::Monday.cycle_forward().take(7);
    week.find(|day| format!("{day:?}").eq_ignore_ascii_case(name))
        .ok_or_else(|| format!("`{name}` is no day of the week. Write one such as \"sunday\"."))
}

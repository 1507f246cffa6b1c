//! `dynask.toml` as checked types: which data exists, where it is stored, and how it can be found.

mod file;
mod keys;
mod load;
mod stored;
mod template;

use indexmap::IndexMap;
use jiff::civil::{Date, Weekday};
use jiff::tz::TimeZone;

pub use stored::{Spelling, Stored};
pub use template::{Piece, Template, zone_named};

use crate::hint;
use crate::value::{Type, Value};

/// A position in [`Dataset::columns`].
pub type ColumnId = usize;

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ConfigError {
    pub line: usize,
    pub message: String,
}

#[derive(Debug)]
pub struct Catalog {
    pub zone: TimeZone,
    pub notes: Option<String>,
    pub week_start: Weekday,
    pub datasets: Vec<Dataset>,
}

#[derive(Clone, Debug, Default)]
pub struct Dataset {
    pub name: String,
    pub description: Option<String>,
    pub table: String,
    /// The dataset whose items hold this one's rows as a nested list.
    pub parent: Option<String>,
    /// Where an item keeps its lines: this dataset's rows, or those that `any_line` looks at.
    pub lines_path: Option<Vec<String>>,
    /// All that can be read or looked up, with the attributes that only guards and keys use.
    pub columns: Vec<Column>,
    /// All that an expression can name. A linked field's name has a dot.
    pub fields: IndexMap<String, Field>,
    pub metrics: IndexMap<String, Formula>,
    pub links: Vec<Link>,
    pub date_field: Option<ColumnId>,
    pub first_date: Option<Date>,
    pub label: Option<String>,
    /// The table's own key, if it is declared, and then its indexes.
    pub indexes: Vec<Index>,
    /// The table's key attributes as stored, to fetch an item that an index holds only part of.
    pub key_columns: Vec<ColumnId>,
    /// What tells this dataset's items from others in the table.
    pub marks: Vec<Mark>,
    pub ttl: Option<ColumnId>,
    pub scope: Option<Scope>,
    pub may_scan: bool,
    pub read_rate: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub ty: Type,
    pub per_line: bool,
    pub source: Source,
    /// The closed list of its values, if it has one.
    pub values: Vec<Value>,
    /// Every item has it.
    pub required: bool,
    /// The time whose day in the shop's zone this date is.
    pub day_of: Option<ColumnId>,
}

#[derive(Clone, Debug)]
pub enum Source {
    Stored(Stored),
    /// A position in [`Dataset::links`], and one in the target's [`Dataset::linkable_fields`].
    Linked {
        link: usize,
        field: usize,
    },
}

#[derive(Clone, Debug)]
pub struct Field {
    pub ty: Type,
    pub per_line: bool,
    pub description: Option<String>,
    /// The tools have an enum parameter for it.
    pub parameter: bool,
    pub definition: Definition,
}

#[derive(Clone, Debug)]
pub enum Definition {
    Column {
        column: ColumnId,
        default: Option<Value>,
    },
    Computed(Formula),
}

/// An expression from the config, and its line there.
#[derive(Clone, Debug)]
pub struct Formula {
    pub text: String,
    pub line: usize,
}

#[derive(Clone, Debug)]
pub struct Link {
    pub name: String,
    /// A position in [`Catalog::datasets`].
    pub target: usize,
    pub by: ColumnId,
}

#[derive(Clone, Debug)]
pub struct Index {
    /// `None` for the table's own key.
    pub name: Option<String>,
    pub partition: Vec<Template>,
    pub sort: Vec<Template>,
    /// The attributes that it holds, keys included, unless it holds all.
    pub projects: Option<Vec<String>>,
    /// A sparse index holds only the items that meet this.
    pub condition: Option<Formula>,
    /// A page of it may be scanned, to look for partition values that the config lacks.
    pub may_probe: bool,
}

/// A pattern that an attribute fits, or must not.
#[derive(Clone, Debug)]
pub struct Mark {
    pub column: ColumnId,
    /// The fixed texts, with anything between them.
    pub stretches: Vec<String>,
    pub is_wanted: bool,
}

#[derive(Clone, Debug)]
pub struct Scope {
    pub column: ColumnId,
    pub claim: String,
    /// The claim value that stands for every row.
    pub all: Option<String>,
}

impl Catalog {
    pub fn zone_name(&self) -> &str {
        self.zone.iana_name().unwrap_or("UTC")
    }

    /// A dataset's named metrics, less those that it has from its parent.
    pub fn own_metrics<'a>(
        &'a self,
        dataset: &'a Dataset,
    ) -> impl Iterator<Item = (&'a String, &'a Formula)> {
        let parent = self
            .datasets
            .iter()
            .find(|other| Some(&other.name) == dataset.parent.as_ref());
        let inherited = move |name: &String| parent?.metrics.get(name).map(|formula| formula.line);
        dataset
            .metrics
            .iter()
            .filter(move |(name, formula)| inherited(name) != Some(formula.line))
    }

    /// Points datasets at other tables, as `DYNASK_TABLES` asks.
    pub fn rename_tables(&mut self, renames: &[(String, String)]) -> Result<(), String> {
        if let Some((unknown, _)) = renames
            .iter()
            .find(|(from, _)| self.datasets.iter().all(|d| d.table != *from))
        {
            let tables = self
                .datasets
                .iter()
                .filter(|d| d.parent.is_none())
                .map(|d| d.table.as_str());
            return Err(format!(
                "DYNASK_TABLES names {unknown}, no table of the config. {}",
                hint::choices(unknown, tables)
            ));
        }
        for dataset in &mut self.datasets {
            if let Some((_, to)) = renames.iter().find(|(from, _)| *from == dataset.table) {
                dataset.table.clone_from(to);
            }
        }
        Ok(())
    }
}

impl Dataset {
    pub fn is_lines(&self) -> bool {
        self.parent.is_some()
    }

    /// The fields of a row. Those of an order's lines are not among them: only `any_line` reaches those.
    pub fn row_fields(&self) -> impl Iterator<Item = (&String, &Field)> {
        self.fields
            .iter()
            .filter(|(_, field)| self.is_lines() || !field.per_line)
    }

    /// The fields that a link to this dataset offers.
    pub fn linkable_fields(&self) -> impl Iterator<Item = (&String, &Field)> {
        self.row_fields().filter(|(name, _)| !name.contains('.'))
    }

    /// The column of a field that the item itself stores.
    pub fn stored_field(&self, name: &str) -> Result<ColumnId, String> {
        match self.fields.get(name).map(|field| &field.definition) {
            Some(Definition::Column { column, .. }) if self.columns[*column].stored().is_some() => {
                Ok(*column)
            }
            Some(_) => Err(format!(
                "{name} is computed or linked, and a stored field is needed here."
            )),
            None => {
                let names = self.fields.keys().map(String::as_str);
                Err(format!(
                    "{} has no field `{name}`. {}",
                    self.name,
                    hint::choices(name, names)
                ))
            }
        }
    }

    pub fn table_key(&self) -> Option<&Index> {
        self.indexes.first().filter(|index| index.name.is_none())
    }

    /// The field that alone gives the table's key, if there is one.
    pub fn identity(&self) -> Option<ColumnId> {
        let mut blanks = self
            .table_key()?
            .templates()
            .flat_map(|template| &template.pieces)
            .filter_map(|piece| match piece {
                Piece::Literal(_) => None,
                Piece::Field { column, .. } => Some(Some(*column)),
                _ => Some(None),
            });
        let first = blanks.next()??;
        blanks.all(|other| other == Some(first)).then_some(first)
    }

    pub fn is_scope(&self, column: ColumnId) -> bool {
        self.scope
            .as_ref()
            .is_some_and(|scope| scope.column == column)
    }

    /// Whether only a question can give a column's value: neither a closed list nor the caller's scope does.
    pub fn is_open_ended(&self, column: ColumnId) -> bool {
        self.columns[column].values.is_empty() && !self.is_scope(column)
    }

    /// The closed list of a column's values that callers may learn: never those of the scope.
    pub fn public_values(&self, column: ColumnId) -> &[Value] {
        if self.is_scope(column) {
            &[]
        } else {
            &self.columns[column].values
        }
    }

    /// The date column and the time column that tell the same day as `column`.
    pub fn calendar(&self, column: ColumnId) -> Calendar {
        match self.columns[column].ty {
            Type::Date => Calendar {
                date: Some(column),
                time: self.columns[column].day_of,
            },
            _ => Calendar {
                date: self.columns.iter().position(|c| c.day_of == Some(column)),
                time: Some(column),
            },
        }
    }
}

/// A date, a time, or a pair in which the date is the time's day.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Calendar {
    pub date: Option<ColumnId>,
    pub time: Option<ColumnId>,
}

impl Calendar {
    pub fn has(self, column: ColumnId) -> bool {
        self.date == Some(column) || self.time == Some(column)
    }

    /// The column that gives a row's day most cheaply.
    pub fn column(self) -> ColumnId {
        self.date.or(self.time).unwrap_or_default()
    }
}

impl Column {
    pub fn stored(&self) -> Option<&Stored> {
        match &self.source {
            Source::Stored(stored) => Some(stored),
            Source::Linked { .. } => None,
        }
    }
}

impl Index {
    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        self.partition.iter().chain(&self.sort)
    }

    pub fn title(&self) -> &str {
        self.name.as_deref().unwrap_or("table")
    }
}

//! How the live table keeps a dataset: its name, its keys and indexes, and how hard it may be read.

use super::ColumnId;
use super::dataset::Formula;
use super::template::{Piece, Template};

#[derive(Clone, Debug)]
pub struct Storage {
    pub table: String,
    /// The table's own key, if the config declares it, and then its indexes.
    pub indexes: Vec<Index>,
    /// The table's key attributes as they are stored, to fetch an item of which an index holds only part.
    pub key_columns: Vec<ColumnId>,
    pub may_scan: bool,
    pub read_rate: Option<f64>,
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
}

impl Storage {
    pub fn table_key(&self) -> Option<&Index> {
        self.indexes.first().filter(|index| index.name.is_none())
    }
}

impl Index {
    pub fn title(&self) -> &str {
        self.name.as_deref().unwrap_or("table")
    }

    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        self.partition.iter().chain(&self.sort)
    }

    pub fn partition_pieces(&self) -> impl Iterator<Item = &Piece> {
        self.partition.iter().flat_map(|template| &template.pieces)
    }

    pub fn sort_pieces(&self) -> impl Iterator<Item = &Piece> {
        self.sort.iter().flat_map(|template| &template.pieces)
    }

    /// The columns that its keys are made from.
    pub fn columns(&self) -> impl Iterator<Item = ColumnId> {
        self.templates().flat_map(Template::columns)
    }

    pub fn holds(&self, attribute: &str) -> bool {
        self.projects
            .as_ref()
            .is_none_or(|held| held.iter().any(|name| name == attribute))
    }

    /// The fields that give the whole key, in its order, unless it has a date, a shard or a blank that none explains.
    pub fn fields_alone(&self) -> Option<Vec<ColumnId>> {
        let mut fields = Vec::new();
        for piece in self.partition_pieces().chain(self.sort_pieces()) {
            match piece {
                Piece::Literal(_) => {}
                Piece::Field { column, .. } if fields.contains(column) => {}
                Piece::Field { column, .. } => fields.push(*column),
                _ => return None,
            }
        }
        Some(fields)
    }
}

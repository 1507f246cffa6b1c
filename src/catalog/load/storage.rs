//! Loads a dataset's table, key and indexes.

use super::{Entry, Loader, Loading};
use crate::catalog::file::{self, Templates};
use crate::catalog::template::parse_pieces;
use crate::catalog::{ColumnId, Dataset, Index, KindTest, Storage, Template};
use crate::value::Type;

impl Loader<'_> {
    /// The table's key also tells something of the rows, which is added to `dataset`.
    pub(super) fn storage(
        &self,
        dataset: &mut Dataset,
        table: &str,
        entry: Entry,
    ) -> Loading<Storage> {
        let raw = entry.raw;
        let mut storage = Storage {
            table: table.into(),
            indexes: Vec::new(),
            key_columns: Vec::new(),
            may_scan: raw.scan,
            read_rate: None,
        };
        if let Some(rate) = &raw.read_units_per_second {
            self.require(
                *rate.get_ref() > 0.0,
                rate,
                "read_units_per_second must be above 0.",
            )?;
            storage.read_rate = Some(*rate.get_ref());
        }
        if let Some(key) = &raw.key {
            let mut partition = self.templates(key.get_ref(), raw, dataset)?;
            self.require(
                matches!(partition.len(), 1 | 2),
                key,
                "key holds the partition key, then any sort key.",
            )?;
            for template in &partition {
                storage
                    .key_columns
                    .push(add_key_attribute(dataset, template));
            }
            let sort = partition.split_off(1);
            storage.indexes.push(Index {
                name: None,
                partition,
                sort,
                projects: None,
                condition: None,
            });
        }
        for index in &raw.indexes {
            let index = self.index(index, raw, dataset, storage.table_key())?;
            storage.indexes.push(index);
        }
        let is_reachable = storage.may_scan || !storage.indexes.is_empty();
        self.require(
            is_reachable,
            entry.name,
            "Nothing can be read: add a key, an index, or scan = true.",
        )?;
        Ok(storage)
    }

    fn index(
        &self,
        index: &file::Index,
        raw: &file::Dataset,
        dataset: &Dataset,
        table_key: Option<&Index>,
    ) -> Loading<Index> {
        self.require_confirmed(index.confirm.as_ref(), index.name.get_ref())?;
        let partition = self.templates(&index.partition, raw, dataset)?;
        let sort = self.templates(&index.sort, raw, dataset)?;
        let fits = (1..=4).contains(&partition.len()) && sort.len() <= 4;
        self.require(
            fits,
            &index.name,
            "An index has one to four partition attributes, and up to four to sort by.",
        )?;

        // An index always holds its own key and the table's.
        let mut projects = index.projects.clone();
        if let Some(held) = &mut projects {
            let keys = partition
                .iter()
                .chain(&sort)
                .chain(table_key.into_iter().flat_map(Index::templates));
            held.extend(keys.map(|template| template.attribute.clone()));
        }
        Ok(Index {
            name: Some(index.name.get_ref().clone()),
            partition,
            sort,
            projects,
            condition: index.condition.as_ref().map(|text| self.formula(text)),
        })
    }

    fn templates(
        &self,
        key: &Templates,
        raw: &file::Dataset,
        dataset: &Dataset,
    ) -> Loading<Vec<Template>> {
        let mut templates = Vec::new();
        for (attribute, text) in key {
            let pieces = self.at(text, parse_pieces(text.get_ref(), dataset))?;
            if pieces.is_empty() {
                let message = format!(
                    "The template of {attribute} is empty. Write a constant or a blank such as {{id}}."
                );
                return Err(self.error(text, message));
            }
            templates.push(Template {
                attribute: attribute.clone(),
                is_number: raw.number_keys.contains(attribute),
                pieces,
            });
        }
        Ok(templates)
    }
}

/// Every item has its key, so the key's fields are never missing, and its fixed text tells the item's kind.
fn add_key_attribute(dataset: &mut Dataset, template: &Template) -> ColumnId {
    for column in template.columns() {
        dataset.columns[column].required = true;
    }
    let column = dataset.add_hidden(&template.attribute, Type::Text);
    let stretches = template.stretches();
    if stretches.iter().any(|text| !text.is_empty()) {
        dataset.kind_tests.push(KindTest {
            column,
            patterns: vec![stretches],
            must_fit: true,
        });
    }
    column
}

//! Loads a dataset's key and indexes, and the attributes that say whether an item belongs to it.

use super::file::{self, Templates};
use super::load::Loader;
use super::*;

impl Loader<'_> {
    pub fn add_keys(&self, dataset: &mut Dataset, raw: &file::Dataset) -> Result<(), ConfigError> {
        if let Some(key) = &raw.key {
            let mut partition = self.templates(key.get_ref(), raw, dataset)?;
            self.require(matches!(partition.len(), 1 | 2), key, "key holds the partition key, then any sort key.")?;
            partition.iter().for_each(|template| add_key_attribute(dataset, template));
            let sort = partition.split_off(1);
            dataset.indexes.push(Index {
                name: None,
                partition,
                sort,
                projects: None,
                condition: None,
                may_probe: raw.scan,
            });
        }
        for (attribute, text) in &raw.only {
            let column = dataset.add_hidden(attribute, Type::Text);
            let (text, is_prefix) = text.strip_suffix('*').map_or((text.as_str(), false), |prefix| (prefix, true));
            dataset.marks.push(Mark { column, text: text.into(), is_prefix });
        }
        dataset.ttl = raw.ttl.as_ref().map(|attribute| dataset.add_hidden(attribute, Type::Number));
        for index in &raw.indexes {
            let index = self.index(index, raw, dataset)?;
            dataset.indexes.push(index);
        }
        Ok(())
    }

    fn index(&self, index: &file::Index, raw: &file::Dataset, dataset: &Dataset) -> Result<Index, ConfigError> {
        if let Some(doubt) = &index.confirm {
            let message =
                format!("Confirm this about {}, then delete the line: {}", index.name.get_ref(), doubt.get_ref());
            return self.at(doubt, Err(message));
        }
        let (partition, sort) =
            (self.templates(&index.partition, raw, dataset)?, self.templates(&index.sort, raw, dataset)?);
        let fits = (1..=4).contains(&partition.len()) && sort.len() <= 4;
        self.require(fits, &index.name, "An index has one to four partition attributes, and up to four to sort by.")?;
        let keys = partition.iter().chain(&sort).chain(dataset.table_key().into_iter().flat_map(Index::templates));
        let keys = keys.map(|template| template.attribute.clone());
        Ok(Index {
            name: Some(index.name.get_ref().clone()),
            projects: index.projects.clone().map(|listed| listed.into_iter().chain(keys).collect()),
            condition: index.condition.as_ref().map(|text| self.formula(text)),
            may_probe: index.probe || raw.scan,
            partition,
            sort,
        })
    }

    fn templates(&self, key: &Templates, raw: &file::Dataset, dataset: &Dataset) -> Result<Vec<Template>, ConfigError> {
        let parse = |(attribute, text): (&String, &file::Text)| {
            self.at(text, Template::parse(attribute, text.get_ref(), raw.number_keys.contains(attribute), dataset))
        };
        key.iter().map(parse).collect()
    }
}

/// Every item has its key, so the key's fields are never missing, and its fixed start tells the item's kind.
fn add_key_attribute(dataset: &mut Dataset, template: &Template) {
    template.columns().for_each(|column| dataset.columns[column].required = true);
    let column = dataset.add_hidden(&template.attribute, Type::Text);
    dataset.key_columns.push(column);
    if let [Piece::Literal(text), rest @ ..] = template.pieces.as_slice() {
        dataset.marks.push(Mark { column, text: text.clone(), is_prefix: !rest.is_empty() });
    }
}

impl Dataset {
    /// Adds a column that no expression can name.
    pub fn add_hidden(&mut self, attribute: &str, ty: Type) -> ColumnId {
        let (name, source) = (attribute.into(), Source::Stored(Stored::at(vec![attribute.into()])));
        self.columns.push(Column {
            name,
            ty,
            per_line: false,
            source,
            values: Vec::new(),
            required: false,
            day_of: None,
        });
        self.columns.len() - 1
    }
}

//! Loads a dataset's key and indexes, and the attributes that say whether an item belongs to it.

use super::file::{self, Templates};
use super::load::Loader;
use super::*;

impl Loader<'_> {
    pub fn add_keys(&self, dataset: &mut Dataset, raw: &file::Dataset) -> Result<(), ConfigError> {
        self.require_confirmed(raw.confirm.as_ref(), &dataset.name)?;
        if let Some(key) = &raw.key {
            let mut partition = self.templates(key.get_ref(), raw, dataset)?;
            self.require(
                matches!(partition.len(), 1 | 2),
                key,
                "key holds the partition key, then any sort key.",
            )?;
            partition
                .iter()
                .for_each(|template| add_key_attribute(dataset, template));
            let sort = partition.split_off(1);
            dataset.indexes.push(Index {
                name: None,
                partition,
                sort,
                projects: None,
                condition: None,
                may_probe: raw.scan || raw.probe,
            });
        }
        let unwanted = raw
            .except
            .iter()
            .flat_map(|(attribute, all)| all.each().iter().map(move |one| (attribute, one, false)));
        for (attribute, pattern, is_wanted) in raw
            .only
            .iter()
            .map(|(attribute, one)| (attribute, one, true))
            .chain(unwanted)
        {
            let column = dataset.add_hidden(attribute, Type::Text);
            dataset.marks.push(Mark {
                column,
                stretches: pattern.split('*').map(String::from).collect(),
                is_wanted,
            });
        }
        dataset.ttl = raw
            .ttl
            .as_ref()
            .map(|attribute| dataset.add_hidden(attribute, Type::Number));
        for index in &raw.indexes {
            let index = self.index(index, raw, dataset)?;
            dataset.indexes.push(index);
        }
        Ok(())
    }

    fn index(
        &self,
        index: &file::Index,
        raw: &file::Dataset,
        dataset: &Dataset,
    ) -> Result<Index, ConfigError> {
        self.require_confirmed(index.confirm.as_ref(), index.name.get_ref())?;
        let (partition, sort) = (
            self.templates(&index.partition, raw, dataset)?,
            self.templates(&index.sort, raw, dataset)?,
        );
        let fits = (1..=4).contains(&partition.len()) && sort.len() <= 4;
        self.require(
            fits,
            &index.name,
            "An index has one to four partition attributes, and up to four to sort by.",
        )?;
        let keys = partition
            .iter()
            .chain(&sort)
            .chain(dataset.table_key().into_iter().flat_map(Index::templates));
        let keys = keys.map(|template| template.attribute.clone());
        Ok(Index {
            name: Some(index.name.get_ref().clone()),
            projects: index
                .projects
                .clone()
                .map(|listed| listed.into_iter().chain(keys).collect()),
            condition: index.condition.as_ref().map(|text| self.formula(text)),
            may_probe: raw.scan || raw.probe,
            partition,
            sort,
        })
    }

    fn require_confirmed(
        &self,
        doubt: Option<&file::Text>,
        subject: &str,
    ) -> Result<(), ConfigError> {
        doubt.map_or(Ok(()), |doubt| {
            self.at(
                doubt,
                Err(format!(
                    "Confirm this about {subject}, then delete the line: {}",
                    doubt.get_ref()
                )),
            )
        })
    }

    fn templates(
        &self,
        key: &Templates,
        raw: &file::Dataset,
        dataset: &Dataset,
    ) -> Result<Vec<Template>, ConfigError> {
        let parse = |(attribute, text): (&String, &file::Text)| {
            self.at(
                text,
                Template::parse(
                    attribute,
                    text.get_ref(),
                    raw.number_keys.contains(attribute),
                    dataset,
                ),
            )
        };
        key.iter().map(parse).collect()
    }
}

/// Every item has its key, so the key's fields are never missing, and its fixed text tells the item's kind.
fn add_key_attribute(dataset: &mut Dataset, template: &Template) {
    template
        .columns()
        .for_each(|column| dataset.columns[column].required = true);
    let column = dataset.add_hidden(&template.attribute, Type::Text);
    dataset.key_columns.push(column);
    let mut stretches = vec![String::new()];
    for piece in &template.pieces {
        match (piece, stretches.last_mut()) {
            (Piece::Literal(text), Some(last)) => last.push_str(text),
            _ => stretches.push(String::new()),
        }
    }
    if stretches.iter().any(|text| !text.is_empty()) {
        dataset.marks.push(Mark {
            column,
            stretches,
            is_wanted: true,
        });
    }
}

impl Dataset {
    /// Adds a column that no expression can name.
    pub fn add_hidden(&mut self, attribute: &str, ty: Type) -> ColumnId {
        let (name, source) = (
            attribute.into(),
            Source::Stored(Stored::at(vec![attribute.into()])),
        );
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

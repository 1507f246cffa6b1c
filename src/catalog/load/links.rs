//! Loads a dataset's links, each of which adds its target's fields under the link's name.

use super::{Loaded, Loader, Loading};
use crate::catalog::{Column, Dataset, Definition, Field, Link, Origin, file};

impl Loader<'_> {
    pub(super) fn add_links(
        &self,
        dataset: &mut Dataset,
        raw: &file::Dataset,
        targets: &[Loaded],
    ) -> Loading<()> {
        for (name, link) in &raw.links {
            let target = &self.table_named(&link.dataset, targets)?.dataset;
            let by = self.at(&link.by, dataset.stored_field(link.by.get_ref()))?;
            let is_keyed = target
                .identity
                .is_some_and(|key| target.columns[key].ty == dataset.columns[by].ty);
            self.require(
                is_keyed,
                &link.dataset,
                "A link's target needs a key made of one field, of the type of `by`.",
            )?;
            let is_new = dataset
                .links
                .iter()
                .all(|link| link.name != *name.get_ref());
            self.require(is_new, name, "The parent has this link.")?;
            add_link(
                dataset,
                Link {
                    name: name.get_ref().clone(),
                    target: target.id,
                    by,
                },
                target,
            );
        }
        Ok(())
    }
}

fn add_link(dataset: &mut Dataset, link: Link, target: &Dataset) {
    let per_line = dataset.columns[link.by].per_line;
    for (position, (target_name, target_field)) in target.linkable_fields().enumerate() {
        let name = format!("{}.{target_name}", link.name);
        let origin = Origin::Linked {
            link: dataset.links.len(),
            field: position,
        };
        let mut column = Column {
            per_line,
            ..Column::new(&name, target_field.ty, origin)
        };
        if let Ok(stored) = target.stored_field(target_name) {
            column.values = target.public_values(stored).to_vec();
            column.measure = target.columns[stored].measure;
        }
        let column = dataset.add_column(column);
        let definition = Definition::Column {
            column,
            default: None,
        };
        dataset.fields.insert(
            name,
            Field {
                per_line,
                parameter: false,
                definition,
                ..target_field.clone()
            },
        );
    }
    dataset.links.push(link);
}

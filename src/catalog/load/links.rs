//! Loads a dataset's links. Each adds its target's fields under the link's name, and then the target's own links in turn.

use std::collections::VecDeque;

use super::{Entry, Loaded, Loader, Loading};
use crate::catalog::file::{self, Text};
use crate::catalog::{Column, ColumnId, Dataset, DatasetId, Definition, Field, Link, Origin};
use crate::value::Type;

/// The most links in one chain. Links may form a circle, so a chain must end somewhere.
const MAX_HOPS: usize = 4;
/// Chains stop growing at this many columns, the longest first.
const MAX_CHAINED_COLUMNS: usize = 3000;

/// The datasets with a table, before any has its links, each beside its part of the file.
#[derive(Clone, Copy)]
pub(super) struct Targets<'t> {
    pub loaded: &'t [Loaded],
    pub entries: &'t [Entry<'t>],
}

/// A link that is still to be added: one of the dataset's own, or one of a target's.
struct Pending<'t> {
    /// The names of the links before it, each with its dot.
    prefix: String,
    name: &'t Text,
    raw: &'t file::Link,
    hops: usize,
}

impl Loader<'_> {
    pub(super) fn add_links<'t>(
        &self,
        dataset: &mut Dataset,
        raw: &'t file::Dataset,
        targets: Targets<'t>,
    ) -> Loading<()> {
        let links_of = |raw: &'t file::Dataset, prefix: &str, hops| {
            Vec::from_iter(raw.links.iter().map(|(name, raw)| Pending {
                prefix: prefix.into(),
                name,
                raw,
                hops,
            }))
        };
        let mut pending = VecDeque::from(links_of(raw, "", 1));
        while let Some(link) = pending.pop_front() {
            if link.hops > 1 && dataset.columns.len() > MAX_CHAINED_COLUMNS {
                break;
            }
            // A fault in a target's own link is reported where that dataset loads.
            let target = match self.add_link(dataset, &link, targets) {
                Err(_) if link.hops > 1 => continue,
                added => added?,
            };
            if link.hops < MAX_HOPS {
                let prefix = format!("{}{}.", link.prefix, link.name.get_ref());
                pending.extend(links_of(
                    targets.entries[target].raw,
                    &prefix,
                    link.hops + 1,
                ));
            }
        }
        self.add_currencies(dataset, raw, |name| name.contains('.'))
    }

    fn add_link(
        &self,
        dataset: &mut Dataset,
        link: &Pending,
        targets: Targets,
    ) -> Loading<DatasetId> {
        let target = &self.table_named(&link.raw.dataset, targets.loaded)?.dataset;
        let name = format!("{}{}", link.prefix, link.name.get_ref());
        self.require(
            dataset.links.iter().all(|other| other.name != name),
            link.name,
            "The parent has this link.",
        )?;

        let mut parts = Vec::new();
        for field in link.raw.by.get_ref().each() {
            let column = if link.prefix.is_empty() {
                dataset.stored_field(field)
            } else {
                dataset.column_of(&format!("{}{field}", link.prefix))
            };
            parts.push(self.at(&link.raw.by, column)?);
        }
        let types = |dataset: &Dataset, columns: &[ColumnId]| {
            Vec::from_iter(columns.iter().map(|column| dataset.columns[*column].ty))
        };
        self.require(
            !parts.is_empty() && types(dataset, &parts) == types(target, &target.key_fields),
            &link.raw.dataset,
            "A link's target needs a key made of fields alone, as many as `by` names, of their types and in their order.",
        )?;
        let by = match parts[..] {
            [only] => only,
            _ => {
                let per_line = parts.iter().any(|part| dataset.columns[*part].per_line);
                dataset.add_column(Column {
                    per_line,
                    ..Column::new(&name, Type::Texts, Origin::Key(parts))
                })
            }
        };
        add_fields(
            dataset,
            Link {
                name,
                target: target.id,
                by,
            },
            target,
        );
        Ok(target.id)
    }

    /// Makes a dataset the lines of the one that its link `name` leads to, with that one's fields and date.
    pub(super) fn adopt_parent(
        &self,
        dataset: &mut Dataset,
        name: &Text,
        targets: Targets,
    ) -> Loading<()> {
        let link = dataset
            .links
            .iter()
            .position(|link| link.name == *name.get_ref());
        let link = self.at(
            name,
            link.ok_or_else(|| "parent must name one of the dataset's links.".into()),
        )?;
        let target = dataset.links[link].target;
        let parent = targets
            .loaded
            .iter()
            .map(|loaded| &loaded.dataset)
            .find(|other| other.id == target);
        let Some(parent) = parent.filter(|parent| {
            parent.identity.is_some() && targets.entries[target].raw.parent.is_none()
        }) else {
            return Err(self.error(
                name,
                "A parent needs a key made of one field, and no parent of its own.",
            ));
        };
        dataset.parent_link = Some(link);

        let prefix = format!("{}.", name.get_ref());
        let inherited = dataset.fields.iter().filter_map(|(name, field)| {
            Some((name.strip_prefix(&prefix)?.to_string(), field.clone()))
        });
        for (name, field) in Vec::from_iter(inherited) {
            if !dataset.metrics.contains_key(&name) {
                dataset.fields.entry(name).or_insert(field);
            }
        }
        if dataset.date_field.is_none() {
            dataset.date_field = parent
                .date_field
                .and_then(|own| dataset.parents_column(&parent.columns[own].name));
            dataset.first_date = parent.first_date;
            dataset.retention_days = parent.retention_days;
        }
        Ok(())
    }
}

fn add_fields(dataset: &mut Dataset, link: Link, target: &Dataset) {
    let per_line = dataset.columns[link.by].per_line;
    let linked_name = |name: &str| format!("{}.{name}", link.name);
    let mut stored_ones = Vec::new();
    for (position, (target_name, target_field)) in target.linkable_fields().enumerate() {
        let name = linked_name(target_name);
        let origin = Origin::Linked {
            link: dataset.links.len(),
            field: position,
        };
        let column = dataset.add_column(Column {
            per_line,
            ..Column::new(&name, target_field.ty, origin)
        });
        stored_ones.extend(
            target
                .stored_field(target_name)
                .ok()
                .map(|stored| (stored, column)),
        );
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
    // What the target knows of a column holds for its copy, in which other columns are named by their copies.
    let copy_of = |stored: ColumnId| {
        stored_ones
            .iter()
            .find(|(known, _)| *known == stored)
            .map(|(_, copy)| *copy)
    };
    for &(stored, copy) in &stored_ones {
        let original = &target.columns[stored];
        let copy = &mut dataset.columns[copy];
        copy.values = target.public_values(stored).to_vec();
        copy.measure = original.measure;
        copy.may_lie_ahead = original.may_lie_ahead;
        copy.currency = original.currency.and_then(copy_of);
        copy.day_of = original.day_of.and_then(copy_of);
    }
    dataset.links.push(link);
}

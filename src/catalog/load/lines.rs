//! Loads a dataset whose rows are a list inside another dataset's items.

use super::links::Targets;
use super::{Entry, Loaded, Loader, Loading};
use crate::catalog::{Dataset, file};

impl Loader<'_> {
    /// A line is a row with all its parent's columns, at the same positions, and its own after them. So the
    /// parent's keys, scope and dates hold for it unchanged.
    pub(super) fn lines_dataset<'t>(
        &self,
        entry: Entry<'t>,
        lines: &file::Lines,
        parent: &Loaded,
        link_targets: Targets<'t>,
    ) -> Loading<Loaded> {
        self.require(
            !has_settings_of_a_table(entry.raw),
            entry.name,
            "Lines take only description, fields, metrics and links; the rest is their parent's.",
        )?;
        let mut dataset = parent.dataset.clone();
        dataset.parent = Some(parent.dataset.id);
        dataset.lines_path = Some(self.at(entry.name, lines.attribute.as_path())?);
        self.add_name_fields_and_metrics(&mut dataset, entry)?;
        self.add_links(&mut dataset, entry.raw, link_targets)?;
        Ok(Loaded {
            dataset,
            storage: parent.storage.clone(),
        })
    }
}

/// Gives a parent the fields of its first dataset of lines, for use inside `any_line`.
pub(super) fn offer_to_any_line(parent: &mut Dataset, all_lines: &[Loaded]) {
    let mut datasets = all_lines.iter().map(|loaded| &loaded.dataset);
    if let Some(lines) = datasets.find(|lines| lines.parent == Some(parent.id)) {
        // These start with the parent's own, so no position that it has handed out changes.
        parent.columns.clone_from(&lines.columns);
        parent.fields.clone_from(&lines.fields);
        parent.links.clone_from(&lines.links);
        parent.lines_path.clone_from(&lines.lines_path);
    }
}

fn has_settings_of_a_table(raw: &file::Dataset) -> bool {
    raw.table.is_some()
        || raw.parent.is_some()
        || raw.key.is_some()
        || !raw.indexes.is_empty()
        || !raw.number_keys.is_empty()
        || raw.date_field.is_some()
        || raw.first_date.is_some()
        || raw.label.is_some()
        || raw.ttl.is_some()
        || raw.retention_days.is_some()
        || raw.scope.is_some()
        || raw.scan
        || raw.probe
        || raw.read_units_per_second.is_some()
        || !raw.only.is_empty()
        || !raw.except.is_empty()
        || raw.confirm.is_some()
}

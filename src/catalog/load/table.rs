//! Loads a dataset whose rows are the items of a table.

use serde::Deserialize;

use super::{Entry, Loaded, Loader, Loading};
use crate::catalog::file::{self, Text};
use crate::catalog::{Column, ColumnId, Dataset, Index, KindTest, Scope};
use crate::value::{Type, Value};

impl Loader<'_> {
    /// All of it but its links, which need the other datasets.
    pub(super) fn table_dataset(&self, entry: Entry) -> Loading<Loaded> {
        let Entry { name, raw, .. } = entry;
        let Some(table) = &raw.table else {
            return Err(self.error(name, "Add table = \"NAME\", or lines = { of, attribute }."));
        };
        let mut dataset = Dataset::default();
        self.add_name_fields_and_metrics(&mut dataset, entry)?;
        if let Some(field) = &raw.date_field {
            dataset.date_field = Some(self.own_date(&mut dataset, field, raw)?);
        }
        if let Some(date) = &raw.first_date
            && let Value::Date(date) = self.at(date, self.value(date.get_ref(), Type::Date))?
        {
            dataset.first_date = Some(date);
        }
        if let Some(scope) = &raw.scope {
            dataset.scope = self.at(scope, scope_of(scope.get_ref(), &dataset))?;
        }
        self.require_confirmed(raw.confirm.as_ref(), &dataset.name)?;

        let storage = self.storage(&mut dataset, table, entry)?;
        dataset.key_fields = storage
            .table_key()
            .and_then(Index::fields_alone)
            .unwrap_or_default();
        if let [only] = dataset.key_fields[..] {
            dataset.identity = Some(only);
        }
        self.add_kind_tests(&mut dataset, raw)?;
        if let Some(days) = &raw.retention_days {
            let is_dated = dataset
                .date_field
                .is_some_and(|own| dataset.columns[own].required);
            self.require(
                is_dated,
                days,
                "retention_days needs a date_field that every item has.",
            )?;
            dataset.retention_days = Some(days.get_ref().get());
        }
        if let Some(attribute) = &raw.ttl {
            dataset.ttl = Some(dataset.add_hidden(attribute, Type::Number));
        }
        if let Some(label) = &raw.label {
            self.at(label, dataset.stored_field(label.get_ref()))?;
            self.require(
                dataset.identity.is_some(),
                label,
                "A label needs a key that is made of one field.",
            )?;
            dataset.label = Some(label.get_ref().clone());
        }
        Ok(Loaded { dataset, storage })
    }

    /// The column of `date_field`. Unless the config says otherwise, every item has that date and none lies ahead.
    fn own_date(
        &self,
        dataset: &mut Dataset,
        field: &Text,
        raw: &file::Dataset,
    ) -> Loading<ColumnId> {
        let own = self.at(field, dataset.stored_field(field.get_ref()))?;
        self.require(
            dataset.columns[own].ty.has_day(),
            field,
            "date_field must be of type date or time.",
        )?;
        let calendar = dataset.calendar(own);
        let written = |column: &Column| raw.fields.get(column.name.as_str());
        let future = calendar
            .columns()
            .find_map(|column| written(&dataset.columns[column])?.future);
        for column in calendar.columns() {
            let column = &mut dataset.columns[column];
            column.required = written(column)
                .and_then(|field| field.required)
                .unwrap_or(true);
            column.may_lie_ahead = future.unwrap_or(false);
        }
        Ok(own)
    }

    /// `only` and `except`.
    fn add_kind_tests(&self, dataset: &mut Dataset, raw: &file::Dataset) -> Loading<()> {
        for (tests, must_fit) in [(&raw.only, true), (&raw.except, false)] {
            for (attribute, written) in tests {
                let column = dataset.add_hidden(attribute, Type::Text);
                let patterns = self.at(written, patterns_of(written.get_ref()))?;
                dataset.kind_tests.push(KindTest {
                    column,
                    patterns,
                    must_fit,
                });
            }
        }
        Ok(())
    }
}

/// Each pattern's fixed texts. A number or a truth value is matched as its text.
fn patterns_of(written: &toml::Value) -> Result<Vec<Vec<String>>, String> {
    let each = written
        .as_array()
        .map_or(std::slice::from_ref(written), Vec::as_slice);
    if each.iter().any(|one| one.is_table() || one.is_array()) {
        return Err(
            "Write a text, a number, true or false, or a list of those, as in { _deleted = true }."
                .into(),
        );
    }
    Ok(each
        .iter()
        .map(|one| file::plain_text(one).split('*').map(String::from).collect())
        .collect())
}

fn scope_of(value: &toml::Value, dataset: &Dataset) -> Result<Option<Scope>, String> {
    if value.as_str() == Some("shared") {
        return Ok(None);
    }
    let raw = file::Scope::deserialize(value.clone()).map_err(|error| {
        format!(
            "{}. Write scope = {{ field = \"…\", claim = \"…\" }} or scope = \"shared\".",
            error.message().trim()
        )
    })?;
    Ok(Some(Scope {
        column: dataset.stored_field(&raw.field)?,
        claim: raw.claim,
        all: raw.all,
    }))
}

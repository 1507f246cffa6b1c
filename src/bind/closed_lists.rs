//! Checks tests of a field whose values the config lists. A test that none of them meets would match no row, and
//! its result would pass for a true zero.

use super::Binder;
use crate::catalog::{Case, ColumnId};
use crate::expr::{Checked, Expr, Place, Row};
use crate::hint;
use crate::value::Value;

impl Binder<'_> {
    /// A column's closed list, which is empty if it has none.
    pub(super) fn listed_values(&self, column: ColumnId) -> &[Value] {
        match &self.inputs {
            Some(inputs) => &inputs[column].values,
            None => self.dataset.public_values(column),
        }
    }

    /// The letter case that all of a column's values are read in, if the config says one.
    fn folded_case(&self, column: ColumnId) -> Option<Case> {
        match self.inputs {
            Some(_) => None,
            None => self.dataset.columns[column].stored()?.case,
        }
    }

    /// For `field = value`: refuses a value that is not listed, unless only its letter case is wrong, which is mended.
    pub(super) fn correct_to_listed(&self, field: &Expr, value: &mut Value) -> Checked<()> {
        let Some(column) = field.as_field() else {
            return Ok(());
        };
        if let (Some(case), Value::Text(text)) = (self.folded_case(column), &mut *value) {
            *text = case.apply(text);
        }
        let listed = self.listed_values(column);
        let is_default = field.constants().any(|default| default == value);
        if listed.is_empty() || value.is_null() || listed.contains(value) || is_default {
            return Ok(());
        }

        let text_of = |value: &Value| value.text(&self.catalog.zone).unwrap_or_default();
        let received = text_of(value);
        for known in listed {
            if text_of(known).to_lowercase() == received.to_lowercase() {
                *value = known.clone();
                return Ok(());
            }
        }
        let known: Vec<_> = listed.iter().map(text_of).collect();
        let choices = hint::choices(&received, known.iter().map(|text| text.as_str()));
        Err(format!(
            "'{}' is not one of the field's values. {choices}",
            hint::excerpt(&received)
        ))
    }

    /// For a test such as `lower(status) = 'shiped'` or `status ilike 'canceled'`: tries it on each listed value.
    pub(super) fn require_a_match(&self, test: &Expr) -> Checked<()> {
        let Some(column) = sole_column(test) else {
            return Ok(());
        };
        let listed = self.listed_values(column);
        let compares_with_null = matches!(test, Expr::In(_, values) if values[0].is_null());
        if listed.is_empty() || compares_with_null {
            return Ok(());
        }

        // The row that is tried holds one value, and every column points at it.
        let zone = &self.catalog.zone;
        let places = vec![Place::Item(0); column + 1];
        for value in listed {
            let row = Row::new(zone, &places, std::slice::from_ref(value));
            // An error does not show that the value cannot match.
            if test.holds(&row) != Ok(false) {
                return Ok(());
            }
        }
        let known: Vec<_> = listed.iter().filter_map(|value| value.text(zone)).collect();
        Err(format!(
            "None of the field's values matches. They are: {}.",
            known.join(", ")
        ))
    }
}

/// The column under a chain of nodes that have one child each.
fn sole_column(test: &Expr) -> Option<ColumnId> {
    let mut node = test;
    while let [only] = node.children()
        && !node.reads_other_rows()
    {
        node = only;
    }
    match node {
        Expr::Column(column) => Some(*column),
        _ => None,
    }
}

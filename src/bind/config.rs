//! Checks the expressions in the config: computed fields, named metrics, and the conditions of sparse indexes.

use jiff::Timestamp;

use super::Binder;
use crate::catalog::{Catalog, ConfigError, Dataset, Definition, Formula};
use crate::expr::{Checked, Expr};

/// Checks every expression in the config, so that none fails in the middle of a question.
pub fn check_config(catalog: &Catalog) -> Result<(), ConfigError> {
    for dataset in &catalog.datasets {
        check_dataset(catalog, dataset)?;
    }
    Ok(())
}

fn check_dataset(catalog: &Catalog, dataset: &Dataset) -> Result<(), ConfigError> {
    // Each expression gets a binder of its own, so that they do not share one limit of size.
    let binder = || Binder::new(catalog, dataset, Timestamp::UNIX_EPOCH);

    for (name, field) in dataset.row_fields() {
        if let Definition::Computed(formula) = &field.definition {
            binder()
                .field(name)
                .map_err(|message| error_at(formula, message))?;
        }
    }
    // A parent's metric may be an error over lines, which only a question that uses it should meet.
    for (name, formula) in catalog.own_metrics(dataset) {
        binder()
            .check_metric(name)
            .map_err(|message| error_at(formula, message))?;
    }
    for index in &catalog.storage(dataset).indexes {
        if let Some(formula) = &index.condition {
            binder()
                .condition(&formula.text)
                .map_err(|message| error_at(formula, message))?;
        }
    }
    Ok(())
}

fn error_at(formula: &Formula, message: String) -> ConfigError {
    ConfigError {
        line: formula.line,
        message,
    }
}

/// The expression of each field that a link to the dataset offers. One that is computed from a further link is null: it is
/// never asked for, since the binder works it out through the chain.
pub fn linkable_fields(catalog: &Catalog, dataset: &Dataset, now: Timestamp) -> Checked<Vec<Expr>> {
    let mut fields = Vec::new();
    for (name, _) in dataset.linkable_fields() {
        let field = Binder::new(catalog, dataset, now).field(name)?.expr;
        let is_of_the_row_alone = field
            .columns()
            .all(|column| dataset.columns[column].stored().is_some());
        fields.push(if is_of_the_row_alone {
            field
        } else {
            Expr::NULL
        });
    }
    Ok(fields)
}

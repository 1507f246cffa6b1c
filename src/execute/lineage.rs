//! Traces a step's keys back to the dataset's fields, so that `then` knows a time bucket when it groups by one.

use crate::expr::{Expr, Output, Slot, Stage};
use crate::query::{Facts, Query, Step};

/// What the rows that come into a step are, in terms of the dataset.
pub struct Lineage<'a> {
    pub query: &'a Query<'a>,
    /// What is known of the dataset's rows behind them: the query's filter, and each condition on keys since.
    pub facts: Facts<'a>,
    /// `None` for the first step, whose rows are the dataset's own.
    inputs: Option<Vec<Input>>,
}

struct Input {
    /// `None` for a column that depends on a figure.
    of_fields: Option<Expr>,
    is_closed: bool,
}

impl<'a> Lineage<'a> {
    pub fn of_rows(query: &'a Query<'a>) -> Self {
        Self {
            query,
            facts: query.facts(),
            inputs: None,
        }
    }

    pub fn is_of_rows(&self) -> bool {
        self.inputs.is_none()
    }

    /// The lineage of the rows that `stage` hands to `next`.
    pub fn after(self, stage: &Stage, next: &Step) -> Self {
        let input = |output: &Output| Input {
            of_fields: self.of_slots(&output.expr, stage),
            is_closed: key_of(&output.expr, stage).is_some_and(|key| self.is_closed(key)),
        };
        let inputs = stage.carried().iter().map(input).collect();
        let having = stage.having.iter().flat_map(Expr::conjuncts);
        let mut conditions: Vec<Expr> = having
            .filter_map(|condition| self.of_slots(condition, stage))
            .collect();

        let mut lineage = Self {
            inputs: Some(inputs),
            ..self
        };
        let filter = next.filter.iter().flat_map(Expr::conjuncts);
        conditions.extend(filter.filter_map(|condition| lineage.of_fields(condition)));
        conditions.push(lineage.facts.filter);
        lineage.facts = Facts::new(
            Expr::all(conditions),
            lineage.query.dataset(),
            lineage.query.zone(),
        );
        lineage
    }

    /// An expression over the incoming rows, as one over the dataset's fields.
    pub fn of_fields(&self, expr: &Expr) -> Option<Expr> {
        let Some(inputs) = &self.inputs else {
            return Some(expr.clone());
        };
        expr.with_leaves(&|leaf| inputs[leaf.as_column()?].of_fields.clone())
    }

    fn of_slots(&self, expr: &Expr, stage: &Stage) -> Option<Expr> {
        expr.with_leaves(&|leaf| self.of_fields(key_of(leaf, stage)?))
    }

    /// Whether a key is a field with a closed list of values.
    pub fn is_closed(&self, key: &Expr) -> bool {
        let Some(column) = key.as_field() else {
            return false;
        };
        match &self.inputs {
            Some(inputs) => inputs[column].is_closed,
            None => {
                let column = &self.query.dataset().columns[column];
                column.is_closed && !column.values.is_empty()
            }
        }
    }
}

/// The key that `expr` stands for, if it is just a key's slot.
fn key_of<'s>(expr: &Expr, stage: &'s Stage) -> Option<&'s Expr> {
    match expr {
        Expr::Slot(slot) if let Slot::Key(key) = &stage.slots[*slot] => Some(key),
        _ => None,
    }
}

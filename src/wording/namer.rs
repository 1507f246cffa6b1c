//! Where an expression stands in a query, and what it goes back to. The words for it are in `names` and `conditions`.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::Language;
use crate::bind::{Binder, StageText};
use crate::catalog::{ColumnId, Dataset};
use crate::expr::{Aggregate, Expr, Function, Slot, SortKey, Stage, Subquery};
use crate::query::{Query, Shape, Step};
use crate::value::Type;

/// Names the expressions of one step of a query, or of one subquery.
#[derive(Clone, Copy)]
pub struct Namer<'a> {
    pub query: &'a Query<'a>,
    pub language: Language,
    pub dataset: &'a Dataset,
    /// The stage whose slots an expression may read.
    pub stage: Option<&'a Stage>,
    /// The steps before that stage's. The last one's outputs are its columns.
    pub earlier: &'a [Step],
    metrics: &'a Metrics,
}

/// The named metrics of the query's dataset, each as a stage whose one output it is.
pub struct Metrics(IndexMap<String, Stage>);

impl Metrics {
    pub fn of(query: &Query) -> Self {
        let (access, dataset) = (query.access(), query.dataset());
        let bound = dataset.metrics.keys().filter_map(|name| {
            let text = StageText {
                metrics: vec![name.clone()],
                ..StageText::default()
            };
            let stage = Binder::new(access.catalog, dataset, access.now)
                .stage(&text)
                .ok()?;
            Some((name.clone(), stage))
        });
        Self(bound.collect())
    }
}

impl<'a> Namer<'a> {
    /// For the columns of the result.
    pub fn of_result(query: &'a Query<'a>, metrics: &'a Metrics, language: Language) -> Self {
        let of_rows = Self {
            query,
            language,
            dataset: query.dataset(),
            metrics,
            stage: None,
            earlier: &[],
        };
        of_rows.of_step(of_rows.steps().len().saturating_sub(1))
    }

    pub fn steps(self) -> &'a [Step] {
        match &self.query.shape {
            Shape::List(_) => &[],
            Shape::Groups(steps) => steps,
        }
    }

    pub fn of_step(self, at: usize) -> Self {
        let steps = self.steps();
        Self {
            stage: steps.get(at).map(|step| &step.stage),
            earlier: &steps[..at],
            ..self
        }
    }

    pub fn of_subquery(self, subquery: &'a Subquery) -> Self {
        Self {
            dataset: &self.query.access().catalog.datasets[subquery.grouping.dataset],
            stage: Some(&subquery.grouping.stage),
            earlier: &[],
            ..self
        }
    }

    /// Those that this step's expressions may be made of.
    pub fn metrics(self) -> impl Iterator<Item = (&'a String, &'a Stage)> {
        let are_in_reach = self.earlier.is_empty() && self.dataset.id == self.query.dataset().id;
        self.metrics.0.iter().filter(move |_| are_in_reach)
    }

    /// The step before, if this one's rows are its groups.
    pub fn before(self) -> Option<Self> {
        Some(self.of_step(self.earlier.len().checked_sub(1)?))
    }

    /// Whether it tells groups apart, and is no figure of theirs.
    pub fn is_key(self, expr: &Expr) -> bool {
        let Some(stage) = self.stage else {
            return false;
        };
        let is_of_key =
            |slot: usize| matches!(stage.slots[slot], Slot::Key(_) | Slot::Lookup { .. });
        expr.slots().next().is_some() && expr.slots().all(is_of_key)
    }

    /// The first sort key, if that is a figure or an amount.
    pub fn ranking(self) -> Option<&'a SortKey> {
        match &self.query.shape {
            Shape::List(list) => list.order.first().filter(|key| {
                let mut columns = key.expr.columns();
                columns.any(|column| {
                    self.dataset.columns[column].ty == Type::Number
                        && self.dataset.identity != Some(column)
                })
            }),
            Shape::Groups(_) => self
                .stage?
                .order
                .first()
                .filter(|key| !self.is_key(&key.expr)),
        }
    }

    /// The same value in terms of the dataset's columns, if it is a key, or an extreme of one such value.
    pub fn of_fields(self, expr: &Expr) -> Option<Expr> {
        expr.with_leaves(&|leaf| match (leaf, self.before()) {
            (Expr::Slot(slot), _) => match &self.stage?.slots[*slot] {
                Slot::Key(key) => self.of_fields(key),
                Slot::Lookup { column, .. } => Some(Expr::Column(*column)),
                Slot::Aggregate(Aggregate {
                    function: Function::Extreme(_),
                    argument,
                    ..
                }) => self.of_fields(argument),
                _ => None,
            },
            (Expr::Column(column), Some(before)) => {
                before.of_fields(&before.stage?.outputs.get(*column)?.expr)
            }
            _ => Some(leaf.clone()),
        })
    }

    /// Every column of the dataset that a value is worked out from.
    pub fn sources(self, expr: &Expr) -> Vec<ColumnId> {
        let of_leaf = |leaf: &Expr| match (leaf, self.stage, self.before()) {
            (Expr::Slot(slot), Some(stage), _) => match &stage.slots[*slot] {
                Slot::Key(key) => self.sources(key),
                Slot::Aggregate(aggregate) => self.sources(&aggregate.argument),
                Slot::Window(window) => window
                    .arguments()
                    .into_iter()
                    .flat_map(|one| self.sources(one))
                    .collect(),
                Slot::Lookup { column, .. } => vec![*column],
            },
            (Expr::Column(column), _, Some(before)) => {
                let output = before.stage.and_then(|stage| stage.outputs.get(*column));
                output.map_or(Vec::new(), |output| before.sources(&output.expr))
            }
            (Expr::Column(column), ..) => vec![*column],
            _ => Vec::new(),
        };
        let mut leaves = Vec::from_iter(expr.columns().map(Expr::Column));
        leaves.extend(
            BTreeSet::from_iter(expr.slots())
                .into_iter()
                .map(Expr::Slot),
        );
        leaves.dedup();
        BTreeSet::from_iter(leaves.iter().flat_map(of_leaf))
            .into_iter()
            .collect()
    }
}

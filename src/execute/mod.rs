//! Runs a checked call: pages stream through the filter into a list or into groups, and are never collected.

mod accumulator;
mod aggregate;
mod fill;
mod groups;
mod links;
mod list;
mod pages;
mod probe;
mod reads;
mod scope;
mod window;

use std::collections::BTreeMap;

use jiff::Timestamp;

pub use links::Links;
pub use probe::Probes;
pub use scope::{BadClaim, Claims, Scopes};

use crate::catalog::{Catalog, ColumnId, Dataset};
use crate::dynamo::{Layout, Reader, Stop};
use crate::expr::{EvalError, Expr, Output, Row, SortKey, Stage};
use crate::plan::{self, Need, Plan};
use crate::value::{Day, Days, Value};

/// A checked call. It holds nothing of DynamoDB.
pub struct Query<'a> {
    pub dataset: &'a Dataset,
    /// `from` and `to`, and the date that they refer to.
    pub dates: Option<(ColumnId, (Day, Day))>,
    pub filter: Expr,
    pub shape: Shape,
}

pub enum Shape {
    List {
        outputs: Vec<Output>,
        order: Vec<SortKey>,
        limit: usize,
    },
    /// Each step works on the groups of the one before.
    Aggregate(Vec<Step>),
}

pub struct Step {
    pub filter: Option<Expr>,
    pub stage: Stage,
    pub limit: usize,
}

/// What one call runs with.
pub struct Context<'a> {
    pub catalog: &'a Catalog,
    pub scopes: &'a Scopes,
    pub links: &'a Links,
    pub probes: &'a Probes,
    pub reader: &'a Reader<'a>,
    pub now: Timestamp,
}

pub struct Table {
    pub columns: Vec<Output>,
    pub rows: Vec<Vec<Value>>,
    /// The rows or groups that matched, unless the read stopped early.
    pub count: Option<usize>,
    pub account: Account,
}

/// What was read, and all that a reader of the figures should know of it.
#[derive(Default)]
pub struct Account {
    pub index: String,
    /// The date that bounded the read, and its days.
    pub days: Option<(String, Days)>,
    /// The partition values and shards that were taken from the config.
    pub listed: Vec<(String, Vec<Value>)>,
    pub gap: Option<Gap>,
    /// Stored values that were not of their field's type, by field.
    pub skipped: BTreeMap<String, u64>,
    /// Rows that a null kept out of a metric, by metric.
    pub left_out: BTreeMap<String, u64>,
    pub filled: usize,
    pub clipped: Vec<Value>,
    pub notes: Vec<String>,
}

/// Why a result is not of all the data.
pub enum Gap {
    /// The figures are exact for the covered days.
    Days { stop: Stop, covered: Days },
    /// The table has partitions that the config does not list.
    StaleList(String),
    /// The figures are whole, but linked fields show their keys.
    Links(Stop),
}

impl Gap {
    pub fn stop(&self) -> Option<&Stop> {
        match self {
            Self::Days { stop, .. } | Self::Links(stop) => Some(stop),
            Self::StaleList(_) => None,
        }
    }
}

#[derive(Debug)]
pub enum Failure {
    /// The call should be written otherwise.
    Input(String),
    /// Reading stopped with nothing fit to show. The text says what to try.
    Stopped(Stop, String),
}

impl From<EvalError> for Failure {
    fn from(error: EvalError) -> Self {
        Self::Input(format!("While computing, {error}."))
    }
}

impl From<Stop> for Failure {
    fn from(stop: Stop) -> Self {
        Self::Stopped(stop, String::new())
    }
}

/// What rows stream into. Days are kept apart until they are read whole, so parts must merge.
trait Sink: Send {
    /// `position` orders rows that tie.
    fn push(&mut self, row: &Row, position: (usize, usize)) -> Result<(), Failure>;

    fn merge(&mut self, other: Self) -> Result<(), Failure>;

    /// The first sort value of the last row of a list that is already full.
    fn cutoff(&mut self) -> Option<&Value> {
        None
    }
}

/// A call with its plan: all that is settled before anything is read.
pub struct Prepared<'a> {
    query: &'a Query<'a>,
    pub plan: Plan<'a>,
    /// All that a row must meet, for reasoning about.
    whole_filter: Expr,
    /// What is left to check once the plan has kept rows to their days and the guard to the caller.
    row_filter: Expr,
    guard: scope::Guard<'a>,
    pub layout: Layout<'a>,
}

impl<'a> Query<'a> {
    pub fn prepare(
        &'a self,
        catalog: &'a Catalog,
        scopes: &'a Scopes,
        now: Timestamp,
    ) -> Result<Prepared<'a>, Failure> {
        let dataset = self.dataset;
        let guard = scopes.guard(dataset, now);
        let dates = self
            .dates
            .map(|(column, days)| plan::within_days(dataset, column, days));
        let whole_filter = Expr::all(
            guard
                .condition()
                .into_iter()
                .chain(dates.clone())
                .chain([self.filter.clone()]),
        );
        let layout_for = |filter: &Expr, more: &[ColumnId]| {
            let expressions = self.row_expressions();
            let expressions = || expressions.iter().chain([filter]);
            let columns = expressions()
                .flat_map(Expr::columns)
                .chain(guard.columns())
                .chain(more.iter().copied());
            let columns = columns.flat_map(|column| {
                links::key_column(dataset, column)
                    .into_iter()
                    .chain([column])
            });
            Layout::new(
                dataset,
                columns,
                dataset.is_lines() || expressions().any(Expr::looks_at_lines),
            )
        };
        let order = match &self.shape {
            Shape::List { order, .. } => order.first(),
            Shape::Aggregate(_) => None,
        };
        let attributes = layout_for(&whole_filter, &[]).top_level_attributes();
        let need = Need {
            catalog,
            dataset,
            filter: &whole_filter,
            attributes,
            order,
            now,
        };
        let plan = plan::plan(&need).map_err(Failure::Input)?;
        let by_plan = plan
            .axis
            .as_ref()
            .zip(self.dates)
            .is_some_and(|(axis, (column, _))| axis.calendar.has(column));
        let row_filter = Expr::all(
            dates
                .filter(|_| !by_plan)
                .into_iter()
                .chain([self.filter.clone()]),
        );
        let layout = layout_for(&row_filter, plan.day_column().as_slice());
        Ok(Prepared {
            query: self,
            plan,
            whole_filter,
            row_filter,
            guard,
            layout,
        })
    }

    /// What is evaluated for each matching row.
    fn row_expressions(&self) -> Vec<Expr> {
        match &self.shape {
            Shape::List { outputs, order, .. } => list::row_values(self.dataset, outputs)
                .into_iter()
                .chain(order.iter().map(|key| key.expr.clone()))
                .collect(),
            Shape::Aggregate(steps) => steps
                .iter()
                .take(1)
                .flat_map(|step| step.stage.row_expressions())
                .cloned()
                .collect(),
        }
    }
}

impl Prepared<'_> {
    pub async fn run(&self, context: &Context<'_>) -> Result<Table, Failure> {
        match &self.query.shape {
            Shape::List {
                outputs,
                order,
                limit,
            } => list::run(self, context, outputs, order, *limit).await,
            Shape::Aggregate(steps) => aggregate::run(self, context, steps).await,
        }
    }

    /// What is known of the read before it starts.
    pub fn account(&self, catalog: &Catalog) -> Account {
        let (dataset, plan) = (self.query.dataset, &self.plan);
        let name = |column: ColumnId| dataset.columns[column].name.clone();
        let asked = self
            .query
            .dates
            .map(|(column, _)| column)
            .or(dataset.date_field);
        let days = match &plan.axis {
            Some(axis) => Some((
                asked
                    .filter(|c| axis.calendar.has(*c))
                    .unwrap_or(axis.calendar.column()),
                axis.days.clone(),
            )),
            None => {
                asked.map(|column| (column, self.facts(catalog).days(dataset.calendar(column))))
            }
        };
        let public = plan
            .listed
            .iter()
            .filter(|(column, _)| !dataset.public_values(*column).is_empty());
        let shards = plan.shards.map(|(first, last)| {
            (
                "shard".into(),
                vec![Value::Text(format!("{first}..{last}").into())],
            )
        });
        let open = plan.axis.as_ref().filter(|axis| axis.ends_today);
        Account {
            index: plan.title().into(),
            days: days
                .filter(|(_, days)| *days != Days::all())
                .map(|(column, days)| (name(column), days)),
            listed: public
                .map(|(column, values)| (name(*column), values.clone()))
                .chain(shards)
                .collect(),
            notes: Vec::from_iter(open.map(|axis| {
                format!(
                    "No last day was given, so {} was read up to today.",
                    name(axis.calendar.column())
                )
            })),
            ..Account::default()
        }
    }

    fn facts<'s>(&'s self, catalog: &'s Catalog) -> plan::Facts<'s> {
        plan::Facts {
            filter: &self.whole_filter,
            dataset: self.query.dataset,
            zone: &catalog.zone,
        }
    }
}

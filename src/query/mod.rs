//! A checked call, as any source of rows takes it.
//!
//! A query speaks of fields and links, never of tables or keys. It holds its caller's [`View`] of the dataset and
//! cannot be built without one, so no source can be handed a query that is open to every tenant.

mod access;
mod claims;
mod facts;
mod hypothesis;
mod inner;
mod literals;
mod retention;

use jiff::tz::TimeZone;

pub use access::{Access, Kind, View};
pub use claims::Claims;
pub use facts::Facts;
pub use inner::InnerQuery;
pub use literals::Watch;
pub use retention::Expiry;

use crate::catalog::{ColumnId, Dataset, Origin};
use crate::expr::{Comparison, Expr, Output, SortKey, Stage, Unary};
use crate::value::{Day, DayRange, Days, LAST_DAY, Type, Value, date_of};

pub struct Query<'a> {
    access: &'a Access<'a>,
    view: View<'a>,
    pub dates: Option<Dates>,
    /// The call's `where` and its field parameters.
    pub filter: Expr,
    pub shape: Shape,
    /// It asks for days that have expired. The filter then keeps to the others.
    pub expiry: Option<Expiry>,
    /// Its subqueries, which must be answered before it is read.
    pub inner: Vec<InnerQuery<'a>>,
}

/// A call's `from` and `to`, and the date that they refer to.
#[derive(Clone, Copy)]
pub struct Dates {
    pub column: ColumnId,
    pub days: DayRange,
}

pub enum Shape {
    List(List),
    /// The first step groups the rows, and each `then` works on the groups of the step before.
    Groups(Vec<Step>),
}

pub struct List {
    pub outputs: Vec<Output>,
    pub order: Vec<SortKey>,
    pub limit: usize,
    /// What is kept of a row for each output. A linked field that is only shown is kept as its key, and is looked up
    /// once `limit` has chosen the rows.
    pub kept: Vec<Expr>,
}

pub struct Step {
    /// The `where` of a `then`. The first step's is [`Query::filter`].
    pub filter: Option<Expr>,
    pub stage: Stage,
    /// Whether a time bucket with no rows is a group, if the call says.
    pub fill: Option<bool>,
    pub limit: usize,
}

/// One field of the rows that a link leads to, of which the caller sees only their own.
pub struct Lookup<'a> {
    pub target: View<'a>,
    /// A position in the target's [`Dataset::linkable_fields`].
    pub field: usize,
}

impl<'a> Query<'a> {
    pub fn new(
        access: &'a Access<'a>,
        dataset: &'a Dataset,
        dates: Option<Dates>,
        filter: Expr,
        shape: Shape,
    ) -> Self {
        let mut query = Self {
            access,
            view: access.view(dataset),
            dates,
            filter,
            shape,
            expiry: None,
            inner: Vec::new(),
        };
        if dataset.retention_days.is_some()
            && let Some(expiry) = Expiry::of(&query.facts(), access.today())
        {
            query.filter = Expr::all([query.filter, expiry.kept.condition(dataset)]);
            query.expiry = Some(expiry);
        }
        if let Some(parent) = access.catalog.linked_parent(dataset) {
            let conditions = inner::parent_conditions(&query.facts(), parent);
            query.filter = Expr::all([query.filter].into_iter().chain(conditions));
        }
        query.inner = inner::of(&query);
        query
    }

    pub fn access(&self) -> &'a Access<'a> {
        self.access
    }

    pub fn view(&self) -> &View<'a> {
        &self.view
    }

    pub fn dataset(&self) -> &'a Dataset {
        self.view.dataset
    }

    pub fn zone(&self) -> &'a TimeZone {
        &self.access.catalog.zone
    }

    /// The date that the call's days refer to.
    pub fn date_column(&self) -> Option<ColumnId> {
        self.dates
            .map(|dates| dates.column)
            .or(self.dataset().date_field)
    }

    /// Where a linked column's values come from; `None` for a column that the item stores.
    pub fn lookup(&self, column: ColumnId) -> Option<Lookup<'a>> {
        let dataset = self.dataset();
        let Origin::Linked { link, field } = dataset.columns[column].origin else {
            return None;
        };
        let target = &self.access.catalog.datasets[dataset.links[link].target];
        Some(Lookup {
            target: self.access.view(target),
            field,
        })
    }

    /// What is known of every matching row, from its scope, its dates and its filter.
    pub fn facts(&self) -> Facts<'a> {
        self.facts_given(self.filter.clone())
    }

    /// The same, for the matching rows and those that a negative condition drops only for a missing value.
    pub fn lenient_facts(&self) -> Facts<'a> {
        let columns = &self.dataset().columns;
        self.facts_given(self.filter.lenient(&|column| !columns[column].required))
    }

    fn facts_given(&self, filter: Expr) -> Facts<'a> {
        let scope = self.view.scope_condition();
        let dates = self.dates.map(|dates| dates.condition(self.dataset()));
        let whole = Expr::all(scope.into_iter().chain(dates).chain([filter]));
        let whole = if self.inner.is_empty() {
            whole
        } else {
            whole.with_answers(self.zone())
        };
        Facts::new(whole, self.dataset(), self.zone())
    }

    /// A watch on each text literal that is compared with a row's value.
    pub fn watches(&self) -> Vec<Watch> {
        Watch::all(
            self.row_expressions().into_iter().chain([&self.filter]),
            Some(self.dataset()),
        )
    }

    /// All that is evaluated for each matching row.
    pub fn row_expressions(&self) -> Vec<&Expr> {
        match &self.shape {
            Shape::List(list) => list
                .kept
                .iter()
                .chain(list.order.iter().map(|key| &key.expr))
                .collect(),
            Shape::Groups(steps) => steps[0].stage.row_expressions().collect(),
        }
    }

    /// All that is evaluated after the rows have been grouped.
    fn group_expressions(&self) -> Vec<&Expr> {
        let Shape::Groups(steps) = &self.shape else {
            return Vec::new();
        };
        let later = steps[1..]
            .iter()
            .flat_map(|step| step.stage.expressions().into_iter().chain(&step.filter));
        steps[0]
            .stage
            .group_expressions()
            .into_iter()
            .chain(later)
            .collect()
    }

    /// Its subqueries, narrowed by the answers that some of them have by now.
    pub fn inner_as_narrowed_now(&self) -> Vec<InnerQuery<'a>> {
        inner::of(self)
    }

    /// Its subqueries at any depth, each after its own, and last the query itself.
    pub fn with_all_inner(&self) -> Vec<&Self> {
        self.inner
            .iter()
            .flat_map(|inner| inner.query.with_all_inner())
            .chain([self])
            .collect()
    }

    /// The most rows that the result may have.
    pub fn limit(&self) -> usize {
        match &self.shape {
            Shape::List(list) => list.limit,
            Shape::Groups(steps) => steps[steps.len() - 1].limit,
        }
    }

    /// The columns of the result.
    pub fn outputs(&self) -> &[Output] {
        match &self.shape {
            Shape::List(list) => &list.outputs,
            Shape::Groups(steps) => &steps[steps.len() - 1].stage.outputs,
        }
    }
}

impl Dates {
    pub fn condition(self, dataset: &Dataset) -> Expr {
        let mut day = Expr::Column(self.column);
        if dataset.columns[self.column].ty != Type::Date {
            day = day.unary(Unary::Cast(Type::Date));
        }
        let date = |day: Day| Expr::Const(Value::Date(date_of(day)));
        let mut bounds = vec![day.clone().compare(Comparison::Ge, date(self.days.first))];
        if self.days.last < LAST_DAY {
            bounds.push(day.compare(Comparison::Le, date(self.days.last)));
        }
        Expr::all(bounds)
    }
}

/// That a date is among `days`; `None` if they are all there are.
pub fn days_condition(dataset: &Dataset, column: ColumnId, days: &Days) -> Option<Expr> {
    let each = days
        .ranges()
        .iter()
        .map(|&days| Dates { column, days }.condition(dataset));
    (*days != Days::all()).then(|| Expr::Or(each.collect()))
}

impl List {
    pub fn new(dataset: &Dataset, outputs: Vec<Output>, order: Vec<SortKey>, limit: usize) -> Self {
        let kept_for = |output: &Output| match output.expr {
            Expr::Column(column) => Expr::Column(dataset.link_key(column).unwrap_or(column)),
            _ => output.expr.clone(),
        };
        Self {
            kept: outputs.iter().map(kept_for).collect(),
            outputs,
            order,
            limit,
        }
    }
}

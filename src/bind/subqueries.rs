//! Binds a subquery: its names, its ties to the outer row, and the grouped read that answers it for all outer rows.

use std::sync::Arc;

use sqlparser::ast;

use super::select::Select;
use super::sorting::sort_key;
use super::{Binder, Level, Named, Typed};
use crate::catalog::Dataset;
use crate::expr::{
    Aggregate, Checked, Comparison, Expr, Form, Grouping, Output, Rows, Slot, Stage, Subquery,
};
use crate::hint;
use crate::value::{Type, Value};

/// What the outer expression wants of a subquery.
pub(super) enum Wanted {
    Value,
    Exists,
    /// Whether it has a row of these values.
    Membership(Vec<Typed>),
    /// Its values as a list.
    Array,
}

/// An equality between the inner row and the outer.
pub(super) struct Tie {
    pub(super) inner: Expr,
    pub(super) outer: Expr,
}

/// A subquery's `where`, by what each condition speaks of.
#[derive(Default)]
pub(super) struct Conditions {
    pub(super) own: Vec<Expr>,
    pub(super) ties: Vec<Tie>,
    /// Those that mix the two rows in any other way.
    pub(super) mixed: Vec<Expr>,
}

impl<'a> Binder<'a> {
    pub(super) fn subquery(&mut self, query: &ast::Query, wanted: Wanted) -> Checked<Typed> {
        if !self.expanding.is_empty() {
            return Err("A formula in the config cannot hold a subquery.".into());
        }
        let select = Select::read(query)?;
        if select.limit.is_some()
            && select.order_by.is_empty()
            && !matches!(wanted, Wanted::Exists)
            && select.limit != Some(1)
        {
            return Err("A subquery's limit needs an order by, or its rows would be any.".into());
        }
        let dataset = self.dataset_named(&select.dataset)?;
        self.inside(dataset, select.alias.clone(), |inner| {
            let filter = select
                .filter
                .map(|tree| inner.bind_as(tree, Type::Bool))
                .transpose()?;
            let conditions = inner.sorted_conditions(filter)?;
            if select.is_bare() && inner.is_among_lines_of_one_item(&conditions) {
                return inner.over_lines(&select, conditions, wanted);
            }
            inner.over_dataset(&select, conditions, wanted)
        })
    }

    /// `any_line` for lines that are items of their own, as the `exists` that it stands for.
    pub(super) fn any_separate_line(
        &mut self,
        lines: &'a Dataset,
        condition: &ast::Expr,
    ) -> Checked<Typed> {
        let (Some(link), Some(identity)) = (lines.parent_link, self.dataset.identity) else {
            unreachable!("such lines load only with a link to their parent's key");
        };
        if !self.expanding.is_empty() {
            return Err(
                "A formula in the config cannot look at lines that are items of their own.".into(),
            );
        }
        self.inside(lines, None, |inner| {
            let filter = inner.bind_as(condition, Type::Bool)?;
            let mut conditions = inner.sorted_conditions(Some(filter))?;
            conditions.ties.push(Tie {
                inner: Expr::Column(lines.links[link].by),
                outer: Expr::Column(identity),
            });
            inner.over_dataset(&Select::default(), conditions, Wanted::Exists)
        })
    }

    fn dataset_named(&self, name: &str) -> Checked<&'a Dataset> {
        let datasets = &self.catalog.datasets;
        datasets
            .iter()
            .find(|dataset| dataset.name.eq_ignore_ascii_case(name))
            .ok_or_else(|| {
                let choices =
                    hint::choices(name, datasets.iter().map(|dataset| dataset.name.as_str()));
                format!("No dataset is named `{}`. {choices}", hint::excerpt(name))
            })
    }

    /// Does `work` as the binder of a subquery, with this one as its outer binder. Both count towards the same limits.
    fn inside(
        &mut self,
        dataset: &'a Dataset,
        alias: Option<String>,
        work: impl FnOnce(&mut Self) -> Checked<Typed>,
    ) -> Checked<Typed> {
        let inner = Self {
            alias,
            depth: self.depth,
            nodes: self.nodes,
            ..Self::new(self.catalog, dataset, self.now)
        };
        let outer = std::mem::replace(self, inner);
        self.outer = Some(Box::new(outer));
        let outcome = work(self);
        if let Some(outer) = self.outer.take() {
            *self = Self {
                nodes: self.nodes,
                ..*outer
            };
        }
        outcome
    }

    /// Whether `name` is written as the outer row's, as in `customers.customer_id`.
    pub(super) fn is_of_outer_row(&self, name: &str) -> bool {
        self.outer.as_ref().is_some_and(|outer| {
            !outer.row_name().eq_ignore_ascii_case(self.row_name())
                && outer.unqualified(name).is_some()
        })
    }

    /// What `name` means for the outer row; `None` if nothing, or if this is no subquery.
    pub(super) fn resolve_in_outer(&mut self, name: &str) -> Checked<Option<Typed>> {
        let Some(outer) = &mut self.outer else {
            return Ok(None);
        };
        let Some(mut value) = outer.resolve_here(name)? else {
            return Ok(None);
        };
        if !matches!(value.expr, Expr::Const(_)) {
            value.expr = Expr::Outer(Box::new(value.expr));
        }
        Ok(Some(value))
    }

    fn sorted_conditions(&self, filter: Option<Expr>) -> Checked<Conditions> {
        let mut conditions = Conditions::default();
        for condition in filter.iter().flat_map(Expr::conjuncts) {
            self.refuse_a_lost_tie(condition)?;
            if !condition.looks_outward() {
                conditions.own.push(condition.clone());
            } else if let Some(tie) = Tie::of(condition) {
                conditions.ties.push(tie);
            } else {
                conditions.mixed.push(condition.clone());
            }
        }
        Ok(conditions)
    }

    /// A name that both rows have means the inner one's, so `customer_id = customer_id` ties nothing.
    fn refuse_a_lost_tie(&self, condition: &Expr) -> Checked<()> {
        let compares_with_itself =
            |node: &Expr| matches!(node, Expr::Compare(_, sides) if sides[0] == sides[1]);
        if condition.nodes().any(compares_with_itself) {
            let outer = self.outer.as_ref().map_or("", |outer| outer.row_name());
            return Err(format!(
                "A comparison has the subquery's own row on both sides. Give the subquery an alias, and write the outer \
                 row's field as {outer}.field."
            ));
        }
        Ok(())
    }

    fn over_dataset(
        &mut self,
        select: &Select,
        conditions: Conditions,
        wanted: Wanted,
    ) -> Checked<Typed> {
        if !conditions.mixed.is_empty() {
            return Err(UNTIED.into());
        }
        let (form, sought) =
            match wanted {
                Wanted::Value => (Form::Value, Vec::new()),
                Wanted::Exists => (Form::Exists, Vec::new()),
                Wanted::Membership(sought) => (Form::In(sought.len()), sought),
                Wanted::Array => return Err(
                    "array(select …) takes the lines of the row's own item, and has only a where."
                        .into(),
                ),
            };
        let (stage, rows) = self.subquery_stage(select, &conditions.ties, form)?;
        let ties = conditions.ties.len();
        if stage.expressions().into_iter().any(Expr::looks_outward) {
            return Err(UNTIED.into());
        }
        if ties > 0 && stage.windows().next().is_some() {
            return Err("A subquery that is tied to the outer row takes no window.".into());
        }

        let selected = &stage.outputs[ties..];
        let mut arguments: Vec<Expr> = conditions.ties.into_iter().map(|tie| tie.outer).collect();
        for (value, output) in sought.into_iter().zip(selected) {
            let value = self.beside_a_date(value, output.ty)?;
            arguments.push(
                self.coerce(value, output.ty)
                    .map_err(|problem| format!("Before `in`: {problem}"))?,
            );
        }
        let (ty, midnight) = match form {
            Form::Value => (selected[0].ty, selected[0].midnight),
            Form::Exists | Form::In(_) => (Type::Bool, None),
        };
        // With no order, `limit 1` is a guess that there is one row. That is held to, not hidden.
        let limit = select
            .limit
            .filter(|limit| !select.order_by.is_empty() || *limit == 0);
        let grouping = Grouping {
            only_gives_keys: false,
            dataset: self.dataset.id,
            filter: Expr::all(conditions.own),
            stage,
            ties,
            form,
            limit,
            rows,
        };
        Ok(Typed {
            expr: Expr::Subquery(Arc::new(Subquery::new(grouping)), arguments),
            ty,
            midnight,
        })
    }

    fn beside_a_date(&self, value: Typed, other: Type) -> Checked<Typed> {
        if other == Type::Date {
            self.without_time_of_day(value)
        } else {
            Ok(value)
        }
    }

    fn subquery_stage(
        &mut self,
        select: &Select,
        ties: &[Tie],
        form: Form,
    ) -> Checked<(Stage, Rows)> {
        let mut outputs = Vec::new();
        for tie in ties {
            outputs.push(Output::unnamed(
                self.slot(Slot::Key(tie.inner.clone())),
                Type::Null,
            ));
        }
        for tree in &select.group_by {
            let key = self.bind(tree)?;
            self.add_key(&key.expr);
        }

        self.level = Level::Group;
        // Keys must come first among the slots. They do, since any that are added below are added only if there is no other slot.
        let keys = self.slots.len();
        let items = self.selected_items(select, form)?;
        let order_values = self.bind_each(select.order_by.iter().map(|key| &key.expr))?;
        let has_aggregates = self.slots.len() > keys || select.having.is_some();
        let rows = match (select.group_by.is_empty(), has_aggregates) {
            (false, _) => Rows::Groups,
            (true, true) => Rows::OneSummary,
            (true, false) => {
                for value in items
                    .iter()
                    .chain(&order_values)
                    .filter(|value| !matches!(value.expr, Expr::Const(_)))
                {
                    self.slot(Slot::Key(value.expr.clone()));
                }
                if select.is_distinct {
                    Rows::Groups
                } else {
                    Rows::Counted
                }
            }
        };
        if select.is_distinct && !select.group_by.is_empty() && select.limit.is_some() {
            return Err("A subquery takes distinct or group by before its limit, not both.".into());
        }

        for mut value in items {
            self.lift(&mut value.expr)?;
            outputs.push(self.output(Named {
                name: String::new(),
                value,
            }));
        }
        // With no ties and nothing selected there is one group even of no rows, and its count tells.
        let mut having = select
            .having
            .map(|tree| self.bind_as(tree, Type::Bool))
            .transpose()?;
        if rows == Rows::Counted {
            let count = self.slot(Slot::Aggregate(Aggregate::count_of_rows()));
            having = Some(count.clone().compare(Comparison::Gt, Expr::integer(0)));
            outputs.push(Output::unnamed(count, Type::Number));
        }
        let mut having = having.map(|condition| self.lifted(condition)).transpose()?;
        if rows == Rows::OneSummary {
            // A tie whose group fails `having` must not pass for one with no rows, whose summary might meet it.
            outputs.push(Output::unnamed(
                having.take().unwrap_or(Expr::all([])),
                Type::Bool,
            ));
        }
        let mut order = Vec::new();
        for (value, written) in order_values.into_iter().zip(&select.order_by) {
            order.push(sort_key(self.lifted(value.expr)?, written)?);
        }
        Ok((
            Stage {
                slots: std::mem::take(&mut self.slots),
                outputs,
                having,
                order,
                limit_by: None,
            },
            rows,
        ))
    }

    pub(super) fn selected_items(&mut self, select: &Select, form: Form) -> Checked<Vec<Typed>> {
        let width = match form {
            Form::Value => 1,
            Form::In(width) => width,
            // What it selects matters only if that is an aggregate, which gives a row of nothing.
            Form::Exists => {
                let mut items = self.bind_each(select.items.iter().copied())?;
                items.retain(|item| item.expr.slots().next().is_some());
                return Ok(items);
            }
        };
        if select.items.len() != width {
            return Err(format!(
                "This subquery must select {width}, and selects {}.",
                select.items.len()
            ));
        }
        self.bind_each(select.items.iter().copied())
    }
}

const UNTIED: &str = "A subquery may use the outer row only in its where, in equalities joined by `and`. For a first or latest \
    row, compare outside it: x = (select max(s.x) from … s where s.id = outer.id).";

impl Tie {
    fn of(condition: &Expr) -> Option<Self> {
        // A condition on the outer row alone is one more equality: that it is true.
        if let Some(outer) = condition.as_of_outer_row() {
            return Some(Self {
                inner: Expr::Const(Value::Bool(true)),
                outer,
            });
        }
        let Expr::Compare(Comparison::Eq, sides) = condition else {
            return None;
        };
        let [a, b] = &**sides;
        let tie = |inner: &Expr, outer: &Expr| {
            let outer = outer.as_of_outer_row().filter(|_| !inner.looks_outward())?;
            Some(Self {
                inner: inner.clone(),
                outer,
            })
        };
        tie(a, b).or_else(|| tie(b, a))
    }

    pub(super) fn into_condition(self) -> Expr {
        self.inner
            .compare(Comparison::Eq, Expr::Outer(Box::new(self.outer)))
    }
}

//! A subquery over the nested lines of the outer row's own item. They are at hand with the row, so nothing more is read,
//! and any condition will do.

use super::select::Select;
use super::subqueries::{Conditions, Tie, Wanted};
use super::{Binder, Level, Typed};
use crate::expr::{Aggregate, Checked, Comparison, Expr, Form, Function, LineFigure, Slot};
use crate::value::{Type, Value};

impl Binder<'_> {
    pub(super) fn is_among_lines_of_one_item(&self, conditions: &Conditions) -> bool {
        let Some(outer) = &self.outer else {
            return false;
        };
        // An item's dataset has the columns of its first lines, at the same positions.
        let shares_columns = self.dataset.is_lines()
            && outer.dataset.lines_path == self.dataset.lines_path
            && (outer.dataset.id == self.dataset.id
                || Some(outer.dataset.id) == self.dataset.parent);
        let has_the_item = outer.level == Level::Row && outer.inputs.is_none();
        let key = &self.dataset.key_fields;
        let is_tied = |column| conditions.ties.iter().any(|tie| tie.is_of_both(column));
        shares_columns && has_the_item && !key.is_empty() && key.iter().copied().all(is_tied)
    }

    pub(super) fn over_lines(
        &mut self,
        select: &Select,
        conditions: Conditions,
        wanted: Wanted,
    ) -> Checked<Typed> {
        let mut ties = conditions.ties;
        ties.retain(|tie| {
            !self
                .dataset
                .key_fields
                .iter()
                .any(|column| tie.is_of_both(*column))
        });
        let ties = ties.into_iter().map(Tie::into_condition);
        let filter = Expr::all(
            conditions
                .own
                .into_iter()
                .chain(ties)
                .chain(conditions.mixed),
        );

        let form = match &wanted {
            Wanted::Exists => Form::Exists,
            Wanted::Membership(sought) => Form::In(sought.len()),
            Wanted::Value | Wanted::Array => Form::Value,
        };
        self.level = Level::Group;
        let mut items = self.selected_items(select, form)?;
        if self.slots.is_empty() {
            return self.of_each_line(items, filter, select.is_distinct, wanted);
        }
        let (Wanted::Value, Some(mut figure)) = (wanted, items.pop()) else {
            return Err(
                "A subquery of aggregates with no group by has one row. Compare with its value."
                    .into(),
            );
        };
        self.put_line_figures(&mut figure.expr, &filter)?;
        Ok(figure)
    }

    fn of_each_line(
        &self,
        mut items: Vec<Typed>,
        filter: Expr,
        distinct: bool,
        wanted: Wanted,
    ) -> Checked<Typed> {
        let any_line =
            |condition: Expr| Expr::AnyLine(Box::new(Expr::all([filter.clone(), condition])));
        let gathered = |function, argument| {
            line_figure(
                Aggregate {
                    distinct,
                    ..Aggregate::of(function, argument)
                },
                &filter,
            )
        };
        match wanted {
            Wanted::Exists => Ok(Typed::new(any_line(Expr::all([])), Type::Bool)),
            Wanted::Value => {
                let item = items.remove(0);
                Ok(Typed {
                    expr: gathered(Function::Only, item.expr),
                    ..item
                })
            }
            Wanted::Array => {
                let item = items.remove(0);
                let ty = item
                    .ty
                    .list()
                    .ok_or("array(select …) takes texts or numbers.")?;
                Ok(Typed::new(gathered(Function::Collect, item.expr), ty))
            }
            Wanted::Membership(sought) => {
                let mut equalities = Vec::new();
                for (mut value, item) in sought.into_iter().zip(items) {
                    if !matches!(value.expr, Expr::Const(_)) {
                        value.expr = Expr::Outer(Box::new(value.expr));
                    }
                    equalities.push(self.comparison(Comparison::Eq, item, value)?);
                }
                // With no match, a null might have been one.
                let equal = Expr::all(equalities);
                let is_unknown = Expr::IsNull(Box::new(equal.clone()));
                let truth = |truth| Expr::Const(Value::Bool(truth));
                let arms = vec![
                    any_line(equal),
                    truth(true),
                    any_line(is_unknown),
                    Expr::NULL,
                    truth(false),
                ];
                Ok(Typed::new(Expr::Case(arms), Type::Bool))
            }
        }
    }

    /// Replaces each aggregate's slot by the same figure over the item's lines.
    fn put_line_figures(&self, expr: &mut Expr, filter: &Expr) -> Checked<()> {
        match expr {
            Expr::Slot(slot) => match &self.slots[*slot] {
                Slot::Aggregate(aggregate) if aggregate.order.is_empty() => *expr = line_figure(aggregate.clone(), filter),
                _ => return Err("Among an item's lines, a subquery takes no window, and no order inside an aggregate.".into()),
            },
            Expr::Outer(outer) => *expr = (**outer).clone(),
            Expr::Column(column) => return Err(format!("{} must be inside an aggregate.", self.dataset.columns[*column].name)),
            _ => {
                for child in expr.children_mut() {
                    self.put_line_figures(child, filter)?;
                }
            }
        }
        Ok(())
    }
}

impl Tie {
    /// Whether it says that both rows have the same value in a column.
    fn is_of_both(&self, column: usize) -> bool {
        self.inner.as_column() == Some(column) && self.outer.as_column() == Some(column)
    }
}

fn line_figure(mut aggregate: Aggregate, filter: &Expr) -> Expr {
    let condition = Expr::all([filter.clone()].into_iter().chain(aggregate.filter.take()));
    let argument = std::mem::replace(&mut aggregate.argument, Expr::NULL);
    Expr::OverLines(Box::new(LineFigure {
        aggregate,
        inputs: [condition, argument],
    }))
}

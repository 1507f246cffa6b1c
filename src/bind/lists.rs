//! Sets and lists of plain values: `any`, `cardinality` and `unnest`.
//!
//! DynamoDB cannot store an empty set, so libraries leave the attribute out. A missing list therefore counts as empty.

use sqlparser::ast;

use super::{Binder, Level, Typed};
use crate::expr::{Aggregate, Binary, Checked, Expr, Slot, Unary};
use crate::value::Type;

/// A list, and the type of the values in it.
struct List {
    expr: Expr,
    element: Type,
}

impl Binder<'_> {
    /// `value = any(list)`.
    pub(super) fn list_contains(&mut self, list: &ast::Expr, value: &ast::Expr) -> Checked<Expr> {
        let list = self.list_argument("any", list)?;
        let value = self.bind_as(value, list.element)?;
        Ok(list.expr.binary(Binary::Contains, value))
    }

    pub(super) fn cardinality(&mut self, list: &ast::Expr) -> Checked<Typed> {
        let length = self
            .list_argument("cardinality", list)?
            .expr
            .unary(Unary::Length);
        Ok(Typed::new(
            Expr::Coalesce(vec![length, Expr::integer(0)]),
            Type::Number,
        ))
    }

    pub(super) fn unnest(&mut self, list: &ast::Expr) -> Checked<Typed> {
        let is_a_whole_key = self.may_unnest && self.depth == 1;
        if !is_a_whole_key && self.level != Level::Group {
            return Err(misplaced_unnest());
        }
        self.may_unnest = false;
        let list = self.list_argument("unnest", list)?;
        Ok(Typed::new(list.expr.unary(Unary::Unnest), list.element))
    }

    /// Refuses to add up an item's value once for each value of its list.
    pub(super) fn refuse_repeats_of_unnested(
        &self,
        name: &str,
        aggregate: &Aggregate,
    ) -> Checked<()> {
        let is_unnested = self
            .slots
            .iter()
            .any(|slot| matches!(slot, Slot::Key(key) if key.is_unnest()));
        if is_unnested
            && aggregate.function.adds_up()
            && aggregate.argument.columns().next().is_some()
        {
            return Err(format!(
                "Beside unnest, {name} would count a row once for each value of its list. For each value that matters, \
                 write {name}(x) filter (where 'value' = any(list)), with no unnest."
            ));
        }
        Ok(())
    }

    fn list_argument(&mut self, function: &str, tree: &ast::Expr) -> Checked<List> {
        let value = self.bind(tree)?;
        match value.ty.element() {
            Some(element) => Ok(List {
                expr: value.expr,
                element,
            }),
            None => Err(format!(
                "{function} takes a field of type text[] or number[], not a {}.",
                value.ty.name()
            )),
        }
    }
}

pub(super) fn misplaced_unnest() -> String {
    "unnest(list) stands alone in group_by, once. To test rows, write 'value' = any(list).".into()
}

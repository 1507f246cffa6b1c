//! Lays out a group's row, and lifts expressions: rewrites one over rows as one over the slots of that row.

use super::Binder;
use super::lists::misplaced_unnest;
use crate::catalog::ColumnId;
use crate::expr::{Checked, Expr, Function, Slot};

impl Binder<'_> {
    /// A reference to `slot`, which is added unless the row has it already.
    pub(super) fn slot(&mut self, slot: Slot) -> Expr {
        if let Some(at) = self.slots.iter().position(|known| *known == slot) {
            return Expr::Slot(at);
        }
        self.slots.push(slot);
        Expr::Slot(self.slots.len() - 1)
    }

    /// Groups by `key`. A label groups by what identifies it too, so that namesakes stay apart.
    pub(super) fn add_key(&mut self, key: &Expr) {
        let Some(identity) = self.key_of_label(key) else {
            self.slot(Slot::Key(key.clone()));
            return;
        };
        // A linked label is looked up once for each group, after grouping, so it needs no key of its own.
        if self.link_key(key).is_none() {
            self.slot(Slot::Key(key.clone()));
        }
        self.slot(Slot::Key(Expr::Column(identity)));
    }

    /// Whether `expr` is just the result of one aggregate, and that a `function`.
    pub(super) fn is_aggregate(&self, expr: &Expr, function: &Function) -> bool {
        let Expr::Slot(slot) = expr else {
            return false;
        };
        matches!(&self.slots[*slot], Slot::Aggregate(aggregate) if aggregate.function == *function)
    }

    pub(super) fn lifted(&mut self, mut expr: Expr) -> Checked<Expr> {
        self.lift(&mut expr)?;
        Ok(expr)
    }

    /// Aggregates are slots already. All else that reads a row must be a key, or be found through one.
    pub(super) fn lift(&mut self, expr: &mut Expr) -> Checked<()> {
        if let Some(slot) = self.key_slot(expr) {
            *expr = Expr::Slot(slot);
            return Ok(());
        }
        if let Expr::Column(column) = *expr {
            *expr = self.lookup(column)?;
            return Ok(());
        }
        if expr.is_unnest() {
            return Err(misplaced_unnest());
        }
        if expr.is_over_lines() {
            return Err("any_line looks at rows. Put it in where, or in filter (where …).".into());
        }
        // The binder of a subquery refuses it in its own words.
        if matches!(expr, Expr::Outer(_)) {
            return Ok(());
        }
        for child in expr.children_mut() {
            self.lift(child)?;
        }
        Ok(())
    }

    fn key_slot(&self, expr: &Expr) -> Option<usize> {
        self.slots
            .iter()
            .position(|slot| matches!(slot, Slot::Key(key) if key == expr))
    }

    /// A column that is no key has one value for a group only if it is linked by a key.
    fn lookup(&mut self, column: ColumnId) -> Checked<Expr> {
        if let Some(slot) = self.lookup_slot(column) {
            return Ok(Expr::Slot(slot));
        }
        let name = match &self.inputs {
            Some(inputs) => &inputs[column].name,
            None => &self.dataset.columns[column].name,
        };
        Err(format!(
            "{name} must be in group_by, or inside an aggregate such as sum({name}). A share of the whole is \
             sum(x) / sum(sum(x)) over ()."
        ))
    }

    /// `None` unless the column is linked by a key, or by a column that is.
    fn lookup_slot(&mut self, column: ColumnId) -> Option<usize> {
        let by = self.link_key(&Expr::Column(column))?;
        let key = self
            .key_slot(&Expr::Column(by))
            .or_else(|| self.lookup_slot(by))?;
        self.slot(Slot::Lookup { key, column }).slots().next()
    }

    /// If `value` is a linked column, the column by which it is found.
    fn link_key(&self, value: &Expr) -> Option<ColumnId> {
        self.dataset
            .link_key(value.as_column().filter(|_| self.inputs.is_none())?)
    }
}

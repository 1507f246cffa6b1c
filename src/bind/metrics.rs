//! The config's named metrics, where they are written like calls or checked alone.

use sqlparser::ast;

use super::calls::Call;
use super::{Binder, Level, Typed};
use crate::expr::{Checked, Expr, Function};

impl Binder<'_> {
    /// `revenue filter (where …)`, and `sum(revenue)`, which can only mean `revenue`. `None` for any other call.
    pub(super) fn metric_call(&mut self, call: &Call) -> Checked<Option<Typed>> {
        let name = match call.arguments.as_slice() {
            [] => call.name.as_str(),
            [ast::Expr::Identifier(inner)] if call.name == "sum" => inner.value.as_str(),
            _ => return Ok(None),
        };
        if !self.has_metric(name) || call.has_argument_clauses() || call.tree.over.is_some() {
            return Ok(None);
        }
        let filter = self.at_level(Level::Row, |binder| binder.filter_clause(call))?;
        let Some(metric) = self.filtered_metric(name, filter)? else {
            return Ok(None);
        };
        let is_inside_sum = !call.arguments.is_empty();
        if is_inside_sum && !self.is_aggregate(&metric.expr, &Function::Sum) {
            return Err(format!("{name} is an aggregate already: drop the sum."));
        }
        Ok(Some(metric))
    }

    fn has_metric(&self, name: &str) -> bool {
        let mut known = self.dataset.metrics.keys();
        self.inputs.is_none() && known.any(|known| known.eq_ignore_ascii_case(name))
    }

    /// One metric's formula may filter another, so a filter adds to any that is in force.
    fn filtered_metric(&mut self, name: &str, filter: Option<Expr>) -> Checked<Option<Typed>> {
        let outer = self.metric_filter.clone();
        self.metric_filter = match (outer.clone(), filter) {
            (Some(outer), Some(inner)) => Some(Expr::all([outer, inner])),
            (only, None) | (None, only) => only,
        };
        let outcome = self.named_metric(name);
        self.metric_filter = outer;
        outcome
    }

    /// Checks that a named metric can stand alone, with no `group_by`.
    pub(super) fn check_metric(&mut self, name: &str) -> Checked<()> {
        self.level = Level::Group;
        if let Some(mut metric) = self.named_metric(name)? {
            self.lift(&mut metric.expr)?;
        }
        Ok(())
    }
}

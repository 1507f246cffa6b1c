//! A linked field that its own dataset computes from a further link.
//!
//! A lookup fetches one row, and cannot follow that row's links. So such a formula is worked out on this side, from the
//! chain of links that leads to the same columns.

use super::Binder;
use crate::catalog::{ColumnId, Origin};
use crate::expr::{Checked, Expr};

impl Binder<'_> {
    pub(super) fn column_or_linked_formula(&mut self, column: ColumnId) -> Checked<Expr> {
        let Origin::Linked { link, field } = self.dataset.columns[column].origin else {
            return Ok(Expr::Column(column));
        };
        let link = &self.dataset.links[link];
        let target = &self.catalog.datasets[link.target];
        let Some((name, _)) = target.linkable_fields().nth(field) else {
            unreachable!("a linked column is one of its target's fields");
        };
        // Its formula may lead back here through another link, so the depth carries over.
        let mut binder = Binder {
            depth: self.depth,
            ..Binder::new(self.catalog, target, self.now)
        };
        let formula = binder.field(name)?.expr;
        if formula
            .columns()
            .all(|column| target.columns[column].stored().is_some())
        {
            return Ok(Expr::Column(column));
        }

        let through_link = |leaf: &Expr| {
            let name = format!("{}.{}", link.name, target.columns[leaf.as_column()?].name);
            self.dataset.column_of(&name).ok().map(Expr::Column)
        };
        let key = through_link(&Expr::Column(target.key_fields[0]));
        let (Some(key), Some(value)) = (key, formula.with_leaves(&through_link)) else {
            return Err(format!(
                "{}.{name} is computed from lines, or from too long a chain of links. Ask {} for it.",
                link.name, target.name
            ));
        };
        self.spend_nodes(value.size())?;
        // With no linked row it is null, whatever the formula would make of nulls.
        Ok(Expr::Case(vec![
            Expr::IsNull(Box::new(key)),
            Expr::NULL,
            value,
        ]))
    }
}

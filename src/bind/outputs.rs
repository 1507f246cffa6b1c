//! The columns of a result: how each gets its name, and the whole set of them for a list call.

use sqlparser::ast;

use super::names::dotted;
use super::parse::{self, SelectItem};
use super::{Binder, Named};
use crate::expr::{Checked, Expr, Function, Output, SortKey};
use crate::hint;

const MAX_ITEMS: usize = 40;

/// What a list call shows, and in which order.
#[derive(Clone, Debug)]
pub struct ListColumns {
    pub outputs: Vec<Output>,
    pub order: Vec<SortKey>,
}

impl Binder<'_> {
    /// Checks the `fields` and `order_by` of a list call.
    pub fn list(mut self, fields: &[String], order_by: &[String]) -> Checked<ListColumns> {
        let outputs = if fields.is_empty() || fields == ["*"] {
            self.default_outputs()?
        } else {
            check_items("fields", fields, |text| {
                let column = self.select_item(text)?;
                Ok(self.output(column))
            })?
        };
        let order = check_items("order_by", order_by, |text| self.order_item(text, &outputs))?;
        Ok(ListColumns { outputs, order })
    }

    /// Linked fields cost reads of their own, so they come only when named.
    fn default_outputs(&mut self) -> Checked<Vec<Output>> {
        let dataset = self.dataset;
        let mut outputs = Vec::new();
        for (name, _) in dataset.linkable_fields() {
            let value = self.field(name)?;
            outputs.push(self.output(Named {
                name: name.clone(),
                value,
            }));
        }
        Ok(outputs)
    }

    /// `expr` or `expr as name`, whose name later expressions may use.
    pub(super) fn select_item(&mut self, text: &str) -> Checked<Named> {
        let item = parse::select_item(text)?;
        let value = self.bind(&item.tree)?;
        if let Some(name) = self.alias_of(&item) {
            self.aliases.push(Named {
                name,
                value: value.clone(),
            });
        }
        let name = match (item.alias, &item.tree) {
            (Some(alias), _) => alias,
            (None, ast::Expr::Identifier(name)) => name.value.clone(),
            (None, ast::Expr::CompoundIdentifier(parts)) => dotted(parts),
            (None, _) => text.trim().to_string(),
        };
        Ok(Named { name, value })
    }

    fn alias_of(&self, item: &SelectItem) -> Option<String> {
        if item.alias.is_some() {
            return item.alias.clone();
        }
        // PostgreSQL names an unnamed call after its function, as in `order by count`. That may not hide a field.
        let ast::Expr::Function(call) = &item.tree else {
            return None;
        };
        let name = call.name.to_string();
        if self.dataset.fields.contains_key(&name) {
            None
        } else {
            Some(name)
        }
    }

    pub(super) fn output(&self, column: Named) -> Output {
        let Named { name, value } = column;
        let is_count = match (&value.expr, &self.inputs) {
            (Expr::Column(column), Some(inputs)) => inputs[*column].is_count,
            (expr, _) => self.is_aggregate(expr, &Function::Count),
        };
        let values = match &value.expr {
            Expr::Column(column) => self.listed_values(*column).to_vec(),
            _ => Vec::new(),
        };
        Output {
            name,
            measure: self.measure(&value.expr, value.ty),
            is_constant: self.is_constant(&value.expr),
            midnight: value.midnight,
            expr: value.expr,
            ty: value.ty,
            is_count,
            values,
            key: None,
        }
    }
}

/// Runs `check` on each text of a tool's parameter, and names the one that fails.
pub(super) fn check_items<T>(
    parameter: &str,
    texts: &[String],
    mut check: impl FnMut(&str) -> Checked<T>,
) -> Checked<Vec<T>> {
    if texts.len() > MAX_ITEMS {
        return Err(format!(
            "{parameter} has {} items, and {MAX_ITEMS} is the limit.",
            texts.len()
        ));
    }
    let mut items = Vec::new();
    for text in texts {
        let item = check(text)
            .map_err(|problem| format!("{parameter} `{}`: {problem}", hint::excerpt(text)))?;
        items.push(item);
    }
    Ok(items)
}

//! Sort keys: those of a call's `order_by`, and those inside an aggregate or a window.

use sqlparser::ast;

use super::{Binder, parse};
use crate::expr::{Checked, Expr, Output, SortKey};

impl Binder<'_> {
    /// One item of `order_by`: the name of an output, its position, or an expression.
    pub(super) fn order_item(&mut self, text: &str, outputs: &[Output]) -> Checked<SortKey> {
        let key = parse::sort_key(text)?;
        if let Some(output) = output_meant(&key.expr, outputs)? {
            return sort_key(output.expr.clone(), &key);
        }
        let expr = self.bind(&key.expr)?.expr;
        if matches!(expr, Expr::Const(_)) {
            return Err("A constant gives no order. Leave the quotes off a name.".into());
        }
        sort_key(expr, &key)
    }

    /// The `order by` of an aggregate or a window, where a number is no position.
    pub(super) fn sort_keys(&mut self, keys: &[ast::OrderByExpr]) -> Checked<Vec<SortKey>> {
        let mut order = Vec::new();
        for key in keys {
            let value = self.bind(&key.expr)?;
            order.push(sort_key(value.expr, key)?);
        }
        Ok(order)
    }
}

/// The output that a bare name or a position stands for.
fn output_meant<'o>(tree: &ast::Expr, outputs: &'o [Output]) -> Checked<Option<&'o Output>> {
    match tree {
        ast::Expr::Identifier(name) => Ok(outputs.iter().find(|output| output.name == name.value)),
        ast::Expr::Value(ast::ValueWithSpan {
            value: ast::Value::Number(position, _),
            ..
        }) => match position.parse::<usize>() {
            Ok(position) if (1..=outputs.len()).contains(&position) => {
                Ok(Some(&outputs[position - 1]))
            }
            _ => Err(format!("Positions run from 1 to {}.", outputs.len())),
        },
        _ => Ok(None),
    }
}

/// Unlike in PostgreSQL, nulls come last in both directions unless `nulls first` is written.
pub(super) fn sort_key(expr: Expr, written: &ast::OrderByExpr) -> Checked<SortKey> {
    if matches!(written.options.sort, Some(ast::OrderBySort::Using(_))) {
        return Err("Sort with asc or desc.".into());
    }
    Ok(SortKey {
        expr,
        descending: is_descending(written),
        nulls_first: written.options.nulls_first == Some(true),
    })
}

pub(super) fn is_descending(key: &ast::OrderByExpr) -> bool {
    key.options.sort == Some(ast::OrderBySort::Desc)
}

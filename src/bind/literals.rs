//! Values that are written out: numbers, texts, truths, null and intervals.

use sqlparser::ast;

use super::{Binder, Typed};
use crate::expr::{Checked, Expr};
use crate::hint;
use crate::value::{Number, Type, Value};

pub(super) fn literal(value: &ast::Value) -> Checked<Typed> {
    match value {
        ast::Value::Number(text, _) => number(text),
        ast::Value::SingleQuotedString(text) | ast::Value::EscapedStringLiteral(text) => {
            Ok(Typed::text(text))
        }
        ast::Value::Boolean(truth) => Ok(Typed::new(Expr::Const(Value::Bool(*truth)), Type::Bool)),
        ast::Value::Null => Ok(Typed::new(Expr::NULL, Type::Null)),
        other => Err(format!(
            "`{}` is no value here. Text goes in single quotes.",
            hint::excerpt(&other.to_string())
        )),
    }
}

fn number(text: &str) -> Checked<Typed> {
    let digits = text.replace('_', "");
    match Number::parse(digits.as_bytes()) {
        Some(number) => Ok(Typed::new(Expr::Const(Value::Number(number)), Type::Number)),
        None => Err(format!(
            "The number {} is out of range.",
            hint::excerpt(text)
        )),
    }
}

impl Binder<'_> {
    /// `None` if it is a number, but no whole constant.
    pub(super) fn constant_integer(&mut self, tree: &ast::Expr) -> Checked<Option<i64>> {
        Ok(match self.bind_as(tree, Type::Number)? {
            Expr::Const(Value::Number(number)) => number.to_integer(),
            _ => None,
        })
    }

    /// `interval '3 days'` or `interval '3' day`.
    pub(super) fn interval_literal(&mut self, interval: &ast::Interval) -> Checked<Typed> {
        let mut text = self.constant_text(&interval.value)?;
        if let Some(unit) = &interval.leading_field {
            text = format!("{text} {unit}");
        }
        self.coerce_typed(Typed::text(text.trim()), Type::Interval)
    }

    /// An argument that must be known before any row is read, such as a pattern or a zone.
    pub(super) fn constant_text(&mut self, tree: &ast::Expr) -> Checked<String> {
        match self.bind_as(tree, Type::Text)? {
            Expr::Const(Value::Text(text)) => Ok(text.into()),
            _ => Err(format!(
                "`{}` must be a constant in single quotes.",
                hint::excerpt(&tree.to_string())
            )),
        }
    }
}

//! Binds the functions of texts.

use sqlparser::ast;

use super::calls::Call;
use super::{Binder, Typed};
use crate::expr::{Binary, Checked, Expr, Unary};
use crate::value::{Type, Value};

/// Each nests the expression one deeper.
const MOST_CONCATENATED: usize = 40;

impl Binder<'_> {
    /// `None` if the call is to no function of texts.
    pub(super) fn text_function(&mut self, call: &Call) -> Checked<Option<Typed>> {
        let value = match (call.name.as_str(), call.arguments.as_slice()) {
            ("lower", [text]) => self.map_text(Unary::Lower, text),
            ("upper", [text]) => self.map_text(Unary::Upper, text),
            ("length" | "char_length", [text]) => {
                let text = self.bind_as(text, Type::Text)?;
                Ok(Typed::new(text.unary(Unary::Length), Type::Number))
            }
            ("left", [text, count]) => self.end_of_text(Binary::Left, text, count),
            ("right", [text, count]) => self.end_of_text(Binary::Right, text, count),
            ("concat", parts @ [_, ..]) => self.concat(parts),
            ("strpos", [text, sought]) => self.position(text, sought),
            ("replace", [text, from, to]) => {
                let function = Unary::Replace {
                    from: self.constant_text(from)?,
                    to: self.constant_text(to)?,
                };
                self.map_text(function, text)
            }
            ("split_part", [text, separator, part]) => self.split_part(text, separator, part),
            _ => return Ok(None),
        };
        value.map(Some)
    }

    /// Unlike `||`, it passes over nulls.
    fn concat(&mut self, parts: &[&ast::Expr]) -> Checked<Typed> {
        if parts.len() > MOST_CONCATENATED {
            return Err(format!("concat takes at most {MOST_CONCATENATED} values."));
        }
        let mut whole = Typed::text("").expr;
        for part in parts {
            let part = self.bind(part)?;
            let text = Expr::Coalesce(vec![self.cast(part, Type::Text)?, Typed::text("").expr]);
            whole = self.folded(whole.binary(Binary::Concat, self.folded(text)?))?;
        }
        Ok(Typed::new(whole, Type::Text))
    }

    pub(super) fn position(&mut self, text: &ast::Expr, sought: &ast::Expr) -> Checked<Typed> {
        let text = self.bind_as(text, Type::Text)?;
        Ok(Typed::new(
            text.binary(Binary::Position, self.bind_as(sought, Type::Text)?),
            Type::Number,
        ))
    }

    fn split_part(
        &mut self,
        text: &ast::Expr,
        separator: &ast::Expr,
        part: &ast::Expr,
    ) -> Checked<Typed> {
        let Some(part) = self.constant_integer(part)?.filter(|part| *part != 0) else {
            return Err(
                "split_part takes constants, and counts from 1: split_part(x, '-', 2).".into(),
            );
        };
        let separator = self.constant_text(separator)?;
        self.map_text(Unary::SplitPart { separator, part }, text)
    }

    pub(super) fn map_text(&mut self, function: Unary, text: &ast::Expr) -> Checked<Typed> {
        let text = self.bind_as(text, Type::Text)?;
        Ok(Typed::new(text.unary(function), Type::Text))
    }

    fn end_of_text(&mut self, end: Binary, text: &ast::Expr, count: &ast::Expr) -> Checked<Typed> {
        let text = self.bind_as(text, Type::Text)?;
        let count = self.bind_as(count, Type::Number)?;
        Ok(Typed::new(text.binary(end, count), Type::Text))
    }

    /// `substring` is built of `right` and `left`.
    pub(super) fn substring(
        &mut self,
        text: &ast::Expr,
        start: Option<&ast::Expr>,
        length: Option<&ast::Expr>,
    ) -> Checked<Typed> {
        let mut text = self.bind_as(text, Type::Text)?;
        let start = self.number_or(start, 1)?;
        let length = self.number_or(length, i32::MAX.into())?;
        if !is_constant_at_least(&start, 1) || !is_constant_at_least(&length, 0) {
            return Err("substring takes constants, and counts from 1: substring(x, 1, 3).".into());
        }
        // `right` with a negative count drops that many from the start, but with 0 it keeps nothing.
        let count = self.folded(Expr::integer(1).binary(Binary::Subtract, start))?;
        if count != Expr::integer(0) {
            text = text.binary(Binary::Right, count);
        }
        Ok(Typed::new(text.binary(Binary::Left, length), Type::Text))
    }
}

fn is_constant_at_least(number: &Expr, least: i64) -> bool {
    match number {
        Expr::Const(value) => !value.is_null() && *value >= Value::integer(least),
        _ => false,
    }
}

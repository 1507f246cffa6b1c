//! Sends each call to its kind of function, and binds the functions of numbers, texts and nulls.

use std::cmp::Ordering;

use bigdecimal::RoundingMode;
use sqlparser::ast::{self, FunctionArguments};

use super::calls::{Call, unsupported};
use super::casts::Unified;
use super::literals::literal;
use super::subqueries::Wanted;
use super::{Binder, Level, Typed};
use crate::expr::{Binary, Checked, Comparison, Expr, Unary};
use crate::value::Type;

impl Binder<'_> {
    pub(super) fn function(&mut self, tree: &ast::Function) -> Checked<Typed> {
        if let FunctionArguments::Subquery(query) = &tree.args
            && tree.name.to_string().eq_ignore_ascii_case("array")
        {
            return self.subquery(query, Wanted::Array);
        }
        let call = Call::read(tree)?;
        // The parser takes a field named `user` for a call without brackets.
        if tree.args == FunctionArguments::None
            && let Some(field) = self.find_field(&call.name)?
        {
            return Ok(field);
        }
        if tree.null_treatment.is_some() || tree.parameters != FunctionArguments::None {
            return Err(unsupported(&tree.to_string()));
        }
        if let Some(metric) = self.metric_call(&call)? {
            return Ok(metric);
        }
        if let Some(figure) = self.aggregate_or_window(&call)? {
            return Ok(figure);
        }
        if call.has_any_clause() && call.is_of_listed_function() {
            return Err(format!(
                "{} is no aggregate. Put filter or over right after the aggregate inside it.",
                call.name
            ));
        }
        if let Some(value) = self.text_function(&call)? {
            return Ok(value);
        }
        match self.calendar_function(&call)? {
            Some(value) => Ok(value),
            None => self.plain_function(&call),
        }
    }

    fn plain_function(&mut self, call: &Call) -> Checked<Typed> {
        let name = call.name.as_str();
        match (name, call.arguments.as_slice()) {
            ("abs", [value]) => {
                let number = self.bind_as(value, Type::Number)?;
                Ok(Typed::new(number.unary(Unary::Abs), Type::Number))
            }
            ("ceiling", [value]) => self.round(value, None, RoundingMode::Ceiling),
            ("round", [value]) => self.round(value, None, RoundingMode::HalfUp),
            ("round", [value, places]) => self.round(value, Some(*places), RoundingMode::HalfUp),
            ("trunc", [value]) => self.round(value, None, RoundingMode::Down),
            ("trunc", [value, places]) => self.round(value, Some(*places), RoundingMode::Down),
            ("sqrt", [value]) => Ok(Typed::new(
                self.bind_as(value, Type::Number)?.unary(Unary::SquareRoot),
                Type::Number,
            )),
            ("power" | "pow", [a, b]) => self.operator(&ast::BinaryOperator::PGExp, a, b),
            ("mod", [a, b]) => self.operator(&ast::BinaryOperator::Modulo, a, b),

            ("coalesce", [_, ..]) => Ok(self.unified_arguments(call)?.into_one(Expr::Coalesce)),
            ("greatest", [_, ..]) => self.extreme(Ordering::Greater, call),
            ("least", [_, ..]) => self.extreme(Ordering::Less, call),
            ("nullif", [a, b]) => self.null_if(a, b),
            ("cardinality", [list]) => self.cardinality(list),
            ("unnest", [list]) => self.unnest(list),
            ("any_line", [condition]) => self.any_line(condition),

            _ if call.is_of_listed_function() => Err(format!(
                "{name} does not take {} arguments here.",
                call.arguments.len()
            )),
            _ => Err(unsupported(name)),
        }
    }

    /// The functions that SQL spells with keywords, which the parser does not give as calls.
    pub(super) fn keyword_form(&mut self, tree: &ast::Expr) -> Checked<Typed> {
        use ast::Expr as A;
        match tree {
            A::Floor { expr, field } if has_no_unit(field) => {
                self.round(expr, None, RoundingMode::Floor)
            }
            A::Ceil { expr, field } if has_no_unit(field) => {
                self.round(expr, None, RoundingMode::Ceiling)
            }
            A::Trim {
                expr,
                trim_where: None,
                trim_what: None,
                trim_characters: None,
            } => self.map_text(Unary::Trim, expr),
            A::Substring {
                expr,
                substring_from,
                substring_for,
                ..
            } => self.substring(expr, substring_from.as_deref(), substring_for.as_deref()),
            A::Position { expr, r#in } => self.position(r#in, expr),
            A::Extract { field, expr, .. } => {
                let value = self.moment(expr)?;
                self.extract(field.to_string().trim_matches(['\'', '"']), value)
            }
            A::Cast {
                kind: ast::CastKind::Cast | ast::CastKind::DoubleColon,
                expr,
                data_type,
                format: None,
            } => {
                let value = self.bind(expr)?;
                self.cast_to_named(value, data_type)
            }
            A::TypedString(typed) => {
                let value = literal(&typed.value.value)?;
                self.cast_to_named(value, &typed.data_type)
            }
            A::Interval(interval) if interval.last_field.is_none() => {
                self.interval_literal(interval)
            }
            A::AtTimeZone {
                timestamp,
                time_zone,
            } => self.at_time_zone(timestamp, time_zone),
            other => Err(unsupported(&other.to_string())),
        }
    }

    pub(super) fn power(&self, base: Typed, exponent: Typed) -> Checked<Typed> {
        let base = self.coerce(base, Type::Number)?;
        Ok(Typed::new(
            base.binary(Binary::Power, self.coerce(exponent, Type::Number)?),
            Type::Number,
        ))
    }

    fn round(
        &mut self,
        value: &ast::Expr,
        places: Option<&ast::Expr>,
        mode: RoundingMode,
    ) -> Checked<Typed> {
        let places = self.number_or(places, 0)?;
        let value = self.bind_as(value, Type::Number)?;
        Ok(Typed::new(
            value.binary(Binary::Round(mode), places),
            Type::Number,
        ))
    }

    /// A number that may be left out.
    pub(super) fn number_or(&mut self, tree: Option<&ast::Expr>, default: i64) -> Checked<Expr> {
        match tree {
            Some(tree) => self.bind_as(tree, Type::Number),
            None => Ok(Expr::integer(default)),
        }
    }

    fn unified_arguments(&mut self, call: &Call) -> Checked<Unified> {
        let values = self.bind_each(call.arguments.iter().copied())?;
        self.unify(values)
    }

    fn extreme(&mut self, wanted: Ordering, call: &Call) -> Checked<Typed> {
        Ok(self
            .unified_arguments(call)?
            .into_one(|values| Expr::Extreme(wanted, values)))
    }

    /// `nullif(a, b)` is `case when a = b then null else a end`.
    fn null_if(&mut self, a: &ast::Expr, b: &ast::Expr) -> Checked<Typed> {
        let a = self.bind(a)?;
        let b = self.bind(b)?;
        let a_again = self.copy(&a)?;
        let equal = self.comparison(Comparison::Eq, a_again, b)?;
        let equal = self.folded(equal)?;
        Ok(Typed {
            expr: Expr::Case(vec![equal, Expr::NULL, a.expr]),
            ..a
        })
    }

    fn any_line(&mut self, condition: &ast::Expr) -> Checked<Typed> {
        let may_be_separate = self.dataset.lines_path.is_none() && self.inputs.is_none();
        if let Some(lines) = self
            .catalog
            .separate_lines(self.dataset)
            .filter(|_| may_be_separate)
        {
            return self.any_separate_line(lines, condition);
        }
        let has_lines = self.dataset.lines_path.is_some() && self.inputs.is_none();
        if !has_lines || self.level.is_of_a_line() {
            return Err(
                "any_line needs an item with lines, and does not nest. Use exists (select …)."
                    .into(),
            );
        }
        let condition = self.at_level(Level::AnyLine, |binder| {
            binder.bind_as(condition, Type::Bool)
        })?;
        Ok(Typed::new(Expr::AnyLine(Box::new(condition)), Type::Bool))
    }
}

/// Whether it is a plain `floor(x)`, and not `floor(x to day)` or `floor(x, 2)`.
fn has_no_unit(kind: &ast::CeilFloorKind) -> bool {
    matches!(
        kind,
        ast::CeilFloorKind::DateTimeField(ast::DateTimeField::NoDateTime)
    )
}

//! The functions of one row, casts, and the forms that SQL spells with keywords.

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArguments};

use super::bind::{Level, literal};
use super::*;
use crate::catalog::zone_named;
use crate::hint;
use crate::value::Interval;

const FUNCTIONS: &str = "count sum avg min max median percentile_cont string_agg lag lead rank dense_rank row_number \
    coalesce nullif greatest least round trunc floor ceil abs mod lower upper trim length left right substring date_trunc \
    extract to_char now current_date any_line";

pub(super) fn unsupported(what: &str) -> String {
    let functions = hint::choices(what, FUNCTIONS.split(' '));
    format!(
        "`{}` does not exist here. Operators: + - * / % || = <> < <= > >= and or not in between like ilike case \
         is null, ::type, at time zone, interval. As for functions: {functions}",
        hint::excerpt(what)
    )
}

/// A call's arguments. `count(*)` has none.
pub(super) fn arguments(function: &ast::Function) -> Checked<Vec<&ast::Expr>> {
    let list = match &function.args {
        FunctionArguments::List(list) => &list.args[..],
        FunctionArguments::None => &[],
        FunctionArguments::Subquery(_) => return Err(unsupported("a subquery")),
    };
    if let [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] = list {
        return Ok(Vec::new());
    }
    let plain = list.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(tree)) => Ok(tree),
        other => Err(unsupported(&other.to_string())),
    });
    plain.collect()
}

/// Whether a call has `distinct`, `order by`, `filter`, `over` or the like.
pub(super) fn has_clauses(function: &ast::Function) -> bool {
    let inner = matches!(&function.args, FunctionArguments::List(l) if l.duplicate_treatment.is_some() || !l.clauses.is_empty());
    inner
        || function.filter.is_some()
        || function.over.is_some()
        || !function.within_group.is_empty()
}

impl Binder<'_> {
    pub(super) fn function(&mut self, function: &ast::Function) -> Checked<Typed> {
        let (name, arguments) = (
            function.name.to_string().to_lowercase(),
            arguments(function)?,
        );
        // The parser takes a field named `user` for a call without brackets.
        if function.args == FunctionArguments::None
            && let Some(field) = self.own_name(&name)?
        {
            return Ok(field);
        }
        if function.null_treatment.is_some() || function.parameters != FunctionArguments::None {
            return Err(unsupported(&function.to_string()));
        }
        if let Some(figure) = self.figure(&name, function, &arguments)? {
            return Ok(figure);
        }
        if has_clauses(function) && FUNCTIONS.split(' ').any(|known| known == name) {
            return Err(format!(
                "{name} is no aggregate. Put filter or over right after the aggregate inside it."
            ));
        }
        match self.of_time(&name, &arguments)? {
            Some(value) => Ok(value),
            None => self.of_values(&name, &arguments),
        }
    }

    fn of_time(&mut self, name: &str, arguments: &[&ast::Expr]) -> Checked<Option<Typed>> {
        let now = Expr::Const(Value::Time(self.now)).typed(Type::Time);
        let (value, ty) = match (name, arguments) {
            ("now" | "current_timestamp", []) => (now, Type::Time),
            ("current_date", []) => (now, Type::Date),
            ("current_time" | "localtime", []) => (now, Type::Clock),
            ("localtimestamp", []) => (now, Type::Wall),
            ("date", [value]) => (self.bind(value)?, Type::Date),
            ("date_trunc", [unit, value]) => {
                let (unit, value) = (self.word(unit)?, self.moment(value)?);
                return self.truncate(&unit, value).map(Some);
            }
            ("date_part", [part, value]) => {
                let (part, value) = (self.word(part)?, self.moment(value)?);
                return self.extract(&part, value).map(Some);
            }
            ("to_char", [value, format]) => {
                let (value, format) = (
                    self.moment(value)?,
                    to_char::Format::parse(&self.constant_text(format)?)?,
                );
                self.require_day(&value, format.resolution().is_within_day())?;
                (
                    value.expr.unary(Unary::ToChar(format)).typed(Type::Text),
                    Type::Text,
                )
            }
            _ => return Ok(None),
        };
        Ok(Some(self.cast(value, ty)?.typed(ty)))
    }

    fn of_values(&mut self, name: &str, arguments: &[&ast::Expr]) -> Checked<Typed> {
        use Type::{Number, Text};
        let mut unary =
            |function, value, from, to| Ok(self.bind_as(value, from)?.unary(function).typed(to));
        match (name, arguments) {
            ("abs", [value]) => unary(Unary::Abs, value, Number, Number),
            ("lower", [value]) => unary(Unary::Lower, value, Text, Text),
            ("upper", [value]) => unary(Unary::Upper, value, Text, Text),
            ("length" | "char_length", [value]) => unary(Unary::Length, value, Text, Number),
            ("ceiling", [value]) => self.round(value, None, RoundingMode::Ceiling),
            ("round", [value] | [value, _]) => {
                self.round(value, arguments.get(1).copied(), RoundingMode::HalfUp)
            }
            ("trunc", [value] | [value, _]) => {
                self.round(value, arguments.get(1).copied(), RoundingMode::Down)
            }
            ("mod", [a, b]) => self.operator(&ast::BinaryOperator::Modulo, a, b),
            ("left" | "right", [text, count]) => {
                let side = if name == "left" {
                    Binary::Left
                } else {
                    Binary::Right
                };
                Ok(self
                    .bind_as(text, Text)?
                    .binary(side, self.bind_as(count, Number)?)
                    .typed(Text))
            }
            ("coalesce" | "greatest" | "least", [_, ..]) => {
                let values = self.bind_each(arguments.iter().copied())?;
                let (all, ty) = self.unify(values)?;
                let wanted = if name == "least" {
                    Ordering::Less
                } else {
                    Ordering::Greater
                };
                Ok((if name == "coalesce" {
                    Expr::Coalesce(all)
                } else {
                    Expr::Extreme(wanted, all)
                })
                .typed(ty))
            }
            ("nullif", [a, b]) => {
                let (a, b) = (self.bind(a)?, self.bind(b)?);
                let copy = self.copy(&a)?;
                let same = self.folded(self.comparison(Comparison::Eq, copy, b)?)?;
                Ok(Expr::Case(vec![same, Expr::NULL, a.expr]).typed(a.ty))
            }
            ("any_line", [condition]) => {
                if self.dataset.lines_path.is_none()
                    || self.inputs.is_some()
                    || self.level == Level::Line
                {
                    return Err(
                        "any_line needs an item with nested lines, and does not nest.".into(),
                    );
                }
                let condition =
                    self.at_level(Level::Line, |binder| binder.bind_as(condition, Type::Bool))?;
                Ok(Expr::AnyLine(Box::new(condition)).typed(Type::Bool))
            }
            _ if FUNCTIONS.split(' ').any(|known| known == name) => Err(format!(
                "{name} does not take {} arguments here.",
                arguments.len()
            )),
            _ => Err(unsupported(name)),
        }
    }

    pub(super) fn special_form(&mut self, tree: &ast::Expr) -> Checked<Typed> {
        use ast::Expr as A;
        const PLAIN: ast::CeilFloorKind =
            ast::CeilFloorKind::DateTimeField(ast::DateTimeField::NoDateTime);
        match tree {
            A::Floor { expr, field } if *field == PLAIN => {
                self.round(expr, None, RoundingMode::Floor)
            }
            A::Ceil { expr, field } if *field == PLAIN => {
                self.round(expr, None, RoundingMode::Ceiling)
            }
            A::Trim {
                expr,
                trim_where: None,
                trim_what: None,
                trim_characters: None,
            } => Ok(self
                .bind_as(expr, Type::Text)?
                .unary(Unary::Trim)
                .typed(Type::Text)),
            A::Substring {
                expr,
                substring_from,
                substring_for,
                ..
            } => {
                let text = self.bind_as(expr, Type::Text)?;
                let mut number = |tree: &Option<Box<ast::Expr>>, default| {
                    tree.as_ref()
                        .map_or(Ok(Expr::Const(Value::integer(default))), |tree| {
                            self.bind_as(tree, Type::Number)
                        })
                };
                let (start, length) = (
                    number(substring_from, 1)?,
                    number(substring_for, i32::MAX.into())?,
                );
                let is_from = |number: &Expr, least| matches!(number, Expr::Const(value) if !value.is_null() && *value >= Value::integer(least));
                if !is_from(&start, 1) || !is_from(&length, 0) {
                    return Err(
                        "substring takes constants, and counts from 1: substring(x, 1, 3).".into(),
                    );
                }
                // `right` with a negative count drops that many from the start.
                let dropped =
                    self.folded(Expr::Const(Value::integer(1)).binary(Binary::Subtract, start))?;
                let rest = if dropped == Expr::Const(Value::integer(0)) {
                    text
                } else {
                    text.binary(Binary::Right, dropped)
                };
                Ok(rest.binary(Binary::Left, length).typed(Type::Text))
            }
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
                self.cast_to_named(literal(&typed.value.value)?, &typed.data_type)
            }
            A::Interval(ast::Interval {
                value,
                leading_field,
                last_field: None,
                ..
            }) => {
                let unit = leading_field
                    .as_ref()
                    .map(ToString::to_string)
                    .unwrap_or_default();
                let text = format!("{} {unit}", self.constant_text(value)?);
                Ok(self
                    .coerce(
                        Expr::Const(Value::Text(text.trim().into())).typed(Type::Text),
                        Type::Interval,
                    )?
                    .typed(Type::Interval))
            }
            A::AtTimeZone {
                timestamp,
                time_zone,
            } => {
                let (value, zone) = (
                    self.moment(timestamp)?,
                    zone_named(&self.constant_text(time_zone)?)?,
                );
                let value = self.as_midnight(value)?;
                let (from, to) = if value.ty == Type::Wall {
                    (Type::Wall, Type::Time)
                } else {
                    (Type::Time, Type::Wall)
                };
                Ok(self
                    .coerce(value, from)?
                    .unary(Unary::AtZone(zone))
                    .typed(to))
            }
            other => Err(unsupported(&other.to_string())),
        }
    }

    fn round(
        &mut self,
        value: &ast::Expr,
        places: Option<&ast::Expr>,
        mode: RoundingMode,
    ) -> Checked<Typed> {
        let places = places.map_or(Ok(Expr::Const(Value::integer(0))), |places| {
            self.bind_as(places, Type::Number)
        })?;
        Ok(self
            .bind_as(value, Type::Number)?
            .binary(Binary::Round(mode), places)
            .typed(Type::Number))
    }

    pub(super) fn truncate(&self, unit: &str, value: Typed) -> Checked<Typed> {
        let unit = Unit::named(unit, self.catalog.week_start)?;
        self.require_day(&value, unit.is_within_day())?;
        let ty = if unit.is_within_day() {
            value.ty
        } else {
            Type::Date
        };
        let midnight =
            (ty == Type::Date).then_some(if value.midnight.unwrap_or(value.ty) == Type::Wall {
                Type::Wall
            } else {
                Type::Time
            });
        Ok(Typed {
            midnight,
            ..value.expr.unary(Unary::Truncate(unit)).typed(ty)
        })
    }

    pub(super) fn extract(&self, part: &str, value: Typed) -> Checked<Typed> {
        let part = Part::named(part)?;
        let value = if part == Part::Epoch {
            self.as_midnight(value)?
        } else {
            value
        };
        let fits = match value.ty {
            Type::Interval => part.fits_interval(),
            Type::Clock => part.is_within_day() || part == Part::Epoch,
            _ => false,
        };
        if !fits {
            self.require_day(&value, part.is_within_day())?;
        }
        Ok(value.expr.unary(Unary::Extract(part)).typed(Type::Number))
    }

    /// A date as the time that PostgreSQL would hold in its place, if it would.
    pub(super) fn as_midnight(&self, value: Typed) -> Checked<Typed> {
        let ty = value.midnight.unwrap_or(value.ty);
        Ok(self.coerce(value, ty)?.typed(ty))
    }

    fn require_day(&self, value: &Typed, with_time: bool) -> Checked<()> {
        match value.ty {
            Type::Date if with_time => {
                let times = self
                    .dataset
                    .row_fields()
                    .filter(|(_, field)| field.ty == Type::Time)
                    .map(|(name, _)| name.as_str());
                Err(format!(
                    "A date has no time of day; use a time field. {}",
                    hint::choices("", times)
                ))
            }
            Type::Date | Type::Time | Type::Wall => Ok(()),
            other => Err(format!(
                "A date or time is needed, not a {}. date - date is a number of days already.",
                other.name()
            )),
        }
    }

    /// An argument that should be a date or time, and may be written as text.
    fn moment(&mut self, tree: &ast::Expr) -> Checked<Typed> {
        let value = self.bind(tree)?;
        let untyped =
            matches!(value.expr, Expr::Const(_)) && matches!(value.ty, Type::Text | Type::Null);
        Ok(if untyped {
            self.coerce(value, Type::Time)?.typed(Type::Time)
        } else {
            value
        })
    }

    pub(super) fn cast(&self, value: Typed, ty: Type) -> Checked<Expr> {
        match (value.ty, ty) {
            (from, to) if from == to || from == Type::Null => Ok(value.expr),
            (Type::Text, Type::Date) if matches!(value.expr, Expr::Const(Value::Text(_))) => {
                self.coerce(value.clone(), ty).or_else(|problem| {
                    self.cast(
                        self.coerce(value, Type::Wall)
                            .or(Err(problem))?
                            .typed(Type::Wall),
                        ty,
                    )
                })
            }
            (Type::Text, _) if matches!(value.expr, Expr::Const(Value::Text(_))) => {
                self.coerce(value, ty)
            }
            (Type::Text, _)
            | (_, Type::Text)
            | (Type::Bool, Type::Number)
            | (Type::Time | Type::Wall, Type::Clock)
            | (Type::Date | Type::Time | Type::Wall, Type::Date | Type::Time | Type::Wall) => {
                self.folded(value.expr.unary(Unary::Cast(ty)))
            }
            (from, to) => Err(format!(
                "A {} cannot be cast to {}.",
                from.name(),
                to.name()
            )),
        }
    }

    fn cast_to_named(&self, value: Typed, data_type: &ast::DataType) -> Checked<Typed> {
        let written = data_type.to_string().to_lowercase();
        let (name, size) = written
            .strip_suffix(')')
            .and_then(|sized| sized.split_once('('))
            .unwrap_or((&written, ""));
        let (ty, places) = match (name, size) {
            ("int" | "integer" | "bigint" | "smallint" | "int2" | "int4" | "int8", "") => {
                (Type::Number, Some(0))
            }
            (
                "numeric" | "decimal" | "float" | "float4" | "float8" | "real" | "double precision",
                "",
            ) => (Type::Number, None),
            ("numeric" | "decimal", _) => (
                Type::Number,
                size.split_once(',')
                    .map_or(Some(0), |(_, s)| s.trim().parse().ok()),
            ),
            ("text" | "varchar", "") => (Type::Text, None),
            ("bool" | "boolean", "") => (Type::Bool, None),
            ("date", "") => (Type::Date, None),
            ("timestamptz" | "timestamp with time zone", "") => (Type::Time, None),
            ("timestamp" | "timestamp without time zone", "") => (Type::Wall, None),
            ("time" | "time without time zone", "") => (Type::Clock, None),
            ("interval", "") => (Type::Interval, None),
            _ => {
                let types =
                    "numeric, int, text, boolean, date, time, timestamp, timestamptz and interval";
                return Err(format!(
                    "There is no type {}. There are {types}.",
                    hint::excerpt(&written)
                ));
            }
        };
        let cast = self.cast(value, ty)?;
        Ok(match places {
            Some(places) => cast.binary(
                Binary::Round(RoundingMode::HalfUp),
                Expr::Const(Value::integer(places)),
            ),
            None => cast,
        }
        .typed(ty))
    }

    /// A unit, written as `day` or `'day'`.
    fn word(&mut self, tree: &ast::Expr) -> Checked<String> {
        if let ast::Expr::Identifier(word) = tree {
            Ok(word.value.clone())
        } else {
            self.constant_text(tree)
        }
    }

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

/// Seconds as an interval.
pub(super) fn as_interval(seconds: Expr) -> Expr {
    let day = Expr::Const(Value::Interval(Interval {
        days: 1,
        ..Interval::default()
    }));
    day.binary(
        Binary::Multiply,
        seconds.binary(Binary::Divide, Expr::Const(Value::integer(86_400))),
    )
}

//! Changes of type: those that happen unasked (coercions), and those that `cast` and `::` ask for.

use bigdecimal::RoundingMode;
use sqlparser::ast;

use super::{Binder, Typed};
use crate::expr::{Binary, Checked, Expr, Unary};
use crate::hint;
use crate::value::{Type, Value};

/// Values that have been given one type, in the order that they came.
pub(super) struct Unified {
    pub(super) values: Vec<Expr>,
    pub(super) ty: Type,
    pub(super) midnight: Option<Type>,
}

impl Unified {
    /// The value of an expression that gives one of them.
    pub(super) fn into_one(self, build: impl FnOnce(Vec<Expr>) -> Expr) -> Typed {
        Typed {
            expr: build(self.values),
            ty: self.ty,
            midnight: self.midnight,
        }
    }
}

/// What the name of a PostgreSQL type asks for.
struct CastTarget {
    ty: Type,
    /// The decimal places to round to, as in `int` or `numeric(10, 2)`.
    places: Option<i64>,
}

impl Binder<'_> {
    /// `value` as a `ty`, where that loses nothing.
    pub(super) fn coerce(&self, value: Typed, ty: Type) -> Checked<Expr> {
        if value.ty == ty || value.ty == Type::Null {
            return Ok(value.expr);
        }
        if let Expr::Const(Value::Text(text)) = &value.expr {
            return self.read_text(text, ty);
        }
        let loses_nothing = match (value.ty, ty) {
            // Ids are text, and get written bare: `order_id = 10248`.
            (Type::Number, Type::Text) => matches!(value.expr, Expr::Const(_)),
            (Type::Date | Type::Wall, Type::Time | Type::Wall) => true,
            _ => false,
        };
        if !loses_nothing {
            return Err(format!(
                "Type {} is needed, as in {}, not {}.",
                ty.name(),
                example(ty),
                value.ty.name()
            ));
        }
        self.folded(value.expr.unary(Unary::Cast(ty)))
    }

    /// As `coerce`, for a value that is to be bound further.
    pub(super) fn coerce_typed(&self, value: Typed, ty: Type) -> Checked<Typed> {
        let expr = self.coerce(value, ty)?;
        Ok(Typed::new(expr, ty))
    }

    /// As in PostgreSQL, a text in quotes can stand for a value of any type.
    fn read_text(&self, text: &str, ty: Type) -> Checked<Expr> {
        match Value::parse(text, ty, &self.catalog.zone) {
            Some(value) => Ok(Expr::Const(value)),
            None => Err(format!(
                "'{}' is no {}. Write it like {}.",
                hint::excerpt(text),
                ty.name(),
                example(ty)
            )),
        }
    }

    /// Gives values one type, as the branches of `case` need.
    pub(super) fn unify(&self, values: Vec<Typed>) -> Checked<Unified> {
        let strongest = values.iter().max_by_key(|value| precedence(value));
        let ty = strongest.map_or(Type::Null, |value| value.ty);
        let midnights: Vec<Type> = values.iter().filter_map(|value| value.midnight).collect();
        let midnight = [Type::Time, Type::Wall]
            .into_iter()
            .find(|kind| ty == Type::Date && midnights.contains(kind));
        let mut coerced = Vec::new();
        for value in values {
            coerced.push(self.coerce(value, ty)?);
        }
        Ok(Unified {
            values: coerced,
            ty,
            midnight,
        })
    }

    /// A text constant beside a date or time is a date if it shows no time of day, and else a time. Any other value
    /// stays as it is.
    pub(super) fn read_beside(&self, value: Typed, neighbour: Type) -> Typed {
        if !neighbour.has_day() {
            return value;
        }
        let Expr::Const(Value::Text(text)) = &value.expr else {
            return value;
        };
        let with_time = if neighbour == Type::Wall {
            Type::Wall
        } else {
            Type::Time
        };
        for ty in [Type::Date, with_time] {
            if let Some(read) = Value::parse(text, ty, &self.catalog.zone) {
                return Typed::new(Expr::Const(read), ty);
            }
        }
        value
    }

    /// `value` as a `ty`, even where that loses something.
    pub(super) fn cast(&self, value: Typed, ty: Type) -> Checked<Expr> {
        if value.ty == ty || value.ty == Type::Null {
            return Ok(value.expr);
        }
        if value.ty == Type::Text && value.is_text_constant() {
            return self.cast_text_constant(value, ty);
        }
        if !can_cast(value.ty, ty) {
            return Err(format!(
                "A {} cannot be cast to {}.",
                value.ty.name(),
                ty.name()
            ));
        }
        self.folded(value.expr.unary(Unary::Cast(ty)))
    }

    fn cast_text_constant(&self, value: Typed, ty: Type) -> Checked<Expr> {
        let outcome = self.coerce(value.clone(), ty);
        // `'2026-03-31 14:30'::date` drops the time of day, which a coercion would refuse to do.
        if outcome.is_err()
            && ty == Type::Date
            && let Ok(wall) = self.coerce_typed(value, Type::Wall)
        {
            return self.cast(wall, Type::Date);
        }
        outcome
    }

    /// `value::type`, with the type as PostgreSQL names it.
    pub(super) fn cast_to_named(&self, value: Typed, data_type: &ast::DataType) -> Checked<Typed> {
        let target = CastTarget::named(&data_type.to_string().to_lowercase())?;
        let mut expr = self.cast(value, target.ty)?;
        if let Some(places) = target.places {
            expr = expr.binary(Binary::Round(RoundingMode::HalfUp), Expr::integer(places));
        }
        Ok(Typed::new(expr, target.ty))
    }
}

impl CastTarget {
    fn named(written: &str) -> Checked<Self> {
        let (name, size) = match written.strip_suffix(')') {
            Some(sized) => sized.split_once('(').unwrap_or((written, "")),
            None => (written, ""),
        };
        let ty = match (name, size) {
            ("int" | "integer" | "bigint" | "smallint" | "int2" | "int4" | "int8", "") => {
                return Ok(Self {
                    ty: Type::Number,
                    places: Some(0),
                });
            }
            ("numeric" | "decimal", "") => Type::Number,
            ("numeric" | "decimal", _) => {
                let places = match size.split_once(',') {
                    Some((_precision, scale)) => scale.trim().parse().ok(),
                    None => Some(0),
                };
                return Ok(Self {
                    ty: Type::Number,
                    places,
                });
            }
            ("float" | "float4" | "float8" | "real" | "double precision", "") => Type::Number,
            ("text" | "varchar", "") => Type::Text,
            ("bool" | "boolean", "") => Type::Bool,
            ("date", "") => Type::Date,
            ("timestamptz" | "timestamp with time zone", "") => Type::Time,
            ("timestamp" | "timestamp without time zone", "") => Type::Wall,
            ("time" | "time without time zone", "") => Type::Clock,
            ("interval", "") => Type::Interval,
            _ => {
                let types =
                    "numeric, int, text, boolean, date, time, timestamp, timestamptz and interval";
                return Err(format!(
                    "There is no type {}. There are {types}.",
                    hint::excerpt(written)
                ));
            }
        };
        Ok(Self { ty, places: None })
    }
}

fn can_cast(from: Type, to: Type) -> bool {
    match (from, to) {
        (Type::Text, _) | (_, Type::Text) => true,
        (Type::Bool, Type::Number) => true,
        (Type::Time | Type::Wall, Type::Clock) => true,
        _ => from.has_day() && to.has_day(),
    }
}

/// Among values that must share a type, the highest gives it. Constants rank low because they adapt, and times rank
/// high because a date widens to them.
fn precedence(value: &Typed) -> u8 {
    match (&value.expr, value.ty) {
        (_, Type::Null) => 0,
        (Expr::Const(_), Type::Text) => 1,
        (Expr::Const(_), Type::Number) => 2,
        (_, Type::Wall) => 4,
        (_, Type::Time) => 5,
        _ => 3,
    }
}

fn example(ty: Type) -> &'static str {
    match ty {
        Type::Number => "12.5",
        Type::Text | Type::Null => "'abc'",
        Type::Bool => "a > 1",
        Type::Date => "'2026-03-31'",
        Type::Time | Type::Wall => "'2026-03-31 14:30'",
        Type::Clock => "'14:30'",
        Type::Interval => "interval '3 days'",
        Type::Texts | Type::Numbers => "value = any(list)",
    }
}

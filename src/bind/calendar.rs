//! The functions of dates and times: `now`, `date_trunc`, `extract`, `to_char` and `at time zone`.

use sqlparser::ast;

use super::calls::Call;
use super::{Binder, Typed};
use crate::catalog::zone_named;
use crate::expr::{Checked, Expr, Format, Part, Unary, Unit};
use crate::hint;
use crate::value::{Type, Value};

impl Binder<'_> {
    /// `None` if the call is to no function of dates and times.
    pub(super) fn calendar_function(&mut self, call: &Call) -> Checked<Option<Typed>> {
        let value = match (call.name.as_str(), call.arguments.as_slice()) {
            ("now" | "current_timestamp", []) => self.now_as(Type::Time)?,
            ("current_date", []) => self.now_as(Type::Date)?,
            ("current_time" | "localtime", []) => self.now_as(Type::Clock)?,
            ("localtimestamp", []) => self.now_as(Type::Wall)?,
            ("date", [value]) => {
                let value = self.bind(value)?;
                Typed::new(self.cast(value, Type::Date)?, Type::Date)
            }
            ("date_trunc", [unit, value]) => {
                let unit = self.unit_name(unit)?;
                let value = self.moment(value)?;
                self.truncate(&unit, value)?
            }
            ("date_part", [part, value]) => {
                let part = self.unit_name(part)?;
                let value = self.moment(value)?;
                self.extract(&part, value)?
            }
            ("to_char", [value, format]) => self.formatted(value, format)?,
            _ => return Ok(None),
        };
        Ok(Some(value))
    }

    fn now_as(&self, ty: Type) -> Checked<Typed> {
        let now = Typed::new(Expr::Const(Value::Time(self.now)), Type::Time);
        Ok(Typed::new(self.cast(now, ty)?, ty))
    }

    pub(super) fn truncate(&self, unit: &str, value: Typed) -> Checked<Typed> {
        let unit = Unit::named(unit, self.catalog.week_start)?;
        if unit.is_within_day() {
            self.require_time_of_day(&value)?;
            return Ok(Typed::new(
                value.expr.unary(Unary::Truncate(unit)),
                value.ty,
            ));
        }
        require_day(&value)?;
        // PostgreSQL's `date_trunc` keeps a `timestamp` as one, and makes a `timestamptz` of all else.
        let midnight = match value.midnight.unwrap_or(value.ty) {
            Type::Wall => Type::Wall,
            _ => Type::Time,
        };
        Ok(Typed {
            expr: value.expr.unary(Unary::Truncate(unit)),
            ty: Type::Date,
            midnight: Some(midnight),
        })
    }

    pub(super) fn extract(&self, part: &str, mut value: Typed) -> Checked<Typed> {
        let part = Part::named(part)?;
        if part == Part::Epoch {
            value = self.with_midnight(value)?;
        }
        match value.ty {
            Type::Interval if part.fits_interval() => {}
            Type::Clock if part.is_within_day() || part == Part::Epoch => {}
            _ if part.is_within_day() => self.require_time_of_day(&value)?,
            _ => require_day(&value)?,
        }
        Ok(Typed::new(
            value.expr.unary(Unary::Extract(part)),
            Type::Number,
        ))
    }

    /// `to_char(value, format)`.
    fn formatted(&mut self, value: &ast::Expr, format: &ast::Expr) -> Checked<Typed> {
        let value = self.moment(value)?;
        let format = Format::parse(&self.constant_text(format)?)?;
        if format.resolution().is_within_day() {
            self.require_time_of_day(&value)?;
        } else {
            require_day(&value)?;
        }
        Ok(Typed::new(
            value.expr.unary(Unary::ToChar(format)),
            Type::Text,
        ))
    }

    /// Turns an instant into what clocks in the zone show, and what they show into an instant.
    pub(super) fn at_time_zone(&mut self, value: &ast::Expr, zone: &ast::Expr) -> Checked<Typed> {
        let value = self.moment(value)?;
        let zone = zone_named(&self.constant_text(zone)?)?;
        let value = self.with_midnight(value)?;
        if value.ty == Type::Wall {
            return Ok(Typed::new(
                value.expr.unary(Unary::AtZone(zone)),
                Type::Time,
            ));
        }
        let instant = self.coerce(value, Type::Time)?;
        Ok(Typed::new(instant.unary(Unary::AtZone(zone)), Type::Wall))
    }

    /// A date as the midnight that PostgreSQL would hold in its place, if it would.
    pub(super) fn with_midnight(&self, value: Typed) -> Checked<Typed> {
        match value.midnight {
            Some(ty) => self.coerce_typed(value, ty),
            None => Ok(value),
        }
    }

    /// Requires a value that has both a day and a time of day.
    fn require_time_of_day(&self, value: &Typed) -> Checked<()> {
        if value.ty != Type::Date {
            return require_day(value);
        }
        let time_fields = self
            .dataset
            .row_fields()
            .filter(|(_, field)| field.ty == Type::Time)
            .map(|(name, _)| name.as_str());
        Err(format!(
            "A date has no time of day; use a time field. {}",
            hint::choices("", time_fields)
        ))
    }

    /// An argument that should be a date or time, and may be written as text.
    pub(super) fn moment(&mut self, tree: &ast::Expr) -> Checked<Typed> {
        let value = self.bind(tree)?;
        if matches!(value.expr, Expr::Const(_)) && matches!(value.ty, Type::Text | Type::Null) {
            return self.coerce_typed(value, Type::Time);
        }
        Ok(value)
    }

    /// A unit, written as `day` or `'day'`.
    fn unit_name(&mut self, tree: &ast::Expr) -> Checked<String> {
        match tree {
            ast::Expr::Identifier(word) => Ok(word.value.clone()),
            _ => self.constant_text(tree),
        }
    }
}

fn require_day(value: &Typed) -> Checked<()> {
    if value.ty.has_day() {
        return Ok(());
    }
    Err(format!(
        "A date or time is needed, not a {}. date - date is a number of days already.",
        value.ty.name()
    ))
}

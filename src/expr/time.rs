//! Calendar arithmetic: `date_trunc`, `extract`, and adding intervals.

use jiff::civil::{Date, DateTime, Time, Weekday};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span};

use super::Checked;
use crate::hint;
use crate::value::{Interval, MICROS_A_DAY, Number, Overflow, Value, instant_at};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    Year,
    Quarter,
    Month,
    /// A week that starts on this day.
    Week(Weekday),
    Day,
    Hour,
    Minute,
    Second,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Year,
    IsoYear,
    Quarter,
    Month,
    Week,
    Day,
    Dow,
    IsoDow,
    Doy,
    Hour,
    Minute,
    Second,
    Epoch,
}

fn named<T: Copy>(name: &str, known: &[(&'static str, T)]) -> Checked<T> {
    let name = name.to_lowercase();
    let found = known
        .iter()
        .find(|(known, _)| name == *known || name.strip_suffix('s') == Some(known));
    found.map(|(_, unit)| *unit).ok_or_else(|| {
        format!(
            "`{}` is no unit of time here. {}",
            hint::excerpt(&name),
            hint::choices(&name, known.iter().map(|k| k.0))
        )
    })
}

impl Unit {
    pub fn named(name: &str, week_start: Weekday) -> Checked<Self> {
        let days = [
            ("year", Self::Year),
            ("quarter", Self::Quarter),
            ("month", Self::Month),
            ("week", Self::Week(week_start)),
        ];
        let times = [
            ("day", Self::Day),
            ("hour", Self::Hour),
            ("minute", Self::Minute),
            ("second", Self::Second),
        ];
        named(name, &[days, times].concat())
    }

    pub fn is_within_day(self) -> bool {
        matches!(self, Self::Hour | Self::Minute | Self::Second)
    }

    /// Whole days and more give a date; less keeps the value's type.
    pub fn truncate(self, value: &Value, zone: &TimeZone) -> Result<Value, Overflow> {
        let Some(wall) = value.wall(zone) else {
            return Ok(Value::Null);
        };
        let (date, nanos) = (
            wall.date(),
            wall.time().duration_since(Time::midnight()).as_nanos() as i64,
        );
        let less = |seconds: i64| -> Result<Value, Overflow> {
            let excess = SignedDuration::from_nanos(nanos % (seconds * 1_000_000_000));
            Ok(match value {
                Value::Time(instant) => Value::Time(instant.checked_sub(excess)?),
                _ => Value::Wall(wall.checked_sub(excess)?),
            })
        };
        Ok(Value::Date(match self {
            Self::Year => date.first_of_year(),
            Self::Quarter => Date::new(date.year(), (date.month() - 1) / 3 * 3 + 1, 1)?,
            Self::Month => date.first_of_month(),
            Self::Week(start) => date.checked_sub(SignedDuration::from_hours(
                24 * i64::from(date.weekday().since(start)),
            ))?,
            Self::Day => date,
            Self::Hour => return less(3600),
            Self::Minute => return less(60),
            Self::Second => return less(1),
        }))
    }
}

impl Part {
    pub fn named(name: &str) -> Checked<Self> {
        use Part::*;
        let dates = [
            ("year", Year),
            ("isoyear", IsoYear),
            ("quarter", Quarter),
            ("month", Month),
            ("week", Week),
        ];
        let days = [("day", Day), ("dow", Dow), ("isodow", IsoDow), ("doy", Doy)];
        let times = [
            ("hour", Hour),
            ("minute", Minute),
            ("second", Second),
            ("epoch", Epoch),
        ];
        named(name, &[&dates[..], &days, &times].concat())
    }

    pub fn is_within_day(self) -> bool {
        matches!(self, Self::Hour | Self::Minute | Self::Second)
    }

    pub fn fits_interval(self) -> bool {
        self.is_within_day() || matches!(self, Self::Year | Self::Month | Self::Day | Self::Epoch)
    }

    pub fn extract(self, value: &Value, zone: &TimeZone) -> Value {
        let wall = match value {
            Value::Interval(interval) => return self.of_interval(*interval),
            Value::Time(instant) if self == Self::Epoch => {
                return seconds(instant.as_microsecond());
            }
            Value::Clock(clock) => Some(UNIX_EPOCH.date().to_datetime(*clock)),
            _ => value.wall(zone),
        };
        wall.map_or(Value::Null, |wall| self.of_wall(wall))
    }

    pub fn of_wall(self, wall: DateTime) -> Value {
        Value::integer(match self {
            Self::Year => wall.year().into(),
            Self::IsoYear => wall.date().iso_week_date().year().into(),
            Self::Quarter => ((wall.month() + 2) / 3).into(),
            Self::Month => wall.month().into(),
            Self::Week => wall.date().iso_week_date().week().into(),
            Self::Day => wall.day().into(),
            Self::Dow => wall.weekday().to_sunday_zero_offset().into(),
            Self::IsoDow => wall.weekday().to_monday_one_offset().into(),
            Self::Doy => wall.day_of_year().into(),
            Self::Hour => wall.hour().into(),
            Self::Minute => wall.minute().into(),
            Self::Second => {
                return seconds(
                    i64::from(wall.second()) * 1_000_000
                        + i64::from(wall.subsec_nanosecond() / 1000),
                );
            }
            Self::Epoch => return seconds(wall.duration_since(UNIX_EPOCH).as_micros() as i64),
        })
    }

    fn of_interval(
        self,
        Interval {
            months,
            days,
            micros,
        }: Interval,
    ) -> Value {
        Value::integer(match self {
            Self::Year => (months / 12).into(),
            Self::Month => (months % 12).into(),
            Self::Day => days.into(),
            Self::Hour => micros / 3_600_000_000,
            Self::Minute => micros / 60_000_000 % 60,
            Self::Second => return seconds(micros % 60_000_000),
            _ => {
                // PostgreSQL counts 365.25 days to a whole year and 30 to a month.
                let whole = i64::from(months / 12) * 31_557_600
                    + (i64::from(months % 12) * 30 + i64::from(days)) * 86_400;
                return Number::from(whole)
                    .plus(&Number::Small(micros, 6))
                    .map_or(Value::Null, Value::Number);
            }
        })
    }
}

const UNIX_EPOCH: DateTime = jiff::civil::datetime(1970, 1, 1, 0, 0, 0, 0);

fn seconds(micros: i64) -> Value {
    Value::Number(Number::Small(micros, 6))
}

/// Months and days move the calendar, so they keep the time of day across a change of offset; the rest is elapsed time.
pub fn add_interval(value: &Value, interval: Interval, zone: &TimeZone) -> Result<Value, Overflow> {
    let (months, days) = (
        Span::new().try_months(interval.months)?,
        Span::new().try_days(interval.days)?,
    );
    let moved = |wall: DateTime| wall.checked_add(months)?.checked_add(days);
    let elapsed = SignedDuration::from_micros(interval.micros);
    Ok(match value {
        Value::Date(date) => Value::Date(moved((*date).into())?.date()),
        Value::Wall(wall) => Value::Wall(moved(*wall)?.checked_add(elapsed)?),

        Value::Time(instant) => {
            let mut steps = [months, days].into_iter().filter(|step| !step.is_zero());
            let moved = steps.try_fold(*instant, |instant, step| {
                instant_at(zone.to_datetime(instant).checked_add(step)?, zone)
            })?;
            Value::Time(moved.checked_add(elapsed)?)
        }
        Value::Clock(clock) => Value::Clock(
            clock.wrapping_add(SignedDuration::from_micros(interval.micros % MICROS_A_DAY)),
        ),
        Value::Interval(other) => Value::Interval(other.plus(interval)?),
        _ => Value::Null,
    })
}

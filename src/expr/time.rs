//! Calendar arithmetic: `date_trunc`, `extract`, and adding intervals.

use jiff::civil::{Date, DateTime, Time, Weekday};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span};

use super::Checked;
use crate::hint;
use crate::value::{Interval, MICROS_A_DAY, Number, Overflow, Value, instant_at};

const UNIX_EPOCH: DateTime = jiff::civil::datetime(1970, 1, 1, 0, 0, 0, 0);
const SECONDS_A_DAY: i64 = 86_400;
/// PostgreSQL counts 365.25 days to a whole year of an interval, and 30 to a month.
const SECONDS_A_YEAR: i64 = 31_557_600;
const SECONDS_A_MONTH: i64 = 30 * SECONDS_A_DAY;

/// What `date_trunc` rounds down to.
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

/// What `extract` takes out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Year,
    IsoYear,
    Quarter,
    Month,
    Week,
    Day,
    /// The day of the week, from Sunday as 0.
    Dow,
    /// The day of the week, from Monday as 1.
    IsoDow,
    /// The day of the year.
    Doy,
    Hour,
    Minute,
    Second,
    Epoch,
}

/// Looks up a unit's name, in any letter case and in the singular or plural.
fn find_named<T: Copy>(name: &str, known: &[(&'static str, T)]) -> Checked<T> {
    let name = name.to_lowercase();
    for &(known_name, unit) in known {
        if name == known_name || name.strip_suffix('s') == Some(known_name) {
            return Ok(unit);
        }
    }
    let names = known.iter().map(|&(known_name, _)| known_name);
    Err(format!(
        "`{}` is no unit of time here. {}",
        hint::excerpt(&name),
        hint::choices(&name, names)
    ))
}

impl Unit {
    pub fn named(name: &str, week_start: Weekday) -> Checked<Self> {
        let units = [
            ("year", Self::Year),
            ("quarter", Self::Quarter),
            ("month", Self::Month),
            ("week", Self::Week(week_start)),
            ("day", Self::Day),
            ("hour", Self::Hour),
            ("minute", Self::Minute),
            ("second", Self::Second),
        ];
        find_named(name, &units)
    }

    pub fn is_within_day(self) -> bool {
        matches!(self, Self::Hour | Self::Minute | Self::Second)
    }

    /// Whole days and more give a date; less keeps the value's type.
    pub fn truncate(self, value: &Value, zone: &TimeZone) -> Result<Value, Overflow> {
        let Some(wall) = value.wall(zone) else {
            return Ok(Value::Null);
        };
        let date = wall.date();
        let first_day = match self {
            Self::Year => date.first_of_year(),
            Self::Quarter => {
                let first_month = (date.month() - 1) / 3 * 3 + 1;
                Date::new(date.year(), first_month, 1)?
            }
            Self::Month => date.first_of_month(),
            Self::Week(start) => {
                let days_in = i64::from(date.weekday().since(start));
                date.checked_sub(SignedDuration::from_hours(24 * days_in))?
            }
            Self::Day => date,
            Self::Hour => return truncate_to_seconds(3600, value, wall),
            Self::Minute => return truncate_to_seconds(60, value, wall),
            Self::Second => return truncate_to_seconds(1, value, wall),
        };
        Ok(Value::Date(first_day))
    }
}

/// Rounds `value`, which clocks show as `wall`, down to a multiple of `step` seconds. The excess is taken off the
/// instant itself, so that an hour which clocks show twice stays two hours.
fn truncate_to_seconds(step: i64, value: &Value, wall: DateTime) -> Result<Value, Overflow> {
    let nanos_into_day = wall.time().duration_since(Time::midnight()).as_nanos() as i64;
    let excess = SignedDuration::from_nanos(nanos_into_day % (step * 1_000_000_000));
    match value {
        Value::Time(instant) => Ok(Value::Time(instant.checked_sub(excess)?)),
        _ => Ok(Value::Wall(wall.checked_sub(excess)?)),
    }
}

impl Part {
    pub fn named(name: &str) -> Checked<Self> {
        let parts = [
            ("year", Self::Year),
            ("isoyear", Self::IsoYear),
            ("quarter", Self::Quarter),
            ("month", Self::Month),
            ("week", Self::Week),
            ("day", Self::Day),
            ("dow", Self::Dow),
            ("isodow", Self::IsoDow),
            ("doy", Self::Doy),
            ("hour", Self::Hour),
            ("minute", Self::Minute),
            ("second", Self::Second),
            ("epoch", Self::Epoch),
        ];
        find_named(name, &parts)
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
                let whole = i64::from(wall.second()) * 1_000_000;
                let fraction = i64::from(wall.subsec_nanosecond() / 1000);
                return seconds(whole + fraction);
            }
            Self::Epoch => return seconds(wall.duration_since(UNIX_EPOCH).as_micros() as i64),
        })
    }

    fn of_interval(self, interval: Interval) -> Value {
        let Interval {
            months,
            days,
            micros,
        } = interval;
        Value::integer(match self {
            Self::Year => (months / 12).into(),
            Self::Month => (months % 12).into(),
            Self::Day => days.into(),
            Self::Hour => micros / 3_600_000_000,
            Self::Minute => micros / 60_000_000 % 60,
            Self::Second => return seconds(micros % 60_000_000),
            // Only the epoch is left, since the binder admits no part that fails `fits_interval`.
            _ => return total_seconds(interval),
        })
    }
}

fn total_seconds(interval: Interval) -> Value {
    let whole = i64::from(interval.months / 12) * SECONDS_A_YEAR
        + i64::from(interval.months % 12) * SECONDS_A_MONTH
        + i64::from(interval.days) * SECONDS_A_DAY;
    let elapsed = Number::Small(interval.micros, 6);
    Number::from(whole)
        .plus(&elapsed)
        .map_or(Value::Null, Value::Number)
}

/// Microseconds as a number of seconds.
fn seconds(micros: i64) -> Value {
    Value::Number(Number::Small(micros, 6))
}

/// Months and days move the calendar, so they keep the time of day across a change of offset; the rest is elapsed time.
pub fn add_interval(value: &Value, interval: Interval, zone: &TimeZone) -> Result<Value, Overflow> {
    let months = Span::new().try_months(interval.months)?;
    let days = Span::new().try_days(interval.days)?;
    let elapsed = SignedDuration::from_micros(interval.micros);
    let moved = |wall: DateTime| wall.checked_add(months)?.checked_add(days);
    Ok(match value {
        Value::Date(date) => Value::Date(moved((*date).into())?.date()),
        Value::Wall(wall) => Value::Wall(moved(*wall)?.checked_add(elapsed)?),
        Value::Time(instant) => {
            let mut instant = *instant;
            for step in [months, days] {
                // Even a step of nothing would move an instant in a repeated hour to the later of the two.
                if !step.is_zero() {
                    let wall = zone.to_datetime(instant).checked_add(step)?;
                    instant = instant_at(wall, zone)?;
                }
            }
            Value::Time(instant.checked_add(elapsed)?)
        }
        Value::Clock(clock) => {
            let within_day = SignedDuration::from_micros(interval.micros % MICROS_A_DAY);
            Value::Clock(clock.wrapping_add(within_day))
        }
        Value::Interval(other) => Value::Interval(other.plus(interval)?),
        _ => Value::Null,
    })
}

#[cfg(test)]
mod tests {
    use super::{Interval, Part, TimeZone, Unit, Value, Weekday, add_interval};

    fn date(text: &str) -> Value {
        Value::Date(text.parse().unwrap())
    }

    fn instant(text: &str) -> Value {
        Value::Time(text.parse().unwrap())
    }

    fn new_york() -> TimeZone {
        TimeZone::get("America/New_York").unwrap()
    }

    #[test]
    fn a_unit_may_be_plural_and_in_capitals() {
        assert_eq!(Unit::named("Months", Weekday::Monday), Ok(Unit::Month));
    }

    #[test]
    fn a_week_starts_on_the_chosen_day() {
        let wednesday = date("2026-04-01");
        let week_from = |start| Unit::Week(start).truncate(&wednesday, &TimeZone::UTC);
        assert_eq!(week_from(Weekday::Monday), Ok(date("2026-03-30")));
        assert_eq!(week_from(Weekday::Sunday), Ok(date("2026-03-29")));
    }

    #[test]
    fn an_instant_falls_in_the_quarter_of_its_zone() {
        let quarter = Unit::Quarter.truncate(&instant("2026-04-01T02:00:00Z"), &new_york());
        assert_eq!(quarter, Ok(date("2026-01-01")));
    }

    #[test]
    fn new_years_day_can_be_in_the_last_iso_week_of_the_year_before() {
        let extract = |part: Part| part.extract(&date("2027-01-01"), &TimeZone::UTC);
        assert_eq!(extract(Part::IsoYear), Value::integer(2026));
        assert_eq!(extract(Part::Week), Value::integer(53));
    }

    #[test]
    fn adding_a_month_stops_at_the_end_of_a_shorter_one() {
        let month = Interval {
            months: 1,
            ..Interval::default()
        };
        let later = add_interval(&date("2026-01-31"), month, &TimeZone::UTC);
        assert_eq!(later, Ok(date("2026-02-28")));
    }

    #[test]
    fn adding_a_day_keeps_the_time_of_day_when_clocks_change() {
        let day = Interval {
            days: 1,
            ..Interval::default()
        };
        let later = add_interval(&instant("2026-03-07T12:00:00-05:00"), day, &new_york());
        assert_eq!(later, Ok(instant("2026-03-08T12:00:00-04:00")));
    }
}

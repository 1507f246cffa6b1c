//! The values that rows hold and expressions compute.

mod days;
mod interval;
mod measure;
mod number;

use std::sync::Arc;

use compact_str::{CompactString, ToCompactString};
use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;

pub use days::{Day, DayRange, Days, FIRST_DAY, Instants, LAST_DAY, date_of, day_of};
pub use interval::{Interval, MICROS_A_DAY};
pub use measure::Measure;
pub use number::Number;

/// What the allocator adds to each block.
const ALLOCATION_BYTES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Number,
    Text,
    Bool,
    Date,
    /// An instant: PostgreSQL's `timestamptz`.
    Time,
    /// A date and time of day in no zone: `timestamp`.
    Wall,
    /// A time of day: `time`.
    Clock,
    Interval,
    /// A set or list of texts.
    Texts,
    Numbers,
    /// The type of a bare `null`.
    Null,
}

impl Type {
    pub fn name(self) -> &'static str {
        match self {
            Self::Number => "number",
            Self::Text | Self::Null => "text",
            Self::Bool => "bool",
            Self::Date => "date",
            Self::Time | Self::Wall => "time",
            Self::Clock => "clock",
            Self::Interval => "interval",
            Self::Texts => "text[]",
            Self::Numbers => "number[]",
        }
    }

    /// The type of a list's values; `None` for any other type.
    pub fn element(self) -> Option<Self> {
        match self {
            Self::Texts => Some(Self::Text),
            Self::Numbers => Some(Self::Number),
            _ => None,
        }
    }

    /// The type of a list of such values, if there is one.
    pub fn list(self) -> Option<Self> {
        [Self::Texts, Self::Numbers]
            .into_iter()
            .find(|list| list.element() == Some(self))
    }

    pub fn has_day(self) -> bool {
        matches!(self, Self::Date | Self::Time | Self::Wall)
    }
}

/// Values of one type order naturally, text by code point, and null after them all.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    Number(Number),
    /// Up to 24 bytes are held inline, so reading a row's ids and labels allocates nothing.
    Text(CompactString),
    Bool(bool),
    Date(Date),
    Time(Timestamp),
    Wall(DateTime),
    Clock(Time),
    Interval(Interval),
    /// Texts or numbers, none of them null.
    List(Arc<[Value]>),
    #[default]
    Null,
    /// A stored value that is not of its field's type. It is counted, and expressions see it as null.
    Unreadable,
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Overflow {
    #[error("a number grew past 500 digits")]
    Number,
    #[error("a date or interval is out of range")]
    Time,
}

impl From<jiff::Error> for Overflow {
    fn from(_: jiff::Error) -> Self {
        Self::Time
    }
}

impl Value {
    pub fn integer(integer: i64) -> Self {
        Self::Number(integer.into())
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null | Self::Unreadable)
    }

    /// About how much memory it holds besides its own size.
    #[inline]
    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::Text(text) if text.is_heap_allocated() => text.capacity() + ALLOCATION_BYTES,
            Self::Number(number) => number.heap_bytes(),
            Self::List(values) => bytes_of(values) + ALLOCATION_BYTES,
            _ => 0,
        }
    }

    /// Reads text as a value of `ty`. A time without an offset is taken to be in `zone`.
    pub fn parse(text: &str, ty: Type, zone: &TimeZone) -> Option<Self> {
        let trimmed = text.trim();
        Some(match ty {
            Type::Text | Type::Null => Self::Text(text.into()),
            Type::Number => Self::Number(Number::parse(text.as_bytes())?),
            Type::Bool => Self::Bool(trimmed.to_lowercase().parse().ok()?),
            Type::Date => Self::Date(parse_date(trimmed)?),
            Type::Time => Self::Time(parse_instant(trimmed, zone)?),
            Type::Wall => Self::Wall(trimmed.parse().ok()?),
            Type::Clock => Self::Clock(parse_clock(trimmed)?),
            Type::Interval => Self::Interval(Interval::parse(text)?),
            Type::Texts | Type::Numbers => return None,
        })
    }

    /// The value as people read it, with instants in `zone`; `None` for null.
    pub fn text(&self, zone: &TimeZone) -> Option<CompactString> {
        Some(match self {
            Self::Number(number) => number.to_compact_string(),
            Self::Text(text) => text.clone(),
            Self::Bool(truth) => truth.to_compact_string(),
            Self::Date(date) => date.to_compact_string(),
            Self::Time(instant) => instant
                .display_with_offset(zone.to_offset(*instant))
                .to_compact_string(),
            Self::Wall(wall) => wall.to_compact_string(),
            Self::Clock(clock) => clock.to_compact_string(),
            Self::Interval(interval) => interval.to_compact_string(),
            Self::List(values) => {
                let texts: Vec<_> = values.iter().filter_map(|value| value.text(zone)).collect();
                texts.join(", ").into()
            }
            Self::Null | Self::Unreadable => return None,
        })
    }

    /// What a calendar and a clock in `zone` show for this date or time.
    #[inline]
    pub fn wall(&self, zone: &TimeZone) -> Option<DateTime> {
        match self {
            Self::Date(date) => Some((*date).into()),
            Self::Time(instant) => Some(zone.to_datetime(*instant)),
            Self::Wall(wall) => Some(*wall),
            _ => None,
        }
    }
}

/// A date alone. Text that also has a time of day is refused, so that the time is not silently lost.
fn parse_date(text: &str) -> Option<Date> {
    let pieces = Pieces::parse(text).ok()?;
    if pieces.time().is_some() {
        return None;
    }
    Some(pieces.date())
}

fn parse_instant(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    let pieces = Pieces::parse(text).ok()?;
    let time = pieces.time().unwrap_or(Time::midnight());
    let wall = pieces.date().to_datetime(time);
    match pieces.to_numeric_offset() {
        Some(offset) => offset.to_timestamp(wall).ok(),
        None => instant_at(wall, zone).ok(),
    }
}

fn parse_clock(text: &str) -> Option<Time> {
    // PostgreSQL has a time for the end of the day. The day's last instant stands for it.
    if matches!(text, "24:00" | "24:00:00") {
        return Some(Time::MAX);
    }
    if let Ok(time) = text.parse::<Time>() {
        return Some(time);
    }
    // The hour may have one digit, as in 9:30.
    format!("0{text}").parse().ok()
}

/// About how much memory a list of these values holds.
pub fn bytes_of(values: &[Value]) -> usize {
    size_of_val(values) + values.iter().map(Value::heap_bytes).sum::<usize>()
}

/// The instant at which clocks in `zone` show `wall`. As in PostgreSQL, a skipped or repeated hour gives the later one.
pub fn instant_at(wall: DateTime, zone: &TimeZone) -> Result<Timestamp, Overflow> {
    Ok(zone.to_ambiguous_timestamp(wall).later()?)
}

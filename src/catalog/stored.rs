//! How a table spells a value, and the way from that spelling to a value and back.

use compact_str::CompactString;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::amount::AmountFormat;
use super::time_id::TimeId;
use crate::value::{Number, Type, Value, instant_at};

const ISO_DATE: &str = "%Y-%m-%d";
const ISO_TIME: &str = "%Y-%m-%dT%H:%M:%S";

/// How a date or time is written.
#[derive(Clone, Debug, PartialEq)]
pub enum Spelling {
    /// Time since 1970, in units of which a second has `10^digits`.
    Epoch {
        digits: i64,
    },
    /// The same in seconds, milliseconds or microseconds, as each value's size shows.
    AnyEpoch,
    Id(TimeId),
    /// A `strftime` pattern. With no zone, the clock could be any on Earth.
    Pattern {
        pattern: String,
        zone: Option<TimeZone>,
    },
}

impl Spelling {
    /// The [`Spelling::precision`] of a year, a month, a day and a second.
    pub const YEAR: usize = 1;
    pub const MONTH: usize = 2;
    pub const DAY: usize = 3;
    pub const SECOND: usize = 6;
    /// The `digits` of each unit that an epoch may be in.
    pub const EPOCH_UNITS: [i64; 3] = [0, 3, 6];

    pub fn parse(name: &str, zone: Option<TimeZone>) -> Result<Self, String> {
        if let Some((id, _)) = TimeId::ALL.into_iter().find(|(_, word)| *word == name) {
            return Ok(Self::Id(id));
        }
        let (pattern, zone) = match name {
            "epoch" => return Ok(Self::AnyEpoch),
            "epoch_seconds" => return Ok(Self::Epoch { digits: 0 }),
            "epoch_millis" => return Ok(Self::Epoch { digits: 3 }),
            "rfc3339" => (ISO_TIME, zone),
            "utc" => (ISO_TIME, Some(TimeZone::UTC)),
            "YYYY-MM-DD" => (ISO_DATE, zone),
            "YYYY/MM/DD" => ("%Y/%m/%d", zone),
            "YYYYMMDD" => ("%Y%m%d", zone),
            _ if name.contains('%') && strtime::format(name, DateTime::ZERO).is_ok() => {
                (name, zone)
            }
            _ => {
                return Err(format!(
                    "`{name}` is no way to store a date or time. Use rfc3339, utc, epoch_seconds, epoch_millis, \
                     epoch, ulid, ksuid, uuid7, YYYY-MM-DD, YYYY/MM/DD, YYYYMMDD, or a pattern such as %Y-%m-%d %H:%M:%S."
                ));
            }
        };
        Ok(Self::Pattern {
            pattern: pattern.into(),
            zone,
        })
    }

    /// The counts of one unit that are read as times: those from 1973 to the year 5138. No count is in two units' ranges.
    pub fn epoch_range(digits: i64) -> std::ops::Range<i64> {
        10i64.pow(8 + digits as u32)..10i64.pow(11 + digits as u32)
    }

    pub fn render_wall(pattern: &str, wall: DateTime) -> String {
        strtime::format(pattern, wall).unwrap_or_default()
    }

    /// How many of year, month, day, hour, minute and second the text gives; `None` unless it sorts as time does.
    pub fn precision(&self) -> Option<usize> {
        let Self::Pattern { pattern, .. } = self else {
            return Some(Self::SECOND);
        };
        let expanded = pattern.replace("%F", ISO_DATE).replace("%T", "%H:%M:%S");
        let units: String = expanded
            .split('%')
            .skip(1)
            .filter_map(|rest| rest.chars().next())
            .collect();
        "YmdHMS".starts_with(&units).then_some(units.len())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Case {
    Lower,
    Upper,
}

impl Case {
    /// Each case, and the config's word for it.
    pub const ALL: [(Self, &str); 2] = [(Self::Lower, "lower"), (Self::Upper, "upper")];

    pub fn apply(self, text: &str) -> CompactString {
        match self {
            Self::Lower => CompactString::from_str_to_lowercase(text),
            Self::Upper => CompactString::from_str_to_uppercase(text),
        }
    }
}

/// Where a field's value is in an item, and how it is written there.
#[derive(Clone, Debug)]
pub struct Stored {
    pub path: Vec<String>,
    /// Other top-level names that some items have it under.
    pub other_names: Vec<String>,
    pub spelling: Option<Spelling>,
    /// Money kept as whole cents.
    pub cents: bool,
    pub amount: Option<AmountFormat>,
    /// Texts that differ only in letter case are one value, which is read in this case.
    pub case: Option<Case>,
    /// Text before the value, as in the key `CUSTOMER#42`.
    pub prefix: String,
    /// Which piece between separators is the value, from 0.
    pub part: Option<usize>,
    pub separator: char,
}

impl Stored {
    pub fn at(path: Vec<String>) -> Self {
        Self {
            path,
            other_names: Vec::new(),
            spelling: None,
            cents: false,
            prefix: String::new(),
            part: None,
            separator: '#',
            amount: None,
            case: None,
        }
    }

    /// Reads the text of an `S` or `N` attribute. `zone` is the shop's.
    #[inline(always)]
    pub fn read(&self, text: &str, ty: Type, zone: &TimeZone) -> Value {
        let text = match self.part {
            Some(part) => text.split(self.separator).nth(part),
            None if self.prefix.is_empty() => Some(text),
            None => text.strip_prefix(&self.prefix),
        };
        let Some(text) = text else {
            return Value::Unreadable;
        };
        let value = match (ty, &self.spelling) {
            (Type::Text, _) => {
                return Value::Text(
                    self.case
                        .map_or_else(|| text.into(), |case| case.apply(text)),
                );
            }
            (Type::Number, _) if let Some(format) = &self.amount => {
                format.read(text).map(Value::Number)
            }
            (Type::Bool, _) => read_flag(text).map(Value::Bool),
            (Type::Number, _) => match Number::parse(text.as_bytes()) {
                Some(number) if !self.cents => return Value::Number(number),
                cents => cents
                    .and_then(|cents| cents.times(&Number::Small(1, 2)).ok())
                    .map(Value::Number),
            },
            (_, Some(spelling)) => read_moment(text, spelling, ty, zone),
            _ => Value::parse(text, ty, zone),
        };
        value.unwrap_or(Value::Unreadable)
    }

    /// `None` unless `ty` is a list, and each text is of the type of its values.
    pub fn read_list(&self, texts: &[String], ty: Type, zone: &TimeZone) -> Option<Value> {
        let element = ty.element()?;
        let values: Vec<Value> = texts
            .iter()
            .map(|text| self.read(text, element, zone))
            .collect();
        (!values.contains(&Value::Unreadable)).then(|| Value::List(values.into()))
    }
}

fn read_flag(text: &str) -> Option<bool> {
    let is_among = |words: [&str; 4]| {
        words
            .iter()
            .any(|word| word.eq_ignore_ascii_case(text.trim()))
    };
    if is_among(["true", "1", "yes", "y"]) {
        Some(true)
    } else {
        is_among(["false", "0", "no", "n"]).then_some(false)
    }
}

#[inline(never)]
fn read_moment(text: &str, spelling: &Spelling, ty: Type, shop_zone: &TimeZone) -> Option<Value> {
    // Go and .NET write a time that was never set as the year 1, and as an epoch it is 0.
    if text == "0" || text.starts_with("0001-01-01") {
        return Some(Value::Null);
    }
    match spelling {
        Spelling::Epoch { digits } => {
            let micros = Number::parse(text.as_bytes())?
                .times(&10i64.pow(6 - *digits as u32).into())
                .ok()?;
            let micros = micros
                .rounded(0, bigdecimal::RoundingMode::Floor)
                .ok()?
                .to_integer()?;
            // Seconds read as milliseconds fall in January 1970, and the reverse after the year 5000.
            let is_plausible = (10i64.pow(13)..10i64.pow(17)).contains(&micros.abs());
            Timestamp::from_microsecond(micros)
                .ok()
                .filter(|_| is_plausible)
                .map(Value::Time)
        }
        Spelling::AnyEpoch => {
            let count = Number::parse(text.as_bytes())?;
            let is_its_unit = |digits: &i64| {
                let range = Spelling::epoch_range(*digits);
                (Number::from(range.start)..range.end.into()).contains(&count)
            };
            let digits = Spelling::EPOCH_UNITS.into_iter().find(is_its_unit)?;
            read_moment(text, &Spelling::Epoch { digits }, ty, shop_zone)
        }
        Spelling::Id(id) => id.time_of(text).map(Value::Time),
        Spelling::Pattern { pattern, zone } => {
            let zone = zone.as_ref().unwrap_or(shop_zone);
            Value::parse(text, ty, zone).or_else(|| {
                let wall = strtime::parse(pattern, text).ok()?.to_datetime().ok()?;
                Some(if ty == Type::Date {
                    Value::Date(wall.date())
                } else {
                    Value::Time(instant_at(wall, zone).ok()?)
                })
            })
        }
    }
}

//! PostgreSQL's interval: months, days and microseconds, kept apart since their lengths vary.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use bigdecimal::RoundingMode;

use super::{Number, Overflow};

pub const MICROS_A_DAY: i64 = 86_400_000_000;

#[derive(Clone, Copy, Debug, Default)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub micros: i64,
}

impl Interval {
    /// An elapsed time, with whole 24 hours counted as days.
    pub fn elapsed(micros: i64) -> Self {
        Self {
            months: 0,
            days: (micros / MICROS_A_DAY) as i32,
            micros: micros % MICROS_A_DAY,
        }
    }

    /// Reads text such as `3 days`, `1 year 2 months`, `1.5h` or `02:30:00`.
    pub fn parse(text: &str) -> Option<Self> {
        let (text, mut total) = (text.to_lowercase(), None);
        let mut words = text.split_whitespace();
        while let Some(word) = words.next() {
            let part = if word.contains(':') {
                Self::parse_clock(word)?
            } else {
                let (amount, unit) = match word.find(char::is_alphabetic) {
                    Some(at) => word.split_at(at),
                    None => (word, words.next()?),
                };
                let (unit, amount) = (Self::unit(unit)?, Number::parse(amount.as_bytes())?);
                // A fraction of a year is rounded to months.
                let months = amount
                    .times(&12.into())
                    .ok()?
                    .rounded(0, RoundingMode::HalfUp)
                    .ok()?;
                if unit.months == 12 {
                    Self::unit("month")?.times(&months)
                } else {
                    unit.times(&amount)
                }
                .ok()?
            };
            total = Some(part.plus(total.unwrap_or_default()).ok()?);
        }
        total
    }

    fn parse_clock(word: &str) -> Option<Self> {
        let (sign, word) = word.strip_prefix('-').map_or((1, word), |rest| (-1, rest));
        let mut total = Self::default();
        for (at, amount) in word.split(':').enumerate() {
            let unit = Self::unit(["h", "m", "s"].get(at)?)?;
            total = total
                .plus(unit.times(&Number::parse(amount.as_bytes())?).ok()?)
                .ok()?;
        }
        total.times(&sign.into()).ok()
    }

    fn unit(name: &str) -> Option<Self> {
        let (months, days, seconds) = match name
            .strip_suffix('s')
            .filter(|stem| stem.len() > 1)
            .unwrap_or(name)
        {
            "year" | "yr" | "y" => (12, 0, 0),
            "quarter" => (3, 0, 0),
            "month" | "mon" => (1, 0, 0),
            "week" | "w" => (0, 7, 0),
            "day" | "d" => (0, 1, 0),
            "hour" | "hr" | "h" => (0, 0, 3600),
            "minute" | "min" | "m" => (0, 0, 60),
            "second" | "sec" | "s" => (0, 0, 1),
            _ => return None,
        };
        Some(Self {
            months,
            days,
            micros: seconds * 1_000_000,
        })
    }

    pub fn plus(self, other: Self) -> Result<Self, Overflow> {
        let sum = || {
            Some(Self {
                months: self.months.checked_add(other.months)?,
                days: self.days.checked_add(other.days)?,
                micros: self.micros.checked_add(other.micros)?,
            })
        };
        sum().ok_or(Overflow::Time)
    }

    /// A fraction of a month spills into days, 30 to the month, and a fraction of a day into the time.
    pub fn times(self, factor: &Number) -> Result<Self, Overflow> {
        // A factor such as 1/3 is a hair short, which must not cost a whole day.
        let split = |amount: Number| -> Result<(i32, Number), Overflow> {
            let whole = amount
                .rounded(12, RoundingMode::HalfUp)?
                .rounded(0, RoundingMode::Down)?;
            let fits = whole
                .to_integer()
                .and_then(|whole| i32::try_from(whole).ok());
            Ok((fits.ok_or(Overflow::Time)?, amount.minus(&whole)?))
        };
        let scaled = |amount: i64| factor.times(&amount.into());
        let (months, month_rest) = split(scaled(self.months.into())?)?;
        let (days, day_rest) =
            split(scaled(self.days.into())?.plus(&month_rest.times(&30.into())?)?)?;
        let micros = scaled(self.micros)?.plus(&day_rest.times(&MICROS_A_DAY.into())?)?;
        Ok(Self {
            months,
            days,
            micros: micros
                .rounded(0, RoundingMode::HalfUp)?
                .to_integer()
                .ok_or(Overflow::Time)?,
        })
    }

    /// The length in microseconds, by PostgreSQL's rule for comparing: 30 days to the month.
    fn length(self) -> i128 {
        (i128::from(self.months) * 30 + i128::from(self.days)) * i128::from(MICROS_A_DAY)
            + i128::from(self.micros)
    }
}

impl Ord for Interval {
    fn cmp(&self, other: &Self) -> Ordering {
        self.length().cmp(&other.length())
    }
}

impl PartialOrd for Interval {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Interval {
    fn eq(&self, other: &Self) -> bool {
        self.length() == other.length()
    }
}

impl Eq for Interval {}

impl Hash for Interval {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.length().hash(state);
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut parts: Vec<String> = [(self.months, "month"), (self.days, "day")]
            .iter()
            .filter(|(amount, _)| *amount != 0)
            .map(|(amount, unit)| format!("{amount} {unit}{}", if *amount == 1 { "" } else { "s" }))
            .collect();
        if self.micros != 0 || parts.is_empty() {
            let (sign, micros) = (
                if self.micros < 0 { "-" } else { "" },
                self.micros.unsigned_abs(),
            );
            let (seconds, fraction) = (micros / 1_000_000, format!(".{:06}", micros % 1_000_000));
            let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
            parts.push(format!(
                "{sign}{:02}:{:02}:{:02}{fraction}",
                seconds / 3600,
                seconds / 60 % 60,
                seconds % 60
            ));
        }
        out.write_str(&parts.join(" "))
    }
}

//! PostgreSQL's interval: months, days and microseconds, kept apart since their lengths vary.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use bigdecimal::RoundingMode;

use super::{Number, Overflow};

pub const MICROS_A_DAY: i64 = 86_400_000_000;
const MICROS_A_SECOND: i64 = 1_000_000;
/// PostgreSQL's rule, wherever months must be turned into days.
const DAYS_A_MONTH: i64 = 30;

#[derive(Clone, Copy, Debug, Default)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub micros: i64,
}

/// An amount of months or days, as whole ones and the fraction that is left.
struct Split {
    whole: i32,
    fraction: Number,
}

impl Interval {
    const YEAR: Self = Self::of_months(12);
    const MONTH: Self = Self::of_months(1);
    const HOUR: Self = Self::of_seconds(3600);
    const MINUTE: Self = Self::of_seconds(60);
    const SECOND: Self = Self::of_seconds(1);

    const fn of_months(months: i32) -> Self {
        Self {
            months,
            days: 0,
            micros: 0,
        }
    }

    const fn of_days(days: i32) -> Self {
        Self {
            months: 0,
            days,
            micros: 0,
        }
    }

    const fn of_seconds(seconds: i64) -> Self {
        Self {
            months: 0,
            days: 0,
            micros: seconds * MICROS_A_SECOND,
        }
    }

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
        let text = text.to_lowercase();
        let mut words = text.split_whitespace();
        let mut total = None;
        while let Some(word) = words.next() {
            let part = if word.contains(':') {
                Self::parse_clock(word)?
            } else if let Some(unit_start) = word.find(char::is_alphabetic) {
                let (amount, unit) = word.split_at(unit_start);
                Self::parse_quantity(amount, unit)?
            } else {
                Self::parse_quantity(word, words.next()?)?
            };
            total = Some(part.plus(total.unwrap_or_default()).ok()?);
        }
        total
    }

    fn parse_quantity(amount: &str, unit: &str) -> Option<Self> {
        let amount = Number::parse(amount.as_bytes())?;
        let unit = Self::unit(unit)?;
        if unit.months == Self::YEAR.months {
            // A fraction of a year is rounded to months, and does not spill into days.
            let months = amount.times(&Number::from(12)).ok()?;
            let months = months.rounded(0, RoundingMode::HalfUp).ok()?;
            return Self::MONTH.times(&months).ok();
        }
        unit.times(&amount).ok()
    }

    /// Reads `hours:minutes` or `hours:minutes:seconds`. A minus sign in front applies to the whole.
    fn parse_clock(word: &str) -> Option<Self> {
        let sign: i64 = if word.starts_with('-') { -1 } else { 1 };
        let unsigned = word.strip_prefix('-').unwrap_or(word);
        let mut units = [Self::HOUR, Self::MINUTE, Self::SECOND].into_iter();
        let mut total = Self::default();
        for amount in unsigned.split(':') {
            let unit = units.next()?;
            let amount = Number::parse(amount.as_bytes())?;
            let part = unit.times(&amount).ok()?;
            total = total.plus(part).ok()?;
        }
        total.times(&Number::from(sign)).ok()
    }

    fn unit(name: &str) -> Option<Self> {
        // `s` is no plural, and `ms` must not be read as minutes.
        let singular = match name.strip_suffix('s') {
            Some(stem) if stem.len() > 1 => stem,
            _ => name,
        };
        match singular {
            "year" | "yr" | "y" => Some(Self::YEAR),
            "quarter" => Some(Self::of_months(3)),
            "month" | "mon" => Some(Self::MONTH),
            "week" | "w" => Some(Self::of_days(7)),
            "day" | "d" => Some(Self::of_days(1)),
            "hour" | "hr" | "h" => Some(Self::HOUR),
            "minute" | "min" | "m" => Some(Self::MINUTE),
            "second" | "sec" | "s" => Some(Self::SECOND),
            _ => None,
        }
    }

    pub fn plus(self, other: Self) -> Result<Self, Overflow> {
        let months = self
            .months
            .checked_add(other.months)
            .ok_or(Overflow::Time)?;
        let days = self.days.checked_add(other.days).ok_or(Overflow::Time)?;
        let micros = self
            .micros
            .checked_add(other.micros)
            .ok_or(Overflow::Time)?;
        Ok(Self {
            months,
            days,
            micros,
        })
    }

    /// A fraction of a month spills into days, 30 to the month, and a fraction of a day into the time.
    pub fn times(self, factor: &Number) -> Result<Self, Overflow> {
        let scaled = |amount: i64| factor.times(&Number::from(amount));
        let months = Split::of(&scaled(self.months.into())?)?;

        let spilled_days = months.fraction.times(&Number::from(DAYS_A_MONTH))?;
        let days = Split::of(&scaled(self.days.into())?.plus(&spilled_days)?)?;

        let spilled_micros = days.fraction.times(&Number::from(MICROS_A_DAY))?;
        let micros = scaled(self.micros)?.plus(&spilled_micros)?;
        let micros = micros.rounded(0, RoundingMode::HalfUp)?;
        Ok(Self {
            months: months.whole,
            days: days.whole,
            micros: micros.to_integer().ok_or(Overflow::Time)?,
        })
    }

    /// The length in microseconds, by which intervals are compared.
    fn length(self) -> i128 {
        let days = i128::from(self.months) * i128::from(DAYS_A_MONTH) + i128::from(self.days);
        days * i128::from(MICROS_A_DAY) + i128::from(self.micros)
    }
}

impl Split {
    fn of(amount: &Number) -> Result<Self, Overflow> {
        // A factor such as 1/3 is a hair short, which must not cost a whole day.
        let nearest = amount.rounded(12, RoundingMode::HalfUp)?;
        let whole = nearest.rounded(0, RoundingMode::Down)?;
        let integer = whole.to_integer().ok_or(Overflow::Time)?;
        Ok(Self {
            whole: i32::try_from(integer).map_err(|_| Overflow::Time)?,
            fraction: amount.minus(&whole)?,
        })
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
        let mut parts = Vec::new();
        if self.months != 0 {
            parts.push(quantity_text(self.months, "month"));
        }
        if self.days != 0 {
            parts.push(quantity_text(self.days, "day"));
        }
        if self.micros != 0 || parts.is_empty() {
            parts.push(clock_text(self.micros));
        }
        out.write_str(&parts.join(" "))
    }
}

fn quantity_text(amount: i32, unit: &str) -> String {
    let plural = if amount == 1 { "" } else { "s" };
    format!("{amount} {unit}{plural}")
}

/// `02:30:00`, with a fraction of a second only if there is one.
fn clock_text(micros: i64) -> String {
    let sign = if micros < 0 { "-" } else { "" };
    let all_seconds = (micros / MICROS_A_SECOND).abs();
    let hours = all_seconds / 3600;
    let minutes = all_seconds / 60 % 60;
    let seconds = all_seconds % 60;
    let fraction = format!(".{:06}", (micros % MICROS_A_SECOND).abs());
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    format!("{sign}{hours:02}:{minutes:02}:{seconds:02}{fraction}")
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::{Interval, MICROS_A_DAY, Number, Overflow};

    fn interval(text: &str) -> Interval {
        Interval::parse(text).unwrap()
    }

    /// Tests compare text, since `==` cannot tell a month from 30 days.
    fn printed(text: &str) -> String {
        interval(text).to_string()
    }

    #[test]
    fn the_parts_of_a_text_add_up() {
        assert_eq!(
            printed("1 year 2 months 1 week 02:30"),
            "14 months 7 days 02:30:00"
        );
    }

    #[test]
    fn a_unit_may_be_short_joined_or_in_capitals() {
        for text in ["90 minutes", "90 MINS", "90m", "1.5h", "5400s"] {
            assert_eq!(printed(text), "01:30:00", "{text}");
        }
    }

    #[test]
    fn text_that_is_no_interval_is_refused() {
        for text in ["", "3", "days", "3 fortnights", "5 ms", "1:2:3:4"] {
            assert_eq!(Interval::parse(text), None, "{text}");
        }
    }

    #[test]
    fn a_minus_sign_applies_to_a_whole_clock_time() {
        assert_eq!(interval("-01:30").micros, -5_400_000_000);
    }

    #[test]
    fn a_fraction_of_a_year_is_rounded_to_months() {
        assert_eq!(printed("1.3 years"), "16 months");
    }

    #[test]
    fn a_fraction_of_a_month_spills_into_days_and_hours() {
        assert_eq!(printed("1.25 months"), "1 month 7 days 12:00:00");
    }

    #[test]
    fn a_third_of_three_days_is_a_whole_day() {
        let third = Number::parse(b"0.33333333333333333").unwrap();
        assert_eq!(
            interval("3 days").times(&third).unwrap().to_string(),
            "1 day"
        );
    }

    #[test]
    fn elapsed_time_counts_24_hours_as_a_day() {
        assert_eq!(
            Interval::elapsed(MICROS_A_DAY * 3 / 2).to_string(),
            "1 day 12:00:00"
        );
    }

    #[test]
    fn a_month_compares_as_30_days() {
        assert!(interval("1 month") > interval("29 days"));
        assert_eq!(interval("1 month"), interval("30 days"));
        assert!(interval("1 month") < interval("30 days 1 second"));
    }

    #[test]
    fn intervals_of_one_length_are_the_same_key() {
        let keys = HashSet::from(["1 month", "30 days", "720 hours"].map(interval));
        assert_eq!(keys.len(), 1);
    }

    #[test]
    fn a_fraction_of_a_second_prints_without_trailing_zeros() {
        assert_eq!(printed("-10.250 seconds"), "-00:00:10.25");
    }

    #[test]
    fn an_empty_interval_prints_as_a_clock_time() {
        assert_eq!(printed("0 days"), "00:00:00");
    }

    #[test]
    fn too_many_days_overflow() {
        let most = interval("2147483647 days");
        assert_eq!(most.plus(interval("1 day")), Err(Overflow::Time));
        assert_eq!(most.times(&Number::from(2)), Err(Overflow::Time));
    }
}

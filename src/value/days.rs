//! Calendar days as integers, ranges of them, and sets of them.

use jiff::civil::{Date, date};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

/// Days since 1970-01-01.
pub type Day = i32;

const EPOCH: Date = date(1970, 1, 1);
/// Stands for "no lower bound": 0001-01-01.
pub const FIRST_DAY: Day = -719_162;
/// Stands for "no upper bound": 9999-12-01, short of the calendar's end so that any zone's midnight exists.
pub const LAST_DAY: Day = 2_932_866;

pub fn day_of(date: Date) -> Day {
    (date.duration_since(EPOCH).as_secs() / 86_400) as Day
}

pub fn date_of(day: Day) -> Date {
    EPOCH.saturating_add(SignedDuration::from_hours(i64::from(day) * 24))
}

/// Consecutive days, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DayRange {
    pub first: Day,
    pub last: Day,
}

/// A stretch of time, both ends included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Instants {
    pub start: Timestamp,
    pub end: Timestamp,
}

impl DayRange {
    pub const ALL: Self = Self::new(FIRST_DAY, LAST_DAY);

    pub const fn new(first: Day, last: Day) -> Self {
        Self { first, last }
    }

    pub fn only(day: Day) -> Self {
        Self::new(day, day)
    }

    #[inline]
    pub fn contains(self, day: Day) -> bool {
        self.first <= day && day <= self.last
    }

    pub fn count(self) -> usize {
        (self.last - self.first + 1) as usize
    }

    /// Its first and last date; `None` for an open end.
    pub fn dates(self) -> [Option<Date>; 2] {
        [
            (self.first > FIRST_DAY).then(|| date_of(self.first)),
            (self.last < LAST_DAY).then(|| date_of(self.last)),
        ]
    }

    /// The first and last instants of these days in `zone`.
    pub fn instants(self, zone: &TimeZone) -> Instants {
        let midnight = |day| {
            zone.to_timestamp(date_of(day).into())
                .unwrap_or(Timestamp::MAX)
        };
        Instants {
            start: midnight(self.first),
            end: midnight(self.last + 1) - SignedDuration::from_nanos(1),
        }
    }
}

/// A set of days, kept as sorted ranges that do not touch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Days(Vec<DayRange>);

impl Days {
    pub fn all() -> Self {
        DayRange::ALL.into()
    }

    pub fn between(first: Day, last: Day) -> Self {
        DayRange::new(first, last).into()
    }

    pub fn ranges(&self) -> &[DayRange] {
        &self.0
    }

    /// From the first day to the last, unless the set is empty.
    pub fn hull(&self) -> Option<DayRange> {
        Some(DayRange::new(self.0.first()?.first, self.0.last()?.last))
    }

    pub fn iter(&self) -> impl Iterator<Item = Day> {
        self.0.iter().flat_map(|range| range.first..=range.last)
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|range| range.count()).sum()
    }

    pub fn contains(&self, day: Day) -> bool {
        self.0.iter().any(|range| range.contains(day))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_start(&self) -> bool {
        self.hull().is_none_or(|hull| hull.first > FIRST_DAY)
    }

    pub fn has_end(&self) -> bool {
        self.hull().is_none_or(|hull| hull.last < LAST_DAY)
    }

    pub fn or(&self, other: &Self) -> Self {
        self.0.iter().chain(&other.0).copied().collect()
    }

    pub fn and(&self, other: &Self) -> Self {
        let mut shared = Vec::new();
        for ours in &self.0 {
            for theirs in &other.0 {
                let first = ours.first.max(theirs.first);
                let last = ours.last.min(theirs.last);
                if first <= last {
                    shared.push(DayRange { first, last });
                }
            }
        }
        shared.into_iter().collect()
    }
}

impl From<DayRange> for Days {
    fn from(range: DayRange) -> Self {
        [range].into_iter().collect()
    }
}

impl FromIterator<DayRange> for Days {
    fn from_iter<I: IntoIterator<Item = DayRange>>(ranges: I) -> Self {
        let mut sorted: Vec<DayRange> = ranges
            .into_iter()
            .map(|range| DayRange::new(range.first.max(FIRST_DAY), range.last.min(LAST_DAY)))
            .filter(|range| range.first <= range.last)
            .collect();
        sorted.sort_unstable();

        let mut joined: Vec<DayRange> = Vec::new();
        for range in sorted {
            match joined.last_mut() {
                Some(kept) if range.first <= kept.last + 1 => kept.last = kept.last.max(range.last),
                _ => joined.push(range),
            }
        }
        Self(joined)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_that_touch_are_one_range() {
        let days = Days::between(5, 6)
            .or(&Days::between(1, 4))
            .or(&Days::between(8, 8));
        assert_eq!(days.ranges(), [DayRange::new(1, 6), DayRange::only(8)]);
    }

    #[test]
    fn an_intersection_keeps_the_gaps() {
        let days = Days::between(1, 3)
            .or(&Days::between(7, 9))
            .and(&Days::between(3, 7));
        assert_eq!(Vec::from_iter(days.iter()), [3, 7]);
    }

    #[test]
    fn a_day_on_which_clocks_go_back_has_25_hours() {
        let zone = TimeZone::get("America/New_York").unwrap();
        let Instants { start, end } = DayRange::only(day_of(date(2026, 11, 1))).instants(&zone);
        assert_eq!(end.duration_since(start).as_secs(), 25 * 3600 - 1);
    }
}

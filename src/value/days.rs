//! Calendar days as integers, and sets of them.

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

/// The first and last instants of a run of days in `zone`.
pub fn instants_of((first, last): (Day, Day), zone: &TimeZone) -> (Timestamp, Timestamp) {
    let start = |day| {
        zone.to_timestamp(date_of(day).into())
            .unwrap_or(Timestamp::MAX)
    };
    (
        start(first),
        start(last + 1) - SignedDuration::from_nanos(1),
    )
}

/// Sorted, separate runs of days, both ends included.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Days(Vec<(Day, Day)>);

impl Days {
    pub fn all() -> Self {
        Self::between(FIRST_DAY, LAST_DAY)
    }

    pub fn between(first: Day, last: Day) -> Self {
        [(first, last)].into_iter().collect()
    }

    pub fn runs(&self) -> &[(Day, Day)] {
        &self.0
    }

    /// The first and last day, unless the set is empty.
    pub fn span(&self) -> Option<(Day, Day)> {
        Some((self.0.first()?.0, self.0.last()?.1))
    }

    pub fn iter(&self) -> impl Iterator<Item = Day> {
        self.0.iter().flat_map(|&(first, last)| first..=last)
    }

    pub fn count(&self) -> usize {
        self.0
            .iter()
            .map(|(first, last)| (last - first + 1) as usize)
            .sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_start(&self) -> bool {
        self.span().is_none_or(|(first, _)| first > FIRST_DAY)
    }

    pub fn has_end(&self) -> bool {
        self.span().is_none_or(|(_, last)| last < LAST_DAY)
    }

    pub fn or(&self, other: &Self) -> Self {
        self.0.iter().chain(&other.0).copied().collect()
    }

    pub fn and(&self, other: &Self) -> Self {
        self.0
            .iter()
            .flat_map(|a| other.0.iter().map(|b| (a.0.max(b.0), a.1.min(b.1))))
            .collect()
    }
}

impl FromIterator<(Day, Day)> for Days {
    fn from_iter<I: IntoIterator<Item = (Day, Day)>>(runs: I) -> Self {
        let clamped = runs
            .into_iter()
            .map(|(first, last)| (first.max(FIRST_DAY), last.min(LAST_DAY)));
        let mut runs: Vec<_> = clamped.filter(|(first, last)| first <= last).collect();
        runs.sort_unstable();
        runs.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1 + 1;
            if touches {
                kept.1 = kept.1.max(next.1);
            }
            touches
        });
        Self(runs)
    }
}

//! The time buckets of a step: which of its keys they are, which buckets the read covered, and which only in part.

use indexmap::IndexSet;
use jiff::civil::Time;
use jiff::{SignedDuration, Timestamp};

use super::lineage::Lineage;
use crate::budget::{Exhausted, Stopwatch};
use crate::catalog::Calendar;
use crate::coverage::Coverage;
use crate::expr::{Expr, Part, Stage, Unary, Unit};
use crate::partial::Groups;
use crate::value::{
    Day, DayRange, Days, FIRST_DAY, Instants, LAST_DAY, Type, Value, day_of, instant_at,
};

/// The most moments that are tried, which is ten years at twice an hour.
const MAX_MOMENTS: usize = 180_000;
const LONGEST_BUCKET_DAYS: Day = 366;
const MOMENTS_A_DAY: usize = 48;
const INSTANT: SignedDuration = SignedDuration::from_nanos(1);
const HOUR: SignedDuration = SignedDuration::from_hours(1);

pub struct Buckets<'l> {
    lineage: &'l Lineage<'l>,
    calendar: Calendar,
    pub keys: Vec<BucketKey>,
    /// The days for which the absence of a row is known. Either end may be open.
    days: Days,
    /// No row of a later moment can exist yet.
    horizon: Timestamp,
}

pub struct BucketKey {
    /// A position among the step's keys.
    pub at: usize,
    of_fields: Expr,
}

/// A week, a month or another period, as the value of one key.
pub struct Period {
    /// A position among the step's keys.
    pub key: usize,
    pub value: Value,
    /// The range cuts it only where the data itself starts.
    is_whole_in_data: bool,
}

impl<'l> Buckets<'l> {
    /// `None` if no key is a time bucket. Where keys use several dates, the first one's are the buckets.
    pub fn of(stage: &Stage, lineage: &'l Lineage<'l>, coverage: &Coverage) -> Option<Self> {
        let dataset = lineage.query.dataset();
        let mut calendar = None;
        let mut keys = Vec::new();
        for (at, key) in stage.keys().enumerate() {
            let Some(of_fields) = lineage.of_fields(key) else {
                continue;
            };
            let Some(date) = of_fields
                .columns()
                .find(|column| dataset.columns[*column].ty.has_day())
            else {
                continue;
            };
            let candidate = calendar.unwrap_or(dataset.calendar(date));
            if is_bucket(&of_fields, candidate) {
                calendar = Some(candidate);
                keys.push(BucketKey { at, of_fields });
            }
        }
        let calendar = calendar?;

        let mut days = lineage.facts.days(calendar);
        match coverage.days_read_of(calendar) {
            Some(read) => days = days.and(read),
            // Days of another date are missing, and their rows could fall in any of these buckets.
            None if coverage.only_days().is_some() => days = Days::default(),
            None => {}
        }
        if let Some(first_date) = dataset
            .first_date
            .filter(|_| !days.has_start() && dataset.is_own_date(calendar.column()))
        {
            days = days.and(&Days::between(day_of(first_date), LAST_DAY));
        }
        let access = lineage.query.access();
        let mut horizon = Timestamp::MAX;
        if !dataset.may_lie_ahead(calendar) {
            days = days.and(&Days::between(FIRST_DAY, access.today()));
            horizon = access.now;
        }
        Some(Self {
            lineage,
            calendar,
            keys,
            days,
            horizon,
        })
    }

    pub fn date_name(&self) -> &str {
        &self.lineage.query.dataset().columns[self.calendar.column()].name
    }

    pub fn has_both_ends(&self) -> bool {
        self.days.has_start() && self.days.has_end()
    }

    /// The values of the bucket keys for every bucket that the filter leaves; `None` if they cannot be listed.
    pub fn list(
        &self,
        groups: &Groups,
        stopwatch: &Stopwatch,
    ) -> Result<Option<IndexSet<Vec<Value>>>, Exhausted> {
        let facts = &self.lineage.facts;
        let filter = without_fine_conditions(&facts.filter);
        let uses_time = |expr: &Expr| {
            expr.columns()
                .any(|column| self.calendar.time == Some(column))
        };
        let is_hourly = uses_time(&filter) || self.keys.iter().any(|key| uses_time(&key.of_fields));
        let moments_a_day = if is_hourly { MOMENTS_A_DAY } else { 1 };
        let Some(days) = self
            .closed_days(groups)
            .filter(|days| days.count() * moments_a_day <= MAX_MOMENTS)
        else {
            return Ok(None);
        };

        let named_times = self.times_named_in(&filter);
        let steps_a_moment = filter.size();
        let mut row = facts.suppose();
        let mut buckets = IndexSet::new();
        for day in days.iter() {
            let moments = if is_hourly {
                self.moments(day, &named_times)
            } else {
                vec![self.instants(day).start]
            };
            for moment in moments.into_iter().filter(|moment| *moment <= self.horizon) {
                stopwatch.spend(steps_a_moment)?;
                if row.set_moment(self.calendar, moment).may_meet(&filter) {
                    let values: Option<Vec<Value>> = self
                        .keys
                        .iter()
                        .map(|key| row.value(&key.of_fields))
                        .collect();
                    buckets.extend(values);
                }
            }
        }
        Ok(Some(self.trimmed(buckets, groups)))
    }

    /// Drops the empty buckets at an open end.
    fn trimmed(&self, mut buckets: IndexSet<Vec<Value>>, groups: &Groups) -> IndexSet<Vec<Value>> {
        if self.has_both_ends() {
            return buckets;
        }
        let place_of = |group| {
            let values = self
                .keys
                .iter()
                .map(|key| groups.key_of(group)[key.at].clone());
            buckets.get_index_of(&values.collect::<Vec<_>>())
        };
        let places: Vec<usize> = (0..groups.count()).filter_map(place_of).collect();
        if let (Some(&first), Some(&last)) = (places.iter().min(), places.iter().max()) {
            buckets.truncate(last + 1);
            if !self.days.has_start() {
                buckets.drain(..first);
            }
        }
        buckets
    }

    /// Where the range has an open end, the series runs from its first bucket with rows to its last.
    fn closed_days(&self, groups: &Groups) -> Option<Days> {
        if self.has_both_ends() {
            return Some(self.days.clone());
        }
        let zone = self.lineage.query.zone();
        let mut seen = Vec::new();
        for group in 0..groups.count() {
            let mut values = self.keys.iter().map(|key| &groups.key_of(group)[key.at]);
            if values.clone().all(Value::is_null) {
                continue;
            }
            // A weekday or an hour alone does not say which day it was.
            seen.push(DayRange::only(day_of(
                values.find_map(|value| value.wall(zone))?.date(),
            )));
        }
        let Some(mut series) = Days::from_iter(seen).hull() else {
            return Some(Days::default());
        };
        // A bucket is named for its first day, which the filter may leave out. Later ones are trimmed off again.
        series.last = LAST_DAY.min(series.last + LONGEST_BUCKET_DAYS);
        if self.days.has_start() {
            series.first = FIRST_DAY;
        }
        Some(self.days.and(&series.into()))
    }

    fn instants(&self, day: Day) -> Instants {
        DayRange::only(day).instants(self.lineage.query.zone())
    }

    /// Whether a filter can hold changes only on the hour, or at a time that it names. So if it holds anywhere in an
    /// hour, it holds at one of these.
    fn moments(&self, day: Day, named_times: &[Time]) -> Vec<Timestamp> {
        let Instants { start, end } = self.instants(day);
        let mut moments = Vec::with_capacity(MOMENTS_A_DAY);
        let mut hour = start;
        while hour <= end {
            moments.extend([hour, (hour + HOUR - INSTANT).min(end)]);
            hour += HOUR;
        }
        let zone = self.lineage.query.zone();
        for named in named_times
            .iter()
            .filter_map(|time| instant_at(crate::value::date_of(day).to_datetime(*time), zone).ok())
        {
            moments.extend([named, (named + INSTANT).min(end)]);
        }
        moments
    }

    fn times_named_in(&self, filter: &Expr) -> Vec<Time> {
        let zone = self.lineage.query.zone();
        let times = filter.constants().filter_map(|value| match value {
            Value::Clock(time) => Some(*time),
            _ => Some(value.wall(zone)?.time()),
        });
        times
            .filter(|time| *time != Time::midnight())
            .collect::<IndexSet<_>>()
            .into_iter()
            .collect()
    }

    /// The periods that the range holds only part of.
    pub fn clipped(&self) -> Vec<Period> {
        let facts = &self.lineage.facts;
        let first_date = facts.dataset.first_date.map(day_of);
        let mut row = facts.suppose();
        let mut clipped = Vec::new();
        for key in self.keys.iter().filter(|key| is_period(&key.of_fields)) {
            let mut value_at =
                |instant| row.set_moment(self.calendar, instant).value(&key.of_fields);
            for &range in self.days.ranges() {
                let Instants { start, end } = match self.calendar.time {
                    Some(time) => facts.instants(time, range),
                    None => range.instants(facts.zone),
                };
                // An open end cuts no period.
                let at_start = (range.first != FIRST_DAY).then(|| (start, start - INSTANT));
                let at_end = (range.last != LAST_DAY).then(|| (end, end + INSTANT));
                for (inside, outside) in at_start.into_iter().chain(at_end) {
                    if let Some(value) =
                        value_at(inside).filter(|value| Some(value) == value_at(outside).as_ref())
                    {
                        let is_whole_in_data =
                            inside == start && first_date.is_some_and(|first| range.first <= first);
                        clipped.push(Period {
                            key: key.at,
                            value,
                            is_whole_in_data,
                        });
                    }
                }
            }
        }
        clipped
    }

    /// Those clipped periods whose figures are smaller than the whole period's would be.
    pub fn cut_short(&self) -> Vec<Period> {
        self.clipped()
            .into_iter()
            .filter(|period| !period.is_whole_in_data)
            .collect()
    }
}

/// Whether a key depends on the calendar alone, and on nothing finer than the hour.
fn is_bucket(key: &Expr, calendar: Calendar) -> bool {
    fn is_coarse(expr: &Expr, calendar: Calendar) -> bool {
        match expr {
            Expr::Column(column) => calendar.date == Some(*column),
            Expr::Unary(function, _) if resolution(function) == Some(Resolution::HourOrMore) => {
                true
            }
            _ => expr
                .children()
                .iter()
                .all(|child| is_coarse(child, calendar)),
        }
    }
    key.columns().all(|column| calendar.has(column)) && is_coarse(key, calendar)
}

#[derive(PartialEq)]
enum Resolution {
    HourOrMore,
    Finer,
}

/// How much of a time a function keeps; `None` if it is no function of the calendar.
fn resolution(function: &Unary) -> Option<Resolution> {
    let is_finer = match function {
        Unary::Cast(Type::Date) => false,
        Unary::Truncate(unit) => matches!(unit, Unit::Minute | Unit::Second),
        Unary::Extract(part) => matches!(part, Part::Minute | Part::Second | Part::Epoch),
        Unary::ToChar(format) => format.resolution() == Unit::Minute,
        _ => return None,
    };
    Some(if is_finer {
        Resolution::Finer
    } else {
        Resolution::HourOrMore
    })
}

/// A condition on minutes or seconds rules out no whole bucket, though it may fail at each moment that is tried.
fn without_fine_conditions(filter: &Expr) -> Expr {
    let is_fine = |node: &Expr| matches!(node, Expr::Unary(function, _) if resolution(function) == Some(Resolution::Finer));
    match filter {
        Expr::And(all) => Expr::And(all.iter().map(without_fine_conditions).collect()),
        Expr::Or(all) => Expr::Or(all.iter().map(without_fine_conditions).collect()),
        _ if filter.nodes().any(is_fine) => Expr::Const(Value::Bool(true)),
        _ => filter.clone(),
    }
}

/// Whether a bucket is a run of whole days.
fn is_period(key: &Expr) -> bool {
    match key {
        Expr::Column(_) | Expr::Unary(Unary::Cast(Type::Date), _) => true,
        Expr::Unary(Unary::Truncate(unit), _) => !unit.is_within_day(),
        Expr::Unary(Unary::Extract(part), _) => !part.is_within_day(),
        Expr::Unary(Unary::ToChar(format), _) => format.resolution() == Unit::Day,
        _ => false,
    }
}

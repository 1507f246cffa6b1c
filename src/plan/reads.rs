//! Spells a route out as its reads: one for each partition, cut by date where a partition is wide.

use indexmap::IndexSet;
use jiff::civil::DateTime;

use super::clock::Period;
use super::keys::{Blanks, KeyCondition, SortRange, TimeBound};
use super::route::Route;
use super::{Need, Plan, Read, Target};
use crate::catalog::{Shards, Spelling};
use crate::query::Facts;
use crate::value::{Day, DayRange, Days, FIRST_DAY};

/// A few wide partitions are cut by date into about this many reads, which then run side by side.
const WIDE_READS: usize = 32;
/// The same for partitions such as one customer's, which are seldom wide.
const NARROW_READS: usize = 4;

pub fn spell_out<'a>(route: Route<'a>, need: &Need) -> Plan<'a> {
    let speller = Speller::new(&route, need);
    let mut reads = speller.reads(&route.shards, wanted_reads(&route, need));
    if route.order.is_some_and(|order| order.descending) {
        reads.sort_by_key(|read| -read.days.last);
    } else {
        reads.sort_by_key(|read| read.days.first);
    }

    let mut next_shards = Vec::new();
    for blank in 0..route.shards.len() {
        let mut shards = route.shards.clone();
        let next = shards[blank].last + 1;
        shards[blank] = Shards {
            first: next,
            last: next,
        };
        next_shards.extend(
            speller
                .reads(&shards, 1)
                .into_iter()
                .map(|read| read.target),
        );
    }
    Plan {
        index: Some(route.index),
        reads,
        next_shards,
        keys: route
            .choices
            .iter()
            .filter(|choice| !choice.is_listed)
            .map(|choice| choice.column)
            .collect(),
        listed: route
            .choices
            .into_iter()
            .filter(|choice| choice.is_listed)
            .collect(),
        axis: route.axis,
        shards: route.shards.first().copied(),
        fetches_items: route.fetches_items,
        order: route.order,
    }
}

fn wanted_reads(route: &Route, need: &Need) -> usize {
    if route.order.is_some() {
        // A list that can stop early would only read more for being cut.
        1
    } else if route
        .choices
        .iter()
        .any(|choice| need.facts.dataset.is_open_ended(choice.column))
    {
        NARROW_READS
    } else {
        WIDE_READS
    }
}

struct Speller<'r> {
    route: &'r Route<'r>,
    facts: &'r Facts<'r>,
    today: Day,
    periods: Vec<Period>,
    /// The call's bounds on the sort key's date, where that is not the date by which reads are cut.
    other_bound: Option<TimeBound>,
}

impl<'r> Speller<'r> {
    fn new(route: &'r Route<'r>, need: &Need<'_, 'r>) -> Self {
        let facts = need.facts;
        let days = match &route.axis {
            Some(axis) if axis.ends_today => axis.days.or(&DayRange::only(need.today() + 1).into()),
            Some(axis) => axis.days.clone(),
            None => Days::all(),
        };
        let periods = match &route.clock {
            Some(clock) => clock.periods(&days, facts),
            None => vec![Period {
                wall: DateTime::ZERO,
                days,
            }],
        };
        let mut speller = Self {
            route,
            facts,
            today: need.today(),
            periods,
            other_bound: None,
        };
        if let Some(sorted_by) = route.sorted_by.filter(|_| !speller.is_sorted_by_axis()) {
            let hull = facts.days(facts.dataset.calendar(sorted_by.column)).hull();
            let bounded = hull.filter(|days| *days != DayRange::ALL);
            speller.other_bound = bounded.map(|days| TimeBound {
                column: sorted_by.column,
                days,
            });
        }
        speller
    }

    fn is_sorted_by_axis(&self) -> bool {
        let Route {
            axis, sorted_by, ..
        } = self.route;
        axis.as_ref()
            .zip(*sorted_by)
            .is_some_and(|(axis, sorted_by)| axis.calendar.has(sorted_by.column))
    }

    /// The reads of these shards: one for each partition at least, and about `wanted` if they can be cut.
    fn reads(&self, shards: &[Shards], wanted: usize) -> Vec<Read> {
        let mut combinations = self.combinations(shards);
        let partitions = combinations.len() * self.periods.len();
        let cuts = (wanted / partitions.max(1)).max(1);
        // Values that differ can spell one key, as 7 and 07 do when padded, and that key must be read only once.
        let mut reads = IndexSet::new();
        for period in &self.periods {
            for days in self.cut(&period.days, cuts, combinations.first()) {
                for blanks in &mut combinations {
                    blanks.wall = period.wall;
                    if let Some(condition) = self.condition(blanks, days) {
                        reads.insert(Read {
                            target: Target::Query(condition),
                            days,
                        });
                    }
                }
            }
        }
        reads.into_iter().collect()
    }

    /// Every way to take one value for each field, one number for each shard blank, and one unit of an epoch.
    fn combinations(&self, shards: &[Shards]) -> Vec<Blanks> {
        let mut all = vec![Blanks::default()];
        for choice in &self.route.choices {
            let extended = all.iter().flat_map(|blanks| {
                choice
                    .values
                    .iter()
                    .map(|value| blanks.clone().with_value(choice.column, value.clone()))
            });
            all = extended.collect();
        }
        for range in shards {
            let extended = all.iter().flat_map(|blanks| {
                (range.first..=range.last).map(|shard| blanks.clone().with_shard(shard))
            });
            all = extended.collect();
        }
        if self
            .route
            .sorted_by
            .is_some_and(|sorted_by| *sorted_by.spelling == Spelling::AnyEpoch)
        {
            let extended = all.iter().flat_map(|blanks| {
                Spelling::EPOCH_UNITS.map(|digits| blanks.clone().with_epoch_unit(digits))
            });
            all = extended.collect();
        }
        all
    }

    /// Cuts a partition's days into ranges that the sort key can tell apart: about `cuts`, and one for each gap.
    fn cut(&self, days: &Days, cuts: usize, sample: Option<&Blanks>) -> Vec<DayRange> {
        let is_ranged = |range: &DayRange| {
            let condition = sample.and_then(|blanks| self.condition(blanks, *range));
            matches!(
                condition,
                Some(KeyCondition {
                    range: Some(SortRange::Between { .. }),
                    ..
                })
            )
        };
        if !self.is_sorted_by_axis() || days.count() == 1 || !days.ranges().iter().all(is_ranged) {
            return days.hull().into_iter().collect();
        }
        // Days to come hold few rows, so they stay in one piece with today. So does a range with no start.
        let past = days.and(&Days::between(FIRST_DAY + 1, self.today));
        let length = past.count().div_ceil(cuts).max(1) as Day;
        let mut pieces = Vec::new();
        for range in days.ranges() {
            let mut first = range.first;
            while first != FIRST_DAY && first + length <= range.last.min(self.today) {
                pieces.push(DayRange::new(first, first + length - 1));
                first += length;
            }
            pieces.push(DayRange::new(first, range.last));
        }
        pieces
    }

    /// `None` if no item can have such a key.
    fn condition(&self, blanks: &Blanks, days: DayRange) -> Option<KeyCondition> {
        blanks.key_condition(self.route.index, self.facts, self.time_bound(days))
    }

    fn time_bound(&self, days: DayRange) -> Option<TimeBound> {
        if !self.is_sorted_by_axis() {
            return self.other_bound;
        }
        let column = self.route.sorted_by?.column;
        // Where a partition is one day, it says all, unless the call asks for a time of day.
        let is_implied = self.route.axis.as_ref()?.is_exact
            && self.facts.instants(column, days) == days.instants(self.facts.zone);
        (!is_implied).then_some(TimeBound { column, days })
    }
}

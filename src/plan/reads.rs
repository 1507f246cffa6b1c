//! Lists the reads of a chosen route: each partition, cut by date where it is wide.

use indexmap::IndexMap;
use jiff::civil::DateTime;

use super::keys::walls;
use super::route::{Route, pieces};
use super::*;
use crate::catalog::{Piece, Spelling};

/// A few wide partitions are cut by date into about this many reads.
const WIDE_READS: usize = 32;
/// The same for partitions such as one customer's, which are seldom wide.
const NARROW_READS: usize = 4;

impl<'a> Route<'a, '_> {
    pub fn into_plan(self) -> Plan<'a> {
        let shards: Vec<_> = self.shard_ranges().collect();
        let mut reads = self.reads(&shards, true);
        reads.sort_by_key(|read| {
            if self.order.is_some_and(|order| order.descending) {
                -read.days.1
            } else {
                read.days.0
            }
        });
        let beyond = |at: usize| {
            shards
                .iter()
                .enumerate()
                .map(|(n, &(first, last))| {
                    if n == at {
                        (last + 1, last + 1)
                    } else {
                        (first, last)
                    }
                })
                .collect()
        };
        let next_shards = (0..shards.len())
            .map(beyond)
            .flat_map(|shards: Vec<_>| self.reads(&shards, false));
        Plan {
            index: Some(self.index),
            next_shards: next_shards.map(|read| read.target).collect(),
            reads,
            listed: self
                .choices
                .into_iter()
                .filter(|c| c.from_config)
                .map(|c| (c.column, c.values))
                .collect(),
            axis: self.axis,
            shards: shards.first().copied(),
            fetches_items: self.fetches_items,
            order: self.order,
        }
    }

    fn reads(&self, shards: &[(u32, u32)], may_split: bool) -> Vec<Read> {
        let mut fillings = vec![Filling::default()];
        for choice in &self.choices {
            fillings = each_with(&fillings, &choice.values, |filling, value| {
                filling.values.push((choice.column, value.clone()))
            });
        }
        for (first, last) in shards {
            fillings = each_with(
                &fillings,
                &Vec::from_iter(*first..=*last),
                |filling, shard| filling.shards.push(*shard),
            );
        }
        let periods = self.periods();
        let narrow = self
            .choices
            .iter()
            .any(|choice| self.facts.dataset.is_open_ended(choice.column));
        let wanted = if !may_split || self.order.is_some() {
            1
        } else if narrow {
            NARROW_READS
        } else {
            WIDE_READS
        };
        let cuts = (wanted / (fillings.len() * periods.len()).max(1)).max(1);
        let mut reads = Vec::new();
        for (wall, days) in &periods {
            for days in self.cut(days, cuts) {
                reads.extend(fillings.iter().filter_map(|filling| {
                    self.read(
                        &Filling {
                            wall: *wall,
                            ..filling.clone()
                        },
                        days,
                    )
                }));
            }
        }
        // Values that differ can spell one key, as 7 and 07 do when padded.
        let mut seen = std::collections::HashSet::new();
        reads.retain(|read| seen.insert((read.target.to_string(), read.days)));
        reads
    }

    /// A time in each of the partitions' periods, and the shop's days that it can hold.
    fn periods(&self) -> Vec<(DateTime, Days)> {
        let days = self
            .axis
            .as_ref()
            .map_or_else(Days::all, |axis| axis.days.clone());
        let (Some((column, zone, _)), Some(step)) = (self.partition_clock(), self.step()) else {
            return vec![(DateTime::ZERO, days)];
        };
        let spelt = |wall| -> Vec<String> {
            let each = pieces(&self.index.partition).filter_map(|piece| match piece {
                Piece::Moment {
                    spelling: Spelling::Pattern { pattern, .. },
                    ..
                } => Some(Spelling::render_wall(pattern, wall)),
                _ => None,
            });
            each.collect()
        };
        let mut periods: IndexMap<_, (DateTime, Vec<_>)> = IndexMap::new();
        for day in days.iter() {
            let (first, last) = walls(self.facts, column, zone, (day, day));
            let steps = std::iter::successors(Some(first), |wall| wall.checked_add(step).ok())
                .take_while(|wall| *wall < last);
            for wall in steps.chain([last]) {
                periods
                    .entry(spelt(wall))
                    .or_insert((wall, Vec::new()))
                    .1
                    .push((day, day));
            }
        }
        periods
            .into_values()
            .map(|(wall, days)| (wall, days.into_iter().collect()))
            .collect()
    }

    /// Cuts a partition's days into runs that the sort key can tell apart: about `cuts`, and one for each gap.
    fn cut(&self, days: &Days, cuts: usize) -> Vec<(Day, Day)> {
        let sorted = self
            .axis
            .as_ref()
            .zip(self.sorted_by)
            .is_some_and(|(axis, (column, _))| axis.calendar.has(column));
        let ranged = |run: &(Day, Day)| {
            matches!(
                self.read(&self.any_filling(), *run),
                Some(Read {
                    target: Target::Query {
                        range: Some(SortRange::Between(..)),
                        ..
                    },
                    ..
                })
            )
        };
        if !sorted || days.count() == 1 || !days.runs().iter().all(ranged) {
            return days.span().into_iter().collect();
        }
        let past = days.and(&Days::between(FIRST_DAY + 1, self.today));
        let length = past.count().div_ceil(cuts).max(1) as Day;
        let pieces_of = |&(first, last): &(Day, Day)| {
            // A run with no start is not cut.
            let last_start = if first == FIRST_DAY {
                first
            } else {
                last.min(self.today).max(first)
            };
            let starts: Vec<Day> = (first..=last_start).step_by(length as usize).collect();
            let ends: Vec<Day> = starts
                .iter()
                .skip(1)
                .map(|start| start - 1)
                .chain([last])
                .collect();
            starts.into_iter().zip(ends)
        };
        days.runs().iter().flat_map(pieces_of).collect()
    }

    fn any_filling(&self) -> Filling {
        let values = self
            .choices
            .iter()
            .filter_map(|choice| Some((choice.column, choice.values.first()?.clone())));
        Filling {
            values: values.collect(),
            shards: self.shard_ranges().map(|(first, _)| first).collect(),
            wall: DateTime::ZERO,
        }
    }

    fn read(&self, filling: &Filling, days: (Day, Day)) -> Option<Read> {
        let facts = self.facts;
        let span = |column: ColumnId| match &self.axis {
            // The partition says it all, unless a time of day is asked for.
            Some(axis) if axis.calendar.has(column) && axis.is_exact => Some(days).filter(|days| {
                facts.instants(column, *days) != crate::value::instants_of(*days, facts.zone)
            }),
            Some(axis) if axis.calendar.has(column) => Some(days),
            _ => facts
                .days(facts.dataset.calendar(column))
                .span()
                .filter(|span| *span != (FIRST_DAY, LAST_DAY)),
        };
        let (fixed, range) = filling.sort_condition(self.index, facts, span)?;
        Some(Read {
            target: Target::Query {
                partition: filling.key(&self.index.partition)?,
                fixed,
                range,
            },
            days,
        })
    }
}

fn each_with<T>(
    fillings: &[Filling],
    options: &[T],
    add: impl Fn(&mut Filling, &T),
) -> Vec<Filling> {
    let pairs = fillings
        .iter()
        .flat_map(|filling| options.iter().map(move |option| (filling.clone(), option)));
    pairs
        .map(|(mut filling, option)| {
            add(&mut filling, option);
            filling
        })
        .collect()
}

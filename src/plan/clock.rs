//! The date or time in a partition key, and the partitions that some days can fall in.

use indexmap::IndexMap;
use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::keys::Walls;
use crate::catalog::{ColumnId, Index, Piece, Spelling};
use crate::query::Facts;
use crate::value::{DayRange, Days, Type};

/// What all the date and time blanks of one partition key are read off: one field, in one zone.
pub struct Clock<'a> {
    pub column: ColumnId,
    /// `None` where the config names no zone, so that the key could be in any.
    zone: Option<&'a TimeZone>,
    patterns: Vec<&'a str>,
    /// That of the first blank: see [`Spelling::precision`].
    precision: Option<usize>,
}

/// The partitions of an index cannot be listed from dates and values.
pub struct Unlistable;

/// The stretch of time that one value of the partition key holds.
pub struct Period {
    /// A time within it, by the key's clock.
    pub wall: DateTime,
    /// Those of the wanted days, in the shop's zone, that it can hold rows of.
    pub days: Days,
}

impl<'a> Clock<'a> {
    /// `None` if the partition key holds no date or time.
    pub fn of(index: &'a Index) -> Result<Option<Self>, Unlistable> {
        let mut found: Option<Self> = None;
        for piece in index.partition_pieces() {
            match piece {
                Piece::Moment {
                    column,
                    spelling: spelling @ Spelling::Pattern { pattern, zone },
                } => {
                    let clock = found.get_or_insert(Self {
                        column: *column,
                        zone: zone.as_ref(),
                        patterns: Vec::new(),
                        precision: spelling.precision(),
                    });
                    let is_same_clock = clock.column == *column && clock.zone == zone.as_ref();
                    if !is_same_clock || shows_any(pattern, &["%M", "%S", "%T", "%R", "%s"]) {
                        return Err(Unlistable);
                    }
                    clock.patterns.push(pattern);
                }
                Piece::Moment { .. } | Piece::Unknown => return Err(Unlistable),
                Piece::Literal(_) | Piece::Field { .. } | Piece::Shard { .. } => {}
            }
        }
        Ok(found)
    }

    fn is_hourly(&self) -> bool {
        self.patterns
            .iter()
            .any(|pattern| shows_any(pattern, &["%H", "%I", "%k", "%p"]))
    }

    /// Whether each partition is exactly one of the shop's days.
    pub fn is_shop_day(&self, facts: &Facts) -> bool {
        let is_date = facts.dataset.columns[self.column].ty == Type::Date;
        self.precision == Some(Spelling::DAY) && (is_date || self.zone == Some(facts.zone))
    }

    pub fn days_a_partition(&self) -> f64 {
        match self.precision {
            _ if self.is_hourly() => 1.0 / 24.0,
            Some(Spelling::YEAR) => 365.0,
            Some(Spelling::MONTH) => 30.0,
            _ => 1.0,
        }
    }

    /// Steps through each day on the key's clock, and notes every key that it spells on the way.
    pub fn periods(&self, days: &Days, facts: &Facts) -> Vec<Period> {
        let step = SignedDuration::from_hours(if self.is_hourly() { 1 } else { 24 });
        let mut by_spelling: IndexMap<Vec<String>, (DateTime, Vec<DayRange>)> = IndexMap::new();
        for day in days.iter().map(DayRange::only) {
            let Walls { earliest, latest } = Walls::of(facts, self.column, self.zone, day);
            let steps = std::iter::successors(Some(earliest), |wall| wall.checked_add(step).ok());
            for wall in steps.take_while(|wall| *wall < latest).chain([latest]) {
                let spelt = self
                    .patterns
                    .iter()
                    .map(|pattern| Spelling::render_wall(pattern, wall))
                    .collect();
                let (_, days) = by_spelling.entry(spelt).or_insert((wall, Vec::new()));
                days.push(day);
            }
        }
        by_spelling
            .into_values()
            .map(|(wall, days)| Period {
                wall,
                days: days.into_iter().collect(),
            })
            .collect()
    }
}

fn shows_any(pattern: &str, units: &[&str]) -> bool {
    let padded = pattern.replace("%-", "%");
    units.iter().any(|unit| padded.contains(unit))
}

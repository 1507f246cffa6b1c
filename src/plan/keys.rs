//! Fills key templates in: whole keys for partitions, and bounds for sort keys.

use std::fmt;

use jiff::civil::{DateTime, Time};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use crate::catalog::{ColumnId, Index, Piece, Spelling, Template};
use crate::query::Facts;
use crate::value::{DayRange, Instants, LAST_DAY, Number, Type, Value, date_of};

/// Sorts after any text that can follow in a key.
const LAST_CHARACTER: char = char::MAX;
const MAX_PARTITION_BYTES: usize = 2048;
const MAX_SORT_BYTES: usize = 1024;
/// DynamoDB's 38 digits, a sign and a point.
const MAX_NUMBER_BYTES: usize = 40;

/// A key attribute and a value for it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KeyValue {
    pub attribute: String,
    pub text: String,
    pub is_number: bool,
}

/// What one Query asks for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KeyCondition {
    pub partition: Vec<KeyValue>,
    /// The leading sort attributes whose whole value is known.
    pub fixed: Vec<KeyValue>,
    /// What is known of the sort attribute after those.
    pub range: Option<SortRange>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SortRange {
    Prefix(KeyValue),
    Between { low: KeyValue, high: KeyValue },
}

/// One choice for each of a key's blanks.
#[derive(Clone, Default)]
pub struct Blanks {
    values: Vec<(ColumnId, Value)>,
    /// In the order of the shard blanks.
    shards: Vec<u32>,
    /// What the partition key's clock shows.
    pub wall: DateTime,
    /// Where the sort key holds epochs of several units, the `digits` of the one to range over.
    epoch_digits: i64,
}

/// The days to which a read bounds the date or time in its sort key.
#[derive(Clone, Copy)]
pub struct TimeBound {
    pub column: ColumnId,
    pub days: DayRange,
}

/// The lowest and highest that a sort key can read, from some blank on.
struct Ends {
    low: String,
    high: String,
}

/// The earliest and latest that a key's clock can show for the rows of some days.
pub struct Walls {
    pub earliest: DateTime,
    pub latest: DateTime,
}

impl Blanks {
    pub fn with_value(mut self, column: ColumnId, value: Value) -> Self {
        self.values.push((column, value));
        self
    }

    pub fn with_epoch_unit(mut self, digits: i64) -> Self {
        self.epoch_digits = digits;
        self
    }

    pub fn with_shard(mut self, shard: u32) -> Self {
        self.shards.push(shard);
        self
    }

    /// The whole value of each template; `None` if no item can have such a key.
    pub fn key<'t>(
        &self,
        templates: impl IntoIterator<Item = &'t Template>,
    ) -> Option<Vec<KeyValue>> {
        let mut shards = self.shards.iter();
        let mut key = Vec::new();
        for template in templates {
            let mut text = String::new();
            for piece in &template.pieces {
                text += &match piece {
                    Piece::Moment {
                        spelling: Spelling::Pattern { pattern, .. },
                        ..
                    } => Spelling::render_wall(pattern, self.wall),
                    Piece::Shard { width, .. } => format!("{:0width$}", shards.next()?),
                    _ => self.known_text(piece)?,
                };
            }
            key.push(KeyValue::new(template, text).if_possible(MAX_PARTITION_BYTES)?);
        }
        Some(key)
    }

    /// The partition, and as much of the sort key as is known; `None` if no item can match.
    pub(super) fn key_condition(
        &self,
        index: &Index,
        facts: &Facts,
        bound: Option<TimeBound>,
    ) -> Option<KeyCondition> {
        let partition = self.key(&index.partition)?;
        let mut fixed = Vec::new();
        for template in &index.sort {
            let known: Vec<String> = template
                .pieces
                .iter()
                .map_while(|piece| self.known_text(piece))
                .collect();
            let start = known.concat();
            let Some(unknown) = template.pieces.get(known.len()) else {
                fixed.push(KeyValue::new(template, start).if_possible(MAX_SORT_BYTES)?);
                continue;
            };
            let range = match bound
                .and_then(|bound| ends(template, unknown, bound, self.epoch_digits, facts))
            {
                Some(Ends { low, high }) => Some(SortRange::Between {
                    low: KeyValue::new(template, format!("{start}{low}")),
                    high: KeyValue::new(template, format!("{start}{high}")),
                }),
                None if start.is_empty() || template.is_number => None,
                None => Some(SortRange::Prefix(KeyValue::new(template, start))),
            };
            return Some(KeyCondition {
                partition,
                fixed,
                range,
            });
        }
        Some(KeyCondition {
            partition,
            fixed,
            range: None,
        })
    }

    /// The text of a literal, or of a field that has a value here.
    fn known_text(&self, piece: &Piece) -> Option<String> {
        match piece {
            Piece::Literal(text) => Some(text.clone()),
            Piece::Field {
                column,
                width,
                case,
            } => {
                let (_, value) = self.values.iter().find(|(known, _)| known == column)?;
                let text = value.text(&TimeZone::UTC)?;
                let text = case.map_or(text.clone(), |case| case.apply(&text));
                Some(format!("{:0>width$}", text.as_str()))
            }
            _ => None,
        }
    }
}

impl KeyValue {
    pub fn new(template: &Template, mut text: String) -> Self {
        // `010` and `10` are one number, and must not be read as two partitions.
        if template.is_number
            && let Some(number) = Number::parse(text.as_bytes())
        {
            text = number.to_string();
        }
        Self {
            attribute: template.attribute.clone(),
            text,
            is_number: template.is_number,
        }
    }

    /// DynamoDB refuses a key that no item could have, where a question should simply find nothing.
    fn if_possible(self, max_bytes: usize) -> Option<Self> {
        let is_possible = if self.is_number {
            self.text.len() <= MAX_NUMBER_BYTES && Number::parse(self.text.as_bytes()).is_some()
        } else {
            (1..=max_bytes).contains(&self.text.len())
        };
        is_possible.then_some(self)
    }
}

/// `None` unless `piece` is the bounded date or time, spelt so that it sorts as time does.
fn ends(
    template: &Template,
    piece: &Piece,
    bound: TimeBound,
    epoch_digits: i64,
    facts: &Facts,
) -> Option<Ends> {
    let Piece::Moment { column, spelling } = piece else {
        return None;
    };
    if *column != bound.column
        || spelling.precision().is_none()
        || (template.is_number && template.pieces.len() > 1)
    {
        return None;
    }
    let mut ends = match spelling {
        Spelling::Pattern { pattern, zone } => {
            let Walls { earliest, latest } = Walls::of(facts, *column, zone.as_ref(), bound.days);
            // Seconds may be left out, and `59Z` sorts after `59:59`.
            let pattern = pattern.strip_suffix(":%S").unwrap_or(pattern);
            Ends {
                low: Spelling::render_wall(pattern, earliest),
                high: Spelling::render_wall(pattern, latest),
            }
        }
        Spelling::Epoch { digits } => epoch_ends(template, *digits, bound, facts)?,
        Spelling::AnyEpoch if template.is_number => ends_within_unit(epoch_digits, bound, facts),
        // As text, a count of seconds sorts among those of milliseconds, and the ranges would overlap.
        Spelling::AnyEpoch => return None,
        Spelling::Id(id) => {
            let Instants { start, end } = facts.instants(*column, bound.days);
            let after_end = end.checked_add(SignedDuration::from_secs(1)).unwrap_or(end);
            Ends {
                low: id.start_at(start),
                high: id.start_at(after_end),
            }
        }
    };
    if !template.is_number {
        ends.high.push(LAST_CHARACTER);
    }
    Some(ends)
}

fn epoch_count(instant: Timestamp, digits: i64) -> i64 {
    instant
        .as_microsecond()
        .div_euclid(10i64.pow(6 - digits as u32))
}

/// The ends among the epochs of one unit. They stop short of the next unit's, so that no item is read twice.
fn ends_within_unit(digits: i64, bound: TimeBound, facts: &Facts) -> Ends {
    let Instants { start, end } = facts.instants(bound.column, bound.days);
    let range = Spelling::epoch_range(digits);
    let within = |count: i64| count.clamp(range.start, range.end - 1).to_string();
    Ends {
        low: within(epoch_count(start, digits)),
        high: within(epoch_count(end, digits) + 1),
    }
}

fn epoch_ends(template: &Template, digits: i64, bound: TimeBound, facts: &Facts) -> Option<Ends> {
    let Instants { start, end } = facts.instants(bound.column, bound.days);
    let count = |instant| epoch_count(instant, digits);
    let low = count(start).to_string();
    let high = (count(end) + 1).to_string();
    // As text, digits sort as numbers only among those of one length.
    if template.is_number || (low.len() == high.len() && count(start) >= 0) {
        return Some(Ends { low, high });
    }
    // Seconds since 1970 have ten digits until the year 2286.
    let is_open_ended = bound.days.last == LAST_DAY && low.len() == 10 + digits as usize;
    is_open_ended.then(|| Ends {
        high: "9".repeat(low.len()),
        low,
    })
}

impl Walls {
    /// No `zone` means that the key's clock could be any on Earth.
    pub fn of(facts: &Facts, column: ColumnId, zone: Option<&TimeZone>, days: DayRange) -> Self {
        if facts.dataset.columns[column].ty == Type::Date {
            return Self {
                earliest: date_of(days.first).into(),
                latest: date_of(days.last).to_datetime(Time::MAX),
            };
        }
        let Instants { start, end } = facts.instants(column, days);
        let Some(zone) = zone else {
            return Self {
                earliest: Offset::constant(-12).to_datetime(start),
                latest: Offset::constant(14).to_datetime(end),
            };
        };
        // Where clocks go back, a later instant shows an earlier time, so the offsets near each end count too.
        let offset = |instant: Timestamp, hours_later| {
            zone.to_offset(
                instant
                    .checked_add(SignedDuration::from_hours(hours_later))
                    .unwrap_or(instant),
            )
        };
        Self {
            earliest: offset(start, 0).min(offset(start, 3)).to_datetime(start),
            latest: offset(end, 0).max(offset(end, -3)).to_datetime(end),
        }
    }
}

impl fmt::Display for KeyValue {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.is_number {
            out.write_str(&self.text)
        } else {
            write!(out, "'{}'", self.text.replace(LAST_CHARACTER, "…"))
        }
    }
}

impl fmt::Display for KeyCondition {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let equal = self.partition.iter().chain(&self.fixed);
        let mut parts: Vec<String> = equal
            .map(|value| format!("{} = {value}", value.attribute))
            .collect();
        match &self.range {
            Some(SortRange::Prefix(start)) => {
                parts.push(format!("begins_with({}, {start})", start.attribute))
            }
            Some(SortRange::Between { low, high }) => {
                parts.push(format!("{} between {low} and {high}", low.attribute))
            }
            None => {}
        }
        out.write_str(&parts.join(" and "))
    }
}

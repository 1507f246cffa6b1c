//! Fills key templates in: whole keys for partitions, and bounds for sort keys.

use jiff::civil::{DateTime, Time};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::facts::Facts;
use crate::catalog::{ColumnId, Index, Piece, Spelling, Template};
use crate::value::{Day, LAST_DAY, Number, Type, Value, date_of};

/// Sorts after any text that can follow in a key.
const LAST_CHARACTER: char = char::MAX;
const MAX_PARTITION_BYTES: usize = 2048;
const MAX_SORT_BYTES: usize = 1024;

/// A key attribute and a value for it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KeyValue {
    pub attribute: String,
    pub text: String,
    pub is_number: bool,
}

/// What a Query asks of the sort attribute that it does not fix.
#[derive(Clone, Debug, PartialEq)]
pub enum SortRange {
    Prefix(KeyValue),
    Between(KeyValue, KeyValue),
}

/// One choice for each of a key's blanks.
#[derive(Clone, Default)]
pub struct Filling {
    pub values: Vec<(ColumnId, Value)>,
    /// By the order of the shard blanks.
    pub shards: Vec<u32>,
    pub wall: DateTime,
}

impl Filling {
    fn text(&self, column: ColumnId, width: usize) -> Option<String> {
        let (_, value) = self.values.iter().find(|(known, _)| *known == column)?;
        Some(format!("{:0>width$}", value.text(&TimeZone::UTC)?.as_str()))
    }

    /// The whole key; `None` if no item can have it.
    pub fn key<'t>(
        &self,
        templates: impl IntoIterator<Item = &'t Template>,
    ) -> Option<Vec<KeyValue>> {
        let mut shards = self.shards.iter();
        let mut fill = |piece: &Piece| match piece {
            Piece::Literal(text) => Some(text.clone()),
            Piece::Field { column, width } => self.text(*column, *width),
            Piece::Moment {
                spelling: Spelling::Pattern { pattern, .. },
                ..
            } => Some(Spelling::render_wall(pattern, self.wall)),
            Piece::Shard { width, .. } => Some(format!("{:0width$}", shards.next()?)),
            Piece::Moment { .. } | Piece::Unknown => None,
        };
        let each = templates.into_iter().map(|template| {
            let value = key_value(
                template,
                template
                    .pieces
                    .iter()
                    .map(&mut fill)
                    .collect::<Option<String>>()?,
            );
            can_exist(&value, MAX_PARTITION_BYTES).then_some(value)
        });
        each.collect()
    }

    /// The sort attributes that are fixed and the range of the next; `None` if no item can match.
    /// `span` gives the days to which a date or time column is bounded.
    pub fn sort_condition(
        &self,
        index: &Index,
        facts: &Facts,
        span: impl Fn(ColumnId) -> Option<(Day, Day)>,
    ) -> Option<(Vec<KeyValue>, Option<SortRange>)> {
        let mut fixed = Vec::new();
        for template in &index.sort {
            let mut text = String::new();
            for piece in &template.pieces {
                let known = match piece {
                    Piece::Literal(literal) => Some(literal.clone()),
                    Piece::Field { column, width } => self.text(*column, *width),
                    _ => None,
                };
                if let Some(known) = known {
                    text += &known;
                    continue;
                }
                let ends = match piece {
                    Piece::Moment { column, spelling } => span(*column)
                        .and_then(|days| ends(facts, template, *column, spelling, days)),
                    _ => None,
                };
                let range = match ends {
                    Some((low, high)) => Some(SortRange::Between(
                        key_value(template, format!("{text}{low}")),
                        key_value(template, text + &high),
                    )),
                    None => (!text.is_empty() && !template.is_number)
                        .then(|| SortRange::Prefix(key_value(template, text))),
                };
                return Some((fixed, range));
            }
            fixed.push(
                Some(key_value(template, text)).filter(|value| can_exist(value, MAX_SORT_BYTES))?,
            );
        }
        Some((fixed, None))
    }
}

fn key_value(template: &Template, text: String) -> KeyValue {
    // `010` and `10` are one number, and must not be read as two partitions.
    let number = Number::parse(text.as_bytes()).filter(|_| template.is_number);
    KeyValue {
        attribute: template.attribute.clone(),
        text: number.map_or(text, |n| n.to_string()),
        is_number: template.is_number,
    }
}

fn can_exist(value: &KeyValue, max_bytes: usize) -> bool {
    if value.is_number {
        Number::parse(value.text.as_bytes()).is_some() && value.text.len() <= 40
    } else {
        (1..=max_bytes).contains(&value.text.len())
    }
}

/// The lowest and highest that a sort key can read from this blank on, for rows in `days`.
fn ends(
    facts: &Facts,
    template: &Template,
    column: ColumnId,
    spelling: &Spelling,
    days: (Day, Day),
) -> Option<(String, String)> {
    spelling.precision()?;
    let (low, mut high) = match spelling {
        Spelling::Pattern { pattern, zone } => {
            let (low, high) = walls(facts, column, zone.as_ref(), days);
            // Seconds may be left out, and `59Z` sorts after `59:59`.
            let pattern = pattern.strip_suffix(":%S").unwrap_or(pattern);
            (
                Spelling::render_wall(pattern, low),
                Spelling::render_wall(pattern, high),
            )
        }
        Spelling::Epoch { digits } => {
            let (start, end) = facts.instants(column, days);
            let count = |instant: Timestamp| {
                instant
                    .as_microsecond()
                    .div_euclid(10i64.pow(6 - *digits as u32))
            };
            let (low, high) = (count(start).to_string(), (count(end) + 1).to_string());
            // Digits sort as numbers only among those of one length.
            match () {
                () if template.is_number || (low.len() == high.len() && count(start) >= 0) => {
                    (low, high)
                }
                () if days.1 == LAST_DAY && low.len() == 10 + *digits as usize => {
                    (low.clone(), "9".repeat(low.len()))
                }
                () => return None,
            }
        }
    };
    if !template.is_number {
        high.push(LAST_CHARACTER);
    }
    (!template.is_number || template.pieces.len() == 1).then_some((low, high))
}

/// The earliest and latest that the clock of a key can show for rows in `days`. No `zone` means any on Earth.
pub fn walls(
    facts: &Facts,
    column: ColumnId,
    zone: Option<&TimeZone>,
    days: (Day, Day),
) -> (DateTime, DateTime) {
    if facts.dataset.columns[column].ty == Type::Date {
        return (
            date_of(days.0).into(),
            date_of(days.1).to_datetime(Time::MAX),
        );
    }
    let (start, end) = facts.instants(column, days);
    let (behind, ahead) = match zone {
        None => (Offset::constant(-12), Offset::constant(14)),
        // Where clocks go back, a later instant shows an earlier time.
        Some(zone) => {
            let near = |instant: Timestamp, hours| {
                zone.to_offset(
                    instant
                        .checked_add(SignedDuration::from_hours(hours))
                        .unwrap_or(instant),
                )
            };
            (
                near(start, 0).min(near(start, 3)),
                near(end, 0).max(near(end, -3)),
            )
        }
    };
    (behind.to_datetime(start), ahead.to_datetime(end))
}

//! Whether one index can serve a call, and what it would cost.

use jiff::SignedDuration;
use jiff::tz::TimeZone;

use super::*;
use crate::catalog::{Piece, Spelling};
use crate::expr::Binder;
use crate::value::{Type, day_of};

/// More partitions than a question could read in its time.
pub const MAX_PARTITIONS: usize = 20_000;
/// About a century.
const MAX_DAYS: usize = 40_000;

/// A blank, and the values that it takes.
pub struct Choice {
    pub column: ColumnId,
    pub values: Vec<Value>,
    pub from_config: bool,
}

pub struct Route<'a, 'n> {
    pub facts: &'n Facts<'n>,
    pub index: &'a Index,
    pub choices: Vec<Choice>,
    pub axis: Option<Axis>,
    /// The date or time that the sort key can be ranged by.
    pub sorted_by: Option<(ColumnId, &'a Spelling)>,
    pub fetches_items: bool,
    pub order: Option<Order>,
    pub today: Day,
    pub cost: f64,
}

pub fn pieces(templates: &[crate::catalog::Template]) -> impl Iterator<Item = &Piece> {
    templates.iter().flat_map(|template| &template.pieces)
}

impl<'a, 'n> Route<'a, 'n> {
    /// The route, or what the call lacks for it.
    pub fn new(
        need: &Need<'a, '_>,
        facts: &'n Facts<'n>,
        index: &'a Index,
    ) -> Result<Self, String> {
        let today = day_of(facts.zone.to_datetime(need.now).date());
        let mut route = Self {
            facts,
            index,
            choices: Vec::new(),
            axis: None,
            sorted_by: None,
            fetches_items: false,
            order: None,
            today,
            cost: 0.0,
        };
        route.list_partitions()?;
        route.narrow_by_sort_key();
        route.require_bound()?;
        route.require_every_row(need)?;
        let dates = index
            .templates()
            .flat_map(|template| template.columns())
            .filter(|column| route.needs_day_from(*column));
        let dates = dates
            .filter_map(|column| need.dataset.columns[column].stored())
            .map(|stored| stored.path[0].as_str());
        let attributes: Vec<_> = need.attributes.iter().copied().chain(dates).collect();
        route.fetches_items = index
            .projects
            .as_ref()
            .is_some_and(|held| attributes.iter().any(|a| !held.iter().any(|h| h == a)));
        if route.fetches_items && need.dataset.table_key().is_none() {
            return Err(format!(
                "a `key` in the config, since {} lacks some of these fields",
                index.title()
            ));
        }
        route.order = need.order.and_then(|key| route.order_for(key));
        let partitions = route.partitions();
        if partitions > MAX_PARTITIONS as f64 {
            return Err(format!(
                "a shorter date range, since this one means over {MAX_PARTITIONS} partitions"
            ));
        }
        route.cost = route.estimate(partitions);
        Ok(route)
    }

    fn name(&self, column: ColumnId) -> &str {
        &self.facts.dataset.columns[column].name
    }

    fn needs_day_from(&self, column: ColumnId) -> bool {
        self.axis
            .as_ref()
            .is_some_and(|axis| !axis.is_exact && axis.calendar.has(column))
    }

    fn dates_for(&self, column: ColumnId) -> String {
        let dataset = self.facts.dataset;
        match dataset
            .date_field
            .is_some_and(|own| dataset.calendar(own).has(column))
        {
            true => format!("`date`, or `from` and `to`, on {}", self.name(column)),
            false => format!("dates with date_field {}", self.name(column)),
        }
    }

    fn choice(&self, column: ColumnId) -> Option<Choice> {
        let listed = &self.facts.dataset.columns[column].values;
        match self.facts.pins(column) {
            Some(values) => Some(Choice {
                column,
                values,
                from_config: false,
            }),
            None if listed.is_empty() => None,
            None => Some(Choice {
                column,
                values: self.facts.possible(column, listed),
                from_config: true,
            }),
        }
    }

    fn has_choice(&self, column: ColumnId) -> bool {
        self.choices.iter().any(|choice| choice.column == column)
    }

    fn list_partitions(&mut self) -> Result<(), String> {
        for piece in pieces(&self.index.partition) {
            match piece {
                Piece::Field { column, .. } if !self.has_choice(*column) => {
                    let choice = self
                        .choice(*column)
                        .ok_or_else(|| format!("`{} = …` in where", self.name(*column)))?;
                    self.choices.push(choice);
                }
                Piece::Moment { column, spelling }
                    if self.axis.is_none() && self.step().is_some() =>
                {
                    self.axis = Some(self.listable_days(*column, spelling)?);
                }
                Piece::Moment { .. } | Piece::Unknown if self.step().is_none() => {
                    return Err(format!(
                        "another index, since the partitions of {} cannot be listed",
                        self.index.title()
                    ));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// How often the partition key can change; `None` if its blanks cannot all be read off one clock.
    pub fn step(&self) -> Option<SignedDuration> {
        let (mut clock, mut hours) = (None, 24);
        for piece in pieces(&self.index.partition) {
            match piece {
                Piece::Moment {
                    column,
                    spelling: Spelling::Pattern { pattern, zone },
                } => {
                    let shows = |units: &[&str]| {
                        units
                            .iter()
                            .any(|unit| pattern.replace("%-", "%").contains(unit))
                    };
                    if shows(&["%M", "%S", "%T", "%R", "%s"])
                        || *clock.get_or_insert((column, zone)) != (column, zone)
                    {
                        return None;
                    }
                    hours = if shows(&["%H", "%I", "%k", "%p"]) {
                        1
                    } else {
                        hours
                    };
                }
                Piece::Moment { .. } | Piece::Unknown => return None,
                _ => {}
            }
        }
        Some(SignedDuration::from_hours(hours))
    }

    pub fn partition_clock(&self) -> Option<(ColumnId, Option<&'a TimeZone>, Option<usize>)> {
        pieces(&self.index.partition).find_map(|piece| match piece {
            Piece::Moment {
                column,
                spelling: spelling @ Spelling::Pattern { zone, .. },
            } => Some((*column, zone.as_ref(), spelling.precision())),
            _ => None,
        })
    }

    fn listable_days(&self, column: ColumnId, spelling: &Spelling) -> Result<Axis, String> {
        let dataset = self.facts.dataset;
        let calendar = dataset.calendar(column);
        let asked = self.facts.days(calendar);
        let first = match dataset.first_date {
            _ if asked.has_start() => FIRST_DAY,
            Some(first) if asked.has_end() => day_of(first),
            _ => return Err(self.dates_for(column)),
        };
        // Only the open run ends today: a later period that the filter names is still read.
        let open = asked.runs().last().filter(|_| !asked.has_end());
        let days = asked.and(&Days::between(
            first,
            open.map_or(LAST_DAY, |(start, _)| self.today.max(start - 1)),
        ));
        if days.count() > MAX_DAYS {
            return Err(format!(
                "a shorter date range, since this one has over {MAX_DAYS} days"
            ));
        }
        let same_zone = matches!(spelling, Spelling::Pattern { zone: Some(zone), .. } if zone == self.facts.zone);
        let is_exact = spelling.precision() == Some(3)
            && (same_zone || dataset.columns[column].ty == Type::Date);
        Ok(Axis {
            calendar,
            days,
            is_exact,
            ends_today: open.is_some(),
        })
    }

    /// Walks the sort key from its start for as long as the call gives its blanks.
    fn narrow_by_sort_key(&mut self) {
        let mut found: Vec<Choice> = Vec::new();
        let all = self.index.sort.iter().flat_map(|t| {
            t.pieces
                .iter()
                .enumerate()
                .map(|(at, piece)| (piece, t.pieces.get(at + 1)))
        });
        for (piece, next) in all {
            match piece {
                Piece::Literal(_) => {}
                Piece::Field { column, .. }
                    if self.has_choice(*column) || found.iter().any(|c| c.column == *column) => {}
                Piece::Field { column, .. } => {
                    match self
                        .choice(*column)
                        .filter(|choice| stay_apart(&choice.values, next))
                    {
                        Some(choice) => found.push(choice),
                        None => break,
                    }
                }
                Piece::Moment { column, spelling } => {
                    self.sorted_by = spelling.precision().map(|_| (*column, spelling));
                    break;
                }
                Piece::Shard { .. } | Piece::Unknown => break,
            }
        }
        let calendar = self
            .sorted_by
            .map(|(column, _)| self.facts.dataset.calendar(column));
        let ranged = calendar
            .map(|calendar| (calendar, self.facts.days(calendar)))
            .filter(|(_, days)| *days != Days::all());
        // A list from the config is worth its risk only to reach a date that bounds the read.
        if let Some(listed) = found
            .iter()
            .position(|choice| choice.from_config)
            .filter(|_| ranged.is_none() || self.axis.is_some())
        {
            found.truncate(listed);
            self.sorted_by = None;
        } else if let Some((calendar, days)) = ranged {
            self.axis.get_or_insert(Axis {
                calendar,
                days,
                is_exact: false,
                ends_today: false,
            });
        }
        self.choices.extend(found);
    }

    /// A whole index is as costly as a scan, and needs the same leave.
    fn require_bound(&self) -> Result<(), String> {
        let dataset = self.facts.dataset;
        let pinned = self.choices.iter().any(|choice| !choice.from_config);
        let dated = self
            .axis
            .as_ref()
            .is_some_and(|axis| axis.days.has_start() || dataset.first_date.is_some());
        let open = |piece: &Piece| match piece {
            Piece::Moment { column, .. } => Some(self.dates_for(*column)),
            Piece::Field { column, .. } => Some(format!("`{} = …` in where", self.name(*column))),
            _ => None,
        };
        match pieces(&self.index.sort)
            .chain(pieces(&self.index.partition))
            .find_map(open)
        {
            Some(want) if !pinned && !dated && self.index.condition.is_none() => Err(want),
            _ => Ok(()),
        }
    }

    /// An index lacks the items that lack any of its key attributes.
    fn require_every_row(&self, need: &Need) -> Result<(), String> {
        if let Some(column) = self
            .index
            .templates()
            .flat_map(|t| t.columns())
            .find(|column| !self.facts.is_present(*column))
        {
            return Err(format!(
                "`{} is not null` in where, since {} lacks the other rows",
                self.name(column),
                self.index.title()
            ));
        }
        let Some(formula) = &self.index.condition else {
            return Ok(());
        };
        let condition =
            Binder::new(need.catalog, need.dataset, need.now).condition(&formula.text)?;
        if self.facts.implies(&condition) {
            Ok(())
        } else {
            Err(format!("`{}` in where", formula.text))
        }
    }

    fn order_for(&self, key: &SortKey) -> Option<Order> {
        let (column, spelling) = self
            .sorted_by
            .filter(|(column, _)| key.expr == Expr::Column(*column) && !key.nulls_first)?;
        let is_date = self.facts.dataset.columns[column].ty == Type::Date;
        let slack = match spelling {
            _ if spelling.precision() < Some(if is_date { 3 } else { 6 }) => return None,
            Spelling::Pattern { .. } if is_date => SignedDuration::ZERO,
            Spelling::Pattern { zone: None, .. } => SignedDuration::from_hours(27),
            Spelling::Pattern {
                zone: Some(zone), ..
            } if *zone != TimeZone::UTC => SignedDuration::from_hours(3),
            // As text, epochs of different lengths are out of order.
            Spelling::Epoch { .. }
                if !self
                    .index
                    .sort
                    .iter()
                    .any(|t| t.is_number && t.columns().eq([column])) =>
            {
                return None;
            }
            // `00.5Z` sorts before `00Z`.
            _ => SignedDuration::from_secs(1),
        };
        Some(Order {
            column,
            descending: key.descending,
            slack,
        })
    }

    pub fn shard_ranges(&self) -> impl Iterator<Item = (u32, u32)> {
        pieces(&self.index.partition).filter_map(|piece| match piece {
            Piece::Shard { first, last, .. } => Some((*first, *last)),
            _ => None,
        })
    }

    /// How many days one partition holds.
    fn days_a_partition(&self) -> Option<f64> {
        let (_, _, precision) = self.partition_clock()?;
        Some(match precision {
            _ if self.step() == Some(SignedDuration::from_hours(1)) => 1.0 / 24.0,
            Some(1) => 365.0,
            Some(2) => 30.0,
            _ => 1.0,
        })
    }

    fn partitions(&self) -> f64 {
        let periods = self
            .axis
            .as_ref()
            .zip(self.days_a_partition())
            .map(|(axis, each)| (axis.days.count() as f64 / each).ceil());
        let shards = self
            .shard_ranges()
            .map(|(first, last)| f64::from(last - first + 1));
        self.choices
            .iter()
            .map(|choice| choice.values.len() as f64)
            .chain(shards)
            .chain(periods)
            .product::<f64>()
    }

    /// Roughly the items read of a million over three years. Only the order of costs matters.
    fn estimate(&self, partitions: f64) -> f64 {
        let dataset = self.facts.dataset;
        let whole_key = self.index.name.is_none()
            && pieces(&self.index.partition)
                .chain(pieces(&self.index.sort))
                .all(|piece| match piece {
                    Piece::Field { column, .. } => self.has_choice(*column),
                    _ => matches!(piece, Piece::Literal(_)),
                });
        let shares = self.choices.iter().map(|choice| {
            let listed = dataset.columns[choice.column].values.len();
            let is_scope = dataset.is_scope(choice.column);
            choice.values.len() as f64
                / if listed > 0 {
                    listed as f64
                } else if is_scope {
                    10.0
                } else {
                    10_000.0
                }
        });
        let days = self.axis.as_ref().map_or(1000.0, |axis| {
            let whole_partitions = self
                .days_a_partition()
                .filter(|_| self.sorted_by.is_none())
                .unwrap_or(0.0);
            (axis.days.count() as f64).max(whole_partitions).min(999.0)
        });
        let items = if whole_key {
            0.0
        } else {
            shares.product::<f64>() * days * 1000.0
        };
        let penalties = [
            (self.fetches_items, 5.0),
            (self.choices.iter().any(|c| c.from_config), 8.0),
            (self.shard_ranges().count() > 0, 2.0),
        ];
        (items + partitions)
            * penalties
                .iter()
                .filter(|(applies, _)| *applies)
                .map(|(_, factor)| factor)
                .product::<f64>()
    }
}

/// Whether no value, with what follows it in the key, is the start of another: reads would then overlap.
fn stay_apart(values: &[Value], next: Option<&Piece>) -> bool {
    match next {
        _ if values.len() <= 1 => true,
        None => true,
        Some(Piece::Literal(literal)) => {
            let mark = literal.chars().next().unwrap_or_default();
            values.iter().all(|value| {
                value
                    .text(&TimeZone::UTC)
                    .is_some_and(|text| !text.contains(mark))
            })
        }
        Some(_) => false,
    }
}

//! What a filter proves about the rows that meet it.
//!
//! Each answer may be too wide, which costs reads. None may be too narrow, which would lose rows.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::hypothesis::Hypothesis;
use crate::catalog::{Calendar, ColumnId, Dataset};
use crate::expr::{Binary, Comparison, Expr, Part, Unary};
use crate::value::{Day, DayRange, Days, FIRST_DAY, Instants, LAST_DAY, Value};

pub struct Facts<'a> {
    pub filter: Expr,
    pub dataset: &'a Dataset,
    pub zone: &'a TimeZone,
}

impl<'a> Facts<'a> {
    pub fn new(filter: Expr, dataset: &'a Dataset, zone: &'a TimeZone) -> Self {
        Self {
            filter: filter.with_nots_inside(),
            dataset,
            zone,
        }
    }

    pub fn and(self, condition: Expr) -> Self {
        Self::new(Expr::all([self.filter, condition]), self.dataset, self.zone)
    }

    pub fn suppose(&self) -> Hypothesis<'a> {
        Hypothesis::new(self.dataset, self.zone)
    }

    /// The only values that `column` can have, if the filter names them.
    pub fn named_values(&self, column: ColumnId) -> Option<Vec<Value>> {
        Some(self.possible(column, &named_values(&self.filter, column)?))
    }

    /// Those of `values` that the filter does not rule out, sorted.
    pub fn possible(&self, column: ColumnId, values: &[Value]) -> Vec<Value> {
        let mut row = self.suppose();
        let mut kept = values.to_vec();
        kept.retain(|value| row.set(column, value.clone()).may_meet(&self.filter));
        kept.sort();
        kept.dedup();
        kept
    }

    /// Whether every matching row has a value for `column`.
    pub fn is_present(&self, column: ColumnId) -> bool {
        let described = &self.dataset.columns[column];
        described.required
            || !self
                .suppose()
                .set(column, Value::Null)
                .may_meet(&self.filter)
            || (described.ty.has_day() && self.days(self.dataset.calendar(column)) != Days::all())
    }

    /// Whether every matching row meets `condition`.
    pub fn implies(&self, condition: Expr) -> bool {
        let is_implied = |part: &Expr| {
            self.filter.conjuncts().contains(part) || self.holds_for_named_values(part)
        };
        condition
            .with_nots_inside()
            .conjuncts()
            .iter()
            .all(is_implied)
    }

    fn holds_for_named_values(&self, condition: &Expr) -> bool {
        let Some(column) = condition.columns().next() else {
            return false;
        };
        let Some(values) = self.named_values(column) else {
            return false;
        };
        let mut row = self.suppose();
        values
            .into_iter()
            .all(|value| row.set(column, value).value(condition) == Some(Value::Bool(true)))
    }

    /// The days that a matching row's date can fall on.
    pub fn days(&self, calendar: Calendar) -> Days {
        DaySearch {
            facts: self,
            calendar,
        }
        .meeting(&self.filter)
    }

    /// The instants of `days` that the filter's bounds on a time column leave.
    pub fn instants(&self, column: ColumnId, days: DayRange) -> Instants {
        let Instants { mut start, mut end } = days.instants(self.zone);
        for part in self.filter.conjuncts() {
            if let Expr::Compare(comparison, sides) = part
                && let [Expr::Column(subject), Expr::Const(Value::Time(bound))] = **sides
                && subject == column
            {
                if matches!(comparison, Comparison::Gt | Comparison::Ge | Comparison::Eq) {
                    start = bound.clamp(start, end);
                }
                if matches!(comparison, Comparison::Lt | Comparison::Le | Comparison::Eq) {
                    end = bound.clamp(start, end);
                }
            }
        }
        Instants { start, end }
    }
}

fn named_values(condition: &Expr, column: ColumnId) -> Option<Vec<Value>> {
    match (condition, condition.children()) {
        (Expr::And(all), _) => all
            .iter()
            .filter_map(|one| named_values(one, column))
            .min_by_key(Vec::len),
        (Expr::Or(all), _) => {
            let lists: Option<Vec<_>> = all.iter().map(|one| named_values(one, column)).collect();
            Some(lists?.concat())
        }
        (Expr::Compare(Comparison::Eq, _), [Expr::Column(subject), Expr::Const(value)])
            if *subject == column =>
        {
            Some(vec![value.clone()])
        }
        (Expr::In(_, values), [Expr::Column(subject)]) if *subject == column => {
            Some(values.clone())
        }
        _ => None,
    }
}

/// Finds the days of one calendar on which a condition can hold.
struct DaySearch<'f> {
    facts: &'f Facts<'f>,
    calendar: Calendar,
}

impl DaySearch<'_> {
    fn meeting(&self, condition: &Expr) -> Days {
        match (condition, condition.children()) {
            (Expr::And(all), _) => all
                .iter()
                .fold(Days::all(), |days, one| days.and(&self.meeting(one))),
            (Expr::Or(all), _) => all
                .iter()
                .flat_map(|one| self.meeting(one).ranges().to_vec())
                .collect(),
            (Expr::Compare(comparison, _), [subject, Expr::Const(bound)])
                if self.rises(subject) =>
            {
                self.comparing(subject, *comparison, bound).into()
            }
            (
                Expr::Compare(comparison, _),
                [Expr::Binary(Binary::Subtract, sides), Expr::Const(age)],
            ) => self
                .of_age(sides, *comparison, age)
                .unwrap_or(DayRange::ALL)
                .into(),
            (Expr::In(subject, values), _) if self.rises(subject) => values
                .iter()
                .map(|value| self.comparing(subject, Comparison::Eq, value))
                .collect(),
            _ => Days::all(),
        }
    }

    /// Reads `current_date - day <= 7` as `day >= current_date - 7`.
    fn of_age(
        &self,
        [start, subject]: &[Expr; 2],
        comparison: Comparison,
        age: &Value,
    ) -> Option<DayRange> {
        let is_fixed_length = match age {
            Value::Number(_) => true,
            Value::Interval(age) => age.months == 0,
            _ => false,
        };
        if !is_fixed_length || !matches!(start, Expr::Const(_)) || !self.rises(subject) {
            return None;
        }
        let bound = self.facts.suppose().value(
            &start
                .clone()
                .binary(Binary::Subtract, Expr::Const(age.clone())),
        )?;
        let days = self.comparing(subject, comparison.mirrored(), &bound);
        match bound {
            Value::Date(_) => Some(days),
            // An age counts 24 hours to the day and the bound a calendar day, so a time's range is a day wider.
            Value::Time(_) | Value::Wall(_) => Some(DayRange::new(days.first - 1, days.last + 1)),
            _ => None,
        }
    }

    /// `subject` never falls as time passes, so the days on which it can meet a bound are one range.
    fn comparing(&self, subject: &Expr, comparison: Comparison, bound: &Value) -> DayRange {
        let (lower, upper) = match comparison {
            Comparison::Ne => return DayRange::ALL,
            Comparison::Eq => (Some(Comparison::Ge), Some(Comparison::Le)),
            Comparison::Gt | Comparison::Ge => (Some(comparison), None),
            Comparison::Lt | Comparison::Le => (None, Some(comparison)),
        };
        let mut row = self.facts.suppose();
        let mut meets = |test: Comparison, instant: Timestamp| {
            let value = row.set_moment(self.calendar, instant).value(subject)?;
            Some(test.holds(value.cmp(bound)))
        };
        let instants = |day| DayRange::only(day).instants(self.facts.zone);
        let first = lower.and_then(|test| first_day_where(|day| meets(test, instants(day).end)));
        let after_last =
            upper.and_then(|test| first_day_where(|day| Some(!meets(test, instants(day).start)?)));
        DayRange::new(
            first.unwrap_or(FIRST_DAY),
            after_last.map_or(LAST_DAY, |day| day - 1),
        )
    }

    /// Whether `expr` depends on the calendar alone, and is never less at a later day's start or end.
    fn rises(&self, expr: &Expr) -> bool {
        match (expr, expr.children()) {
            (Expr::Column(column), _) => self.calendar.has(*column),
            (Expr::Unary(function, inner), _) => keeps_order(function) && self.rises(inner),
            (Expr::Binary(Binary::Add | Binary::Subtract, _), [inner, Expr::Const(step)]) => {
                let is_fixed_length = match step {
                    Value::Number(_) | Value::Date(_) => true,
                    // With months added, the 30th and the 31st can land on one day, out of order.
                    Value::Interval(interval) => interval.months == 0,
                    _ => false,
                };
                is_fixed_length && self.rises(inner)
            }
            _ => false,
        }
    }
}

fn keeps_order(function: &Unary) -> bool {
    match function {
        Unary::Cast(ty) => ty.has_day(),
        Unary::Truncate(_) | Unary::AtZone(_) => true,
        Unary::Extract(part) => matches!(part, Part::Year | Part::IsoYear),
        Unary::ToChar(format) => format.sorts_as_time(),
        _ => false,
    }
}

/// Bisects for the day from which `test` holds. It gives `None` as soon as `test` does.
fn first_day_where(mut test: impl FnMut(Day) -> Option<bool>) -> Option<Day> {
    let mut low = FIRST_DAY;
    let mut high = LAST_DAY + 1;
    while low < high {
        let middle = low + (high - low) / 2;
        if test(middle)? {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    Some(low)
}

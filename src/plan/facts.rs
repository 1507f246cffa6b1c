//! What a filter proves about the rows that meet it. Each answer may be too wide, never too narrow.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::catalog::{Calendar, ColumnId, Dataset};
use crate::expr::{Binary, Comparison, Expr, Part, Place, Row, Unary};
use crate::value::{Day, Days, FIRST_DAY, LAST_DAY, Type, Value, date_of, instants_of};

pub struct Facts<'a> {
    pub filter: &'a Expr,
    pub dataset: &'a Dataset,
    pub zone: &'a TimeZone,
}

/// A row of which only some columns are known.
pub struct Supposed<'a> {
    zone: &'a TimeZone,
    places: Vec<Place>,
    values: Vec<Value>,
}

impl<'a> Supposed<'a> {
    pub fn new(dataset: &Dataset, zone: &'a TimeZone) -> Self {
        Self {
            zone,
            places: vec![Place::Absent; dataset.columns.len()],
            values: Vec::new(),
        }
    }

    pub fn set(&mut self, column: ColumnId, value: Value) -> &Self {
        if let Place::Item(at) = self.places[column] {
            self.values[at] = value;
        } else {
            self.places[column] = Place::Item(self.values.len());
            self.values.push(value);
        }
        self
    }

    pub fn set_moment(&mut self, calendar: Calendar, instant: Timestamp) -> &Self {
        if let Some(column) = calendar.date {
            self.set(column, Value::Date(self.zone.to_datetime(instant).date()));
        }
        if let Some(column) = calendar.time {
            self.set(column, Value::Time(instant));
        }
        self
    }

    /// The value of `expr`, if the known columns settle it.
    pub fn value(&self, expr: &Expr) -> Option<Value> {
        let known = !expr.looks_at_lines()
            && expr
                .columns()
                .all(|column| self.places[column] != Place::Absent);
        known.then(|| {
            expr.owned(&Row::new(self.zone, &self.places, &self.values))
                .ok()
        })?
    }

    pub fn may_meet(&self, condition: &Expr) -> bool {
        match condition {
            Expr::And(all) => all.iter().all(|one| self.may_meet(one)),
            Expr::Or(all) => all.iter().any(|one| self.may_meet(one)),
            _ => self
                .value(condition)
                .is_none_or(|value| value == Value::Bool(true)),
        }
    }
}

impl Facts<'_> {
    pub fn suppose(&self) -> Supposed<'_> {
        Supposed::new(self.dataset, self.zone)
    }

    /// The only values that `column` can have, if the filter names them.
    pub fn pins(&self, column: ColumnId) -> Option<Vec<Value>> {
        pins(self.filter, column).map(|values| self.possible(column, &values))
    }

    /// Those of `values` that the filter does not rule out.
    pub fn possible(&self, column: ColumnId, values: &[Value]) -> Vec<Value> {
        let mut row = self.suppose();
        let mut kept: Vec<_> = values
            .iter()
            .filter(|v| row.set(column, (*v).clone()).may_meet(self.filter))
            .cloned()
            .collect();
        kept.sort();
        kept.dedup();
        kept
    }

    pub fn is_present(&self, column: ColumnId) -> bool {
        let described = &self.dataset.columns[column];
        described.required
            || !self
                .suppose()
                .set(column, Value::Null)
                .may_meet(self.filter)
            || (described.ty.has_day() && self.days(self.dataset.calendar(column)) != Days::all())
    }

    pub fn implies(&self, condition: &Expr) -> bool {
        condition.conjuncts().iter().all(|part| {
            let holds_for = |column, value| {
                self.suppose().set(column, value).value(part) == Some(Value::Bool(true))
            };
            let by_pins = |column| {
                self.pins(column)
                    .is_some_and(|all| all.into_iter().all(|value| holds_for(column, value)))
            };
            self.filter.conjuncts().contains(part) || part.columns().next().is_some_and(by_pins)
        })
    }

    /// The days that a matching row's date can fall on.
    pub fn days(&self, calendar: Calendar) -> Days {
        self.days_meeting(self.filter, calendar)
    }

    fn days_meeting(&self, condition: &Expr, calendar: Calendar) -> Days {
        match (condition, condition.children()) {
            (Expr::And(all), _) => all.iter().fold(Days::all(), |days, one| {
                days.and(&self.days_meeting(one, calendar))
            }),
            (Expr::Or(all), _) => all.iter().fold(Days::default(), |days, one| {
                days.or(&self.days_meeting(one, calendar))
            }),
            (Expr::Compare(comparison, _), [subject, Expr::Const(bound)])
                if rises(subject, calendar) =>
            {
                self.days_comparing(subject, *comparison, bound, calendar)
            }
            // `current_date - day <= 7` is `day >= current_date - 7`.
            (
                Expr::Compare(comparison, _),
                [Expr::Binary(Binary::Subtract, two), Expr::Const(age)],
            ) => {
                let [start @ Expr::Const(_), subject] = &**two else {
                    return Days::all();
                };
                let is_fixed = matches!(age, Value::Number(_))
                    || matches!(age, Value::Interval(age) if age.months == 0);
                let bound = self.suppose().value(
                    &start
                        .clone()
                        .binary(Binary::Subtract, Expr::Const(age.clone())),
                );
                match bound.filter(|bound| {
                    is_fixed && rises(subject, calendar) && bound.wall(self.zone).is_some()
                }) {
                    // An age counts 24 hours to the day and the bound a calendar day, so a time's range is a day wider.
                    Some(bound @ Value::Date(_)) => {
                        self.days_comparing(subject, comparison.mirrored(), &bound, calendar)
                    }
                    Some(bound) => self
                        .days_comparing(subject, comparison.mirrored(), &bound, calendar)
                        .runs()
                        .iter()
                        .map(|(a, b)| (a - 1, b + 1))
                        .collect(),
                    None => Days::all(),
                }
            }
            (Expr::In(subject, values), _) if rises(subject, calendar) => {
                let each = values
                    .iter()
                    .map(|value| self.days_comparing(subject, Comparison::Eq, value, calendar));
                each.fold(Days::default(), |days, more| days.or(&more))
            }
            _ => Days::all(),
        }
    }

    /// `subject` never falls as time passes, so the days on which it can meet a bound are found by bisection.
    fn days_comparing(
        &self,
        subject: &Expr,
        comparison: Comparison,
        bound: &Value,
        calendar: Calendar,
    ) -> Days {
        let (lower, upper) = match comparison {
            Comparison::Ne => return Days::all(),
            Comparison::Eq => (Some(Comparison::Ge), Some(Comparison::Le)),
            Comparison::Gt | Comparison::Ge => (Some(comparison), None),
            Comparison::Lt | Comparison::Le => (None, Some(comparison)),
        };
        let mut row = self.suppose();
        // `None` where the subject cannot be worked out, as at the calendar's ends.
        let mut first_day_where = |at_end: bool, test: Comparison, wanted: bool| {
            let (mut low, mut high): (Day, Day) = (FIRST_DAY, LAST_DAY + 1);
            while low < high {
                let middle = low + (high - low) / 2;
                let (start, end) = instants_of((middle, middle), self.zone);
                let value = row
                    .set_moment(calendar, if at_end { end } else { start })
                    .value(subject)?;
                if test.holds(value.cmp(bound)) == wanted {
                    high = middle
                } else {
                    low = middle + 1
                }
            }
            Some(low)
        };
        let first = lower
            .and_then(|test| first_day_where(true, test, true))
            .unwrap_or(FIRST_DAY);
        let after_last = upper
            .and_then(|test| first_day_where(false, test, false))
            .unwrap_or(LAST_DAY + 1);
        Days::between(first, after_last - 1)
    }

    /// The instants of `days` that the filter's bounds on a time column leave.
    pub fn instants(&self, column: ColumnId, days: (Day, Day)) -> (Timestamp, Timestamp) {
        let (mut start, mut end) = instants_of(days, self.zone);
        for part in self.filter.conjuncts() {
            if let (
                Expr::Compare(comparison, _),
                [Expr::Column(subject), Expr::Const(Value::Time(bound))],
            ) = (part, part.children())
                && *subject == column
            {
                if matches!(comparison, Comparison::Gt | Comparison::Ge | Comparison::Eq) {
                    start = (*bound).clamp(start, end);
                }
                if matches!(comparison, Comparison::Lt | Comparison::Le | Comparison::Eq) {
                    end = (*bound).clamp(start, end);
                }
            }
        }
        (start, end)
    }
}

/// `column`'s day is from `first` to `last`.
pub fn within_days(dataset: &Dataset, column: ColumnId, (first, last): (Day, Day)) -> Expr {
    let is_date = dataset.columns[column].ty == Type::Date;
    let day = || {
        if is_date {
            Expr::Column(column)
        } else {
            Expr::Column(column).unary(Unary::Cast(Type::Date))
        }
    };
    let bound = |comparison, end| day().compare(comparison, Expr::Const(Value::Date(date_of(end))));
    Expr::all([bound(Comparison::Ge, first), bound(Comparison::Le, last)])
}

fn pins(condition: &Expr, column: ColumnId) -> Option<Vec<Value>> {
    match (condition, condition.children()) {
        (Expr::And(all), _) => all
            .iter()
            .filter_map(|one| pins(one, column))
            .min_by_key(Vec::len),
        (Expr::Or(all), _) => all
            .iter()
            .map(|one| pins(one, column))
            .collect::<Option<Vec<_>>>()
            .map(|lists| lists.concat()),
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

/// Whether `expr` depends on the calendar alone, and is never less at a later day's start or end.
fn rises(expr: &Expr, calendar: Calendar) -> bool {
    match (expr, expr.children()) {
        (Expr::Column(column), _) => calendar.has(*column),
        (Expr::Unary(function, inner), _) => {
            let keeps_order = match function {
                Unary::Cast(ty) => ty.has_day(),
                Unary::Truncate(_) => true,
                Unary::Extract(part) => matches!(part, Part::Year | Part::IsoYear),
                Unary::ToChar(format) => format.sorts_as_time(),
                Unary::AtZone(_) => true,
                _ => false,
            };
            keeps_order && rises(inner, calendar)
        }
        // Adding months is left out: the 30th and the 31st can land on one day, out of order.
        (Expr::Binary(Binary::Add | Binary::Subtract, _), [inner, Expr::Const(step)]) => {
            !matches!(step, Value::Interval(interval) if interval.months != 0)
                && matches!(step, Value::Number(_) | Value::Interval(_) | Value::Date(_))
                && rises(inner, calendar)
        }
        _ => false,
    }
}

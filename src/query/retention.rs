//! Days whose rows have expired. A table with a TTL has none of them, which says nothing of what happened then.

use super::{Dates, Facts};
use crate::catalog::Calendar;
use crate::value::{Day, DayRange, Days, FIRST_DAY, LAST_DAY, day_of};

/// A query that asks for some days that are no longer kept whole.
pub struct Expiry {
    pub calendar: Calendar,
    pub asked: Days,
    /// From the first day none of whose rows has expired yet.
    pub kept: Dates,
}

impl Expiry {
    pub fn of(facts: &Facts, today: Day) -> Option<Self> {
        let dataset = facts.dataset;
        let first_kept = today - Day::from(dataset.retention_days?) + 1;
        let column = dataset.date_field?;
        // To ask for a row by its id is to ask whether it is there now.
        if dataset
            .identity
            .is_some_and(|id| facts.named_values(id).is_some())
        {
            return None;
        }
        let calendar = dataset.calendar(column);
        let first = dataset.first_date.map_or(FIRST_DAY, day_of);
        let last = if dataset.may_lie_ahead(calendar) {
            LAST_DAY
        } else {
            today
        };
        let asked = facts.days(calendar).and(&Days::between(first, last));
        let kept = Dates {
            column,
            days: DayRange::new(first_kept, LAST_DAY),
        };
        (asked.hull()?.first < first_kept).then_some(Self {
            calendar,
            asked,
            kept,
        })
    }

    pub fn days_kept(&self) -> Days {
        self.asked.and(&self.kept.days.into())
    }
}

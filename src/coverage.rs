//! Whether a result is complete, and if not, why.
//!
//! A result's `complete` and `reason`, a reply's status and notice, an export's refusal and the exit code all come
//! from [`Coverage::shortfall`], and from nowhere else.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use crate::budget::Limit;
use crate::catalog::Calendar;
use crate::value::Days;

/// What a source has proved of the rows that a query needs. It starts with nothing proved, so a source that forgets
/// a step gives a partial result, never a wrong one.
///
/// Two things make the rows whole: each needed day was [read](Self::add_days) to its end, and no matching row
/// [lies outside](Self::prove_reach) the places that were read.
#[derive(Clone, Debug)]
pub struct Coverage {
    /// The date by which the read was cut into days. Without one, the rows are read whole or not at all.
    calendar: Option<Calendar>,
    needed: Days,
    read: Days,
    is_reach_proved: bool,
    /// What kept some day from being read, or the reach from being proved.
    obstacle: Option<Shortfall>,
    /// What is wrong with the result although its rows are whole.
    flaw: Option<Shortfall>,
    /// Stored values that were not of their field's type, by field.
    skipped: BTreeMap<String, u64>,
    /// Some rows are from a copy that is older than the config allows, or than the rows that they were matched with.
    is_stale: bool,
}

/// Why something is less than was asked for.
#[derive(Clone, Debug, PartialEq)]
pub struct Shortfall {
    pub reason: Reason,
    /// What is wrong, in words fit for any caller.
    pub message: Option<String>,
    /// What another service said. It is for the log alone.
    pub detail: Option<String>,
}

/// The stable `reason` of a result or a reply.
#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    Limit(Limit),
    ScanBudget,
    TableFault,
    StaleCopy,
    StaleList,
    FutureRows,
    Expired,
    SkippedValues,
    ClippedPeriod,
    FailedCalls,
    ModelFault,
    AnswerCut,
    ToolChoiceIgnored,
    Refusal,
    /// Nothing says why.
    Incomplete,
    /// The word of a tool that was written by hand.
    OfTool(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Complete,
    Partial,
    Refused,
    Unverified,
}

impl Coverage {
    /// For a read that is not cut into days. Adding [`Days::all`] says that it ended.
    pub fn undated() -> Self {
        Self {
            calendar: None,
            needed: Days::all(),
            read: Days::default(),
            is_reach_proved: false,
            obstacle: None,
            flaw: None,
            skipped: BTreeMap::new(),
            is_stale: false,
        }
    }

    pub fn by_day(calendar: Calendar, needed: Days) -> Self {
        Self {
            calendar: Some(calendar),
            needed,
            ..Self::undated()
        }
    }

    /// Says that every row of these days is in the figures, or could not change them.
    pub fn add_days(&mut self, days: &Days) {
        self.read = self.read.or(&days.and(&self.needed));
    }

    /// Says that the places that were read hold every matching row.
    pub fn prove_reach(&mut self) {
        self.is_reach_proved = true;
    }

    pub fn is_by_day(&self) -> bool {
        self.calendar.is_some()
    }

    /// Takes in what one source proved of the `days` that it was sent for. The reach stands only if each has proved its own.
    pub fn add_part(&mut self, part: Self, days: &Days) {
        let is_first = self.read.is_empty();
        self.is_reach_proved = part.is_reach_proved && (is_first || self.is_reach_proved);
        self.add_days(&part.only_days().map_or(days.clone(), |read| read.and(days)));
        self.add_doubts(&part);
        if let Some(obstacle) = part.obstacle {
            self.blame(obstacle);
        }
    }

    /// Takes on what is doubtful about rows that these figures rest on.
    pub fn add_doubts(&mut self, other: &Self) {
        for (field, count) in &other.skipped {
            self.skip(field, *count);
        }
        self.is_stale |= other.is_stale;
    }

    pub fn mark_stale(&mut self) {
        self.is_stale = true;
    }

    /// Says that `asked` was needed, although the source was sent only for the days among them that are `kept`.
    pub fn widen_need(&mut self, calendar: Calendar, asked: &Days, kept: Days) {
        if self.calendar != Some(calendar) {
            // What was read was not counted in these days, so either all of them are whole or none is known to be.
            self.read = if self.only_days().is_none() {
                kept
            } else {
                Days::default()
            };
            self.calendar = Some(calendar);
        }
        self.needed = asked.clone();
    }

    /// Says why some proof is lacking. The first obstacle is the one reported.
    pub fn blame(&mut self, obstacle: Shortfall) {
        self.obstacle.get_or_insert(obstacle);
    }

    pub fn has_obstacle(&self) -> bool {
        self.obstacle.is_some()
    }

    pub fn add_flaw(&mut self, flaw: Shortfall) {
        self.flaw.get_or_insert(flaw);
    }

    pub fn skip(&mut self, field: &str, count: u64) {
        if count > 0 {
            *self.skipped.entry(field.into()).or_default() += count;
        }
    }

    pub fn skipped(&self) -> &BTreeMap<String, u64> {
        &self.skipped
    }

    /// The days that the figures are exact for, if they are not all that were needed.
    pub fn only_days(&self) -> Option<&Days> {
        (self.read != self.needed).then_some(&self.read)
    }

    /// The days that were read whole, if the read was cut by this calendar.
    pub fn days_read_of(&self, calendar: Calendar) -> Option<&Days> {
        (self.calendar == Some(calendar)).then_some(&self.read)
    }

    /// Why the figures may lack some matching rows.
    pub fn missing_rows(&self) -> Option<Shortfall> {
        let is_whole = self.only_days().is_none() && self.is_reach_proved;
        if is_whole {
            None
        } else {
            Some(self.obstacle.clone().unwrap_or(Reason::Incomplete.into()))
        }
    }

    /// Why the result cannot be exported. Skipped values and an old copy are no bar, since the file itself says so.
    pub fn bar_to_export(&self) -> Option<Shortfall> {
        self.missing_rows().or_else(|| self.flaw.clone())
    }

    /// Why the result is not complete; `None` if it is.
    pub fn shortfall(&self) -> Option<Shortfall> {
        let stale = || {
            Shortfall::new(
                Reason::StaleCopy,
                "Some rows came from a copy that is behind, so later changes to them are missing.",
            )
        };
        self.bar_to_export()
            .or_else(|| self.is_stale.then(stale))
            .or_else(|| (!self.skipped.is_empty()).then(|| Reason::SkippedValues.into()))
    }
}

impl Shortfall {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self {
            reason,
            message: Some(message.into()),
            detail: None,
        }
    }

    /// For Claude, which must know whether another call could do better.
    pub fn explain(&self) -> String {
        let message = self.message.as_deref().unwrap_or_default();
        match self.reason {
            Reason::Limit(Limit::ReadUnits) => {
                "The question's read budget ran out; further calls will read nothing.".into()
            }
            Reason::Limit(_) => {
                "The question's time for reading ran out; further calls will read nothing.".into()
            }
            Reason::TableFault => {
                format!("The table failed, through no fault of your input. {message}")
            }
            _ => message.into(),
        }
    }
}

impl From<Reason> for Shortfall {
    fn from(reason: Reason) -> Self {
        Self {
            reason,
            message: None,
            detail: None,
        }
    }
}

impl Reason {
    pub fn code(&self) -> &str {
        match self {
            Self::Limit(Limit::Time) => "deadline",
            Self::Limit(Limit::Turns) => "max_turns",
            Self::Limit(Limit::Tokens) => "max_tokens",
            Self::Limit(Limit::ReadUnits) => "max_read_units",
            Self::ScanBudget => "max_scanned_bytes",
            Self::TableFault => "table_fault",
            Self::StaleCopy => "stale_copy",
            Self::StaleList => "stale_list",
            Self::SkippedValues => "skipped_values",
            Self::FutureRows => "future_rows",
            Self::Expired => "expired",
            Self::ClippedPeriod => "clipped_period",
            Self::FailedCalls => "failed_calls",
            Self::ModelFault => "model_fault",
            Self::AnswerCut => "answer_cut",
            Self::ToolChoiceIgnored => "tool_choice_ignored",
            Self::Refusal => "refusal",
            Self::Incomplete => "incomplete",
            Self::OfTool(word) => word,
        }
    }
}

impl Serialize for Reason {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.code())
    }
}

impl Status {
    /// The status of a call or a reply that fell short for this reason, or for none.
    pub fn of(reason: Option<&Reason>) -> Self {
        match reason {
            None => Self::Complete,
            Some(Reason::Refusal) => Self::Refused,
            Some(_) => Self::Partial,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn a_week() -> Coverage {
        Coverage::by_day(
            Calendar {
                date: Some(0),
                time: None,
            },
            Days::between(1, 7),
        )
    }

    fn reason(coverage: &Coverage) -> Option<Reason> {
        coverage.shortfall().map(|shortfall| shortfall.reason)
    }

    #[test]
    fn it_takes_every_day_and_the_reach_to_be_complete() {
        let mut coverage = a_week();
        assert_eq!(reason(&coverage), Some(Reason::Incomplete));
        coverage.add_days(&Days::all());
        assert_eq!(reason(&coverage), Some(Reason::Incomplete));
        coverage.prove_reach();
        assert_eq!(reason(&coverage), None);
    }

    #[test]
    fn a_missing_day_is_blamed_on_the_first_obstacle() {
        let mut coverage = a_week();
        coverage.add_days(&Days::between(0, 6));
        coverage.prove_reach();
        coverage.blame(Reason::TableFault.into());
        coverage.blame(Reason::Limit(Limit::Time).into());
        assert_eq!(reason(&coverage), Some(Reason::TableFault));
        assert_eq!(coverage.only_days(), Some(&Days::between(1, 6)));
    }

    #[test]
    fn a_skipped_value_is_not_complete_but_can_be_exported() {
        let mut coverage = a_week();
        coverage.add_days(&Days::all());
        coverage.prove_reach();
        coverage.skip("total", 1);
        assert_eq!(reason(&coverage), Some(Reason::SkippedValues));
        assert_eq!(coverage.bar_to_export(), None);
    }
}

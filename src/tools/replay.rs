//! A call that a caller sends with no model, perhaps with what it takes to give an earlier result's days again.

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::catalog::Dataset;
use crate::execute::Table;
use crate::expr::{Checked, Expr};
use crate::query::{Query, days_condition};
use crate::value::{DayRange, Days, FIRST_DAY, LAST_DAY, day_of};
use crate::wording::Language;

/// A result's days fall into no more runs than this, and a longer list would only make work.
const MOST_RANGES: usize = 2000;
/// The words by which a call's dates move with the clock.
const CLOCK_WORDS: [&str; 5] = ["today", "yesterday", "current_", "now(", "localtime"];

/// Other keys are let be, so that an entry of `evidence` can be sent back as it is.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct DirectCall {
    pub tool: String,
    pub input: Json,
    /// The time that `today` and `now()` stand for. Scope and expiry go by the real time.
    pub now: Option<Timestamp>,
    pub days: Option<OnlyDays>,
    /// An export may be partial in the way that its result was, and then says so in its last line.
    #[serde(default)]
    pub partial: bool,
    pub language: Option<Language>,
    /// An export's header has labels in place of names.
    #[serde(default, skip_serializing)]
    pub labels: bool,
    /// A result has up to thousands of rows, for a chart.
    #[serde(default, skip_serializing)]
    pub whole: bool,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct OnlyDays {
    field: String,
    ranges: Vec<[Option<Date>; 2]>,
}

impl DirectCall {
    pub fn new(tool: &str, input: &Json) -> Self {
        Self {
            tool: tool.into(),
            input: input.clone(),
            ..Self::default()
        }
    }

    /// The call that gives `table` again, whenever it is sent.
    pub(super) fn resolved(&self, query: &Query, table: &Table, language: Language) -> Self {
        let dataset = query.dataset();
        let read = table.report.dates.as_ref();
        let field = read.map(|read| read.field.clone());
        let field = field.or_else(|| Some(dataset.columns[query.date_column()?].name.clone()));
        // A range with no end was read up to today. Its start is left as the call has it, which may be no start at all.
        let until_today = read
            .and_then(|read| read.days.hull())
            .filter(|hull| hull.last == query.access().today());
        let until_today = until_today.map(|hull| Days::between(FIRST_DAY, hull.last));
        let days = table.coverage.only_days().cloned().or(until_today);
        let own_days = field.zip(days).map(|(field, days)| OnlyDays {
            field,
            ranges: days.ranges().iter().map(|range| range.dates()).collect(),
        });
        Self {
            now: Some(self.now.unwrap_or(query.access().now)),
            days: own_days,
            partial: table.coverage.shortfall().is_some(),
            language: Some(language),
            ..Self::new(&self.tool, &self.input)
        }
    }

    pub(super) fn names_the_clock(&self) -> bool {
        let text = self.input.to_string().to_lowercase();
        CLOCK_WORDS.iter().any(|word| text.contains(word))
    }

    pub(super) fn days_condition(&self, dataset: &Dataset) -> Checked<Option<Expr>> {
        let Some(OnlyDays { field, ranges }) = &self.days else {
            return Ok(None);
        };
        let column = dataset.column_of(field)?;
        if !dataset.columns[column].ty.has_day() || ranges.len() > MOST_RANGES {
            return Err(format!(
                "days needs a field that is a date, and {MOST_RANGES} ranges at most."
            ));
        }
        let range = |[first, last]: &[Option<Date>; 2]| {
            DayRange::new(
                first.map_or(FIRST_DAY, day_of),
                last.map_or(LAST_DAY, day_of),
            )
        };
        Ok(days_condition(
            dataset,
            column,
            &ranges.iter().map(range).collect(),
        ))
    }
}

//! A result in words for staff, written once. The page, the terminal and the CSV only present it.
//!
//! It is worked out from the checked query and its coverage, never from the call's text, so it says what was counted
//! whatever Claude meant to count.

mod cautions;
mod columns;
mod conditions;
mod counted;
mod formulas;
mod language;
mod namer;
mod names;
mod title;

use serde::Serialize;
use serde_json::Value as Json;

pub use cautions::{as_of, cause};
pub use language::Language;

use crate::execute::Table;
use crate::failure::Failure;
use crate::query::Query;
use crate::value::Days;
use columns::ColumnWords;
use namer::{Metrics, Namer};

#[derive(Debug, Default, Serialize)]
pub struct Description {
    pub title: String,
    /// The days that the figures cover. There are none for all time.
    pub periods: Vec<[Option<jiff::civil::Date>; 2]>,
    pub date_label: Option<String>,
    pub columns: Vec<ColumnWords>,
    pub counted: Vec<String>,
    pub warnings: Vec<String>,
    pub remarks: Vec<String>,
    pub as_of: Option<String>,
    /// How many rows it has in all.
    pub rows: Option<usize>,
    pub is_too_long_to_export: bool,
    pub is_ranking: bool,
    pub is_relative: bool,
    pub file_name: Option<String>,
    /// What gives the same days and rows again, on any later day.
    pub call: Option<Json>,
}

impl Description {
    /// All that can be said before anything is read. `query` was checked with `most_rows` as its limit, which is one more
    /// than an export may have.
    pub fn of_query(query: &Query, most_rows: usize, language: Language) -> Self {
        let metrics = Metrics::of(query);
        let namer = Namer::of_result(query, &metrics, language);
        let own_limit = own_limit(query, most_rows);
        Self {
            title: title::of(namer, own_limit),
            columns: columns::of(namer),
            counted: counted::of(namer, own_limit),
            is_ranking: namer.ranking().is_some(),
            ..Self::default()
        }
    }

    pub fn of(query: &Query, table: &Table, most_rows: usize, language: Language) -> Self {
        let metrics = Metrics::of(query);
        let namer = Namer::of_result(query, &metrics, language);
        let read = table.report.dates.as_ref();
        let days = table.coverage.only_days().or(read.map(|dates| &dates.days));
        let periods = days
            .into_iter()
            .flat_map(Days::ranges)
            .map(|range| range.dates());
        let date_field = read.map(|dates| dates.field.as_str());
        let own_limit = own_limit(query, most_rows).unwrap_or(usize::MAX);
        let all_rows = table.within_limit_by.or(table.count);
        let rows = all_rows.map(|count| count.min(own_limit));
        Self {
            periods: periods.collect(),
            date_label: date_field.map(|field| namer.label(field)),
            warnings: cautions::warnings(namer, table),
            remarks: cautions::remarks(namer, table),
            as_of: as_of([table], language),
            rows,
            is_too_long_to_export: rows.is_some_and(|rows| rows >= most_rows),
            ..Self::of_query(query, most_rows, language)
        }
    }

    /// For a call that gave no table. A wrong input is Claude's to mend, and no news to staff.
    pub fn of_other(failure: Option<&Failure>, is_partial: bool, language: Language) -> Self {
        Self {
            title: language.pick("Lookup", "検索").into(),
            warnings: Vec::from_iter(cautions::of_other(failure, is_partial, language)),
            ..Self::default()
        }
    }

    /// `mark` tells apart the files of calls that have the same title and days.
    pub fn name_file(&mut self, mark: &str) {
        let title = self.title.to_lowercase();
        let words = title.split(|character: char| !character.is_alphanumeric());
        let words = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
        let first = self.periods.first().and_then(|[first, _]| *first);
        let last = self.periods.last().and_then(|[_, last]| *last);

        let mut parts = vec![words.chars().take(60).collect()];
        parts.extend(
            [first, last]
                .into_iter()
                .flatten()
                .map(|date| date.to_string()),
        );
        parts.dedup();
        parts.extend((!self.warnings.is_empty()).then(|| "partial".into()));
        parts.push(mark.into());
        self.file_name = Some(parts.join("_") + ".csv");
    }
}

fn own_limit(query: &Query, most_rows: usize) -> Option<usize> {
    Some(query.limit()).filter(|limit| *limit < most_rows)
}

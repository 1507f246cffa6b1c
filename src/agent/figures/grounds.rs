//! The numbers that can bear a figure out: those of the results, of the calls' conditions, and of the question.

use std::collections::BTreeSet;

use jiff::civil::Date;
use serde_json::Value as Json;

use super::reading::readings;
use super::written::{normalised, numbers};
use crate::execute::Table;
use crate::tools::{Evidence, Outcome};
use crate::value::{LAST_DAY, Measure, Number, Value, date_of, day_of};

const DATE_BYTES: usize = "2026-12-01".len();
const TIME_BYTES: usize = "2026-12-01T10:00:00+09:00".len();

pub struct Ground {
    pub number: Number,
    pub measure: Option<Measure>,
    /// It is a result's figure, and not digits out of a text.
    pub has_sign: bool,
}

pub struct Grounds {
    pub numbers: Vec<Ground>,
    /// The lengths of the ranges read, the days of the dates seen, and any number in a call. They would bear out most
    /// small counts, so they count only before a word such as "days" or 日.
    pub periods: BTreeSet<Number>,
    /// Likewise, these bear out no amount.
    pub years: BTreeSet<Number>,
    today: Date,
}

impl Grounds {
    pub fn of(question: &str, evidence: &[Evidence], today: Date) -> Self {
        let mut grounds = Self {
            numbers: Vec::new(),
            periods: BTreeSet::new(),
            years: BTreeSet::new(),
            today,
        };
        grounds.add_date(today);
        grounds.add_text(question);
        for call in evidence {
            match &call.outcome {
                Outcome::Table(table) => {
                    grounds.add_table(table);
                    let input = normalised(&call.input.to_string());
                    grounds.periods.extend(
                        numbers(&input).filter_map(|found| Number::parse(found.digits.as_bytes())),
                    );
                }
                Outcome::Json(result) => {
                    grounds.add_json(&call.input);
                    grounds.add_json(result);
                }
                Outcome::Failed(_) => {}
            }
        }
        grounds
    }

    fn add_table(&mut self, table: &Table) {
        for row in &table.rows {
            // A constant that Claude put in its own call is no more than Claude's word.
            for (value, column) in row
                .iter()
                .zip(&table.columns)
                .filter(|(_, column)| !column.is_constant)
            {
                self.add_value(value, column.measure, table);
            }
        }
        for value in &table.given {
            self.add_text(&value.text(&table.zone).unwrap_or_default());
        }
        let tallies = table
            .coverage
            .skipped()
            .values()
            .chain(table.remarks.left_out.values());
        let counts = [table.rows.len(), table.remarks.filled]
            .into_iter()
            .chain(table.count)
            .chain(tallies.map(|count| *count as usize));
        for count in counts {
            self.numbers.push(Ground {
                number: (count as i64).into(),
                measure: Some(Measure::Count),
                has_sign: false,
            });
        }

        let asked = table
            .report
            .dates
            .as_ref()
            .map(|dates| &dates.days)
            .filter(|days| days.has_start());
        for range in asked
            .into_iter()
            .chain(table.coverage.only_days())
            .flat_map(|days| days.ranges())
        {
            let last = if range.last == LAST_DAY {
                day_of(self.today)
            } else {
                range.last
            };
            self.add_date(date_of(range.first));
            self.add_date(date_of(last));
            let days = i64::from(last - range.first + 1);
            self.periods
                .extend([days, days - 1, (days + 3) / 7, (days + 15) / 30].map(Number::from));
        }
    }

    fn add_value(&mut self, value: &Value, measure: Option<Measure>, table: &Table) {
        match value {
            Value::Number(number) => self.numbers.push(Ground {
                number: number.clone(),
                measure,
                has_sign: true,
            }),
            _ => match value.wall(&table.zone) {
                Some(wall) => self.add_date(wall.date()),
                None => self.add_text(&value.text(&table.zone).unwrap_or_default()),
            },
        }
    }

    fn add_date(&mut self, date: Date) {
        // A fiscal year is named for the year before or after.
        self.years
            .extend((-1..=1).map(|step| Number::from(i64::from(date.year()) + step)));
        self.periods.insert(i64::from(date.day()).into());
    }

    fn add_json(&mut self, json: &Json) {
        match json {
            Json::String(text) => self.add_text(text),
            Json::Number(number) => self.add_text(&number.to_string()),
            Json::Array(items) => {
                self.add_plain((items.len() as i64).into());
                items.iter().for_each(|item| self.add_json(item));
            }
            Json::Object(fields) => fields.values().for_each(|value| self.add_json(value)),
            Json::Null | Json::Bool(_) => {}
        }
    }

    fn add_text(&mut self, text: &str) {
        if let Some(number) = Number::parse(text.as_bytes()) {
            return self.add_plain(number);
        }
        let text = normalised(text);
        if !text.contains(|character: char| character.is_ascii_digit()) {
            return;
        }
        let mut end_of_date = 0;
        for found in numbers(&text) {
            let start = found.before.len();
            if let Some(date) = text
                .get(start..start + DATE_BYTES)
                .and_then(|date| Date::strptime("%F", date).ok())
            {
                self.add_date(date);
                end_of_date = start
                    + if text[start + DATE_BYTES..].starts_with('T') {
                        TIME_BYTES
                    } else {
                        DATE_BYTES
                    };
            }
            // The digits of a date, or of an id such as C12 or 000012, bear nothing out.
            if start < end_of_date || found.is_part_of_a_name() {
                continue;
            }
            let as_one = readings(found.digits)
                .into_iter()
                .map(|reading| reading.value);
            let as_a_list = found
                .digits
                .split([',', ' '])
                .filter_map(|piece| Number::parse(piece.as_bytes()));
            as_one
                .chain(as_a_list)
                .for_each(|number| self.add_plain(number));
        }
    }

    fn add_plain(&mut self, number: Number) {
        self.numbers.push(Ground {
            number,
            measure: None,
            has_sign: false,
        });
    }
}

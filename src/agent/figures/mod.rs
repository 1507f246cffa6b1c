//! Finds the numbers in an answer that neither the calls, their results nor the question bear out.

mod find;
mod reading;

use std::collections::BTreeSet;

use jiff::civil::Date;
use serde_json::Value as Json;

use find::{Found, figures, narrow, numbers};
use reading::{Reading, readings};

use crate::tools::Evidence;
use crate::value::{Number, day_of};

const MAX_LISTED: usize = 20;
const PERCENT_SIGNS: &str = "% percent point pt パーセン ポイント";
const PERIODS: &str = "day week month 日 週 か月 ヶ月 カ月 ヵ月";

/// The figures of `answer`, as it spells them, that nothing bears out.
pub fn unverified(answer: &str, question: &str, evidence: &[Evidence], today: Date) -> Vec<String> {
    let (answer, mut listed) = (narrow(answer), Vec::new());
    if !answer.contains(|character: char| character.is_ascii_digit()) {
        return listed;
    }
    let mut sources = Sources::default();
    sources.add_date(today);
    sources.add_text(question);
    evidence.iter().for_each(|call| sources.add_call(call));
    for figure in figures(&answer).filter(|figure| !sources.bear_out(figure)) {
        let spelt = format!(
            "{}{}",
            figure.digits,
            if figure.after.starts_with('%') {
                "%"
            } else {
                ""
            }
        );
        listed.extend((!listed.contains(&spelt)).then_some(spelt));
        if listed.len() == MAX_LISTED {
            break;
        }
    }
    listed
}

/// Whether `answer` gives `number`, sign apart: a small whole number exactly, and any other rounded by 2% at most.
pub fn mentions(answer: &str, number: &Number) -> bool {
    let number = number.abs();
    let is_close = |reading: &Reading| match number.to_integer() {
        Some(..10_000) => Some(reading.value == number),
        _ => Some(
            reading.fits(&number)?
                && reading
                    .value
                    .minus(&number)
                    .ok()?
                    .abs()
                    .times(&50.into())
                    .ok()?
                    <= number,
        ),
    };
    figures(&narrow(answer)).any(|figure| {
        meanings(figure.digits, &figure).any(|reading| is_close(&reading) == Some(true))
    })
}

/// A percentage may stand for a ratio too.
fn meanings(digits: &str, figure: &Found) -> impl Iterator<Item = Reading> {
    let powers: &[i64] = match () {
        () if figure.is_before(PERCENT_SIGNS) => &[0, -2],
        () if figure.is_before("割") => &[-1],
        () => &[0],
    };
    readings(digits).into_iter().flat_map(move |reading| {
        powers
            .iter()
            .filter_map(move |power| reading.shifted(*power))
    })
}

#[derive(Default)]
struct Sources {
    numbers: BTreeSet<Number>,
    /// The lengths of the ranges read, and the days of the dates seen. They would bear out any small count, so they
    /// count only before a word such as "days" or 日.
    calendar: BTreeSet<Number>,
    /// Likewise, these bear out no amount.
    years: BTreeSet<Number>,
}

impl Sources {
    fn add_date(&mut self, date: Date) {
        self.years
            .extend((-1..=1).map(|step| Number::from(i64::from(date.year()) + step)));
        self.calendar.insert(i64::from(date.day()).into());
    }

    fn add_text(&mut self, text: &str) {
        if let Some(number) = Number::parse(text.as_bytes()) {
            self.numbers.insert(number.abs());
            return;
        }
        let (text, mut after_date) = (narrow(text), 0);
        if !text.contains(|character: char| character.is_ascii_digit()) {
            return;
        }
        for found in numbers(&text) {
            let start = found.before.len();
            if let Some(date) = text
                .get(start..start + 10)
                .and_then(|date| Date::strptime("%F", date).ok())
            {
                self.add_date(date);
                after_date = start
                    + if text[start + 10..].starts_with('T') {
                        25
                    } else {
                        10
                    };
            }
            // The digits of an id, such as C12 or 000012, bear nothing out.
            if start >= after_date && !found.is_part_of_a_name() {
                self.numbers.extend(
                    readings(found.digits)
                        .into_iter()
                        .map(|reading| reading.value),
                );
                self.numbers.extend(
                    found
                        .digits
                        .split([',', ' '])
                        .filter_map(|piece| Number::parse(piece.as_bytes())),
                );
            }
        }
    }

    fn add_json(&mut self, json: &Json) {
        match json {
            Json::String(text) => self.add_text(text),
            Json::Number(number) => self.add_text(&number.to_string()),
            Json::Array(items) => items.iter().for_each(|item| self.add_json(item)),
            Json::Object(fields) => fields.values().for_each(|value| self.add_json(value)),
            Json::Null | Json::Bool(_) => {}
        }
    }

    fn add_call(&mut self, call: &Evidence) {
        self.add_json(&call.input);
        let Some(result) = &call.result else { return };
        self.add_json(result);
        self.numbers.extend(
            result["rows"]
                .as_array()
                .map(|rows| Number::from(rows.len() as i64)),
        );
        let day = |end: &str| {
            result["read"][end]
                .as_str()?
                .parse()
                .ok()
                .map(|date| i64::from(day_of(date)))
        };
        if let Some(days) = day("from")
            .zip(day("to"))
            .map(|(first, last)| last - first + 1)
        {
            self.calendar
                .extend([days, days - 1, (days + 3) / 7, (days + 15) / 30].map(Number::from));
        }
    }

    fn bear_out(&self, figure: &Found) -> bool {
        // If any number fits, one of the two nearest does.
        let fits = |reading: Reading| {
            let nearest = [
                self.numbers.range(..&reading.value).next_back(),
                self.numbers.range(&reading.value..).next(),
            ];
            nearest
                .into_iter()
                .flatten()
                .any(|source| reading.fits(source) == Some(true))
                || (figure.is_before(PERIODS) && self.calendar.contains(&reading.value))
                || (!figure.is_amount() && self.years.contains(&reading.value))
        };
        let is_borne = |digits: &str| meanings(digits, figure).any(fits);
        // A space may join thousands or part two numbers; so may a comma, where it leaves no groups of three.
        let parts: &[char] = if readings(figure.digits).is_empty() {
            &[' ', ',', '.']
        } else {
            &[' ']
        };
        is_borne(figure.digits)
            || (figure.digits.contains(parts) && figure.digits.split(parts).all(is_borne))
    }
}

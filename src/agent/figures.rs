//! Finds the numbers in an answer that neither the calls, their results nor the question bear out.

use std::sync::LazyLock;

use jiff::civil::Date;
use regex_lite::Regex;
use serde_json::Value as Json;

use crate::tools::Evidence;
use crate::value::{Number, day_of};

const MAX_LISTED: usize = 20;
const MONTHS: &str = "jan(?:uary|uar|vier)?|feb(?:ruary|ruar|rero)?|mar(?:ch|s|zo)?|apr(?:il)?|may|ma[iy]o?|jun[ei]?o?|jul[yi]?o?|\
    aug(?:ust)?|sep(?:t|tember|tembre|tiembre)?|o[ck]t(?:ober|obre|ubre)?|nov(?:ember|embre|iembre)?|de[cz](?:ember)?|\
    enero|abril|agosto|diciembre|février|avril|juin|juillet|août|décembre|märz";

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the patterns here are constants, and tested")
}

/// Digits with their separators, and Japanese numbers in parts, such as 1億2,000万.
static FIGURE: LazyLock<Regex> = LazyLock::new(|| {
    let digits = r"\d{1,3}(?:[ \u{a0}\u{202f}']\d{3})+(?:[.,]\d+)?\b|\d+(?:[.,]\d+)*";
    pattern(&format!(
        r"(?:(?:{digits})[十百千]?[万億兆])+(?:\d[\d,]*千?)?|(?:{digits})(?:[百千]|(?i: ?(?:thousand|million|billion|bn)\b|[kmb]\b))?"
    ))
});

/// Dates, times, ranks and ids: digits that are no figures.
static NO_FIGURE: LazyLock<Regex> = LazyLock::new(|| {
    let day = r"[0-3]?\d(?:st|nd|rd|th|er|\.)?";
    let days = format!(r"{day}(?: ?(?:-|–|—|to|and|through|bis|al?|au) ?{day})?");
    let year = r"(?:,? (?:de )?(?:19|20)\d\d\b)?";
    let forms = [
        r"\b(?:19|20)\d\d[-/][01]?\d(?:[-/][0-3]?\d)?(?:T[\d:.]+(?:Z|[+-][\d:]+)?)?\b".into(),
        r"\b[0-3]?\d/[0-3]?\d(?:/\d{2,4})?\b|\b[0-3]?\d\.[01]?\d\.(?:19|20)\d\d\b|\b[01]\d-[0-3]\d\b".into(),
        r"\b[0-2]?\d:[0-5]\d(?::[0-5]\d)?|\b(?:[01]?\d ?[-–] ?)?[01]?\d ?[ap]\.?m\b|\b(?:UTC|GMT) ?[+-]\d+".into(),
        format!(r"\b{days} (?:of |de )?(?:{MONTHS})\b\.?{year}|\b(?:{MONTHS})\.? (?:{days}\b{year}|(?:19|20)\d\d\b)"),
        r"(?:19|20)\d\d ?[年년]|\b(?:[01]?\d[〜~-])?[01]?\d ?[月월](?: ?[0-3]?\d ?[日일]?(?:[〜~-][0-3]?\d[日일])?)?".into(),
        r"\b[0-3]?\d日(?: ?[(（]|から|まで|[はのに〜~:])|\b(?:[0-2]?\d[〜~-])?[0-2]?\d時(?:[0-5]?\d分|[^間]|$)".into(),
        r"(?m:^[ \t>*|#-]*\d{1,3}(?:[.)] |[、)|]| \|))|\b\d+(?:st|nd|rd|th)\b|(?:第|#|No\. ?|\bweek |\btop )\d{1,3}\b|\b\d{1,3}(?:位|番目)".into(),
    ];
    pattern(&format!("(?i){}", forms.join("|")))
});

/// One way to read a figure: its value, and the place value of its last digit.
#[derive(Clone)]
struct Reading {
    value: Number,
    unit: Number,
}

/// The figures of `answer`, as it spells them, that nothing bears out.
pub fn unverified(answer: &str, question: &str, evidence: &[Evidence], today: Date) -> Vec<String> {
    let answer = narrow(answer);
    if !answer.contains(|character: char| character.is_ascii_digit()) {
        return Vec::new();
    }
    let mut sources = Sources(Vec::new());
    sources.add_year(today);
    sources.add_text(&narrow(question));
    evidence.iter().for_each(|call| sources.add_call(call));

    let unborne = figures(&answer).filter(|(figure, after)| !sources.bear_out(figure, after));
    let spelt: indexmap::IndexSet<_> =
        unborne.map(|(figure, after)| format!("{figure}{}", if after.starts_with('%') { "%" } else { "" })).collect();
    spelt.into_iter().take(MAX_LISTED).collect()
}

/// Whether `answer` gives `number`, as people round and write one.
pub fn mentions(answer: &str, number: &Number) -> bool {
    let (answer, sources) = (narrow(answer), Sources(vec![number.abs()]));
    figures(&answer).any(|(figure, after)| sources.bear_out(figure, after))
}

/// Each figure of a text, and what follows it.
fn figures(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let harmless: Vec<_> = NO_FIGURE.find_iter(text).map(|found| found.range()).collect();
    let real = FIGURE.find_iter(text).filter(move |figure| {
        let is_harmless = harmless.iter().any(|range| range.start <= figure.start() && figure.end() <= range.end);
        !is_harmless && !is_part_of_a_name(&text[..figure.start()])
    });
    real.map(|figure| (figure.as_str(), &text[figure.end()..]))
}

/// Full-width digits and signs as ASCII.
fn narrow(text: &str) -> String {
    let narrowed = |character: char| match character {
        '！'..='～' => char::from_u32(character as u32 - 0xFEE0).unwrap_or(character),
        _ => character,
    };
    text.chars().map(narrowed).collect()
}

/// As in Q4 or C000123, but not USD100.
fn is_part_of_a_name(before: &str) -> bool {
    before.ends_with(|character: char| character.is_ascii_alphabetic() || character == '_')
        && !["USD", "JPY", "EUR", "GBP"].iter().any(|code| before.ends_with(code))
}

struct Sources(Vec<Number>);

impl Sources {
    fn add_year(&mut self, date: Date) {
        self.0.extend((-1..=1).map(|step| Number::from(i64::from(date.year()) + step)));
    }

    fn add_text(&mut self, text: &str) {
        if let Some(number) = Number::parse(text.as_bytes()) {
            return self.0.push(number.abs());
        }
        if !text.contains(|character: char| character.is_ascii_digit()) {
            return;
        }
        let mut after_date = 0;
        for figure in FIGURE.find_iter(text) {
            // A date's month and day would bear out any small count.
            if let Some(date) =
                text.get(figure.start()..figure.start() + 10).and_then(|date| Date::strptime("%F", date).ok())
            {
                self.add_year(date);
                after_date = figure.start() + if text[figure.start() + 10..].starts_with('T') { 25 } else { 10 };
            }
            if figure.start() >= after_date {
                self.0.extend(readings(figure.as_str()).into_iter().map(|reading| reading.value));
                self.0.extend(figure.as_str().split([',', ' ']).filter_map(|piece| Number::parse(piece.as_bytes())));
            }
        }
    }

    fn add_json(&mut self, json: &Json) {
        match json {
            Json::String(text) => self.add_text(&narrow(text)),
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
        self.0.extend(result["rows"].as_array().map(|rows| Number::from(rows.len() as i64)));
        // "The last 30 days", "three months".
        let day = |end: &str| result["read"][end].as_str()?.parse().ok().map(|date| i64::from(day_of(date)));
        if let Some(days) = day("from").zip(day("to")).map(|(first, last)| last - first + 1) {
            self.0.extend([days, days - 1, (days + 3) / 7, (days + 15) / 30].map(Number::from));
        }
    }

    fn bear_out(&self, figure: &str, after: &str) -> bool {
        let after = after.trim_start().to_lowercase();
        let is_percent = ["%", "percent", "per cent", "point", "pt", "パーセン", "ポイント"]
            .iter()
            .any(|sign| after.starts_with(sign));
        let powers = if is_percent {
            &[0, -2][..]
        } else if after.starts_with('割') {
            &[-1]
        } else {
            &[0]
        };
        let is_borne = |text: &str| {
            let scaled = readings(text)
                .into_iter()
                .flat_map(|reading| powers.iter().filter_map(move |power| reading.shifted(*power)));
            scaled.into_iter().any(|reading| self.0.iter().any(|source| reading.fits(source).unwrap_or(false)))
        };
        // A space may join thousands or part two numbers; so may a comma, where it leaves no groups of three.
        let parts: &[char] = if readings(figure).is_empty() { &[' ', ',', '.'] } else { &[' '] };
        is_borne(figure) || (figure.contains(parts) && figure.split(parts).all(is_borne))
    }
}

impl Reading {
    fn shifted(&self, power: i64) -> Option<Self> {
        Some(Self { value: self.value.shifted(power).ok()?, unit: self.unit.shifted(power).ok()? })
    }

    /// Whether `source` rounds or cuts to this: at its last digit or, within 5%, at its last that is not zero.
    fn fits(&self, source: &Number) -> Option<bool> {
        let gap = source.minus(&self.value).ok()?;
        let is_within = |unit: &Number| Some(gap < *unit && gap.times(&(-2).into()).ok()? <= *unit);
        if is_within(&self.unit)? {
            return Some(true);
        }
        if self.value.is_zero() || gap.abs().times(&20.into()).ok()? > *source {
            return Some(false);
        }
        let mut unit = self.unit.clone();
        while self.value.remainder(&unit.shifted(1).ok()?).ok()??.is_zero() {
            unit = unit.shifted(1).ok()?;
        }
        Some(self.unit >= 1.into() && is_within(&unit)?)
    }
}

/// A figure's values: one if it is plain, and two where `1.234` could be either convention's.
fn readings(figure: &str) -> Vec<Reading> {
    [('.', ','), (',', '.')].into_iter().filter_map(|(point, separator)| read(figure, point, separator)).collect()
}

fn read(figure: &str, point: char, separator: char) -> Option<Reading> {
    let (mut total, mut rest) = (Reading { value: Number::ZERO, unit: 1.into() }, figure);
    while !rest.is_empty() {
        let (digits, after) = rest.split_at(rest.find(char::is_alphabetic).unwrap_or(rest.len()));
        let (word, after) =
            after.split_at(after.find(|character: char| character.is_ascii_digit()).unwrap_or(after.len()));
        let (whole, fraction) = digits.trim_end().split_once(point).unwrap_or((digits.trim_end(), ""));
        let groups: Vec<_> = whole.split([separator, ' ', '\u{a0}', '\u{202f}', '\'']).collect();
        // Indian grouping has twos before the last three.
        if groups.len() > 1 && (groups.last()?.len() != 3 || groups[0].starts_with('0')) {
            return None;
        }
        let number = Number::parse(format!("{}{fraction}", groups.concat()).as_bytes())
            .filter(|_| fraction.bytes().all(|b| b.is_ascii_digit()))?;
        let part = Reading { value: number, unit: 1.into() }.shifted(power_of(word) - fraction.len() as i64)?;
        (total, rest) = (Reading { value: total.value.plus(&part.value).ok()?, unit: part.unit }, after);
    }
    Some(total)
}

fn power_of(word: &str) -> i64 {
    match word.to_lowercase().as_str() {
        "k" | "thousand" => 3,
        "m" | "million" => 6,
        "b" | "bn" | "billion" => 9,
        _ => word
            .chars()
            .filter_map(|sign| {
                [('十', 1), ('百', 2), ('千', 3), ('万', 4), ('億', 8), ('兆', 12)]
                    .into_iter()
                    .find(|(known, _)| *known == sign)
            })
            .map(|(_, power)| power)
            .sum(),
    }
}

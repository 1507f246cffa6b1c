//! The languages that code writes in, and how each joins words and writes dates.

use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime;
use serde::{Deserialize, Serialize};

use crate::value::{DayRange, Days};

const RANGES_SHOWN: usize = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
pub enum Language {
    #[default]
    #[serde(rename = "en")]
    English,
    #[serde(rename = "ja")]
    Japanese,
}

impl Language {
    /// A Japanese name does not make an English question Japanese, nor a Latin id the reverse.
    pub fn of(question: &str) -> Self {
        let has_own_signs = question
            .contains(|character| matches!(character, 'ぁ'..='ヿ' | 'ｦ'..='ﾟ' | '売' | '件'));
        let latin_letters = question.chars().filter(char::is_ascii_alphabetic).count();
        let other_letters = question.chars().filter(|c| c.is_alphabetic()).count() - latin_letters;
        if has_own_signs && other_letters * 2 >= latin_letters {
            Self::Japanese
        } else {
            Self::English
        }
    }

    pub fn pick<T>(self, english: T, japanese: T) -> T {
        match self {
            Self::English => english,
            Self::Japanese => japanese,
        }
    }

    pub fn code(self) -> &'static str {
        self.pick("en", "ja")
    }

    /// One of two patterns, with `{0}`, `{1}`… replaced. What is put in is not looked at again, so it stays as it is.
    pub fn say(self, english: &str, japanese: &str, parts: &[&str]) -> String {
        let mut pieces = self.pick(english, japanese).split('{');
        let mut text = pieces.next().unwrap_or_default().to_string();
        for (number, after) in pieces.filter_map(|piece| piece.split_once('}')) {
            text.extend(
                number
                    .parse()
                    .ok()
                    .and_then(|at: usize| parts.get(at).copied()),
            );
            text += after;
        }
        text
    }

    pub fn all_of(self, items: &[String]) -> String {
        self.joined(items, self.pick(" and ", "・"))
    }

    pub fn one_of(self, items: &[String]) -> String {
        self.joined(items, self.pick(" or ", "または"))
    }

    fn joined(self, items: &[String], last_joint: &str) -> String {
        match items {
            [before @ .., last] if !before.is_empty() => {
                format!("{}{last_joint}{last}", before.join(self.pick(", ", "・")))
            }
            _ => items.concat(),
        }
    }

    pub fn date(self, date: Date) -> String {
        date.strftime(self.pick("%b %-d, %Y", "%Y年%-m月%-d日"))
            .to_string()
    }

    pub fn moment(self, wall: DateTime) -> String {
        format!("{} {}", self.date(wall.date()), wall.strftime("%H:%M"))
    }

    pub fn days(self, days: &Days) -> String {
        let mut shown = Vec::from_iter(
            days.ranges()
                .iter()
                .take(RANGES_SHOWN)
                .map(|range| self.range(*range)),
        );
        shown.extend((days.ranges().len() > RANGES_SHOWN).then(|| "…".into()));
        self.all_of(&shown)
    }

    fn range(self, range: DayRange) -> String {
        match range.dates().map(|end| end.map(|date| self.date(date))) {
            [Some(first), Some(last)] if first == last => first,
            [Some(first), Some(last)] => self.say("{0} – {1}", "{0}〜{1}", &[&first, &last]),
            [Some(first), None] => self.say("{0} and later", "{0}以降", &[&first]),
            [None, Some(last)] => self.say("days up to {0}", "{0}まで", &[&last]),
            [None, None] => self.pick("all days", "全期間").into(),
        }
    }
}

pub fn capitalised(text: &str) -> String {
    let mut characters = text.chars();
    let first = characters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(characters).collect()
}

/// A label as it stands inside a sentence. An abbreviation or a month's name keeps its capitals.
pub fn in_sentence(label: &str) -> String {
    let is_month = strtime::parse("%B", label).is_ok();
    let mut characters = label.chars();
    match (characters.next(), characters.clone().next()) {
        (Some(first), Some(second)) if !second.is_uppercase() && !is_month => {
            first.to_lowercase().chain(characters).collect()
        }
        _ => label.into(),
    }
}

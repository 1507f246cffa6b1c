//! Finds the figures in a text, which are the numbers that are no date, time, rank or id, and reads the words that
//! stand around each.

use std::sync::LazyLock;

use regex_lite::Regex;
use unicode_normalization::UnicodeNormalization;

use super::words::{self, MONTHS, WEEKDAYS, each};

/// How far the words that belong to a number can stand from it.
const NEARBY_CHARACTERS: usize = 24;
const SENTENCE_CHARACTERS: usize = 200;

/// Digits with their separators and any word of scale, and Japanese numbers in parts, such as 1億2,000万.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    let digits = r"\d{1,3}(?:[ '’]\d{3})+(?:[.,]\d+)?\b|\d+(?:[.,]\d+)*";
    let scales: Vec<&str> = words::SCALES.iter().map(|(words, _)| *words).collect();
    let scale = format!(r"[百千]|(?i: ?(?:{})\b)", scales.join("|"));
    pattern(&format!(
        r"(?:(?:{digits})[十百千]?[万億兆])+(?:\d[\d,]*千?)?|(?:{digits})(?:{scale})?"
    ))
});

static NO_FIGURE: LazyLock<Regex> = LazyLock::new(|| {
    let day = r"(?:3[01]|[0-2]?\d)";
    let month = r"(?:1[0-2]|0?\d)";
    let year = r"(?:19|20)\d\d";
    let hour = r"(?:2[0-4]|[01]?\d)";
    let nth = format!(r"{day}(?:(?:st|nd|rd|th|er)\b|\b\.?)");
    let joint = "(?:,|,? and|und|et|-|–|—|to|through|bis(?: zum)?|al?|au)";
    let days = format!(r"{nth}(?: ?{joint} ?(?:(?:{WEEKDAYS}),? (?:de[nm] )?)?{nth})*");
    let of_year = format!(r"(?:,? (?:de )?{year}\b)?");
    let forms = [
        // 2026-12-01, 2026/27, 12/01 and 1.12.2026.
        format!(r"\b{year}(?:[-/]{month}[-/]{day}|\.{month}\.{day}|[-–/]\d\d?)(?:T[\d:.]+(?:Z|[+-][\d:]+)?)?\b"),
        format!(r"\b(?:{month}/{day}|{day}/{month})(?:/\d{{2,4}})?\b|\b[01]\d-[0-3]\d\b"),
        format!(r"\b(?:{day}\. ?{joint} ?)?{day}\.{month}\.(?:{year}\b|[ ,)–:-])"),
        // 14:30, 3 pm, 15h54 and 15 Uhr.
        format!(r"\b{hour}:[0-5]\d(?::[0-5]\d)?|\b(?:{month} ?{joint} ?)?{month} ?[ap]\.?m\b|\b(?:UTC|GMT) ?[+-]\d+"),
        format!(r"\b(?:{hour} ?{joint} ?)?{hour}(?: ?h(?: ?[0-5]\d)?\b|(?:\.[0-5]\d)?[ -]Uhr)"),
        // Dates with the name of a month or a weekday.
        format!(r"\b{days} (?:of |de )?(?:{MONTHS})(?:\b|[ ,.)])\.?{of_year}|\b(?:{MONTHS})\.? (?:{days}{of_year}|{year}\b)"),
        format!(r"\b(?:{WEEKDAYS}),? (?:de[nm] |the )?(?:{day}/{day}\b|{nth})"),
        // The same in Japanese and Korean.
        format!(r"(?:{year} ?|[令平][和成]\d\d?)[年년]|\b(?:\d\d年)?(?:{month}[〜~-])?{month} ?[月월](?: ?(?:{day}日?[〜~-])?{day} ?[日일])?"),
        format!(r"\b(?:{hour}[〜~-])?{hour}時(?:[0-5]?\d分|[^間]|$)"),
        // The numbers of a list, ranks, and the numbers of weeks and quarters.
        r"(?m:^[ \t>*|#(-]*\d\d?(?:\.\D|[、)|]| \|))|\(\d\) |\b\d+(?:st|nd|rd|th|er|re|e)\b|\b\d{1,3}(?:位|番目)".into(),
        format!(r"(?:第|#|No\. ?|\b(?:top|platz|rang)[ -])\d{{1,3}}\b|\b(?:weeks?|kw|woche|semaines?) \d\d?(?: ?{joint} ?\d\d?)?\b|\b\d\. \w*(?:quartal|halbjahr)"),
    ];
    pattern(&format!("(?i){}", forms.join("|")))
});

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the patterns here are constants, and tested")
}

/// A number where it stands in a text.
pub struct Written<'a> {
    pub before: &'a str,
    /// With any word of scale.
    pub digits: &'a str,
    pub after: &'a str,
}

/// Full-width digits and every kind of space as ASCII, which is all that the patterns here know.
pub fn normalised(text: &str) -> String {
    text.nfkc()
        .map(|character| if character == '−' { '-' } else { character })
        .collect()
}

pub fn numbers(text: &str) -> impl Iterator<Item = Written<'_>> {
    NUMBER.find_iter(text).map(|found| Written {
        before: &text[..found.start()],
        digits: found.as_str(),
        after: &text[found.end()..],
    })
}

pub fn figures(text: &str) -> impl Iterator<Item = Written<'_>> {
    let mut exempt = NO_FIGURE.find_iter(text).peekable();
    numbers(text).filter(move |number| {
        let start = number.before.len();
        let end = start + number.digits.len();
        while exempt.next_if(|span| span.end() < end).is_some() {}
        let is_in_span = exempt.peek().is_some_and(|span| span.start() <= start);
        // "In December 25 orders" has a figure after all, but "the top 5 products" has none.
        let is_exempt = is_in_span && (number.is_after("top") || !number.has_unit());
        let means_each = number.digits == "1" && number.is_before(words::PER_ONE);
        !is_exempt && !means_each && !number.is_part_of_a_name()
    })
}

impl Written<'_> {
    /// Whether one of `words` comes next.
    pub fn is_before(&self, words: &str) -> bool {
        let next = lower_start(
            self.after.trim_start_matches([' ', '-', '.']),
            NEARBY_CHARACTERS,
        );
        // "2 millions de commandes" counts orders.
        let next = next.strip_prefix("de ").unwrap_or(&next);
        let is_same_sentence =
            !self.after.starts_with('.') || self.digits.ends_with(char::is_alphabetic);
        is_same_sentence && each(words).any(|word| next.starts_with(word))
    }

    /// Whether one of `words` comes just before, a sign or a currency apart.
    pub fn is_after(&self, words: &str) -> bool {
        let is_between = |character: char| {
            " +-*".contains(character) || words::CURRENCY_SIGNS.contains(&character)
        };
        let last = lower_end(self.before.trim_end_matches(is_between), NEARBY_CHARACTERS);
        each(words).any(|word| {
            last.strip_suffix(word).is_some_and(|rest| {
                !word.is_ascii() || !rest.ends_with(|c: char| c.is_ascii_alphabetic())
            })
        })
    }

    /// In "from 19.5 to 24.8k", the word of scale that the first number shares with the second.
    pub fn scale_of_range(&self) -> Option<&str> {
        let after = self.after.trim_start();
        let rest = each(words::RANGE_JOINTS)
            .find_map(|joint| after.strip_prefix(joint))?
            .trim_start();
        let other_end = NUMBER
            .find(rest)
            .filter(|found| found.start() == 0)?
            .as_str();
        Some(&other_end[other_end.find(char::is_alphabetic)?..])
    }

    pub fn is_percentage(&self) -> bool {
        self.is_before(words::PERCENT)
    }

    pub fn is_money(&self) -> bool {
        self.before.ends_with(words::CURRENCY_SIGNS) || self.is_before(words::CURRENCIES)
    }

    pub fn has_unit(&self) -> bool {
        self.is_percentage() || self.is_money() || self.is_before(words::COUNTED)
    }

    pub fn is_hedged(&self) -> bool {
        let after_unit = self
            .after
            .trim_start_matches(|character| "%件個点人名円ドル".contains(character));
        self.is_after(words::HEDGES_BEFORE)
            || each(words::HEDGES_AFTER).any(|word| after_unit.starts_with(word))
    }

    /// A dash between two numbers or words is no sign.
    pub fn has_minus(&self) -> bool {
        let before = self.before.trim_end_matches(words::CURRENCY_SIGNS);
        before.ends_with(['▲', '△'])
            || before.strip_suffix('-').is_some_and(|rest| {
                !rest.ends_with(|c: char| c.is_ascii_alphanumeric() || "%$€".contains(c))
            })
    }

    /// Whether its sentence has a word that starts with one of `stems`.
    pub fn is_in_sentence_with(&self, stems: &str) -> bool {
        let before = lower_end(self.before, SENTENCE_CHARACTERS);
        let after = lower_start(self.after, SENTENCE_CHARACTERS);
        let start = ["\n", ". ", "。"]
            .iter()
            .filter_map(|end| before.rfind(end))
            .max()
            .unwrap_or(0);
        let end = ["\n", ". ", "。"]
            .iter()
            .filter_map(|end| after.find(end))
            .min()
            .unwrap_or(after.len());
        has_word(&before[start..], stems) || has_word(&after[..end], stems)
    }

    /// Whether it is itself the size of a change, as in "fell by 12%", "down $5" or "12%減".
    #[cfg(feature = "cli")]
    pub fn is_size_of(&self, stems: &str) -> bool {
        let before = lower_end(
            self.before.trim_end_matches(words::CURRENCY_SIGNS),
            NEARBY_CHARACTERS,
        );
        let mut earlier = before
            .split_whitespace()
            .rev()
            .skip_while(|word| ["by", "of", "um", "de", "about"].contains(word));
        let later = lower_start(
            self.after
                .trim_start_matches(|character| " %件円ドルの".contains(character)),
            NEARBY_CHARACTERS,
        );
        earlier
            .next()
            .is_some_and(|word| word.is_ascii() && has_word(word, stems))
            || each(stems).any(|stem| later.starts_with(stem))
    }

    /// As in Q4, C123 or 000123, but not USD100.
    pub fn is_part_of_a_name(&self) -> bool {
        let is_padded = self.digits.len() > 2
            && self.digits.starts_with('0')
            && !self.digits.contains(['.', ',']);
        let follows_a_letter = self
            .before
            .ends_with(|character: char| character.is_ascii_alphabetic() || character == '_');
        is_padded
            || (follows_a_letter
                && !each(words::CURRENCY_CODES).any(|code| self.before.ends_with(code)))
    }
}

/// Japanese has no spaces, so its stems may stand anywhere. `up` is too short to be the start of a word.
fn has_word(text: &str, stems: &str) -> bool {
    each(stems).any(|stem| {
        if !stem.starts_with(|character: char| character.is_ascii()) {
            return text.contains(stem);
        }
        let mut words = text.split(|character: char| !character.is_alphabetic());
        words.any(|word| word == stem || (stem.len() > 2 && word.starts_with(stem)))
    })
}

fn lower_start(text: &str, characters: usize) -> String {
    text.chars()
        .take(characters)
        .flat_map(char::to_lowercase)
        .collect()
}

fn lower_end(text: &str, characters: usize) -> String {
    let start = text
        .char_indices()
        .rev()
        .nth(characters)
        .map_or(0, |(at, _)| at);
    text[start..].to_lowercase()
}

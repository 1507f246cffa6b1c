//! Finds the figures in a text: digits that are no date, time, rank or id.

use std::sync::LazyLock;

use regex_lite::Regex;

const MONTHS: &str = "jan(?:uary|uar|vier)?|feb(?:ruary|ruar|rero)?|mar(?:ch|s|zo)?|apr(?:il)?|(?-i:May)|mai|mayo|\
    jun[ei]?o?|jul[yi]?o?|aug(?:ust)?|sep(?:t|tember|tembre|tiembre)?|o[ck]t(?:ober|obre|ubre)?|\
    nov(?:ember|embre|iembre)?|de[cz](?:ember)?|enero|abril|agosto|diciembre|février|avril|juin|juillet|août|décembre|märz";
/// A number before one of these is an amount, whatever comes before it.
const COUNTED: &str =
    "% orders items units customers products lines rows dollars yen 件 個 点 人 名 円 ドル";
const CURRENCIES: &str =
    "USD JPY EUR GBP AUD CAD CHF CNY KRW INR SGD HKD NZD TWD BRL MXN SEK RM Rs";

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the patterns here are constants, and tested")
}

/// Digits with their separators, and Japanese numbers in parts, such as 1億2,000万.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    let digits = r"\d{1,3}(?:[ \u{a0}\u{202f}']\d{3})+(?:[.,]\d+)?\b|\d+(?:[.,]\d+)*";
    let unit = r"[百千]|(?i: ?(?:thousand|million|billion|bn)\b|[kmb]\b)";
    pattern(&format!(
        r"(?:(?:{digits})[十百千]?[万億兆])+(?:\d[\d,]*千?)?|(?:{digits})(?:{unit})?"
    ))
});

static NO_FIGURE: LazyLock<Regex> = LazyLock::new(|| {
    let (day, month, year, hour) = (
        r"(?:3[01]|[0-2]?\d)",
        r"(?:1[0-2]|0?\d)",
        r"(?:19|20)\d\d",
        r"(?:2[0-4]|[01]?\d)",
    );
    let nth = format!(r"{day}(?:(?:st|nd|rd|th|er)\b|\b\.?)");
    let days = format!(r"{nth}(?: ?(?:,|,? and|-|–|—|to|through|bis|al?|au) ?{nth})*");
    let of_year = format!(r"(?:,? (?:de )?{year}\b)?");
    let forms = [
        format!(r"\b{year}(?:[-/]{month}(?:[-/]{day})?|\.{month}\.{day})(?:T[\d:.]+(?:Z|[+-][\d:]+)?)?\b"),
        format!(r"\b(?:{month}/{day}|{day}/{month})(?:/\d{{2,4}})?\b|\b{day}\.{month}\.{year}\b|\b[01]\d-[0-3]\d\b"),
        format!(r"\b{hour}:[0-5]\d(?::[0-5]\d)?|\b(?:{month} ?[-–] ?)?{month} ?[ap]\.?m\b|\b(?:UTC|GMT) ?[+-]\d+"),
        format!(r"\b{days} (?:of |de )?(?:{MONTHS})\b\.?{of_year}|\b(?:{MONTHS})\.? (?:{days}{of_year}|{year}\b)"),
        format!(
            r"(?:{year} ?|[令平][和成]\d\d?)[年년]|\b(?:\d\d年)?(?:{month}[〜~-])?{month} ?[月월](?: ?(?:{day}日?[〜~-])?{day} ?[日일])?"
        ),
        format!(r"\b(?:{hour}[〜~-])?{hour}時(?:[0-5]?\d分|[^間]|$)"),
        r"(?m:^[ \t>*|#(-]*\d\d?(?:\.\D|[、)|]| \|))|\(\d\) |\b\d+(?:st|nd|rd|th)\b|\b\d{1,3}(?:位|番目)".into(),
        r"(?:第|#|No\. ?|\btop )\d{1,3}\b|\bweeks? \d\d?(?: ?[-–] ?\d\d?)?\b".into(),
    ];
    pattern(&format!("(?i){}", forms.join("|")))
});

pub struct Found<'a> {
    pub before: &'a str,
    pub digits: &'a str,
    pub after: &'a str,
}

impl Found<'_> {
    /// Whether one of `words`, which have spaces between, comes next.
    pub fn is_before(&self, words: &str) -> bool {
        let next: String = self
            .after
            .trim_start_matches([' ', '-'])
            .chars()
            .take(12)
            .flat_map(char::to_lowercase)
            .collect();
        words.split(' ').any(|word| next.starts_with(word))
    }

    pub fn is_amount(&self) -> bool {
        self.digits.contains([',', '.'])
            || self.before.ends_with(['$', '¥', '￥', '€', '£'])
            || self.is_before(COUNTED)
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
                && !CURRENCIES
                    .split(' ')
                    .any(|code| self.before.ends_with(code)))
    }
}

pub fn numbers(text: &str) -> impl Iterator<Item = Found<'_>> {
    NUMBER.find_iter(text).map(|at| Found {
        before: &text[..at.start()],
        digits: at.as_str(),
        after: &text[at.end()..],
    })
}

pub fn figures(text: &str) -> impl Iterator<Item = Found<'_>> {
    let mut harmless = NO_FIGURE.find_iter(text).peekable();
    numbers(text).filter(move |found| {
        let (start, end) = (found.before.len(), text.len() - found.after.len());
        while harmless.next_if(|span| span.end() < end).is_some() {}
        // "Top 5 products" is a rank all the same.
        let is_harmless = harmless.peek().is_some_and(|span| span.start() <= start)
            && (found.before.ends_with("op ") || !found.is_before(COUNTED));
        !is_harmless && !found.is_part_of_a_name()
    })
}

/// Full-width digits and signs as ASCII.
pub fn narrow(text: &str) -> String {
    let narrowed = |character: char| match character {
        '！'..='～' => char::from_u32(character as u32 - 0xFEE0).unwrap_or(character),
        _ => character,
    };
    text.chars().map(narrowed).collect()
}

//! Guesses a field's type, and how it is spelt, from its name and its stored texts.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::names::{has_word, words};
use crate::catalog::{AmountFormat, Stored};
use crate::value::{Number, Type, Value};

const TIME_WORDS: &str = "at on time timestamp ts date day datetime epoch created updated modified placed ordered shipped expires when ymd 日 時";
pub const ID_WORDS: &str = "id ids code no number num sku ref zip postal phone 番号 コード";
const FLAG_WORDS: &str = "is has can was flag flg paid active enabled disabled verified gift valid visible public フラグ";
const CURRENCY_SIGNS: [char; 8] = ['$', '€', '£', '¥', '￥', '₩', '₹', '円'];
pub const CURRENCY_CODES: &str =
    "usd eur gbp jpy aud cad chf cny inr brl krw mxn sek nok dkk pln sgd hkd nzd twd zar btc eth";

/// The values of one attribute, or of one piece of a key.
pub struct Samples<'a> {
    /// The attribute's name, with those of its parents.
    pub label: &'a str,
    /// There is at least one.
    pub texts: &'a [&'a str],
    pub has_numbers: bool,
    pub has_truth_values: bool,
    /// A key's digits are an id, or else a time.
    pub is_key: bool,
}

pub struct Guess {
    pub ty: Type,
    /// The config's `stored`, unless that is the default.
    pub stored: Option<String>,
}

impl Guess {
    fn plain(ty: Type) -> Self {
        Self { ty, stored: None }
    }

    fn spelt(ty: Type, stored: &str) -> Self {
        Self {
            ty,
            stored: Some(stored.into()),
        }
    }
}

impl Samples<'_> {
    pub fn guess(&self) -> Guess {
        if self.is_flag() {
            return Guess::plain(Type::Bool);
        }
        if let Some(moment) = self.written_moment().or_else(|| self.moment_in_digits()) {
            return moment;
        }
        let may_be_amount = !self.is_key && !has_word(self.label, ID_WORDS);
        if (self.has_numbers && self.mostly(is_number)) || (may_be_amount && self.all(is_amount)) {
            return Guess::plain(Type::Number);
        }
        match self.amount_format().filter(|_| may_be_amount) {
            Some(example) => Guess::spelt(Type::Number, &example),
            None if may_be_amount && self.mostly(is_amount) => Guess::plain(Type::Number),
            None => Guess::plain(Type::Text),
        }
    }

    fn all(&self, test: impl Fn(&str) -> bool) -> bool {
        self.texts.iter().all(|text| test(text))
    }

    /// A few bad values must not hide a field's type: questions will count them.
    pub fn mostly(&self, test: impl Fn(&str) -> bool) -> bool {
        let mut misfits = self.texts.iter().filter(|text| !test(text));
        misfits.nth(self.texts.len() / 20).is_none()
    }

    /// Ones and zeros may as well be a count, so they need a name that says yes or no.
    fn is_flag(&self) -> bool {
        let is_named_so = has_word(self.label, FLAG_WORDS)
            || words(self.label)
                .last()
                .is_some_and(|word| word.ends_with("ed"));
        let has_the_words = self
            .texts
            .iter()
            .any(|text| text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false"));
        !self.is_key
            && (self.has_truth_values || has_the_words || is_named_so)
            && self.mostly(|text| as_flag(text).is_some())
    }

    /// Whether the texts are all just as long as `pattern` writes them, and fit it.
    fn fit_exactly(&self, pattern: &str) -> bool {
        let length = DateTime::MAX.strftime(pattern).to_string().len();
        self.mostly(|text| text.len() == length && DateTime::strptime(pattern, text).is_ok())
    }

    fn written_moment(&self) -> Option<Guess> {
        if self.fit_exactly("%Y-%m-%d") {
            return Some(Guess::plain(Type::Date));
        }
        if self.fit_exactly("%Y/%m/%d") {
            return Some(Guess::spelt(Type::Date, "YYYY/MM/DD"));
        }
        if self.fit_exactly("%Y/%m/%d %H:%M:%S") {
            return Some(Guess::spelt(Type::Time, "%Y/%m/%d %H:%M:%S"));
        }
        // Where the day could be the month, the field stays a text.
        let fitting: Vec<&str> = ["%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y"]
            .into_iter()
            .filter(|pattern| self.fit_exactly(pattern))
            .collect();
        if let [pattern] = fitting[..] {
            return Some(Guess::spelt(Type::Date, pattern));
        }
        let is_time = |text: &str| {
            text.get(4..5) == Some("-") && Value::parse(text, Type::Time, &TimeZone::UTC).is_some()
        };
        if !self.mostly(is_time) {
            return None;
        }
        let is_utc = |text: &str| {
            ["Z", "+0000", "+00:00"]
                .iter()
                .any(|end| text.ends_with(end))
        };
        Some(if self.mostly(|text| text.get(10..11) == Some(" ")) {
            Guess::spelt(Type::Time, "%Y-%m-%d %H:%M:%S")
        } else if self.all(is_utc) {
            Guess::spelt(Type::Time, "utc")
        } else {
            Guess::plain(Type::Time)
        })
    }

    /// Bare digits are taken for a date or time only where the name says so.
    fn moment_in_digits(&self) -> Option<Guess> {
        if !has_word(self.label, TIME_WORDS) && (!self.is_key || has_word(self.label, ID_WORDS)) {
            return None;
        }
        if self.mostly(|text| text.starts_with("19") || text.starts_with("20")) {
            if self.fit_exactly("%Y%m%d") {
                return Some(Guess::spelt(Type::Date, "YYYYMMDD"));
            }
            if self.fit_exactly("%Y%m%d%H%M%S") {
                return Some(Guess::spelt(Type::Time, "%Y%m%d%H%M%S"));
            }
        }
        // A zero stands for no time.
        if self.all(|text| text == "0")
            || !self.mostly(|text| text == "0" || epoch_unit(text).is_some())
        {
            return None;
        }
        let is_only = |unit| self.all(|text| epoch_unit(text).is_none_or(|found| found == unit));
        let stored = if is_only(1) {
            "epoch_seconds"
        } else if is_only(1000) {
            "epoch_millis"
        } else {
            "epoch"
        };
        Some(Guess::spelt(Type::Time, stored))
    }

    /// The currencies that its texts are written with, the commonest first.
    pub fn currencies(&self) -> Vec<String> {
        let mut counts: BTreeMap<String, usize> = BTreeMap::new();
        for currency in self
            .texts
            .iter()
            .filter_map(|text| currency_of(text))
            .filter(|currency| !currency.is_empty())
        {
            *counts.entry(currency).or_default() += 1;
        }
        let mut currencies: Vec<String> = counts.keys().cloned().collect();
        currencies.sort_by_key(|currency| std::cmp::Reverse(counts[currency]));
        currencies
    }

    /// An example of how its amounts are written, such as `$1,200.50`.
    fn amount_format(&self) -> Option<String> {
        let fits = |digits: &&str| {
            self.mostly(|text| {
                let format = currency_of(text)
                    .and_then(|currency| AmountFormat::from_example(&(currency + digits)));
                // `1,200` could be read with three decimals, which money seldom has.
                let decimals = text
                    .rsplit_once(&digits[5..6])
                    .map_or(0, |(_, after)| after.matches(char::is_numeric).count());
                decimals != 3 && format.is_some_and(|format| format.read(text).is_some())
            })
        };
        let is_written_out = self
            .texts
            .iter()
            .any(|text| !is_number(text) && currency_of(text).is_some());
        let digits = AmountFormat::EXAMPLES
            .into_iter()
            .find(fits)
            .filter(|_| is_written_out)?;
        Some(self.currencies().into_iter().next().unwrap_or_default() + digits)
    }
}

pub fn as_flag(text: &str) -> Option<bool> {
    match Stored::at(Vec::new()).read(text, Type::Bool, &TimeZone::UTC) {
        Value::Bool(truth) => Some(truth),
        _ => None,
    }
}

pub fn has_offset(text: &str) -> bool {
    text.parse::<Timestamp>().is_ok()
}

fn is_number(text: &str) -> bool {
    Number::parse(text.as_bytes()).is_some()
}

/// Zeros at its start make a number a code.
fn is_amount(text: &str) -> bool {
    let is_padded = text
        .strip_prefix('0')
        .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    is_number(text) && !is_padded
}

/// How many of an epoch's units make a second, if it is a time from 1979 to 2103 in any.
fn epoch_unit(text: &str) -> Option<i64> {
    let count = Number::parse(text.as_bytes())?;
    [1, 1000, 1_000_000].into_iter().find(|unit| {
        (Number::from(300_000_000 * unit)..Number::from(4_200_000_000 * unit)).contains(&count)
    })
}

/// What stands beside an amount's digits, which may be nothing; `None` if that is no currency.
fn currency_of(text: &str) -> Option<String> {
    let rest: String = text
        .chars()
        .filter(|c| !c.is_ascii_digit() && !c.is_whitespace() && !".,-()".contains(*c))
        .collect();
    let is_sign = rest.contains(CURRENCY_SIGNS) && rest.chars().count() <= 3;
    (rest.is_empty() || is_sign || (rest.len() == 3 && has_word(&rest, CURRENCY_CODES)))
        .then_some(rest)
}

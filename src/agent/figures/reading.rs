//! What a figure as people write it can mean, and which exact numbers it can stand for.

use super::words::{SCALES, each};
use crate::value::Number;

/// One way to read a figure.
#[derive(Clone)]
pub struct Reading {
    pub value: Number,
    /// The place value of its last digit: 0.1 for `18.2`, and 100 for `18.2k`.
    place: Number,
}

/// How far a figure may be from the number that it stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Leeway {
    /// It is rounded to the digits shown, and no further.
    DigitsShown,
    /// Zeros at its end may be rounding too, as in `18,200`.
    ZerosAtEnd,
    /// A word such as "over" or "about" allows rounding in either direction.
    Hedged,
}

/// Rounding to zeros may change a figure by one part in this many, at most.
const COARSEST_ROUNDING: i64 = 20;

impl Reading {
    /// The reading, times ten to this power.
    pub fn shifted(&self, power: i64) -> Option<Self> {
        Some(Self {
            value: self.value.shifted(power).ok()?,
            place: self.place.shifted(power).ok()?,
        })
    }

    /// Whether the size of `number` rounds to this.
    pub fn stands_for(&self, number: &Number, leeway: Leeway) -> bool {
        self.try_stands_for(&number.abs(), leeway) == Some(true)
    }

    fn try_stands_for(&self, size: &Number, leeway: Leeway) -> Option<bool> {
        let gap = size.minus(&self.value).ok()?.abs();
        let is_within = |place: &Number| match leeway {
            Leeway::Hedged => Some(gap < *place),
            _ => Some(gap.times(&2.into()).ok()? <= *place),
        };
        if is_within(&self.place)? {
            return Some(true);
        }
        let is_whole = self.place >= 1.into() && !self.value.is_zero();
        if leeway == Leeway::DigitsShown
            || !is_whole
            || gap.times(&COARSEST_ROUNDING.into()).ok()? > *size
        {
            return Some(false);
        }
        let mut place = self.place.clone();
        while self
            .value
            .remainder(&place.shifted(1).ok()?)
            .ok()??
            .is_zero()
        {
            place = place.shifted(1).ok()?;
        }
        is_within(&place)
    }
}

/// A figure's values: one if it is plain, and two where `1.234` could be either convention's.
pub fn readings(figure: &str) -> Vec<Reading> {
    [read(figure, '.', ','), read(figure, ',', '.')]
        .into_iter()
        .flatten()
        .collect()
}

/// A figure is one or more parts, each of them digits and then any word of scale.
fn read(figure: &str, point: char, separator: char) -> Option<Reading> {
    let mut total = Reading {
        value: Number::ZERO,
        place: 1.into(),
    };
    let mut rest = figure;
    while !rest.is_empty() {
        let (digits, after) = rest.split_at(rest.find(char::is_alphabetic).unwrap_or(rest.len()));
        let (word, after) = after.split_at(
            after
                .find(|character: char| character.is_ascii_digit())
                .unwrap_or(after.len()),
        );
        let part = read_digits(digits.trim_end(), point, separator)?.shifted(power_of(word))?;
        total = Reading {
            value: total.value.plus(&part.value).ok()?,
            place: part.place,
        };
        rest = after;
    }
    Some(total)
}

fn read_digits(digits: &str, point: char, separator: char) -> Option<Reading> {
    let (whole, fraction) = digits.split_once(point).unwrap_or((digits, ""));
    let groups: Vec<&str> = whole.split([separator, ' ', '\'', '’']).collect();
    // Only the last group must have three digits, since Indian grouping has twos before it.
    let is_grouped_well =
        groups.len() == 1 || (groups.last()?.len() == 3 && !groups[0].starts_with('0'));
    if !is_grouped_well || !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let value = Number::parse(format!("{}{fraction}", groups.concat()).as_bytes())?;
    Reading {
        value,
        place: 1.into(),
    }
    .shifted(-(fraction.len() as i64))
}

fn power_of(word: &str) -> i64 {
    let word = word.to_lowercase();
    if let Some((_, power)) = SCALES
        .iter()
        .find(|(words, _)| each(words).any(|known| known == word))
    {
        return *power;
    }
    let power_of_sign = |sign| match sign {
        '十' => 1,
        '百' => 2,
        '千' => 3,
        '万' => 4,
        '億' => 8,
        '兆' => 12,
        _ => 0,
    };
    word.chars().map(power_of_sign).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stands_for(figure: &str, number: &str, leeway: Leeway) -> bool {
        readings(figure)
            .iter()
            .any(|reading| reading.stands_for(&Number::parse(number.as_bytes()).unwrap(), leeway))
    }

    #[test]
    fn separators_and_words_of_scale_are_read() {
        for (figure, number) in [
            ("18 234,5", "18234.5"),
            ("67,4 Tsd", "67412"),
            ("1億2,346万", "123456789"),
            ("1,23,456", "123456"),
        ] {
            assert!(stands_for(figure, number, Leeway::DigitsShown), "{figure}");
        }
        assert!(!stands_for("189 Mio", "189", Leeway::Hedged));
    }

    #[test]
    fn each_leeway_allows_a_little_more() {
        let allowed = |figure| {
            [Leeway::DigitsShown, Leeway::ZerosAtEnd, Leeway::Hedged]
                .map(|leeway| stands_for(figure, "398", leeway))
        };
        assert_eq!(allowed("398"), [true, true, true]);
        assert_eq!(allowed("400"), [false, true, true]);
        assert_eq!(allowed("390"), [false, false, true]);
        assert_eq!(allowed("300"), [false, false, false]);
    }
}

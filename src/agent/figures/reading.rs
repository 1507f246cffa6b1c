//! What a figure as people write it can mean, and which exact numbers it can stand for.

use crate::value::Number;

/// One way to read a figure: its value, and the place value of its last digit.
pub struct Reading {
    pub value: Number,
    unit: Number,
}

impl Reading {
    pub fn shifted(&self, power: i64) -> Option<Self> {
        Some(Self {
            value: self.value.shifted(power).ok()?,
            unit: self.unit.shifted(power).ok()?,
        })
    }

    /// Whether `source` rounds or cuts to this: at its last digit or, within 5%, at its last that is not zero.
    pub fn fits(&self, source: &Number) -> Option<bool> {
        let gap = source.minus(&self.value).ok()?;
        let is_within = |unit: &Number| Some(gap < *unit && gap.times(&(-2).into()).ok()? <= *unit);
        if is_within(&self.unit)? {
            return Some(true);
        }
        if self.value.is_zero() || gap.abs().times(&20.into()).ok()? > *source {
            return Some(false);
        }
        let mut unit = self.unit.clone();
        while self
            .value
            .remainder(&unit.shifted(1).ok()?)
            .ok()??
            .is_zero()
        {
            unit = unit.shifted(1).ok()?;
        }
        Some(self.unit >= 1.into() && is_within(&unit)?)
    }
}

/// A figure's values: one if it is plain, and two where `1.234` could be either convention's.
pub fn readings(figure: &str) -> Vec<Reading> {
    [('.', ','), (',', '.')]
        .into_iter()
        .filter_map(|(point, separator)| read(figure, point, separator))
        .collect()
}

fn read(figure: &str, point: char, separator: char) -> Option<Reading> {
    let (mut total, mut rest) = (
        Reading {
            value: Number::ZERO,
            unit: 1.into(),
        },
        figure,
    );
    while !rest.is_empty() {
        let (digits, after) = rest.split_at(rest.find(char::is_alphabetic).unwrap_or(rest.len()));
        let (word, after) = after.split_at(
            after
                .find(|character: char| character.is_ascii_digit())
                .unwrap_or(after.len()),
        );
        let (whole, fraction) = digits
            .trim_end()
            .split_once(point)
            .unwrap_or((digits.trim_end(), ""));
        let groups: Vec<_> = whole
            .split([separator, ' ', '\u{a0}', '\u{202f}', '\''])
            .collect();
        // Indian grouping has twos before the last three.
        if groups.len() > 1 && (groups.last()?.len() != 3 || groups[0].starts_with('0')) {
            return None;
        }
        let number = Number::parse(format!("{}{fraction}", groups.concat()).as_bytes())
            .filter(|_| fraction.bytes().all(|b| b.is_ascii_digit()))?;
        let part = Reading {
            value: number,
            unit: 1.into(),
        }
        .shifted(power_of(word) - fraction.len() as i64)?;
        (total, rest) = (
            Reading {
                value: total.value.plus(&part.value).ok()?,
                unit: part.unit,
            },
            after,
        );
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
                [
                    ('十', 1),
                    ('百', 2),
                    ('千', 3),
                    ('万', 4),
                    ('億', 8),
                    ('兆', 12),
                ]
                .into_iter()
                .find(|(known, _)| *known == sign)
            })
            .map(|(_, power)| power)
            .sum(),
    }
}

//! Amounts that are stored as people write them, such as `$1,200.50`.

use crate::value::Number;

#[derive(Clone, Debug, PartialEq)]
pub struct AmountFormat {
    /// A sign or code, which may be left out. An amount with any other is not read, since it is another currency.
    currency: String,
    point: char,
    thousands: char,
}

impl AmountFormat {
    /// The config shows a format by writing this amount in it.
    pub const EXAMPLES: [&str; 2] = ["1,200.50", "1.200,50"];

    pub fn from_example(example: &str) -> Option<Self> {
        let digits = Self::EXAMPLES
            .into_iter()
            .find(|digits| example.contains(digits))?;
        let (thousands, point) = if digits == Self::EXAMPLES[0] {
            (',', '.')
        } else {
            ('.', ',')
        };
        Some(Self {
            currency: example.replace(digits, "").trim().into(),
            point,
            thousands,
        })
    }

    pub fn read(&self, text: &str) -> Option<Number> {
        let bare: String = text
            .replacen(&self.currency, "", 1)
            .split_whitespace()
            .collect();
        // Accountants put a loss in brackets.
        let in_brackets = bare
            .strip_prefix('(')
            .and_then(|rest| rest.strip_suffix(')'));
        let (sign, digits) = match in_brackets.or(bare.strip_prefix('-')) {
            Some(digits) => ("-", digits),
            None => ("", bare.as_str()),
        };
        let (whole, fraction) = digits.split_once(self.point).unwrap_or((digits, "0"));
        // Only the last group must have three digits, since Indian grouping has twos before it.
        if whole
            .rsplit_once(self.thousands)
            .is_some_and(|(_, last)| last.len() != 3 || whole.starts_with('0'))
            || digits.is_empty()
        {
            return None;
        }
        Number::parse(format!("{sign}{}.{fraction}", whole.replace(self.thousands, "")).as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(example: &str, text: &str) -> Option<String> {
        AmountFormat::from_example(example)
            .unwrap()
            .read(text)
            .map(|number| number.to_string())
    }

    #[test]
    fn signs_and_separators_are_read() {
        for (example, text, number) in [
            ("$1,200.50", "$2,500", "2500"),
            ("$1,200.50", "-$99.99", "-99.99"),
            ("$1,200.50", "($5.25)", "-5.25"),
            ("$1,200.50", "12.5", "12.5"),
            ("1.200,50 €", "1.234.567,8\u{a0}€", "1234567.8"),
        ] {
            assert_eq!(read(example, text).as_deref(), Some(number), "{text}");
        }
    }

    #[test]
    fn another_currency_or_convention_is_not() {
        for text in ["€5.00", "A$5.00", "12,50", "0,750", "1.200,50", "$", ""] {
            assert_eq!(read("$1,200.50", text), None, "{text}");
        }
    }
}

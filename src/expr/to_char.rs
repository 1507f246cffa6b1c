//! `to_char` of a date or time.

use compact_str::CompactString;
use jiff::civil::DateTime;
use jiff::fmt::strtime;

use super::{Checked, Unit};

/// PostgreSQL's patterns and `strftime`'s, longest first.
const PATTERNS: [(&str, &str); 20] = [
    ("MONTH", "%B"),
    ("YYYY", "%Y"),
    ("IYYY", "%G"),
    ("HH24", "%H"),
    ("HH12", "%I"),
    ("MON", "%b"),
    ("DAY", "%A"),
    ("DDD", "%j"),
    ("YY", "%y"),
    ("MM", "%m"),
    ("DD", "%d"),
    ("DY", "%a"),
    ("IW", "%V"),
    ("ID", "%u"),
    ("HH", "%I"),
    ("MI", "%M"),
    ("SS", "%S"),
    ("AM", "%p"),
    ("PM", "%p"),
    ("Q", "%q"),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Format(Vec<Item>);

#[derive(Clone, Debug, PartialEq)]
enum Item {
    Literal(char),
    /// The pattern as written gives a name its letter case.
    Field {
        directive: &'static str,
        written: String,
        padded: bool,
    },
    /// `D`: Sunday is 1, which `strftime` lacks.
    DayOfWeek,
}

impl Format {
    pub fn parse(text: &str) -> Checked<Self> {
        let (mut items, mut rest, mut quoted, mut padded) = (Vec::new(), text, false, true);
        while let Some(first) = rest.chars().next() {
            let starts = |name: &str| {
                !quoted
                    && rest
                        .get(..name.len())
                        .is_some_and(|s| s.eq_ignore_ascii_case(name))
            };
            let mut length = first.len_utf8();
            if first == '"' {
                quoted = !quoted;
            } else if starts("SSS") || starts("IDD") {
                return Err(format!("to_char has no pattern at `{rest}`. Use extract."));
            } else if starts("FM") {
                (padded, length) = (false, 2);
            } else if let Some((name, directive)) = PATTERNS.iter().find(|(name, _)| starts(name)) {
                items.push(Item::Field {
                    directive,
                    written: rest[..name.len()].into(),
                    padded,
                });
                (padded, length) = (true, name.len());
            } else if starts("D") {
                items.push(Item::DayOfWeek);
            } else if first.is_ascii_alphabetic() && !quoted {
                let known = PATTERNS.map(|(name, _)| name).join(", ");
                return Err(format!(
                    "to_char has no pattern at `{rest}`. It has {known}, D and FM; put other letters in \"…\"."
                ));
            } else {
                items.push(Item::Literal(first));
            }
            rest = &rest[length..];
        }
        Ok(Self(items))
    }

    fn directives(&self) -> impl Iterator<Item = &'static str> {
        self.0.iter().filter_map(|item| {
            if let Item::Field { directive, .. } = item {
                Some(*directive)
            } else {
                None
            }
        })
    }

    /// The finest unit that the text shows; a day if it shows no time.
    pub fn resolution(&self) -> Unit {
        let shows = |any: &[&str]| self.directives().any(|directive| any.contains(&directive));
        match () {
            () if shows(&["%M", "%S"]) => Unit::Minute,
            () if shows(&["%H", "%I", "%p"]) => Unit::Hour,
            () => Unit::Day,
        }
    }

    /// Whether later dates never give earlier text.
    pub fn sorts_as_time(&self) -> bool {
        let plain = self
            .0
            .iter()
            .all(|item| matches!(item, Item::Literal(_) | Item::Field { padded: true, .. }));
        plain
            && ["%Y%m%d", "%Y%q"]
                .iter()
                .any(|order| order.starts_with(&self.directives().collect::<String>()))
    }

    pub fn render(&self, wall: DateTime) -> CompactString {
        let mut out = CompactString::default();
        for item in &self.0 {
            match item {
                Item::Literal(character) => out.push(*character),
                Item::DayOfWeek => out.push(char::from(
                    b'0' + wall.weekday().to_sunday_one_offset() as u8,
                )),
                Item::Field {
                    directive,
                    written,
                    padded,
                } => {
                    let text = strtime::format(directive, wall).unwrap_or_default();
                    // Names are never padded: "Monday   " would not equal 'Monday'.
                    let number = text.parse::<i32>().ok().filter(|_| !padded);
                    out.push_str(&match number {
                        Some(number) => number.to_string(),
                        None if written.starts_with(char::is_lowercase) => text.to_lowercase(),
                        None if !written.contains(char::is_lowercase) => text.to_uppercase(),
                        None => text,
                    });
                }
            }
        }
        out
    }
}

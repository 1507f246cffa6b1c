//! The formats of `to_char`: reading one, and writing a date or time by it.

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
    Field(Field),
    /// `D`: Sunday is 1, which `strftime` lacks.
    DayOfWeek,
}

/// One of `PATTERNS`, as a format uses it.
#[derive(Clone, Debug, PartialEq)]
struct Field {
    directive: &'static str,
    /// The pattern as written, which gives a name its letter case.
    written: String,
    /// A number keeps its leading zeros, unless `FM` came before it.
    padded: bool,
}

impl Format {
    pub fn parse(text: &str) -> Checked<Self> {
        let mut items = Vec::new();
        let mut rest = text;
        let mut quoted = false;
        let mut pad_next_field = true;
        while let Some(first) = rest.chars().next() {
            let mut bytes_read = first.len_utf8();
            if first == '"' {
                quoted = !quoted;
            } else if quoted || !first.is_ascii_alphabetic() {
                items.push(Item::Literal(first));
            } else if starts_with(rest, "SSS") || starts_with(rest, "IDD") {
                // PostgreSQL's `SSSS` and `IDDD` would otherwise be misread as two shorter patterns.
                return Err(format!("to_char has no pattern at `{rest}`. Use extract."));
            } else if starts_with(rest, "FM") {
                pad_next_field = false;
                bytes_read = "FM".len();
            } else if let Some(&(name, directive)) =
                PATTERNS.iter().find(|(name, _)| starts_with(rest, name))
            {
                items.push(Item::Field(Field {
                    directive,
                    written: rest[..name.len()].into(),
                    padded: pad_next_field,
                }));
                pad_next_field = true;
                bytes_read = name.len();
            } else if starts_with(rest, "D") {
                items.push(Item::DayOfWeek);
            } else {
                let known = PATTERNS.map(|(name, _)| name).join(", ");
                return Err(format!(
                    "to_char has no pattern at `{rest}`. It has {known}, D and FM; put other letters in \"…\"."
                ));
            }
            rest = &rest[bytes_read..];
        }
        Ok(Self(items))
    }

    pub fn is(&self, text: &str) -> bool {
        Self::parse(text).is_ok_and(|other| other == *self)
    }

    /// The finest unit that the text shows; a day if it shows no time. Seconds count as minutes.
    pub fn resolution(&self) -> Unit {
        if self.shows_any(&["%M", "%S"]) {
            Unit::Minute
        } else if self.shows_any(&["%H", "%I", "%p"]) {
            Unit::Hour
        } else {
            Unit::Day
        }
    }

    fn shows_any(&self, directives: &[&str]) -> bool {
        self.0
            .iter()
            .any(|item| matches!(item, Item::Field(field) if directives.contains(&field.directive)))
    }

    /// Whether later dates never give earlier text. That takes padded numbers, from the year downwards.
    pub fn sorts_as_time(&self) -> bool {
        let mut directives = String::new();
        for item in &self.0 {
            match item {
                Item::Literal(_) => {}
                Item::Field(field) if field.padded => directives.push_str(field.directive),
                Item::Field(_) | Item::DayOfWeek => return false,
            }
        }
        "%Y%m%d".starts_with(&directives) || "%Y%q".starts_with(&directives)
    }

    pub fn render(&self, wall: DateTime) -> CompactString {
        let mut out = CompactString::default();
        for item in &self.0 {
            match item {
                Item::Literal(character) => out.push(*character),
                Item::Field(field) => out.push_str(&field.render(wall)),
                Item::DayOfWeek => {
                    let day = wall.weekday().to_sunday_one_offset() as u8;
                    out.push(char::from(b'0' + day));
                }
            }
        }
        out
    }
}

impl Field {
    /// Unlike in PostgreSQL, names are never padded: "Monday   " would not equal 'Monday'.
    fn render(&self, wall: DateTime) -> String {
        let text = strtime::format(self.directive, wall).unwrap_or_default();
        if !self.padded
            && let Ok(number) = text.parse::<i32>()
        {
            return number.to_string();
        }
        if self.written.starts_with(char::is_lowercase) {
            text.to_lowercase()
        } else if self.written.contains(char::is_lowercase) {
            text
        } else {
            text.to_uppercase()
        }
    }
}

/// Whether `text` starts with `pattern`, in any letter case.
fn starts_with(text: &str, pattern: &str) -> bool {
    text.get(..pattern.len())
        .is_some_and(|start| start.eq_ignore_ascii_case(pattern))
}

#[cfg(test)]
mod tests {
    use super::{DateTime, Format, Unit};

    fn parsed(text: &str) -> Format {
        Format::parse(text).unwrap()
    }

    /// Renders a Thursday afternoon.
    fn rendered(text: &str) -> String {
        let wall: DateTime = "2026-03-05T14:07:09".parse().unwrap();
        parsed(text).render(wall).to_string()
    }

    #[test]
    fn fm_drops_the_padding_of_the_next_field_only() {
        assert_eq!(rendered("FMDD/MM HH24:MI"), "5/03 14:07");
    }

    #[test]
    fn a_name_takes_the_letter_case_of_its_pattern() {
        assert_eq!(rendered("Month MON day"), "March MAR thursday");
    }

    #[test]
    fn quoted_letters_are_no_patterns() {
        assert_eq!(rendered("YYYY-\"Q\"Q"), "2026-Q1");
    }

    #[test]
    fn seconds_past_midnight_are_refused_and_not_misread() {
        let problem = Format::parse("SSSS").unwrap_err();
        assert_eq!(problem, "to_char has no pattern at `SSSS`. Use extract.");
    }

    #[test]
    fn the_resolution_is_the_finest_unit_shown() {
        assert_eq!(parsed("YYYY-MM").resolution(), Unit::Day);
        assert_eq!(parsed("DD HH24").resolution(), Unit::Hour);
        assert_eq!(parsed("HH24:MI").resolution(), Unit::Minute);
    }

    #[test]
    fn only_padded_fields_from_the_year_down_sort_as_time() {
        assert!(parsed("YYYY-MM").sorts_as_time());
        assert!(!parsed("YYYY-FMMM").sorts_as_time());
        assert!(!parsed("MM/YYYY").sorts_as_time());
    }
}

//! The patterns of `like` and `ilike`: reading one, and matching a text against it without backtracking.

use compact_str::CompactString;
use unicode_normalization::UnicodeNormalization;

use super::Checked;

/// Matching may compare each character of a text with each of the pattern, and cannot be stopped midway.
const MAX_CHARACTERS: usize = 300;

#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    /// The stretches between `%` signs. There is at least one, and any may be empty.
    stretches: Vec<Vec<Symbol>>,
    letter_case: LetterCase,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LetterCase {
    /// `like`.
    Matters,
    /// `ilike`, which ignores the width of characters too.
    Ignored,
}

/// What one character of the text must be.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Symbol {
    Exactly(char),
    /// `_`.
    Any,
}

impl Symbol {
    fn character(&self) -> Option<char> {
        match self {
            Self::Exactly(character) => Some(*character),
            Self::Any => None,
        }
    }
}

impl Pattern {
    pub fn new(pattern: &str, escape: Option<char>, letter_case: LetterCase) -> Checked<Self> {
        if pattern.chars().count() > MAX_CHARACTERS {
            return Err(format!(
                "A like pattern has at most {MAX_CHARACTERS} characters."
            ));
        }
        let mut stretches = Vec::new();
        let mut stretch = Vec::new();
        // Folding a run of plain text at a time joins ﾀ and ﾞ, and keeps a full-width ％ from becoming a wildcard.
        let mut plain = String::new();
        let mut characters = pattern.chars();
        while let Some(character) = characters.next() {
            if Some(character) == escape {
                let Some(escaped) = characters.next() else {
                    return Err("A like pattern cannot end with its escape character.".into());
                };
                plain.push(escaped);
            } else if character == '%' {
                stretch.extend(symbols(&plain, letter_case));
                plain.clear();
                stretches.push(std::mem::take(&mut stretch));
            } else if character == '_' {
                stretch.extend(symbols(&plain, letter_case));
                plain.clear();
                stretch.push(Symbol::Any);
            } else {
                plain.push(character);
            }
        }
        stretch.extend(symbols(&plain, letter_case));
        stretches.push(stretch);
        Ok(Self {
            stretches,
            letter_case,
        })
    }

    /// Fixed texts, with anything between them.
    pub fn of_stretches(texts: &[String]) -> Self {
        let letter_case = LetterCase::Matters;
        let stretches = texts
            .iter()
            .map(|text| symbols(text, letter_case))
            .collect();
        Self {
            stretches,
            letter_case,
        }
    }

    /// Its fixed characters, with a space for each wildcard.
    pub fn text(&self) -> String {
        let spell = |stretch: &Vec<Symbol>| {
            stretch
                .iter()
                .map(|symbol| symbol.character().unwrap_or(' '))
                .collect()
        };
        self.stretches
            .iter()
            .map(spell)
            .collect::<Vec<String>>()
            .join(" ")
    }

    /// As SQL writes it, with `escape` before each character that would otherwise be a wildcard.
    pub fn written(&self, escape: char) -> String {
        let mut text = String::new();
        for (at, stretch) in self.stretches.iter().enumerate() {
            text.extend((at > 0).then_some('%'));
            for character in stretch.iter().map(Symbol::character) {
                let is_special =
                    character.is_some_and(|own| own == escape || own == '%' || own == '_');
                text.extend(is_special.then_some(escape));
                text.push(character.unwrap_or('_'));
            }
        }
        text
    }

    /// For staff, with an ellipsis for any text and a question mark for any one character.
    pub fn shown(&self) -> String {
        let spell = |stretch: &Vec<Symbol>| {
            stretch
                .iter()
                .map(|symbol| symbol.character().unwrap_or('?'))
                .collect()
        };
        self.stretches
            .iter()
            .map(spell)
            .collect::<Vec<String>>()
            .join("…")
    }

    pub fn is_loose(&self) -> bool {
        self.letter_case == LetterCase::Ignored
    }

    /// The pattern as `ilike` would read it.
    pub fn loosened(&self) -> Self {
        let loosen = |stretch: &Vec<Symbol>| {
            let mut loose = Vec::new();
            for (at, run) in stretch.split(|symbol| *symbol == Symbol::Any).enumerate() {
                if at > 0 {
                    loose.push(Symbol::Any);
                }
                let plain: String = run.iter().filter_map(Symbol::character).collect();
                loose.extend(symbols(&plain, LetterCase::Ignored));
            }
            loose
        };
        Self {
            stretches: self.stretches.iter().map(loosen).collect(),
            letter_case: LetterCase::Ignored,
        }
    }

    /// The most comparisons that one character of a text can take part in.
    pub fn steps_a_byte(&self) -> usize {
        1 + self.stretches.iter().map(Vec::len).max().unwrap_or(0)
    }

    pub fn matches(&self, text: &str) -> bool {
        match self.letter_case {
            LetterCase::Matters => self.fits(text),
            LetterCase::Ignored => self.fits(&fold(text)),
        }
    }

    fn fits(&self, text: &str) -> bool {
        let [first, middle @ .., last] = &self.stretches[..] else {
            // With no `%`, the one stretch must be the whole text.
            return after(&self.stretches[0], text) == Some("");
        };
        let Some(mut rest) = after(first, text) else {
            return false;
        };
        // The earliest place for each stretch leaves the most for the rest, so nothing is tried twice.
        for stretch in middle {
            match after_earliest(stretch, rest) {
                Some(later) => rest = later,
                None => return false,
            }
        }
        ends_with(last, rest)
    }
}

/// The symbols that match a text without wildcards.
fn symbols(plain: &str, letter_case: LetterCase) -> Vec<Symbol> {
    match letter_case {
        LetterCase::Matters => plain.chars().map(Symbol::Exactly).collect(),
        LetterCase::Ignored => fold(plain).chars().map(Symbol::Exactly).collect(),
    }
}

/// What follows `stretch`, if `text` starts with it.
fn after<'t>(stretch: &[Symbol], text: &'t str) -> Option<&'t str> {
    let mut characters = text.chars();
    for symbol in stretch {
        let found = characters.next()?;
        if matches!(*symbol, Symbol::Exactly(wanted) if wanted != found) {
            return None;
        }
    }
    Some(characters.as_str())
}

/// What follows the first place where `text` has `stretch`.
fn after_earliest<'t>(stretch: &[Symbol], text: &'t str) -> Option<&'t str> {
    tails(text).find_map(|tail| after(stretch, tail))
}

fn ends_with(stretch: &[Symbol], text: &str) -> bool {
    let tail_of_that_length = tails(text).rev().nth(stretch.len());
    tail_of_that_length.is_some_and(|tail| after(stretch, tail).is_some())
}

/// The text from each of its characters on, and last the empty text.
fn tails(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.char_indices().map(|(at, _)| &text[at..]).chain([""])
}

/// The text in lower case, with each character in its usual width.
fn fold(text: &str) -> CompactString {
    if text.is_ascii() {
        CompactString::from_str_to_lowercase(text)
    } else {
        text.nfkc().flat_map(char::to_lowercase).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::{LetterCase, Pattern};

    fn like(pattern: &str) -> Pattern {
        Pattern::new(pattern, Some('\\'), LetterCase::Matters).unwrap()
    }

    fn ilike(pattern: &str) -> Pattern {
        Pattern::new(pattern, Some('\\'), LetterCase::Ignored).unwrap()
    }

    #[test]
    fn an_underscore_stands_for_exactly_one_character() {
        assert!(like("caf_").matches("café"));
        assert!(!like("caf_").matches("caf"));
        assert!(!like("caf_").matches("cafés"));
    }

    #[test]
    fn stretches_match_in_order_and_do_not_overlap() {
        assert!(like("a%b%c").matches("a-b-b-c"));
        assert!(!like("%b%a%").matches("ab"));
        assert!(!like("ab%ba").matches("aba"));
    }

    #[test]
    fn an_escaped_wildcard_is_plain_text() {
        assert!(like("50\\%").matches("50%"));
        assert!(!like("50\\%").matches("500"));
    }

    #[test]
    fn a_pattern_cannot_end_with_its_escape() {
        let problem = Pattern::new("a!", Some('!'), LetterCase::Matters).unwrap_err();
        assert_eq!(
            problem,
            "A like pattern cannot end with its escape character."
        );
    }

    #[test]
    fn only_ilike_ignores_case_and_width() {
        assert!(ilike("tea%").matches("ＴＥＡ pot"));
        assert!(!like("tea%").matches("Tea pot"));
    }

    #[test]
    fn a_full_width_percent_sign_is_no_wildcard() {
        assert!(ilike("50％").matches("50%"));
        assert!(!ilike("50％").matches("500"));
    }
}

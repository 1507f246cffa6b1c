//! `like` and `ilike`.

use compact_str::CompactString;
use unicode_normalization::UnicodeNormalization;

use super::Checked;

#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    /// The stretches between `%` signs. `None` stands for `_`.
    stretches: Vec<Vec<Option<char>>>,
    folds: bool,
}

impl Pattern {
    /// With `folds`, letter case and character width do not matter.
    pub fn new(pattern: &str, escape: Option<char>, folds: bool) -> Checked<Self> {
        let (mut stretches, mut stretch, mut plain) = (Vec::new(), Vec::new(), String::new());
        // Folding a run of plain text at a time joins ﾀ and ﾞ, and keeps a full-width ％ from becoming a wildcard.
        let flush = |plain: &mut String, stretch: &mut Vec<_>| {
            let plain = std::mem::take(plain);
            stretch.extend(
                (if folds { fold(&plain) } else { plain.into() })
                    .chars()
                    .map(Some),
            );
        };
        let mut characters = pattern.chars();
        while let Some(character) = characters.next() {
            if Some(character) == escape {
                plain.push(
                    characters
                        .next()
                        .ok_or("A like pattern cannot end with its escape character.")?,
                );
            } else if character == '%' {
                flush(&mut plain, &mut stretch);
                stretches.push(std::mem::take(&mut stretch));
            } else if character == '_' {
                flush(&mut plain, &mut stretch);
                stretch.push(None);
            } else {
                plain.push(character);
            }
        }
        flush(&mut plain, &mut stretch);
        stretches.push(stretch);
        Ok(Self { stretches, folds })
    }

    /// Fixed texts, with anything between them.
    pub fn of_stretches(stretches: &[String]) -> Self {
        Self {
            stretches: stretches
                .iter()
                .map(|text| text.chars().map(Some).collect())
                .collect(),
            folds: false,
        }
    }

    pub fn matches(&self, text: &str) -> bool {
        if self.folds {
            self.fits(&fold(text))
        } else {
            self.fits(text)
        }
    }

    fn fits(&self, text: &str) -> bool {
        let [first, middle @ .., last] = &self.stretches[..] else {
            return after(&self.stretches[0], text) == Some("");
        };
        // The earliest place for each stretch leaves the most for the rest, so nothing is tried twice.
        let rest = after(first, text).and_then(|rest| {
            middle.iter().try_fold(rest, |rest, stretch| {
                tails(rest).find_map(|tail| after(stretch, tail))
            })
        });
        rest.and_then(|rest| tails(rest).rev().nth(last.len()))
            .is_some_and(|tail| after(last, tail).is_some())
    }
}

fn tails(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.char_indices().map(|(at, _)| &text[at..]).chain([""])
}

/// What follows `stretch`, if `text` starts with it.
fn after<'t>(stretch: &[Option<char>], text: &'t str) -> Option<&'t str> {
    let mut characters = text.chars();
    let fits = stretch.iter().all(|wanted| {
        characters
            .next()
            .is_some_and(|found| wanted.is_none_or(|c| c == found))
    });
    fits.then_some(characters.as_str())
}

fn fold(text: &str) -> CompactString {
    if text.is_ascii() {
        CompactString::from_str_to_lowercase(text)
    } else {
        text.nfkc().flat_map(char::to_lowercase).collect()
    }
}

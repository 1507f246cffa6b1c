//! Reads a stored key back into the blanks of its template.

use jiff::civil::DateTime;
use regex_lite::Regex;

use super::ColumnId;
use super::storage::Index;
use super::stored::Spelling;
use super::template::{Piece, Template};

pub struct KeyReader<'a> {
    pub template: &'a Template,
    /// The template's pieces, or just its first ones.
    pieces: &'a [Piece],
    /// It has a group for each piece.
    pattern: Regex,
}

impl<'a> KeyReader<'a> {
    /// A reader for each attribute of the partition key, and for those of the sort key as far as `sort_field`.
    pub fn all_up_to(index: &'a Index, sort_field: Option<ColumnId>) -> Vec<Self> {
        let whole = |template: &'a Template| Self::new(template, template.pieces.len());
        let mut readers: Vec<Self> = index.partition.iter().map(whole).collect();
        let Some(sort_field) = sort_field else {
            return readers;
        };
        for template in &index.sort {
            let is_the_field = |piece: &Piece| matches!(piece, Piece::Field { column, .. } if *column == sort_field);
            match template.pieces.iter().position(is_the_field) {
                None => readers.push(whole(template)),
                Some(at) => {
                    // The text after the field shows where its value ends.
                    readers.push(Self::new(template, template.pieces.len().min(at + 2)));
                    break;
                }
            }
        }
        readers
    }

    fn new(template: &'a Template, pieces: usize) -> Self {
        let end = if pieces == template.pieces.len() {
            "$"
        } else {
            ""
        };
        let pieces = &template.pieces[..pieces];
        let groups: String = pieces
            .iter()
            .map(|piece| format!("({})", pattern_of(piece)))
            .collect();
        let pattern = Regex::new(&format!("(?s)^{groups}{end}"))
            .expect("every literal in the pattern is escaped");
        Self {
            template,
            pieces,
            pattern,
        }
    }

    /// Each piece and its text; `None` if the key does not fit the template.
    pub fn blanks<'k>(&self, key: &'k str) -> Option<Vec<(&'a Piece, &'k str)>> {
        let groups = self.pattern.captures(key)?;
        Some(
            self.pieces
                .iter()
                .zip(groups.iter().skip(1).flatten().map(|group| group.as_str()))
                .collect(),
        )
    }

    /// The part of a key that these pieces spell, where the template goes on after them.
    pub fn start_with_more_after<'k>(&self, key: &'k str) -> Option<&'k str> {
        let start = self.pattern.find(key)?.as_str();
        (self.pieces.len() < self.template.pieces.len()).then_some(start)
    }
}

fn pattern_of(piece: &Piece) -> String {
    match piece {
        Piece::Literal(text) => regex_lite::escape(text),
        Piece::Shard { .. } => r"\d+".into(),
        // The signs between a date's digits show where it ends, even if they are those between the key's pieces.
        Piece::Moment {
            spelling: Spelling::Pattern { pattern, .. },
            ..
        } => {
            let sample =
                Spelling::render_wall(pattern, DateTime::constant(2026, 12, 28, 22, 22, 22, 0));
            let signs = sample
                .split(char::is_alphanumeric)
                .filter(|sign| !sign.is_empty());
            signs
                .map(|sign| format!(".*?{}", regex_lite::escape(sign)))
                .collect::<String>()
                + ".*?"
        }
        Piece::Field { .. } | Piece::Moment { .. } | Piece::Unknown => ".*?".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::Catalog;

    fn catalog() -> Catalog {
        let config = "timezone = 'UTC'
            [datasets.d]
            table = 'T'
            fields = { status.type = 'text', day.type = 'date' }
            indexes = [{ name = 'I', partition.pk = 'O.{day:%Y#%m}#{0..3}', sort.sk = '{status}#{day}' }]";
        Catalog::parse(config).unwrap()
    }

    #[test]
    fn a_key_is_read_by_its_own_template_only() {
        let catalog = catalog();
        let readers = KeyReader::all_up_to(&catalog.storage(&catalog.datasets[0]).indexes[0], None);
        let texts = |key| {
            readers[0]
                .blanks(key)
                .map(|blanks| Vec::from_iter(blanks.into_iter().map(|(_, text)| text)))
        };
        assert_eq!(
            texts("O.2026#12#17"),
            Some(vec!["O.", "2026#12", "#", "17"])
        );
        assert_eq!(texts("OX2026#12#1"), None);
    }

    #[test]
    fn a_sort_key_is_read_as_far_as_the_text_after_its_field() {
        let catalog = catalog();
        let readers =
            KeyReader::all_up_to(&catalog.storage(&catalog.datasets[0]).indexes[0], Some(0));
        assert_eq!(
            readers[1].start_with_more_after("paid#2026-12-01"),
            Some("paid#")
        );
    }
}

//! Key templates: text with blanks, such as `ORDER#{ordered_at:%Y-%m@UTC}#{0..9}`.

use jiff::tz::TimeZone;

use super::ColumnId;
use super::dataset::Dataset;
use super::stored::{Case, Spelling};
use crate::value::Type;

/// One key attribute of a table or an index.
#[derive(Clone, Debug)]
pub struct Template {
    pub attribute: String,
    pub is_number: bool,
    pub pieces: Vec<Piece>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Literal(String),
    /// A text or number field, padded with zeros to `width`, and perhaps put in one letter case.
    Field {
        column: ColumnId,
        width: usize,
        case: Option<Case>,
    },
    /// A date or time field.
    Moment {
        column: ColumnId,
        spelling: Spelling,
    },
    /// A shard's number, padded with zeros to `width`.
    Shard {
        shards: Shards,
        width: usize,
    },
    /// `{*}`: text that no field explains.
    Unknown,
}

/// A range of shard numbers, both ends included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shards {
    pub first: u32,
    pub last: u32,
}

impl Shards {
    /// Every shard's number is below this.
    pub const LIMIT: u32 = 1000;

    pub fn count(self) -> u32 {
        self.last - self.first + 1
    }
}

impl Template {
    pub fn columns(&self) -> impl Iterator<Item = ColumnId> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Field { column, .. } | Piece::Moment { column, .. } => Some(*column),
            _ => None,
        })
    }

    /// Its fixed texts, in the form of a pattern that has anything between one and the next.
    pub fn stretches(&self) -> Vec<String> {
        let mut stretches = Vec::new();
        let mut stretch = String::new();
        for piece in &self.pieces {
            match piece {
                Piece::Literal(text) => stretch += text,
                _ => stretches.push(std::mem::take(&mut stretch)),
            }
        }
        stretches.push(stretch);
        stretches
    }
}

pub(super) fn parse_pieces(text: &str, dataset: &Dataset) -> Result<Vec<Piece>, String> {
    let mut pieces = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        if let Some(opened) = rest.strip_prefix('{') {
            let Some((blank, after)) = opened.split_once('}') else {
                return Err(format!("`{text}` has a {{ with no }}."));
            };
            pieces.push(parse_blank(blank.trim(), dataset)?);
            rest = after;
        } else {
            let (literal, after) = rest.split_at(rest.find('{').unwrap_or(rest.len()));
            if literal.contains('}') {
                return Err(format!("`{text}` has a }} with no {{ before it."));
            }
            pieces.push(Piece::Literal(literal.into()));
            rest = after;
        }
    }
    Ok(pieces)
}

fn parse_blank(blank: &str, dataset: &Dataset) -> Result<Piece, String> {
    if blank == "*" {
        return Ok(Piece::Unknown);
    }
    if let Some((first, last)) = blank.split_once("..") {
        return parse_shards(first, last).ok_or_else(|| {
            let limit = Shards::LIMIT;
            format!(
                "{{{blank}}} is no range of shards. Write both ends, below {limit}, as in {{0..9}}."
            )
        });
    }
    match blank.split_once(':') {
        Some((name, format)) => formatted_field(name, format, dataset),
        None => field_as_stored(blank, dataset),
    }
}

fn parse_shards(first: &str, last: &str) -> Option<Piece> {
    let shards = Shards {
        first: first.parse().ok()?,
        last: last.parse().ok()?,
    };
    let width = if first.starts_with('0') {
        first.len()
    } else {
        0
    };
    (shards.first <= shards.last && shards.last < Shards::LIMIT)
        .then_some(Piece::Shard { shards, width })
}

fn field_as_stored(name: &str, dataset: &Dataset) -> Result<Piece, String> {
    let column = dataset.stored_field(name)?;
    let stored = dataset.columns[column].stored();
    if let Some(spelling) = stored.and_then(|stored| stored.spelling.clone()) {
        return Ok(Piece::Moment { column, spelling });
    }
    let is_respelt = stored
        .is_some_and(|stored| stored.cents || stored.amount.is_some() || stored.case.is_some());
    if is_respelt || dataset.columns[column].ty.element().is_some() {
        return Err(format!(
            "{name} is not read as it is stored, so a key cannot be made from it. Write {{*}} in its place."
        ));
    }
    Ok(Piece::Field {
        column,
        width: 0,
        case: None,
    })
}

fn formatted_field(name: &str, format: &str, dataset: &Dataset) -> Result<Piece, String> {
    let column = dataset.stored_field(name)?;
    let ty = dataset.columns[column].ty;
    if let Some((case, _)) = Case::ALL
        .into_iter()
        .find(|(_, word)| *word == format && ty == Type::Text)
    {
        return Ok(Piece::Field {
            column,
            width: 0,
            case: Some(case),
        });
    }
    if !ty.has_day() {
        return match format
            .strip_prefix('0')
            .and_then(|width| width.parse::<u8>().ok())
        {
            Some(width) => Ok(Piece::Field {
                column,
                width: width.into(),
                case: None,
            }),
            None => Err(format!(
                "{name} is no date or time, so it takes only a width, as in {{{name}:06}}, or for a text lower or upper."
            )),
        };
    }
    let spelling = match format.split_once('@') {
        Some((format, zone)) => Spelling::parse(format, Some(zone_named(zone)?))?,
        None => Spelling::parse(format, None)?,
    };
    if ty == Type::Date && !matches!(spelling, Spelling::Pattern { .. }) {
        return Err(format!(
            "{name} is a date, and an epoch needs a field of type time."
        ));
    }
    Ok(Piece::Moment { column, spelling })
}

pub fn zone_named(name: &str) -> Result<TimeZone, String> {
    let iana_name = if name == "JST" { "Asia/Tokyo" } else { name };
    match TimeZone::get(iana_name) {
        Ok(zone) if !zone.is_unknown() => Ok(zone),
        _ => Err(format!(
            "`{name}` is no time zone. Use an IANA name; the nearest is {}.",
            nearest_zone(name)
        )),
    }
}

fn nearest_zone(name: &str) -> String {
    let likeness = |known: &str| {
        let city = known.rsplit('/').next().unwrap_or_default();
        strsim::jaro(name, known).max(strsim::jaro(name, city))
    };
    let known = jiff::tz::db().available().map(|name| name.to_string());
    known
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        .unwrap_or("UTC".into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::Catalog;

    fn pieces(text: &str) -> Result<Vec<Piece>, String> {
        let config = "timezone = 'UTC'
            [datasets.d]
            table = 'T'
            scan = true
            fields = { id.type = 'number', day.type = 'date' }";
        parse_pieces(text, &Catalog::parse(config).unwrap().datasets[0])
    }

    #[test]
    fn text_and_blanks_take_turns() {
        let expected = [
            Piece::Literal("O#".into()),
            Piece::Field {
                column: 0,
                width: 6,
                case: None,
            },
            Piece::Literal("#".into()),
            Piece::Shard {
                shards: Shards { first: 0, last: 15 },
                width: 2,
            },
            Piece::Unknown,
        ];
        assert_eq!(pieces("O#{id:06}#{00..15}{ * }").unwrap(), expected);
    }

    #[test]
    fn a_blank_parts_two_stretches() {
        let template = Template {
            attribute: "PK".into(),
            is_number: false,
            pieces: pieces("A#{id}#B").unwrap(),
        };
        assert_eq!(template.stretches(), ["A#", "#B"]);
    }

    #[test]
    fn a_slip_is_named() {
        for (text, problem) in [
            ("a}", "has a } with no {"),
            ("{0..1000}", "below 1000"),
            ("{id:%Y}", "takes only a width"),
            ("{day:epoch_millis}", "an epoch needs a field of type time"),
        ] {
            assert!(pieces(text).unwrap_err().contains(problem), "{text}");
        }
    }
}

//! Key templates: text with blanks, such as `ORDER#{ordered_at:%Y-%m@UTC}#{0..9}`.

use jiff::tz::TimeZone;

use super::{ColumnId, Dataset, Spelling};
use crate::value::Type;

const MAX_SHARDS: u32 = 1000;

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Literal(String),
    /// A text or number field, padded with zeros to `width`.
    Field {
        column: ColumnId,
        width: usize,
    },
    /// A date or time field.
    Moment {
        column: ColumnId,
        spelling: Spelling,
    },
    Shard {
        first: u32,
        last: u32,
        width: usize,
    },
    /// `{*}`: text that no field explains.
    Unknown,
}

/// One key attribute of a table or an index.
#[derive(Clone, Debug)]
pub struct Template {
    pub attribute: String,
    pub is_number: bool,
    pub pieces: Vec<Piece>,
}

impl Template {
    pub(super) fn parse(
        attribute: &str,
        text: &str,
        is_number: bool,
        dataset: &Dataset,
    ) -> Result<Self, String> {
        let (mut pieces, mut rest) = (Vec::new(), text);
        while !rest.is_empty() {
            let (literal, after) = rest
                .split_once('{')
                .map_or((rest, None), |(literal, after)| (literal, Some(after)));
            if literal.contains('}') {
                return Err(format!("`{text}` has a }} with no {{ before it."));
            }
            pieces.extend((!literal.is_empty()).then(|| Piece::Literal(literal.into())));
            let Some(after) = after else { break };
            let (blank, after) = after
                .split_once('}')
                .ok_or_else(|| format!("`{text}` has a {{ with no }}."))?;
            pieces.push(parse_blank(blank.trim(), dataset)?);
            rest = after;
        }
        if pieces.is_empty() {
            return Err(format!(
                "The template of {attribute} is empty. Write a constant or a blank such as {{id}}."
            ));
        }
        Ok(Self {
            attribute: attribute.into(),
            is_number,
            pieces,
        })
    }

    pub fn columns(&self) -> impl Iterator<Item = ColumnId> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Field { column, .. } | Piece::Moment { column, .. } => Some(*column),
            _ => None,
        })
    }
}

fn parse_blank(blank: &str, dataset: &Dataset) -> Result<Piece, String> {
    if blank == "*" {
        return Ok(Piece::Unknown);
    }
    if let Some((from, to)) = blank.split_once("..") {
        return match (from.parse::<u32>(), to.parse::<u32>()) {
            (Ok(first), Ok(last)) if first <= last && last < MAX_SHARDS => Ok(Piece::Shard {
                first,
                last,
                width: if from.starts_with('0') { from.len() } else { 0 },
            }),
            _ => Err(format!(
                "{{{blank}}} is no range of shards. Write both ends, below {MAX_SHARDS}, as in {{0..9}}."
            )),
        };
    }
    let (name, format) = blank
        .split_once(':')
        .map_or((blank, None), |(name, format)| (name, Some(format)));
    let column = dataset.stored_field(name)?;
    let (ty, stored) = (dataset.columns[column].ty, dataset.columns[column].stored());
    let own_spelling = stored.and_then(|stored| stored.spelling.clone());
    match (format, own_spelling) {
        (None, Some(spelling)) => Ok(Piece::Moment { column, spelling }),
        (None, None) if stored.is_some_and(|stored| stored.cents) => Err(format!(
            "{name} is stored in cents, which a key cannot hold. Write {{*}} in its place."
        )),
        (None, None) => Ok(Piece::Field { column, width: 0 }),
        (Some(format), None) => match format
            .strip_prefix('0')
            .and_then(|width| width.parse::<u8>().ok())
        {
            Some(width) => Ok(Piece::Field {
                column,
                width: width.into(),
            }),
            None => Err(format!(
                "{name} is no date or time, so it takes only a width, as in {{{name}:06}}."
            )),
        },
        (Some(format), Some(_)) => {
            let (format, zone) = match format.split_once('@') {
                Some((format, zone)) => (format, Some(zone_named(zone)?)),
                None => (format, None),
            };
            let spelling = Spelling::parse(format, zone)?;
            if ty == Type::Date && matches!(spelling, Spelling::Epoch { .. }) {
                return Err(format!(
                    "{name} is a date, and an epoch needs a field of type time."
                ));
            }
            Ok(Piece::Moment { column, spelling })
        }
    }
}

pub fn zone_named(name: &str) -> Result<TimeZone, String> {
    TimeZone::get(if name == "JST" { "Asia/Tokyo" } else { name })
        .ok()
        .filter(|zone| !zone.is_unknown())
        .ok_or_else(|| {
            let names: Vec<String> = jiff::tz::db()
                .available()
                .map(|name| name.to_string())
                .collect();
            let likeness = |known: &&String| {
                let city = known.rsplit('/').next().unwrap_or_default();
                strsim::jaro(name, known).max(strsim::jaro(name, city))
            };
            let nearest = names
                .iter()
                .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
                .map_or("UTC", String::as_str);
            format!("`{name}` is no time zone. Use an IANA name; the nearest is {nearest}.")
        })
}

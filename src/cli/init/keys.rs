//! Explains a key attribute as a template: the pieces that spell it for every sampled item.

use std::collections::BTreeSet;

use jiff::tz::{Offset, TimeZone};
use serde_json::Value as Json;

use super::fields::{Field, text_at, usable_name};
use super::kinds::Kind;
use super::words;
use crate::catalog::{Spelling, Stored};
use crate::value::{Type, Value};

const PATTERNS: [&str; 13] = [
    "%Y-%m-%dT%H:%M:%S",
    "%Y%m%d%H%M%S",
    "%Y-%m-%dT%H",
    "%Y-%m-%d#%H",
    "%Y%m%d%H",
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y#%m#%d",
    "%Y%m%d",
    "%Y-%m",
    "%Y/%m",
    "%Y%m",
    "%Y",
];

#[derive(Clone, Default)]
pub struct Explained {
    pub text: String,
    /// The fields that its blanks name, as positions.
    pub fields: Vec<usize>,
    pub shards: Option<String>,
}

pub struct Explainer<'a> {
    pub items: &'a [&'a Json],
    pub kinds: &'a [Kind<'a>],
    pub kind_attribute: Option<&'a str>,
    pub zone: &'a TimeZone,
}

/// Each item that has the key, and what is left of it to explain.
type Rests<'a> = Vec<(usize, &'a str)>;

/// A blank, and how many bytes of each rest it spells.
struct Fit {
    blank: String,
    field: usize,
    lengths: Vec<usize>,
}

impl<'a> Explainer<'a> {
    /// Adds to `fields` whatever only the key holds. `is_table_key` means that fixed text will filter items.
    pub fn explain(
        &self,
        attribute: &str,
        is_partition: bool,
        is_table_key: bool,
        fields: &mut Vec<Field>,
    ) -> Explained {
        let path = [attribute.to_string()];
        let mut rests: Rests = self
            .items
            .iter()
            .enumerate()
            .filter_map(|(at, item)| Some((at, text_at(item, &path)?)))
            .collect();
        if let Some(own) = fields.iter().position(|field| field.stored.path == path) {
            return self.explain_own(own, &rests, fields);
        }
        let mut explained = Explained::default();
        while rests.iter().any(|(_, rest)| !rest.is_empty()) {
            let lengths = if let Some(fit) = self.best_fit(&rests, fields, &explained.text) {
                explained.text += &format!("{{{}}}", fit.blank);
                explained.fields.push(fit.field);
                fit.lengths
            } else if let Some(literal) = common_literal(&rests, is_table_key)
                .filter(|literal| !(is_partition && is_a_value(literal, &explained.text, &rests)))
            {
                explained.text += literal;
                vec![literal.len(); rests.len()]
            } else if let Some((range, lengths)) = shards(&rests).filter(|_| is_partition) {
                explained.text += &format!("{{{range}}}");
                explained.shards = Some(range);
                lengths
            } else if let Some(field) = self.field_from_key(&path, &explained.text, &rests, fields)
            {
                explained.text += &format!("{{{}}}", field.name);
                explained.fields.push(fields.len());
                let lengths = rests
                    .iter()
                    .map(|(item, _)| field.texts[*item].as_ref().map_or(0, String::len))
                    .collect();
                fields.push(field);
                lengths
            } else {
                break;
            };
            rests
                .iter_mut()
                .zip(lengths)
                .for_each(|((_, rest), length)| *rest = &rest[length..]);
        }
        if explained.text.is_empty() || rests.iter().any(|(_, rest)| !rest.is_empty()) {
            explained.text += "{*}";
        }
        explained
    }

    /// A key that is a field is its own template, unless it is a day or month cut from a time in some zone but the shop's.
    fn explain_own(&self, own: usize, rests: &Rests, fields: &mut [Field]) -> Explained {
        let is_whole = |fit: &Fit| {
            fit.lengths
                .iter()
                .zip(rests)
                .all(|(length, (_, rest))| *length == rest.len())
        };
        let is_whole_time = fields[own].ty == Type::Time
            && rests[0]
                .1
                .split_once('T')
                .is_none_or(|(_, hour)| hour.len() > 2);
        let sources =
            (0..fields.len()).filter(|at| *at != own && !fields[*at].is_private && !is_whole_time);
        let sources = sources.filter(|at| {
            fields[*at].ty == Type::Time
                || (fields[*at].ty == Type::Date && fields[own].ty != Type::Date)
        });
        // A date that lags its order by a day or so would pass for one cut in a far zone.
        let may_lag = super::has_word(
            &fields[own].name,
            "ship shipped shipping delivered delivery due paid required 出荷 配達",
        );
        let cut = sources
            .flat_map(|at| self.moment_fits(rests, fields, at, !may_lag))
            .find(is_whole);
        let in_shops_zone = format!("@{}", self.zone.iana_name().unwrap_or_default());
        let (blank, field) = match cut {
            Some(fit) if fields[own].ty == Type::Date && fit.blank.ends_with(&in_shops_zone) => {
                fields[own].day_of = Some(fields[fit.field].name.clone());
                (fields[own].name.clone(), own)
            }
            Some(fit) => {
                let time = &fields[fit.field].name;
                fields[own].description = Some(format!(
                    "A key cut from {time}, maybe in another zone: filter and group by {time}."
                ));
                (fit.blank, fit.field)
            }
            None if fields[own].is_private => {
                return Explained {
                    text: "{*}".into(),
                    ..Explained::default()
                };
            }
            None => (fields[own].name.clone(), own),
        };
        Explained {
            text: format!("{{{blank}}}"),
            fields: vec![field],
            shards: None,
        }
    }

    fn best_fit(&self, rests: &Rests, fields: &[Field], before: &str) -> Option<Fit> {
        let mut fits = Vec::new();
        for (at, field) in fields
            .iter()
            .enumerate()
            .filter(|(_, field)| !field.is_private && field.ty != Type::Bool)
        {
            let is_from_key = !field.stored.prefix.is_empty();
            // Among few items, two ids can be equal by chance.
            let is_chance = !field.ty.has_day()
                && !is_from_key
                && field.distinct().len() < 2
                && rests[0].1.starts_with(|c: char| c.is_ascii_digit());
            let is_other_id =
                is_from_key && !field.ty.has_day() && !before.ends_with(&field.stored.prefix);
            if is_chance || is_other_id || self.kind_attribute == Some(&field.stored.path[0]) {
                continue;
            }
            let width = rests[0].1.bytes().take_while(u8::is_ascii_digit).count();
            fits.extend(fit(field.name.clone(), at, rests, |item| {
                Vec::from_iter(field.texts[item].clone())
            }));
            if field.ty.has_day() {
                fits.extend(self.moment_fits(rests, fields, at, true));
            } else if width > 1 {
                let padded = |item: usize| {
                    field.texts[item]
                        .iter()
                        .map(|text| format!("{text:0>width$}"))
                        .collect()
                };
                fits.extend(fit(format!("{}:0{width}", field.name), at, rests, padded));
            }
        }
        // Of fits that spell as much, the first is taken, and one whose zone is known comes before one whose zone is not.
        let is_vague = |fit: &Fit| {
            fields[fit.field].ty == Type::Time
                && fit.blank.contains('%')
                && !fit.blank.contains('@')
        };
        fits.into_iter().min_by_key(|fit| {
            (
                std::cmp::Reverse(fit.lengths.iter().sum::<usize>()),
                is_vague(fit),
                !fields[fit.field].is_always_present(),
            )
        })
    }

    /// The ways in which a date or time field spells the start of each rest. Where UTC and the shop's zone fit alike, or
    /// only some other does, no zone is named, and reads are widened to suit any.
    fn moment_fits(
        &self,
        rests: &Rests,
        fields: &[Field],
        at: usize,
        tries_any_zone: bool,
    ) -> Vec<Fit> {
        let (field, mut fits) = (&fields[at], Vec::new());
        let mut own_zones = vec![self.zone.clone()];
        own_zones.extend(
            (*self.zone != TimeZone::UTC && field.ty == Type::Time).then_some(TimeZone::UTC),
        );
        for pattern in PATTERNS
            .into_iter()
            .filter(|pattern| field.ty == Type::Time || !pattern.contains("%H"))
        {
            let in_zones = |zones: &[TimeZone], named: &str| {
                let spell = |item: usize| {
                    zones
                        .iter()
                        .filter_map(|zone| field.values[item].wall(zone))
                        .map(|wall| Spelling::render_wall(pattern, wall))
                        .collect()
                };
                fit(format!("{}:{pattern}{named}", field.name), at, rests, spell)
            };
            let named = |zone: &TimeZone| {
                if field.ty == Type::Time {
                    format!("@{}", zone.iana_name().unwrap_or("UTC"))
                } else {
                    String::new()
                }
            };
            let mut found: Vec<_> = own_zones
                .iter()
                .filter_map(|zone| in_zones(std::slice::from_ref(zone), &named(zone)))
                .collect();
            if field.ty == Type::Time
                && (found.len() == 2
                    || (found.is_empty() && tries_any_zone && !pattern.contains("%H")))
            {
                let far = [-12, 0, 14].map(|hours| TimeZone::fixed(Offset::constant(hours)));
                found = Vec::from_iter(in_zones(&far, ""));
            }
            fits.extend(found);
        }
        for (name, unit) in [("epoch_millis", 1), ("epoch_seconds", 1000)] {
            let spell = |item: usize| {
                if let Value::Time(instant) = field.values[item] {
                    vec![(instant.as_millisecond() / unit).to_string()]
                } else {
                    Vec::new()
                }
            };
            fits.extend(fit(format!("{}:{name}", field.name), at, rests, spell));
        }
        fits
    }

    /// What an id after `word` is an id of: `c#12345` is a customer's, if the table has such a kind.
    fn owner_of(&self, word: &str) -> Option<String> {
        let is_word = |fixed: &&str| fixed.eq_ignore_ascii_case(word);
        let kinds = self
            .kinds
            .iter()
            .filter(|kind| kind.name.starts_with(word) && kind.words.iter().any(is_word));
        let kind = kinds.min_by_key(|kind| (!kind.words.iter().all(is_word), kind.name.len()))?;
        if kind.words.last().is_some_and(is_word) {
            Some(kind.name.clone())
        } else {
            words(&kind.name).into_iter().next()
        }
    }

    /// A field for the next piece of the key, which no attribute holds.
    fn field_from_key(
        &self,
        path: &[String],
        before: &str,
        rests: &Rests,
        fields: &[Field],
    ) -> Option<Field> {
        let mut stored = Stored::at(path.to_vec());
        if !before.contains('{') && rests.iter().all(|(_, rest)| !rest.contains('#')) {
            stored.prefix = before.into();
        } else if before.is_empty() || before.ends_with('#') {
            stored.part = Some(before.matches('#').count());
        } else {
            return None;
        }
        let word = words(before.rsplit('}').next().unwrap_or_default()).pop();
        let owner = word.as_ref().and_then(|word| self.owner_of(word));
        let mut field = Field::infer(String::new(), stored, self.items, true, self.zone)
            .filter(|field| !field.is_private)?;
        let name = match (field.ty, owner.as_ref().or(word.as_ref())) {
            (Type::Date, _) => "day".into(),
            (Type::Time, _) => "time".into(),
            (_, Some(word)) if super::has_word(word, "status state type") => word.clone(),
            (_, Some(word)) => format!("{word}_id"),
            (_, None) => words(&path[0]).join("_"),
        };
        field.name = usable_name(&[name], &Vec::from_iter(fields));
        let spells = |(item, rest): &(usize, &str)| {
            field.texts[*item]
                .as_ref()
                .is_some_and(|text| !text.is_empty() && rest.starts_with(text))
        };
        rests.iter().all(spells).then_some(field)
    }
}

/// Whether one of `spellings` starts each rest, and ends where a word or a number does.
fn fit(
    blank: String,
    field: usize,
    rests: &Rests,
    spellings: impl Fn(usize) -> Vec<String>,
) -> Option<Fit> {
    let lengths = rests.iter().map(|(item, rest)| {
        let ends_cleanly = |text: &String| {
            !text.is_empty()
                && rest.strip_prefix(text.as_str()).is_some_and(|after| {
                    after == "Z"
                        || after.starts_with("Z#")
                        || !after.starts_with(char::is_alphanumeric)
                })
        };
        spellings(*item)
            .iter()
            .find(|text| ends_cleanly(text))
            .map(String::len)
    });
    Some(Fit {
        blank,
        field,
        lengths: lengths.collect::<Option<_>>()?,
    })
}

/// A sign or a word that starts every rest.
fn common_literal<'r>(rests: &Rests<'r>, must_stand_alone: bool) -> Option<&'r str> {
    let token = |rest: &'r str| {
        let first = rest
            .chars()
            .next()
            .filter(|first| !first.is_numeric() && !"{}".contains(*first))?;
        let length = if first.is_alphabetic() {
            rest.find(|c: char| !c.is_alphabetic() && c != '_')
                .unwrap_or(rest.len())
        } else {
            first.len_utf8()
        };
        let stands_alone = !first.is_alphabetic()
            || rest[length..]
                .chars()
                .next()
                .is_none_or(|next| "#|:".contains(next));
        (stands_alone || !must_stand_alone).then(|| &rest[..length])
    };
    token(rests[0].1).filter(|literal| rests.iter().all(|(_, rest)| token(rest) == Some(literal)))
}

/// Small numbers that run from 0 or 1 with few gaps, each shared by many items.
fn shards(rests: &Rests) -> Option<(String, Vec<usize>)> {
    let digits: Vec<_> = rests
        .iter()
        .map(|(_, rest)| rest.split('#').next().unwrap_or_default())
        .collect();
    let numbers = digits
        .iter()
        .map(|text| text.parse::<u16>().ok().filter(|number| *number < 1000))
        .collect::<Option<BTreeSet<_>>>()?;
    let (first, last) = (*numbers.first()?, *numbers.last()?);
    let width = if digits
        .iter()
        .any(|text| text.len() > 1 && text.starts_with('0'))
    {
        digits[0].len()
    } else {
        0
    };
    let is_sharded =
        first <= 1 && numbers.len() * 2 > last.into() && digits.len() >= numbers.len() * 3;
    is_sharded.then(|| {
        (
            format!("{:0width$}..{last:0width$}", 0),
            digits.iter().map(|text| text.len()).collect(),
        )
    })
}

/// The last word of `TENANT#acme` is a value, even if every sampled item has the same.
fn is_a_value(literal: &str, before: &str, rests: &Rests) -> bool {
    let follows_a_word = before
        .strip_suffix('#')
        .is_some_and(|start| start.ends_with(char::is_alphabetic));
    follows_a_word && rests[0].1 == literal && literal.contains(char::is_lowercase)
}

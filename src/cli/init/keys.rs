//! Explains a key attribute as a template: the pieces that spell it for every sampled item.
//!
//! The item's own attributes explain what they can. What is left is fixed text only where it can be nothing else, and
//! otherwise a field of its own, or `{*}`.

use std::collections::BTreeSet;

use jiff::tz::{Offset, TimeZone};
use serde_json::Value as Json;

use super::attributes::text_of;
use super::fields::Field;
use super::names::{self, has_word, words};
use super::{conventions, key_text};
use crate::catalog::{Case, Shards, Spelling, Stored};
use crate::value::{Type, Value};

const PATTERNS: [&str; 14] = [
    "%Y-%m-%dT%H:%M:%S",
    "%Y-%m-%dt%H:%M:%S",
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
/// A date with one of these names lags its order by a day or so, and would pass for one cut in a far zone.
const LAGGING_WORDS: &str = "ship shipped shipping delivered delivery due paid required 出荷 配達";

#[derive(Clone, Default)]
pub struct Template {
    pub text: String,
    /// The fields that its blanks name, as positions.
    pub fields: Vec<usize>,
    /// What was guessed in it, each as a sentence.
    pub guesses: Vec<String>,
}

pub struct Explainer<'a> {
    pub items: &'a [&'a Json],
    /// The words that tell these items' kind from others.
    pub kind_words: &'a [String],
    pub zone: &'a TimeZone,
}

/// A key attribute, and the first use that the table makes of it.
#[derive(Clone, Copy)]
pub struct KeyAttribute<'a> {
    pub name: &'a str,
    pub is_partition: bool,
    /// It is part of the table's own key, whose fixed text also decides which items are of the kind.
    pub is_own: bool,
}

/// What is left to explain of one item's key.
struct Rest<'a> {
    item: usize,
    text: &'a str,
}

/// The next stretch of a template, and how many bytes of each rest it spells.
struct Step {
    text: String,
    field: Option<usize>,
    lengths: Vec<usize>,
}

impl Template {
    pub fn unknown() -> Self {
        Self {
            text: "{*}".into(),
            fields: Vec::new(),
            guesses: Vec::new(),
        }
    }

    /// The stretches of text between its blanks, of which any may be empty.
    pub fn fixed_text(&self) -> impl Iterator<Item = &str> {
        self.text.split(['{', '}']).step_by(2)
    }

    /// The same fixed text, with no claim of what stands between.
    pub fn without_blanks(&self) -> Self {
        Self {
            text: Vec::from_iter(self.fixed_text()).join("{*}"),
            fields: Vec::new(),
            guesses: Vec::new(),
        }
    }
}

impl Step {
    fn bytes(&self) -> usize {
        self.lengths.iter().sum()
    }
}

impl Explainer<'_> {
    /// Adds to `fields` whatever only the key holds. Some item must have the attribute.
    pub fn explain(&self, key: KeyAttribute, fields: &mut Vec<Field>) -> Template {
        let texts = self.items.iter().map(|item| text_of(&item[key.name]));
        let mut rests: Vec<Rest> = texts
            .enumerate()
            .filter_map(|(item, text)| Some(Rest { item, text: text? }))
            .collect();
        if rests.is_empty() {
            return Template::unknown();
        }
        if let Some(own) = fields.iter().position(|field| field.is_whole(key.name)) {
            return self.explain_own(own, &rests, fields);
        }
        let separator = key_text::separator(rests[0].text);
        let mut template = Template::default();
        while rests.iter().any(|rest| !rest.text.is_empty()) {
            let step = (self.best_fit(&rests, fields, &template.text))
                .or_else(|| self.fixed_text(key, separator, &rests, &template.text))
                .or_else(|| shards(key, &rests, &template, fields))
                .or_else(|| self.new_field(key, separator, &rests, &template.text, fields));
            let Some(step) = step else {
                template.text += "{*}";
                break;
            };
            template
                .guesses
                .extend(guess_in(&step, key, &rests, fields, &template.text));
            template.text += &step.text;
            template.fields.extend(step.field);
            for (rest, length) in rests.iter_mut().zip(step.lengths) {
                rest.text = &rest.text[length..];
            }
        }
        template
    }

    /// A key that is a field is its own template, unless it is a day or month cut from a time in some zone but the shop's.
    fn explain_own(&self, own: usize, rests: &[Rest], fields: &mut [Field]) -> Template {
        let field = &fields[own];
        let is_whole_time = field.ty == Type::Time
            && rests[0]
                .text
                .split_once('T')
                .is_none_or(|(_, hour)| hour.len() > 2);
        let may_be_source = |at: &usize| {
            let is_finer = fields[*at].ty == Type::Time
                || (fields[*at].ty == Type::Date && field.ty != Type::Date);
            *at != own && fields[*at].is_used() && is_finer && !is_whole_time
        };
        let tries_any_zone = !has_word(&field.name, LAGGING_WORDS);
        let mut cuts = (0..fields.len())
            .filter(may_be_source)
            .flat_map(|at| self.moment_fits(rests, fields, at, tries_any_zone));
        let all_bytes: usize = rests.iter().map(|rest| rest.text.len()).sum();
        let as_itself = Template {
            text: format!("{{{}}}", field.name),
            fields: vec![own],
            guesses: Vec::new(),
        };
        let Some(Step {
            text,
            field: Some(time),
            ..
        }) = cuts.find(|cut| cut.bytes() == all_bytes)
        else {
            let is_spelt_as_read = field.is_used() && field.stored.case.is_none();
            return if is_spelt_as_read {
                as_itself
            } else {
                Template::unknown()
            };
        };

        let time_name = fields[time].name.clone();
        if field.ty == Type::Date
            && text.ends_with(&format!("@{}}}", self.zone.iana_name().unwrap_or_default()))
        {
            fields[own].day_of = Some(time_name);
            return as_itself;
        }
        if field.ty == Type::Time {
            fields[own].omission = Some("it is a key that is cut from another time");
        }
        fields[own].description = Some(format!(
            "A key cut from {time_name}, maybe in another zone: filter and group by {time_name}."
        ));
        Template {
            text,
            fields: vec![time],
            guesses: Vec::new(),
        }
    }

    /// The field that spells the most of what is left.
    fn best_fit(&self, rests: &[Rest], fields: &[Field], before: &str) -> Option<Step> {
        let mut fits = Vec::new();
        for (at, field) in fields
            .iter()
            .enumerate()
            .filter(|(_, field)| may_explain(field, rests, before))
        {
            let is_spelt_as_read = field.stored.case.is_none() && field.stored.amount.is_none();
            if is_spelt_as_read {
                fits.extend(fit(&field.name, at, rests, |item| {
                    Vec::from_iter(field.texts[item].clone())
                }));
            }
            if field.ty.has_day() {
                fits.extend(self.moment_fits(rests, fields, at, true));
                continue;
            }
            for (case, word) in Case::ALL.into_iter().filter(|_| field.ty == Type::Text) {
                let spell = |item: usize| {
                    Vec::from_iter(
                        field.texts[item]
                            .as_ref()
                            .map(|text| case.apply(text).into()),
                    )
                };
                fits.extend(fit(&format!("{}:{word}", field.name), at, rests, spell));
            }
            let width = rests[0].text.bytes().take_while(u8::is_ascii_digit).count();
            if width > 1 && is_spelt_as_read {
                let pad = |item: usize| {
                    Vec::from_iter(
                        field.texts[item]
                            .as_ref()
                            .map(|text| format!("{text:0>width$}")),
                    )
                };
                fits.extend(fit(&format!("{}:0{width}", field.name), at, rests, pad));
            }
        }
        // ElectroDB puts every value in lower case, including those that were so already in the sample.
        let folds_case = conventions::is_all_fixed_but_for_attributes(before);
        fits.into_iter().min_by_key(|fit| {
            let field = fit.field.map(|at| &fields[at]);
            let names_no_zone = field.is_some_and(|field| field.ty == Type::Time)
                && fit.text.contains('%')
                && !fit.text.contains('@');
            let is_optional = field.is_some_and(|field| !field.is_always_present());
            let is_named_in_key = field.is_some_and(|field| is_named_in(before, field));
            (
                std::cmp::Reverse(fit.bytes()),
                !is_named_in_key,
                names_no_zone,
                is_optional,
                folds_case != fit.text.ends_with(":lower}"),
            )
        })
    }

    /// The ways in which a date or time field spells the start of each rest. Where UTC and the shop's zone fit alike, or
    /// only some other does, no zone is named, and reads are widened to suit any.
    fn moment_fits(
        &self,
        rests: &[Rest],
        fields: &[Field],
        at: usize,
        tries_any_zone: bool,
    ) -> Vec<Step> {
        let field = &fields[at];
        let is_time = field.ty == Type::Time;
        let mut zones = vec![self.zone.clone()];
        if is_time && *self.zone != TimeZone::UTC {
            zones.push(TimeZone::UTC);
        }
        let mut fits = Vec::new();
        for pattern in PATTERNS
            .into_iter()
            .filter(|pattern| is_time || !pattern.contains("%H"))
        {
            let in_any_of = |zones: &[TimeZone], suffix: &str| {
                let spell = |item: usize| {
                    let walls = zones
                        .iter()
                        .filter_map(|zone| field.values[item].wall(zone));
                    walls
                        .map(|wall| Spelling::render_wall(pattern, wall))
                        .collect()
                };
                fit(
                    &format!("{}:{pattern}{suffix}", field.name),
                    at,
                    rests,
                    spell,
                )
            };
            let in_zone = |zone: &TimeZone| {
                let suffix = if is_time {
                    format!("@{}", zone.iana_name().unwrap_or("UTC"))
                } else {
                    String::new()
                };
                in_any_of(std::slice::from_ref(zone), &suffix)
            };
            let found: Vec<Step> = zones.iter().filter_map(in_zone).collect();
            let may_be_in_any =
                found.len() == 2 || (found.is_empty() && tries_any_zone && !pattern.contains("%H"));
            if is_time && may_be_in_any {
                fits.extend(in_any_of(
                    &[-12, 0, 14].map(|hours| TimeZone::fixed(Offset::constant(hours))),
                    "",
                ));
            } else {
                fits.extend(found);
            }
        }
        for (name, unit) in [("epoch_millis", 1), ("epoch_seconds", 1000)] {
            let spell = |item: usize| match field.values[item] {
                Value::Time(instant) => vec![(instant.as_millisecond() / unit).to_string()],
                _ => Vec::new(),
            };
            fits.extend(fit(&format!("{}:{name}", field.name), at, rests, spell));
        }
        fits
    }

    /// A sign or a word that starts every rest, and that later items will have too.
    fn fixed_text(
        &self,
        key: KeyAttribute,
        separator: char,
        rests: &[Rest],
        before: &str,
    ) -> Option<Step> {
        let text = rests[0].text;
        let first = text.chars().next().filter(|first| !"{}".contains(*first))?;
        let piece = text.split(separator).next()?;
        let next = text.split(separator).nth(1);
        let starts_a_piece = before.is_empty() || before.ends_with(separator);
        let kind_word = [piece, key_text::leading_letters(piece)]
            .into_iter()
            .find(|word| self.kind_words.iter().any(|own| own == word));

        let fixed = if first == separator
            || (!first.is_alphanumeric() && !starts_a_piece)
            || (first == '$' && before.is_empty())
        {
            &text[..first.len_utf8()]
        } else if conventions::is_all_fixed_but_for_attributes(before) {
            text.split(|c: char| !c.is_alphanumeric())
                .next()
                .filter(|word| !word.is_empty())?
        } else if !starts_a_piece {
            return None;
        } else if let Some(word) = kind_word {
            word
        } else if is_fixed_word(key, piece, next, follows_a_label(before, separator)) {
            piece
        } else {
            return None;
        };
        let ends_alike = |rest: &Rest| {
            rest.text.strip_prefix(fixed).is_some_and(|after| {
                !fixed.ends_with(char::is_alphanumeric) || !after.starts_with(char::is_alphabetic)
            })
        };
        rests.iter().all(ends_alike).then(|| Step {
            text: fixed.into(),
            field: None,
            lengths: vec![fixed.len(); rests.len()],
        })
    }

    /// A field for the next piece of the key, which no attribute holds.
    fn new_field(
        &self,
        key: KeyAttribute,
        separator: char,
        rests: &[Rest],
        before: &str,
        fields: &mut Vec<Field>,
    ) -> Option<Step> {
        let mut stored = Stored::at(vec![key.name.into()]);
        let is_last = |rest: &Rest| {
            !rest.text.contains(separator)
                || Value::parse(rest.text, Type::Time, self.zone).is_some()
        };
        // Where only some go on, the separator is part of their values, as in `TAG#c#`.
        let is_ragged = rests.iter().any(is_last) && !rests.iter().all(is_last);
        if !before.contains('{') && rests.iter().any(is_last) {
            stored.prefix = before.into();
        } else if !is_ragged && (before.is_empty() || before.ends_with(separator)) {
            // A blank may hold the separator too, so it is counted in the key itself.
            let whole = text_of(&self.items[rests[0].item][key.name])?;
            stored.part = Some(
                whole[..whole.len() - rests[0].text.len()]
                    .matches(separator)
                    .count(),
            );
            stored.separator = separator;
        } else {
            return None;
        }
        let prefix = words(before.rsplit('}').next().unwrap_or_default()).pop();
        let wanted = match &prefix {
            Some(word) if has_word(word, "status state type") => word.clone(),
            Some(word) => format!("{word}_id"),
            None => key.name.into(),
        };
        // Digits after `ORDER#` are an id, and after `TS#` a time.
        let label = prefix
            .as_ref()
            .filter(|word| has_word(word, "ts time date day at created"))
            .unwrap_or(&wanted);
        let mut field = Field::of_plain(label.clone(), stored, self.items, true, self.zone)
            .filter(Field::is_used)?;
        let wanted = match field.ty {
            Type::Date => "day",
            Type::Time => "time",
            _ => &wanted,
        };
        field.name = names::for_field(
            wanted,
            &Vec::from_iter(fields.iter().map(|field| field.name.as_str())),
        );

        let length = |rest: &Rest| {
            field.texts[rest.item]
                .as_ref()
                .filter(|text| !text.is_empty() && rest.text.starts_with(*text))
                .map(String::len)
        };
        let lengths = rests.iter().map(length).collect::<Option<_>>()?;
        let step = Step {
            text: format!("{{{}}}", field.name),
            field: Some(fields.len()),
            lengths,
        };
        fields.push(field);
        Some(step)
    }
}

/// Where two attributes have been equal so far, the sample cannot show which of them a key is made from.
fn guess_in(
    step: &Step,
    key: KeyAttribute,
    rests: &[Rest],
    fields: &[Field],
    before: &str,
) -> Option<String> {
    let Some(chosen) = step.field.map(|at| &fields[at]) else {
        let may_be_sparse = key.is_partition && !key.is_own && key_text::is_a_state(&step.text);
        return may_be_sparse.then(|| {
            format!(
                "Every item has {} in {}, and always will.",
                step.text, key.name
            )
        });
    };
    let is_rival = |other: &&Field| {
        let is_an_attribute = other.stored.prefix.is_empty()
            && other.stored.part.is_none()
            && other.stored.path != chosen.stored.path;
        is_an_attribute
            && other.is_used()
            && rests
                .iter()
                .all(|rest| other.values[rest.item] == chosen.values[rest.item])
    };
    let is_from_this_key = chosen.stored.path == [key.name];
    let rival = fields
        .iter()
        .find(is_rival)
        .filter(|_| !is_named_in(before, chosen) && !is_from_this_key)?;
    Some(format!(
        "{} is made from {}, and not from {}, which has had the same values so far.",
        key.name, chosen.name, rival.name
    ))
}

/// As `orderId` is in `$shop#orderid_`, and in `ORDER#`.
fn is_named_in(before: &str, field: &Field) -> bool {
    words(before.rsplit('}').next().unwrap_or_default())
        .last()
        .is_some_and(|word| words(&field.name).concat().starts_with(word))
}

/// Whether `before` ends with fixed text such as `ORDER#`, so that a value is due.
fn follows_a_label(before: &str, separator: char) -> bool {
    let last_piece = before
        .strip_suffix(separator)
        .and_then(|start| start.rsplit(separator).next());
    last_piece.is_some_and(key_text::is_word)
}

/// `acme` in `TENANT#acme` is a value, even if every sampled item has the same.
fn is_fixed_word(key: KeyAttribute, piece: &str, next: Option<&str>, is_value_due: bool) -> bool {
    if !key_text::is_word(piece) || (key.is_own && key_text::is_a_state(piece)) {
        return false;
    }
    let is_own_partition = key.is_own && key.is_partition;
    if key_text::is_placeholder(piece) && !is_own_partition {
        return true;
    }
    !is_value_due
        && (key_text::is_label(piece, next, key.is_partition) || key_text::is_in_capitals(piece))
}

/// Among few items, two ids can be equal by chance.
fn may_explain(field: &Field, rests: &[Rest], before: &str) -> bool {
    if !field.is_used() || field.ty == Type::Bool || field.ty.element().is_some() {
        return false;
    }
    if field.ty.has_day() {
        return true;
    }
    if !field.stored.prefix.is_empty() {
        return before.ends_with(&field.stored.prefix);
    }
    let is_named_in_key = is_named_in(before, field);
    let varies = field
        .texts
        .iter()
        .flatten()
        .any(|text| Some(text) != field.texts[rests[0].item].as_ref());
    varies || is_named_in_key || !rests[0].text.starts_with(|c: char| c.is_ascii_digit())
}

/// Whether one of `spellings` starts each rest, and ends where a word or a number does.
fn fit(
    blank: &str,
    field: usize,
    rests: &[Rest],
    spellings: impl Fn(usize) -> Vec<String>,
) -> Option<Step> {
    let length = |rest: &Rest| {
        let ends_cleanly = |text: &&String| {
            let after = rest
                .text
                .strip_prefix(text.as_str())
                .filter(|_| !text.is_empty());
            after.is_some_and(|after| {
                !after
                    .strip_prefix(['Z', 'z'])
                    .unwrap_or(after)
                    .starts_with(char::is_alphanumeric)
            })
        };
        spellings(rest.item)
            .iter()
            .find(ends_cleanly)
            .map(String::len)
    };
    let lengths = rests.iter().map(length).collect::<Option<_>>()?;
    Some(Step {
        text: format!("{{{blank}}}"),
        field: Some(field),
        lengths,
    })
}

/// Small numbers after a date in a partition key, with few gaps among them. There are too many such partitions to list,
/// and a range has each read look for the next number. Anywhere else such a number is a field, as a small id is.
fn shards(key: KeyAttribute, rests: &[Rest], before: &Template, fields: &[Field]) -> Option<Step> {
    if !key.is_partition || !before.fields.iter().any(|at| fields[*at].ty.has_day()) {
        return None;
    }
    let digits: Vec<&str> = rests
        .iter()
        .map(|rest| rest.text.split('#').next().unwrap_or_default())
        .collect();
    let number = |text: &&str| {
        text.parse::<u32>()
            .ok()
            .filter(|number| *number < Shards::LIMIT)
    };
    let numbers: BTreeSet<u32> = digits.iter().map(number).collect::<Option<_>>()?;
    let last = *numbers.last()?;
    let is_padded = digits
        .iter()
        .any(|text| text.len() > 1 && text.starts_with('0'));
    let width = if is_padded { digits[0].len() } else { 0 };
    let is_dense = *numbers.first()? <= 1
        && numbers.len() * 2 > last as usize
        && digits.len() >= numbers.len() * 3;
    is_dense.then(|| Step {
        text: format!("{{{:0width$}..{last:0width$}}}", 0),
        field: None,
        lengths: digits.iter().map(|text| text.len()).collect(),
    })
}

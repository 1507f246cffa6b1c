//! Tells apart the kinds of item that one table holds: by an attribute that names them, or else by their keys.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::attributes::text_of;
use super::{conventions, key_text, names};
use crate::cli::sample::Table;

/// With more, what looks like a kind is data.
const MAX_KINDS: usize = 30;
/// No kind is told by a piece of a key later than this.
const MAX_PIECES: usize = 8;

#[derive(Clone, Default)]
pub struct Kind {
    pub name: String,
    /// Positions in the table's sample.
    pub items: Vec<usize>,
    /// The value of the attribute that names its kind, if every one of its items has that.
    pub mark: Option<String>,
    /// The fixed words of its keys.
    pub words: Vec<String>,
    /// The last of those that told it from another kind, unless that says nothing.
    telling_word: Option<String>,
    /// Nothing but the sort key tells it from another kind.
    pub is_told_by_sort_key: bool,
    /// Words of the sort key that may be kinds of their own, but are taken for values since their items are alike.
    pub merged_words: Vec<String>,
}

pub struct Splitter<'a> {
    table: &'a Table,
    items: &'a [Json],
    /// The attribute that names an item's kind, if there is one.
    pub attribute: Option<String>,
}

/// One piece of one of the table's key attributes.
#[derive(Clone, Copy)]
struct Place<'a> {
    attribute: &'a str,
    piece: usize,
    is_partition: bool,
}

/// What an item has in one place.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Variant<'a> {
    /// A word that can only be fixed text, as in `ORDER#17`. Its items are a kind of their own.
    Label(&'a str),
    /// A word that may be a value. Its items are a kind only if their attributes differ from the others'.
    Word(&'a str),
    Value,
    Absent,
}

/// Variants whose items are one kind.
struct Cluster<'a> {
    variants: Vec<Variant<'a>>,
    items: Vec<usize>,
}

impl<'a> Splitter<'a> {
    pub fn new(table: &'a Table, items: &'a [Json]) -> Self {
        let mut splitter = Self {
            table,
            items,
            attribute: None,
        };
        let names: BTreeSet<&String> = items
            .iter()
            .filter_map(Json::as_object)
            .flat_map(|item| item.keys())
            .collect();
        let mut candidates: Vec<&String> = names
            .into_iter()
            .filter(|name| conventions::may_name_a_kind(name))
            .collect();
        candidates.sort_by_key(|name| !conventions::names_a_kind(name));
        splitter.attribute = candidates
            .into_iter()
            .find(|name| splitter.tells_kinds(name))
            .cloned();
        splitter
    }

    /// An `item_type` may be the type of an order, so it counts only where the keys or the attributes differ with it.
    fn tells_kinds(&self, attribute: &str) -> bool {
        let mut groups = self.by_value_of(attribute, 0..self.items.len());
        let unmarked = groups.remove(&None).unwrap_or_default();
        if groups.is_empty() || groups.len() > MAX_KINDS {
            return false;
        }
        let mut groups = groups.values();
        let first = groups.next().map_or(&[][..], Vec::as_slice);
        let is_another_kind = |other: &Vec<usize>| {
            self.labels(other[0]) != self.labels(first[0]) || self.share_little(first, other)
        };
        conventions::names_a_kind(attribute) || (unmarked.is_empty() && groups.any(is_another_kind))
    }

    fn by_value_of(
        &self,
        attribute: &str,
        items: impl IntoIterator<Item = usize>,
    ) -> BTreeMap<Option<&'a str>, Vec<usize>> {
        let mut groups: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for at in items {
            groups
                .entry(text_of(&self.items[at][attribute]))
                .or_default()
                .push(at);
        }
        groups
    }

    /// Each of `items` is in exactly one of the kinds.
    pub fn split(&self, items: Vec<usize>) -> Vec<Kind> {
        let mut groups = match &self.attribute {
            Some(attribute) => self.by_value_of(attribute, items),
            None => BTreeMap::from([(None, items)]),
        };
        let unmarked = groups.remove(&None).unwrap_or_default();
        let marked = groups.into_iter().filter_map(|(mark, items)| {
            Some(Kind {
                name: names::plural(mark?),
                mark: mark.map(String::from),
                items,
                ..Kind::default()
            })
        });
        let mut kinds: Vec<Kind> = marked.collect();
        let by_keys = self.split_by_keys(unmarked);
        let is_alone = kinds.is_empty() && by_keys.len() == 1;
        for mut kind in by_keys {
            // Items from before the application marked them have the keys of those that it has marked since.
            let labels = self.labels(kind.items[0]);
            let mut same_keys = kinds
                .iter_mut()
                .filter(|other| other.mark.is_some() && self.labels(other.items[0]) == labels);
            if let (Some(marked), None) = (same_keys.next(), same_keys.next()) {
                marked.items.append(&mut kind.items);
                marked.mark = None;
                continue;
            }
            let any_word = kind
                .words
                .iter()
                .rfind(|word| !is_alone && !key_text::is_placeholder(word));
            let telling = kind.telling_word.as_ref().or(any_word);
            kind.name = telling.map_or_else(
                || names::for_table(&self.table.name),
                |word| names::plural(word),
            );
            kinds.push(kind);
        }
        kinds
    }

    fn split_by_keys(&self, items: Vec<usize>) -> Vec<Kind> {
        if items.is_empty() {
            return Vec::new();
        }
        let mut kinds = vec![Kind {
            items,
            ..Kind::default()
        }];
        for place in self.places() {
            let finer: Vec<Kind> = kinds
                .iter()
                .flat_map(|kind| self.split_at(kind, place))
                .collect();
            if finer.len() <= MAX_KINDS {
                kinds = finer;
            }
        }
        kinds
    }

    fn places(&self) -> impl Iterator<Item = Place<'a>> {
        let key = &self.table.keys[0];
        key.attributes().flat_map(move |attribute| {
            (0..MAX_PIECES).map(move |piece| Place {
                attribute,
                piece,
                is_partition: key.partition.contains(attribute),
            })
        })
    }

    fn split_at(&self, kind: &Kind, place: Place<'a>) -> Vec<Kind> {
        let clusters = self.clusters(self.by_variant(&kind.items, place));
        let is_split = clusters.len() > 1;
        let kind_of = |cluster: Cluster| {
            let mut finer = Kind {
                items: cluster.items,
                ..kind.clone()
            };
            finer.is_told_by_sort_key |= is_split && !place.is_partition;
            if let [Variant::Label(word) | Variant::Word(word)] = cluster.variants[..]
                && is_split
                && !key_text::is_placeholder(word)
            {
                finer.telling_word = Some(word.into());
            }
            match cluster.variants[..] {
                [Variant::Label(word)] => finer.words.push(word.into()),
                [Variant::Word(word)] if is_split => finer.words.push(word.into()),
                [_, _, ..] if !place.is_partition && place.piece == 0 => {
                    finer.merged_words = whole_words(&cluster.variants)
                }
                _ => {}
            }
            finer
        };
        clusters.into_iter().map(kind_of).collect()
    }

    fn by_variant(&self, items: &[usize], place: Place<'a>) -> BTreeMap<Variant<'a>, Vec<usize>> {
        let mut found: BTreeMap<Variant, Vec<usize>> = BTreeMap::new();
        for &at in items {
            found.entry(self.variant(at, place)).or_default().push(at);
        }
        // Among very many words, only a common one can be more than a value.
        let are_many = found.len() > MAX_KINDS;
        let mut groups: BTreeMap<Variant, Vec<usize>> = BTreeMap::new();
        for (variant, members) in found {
            let variant = match variant {
                Variant::Label(_) | Variant::Word(_)
                    if are_many && members.len() * 20 < items.len() =>
                {
                    Variant::Value
                }
                Variant::Label(word) if are_many => Variant::Word(word),
                same => same,
            };
            groups.entry(variant).or_default().extend(members);
        }
        groups
    }

    fn variant(&self, item: usize, place: Place) -> Variant<'a> {
        let item = &self.items[item];
        let pieces = key_text::pieces(text_of(&item[place.attribute]).unwrap_or_default());
        let Some(&piece) = pieces.get(place.piece) else {
            return Variant::Absent;
        };
        let is_label = |at: usize| {
            key_text::is_label(pieces[at], pieces.get(at + 1).copied(), place.is_partition)
                && !self.is_data(item, pieces[at])
        };
        // Labels and their values take turns.
        let follows_a_label =
            (0..place.piece).fold(false, |is_value, at| !is_value && is_label(at));
        let letters = key_text::leading_letters(piece);
        // As a state's or a country's is, in `NY#NYC#1`.
        let is_a_code = piece.len() == 2 && key_text::is_in_capitals(piece);
        if follows_a_label {
            let may_be_fixed = key_text::is_word(piece)
                && key_text::is_in_capitals(piece)
                && !self.is_data(item, piece);
            // As in `ORDER#LINE#2`. A customer's code in `CUSTOMER#ALFKI` has nothing after it.
            let leads_on = pieces
                .get(place.piece + 1)
                .is_some_and(|next| !key_text::is_word(next));
            if may_be_fixed && (leads_on || key_text::is_placeholder(piece)) {
                Variant::Word(piece)
            } else {
                Variant::Value
            }
        } else if is_label(place.piece) && !is_a_code {
            Variant::Label(piece)
        } else if key_text::is_word(piece) && !self.is_data(item, piece) {
            Variant::Word(piece)
        } else if letters.len() >= 3 && letters != piece && is_numbered(&piece[letters.len()..]) {
            Variant::Word(letters)
        } else {
            Variant::Value
        }
    }

    /// A word that is the value of one of the item's own attributes is no fixed text.
    fn is_data(&self, item: &Json, word: &str) -> bool {
        let mut attributes = item.as_object().into_iter().flatten();
        attributes.any(|(name, value)| {
            value["S"]
                .as_str()
                .is_some_and(|text| text.eq_ignore_ascii_case(word))
                && !conventions::may_name_a_kind(name)
                && !conventions::is_generic_key(name)
                && !self.table.keys[0].attributes().any(|key| key == name)
        })
    }

    fn labels(&self, item: usize) -> Vec<Variant<'a>> {
        let variants = self.places().map(|place| self.variant(item, place));
        variants
            .filter(|variant| matches!(variant, Variant::Label(_)))
            .collect()
    }

    fn clusters(&self, groups: BTreeMap<Variant<'a>, Vec<usize>>) -> Vec<Cluster<'a>> {
        let is_label = |variant: Variant| matches!(variant, Variant::Label(_));
        let mut clusters: Vec<Cluster> = Vec::new();
        for (variant, items) in groups {
            let takes_it = |cluster: &&mut Cluster| {
                !is_label(variant)
                    && !is_label(cluster.variants[0])
                    && !self.differ(&cluster.items, &items)
            };
            match clusters.iter_mut().find(takes_it) {
                Some(cluster) => {
                    cluster.variants.push(variant);
                    cluster.items.extend(items);
                }
                None => clusters.push(Cluster {
                    variants: vec![variant],
                    items,
                }),
            }
        }
        clusters
    }

    /// For each attribute that is no key, how many of the items have it.
    fn attribute_counts(&self, items: &[usize]) -> BTreeMap<&'a str, usize> {
        let mut counts = BTreeMap::new();
        for name in items
            .iter()
            .filter_map(|at| self.items[*at].as_object())
            .flat_map(|item| item.keys())
        {
            if !self.table.is_key(name) {
                *counts.entry(name.as_str()).or_default() += 1;
            }
        }
        counts
    }

    /// Whether each side has an attribute that all its items have, and none of the other's. Optional attributes can
    /// look so among a few items, so those must also share little.
    fn differ(&self, a: &[usize], b: &[usize]) -> bool {
        let has_its_own = |own: &[usize], other: &[usize]| {
            let others = self.attribute_counts(other);
            self.attribute_counts(own)
                .iter()
                .any(|(name, count)| *count == own.len() && !others.contains_key(name))
        };
        let are_many = a.len().min(b.len()) >= 3;
        self.share_little(a, b) || (are_many && has_its_own(a, b) && has_its_own(b, a))
    }

    /// Whether neither side has even two thirds of the attributes that the other always has.
    fn share_little(&self, a: &[usize], b: &[usize]) -> bool {
        let lacks_many_of = |own: &[usize], other: &[usize]| {
            let own = self.attribute_counts(own);
            let mut always = self.attribute_counts(other);
            always.retain(|_, count| *count == other.len());
            always.is_empty()
                || always.keys().filter(|name| own.contains_key(*name)).count() * 3
                    < always.len() * 2
        };
        let have_attributes =
            !self.attribute_counts(a).is_empty() || !self.attribute_counts(b).is_empty();
        have_attributes
            && self
                .attribute_counts(a)
                .keys()
                .ne(self.attribute_counts(b).keys())
            && lacks_many_of(a, b)
            && lacks_many_of(b, a)
    }
}

/// What follows the letters of `Ticket100` or `USER_a7`, but not of a random id.
fn is_numbered(rest: &str) -> bool {
    rest.starts_with('_')
        || rest
            .trim_start_matches('-')
            .bytes()
            .all(|byte| byte.is_ascii_digit())
}

/// The variants' words, if they are a few and each variant is one.
fn whole_words(variants: &[Variant]) -> Vec<String> {
    let word = |variant: &Variant| match variant {
        Variant::Word(word) => Some(word.to_string()),
        _ => None,
    };
    let words: Vec<String> = variants.iter().filter_map(word).collect();
    let may_be_kinds =
        words.len() == variants.len() || words.iter().any(|word| key_text::is_placeholder(word));
    if may_be_kinds && words.len() <= 6 {
        words
    } else {
        Vec::new()
    }
}

//! Reads the values out of a claim, which a gateway hands over as one text however many it holds.
//!
//! A wrong split opens another tenant's rows, so a text that could be read in two ways is refused.

use std::collections::BTreeMap;

use crate::catalog::{Column, Scope};
use crate::hint;
use crate::value::{Type, Value};

/// What the gateway's authorizer says of the caller, by the claim's name.
pub type Claims = BTreeMap<String, String>;

/// Cognito allows no space in the name of a group.
const GROUPS_CLAIM: &str = "cognito:groups";

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadClaim {
    #[error(
        "This data is confined by the claim {0}, and the request brings none. On the command line, add --claim {0}=VALUE."
    )]
    Missing(String),
    #[error(
        "The claim {0} could be one value or several. Send it as one text that holds a JSON list, such as \
         [\"New York\", \"Boston\"], or list the field's values in the config."
    )]
    Ambiguous(String),
}

/// The values that the caller's claim holds. `column` is the one that `scope` confines.
pub fn values(claims: &Claims, scope: &Scope, column: &Column) -> Result<Vec<String>, BadClaim> {
    let Some(claim) = claims.get(&scope.claim).filter(|claim| !claim.is_empty()) else {
        return Ok(Vec::new());
    };
    // An IAM name may hold a comma, and so may a value that the config lists.
    if scope.claim.starts_with("iam:") || column.values.contains(&Value::Text(claim.into())) {
        return Ok(vec![claim.clone()]);
    }
    if let Ok(list) = serde_json::from_str::<Vec<serde_json::Value>>(claim) {
        return Ok(list.iter().map(hint::plain).collect());
    }
    let values = match claim
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'))
    {
        Some(list) => split_at_spaces(list, scope, column),
        None => split_at_commas(claim),
    };
    values.ok_or_else(|| BadClaim::Ambiguous(scope.claim.clone()))
}

/// A REST API's list. It puts no space after a comma, so `Acme, Inc.` may well be one value.
fn split_at_commas(claim: &str) -> Option<Vec<String>> {
    if claim.contains(", ") {
        return None;
    }
    Some(
        claim
            .split(',')
            .map(str::trim)
            .filter(|value| !value.is_empty())
            .map(String::from)
            .collect(),
    )
}

/// An HTTP API's list. It parts values with a space, and does not mark a space that is inside one.
fn split_at_spaces(list: &str, scope: &Scope, column: &Column) -> Option<Vec<String>> {
    let words: Vec<&str> = list.split(' ').filter(|word| !word.is_empty()).collect();
    if words.len() <= 1 || scope.claim == GROUPS_CLAIM {
        return Some(words.into_iter().map(String::from).collect());
    }
    let is_known = |text: &str| {
        let is_value = match column.ty {
            Type::Text => column.values.contains(&Value::Text(text.into())),
            ty => Value::parse(text, ty, &jiff::tz::TimeZone::UTC).is_some(),
        };
        is_value || scope.all.as_deref() == Some(text)
    };
    only_way_to_join(&words, is_known)
}

/// The one way to join neighbouring words so that each text is known; `None` if there is no way, or more than one.
fn only_way_to_join(words: &[&str], is_known: impl Fn(&str) -> bool) -> Option<Vec<String>> {
    /// No value that a config lists has more words than this.
    const MOST_WORDS: usize = 16;
    // For the words from each position on: in how many ways they can be joined, and where the first text then ends.
    let mut ways = vec![0_usize; words.len() + 1];
    let mut ends = vec![0; words.len()];
    ways[words.len()] = 1;
    for start in (0..words.len()).rev() {
        for end in start + 1..=words.len().min(start + MOST_WORDS) {
            if ways[end] > 0 && is_known(&words[start..end].join(" ")) {
                ways[start] = ways[start].saturating_add(ways[end]);
                ends[start] = end;
            }
        }
    }
    if ways[0] != 1 {
        return None;
    }
    let mut texts = Vec::new();
    let mut start = 0;
    while start < words.len() {
        texts.push(words[start..ends[start]].join(" "));
        start = ends[start];
    }
    Some(texts)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::{Origin, Stored};

    fn read(claim: &str, name: &str, ty: Type, listed: &[&str]) -> Option<Vec<String>> {
        let mut column = Column::new("store", ty, Origin::Stored(Stored::at(Vec::new())));
        column.values = listed
            .iter()
            .map(|text| Value::Text((*text).into()))
            .collect();
        let scope = Scope {
            column: 0,
            claim: name.into(),
            all: Some("admin".into()),
        };
        values(
            &Claims::from([(name.into(), claim.into())]),
            &scope,
            &column,
        )
        .ok()
    }

    #[test]
    fn a_space_is_refused_where_nothing_says_what_it_means() {
        for claim in ["[New York]", "[store admin]", "[Acme, Inc.]", "Acme, Inc."] {
            assert_eq!(read(claim, "stores", Type::Text, &[]), None, "{claim}");
        }
    }

    #[test]
    fn listed_values_settle_a_space_only_where_they_fit_one_way() {
        let read = |claim, listed| read(claim, "stores", Type::Text, listed);
        assert_eq!(
            read("[New York Boston]", &["New York", "York", "Boston"]).unwrap(),
            ["New York", "Boston"]
        );
        assert_eq!(read("[New York]", &["New York", "York", "New"]), None);
        assert_eq!(read("[store admin]", &["York"]), None);
    }

    #[test]
    fn numbers_and_cognito_groups_hold_no_space() {
        assert_eq!(
            read("[7 12]", "stores", Type::Number, &[]).unwrap(),
            ["7", "12"]
        );
        assert_eq!(read("[store admin]", "stores", Type::Number, &[]), None);
        assert_eq!(
            read("[S1 S2]", GROUPS_CLAIM, Type::Text, &[]).unwrap(),
            ["S1", "S2"]
        );
    }

    #[test]
    fn a_comma_inside_brackets_is_part_of_the_value() {
        assert_eq!(read("[a,b]", "stores", Type::Text, &[]).unwrap(), ["a,b"]);
    }
}

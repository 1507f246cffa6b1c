//! What the common libraries put in an item for their own use. `tests/libraries` has items from each.

use serde_json::Value as Json;

use super::names::{is_one_of, words};

/// Attributes that name an item's kind and can mean nothing else: those of Amplify, DynamoDB-Toolbox, ElectroDB and
/// OneTable, and the one in AWS's samples.
pub fn names_a_kind(attribute: &str) -> bool {
    ["__typename", "_et", "__edb_e__", "_type"].contains(&attribute)
        || is_one_of(attribute, "entitytype entity entityname")
}

/// Attributes that may name an item's kind, or may be the type of an order.
pub fn may_name_a_kind(attribute: &str) -> bool {
    names_a_kind(attribute)
        || is_one_of(
            attribute,
            "typename et itemtype recordtype objecttype type kind",
        )
}

/// The kinds of item in which OneTable keeps its unique values, its schema and its migrations.
pub fn is_internal_kind(kind: &str) -> bool {
    ["_Unique", "_Schema", "_Migration"].contains(&kind)
}

/// Why an attribute is no part of the application's data, if it is not.
pub fn bookkeeping(attribute: &str, item: &Json) -> Option<&'static str> {
    let is_a_counter = item[attribute].get("N").is_some();
    match attribute {
        "__edb_v__" => Some("it is ElectroDB's bookkeeping"),
        "_version" | "_lastChangedAt" | "_ttl" => Some("it is Amplify's bookkeeping"),
        "owner" if item.get("__typename").is_some() => {
            Some("it is the sign-in name by which Amplify grants access")
        }
        // PynamoDB and the Java and .NET mappers count an item's writes so.
        _ if is_a_counter && is_one_of(attribute, "version versionnumber") => {
            Some("it looks like a mapper's count of writes")
        }
        _ => None,
    }
}

/// What Claude could not tell from an attribute's name.
pub fn meaning(attribute: &str) -> Option<&'static str> {
    match attribute {
        "_ct" => Some("When it was created."),
        "_md" => Some("When it was last changed."),
        _ => None,
    }
}

/// With conflict resolution on, Amplify marks a deleted item and keeps it, though no sampled item may show that yet.
pub fn deletion_mark(item: &Json) -> Option<&'static str> {
    (item.get("_version").is_some() && item.get("_lastChangedAt").is_some()).then_some("_deleted")
}

/// ElectroDB makes a key from fixed words and the item's own attributes alone, and starts it with this sign.
pub fn is_all_fixed_but_for_attributes(key: &str) -> bool {
    key.starts_with('$')
}

/// A name such as `PK`, `gsk` or `GSI1-SK`, which says nothing of what the key holds.
pub fn is_generic_key(attribute: &str) -> bool {
    const ROLES: &str =
        "pk sk hk rk hash range hashkey rangekey partitionkey sortkey shard shardid shardkey";
    let letters: String = words(attribute)
        .concat()
        .chars()
        .filter(|c| !c.is_ascii_digit())
        .collect();
    let mut roles = ["gsi", "lsi", "gs", "ls", "g", "l", ""]
        .iter()
        .filter_map(|start| letters.strip_prefix(start));
    roles.any(|role| is_one_of(role, ROLES))
}

//! Reading the words in a name, and making names for datasets and fields.

/// Words that an expression could not use as a bare name.
const RESERVED: &str =
    "select case when not null true false interval array exists cast extract and or from table";

/// The words of a name, in lower case: `GSI1-orderDate` has gsi1, order and date.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for character in name.chars() {
        if character.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.extend(character.to_lowercase());
        previous = character;
    }
    let words = spaced.split(|character: char| !character.is_alphanumeric());
    words
        .filter(|word| !word.is_empty())
        .map(String::from)
        .collect()
}

/// Whether `name` has one of the words in `any`, which has spaces between them.
pub fn has_word(name: &str, any: &str) -> bool {
    let words = words(name);
    // Japanese has no spaces between its words.
    let has = |wanted: &str| {
        words
            .iter()
            .any(|word| word == wanted || (!wanted.is_ascii() && word.contains(wanted)))
    };
    any.split_whitespace().any(has)
}

/// Whether all of `name` is one of `any`, whatever its case and punctuation.
pub fn is_one_of(name: &str, any: &str) -> bool {
    let plain = words(name).concat();
    any.split_whitespace().any(|wanted| wanted == plain)
}

/// `wanted`, or that with a number after it.
pub fn unused(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{wanted}_{number}"));
    [wanted.to_string()]
        .into_iter()
        .chain(numbered)
        .find(|name| !is_taken(name))
        .unwrap_or_default()
}

/// A name that an expression can use bare: `wanted` itself where it can be.
pub fn for_field(wanted: &str, taken: &[&str]) -> String {
    let is_plain = wanted.chars().all(|c| c.is_alphanumeric() || c == '_');
    let mut name = if is_plain {
        wanted.into()
    } else {
        words(wanted).join("_")
    };
    let is_reserved = RESERVED
        .split(' ')
        .any(|word| word.eq_ignore_ascii_case(&name));
    if is_reserved || !name.starts_with(|c: char| c.is_alphabetic() || c == '_') {
        name = format!("the_{name}");
    }
    unused(&name, |name| {
        taken.iter().any(|other| other.eq_ignore_ascii_case(name))
    })
}

/// A table's name, without the generated id that Amplify or CloudFormation adds, or anything after it.
pub fn for_table(table: &str) -> String {
    let is_generated = |part: &&str| {
        part.len() >= 12
            && part.contains(char::is_numeric)
            && part.chars().all(char::is_alphanumeric)
    };
    let mut parts = table.split('-');
    let kept: Vec<&str> = parts
        .next()
        .into_iter()
        .chain(parts.take_while(|part| !is_generated(part)))
        .collect();
    words(&kept.join("-")).join("_")
}

/// The name of a dataset of things called `one`, such as `OrderItem`.
pub fn plural(one: &str) -> String {
    let name = words(one).join("_");
    let after_a_vowel = |stem: &str| stem.ends_with(['a', 'e', 'i', 'o', 'u']);
    match name.strip_suffix('y') {
        // An abbreviation has no plural.
        _ if name.len() <= 2 || !name.ends_with(|c: char| c.is_ascii_alphabetic()) => name,
        Some(stem) if !after_a_vowel(stem) => format!("{stem}ies"),
        _ if ["ss", "us", "x", "ch", "sh"]
            .iter()
            .any(|end| name.ends_with(end)) =>
        {
            name + "es"
        }
        _ if name.ends_with('s') => name,
        _ => name + "s",
    }
}

/// Whether `word` names one row of the dataset: `customer` does so for `customers` and for `shop_customer`.
pub fn is_one_row_of(word: &str, dataset: &str) -> bool {
    [word.to_string(), plural(word)]
        .iter()
        .any(|name| dataset == name || dataset.ends_with(&format!("_{name}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generated_ids_are_dropped_from_a_tables_name() {
        assert_eq!(for_table("Order-k3j2h4g5fzdwrabc123xyz7pqm-NONE"), "order");
        assert_eq!(
            for_table("shop-OrdersTable-1A2B3C4D5E6F7"),
            "shop_orders_table"
        );
        assert_eq!(for_table("orders-2026"), "orders_2026");
    }

    #[test]
    fn kinds_get_plurals() {
        let plurals = ["OrderItem", "category", "ADDRESS", "day", "orders", "c"].map(plural);
        assert_eq!(
            plurals,
            [
                "order_items",
                "categories",
                "addresses",
                "days",
                "orders",
                "c"
            ]
        );
    }
}

//! Ties amounts to the field that says their currency, where rows are in several. A figure over them all would mean nothing.

use std::collections::HashMap;

use super::draft::{Draft, TableDraft};
use super::fields::Field;
use super::names::has_word;
use super::typing::{CURRENCY_CODES, ID_WORDS};
use crate::value::Type;

/// Any other number is taken for an amount.
const OTHER_MEASURES: &str = "base rate ratio percent pct days count quantity qty units n weight score rating rank level year month \
    day age size seconds minutes hours position index priority status 数量";

pub fn tie_amounts(tables: &mut [TableDraft]) {
    let datasets = tables.iter().flat_map(|table| &table.datasets);
    let currencies: HashMap<String, String> = datasets
        .filter_map(|dataset| Some((dataset.name.clone(), own_currency(dataset)?)))
        .collect();
    for dataset in tables.iter_mut().flat_map(|table| &mut table.datasets) {
        let parent = dataset
            .columns
            .links
            .iter()
            .find(|link| Some(&link.name) == dataset.parent.as_ref());
        let of_parent = parent
            .and_then(|link| Some(format!("{}.{}", link.name, currencies.get(&link.dataset)?)));
        let currency = currencies.get(&dataset.name).cloned().or(of_parent);
        let of_lines = dataset
            .lines
            .iter_mut()
            .flat_map(|lines| &mut lines.columns.fields);
        for field in dataset
            .columns
            .fields
            .iter_mut()
            .chain(of_lines)
            .filter(|field| is_an_amount(field))
        {
            field.currency.clone_from(&currency);
        }
    }
}

fn own_currency(dataset: &Draft) -> Option<String> {
    let is_one = |field: &&Field| {
        let values = field.listed_values();
        let are_codes = values
            .iter()
            .all(|value| value.len() == 3 && has_word(value, CURRENCY_CODES));
        field.ty == Type::Text
            && field.is_used()
            && values.len() > 1
            && (are_codes || has_word(&field.name, "currency ccy 通貨"))
    };
    dataset
        .columns
        .fields
        .iter()
        .find(is_one)
        .map(|field| field.name.clone())
}

/// `total_usd` has been converted already.
fn is_an_amount(field: &Field) -> bool {
    field.ty == Type::Number
        && ![OTHER_MEASURES, ID_WORDS, CURRENCY_CODES]
            .iter()
            .any(|words| has_word(&field.name, words))
}

//! Refuses to add or compare amounts of different currencies.

use crate::catalog::ColumnId;
use crate::expr::{Aggregate, Checked, Expr, Function, Stage};
use crate::query::{Facts, Query, Shape};

pub fn check(query: &Query) -> Checked<()> {
    let Shape::Groups(steps) = &query.shape else {
        return Ok(());
    };
    let stage = &steps[0].stage;
    let columns = &query.dataset().columns;
    for aggregate in stage
        .aggregates()
        .filter(|aggregate| aggregate.function != Function::Count)
    {
        for amount in aggregate.argument.columns().map(|column| &columns[column]) {
            let Some(currency) = amount.currency else {
                continue;
            };
            if !keeps_apart(query, stage, aggregate, currency) {
                let currency = &columns[currency].name;
                return Err(format!(
                    "{} is in each row's own {currency}, and currencies do not add up. Group by {currency}, or pick one \
                     in where or in a filter.",
                    amount.name
                ));
            }
        }
    }
    Ok(())
}

fn keeps_apart(query: &Query, stage: &Stage, aggregate: &Aggregate, currency: ColumnId) -> bool {
    let is_grouped = stage.keys().any(|key| key.as_field() == Some(currency));
    // As in `case currency when 'EUR' then total * 1.1 …`.
    let converts = aggregate
        .argument
        .columns()
        .any(|column| column == currency);
    let filter = Expr::all(
        [query.facts().filter]
            .into_iter()
            .chain(aggregate.filter.clone()),
    );
    let named = Facts::new(filter, query.dataset(), query.zone()).named_values(currency);
    is_grouped || converts || named.is_some_and(|values| values.len() <= 1)
}

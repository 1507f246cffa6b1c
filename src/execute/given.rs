//! The values in a call that say which rows and groups it is about, as in "orders over 500" or "the top 10".

use crate::expr::{Aggregate, Binary, Expr, Function, Unary, WindowFunction};
use crate::query::{Query, Shape, Step};
use crate::value::{Number, Value};

pub fn values(query: &Query) -> Vec<Value> {
    let mut given: Vec<Value> = query
        .inner
        .iter()
        .flat_map(|inner| values(&inner.query))
        .collect();
    given.extend(
        query
            .inner
            .iter()
            .filter_map(|inner| inner.uses[0].grouping.limit)
            .map(count),
    );
    let mut expressions = query.row_expressions();
    expressions.push(&query.filter);
    match &query.shape {
        Shape::List(list) => given.push(count(list.limit)),
        Shape::Groups(steps) => {
            for step in steps {
                given.extend(settings(step));
                expressions.extend(step.filter.iter().chain(&step.stage.having));
                expressions.extend(step.stage.row_expressions());
                expressions.extend(step.stage.outputs.iter().map(|output| &output.expr));
            }
        }
    }
    for node in expressions.into_iter().flat_map(Expr::nodes) {
        match (node, node.children()) {
            (Expr::Compare(..), [_, Expr::Const(bound)]) => given.push(bound.clone()),
            (Expr::In(_, values), _) => given.extend_from_slice(values),
            (Expr::Unary(Unary::Like(pattern), _), _) => {
                given.push(Value::Text(pattern.text().into()))
            }
            // A rate, such as that of a tax.
            (
                Expr::Binary(Binary::Multiply, _),
                [Expr::Const(Value::Number(rate)), _] | [_, Expr::Const(Value::Number(rate))],
            ) if Number::ZERO < *rate && *rate < 2.into() => {
                given.push(Value::Number(rate.clone()));
            }
            _ => {}
        }
    }
    given
}

/// The numbers that are part of a step's shape, not of its expressions.
fn settings(Step { stage, limit, .. }: &Step) -> Vec<Value> {
    let mut settings = vec![count(*limit)];
    settings.extend(stage.limit_by.as_ref().map(|limit_by| count(limit_by.rows)));
    let mut aggregates: Vec<&Aggregate> = stage.aggregates().collect();
    for window in stage.windows() {
        settings.extend(window.preceding.map(|rows| count(rows + 1)));
        if let WindowFunction::Aggregate(aggregate) = &window.function {
            aggregates.push(aggregate);
        }
    }
    for aggregate in aggregates {
        if let Function::Percentile(fraction) = &aggregate.function {
            settings.push(Value::Number(fraction.clone()));
        }
    }
    settings
}

fn count(rows: usize) -> Value {
    i64::try_from(rows).map_or(Value::Null, Value::integer)
}

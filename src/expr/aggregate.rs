//! What a checked aggregate or window function asks for. `execute` computes them.

use std::cmp::Ordering;

use super::{Expr, SortKey};
use crate::value::{Number, Value};

#[derive(Clone, Debug, PartialEq)]
pub enum Function {
    Count,
    Sum,
    Avg,
    /// `min` or `max`.
    Extreme(Ordering),
    /// `percentile_cont` or `median`, with its fraction from 0 to 1.
    Percentile(Number),
    /// `string_agg`, with its separator.
    Join(String),
    /// `variance` or `stddev`, of a sample or of a whole population.
    Spread {
        is_of_sample: bool,
        takes_root: bool,
    },
    /// `percentile_disc`: the first value in an order that at least this fraction of the values do not come after.
    Discrete {
        fraction: Number,
        descending: bool,
    },
    /// The commonest value; of several, the first in the order.
    Mode {
        descending: bool,
    },
    /// The value that all rows have, which is an error if they differ.
    Only,
    /// All the values, as a list.
    Collect,
}

/// One figure from many rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Aggregate {
    pub function: Function,
    /// `count(*)` counts a constant.
    pub argument: Expr,
    pub filter: Option<Expr>,
    pub distinct: bool,
    /// A sum of no values is null, as in SQL. Outside subqueries it is 0.
    pub is_null_if_empty: bool,
    /// The order of `string_agg`; without one, its texts are sorted.
    pub order: Vec<SortKey>,
}

/// An aggregate over the nested lines of the row's own item.
#[derive(Clone, Debug, PartialEq)]
pub struct LineFigure {
    /// Its own argument and filter are unused.
    pub aggregate: Aggregate,
    /// The condition that a line must meet, and the value that is taken from it.
    pub inputs: [Expr; 2],
}

/// A call with `over (…)`. Its rows are the stage's groups, so its expressions read slots.
#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    pub function: WindowFunction,
    pub partition: Vec<Expr>,
    pub order: Vec<SortKey>,
    /// A running figure stops at its own row (`rows`), not at the last that ties with it.
    pub by_rows: bool,
    /// A moving figure starts this many rows back, not at the first.
    pub preceding: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum WindowFunction {
    Aggregate(Aggregate),
    /// `lag`; `lead` looks a negative number of rows back.
    Shift {
        value: Expr,
        back: i64,
        default: Expr,
    },
    /// `first_value`, or `last_value` over a whole partition.
    End {
        value: Expr,
        is_last: bool,
    },
    /// `ntile`, with its number of buckets.
    Tile(usize),
    RowNumber,
    Rank {
        dense: bool,
    },
}

impl Function {
    /// Whether it works on amounts in such a way that a repeated one changes the figure.
    pub fn adds_up(&self) -> bool {
        matches!(
            self,
            Self::Sum
                | Self::Avg
                | Self::Percentile(_)
                | Self::Spread { .. }
                | Self::Discrete { .. }
        )
    }
}

impl Aggregate {
    pub fn of(function: Function, argument: Expr) -> Self {
        Self {
            function,
            argument,
            filter: None,
            distinct: false,
            is_null_if_empty: false,
            order: Vec::new(),
        }
    }

    pub fn count_of_rows() -> Self {
        Self::of(Function::Count, Expr::Const(Value::Bool(true)))
    }

    /// Whether its state grows with its rows.
    pub fn keeps_values(&self) -> bool {
        use Function::{Collect, Discrete, Join, Mode, Percentile};
        self.distinct
            || matches!(
                self.function,
                Percentile(_) | Join(_) | Discrete { .. } | Mode { .. } | Collect
            )
    }

    /// All that it evaluates for each row.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let sort_keys = self.order.iter().map(|key| &key.expr);
        std::iter::once(&self.argument)
            .chain(&self.filter)
            .chain(sort_keys)
    }
}

impl Window {
    /// Whether a row's figure depends on its neighbour being there.
    pub fn looks_at_neighbours(&self) -> bool {
        self.preceding.is_some() || matches!(self.function, WindowFunction::Shift { .. })
    }

    /// What its function is given.
    pub fn arguments(&self) -> Vec<&Expr> {
        match &self.function {
            WindowFunction::Aggregate(aggregate) => aggregate.expressions().collect(),
            WindowFunction::Shift { value, default, .. } => vec![value, default],
            WindowFunction::End { value, .. } => vec![value],
            WindowFunction::RowNumber | WindowFunction::Rank { .. } | WindowFunction::Tile(_) => {
                Vec::new()
            }
        }
    }

    /// All that it evaluates for each group.
    pub fn expressions(&self) -> Vec<&Expr> {
        let mut expressions = self.arguments();
        expressions.extend(&self.partition);
        expressions.extend(self.order.iter().map(|key| &key.expr));
        expressions
    }
}

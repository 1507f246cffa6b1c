//! A checked stage of grouping: what a group's row holds, and which columns the result shows.

use super::{Aggregate, Expr, SortKey, Window};
use crate::catalog::ColumnId;
use crate::value::{Measure, Type, Value};

/// One round of grouping. Its outputs, `having`, order and `limit_by` read slots, never the incoming rows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stage {
    /// The values of a group's row, keys first. Each depends only on those before it.
    pub slots: Vec<Slot>,
    pub outputs: Vec<Output>,
    pub having: Option<Expr>,
    pub order: Vec<SortKey>,
    pub limit_by: Option<LimitBy>,
}

/// One value of a group's row.
#[derive(Clone, Debug, PartialEq)]
pub enum Slot {
    Key(Expr),
    Aggregate(Aggregate),
    Window(Window),
    /// A linked column, found through the key in another slot.
    Lookup {
        key: usize,
        column: ColumnId,
    },
}

/// Keeps the first `rows` groups for each value of `per`.
#[derive(Clone, Debug, PartialEq)]
pub struct LimitBy {
    pub rows: usize,
    pub per: Vec<Expr>,
}

/// A column of a result.
#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    pub name: String,
    pub expr: Expr,
    pub ty: Type,
    /// For a date that stands for a midnight, as `date_trunc` gives, the type of that midnight.
    pub midnight: Option<Type>,
    /// What its numbers are numbers of, where that is known.
    pub measure: Option<Measure>,
    pub is_count: bool,
    /// Whether it comes from the call's text alone, and so is no evidence for a figure.
    pub is_constant: bool,
    /// The closed list of its values, if it has one.
    pub values: Vec<Value>,
    /// For a label, what tells its namesakes apart.
    pub key: Option<Expr>,
}

impl Output {
    /// A column that is never shown.
    pub fn unnamed(expr: Expr, ty: Type) -> Self {
        Self {
            name: String::new(),
            expr,
            ty,
            midnight: None,
            measure: None,
            is_count: false,
            is_constant: false,
            values: Vec::new(),
            key: None,
        }
    }
}

impl Stage {
    pub fn keys(&self) -> impl Iterator<Item = &Expr> {
        self.slots.iter().filter_map(|slot| match slot {
            Slot::Key(key) => Some(key),
            _ => None,
        })
    }

    pub fn aggregates(&self) -> impl Iterator<Item = &Aggregate> {
        self.slots.iter().filter_map(|slot| match slot {
            Slot::Aggregate(aggregate) => Some(aggregate),
            _ => None,
        })
    }

    pub fn windows(&self) -> impl Iterator<Item = &Window> {
        self.slots.iter().filter_map(|slot| match slot {
            Slot::Window(window) => Some(window),
            _ => None,
        })
    }

    /// The columns that `then` gets: the outputs, and after them, with no name, the key of each label.
    pub fn carried(&self) -> Vec<Output> {
        let mut columns = self.outputs.clone();
        for (at, label) in self.outputs.iter().enumerate() {
            let Some(key) = &label.key else {
                continue;
            };
            let key_at = columns.len();
            columns.push(Output::unnamed(key.clone(), label.ty));
            columns[at].key = Some(Expr::Column(key_at));
        }
        columns
    }

    /// All that is evaluated for each group.
    pub fn group_expressions(&self) -> Vec<&Expr> {
        let mut expressions: Vec<&Expr> = self.outputs.iter().map(|output| &output.expr).collect();
        expressions.extend(&self.having);
        expressions.extend(self.order.iter().map(|key| &key.expr));
        expressions.extend(self.limit_by.iter().flat_map(|limit_by| &limit_by.per));
        expressions.extend(self.windows().flat_map(Window::expressions));
        expressions
    }

    pub fn expressions(&self) -> Vec<&Expr> {
        self.row_expressions()
            .chain(self.group_expressions())
            .collect()
    }

    /// All that is evaluated for each incoming row.
    pub fn row_expressions(&self) -> impl Iterator<Item = &Expr> {
        self.keys()
            .chain(self.aggregates().flat_map(Aggregate::expressions))
    }
}

//! PostgreSQL expressions: parsed, checked against a dataset, and evaluated. One tree serves filters, computed
//! fields, metrics, `having` and sorting.

mod aggregates;
mod bind;
mod eval;
mod functions;
mod like;
mod operators;
mod parse;
mod predicates;
mod stage;
mod time;
mod to_char;

use std::cmp::Ordering;

use bigdecimal::RoundingMode;
use jiff::tz::TimeZone;

pub use aggregates::{Aggregate, Function, Window, WindowFunction};
pub use bind::{Binder, check_config};
pub use eval::{EvalError, Place, Row};
pub use like::Pattern;
pub use stage::{LimitBy, Output, Slot, Stage, StageText};
pub use time::{Part, Unit};

use crate::catalog::ColumnId;
use crate::value::{Type, Value};

/// What was wrong with an expression and how to write it rightly, worded for the model.
pub type Checked<T> = Result<T, String>;

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Const(Value),
    /// A column of the rows that come in: the dataset's or, in `then`, the groups'.
    Column(ColumnId),
    /// A position in [`Stage::slots`].
    Slot(usize),
    Unary(Unary, Box<Expr>),
    Binary(Binary, Box<[Expr; 2]>),
    Compare(Comparison, Box<[Expr; 2]>),
    /// Membership of a sorted list of values, none of them null.
    In(Box<Expr>, Vec<Value>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    IsNull(Box<Expr>),
    /// Conditions and results in turn, then the result for all else.
    Case(Vec<Expr>),
    Coalesce(Vec<Expr>),
    /// The greatest or least value that is not null.
    Extreme(Ordering, Vec<Expr>),
    AnyLine(Box<Expr>),
}

/// Functions of one value, which give null for null.
#[derive(Clone, Debug, PartialEq)]
pub enum Unary {
    Not,
    Abs,
    Lower,
    Upper,
    Trim,
    Length,
    Cast(Type),
    Truncate(Unit),
    Extract(Part),
    ToChar(to_char::Format),
    AtZone(TimeZone),
    Like(like::Pattern),
}

/// Functions of two values, which give null if either is null.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Round(RoundingMode),
    Concat,
    Left,
    Right,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Typed {
    pub expr: Expr,
    pub ty: Type,
    /// For a date that PostgreSQL would hold as a midnight, the type of that. It matters once a zone or a time comes in.
    midnight: Option<Type>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SortKey {
    pub expr: Expr,
    pub descending: bool,
    pub nulls_first: bool,
}

impl Comparison {
    #[inline]
    pub fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Eq => order.is_eq(),
            Self::Ne => order.is_ne(),
            Self::Lt => order.is_lt(),
            Self::Le => order.is_le(),
            Self::Gt => order.is_gt(),
            Self::Ge => order.is_ge(),
        }
    }

    fn negated(self) -> Self {
        match self {
            Self::Eq => Self::Ne,
            Self::Ne => Self::Eq,
            Self::Lt => Self::Ge,
            Self::Le => Self::Gt,
            Self::Gt => Self::Le,
            Self::Ge => Self::Lt,
        }
    }

    pub fn mirrored(self) -> Self {
        match self {
            Self::Lt => Self::Gt,
            Self::Le => Self::Ge,
            Self::Gt => Self::Lt,
            Self::Ge => Self::Le,
            same => same,
        }
    }
}

impl SortKey {
    #[inline]
    pub fn compare(&self, a: &Value, b: &Value) -> Ordering {
        match (a.is_null(), b.is_null()) {
            (false, false) if self.descending => b.cmp(a),
            (false, false) => a.cmp(b),
            (a, b) if self.nulls_first => b.cmp(&a),
            (a, b) => a.cmp(&b),
        }
    }

    /// Compares two rows by the values that `keys` gave for each.
    pub fn compare_all(keys: &[Self], a: &[Value], b: &[Value]) -> Ordering {
        let mut orders = keys
            .iter()
            .zip(a.iter().zip(b))
            .map(|(key, (a, b))| key.compare(a, b));
        orders
            .find(|order| order.is_ne())
            .unwrap_or(Ordering::Equal)
    }
}

impl Expr {
    pub const NULL: Self = Self::Const(Value::Null);

    pub fn children(&self) -> &[Self] {
        match self {
            Self::Const(_) | Self::Column(_) | Self::Slot(_) => &[],
            Self::Unary(_, one) | Self::In(one, _) | Self::IsNull(one) | Self::AnyLine(one) => {
                std::slice::from_ref(one)
            }
            Self::Binary(_, two) | Self::Compare(_, two) => &two[..],
            Self::And(all)
            | Self::Or(all)
            | Self::Case(all)
            | Self::Coalesce(all)
            | Self::Extreme(_, all) => all,
        }
    }

    fn children_mut(&mut self) -> &mut [Self] {
        match self {
            Self::Const(_) | Self::Column(_) | Self::Slot(_) => &mut [],
            Self::Unary(_, one) | Self::In(one, _) | Self::IsNull(one) | Self::AnyLine(one) => {
                std::slice::from_mut(one)
            }
            Self::Binary(_, two) | Self::Compare(_, two) => &mut two[..],
            Self::And(all)
            | Self::Or(all)
            | Self::Case(all)
            | Self::Coalesce(all)
            | Self::Extreme(_, all) => all,
        }
    }

    /// This node and all below it.
    pub fn nodes(&self) -> impl Iterator<Item = &Self> {
        let mut open = vec![self];
        std::iter::from_fn(move || open.pop().inspect(|node| open.extend(node.children())))
    }

    pub fn columns(&self) -> impl Iterator<Item = ColumnId> {
        self.nodes().filter_map(|node| {
            if let Self::Column(column) = node {
                Some(*column)
            } else {
                None
            }
        })
    }

    pub fn slots(&self) -> impl Iterator<Item = usize> {
        self.nodes().filter_map(|node| {
            if let Self::Slot(slot) = node {
                Some(*slot)
            } else {
                None
            }
        })
    }

    pub fn looks_at_lines(&self) -> bool {
        self.nodes().any(|node| matches!(node, Self::AnyLine(_)))
    }

    /// The conditions that must all hold for this one to.
    pub fn conjuncts(&self) -> &[Self] {
        if let Self::And(all) = self {
            all
        } else {
            std::slice::from_ref(self)
        }
    }

    pub fn all(conditions: impl IntoIterator<Item = Self>) -> Self {
        let flat = conditions.into_iter().flat_map(|one| {
            if let Self::And(all) = one {
                all
            } else {
                vec![one]
            }
        });
        <[Self; 1]>::try_from(flat.collect::<Vec<_>>()).map_or_else(Self::And, |[one]| one)
    }

    pub fn unary(self, function: Unary) -> Self {
        Self::Unary(function, Box::new(self))
    }

    pub fn binary(self, function: Binary, other: Self) -> Self {
        Self::Binary(function, Box::new([self, other]))
    }

    /// A constant goes on the right, so that the planner has one form to look for.
    pub fn compare(self, comparison: Comparison, other: Self) -> Self {
        match self {
            Self::Const(_) => Self::Compare(comparison.mirrored(), Box::new([other, self])),
            _ => Self::Compare(comparison, Box::new([self, other])),
        }
    }

    pub fn among(self, mut values: Vec<Value>) -> Self {
        values.sort_unstable();
        values.dedup();
        Self::In(Box::new(self), values)
    }

    /// `not` moves inward, where it turns comparisons round; three-valued logic allows that.
    pub fn negated(self) -> Self {
        match self {
            Self::Unary(Unary::Not, inner) => *inner,
            Self::Compare(comparison, two) => Self::Compare(comparison.negated(), two),
            Self::And(all) => Self::Or(all.into_iter().map(Self::negated).collect()),
            Self::Or(all) => Self::all(all.into_iter().map(Self::negated)),
            other => other.unary(Unary::Not),
        }
    }

    fn typed(self, ty: Type) -> Typed {
        Typed {
            expr: self,
            ty,
            midnight: None,
        }
    }
}

//! Checked expressions and their evaluation. One tree serves filters, computed fields, metrics, `having` and sorting.
//!
//! `bind` builds the trees and settles their types, so nothing here looks at SQL syntax or at a dataset's names.
//! This file owns the tree itself, and the ways to build and walk it.

mod accumulator;
mod aggregate;
mod eval;
mod like;
mod negation;
mod ranked;
mod row;
mod stage;
mod subquery;
mod text;
mod time;
mod to_char;

use std::cmp::Ordering;
use std::sync::Arc;

use bigdecimal::RoundingMode;
use jiff::tz::TimeZone;

pub use accumulator::{Accumulator, Taken};
pub use aggregate::{Aggregate, Function, LineFigure, Window, WindowFunction};
pub use eval::EvalError;
pub use like::{LetterCase, Pattern};
pub use negation::Verdict;
pub use row::{LineAnswers, Place, Row};
pub use stage::{LimitBy, Output, Slot, Stage};
pub use subquery::{Answer, Answers, Form, Grouping, Members, Rows, Subquery};
use text::require_short_text;
pub use time::{Part, Unit};
pub use to_char::Format;

use crate::catalog::ColumnId;
use crate::value::{Type, Value};

/// About what one node takes.
const BYTES_A_NODE: usize = 100;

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
    /// Whether a condition holds for any of the item's nested lines.
    AnyLine(Box<Expr>),
    OverLines(Box<LineFigure>),
    /// Inside those two, a value of the row's own line and not of the one that is tried. While a subquery is being bound,
    /// any value of its outer row.
    Outer(Box<Expr>),
    /// A subquery over another dataset, and the values of this row that its answer depends on.
    Subquery(Arc<Subquery>, Vec<Expr>),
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
    ToChar(Format),
    AtZone(TimeZone),
    Like(Pattern),
    SquareRoot,
    Replace {
        from: String,
        to: String,
    },
    /// A part counts from 1, or from the end if it is negative.
    SplitPart {
        separator: String,
        part: i64,
    },
    /// A group key that stands for each value of a list in turn. It gives the list, which grouping then takes apart.
    Unnest,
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
    Power,
    Concat,
    /// Where in a text another starts, from 1, or 0.
    Position,
    Left,
    Right,
    /// Whether a list holds a value. A missing list holds none.
    Contains,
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

    /// The comparison that says the same with its sides swapped.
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
            (true, true) => Ordering::Equal,
            (true, false) if self.nulls_first => Ordering::Less,
            (true, false) => Ordering::Greater,
            (false, true) if self.nulls_first => Ordering::Greater,
            (false, true) => Ordering::Less,
        }
    }

    /// Compares two rows by the values that `keys` gave for each.
    pub fn compare_all(keys: &[Self], a: &[Value], b: &[Value]) -> Ordering {
        for (key, (a, b)) in keys.iter().zip(a.iter().zip(b)) {
            let order = key.compare(a, b);
            if order.is_ne() {
                return order;
            }
        }
        Ordering::Equal
    }
}

impl Expr {
    pub const NULL: Self = Self::Const(Value::Null);

    pub fn integer(integer: i64) -> Self {
        Self::Const(Value::integer(integer))
    }

    pub fn children(&self) -> &[Self] {
        match self {
            Self::Const(_) | Self::Column(_) | Self::Slot(_) => &[],
            Self::Unary(_, one)
            | Self::In(one, _)
            | Self::IsNull(one)
            | Self::AnyLine(one)
            | Self::Outer(one) => std::slice::from_ref(one),
            Self::Binary(_, two) | Self::Compare(_, two) => &two[..],
            Self::OverLines(figure) => &figure.inputs,
            Self::And(all)
            | Self::Or(all)
            | Self::Case(all)
            | Self::Coalesce(all)
            | Self::Extreme(_, all)
            | Self::Subquery(_, all) => all,
        }
    }

    pub fn children_mut(&mut self) -> &mut [Self] {
        match self {
            Self::Const(_) | Self::Column(_) | Self::Slot(_) => &mut [],
            Self::Unary(_, one)
            | Self::In(one, _)
            | Self::IsNull(one)
            | Self::AnyLine(one)
            | Self::Outer(one) => std::slice::from_mut(one),
            Self::Binary(_, two) | Self::Compare(_, two) => &mut two[..],
            Self::OverLines(figure) => &mut figure.inputs,
            Self::And(all)
            | Self::Or(all)
            | Self::Case(all)
            | Self::Coalesce(all)
            | Self::Extreme(_, all)
            | Self::Subquery(_, all) => all,
        }
    }

    /// This node and all below it.
    pub fn nodes(&self) -> impl Iterator<Item = &Self> {
        let mut unvisited = vec![self];
        std::iter::from_fn(move || {
            let node = unvisited.pop()?;
            unvisited.extend(node.children());
            Some(node)
        })
    }

    pub fn columns(&self) -> impl Iterator<Item = ColumnId> {
        self.nodes().filter_map(|node| match node {
            Self::Column(column) => Some(*column),
            _ => None,
        })
    }

    pub fn slots(&self) -> impl Iterator<Item = usize> {
        self.nodes().filter_map(|node| match node {
            Self::Slot(slot) => Some(*slot),
            _ => None,
        })
    }

    pub fn constants(&self) -> impl Iterator<Item = &Value> {
        self.nodes().flat_map(|node| match node {
            Self::Const(value) => std::slice::from_ref(value),
            Self::In(_, values) => values,
            _ => &[],
        })
    }

    /// A measure of the memory that it takes and of the work for one row: its nodes, with a long text as many.
    pub fn size(&self) -> usize {
        match self {
            Self::Const(value) => 1 + value.heap_bytes() / BYTES_A_NODE,
            Self::Subquery(subquery, arguments) => {
                let Grouping { filter, stage, .. } = &subquery.grouping;
                1 + stage
                    .expressions()
                    .into_iter()
                    .chain([filter])
                    .chain(arguments)
                    .map(Self::size)
                    .sum::<usize>()
            }
            _ => 1 + self.children().iter().map(Self::size).sum::<usize>(),
        }
    }

    pub fn is_unnest(&self) -> bool {
        matches!(self, Self::Unary(Unary::Unnest, _))
    }

    pub fn as_column(&self) -> Option<ColumnId> {
        match self {
            Self::Column(column) => Some(*column),
            _ => None,
        }
    }

    /// The column, if this only reads one and perhaps gives it a default, as a field that is not computed does.
    pub fn as_field(&self) -> Option<ColumnId> {
        match (self, self.children()) {
            (Self::Coalesce(_), [column, Self::Const(_)]) => column.as_column(),
            _ => self.as_column(),
        }
    }

    /// A copy with each column and slot replaced. `None` if one has no replacement, or if it reads other rows.
    pub fn with_leaves(&self, replace: &impl Fn(&Self) -> Option<Self>) -> Option<Self> {
        let mut copy = self.clone();
        copy.replace_leaves(replace)?;
        Some(copy)
    }

    fn replace_leaves(&mut self, replace: &impl Fn(&Self) -> Option<Self>) -> Option<()> {
        match self {
            Self::Column(_) | Self::Slot(_) => *self = replace(self)?,
            _ if self.reads_other_rows() => return None,
            _ => {
                for child in self.children_mut() {
                    child.replace_leaves(replace)?;
                }
            }
        }
        Some(())
    }

    pub fn looks_at_lines(&self) -> bool {
        self.nodes().any(Self::is_over_lines)
    }

    pub fn is_over_lines(&self) -> bool {
        matches!(self, Self::AnyLine(_) | Self::OverLines(_))
    }

    /// Whether this node's value rests on more than those of its children.
    pub fn reads_other_rows(&self) -> bool {
        self.is_over_lines() || matches!(self, Self::Subquery(..) | Self::Outer(_))
    }

    /// Whether it uses an outer row. Within a search of lines, that is the row of this expression itself.
    pub fn looks_outward(&self) -> bool {
        match self {
            Self::Outer(_) => true,
            _ => !self.is_over_lines() && self.children().iter().any(Self::looks_outward),
        }
    }

    /// The same as an expression of the outer row, if it uses no other.
    pub fn as_of_outer_row(&self) -> Option<Self> {
        match self {
            Self::Outer(inner) => return Some((**inner).clone()),
            Self::Column(_) | Self::Slot(_) | Self::AnyLine(_) | Self::OverLines(_) => return None,
            _ => {}
        }
        let mut copy = self.clone();
        for child in copy.children_mut() {
            *child = child.as_of_outer_row()?;
        }
        Some(copy)
    }

    /// The value of a node whose children are all constants.
    pub fn folded(&self, zone: &TimeZone) -> Option<Result<Value, EvalError>> {
        let children = self.children();
        let can_fold = !children.is_empty()
            && !self.reads_other_rows()
            && children.iter().all(|child| matches!(child, Self::Const(_)));
        can_fold.then(|| self.owned(&Row::new(zone, &[], &[])))
    }

    /// The same, with each subquery that has been answered and has no ties as the constant or the list that it came to.
    pub fn with_answers(mut self, zone: &TimeZone) -> Self {
        for child in self.children_mut() {
            *child = std::mem::replace(child, Self::NULL).with_answers(zone);
        }
        match self {
            Self::Subquery(ref subquery, ref arguments) => {
                subquery.as_constant(arguments).unwrap_or(self)
            }
            // A planner takes a constant for a bound, which null is not.
            Self::Compare(_, ref sides) if sides.contains(&Self::NULL) => Self::NULL,
            Self::Compare(comparison, sides) => {
                let [a, b] = *sides;
                a.compare(comparison, b)
            }
            _ => self
                .folded(zone)
                .and_then(Result::ok)
                .map_or(self, Self::Const),
        }
    }

    /// The conditions that must all hold for this one to.
    pub fn conjuncts(&self) -> &[Self] {
        if let Self::And(all) = self {
            all
        } else {
            std::slice::from_ref(self)
        }
    }

    /// The conditions joined by `and`, without nesting. One condition stands for itself, and none is true.
    pub fn all(conditions: impl IntoIterator<Item = Self>) -> Self {
        let mut flat = Vec::new();
        for condition in conditions {
            match condition {
                Self::And(inner) => flat.extend(inner),
                other => flat.push(other),
            }
        }
        if flat.len() == 1 {
            flat.remove(0)
        } else {
            Self::And(flat)
        }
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

    /// `self in (values)`. The values are sorted, since evaluation searches them by halves.
    pub fn among(self, mut values: Vec<Value>) -> Self {
        values.sort_unstable();
        values.dedup();
        Self::In(Box::new(self), values)
    }
}

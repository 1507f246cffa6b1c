//! Partial figures: what a source makes of some of a query's rows.
//!
//! Two of them merge into what one pass over both sets of rows would have given, in any order. That is what lets days
//! be read side by side, or from different sources.

mod choose;
mod grid;
mod groups;
mod rows;

pub use choose::{Evaluated, Evaluator, choose};
pub use grid::Grid;
pub use groups::{Groups, Missing, too_many_groups};
pub use rows::{FirstRows, Position};

use crate::budget::Memory;
use crate::expr::Row;
use crate::failure::Failure;
use crate::query::{Query, Shape};
use crate::value::Value;

pub struct Partial<'a> {
    pub figures: Figures<'a>,
    /// The rows that a negative condition of the filter dropped only because a value was missing.
    pub left_out: u64,
}

pub enum Figures<'a> {
    Rows(FirstRows<'a>),
    Groups(Groups<'a>),
}

impl<'a> Partial<'a> {
    /// The figures of no rows.
    pub fn new(query: &'a Query<'a>, memory: &Memory) -> Self {
        let figures = match &query.shape {
            Shape::List(list) => Figures::Rows(FirstRows::new(list, memory)),
            Shape::Groups(steps) => Figures::Groups(Groups::new(&steps[0].stage, memory)),
        };
        Self {
            figures,
            left_out: 0,
        }
    }

    #[inline(always)]
    pub fn add(&mut self, row: &Row, position: Position) -> Result<(), Failure> {
        match &mut self.figures {
            Figures::Rows(rows) => rows.add(row, position),
            Figures::Groups(groups) => groups.add(row),
        }
    }

    /// Both must be of one query.
    pub fn merge(&mut self, other: Self) -> Result<(), Failure> {
        self.left_out += other.left_out;
        match (&mut self.figures, other.figures) {
            (Figures::Rows(rows), Figures::Rows(more)) => rows.merge(more),
            (Figures::Groups(groups), Figures::Groups(more)) => groups.merge(more),
            _ => unreachable!("a query has one shape"),
        }
    }

    /// For a list that is already full, the first sort value of its last row. No row that sorts after it can matter.
    pub fn cutoff(&mut self) -> Option<&Value> {
        match &mut self.figures {
            Figures::Rows(rows) => rows.cutoff(),
            Figures::Groups(_) => None,
        }
    }
}

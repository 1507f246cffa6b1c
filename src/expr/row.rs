//! The values that an expression is evaluated against.

use std::cell::RefCell;

use jiff::tz::TimeZone;

use super::{Accumulator, EvalError, Expr, LineFigure};
use crate::budget::Stopwatch;
use crate::value::Value;

/// Where a column's value is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Item(usize),
    Line(usize),
    /// Not read, since nothing uses it.
    Absent,
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub zone: &'a TimeZone,
    /// By column.
    pub places: &'a [Place],
    /// The item's values or, after grouping, the group's slots.
    pub item: &'a [Value],
    /// The line that is being looked at, if any.
    pub line: &'a [Value],
    /// While the item's lines are searched, the row's own.
    outer_line: &'a [Value],
    /// All the item's lines, `line_width` values each.
    lines: &'a [Value],
    line_width: usize,
    stopwatch: Option<&'a Stopwatch>,
    line_answers: Option<&'a LineAnswers>,
}

/// What each search of lines gave for one item. Unless it uses the row's own line, the answer is the same for all of the
/// item's lines, and working it out for each would take the square of their number. Searches are told apart by their addresses.
#[derive(Default)]
pub struct LineAnswers(RefCell<Vec<(*const Expr, Value)>>);

impl<'a> Row<'a> {
    pub fn new(zone: &'a TimeZone, places: &'a [Place], item: &'a [Value]) -> Self {
        Self {
            zone,
            places,
            item,
            line: &[],
            outer_line: &[],
            lines: &[],
            line_width: 1,
            stopwatch: None,
            line_answers: None,
        }
    }

    pub fn with_lines(self, lines: &'a [Value], line_width: usize) -> Self {
        Self {
            lines,
            line_width,
            ..self
        }
    }

    pub fn timed_by(self, stopwatch: &'a Stopwatch) -> Self {
        Self {
            stopwatch: Some(stopwatch),
            ..self
        }
    }

    pub fn remembering(self, answers: &'a LineAnswers) -> Self {
        Self {
            line_answers: Some(answers),
            ..self
        }
    }

    /// Counts work against the row's stopwatch, if it has one.
    #[inline]
    pub fn spend(&self, steps: usize) -> Result<(), EvalError> {
        match self.stopwatch {
            Some(stopwatch) => Ok(stopwatch.spend(steps)?),
            None => Ok(()),
        }
    }

    /// A column's value, with null in the place of an unreadable one.
    #[inline(always)]
    pub fn column(&self, column: usize) -> &'a Value {
        let value = match self.places[column] {
            Place::Item(at) => &self.item[at],
            Place::Line(at) => &self.line[at],
            Place::Absent => &Value::Null,
        };
        if matches!(value, Value::Unreadable) {
            &Value::Null
        } else {
            value
        }
    }

    /// Whether a column's stored value is not of its type. A line's column, asked of the item, looks at every line.
    pub fn is_unreadable(&self, column: usize) -> bool {
        match self.places[column] {
            Place::Item(at) => self.item[at] == Value::Unreadable,
            Place::Line(_) if self.line.is_empty() => {
                self.each_line().any(|line| line.is_unreadable(column))
            }
            Place::Line(at) => self.line[at] == Value::Unreadable,
            Place::Absent => false,
        }
    }

    pub fn each_line(&self) -> impl Iterator<Item = Self> {
        self.lines
            .chunks_exact(self.line_width)
            .map(|line| Self { line, ..*self })
    }

    /// The row itself again, from within a search of its item's lines.
    pub(super) fn outer(&self) -> Self {
        Self {
            line: self.outer_line,
            ..*self
        }
    }

    /// The value of an `AnyLine` or an `OverLines`.
    pub(super) fn search(&self, search: &Expr) -> Result<Value, EvalError> {
        let Some(LineAnswers(answers)) = self
            .line_answers
            .filter(|_| !search.children().iter().any(Expr::looks_outward))
        else {
            return self.search_lines(search);
        };
        let address = std::ptr::from_ref(search);
        if let Some((_, answer)) = answers.borrow().iter().find(|(known, _)| *known == address) {
            return Ok(answer.clone());
        }
        let answer = self.search_lines(search)?;
        answers.borrow_mut().push((address, answer.clone()));
        Ok(answer)
    }

    fn search_lines(&self, search: &Expr) -> Result<Value, EvalError> {
        let steps_a_line = search.size();
        let condition = &search.children()[0];
        let mut state = match search {
            Expr::OverLines(figure) => Some((Accumulator::new(&figure.aggregate), &**figure)),
            _ => None,
        };
        for line in (Self {
            outer_line: self.line,
            ..*self
        })
        .each_line()
        {
            self.spend(steps_a_line)?;
            if !condition.holds(&line)? {
                continue;
            }
            match &mut state {
                Some((state, LineFigure { aggregate, inputs })) => {
                    _ = state.update_with(&inputs[1], aggregate, &line)?
                }
                None => return Ok(Value::Bool(true)),
            }
        }
        state.map_or(Ok(Value::Bool(false)), |(state, figure)| {
            state.into_value(&figure.aggregate)
        })
    }
}

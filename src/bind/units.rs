//! Works out what a column's numbers are numbers of, from the config's units and the column's expression.

use super::Binder;
use crate::catalog::ColumnId;
use crate::expr::{Aggregate, Binary, Expr, Function, Slot, Unary, WindowFunction};
use crate::value::{Measure, Type, Value};

/// What is known of an expression's unit.
#[derive(Clone, Copy, PartialEq)]
enum Dimension {
    Known(Measure),
    /// Whatever one field holds. Two such figures are of a kind, so their quotient is a ratio.
    Like(ColumnId),
    Moment,
    /// It does not depend on the data, and takes the unit of what stands beside it.
    Constant,
    Unknown,
}

use Dimension::{Constant, Known, Like, Moment, Unknown};

impl Binder<'_> {
    pub(super) fn measure(&self, expr: &Expr, ty: Type) -> Option<Measure> {
        match (ty, self.dimension(expr)) {
            (Type::Interval, _) => Some(Measure::Duration),
            (Type::Number, Known(measure)) => Some(measure),
            _ => None,
        }
    }

    /// Whether an expression gives the same whatever the rows hold, as `5` and `max(5)` do.
    pub(super) fn is_constant(&self, expr: &Expr) -> bool {
        let repeats_a_constant = |aggregate: &Aggregate| {
            !matches!(aggregate.function, Function::Count | Function::Sum)
                && self.is_constant(&aggregate.argument)
        };
        expr.nodes().all(|node| match node {
            Expr::Column(column) => self.inputs.as_ref().is_some_and(|inputs| inputs[*column].is_constant),
            Expr::Slot(slot) => matches!(&self.slots[*slot], Slot::Aggregate(aggregate) if repeats_a_constant(aggregate)),
            _ => !node.reads_other_rows(),
        })
    }

    fn dimension(&self, expr: &Expr) -> Dimension {
        match expr {
            Expr::Const(Value::Date(_)) => Moment,
            Expr::Const(_) => Constant,
            Expr::Column(column) => self.column_dimension(*column),
            Expr::Slot(slot) => self.slot_dimension(&self.slots[*slot]),
            Expr::Unary(Unary::Abs | Unary::Cast(Type::Date) | Unary::Truncate(_), inner) => {
                self.dimension(inner)
            }
            Expr::Subquery(subquery, _) => {
                let selected = subquery.grouping.stage.outputs.get(subquery.grouping.ties);
                selected
                    .and_then(|output| output.measure)
                    .map_or(Unknown, Known)
            }
            Expr::Binary(operator, sides) => self.binary_dimension(*operator, sides),
            Expr::Coalesce(all) | Expr::Extreme(_, all) => self.shared_dimension(all),
            Expr::Case(arms) => self.shared_dimension(arms.chunks(2).filter_map(<[Expr]>::last)),
            _ => Unknown,
        }
    }

    fn column_dimension(&self, column: ColumnId) -> Dimension {
        let (ty, measure) = match &self.inputs {
            Some(inputs) => (inputs[column].ty, inputs[column].measure),
            None => (
                self.dataset.columns[column].ty,
                self.dataset.columns[column].measure,
            ),
        };
        if ty.has_day() {
            Moment
        } else {
            measure.map_or(Like(column), Known)
        }
    }

    fn slot_dimension(&self, slot: &Slot) -> Dimension {
        match slot {
            Slot::Key(key) => self.dimension(key),
            Slot::Lookup { column, .. } => self.column_dimension(*column),
            Slot::Aggregate(aggregate) => self.aggregate_dimension(aggregate),
            Slot::Window(window) => match &window.function {
                WindowFunction::Aggregate(aggregate) => self.aggregate_dimension(aggregate),
                WindowFunction::Shift { value, .. } | WindowFunction::End { value, .. } => {
                    self.dimension(value)
                }
                WindowFunction::RowNumber
                | WindowFunction::Rank { .. }
                | WindowFunction::Tile(_) => Unknown,
            },
        }
    }

    fn aggregate_dimension(&self, aggregate: &Aggregate) -> Dimension {
        match (&aggregate.function, self.dimension(&aggregate.argument)) {
            (Function::Count, _) => Known(Measure::Count),
            // `avg(case when … then 1 else 0 end)` is a ratio and its sum a count, but the constants could be any.
            (_, Constant)
            | (
                Function::Spread {
                    takes_root: false, ..
                },
                _,
            ) => Unknown,
            (_, dimension) => dimension,
        }
    }

    fn binary_dimension(&self, operator: Binary, sides: &[Expr; 2]) -> Dimension {
        let [left, right] = sides;
        let is_percent_of = |hundredfold: &Expr| {
            times_a_hundred(hundredfold).is_some_and(|part| self.are_alike(part, right))
        };
        match (operator, self.dimension(left), self.dimension(right)) {
            (Binary::Round(_), dimension, _) => dimension,
            (Binary::Subtract, Moment, Moment) => Known(Measure::Duration),
            (Binary::Add | Binary::Subtract, Moment, _) => Moment,
            (Binary::Add | Binary::Subtract, left, right) => shared(left, right),
            (Binary::Multiply, Known(Measure::Ratio), Constant) if is_a_hundred(right) => {
                Known(Measure::Percent)
            }
            (Binary::Multiply, Constant, Known(Measure::Ratio)) if is_a_hundred(left) => {
                Known(Measure::Percent)
            }
            (Binary::Multiply, Known(Measure::Money), _)
            | (Binary::Multiply, _, Known(Measure::Money)) => Known(Measure::Money),
            (Binary::Divide, ..) if is_percent_of(left) => Known(Measure::Percent),
            (Binary::Divide, left @ (Known(_) | Like(_)), right) if left == right => {
                Known(Measure::Ratio)
            }
            (Binary::Divide, Known(Measure::Money), Known(Measure::Count) | Constant) => {
                Known(Measure::Money)
            }
            _ => Unknown,
        }
    }

    fn are_alike(&self, a: &Expr, b: &Expr) -> bool {
        let dimension = self.dimension(a);
        matches!(dimension, Known(_) | Like(_)) && dimension == self.dimension(b)
    }

    fn shared_dimension<'e>(&self, all: impl IntoIterator<Item = &'e Expr>) -> Dimension {
        all.into_iter()
            .map(|expr| self.dimension(expr))
            .fold(Constant, shared)
    }
}

fn shared(a: Dimension, b: Dimension) -> Dimension {
    match (a, b) {
        (Constant, other) | (other, Constant) => other,
        _ if a == b => a,
        _ => Unknown,
    }
}

fn is_a_hundred(expr: &Expr) -> bool {
    *expr == Expr::Const(Value::integer(100))
}

/// The other factor of `100 * x` or `x * 100`.
fn times_a_hundred(expr: &Expr) -> Option<&Expr> {
    match (expr, expr.children()) {
        (Expr::Binary(Binary::Multiply, _), [hundred, other] | [other, hundred])
            if is_a_hundred(hundred) =>
        {
            Some(other)
        }
        _ => None,
    }
}

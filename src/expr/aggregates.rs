//! Checks aggregates and window functions, and gives each a slot in its group's row.

use sqlparser::ast::{self, FunctionArgumentClause, FunctionArguments};

use super::bind::Level;
use super::functions::{arguments, as_interval, has_clauses, unsupported};
use super::*;
use crate::catalog::Source;
use crate::value::Number;

#[derive(Clone, Debug, PartialEq)]
pub enum Function {
    Count,
    Sum,
    Avg,
    /// `min` or `max`.
    Extreme(Ordering),
    Percentile(Number),
    /// `string_agg`, with its separator.
    Join(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Aggregate {
    pub function: Function,
    /// `count(*)` counts a constant.
    pub argument: Expr,
    pub filter: Option<Expr>,
    pub distinct: bool,
    /// The order of `string_agg`; without one, its texts are sorted.
    pub order: Vec<SortKey>,
}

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
    RowNumber,
    Rank {
        dense: bool,
    },
}

impl Aggregate {
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        [&self.argument]
            .into_iter()
            .chain(&self.filter)
            .chain(self.order.iter().map(|key| &key.expr))
    }
}

impl Window {
    pub fn expressions(&self) -> Vec<&Expr> {
        let own = match &self.function {
            WindowFunction::Aggregate(aggregate) => aggregate.expressions().collect(),
            WindowFunction::Shift { value, default, .. } => vec![value, default],
            WindowFunction::RowNumber | WindowFunction::Rank { .. } => Vec::new(),
        };
        own.into_iter()
            .chain(&self.partition)
            .chain(self.order.iter().map(|key| &key.expr))
            .collect()
    }
}

/// A moving figure is worked out afresh for each row.
const MAX_PRECEDING: usize = 100;
const AGGREGATES: [&str; 8] = [
    "count",
    "sum",
    "avg",
    "min",
    "max",
    "median",
    "percentile_cont",
    "string_agg",
];
const WINDOWS: [&str; 5] = ["lag", "lead", "row_number", "rank", "dense_rank"];

impl Binder<'_> {
    /// An aggregate, window function or named metric; `None` if `name` is none of them.
    pub(super) fn figure(
        &mut self,
        name: &str,
        call: &ast::Function,
        arguments: &[&ast::Expr],
    ) -> Checked<Option<Typed>> {
        if let Some(metric) = self.filtered_metric(name, call, arguments)? {
            return Ok(Some(metric));
        }
        if !AGGREGATES.contains(&name) && !WINDOWS.contains(&name) {
            return Ok(None);
        }
        if self.level != Level::Group {
            return Err(format!(
                "{name} belongs in an aggregate tool's metrics, having or order_by, and not inside another \
                 aggregate; for that, use `then`."
            ));
        }
        let (slot, ty) = match &call.over {
            Some(ast::WindowType::WindowSpec(spec)) => self.window(name, call, arguments, spec)?,
            None if AGGREGATES.contains(&name) => {
                let (mut aggregate, ty) =
                    self.at_level(Level::Row, |binder| binder.aggregate(name, call, arguments))?;
                self.guard_against_repeats(name, &mut aggregate)?;
                let filters: Vec<_> = aggregate
                    .filter
                    .take()
                    .into_iter()
                    .chain(self.metric_filter.clone())
                    .collect();
                aggregate.filter = (!filters.is_empty()).then(|| Expr::all(filters));
                (Slot::Aggregate(aggregate), ty)
            }
            _ => {
                return Err(format!(
                    "{name} needs a window, as in lag(amount) over (order by month)."
                ));
            }
        };
        let figure = self.slot(slot);
        let in_seconds =
            ty == Type::Interval && ["sum", "avg", "median", "percentile_cont"].contains(&name);
        Ok(Some(
            (if in_seconds {
                as_interval(figure)
            } else {
                figure
            })
            .typed(ty),
        ))
    }

    /// `revenue filter (where …)`, and `sum(revenue)`, which can only mean the same.
    fn filtered_metric(
        &mut self,
        name: &str,
        call: &ast::Function,
        arguments: &[&ast::Expr],
    ) -> Checked<Option<Typed>> {
        let (metric, summed) = match arguments {
            [] => (name, false),
            [ast::Expr::Identifier(inner)] if name == "sum" => (inner.value.as_str(), true),
            _ => return Ok(None),
        };
        let known = self.inputs.is_none()
            && self
                .dataset
                .metrics
                .keys()
                .any(|known| known.eq_ignore_ascii_case(metric));
        let plain = !has_clauses(&ast::Function {
            filter: None,
            ..call.clone()
        });
        if !known || !plain {
            return Ok(None);
        }
        let filter = call
            .filter
            .as_ref()
            .map(|tree| self.at_level(Level::Row, |b| b.bind_as(tree, Type::Bool)))
            .transpose()?;
        let outer = self.metric_filter.clone();
        self.metric_filter = outer
            .clone()
            .into_iter()
            .chain(filter)
            .reduce(|a, b| Expr::all([a, b]));
        let bound = self.named_metric(metric);
        self.metric_filter = outer;
        let adds_up = |bound: &Typed| match bound.expr {
            Expr::Slot(slot) => {
                matches!(&self.slots[slot], Slot::Aggregate(a) if a.function == Function::Sum)
            }
            _ => false,
        };
        match bound? {
            Some(bound) if summed && !adds_up(&bound) => {
                Err(format!("{metric} is an aggregate already: drop the sum."))
            }
            bound => Ok(bound),
        }
    }

    /// The aggregate and the type of its result. Intervals are added up as seconds.
    fn aggregate(
        &mut self,
        name: &str,
        call: &ast::Function,
        trees: &[&ast::Expr],
    ) -> Checked<(Aggregate, Type)> {
        let (mut distinct, mut order) = (false, Vec::new());
        if let FunctionArguments::List(list) = &call.args {
            distinct = list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct);
            for clause in &list.clauses {
                let FunctionArgumentClause::OrderBy(keys) = clause else {
                    return Err(unsupported(&clause.to_string()));
                };
                order = self.sort_keys(keys)?;
            }
        }
        let (function, tree) = match (name, trees, &call.within_group[..]) {
            ("count", [], []) if !distinct => (Function::Count, None),
            ("count", [tree], []) => (Function::Count, Some(*tree)),
            ("sum", [tree], []) => (Function::Sum, Some(*tree)),
            ("avg", [tree], []) => (Function::Avg, Some(*tree)),
            ("min", [tree], []) => (Function::Extreme(Ordering::Less), Some(*tree)),
            ("max", [tree], []) => (Function::Extreme(Ordering::Greater), Some(*tree)),
            ("median", [tree], []) => (Function::Percentile(Number::Small(5, 1)), Some(*tree)),
            ("percentile_cont", [tree, fraction], []) => {
                (self.percentile(fraction, false)?, Some(*tree))
            }
            ("percentile_cont", [fraction], [key]) => (
                self.percentile(fraction, key.options.sort == Some(ast::OrderBySort::Desc))?,
                Some(&key.expr),
            ),
            ("string_agg", [tree, separator], []) => {
                (Function::Join(self.constant_text(separator)?), Some(*tree))
            }
            _ => {
                return Err("Write count(*), count(distinct x), sum(x), avg(x), min(x), max(x), median(x), \
                    percentile_cont(0.9) within group (order by x) or string_agg(x, ', ')."
                    .into());
            }
        };
        let value = tree.map_or(
            Ok(Expr::Const(Value::Bool(true)).typed(Type::Bool)),
            |tree| self.bind(tree),
        )?;
        let (argument, ty) = match (&function, value.ty) {
            // `count(x > 1)` would count the false ones too.
            (Function::Count, Type::Bool)
                if matches!(value.expr, Expr::Compare(..) | Expr::In(..)) && !distinct =>
            {
                return Err(
                    "count of a condition counts false too. Write count(*) filter (where …)."
                        .into(),
                );
            }
            (Function::Count, _) => (value.expr, Type::Number),
            (Function::Extreme(_), ty) => (value.expr, ty),
            (Function::Join(_), _) => (self.cast(value, Type::Text)?, Type::Text),
            (_, Type::Interval) => (
                value.expr.unary(Unary::Extract(Part::Epoch)),
                Type::Interval,
            ),
            _ => (
                self.coerce(value, Type::Number)
                    .map_err(|problem| format!("In {name}: {problem}"))?,
                Type::Number,
            ),
        };
        if distinct && order.iter().any(|key| key.expr != argument) {
            return Err("With distinct, order by must be the argument itself.".into());
        }
        let filter = call
            .filter
            .as_ref()
            .map(|tree| self.bind_as(tree, Type::Bool))
            .transpose()?;
        Ok((
            Aggregate {
                function,
                argument,
                filter,
                distinct,
                order,
            },
            ty,
        ))
    }

    fn percentile(&mut self, fraction: &ast::Expr, descending: bool) -> Checked<Function> {
        match self.bind_as(fraction, Type::Number)? {
            Expr::Const(Value::Number(fraction)) if (Number::ZERO..=1.into()).contains(&fraction) => {
                let mirrored = Number::from(1).minus(&fraction).map_err(|error| error.to_string())?;
                Ok(Function::Percentile(if descending { mirrored } else { fraction }))
            }
            _ => Err("A percentile is a constant from 0 to 1: percentile_cont(0.95) within group (order by x).".into()),
        }
    }

    /// Namesakes are counted apart, and a value that many rows share is not added up once for each.
    fn guard_against_repeats(&self, name: &str, aggregate: &mut Aggregate) -> Checked<()> {
        if aggregate.function == Function::Count
            && aggregate.distinct
            && let Some(key) = self.key_of_label(&aggregate.argument)
        {
            let is_missing = Expr::IsNull(Box::new(aggregate.argument.clone()));
            aggregate.argument = Expr::Case(vec![is_missing, Expr::NULL, Expr::Column(key)]);
        }
        let adds = matches!(
            aggregate.function,
            Function::Sum | Function::Avg | Function::Percentile(_)
        );
        match self
            .shared_column(&aggregate.argument)
            .filter(|_| adds && self.inputs.is_none())
        {
            None => Ok(()),
            Some(column) => {
                let column = &self.dataset.columns[column];
                let owner = match column.source {
                    Source::Linked { link, .. } => {
                        &self.catalog.datasets[self.dataset.links[link].target].name
                    }
                    Source::Stored(_) => self.dataset.parent.as_ref().unwrap_or(&self.dataset.name),
                };
                Err(format!(
                    "{} belongs to {owner}, so {name} over {} would count it once for each row. Use aggregate_{owner} \
                     (there, any_line(…) picks by line), or this dataset's own fields.",
                    column.name, self.dataset.name
                ))
            }
        }
    }

    /// A parent's or linked column that reaches the value without being a factor of one of the row's own.
    fn shared_column(&self, value: &Expr) -> Option<ColumnId> {
        if self.inputs.is_some() {
            return None;
        }
        let is_own = |column: ColumnId| {
            let column = &self.dataset.columns[column];
            column.stored().is_some() && (column.per_line || !self.dataset.is_lines())
        };
        let is_number = |column: ColumnId| self.dataset.columns[column].ty == Type::Number;
        match value {
            Expr::Case(arms) => arms
                .chunks(2)
                .filter_map(<[Expr]>::last)
                .find_map(|result| self.shared_column(result)),
            Expr::Binary(Binary::Add | Binary::Subtract | Binary::Round(_), _)
            | Expr::Coalesce(_)
            | Expr::Unary(Unary::Abs, _)
                if value.columns().all(is_number) =>
            {
                value
                    .children()
                    .iter()
                    .find_map(|term| self.shared_column(term))
            }
            _ if value.columns().any(is_own) => None,
            _ => value.columns().next(),
        }
    }

    fn window(
        &mut self,
        name: &str,
        call: &ast::Function,
        trees: &[&ast::Expr],
        spec: &ast::WindowSpec,
    ) -> Checked<(Slot, Type)> {
        let bare = !has_clauses(&ast::Function {
            over: None,
            ..call.clone()
        });
        let (mut function, ty) = match (name, trees) {
            ("row_number", []) if bare => (WindowFunction::RowNumber, Type::Number),
            ("rank" | "dense_rank", []) if bare => (
                WindowFunction::Rank {
                    dense: name != "rank",
                },
                Type::Number,
            ),
            ("lag" | "lead", [value, rest @ ..]) if bare && rest.len() <= 2 => {
                let rows = match rest
                    .first()
                    .map(|rows| self.bind_as(rows, Type::Number))
                    .transpose()?
                {
                    None => Some(1),
                    Some(Expr::Const(Value::Number(rows))) => {
                        rows.to_integer().filter(|rows| (0..1 << 32).contains(rows))
                    }
                    Some(_) => None,
                };
                let rows = rows.ok_or("The offset is a whole number, as in lag(amount, 12).")?;
                let values = self.bind_each([*value].into_iter().chain(rest.get(1).copied()))?;
                let (mut values, ty) = self.unify(values)?;
                let (value, default) = (values.remove(0), values.pop().unwrap_or(Expr::NULL));
                (
                    WindowFunction::Shift {
                        value,
                        back: if name == "lag" { rows } else { -rows },
                        default,
                    },
                    ty,
                )
            }
            _ => self
                .aggregate(name, call, &arguments(call)?)
                .map(|(a, ty)| (WindowFunction::Aggregate(a), ty))?,
        };
        let mut partition: Vec<_> = self
            .bind_each(&spec.partition_by)?
            .into_iter()
            .map(|value| value.expr)
            .collect();
        let mut order = self.sort_keys(&spec.order_by)?;
        let (by_rows, preceding) = spec.window_frame.as_ref().map_or(Some((false, None)), frame).ok_or_else(|| {
            format!("A frame is `rows between N preceding and current row`, with N up to {MAX_PRECEDING} or unbounded.")
        })?;
        match &mut function {
            WindowFunction::Aggregate(aggregate) => {
                let keeps_values = aggregate.distinct
                    || matches!(
                        aggregate.function,
                        Function::Percentile(_) | Function::Join(_)
                    );
                if !aggregate.order.is_empty() || (keeps_values && (by_rows || !order.is_empty())) {
                    return Err("Only count, sum, avg, min and max can run in an order.".into());
                }
                [&mut aggregate.argument]
                    .into_iter()
                    .chain(&mut aggregate.filter)
                    .try_for_each(|expr| self.lift(expr))?;
            }
            WindowFunction::Shift { value, default, .. } => [value, default]
                .into_iter()
                .try_for_each(|expr| self.lift(expr))?,
            WindowFunction::RowNumber | WindowFunction::Rank { .. } => {}
        }
        partition
            .iter_mut()
            .chain(order.iter_mut().map(|key| &mut key.expr))
            .try_for_each(|expr| self.lift(expr))?;
        // Namesakes are separate groups, so they are separate partitions too.
        partition
            .iter_mut()
            .for_each(|expr| self.use_key_for_label(expr));
        Ok((
            Slot::Window(Window {
                function,
                partition,
                order,
                by_rows,
                preceding,
            }),
            ty,
        ))
    }

    fn sort_keys(&mut self, keys: &[ast::OrderByExpr]) -> Checked<Vec<SortKey>> {
        keys.iter()
            .map(|key| stage::sort_key(self.bind(&key.expr)?.expr, key))
            .collect()
    }
}

/// Whether a frame counts rows, and how far back it starts.
fn frame(frame: &ast::WindowFrame) -> Option<(bool, Option<usize>)> {
    let by_rows = frame.units == ast::WindowFrameUnits::Rows;
    match (
        &frame.start_bound,
        frame
            .end_bound
            .as_ref()
            .unwrap_or(&ast::WindowFrameBound::CurrentRow),
    ) {
        (ast::WindowFrameBound::Preceding(None), ast::WindowFrameBound::CurrentRow) => {
            Some((by_rows, None))
        }
        (ast::WindowFrameBound::Preceding(Some(rows)), ast::WindowFrameBound::CurrentRow)
            if by_rows =>
        {
            Some((
                true,
                Some(
                    rows.to_string()
                        .parse()
                        .ok()
                        .filter(|rows| *rows <= MAX_PRECEDING)?,
                ),
            ))
        }
        _ => None,
    }
}

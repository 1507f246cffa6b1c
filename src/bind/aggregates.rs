//! Checks a call of an aggregate function, and gives it a slot in its group's row.

use std::cmp::Ordering;

use sqlparser::ast::{self, FunctionArgumentClause, FunctionArguments};

use super::calls::{Call, unsupported};
use super::sorting::is_descending;
use super::{Binder, Level, Typed};
use crate::expr::{Aggregate, Binary, Checked, Expr, Function, Part, Slot, SortKey, Unary};
use crate::value::{Interval, Number, Type, Value};

const AGGREGATES: [&str; 19] = [
    "count",
    "sum",
    "avg",
    "min",
    "max",
    "median",
    "percentile_cont",
    "percentile_disc",
    "mode",
    "string_agg",
    "stddev",
    "stddev_samp",
    "stddev_pop",
    "variance",
    "var_samp",
    "var_pop",
    "bool_or",
    "bool_and",
    "every",
];
/// The functions that exist only with `over`.
const WINDOWS: [&str; 8] = [
    "lag",
    "lead",
    "first_value",
    "last_value",
    "row_number",
    "rank",
    "dense_rank",
    "ntile",
];
/// The aggregates that take an interval as a number of seconds.
const IN_SECONDS: [&str; 7] = [
    "sum",
    "avg",
    "median",
    "percentile_cont",
    "stddev",
    "stddev_samp",
    "stddev_pop",
];

/// An aggregate and the type of its result.
pub(super) struct TypedAggregate {
    pub(super) aggregate: Aggregate,
    pub(super) ty: Type,
    /// As in [`Typed`], which `min` and `max` pass on.
    pub(super) midnight: Option<Type>,
}

/// What a call computes, and of what.
struct Form<'t> {
    function: Function,
    /// `None` for `count(*)`.
    argument: Option<&'t ast::Expr>,
}

impl Binder<'_> {
    /// `None` if the call is to neither an aggregate nor a window function.
    pub(super) fn aggregate_or_window(&mut self, call: &Call) -> Checked<Option<Typed>> {
        let name = call.name.as_str();
        if !AGGREGATES.contains(&name) && !WINDOWS.contains(&name) {
            return Ok(None);
        }
        if self.level != Level::Group {
            return Err(format!(
                "{name} belongs in an aggregate tool's metrics, having or order_by, and not inside another \
                 aggregate; for that, use `then`."
            ));
        }
        let mut figure = match &call.tree.over {
            Some(ast::WindowType::WindowSpec(spec)) => self.window(call, spec)?,
            None if AGGREGATES.contains(&name) => self.aggregate_of_rows(call)?,
            _ => {
                return Err(format!(
                    "{name} needs a window, as in lag(amount) over (order by month)."
                ));
            }
        };
        if figure.ty == Type::Interval && IN_SECONDS.contains(&name) {
            figure.expr = interval_of_seconds(figure.expr);
        }
        Ok(Some(figure))
    }

    /// An aggregate without `over`, which sums up the rows of each group.
    fn aggregate_of_rows(&mut self, call: &Call) -> Checked<Typed> {
        let TypedAggregate {
            mut aggregate,
            ty,
            midnight,
        } = self.at_level(Level::Row, |binder| binder.aggregate(call))?;
        self.count_namesakes_apart(&mut aggregate);
        self.refuse_shared_values(&call.name, &aggregate)?;
        self.refuse_repeats_of_unnested(&call.name, &aggregate)?;

        let mut filters: Vec<Expr> = Vec::new();
        filters.extend(aggregate.filter.take());
        filters.extend(self.metric_filter.clone());
        if !filters.is_empty() {
            aggregate.filter = Some(Expr::all(filters));
        }
        let expr = self.slot(Slot::Aggregate(aggregate));
        Ok(Typed { expr, ty, midnight })
    }

    /// The aggregate itself, with its arguments bound at the present level.
    pub(super) fn aggregate(&mut self, call: &Call) -> Checked<TypedAggregate> {
        let distinct = is_distinct(call);
        let order = self.order_clause(call)?;
        let form = self.aggregate_form(call)?;
        let value = match form.argument {
            Some(tree) => self.bind(tree)?,
            None => Typed::new(Expr::Const(Value::Bool(true)), Type::Bool),
        };

        let is_condition = matches!(
            value.expr,
            Expr::Compare(..)
                | Expr::In(..)
                | Expr::IsNull(_)
                | Expr::AnyLine(_)
                | Expr::And(_)
                | Expr::Unary(Unary::Not | Unary::Like(_), _)
        );
        if form.function == Function::Count && is_condition && !distinct {
            return Err(
                "count of a condition counts false too. Write count(*) filter (where …).".into(),
            );
        }
        let ty = result_type(&form.function, value.ty);
        let midnight = value.midnight.filter(|_| ty == Type::Date);
        let argument = self.aggregate_argument(&call.name, &form.function, value)?;
        if distinct && order.iter().any(|key| key.expr != argument) {
            return Err("With distinct, order by must be the argument itself.".into());
        }

        let filter = self.filter_clause(call)?;
        let aggregate = Aggregate {
            function: form.function,
            argument,
            filter,
            distinct,
            is_null_if_empty: self.outer.is_some(),
            order,
        };
        Ok(TypedAggregate {
            aggregate,
            ty,
            midnight,
        })
    }

    fn aggregate_form<'t>(&mut self, call: &Call<'t>) -> Checked<Form<'t>> {
        let arguments = call.arguments.as_slice();
        let within_group = call.tree.within_group.as_slice();
        let function = match (call.name.as_str(), arguments, within_group) {
            ("count", [], []) if !is_distinct(call) => Function::Count,
            ("count", [_], []) => Function::Count,
            ("sum", [_], []) => Function::Sum,
            ("avg", [_], []) => Function::Avg,
            (
                "stddev" | "stddev_samp" | "stddev_pop" | "variance" | "var_samp" | "var_pop",
                [_],
                [],
            ) => Function::Spread {
                is_of_sample: !call.name.ends_with("pop"),
                takes_root: call.name.starts_with("stddev"),
            },
            ("mode", [], [key]) => Function::Mode {
                descending: is_descending(key),
            },
            ("mode", [_], []) => Function::Mode { descending: false },
            ("percentile_disc", [fraction], [key]) => Function::Discrete {
                fraction: self.fraction(fraction)?,
                descending: is_descending(key),
            },
            // False comes before true.
            ("min" | "bool_and" | "every", [_], []) => Function::Extreme(Ordering::Less),
            ("max" | "bool_or", [_], []) => Function::Extreme(Ordering::Greater),
            ("median", [_], []) => Function::Percentile(Number::Small(5, 1)),
            ("percentile_cont", [_, fraction], []) => self.percentile(fraction, None)?,
            ("percentile_cont", [fraction], [key]) => self.percentile(fraction, Some(key))?,
            ("string_agg", [_, separator], []) => Function::Join(self.constant_text(separator)?),
            _ => {
                return Err("Write count(*), count(distinct x), sum(x), avg(x), min(x), max(x), median(x), \
                    percentile_cont(0.9) within group (order by x), percentile_disc likewise, mode() within group (order by x), \
                    stddev(x), bool_or(x) or string_agg(x, ', ')."
                    .into());
            }
        };
        let argument = match within_group.first() {
            Some(key) => Some(&key.expr),
            None => arguments.first().copied(),
        };
        Ok(Form { function, argument })
    }

    fn fraction(&mut self, tree: &ast::Expr) -> Checked<Number> {
        match self.bind_as(tree, Type::Number)? {
            Expr::Const(Value::Number(fraction)) if (Number::ZERO..=Number::from(1)).contains(&fraction) => Ok(fraction),
            _ => Err("A percentile is a constant from 0 to 1: percentile_cont(0.95) within group (order by x).".into()),
        }
    }

    fn percentile(
        &mut self,
        fraction: &ast::Expr,
        within_group: Option<&ast::OrderByExpr>,
    ) -> Checked<Function> {
        let fraction = self.fraction(fraction)?;
        // Values are always sorted upwards, so a descending order counts from the other end.
        let mirrored = Number::from(1)
            .minus(&fraction)
            .map_err(|error| error.to_string())?;
        if within_group.is_some_and(is_descending) {
            Ok(Function::Percentile(mirrored))
        } else {
            Ok(Function::Percentile(fraction))
        }
    }

    /// `value` as the type that `function` works on.
    fn aggregate_argument(&self, name: &str, function: &Function, value: Typed) -> Checked<Expr> {
        match function {
            Function::Extreme(_) if !["min", "max"].contains(&name) => {
                self.coerce(value, Type::Bool)
            }
            Function::Count
            | Function::Extreme(_)
            | Function::Discrete { .. }
            | Function::Mode { .. }
            | Function::Only
            | Function::Collect => Ok(value.expr),
            Function::Join(_) => self.cast(value, Type::Text),
            Function::Sum | Function::Avg | Function::Percentile(_) | Function::Spread { .. } => {
                if value.ty == Type::Interval && IN_SECONDS.contains(&name) {
                    return Ok(value.expr.unary(Unary::Extract(Part::Epoch)));
                }
                self.coerce(value, Type::Number)
                    .map_err(|problem| format!("In {name}: {problem}"))
            }
        }
    }

    /// The `order by` inside a call's brackets, which is the only clause allowed there.
    fn order_clause(&mut self, call: &Call) -> Checked<Vec<SortKey>> {
        let mut order = Vec::new();
        if let FunctionArguments::List(list) = &call.tree.args {
            for clause in &list.clauses {
                let FunctionArgumentClause::OrderBy(keys) = clause else {
                    return Err(unsupported(&clause.to_string()));
                };
                order = self.sort_keys(keys)?;
            }
        }
        Ok(order)
    }

    /// The condition of a call's `filter (where …)`.
    pub(super) fn filter_clause(&mut self, call: &Call) -> Checked<Option<Expr>> {
        match &call.tree.filter {
            Some(condition) => self.bind_as(condition, Type::Bool).map(Some),
            None => Ok(None),
        }
    }
}

fn is_distinct(call: &Call) -> bool {
    match &call.tree.args {
        FunctionArguments::List(list) => {
            list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct)
        }
        FunctionArguments::None | FunctionArguments::Subquery(_) => false,
    }
}

fn result_type(function: &Function, argument: Type) -> Type {
    match function {
        Function::Count => Type::Number,
        Function::Extreme(_)
        | Function::Discrete { .. }
        | Function::Mode { .. }
        | Function::Only
        | Function::Collect => argument,
        Function::Join(_) => Type::Text,
        Function::Sum | Function::Avg | Function::Percentile(_) | Function::Spread { .. } => {
            match argument {
                Type::Interval => Type::Interval,
                _ => Type::Number,
            }
        }
    }
}

/// Multiplying a day, and not a second, gives an interval that shows its whole days as days.
fn interval_of_seconds(seconds: Expr) -> Expr {
    let one_day = Interval {
        days: 1,
        ..Interval::default()
    };
    let days = seconds.binary(Binary::Divide, Expr::integer(86_400));
    Expr::Const(Value::Interval(one_day)).binary(Binary::Multiply, days)
}

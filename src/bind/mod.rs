//! Binding: from the text of PostgreSQL expressions to `expr`'s checked trees. It settles what each name means and
//! what type each value has, and words every refusal so that the model can correct it.
//!
//! This file owns the [`Binder`]'s state, its limits, and the walk over the parser's tree. Each file beside it adds
//! the methods for one job.

mod aggregates;
mod arithmetic;
mod calendar;
mod calls;
mod casts;
mod closed_lists;
mod config;
mod functions;
mod linked;
mod lists;
mod literals;
mod metrics;
mod names;
mod operators;
mod outputs;
mod parse;
mod predicates;
mod repeats;
mod select;
mod siblings;
mod slots;
mod sorting;
mod stage;
mod subqueries;
mod texts;
mod units;
mod windows;

use jiff::Timestamp;
use sqlparser::ast::{self, BinaryOperator, UnaryOperator};

pub use config::{check_config, linkable_fields};
pub use outputs::ListColumns;
pub use stage::{LimitByText, StageText};

use crate::catalog::{Catalog, ColumnId, Dataset};
use crate::expr::{Binary, Checked, Expr, Output, Slot, Stage};
use crate::hint;
use crate::value::{Type, Value};
use subqueries::Wanted;

const MAX_DEPTH: usize = 48;
/// Aliases and computed fields are copied in where they are used, so a short text could grow without this.
const MAX_NODES: usize = 5000;

/// Checks the expressions of one stage of one call.
pub struct Binder<'a> {
    catalog: &'a Catalog,
    dataset: &'a Dataset,
    now: Timestamp,
    /// The date that a bare `day` or `month` buckets.
    date_field: Option<ColumnId>,
    /// In `then`, the columns of the stage before, which stand in for the dataset's.
    inputs: Option<Vec<Output>>,
    /// In a subquery, the binder of the expression that it stands in.
    outer: Option<Box<Binder<'a>>>,
    /// In a subquery, the name that its row goes by, if that is not the dataset's.
    alias: Option<String>,
    /// The names that earlier expressions of the call have given.
    aliases: Vec<Named>,
    /// The values that a group's row must hold for the expressions so far.
    slots: Vec<Slot>,
    level: Level,
    /// The `filter` written after a named metric, which each aggregate in it takes on.
    metric_filter: Option<Expr>,
    /// The computed fields and named metrics that are being read, outermost first.
    expanding: Vec<String>,
    /// A `group_by` is being read, and has had no `unnest` yet.
    may_unnest: bool,
    /// Counts towards `MAX_DEPTH`.
    depth: usize,
    /// Counts towards `MAX_NODES`.
    nodes: usize,
}

/// An expression and the type of its value.
#[derive(Clone, Debug, PartialEq)]
pub struct Typed {
    pub expr: Expr,
    pub ty: Type,
    /// Some dates, such as `date_trunc('month', x)`, PostgreSQL would hold as a midnight. This is the type of that
    /// midnight, which matters once a zone or a time of day comes in.
    midnight: Option<Type>,
}

/// A value and the name that it goes by.
struct Named {
    name: String,
    value: Typed,
}

/// What an expression is evaluated for.
#[derive(Clone, Copy, PartialEq)]
enum Level {
    Row,
    /// One of an item's nested lines, as for a line's computed field.
    Line,
    /// Each of an item's lines in turn, inside `any_line`.
    AnyLine,
    Group,
}

impl Level {
    fn is_of_a_line(self) -> bool {
        matches!(self, Self::Line | Self::AnyLine)
    }
}

impl Typed {
    fn new(expr: Expr, ty: Type) -> Self {
        Self {
            expr,
            ty,
            midnight: None,
        }
    }

    fn integer(integer: i64) -> Self {
        Self::new(Expr::integer(integer), Type::Number)
    }

    fn text(text: &str) -> Self {
        Self::new(Expr::Const(Value::Text(text.into())), Type::Text)
    }

    fn is_text_constant(&self) -> bool {
        matches!(self.expr, Expr::Const(Value::Text(_)))
    }
}

impl<'a> Binder<'a> {
    pub fn new(catalog: &'a Catalog, dataset: &'a Dataset, now: Timestamp) -> Self {
        Self {
            catalog,
            dataset,
            now,
            date_field: dataset.date_field,
            inputs: None,
            outer: None,
            alias: None,
            aliases: Vec::new(),
            slots: Vec::new(),
            level: Level::Row,
            metric_filter: None,
            expanding: Vec::new(),
            may_unnest: false,
            depth: 0,
            nodes: 0,
        }
    }

    /// Sets the date that a bare `day` or `month` buckets, where the call names one.
    pub fn dated_by(mut self, column: Option<ColumnId>) -> Self {
        self.date_field = column.or(self.date_field);
        self
    }

    /// Turns to the groups that `before` gives, as `then` does.
    pub fn over(mut self, before: &Stage) -> Self {
        self.inputs = Some(before.carried());
        self
    }

    /// An expression that gives true or false.
    pub fn condition(&mut self, text: &str) -> Checked<Expr> {
        let tree = parse::expression(text)?;
        self.bind_as(&tree, Type::Bool)
    }

    /// A field, by a name that is taken as it stands and not parsed.
    pub fn field(&mut self, name: &str) -> Checked<Typed> {
        match self.find_field(name)? {
            Some(field) => Ok(field),
            None => Err(self.unknown_name(name)),
        }
    }

    /// `field in (values)`, for a tool's enum parameter.
    pub fn one_of(&mut self, name: &str, values: &[String]) -> Checked<Expr> {
        let field = self.field(name)?;
        let values = values.iter().map(|text| Typed::text(text)).collect();
        self.membership(field, values)
    }

    /// All recursion passes through here, so this is where the limits hold and constants are folded.
    fn bind(&mut self, tree: &ast::Expr) -> Checked<Typed> {
        if self.depth == MAX_DEPTH {
            return Err(format!("It nests more than {MAX_DEPTH} deep."));
        }
        self.depth += 1;
        let outcome = self.bind_node(tree);
        self.depth -= 1;

        let mut value = outcome?;
        value.expr = self.folded(value.expr)?;
        let is_constant = matches!(value.expr, Expr::Const(_));
        self.spend_nodes(if is_constant { value.expr.size() } else { 1 })?;
        Ok(value)
    }

    fn bind_as(&mut self, tree: &ast::Expr, ty: Type) -> Checked<Expr> {
        let value = self.bind(tree)?;
        self.coerce(value, ty)
            .map_err(|problem| format!("In `{}`: {problem}", hint::excerpt(&tree.to_string())))
    }

    fn bind_each<'t>(
        &mut self,
        trees: impl IntoIterator<Item = &'t ast::Expr>,
    ) -> Checked<Vec<Typed>> {
        trees.into_iter().map(|tree| self.bind(tree)).collect()
    }

    fn bind_node(&mut self, tree: &ast::Expr) -> Checked<Typed> {
        use ast::Expr as A;
        match tree {
            A::Identifier(name) => self.resolve(&name.value),
            A::CompoundIdentifier(parts) => self.resolve(&names::dotted(parts)),
            A::Value(value) => literals::literal(&value.value),
            A::Nested(inner)
            | A::UnaryOp {
                op: UnaryOperator::Plus,
                expr: inner,
            } => self.bind(inner),
            A::UnaryOp {
                op: UnaryOperator::Minus,
                expr,
            } => {
                let value = self.bind(expr)?;
                self.arithmetic(Binary::Multiply, value, Typed::integer(-1))
            }
            A::BinaryOp {
                op: op @ (BinaryOperator::And | BinaryOperator::Or),
                ..
            } => self.logical_chain(tree, op),
            A::BinaryOp { left, op, right } => self.operator(op, left, right),
            A::Case {
                operand,
                conditions,
                else_result,
                ..
            } => self.case(operand.as_deref(), conditions, else_result.as_deref()),
            A::Function(function) => self.function(function),
            A::Subquery(query) => self.subquery(query, Wanted::Value),
            _ => match self.predicate(tree)? {
                Some(condition) => Ok(Typed::new(condition, Type::Bool)),
                None => self.keyword_form(tree),
            },
        }
    }

    /// Does `work` at another level, and comes back to this one even if it fails.
    fn at_level<T>(&mut self, level: Level, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.level, level);
        let outcome = work(self);
        self.level = outer;
        outcome
    }

    /// A copy of an expression that is used a second time. Its nodes count again.
    fn copy(&mut self, original: &Typed) -> Checked<Typed> {
        self.spend_nodes(original.expr.size())?;
        Ok(original.clone())
    }

    fn spend_nodes(&mut self, count: usize) -> Checked<()> {
        self.nodes += count;
        if self.nodes > MAX_NODES {
            return Err(format!(
                "The call's expressions have over {MAX_NODES} parts."
            ));
        }
        Ok(())
    }

    /// Works out now a node whose children are all constants.
    fn folded(&self, expr: Expr) -> Checked<Expr> {
        match expr.folded(&self.catalog.zone) {
            None => Ok(expr),
            Some(Ok(value)) => Ok(Expr::Const(value)),
            Some(Err(error)) => Err(format!("Here {error}.")),
        }
    }
}

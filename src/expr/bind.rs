//! From `sqlparser`'s tree to a typed [`Expr`]: what each name means, and which syntax exists.

use jiff::Timestamp;
use sqlparser::ast::{self, BinaryOperator, UnaryOperator};

use super::stage::{Output, Slot};
use super::*;
use crate::catalog::{Catalog, ConfigError, Dataset, Definition, Field, Formula};
use crate::hint;
use crate::value::Number;

const MAX_DEPTH: usize = 48;
/// Aliases and computed fields are copied in where they are used, so a short text could grow without this.
const MAX_NODES: usize = 5000;

/// What an expression is evaluated for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Level {
    Row,
    /// Inside `any_line`.
    Line,
    Group,
}

/// Checks the expressions of one stage of one call.
pub struct Binder<'a> {
    pub(super) catalog: &'a Catalog,
    pub(super) dataset: &'a Dataset,
    pub(super) now: Timestamp,
    pub(super) date_field: Option<ColumnId>,
    /// In `then`, the columns of the stage before, which stand in for the dataset's.
    pub(super) inputs: Option<Vec<Output>>,
    pub(super) aliases: Vec<(String, Typed)>,
    pub(super) slots: Vec<Slot>,
    pub(super) level: Level,
    /// The `filter` written after a named metric, which each aggregate in it takes on.
    pub(super) metric_filter: Option<Expr>,
    /// The computed fields and named metrics that are being read.
    expanding: Vec<String>,
    depth: usize,
    nodes: usize,
}

/// Checks every expression in the config, so that none fails in the middle of a question.
pub fn check_config(catalog: &Catalog) -> Result<(), ConfigError> {
    for dataset in &catalog.datasets {
        let binder = || Binder::new(catalog, dataset, Timestamp::UNIX_EPOCH);
        let at = |formula: &Formula, message| ConfigError {
            line: formula.line,
            message,
        };
        for (name, field) in dataset.row_fields() {
            if let Definition::Computed(formula) = &field.definition {
                binder()
                    .field(name)
                    .map_err(|message| at(formula, message))?;
            }
        }
        // A parent's metric is an error over lines, which only a question that uses it should meet.
        for (name, formula) in catalog.own_metrics(dataset) {
            binder()
                .metric_alone(name)
                .map_err(|message| at(formula, message))?;
        }
        for formula in dataset
            .indexes
            .iter()
            .filter_map(|index| index.condition.as_ref())
        {
            binder()
                .condition(&formula.text)
                .map_err(|message| at(formula, message))?;
        }
    }
    Ok(())
}

impl<'a> Binder<'a> {
    pub fn new(catalog: &'a Catalog, dataset: &'a Dataset, now: Timestamp) -> Self {
        Self {
            catalog,
            dataset,
            now,
            date_field: dataset.date_field,
            inputs: None,
            aliases: Vec::new(),
            slots: Vec::new(),
            level: Level::Row,
            metric_filter: None,
            expanding: Vec::new(),
            depth: 0,
            nodes: 0,
        }
    }

    pub fn condition(&mut self, text: &str) -> Checked<Expr> {
        self.bind_as(&parse::expression(text)?, Type::Bool)
    }

    /// A field, by its exact name.
    pub fn field(&mut self, name: &str) -> Checked<Typed> {
        self.own_name(name)?.ok_or_else(|| self.unknown(name))
    }

    /// `field in (values)`, for a tool's enum parameter.
    pub fn one_of(&mut self, name: &str, values: &[String]) -> Checked<Expr> {
        let values = values
            .iter()
            .map(|text| Expr::Const(Value::Text(text.into())).typed(Type::Text))
            .collect();
        let field = self.field(name)?;
        self.membership(field, values)
    }

    pub(super) fn bind_as(&mut self, ast: &ast::Expr, ty: Type) -> Checked<Expr> {
        let bound = self.bind(ast)?;
        self.coerce(bound, ty)
            .map_err(|problem| format!("In `{}`: {problem}", hint::excerpt(&ast.to_string())))
    }

    pub(super) fn at_level<T>(&mut self, level: Level, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.level, level);
        let outcome = work(self);
        self.level = outer;
        outcome
    }

    pub(super) fn bind(&mut self, ast: &ast::Expr) -> Checked<Typed> {
        if self.depth == MAX_DEPTH {
            return Err(format!("It nests more than {MAX_DEPTH} deep."));
        }
        self.depth += 1;
        let bound = self.bind_node(ast);
        self.depth -= 1;
        let bound = bound?;
        self.spend_nodes(1)?;
        Ok(Typed {
            expr: self.folded(bound.expr)?,
            ..bound
        })
    }

    /// A copy of an expression that is used a second time.
    pub(super) fn copy(&mut self, original: &Typed) -> Checked<Typed> {
        self.spend_nodes(original.expr.nodes().count())?;
        Ok(original.clone())
    }

    fn spend_nodes(&mut self, count: usize) -> Checked<()> {
        self.nodes += count;
        if self.nodes > MAX_NODES {
            Err(format!(
                "The call's expressions have over {MAX_NODES} parts."
            ))
        } else {
            Ok(())
        }
    }

    /// Works out now what does not depend on the row.
    pub(super) fn folded(&self, expr: Expr) -> Checked<Expr> {
        let constant = !expr.children().is_empty()
            && expr
                .children()
                .iter()
                .all(|child| matches!(child, Expr::Const(_)));
        if !constant || matches!(expr, Expr::AnyLine(_)) {
            return Ok(expr);
        }
        expr.owned(&Row::new(&self.catalog.zone, &[], &[]))
            .map(Expr::Const)
            .map_err(|error| format!("Here {error}."))
    }

    fn bind_node(&mut self, ast: &ast::Expr) -> Checked<Typed> {
        use ast::Expr as A;
        match ast {
            A::Identifier(name) => self.name(&name.value),
            A::CompoundIdentifier(names) => self.name(&dotted(names)),
            A::Value(value) => literal(&value.value),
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
                self.arithmetic(
                    Binary::Multiply,
                    value,
                    Expr::Const(Value::integer(-1)).typed(Type::Number),
                )
            }
            A::BinaryOp { left, op, right } if !is_logical(op) => self.operator(op, left, right),
            A::Case {
                operand,
                conditions,
                else_result,
                ..
            } => self.case(operand.as_deref(), conditions, else_result.as_deref()),
            A::Function(function) => self.function(function),
            _ => match self.predicate(ast)? {
                Some(condition) => Ok(condition.typed(Type::Bool)),
                None => self.special_form(ast),
            },
        }
    }

    fn name(&mut self, name: &str) -> Checked<Typed> {
        // As in `order by`, an alias hides a field once rows are grouped; within an aggregate the field comes first.
        let alias = find(self.aliases.iter().map(|(name, bound)| (name, bound)), name)
            .map(|(_, bound)| bound.clone());
        let alias = alias.filter(|_| self.expanding.is_empty());
        if let Some(alias) = alias.as_ref().filter(|_| self.level == Level::Group) {
            return self.copy(alias);
        }
        if let Some(field) = self.own_name(name)? {
            return Ok(field);
        }
        match alias {
            Some(alias) if alias.expr.slots().next().is_none() => self.copy(&alias),
            Some(_) => Err(format!(
                "{name} is a figure for each group. Aggregate it in `then`, or with `over ()`."
            )),
            None => self.named_metric(name)?.ok_or_else(|| self.unknown(name)),
        }
    }

    /// A field of the dataset, or a column of the stage before.
    pub(super) fn own_name(&mut self, name: &str) -> Checked<Option<Typed>> {
        if let Some(inputs) = &self.inputs {
            let found = find(
                inputs
                    .iter()
                    .enumerate()
                    .map(|(at, input)| (&input.name, (at, input.ty))),
                name,
            );
            return Ok(found.map(|(_, (at, ty))| Expr::Column(at).typed(ty)));
        }
        let dataset = self.dataset;
        let own = |name: &str| find(dataset.fields.iter(), name);
        let unqualified = name
            .strip_prefix(&dataset.name)
            .and_then(|rest| rest.strip_prefix('.'));
        let Some((name, field)) = own(name).or_else(|| own(unqualified?)) else {
            return Ok(None);
        };
        if field.per_line && !dataset.is_lines() && self.level != Level::Line {
            return Err(format!(
                "{name} belongs to a line. Use any_line({name} = …), or the tools for the lines."
            ));
        }
        Ok(Some(self.definition(name, field)?.typed(field.ty)))
    }

    fn definition(&mut self, name: &str, field: &Field) -> Checked<Expr> {
        Ok(match &field.definition {
            Definition::Column {
                column,
                default: None,
            } => Expr::Column(*column),
            Definition::Column {
                column,
                default: Some(default),
            } => Expr::Coalesce(vec![Expr::Column(*column), Expr::Const(default.clone())]),
            Definition::Computed(formula) => {
                let level = if field.per_line {
                    Level::Line
                } else {
                    Level::Row
                };
                let bound = self.at_level(level, |binder| binder.expand(name, formula))?;
                self.coerce(bound, field.ty)
                    .map_err(|problem| format!("In {name}: {problem}"))?
            }
        })
    }

    pub(super) fn named_metric(&mut self, name: &str) -> Checked<Option<Typed>> {
        let metric = find(self.dataset.metrics.iter(), name).filter(|_| self.inputs.is_none());
        let Some((name, formula)) = metric else {
            return Ok(None);
        };
        if self.level != Level::Group {
            return Err(format!(
                "{name} is an aggregate already. Use it as it is in metrics, or with filter (where …)."
            ));
        }
        self.expand(name, formula).map(Some)
    }

    fn expand(&mut self, name: &str, formula: &Formula) -> Checked<Typed> {
        if self.expanding.iter().any(|open| open == name) {
            let circle = self.expanding.join(" → ");
            return Err(format!(
                "{name} refers to itself ({circle} → {name}). Give the stored field another name."
            ));
        }
        self.expanding.push(name.into());
        let bound = parse::expression(&formula.text).and_then(|ast| self.bind(&ast));
        self.expanding.pop();
        bound
    }

    fn unknown(&self, name: &str) -> String {
        let mut names: Vec<&String> = match &self.inputs {
            Some(inputs) => inputs
                .iter()
                .map(|input| &input.name)
                .filter(|name| !name.is_empty())
                .collect(),
            None if self.level == Level::Line => self.dataset.fields.keys().collect(),
            None => self
                .dataset
                .row_fields()
                .map(|(name, _)| name)
                .chain(self.dataset.metrics.keys())
                .collect(),
        };
        names.extend(self.aliases.iter().map(|(name, _)| name));
        let choices = hint::choices(name, names.into_iter().map(String::as_str));
        format!(
            "No field is named `{}`. {choices} Text goes in single quotes.",
            hint::excerpt(name)
        )
    }
}

/// An exact match, or else one that differs in letter case alone.
fn find<'n, T>(
    named: impl Iterator<Item = (&'n String, T)>,
    wanted: &str,
) -> Option<(&'n String, T)> {
    named
        .filter(|(name, _)| name.eq_ignore_ascii_case(wanted))
        .min_by_key(|(name, _)| *name != wanted)
}

pub(super) fn dotted(names: &[ast::Ident]) -> String {
    names
        .iter()
        .map(|name| name.value.as_str())
        .collect::<Vec<_>>()
        .join(".")
}

pub(super) fn is_logical(operator: &BinaryOperator) -> bool {
    matches!(operator, BinaryOperator::And | BinaryOperator::Or)
}

pub(super) fn literal(value: &ast::Value) -> Checked<Typed> {
    let (value, ty) = match value {
        ast::Value::Number(text, _) => {
            let number = Number::parse(text.replace('_', "").as_bytes());
            (
                Value::Number(number.ok_or_else(|| {
                    format!("The number {} is out of range.", hint::excerpt(text))
                })?),
                Type::Number,
            )
        }
        ast::Value::SingleQuotedString(text) | ast::Value::EscapedStringLiteral(text) => {
            (Value::Text(text.into()), Type::Text)
        }
        ast::Value::Boolean(truth) => (Value::Bool(*truth), Type::Bool),
        ast::Value::Null => (Value::Null, Type::Null),
        other => {
            return Err(format!(
                "`{}` is no value here. Text goes in single quotes.",
                hint::excerpt(&other.to_string())
            ));
        }
    };
    Ok(Expr::Const(value).typed(ty))
}

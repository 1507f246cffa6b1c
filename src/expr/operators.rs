//! The typing of operators: what may be compared or combined with what, and how a literal takes its type.

use sqlparser::ast::{self, BinaryOperator};

use super::bind::is_logical;
use super::functions::unsupported;
use super::*;
use crate::hint;

impl Binder<'_> {
    /// `value` as a `ty`, where that loses nothing.
    pub(super) fn coerce(&self, value: Typed, ty: Type) -> Checked<Expr> {
        match (&value.expr, value.ty, ty) {
            (_, Type::Null, _) => Ok(value.expr),
            (_, from, to) if from == to => Ok(value.expr),
            (Expr::Const(Value::Text(text)), ..) => {
                Value::parse(text, ty, &self.catalog.zone).map(Expr::Const).ok_or_else(|| {
                    format!("'{}' is no {}. Write it like {}.", hint::excerpt(text), ty.name(), example(ty))
                })
            }
            // Ids are text, and get written bare: `order_id = 10248`.
            (Expr::Const(_), Type::Number, Type::Text) | (_, Type::Date | Type::Wall, Type::Time | Type::Wall) => {
                self.folded(value.expr.unary(Unary::Cast(ty)))
            }
            (_, from, to) => Err(format!("A {} is needed, such as {}, not a {}.", to.name(), example(to), from.name())),
        }
    }

    /// Gives values one type, as the branches of `case` need.
    pub(super) fn unify(&self, values: Vec<Typed>) -> Checked<(Vec<Expr>, Type)> {
        let rank = |value: &&Typed| match (&value.expr, value.ty) {
            (_, Type::Null) => 0,
            (Expr::Const(_), Type::Text) => 1,
            (Expr::Const(_), Type::Number) => 2,
            (_, Type::Wall) => 4,
            (_, Type::Time) => 5,
            _ => 3,
        };
        let ty = values.iter().max_by_key(rank).map_or(Type::Null, |value| value.ty);
        Ok((values.into_iter().map(|value| self.coerce(value, ty)).collect::<Checked<_>>()?, ty))
    }

    /// A text literal beside a date or time is a date if it shows no time of day, and else a time.
    fn read_beside(&self, value: Typed, other: Type) -> Typed {
        let Expr::Const(Value::Text(text)) = &value.expr else { return value };
        let timed = if other == Type::Wall { Type::Wall } else { Type::Time };
        let read = |ty| Some(Expr::Const(Value::parse(text, ty, &self.catalog.zone)?).typed(ty));
        other.has_day().then(|| read(Type::Date).or_else(|| read(timed))).flatten().unwrap_or(value)
    }

    pub(super) fn comparison(&self, comparison: Comparison, a: Typed, b: Typed) -> Checked<Expr> {
        let (a_type, b_type) = (a.ty, b.ty);
        let mut sides = vec![self.read_beside(a, b_type), self.read_beside(b, a_type)];
        if sides.iter().any(|side| side.ty == Type::Date) {
            for side in sides.iter_mut().filter(|side| matches!(side.ty, Type::Time | Type::Wall)) {
                *side = self.folded(side.expr.clone().unary(Unary::Cast(Type::Date)))?.typed(Type::Date);
            }
        }
        let [a, b] = <[Expr; 2]>::try_from(self.unify(sides)?.0).map_err(|_| "A comparison has two sides.")?;
        let mut compared = a.compare(comparison, b);
        if let Expr::Compare(Comparison::Eq | Comparison::Ne, two) = &mut compared
            && let [field, Expr::Const(value)] = &mut **two
        {
            self.check_listed(field, value)?;
        }
        Ok(compared)
    }

    /// A value outside a closed list would match nothing, and pass for a true zero.
    fn check_listed(&self, field: &Expr, value: &mut Value) -> Checked<()> {
        let (column, default) = match (field, field.children()) {
            (Expr::Column(column), _) => (*column, None),
            (Expr::Coalesce(_), [Expr::Column(column), Expr::Const(default)]) => (*column, Some(default)),
            _ => return Ok(()),
        };
        let listed = match &self.inputs {
            Some(inputs) => &inputs[column].values,
            None => self.dataset.public_values(column),
        };
        if listed.is_empty() || value.is_null() || listed.contains(value) || default == Some(value) {
            return Ok(());
        }
        let text = |value: &Value| value.text(&self.catalog.zone).unwrap_or_default();
        let received = text(value);
        let Some(same) = listed.iter().find(|known| text(known).to_lowercase() == received.to_lowercase()) else {
            let known: Vec<_> = listed.iter().map(text).collect();
            let choices = hint::choices(&received, known.iter().map(|text| text.as_str()));
            return Err(format!("'{}' is not one of the field's values. {choices}", hint::excerpt(&received)));
        };
        *value = same.clone();
        Ok(())
    }

    pub(super) fn membership(&mut self, value: Typed, list: Vec<Typed>) -> Checked<Expr> {
        let mut tests = Vec::new();
        for item in list {
            let value = if value.expr.children().is_empty() { value.clone() } else { self.copy(&value)? };
            tests.push(self.folded(self.comparison(Comparison::Eq, value, item)?)?);
        }
        let subject = tests.first().and_then(|test| test.children().first()).cloned().unwrap_or(Expr::NULL);
        let constant = |test: &Expr| match test.children() {
            [same, Expr::Const(value)] if *same == subject && !value.is_null() => Some(value.clone()),
            _ => None,
        };
        Ok(match tests.iter().map(constant).collect() {
            Some(values) => subject.among(values),
            None => Expr::Or(tests),
        })
    }

    pub(super) fn operator(
        &mut self,
        operator: &BinaryOperator,
        left: &ast::Expr,
        right: &ast::Expr,
    ) -> Checked<Typed> {
        let (a, b) = (self.bind(left)?, self.bind(right)?);
        let comparison = match operator {
            BinaryOperator::Eq => Comparison::Eq,
            BinaryOperator::NotEq => Comparison::Ne,
            BinaryOperator::Lt => Comparison::Lt,
            BinaryOperator::LtEq => Comparison::Le,
            BinaryOperator::Gt => Comparison::Gt,
            BinaryOperator::GtEq => Comparison::Ge,
            BinaryOperator::Plus => return self.arithmetic(Binary::Add, a, b),
            BinaryOperator::Minus => return self.arithmetic(Binary::Subtract, a, b),
            BinaryOperator::Multiply => return self.arithmetic(Binary::Multiply, a, b),
            BinaryOperator::Divide => return self.arithmetic(Binary::Divide, a, b),
            BinaryOperator::Modulo => return self.arithmetic(Binary::Remainder, a, b),
            BinaryOperator::StringConcat => {
                let (a, b) = (self.cast(a, Type::Text)?, self.cast(b, Type::Text)?);
                return Ok(a.binary(Binary::Concat, b).typed(Type::Text));
            }
            other => return Err(unsupported(&other.to_string())),
        };
        if [&a, &b].iter().any(|side| side.ty == Type::Null) {
            return Err("A comparison with null is never true. Write `is null` or `is not null`.".into());
        }
        Ok(self.comparison(comparison, a, b)?.typed(Type::Bool))
    }

    pub(super) fn arithmetic(&self, operator: Binary, a: Typed, b: Typed) -> Checked<Typed> {
        use Binary::{Add, Divide, Multiply, Subtract};
        use Type::{Clock, Date, Interval, Number, Time, Wall};
        let (a_type, b_type) = (a.ty, b.ty);
        let (a, b) = (self.read_beside(a, b_type), self.read_beside(b, a_type));
        let untyped = |value: &Typed| value.ty == Type::Null || matches!(value.expr, Expr::Const(Value::Text(_)));
        let implied =
            |other: Type| if other == Number || !matches!(operator, Add | Subtract) { Number } else { Interval };
        let left = if untyped(&a) { implied(if untyped(&b) { Number } else { b.ty }) } else { a.ty };
        let right = if untyped(&b) { implied(left) } else { b.ty };
        let whole_days = matches!(b.expr, Expr::Const(Value::Interval(interval)) if interval.micros == 0);
        let (left, right, result) = match (left, operator, right) {
            (Number, _, Number) => (Number, Number, Number),
            (Number | Clock, Add, Date)
            | (Interval, Add, Date | Time | Wall | Clock)
            | (Number, Multiply, Interval) => {
                return self.arithmetic(
                    operator,
                    self.coerce(b, right)?.typed(right),
                    self.coerce(a, left)?.typed(left),
                );
            }
            (Date, Add | Subtract, Number) => (Date, Number, Date),
            (Date, Add | Subtract, Interval) if whole_days => (Date, Interval, Date),
            (Date, Add | Subtract, Interval) => (Wall, Interval, Wall),
            (Time | Wall | Clock | Interval, Add | Subtract, Interval) => (left, Interval, left),
            (Interval, Multiply | Divide, Number) => (Interval, Number, Interval),
            (Date, Add, Clock) => (Date, Clock, Wall),
            (Date, Subtract, Date) => (Date, Date, Number),
            (Clock, Subtract, Clock) => (Clock, Clock, Interval),
            (Date | Wall, Subtract, Date | Wall) => (Wall, Wall, Interval),
            (Date | Wall | Time, Subtract, Date | Wall | Time) => (Time, Time, Interval),
            _ => {
                return Err(format!(
                    "A {} and a {} cannot be combined so. date - date gives days, time - time an interval, and \
                     extract(epoch from interval) seconds.",
                    a.ty.name(),
                    b.ty.name()
                ));
            }
        };
        Ok(self.coerce(a, left)?.binary(operator, self.coerce(b, right)?).typed(result))
    }

    pub(super) fn case(
        &mut self,
        operand: Option<&ast::Expr>,
        arms: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
    ) -> Checked<Typed> {
        let mut conditions = Vec::new();
        for arm in arms {
            conditions.push(match operand {
                Some(operand) => self.compare_trees(Comparison::Eq, operand, &arm.condition)?,
                None => self.bind_as(&arm.condition, Type::Bool)?,
            });
        }
        let results = self.bind_each(arms.iter().map(|arm| &arm.result).chain(otherwise))?;
        let ((results, ty), mut conditions) = (self.unify(results)?, conditions.into_iter());
        Ok(Expr::Case(results.into_iter().flat_map(|result| conditions.next().into_iter().chain([result])).collect())
            .typed(ty))
    }

    pub(super) fn bind_each<'t>(&mut self, trees: impl IntoIterator<Item = &'t ast::Expr>) -> Checked<Vec<Typed>> {
        trees.into_iter().map(|tree| self.bind(tree)).collect()
    }

    fn compare_trees(&mut self, comparison: Comparison, a: &ast::Expr, b: &ast::Expr) -> Checked<Expr> {
        let (a, b) = (self.bind(a)?, self.bind(b)?);
        self.folded(self.comparison(comparison, a, b)?)
    }

    /// The forms that give true or false; `None` for any other.
    pub(super) fn predicate(&mut self, tree: &ast::Expr) -> Checked<Option<Expr>> {
        use ast::Expr as A;
        let or_false = |condition| Expr::Coalesce(vec![condition, Expr::Const(Value::Bool(false))]);
        let (condition, negated) = match tree {
            A::BinaryOp { op, .. } if is_logical(op) => (self.chain(tree, op)?, false),
            A::UnaryOp { op: ast::UnaryOperator::Not, expr } => (self.bind_as(expr, Type::Bool)?, true),
            A::IsNull(one) | A::IsNotNull(one) => {
                (Expr::IsNull(Box::new(self.bind(one)?.expr)), matches!(tree, A::IsNotNull(_)))
            }
            A::IsTrue(one) | A::IsNotTrue(one) => {
                (or_false(self.bind_as(one, Type::Bool)?), matches!(tree, A::IsNotTrue(_)))
            }
            A::IsFalse(one) | A::IsNotFalse(one) => {
                (or_false(self.bind_as(one, Type::Bool)?.negated()), matches!(tree, A::IsNotFalse(_)))
            }
            A::IsDistinctFrom(a, b) | A::IsNotDistinctFrom(a, b) => {
                let both_null =
                    self.bind_each([&**a, &**b])?.into_iter().map(|side| Expr::IsNull(Box::new(side.expr))).collect();
                let same = Expr::Coalesce(vec![self.compare_trees(Comparison::Eq, a, b)?, Expr::And(both_null)]);
                (same, matches!(tree, A::IsDistinctFrom(..)))
            }
            A::Between { expr, negated, low, high } => {
                let ends =
                    [self.compare_trees(Comparison::Ge, expr, low)?, self.compare_trees(Comparison::Le, expr, high)?];
                if let ([_, Expr::Const(low)], [_, Expr::Const(high)]) = (ends[0].children(), ends[1].children())
                    && std::mem::discriminant(low) == std::mem::discriminant(high)
                    && low > high
                {
                    return Err(
                        "The ends of `between` are reversed, so nothing could match. Put the lower first.".into()
                    );
                }
                (Expr::all(ends), *negated)
            }
            A::In { expr, target: ast::InTarget::List(list), negated, .. } => {
                let (value, list) = (self.bind(expr)?, self.bind_each(list)?);
                (self.membership(value, list)?, *negated)
            }
            A::Like { negated, any: false, expr, pattern, escape_char }
            | A::ILike { negated, any: false, expr, pattern, escape_char } => {
                let escape = escape_char.as_ref().map(|escape| self.constant_text(escape)).transpose()?;
                let escape = escape.map_or(Some('\\'), |text| text.chars().next());
                let pattern =
                    like::Pattern::new(&self.constant_text(pattern)?, escape, matches!(tree, A::ILike { .. }))?;
                let text = self.bind_as(expr, Type::Text)?;
                (self.folded(text.unary(Unary::Like(pattern)))?, *negated)
            }
            _ => return Ok(None),
        };
        Ok(Some(if negated { condition.negated() } else { condition }))
    }

    /// `a and b and c` leans left, so a long chain is walked rather than recursed into.
    fn chain(&mut self, mut tree: &ast::Expr, operator: &BinaryOperator) -> Checked<Expr> {
        let mut operands = Vec::new();
        while let ast::Expr::BinaryOp { left, op, right } = tree
            && op == operator
        {
            operands.push(&**right);
            tree = left;
        }
        operands.push(tree);
        let all = operands.into_iter().rev().map(|tree| self.bind_as(tree, Type::Bool)).collect::<Checked<Vec<_>>>()?;
        Ok(if *operator == BinaryOperator::And { Expr::all(all) } else { Expr::Or(all) })
    }
}

fn example(ty: Type) -> &'static str {
    match ty {
        Type::Number => "12.5",
        Type::Text | Type::Null => "'abc'",
        Type::Bool => "a > 1",
        Type::Date => "'2026-03-31'",
        Type::Time | Type::Wall => "'2026-03-31 14:30'",
        Type::Clock => "'14:30'",
        Type::Interval => "interval '3 days'",
    }
}

//! The forms that give true or false, and the check that a test of a closed list can match at all.

use sqlparser::ast::{self, BinaryOperator};

use super::bind::is_logical;
use super::*;
use crate::hint;
use crate::value::Interval;

impl Binder<'_> {
    pub(super) fn comparison(&self, comparison: Comparison, a: Typed, b: Typed) -> Checked<Expr> {
        let (a_type, b_type) = (a.ty, b.ty);
        let mut sides = vec![self.read_beside(a, b_type), self.read_beside(b, a_type)];
        // `ship_date - order_date > interval '2 days'` can only mean days.
        if let [
            Typed {
                expr: Expr::Binary(Binary::Subtract, _),
                ty: Type::Number,
                ..
            },
            other,
        ] = &mut sides[..]
            && let Expr::Const(Value::Interval(Interval {
                months: 0,
                days,
                micros: 0,
            })) = other.expr
        {
            *other = Expr::Const(Value::integer(days.into())).typed(Type::Number);
        }
        if sides.iter().any(|side| side.ty == Type::Date) {
            for side in sides
                .iter_mut()
                .filter(|side| matches!(side.ty, Type::Time | Type::Wall))
            {
                *side = self
                    .folded(side.expr.clone().unary(Unary::Cast(Type::Date)))?
                    .typed(Type::Date);
            }
        }
        let [a, b] = <[Expr; 2]>::try_from(self.unify(sides)?.0)
            .map_err(|_| "A comparison has two sides.")?;
        let mut compared = a.compare(comparison, b);
        if let Expr::Compare(Comparison::Eq | Comparison::Ne, two) = &mut compared
            && let [field, Expr::Const(value)] = &mut **two
        {
            self.check_listed(field, value)?;
            self.require_a_match(&field.clone().among(vec![value.clone()]))?;
        }
        Ok(compared)
    }

    /// A value outside a closed list would match nothing, and pass for a true zero.
    fn check_listed(&self, field: &Expr, value: &mut Value) -> Checked<()> {
        let (column, default) = match (field, field.children()) {
            (Expr::Column(column), _) => (*column, None),
            (Expr::Coalesce(_), [Expr::Column(column), Expr::Const(default)]) => {
                (*column, Some(default))
            }
            _ => return Ok(()),
        };
        let listed = self.listed_values(column);
        if listed.is_empty() || value.is_null() || listed.contains(value) || default == Some(value)
        {
            return Ok(());
        }
        let text = |value: &Value| value.text(&self.catalog.zone).unwrap_or_default();
        let received = text(value);
        let Some(same) = listed
            .iter()
            .find(|known| text(known).to_lowercase() == received.to_lowercase())
        else {
            let known: Vec<_> = listed.iter().map(text).collect();
            let choices = hint::choices(&received, known.iter().map(|text| text.as_str()));
            return Err(format!(
                "'{}' is not one of the field's values. {choices}",
                hint::excerpt(&received)
            ));
        };
        *value = same.clone();
        Ok(())
    }

    fn listed_values(&self, column: ColumnId) -> &[Value] {
        self.inputs.as_ref().map_or_else(
            || self.dataset.public_values(column),
            |inputs| &inputs[column].values,
        )
    }

    /// The same for a test such as `lower(status) = 'shiped'` or `status ilike 'canceled'`.
    fn require_a_match(&self, test: &Expr) -> Checked<()> {
        let subject = std::iter::successors(Some(test), |expr| {
            if let [only] = expr.children() {
                Some(only)
            } else {
                None
            }
        })
        .last();
        let Some(&Expr::Column(column)) = subject else {
            return Ok(());
        };
        let (listed, places) = (self.listed_values(column), vec![Place::Item(0); column + 1]);
        let may_match = |value| {
            test.holds(&Row::new(
                &self.catalog.zone,
                &places,
                std::slice::from_ref(value),
            )) != Ok(false)
        };
        if listed.is_empty()
            || test.looks_at_lines()
            || matches!(test, Expr::In(_, values) if values[0].is_null())
            || listed.iter().any(may_match)
        {
            return Ok(());
        }
        let known: Vec<_> = listed
            .iter()
            .filter_map(|value| value.text(&self.catalog.zone))
            .collect();
        Err(format!(
            "None of the field's values matches. They are: {}.",
            known.join(", ")
        ))
    }

    pub(super) fn membership(&mut self, value: Typed, list: Vec<Typed>) -> Checked<Expr> {
        let mut tests = Vec::new();
        for item in list {
            let value = if value.expr.children().is_empty() {
                value.clone()
            } else {
                self.copy(&value)?
            };
            tests.push(self.folded(self.comparison(Comparison::Eq, value, item)?)?);
        }
        let subject = tests
            .first()
            .and_then(|test| test.children().first())
            .cloned()
            .unwrap_or(Expr::NULL);
        let constant = |test: &Expr| match test.children() {
            [same, Expr::Const(value)] if *same == subject && !value.is_null() => {
                Some(value.clone())
            }
            _ => None,
        };
        Ok(match tests.iter().map(constant).collect() {
            Some(values) => subject.among(values),
            None => Expr::Or(tests),
        })
    }

    pub(super) fn compare_trees(
        &mut self,
        comparison: Comparison,
        a: &ast::Expr,
        b: &ast::Expr,
    ) -> Checked<Expr> {
        let (a, b) = (self.bind(a)?, self.bind(b)?);
        self.folded(self.comparison(comparison, a, b)?)
    }

    /// The forms that give true or false; `None` for any other.
    pub(super) fn predicate(&mut self, tree: &ast::Expr) -> Checked<Option<Expr>> {
        use ast::Expr as A;
        let or_false = |condition| Expr::Coalesce(vec![condition, Expr::Const(Value::Bool(false))]);
        let (condition, negated) = match tree {
            A::BinaryOp { op, .. } if is_logical(op) => (self.chain(tree, op)?, false),
            A::UnaryOp {
                op: ast::UnaryOperator::Not,
                expr,
            } => (self.bind_as(expr, Type::Bool)?, true),
            A::IsNull(one) | A::IsNotNull(one) => (
                Expr::IsNull(Box::new(self.bind(one)?.expr)),
                matches!(tree, A::IsNotNull(_)),
            ),
            A::IsTrue(one) | A::IsNotTrue(one) => (
                or_false(self.bind_as(one, Type::Bool)?),
                matches!(tree, A::IsNotTrue(_)),
            ),
            A::IsFalse(one) | A::IsNotFalse(one) => (
                or_false(self.bind_as(one, Type::Bool)?.negated()),
                matches!(tree, A::IsNotFalse(_)),
            ),
            A::IsDistinctFrom(a, b) | A::IsNotDistinctFrom(a, b) => {
                let both_null = self
                    .bind_each([&**a, &**b])?
                    .into_iter()
                    .map(|side| Expr::IsNull(Box::new(side.expr)))
                    .collect();
                let same = Expr::Coalesce(vec![
                    self.compare_trees(Comparison::Eq, a, b)?,
                    Expr::And(both_null),
                ]);
                (same, matches!(tree, A::IsDistinctFrom(..)))
            }
            A::Between {
                expr,
                negated,
                low,
                high,
            } => {
                let ends = [
                    self.compare_trees(Comparison::Ge, expr, low)?,
                    self.compare_trees(Comparison::Le, expr, high)?,
                ];
                if let ([_, Expr::Const(low)], [_, Expr::Const(high)]) =
                    (ends[0].children(), ends[1].children())
                    && std::mem::discriminant(low) == std::mem::discriminant(high)
                    && low > high
                {
                    return Err(
                        "The ends of `between` are reversed, so nothing could match. Put the lower first.".into()
                    );
                }
                (Expr::all(ends), *negated)
            }
            A::In {
                expr,
                target: ast::InTarget::List(list),
                negated,
                ..
            } => {
                let (value, list) = (self.bind(expr)?, self.bind_each(list)?);
                (self.membership(value, list)?, *negated)
            }
            A::Like {
                negated,
                any: false,
                expr,
                pattern,
                escape_char,
            }
            | A::ILike {
                negated,
                any: false,
                expr,
                pattern,
                escape_char,
            } => {
                let escape = escape_char
                    .as_ref()
                    .map(|escape| self.constant_text(escape))
                    .transpose()?;
                let escape = escape.map_or(Some('\\'), |text| text.chars().next());
                let pattern = like::Pattern::new(
                    &self.constant_text(pattern)?,
                    escape,
                    matches!(tree, A::ILike { .. }),
                )?;
                let test = self.bind_as(expr, Type::Text)?.unary(Unary::Like(pattern));
                self.require_a_match(&test)?;
                (self.folded(test)?, *negated)
            }
            A::AnyOp {
                left,
                compare_op: BinaryOperator::Eq,
                right,
                ..
            }
            | A::AllOp {
                left,
                compare_op: BinaryOperator::NotEq,
                right,
            } => {
                let A::Array(list) = &**right else {
                    return Ok(None);
                };
                let (value, list) = (self.bind(left)?, self.bind_each(&list.elem)?);
                (
                    self.membership(value, list)?,
                    matches!(tree, A::AllOp { .. }),
                )
            }
            _ => return Ok(None),
        };
        Ok(Some(if negated {
            condition.negated()
        } else {
            condition
        }))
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
        let all = operands
            .into_iter()
            .rev()
            .map(|tree| self.bind_as(tree, Type::Bool))
            .collect::<Checked<Vec<_>>>()?;
        Ok(if *operator == BinaryOperator::And {
            Expr::all(all)
        } else {
            Expr::Or(all)
        })
    }
}

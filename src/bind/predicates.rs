//! The forms other than comparisons that give true or false: `and`, `or`, `not`, `is`, `between`, `in` and `like`.

use std::mem::discriminant;

use sqlparser::ast::{self, BinaryOperator, UnaryOperator};

use super::subqueries::Wanted;
use super::{Binder, Typed};
use crate::expr::{Checked, Comparison, Expr, LetterCase, Pattern, Unary};
use crate::value::{Type, Value};

impl Binder<'_> {
    /// `a and b and c` leans left, so a long chain is walked rather than recursed into.
    pub(super) fn logical_chain(
        &mut self,
        tree: &ast::Expr,
        operator: &BinaryOperator,
    ) -> Checked<Typed> {
        let mut last_first: Vec<&ast::Expr> = Vec::new();
        let mut rest = tree;
        while let ast::Expr::BinaryOp { left, op, right } = rest
            && op == operator
        {
            last_first.push(right);
            rest = left;
        }
        last_first.push(rest);

        let mut conditions = Vec::new();
        for operand in last_first.into_iter().rev() {
            conditions.push(self.bind_as(operand, Type::Bool)?);
        }
        let chain = if *operator == BinaryOperator::And {
            Expr::all(conditions)
        } else {
            Expr::Or(conditions)
        };
        Ok(Typed::new(chain, Type::Bool))
    }

    /// `None` if `tree` is no predicate.
    pub(super) fn predicate(&mut self, tree: &ast::Expr) -> Checked<Option<Expr>> {
        use ast::Expr as A;
        // Each arm gives the positive form, so `x not in (…)` is first bound as `x in (…)`.
        let positive = match tree {
            A::UnaryOp {
                op: UnaryOperator::Not,
                expr,
            } => self.bind_as(expr, Type::Bool)?,
            A::IsNull(value) | A::IsNotNull(value) => {
                Expr::IsNull(Box::new(self.bind(value)?.expr))
            }
            A::IsTrue(value) | A::IsNotTrue(value) => {
                false_if_null(self.bind_as(value, Type::Bool)?)
            }
            A::IsFalse(value) | A::IsNotFalse(value) => {
                false_if_null(self.bind_as(value, Type::Bool)?.negated())
            }
            A::IsNotDistinctFrom(a, b) | A::IsDistinctFrom(a, b) => self.not_distinct(a, b)?,
            A::Between {
                expr, low, high, ..
            } => self.between(expr, low, high)?,
            A::In {
                expr,
                target: ast::InTarget::List(list),
                ..
            } => self.in_list(expr, list)?,
            A::In {
                expr,
                target: ast::InTarget::Subquery(query),
                ..
            } => self.in_subquery(expr, query)?,
            A::Exists { subquery, .. } => self.subquery(subquery, Wanted::Exists)?.expr,
            A::Like {
                any: false,
                expr,
                pattern,
                escape_char,
                ..
            } => self.like(expr, pattern, escape_char.as_deref(), LetterCase::Matters)?,
            A::ILike {
                any: false,
                expr,
                pattern,
                escape_char,
                ..
            } => self.like(expr, pattern, escape_char.as_deref(), LetterCase::Ignored)?,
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
            } => match &**right {
                A::Array(array) => self.in_list(left, &array.elem)?,
                A::Subquery(query) => self.in_subquery(left, query)?,
                list => self.list_contains(list, left)?,
            },
            _ => return Ok(None),
        };
        if is_negative(tree) {
            Ok(Some(positive.negated()))
        } else {
            Ok(Some(positive))
        }
    }

    /// Equality for which null is a value like any other.
    fn not_distinct(&mut self, a: &ast::Expr, b: &ast::Expr) -> Checked<Expr> {
        let a_is_null = Expr::IsNull(Box::new(self.bind(a)?.expr));
        let b_is_null = Expr::IsNull(Box::new(self.bind(b)?.expr));
        let both_null = Expr::And(vec![a_is_null, b_is_null]);
        let equal = self.compare_trees(Comparison::Eq, a, b)?;
        Ok(Expr::Coalesce(vec![equal, both_null]))
    }

    fn between(&mut self, value: &ast::Expr, low: &ast::Expr, high: &ast::Expr) -> Checked<Expr> {
        let from_low = self.compare_trees(Comparison::Ge, value, low)?;
        let up_to_high = self.compare_trees(Comparison::Le, value, high)?;
        // One end may be a date and the other a time, and values of two types have no useful order.
        if let [_, Expr::Const(low)] = from_low.children()
            && let [_, Expr::Const(high)] = up_to_high.children()
            && discriminant(low) == discriminant(high)
            && low > high
        {
            return Err(
                "The ends of `between` are reversed, so nothing could match. Put the lower first."
                    .into(),
            );
        }
        Ok(Expr::all([from_low, up_to_high]))
    }

    fn in_list(&mut self, value: &ast::Expr, list: &[ast::Expr]) -> Checked<Expr> {
        if matches!(value, ast::Expr::Tuple(_)) {
            return list
                .iter()
                .map(|row| self.rows_equal(value, row))
                .collect::<Checked<_>>()
                .map(Expr::Or);
        }
        let value = self.bind(value)?;
        let list = self.bind_each(list)?;
        self.membership(value, list)
    }

    fn in_subquery(&mut self, value: &ast::Expr, query: &ast::Query) -> Checked<Expr> {
        let sought = self.bind_each(parts_of(value))?;
        Ok(self.subquery(query, Wanted::Membership(sought))?.expr)
    }

    /// `(a, b) = (c, d)`.
    pub(super) fn rows_equal(&mut self, left: &ast::Expr, right: &ast::Expr) -> Checked<Expr> {
        let (left, right) = (parts_of(left), parts_of(right));
        if left.len() != right.len() {
            return Err(format!(
                "A row of {} values is compared with one of {}.",
                left.len(),
                right.len()
            ));
        }
        let equalities = left
            .iter()
            .zip(right)
            .map(|(a, b)| self.compare_trees(Comparison::Eq, a, b));
        Ok(Expr::all(equalities.collect::<Checked<Vec<_>>>()?))
    }

    /// `value in (list)`. Each item is typed and checked as `value = item` would be.
    pub(super) fn membership(&mut self, value: Typed, list: Vec<Typed>) -> Checked<Expr> {
        let is_leaf = value.expr.children().is_empty();
        let mut equalities = Vec::new();
        for item in list {
            let subject = if is_leaf {
                value.clone()
            } else {
                self.copy(&value)?
            };
            let equality = self.comparison(Comparison::Eq, subject, item)?;
            equalities.push(self.folded(equality)?);
        }
        Ok(any_of(equalities))
    }

    fn like(
        &mut self,
        value: &ast::Expr,
        pattern: &ast::Expr,
        escape: Option<&ast::Expr>,
        letter_case: LetterCase,
    ) -> Checked<Expr> {
        // `escape ''` means that there is no escape character.
        let escape = match escape {
            Some(escape) => self.constant_text(escape)?.chars().next(),
            None => Some('\\'),
        };
        let pattern = self.constant_text(pattern)?;
        let pattern = Pattern::new(&pattern, escape, letter_case)?;
        let test = self.bind_as(value, Type::Text)?.unary(Unary::Like(pattern));
        self.require_a_match(&test)?;
        self.folded(test)
    }
}

/// Whether a predicate is the opposite of its positive form.
fn is_negative(tree: &ast::Expr) -> bool {
    use ast::Expr as A;
    match tree {
        A::Between { negated, .. }
        | A::In { negated, .. }
        | A::Exists { negated, .. }
        | A::Like { negated, .. }
        | A::ILike { negated, .. } => *negated,
        A::UnaryOp {
            op: UnaryOperator::Not,
            ..
        }
        | A::IsNotNull(_)
        | A::IsNotTrue(_)
        | A::IsNotFalse(_)
        | A::IsDistinctFrom(..)
        | A::AllOp { .. } => true,
        _ => false,
    }
}

fn parts_of(row: &ast::Expr) -> &[ast::Expr] {
    match row {
        ast::Expr::Tuple(parts) => parts,
        _ => std::slice::from_ref(row),
    }
}

fn false_if_null(condition: Expr) -> Expr {
    Expr::Coalesce(vec![condition, Expr::Const(Value::Bool(false))])
}

/// One `In` if every equality compares the same subject with a constant that is not null, and else an `Or`.
fn any_of(equalities: Vec<Expr>) -> Expr {
    let subject = match equalities.first().map(Expr::children) {
        Some([subject, ..]) => subject.clone(),
        _ => Expr::NULL,
    };
    let mut values = Vec::new();
    for equality in &equalities {
        if let [left, Expr::Const(value)] = equality.children()
            && *left == subject
            && !value.is_null()
        {
            values.push(value.clone());
        }
    }
    if values.len() == equalities.len() {
        subject.among(values)
    } else {
        Expr::Or(equalities)
    }
}

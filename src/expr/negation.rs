//! What `not` and `<>` make of a missing value.
//!
//! In SQL neither `note = 'x'` nor `note <> 'x'` holds for a row without a note. Most people would count that row as
//! "not x", so such rows are told apart from those that plainly fail, and a result says how many there were.

use super::{Comparison, EvalError, Expr, Row, Unary};
use crate::catalog::ColumnId;

/// What a condition makes of a row, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Fails,
    /// It would hold, but that a negative test met a missing value.
    LacksValue,
    Holds,
}

impl Verdict {
    pub fn and(self, other: Self) -> Self {
        self.min(other)
    }

    #[inline(always)]
    pub fn of_all(conditions: &[&Expr], row: &Row) -> Result<Self, EvalError> {
        let mut verdict = Self::Holds;
        for condition in conditions {
            verdict = match (verdict, condition.verdict(row)) {
                // The row is dropped either way, so what cannot be worked out for it is no error.
                (Self::LacksValue, Err(error)) if !matches!(error, EvalError::Exhausted(_)) => {
                    Self::Fails
                }
                (_, next) => verdict.and(next?),
            };
            if verdict == Self::Fails {
                break;
            }
        }
        Ok(verdict)
    }
}

impl Expr {
    /// `not self`. It stays as written, since `not (x > 5)` and `x <= 5` get different verdicts for a missing `x`.
    pub fn negated(self) -> Self {
        match self {
            Self::Unary(Unary::Not, inner) => *inner,
            other => other.unary(Unary::Not),
        }
    }

    #[inline]
    pub fn verdict(&self, row: &Row) -> Result<Verdict, EvalError> {
        Ok(match self.truth(row)? {
            Some(true) => Verdict::Holds,
            None if self.holds_leniently(false, row)? => Verdict::LacksValue,
            _ => Verdict::Fails,
        })
    }

    /// Whether the condition, or its opposite if `is_negated`, holds when a missing value passes each negative test.
    fn holds_leniently(&self, is_negated: bool, row: &Row) -> Result<bool, EvalError> {
        match self {
            Self::Unary(Unary::Not, inner) => inner.holds_leniently(!is_negated, row),
            Self::And(all) | Self::Or(all) => {
                let one_is_enough = matches!(self, Self::Or(_)) != is_negated;
                for one in all {
                    if one.holds_leniently(is_negated, row)? == one_is_enough {
                        return Ok(one_is_enough);
                    }
                }
                Ok(!one_is_enough)
            }
            test => Ok(match test.truth(row)? {
                Some(truth) => truth != is_negated,
                None => test.is_inequality() != is_negated,
            }),
        }
    }

    /// A condition that is met by the rows whose verdict is `Holds` or `LacksValue`.
    pub fn lenient(&self, is_optional: &impl Fn(ColumnId) -> bool) -> Self {
        self.with_tests(false, &|test, is_negated| {
            let strict = test.opposite_if(is_negated);
            if test.is_inequality() != is_negated && test.columns().any(is_optional) {
                Self::Or(vec![strict, Self::IsNull(Box::new(test.clone()))])
            } else {
                strict
            }
        })
    }

    /// The same condition with each `not` moved inward, where it turns comparisons round. That is the form in which
    /// bounds and named values can be read off.
    pub fn with_nots_inside(&self) -> Self {
        self.with_tests(false, &Self::opposite_if)
    }

    /// Rebuilds the `and`s and `or`s around what `replace` makes of each test, which it is told is negated or not.
    fn with_tests(&self, is_negated: bool, replace: &impl Fn(&Self, bool) -> Self) -> Self {
        match self {
            Self::Unary(Unary::Not, inner) => inner.with_tests(!is_negated, replace),
            Self::And(all) | Self::Or(all) => {
                let parts = all.iter().map(|one| one.with_tests(is_negated, replace));
                if matches!(self, Self::Or(_)) != is_negated {
                    Self::Or(parts.collect())
                } else {
                    Self::all(parts)
                }
            }
            test => replace(test, is_negated),
        }
    }

    fn opposite_if(&self, is_negated: bool) -> Self {
        match self.clone() {
            same if !is_negated => same,
            Self::Compare(comparison, sides) => Self::Compare(comparison.negated(), sides),
            other => other.negated(),
        }
    }

    fn is_inequality(&self) -> bool {
        matches!(self, Self::Compare(Comparison::Ne, _))
    }
}

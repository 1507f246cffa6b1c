//! A subquery over another dataset. It is read once, before any outer row, and each row then looks its answer up.

use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashSet};

use super::{EvalError, Expr, Row, Stage};
use crate::budget::Reservation;
use crate::catalog::DatasetId;
use crate::value::Value;

/// A longer list of values is not worth reading by key.
const MOST_VALUES_AS_KEYS: usize = 20_000;

#[derive(Debug)]
pub struct Subquery {
    pub grouping: Grouping,
    answers: OnceLock<Arc<Answers>>,
}

/// The grouped read that answers a subquery for every outer row at once.
#[derive(Clone, Debug, PartialEq)]
pub struct Grouping {
    pub dataset: DatasetId,
    /// Its `where`, less the equalities that tie it to the outer row.
    pub filter: Expr,
    /// Its first keys and first outputs are the inner sides of those equalities. What it selects comes next.
    pub stage: Stage,
    pub ties: usize,
    pub form: Form,
    /// For each outer row.
    pub limit: Option<usize>,
    pub rows: Rows,
    /// It holds for every row that meets the other conditions, and is there only so that rows can be read by key.
    pub only_gives_keys: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Value,
    Exists,
    /// It selects this many values.
    In(usize),
}

/// What the rows of a subquery are, in terms of its stage's groups.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rows {
    /// It has aggregates and no `group by`, so it has a row even where nothing matches. Its last output is its `having`.
    OneSummary,
    Groups,
    /// It has no aggregates. Equal rows are one group, whose last output counts them.
    Counted,
}

#[derive(Debug)]
pub struct Answers {
    /// By the values of the ties.
    pub by_tie: HashMap<Box<[Value]>, Answer>,
    /// For an outer row that no inner row is tied to.
    pub otherwise: Answer,
    pub _room: Reservation,
}

#[derive(Debug)]
pub enum Answer {
    Value(Value),
    /// One value was needed.
    Several,
    Members(Box<Members>),
}

/// The rows that an `in` searches.
#[derive(Debug, Default)]
pub struct Members {
    whole: HashSet<Box<[Value]>>,
    with_nulls: HashSet<Box<[Value]>>,
}

/// Two that read the same are the same, whether or not they have been answered.
impl PartialEq for Subquery {
    fn eq(&self, other: &Self) -> bool {
        self.grouping == other.grouping
    }
}

impl Subquery {
    pub fn new(grouping: Grouping) -> Self {
        Self {
            grouping,
            answers: OnceLock::new(),
        }
    }

    /// An alias copies its expression, so one subquery may be told twice.
    pub fn answer_with(&self, answers: &Arc<Answers>) {
        self.answers.get_or_init(|| answers.clone());
    }

    /// `arguments` are the outer sides of the ties, and then what an `in` searches for.
    pub(super) fn value(&self, arguments: &[Expr], row: &Row) -> Result<Value, EvalError> {
        let answers = self
            .answers
            .get()
            .expect("subqueries are answered before their outer rows are read");
        // Most have one argument, which needs no list.
        let (one, several);
        let values = if let [only] = arguments {
            one = only.value(row)?;
            std::slice::from_ref(&*one)
        } else {
            several = arguments
                .iter()
                .map(|argument| argument.owned(row))
                .collect::<Result<Vec<_>, _>>()?;
            &several[..]
        };
        let (tie, sought) = values.split_at(self.grouping.ties);
        match answers.by_tie.get(tie).unwrap_or(&answers.otherwise) {
            Answer::Value(value) => Ok(value.clone()),
            Answer::Several => Err(EvalError::SeveralRows),
            Answer::Members(members) => members.hold(sought, row),
        }
    }

    /// What it comes to once it is answered, as an expression that a planner can read, if it has no ties.
    pub fn as_constant(&self, arguments: &[Expr]) -> Option<Expr> {
        let answers = self.answers.get().filter(|_| self.grouping.ties == 0)?;
        match (
            answers.by_tie.values().next().unwrap_or(&answers.otherwise),
            arguments,
        ) {
            (Answer::Value(value), _) => Some(Expr::Const(value.clone())),
            (Answer::Members(members), [sought])
                if members.with_nulls.is_empty() && members.whole.len() <= MOST_VALUES_AS_KEYS =>
            {
                Some(
                    sought
                        .clone()
                        .among(members.whole.iter().map(|row| row[0].clone()).collect()),
                )
            }
            _ => None,
        }
    }
}

impl Members {
    pub fn insert(&mut self, row: &[Value]) {
        let set = if row.iter().any(Value::is_null) {
            &mut self.with_nulls
        } else {
            &mut self.whole
        };
        set.insert(row.into());
    }

    /// As in SQL, the answer is null where there is no match but that a null might have been one.
    fn hold(&self, sought: &[Value], row: &Row) -> Result<Value, EvalError> {
        if self.whole.contains(sought) {
            return Ok(Value::Bool(true));
        }
        let whole = sought.iter().any(Value::is_null).then_some(&self.whole);
        for member in self.with_nulls.iter().chain(whole.into_iter().flatten()) {
            row.spend(member.len())?;
            if member
                .iter()
                .zip(sought)
                .all(|(a, b)| a.is_null() || b.is_null() || a == b)
            {
                return Ok(Value::Null);
            }
        }
        Ok(Value::Bool(false))
    }
}

//! Splits a query into a statement for Athena and the rest.
//!
//! The largest pieces of each expression that SQL computes exactly become *parts*: columns of the result. What is left
//! of the expression reads those, and is evaluated here. Rows that agree in every part come as one, with their number.

use std::collections::BTreeSet;

use super::schema::{Cell, Field};
use super::sql::{self, Form, Line, Relation, Term};
use super::{Copied, Fault};
use crate::catalog::{ColumnId, Origin};
use crate::expr::{Comparison, Expr, Unary, Unit};
use crate::query::Query;
use crate::value::{Type, Value};

pub struct Split<'a> {
    pub query: &'a Query<'a>,
    pub relation: Relation<'a>,
    /// Part `n` stands in an expression as the column `n` places past the dataset's last.
    pub parts: Vec<Term>,
    /// The dataset's own columns that the rest reads, because SQL can do nothing with them.
    pub raw: BTreeSet<ColumnId>,
    /// The rest searches an item's lines, so each row comes with all of them.
    pub needs_all_lines: bool,
    /// What SQL checks. Every row that may bear on the result passes.
    sieve: Vec<String>,
    /// What is left to check.
    pub conditions: Vec<Condition>,
    /// For each column that is used and may be unreadable, the part that says so.
    pub doubts: Vec<(ColumnId, Expr)>,
    /// Whether the item's lines are no list, if that matters and can be.
    pub bad_lines: Option<Expr>,
}

pub struct Condition {
    pub rest: Expr,
    pub original: Expr,
}

/// The cells of a raw column, which come as JSON.
pub struct RawField {
    pub field: Field,
    /// There is a list of them, one for each of the item's lines.
    pub is_listed: bool,
}

pub fn unfit() -> Fault {
    Fault("The copy was made for another config, and lacks something that this call needs.".into())
}

impl<'a> Split<'a> {
    /// With the conditions split, and nothing else yet.
    pub fn new(copied: &'a Copied, query: &'a Query<'a>, conditions: &Expr) -> Result<Self, Fault> {
        let relation = Relation::of(copied, query, query.dataset().is_lines()).ok_or_else(unfit)?;
        let mut split = Self {
            query,
            relation,
            parts: Vec::new(),
            raw: BTreeSet::new(),
            needs_all_lines: false,
            sieve: Vec::new(),
            conditions: Vec::new(),
            doubts: Vec::new(),
            bad_lines: None,
        };
        for condition in conditions.conjuncts() {
            split.add_condition(condition);
        }
        let mut used = query.row_expressions();
        used.push(conditions);
        split.add_doubts(&used);
        Ok(split)
    }

    /// For rows that plainly match, in a statement that counts nothing; `None` unless SQL can tell which those are.
    pub fn of_matches(copied: &'a Copied, query: &'a Query<'a>, conditions: &Expr) -> Option<Self> {
        let mut split = Self::new(copied, query, &Expr::all([])).ok()?;
        split.sieve.push(split.relation.exactly(conditions)?.sql);
        Some(split)
    }

    fn add_condition(&mut self, condition: &Expr) {
        let lenient = condition.lenient(&|_| true);
        let mut doubts = Vec::from_iter(
            condition
                .columns()
                .filter_map(|column| self.relation.doubt(column)),
        );
        if self.is_about_lines(condition) {
            doubts.extend(self.relation.table.bad_lines());
        }
        // A row that a missing or unreadable value keeps out is counted, so it must come.
        let drops_silently = doubts.is_empty() && !has_negative_test(condition);
        if drops_silently && let Some(whole) = self.relation.exactly(condition) {
            self.sieve.push(whole.sql);
            return;
        }
        if let Some(looser) = self.loosened(&lenient) {
            self.sieve
                .push(sql::any([looser].into_iter().chain(doubts)));
        }
        let rest = self.rest_of_condition(condition);
        self.conditions.push(Condition {
            rest,
            original: condition.clone(),
        });
    }

    pub fn is_about_lines(&self, condition: &Expr) -> bool {
        let columns = &self.query.dataset().columns;
        condition.looks_at_lines() || condition.columns().any(|column| columns[column].per_line)
    }

    /// SQL that holds wherever the condition does, which has no `not` around an `and` or an `or`.
    fn loosened(&mut self, condition: &Expr) -> Option<String> {
        match condition {
            Expr::And(all) => Some(sql::all(Vec::from_iter(
                all.iter().filter_map(|one| self.loosened(one)),
            ))),
            Expr::Or(all) => {
                let each: Option<Vec<_>> = all.iter().map(|one| self.loosened(one)).collect();
                Some(sql::any(each?))
            }
            test => Some(self.relation.exactly(test)?.sql),
        }
    }

    fn add_doubts(&mut self, used: &[&Expr]) {
        let dataset = self.query.dataset();
        let columns = used.iter().flat_map(|expr| expr.columns());
        let columns: BTreeSet<_> = columns
            .flat_map(|column| dataset.with_prerequisites(column))
            .collect();
        for column in columns {
            if let Some(doubt) = self.relation.doubt(column) {
                let part = self.part(Term::bool(doubt));
                self.doubts.push((column, part));
            }
        }
        if dataset.is_lines() || used.iter().any(|expr| expr.looks_at_lines()) {
            let bad_lines = self.relation.table.bad_lines();
            self.bad_lines = bad_lines.map(|is_bad| self.part(Term::bool(is_bad)));
        }
    }

    pub fn part(&mut self, term: Term) -> Expr {
        let at = self
            .parts
            .iter()
            .position(|part| *part == term)
            .unwrap_or_else(|| {
                self.parts.push(term);
                self.parts.len() - 1
            });
        Expr::Column(self.query.dataset().columns.len() + at)
    }

    /// The part that an expression of the rest is, if it is just one.
    pub fn as_part(&self, rest: &Expr) -> Option<&Term> {
        self.parts.get(
            rest.as_column()?
                .checked_sub(self.query.dataset().columns.len())?,
        )
    }

    /// The same value, from parts and raw columns.
    pub fn rest_of(&mut self, expr: &Expr) -> Expr {
        if matches!(expr, Expr::Const(_)) {
            return expr.clone();
        }
        if let Some(term) = self.relation.exactly(expr) {
            return self.part(term);
        }
        let mut rest = expr.clone();
        match &mut rest {
            Expr::Column(column) => self.need_raw(*column),
            Expr::AnyLine(_) | Expr::OverLines(_) => {
                self.needs_all_lines = true;
                expr.columns().for_each(|column| self.need_raw(column));
            }
            // Rows of one day then come as one.
            Expr::Unary(Unary::ToChar(format), moment) if format.resolution() == Unit::Day => {
                **moment = self.rest_of_day(moment);
            }
            other => {
                for child in other.children_mut() {
                    *child = self.rest_of(child);
                }
            }
        }
        rest
    }

    /// A moment's day, or the moment itself if SQL cannot give that.
    pub fn rest_of_day(&mut self, moment: &Expr) -> Expr {
        let day = moment.clone().unary(Unary::Cast(Type::Date));
        match self.relation.exactly(&day) {
            Some(day) => self.part(day),
            None => self.rest_of(moment),
        }
    }

    /// The same verdict, which depends on how a condition is put together and not on its value alone.
    pub fn rest_of_condition(&mut self, condition: &Expr) -> Expr {
        let mut rest = condition.clone();
        match &mut rest {
            Expr::Compare(Comparison::Ne, sides) => {
                let equality = self
                    .relation
                    .exactly(&Expr::Compare(Comparison::Eq, sides.clone()));
                **sides = match equality {
                    Some(equality) => [self.part(equality), Expr::Const(Value::Bool(true))],
                    None => [self.rest_of(&sides[0]), self.rest_of(&sides[1])],
                };
            }
            joined @ (Expr::And(_) | Expr::Or(_) | Expr::Unary(Unary::Not, _)) => {
                for child in joined.children_mut() {
                    *child = self.rest_of_condition(child);
                }
            }
            _ => return self.rest_of(condition),
        }
        rest
    }

    /// A linked column is looked up in the live table, by a key that comes raw.
    fn need_raw(&mut self, column: ColumnId) {
        self.raw
            .extend(self.query.dataset().with_prerequisites(column));
    }

    /// The raw columns that the result holds, and the SQL for each of their cells.
    pub fn raw_fields(&mut self) -> Result<(Vec<RawField>, Vec<Term>), Fault> {
        let table = &mut self.relation.table;
        if self.needs_all_lines && !table.has_lines() {
            return Err(unfit());
        }
        let columns = &self.query.dataset().columns;
        let mut fields = Vec::new();
        let mut terms = Vec::new();
        for &column in self
            .raw
            .iter()
            .filter(|column| matches!(columns[**column].origin, Origin::Stored(_)))
        {
            let (field, _) = table.field(column).ok_or_else(unfit)?;
            let is_listed = field.per_line && self.needs_all_lines;
            let mut cell_sql = |cell: Cell| match is_listed {
                true => table.whole_cell(&field, cell),
                false => table.cell(&field, cell, Line::Own),
            };
            let as_json = |cell: &Cell| {
                Term::new(
                    Form::Text,
                    format!("json_format(CAST({} AS json))", cell_sql(*cell)),
                )
            };
            terms.extend(field.cells().iter().map(as_json));
            fields.push(RawField { field, is_listed });
        }
        Ok((fields, terms))
    }

    /// `FROM` and `WHERE`. It comes last, once all that is used has been named.
    pub fn rows_sql(&self) -> String {
        format!(
            "FROM {}\nWHERE {}",
            self.relation.sql(),
            sql::all(self.sieve.iter().cloned())
        )
    }
}

/// Whether a missing value can give the condition another verdict than failing.
fn has_negative_test(condition: &Expr) -> bool {
    match condition {
        Expr::Unary(Unary::Not, _) | Expr::Compare(Comparison::Ne, _) => true,
        Expr::And(all) | Expr::Or(all) => all.iter().any(has_negative_test),
        _ => false,
    }
}

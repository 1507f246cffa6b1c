//! The rows that a query is over, as the `FROM` of a statement: its table, its lines, and the links that it follows.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use jiff::Timestamp;

use super::table::{Line, Table};
use super::term::{Form, Term};
use super::translate::Rows;
use super::{all, list};
use crate::bind;
use crate::catalog::{ColumnId, Origin};
use crate::copy::Copied;
use crate::copy::schema::{self, Field, PERIODS, UNDATED_PERIOD};
use crate::expr::Expr;
use crate::query::Query;
use crate::value::Days;

/// A range of this many days has every period in it.
const DAYS_OF_ALL_PERIODS: usize = PERIODS as usize * 31;

pub struct Relation<'a> {
    copied: &'a Copied,
    query: &'a Query<'a>,
    pub table: Table<'a>,
    /// There is a row for each line, not for each item.
    pub is_of_lines: bool,
    /// Those of the copies that are read.
    pub watermarks: BTreeSet<Timestamp>,
    /// By link, each after those that its key comes from.
    joins: IndexMap<usize, Join<'a>>,
}

struct Join<'a> {
    table: Table<'a>,
    on: String,
    /// It is null just where no row was found.
    key: String,
    /// One for each of the target's linkable fields.
    fields: Vec<Expr>,
}

impl<'a> Relation<'a> {
    /// `None` if the copy cannot give these rows.
    pub fn of(copied: &'a Copied, query: &'a Query<'a>, is_of_lines: bool) -> Option<Self> {
        let mut table = Table::open(copied, query.access(), query.view(), "r".into())?;
        if is_of_lines && !table.has_lines() {
            return None;
        }
        if let Some(own) = schema::own_date(query.dataset(), query.zone())
            && table.copy.held.own_date.as_ref() == Some(&own.name)
        {
            let days = query
                .lenient_facts()
                .days(query.dataset().calendar(own.column));
            if days.count() < DAYS_OF_ALL_PERIODS {
                table.require(format!("r.period IN ({})", list(periods_of(&days))));
            }
        }
        Some(Self {
            copied,
            query,
            watermarks: [table.copy.published.as_of].into(),
            table,
            is_of_lines,
            joins: IndexMap::new(),
        })
    }

    pub fn sql(&self) -> String {
        let mut parts = vec![self.table.sql()];
        parts.extend(self.is_of_lines.then(|| self.table.lines_sql()));
        for join in self.joins.values() {
            parts.push(format!("LEFT JOIN {} ON {}", join.table.sql(), join.on));
        }
        parts.join("\n")
    }

    /// The expression for a row; `None` unless SQL computes it exactly as `expr` does.
    pub fn exactly(&mut self, expr: &Expr) -> Option<Term> {
        self.term(expr, Line::Own)
    }

    /// Whether a column is unreadable in a row, if SQL can tell and any is.
    pub fn doubt(&mut self, column: ColumnId) -> Option<String> {
        let described = &self.query.dataset().columns[column];
        let Origin::Linked { link, field } = described.origin else {
            return self.table.doubt(column, self.is_of_lines);
        };
        if described.per_line && !self.is_of_lines {
            return None;
        }
        let join = self.join(link, column)?;
        join.table.doubt_of_all(&join.fields[field])
    }

    /// The join for a link, which `column` is a field of.
    fn join(&mut self, link: usize, column: ColumnId) -> Option<&mut Join<'a>> {
        if !self.joins.contains_key(&link) {
            let join = self.new_join(link, column)?;
            self.watermarks.insert(join.table.copy.published.as_of);
            self.joins.insert(link, join);
        }
        self.joins.get_mut(&link)
    }

    fn new_join(&mut self, link: usize, column: ColumnId) -> Option<Join<'a>> {
        let (access, dataset) = (self.query.access(), self.query.dataset());
        let view = self.query.lookup(column)?.target;
        let target = view.dataset;
        let mut table = Table::open(self.copied, access, &view, format!("j{link}"))?;

        let name_of = |key: &ColumnId| Some(Field::of(target, *key, self.query.zone())?.name);
        let key_names: Vec<String> = target
            .key_fields
            .iter()
            .map(name_of)
            .collect::<Option<_>>()?;
        if key_names != table.copy.held.unique_by {
            return None;
        }
        let by = dataset.links[link].by;
        let parts = match &dataset.columns[by].origin {
            Origin::Key(parts) => parts.clone(),
            _ => vec![by],
        };
        let mut equalities = Vec::new();
        let mut key = String::new();
        for (ours, theirs) in parts.into_iter().zip(&target.key_fields) {
            let theirs = table.column(*theirs, Line::Own)?;
            key.clone_from(&theirs.sql);
            let (_, sides) = Term::alike(vec![self.column(ours, Line::Own)?, theirs])?;
            equalities.push(format!("{} = {}", sides[0], sides[1]));
        }
        Some(Join {
            table,
            on: all(equalities),
            key,
            fields: bind::linkable_fields(access.catalog, target, access.now).ok()?,
        })
    }

    /// A search of lines that follows their links is a statement of its own, since a join cannot stand inside one.
    fn among_items_with_line(&mut self, condition: &Expr) -> Option<String> {
        let mut lines = Self::of(self.copied, self.query, true)?;
        let meets = lines.exactly(condition)?.sql;
        let is_linked = |column: &ColumnId| self.query.dataset().link_key(*column).is_some();
        // The outer statement could not count unreadable values there.
        let has_doubt = condition
            .columns()
            .filter(is_linked)
            .any(|column| lines.doubt(column).is_some());
        if has_doubt || condition.looks_outward() {
            return None;
        }
        self.watermarks.extend(&lines.watermarks);
        Some(format!(
            "(r.id IN (SELECT r.id FROM {} WHERE r.lines > 0 AND {meets}))",
            lines.sql()
        ))
    }
}

impl Rows for Relation<'_> {
    fn column(&mut self, column: ColumnId, line: Line) -> Option<Term> {
        let described = &self.query.dataset().columns[column];
        if described.per_line && line == Line::Own && !self.is_of_lines {
            return None;
        }
        let Origin::Linked { link, field } = described.origin else {
            return self.table.column(column, line);
        };
        if described.per_line && line == Line::Tried {
            return None;
        }
        let Join {
            table, key, fields, ..
        } = self.join(link, column)?;
        let field = &fields[field];
        let value = table.term(field, Line::Own)?;
        if field.as_column().is_some() {
            return Some(value);
        }
        // A default or a formula gives nothing for a row that is missing, or from a value that is unreadable.
        let is_readable = table
            .doubt_of_all(field)
            .map(|doubt| format!("NOT {doubt}"));
        let is_known = all([format!("{key} IS NOT NULL")]
            .into_iter()
            .chain(is_readable));
        (value.form != Form::Null)
            .then(|| Term::new(value.form, format!("if({is_known}, {})", value.sql)))
    }

    fn any_line(&mut self, condition: &Expr) -> Option<String> {
        match self.term(condition, Line::Tried) {
            Some(condition) => self.table.some_line_meets(&condition.sql),
            None => self.among_items_with_line(condition),
        }
    }
}

/// A row whose date is missing or unreadable may still bear on a result.
fn periods_of(days: &Days) -> BTreeSet<i64> {
    let periods = days.iter().map(schema::period_of);
    periods.chain([UNDATED_PERIOD]).collect()
}

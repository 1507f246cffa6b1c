//! One dataset's table in a statement. It can be named only together with the caller's view.

use std::collections::BTreeSet;

use jiff::tz::TimeZone;

use super::term::{Form, Term};
use super::translate::Rows;
use super::{all, any, list};
use crate::catalog::{ColumnId, Dataset};
use crate::copy::schema::{BAD_LINES, Cell, Extent, Field, UNREADABLE};
use crate::copy::{Copied, Copy};
use crate::expr::Expr;
use crate::query::{Access, View};
use crate::value::Type;

/// Whose value a line's column stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Line {
    /// The line that is the row.
    Own,
    /// The one that a search of the item's lines is trying.
    Tried,
}

pub struct Table<'a> {
    pub dataset: &'a Dataset,
    pub copy: Copy<'a>,
    pub alias: String,
    zone: &'a TimeZone,
    /// What a row must meet to be in the caller's view.
    conditions: Vec<String>,
    /// The arrays that the row's own line is taken from.
    unnested: BTreeSet<String>,
}

impl<'a> Table<'a> {
    /// `None` if the dataset has no copy, or SQL cannot hold it to the view.
    pub fn open(
        copied: &'a Copied,
        access: &'a Access,
        view: &View<'a>,
        alias: String,
    ) -> Option<Self> {
        let mut table = Self {
            dataset: view.dataset,
            copy: copied.of(access.catalog, view.dataset)?,
            zone: &access.catalog.zone,
            conditions: vec![format!("{alias}.watermark IS NULL")],
            unnested: BTreeSet::new(),
            alias,
        };
        if view.dataset.ttl.is_some() {
            let now = view.now();
            table.require(format!("coalesce({}.expires > {now}, true)", table.alias));
        }
        if let Some(scope) = view.scope_condition() {
            let scope = table.term(&scope, Line::Own)?;
            table.require(scope.sql);
        }
        Some(table)
    }

    pub fn require(&mut self, condition: String) {
        self.conditions.push(condition);
    }

    /// As an item of `FROM`.
    pub fn sql(&self) -> String {
        let alias = &self.alias;
        let conditions = all(self.conditions.iter().cloned());
        format!(
            "(SELECT * FROM {} {alias} WHERE {conditions}) {alias}",
            self.copy.held.snapshot_sql()
        )
    }

    /// The join that makes a row of each line, numbered from 1 by `l.number`. An item whose lines are no list gives one
    /// row, so that it can be counted.
    pub fn lines_sql(&self) -> String {
        let alias = &self.alias;
        let mut arrays = Vec::from_iter(self.unnested.iter().map(|name| format!("{alias}.{name}")));
        let mut names = Vec::from_iter(self.unnested.iter().map(String::as_str));
        if arrays.is_empty() || self.copy.held.has_bad_lines {
            arrays.push(format!("repeat(true, CAST(abs({alias}.lines) AS integer))"));
            names.push("present");
        }
        format!(
            "CROSS JOIN UNNEST({}) WITH ORDINALITY AS l ({}, number)",
            list(arrays),
            list(names)
        )
    }

    /// Whether the copy's lines are the list that the config names now.
    pub fn has_lines(&self) -> bool {
        self.copy.held.lines_path == self.dataset.lines_path
    }

    /// Whether the item's lines are no list, if any item's are.
    pub fn bad_lines(&self) -> Option<String> {
        let is_bad = format!("({}.lines = {BAD_LINES})", self.alias);
        self.copy.held.has_bad_lines.then_some(is_bad)
    }

    /// `None` if the copy does not hold the column as the config now defines it.
    pub fn field(&self, column: ColumnId) -> Option<(Field, Extent)> {
        let field = Field::of(self.dataset, column, self.zone)?;
        let extent = *self.copy.held.extents.get(&field.name)?;
        Some((field, extent))
    }

    /// The item's column, which for a field of its lines is an array.
    pub fn whole_cell(&self, field: &Field, cell: Cell) -> String {
        format!("{}.{}", self.alias, field.column_name(cell))
    }

    pub fn cell(&mut self, field: &Field, cell: Cell, line: Line) -> String {
        match line {
            _ if !field.per_line => self.whole_cell(field, cell),
            Line::Tried => format!("element_at({}, tried)", self.whole_cell(field, cell)),
            Line::Own => {
                self.unnested.insert(field.column_name(cell));
                format!("l.{}", field.column_name(cell))
            }
        }
    }

    /// A list of texts, as an array.
    pub fn texts(&mut self, column: ColumnId) -> Option<String> {
        let (field, _) = self
            .field(column)
            .filter(|(field, _)| field.ty == Type::Texts)?;
        let json = self.cell(&field, Cell::Main, Line::Own);
        Some(format!("CAST(json_parse({json}) AS array(varchar))"))
    }

    /// Whether a stored value is unreadable, if any is. Asked of an item, a line's column looks at every line.
    pub fn doubt(&mut self, column: ColumnId, is_of_line: bool) -> Option<String> {
        let (field, _) = self
            .field(column)
            .filter(|(_, extent)| extent.has_unreadable)?;
        let is_unreadable = if field.per_line && !is_of_line {
            format!(
                "contains({}, '{UNREADABLE}')",
                self.whole_cell(&field, Cell::Odd)
            )
        } else {
            format!(
                "{} = '{UNREADABLE}'",
                self.cell(&field, Cell::Odd, Line::Own)
            )
        };
        Some(format!("coalesce({is_unreadable}, false)"))
    }

    /// Whether any column of an expression is unreadable in an item, if any can be.
    pub fn doubt_of_all(&mut self, expr: &Expr) -> Option<String> {
        let doubts = Vec::from_iter(
            expr.columns()
                .filter_map(|column| self.doubt(column, false)),
        );
        (!doubts.is_empty()).then(|| any(doubts))
    }

    /// `condition` is of the line that is tried.
    pub fn some_line_meets(&self, condition: &str) -> Option<String> {
        let count = format!("{}.lines", self.alias);
        self.has_lines().then(|| {
            format!("any_match(sequence(1, greatest({count}, 1)), tried -> tried <= {count} AND coalesce({condition}, false))")
        })
    }
}

impl Rows for Table<'_> {
    fn column(&mut self, column: ColumnId, line: Line) -> Option<Term> {
        let (field, extent) = self
            .field(column)
            .filter(|(_, extent)| !extent.has_misfit)?;
        let main = self.cell(&field, Cell::Main, line);
        let form = match field.ty {
            Type::Number if extent.scale == 0 => {
                return Term::stored_number(&main, "0", extent.whole_digits, 0);
            }
            Type::Number => {
                let own_scale = self.cell(&field, Cell::Detail, line);
                return Term::stored_number(&main, &own_scale, extent.whole_digits, extent.scale);
            }
            Type::Time => Form::Time {
                offset: Some(self.cell(&field, Cell::Detail, line)),
            },
            Type::Text => Form::Text,
            Type::Bool => Form::Bool,
            Type::Date => Form::Date,
            _ => return None,
        };
        Some(Term::new(form, main))
    }

    fn any_line(&mut self, condition: &Expr) -> Option<String> {
        let condition = self.term(condition, Line::Tried)?;
        self.some_line_meets(&condition.sql)
    }
}

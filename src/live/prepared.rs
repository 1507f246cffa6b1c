//! A query with its plan: all that is settled before anything is read.

use std::fmt;

use crate::catalog::{ColumnId, Index, Storage};
use crate::coverage::Coverage;
use crate::dynamo::Layout;
use crate::expr::Expr;
use crate::failure::Failure;
use crate::plan::{self, Need, Plan, Unlisted};
use crate::query::{Dates, Facts, Query, Shape};
use crate::source::{DatesRead, ReadReport};
use crate::value::{Day, Value};

/// About what one read of a plan holds, with its keys.
const BYTES_A_READ: usize = 600;

/// This many reads run at once, so they take no longer than asking for the table's size would.
const FEW_READS: usize = 64;

pub struct Prepared<'a> {
    pub(super) query: &'a Query<'a>,
    pub(super) storage: &'a Storage,
    pub(super) plan: Plan<'a>,
    pub(super) layout: Layout<'a>,
    /// What is left to check of a row, once the plan has kept it to its days and the view to the caller.
    pub(super) row_filter: Expr,
    facts: Facts<'a>,
    /// The only days that are read, where the others come from elsewhere.
    part: Option<Dates>,
    /// The index may lack rows that `left_out.where` should count.
    misses_left_out: bool,
}

impl<'a> Prepared<'a> {
    pub fn new(query: &'a Query<'a>) -> Result<Self, Failure> {
        Self::of_part(query, None)
    }

    /// For just these of the query's days.
    pub fn within(query: &'a Query<'a>, part: Dates) -> Result<Self, Failure> {
        Self::of_part(query, Some(part))
    }

    pub fn plan(&self) -> &Plan<'a> {
        &self.plan
    }

    fn of_part(query: &'a Query<'a>, part: Option<Dates>) -> Result<Self, Failure> {
        let nothing_unlisted = Unlisted::default();
        let planned = |facts| Self::planned(query, facts, part, &nothing_unlisted, plan::plan);
        let of_part = |facts: Facts<'a>| match part {
            Some(part) => facts.and(part.condition(query.dataset())),
            None => facts,
        };
        let mut strict = planned(of_part(query.facts()))?;

        // The rows that a negative condition drops for a missing value are counted, so they must be read too. An index
        // that is keyed by such a value lacks them.
        let lenient = of_part(query.lenient_facts());
        let may_lack_some = |index: &Index| {
            index.condition.is_some()
                || index
                    .columns()
                    .any(|column| !query.dataset().columns[column].required)
        };
        if lenient.filter != strict.facts.filter && strict.plan.index.is_some_and(may_lack_some) {
            match planned(lenient) {
                Ok(lenient) if lenient.plan.index.is_some() => return Ok(lenient),
                _ => strict.misses_left_out = true,
            }
        }
        Ok(strict)
    }

    /// The same read, of the partitions that a survey found as well.
    pub(super) fn reading_also(self, unlisted: &Unlisted) -> Result<Self, Failure> {
        let Some(index) = self.plan.index else {
            return Ok(self);
        };
        Self::planned(self.query, self.facts, self.part, unlisted, |need| {
            plan::plan_through(index, need)
        })
    }

    pub(super) fn may_be_scanned_instead(&self) -> bool {
        self.storage.may_scan && self.plan.reads.len() > FEW_READS && self.plan.order.is_none()
    }

    pub(super) fn by_scan(self) -> Result<Self, Failure> {
        Self::planned(
            self.query,
            self.facts,
            self.part,
            &Unlisted::default(),
            |_| Ok(Plan::scan()),
        )
    }

    fn planned(
        query: &'a Query<'a>,
        facts: Facts<'a>,
        part: Option<Dates>,
        unlisted: &Unlisted,
        planner: impl FnOnce(&Need<'a, '_>) -> Result<Plan<'a>, String>,
    ) -> Result<Self, Failure> {
        let access = query.access();
        let storage = access.catalog.storage(query.dataset());
        let need = Need {
            catalog: access.catalog,
            storage,
            facts: &facts,
            attributes: &layout(query, &facts.filter, None).top_level_attributes(),
            order: match &query.shape {
                Shape::List(list) => list.order.first(),
                Shape::Groups(_) => None,
            },
            unlisted,
            now: access.now,
        };
        let plan = planner(&need).map_err(Failure::Unbounded)?;

        let is_kept_by_plan = |column| {
            plan.axis
                .as_ref()
                .is_some_and(|axis| axis.calendar.has(column))
        };
        let other_dates = query
            .dates
            .into_iter()
            .chain(part)
            .filter(|dates| !is_kept_by_plan(dates.column));
        let dates_condition = other_dates.map(|dates| dates.condition(query.dataset()));
        let row_filter = Expr::all(dates_condition.chain([query.filter.clone()]));
        let layout = layout(query, &row_filter, plan.day_column());
        Ok(Self {
            query,
            storage,
            plan,
            layout,
            row_filter,
            facts,
            part,
            misses_left_out: false,
        })
    }

    /// Whether a day is read only to make sure that it has no rows.
    pub(super) fn only_looks_at(&self, day: Day) -> bool {
        self.plan.axis.as_ref().is_some_and(|axis| {
            axis.ends_today && day > self.query.access().today() && !axis.days.contains(day)
        })
    }

    pub(super) fn bytes(&self) -> usize {
        (self.plan.reads.len() + self.plan.next_shards.len()) * BYTES_A_READ
    }

    /// What the reads have to prove.
    pub(super) fn empty_coverage(&self) -> Coverage {
        match &self.plan.axis {
            Some(axis) => Coverage::by_day(axis.calendar, axis.days.clone()),
            None => Coverage::undated(),
        }
    }

    pub(super) fn report(&self) -> ReadReport {
        let dataset = self.query.dataset();
        let mut listed = Vec::new();
        for choice in &self.plan.listed {
            if !dataset.is_scope(choice.column) {
                listed.push((
                    dataset.columns[choice.column].name.clone(),
                    choice.values.clone(),
                ));
            }
        }
        if let Some(shards) = self.plan.shards {
            let range = format!("{}..{}", shards.first, shards.last);
            listed.push(("shard".into(), vec![Value::Text(range.into())]));
        }
        let mut notes = Vec::new();
        if self.misses_left_out {
            notes.push(format!(
                "Rows that lack a key of {} do not match, and left_out does not count them.",
                self.plan.title()
            ));
        }
        ReadReport {
            index: self.plan.title().into(),
            dates: self.dates_read(),
            listed,
            notes,
            ..ReadReport::default()
        }
    }

    pub fn dates_read(&self) -> Option<DatesRead> {
        let Some(axis) = &self.plan.axis else {
            return DatesRead::asked_by(self.query, &self.facts);
        };
        let asked = self
            .query
            .date_column()
            .filter(|column| axis.calendar.has(*column));
        DatesRead::of(
            self.query,
            asked.unwrap_or(axis.calendar.column()),
            axis.days.clone(),
        )
    }
}

/// Cells for all that the query's view, `filter` and its figures look at.
fn layout<'a>(query: &'a Query, filter: &Expr, day_column: Option<ColumnId>) -> Layout<'a> {
    let dataset = query.dataset();
    let mut expressions = query.row_expressions();
    expressions.push(filter);

    let used = expressions
        .iter()
        .flat_map(|expr| expr.columns())
        .chain(query.view().columns())
        .chain(day_column);
    let with_link_keys = used.flat_map(|column| dataset.with_prerequisites(column));
    let layout = Layout::new(dataset, with_link_keys);
    if dataset.is_lines() || expressions.iter().any(|expr| expr.looks_at_lines()) {
        layout.with_lines(dataset)
    } else {
        layout
    }
}

/// What `dynask tool --explain` prints.
impl fmt::Display for Prepared<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let attributes = self.layout.top_level_attributes();
        let attributes = if attributes.is_empty() {
            "none: a count".into()
        } else {
            attributes.join(", ")
        };
        write!(
            out,
            "table       {}\nattributes  {attributes}\n{}",
            self.storage.table, self.plan
        )
    }
}

//! Groups from the copy. SQL counts, adds up and finds extremes; any other aggregate is given each value with its number.
//!
//! There may be more groups than fit in memory. So the rows come sorted by their keys, and now and then the groups that
//! are whole are finished, and those that cannot be shown are dropped.

use super::Trouble;
use super::result::Matched;
use super::split::Split;
use super::sql::{Figure, Form, Select, Sort};
use crate::budget::Workspace;
use crate::expr::{Accumulator, Aggregate, Expr, Function, SortKey, Stage, Unary, Verdict};
use crate::failure::Failure;
use crate::partial::Groups;
use crate::query::{Query, Step};
use crate::value::{Number, Value};

/// Groups are thinned whenever this many have been added.
const GROUPS_A_BATCH: usize = 50_000;
/// Or when their states have grown by this share of a question's memory.
const MEMORY_A_BATCH: usize = 8;
/// An item has fewer lines than a number of this many digits.
const LINES_DIGITS: u32 = 5;
const COUNT: Form = Form::Number {
    scale: 0,
    digits: 18,
};

/// A step's keys and aggregates, over a split's parts.
pub struct Rest {
    keys: Vec<Expr>,
    /// The positions of the keys by which the rows are sorted.
    sorted: Vec<usize>,
    aggregates: Vec<RestOfAggregate>,
}

struct RestOfAggregate {
    aggregate: Aggregate,
    /// Where SQL works it out: the position of the figure that counts its values, and the form of the next, if it has one.
    in_sql: Option<(usize, Form)>,
}

impl Rest {
    pub fn of(step: &Step, split: &mut Split) -> (Self, Select) {
        let mut select = Select {
            merges: true,
            ..Select::default()
        };
        let keys = rest_of_keys(&step.stage, split);
        let mut sorted = Vec::new();
        for (at, key) in keys.iter().enumerate() {
            if let Some(part) = split.as_part(key) {
                sorted.push(at);
                select.order.push(Sort::ascending(part.clone()));
            }
        }
        let aggregates = step.stage.aggregates();
        let aggregates =
            aggregates.map(|aggregate| RestOfAggregate::of(aggregate, split, &mut select.figures));
        let aggregates = aggregates.collect();
        (
            Self {
                keys,
                sorted,
                aggregates,
            },
            select,
        )
    }
}

/// A plain series comes by day, since adding up some hundred days here is quicker than finding each row's month in SQL.
fn rest_of_keys(stage: &Stage, split: &mut Split) -> Vec<Expr> {
    let keys = Vec::from_iter(stage.keys());
    match keys[..] {
        [Expr::Unary(Unary::Truncate(unit), moment)]
            if !unit.is_within_day() && !stage.aggregates().any(Aggregate::keeps_values) =>
        {
            vec![split.rest_of_day(moment).unary(Unary::Truncate(*unit))]
        }
        _ => keys.into_iter().map(|key| split.rest_of(key)).collect(),
    }
}

impl RestOfAggregate {
    fn of(original: &Aggregate, split: &mut Split, figures: &mut Vec<Figure>) -> Self {
        let mut aggregate = original.clone();
        aggregate.filter = original
            .filter
            .as_ref()
            .map(|filter| split.rest_of_condition(filter));
        let Some(own) = figures_in_sql(original, split) else {
            aggregate.argument = split.rest_of(&original.argument);
            for SortKey { expr, .. } in &mut aggregate.order {
                *expr = split.rest_of(expr);
            }
            return Self {
                aggregate,
                in_sql: None,
            };
        };
        let in_sql = own.last().map(|last| (figures.len(), last.form.clone()));
        figures.extend(own);
        Self { aggregate, in_sql }
    }

    fn add(
        &self,
        matched: &Matched,
        groups: &mut Groups,
        group: usize,
        at: usize,
    ) -> Result<(), Trouble> {
        let Matched { row, times, .. } = matched;
        let filter = self.aggregate.filter.as_ref();
        match filter.map_or(Ok(Verdict::Holds), |filter| filter.verdict(row))? {
            Verdict::Holds => {}
            Verdict::Fails => return Ok(()),
            Verdict::LacksValue => {
                groups.missing_mut(at).in_filter += times;
                return Ok(());
            }
        }
        let Some((first, form)) = &self.in_sql else {
            return Ok(groups.add_repeated(group, at, &self.aggregate, row, *times)?);
        };
        let count = match matched.figure(*first, &COUNT)? {
            Value::Number(count) => count.to_integer().unwrap_or(0),
            _ => 0,
        };
        groups.missing_mut(at).in_argument += times.saturating_sub(count.unsigned_abs());
        let state = match self.aggregate.function {
            Function::Count => Accumulator::Count(count),
            Function::Extreme(_) => Accumulator::Extreme(matched.figure(first + 1, form)?),
            _ => match matched.figure(first + 1, form)? {
                Value::Number(sum) => Accumulator::Sum { sum, count },
                _ => Accumulator::Sum {
                    sum: Number::ZERO,
                    count,
                },
            },
        };
        Ok(groups.merge_state(group, at, state)?)
    }
}

/// The count of an aggregate's values, and then their sum or their extreme if it needs one.
fn figures_in_sql(aggregate: &Aggregate, split: &mut Split) -> Option<Vec<Figure>> {
    let function = match aggregate.function {
        _ if aggregate.distinct || matches!(aggregate.argument, Expr::Const(_)) => return None,
        Function::Count => None,
        Function::Sum | Function::Avg => Some("sum"),
        Function::Extreme(wanted) => Some(if wanted.is_lt() { "min" } else { "max" }),
        _ => return None,
    };
    let mut argument = split.relation.exactly(&aggregate.argument)?;
    let mut figures = vec![Figure {
        function: "count",
        argument: argument.clone(),
        form: COUNT,
    }];
    if function == Some("sum") {
        let items_digits = split.relation.table.copy.held.rows.max(1).ilog10() + 1;
        argument = argument.widened(
            items_digits
                + if split.relation.is_of_lines {
                    LINES_DIGITS
                } else {
                    0
                },
        )?;
    }
    figures.extend(function.map(|function| Figure {
        function,
        form: argument.form.clone(),
        argument,
    }));
    Some(figures)
}

/// Takes the result's rows in their order.
pub struct Gatherer<'g, 'q> {
    query: &'q Query<'q>,
    step: &'q Step,
    rest: &'g Rest,
    workspace: &'g Workspace,
    /// The groups of the days that were read live.
    live: Option<&'g Groups<'q>>,
    /// The copy's share of those, which must stay fit to merge.
    shared: Groups<'q>,
    /// All the others.
    batch: Groups<'q>,
    /// The batch is thinned once it has this many groups, or this many bytes.
    full_at: (usize, usize),
    last_key: Vec<Value>,
    key: Vec<Value>,
}

impl<'g, 'q> Gatherer<'g, 'q> {
    pub fn new(
        query: &'q Query<'q>,
        step: &'q Step,
        rest: &'g Rest,
        live: Option<&'g Groups<'q>>,
        workspace: &'g Workspace,
    ) -> Self {
        let empty = || Groups::new(&step.stage, &workspace.memory);
        Self {
            query,
            step,
            rest,
            workspace,
            live,
            shared: empty(),
            batch: empty(),
            full_at: (GROUPS_A_BATCH, workspace.memory.limit() / MEMORY_A_BATCH),
            last_key: Vec::new(),
            key: Vec::new(),
        }
    }

    pub fn add(&mut self, matched: &Matched) -> Result<(), Trouble> {
        std::mem::swap(&mut self.key, &mut self.last_key);
        self.key.clear();
        for expr in &self.rest.keys {
            self.key.push(expr.owned(&matched.row)?);
        }
        let is_full = self.batch.count() >= self.full_at.0 || self.batch.bytes() >= self.full_at.1;
        if is_full
            && self
                .rest
                .sorted
                .iter()
                .any(|at| self.key[*at] != self.last_key[*at])
        {
            self.thin()?;
        }
        let Some(unnested) = self.rest.keys.iter().position(Expr::is_unnest) else {
            return self.add_under_key(matched);
        };
        if let Value::List(values) = std::mem::take(&mut self.key[unnested]) {
            for value in values.iter() {
                matched.row.spend(self.rest.aggregates.len())?;
                self.key[unnested] = value.clone();
                self.add_under_key(matched)?;
            }
        }
        Ok(())
    }

    fn add_under_key(&mut self, matched: &Matched) -> Result<(), Trouble> {
        let is_shared = self.live.is_some_and(|live| live.find(&self.key).is_some());
        let groups = if is_shared {
            &mut self.shared
        } else {
            &mut self.batch
        };
        let group = groups.find_or_make(&self.key)?;
        for (at, aggregate) in self.rest.aggregates.iter().enumerate() {
            aggregate.add(matched, groups, group, at)?;
        }
        Ok(())
    }

    /// No later row belongs to a group of the batch, since the rows have moved on to other keys.
    fn thin(&mut self) -> Result<(), Failure> {
        let may_drop = self.batch.count() >= GROUPS_A_BATCH;
        self.batch.thin(
            may_drop.then_some(self.step),
            self.query.zone(),
            self.workspace,
        )?;
        let more_bytes = self.workspace.memory.limit() / MEMORY_A_BATCH;
        self.full_at = (
            self.batch.count() + GROUPS_A_BATCH,
            self.batch.bytes() + more_bytes,
        );
        Ok(())
    }

    pub fn finish(mut self) -> Result<Groups<'q>, Failure> {
        if self.batch.count() >= GROUPS_A_BATCH || self.batch.passed_over().is_some() {
            self.batch
                .thin(Some(self.step), self.query.zone(), self.workspace)?;
        }
        self.batch.merge(self.shared)?;
        Ok(self.batch)
    }
}

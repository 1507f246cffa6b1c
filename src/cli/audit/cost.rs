//! Finds a question that a dataset can answer, and works out what its real plan would read.

use serde_json::{Value as Json, json};

use super::{Audit, Auditor};
use crate::catalog::{ColumnId, Dataset, Template};
use crate::expr::{Comparison, Expr, Row};
use crate::plan::{self, Plan};
use crate::query::Dates;
use crate::value::{Day, DayRange, date_of, day_of};

/// What a request costs even if it finds nothing.
const UNITS_A_REQUEST: f64 = 0.5;
/// A day's cost is the mean of this many, up to the last that has rows.
const RECENT_DAYS: Day = 30;

pub struct Example {
    /// The input of the dataset's aggregate tool.
    pub input: Json,
    /// The index's name, `table` for its own key, or `scan`.
    pub index: String,
    pub units: f64,
    /// It asks for one day, and a longer range costs more in step with its days.
    pub grows_by_day: bool,
}

impl Auditor<'_> {
    /// Tries a day, then the whole dataset, then a key.
    pub(super) fn try_questions(&self, dataset: &Dataset, items: &[Row], audit: &mut Audit) {
        // Lines that go by their parent's date are read through the parent, which is tried for itself.
        let own_date = dataset
            .date_field
            .filter(|own| dataset.columns[*own].stored().is_some());
        let by_day = own_date.map(|own| self.by_day(dataset, own, items));
        let whole = self
            .planned(dataset, Expr::all([]), plan::plan)
            .map(|plan| self.example(json!({}), &plan, items.len() as f64));
        let is_always_dated = dataset
            .date_field
            .is_some_and(|own| dataset.columns[own].required);
        audit.reaches_all = whole.is_ok() || (is_always_dated && matches!(by_day, Some(Ok(_))));
        audit.date_refusal = by_day
            .as_ref()
            .and_then(|outcome| outcome.as_ref().err().cloned());
        audit.example = by_day
            .and_then(Result::ok)
            .or(whole.ok())
            .or_else(|| self.by_key(dataset, items));
    }

    fn by_day(
        &self,
        dataset: &Dataset,
        column: ColumnId,
        items: &[Row],
    ) -> Result<Example, String> {
        let today = self.catalog.day_at(self.now);
        let days: Vec<Day> = items
            .iter()
            .filter_map(|row| row.column(column).wall(row.zone))
            .map(|wall| day_of(wall.date()))
            .collect();
        let last = days.iter().copied().max().unwrap_or(today);
        let span = days
            .iter()
            .min()
            .map_or(1, |first| last - first + 1)
            .min(RECENT_DAYS);
        let items_a_day =
            days.iter().filter(|day| **day > last - span).count() as f64 / f64::from(span);

        let plan_of = |days| {
            self.planned(
                dataset,
                Dates { column, days }.condition(dataset),
                plan::plan,
            )
        };
        let plan = plan_of(DayRange::only(last))?;
        // Where a partition holds a month and nothing narrows it, a day reads as much as the month does.
        let days_read = self.days_with_the_same_reads(&plan, last, plan_of);
        let mut example = self.example(
            json!({"date": date_of(last)}),
            &plan,
            (items_a_day * days_read).min(items.len() as f64),
        );
        example.grows_by_day = plan.index.is_some() && days_read == 1.0;
        Ok(example)
    }

    fn days_with_the_same_reads<'p>(
        &self,
        plan: &Plan,
        day: Day,
        plan_of: impl Fn(DayRange) -> Result<Plan<'p>, String>,
    ) -> f64 {
        let targets =
            |plan: &Plan| Vec::from_iter(plan.reads.iter().map(|read| read.target.clone()));
        let own = targets(plan);
        let is_same =
            |other: &Day| plan_of(DayRange::only(*other)).is_ok_and(|other| targets(&other) == own);
        (day - 366..=day).rev().take_while(is_same).count() as f64
    }

    fn by_key(&self, dataset: &Dataset, items: &[Row]) -> Option<Example> {
        let first = items.first()?;
        self.catalog
            .storage(dataset)
            .indexes
            .iter()
            .find_map(|index| {
                let columns: Vec<ColumnId> =
                    index.partition.iter().flat_map(Template::columns).collect();
                let mut conditions = Vec::new();
                let mut written = Vec::new();
                for &column in &columns {
                    let value = first.column(column);
                    written.push(format!(
                        "{} = '{}'",
                        dataset.columns[column].name,
                        value.text(first.zone)?.replace('\'', "''")
                    ));
                    conditions.push(
                        Expr::Column(column).compare(Comparison::Eq, Expr::Const(value.clone())),
                    );
                }
                let plan = self
                    .planned(dataset, Expr::all(conditions), plan::plan)
                    .ok()?;
                let matching = items.iter().filter(|row| {
                    columns
                        .iter()
                        .all(|column| row.column(*column) == first.column(*column))
                });
                // A sample holds whole partitions, so what it has of one is not scaled up.
                Some(self.example(
                    json!({"where": written.join(" and ")}),
                    &plan,
                    matching.count() as f64 / self.table.scale,
                ))
            })
    }

    /// `items` is how many of the sample's the plan would read.
    fn example(&self, input: Json, plan: &Plan, items: f64) -> Example {
        let share = if plan.index.is_some() {
            items / self.table.items.len().max(1) as f64
        } else {
            1.0
        };
        let requests = (plan.reads.len() + plan.next_shards.len()) as f64;
        Example {
            input,
            index: plan.title().into(),
            units: (share * self.table.units).max(requests * UNITS_A_REQUEST),
            grows_by_day: false,
        }
    }
}

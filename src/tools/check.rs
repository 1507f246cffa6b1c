//! From the input of `query_X` or `aggregate_X` to a checked query. Nothing is read here.

use jiff::Timestamp;

use super::dataset::{DatasetTool, Kind, date_fields};
use super::{DirectCall, currency};
use crate::bind::{Binder, LimitByText, ListColumns, StageText};
use crate::catalog::{ColumnId, Dataset};
use crate::expr::{Checked, Expr};
use crate::hint;
use crate::input::{Count, Input, LimitBy, Text};
use crate::query::{Access, Dates, List, Query, Shape, Step};
use crate::value::{DayRange, FIRST_DAY, LAST_DAY, date_of, day_of};

const MAX_STEPS: usize = 4;

/// How many rows a call may give.
#[derive(Clone, Copy)]
pub struct RowLimits {
    pub most: usize,
    /// For a list with no `limit`. Groups with none are given up to the most.
    pub list_default: usize,
}

impl RowLimits {
    pub const RESULT: Self = Self {
        most: 200,
        list_default: 20,
    };
    /// For a chart of a long series.
    pub const WHOLE: Self = Self {
        most: 5000,
        list_default: 5000,
    };
    pub const MAX_EXPORT: usize = 100_000;
    /// One row past the cap shows that an export would be cut.
    pub const EXPORT: Self = Self {
        most: Self::MAX_EXPORT + 1,
        list_default: Self::MAX_EXPORT + 1,
    };
}

pub fn query<'a>(
    tool: DatasetTool,
    call: &DirectCall,
    access: &'a Access<'a>,
    limits: RowLimits,
) -> Checked<Query<'a>> {
    let dataset = &access.catalog.datasets[tool.dataset];
    let input = Input::read(&call.input, &tool.parameter_names(dataset))?;
    let checker = Checker {
        access,
        dataset,
        date_field: date_field(&input, dataset)?,
        limits,
        now: call.now.unwrap_or(access.now),
    };
    let dates = checker.dates(&input)?;
    let filter = Expr::all(
        [checker.filter(&input)?]
            .into_iter()
            .chain(call.days_condition(dataset)?),
    );
    let shape = match tool.kind {
        Kind::Query => Shape::List(checker.list(&input)?),
        Kind::Aggregate => Shape::Groups(checker.steps(input)?),
    };
    let query = Query::new(access, dataset, dates, filter, shape);
    query
        .with_all_inner()
        .into_iter()
        .try_for_each(currency::check)?;
    Ok(query)
}

fn date_field(input: &Input, dataset: &Dataset) -> Checked<Option<ColumnId>> {
    let Some(Text(name)) = &input.date_field else {
        return Ok(dataset.date_field);
    };
    let known = date_fields(dataset);
    if !known.contains(&name.as_str()) {
        let choices = hint::choices(name, known);
        return Err(format!(
            "date_field is `{}`, which is no stored date. {choices}",
            hint::excerpt(name)
        ));
    }
    dataset.column_of(name).map(Some)
}

struct Checker<'a> {
    access: &'a Access<'a>,
    dataset: &'a Dataset,
    /// The date that the call's days, and its bare `day` or `month`, refer to.
    date_field: Option<ColumnId>,
    limits: RowLimits,
    /// The time that the call's `today` and `now()` stand for.
    now: Timestamp,
}

impl<'a> Checker<'a> {
    fn binder(&self) -> Binder<'a> {
        Binder::new(self.access.catalog, self.dataset, self.now).dated_by(self.date_field)
    }

    fn dates(&self, input: &Input) -> Checked<Option<Dates>> {
        let today = self.access.catalog.day_at(self.now);
        let [date, from, to] =
            [input.date, input.from, input.to].map(|written| written.map(|day| day.day(today)));
        let days = match date {
            None if from.is_none() && to.is_none() => return Ok(None),
            None => DayRange::new(
                from.or(self.dataset.first_date.map(day_of))
                    .unwrap_or(FIRST_DAY),
                to.unwrap_or(LAST_DAY),
            ),
            Some(day) if from.is_none_or(|from| from == day) && to.is_none_or(|to| to == day) => {
                DayRange::only(day)
            }
            Some(_) => return Err("Give date, or from and to, not both.".into()),
        };
        if days.first > days.last {
            return Err(format!(
                "The range starts on {} and ends before that, on {}. Give from and to, in order.",
                date_of(days.first),
                date_of(days.last)
            ));
        }
        match self.date_field {
            Some(column) => Ok(Some(Dates { column, days })),
            None => Err(format!(
                "Name a date_field. {}",
                hint::choices("", date_fields(self.dataset))
            )),
        }
    }

    fn filter(&self, input: &Input) -> Checked<Expr> {
        let mut conditions = Vec::new();
        for (name, values) in input
            .field_values
            .iter()
            .filter(|(_, values)| !values.is_empty())
        {
            conditions.push(
                self.binder()
                    .one_of(name, values)
                    .map_err(|problem| format!("{name}: {problem}"))?,
            );
        }
        conditions.extend(condition(input, self.binder())?);
        Ok(Expr::all(conditions))
    }

    fn list(&self, input: &Input) -> Checked<List> {
        let ListColumns { outputs, order } =
            self.binder().list(&input.fields.0, &input.order_by.0)?;
        let limit = input
            .limit
            .map_or(self.limits.list_default, |Count(rows)| rows);
        Ok(List::new(
            self.dataset,
            outputs,
            order,
            limit.min(self.limits.most),
        ))
    }

    fn steps(&self, mut input: Input) -> Checked<Vec<Step>> {
        let mut steps: Vec<Step> = Vec::new();
        let mut last_limit = self.limits.most;
        loop {
            let mut step = match steps.last() {
                None => self.step(&input, None)?,
                Some(before) => self
                    .step(&input, Some(before))
                    .map_err(|problem| format!("In then: {problem}"))?,
            };
            let then = input.then()?;
            // An order before `then` means something only with its limit: the top ten, and then their sum. Any other
            // limit is on the rows that are shown at the end.
            let picks_the_top =
                then.is_some() && !step.stage.order.is_empty() && step.stage.limit_by.is_none();
            match input.limit {
                Some(Count(rows)) if picks_the_top => step.limit = rows,
                Some(Count(rows)) => last_limit = last_limit.min(rows),
                None => {}
            }
            let Some(then) = then else {
                steps.push(Step {
                    limit: last_limit,
                    ..step
                });
                return Ok(steps);
            };
            steps.push(step);
            if steps.len() == MAX_STEPS {
                return Err(format!("then nests more than {} deep.", MAX_STEPS - 1));
            }
            input = then;
        }
    }

    /// A step with no limit yet.
    fn step(&self, input: &Input, before: Option<&Step>) -> Checked<Step> {
        let (filter, binder) = match before {
            Some(before) => (
                condition(input, self.binder().over(&before.stage))?,
                self.binder().over(&before.stage),
            ),
            None => (None, self.binder()),
        };
        let text = StageText {
            group_by: input.group_by.0.clone(),
            metrics: input.metrics.0.clone(),
            having: input.having.as_ref().map(|Text(text)| text.clone()),
            order_by: input.order_by.0.clone(),
            limit_by: input.limit_by()?.map(limit_by).transpose()?,
        };
        Ok(Step {
            filter,
            stage: binder.stage(&text)?,
            fill: input.fill.map(|flag| flag.0),
            limit: usize::MAX,
        })
    }
}

fn condition(input: &Input, mut binder: Binder) -> Checked<Option<Expr>> {
    let Some(Text(text)) = &input.r#where else {
        return Ok(None);
    };
    let checked = binder
        .condition(text)
        .map_err(|problem| format!("where `{}`: {problem}", hint::excerpt(text)))?;
    Ok(Some(checked))
}

fn limit_by(LimitBy { n, per }: LimitBy) -> Checked<LimitByText> {
    match n {
        Some(Count(rows)) if !per.0.is_empty() => Ok(LimitByText { rows, per: per.0 }),
        _ => Err("limit_by needs n and per, as in {\"n\": 3, \"per\": [\"category\"]}.".into()),
    }
}

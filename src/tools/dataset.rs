//! `query_X` and `aggregate_X`: from a call's input to a checked query, and its run.

use serde_json::Value as Json;

use super::Session;
use super::input::Input;
use crate::budget::Spent;
use crate::catalog::{Catalog, ColumnId, Dataset};
use crate::dynamo::Reader;
use crate::execute::{Context, Failure, Query, Shape, Step, Table};
use crate::expr::{Binder, Checked, Expr, StageText};
use crate::hint;
use crate::value::{Day, FIRST_DAY, date_of, day_of};

pub const DEFAULT_LIST_ROWS: usize = 20;
pub const MAX_ROWS: usize = 200;
pub const MAX_EXPORT_ROWS: usize = 100_000;
const MAX_STEPS: usize = 4;
const STEP_PARAMETERS: [&str; 8] = [
    "where", "group_by", "metrics", "having", "order_by", "limit", "limit_by", "then",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Query,
    Aggregate,
}

#[derive(Clone, Copy)]
pub struct DatasetTool {
    /// A position in the catalog's datasets.
    pub dataset: usize,
    pub kind: Kind,
}

/// The fields that `date_field` can name.
pub fn date_fields(dataset: &Dataset) -> Vec<&str> {
    let stored = dataset
        .row_fields()
        .filter(|(name, field)| field.ty.has_day() && dataset.stored_field(name).is_ok());
    stored.map(|(name, _)| name.as_str()).collect()
}

impl DatasetTool {
    pub fn parameters(self, catalog: &Catalog) -> Vec<&str> {
        let dataset = &catalog.datasets[self.dataset];
        let dates = ["date", "from", "to", "date_field"]
            .into_iter()
            .filter(|_| !date_fields(dataset).is_empty());
        let enums = dataset
            .row_fields()
            .filter(|(_, field)| field.parameter)
            .map(|(name, _)| name.as_str());
        let own = if self.kind == Kind::Query {
            &["where", "fields", "order_by", "limit"][..]
        } else {
            &STEP_PARAMETERS
        };
        dates.chain(enums).chain(own.iter().copied()).collect()
    }

    /// Gives what was read as well, unless the caller may not know. An export has no default limit.
    pub async fn run(
        self,
        input: &Json,
        session: &Session<'_>,
        is_export: bool,
    ) -> (Result<Table, Failure>, Option<Spent>) {
        let Session {
            catalog,
            scopes,
            links,
            probes,
            now,
            ..
        } = session;
        let reader = Reader::new(
            session.dynamo,
            &session.meter,
            session.deadline.reads,
            &catalog.zone,
        );
        let context = Context {
            catalog,
            scopes,
            links,
            probes,
            reader: &reader,
            now: *now,
        };
        let table = async {
            let query = self
                .check(input, session, is_export)
                .map_err(Failure::Input)?;
            query.prepare(catalog, scopes, *now)?.run(&context).await
        };
        (table.await, (!scopes.is_confined()).then(|| reader.spent()))
    }

    pub fn check<'a>(
        self,
        input: &Json,
        session: &Session<'a>,
        is_export: bool,
    ) -> Checked<Query<'a>> {
        let dataset = &session.catalog.datasets[self.dataset];
        let input = Input::new("The input", input, &self.parameters(session.catalog))?;
        let (date_field, dates) = (
            date_field(&input, dataset)?,
            days(&input, dataset, session)?,
        );
        let unnamed = || {
            format!(
                "Name a date_field. {}",
                hint::choices("", date_fields(dataset))
            )
        };
        let dates = dates
            .map(|days| date_field.map(|column| (column, days)).ok_or_else(unnamed))
            .transpose()?;
        let binder = || Binder::new(session.catalog, dataset, session.now).dated_by(date_field);
        let mut conditions = Vec::new();
        for (name, _) in dataset.row_fields().filter(|(_, field)| field.parameter) {
            let values = input.values(name)?;
            if !values.is_empty() {
                conditions.push(
                    binder()
                        .one_of(name, &values)
                        .map_err(|problem| format!("{name}: {problem}"))?,
                );
            }
        }
        conditions.extend(condition(&input, binder())?);
        // One row past an export's cap shows that it would be cut.
        let most = if is_export {
            MAX_EXPORT_ROWS + 1
        } else {
            MAX_ROWS
        };

        let shape = match self.kind {
            Kind::Query => {
                let (outputs, order) = binder().list(
                    &input.expressions("fields")?,
                    &input.expressions("order_by")?,
                )?;
                let default = if is_export { most } else { DEFAULT_LIST_ROWS };
                Shape::List {
                    outputs,
                    order,
                    limit: input.count("limit")?.unwrap_or(default).min(most),
                }
            }
            Kind::Aggregate => Shape::Aggregate(steps(input, binder, most)?),
        };
        Ok(Query {
            dataset,
            dates,
            filter: Expr::all(conditions),
            shape,
        })
    }
}

fn condition(input: &Input, mut binder: Binder) -> Checked<Option<Expr>> {
    let check = |text: String| {
        binder
            .condition(&text)
            .map_err(|problem| format!("where `{}`: {problem}", hint::excerpt(&text)))
    };
    input.text("where")?.map(check).transpose()
}

fn date_field(input: &Input, dataset: &Dataset) -> Checked<Option<ColumnId>> {
    match input.text("date_field")? {
        None => Ok(dataset.date_field),
        Some(name) if date_fields(dataset).contains(&name.as_str()) => {
            dataset.stored_field(&name).map(Some)
        }
        Some(name) => Err(format!(
            "date_field is `{}`, which is no stored date. {}",
            hint::excerpt(&name),
            hint::choices(&name, date_fields(dataset))
        )),
    }
}

fn days(input: &Input, dataset: &Dataset, session: &Session) -> Checked<Option<(Day, Day)>> {
    let today = session.catalog.zone.to_datetime(session.now).date();
    let (first, last) = match (
        input.day("date", today)?,
        input.day("from", today)?,
        input.day("to", today)?,
    ) {
        (None, None, None) => return Ok(None),
        (Some(day), from, to)
            if from.is_none_or(|from| from == day) && to.is_none_or(|to| to == day) =>
        {
            (day, day)
        }
        (Some(_), ..) => return Err("Give date, or from and to, not both.".into()),
        (None, from, to) => (
            from.or(dataset.first_date.map(day_of)).unwrap_or(FIRST_DAY),
            to.unwrap_or(day_of(today)),
        ),
    };
    if first > last {
        return Err(format!(
            "The range starts on {} and ends before that, on {}. Give from and to, in order.",
            date_of(first),
            date_of(last)
        ));
    }
    Ok(Some((first, last)))
}

fn steps<'a>(mut input: Input, binder: impl Fn() -> Binder<'a>, most: usize) -> Checked<Vec<Step>> {
    let (mut steps, mut last_limit): (Vec<Step>, _) = (Vec::new(), most);
    loop {
        let before = steps.last().map(|step| &step.stage);
        let binder = || before.map_or_else(&binder, |before| binder().over(before));
        let located = |problem: String| {
            if before.is_some() {
                format!("In then: {problem}")
            } else {
                problem
            }
        };
        let filter = before
            .map(|_| condition(&input, binder()))
            .transpose()
            .map_err(located)?
            .flatten();
        let stage = stage_text(&input)
            .and_then(|text| binder().stage(&text))
            .map_err(located)?;
        let (limit, then) = (
            input.count("limit")?,
            input
                .get("then")
                .map(|then| Input::new("then", then, &STEP_PARAMETERS))
                .transpose()?,
        );
        // An order before `then` means something only with its limit: the top ten, then their sum.
        let picks_the_top = then.is_some() && !stage.order.is_empty() && stage.limit_by.is_none();
        if !picks_the_top {
            last_limit = last_limit.min(limit.unwrap_or(most));
        }
        let Some(then) = then else {
            steps.push(Step {
                filter,
                stage,
                limit: last_limit,
            });
            return Ok(steps);
        };
        steps.push(Step {
            filter,
            stage,
            limit: limit.filter(|_| picks_the_top).unwrap_or(usize::MAX),
        });
        if steps.len() == MAX_STEPS {
            return Err(format!("then nests more than {} deep.", MAX_STEPS - 1));
        }
        input = then;
    }
}

fn stage_text(input: &Input) -> Checked<StageText> {
    let limit_by = input.get("limit_by").map(|value| {
        let limit_by = Input::new("limit_by", value, &["n", "per"])?;
        match (limit_by.count("n")?, limit_by.expressions("per")?) {
            (Some(rows), per) if !per.is_empty() => Ok((rows, per)),
            _ => Err(
                "limit_by needs n and per, as in {\"n\": 3, \"per\": [\"category\"]}.".to_string(),
            ),
        }
    });
    Ok(StageText {
        group_by: input.expressions("group_by")?,
        metrics: input.expressions("metrics")?,
        having: input.text("having")?,
        order_by: input.expressions("order_by")?,
        limit_by: limit_by.transpose()?,
    })
}

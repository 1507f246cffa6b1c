//! Runs a query's subqueries, side by side, and turns each one's groups into answers that outer rows can look up.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use futures::future::try_join_all;

use super::Table;
use crate::budget::Workspace;
use crate::expr::{Accumulator, Answer, Answers, Form, Grouping, Members, Row, Rows, Slot};
use crate::failure::Failure;
use crate::query::{InnerQuery, Query};
use crate::source::Source;
use crate::value::{Value, bytes_of};

/// Gives the table of each subquery that was run, without its rows, after its dataset's name.
pub async fn answer_all(
    query: &Query<'_>,
    source: &dyn Source,
    workspace: &Workspace,
) -> Result<Vec<(String, Table)>, Failure> {
    let first = query
        .inner
        .iter()
        .filter(|inner| !inner.waits_for_keys(query));
    let first =
        Vec::from_iter(first.map(|inner| answer_if_needed(query, inner, source, workspace)));
    let all_are_first = first.len() == query.inner.len();
    let mut tables = try_join_all(first).await?;
    if !all_are_first {
        let narrowed = query.inner_as_narrowed_now();
        let rest = narrowed.iter().filter(|inner| inner.waits_for_keys(query));
        let rest =
            Vec::from_iter(rest.map(|inner| answer_if_needed(query, inner, source, workspace)));
        tables.extend(try_join_all(rest).await?);
    }
    Ok(tables.into_iter().flatten().collect())
}

async fn answer_if_needed(
    outer: &Query<'_>,
    inner: &InnerQuery<'_>,
    source: &dyn Source,
    workspace: &Workspace,
) -> Result<Option<(String, Table)>, Failure> {
    if !inner.uses[0].grouping.only_gives_keys || source.needs_keys(outer, &inner.query).await {
        let table = answer(inner, source, workspace).await?;
        return Ok(Some((inner.query.dataset().name.clone(), table)));
    }
    inner.answer_with(Answers {
        by_tie: HashMap::default(),
        otherwise: Answer::Value(Value::Bool(true)),
        _room: workspace.memory.reservation(),
    });
    Ok(None)
}

async fn answer(
    inner: &InnerQuery<'_>,
    source: &dyn Source,
    workspace: &Workspace,
) -> Result<Table, Failure> {
    let dataset = &inner.query.dataset().name;
    let mut table = Box::pin(super::run(&inner.query, source, workspace))
        .await
        .map_err(|failure| match failure {
            Failure::Input(problem) | Failure::Unbounded(problem) => Failure::Input(format!(
                "In the subquery on {dataset}, which only its own where bounds: {problem}"
            )),
            other => other,
        })?;
    // With part of its rows, it would make outer rows match that do not.
    if let Some(shortfall) = table.coverage.bar_to_export() {
        let advice = format!(
            "The subquery on {dataset} was not read whole, so there are no figures. Narrow its where."
        );
        return Err(Failure::stopped(shortfall, advice));
    }

    let grouping = &inner.uses[0].grouping;
    let mut room = workspace.memory.reservation();
    let mut by_tie: HashMap<Box<[Value]>, Gathering> = HashMap::default();
    let mut has_null = false;
    for row in std::mem::take(&mut table.rows) {
        workspace.stopwatch.spend(row.len())?;
        let (tie, selected) = row.split_at(grouping.ties);
        // Null equals nothing, so no outer row is tied to it.
        if tie.iter().any(Value::is_null) {
            continue;
        }
        room.grow(2 * bytes_of(&row) + size_of::<Gathering>())?;
        let gathering = match by_tie.entry(tie.into()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                room.grow(if matches!(grouping.form, Form::In(_)) {
                    2 * size_of::<Members>()
                } else {
                    0
                })?;
                entry.insert(Gathering::new(grouping))
            }
        };
        gathering.add(selected, grouping);
        has_null |= matches!(grouping.form, Form::In(width) if selected[..width].iter().any(Value::is_null));
    }
    table.room.shrink(usize::MAX);
    if has_null {
        table.remarks.note(format!(
            "The subquery on {dataset} gave a null, and no row is `not in` a list that holds one. Add `is not null` to its \
             where, or use not exists."
        ));
    }

    inner.answer_with(Answers {
        by_tie: by_tie
            .into_iter()
            .map(|(tie, gathering)| (tie, gathering.answer))
            .collect(),
        otherwise: of_no_rows(grouping, &inner.query, workspace)?,
        _room: room,
    });
    Ok(table)
}

/// The answer for one value of the ties, from its groups in the subquery's order.
struct Gathering {
    answer: Answer,
    rows: usize,
}

impl Gathering {
    fn new(grouping: &Grouping) -> Self {
        let answer = match grouping.form {
            Form::Value => Answer::Value(Value::Null),
            Form::Exists => Answer::Value(Value::Bool(false)),
            Form::In(_) => Answer::Members(Box::default()),
        };
        Self { answer, rows: 0 }
    }

    fn add(&mut self, selected: &[Value], grouping: &Grouping) {
        let fails_having =
            grouping.rows == Rows::OneSummary && selected.last() != Some(&Value::Bool(true));
        if fails_having || grouping.limit.is_some_and(|limit| self.rows >= limit) {
            return;
        }
        match (&mut self.answer, grouping.form) {
            (Answer::Members(members), Form::In(width)) => members.insert(&selected[..width]),
            (answer, Form::Exists) => *answer = Answer::Value(Value::Bool(true)),
            (answer, _) if self.rows == 0 => *answer = Answer::Value(selected[0].clone()),
            // Rows that agree leave no doubt of the value.
            (Answer::Value(first), _) if *first == selected[0] => {}
            (answer, _) => *answer = Answer::Several,
        }
        self.rows += match (grouping.rows, selected.last()) {
            (Rows::Counted, Some(Value::Number(count))) => count.to_integer().unwrap_or(1) as usize,
            _ => 1,
        };
    }
}

/// The answer for an outer row that has no inner rows. `count(*)` is 0 there, and `max(x)` is null.
fn of_no_rows(
    grouping: &Grouping,
    query: &Query,
    workspace: &Workspace,
) -> Result<Answer, Failure> {
    let mut gathering = Gathering::new(grouping);
    // With no ties, the read itself gave that row.
    if grouping.rows != Rows::OneSummary || grouping.ties == 0 {
        return Ok(gathering.answer);
    }
    let stage = &grouping.stage;
    let mut slots = Vec::new();
    for slot in &stage.slots {
        slots.push(match slot {
            Slot::Aggregate(aggregate) => {
                Accumulator::new(aggregate).finish(aggregate, &workspace.stopwatch)?
            }
            _ => Value::Null,
        });
    }
    let row = Row::new(query.zone(), &[], &slots);
    let selected: Result<Vec<Value>, _> = stage.outputs[grouping.ties..]
        .iter()
        .map(|output| output.expr.owned(&row))
        .collect();
    gathering.add(&selected?, grouping);
    Ok(gathering.answer)
}

//! What was counted, in sentences: the rows, each figure, and the groups that were kept.

use super::conditions::Choice;
use super::language::capitalised;
use super::namer::Namer;
use crate::expr::{Expr, Function, Slot, SortKey, Unary, Unit};
use crate::query::{Facts, Shape, Step};
use crate::value::{Days, Type};

/// In nodes. Nobody could follow a longer one in words.
const LONGEST_FORMULA: usize = 40;

/// `own_limit` is the call's limit on the result's rows, if it has one.
pub fn of(namer: Namer, own_limit: Option<usize>) -> Vec<String> {
    let of_rows = namer.of_step(0);
    let mut sentences = Vec::from_iter(
        said_conditions(of_rows)
            .into_iter()
            .map(|condition| only(of_rows, condition)),
    );
    if let Shape::List(list) = &namer.query.shape {
        sentences.extend(
            own_limit
                .zip(list.order.first())
                .map(|(limit, key)| first_rows(namer, limit, key)),
        );
    }
    let steps = namer.steps();
    for (at, step) in steps.iter().enumerate() {
        let limit = match at + 1 == steps.len() {
            true => own_limit,
            false => Some(step.limit).filter(|limit| *limit < usize::MAX),
        };
        sentences.extend(of_step(namer.of_step(at), step, limit));
        if at + 1 < steps.len() {
            let keys = namer.language.all_of(&namer.of_step(at).keys());
            sentences.push(namer.say(
                "Figures are first worked out for each {0}, and the result from those.",
                "まず{0}ごとに集計し、その値から結果を計算しています。",
                &[&keys],
            ));
        }
    }
    let mut distinct = Vec::new();
    for sentence in sentences.iter().map(|sentence| capitalised(sentence)) {
        if !distinct.contains(&sentence) {
            distinct.push(sentence);
        }
    }
    distinct
}

/// The filter's conditions, less those that the periods say already and those that are there only for the planner.
pub fn said_conditions<'a>(namer: Namer<'a>) -> Vec<&'a Expr> {
    let is_for_planner = |condition: &Expr| match condition {
        Expr::Subquery(subquery, _) => subquery.grouping.only_gives_keys,
        Expr::Const(_) => true,
        _ => false,
    };
    let conditions = namer.query.filter.conjuncts().iter();
    conditions
        .filter(|condition| !is_for_planner(condition) && !is_range_of_days(namer, condition))
        .collect()
}

fn is_range_of_days(namer: Namer, condition: &Expr) -> bool {
    let Some(calendar) = namer
        .query
        .date_column()
        .map(|own| namer.dataset.calendar(own))
    else {
        return false;
    };
    let is_day = |subject: &Expr| match subject {
        Expr::Column(column) => calendar.date == Some(*column),
        Expr::Unary(Unary::Cast(Type::Date), _) => {
            subject.columns().all(|column| calendar.has(column))
        }
        Expr::Unary(Unary::Truncate(unit), _) => {
            !Unit::is_within_day(*unit) && subject.columns().all(|column| calendar.has(column))
        }
        _ => false,
    };
    match (condition, condition.children()) {
        (Expr::And(all) | Expr::Or(all), _) => all.iter().all(|one| is_range_of_days(namer, one)),
        (Expr::Compare(..), [subject, Expr::Const(_)]) | (Expr::In(..), [subject]) => {
            let facts = Facts::new(condition.clone(), namer.dataset, namer.query.zone());
            is_day(subject) && facts.days(calendar) != Days::all()
        }
        _ => false,
    }
}

fn only(namer: Namer, condition: &Expr) -> String {
    match left_out(namer, condition) {
        Some(values) => namer.say("Leaves out {0}.", "{0}は除いています。", &[&values]),
        None => namer.say(
            "Only {0} where {1}.",
            "「{1}」に当てはまる{0}が対象です。",
            &[&namer.rows(), &namer.condition(condition)],
        ),
    }
}

/// The values of a closed list that a condition turns away.
fn left_out(namer: Namer, condition: &Expr) -> Option<String> {
    let choice =
        Choice::of(condition).filter(|choice| choice.is_negated && namer.is_closed(choice))?;
    Some(namer.language.all_of(&namer.values(&choice)))
}

fn of_step(namer: Namer, step: &Step, limit: Option<usize>) -> Vec<String> {
    let stage = &step.stage;
    let mut sentences = Vec::from_iter(step.filter.iter().map(|filter| only(namer, filter)));
    for output in stage
        .outputs
        .iter()
        .filter(|output| !namer.is_key(&output.expr))
    {
        if output.expr.size() > LONGEST_FORMULA {
            continue;
        }
        let name = namer.output(output);
        let formula = namer.value(&output.expr);
        if name != formula {
            sentences.push(namer.say("{0} is {1}.", "{0}は{1}です。", &[&name, &formula]));
        }
    }
    for slot in &stage.slots {
        let Slot::Aggregate(aggregate) = slot else {
            continue;
        };
        // The conditions that its name does not cover have been said with its formula.
        let (name, said) = namer.aggregate_and_conditions(aggregate);
        if name != namer.function(aggregate) || aggregate.function == Function::Sum {
            sentences.push(match aggregate.function {
                Function::Sum => namer.say(
                    "{0} adds up each {1}.",
                    "{0}は、{1}の総和です。",
                    &[&name, &namer.value(&aggregate.argument)],
                ),
                _ => namer.say(
                    "{0} is the {1}.",
                    "{0}は{1}です。",
                    &[&name, &namer.function(aggregate)],
                ),
            });
        }
        let conditions = aggregate.filter.iter().flat_map(Expr::conjuncts);
        for condition in conditions.filter(|condition| !said.contains(condition)) {
            sentences.push(match left_out(namer, condition) {
                Some(values) => namer.say(
                    "{0} leaves out {1}.",
                    "{0}は{1}を除いています。",
                    &[&name, &values],
                ),
                None => namer.say(
                    "{0} counts only where {1}.",
                    "{0}は「{1}」に当てはまるものだけを数えています。",
                    &[&name, &namer.condition(condition)],
                ),
            });
        }
    }
    if let Some(having) = &stage.having {
        sentences.push(namer.say(
            "Only where {0}.",
            "「{0}」に当てはまるものだけを残しています。",
            &[&namer.condition(having)],
        ));
    }
    if let Some(limit_by) = &stage.limit_by {
        let kinds = namer.language.all_of(&Vec::from_iter(
            limit_by.per.iter().map(|kind| namer.value(kind)),
        ));
        let by = stage
            .order
            .iter()
            .find(|key| !limit_by.per.contains(&key.expr));
        let first = by.map_or_else(
            || limit_by.rows.to_string(),
            |key| first_by(namer, limit_by.rows, key),
        );
        sentences.push(namer.say(
            "Only {0} for each {1} are kept.",
            "{1}ごとに、{0}に絞っています。",
            &[&first, &kinds],
        ));
    }
    sentences.extend(
        limit
            .zip(stage.order.first())
            .map(|(limit, key)| first_rows(namer, limit, key)),
    );
    sentences
}

fn first_rows(namer: Namer, count: usize, key: &SortKey) -> String {
    namer.say(
        "Only {0} are kept.",
        "{0}に絞っています。",
        &[&first_by(namer, count, key)],
    )
}

fn first_by(namer: Namer, count: usize, key: &SortKey) -> String {
    let sources = namer.sources(&key.expr);
    let is_of_time = !sources.is_empty()
        && sources
            .iter()
            .all(|column| namer.dataset.columns[*column].ty.has_day());
    let (english, japanese) = match (is_of_time, key.descending) {
        (true, true) => ("the latest {0} by {1}", "{1}の新しい順に{0}件"),
        (true, false) => ("the earliest {0} by {1}", "{1}の古い順に{0}件"),
        (false, true) => ("the top {0} by {1}", "{1}の上位{0}件"),
        (false, false) => ("the bottom {0} by {1}", "{1}の下位{0}件"),
    };
    namer.say(
        english,
        japanese,
        &[&count.to_string(), &namer.sorted_by(key)],
    )
}

impl Namer<'_> {
    /// A sort key goes by the name of its column, where it has one.
    fn sorted_by(self, key: &SortKey) -> String {
        let mut outputs = self.stage.iter().flat_map(|stage| &stage.outputs);
        let shown = outputs.find(|output| output.expr == key.expr);
        shown.map_or_else(|| self.value(&key.expr), |output| self.output(output))
    }
}

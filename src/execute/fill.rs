//! Whether a time bucket with no rows is a group. The call says so with `fill`, and is asked where that matters.

use indexmap::IndexSet;

use super::Finisher;
use super::absent::EmptyGroup;
use super::buckets::Buckets;
use super::lineage::Lineage;
use crate::expr::{Comparison, Expr, Function, Slot, Stage};
use crate::failure::Failure;
use crate::partial::{Groups, too_many_groups};
use crate::query::Step;
use crate::value::Value;

/// Whether every time bucket is among a step's groups now.
#[derive(PartialEq)]
pub enum Filled {
    Yes,
    No,
}

#[derive(PartialEq)]
enum Rule {
    /// Only groups that have rows, as in SQL.
    Plain,
    /// The same, but the call did not say so: each customer on each day would swamp a result.
    PlainBesideOpenKey,
    Fill,
    /// No figure depends on it, and a series reads better without holes.
    FillForShow,
    /// Some figure depends on it.
    Ask,
}

impl Finisher<'_> {
    pub(super) fn fill(
        &mut self,
        groups: &mut Groups,
        step: &Step,
        next: Option<&Step>,
        lineage: &Lineage,
        buckets: Option<&Buckets>,
    ) -> Result<Filled, Failure> {
        let Some(buckets) = buckets else {
            return no_buckets(step, lineage);
        };
        let is_bucket = |at: &usize| buckets.keys.iter().any(|key| key.at == *at);
        let keys: Vec<&Expr> = step.stage.keys().collect();
        let others: Vec<usize> = (0..keys.len()).filter(|at| !is_bucket(at)).collect();

        let rule = match step.fill {
            Some(true) => Rule::Fill,
            Some(false) => Rule::Plain,
            None if requires_a_row(&step.stage) => Rule::Plain,
            None if !others.iter().all(|at| lineage.is_closed(keys[*at])) => {
                Rule::PlainBesideOpenKey
            }
            None => self.rule_by_what_follows(&step.stage, next),
        };
        let all_buckets = match rule {
            Rule::Plain => return Ok(Filled::No),
            Rule::PlainBesideOpenKey => {
                self.remarks.note("A period in which a group has no rows is absent for it. fill: true would add it.");
                return Ok(Filled::No);
            }
            // A group that was dropped would come back as an empty one.
            _ if groups.passed_over().is_some() => return Err(too_many_groups()),
            Rule::FillForShow if !buckets.has_both_ends() => None,
            _ => buckets.list(groups, &self.workspace.stopwatch)?,
        };
        let Some(all_buckets) = all_buckets else {
            return self.cannot_list(&rule, buckets);
        };

        let before = groups.count();
        let mut key = vec![Value::Null; keys.len()];
        for kind in kinds(groups, &others) {
            for (at, value) in others.iter().zip(kind) {
                key[*at] = value;
            }
            for bucket in &all_buckets {
                for (bucket_key, value) in buckets.keys.iter().zip(bucket) {
                    key[bucket_key.at] = value.clone();
                }
                self.workspace.stopwatch.spend(key.len())?;
                groups.find_or_make(&key)?;
                if rule == Rule::Ask && groups.count() > before {
                    return Err(ask_for_fill(lineage));
                }
            }
        }
        self.remarks.filled += groups.count() - before;
        Ok(Filled::Yes)
    }

    fn rule_by_what_follows(&self, stage: &Stage, next: Option<&Step>) -> Rule {
        let has_windows = stage.windows().next().is_some();
        match &stage.having {
            _ if has_windows => Rule::Ask,
            // Both readings give the same groups, so there is nothing to ask.
            Some(having) if EmptyGroup::of(self, stage).meets(having) == Some(false) => Rule::Plain,
            None if next.is_none() => Rule::FillForShow,
            _ => Rule::Ask,
        }
    }

    fn cannot_list(&mut self, rule: &Rule, buckets: &Buckets) -> Result<Filled, Failure> {
        let limit = format!(
            "they are filled only within a range of {}, of up to ten years",
            buckets.date_name()
        );
        if *rule == Rule::FillForShow {
            self.remarks
                .note(format!("Periods without rows are absent: {limit}."));
            return Ok(Filled::No);
        }
        Err(Failure::Input(format!(
            "The figures depend on whether empty time buckets are groups, and {limit}. Give such a range, or fill: false."
        )))
    }
}

fn no_buckets(step: &Step, lineage: &Lineage) -> Result<Filled, Failure> {
    let dataset = lineage.query.dataset();
    let keys = step.stage.keys().filter_map(|key| lineage.of_fields(key));
    let uses_a_date = keys.into_iter().any(|key| {
        key.columns()
            .any(|column| dataset.columns[column].ty.has_day())
    });
    if step.fill == Some(true) && uses_a_date {
        return Err(Failure::Input(
            "fill needs a key that depends on one date alone, and is an hour or longer.".into(),
        ));
    }
    Ok(Filled::No)
}

fn ask_for_fill(lineage: &Lineage) -> Failure {
    let place = if lineage.is_of_rows() {
        "beside group_by"
    } else {
        "inside then, beside its group_by"
    };
    Failure::Input(format!(
        "Some time buckets have no rows, and the figures depend on whether those are groups. Say so {place}: fill: true counts each as a group \
         of no rows, as a daily average or a change on the period before needs; fill: false leaves them out, as SQL does."
    ))
}

/// Each combination of the keys at `others` that some group has. With no such keys there is one, even with no groups.
fn kinds(groups: &Groups, others: &[usize]) -> IndexSet<Vec<Value>> {
    if others.is_empty() {
        return IndexSet::from([Vec::new()]);
    }
    (0..groups.count())
        .map(|group| {
            others
                .iter()
                .map(|at| groups.key_of(group)[*at].clone())
                .collect()
        })
        .collect()
}

/// Whether `having` says `count(*) > 0`, however it is spelt.
fn requires_a_row(stage: &Stage) -> bool {
    stage.having.iter().flat_map(Expr::conjuncts).any(|condition| {
        let Expr::Compare(comparison, sides) = condition else { return false };
        let [Expr::Slot(slot), Expr::Const(bound)] = &**sides else { return false };
        let counts_rows = matches!(&stage.slots[*slot], Slot::Aggregate(aggregate)
            if aggregate.function == Function::Count && aggregate.filter.is_none() && matches!(aggregate.argument, Expr::Const(_)));
        let means_some = match comparison {
            Comparison::Gt | Comparison::Ne => *bound == Value::integer(0),
            Comparison::Ge => *bound == Value::integer(1),
            _ => false,
        };
        counts_rows && means_some
    })
}

//! The subqueries of a query, each as a query of its own under the same caller's view.

use std::sync::Arc;

use super::{Facts, Query, Shape, Step, days_condition};
use crate::catalog::{ColumnId, Dataset};
use crate::expr::{Answers, Expr, Form, Grouping, Output, Rows, Slot, Stage, Subquery};

pub struct InnerQuery<'a> {
    pub query: Query<'a>,
    /// The places in the outer query that it answers. There is at least one, and they all read the same.
    pub uses: Vec<Arc<Subquery>>,
}

impl InnerQuery<'_> {
    /// A table with a copy may have more groups than fit. So a subquery on one that is tied to the outer row waits for any
    /// `in` of the outer filter, whose answer may show which rows it needs.
    pub fn waits_for_keys(&self, outer: &Query) -> bool {
        let gives_keys = |condition: &Expr| matches!(condition, Expr::Subquery(other, _) if other.grouping.ties == 0 && other.grouping.form == Form::In(1));
        self.uses[0].grouping.ties > 0
            && outer.access().catalog.is_copied(self.query.dataset())
            && outer.filter.conjuncts().iter().any(gives_keys)
    }

    pub fn answer_with(&self, answers: Answers) {
        let answers = Arc::new(answers);
        self.uses
            .iter()
            .for_each(|subquery| subquery.answer_with(&answers));
    }
}

/// One for each different subquery in `outer`.
pub fn of<'a>(outer: &Query<'a>) -> Vec<InnerQuery<'a>> {
    let mut found: Vec<(Grouping, Vec<Arc<Subquery>>)> = Vec::new();
    let mut add = |subquery: &Arc<Subquery>, grouping: Grouping| match found
        .iter_mut()
        .find(|(known, _)| *known == grouping)
    {
        Some((_, uses)) => uses.push(subquery.clone()),
        None => found.push((grouping, vec![subquery.clone()])),
    };
    let of_rows = outer.row_expressions().into_iter().chain([&outer.filter]);
    for node in of_rows.flat_map(Expr::nodes) {
        if let Expr::Subquery(subquery, arguments) = node {
            add(subquery, narrowed(&subquery.grouping, arguments, outer));
        }
    }
    for node in outer.group_expressions().into_iter().flat_map(Expr::nodes) {
        if let Expr::Subquery(subquery, _) = node {
            add(subquery, subquery.grouping.clone());
        }
    }

    let access = outer.access();
    let inner_query = |(grouping, uses): (Grouping, _)| {
        let step = Step {
            filter: None,
            stage: grouping.stage,
            fill: Some(false),
            limit: usize::MAX,
        };
        let dataset = &access.catalog.datasets[grouping.dataset];
        InnerQuery {
            query: Query::new(
                access,
                dataset,
                None,
                grouping.filter,
                Shape::Groups(vec![step]),
            ),
            uses,
        }
    };
    found.into_iter().map(inner_query).collect()
}

/// Leaves out inner rows that no matching outer row is tied to, where the outer filter shows which those are. That
/// changes no figure, and lets one customer's orders be read by key.
fn narrowed(grouping: &Grouping, arguments: &[Expr], outer: &Query) -> Grouping {
    let mut narrowed = grouping.clone();
    let inner = &outer.access().catalog.datasets[grouping.dataset];
    let facts = outer.lenient_facts();
    let mut conditions = vec![grouping.filter.clone()];
    for (inner_side, outer_side) in grouping.stage.keys().zip(&arguments[..grouping.ties]) {
        let Some(column) = outer_side.as_column() else {
            continue;
        };
        conditions.extend(
            facts
                .named_values(column)
                .map(|values| inner_side.clone().among(values)),
        );
        if is_tie_to_parent(inner, inner_side, facts.dataset, column) {
            conditions.extend(parents_days(inner, &facts));
        }
    }
    if conditions.len() > 1 {
        narrowed.filter = Expr::all(conditions);
    }
    narrowed
}

fn is_tie_to_parent(
    lines: &Dataset,
    inner_side: &Expr,
    outer: &Dataset,
    outer_column: ColumnId,
) -> bool {
    let link = lines.parent_link.map(|link| &lines.links[link]);
    link.is_some_and(|link| {
        link.target == outer.id
            && inner_side.as_column() == Some(link.by)
            && outer.identity == Some(outer_column)
    })
}

/// The parent's bounds on its own date, as a condition on its lines.
fn parents_days(lines: &Dataset, parent_facts: &Facts) -> Option<Expr> {
    let own = parent_facts.dataset.date_field?;
    days_condition(
        lines,
        lines.parents_column(&parent_facts.dataset.columns[own].name)?,
        &parent_facts.days(parent_facts.dataset.calendar(own)),
    )
}

/// For lines that are items of their own: that their parent is there and, where `facts` bound its date, that it is among
/// the parents of those days. The second says nothing new, but gives the keys by which the lines can be read.
pub fn parent_conditions(facts: &Facts, parent: &Dataset) -> Vec<Expr> {
    let lines = facts.dataset;
    let (Some(link), Some(identity)) = (lines.parent_link, parent.identity) else {
        return Vec::new();
    };
    let parents_key = lines.parents_column(&parent.columns[identity].name);
    let mut conditions =
        Vec::from_iter(parents_key.map(|key| Expr::IsNull(Box::new(Expr::Column(key))).negated()));

    let by = lines.links[link].by;
    let of_those_days = parent
        .date_field
        .filter(|_| facts.named_values(by).is_none())
        .and_then(|own| {
            let days = facts.days(lines.calendar(lines.parents_column(&parent.columns[own].name)?));
            days_condition(parent, own, &days)
        });
    if let Some(filter) = of_those_days {
        let stage = Stage {
            slots: vec![Slot::Key(Expr::Column(identity))],
            outputs: vec![Output::unnamed(Expr::Slot(0), parent.columns[identity].ty)],
            ..Stage::default()
        };
        let grouping = Grouping {
            dataset: parent.id,
            filter,
            stage,
            ties: 0,
            form: Form::In(1),
            limit: None,
            rows: Rows::Groups,
            only_gives_keys: true,
        };
        conditions.push(Expr::Subquery(
            Arc::new(Subquery::new(grouping)),
            vec![Expr::Column(by)],
        ));
    }
    conditions
}

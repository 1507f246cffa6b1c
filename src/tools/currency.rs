//! Refuses to add or compare amounts of different currencies, in an aggregate, a window or a `then`.
//!
//! It follows each amount from the rows through every step. An amount is safe once one currency is picked or it is
//! converted, and until then only rows of the same currency may be taken together.

use crate::catalog::ColumnId;
use crate::expr::{Aggregate, Binary, Checked, Expr, Function, Slot, Stage, WindowFunction};
use crate::query::{Facts, Query, Shape};

/// What a column or a slot holds.
#[derive(Clone, Default)]
struct Content {
    /// The same value in the dataset's columns, unless it is a figure of several rows.
    of_fields: Option<Expr>,
    /// The amount that it comes from, if its currency can differ from row to row.
    amount: Option<ColumnId>,
}

/// The dataset's rows, or the groups of one step.
struct Rows<'a> {
    query: &'a Query<'a>,
    /// By column, or by slot.
    contents: Vec<Content>,
    /// What all of them meet, in the dataset's columns.
    conditions: Vec<Expr>,
}

pub fn check(query: &Query) -> Checked<()> {
    let Shape::Groups(steps) = &query.shape else {
        return Ok(());
    };
    let columns = &query.dataset().columns;
    if columns.iter().all(|column| column.currency.is_none()) {
        return Ok(());
    }
    let mut rows = Rows {
        query,
        contents: Vec::from_iter((0..columns.len()).map(|column| Content::of(query, column))),
        conditions: vec![query.facts().filter],
    };
    for step in steps {
        rows.keep_only(step.filter.as_ref());
        let mut groups = rows.grouped(&step.stage)?;
        let carried = step.stage.carried();
        groups.contents = Vec::from_iter(carried.iter().map(|output| groups.content(&output.expr)));
        rows = groups;
    }
    Ok(())
}

impl Content {
    fn of(query: &Query, column: ColumnId) -> Self {
        Self {
            of_fields: Some(Expr::Column(column)),
            amount: query.dataset().columns[column].currency.map(|_| column),
        }
    }
}

impl Rows<'_> {
    fn keep_only(&mut self, filter: Option<&Expr>) {
        self.conditions = self.conditions_with(filter);
    }

    fn conditions_with(&self, filter: Option<&Expr>) -> Vec<Expr> {
        let conjuncts = filter.into_iter().flat_map(Expr::conjuncts);
        let added = conjuncts.filter_map(|condition| self.of_fields(condition));
        self.conditions.iter().cloned().chain(added).collect()
    }

    fn grouped(&self, stage: &Stage) -> Checked<Self> {
        let keys = Vec::from_iter(stage.keys());
        let mut groups = Self {
            query: self.query,
            contents: Vec::new(),
            conditions: self.conditions.clone(),
        };
        for slot in &stage.slots {
            groups.contents.push(match slot {
                Slot::Key(key) => self.content(key),
                Slot::Lookup { column, .. } => Content::of(self.query, *column),
                Slot::Aggregate(aggregate) => self.aggregated(aggregate, &keys)?,
                Slot::Window(_) => Content::default(),
            });
        }
        // A window sees only the groups that `having` kept.
        groups.keep_only(stage.having.as_ref());
        for (at, slot) in stage.slots.iter().enumerate() {
            let Slot::Window(window) = slot else {
                continue;
            };
            let keys = Vec::from_iter(&window.partition);
            groups.contents[at] = match &window.function {
                WindowFunction::Aggregate(aggregate) => groups.aggregated(aggregate, &keys)?,
                WindowFunction::Shift { value, .. } | WindowFunction::End { value, .. } => {
                    groups.taken_together(value, None, &keys)?
                }
                _ => Content::default(),
            };
        }
        Ok(groups)
    }

    fn aggregated(&self, aggregate: &Aggregate, keys: &[&Expr]) -> Checked<Content> {
        match aggregate.function {
            Function::Count => Ok(Content::default()),
            _ => self.taken_together(&aggregate.argument, aggregate.filter.as_ref(), keys),
        }
    }

    /// A figure of `value`, over the rows that meet `filter` and have the same `keys`.
    fn taken_together(
        &self,
        value: &Expr,
        filter: Option<&Expr>,
        keys: &[&Expr],
    ) -> Checked<Content> {
        let dataset = self.query.dataset();
        let conditions = Expr::all(self.conditions_with(filter));
        let facts = Facts::new(conditions, dataset, self.query.zone());
        let mut kept_apart = None;
        for amount in self.amounts(value) {
            let Some(currency) = dataset.columns[amount].currency else {
                continue;
            };
            let picked = facts.named_values(currency);
            if picked.is_some_and(|values| values.len() <= 1) {
                continue;
            }
            if !keys.iter().any(|key| self.is_field(key, currency)) {
                let [amount, currency] = [amount, currency].map(|at| &dataset.columns[at].name);
                return Err(format!(
                    "{amount} is in each row's own {currency}, and currencies do not add up. Group by {currency}, in \
                     each then and each window's partition too, or pick one in where or in a filter."
                ));
            }
            kept_apart = Some(amount);
        }
        Ok(Content {
            of_fields: None,
            amount: kept_apart,
        })
    }

    fn content(&self, expr: &Expr) -> Content {
        Content {
            of_fields: self.of_fields(expr),
            amount: self.amounts(expr).pop(),
        }
    }

    /// The amounts whose currencies a value is in. One that reads the currency converts, as in
    /// `case currency when 'EUR' then total * 1.1 …`.
    fn amounts(&self, expr: &Expr) -> Vec<ColumnId> {
        let is_read = |currency| {
            let mut leaves = expr.nodes().filter(|node| node.children().is_empty());
            leaves.any(|leaf| self.is_field(leaf, currency))
        };
        let mut amounts = self.amounts_within(expr);
        amounts.retain(|amount| {
            !self.query.dataset().columns[*amount]
                .currency
                .is_some_and(is_read)
        });
        amounts
    }

    fn amounts_within(&self, expr: &Expr) -> Vec<ColumnId> {
        if let Expr::Column(at) | Expr::Slot(at) = expr {
            return Vec::from_iter(self.contents[*at].amount);
        }
        let of_children = Vec::from_iter(
            expr.children()
                .iter()
                .map(|child| self.amounts_within(child)),
        );
        let is_ratio = matches!(expr, Expr::Binary(Binary::Divide, _))
            && of_children.iter().all(|amounts| !amounts.is_empty());
        if is_ratio {
            Vec::new()
        } else {
            of_children.concat()
        }
    }

    fn is_field(&self, expr: &Expr, field: ColumnId) -> bool {
        self.of_fields(expr)
            .is_some_and(|expr| expr.as_field() == Some(field))
    }

    fn of_fields(&self, expr: &Expr) -> Option<Expr> {
        expr.with_leaves(&|leaf| match leaf {
            Expr::Column(at) | Expr::Slot(at) => self.contents[*at].of_fields.clone(),
            _ => None,
        })
    }
}

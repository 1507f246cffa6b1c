//! Guards against figures that repeats would make wrong. Two things may share a label, as customers share a name,
//! and many rows may share one value, as an order's lines share its total.

use super::Binder;
use crate::catalog::{ColumnId, Origin};
use crate::expr::{Aggregate, Binary, Checked, Expr, Form, Function, Grouping, Slot, Unary};
use crate::value::Type;

impl Binder<'_> {
    /// If `value` is a label, the column that identifies what it names.
    pub(super) fn key_of_label(&self, value: &Expr) -> Option<ColumnId> {
        let column = value.as_field()?;
        if let Some(inputs) = &self.inputs {
            let key = inputs[column].key.as_ref()?;
            return key.columns().next();
        }
        let column = &self.dataset.columns[column];
        match column.origin {
            Origin::Stored(_) => {
                let is_label = self.dataset.label.as_ref() == Some(&column.name);
                if is_label {
                    self.dataset.identity
                } else {
                    None
                }
            }
            Origin::Linked { link, .. } => {
                let link = &self.dataset.links[link];
                let label = self.catalog.datasets[link.target].label.as_ref()?;
                let is_label = column.name == format!("{}.{label}", link.name);
                is_label.then_some(link.by)
            }
            Origin::Key(_) => None,
        }
    }

    /// Replaces the slot of a linked label with the slot of its key.
    pub(super) fn use_key_for_label(&self, lifted: &mut Expr) {
        if let Expr::Slot(slot) = *lifted
            && let Slot::Lookup { key, column } = self.slots[slot]
            && self.key_of_label(&Expr::Column(column)).is_some()
        {
            *lifted = Expr::Slot(key);
        }
    }

    /// Makes `count(distinct label)` count keys. A row without the label is still left out.
    pub(super) fn count_namesakes_apart(&self, aggregate: &mut Aggregate) {
        if aggregate.function == Function::Count
            && aggregate.distinct
            && let Some(key) = self.key_of_label(&aggregate.argument)
        {
            let is_missing = Expr::IsNull(Box::new(aggregate.argument.clone()));
            aggregate.argument = Expr::Case(vec![is_missing, Expr::NULL, Expr::Column(key)]);
        }
    }

    /// Refuses to add up, once for each row, a value that many rows share.
    pub(super) fn refuse_shared_values(&self, name: &str, aggregate: &Aggregate) -> Checked<()> {
        if !aggregate.function.adds_up() || self.inputs.is_some() {
            return Ok(());
        }
        if self.has_shared_total(&aggregate.argument) {
            return Err(format!(
                "Many rows of {} share this subquery's total, so {name} would count it once for each. Ask the dataset \
                 that has one row for each such total, or group by what ties it and use the subquery beside the aggregates.",
                self.dataset.name
            ));
        }
        let Some(column) = self.shared_column(&aggregate.argument) else {
            return Ok(());
        };
        let column = &self.dataset.columns[column];
        let owner = match column.origin {
            Origin::Linked { link, .. } => {
                let target = self.dataset.links[link].target;
                &self.catalog.datasets[target].name
            }
            Origin::Stored(_) | Origin::Key(_) => {
                &self
                    .catalog
                    .parent(self.dataset)
                    .unwrap_or(self.dataset)
                    .name
            }
        };
        Err(format!(
            "{} belongs to {owner}, so {name} over {} would count it once for each row. Use aggregate_{owner} \
             (there, any_line(…) picks by line), or this dataset's own fields.",
            column.name, self.dataset.name
        ))
    }

    /// Refuses a metric that lines have from their parent, if taking each parent once for each line would change it.
    pub(super) fn refuse_repeats_of_parent(&self, name: &str, metric: &Expr) -> Checked<()> {
        let Some(parent) = self.catalog.parent(self.dataset) else {
            return Ok(());
        };
        let is_own = self
            .catalog
            .own_metrics(self.dataset)
            .any(|(own, _)| own == name);
        if is_own || !self.counts_repeats(metric) {
            return Ok(());
        }
        let (lines, parent) = (&self.dataset.name, &parent.name);
        Err(format!(
            "{name} is a metric of {parent}, and over {lines} it would count each once for each of its lines. Use \
             aggregate_{parent} (there, any_line(…) picks by line), or count(distinct …) here."
        ))
    }

    fn counts_repeats(&self, figure: &Expr) -> bool {
        figure.slots().any(|slot| match &self.slots[slot] {
            Slot::Aggregate(aggregate) => {
                !aggregate.distinct && !matches!(aggregate.function, Function::Extreme(_))
            }
            Slot::Window(window) => window
                .expressions()
                .into_iter()
                .any(|inner| self.counts_repeats(inner)),
            Slot::Key(_) | Slot::Lookup { .. } => false,
        })
    }

    /// A parent's or linked column that reaches the value without being a factor of one of the row's own. So
    /// `quantity * product.price` has none, and `quantity + product.price` has one.
    fn shared_column(&self, value: &Expr) -> Option<ColumnId> {
        if let Expr::Case(arms) = value {
            // Only the results are added up, so a condition may read anything.
            let mut results = arms.chunks(2).filter_map(<[Expr]>::last);
            return results.find_map(|result| self.shared_column(result));
        }
        if self.passes_terms_on(value) {
            return value
                .children()
                .iter()
                .find_map(|term| self.shared_column(term));
        }
        if value.reads_other_rows() || value.columns().any(|column| self.is_own_column(column)) {
            return None;
        }
        value.columns().next()
    }

    /// Whether each child reaches the value by itself, as the terms of a sum of numbers do.
    fn passes_terms_on(&self, value: &Expr) -> bool {
        let is_like_a_sum = matches!(
            value,
            Expr::Binary(Binary::Add | Binary::Subtract | Binary::Round(_), _)
                | Expr::Coalesce(_)
                | Expr::Unary(Unary::Abs, _)
        );
        is_like_a_sum && self.is_of_numbers(value)
    }

    /// A difference of two dates is a figure of its own, not a sum of them.
    fn is_of_numbers(&self, value: &Expr) -> bool {
        match value {
            Expr::Column(column) => self.dataset.columns[*column].ty == Type::Number,
            _ => {
                value.reads_other_rows()
                    || value
                        .children()
                        .iter()
                        .all(|child| self.is_of_numbers(child))
            }
        }
    }

    /// Whether a subquery's sum or count reaches the value as a term, and is the same for rows that it is tied to alike.
    fn has_shared_total(&self, value: &Expr) -> bool {
        let is_total =
            |aggregate: &Aggregate| matches!(aggregate.function, Function::Sum | Function::Count);
        match value {
            Expr::Subquery(subquery, arguments) => {
                let Grouping {
                    stage, ties, form, ..
                } = &subquery.grouping;
                let selected = stage
                    .outputs
                    .get(*ties)
                    .filter(|_| *form == Form::Value)
                    .map(|output| &output.expr);
                let is_a_total = matches!(selected, Some(Expr::Slot(slot)) if matches!(&stage.slots[*slot], Slot::Aggregate(aggregate) if is_total(aggregate)));
                is_a_total && *ties > 0 && !self.tell_rows_apart(arguments)
            }
            Expr::OverLines(figure) => {
                self.dataset.is_lines()
                    && is_total(&figure.aggregate)
                    && !figure.inputs.iter().any(Expr::looks_outward)
            }
            Expr::Case(arms) => arms
                .chunks(2)
                .filter_map(<[Expr]>::last)
                .any(|result| self.has_shared_total(result)),
            _ => {
                self.passes_terms_on(value)
                    && value
                        .children()
                        .iter()
                        .any(|term| self.has_shared_total(term))
            }
        }
    }

    /// Whether no two rows have the same values for these, as far as the config says.
    fn tell_rows_apart(&self, values: &[Expr]) -> bool {
        let columns: Vec<ColumnId> = values.iter().filter_map(Expr::as_field).collect();
        let has_key = self
            .dataset
            .key_fields
            .iter()
            .all(|column| columns.contains(column));
        has_key
            && (!self.dataset.is_lines()
                || columns
                    .iter()
                    .any(|column| self.dataset.columns[*column].per_line))
    }

    /// Whether each row has its own value of a column, which is neither its parent's nor linked.
    fn is_own_column(&self, column: ColumnId) -> bool {
        let column = &self.dataset.columns[column];
        column.stored().is_some() && (column.per_line || !self.dataset.is_lines())
    }
}

//! Checks the slots of a call together: the columns of a list, or one stage of grouping.

use sqlparser::ast;

use super::bind::{Level, dotted};
use super::*;
use crate::catalog::Source;
use crate::hint;

const MAX_ITEMS: usize = 40;

/// One stage of an aggregate call, as Claude wrote it.
#[derive(Clone, Debug, Default)]
pub struct StageText {
    pub group_by: Vec<String>,
    pub metrics: Vec<String>,
    pub having: Option<String>,
    pub order_by: Vec<String>,
    pub limit_by: Option<(usize, Vec<String>)>,
}

#[derive(Clone, Debug)]
pub struct Stage {
    /// The values of a group's row, keys first. Each depends only on those before it.
    pub slots: Vec<Slot>,
    pub outputs: Vec<Output>,
    pub having: Option<Expr>,
    pub order: Vec<SortKey>,
    pub limit_by: Option<LimitBy>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Slot {
    Key(Expr),
    Aggregate(Aggregate),
    Window(Window),
    /// A linked column, found through the key in another slot.
    Lookup {
        key: usize,
        column: ColumnId,
    },
}

#[derive(Clone, Debug)]
pub struct LimitBy {
    pub rows: usize,
    pub per: Vec<Expr>,
}

#[derive(Clone, Debug)]
pub struct Output {
    pub name: String,
    pub expr: Expr,
    pub ty: Type,
    pub is_count: bool,
    /// The closed list of its values, if it has one.
    pub values: Vec<Value>,
    /// For a label, what tells its namesakes apart.
    key: Option<Expr>,
}

impl Stage {
    pub fn keys(&self) -> impl Iterator<Item = &Expr> {
        self.slots.iter().filter_map(|slot| {
            if let Slot::Key(key) = slot {
                Some(key)
            } else {
                None
            }
        })
    }

    pub fn aggregates(&self) -> impl Iterator<Item = &Aggregate> {
        self.slots.iter().filter_map(|slot| {
            if let Slot::Aggregate(aggregate) = slot {
                Some(aggregate)
            } else {
                None
            }
        })
    }

    pub fn windows(&self) -> impl Iterator<Item = &Window> {
        self.slots.iter().filter_map(|slot| {
            if let Slot::Window(window) = slot {
                Some(window)
            } else {
                None
            }
        })
    }

    /// The columns that `then` gets: the outputs, and after them, with no name, the key of each label.
    pub fn carried(&self) -> Vec<Output> {
        let mut columns = self.outputs.clone();
        for at in 0..columns.len() {
            if let Some(key) = columns[at].key.take() {
                columns.push(Output {
                    name: String::new(),
                    expr: key,
                    values: Vec::new(),
                    ..columns[at].clone()
                });
                columns[at].key = Some(Expr::Column(columns.len() - 1));
            }
        }
        columns
    }

    /// Whether a row's figure depends on its neighbour being there.
    pub fn has_shift(&self) -> bool {
        self.windows().any(|window| {
            window.preceding.is_some() || matches!(window.function, WindowFunction::Shift { .. })
        })
    }

    /// All that is evaluated for each incoming row.
    pub fn row_expressions(&self) -> impl Iterator<Item = &Expr> {
        self.keys()
            .chain(self.aggregates().flat_map(Aggregate::expressions))
    }
}

/// Runs `check` on each text of a parameter, and names the one that fails.
fn each<T>(
    parameter: &str,
    texts: &[String],
    mut check: impl FnMut(&str) -> Checked<T>,
) -> Checked<Vec<T>> {
    if texts.len() > MAX_ITEMS {
        return Err(format!(
            "{parameter} has {} items, and {MAX_ITEMS} is the limit.",
            texts.len()
        ));
    }
    let located = |text: &String| {
        check(text).map_err(|problem| format!("{parameter} `{}`: {problem}", hint::excerpt(text)))
    };
    texts.iter().map(located).collect()
}

pub(super) fn sort_key(expr: Expr, tree: &ast::OrderByExpr) -> Checked<SortKey> {
    if matches!(tree.options.sort, Some(ast::OrderBySort::Using(_))) {
        return Err("Sort with asc or desc.".into());
    }
    let descending = tree.options.sort == Some(ast::OrderBySort::Desc);
    Ok(SortKey {
        expr,
        descending,
        nulls_first: tree.options.nulls_first == Some(true),
    })
}

impl Binder<'_> {
    /// The columns and order of a list.
    pub fn list(
        mut self,
        fields: &[String],
        order_by: &[String],
    ) -> Checked<(Vec<Output>, Vec<SortKey>)> {
        let mut outputs = Vec::new();
        if fields.is_empty() || fields == ["*"] {
            // Linked fields cost reads of their own, so they come only when named.
            for (name, _) in self.dataset.linkable_fields() {
                let field = self.field(name)?;
                outputs.push(self.output(name.clone(), field));
            }
        } else {
            outputs = each("fields", fields, |text| {
                self.named(text)
                    .map(|(name, value)| self.output(name, value))
            })?;
        }
        let order = each("order_by", order_by, |text| self.order(text, &outputs))?;
        Ok((outputs, order))
    }

    /// Sets the date that a bare `day` or `month` buckets, where the call names one.
    pub fn dated_by(mut self, column: Option<ColumnId>) -> Self {
        self.date_field = column.or(self.date_field);
        self
    }

    /// Turns to the groups that `before` gives, as `then` does.
    pub fn over(mut self, before: &Stage) -> Self {
        self.inputs = Some(before.carried());
        self
    }

    pub fn stage(mut self, text: &StageText) -> Checked<Stage> {
        let keys = each("group_by", &text.group_by, |text| self.group_key(text))?;
        for (_, key) in &keys {
            self.add_key(&key.expr);
        }
        let mut outputs = Vec::new();
        for (name, key) in keys {
            let mut output = self.output(name, key);
            output.key = self
                .key_of_label(&output.expr)
                .map(|column| self.lifted(Expr::Column(column)))
                .transpose()?;
            self.lift(&mut output.expr)?;
            outputs.push(output);
        }
        self.level = Level::Group;
        let count = ["count(*) as count".to_string()];
        let metrics = if text.metrics.is_empty() && outputs.is_empty() {
            &count
        } else {
            &text.metrics[..]
        };
        outputs.extend(each("metrics", metrics, |text| {
            let (name, mut value) = self.named(text)?;
            self.lift(&mut value.expr)?;
            Ok(self.output(name, value))
        })?);
        // A key that is repeated among the metrics, as in a select list, is shown once.
        let mut seen = Vec::new();
        outputs.retain(|output| {
            let column = (output.name.clone(), output.expr.clone());
            let is_new = !seen.contains(&column);
            seen.push(column);
            is_new
        });
        if let Some((_, twice)) = outputs
            .iter()
            .enumerate()
            .find(|(at, a)| outputs[..*at].iter().any(|b| a.name == b.name))
        {
            return Err(format!(
                "Two columns are named {}. Rename one with `as`.",
                twice.name
            ));
        }
        let having = each("having", text.having.as_slice(), |text| {
            self.condition(text).and_then(|expr| self.lifted(expr))
        })?
        .pop();
        let order = each("order_by", &text.order_by, |text| {
            let key = self.order(text, &outputs)?;
            Ok(SortKey {
                expr: self.lifted(key.expr)?,
                ..key
            })
        })?;
        let limit_by = text
            .limit_by
            .as_ref()
            .map(|(rows, per)| self.limit_by(*rows, per, &outputs))
            .transpose()?;
        Ok(Stage {
            slots: self.slots,
            outputs,
            having,
            order,
            limit_by,
        })
    }

    /// Checks that a named metric stands alone.
    pub(super) fn metric_alone(&mut self, name: &str) -> Checked<()> {
        self.level = Level::Group;
        self.named_metric(name)?
            .map_or(Ok(()), |mut metric| self.lift(&mut metric.expr))
    }

    fn limit_by(&mut self, rows: usize, per: &[String], outputs: &[Output]) -> Checked<LimitBy> {
        let per = each("limit_by.per", per, |text| {
            // `category` is the natural way to name a column `product.category`.
            let column = outputs
                .iter()
                .find(|output| output.name.rsplit('.').next() == Some(text));
            let key = column.map_or_else(
                || self.order(text, outputs).map(|key| key.expr),
                |column| Ok(column.expr.clone()),
            )?;
            let mut key = self.lifted(key)?;
            self.use_key_for_label(&mut key);
            Ok(key)
        })?;
        Ok(LimitBy { rows, per })
    }

    /// `expr as name`, whose name later expressions may use.
    fn named(&mut self, text: &str) -> Checked<(String, Typed)> {
        let (tree, alias) = parse::named(text)?;
        let value = self.bind(&tree)?;
        let name = alias.clone().unwrap_or_else(|| match &tree {
            ast::Expr::Identifier(name) => name.value.clone(),
            ast::Expr::CompoundIdentifier(names) => dotted(names),
            _ => text.trim().into(),
        });
        // PostgreSQL names an unnamed call after its function, as in `order by count`.
        let implied = if let ast::Expr::Function(call) = &tree {
            Some(call.name.to_string())
        } else {
            None
        };
        if let Some(alias) =
            alias.or(implied.filter(|name| !self.dataset.fields.contains_key(name)))
        {
            self.aliases.push((alias, value.clone()));
        }
        Ok((name, value))
    }

    /// Besides an expression, a bare `month` or `weekday` buckets the call's date.
    fn group_key(&mut self, text: &str) -> Checked<(String, Typed)> {
        let (named, word) = (self.named(text), text.trim().to_lowercase());
        let calendar = self
            .date_field
            .filter(|_| named.is_err() && self.inputs.is_none());
        let Some(calendar) = calendar.map(|column| self.dataset.calendar(column)) else {
            return named.and_then(|(name, key)| match key.expr {
                Expr::Const(_) => Err(
                    "A constant makes one group. Write the expression itself, not its position."
                        .into(),
                ),
                _ => Ok((name, key)),
            });
        };
        let moment = |column: ColumnId| Expr::Column(column).typed(self.dataset.columns[column].ty);
        let key = match word.as_str() {
            "day" | "week" | "month" | "quarter" | "year" => {
                self.truncate(&word, moment(calendar.column()))?
            }
            "weekday" => self.extract("isodow", moment(calendar.column()))?,
            "hour" => self.extract(&word, moment(calendar.time.unwrap_or(calendar.column())))?,
            _ => return named,
        };
        let name = if word == "weekday" {
            "isodow".into()
        } else {
            word.clone()
        };
        self.aliases
            .extend([(word, key.clone()), (name.clone(), key.clone())]);
        Ok((name, key))
    }

    /// A label groups by its key, so that namesakes stay apart.
    fn add_key(&mut self, key: &Expr) {
        let identity = self.key_of_label(key);
        if identity.is_none() || self.link_key(key).is_none() {
            self.slot(Slot::Key(key.clone()));
        }
        if let Some(column) = identity {
            self.slot(Slot::Key(Expr::Column(column)));
        }
    }

    /// The column that identifies what a label names.
    pub(super) fn key_of_label(&self, value: &Expr) -> Option<ColumnId> {
        let ((Expr::Column(column), _)
        | (Expr::Coalesce(_), [Expr::Column(column), Expr::Const(_)])) = (value, value.children())
        else {
            return None;
        };
        if let Some(inputs) = &self.inputs {
            return inputs[*column].key.as_ref()?.columns().next();
        }
        let column = &self.dataset.columns[*column];
        match column.source {
            Source::Stored(_) => self
                .dataset
                .identity()
                .filter(|_| self.dataset.label.as_ref() == Some(&column.name)),
            Source::Linked { link, .. } => {
                let link = &self.dataset.links[link];
                let label = self.catalog.datasets[link.target].label.as_ref()?;
                (column.name == format!("{}.{label}", link.name)).then_some(link.by)
            }
        }
    }

    pub(super) fn use_key_for_label(&self, lifted: &mut Expr) {
        if let Expr::Slot(slot) = *lifted
            && let Slot::Lookup { key, column } = self.slots[slot]
            && self.key_of_label(&Expr::Column(column)).is_some()
        {
            *lifted = Expr::Slot(key);
        }
    }

    /// The column by which a linked column is found.
    fn link_key(&self, value: &Expr) -> Option<ColumnId> {
        let (Expr::Column(column), None) = (value, &self.inputs) else {
            return None;
        };
        let Source::Linked { link, .. } = self.dataset.columns[*column].source else {
            return None;
        };
        Some(self.dataset.links[link].by)
    }

    fn order(&mut self, text: &str, outputs: &[Output]) -> Checked<SortKey> {
        let tree = parse::sort_key(text)?;
        let column = match &tree.expr {
            ast::Expr::Identifier(name) => outputs.iter().find(|output| output.name == name.value),
            ast::Expr::Value(ast::ValueWithSpan {
                value: ast::Value::Number(position, _),
                ..
            }) => {
                let column = position
                    .parse::<usize>()
                    .ok()
                    .and_then(|position| outputs.get(position.checked_sub(1)?));
                Some(column.ok_or_else(|| format!("Positions run from 1 to {}.", outputs.len()))?)
            }
            _ => None,
        };
        match column.map_or_else(
            || self.bind(&tree.expr).map(|value| value.expr),
            |column| Ok(column.expr.clone()),
        )? {
            Expr::Const(_) if column.is_none() => {
                Err("A constant gives no order. Leave the quotes off a name.".into())
            }
            expr => sort_key(expr, &tree),
        }
    }

    fn output(&self, name: String, Typed { expr, ty, .. }: Typed) -> Output {
        let input = |column: ColumnId| self.inputs.as_ref().map(|inputs| &inputs[column]);
        let (is_count, values) = match expr {
            Expr::Slot(slot) => (
                matches!(&self.slots[slot], Slot::Aggregate(a) if a.function == Function::Count),
                &[][..],
            ),
            Expr::Column(column) => match input(column) {
                Some(input) => (input.is_count, &input.values[..]),
                None => (false, self.dataset.public_values(column)),
            },
            _ => (false, &[][..]),
        };
        Output {
            name,
            expr,
            ty,
            is_count,
            values: values.to_vec(),
            key: None,
        }
    }

    pub(super) fn slot(&mut self, slot: Slot) -> Expr {
        Expr::Slot(
            self.slots
                .iter()
                .position(|known| *known == slot)
                .unwrap_or_else(|| {
                    self.slots.push(slot);
                    self.slots.len() - 1
                }),
        )
    }

    fn lifted(&mut self, mut expr: Expr) -> Checked<Expr> {
        self.lift(&mut expr).map(|()| expr)
    }

    /// Rewrites an expression over rows as one over groups: what is left of the rows must be a key.
    pub(super) fn lift(&mut self, expr: &mut Expr) -> Checked<()> {
        let key_slot = |expr: &Expr| {
            self.slots
                .iter()
                .position(|slot| matches!(slot, Slot::Key(key) if key == expr))
        };
        if let Some(slot) = key_slot(expr) {
            *expr = Expr::Slot(slot);
        } else if let Expr::Column(column) = *expr {
            let Some(key) = self
                .link_key(expr)
                .and_then(|by| key_slot(&Expr::Column(by)))
            else {
                let name = self.inputs.as_ref().map_or_else(
                    || &self.dataset.columns[column].name,
                    |inputs| &inputs[column].name,
                );
                return Err(format!(
                    "{name} must be in group_by, or inside an aggregate such as sum({name}). A share of the whole is \
                     sum(x) / sum(sum(x)) over ()."
                ));
            };
            *expr = self.slot(Slot::Lookup { key, column });
        } else if matches!(expr, Expr::AnyLine(_)) {
            return Err("any_line looks at rows. Put it in where, or in filter (where …).".into());
        }
        expr.children_mut()
            .iter_mut()
            .try_for_each(|child| self.lift(child))
    }
}

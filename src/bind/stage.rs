//! Checks one stage of an aggregate call: its `group_by`, `metrics`, `having`, `order_by` and `limit_by` together.

use super::outputs::check_items;
use super::{Binder, Level, Named, Typed};
use crate::catalog::ColumnId;
use crate::expr::{Checked, Expr, LimitBy, Output, SortKey, Stage};

/// One stage of an aggregate call, as Claude wrote it.
#[derive(Clone, Debug, Default)]
pub struct StageText {
    pub group_by: Vec<String>,
    pub metrics: Vec<String>,
    pub having: Option<String>,
    pub order_by: Vec<String>,
    pub limit_by: Option<LimitByText>,
}

/// Keeps the first `rows` groups for each value of `per`.
#[derive(Clone, Debug)]
pub struct LimitByText {
    pub rows: usize,
    pub per: Vec<String>,
}

impl Binder<'_> {
    pub fn stage(mut self, text: &StageText) -> Checked<Stage> {
        // The keys come first: they take the first slots, and all the rest is lifted onto them.
        let mut outputs = self.key_outputs(&text.group_by)?;

        self.level = Level::Group;
        let metrics = if text.metrics.is_empty() && outputs.is_empty() {
            self.metric_outputs(&["count(*) as count".to_string()])?
        } else {
            self.metric_outputs(&text.metrics)?
        };
        outputs.extend(metrics);
        let outputs = with_unique_names(outputs)?;

        let having = self.having(text)?;
        let order = self.group_order(&text.order_by, &outputs)?;
        let limit_by = match &text.limit_by {
            Some(limit_by) => Some(self.limit_by(limit_by, &outputs)?),
            None => None,
        };
        Ok(Stage {
            slots: self.slots,
            outputs,
            having,
            order,
            limit_by,
        })
    }

    fn key_outputs(&mut self, group_by: &[String]) -> Checked<Vec<Output>> {
        self.may_unnest = true;
        let keys = check_items("group_by", group_by, |text| self.group_key(text))?;
        self.may_unnest = false;
        // Lifting may add slots, so every key gets its own before any is lifted.
        for key in &keys {
            self.add_key(&key.value.expr);
        }
        let mut outputs = Vec::new();
        for key in keys {
            let mut output = self.output(key);
            if let Some(identity) = self.key_of_label(&output.expr) {
                output.key = Some(self.lifted(Expr::Column(identity))?);
            }
            self.lift(&mut output.expr)?;
            outputs.push(output);
        }
        Ok(outputs)
    }

    /// An expression or, failing that, a word such as `month`.
    fn group_key(&mut self, text: &str) -> Checked<Named> {
        match self.select_item(text) {
            Ok(key) if matches!(key.value.expr, Expr::Const(_)) => Err(
                "A constant makes one group. Write the expression itself, not its position.".into(),
            ),
            Ok(key) => Ok(key),
            Err(problem) => self.date_bucket(text)?.ok_or(problem),
        }
    }

    /// A bare `month`, `weekday` or the like buckets the call's date. `None` for any other text, or with no date.
    fn date_bucket(&mut self, text: &str) -> Checked<Option<Named>> {
        let Some(date_field) = self.date_field else {
            return Ok(None);
        };
        if self.inputs.is_some() {
            return Ok(None);
        }
        let calendar = self.dataset.calendar(date_field);
        let day = self.dataset_column(calendar.column());
        let word = text.trim().to_lowercase();
        let value = match word.as_str() {
            "day" | "week" | "month" | "quarter" | "year" => self.truncate(&word, day)?,
            "weekday" => self.extract("isodow", day)?,
            "hour" => match calendar.time {
                Some(time) => self.extract("hour", self.dataset_column(time))?,
                // This fails, with the message that a date has no time of day.
                None => self.extract("hour", day)?,
            },
            _ => return Ok(None),
        };

        // A column named `isodow` says how its days are numbered. Later expressions may use either name.
        let name = if word == "weekday" {
            "isodow".to_string()
        } else {
            word.clone()
        };
        for alias in [word, name.clone()] {
            self.aliases.push(Named {
                name: alias,
                value: value.clone(),
            });
        }
        Ok(Some(Named { name, value }))
    }

    fn dataset_column(&self, column: ColumnId) -> Typed {
        Typed::new(Expr::Column(column), self.dataset.columns[column].ty)
    }

    fn metric_outputs(&mut self, metrics: &[String]) -> Checked<Vec<Output>> {
        check_items("metrics", metrics, |text| {
            let mut metric = self.select_item(text)?;
            self.lift(&mut metric.value.expr)?;
            Ok(self.output(metric))
        })
    }

    fn having(&mut self, stage: &StageText) -> Checked<Option<Expr>> {
        let mut at_most_one = check_items("having", stage.having.as_slice(), |text| {
            let condition = self.condition(text)?;
            self.lifted(condition)
        })?;
        Ok(at_most_one.pop())
    }

    fn group_order(&mut self, order_by: &[String], outputs: &[Output]) -> Checked<Vec<SortKey>> {
        check_items("order_by", order_by, |text| {
            let mut key = self.order_item(text, outputs)?;
            self.lift(&mut key.expr)?;
            Ok(key)
        })
    }

    fn limit_by(&mut self, limit_by: &LimitByText, outputs: &[Output]) -> Checked<LimitBy> {
        let per = check_items("limit_by.per", &limit_by.per, |text| {
            self.limit_by_key(text, outputs)
        })?;
        Ok(LimitBy {
            rows: limit_by.rows,
            per,
        })
    }

    fn limit_by_key(&mut self, text: &str, outputs: &[Output]) -> Checked<Expr> {
        // `category` is the natural way to name a column `product.category`.
        let by_last_part = outputs
            .iter()
            .find(|output| output.name.rsplit('.').next() == Some(text));
        let mut key = match by_last_part {
            Some(output) => output.expr.clone(),
            None => self.order_item(text, outputs)?.expr,
        };
        self.lift(&mut key)?;
        self.use_key_for_label(&mut key);
        Ok(key)
    }
}

/// A key that is repeated among the metrics, as in a select list, is shown once. Different columns may not share a name.
fn with_unique_names(outputs: Vec<Output>) -> Checked<Vec<Output>> {
    let mut unique: Vec<Output> = Vec::new();
    for output in outputs {
        match unique.iter().find(|earlier| earlier.name == output.name) {
            None => unique.push(output),
            Some(earlier) if earlier.expr == output.expr => {}
            Some(_) => {
                return Err(format!(
                    "Two columns are named {}. Rename one with `as`.",
                    output.name
                ));
            }
        }
    }
    Ok(unique)
}

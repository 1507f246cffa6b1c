//! What staff call a field, a value, a figure or any other expression. Each name is as it stands inside a sentence.

use super::language::in_sentence;
use super::namer::Namer;
use crate::bind::Binder;
use crate::catalog::{ColumnId, Dataset, Origin};
use crate::expr::{
    Aggregate, Binary, Expr, Function, Output, Part, Slot, Stage, Subquery, Unary, Unit, Window,
    WindowFunction,
};
use crate::hint;
use crate::value::{Measure, Number, Type, Value};

const LONGEST_TEXT: usize = 60;
/// In nodes. A longer one is spelt out with what was counted.
const LONGEST_FORMULA_AS_NAME: usize = 5;

impl<'a> Namer<'a> {
    /// The label that the config gives a name, if it gives one in this language.
    pub fn own_label(self, name: &str) -> Option<String> {
        self.query
            .access()
            .catalog
            .label(self.language.code(), name)
            .map(String::from)
    }

    /// A dataset's, a link's, a field's or a metric's name, as a heading.
    pub fn label(self, name: &str) -> String {
        self.own_label(name).unwrap_or_else(|| {
            let words = name
                .split('_')
                .map(|word| if word == "id" { "ID" } else { word });
            super::language::capitalised(&Vec::from_iter(words).join(" "))
        })
    }

    /// What the rows that come into the step are.
    pub fn rows(self) -> String {
        match self.before() {
            None => in_sentence(&self.label(&self.dataset.name)),
            Some(before) => self.say(
                "{0} groups",
                "{0}",
                &[&self.language.all_of(&before.keys())],
            ),
        }
    }

    pub fn keys(self) -> Vec<String> {
        let outputs = self.stage.iter().flat_map(|stage| &stage.outputs);
        let mut keys = Vec::from_iter(
            outputs
                .filter(|output| self.is_key(&output.expr))
                .map(|output| self.output(output)),
        );
        keys.dedup();
        keys
    }

    pub fn say(self, english: &str, japanese: &str, parts: &[&str]) -> String {
        self.language.say(english, japanese, parts)
    }

    /// A field, a metric or a plain aggregate goes by what it is. A formula goes by its alias, if staff can read that.
    pub fn output(self, output: &Output) -> String {
        let name = &output.name;
        let is_configured =
            self.earlier.is_empty() && self.is_what_config_calls(name, &output.expr);
        if is_configured || (!self.is_plain(&output.expr) && self.is_readable(name)) {
            return in_sentence(&self.label(name));
        }
        if let Some(name) = self.well_known_formula(&output.expr) {
            return name;
        }
        match output.measure {
            Some(Measure::Ratio | Measure::Percent) if !self.is_plain(&output.expr) => {
                self.say("share", "割合", &[])
            }
            _ if output.expr.size() > LONGEST_FORMULA_AS_NAME => {
                self.say("calculated value", "計算値", &[])
            }
            _ => self.value(&output.expr),
        }
    }

    /// Whether `expr` is the metric or the computed field of that name.
    fn is_what_config_calls(self, name: &str, expr: &Expr) -> bool {
        if let Some((_, metric)) = self.metrics().find(|(own, _)| *own == name) {
            let aggregates = |stage: &'_ Stage, expr: &Expr| {
                Vec::from_iter(expr.slots().map(|slot| stage.slots[slot].clone()))
            };
            return self.stage.is_some_and(|stage| {
                aggregates(stage, expr) == aggregates(metric, &metric.outputs[0].expr)
            });
        }
        let access = self.query.access();
        let field = Binder::new(access.catalog, self.dataset, access.now)
            .field(name)
            .ok()
            .filter(|_| !name.contains('.'));
        let is_key_or_field = self.stage.is_none() || self.is_key(expr);
        is_key_or_field && field.is_some_and(|field| Some(field.expr) == self.of_fields(expr))
    }

    fn is_plain(self, expr: &Expr) -> bool {
        match (expr, self.stage) {
            (Expr::Slot(slot), Some(stage)) => match &stage.slots[*slot] {
                Slot::Key(key) => self.is_plain(key),
                Slot::Lookup { .. } => true,
                Slot::Aggregate(aggregate) => {
                    let (_, conditions) = self.aggregate_and_conditions(aggregate);
                    conditions.is_empty()
                        && self.earlier.is_empty()
                        && aggregate.argument.children().is_empty()
                }
                Slot::Window(_) => false,
            },
            (Expr::Unary(Unary::Truncate(_) | Unary::Extract(_) | Unary::Cast(_), inner), _) => {
                self.is_plain(inner)
            }
            _ => expr.as_field().is_some(),
        }
    }

    /// An alias is of no use to staff if it is a letter or two, the expression itself, or in another script.
    fn is_readable(self, alias: &str) -> bool {
        let is_words = alias
            .chars()
            .all(|character| character.is_alphanumeric() || "_ ".contains(character));
        let is_in_script = self.language.pick(alias.len() > 2, !alias.is_ascii());
        is_words && is_in_script
    }

    pub fn value(self, expr: &Expr) -> String {
        match (expr, expr.children()) {
            (Expr::Const(value), _) => self.constant(value),
            (Expr::Column(column), _) => self.column(*column),
            (Expr::Slot(slot), _) if let Some(stage) = self.stage => self.slot(&stage.slots[*slot]),
            (Expr::Unary(Unary::Truncate(unit), _), [moment]) => {
                self.part_of_time(unit_words(*unit), moment)
            }
            // The binder works out a mean of intervals through their seconds.
            (Expr::Unary(Unary::Extract(Part::Epoch), _), [elapsed]) => self.value(elapsed),
            (
                Expr::Binary(Binary::Multiply, _),
                [
                    Expr::Const(Value::Interval(_)),
                    Expr::Binary(Binary::Divide, days),
                ],
            ) => self.value(&days[0]),
            (Expr::Unary(Unary::Extract(part), _), [moment]) => {
                self.part_of_time(part_words(*part), moment)
            }
            (Expr::Unary(Unary::Cast(Type::Clock), _), [moment]) => {
                self.part_of_time(("time of day", "時刻"), moment)
            }
            (Expr::Unary(Unary::Length, _), [one]) => {
                self.say("the length of {0}", "{0}の長さ", &[&self.value(one)])
            }
            (Expr::Unary(function, _), [one]) if keeps_meaning(function) => self.value(one),
            (Expr::Binary(Binary::Round(_), _), [one, _])
            | (Expr::Coalesce(_), [one, Expr::Const(_)])
            | (Expr::Outer(_), [one]) => self.value(one),
            (Expr::Binary(operator, _), [a, b]) if let Some(sign) = sign_of(*operator) => {
                format!("{} {sign} {}", self.operand(a), self.operand(b))
            }
            (Expr::OverLines(figure), [_, argument]) => {
                let aggregate = Aggregate {
                    argument: argument.clone(),
                    ..figure.aggregate.clone()
                };
                self.say(
                    "{0} among its lines",
                    "明細の{0}",
                    &[&self.function(&aggregate)],
                )
            }
            (Expr::Subquery(subquery, _), _) if !is_condition(expr) => {
                self.subquery_value(subquery)
            }
            _ if is_condition(expr) => {
                self.say("whether {0}", "「{0}」かどうか", &[&self.condition(expr)])
            }
            _ => {
                let leaves = expr
                    .nodes()
                    .filter(|node| matches!(node, Expr::Column(_) | Expr::Slot(_)));
                let mut names = Vec::from_iter(leaves.map(|leaf| self.value(leaf)));
                names.sort();
                names.dedup();
                self.say(
                    "a value from {0}",
                    "{0}から求めた値",
                    &[&self.language.all_of(&names)],
                )
            }
        }
    }

    fn operand(self, expr: &Expr) -> String {
        match expr {
            Expr::Binary(operator, _) if sign_of(*operator).is_some() => {
                format!("({})", self.value(expr))
            }
            _ => self.value(expr),
        }
    }

    pub fn constant(self, value: &Value) -> String {
        let zone = self.query.zone();
        match value {
            Value::Date(date) => self.language.date(*date),
            Value::Time(_) | Value::Wall(_) => value
                .wall(zone)
                .map(|wall| self.language.moment(wall))
                .unwrap_or_default(),
            Value::Clock(clock) => clock.strftime("%H:%M").to_string(),
            Value::Bool(true) => self.say("yes", "はい", &[]),
            Value::Bool(false) => self.say("no", "いいえ", &[]),
            Value::Null => self.say("nothing", "なし", &[]),
            _ => hint::shorten(&value.text(zone).unwrap_or_default(), LONGEST_TEXT),
        }
    }

    fn column(self, column: ColumnId) -> String {
        if let Some(before) = self.before() {
            let output = before.stage.and_then(|stage| stage.outputs.get(column));
            return output.map_or_else(
                || self.language.all_of(&before.keys()),
                |output| before.output(output),
            );
        }
        self.field(column)
    }

    /// A linked row's label, such as a customer's name, goes by the link's own name.
    fn field(self, column: ColumnId) -> String {
        let described = &self.dataset.columns[column];
        let mut path = described.name.rsplit('.');
        let own = path.next().unwrap_or_default();
        let label = match (
            &described.origin,
            path.next(),
            self.own_label(&described.name),
        ) {
            (.., Some(label)) => label,
            (Origin::Linked { link, .. }, Some(link_name), _) => {
                let target =
                    &self.query.access().catalog.datasets[self.dataset.links[*link].target];
                let [link, field] = [link_name, own].map(|name| self.label(name));
                match target.label.as_deref() == Some(own) {
                    true => link,
                    false => self.say("{0} {1}", "{0}の{1}", &[&link, &in_sentence(&field)]),
                }
            }
            _ => self.label(own),
        };
        in_sentence(&label)
    }

    /// The call's own date goes without saying.
    fn part_of_time(self, (english, japanese): (&str, &str), moment: &Expr) -> String {
        let part = self.language.pick(english, japanese);
        let own = self
            .query
            .date_column()
            .map(|own| self.dataset.calendar(own));
        let is_own = |moment: Expr| {
            moment
                .columns()
                .all(|column| own.is_some_and(|own| own.has(column)))
        };
        match self.of_fields(moment).is_some_and(is_own) {
            true => part.into(),
            false => self.say("{0} of {1}", "{1}の{0}", &[part, &self.value(moment)]),
        }
    }

    fn slot(self, slot: &Slot) -> String {
        match slot {
            Slot::Key(key) => self.value(key),
            Slot::Lookup { column, .. } => self.field(*column),
            Slot::Window(window) => self.window(window),
            Slot::Aggregate(aggregate) => match self.aggregate_and_conditions(aggregate) {
                (name, conditions) if conditions.is_empty() => name,
                (name, conditions) => self.say(
                    "{0} ({1})",
                    "{0}（{1}）",
                    &[&name, &self.briefly(&Expr::all(conditions))],
                ),
            },
        }
    }

    /// An aggregate's name, and the conditions that the name does not say. A named metric stands for its own.
    pub fn aggregate_and_conditions(self, aggregate: &Aggregate) -> (String, Vec<Expr>) {
        let conditions_of = |aggregate: &Aggregate| {
            Vec::from_iter(aggregate.filter.iter().flat_map(Expr::conjuncts).cloned())
        };
        let mut conditions = conditions_of(aggregate);
        for (name, metric) in self.metrics() {
            if let ([Slot::Aggregate(own)], Expr::Slot(_)) =
                (&metric.slots[..], &metric.outputs[0].expr)
                && (&own.function, &own.argument, own.distinct)
                    == (&aggregate.function, &aggregate.argument, aggregate.distinct)
                && conditions_of(own)
                    .iter()
                    .all(|condition| conditions.contains(condition))
            {
                conditions.retain(|condition| !conditions_of(own).contains(condition));
                return (in_sentence(&self.label(name)), conditions);
            }
        }
        (self.function(aggregate), conditions)
    }

    /// What an aggregate does, whatever its filter.
    pub fn function(self, aggregate: &Aggregate) -> String {
        let argument = self.value(&aggregate.argument);
        let is_of_time = self
            .sources(&aggregate.argument)
            .iter()
            .any(|column| self.dataset.columns[*column].ty.has_day());
        let (english, japanese) = match &aggregate.function {
            Function::Count
                if aggregate.distinct
                    && let Some(things) = self.identified_by(&aggregate.argument) =>
            {
                return self.say("{0}", "{0}数", &[&in_sentence(&self.label(&things.name))]);
            }
            Function::Count if aggregate.distinct => ("number of different {0}s", "{0}の種類数"),
            Function::Count if matches!(aggregate.argument, Expr::Const(_)) => {
                return self.say("{0}", "{0}数", &[&self.rows()]);
            }
            Function::Count => ("number with a {0}", "{0}のある件数"),
            Function::Sum if argument.contains("total") || argument.contains("合計") => {
                ("{0}", "{0}")
            }
            Function::Sum => ("total {0}", "{0}の合計"),
            Function::Avg => ("average {0}", "{0}の平均"),
            Function::Extreme(wanted) => match (is_of_time, wanted.is_lt()) {
                (true, true) => ("first {0}", "最初の{0}"),
                (true, false) => ("last {0}", "最後の{0}"),
                (false, true) => ("lowest {0}", "{0}の最小"),
                (false, false) => ("highest {0}", "{0}の最大"),
            },
            Function::Percentile(fraction) if *fraction == Number::Small(5, 1) => {
                ("median {0}", "{0}の中央値")
            }
            Function::Percentile(fraction) | Function::Discrete { fraction, .. } => {
                let percent = fraction
                    .shifted(2)
                    .map(|percent| percent.to_string())
                    .unwrap_or_default();
                return self.say(
                    "percentile {1} of {0}",
                    "{0}の{1}パーセンタイル",
                    &[&argument, &percent],
                );
            }
            Function::Spread {
                takes_root: true, ..
            } => ("standard deviation of {0}", "{0}の標準偏差"),
            Function::Spread { .. } => ("variance of {0}", "{0}の分散"),
            Function::Mode { .. } => ("commonest {0}", "最も多い{0}"),
            Function::Join(_) | Function::Only | Function::Collect => ("{0}", "{0}"),
        };
        self.say(english, japanese, &[&argument])
    }

    /// The dataset whose rows a value tells apart, as a customer's id does.
    fn identified_by(self, expr: &Expr) -> Option<&'a Dataset> {
        let catalog = self.query.access().catalog;
        let column = self.of_fields(expr)?.as_field()?;
        if self.dataset.identity == Some(column) {
            return Some(catalog.parent(self.dataset).unwrap_or(self.dataset));
        }
        let link = self.dataset.links.iter().find(|link| link.by == column)?;
        Some(&catalog.datasets[link.target])
    }

    fn window(self, window: &Window) -> String {
        let (english, japanese, inner) = match &window.function {
            WindowFunction::Aggregate(aggregate) => {
                let (english, japanese) = match (window.preceding, window.order.is_empty()) {
                    (Some(_), _) => ("moving {0}", "{0}（移動）"),
                    (None, false) => ("running {0}", "{0}（累計）"),
                    (None, true) => ("overall {0}", "{0}（全体）"),
                };
                let inner = match aggregate.function {
                    Function::Sum => self.value(&aggregate.argument),
                    _ => self.function(aggregate),
                };
                (english, japanese, inner)
            }
            WindowFunction::Shift { value, back, .. } if *back > 0 => {
                ("earlier {0}", "前の{0}", self.value(value))
            }
            WindowFunction::Shift { value, .. } => ("later {0}", "後の{0}", self.value(value)),
            WindowFunction::End {
                value,
                is_last: false,
            } => ("first {0}", "最初の{0}", self.value(value)),
            WindowFunction::End { value, .. } => ("last {0}", "最後の{0}", self.value(value)),
            WindowFunction::Tile(_) => ("band", "区分", String::new()),
            WindowFunction::RowNumber | WindowFunction::Rank { .. } => {
                ("rank", "順位", String::new())
            }
        };
        self.say(english, japanese, &[&inner])
    }

    pub fn subquery_value(self, subquery: &Subquery) -> String {
        let inner = self.of_subquery(subquery);
        let selected = subquery.grouping.stage.outputs.get(subquery.grouping.ties);
        let selected = selected
            .map(|output| inner.value(&output.expr))
            .unwrap_or_default();
        self.say(
            "{0} among {1}",
            "{1}の{0}",
            &[&selected, &self.subquery_rows(subquery)],
        )
    }
}

fn is_condition(expr: &Expr) -> bool {
    match expr {
        Expr::Subquery(subquery, _) => subquery.grouping.form != crate::expr::Form::Value,
        Expr::Unary(Unary::Not | Unary::Like(_), _) | Expr::Binary(Binary::Contains, _) => true,
        _ => matches!(
            expr,
            Expr::Compare(..)
                | Expr::In(..)
                | Expr::And(_)
                | Expr::Or(_)
                | Expr::IsNull(_)
                | Expr::AnyLine(_)
        ),
    }
}

/// Whether a function only changes how a value is written.
fn keeps_meaning(function: &Unary) -> bool {
    use Unary::{AtZone, Cast, Lower, ToChar, Trim, Unnest, Upper};
    matches!(
        function,
        Lower | Upper | Trim | Cast(_) | ToChar(_) | AtZone(_) | Unnest
    )
}

fn sign_of(operator: Binary) -> Option<char> {
    match operator {
        Binary::Add => Some('+'),
        Binary::Subtract => Some('−'),
        Binary::Multiply => Some('×'),
        Binary::Divide => Some('÷'),
        _ => None,
    }
}

fn unit_words(unit: Unit) -> (&'static str, &'static str) {
    match unit {
        Unit::Year => ("year", "年"),
        Unit::Quarter => ("quarter", "四半期"),
        Unit::Month => ("month", "月"),
        Unit::Week(_) => ("week", "週"),
        Unit::Day => ("day", "日"),
        Unit::Hour => ("hour", "時間"),
        Unit::Minute => ("minute", "分"),
        Unit::Second => ("second", "秒"),
    }
}

fn part_words(part: Part) -> (&'static str, &'static str) {
    match part {
        Part::Year | Part::IsoYear => ("year", "年"),
        Part::Quarter => ("quarter", "四半期"),
        Part::Month => ("month", "月"),
        Part::Week => ("week of the year", "週番号"),
        Part::Day => ("day of the month", "日"),
        Part::Dow | Part::IsoDow => ("weekday", "曜日"),
        Part::Doy => ("day of the year", "年初からの日数"),
        Part::Hour => ("hour", "時間帯"),
        Part::Minute => ("minute", "分"),
        Part::Second => ("second", "秒"),
        Part::Epoch => ("seconds", "秒数"),
    }
}

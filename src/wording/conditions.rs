//! A condition in words.

use super::language::in_sentence;
use super::namer::Namer;
use crate::expr::{Binary, Comparison, Expr, Form, Part, Subquery, Unary};
use crate::value::Value;

const VALUES_SHOWN: usize = 8;

/// A test of one value against a list of others.
pub struct Choice<'e> {
    pub subject: &'e Expr,
    pub values: &'e [Value],
    pub is_negated: bool,
}

impl<'e> Choice<'e> {
    pub fn of(condition: &'e Expr) -> Option<Self> {
        let choice = |subject, values, is_negated| {
            Some(Self {
                subject,
                values,
                is_negated,
            })
        };
        match (condition, condition.children()) {
            (Expr::In(subject, values), _) => choice(subject, &values[..], false),
            (
                Expr::Compare(comparison @ (Comparison::Eq | Comparison::Ne), _),
                [subject, Expr::Const(value)],
            ) => choice(
                subject,
                std::slice::from_ref(value),
                *comparison == Comparison::Ne,
            ),
            (Expr::Unary(Unary::Not, inner), _) => {
                let inner = Self::of(inner)?;
                choice(inner.subject, inner.values, !inner.is_negated)
            }
            _ => None,
        }
    }
}

impl Namer<'_> {
    pub fn condition(self, condition: &Expr) -> String {
        self.joined(&condition.with_nots_inside(), true)
    }

    /// For a heading: a value from a closed list speaks for itself.
    pub fn briefly(self, condition: &Expr) -> String {
        match Choice::of(condition).filter(|choice| self.is_closed(choice) && !choice.is_negated) {
            Some(choice) => self.language.one_of(&self.values(&choice)),
            None => self.condition(condition),
        }
    }

    /// Whether its subject is a field with a closed list of values.
    pub fn is_closed(self, choice: &Choice) -> bool {
        let column = self
            .of_fields(choice.subject)
            .and_then(|subject| subject.as_field());
        column.is_some_and(|column| !self.dataset.public_values(column).is_empty())
    }

    pub fn values(self, choice: &Choice) -> Vec<String> {
        let is_closed = self.is_closed(choice);
        let is_weekday = matches!(
            self.of_fields(choice.subject),
            Some(Expr::Unary(Unary::Extract(Part::Dow | Part::IsoDow), _))
        );
        let words = |value: &Value| match value {
            Value::Text(text) if is_closed => self
                .own_label(text)
                .map_or_else(|| text.to_string(), |label| in_sentence(&label)),
            Value::Number(number)
                if is_weekday && let Some(number @ 0..=7) = number.to_integer() =>
            {
                self.weekday(number as usize % 7)
            }
            _ => self.constant(value),
        };
        let mut shown = Vec::from_iter(choice.values.iter().take(VALUES_SHOWN).map(words));
        if let Some(more @ 1..) = choice.values.len().checked_sub(VALUES_SHOWN) {
            shown.push(self.say("{0} more", "ほか{0}件", &[&more.to_string()]));
        }
        shown
    }

    fn weekday(self, from_sunday: usize) -> String {
        let english = [
            "Sunday",
            "Monday",
            "Tuesday",
            "Wednesday",
            "Thursday",
            "Friday",
            "Saturday",
        ];
        let japanese = [
            "日曜日",
            "月曜日",
            "火曜日",
            "水曜日",
            "木曜日",
            "金曜日",
            "土曜日",
        ];
        self.language.pick(english, japanese)[from_sunday].into()
    }

    fn joined(self, condition: &Expr, is_outermost: bool) -> String {
        let (all, joint) = match condition {
            Expr::And(all) => (all, self.language.pick(" and ", "、かつ")),
            Expr::Or(all) => (all, self.language.pick(" or ", "、または")),
            Expr::Unary(Unary::Not, test) => return self.test(test, true),
            test => return self.test(test, false),
        };
        let text = Vec::from_iter(all.iter().map(|one| self.joined(one, false))).join(joint);
        match is_outermost || all.len() < 2 {
            true => text,
            false => self.say("({0})", "（{0}）", &[&text]),
        }
    }

    fn test(self, test: &Expr, is_negated: bool) -> String {
        let say = |is_negated,
                   [english, japanese, not_english, not_japanese]: [&str; 4],
                   parts: &[&str]| match is_negated {
            true => self.say(not_english, not_japanese, parts),
            false => self.say(english, japanese, parts),
        };
        if let Some(choice) = Choice::of(test) {
            let parts = [
                &self.value(choice.subject),
                &self.language.one_of(&self.values(&choice)),
            ];
            let patterns = ["{0} is {1}", "{0}が{1}", "{0} is not {1}", "{0}が{1}以外"];
            return say(
                choice.is_negated != is_negated,
                patterns,
                &parts.map(String::as_str),
            );
        }
        let (patterns, a, b) = match (test, test.children()) {
            (Expr::Compare(comparison, _), [a, b]) => return self.comparison(*comparison, a, b),
            (Expr::IsNull(_), [one]) => (
                ["{0} is missing", "{0}がない", "{0} is present", "{0}がある"],
                self.value(one),
                String::new(),
            ),
            (Expr::Unary(Unary::Like(pattern), _), [one]) => (
                [
                    "{0} matches “{1}”",
                    "{0}が「{1}」に一致",
                    "{0} does not match “{1}”",
                    "{0}が「{1}」に一致しない",
                ],
                self.value(one),
                pattern.shown(),
            ),
            (Expr::Binary(Binary::Contains, _), [list, one]) => (
                [
                    "{0} include {1}",
                    "{0}に{1}がある",
                    "{0} do not include {1}",
                    "{0}に{1}がない",
                ],
                self.value(list),
                self.value(one),
            ),
            (Expr::AnyLine(_), [inner]) => (
                [
                    "on some line {0}",
                    "{0}の明細がある",
                    "on no line {0}",
                    "{0}の明細がない",
                ],
                self.joined(&inner.with_nots_inside(), false),
                String::new(),
            ),
            (Expr::Subquery(subquery, _), _) if subquery.grouping.form == Form::Exists => (
                [
                    "there are {0}",
                    "{0}がある",
                    "there are no {0}",
                    "{0}がない",
                ],
                self.subquery_rows(subquery),
                String::new(),
            ),
            (Expr::Subquery(subquery, _), [.., sought])
                if subquery.grouping.form != Form::Value =>
            {
                (
                    [
                        "{0} is a {1}",
                        "{0}が{1}にある",
                        "{0} is no {1}",
                        "{0}が{1}にない",
                    ],
                    self.value(sought),
                    self.subquery_value(subquery),
                )
            }
            _ => (
                ["{0} holds", "{0}が該当", "{0} does not hold", "{0}が非該当"],
                self.value(test),
                String::new(),
            ),
        };
        say(is_negated, patterns, &[&a, &b])
    }

    fn comparison(self, comparison: Comparison, a: &Expr, b: &Expr) -> String {
        let is_of_time = matches!(
            b,
            Expr::Const(Value::Date(_) | Value::Time(_) | Value::Wall(_) | Value::Clock(_))
        ) || self
            .of_fields(b)
            .and_then(|b| b.as_field())
            .is_some_and(|column| self.dataset.columns[column].ty.has_day());
        let (english, japanese) = match (comparison, is_of_time) {
            (Comparison::Eq, _) => ("{0} is {1}", "{0}が{1}"),
            (Comparison::Ne, _) => ("{0} is not {1}", "{0}が{1}以外"),
            (Comparison::Lt, true) => ("{0} is before {1}", "{0}が{1}より前"),
            (Comparison::Le, true) => ("{0} is {1} or earlier", "{0}が{1}以前"),
            (Comparison::Gt, true) => ("{0} is after {1}", "{0}が{1}より後"),
            (Comparison::Ge, true) => ("{0} is {1} or later", "{0}が{1}以降"),
            (Comparison::Lt, false) => ("{0} is under {1}", "{0}が{1}未満"),
            (Comparison::Le, false) => ("{0} is at most {1}", "{0}が{1}以下"),
            (Comparison::Gt, false) => ("{0} is over {1}", "{0}が{1}超"),
            (Comparison::Ge, false) => ("{0} is at least {1}", "{0}が{1}以上"),
        };
        self.say(english, japanese, &[&self.value(a), &self.value(b)])
    }

    /// The rows that a subquery is over.
    pub fn subquery_rows(self, subquery: &Subquery) -> String {
        let inner = self.of_subquery(subquery);
        let grouping = &subquery.grouping;
        let mut rows = inner.rows();
        if grouping.ties > 0 {
            let ties = Vec::from_iter(
                grouping
                    .stage
                    .keys()
                    .take(grouping.ties)
                    .map(|key| inner.value(key)),
            );
            rows = self.say(
                "{0} with the same {1}",
                "同じ{1}の{0}",
                &[&rows, &self.language.all_of(&ties)],
            );
        }
        // Unless it has a `group by`, its `having` is only the way in which `exists` is worked out.
        let having = grouping
            .stage
            .having
            .iter()
            .filter(|_| grouping.stage.keys().count() > grouping.ties);
        let conditions = grouping.filter.conjuncts().iter().chain(having).cloned();
        match Expr::all(conditions) {
            none if none.conjuncts().is_empty() => rows,
            conditions => self.say(
                "{0} ({1})",
                "{0}（{1}）",
                &[&rows, &inner.condition(&conditions)],
            ),
        }
    }
}

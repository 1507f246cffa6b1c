//! What each column of a result is, so that it can be formatted without a guess from its name.

use indexmap::IndexMap;
use serde::Serialize;

use super::language::capitalised;
use super::namer::Namer;
use crate::catalog::ColumnId;
use crate::expr::{Expr, Output, Part, Unary, Unit};
use crate::value::{Measure, Type};

#[derive(Debug, Serialize)]
pub struct ColumnWords {
    pub label: String,
    pub role: Role,
    pub unit: Option<Measure>,
    pub currency: Option<String>,
    /// The position of the column that holds each row's currency.
    pub currency_column: Option<usize>,
    /// The kind of period that a value starts or numbers.
    pub period: Option<&'static str>,
    /// The labels of a closed list's values.
    pub values: IndexMap<String, String>,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Key,
    Figure,
    Field,
}

pub fn of(namer: Namer) -> Vec<ColumnWords> {
    let outputs = namer.query.outputs();
    let mut columns = Vec::from_iter(outputs.iter().map(|output| column(namer, output)));
    // Two columns with one label could not be told apart.
    for at in 1..columns.len() {
        if columns[..at]
            .iter()
            .any(|other| other.label == columns[at].label)
        {
            columns[at].label = format!("{} ({})", columns[at].label, at + 1);
        }
    }
    columns
}

fn column(namer: Namer, output: &Output) -> ColumnWords {
    let of_fields = namer.of_fields(&output.expr);
    let listed = of_fields
        .as_ref()
        .and_then(Expr::as_field)
        .map(|column| namer.dataset.public_values(column));
    let texts = listed
        .into_iter()
        .flatten()
        .filter_map(|value| value.text(namer.query.zone()));
    let mut words = ColumnWords {
        label: capitalised(&namer.output(output)),
        role: match namer.stage {
            None => Role::Field,
            Some(_) if namer.is_key(&output.expr) => Role::Key,
            Some(_) => Role::Figure,
        },
        unit: output.measure,
        currency: None,
        currency_column: None,
        period: period(of_fields.as_ref(), output.ty),
        values: texts
            .filter_map(|text| Some((text.to_string(), namer.own_label(&text)?)))
            .collect(),
    };
    if output.measure == Some(Measure::Money) {
        let mut amounts = namer.sources(&output.expr).into_iter();
        match amounts.find_map(|amount| namer.dataset.columns[amount].currency) {
            Some(holder) => add_own_currency(namer, output, holder, &mut words),
            None => words
                .currency
                .clone_from(&namer.query.access().catalog.currency),
        }
    }
    words
}

/// For an amount whose row says which currency it is in. One that was converted has none that is known.
fn add_own_currency(namer: Namer, output: &Output, holder: ColumnId, words: &mut ColumnWords) {
    if namer.sources(&output.expr).contains(&holder) {
        return;
    }
    let is_holder = |other: &Output| {
        namer
            .of_fields(&other.expr)
            .and_then(|expr| expr.as_field())
            == Some(holder)
    };
    words.currency_column = namer.query.outputs().iter().position(is_holder);
    if let Some([only]) = namer.query.facts().named_values(holder).as_deref() {
        words.currency = only.text(namer.query.zone()).map(String::from);
    }
}

fn period(of_fields: Option<&Expr>, ty: Type) -> Option<&'static str> {
    Some(match of_fields {
        Some(Expr::Unary(Unary::Truncate(unit), _)) => match unit {
            Unit::Year => "year",
            Unit::Quarter => "quarter",
            Unit::Month => "month",
            Unit::Week(_) => "week",
            Unit::Day => "day",
            Unit::Hour => "hour",
            Unit::Minute => "minute",
            Unit::Second => return None,
        },
        Some(Expr::Unary(Unary::Extract(part), _)) => match part {
            Part::Year | Part::IsoYear => "year_number",
            Part::Quarter => "quarter_of_year",
            Part::Month => "month_of_year",
            Part::Week => "week_of_year",
            Part::Day => "day_of_month",
            Part::Dow | Part::IsoDow => "weekday",
            Part::Hour => "hour_of_day",
            _ => return None,
        },
        Some(Expr::Unary(Unary::Cast(Type::Date), inner)) => return period(Some(inner), ty),
        Some(Expr::Unary(Unary::ToChar(format), _)) if format.is("YYYY-MM") => "month",
        Some(Expr::Unary(Unary::ToChar(format), _)) if format.is("YYYY-MM-DD") => "day",
        _ if ty == Type::Date => "day",
        _ => return None,
    })
}

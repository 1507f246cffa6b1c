//! From an expression to a term. Anything that is not named here is left to `expr`.

use jiff::civil::Weekday;

use super::table::Line;
use super::term::{Form, Term, text};
use super::{all, any, list};
use crate::catalog::ColumnId;
use crate::expr::{Binary, Comparison, Expr, Part, Pattern, Unary, Unit};
use crate::value::{Type, Value};

/// A longer term is left out, so that a statement stays within Athena's limit.
const MAX_TERM_BYTES: usize = 60_000;
const SECOND: i64 = 1_000_000_000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
/// The days between any two dates have this many digits at most.
const DAYS_DIGITS: u32 = 7;
const LIKE_ESCAPE: char = '!';

/// The rows that an expression is translated for.
pub trait Rows {
    fn column(&mut self, column: ColumnId, line: Line) -> Option<Term>;

    /// Whether some line of the item meets a condition.
    fn any_line(&mut self, condition: &Expr) -> Option<String>;

    fn term(&mut self, expr: &Expr, line: Line) -> Option<Term>
    where
        Self: Sized,
    {
        translate(self, expr, line).filter(|term| term.sql.len() <= MAX_TERM_BYTES)
    }
}

fn translate(rows: &mut impl Rows, expr: &Expr, line: Line) -> Option<Term> {
    let mut each = |exprs: &[Expr]| -> Option<Vec<Term>> {
        exprs.iter().map(|expr| rows.term(expr, line)).collect()
    };
    let sql_of = |terms: Vec<Term>| terms.into_iter().map(|term| term.sql);
    match expr {
        Expr::Const(value) => Term::constant(value),
        Expr::Column(column) => rows.column(*column, line),
        Expr::Unary(function, one) => unary(function, rows.term(one, line)?),
        Expr::Binary(function, two) => binary(*function, each(&two[..])?, &two[1]),
        Expr::Compare(comparison, two) => {
            let (_, sides) = Term::alike(each(&two[..])?)?;
            Some(Term::bool(format!(
                "({} {} {})",
                sides[0],
                sign_of(*comparison),
                sides[1]
            )))
        }
        Expr::In(one, values) => among(rows.term(one, line)?, values),
        Expr::And(conditions) => Some(Term::bool(all(sql_of(each(conditions)?)))),
        Expr::Or(conditions) => Some(Term::bool(any(sql_of(each(conditions)?)))),
        Expr::IsNull(one) => Some(Term::bool(format!(
            "({} IS NULL)",
            rows.term(one, line)?.sql
        ))),
        Expr::Case(arms) => case(each(arms)?),
        Expr::Coalesce(choices) if choices.len() > 1 => {
            let (form, choices) = Term::alike(each(choices)?)?;
            Some(Term::new(form, format!("coalesce({})", list(choices))))
        }
        Expr::AnyLine(condition) if line == Line::Own => rows.any_line(condition).map(Term::bool),
        Expr::Outer(inner) => rows.term(inner, Line::Own),
        Expr::Subquery(subquery, arguments) => match subquery.as_constant(arguments)? {
            // Not even a null is among no rows.
            Expr::In(_, values) if values.is_empty() => Some(Term::bool("false")),
            constant => rows.term(&constant, line),
        },
        _ => None,
    }
}

fn sign_of(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Eq => "=",
        Comparison::Ne => "<>",
        Comparison::Lt => "<",
        Comparison::Le => "<=",
        Comparison::Gt => ">",
        Comparison::Ge => ">=",
    }
}

fn among(subject: Term, values: &[Value]) -> Option<Term> {
    if values.is_empty() {
        return Some(Term::bool(format!(
            "if({} IS NOT NULL, false)",
            subject.sql
        )));
    }
    let terms = [Some(subject)]
        .into_iter()
        .chain(values.iter().map(Term::constant));
    let (_, terms) = Term::alike(terms.collect::<Option<_>>()?)?;
    Some(Term::bool(format!(
        "({} IN ({}))",
        terms[0],
        list(&terms[1..])
    )))
}

/// Conditions and results in turn, then perhaps the result for all else.
fn case(arms: Vec<Term>) -> Option<Term> {
    let results = arms.chunks(2).filter_map(|arm| arm.last().cloned());
    let (form, results) = Term::alike(results.collect())?;
    let mut sql = String::from("(CASE");
    for (arm, result) in arms.chunks(2).zip(results) {
        sql += &match arm {
            [condition, _] => format!(" WHEN {} THEN {result}", condition.sql),
            _ => format!(" ELSE {result}"),
        };
    }
    (arms.len() > 1).then(|| Term::new(form, sql + " END)"))
}

/// Whether a text fits a pattern, letter for letter.
pub fn like(subject: &str, pattern: &Pattern) -> String {
    let pattern = text(&pattern.written(LIKE_ESCAPE));
    format!("({subject} LIKE {pattern} ESCAPE '{LIKE_ESCAPE}')")
}

fn unary(function: &Unary, one: Term) -> Option<Term> {
    let sql = &one.sql;
    Some(match (function, &one.form) {
        (Unary::Not, Form::Bool) => Term::bool(format!("(NOT {sql})")),
        (Unary::Abs, Form::Number { .. }) => Term::new(one.form.clone(), format!("abs({sql})")),
        (Unary::Length, Form::Text) => Term::integer(9, format!("length({sql})")),
        (Unary::Like(pattern), Form::Text) if !pattern.is_loose() => Term::bool(like(sql, pattern)),
        (Unary::Cast(Type::Number), Form::Bool) => {
            Term::integer(1, format!("CAST({sql} AS bigint)"))
        }
        (Unary::Cast(Type::Date), _) => Term::new(Form::Date, day(&one)?),
        (Unary::Cast(Type::Wall), _) => Term::new(Form::Wall, wall(&one)?),
        (Unary::Cast(Type::Clock), _) => Term::new(Form::Clock, modulo(&wall(&one)?, DAY)),
        (Unary::Truncate(unit), _) => truncate(*unit, &one)?,
        (Unary::Extract(part), _) => Term::integer(5, extract(*part, &one)?),
        _ => return None,
    })
}

fn binary(function: Binary, two: Vec<Term>, second: &Expr) -> Option<Term> {
    let (a, b) = (&two[0], &two[1]);
    match (function, &a.form, &b.form) {
        (Binary::Add | Binary::Subtract, Form::Number { .. }, Form::Number { .. }) => {
            let sign = if function == Binary::Add { '+' } else { '-' };
            let (form, sides) = Term::alike(vec![a.widened(1)?, b.widened(1)?])?;
            Some(Term::new(
                form,
                format!("({} {sign} {})", sides[0], sides[1]),
            ))
        }
        (
            Binary::Multiply,
            Form::Number {
                scale: own_scale, ..
            },
            &Form::Number { scale, digits },
        ) => {
            let roomy = a.widened(digits)?;
            let Form::Number { digits, .. } = roomy.form else {
                return None;
            };
            let form = Form::Number {
                scale: own_scale + scale,
                digits,
            };
            Some(Term::new(form, format!("({} * {})", roomy.sql, b.sql)))
        }
        (Binary::Subtract, Form::Date, Form::Date) => Some(Term::integer(
            DAYS_DIGITS,
            format!("({} - {})", a.sql, b.sql),
        )),
        (Binary::Left, Form::Text, _) if let Expr::Const(Value::Number(count)) = second => {
            let count = u16::try_from(count.to_integer()?).ok()?;
            Some(Term::new(
                Form::Text,
                format!("substr({}, 1, {count})", a.sql),
            ))
        }
        _ => None,
    }
}

/// The remainder that is never negative, which SQL's `%` is not.
fn modulo(sql: &str, divisor: i64) -> String {
    format!("(({sql} % {divisor} + {divisor}) % {divisor})")
}

/// What the shop's clocks show. A date's midnight may lie past what nanoseconds can count, so it has none.
fn wall(moment: &Term) -> Option<String> {
    match &moment.form {
        Form::Time { offset } => Some(format!(
            "({} + {} * {SECOND})",
            moment.sql,
            offset.as_ref()?
        )),
        Form::Wall => Some(moment.sql.clone()),
        _ => None,
    }
}

fn day(moment: &Term) -> Option<String> {
    if moment.form == Form::Date {
        return Some(moment.sql.clone());
    }
    let wall = wall(moment)?;
    Some(format!("(({wall} - {}) / {DAY})", modulo(&wall, DAY)))
}

fn date(day: &str) -> String {
    format!("date_add('day', {day}, DATE '1970-01-01')")
}

/// The days since the last `weekday`. Day 0 was a Thursday.
fn days_since(weekday: Weekday, day: &str) -> String {
    modulo(
        &format!("({day} + {})", Weekday::Thursday.since(weekday)),
        7,
    )
}

fn truncate(unit: Unit, moment: &Term) -> Option<Term> {
    let day = day(moment)?;
    let first_day_of = |period| {
        format!(
            "date_diff('day', DATE '1970-01-01', date_trunc('{period}', {}))",
            date(&day)
        )
    };
    let rounded_down = |step| {
        let sql = format!("({} - {})", moment.sql, modulo(&wall(moment)?, step));
        Term::alike(vec![moment.clone()]).map(|(form, _)| Term::new(form, sql))
    };
    let first_day = match unit {
        Unit::Year => first_day_of("year"),
        Unit::Quarter => first_day_of("quarter"),
        Unit::Month => first_day_of("month"),
        Unit::Week(start) => format!("({day} - {})", days_since(start, &day)),
        Unit::Day => day,
        Unit::Hour => return rounded_down(HOUR),
        Unit::Minute => return rounded_down(MINUTE),
        Unit::Second => return rounded_down(SECOND),
    };
    Some(Term::new(Form::Date, first_day))
}

fn extract(part: Part, moment: &Term) -> Option<String> {
    let day = day(moment)?;
    let of_date = |function| format!("{function}({})", date(&day));
    Some(match part {
        Part::Year => of_date("year"),
        Part::IsoYear => of_date("year_of_week"),
        Part::Quarter => of_date("quarter"),
        Part::Month => of_date("month"),
        Part::Week => of_date("week"),
        Part::Day => of_date("day"),
        Part::Doy => of_date("day_of_year"),
        Part::Dow => days_since(Weekday::Sunday, &day),
        Part::IsoDow => format!("({} + 1)", days_since(Weekday::Monday, &day)),
        Part::Hour => format!("({} / {HOUR})", modulo(&wall(moment)?, DAY)),
        Part::Minute => format!("({} / {MINUTE})", modulo(&wall(moment)?, HOUR)),
        Part::Second | Part::Epoch => return None,
    })
}

//! A piece of SQL, and how its value stands for one of ours.

use jiff::civil::{DateTime, Time};
use jiff::{SignedDuration, Timestamp};

use crate::copy::schema::{day_number, nanoseconds};
use crate::value::{Number, Value, date_of};

const BIGINT_DIGITS: u32 = 18;
const DECIMAL_DIGITS: u32 = 38;
const WALL_EPOCH: DateTime = jiff::civil::datetime(1970, 1, 1, 0, 0, 0, 0);
/// Goes before each text in a result, where an empty text would look like a null.
const TEXT_MARK: char = '=';

#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    /// It can stand as an operand without brackets.
    pub sql: String,
    pub form: Form,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    /// The number times `10^scale`, which has at most `digits`. It is a `bigint` where that holds them, and else a
    /// `decimal(38, 0)`.
    Number {
        scale: u32,
        digits: u32,
    },
    Text,
    Bool,
    /// Days since 1970.
    Date,
    /// Nanoseconds since 1970. `offset` is SQL for the seconds by which the shop's clocks are ahead then, if that is known.
    Time {
        offset: Option<String>,
    },
    /// Nanoseconds since clocks showed 1970.
    Wall,
    /// Nanoseconds since midnight.
    Clock,
    Null,
}

/// A text as a value. Any character that could mean something to SQL makes it hexadecimal.
pub fn text(text: &str) -> String {
    if text.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return format!("'{text}'");
    }
    let hex: String = text.bytes().map(|byte| format!("{byte:02x}")).collect();
    format!("from_utf8(from_hex('{hex}'))")
}

impl Term {
    pub fn new(form: Form, sql: impl Into<String>) -> Self {
        Self {
            sql: sql.into(),
            form,
        }
    }

    pub fn bool(sql: impl Into<String>) -> Self {
        Self::new(Form::Bool, sql)
    }

    /// `sql` is a `bigint` of at most `digits`, which are no more than 18.
    pub fn integer(digits: u32, sql: impl Into<String>) -> Self {
        Self::new(Form::Number { scale: 0, digits }, sql)
    }

    pub fn constant(value: &Value) -> Option<Self> {
        let whole = |form, count: i64| Self::new(form, format!("BIGINT '{count}'"));
        Some(match value {
            Value::Null => Self::new(Form::Null, "NULL"),
            Value::Bool(truth) => Self::bool(truth.to_string()),
            Value::Text(value) => Self::new(Form::Text, text(value)),
            Value::Number(number) => {
                let (count, scale) = number.digits_and_scale()?;
                let digits = count.unsigned_abs().max(1).ilog10() + 1;
                let sql = in_type(&format!("BIGINT '{count}'"), 0, digits)?;
                Self::new(Form::Number { scale, digits }, sql)
            }
            Value::Date(date) => whole(Form::Date, day_number(*date)?.into()),
            Value::Time(instant) => whole(
                Form::Time { offset: None },
                nanoseconds(instant.as_nanosecond())?,
            ),
            Value::Wall(wall) => whole(
                Form::Wall,
                nanoseconds(wall.duration_since(WALL_EPOCH).as_nanos())?,
            ),
            Value::Clock(clock) => whole(
                Form::Clock,
                clock.duration_since(Time::midnight()).as_nanos() as i64,
            ),
            Value::Interval(_) | Value::List(_) | Value::Unreadable => return None,
        })
    }

    /// A number from its stored digits and the scale of each, at the largest scale that any has.
    pub fn stored_number(
        count: &str,
        own_scale: &str,
        whole_digits: u32,
        scale: u32,
    ) -> Option<Self> {
        let digits = (whole_digits + scale).max(1);
        let mut sql = in_type(count, 0, digits)?;
        if scale > 0 {
            // Most amounts have all their decimals, so that case comes first.
            let case = |own: u32| format!("WHEN {own} THEN {} ", 10u64.pow(scale - own));
            let cases = String::from_iter((0..=scale).rev().map(case));
            sql = format!("({sql} * CASE {own_scale} {cases}END)");
        }
        Some(Self::new(Form::Number { scale, digits }, sql))
    }

    /// The same values in one form, so that they can be compared or chosen among; `None` if they have none.
    pub fn alike(terms: Vec<Self>) -> Option<(Form, Vec<String>)> {
        let mut common = Form::Null;
        for term in &terms {
            common = common.shared_with(&term.form)?;
        }
        let each = terms.iter().map(|term| term.in_form(&common));
        Some((common.clone(), each.collect::<Option<_>>()?))
    }

    /// `form` is at least as wide as its own.
    pub fn in_form(&self, form: &Form) -> Option<String> {
        match (&self.form, form) {
            (
                &Form::Number { scale, digits },
                &Form::Number {
                    scale: to_scale,
                    digits: to_digits,
                },
            ) => {
                let sql = in_type(&self.sql, digits, to_digits)?;
                Some(match to_scale - scale {
                    0 => sql,
                    power if power <= BIGINT_DIGITS => format!("({sql} * {})", 10u64.pow(power)),
                    _ => return None,
                })
            }
            (Form::Null, Form::Number { .. }) => Some("CAST(NULL AS bigint)".into()),
            _ => Some(self.sql.clone()),
        }
    }

    /// The same number, in a type that has room for `more` digits.
    pub fn widened(&self, more: u32) -> Option<Self> {
        let Form::Number { scale, digits } = self.form else {
            return None;
        };
        let form = Form::Number {
            scale,
            digits: digits + more,
        };
        Some(Self::new(form.clone(), self.in_form(&form)?))
    }

    /// As a column, which must have a type even if it is always null.
    pub fn typed(&self) -> &str {
        match self.form {
            Form::Null => "CAST(NULL AS bigint)",
            _ => &self.sql,
        }
    }
}

/// `sql` has the type for `digits`, and is given that for `needed`.
fn in_type(sql: &str, digits: u32, needed: u32) -> Option<String> {
    if needed > DECIMAL_DIGITS {
        None
    } else if digits <= BIGINT_DIGITS && needed > BIGINT_DIGITS {
        Some(format!("CAST({sql} AS decimal(38, 0))"))
    } else {
        Some(sql.into())
    }
}

impl Form {
    fn shared_with(&self, other: &Self) -> Option<Self> {
        Some(match (self, other) {
            (
                &Self::Number { scale, digits },
                &Self::Number {
                    scale: other_scale,
                    digits: other_digits,
                },
            ) => {
                let finer = scale.max(other_scale);
                Self::Number {
                    scale: finer,
                    digits: (digits + finer - scale).max(other_digits + finer - other_scale),
                }
            }
            (Self::Time { .. }, Self::Time { .. } | Self::Null)
            | (Self::Null, Self::Time { .. }) => Self::Time { offset: None },
            (Self::Null, form) | (form, Self::Null) => form.clone(),
            _ if self == other => self.clone(),
            _ => return None,
        })
    }

    /// A column of this form, as a result must hold it.
    pub fn output(&self, column: &str) -> String {
        match self {
            Self::Text => format!("concat('{TEXT_MARK}', {column})"),
            _ => column.into(),
        }
    }

    /// Reads a field of a result, which [`Form::output`] made; `None` if it is no such value.
    pub fn read(&self, field: &str) -> Option<Value> {
        if field.is_empty() {
            return Some(Value::Null);
        }
        let elapsed = || field.parse().ok().map(SignedDuration::from_nanos);
        Some(match self {
            Self::Number { scale, .. } => Value::Number(
                Number::parse(field.as_bytes())?
                    .shifted(-i64::from(*scale))
                    .ok()?,
            ),
            Self::Text => Value::Text(field.strip_prefix(TEXT_MARK)?.into()),
            Self::Bool => Value::Bool(field.parse().ok()?),
            Self::Date => Value::Date(date_of(field.parse().ok()?)),
            Self::Time { .. } => Value::Time(Timestamp::from_duration(elapsed()?).ok()?),
            Self::Wall => Value::Wall(WALL_EPOCH.checked_add(elapsed()?).ok()?),
            Self::Clock => Value::Clock(Time::midnight().wrapping_add(elapsed()?)),
            Self::Null => return None,
        })
    }
}

//! What the copy stores of a dataset, and how a value is spread over its columns.
//!
//! Items are decoded by the same code as a live page, so the copy holds values, never spellings. Each is stored as whole
//! numbers or text, which no engine rounds.

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::catalog::{Catalog, Column, ColumnId, Dataset, Definition, Spelling};
use crate::hint::digest;
use crate::value::{Day, Number, Type, Value, date_of, day_of};

/// Rows are partitioned by their month, modulo this. One statement may write 100 partitions.
pub const PERIODS: i64 = 96;
/// The partition of rows that have no date.
pub const UNDATED_PERIOD: i64 = PERIODS;
/// The partition of the one row that holds the watermark.
pub const WATERMARK_PERIOD: i64 = -1;
/// Stands in the column `lines` for lines that are no list.
pub const BAD_LINES: i64 = -1;
/// Stands in a field's odd column for an unreadable value.
pub const UNREADABLE: &str = "!";

/// The columns that every table has, before those of its fields.
pub const OWN_COLUMNS: [(&str, &str); 6] = [
    ("id", "varchar"),
    ("watermark", "bigint"),
    ("period", "bigint"),
    ("own_day", "bigint"),
    ("expires", "bigint"),
    ("lines", "bigint"),
];

/// Times are stored as nanoseconds since 1970. Within these bounds an offset or a day can be added without overflow.
const NANOSECONDS: std::ops::Range<i128> = -9_000_000_000_000_000_000..9_000_000_000_000_000_000;

/// One Iceberg table: a row for each item of a dataset, with an array for each field of its lines.
pub struct Schema<'a> {
    pub dataset: &'a Dataset,
    pub fields: Vec<Field>,
}

pub struct Field {
    pub column: ColumnId,
    /// It is made from the field's definition, so a column never holds values of another meaning.
    pub name: String,
    pub ty: Type,
    pub per_line: bool,
}

/// One of the columns of a field.
#[derive(Clone, Copy, PartialEq)]
pub enum Cell {
    /// A number's digits, a date's day, a time's nanoseconds, a text, a truth value, or a list as JSON.
    Main,
    /// How many of a number's digits follow the point, or the seconds by which the shop's clocks are ahead at a time.
    Detail,
    /// [`UNREADABLE`], or the text of a value that does not fit the other two.
    Odd,
}

/// A value as it is stored.
#[derive(Default)]
pub struct Cells {
    pub main: serde_json::Value,
    pub detail: serde_json::Value,
    pub odd: serde_json::Value,
}

/// Bounds on all the values that a column has ever held. They decide what SQL may do with it.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub struct Extent {
    pub whole_digits: u32,
    pub scale: u32,
    pub has_unreadable: bool,
    pub has_misfit: bool,
}

impl<'a> Schema<'a> {
    /// Those that the datasets of one DynamoDB table need.
    pub fn all_of(catalog: &'a Catalog, table: &str) -> Vec<Self> {
        catalog
            .datasets
            .iter()
            .filter(|dataset| catalog.storage(dataset).table == table)
            .filter(|dataset| holder(catalog, dataset).id == dataset.id)
            .map(|dataset| Self::of(dataset, &catalog.zone))
            .collect()
    }

    fn of(dataset: &'a Dataset, zone: &TimeZone) -> Self {
        let mut fields: Vec<Field> = Vec::new();
        for field in dataset.fields.values() {
            if let Definition::Column { column, .. } = field.definition
                && let Some(field) = Field::of(dataset, column, zone)
                && fields.iter().all(|other| other.name != field.name)
            {
                fields.push(field);
            }
        }
        Self { dataset, fields }
    }

    /// Each column's name and SQL type.
    pub fn columns(&self) -> Vec<(String, String)> {
        let mut columns = Vec::from_iter(OWN_COLUMNS.map(|(name, ty)| (name.into(), ty.into())));
        for field in &self.fields {
            for &cell in field.cells() {
                let ty = match (cell, field.ty) {
                    (Cell::Main, Type::Bool) => "boolean",
                    (Cell::Main, Type::Number | Type::Date | Type::Time) | (Cell::Detail, _) => {
                        "bigint"
                    }
                    _ => "varchar",
                };
                let ty = if field.per_line {
                    format!("array({ty})")
                } else {
                    ty.into()
                };
                columns.push((field.column_name(cell), ty));
            }
        }
        columns
    }

    /// It changes with anything in the config that changes what is stored, and with nothing else.
    pub fn fingerprint_of_all(schemas: &[Self], zone: &TimeZone) -> String {
        let mut each = Vec::from_iter(schemas.iter().map(|schema| schema.fingerprint(zone)));
        each.sort_unstable();
        digest(&each.concat())
    }

    fn fingerprint(&self, zone: &TimeZone) -> String {
        let dataset = self.dataset;
        let mut names = Vec::from_iter(self.fields.iter().map(|field| field.name.as_str()));
        names.sort_unstable();
        digest(&format!(
            "{} {} {:?} {:?} {names:?}",
            dataset.name,
            kind_of_rows(dataset),
            dataset.lines_path,
            own_date(dataset, zone).map(|field| field.name),
        ))
    }
}

/// The dataset whose table holds this one's rows. An item's first list of lines is kept with the item.
pub fn holder<'a>(catalog: &'a Catalog, dataset: &'a Dataset) -> &'a Dataset {
    let is_first = |parent: &&Dataset| {
        let mut datasets = catalog.datasets.iter();
        let first = datasets.find(|lines| lines.parent == Some(parent.id));
        first.is_some_and(|first| first.id == dataset.id)
    };
    catalog.parent(dataset).filter(is_first).unwrap_or(dataset)
}

/// Stands for the rules that say which items are rows, and when they expire.
pub fn kind_of_rows(dataset: &Dataset) -> String {
    let name = |column: ColumnId| &dataset.columns[column].name;
    let tests = dataset.kind_tests.iter();
    let tests =
        Vec::from_iter(tests.map(|test| (name(test.column), &test.patterns, test.must_fit)));
    digest(&format!("{tests:?} {:?}", dataset.ttl.map(name)))
}

/// The field that `own_day` and `period` are made from.
pub fn own_date(dataset: &Dataset, zone: &TimeZone) -> Option<Field> {
    Field::of(dataset, dataset.date_field?, zone)
}

pub fn period_of(day: Day) -> i64 {
    let date = date_of(day);
    (i64::from(date.year()) * 12 + i64::from(date.month())).rem_euclid(PERIODS)
}

impl Field {
    /// `None` for a column that the item does not store.
    pub fn of(dataset: &Dataset, column: ColumnId, zone: &TimeZone) -> Option<Self> {
        let described = &dataset.columns[column];
        let lines = dataset.lines_path.as_ref().filter(|_| described.per_line);
        Some(Self {
            column,
            name: format!(
                "c{}",
                digest(&format!("{lines:?} {}", meaning(described, zone)?))
            ),
            ty: described.ty,
            per_line: described.per_line,
        })
    }

    pub fn cells(&self) -> &'static [Cell] {
        match self.ty {
            Type::Number | Type::Time => &[Cell::Main, Cell::Detail, Cell::Odd],
            _ => &[Cell::Main, Cell::Odd],
        }
    }

    pub fn column_name(&self, cell: Cell) -> String {
        let suffix = match cell {
            Cell::Main => "",
            Cell::Detail => "_detail",
            Cell::Odd => "_odd",
        };
        format!("{}{suffix}", self.name)
    }
}

/// All that decides a stored column's value, given the item.
fn meaning(column: &Column, shop_zone: &TimeZone) -> Option<String> {
    let stored = column.stored()?;
    let zone_name = |zone: &TimeZone| match zone.iana_name() {
        Some(name) => name.to_string(),
        None => zone.to_offset(jiff::Timestamp::UNIX_EPOCH).to_string(),
    };
    let spelling = match &stored.spelling {
        Some(Spelling::Pattern { pattern, zone }) => {
            format!("{pattern:?} {:?}", zone.as_ref().map(zone_name))
        }
        other => format!("{other:?}"),
    };
    let reading = (&stored.prefix, stored.part, stored.separator, stored.case);
    Some(format!(
        "{} {:?} {:?} {spelling} {} {:?} {reading:?} {:?}",
        column.ty.name(),
        stored.path,
        stored.other_names,
        stored.cents,
        stored.amount,
        column.ty.has_day().then(|| zone_name(shop_zone)),
    ))
}

/// A time as it is stored, if it fits.
pub fn nanoseconds(nanoseconds: i128) -> Option<i64> {
    NANOSECONDS
        .contains(&nanoseconds)
        .then_some(nanoseconds as i64)
}

/// A date as it is stored, if every SQL engine's calendar has it.
pub fn day_number(date: jiff::civil::Date) -> Option<Day> {
    (date.year() >= 1).then(|| day_of(date))
}

impl Cells {
    /// `extent` is widened to take the value in.
    pub fn of(value: &Value, zone: &TimeZone, extent: &mut Extent) -> Self {
        let mut cells = Self::default();
        match value {
            Value::Null => {}
            Value::Unreadable => {
                extent.has_unreadable = true;
                cells.odd = UNREADABLE.into();
            }
            Value::Number(number) if let Some((digits, scale)) = number.digits_and_scale() => {
                let length = digits.unsigned_abs().max(1).ilog10() + 1;
                extent.scale = extent.scale.max(scale);
                extent.whole_digits = extent.whole_digits.max(length.saturating_sub(scale));
                cells.main = digits.into();
                cells.detail = scale.into();
            }
            Value::Time(instant) if let Some(count) = nanoseconds(instant.as_nanosecond()) => {
                cells.main = count.into();
                cells.detail = zone.to_offset(*instant).seconds().into();
            }
            Value::Date(date) if let Some(day) = day_number(*date) => cells.main = day.into(),
            Value::Text(text) => cells.main = text.as_str().into(),
            Value::Bool(truth) => cells.main = (*truth).into(),
            Value::List(values) => {
                let texts = values.iter().filter_map(|value| value.text(zone));
                cells.main = serde_json::Value::from_iter(texts.map(String::from))
                    .to_string()
                    .into();
            }
            misfit => {
                extent.has_misfit = true;
                cells.odd = misfit.text(&TimeZone::UTC).map(String::from).into();
            }
        }
        cells
    }

    /// The value that [`Cells::of`] was given; `None` if these are no cells of such a value.
    pub fn value(&self, ty: Type) -> Option<Value> {
        match self.odd.as_str() {
            Some(UNREADABLE) => return Some(Value::Unreadable),
            Some(text) => return Value::parse(text, ty, &TimeZone::UTC),
            None if self.main.is_null() => return Some(Value::Null),
            None => {}
        }
        let main = &self.main;
        Some(match ty {
            Type::Number => {
                let number = Number::from(main.as_i64()?);
                Value::Number(number.shifted(-self.detail.as_i64()?).ok()?)
            }
            Type::Time => {
                Value::Time(jiff::Timestamp::from_nanosecond(main.as_i64()?.into()).ok()?)
            }
            Type::Date => Value::Date(date_of(main.as_i64()?.try_into().ok()?)),
            Type::Bool => Value::Bool(main.as_bool()?),
            Type::Text => Value::Text(main.as_str()?.into()),
            _ => {
                let texts: Vec<String> = serde_json::from_str(main.as_str()?).ok()?;
                let parse = |text: &String| Value::parse(text, ty.element()?, &TimeZone::UTC);
                Value::List(texts.iter().map(parse).collect::<Option<_>>()?)
            }
        })
    }

    pub fn get_mut(&mut self, cell: Cell) -> &mut serde_json::Value {
        match cell {
            Cell::Main => &mut self.main,
            Cell::Detail => &mut self.detail,
            Cell::Odd => &mut self.odd,
        }
    }
}

impl Extent {
    pub fn widen(&mut self, other: Self) {
        self.whole_digits = self.whole_digits.max(other.whole_digits);
        self.scale = self.scale.max(other.scale);
        self.has_unreadable |= other.has_unreadable;
        self.has_misfit |= other.has_misfit;
    }
}

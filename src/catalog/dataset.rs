//! What the rows of a dataset mean: their fields, links and metrics, and which items count as rows at all.

use indexmap::IndexMap;
use jiff::civil::Date;

use super::stored::Stored;
use super::{ColumnId, DatasetId};
use crate::hint;
use crate::value::{Measure, Type, Value};

#[derive(Clone, Debug, Default)]
pub struct Dataset {
    pub id: DatasetId,
    pub name: String,
    pub description: Option<String>,
    /// The dataset whose items hold this one's rows as a nested list.
    pub parent: Option<DatasetId>,
    /// For lines that are items of their own, the position of the link to the item that they are lines of.
    pub parent_link: Option<usize>,
    /// Where an item keeps its lines: this dataset's rows, or those that `any_line` looks at.
    pub lines_path: Option<Vec<String>>,
    /// All that can be read or looked up, including the attributes that no expression can name.
    pub columns: Vec<Column>,
    /// All that an expression can name. A linked field's name has a dot.
    pub fields: IndexMap<String, Field>,
    pub metrics: IndexMap<String, Formula>,
    pub links: Vec<Link>,
    pub date_field: Option<ColumnId>,
    pub first_date: Option<Date>,
    pub label: Option<String>,
    /// The fields that together tell one item from all others, if any do. Links lead to them.
    pub key_fields: Vec<ColumnId>,
    /// That field, where there is just one.
    pub identity: Option<ColumnId>,
    /// What tells this dataset's items from others that are kept with them.
    pub kind_tests: Vec<KindTest>,
    pub ttl: Option<ColumnId>,
    /// How long after its own date a row expires.
    pub retention_days: Option<u16>,
    pub scope: Option<Scope>,
}

/// One value of a row, read from an attribute or fetched through a link.
#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub ty: Type,
    /// It belongs to a nested line, not to the item.
    pub per_line: bool,
    pub origin: Origin,
    /// The values that the config lists, if any.
    pub values: Vec<Value>,
    /// It has no value but those. Otherwise the list only tells the planner which partitions to expect.
    pub is_closed: bool,
    /// For an amount, the column that says which currency it is in.
    pub currency: Option<ColumnId>,
    pub measure: Option<Measure>,
    /// Every item has it.
    pub required: bool,
    /// The time whose day in the shop's zone this date is.
    pub day_of: Option<ColumnId>,
    /// For a date or time: it can be later than today.
    pub may_lie_ahead: bool,
}

#[derive(Clone, Debug)]
pub enum Origin {
    Stored(Stored),
    Linked {
        /// A position in [`Dataset::links`].
        link: usize,
        /// A position in the target's [`Dataset::linkable_fields`].
        field: usize,
    },
    /// A link's key of several fields, as a list of their values.
    Key(Vec<ColumnId>),
}

/// A name that expressions can use.
#[derive(Clone, Debug)]
pub struct Field {
    pub ty: Type,
    pub per_line: bool,
    pub description: Option<String>,
    /// The tools have an enum parameter for it.
    pub parameter: bool,
    pub definition: Definition,
}

#[derive(Clone, Debug)]
pub enum Definition {
    Column {
        column: ColumnId,
        default: Option<Value>,
    },
    Computed(Formula),
}

/// An expression from the config, and its line there.
#[derive(Clone, Debug, PartialEq)]
pub struct Formula {
    pub text: String,
    pub line: usize,
}

#[derive(Clone, Debug)]
pub struct Link {
    pub name: String,
    pub target: DatasetId,
    pub by: ColumnId,
}

/// Patterns of which an attribute of each of the dataset's items fits one, or of which it fits none.
#[derive(Clone, Debug)]
pub struct KindTest {
    pub column: ColumnId,
    /// For each, its fixed texts, with anything between them.
    pub patterns: Vec<Vec<String>>,
    pub must_fit: bool,
}

#[derive(Clone, Debug)]
pub struct Scope {
    pub column: ColumnId,
    pub claim: String,
    /// The claim value that stands for every row.
    pub all: Option<String>,
}

/// A date, a time, or a pair in which the date is the time's day.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Calendar {
    pub date: Option<ColumnId>,
    pub time: Option<ColumnId>,
}

impl Dataset {
    pub fn is_lines(&self) -> bool {
        self.parent.is_some()
    }

    /// The fields of a row. Those of an order's lines are not among them: only `any_line` reaches those.
    pub fn row_fields(&self) -> impl Iterator<Item = (&String, &Field)> {
        self.fields
            .iter()
            .filter(|(_, field)| self.is_lines() || !field.per_line)
    }

    /// The fields that a link to this dataset offers.
    pub fn linkable_fields(&self) -> impl Iterator<Item = (&String, &Field)> {
        self.row_fields()
            .filter(|(_, field)| match field.definition {
                Definition::Column { column, .. } => self.columns[column].stored().is_some(),
                Definition::Computed(_) => true,
            })
    }

    /// The column of a field that is stored or linked.
    pub fn column_of(&self, name: &str) -> Result<ColumnId, String> {
        match self.fields.get(name).map(|field| &field.definition) {
            Some(Definition::Column { column, .. }) => Ok(*column),
            _ => self.stored_field(name),
        }
    }

    /// For lines that are items of their own, the column that holds a field of their parent.
    pub fn parents_column(&self, field: &str) -> Option<ColumnId> {
        self.column_of(&format!("{}.{field}", self.links[self.parent_link?].name))
            .ok()
    }

    /// `column`, after all those that must have their values before it can.
    pub fn with_prerequisites(&self, column: ColumnId) -> Vec<ColumnId> {
        let before = match &self.columns[column].origin {
            Origin::Stored(_) => &[][..],
            Origin::Linked { link, .. } => std::slice::from_ref(&self.links[*link].by),
            Origin::Key(parts) => parts,
        };
        before
            .iter()
            .flat_map(|earlier| self.with_prerequisites(*earlier))
            .chain([column])
            .collect()
    }

    /// The column of a field that the item itself stores.
    pub fn stored_field(&self, name: &str) -> Result<ColumnId, String> {
        let Some(field) = self.fields.get(name) else {
            let choices = hint::choices(name, self.fields.keys().map(String::as_str));
            return Err(format!("{} has no field `{name}`. {choices}", self.name));
        };
        match field.definition {
            Definition::Column { column, .. } if self.columns[column].stored().is_some() => {
                Ok(column)
            }
            _ => Err(format!(
                "{name} is computed or linked, and a stored field is needed here."
            )),
        }
    }

    /// The column that holds the key by which a linked column is found.
    pub fn link_key(&self, column: ColumnId) -> Option<ColumnId> {
        match self.columns[column].origin {
            Origin::Linked { link, .. } => Some(self.links[link].by),
            Origin::Stored(_) | Origin::Key(_) => None,
        }
    }

    pub fn is_scope(&self, column: ColumnId) -> bool {
        self.scope
            .as_ref()
            .is_some_and(|scope| scope.column == column)
    }

    /// Whether only a question can give a column's value: neither a closed list nor the caller's scope does.
    pub fn is_open_ended(&self, column: ColumnId) -> bool {
        self.columns[column].values.is_empty() && !self.is_scope(column)
    }

    /// The closed list of a column's values that callers may learn, which is never that of the scope.
    pub fn public_values(&self, column: ColumnId) -> &[Value] {
        if self.is_scope(column) || !self.columns[column].is_closed {
            &[]
        } else {
            &self.columns[column].values
        }
    }

    /// The date column and the time column that tell the same day as `column`.
    pub fn calendar(&self, column: ColumnId) -> Calendar {
        if self.columns[column].ty == Type::Date {
            Calendar {
                date: Some(column),
                time: self.columns[column].day_of,
            }
        } else {
            let date = self
                .columns
                .iter()
                .position(|other| other.day_of == Some(column));
            Calendar {
                date,
                time: Some(column),
            }
        }
    }

    /// Whether `column` tells the day that questions mean by default.
    pub fn is_own_date(&self, column: ColumnId) -> bool {
        self.date_field
            .is_some_and(|own| self.calendar(own).has(column))
    }

    /// Whether a row's date can be later than today.
    pub fn may_lie_ahead(&self, calendar: Calendar) -> bool {
        calendar
            .columns()
            .all(|column| self.columns[column].may_lie_ahead)
    }

    pub fn add_column(&mut self, column: Column) -> ColumnId {
        self.columns.push(column);
        self.columns.len() - 1
    }

    /// Adds a column that no expression can name.
    pub fn add_hidden(&mut self, attribute: &str, ty: Type) -> ColumnId {
        let stored = Stored::at(vec![attribute.into()]);
        self.add_column(Column::new(attribute, ty, Origin::Stored(stored)))
    }
}

impl Column {
    /// An optional column of the item, with no list of values.
    pub fn new(name: &str, ty: Type, origin: Origin) -> Self {
        Self {
            name: name.into(),
            ty,
            per_line: false,
            origin,
            values: Vec::new(),
            is_closed: true,
            currency: None,
            measure: None,
            required: false,
            day_of: None,
            may_lie_ahead: true,
        }
    }

    pub fn stored(&self) -> Option<&Stored> {
        match &self.origin {
            Origin::Stored(stored) => Some(stored),
            Origin::Linked { .. } | Origin::Key(_) => None,
        }
    }
}

impl Calendar {
    pub fn has(self, column: ColumnId) -> bool {
        self.date == Some(column) || self.time == Some(column)
    }

    pub fn columns(self) -> impl Iterator<Item = ColumnId> {
        self.date.into_iter().chain(self.time)
    }

    /// The column that gives a row's day most cheaply.
    pub fn column(self) -> ColumnId {
        self.date.or(self.time).unwrap_or_default()
    }
}

//! The two tools that each dataset gives, and which parameters each has.

use crate::catalog::{Dataset, DatasetId};
use crate::input::{self, Parameter, Use};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Query,
    Aggregate,
}

#[derive(Clone, Copy)]
pub struct DatasetTool {
    pub dataset: DatasetId,
    pub kind: Kind,
}

/// A parameter of one tool.
pub enum ToolParameter<'a> {
    /// One that every dataset's tools have.
    Common(&'static Parameter),
    /// The name of a field that the config marks as a parameter.
    Field(&'a str),
}

impl DatasetTool {
    pub fn parameters(self, dataset: &Dataset) -> Vec<ToolParameter<'_>> {
        let mut parameters = Vec::new();
        if !date_fields(dataset).is_empty() {
            parameters.extend(input::parameters(Use::Dates).map(ToolParameter::Common));
        }
        let fields = dataset.row_fields().filter(|(_, field)| field.parameter);
        parameters.extend(fields.map(|(name, _)| ToolParameter::Field(name)));
        let own = match self.kind {
            Kind::Query => Use::List,
            Kind::Aggregate => Use::Groups,
        };
        parameters.extend(input::parameters(own).map(ToolParameter::Common));
        parameters
    }

    pub fn parameter_names(self, dataset: &Dataset) -> Vec<&str> {
        self.parameters(dataset)
            .iter()
            .map(ToolParameter::name)
            .collect()
    }
}

impl<'a> ToolParameter<'a> {
    pub fn name(&self) -> &'a str {
        match self {
            Self::Common(parameter) => &parameter.name,
            Self::Field(name) => name,
        }
    }
}

/// The fields that `date_field` can name.
pub fn date_fields(dataset: &Dataset) -> Vec<&str> {
    // Lines that are items of their own have their parent's dates under plain names too.
    let dates = dataset.row_fields().filter(|(name, field)| {
        field.ty.has_day() && !name.contains('.') && dataset.column_of(name).is_ok()
    });
    dates.map(|(name, _)| name.as_str()).collect()
}

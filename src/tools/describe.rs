//! What Claude is told of the tools. All that the datasets share is said once, in `guide.md`.

use indexmap::IndexSet;
use serde::Serialize;
use serde_json::{Map, Value as Json, json};

use super::check::RowLimits;
use super::dataset::{DatasetTool, Kind, ToolParameter, date_fields};
use crate::catalog::{
    Catalog, ColumnId, Dataset, Definition, Field, Index, Link, Origin, Template,
};

const WHOLE: &str = "It can be read whole: for all time, give no dates.";

/// A tool as the Messages API describes one.
#[derive(Clone, Debug, Serialize)]
pub struct Spec {
    /// Up to 64 ASCII letters, digits, `_` or `-`.
    pub name: String,
    /// What the tool does, and when to use it. This is all that Claude knows of it.
    pub description: String,
    /// The JSON Schema of its input, which must be an object.
    pub input_schema: Json,
}

/// How to use the tools, and the owner's words about the data.
pub fn guide(catalog: &Catalog) -> String {
    let zone = catalog.zone_name();
    let notes = catalog.notes.as_deref().unwrap_or_default();
    let currency = catalog.currency.as_ref();
    let currency = currency.map_or(String::new(), |code| format!("Its currency is {code}. "));
    let shop = format!(
        "The shop's zone is {zone}, and weeks start on {:?}. {currency}{notes}",
        catalog.week_start
    );
    // The shop comes first, since some MCP clients keep only the start.
    format!(
        "{}\n\n{}",
        shop.trim_end(),
        include_str!("guide.md").trim_end()
    )
}

pub fn spec(catalog: &Catalog, tool: DatasetTool) -> Spec {
    let describer = Describer {
        catalog,
        dataset: &catalog.datasets[tool.dataset],
    };
    let dataset = &describer.dataset.name;
    let (name, description) = match tool.kind {
        Kind::Query => (
            format!("query_{dataset}"),
            format!(
                "Lists rows of {dataset}. Use it to find or show particular rows. It returns the first rows and the count \
                 of all that match, but no totals: never add rows up. {}",
                describer.contents()
            ),
        ),
        Kind::Aggregate => (
            format!("aggregate_{dataset}"),
            format!(
                "Computes exact figures over all matching rows of {dataset}. Use it for counts, sums, ratios, rankings and \
                 series. It returns a row for each group, not single rows. Its fields are those of query_{dataset}.{}",
                describer.metrics()
            ),
        ),
    };
    let mut properties = Map::new();
    for parameter in tool.parameters(describer.dataset) {
        properties.insert(
            parameter.name().into(),
            describer.schema(&parameter, tool.kind),
        );
    }
    Spec {
        name,
        description,
        input_schema: json!({"type": "object", "properties": properties}),
    }
}

struct Describer<'a> {
    catalog: &'a Catalog,
    dataset: &'a Dataset,
}

impl Describer<'_> {
    fn contents(&self) -> String {
        let dataset = self.dataset;
        let own = dataset
            .row_fields()
            .filter(|(name, field)| field.per_line == dataset.is_lines() && self.is_listed(name));
        let fields: Vec<String> = own.map(|(name, field)| self.field(name, field)).collect();
        let mut lines = vec![
            dataset.description.clone().unwrap_or_default(),
            format!("Fields: {}.", fields.join("; ")),
        ];
        lines.extend(self.chains());
        lines.push(self.presence());
        if let Some(parent) = self.catalog.parent(dataset) {
            lines.push(format!("A row also has the fields of {}, and is read in the same ways. count(*) counts lines.", parent.name));
            return lines.join("\n");
        }
        if dataset.lines_path.is_some() {
            let of_lines = dataset
                .fields
                .iter()
                .filter(|(name, field)| field.per_line && self.is_listed(name));
            let names: Vec<&str> = of_lines.map(|(name, _)| name.as_str()).collect();
            lines.push(format!("Inside any_line: {}.", names.join(", ")));
        }
        if let Some(lines_of_it) = self
            .catalog
            .separate_lines(dataset)
            .filter(|_| dataset.lines_path.is_none())
        {
            lines.push(format!(
                "Inside any_line: the fields of {}.",
                lines_of_it.name
            ));
        }
        if let Some(parent) = self.catalog.linked_parent(dataset) {
            lines.push(format!(
                "A row is a line of one of {}, has its fields too, and can be read by its dates.",
                parent.name
            ));
        }
        lines.extend(self.start_of_data());
        lines.push(self.bounds());
        lines.join("\n")
    }

    /// A chain's fields and a parent's are those of their own datasets, and are not listed again.
    fn is_listed(&self, name: &str) -> bool {
        let origin = self
            .dataset
            .column_of(name)
            .map(|column| &self.dataset.columns[column].origin);
        let Ok(&Origin::Linked { link, .. }) = origin else {
            return true;
        };
        !self.dataset.links[link].name.contains('.') && self.dataset.parent_link != Some(link)
    }

    fn chains(&self) -> Option<String> {
        let dataset = self.dataset;
        let is_own_chain = |link: &&Link| {
            link.name.matches('.').count() == 1
                && dataset.columns[link.by].per_line == dataset.is_lines()
        };
        let chains = dataset.links.iter().filter(is_own_chain);
        let each: Vec<String> = chains
            .map(|link| {
                format!(
                    "{}.* is a row of {}",
                    link.name, self.catalog.datasets[link.target].name
                )
            })
            .collect();
        (!each.is_empty()).then(|| format!("Links chain, up to four deep: {}.", each.join("; ")))
    }

    /// In DynamoDB most attributes are optional, so the few that are not are the shorter list.
    fn presence(&self) -> String {
        let is_always_there = |field: &Field| match &field.definition {
            Definition::Column { column, default } => {
                default.is_some() || self.dataset.columns[*column].required
            }
            Definition::Computed(_) => false,
        };
        let present = self
            .dataset
            .row_fields()
            .filter(|(_, field)| is_always_there(field));
        let names: Vec<&str> = present.map(|(name, _)| name.as_str()).collect();
        if names.is_empty() {
            return "Any field may be null.".into();
        }
        format!("Never null: {}. Any other field may be.", names.join(", "))
    }

    fn field(&self, name: &str, field: &Field) -> String {
        let values = self.listed_values(field);
        let mut about = if values.is_empty() {
            field.ty.name().into()
        } else {
            values.join("|")
        };
        if let Definition::Computed(formula) = &field.definition {
            about += &format!(" = {}", formula.text);
        }
        if let Definition::Column { column, .. } = field.definition
            && let Some(currency) = self.dataset.columns[column].currency
        {
            about += &format!(", in the row's {}", self.dataset.columns[currency].name);
        }
        if let Some(description) = &field.description {
            about += &format!(": {}", description.trim_end_matches('.'));
        }
        format!("{name} ({about})")
    }

    fn listed_values(&self, field: &Field) -> Vec<String> {
        let Definition::Column { column, .. } = field.definition else {
            return Vec::new();
        };
        let values = self.dataset.public_values(column).iter();
        values
            .filter_map(|value| value.text(&self.catalog.zone))
            .map(String::from)
            .collect()
    }

    fn start_of_data(&self) -> Option<String> {
        match (self.dataset.retention_days, self.dataset.first_date) {
            (Some(days), _) => Some(format!(
                "Only the last {days} days are kept, today included."
            )),
            (None, Some(first)) => Some(format!("The data starts on {first}.")),
            (None, None) => None,
        }
    }

    fn bounds(&self) -> String {
        let storage = self.catalog.storage(self.dataset);
        if storage.may_scan || self.catalog.is_copied(self.dataset) {
            return WHOLE.into();
        }
        let each = storage.indexes.iter().map(|index| self.bound_of(index));
        let bounds: IndexSet<String> = each.filter(|bound| !bound.is_empty()).collect();
        let is_by_own_date = |bound: &String| {
            self.dataset
                .stored_field(bound)
                .is_ok_and(|column| self.dataset.is_own_date(column))
        };
        if self.dataset.first_date.is_some() && bounds.iter().any(is_by_own_date) {
            return WHOLE.into();
        }
        format!(
            "A read must be bounded by one of: {}.",
            Vec::from_iter(bounds).join("; ")
        )
    }

    /// What a call must give for one index to serve it.
    fn bound_of(&self, index: &Index) -> String {
        let is_open = |column: &ColumnId| self.dataset.is_open_ended(*column);
        let mut columns: Vec<ColumnId> = index
            .partition
            .iter()
            .flat_map(Template::columns)
            .filter(is_open)
            .collect();
        if columns.is_empty() {
            columns.extend(index.sort.iter().flat_map(Template::columns).find(is_open));
        }
        let mut parts: Vec<&str> = columns
            .iter()
            .map(|column| self.dataset.columns[*column].name.as_str())
            .collect();
        parts.extend(
            index
                .condition
                .as_ref()
                .map(|formula| formula.text.as_str()),
        );
        parts.join(" with ")
    }

    fn metrics(&self) -> String {
        let own = self.catalog.own_metrics(self.dataset);
        own.map(|(name, formula)| format!("\nNamed metric: {name} = {}", formula.text))
            .collect()
    }

    /// The input's own schema for a parameter, with what depends on the dataset or the tool added.
    fn schema(&self, parameter: &ToolParameter, kind: Kind) -> Json {
        let common = match parameter {
            ToolParameter::Common(common) => common,
            ToolParameter::Field(name) => {
                let mut schema = json!({"type": "string", "description": format!("Only rows with this {name}.")});
                let values = self.listed_values(&self.dataset.fields[*name]);
                if !values.is_empty() {
                    schema["enum"] = values.into();
                }
                return schema;
            }
        };
        let mut schema = common.schema.clone();
        let mut description = schema["description"]
            .as_str()
            .unwrap_or_default()
            .to_string();
        if common.name == "date_field" {
            schema["enum"] = date_fields(self.dataset).into();
            if let Some(own) = self.dataset.date_field {
                description += &format!(" Default {}.", self.dataset.columns[own].name);
            }
        } else if common.name == "limit" {
            let RowLimits { most, list_default } = RowLimits::RESULT;
            let default = if kind == Kind::Query {
                list_default
            } else {
                most
            };
            description += &format!(" default {default}, at most {most}.");
        }
        schema["description"] = description.into();
        schema
    }
}

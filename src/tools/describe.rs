//! What Claude is told of the tools. All that the datasets share is said once, in `guide.md`.

use serde_json::{Value as Json, json};

use super::Spec;
use super::dataset::{DEFAULT_LIST_ROWS, DatasetTool, Kind, MAX_ROWS, date_fields};
use crate::catalog::{Catalog, Dataset, Definition, Field};

/// How to use the tools, and the owner's words about the data.
pub fn guide(catalog: &Catalog) -> String {
    let (zone, week_start, notes) = (
        catalog.zone_name(),
        catalog.week_start,
        catalog.notes.as_deref().unwrap_or_default(),
    );
    let shop = format!("The shop's zone is {zone}, and weeks start on {week_start:?}. {notes}");
    format!("{}\n{}", include_str!("guide.md"), shop.trim_end())
}

pub fn spec(catalog: &Catalog, tool: DatasetTool) -> Spec {
    let dataset = &catalog.datasets[tool.dataset];
    let name = &dataset.name;
    let (verb, description) = match tool.kind {
        Kind::Query => (
            "query",
            format!(
                "Lists rows of {name}. Use it to find or show particular rows. It returns the first rows and the count \
                 of all that match, but no totals: never add rows up. {}",
                contents(catalog, dataset)
            ),
        ),
        Kind::Aggregate => (
            "aggregate",
            format!(
                "Computes exact figures over all matching rows of {name}. Use it for counts, sums, ratios, rankings and \
                 series. It returns a row for each group, not single rows. Its fields are those of query_{name}.{}",
                metrics(catalog, dataset)
            ),
        ),
    };
    let properties = tool.parameters(catalog).into_iter().map(|name| {
        (
            name.to_string(),
            parameter(catalog, dataset, tool.kind, name),
        )
    });
    let input_schema = json!({"type": "object", "properties": Json::Object(properties.collect())});
    Spec {
        name: format!("{verb}_{name}"),
        description,
        input_schema,
    }
}

fn contents(catalog: &Catalog, dataset: &Dataset) -> String {
    let own = |(_, field): &(&String, &Field)| field.per_line == dataset.is_lines();
    let fields: Vec<_> = dataset
        .row_fields()
        .filter(own)
        .map(|(name, field)| describe_field(catalog, dataset, name, field))
        .collect();
    let mut text = format!(
        "{}\nFields: {}.",
        dataset.description.as_deref().unwrap_or_default(),
        fields.join("; ")
    );
    if let Some(parent) = &dataset.parent {
        return text
            + &format!(
                "\nA row also has the fields of {parent}, and is read in the same ways. count(*) counts lines."
            );
    }
    if dataset.lines_path.is_some() {
        let lines = dataset
            .fields
            .iter()
            .filter(|(_, field)| field.per_line)
            .map(|(name, _)| name.as_str());
        text += &format!(
            "\nInside any_line: {}.",
            lines.collect::<Vec<_>>().join(", ")
        );
    }
    let keys = dataset.indexes.iter().filter_map(|index| {
        let is_open = |column: &usize| dataset.is_open_ended(*column);
        let mut columns: Vec<_> = index
            .partition
            .iter()
            .flat_map(|template| template.columns())
            .filter(is_open)
            .collect();
        if columns.is_empty() {
            columns.extend(
                index
                    .sort
                    .iter()
                    .flat_map(|template| template.columns())
                    .find(is_open),
            );
        }
        let names = columns
            .iter()
            .map(|column| dataset.columns[*column].name.clone());
        names
            .chain(index.condition.iter().map(|formula| formula.text.clone()))
            .reduce(|all, name| format!("{all} with {name}"))
    });
    let keys: indexmap::IndexSet<_> = keys.collect();
    match dataset.may_scan {
        true => text + "\nIt can be read whole.",
        false => {
            text + &format!(
                "\nA read must be bounded by one of: {}.",
                Vec::from_iter(keys).join("; ")
            )
        }
    }
}

fn listed_values(catalog: &Catalog, dataset: &Dataset, field: &Field) -> Vec<String> {
    let Definition::Column { column, .. } = field.definition else {
        return Vec::new();
    };
    dataset
        .public_values(column)
        .iter()
        .filter_map(|value| value.text(&catalog.zone).map(String::from))
        .collect()
}

fn describe_field(catalog: &Catalog, dataset: &Dataset, name: &str, field: &Field) -> String {
    let values = listed_values(catalog, dataset, field);
    let kind = if values.is_empty() {
        field.ty.name().into()
    } else {
        values.join("|")
    };
    let formula = if let Definition::Computed(formula) = &field.definition {
        format!(" = {}", formula.text)
    } else {
        String::new()
    };
    let description = field
        .description
        .as_ref()
        .map(|text| format!(": {}", text.trim_end_matches('.')))
        .unwrap_or_default();
    format!("{name} ({kind}{formula}{description})")
}

fn metrics(catalog: &Catalog, dataset: &Dataset) -> String {
    catalog
        .own_metrics(dataset)
        .map(|(name, formula)| format!("\nNamed metric: {name} = {}", formula.text))
        .collect()
}

fn parameter(catalog: &Catalog, dataset: &Dataset, kind: Kind, name: &str) -> Json {
    let text = |description: &str| json!({"type": "string", "description": description});
    let list = |description: &str| json!({"type": "array", "items": {"type": "string"}, "description": description});
    match name {
        "date" => text("One day, YYYY-MM-DD."),
        "from" => text("First day."),
        "to" => text("Last day."),
        "date_field" => {
            let own = dataset
                .date_field
                .map(|column| format!(" Default {}.", dataset.columns[column].name))
                .unwrap_or_default();
            json!({"type": "string", "enum": date_fields(dataset), "description": format!("The date that the days refer to.{own}")})
        }
        "where" => text("Condition on rows."),
        "fields" => list("Columns: `expr` or `expr as name`. Default: all but linked fields."),
        "group_by" => list("Each `expr` or `expr as name`."),
        "metrics" => list("Each `expr as name`, or a named metric."),
        "having" => text("Condition on groups."),
        "order_by" => list("Each `expr` or `expr desc`."),
        "limit" => {
            let default = if kind == Kind::Query {
                DEFAULT_LIST_ROWS
            } else {
                MAX_ROWS
            };
            json!({"type": "integer", "description": format!("Rows shown: default {default}, at most {MAX_ROWS}.")})
        }
        "limit_by" => {
            json!({"type": "object", "description": "The first n groups of each kind: {\"n\": 3, \"per\": [\"alias\"]}."})
        }
        "then" => {
            json!({"type": "object", "description": "group_by, metrics, having, order_by and limit again, over the groups."})
        }
        field => {
            let (mut schema, values) = (
                text(&format!("Only rows with this {field}.")),
                listed_values(catalog, dataset, &dataset.fields[field]),
            );
            if !values.is_empty() {
                schema["enum"] = values.into();
            }
            schema
        }
    }
}

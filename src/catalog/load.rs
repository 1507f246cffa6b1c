//! From the config's text to a [`Catalog`]: fields, lines, links and scopes. Every error gives its line.

use jiff::civil::Weekday;
use jiff::tz::TimeZone;
use serde::Deserialize;
use toml::Spanned;

use super::file::{self, FieldType, Text, Texts};
use super::*;

/// `aggregate_` and the name must fit the API's 64 characters.
const MAX_NAME: usize = 54;
const TOOL_PARAMETERS: [&str; 13] = [
    "date",
    "from",
    "to",
    "date_field",
    "where",
    "fields",
    "group_by",
    "metrics",
    "having",
    "order_by",
    "limit",
    "limit_by",
    "then",
];

impl Catalog {
    /// Checks all but the config's expressions, which `expr::check_config` does.
    pub fn parse(text: &str) -> Result<Self, ConfigError> {
        let file: file::File = toml::from_str(text).map_err(|error| ConfigError {
            line: line_at(text, error.span().map_or(0, |span| span.start)),
            message: error.message().trim().into(),
        })?;
        let zone = zone_named(file.timezone.get_ref()).map_err(|message| ConfigError {
            line: line_at(text, file.timezone.span().start),
            message,
        })?;
        let loader = Loader { text, zone };
        let week_start = match &file.week_starts {
            Some(name) => loader.at(name, weekday_named(name.get_ref()))?,
            None => Weekday::Monday,
        };
        Ok(Self {
            datasets: loader.datasets(&file)?,
            zone: loader.zone,
            notes: file.notes,
            week_start,
        })
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    text.bytes()
        .take(offset)
        .filter(|byte| *byte == b'\n')
        .count()
        + 1
}

fn weekday_named(name: &str) -> Result<Weekday, String> {
    let found = Weekday::Monday
        .cycle_forward()
        .take(7)
        .find(|day| format!("{day:?}").eq_ignore_ascii_case(name));
    found.ok_or_else(|| format!("`{name}` is no day of the week. Write one such as \"sunday\"."))
}

pub(super) struct Loader<'a> {
    text: &'a str,
    zone: TimeZone,
}

impl Loader<'_> {
    /// Gives a failure the line of `place`.
    pub fn at<P, T>(
        &self,
        place: &Spanned<P>,
        outcome: Result<T, String>,
    ) -> Result<T, ConfigError> {
        outcome.map_err(|message| ConfigError {
            line: line_at(self.text, place.span().start),
            message,
        })
    }

    pub fn require<P>(
        &self,
        holds: bool,
        place: &Spanned<P>,
        message: &str,
    ) -> Result<(), ConfigError> {
        self.at(place, if holds { Ok(()) } else { Err(message.into()) })
    }

    pub fn formula(&self, text: &Text) -> Formula {
        Formula {
            text: text.get_ref().clone(),
            line: line_at(self.text, text.span().start),
        }
    }

    fn datasets(&self, file: &file::File) -> Result<Vec<Dataset>, ConfigError> {
        self.require(
            !file.datasets.is_empty(),
            &file.timezone,
            "Add a [datasets.NAME] table, or run `dynask init`.",
        )?;
        let scoped = file.datasets.values().any(|raw| {
            raw.scope
                .as_ref()
                .is_some_and(|scope| scope.get_ref().is_table())
        });
        let mut datasets = Vec::new();
        for (name, raw) in &file.datasets {
            let plain = name
                .get_ref()
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
            let fits = (1..=MAX_NAME).contains(&name.get_ref().len());
            self.require(
                plain && fits,
                name,
                "A dataset's name is 1 to 54 ASCII letters, digits, _ or -.",
            )?;
            let open = scoped && raw.lines.is_none() && raw.scope.is_none();
            self.require(
                !open,
                name,
                "Another dataset has a scope, so this one needs its own, or scope = \"shared\".",
            )?;
            datasets.push(if raw.lines.is_some() {
                Dataset::default()
            } else {
                self.table_dataset(name, raw)?
            });
        }
        // Links and lines need their targets' fields, so they follow.
        let targets = datasets.clone();
        for (dataset, raw) in datasets
            .iter_mut()
            .zip(file.datasets.values())
            .filter(|(_, raw)| raw.lines.is_none())
        {
            self.add_links(dataset, raw, &targets)?;
        }
        let parents = datasets.clone();
        for (at, (name, raw)) in file.datasets.iter().enumerate() {
            let Some(lines) = &raw.lines else { continue };
            let parent = self.table_named(&lines.of, &parents)?;
            let child = self.lines_dataset(name, raw, lines, &parents[parent], &targets)?;
            if datasets[parent].lines_path.is_none() {
                let Dataset {
                    columns,
                    fields,
                    links,
                    lines_path,
                    ..
                } = child.clone();
                datasets[parent] = Dataset {
                    columns,
                    fields,
                    links,
                    lines_path,
                    ..parents[parent].clone()
                };
            }
            datasets[at] = child;
        }
        Ok(datasets)
    }

    fn table_named(&self, name: &Text, datasets: &[Dataset]) -> Result<usize, ConfigError> {
        let wanted = name.get_ref();
        let found = datasets
            .iter()
            .position(|dataset| !wanted.is_empty() && dataset.name == *wanted)
            .ok_or_else(|| {
                let names = datasets
                    .iter()
                    .map(|dataset| dataset.name.as_str())
                    .filter(|name| !name.is_empty());
                format!(
                    "No dataset with a table is named `{wanted}`. {}",
                    hint::choices(wanted, names)
                )
            });
        self.at(name, found)
    }

    fn table_dataset(&self, name: &Text, raw: &file::Dataset) -> Result<Dataset, ConfigError> {
        let table = self.at(
            name,
            raw.table
                .clone()
                .ok_or("Add table = \"NAME\", or lines = { of, attribute }.".into()),
        )?;
        let mut dataset = Dataset {
            table,
            may_scan: raw.scan,
            ..Dataset::default()
        };
        self.add_own(&mut dataset, name, raw)?;
        if let Some(field) = &raw.date_field {
            let column = self.at(field, dataset.stored_field(field.get_ref()))?;
            self.require(
                dataset.columns[column].ty.has_day(),
                field,
                "date_field must be of type date or time.",
            )?;
            let calendar = dataset.calendar(column);
            for column in calendar.date.into_iter().chain(calendar.time) {
                let column = &mut dataset.columns[column];
                column.required = raw.fields.iter().all(|(name, raw)| {
                    *name.get_ref() != column.name || raw.required != Some(false)
                });
            }
            dataset.date_field = Some(column);
        }
        if let Some(date) = &raw.first_date
            && let Value::Date(date) = self.at(date, self.value(date.get_ref(), Type::Date))?
        {
            dataset.first_date = Some(date);
        }
        if let Some(rate) = &raw.read_units_per_second {
            self.require(
                *rate.get_ref() > 0.0,
                rate,
                "read_units_per_second must be above 0.",
            )?;
            dataset.read_rate = Some(*rate.get_ref());
        }
        if let Some(scope) = raw
            .scope
            .as_ref()
            .filter(|scope| scope.get_ref().as_str() != Some("shared"))
        {
            dataset.scope = Some(self.at(scope, scope_of(scope.get_ref(), &dataset))?);
        }
        self.add_keys(&mut dataset, raw)?;
        let reachable = dataset.may_scan || !dataset.indexes.is_empty();
        self.require(
            reachable,
            name,
            "Nothing can be read: add a key, an index, or scan = true.",
        )?;
        if let Some(label) = &raw.label {
            self.at(label, dataset.stored_field(label.get_ref()))?;
            self.require(
                dataset.identity().is_some(),
                label,
                "A label needs a key that is made of one field.",
            )?;
            dataset.label = Some(label.get_ref().clone());
        }
        Ok(dataset)
    }

    fn lines_dataset(
        &self,
        name: &Text,
        raw: &file::Dataset,
        lines: &file::Lines,
        parent: &Dataset,
        targets: &[Dataset],
    ) -> Result<Dataset, ConfigError> {
        let own = [
            raw.table.is_some()
                || raw.key.is_some()
                || !raw.indexes.is_empty()
                || !raw.number_keys.is_empty(),
            raw.date_field.is_some()
                || raw.first_date.is_some()
                || raw.label.is_some()
                || raw.ttl.is_some(),
            raw.scope.is_some() || raw.scan || raw.probe || raw.read_units_per_second.is_some(),
            !raw.only.is_empty() || !raw.except.is_empty() || raw.confirm.is_some(),
        ];
        let message =
            "Lines take only description, fields, metrics and links; the rest is their parent's.";
        self.require(!own.contains(&true), name, message)?;
        let lines_path = Some(self.at(name, names_of(&lines.attribute))?);
        let mut dataset = Dataset {
            parent: Some(parent.name.clone()),
            lines_path,
            ..parent.clone()
        };
        self.add_own(&mut dataset, name, raw)?;
        self.add_links(&mut dataset, raw, targets)?;
        Ok(dataset)
    }

    /// What every dataset has of its own: a name, fields and metrics.
    fn add_own(
        &self,
        dataset: &mut Dataset,
        name: &Text,
        raw: &file::Dataset,
    ) -> Result<(), ConfigError> {
        (dataset.name, dataset.description) = (name.get_ref().clone(), raw.description.clone());
        self.require(!raw.fields.is_empty(), name, "List at least one field.")?;
        for (name, field) in &raw.fields {
            self.add_field(dataset, name, field)?;
        }
        for (name, field) in &raw.fields {
            let Some(time) = &field.day_of else { continue };
            let date = self.at(name, dataset.stored_field(name.get_ref()))?;
            let column = self.at(time, dataset.stored_field(time.get_ref()))?;
            let fits =
                (dataset.columns[date].ty, dataset.columns[column].ty) == (Type::Date, Type::Time);
            self.require(
                fits && !dataset.is_lines(),
                time,
                "day_of goes on an item's date, and names its time field.",
            )?;
            dataset.columns[date].day_of = Some(column);
        }
        for (name, text) in &raw.metrics {
            self.require(
                !dataset.fields.contains_key(name.get_ref()),
                name,
                "A field has this name. Rename one.",
            )?;
            dataset
                .metrics
                .insert(name.get_ref().clone(), self.formula(text));
        }
        Ok(())
    }

    fn add_field(
        &self,
        dataset: &mut Dataset,
        name: &Text,
        raw: &file::Field,
    ) -> Result<(), ConfigError> {
        let plain = !name.get_ref().is_empty()
            && name
                .get_ref()
                .chars()
                .all(|c| c.is_alphanumeric() || c == '_');
        self.require(
            plain,
            name,
            "A field's name is letters, digits and _. Put the stored name in attribute = \"…\".",
        )?;
        let taken = dataset.fields.contains_key(name.get_ref());
        self.require(
            !taken,
            name,
            "The parent has a field of this name. Rename this one, and set its attribute.",
        )?;
        let ty = match raw.ty {
            FieldType::Text => Type::Text,
            FieldType::Number => Type::Number,
            FieldType::Bool => Type::Bool,
            FieldType::Date => Type::Date,
            FieldType::Time => Type::Time,
        };
        let listed = !raw.values.is_empty();
        self.require(
            !raw.parameter || listed,
            name,
            "A parameter needs its values = [...].",
        )?;
        let clashes = raw.parameter
            && (TOOL_PARAMETERS.contains(&name.get_ref().as_str()) || !name.get_ref().is_ascii());
        self.require(
            !clashes,
            name,
            "A parameter's name must be ASCII, and not one that the tools use, such as limit.",
        )?;
        let per_line = dataset.is_lines();
        let definition = if let Some(text) = &raw.compute {
            let stored =
                raw.attribute.is_some() || raw.stored.is_some() || raw.default.is_some() || listed;
            self.require(
                !stored,
                name,
                "A computed field takes no attribute, stored, default or values.",
            )?;
            Definition::Computed(self.formula(text))
        } else {
            let values: Result<_, _> = raw
                .values
                .iter()
                .map(|value| self.value(value, ty))
                .collect();
            dataset.columns.push(Column {
                name: name.get_ref().clone(),
                ty,
                per_line,
                source: Source::Stored(self.stored(name, raw, ty)?),
                values: self.at(name, values)?,
                required: raw.required == Some(true),
                day_of: None,
            });
            let default = raw
                .default
                .as_ref()
                .map(|value| self.at(value, self.value(value.get_ref(), ty)))
                .transpose()?;
            Definition::Column {
                column: dataset.columns.len() - 1,
                default,
            }
        };
        let field = Field {
            ty,
            per_line,
            description: raw.description.clone(),
            parameter: raw.parameter,
            definition,
        };
        dataset.fields.insert(name.get_ref().clone(), field);
        Ok(())
    }

    fn stored(&self, name: &Text, raw: &file::Field, ty: Type) -> Result<Stored, ConfigError> {
        let path = raw
            .attribute
            .as_ref()
            .map_or(Ok(vec![name.get_ref().clone()]), names_of);
        let mut stored = Stored::at(self.at(name, path)?);
        self.require(
            raw.prefix.is_none() || raw.part.is_none(),
            name,
            "Give prefix or part, not both.",
        )?;
        (stored.prefix, stored.part) = (
            raw.prefix.clone().unwrap_or_default(),
            raw.part.map(|part| part.get() - 1),
        );
        self.require(
            raw.zone.is_none() || ty == Type::Time,
            name,
            "Only a field of type time takes a zone.",
        )?;
        let zone = raw
            .zone
            .as_ref()
            .map(|zone| self.at(zone, zone_named(zone.get_ref())))
            .transpose()?;
        let spelling = match (
            raw.stored.as_ref().map(|stored| stored.get_ref().as_str()),
            ty,
        ) {
            (Some(spelling), Type::Date | Type::Time) => spelling,
            (None, Type::Date) => "YYYY-MM-DD",
            (None, Type::Time) => "rfc3339",
            (None, _) => return Ok(stored),
            (Some("cents"), Type::Number) => {
                return Ok(Stored {
                    cents: true,
                    ..stored
                });
            }
            (Some(_), _) => {
                return self.at(
                    name,
                    Err("stored is for dates and times, or \"cents\" for a number.".into()),
                );
            }
        };
        let spelling = self.at(name, Spelling::parse(spelling, zone))?;
        let timed = ty == Type::Date && spelling.precision() > Some(3);
        self.require(
            !timed,
            name,
            "What is stored so has a time of day. Set type = \"time\".",
        )?;
        Ok(Stored {
            spelling: Some(spelling),
            ..stored
        })
    }

    fn value(&self, value: &toml::Value, ty: Type) -> Result<Value, String> {
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), String::from);
        Value::parse(&text, ty, &self.zone).ok_or_else(|| format!("{value} is no {}.", ty.name()))
    }

    fn add_links(
        &self,
        dataset: &mut Dataset,
        raw: &file::Dataset,
        targets: &[Dataset],
    ) -> Result<(), ConfigError> {
        for (link_name, link) in &raw.links {
            let target_at = self.table_named(&link.dataset, targets)?;
            let (target, by) = (
                &targets[target_at],
                self.at(&link.by, dataset.stored_field(link.by.get_ref()))?,
            );
            let keyed = target
                .identity()
                .is_some_and(|key| target.columns[key].ty == dataset.columns[by].ty);
            self.require(
                keyed,
                &link.dataset,
                "A link's target needs a key made of one field, of the type of `by`.",
            )?;
            let (name, per_line) = (link_name.get_ref(), dataset.columns[by].per_line);
            self.require(
                dataset.links.iter().all(|link| link.name != *name),
                link_name,
                "The parent has this link.",
            )?;
            for (at, (field_name, field)) in target.linkable_fields().enumerate() {
                let name = format!("{name}.{field_name}");
                let values = target
                    .stored_field(field_name)
                    .map_or(Vec::new(), |c| target.public_values(c).to_vec());
                let source = Source::Linked {
                    link: dataset.links.len(),
                    field: at,
                };
                let definition = Definition::Column {
                    column: dataset.columns.len(),
                    default: None,
                };
                dataset.fields.insert(
                    name.clone(),
                    Field {
                        per_line,
                        parameter: false,
                        definition,
                        ..field.clone()
                    },
                );
                dataset.columns.push(Column {
                    name,
                    ty: field.ty,
                    per_line,
                    source,
                    values,
                    required: false,
                    day_of: None,
                });
            }
            dataset.links.push(Link {
                name: name.clone(),
                target: target_at,
                by,
            });
        }
        Ok(())
    }
}

fn names_of(path: &Texts) -> Result<Vec<String>, String> {
    let is_named = !path.each().is_empty() && !path.each().contains(&String::new());
    if is_named {
        Ok(path.each().to_vec())
    } else {
        Err("An attribute needs a name.".into())
    }
}

fn scope_of(value: &toml::Value, dataset: &Dataset) -> Result<Scope, String> {
    let raw = file::Scope::deserialize(value.clone()).map_err(|error| {
        format!(
            "{}. Write scope = {{ field = \"…\", claim = \"…\" }} or scope = \"shared\".",
            error.message().trim()
        )
    })?;
    Ok(Scope {
        column: dataset.stored_field(&raw.field)?,
        claim: raw.claim,
        all: raw.all,
    })
}

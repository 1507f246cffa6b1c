//! Loads what every dataset has of its own: its name, fields and metrics.

use super::{Entry, Loader, Loading};
use crate::catalog::amount::AmountFormat;
use crate::catalog::file::{self, Text};
use crate::catalog::{Column, Dataset, Definition, Field, Origin, Spelling, Stored, zone_named};
use crate::input;
use crate::value::{Measure, Type};

impl Loader<'_> {
    pub(super) fn add_name_fields_and_metrics(
        &self,
        dataset: &mut Dataset,
        entry: Entry,
    ) -> Loading<()> {
        let raw = entry.raw;
        dataset.id = entry.id;
        dataset.name.clone_from(entry.name.get_ref());
        dataset.description.clone_from(&raw.description);

        self.require(
            !raw.fields.is_empty(),
            entry.name,
            "List at least one field.",
        )?;
        for (name, field) in &raw.fields {
            self.add_field(dataset, name, field)?;
        }
        // A field may name another that stands after it in the file.
        for (name, field) in &raw.fields {
            if let Some(time) = &field.day_of {
                self.pair_date_with_time(dataset, name, time)?;
            }
        }
        self.add_currencies(dataset, raw, |name| !name.contains('.'))?;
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

    /// A linked currency can be found only once the links are there, and an own one must be before others link to it.
    pub(super) fn add_currencies(
        &self,
        dataset: &mut Dataset,
        raw: &file::Dataset,
        is_due: impl Fn(&str) -> bool,
    ) -> Loading<()> {
        for (name, field) in &raw.fields {
            if let Some(currency) = field
                .currency
                .as_ref()
                .filter(|currency| is_due(currency.get_ref()))
            {
                let amount = self.at(name, dataset.stored_field(name.get_ref()))?;
                dataset.columns[amount].currency =
                    Some(self.at(currency, dataset.column_of(currency.get_ref()))?);
            }
        }
        Ok(())
    }

    fn pair_date_with_time(
        &self,
        dataset: &mut Dataset,
        date_name: &Text,
        time_name: &Text,
    ) -> Loading<()> {
        let date = self.at(date_name, dataset.stored_field(date_name.get_ref()))?;
        let time = self.at(time_name, dataset.stored_field(time_name.get_ref()))?;
        let fits = dataset.columns[date].ty == Type::Date && dataset.columns[time].ty == Type::Time;
        self.require(
            fits && !dataset.is_lines(),
            time_name,
            "day_of goes on an item's date, and names its time field.",
        )?;
        dataset.columns[date].day_of = Some(time);
        Ok(())
    }

    fn add_field(&self, dataset: &mut Dataset, name: &Text, raw: &file::Field) -> Loading<()> {
        self.check_name(dataset, name, raw)?;
        self.require(
            raw.future.is_none() || Type::from(raw.ty).has_day(),
            name,
            "Only a date or a time takes future.",
        )?;
        let definition = match &raw.compute {
            Some(formula) => {
                let is_stored_too = raw.attribute.is_some()
                    || raw.stored.is_some()
                    || raw.default.is_some()
                    || !raw.values.is_empty();
                self.require(
                    !is_stored_too,
                    name,
                    "A computed field takes no attribute, stored, default or values.",
                )?;
                self.require(
                    raw.unit.is_none(),
                    name,
                    "A computed field takes no unit: it has that of its expression.",
                )?;
                Definition::Computed(self.formula(formula))
            }
            None => self.add_stored_column(dataset, name, raw)?,
        };
        let field = Field {
            ty: raw.ty.into(),
            per_line: dataset.is_lines(),
            description: raw.description.clone(),
            parameter: raw.parameter,
            definition,
        };
        dataset.fields.insert(name.get_ref().clone(), field);
        Ok(())
    }

    fn check_name(&self, dataset: &Dataset, place: &Text, raw: &file::Field) -> Loading<()> {
        let name = place.get_ref();
        let is_plain = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
        self.require(
            is_plain,
            place,
            "A field's name is letters, digits and _. Put the stored name in attribute = \"…\".",
        )?;
        self.require(
            !dataset.fields.contains_key(name),
            place,
            "The parent has a field of this name. Rename this one, and set its attribute.",
        )?;
        if raw.parameter {
            self.require(
                !raw.values.is_empty() && raw.closed != Some(false),
                place,
                "A parameter needs its values = [...], and they must be all there are.",
            )?;
            self.require(
                name.is_ascii() && !input::is_parameter(name),
                place,
                "A parameter's name must be ASCII, and not one that the tools use, such as limit.",
            )?;
        }
        Ok(())
    }

    fn add_stored_column(
        &self,
        dataset: &mut Dataset,
        name: &Text,
        raw: &file::Field,
    ) -> Loading<Definition> {
        let ty = raw.ty.into();
        let stored = self.stored(name, raw)?;
        self.require(
            raw.unit.is_none() || ty == Type::Number,
            name,
            "Only a number takes a unit.",
        )?;
        let is_money = stored.cents || stored.amount.is_some() || raw.currency.is_some();
        let measure = raw.unit.or(is_money.then_some(Measure::Money));
        let origin = Origin::Stored(stored);
        let values = raw
            .values
            .iter()
            .map(|value| self.value(value, ty))
            .collect();
        let column = dataset.add_column(Column {
            per_line: dataset.is_lines(),
            values: self.at(name, values)?,
            measure,
            is_closed: raw.closed != Some(false),
            required: raw.required == Some(true),
            may_lie_ahead: raw.future != Some(false),
            ..Column::new(name.get_ref(), ty, origin)
        });
        let default = match &raw.default {
            Some(value) => Some(self.at(value, self.value(value.get_ref(), ty))?),
            None => None,
        };
        Ok(Definition::Column { column, default })
    }

    fn stored(&self, name: &Text, raw: &file::Field) -> Loading<Stored> {
        let ty: Type = raw.ty.into();
        let mut stored = Stored::at(match &raw.attribute {
            Some(attribute) => self.at(name, attribute.as_path())?,
            None => vec![name.get_ref().clone()],
        });
        self.require(
            raw.prefix.is_none() || raw.part.is_none(),
            name,
            "Give prefix or part, not both.",
        )?;
        stored.other_names.clone_from(&raw.also);
        stored.prefix = raw.prefix.clone().unwrap_or_default();
        stored.part = raw.part.map(|part| part.get() - 1);
        stored.separator = raw.separator.unwrap_or(stored.separator);
        self.require(
            raw.case.is_none() || ty == Type::Text,
            name,
            "Only a text takes a case.",
        )?;
        stored.case = raw.case;

        self.require(
            raw.zone.is_none() || ty == Type::Time,
            name,
            "Only a field of type time takes a zone.",
        )?;
        match raw
            .stored
            .as_ref()
            .map(|written| written.get_ref().as_str())
        {
            written if ty.has_day() => stored.spelling = Some(self.spelling(name, written, raw)?),
            Some("cents") if ty == Type::Number => stored.cents = true,
            Some(example)
                if ty == Type::Number
                    && let Some(format) = AmountFormat::from_example(example) =>
            {
                stored.amount = Some(format)
            }
            Some(_) => {
                return Err(self.error(
                    name,
                    "stored is for dates and times. A number takes \"cents\", or the way it would write \"$1,200.50\".",
                ));
            }
            None => {}
        }
        Ok(stored)
    }

    fn spelling(&self, name: &Text, written: Option<&str>, raw: &file::Field) -> Loading<Spelling> {
        let is_date = Type::from(raw.ty) == Type::Date;
        let zone = match &raw.zone {
            Some(zone) => Some(self.at(zone, zone_named(zone.get_ref()))?),
            None => None,
        };
        let default = if is_date { "YYYY-MM-DD" } else { "rfc3339" };
        let spelling = self.at(name, Spelling::parse(written.unwrap_or(default), zone))?;
        let has_time_of_day = spelling.precision() > Some(Spelling::DAY);
        self.require(
            !(is_date && has_time_of_day),
            name,
            "What is stored so has a time of day. Set type = \"time\".",
        )?;
        Ok(spelling)
    }
}

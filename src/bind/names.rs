//! What a name means: an alias, a field of the dataset, a column of the stage before, or a named metric.

use sqlparser::ast;

use super::lists::misplaced_unnest;
use super::{Binder, Level, Typed, parse};
use crate::catalog::{Definition, Field, Formula};
use crate::expr::{Checked, Expr};
use crate::hint;

impl Binder<'_> {
    pub(super) fn resolve(&mut self, name: &str) -> Checked<Typed> {
        if self.is_of_outer_row(name)
            && let Some(value) = self.resolve_in_outer(name)?
        {
            return Ok(value);
        }
        if let Some(value) = self.resolve_here(name)? {
            return Ok(value);
        }
        self.resolve_in_outer(name)?
            .ok_or_else(|| self.unknown_name(name))
    }

    /// The name that a row goes by, as in `orders.total`.
    pub(super) fn row_name(&self) -> &str {
        self.alias.as_deref().unwrap_or(&self.dataset.name)
    }

    /// `total`, for `orders.total`.
    pub(super) fn unqualified<'n>(&self, name: &'n str) -> Option<&'n str> {
        let (first, rest) = name.split_once('.')?;
        first.eq_ignore_ascii_case(self.row_name()).then_some(rest)
    }

    /// `None` if the name means nothing for this binder's own row.
    pub(super) fn resolve_here(&mut self, name: &str) -> Checked<Option<Typed>> {
        // As in `order by`, an alias hides a field once rows are grouped. Within an aggregate the field comes first.
        let alias = self.find_alias(name);
        if self.level == Level::Group
            && let Some(alias) = &alias
        {
            return self.copy(alias).map(Some);
        }
        if let Some(field) = self.find_field(name)? {
            return Ok(Some(field));
        }
        if let Some(alias) = alias {
            let is_per_group = alias.expr.slots().next().is_some();
            if is_per_group {
                return Err(format!(
                    "{name} is a figure for each group. Aggregate it in `then`, or with `over ()`."
                ));
            }
            if alias.expr.nodes().any(Expr::is_unnest) {
                return Err(misplaced_unnest());
            }
            if self.level == Level::AnyLine
                && alias
                    .expr
                    .columns()
                    .any(|column| self.dataset.columns[column].per_line)
            {
                return Err(outer_line(name));
            }
            return self.copy(&alias).map(Some);
        }
        self.named_metric(self.unqualified(name).unwrap_or(name))
    }

    fn find_alias(&self, name: &str) -> Option<Typed> {
        // A formula from the config means the same in every call, so it sees no call's aliases.
        if !self.expanding.is_empty() {
            return None;
        }
        let aliases = self.aliases.iter().map(|alias| (&alias.name, &alias.value));
        let (_, value) = find_by_name(aliases, name)?;
        Some(value.clone())
    }

    /// A field of the dataset or, in `then`, a column of the stage before.
    pub(super) fn find_field(&mut self, name: &str) -> Checked<Option<Typed>> {
        if self.inputs.is_some() {
            return Ok(self
                .find_input(name)
                .or_else(|| self.find_input(self.unqualified(name)?)));
        }
        let dataset = self.dataset;
        let plain = find_by_name(dataset.fields.iter(), name);
        let qualified = || find_by_name(dataset.fields.iter(), self.unqualified(name)?);
        let written = name;
        let Some((name, field)) = plain.or_else(qualified) else {
            return Ok(None);
        };
        if field.per_line && !dataset.is_lines() && !self.level.is_of_a_line() {
            return Err(format!(
                "{name} belongs to a line. Use any_line({name} = …), or the tools for the lines."
            ));
        }
        // In SQL, the name of the outer table picks the outer row.
        if field.per_line && dataset.is_lines() && self.level == Level::AnyLine && plain.is_none() {
            return Err(outer_line(written));
        }
        let expr = self.definition(name, field)?;
        Ok(Some(Typed::new(expr, field.ty)))
    }

    fn find_input(&self, name: &str) -> Option<Typed> {
        let inputs = self.inputs.as_ref()?;
        let positions = inputs
            .iter()
            .enumerate()
            .map(|(at, input)| (&input.name, at));
        // A bare `weekday` gives a column named `isodow`.
        let other_name = if name == "weekday" { "isodow" } else { name };
        let (_, at) = find_by_name(positions.clone(), name)
            .or_else(|| find_by_name(positions, other_name))?;
        Some(Typed {
            expr: Expr::Column(at),
            ty: inputs[at].ty,
            midnight: inputs[at].midnight,
        })
    }

    fn definition(&mut self, name: &str, field: &Field) -> Checked<Expr> {
        match &field.definition {
            Definition::Column {
                column,
                default: None,
            } => self.column_or_linked_formula(*column),
            Definition::Column {
                column,
                default: Some(default),
            } => Ok(Expr::Coalesce(vec![
                Expr::Column(*column),
                Expr::Const(default.clone()),
            ])),
            Definition::Computed(formula) => {
                let level = if field.per_line {
                    Level::Line
                } else {
                    Level::Row
                };
                let value = self.at_level(level, |binder| binder.expand(name, formula))?;
                self.coerce(value, field.ty)
                    .map_err(|problem| format!("In {name}: {problem}"))
            }
        }
    }

    /// A metric that the config defines. `then` has none, since the dataset's rows are gone by then.
    pub(super) fn named_metric(&mut self, name: &str) -> Checked<Option<Typed>> {
        if self.inputs.is_some() {
            return Ok(None);
        }
        let dataset = self.dataset;
        let Some((name, formula)) = find_by_name(dataset.metrics.iter(), name) else {
            return Ok(None);
        };
        if self.level != Level::Group {
            return Err(format!(
                "{name} is an aggregate already. Use it as it is in metrics, or with filter (where …)."
            ));
        }
        let metric = self.expand(name, formula)?;
        self.refuse_repeats_of_parent(name, &metric.expr)?;
        Ok(Some(metric))
    }

    /// Binds a formula from the config in the place of its name.
    fn expand(&mut self, name: &str, formula: &Formula) -> Checked<Typed> {
        if self.expanding.iter().any(|open| open == name) {
            let circle = self.expanding.join(" → ");
            return Err(format!(
                "{name} refers to itself ({circle} → {name}). Give the stored field another name."
            ));
        }
        let tree = parse::expression(&formula.text)?;
        self.expanding.push(name.into());
        // A formula knows its dataset by that one's own name.
        let alias = self.alias.take();
        let outcome = self.bind(&tree);
        self.alias = alias;
        self.expanding.pop();
        outcome
    }

    /// The message for a name that means nothing here.
    pub(super) fn unknown_name(&self, name: &str) -> String {
        let choices = hint::choices(name, self.names_in_reach());
        format!(
            "No field is named `{}`. {choices} Text goes in single quotes.",
            hint::excerpt(name)
        )
    }

    fn names_in_reach(&self) -> Vec<&str> {
        let mut names: Vec<&str> = Vec::new();
        if let Some(inputs) = &self.inputs {
            names.extend(inputs.iter().map(|input| input.name.as_str()));
            // The keys that are carried along for labels have no name.
            names.retain(|name| !name.is_empty());
        } else if self.level.is_of_a_line() {
            names.extend(self.dataset.fields.keys().map(String::as_str));
        } else {
            names.extend(self.dataset.row_fields().map(|(name, _)| name.as_str()));
            names.extend(self.dataset.metrics.keys().map(String::as_str));
        }
        // Chains of links give very many names, and the last link's fields are those of its own dataset.
        names.retain(|name| name.matches('.').count() < 2);
        names.extend(self.aliases.iter().map(|alias| alias.name.as_str()));
        names
    }
}

fn outer_line(name: &str) -> String {
    format!(
        "Inside any_line, the row's own line cannot be named, as `{}` would: every field there is of the line that \
         is tried. Write exists (select 1 from … l where l.id = outer.id and …) instead.",
        hint::excerpt(name)
    )
}

/// The first entry with exactly this name, or else the first that differs in letter case alone.
fn find_by_name<'n, T>(
    entries: impl Iterator<Item = (&'n String, T)>,
    wanted: &str,
) -> Option<(&'n String, T)> {
    let mut in_other_case = None;
    for (name, value) in entries {
        if name == wanted {
            return Some((name, value));
        }
        if in_other_case.is_none() && name.eq_ignore_ascii_case(wanted) {
            in_other_case = Some((name, value));
        }
    }
    in_other_case
}

/// A name such as `product.category`, which the parser gives in parts.
pub(super) fn dotted(parts: &[ast::Ident]) -> String {
    let parts: Vec<&str> = parts.iter().map(|part| part.value.as_str()).collect();
    parts.join(".")
}

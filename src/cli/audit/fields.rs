//! Holds what the config says of each field against the values that were read.

use std::collections::BTreeSet;

use jiff::civil::Date;

use super::Auditor;
use crate::catalog::{ColumnId, Dataset};
use crate::expr::Row;

const MOST_VALUES_SHOWN: usize = 20;
/// In a sample of fewer rows, a rare attribute may well be missing from all.
const ENOUGH_ROWS: usize = 100;

fn day(row: &Row, column: ColumnId) -> Option<Date> {
    row.column(column).wall(row.zone).map(|wall| wall.date())
}

impl Auditor<'_> {
    /// At most one for each of the dataset's own fields.
    pub(super) fn field_findings(&self, dataset: &Dataset, rows: &[Row]) -> Vec<String> {
        let own = dataset
            .row_fields()
            .filter(|(_, field)| field.per_line == dataset.is_lines());
        let columns = own.filter_map(|(name, _)| dataset.stored_field(name).ok());
        let finding = |column| {
            (wrong_values(dataset, column, rows))
                .or_else(|| self.missing_values(dataset, column, rows))
                .or_else(|| self.wrong_days(dataset, column, rows))
        };
        columns.filter_map(finding).collect()
    }

    fn missing_values(&self, dataset: &Dataset, id: ColumnId, rows: &[Row]) -> Option<String> {
        let column = &dataset.columns[id];
        let missing = rows.iter().filter(|row| row.column(id).is_null()).count();
        if missing > 0 && column.required {
            return Some(format!(
                "{missing} items lack {}. Set required = false.",
                column.name
            ));
        }
        let is_telling = missing > 0 && (self.table.is_whole || missing > ENOUGH_ROWS);
        (missing == rows.len() && is_telling).then(|| {
            format!(
                "No item has {}. Check its attribute, or delete it.",
                column.name
            )
        })
    }

    fn wrong_days(&self, dataset: &Dataset, id: ColumnId, rows: &[Row]) -> Option<String> {
        let column = &dataset.columns[id];
        let name = &column.name;
        let today = self.catalog.zone.to_datetime(self.now).date();
        if !column.may_lie_ahead && rows.iter().any(|row| day(row, id) > Some(today)) {
            return Some(format!(
                "Some items have a {name} after today. Set future = true."
            ));
        }
        let time = column.day_of?;
        let differs = rows
            .iter()
            .any(|row| day(row, id).is_some() && day(row, id) != day(row, time));
        differs.then(|| {
            format!(
                "{name} is not always the day of {} in the shop's zone. Delete day_of.",
                dataset.columns[time].name
            )
        })
    }

    /// Whether the data starts, and lasts, as the config says. `members` are the positions of `rows`.
    pub(super) fn date_findings(
        &self,
        dataset: &Dataset,
        rows: &[Row],
        members: &BTreeSet<usize>,
    ) -> Vec<String> {
        let Some(own) = dataset.date_field else {
            return Vec::new();
        };
        let mut findings = Vec::new();
        if let Some(earliest) = rows.iter().filter_map(|row| day(row, own)).min()
            && dataset.first_date.is_some_and(|first| earliest < first)
        {
            findings.push(format!("Some items are dated before first_date, and a call with no start would miss them. Set first_date = {earliest}."));
        }
        let dated_items = members
            .iter()
            .zip(rows)
            .map(|(at, row)| (&self.table.items[*at], row.column(own)));
        if let Some(days) = self.table.retention_days(dated_items, &self.catalog.zone)
            && dataset.columns[own].required
            && dataset.retention_days.is_none_or(|set| set > days)
        {
            findings.push(format!("Items expire {days} days after their date, so earlier days would show zeros. Set retention_days = {days}."));
        }
        findings
    }
}

fn wrong_values(dataset: &Dataset, id: ColumnId, rows: &[Row]) -> Option<String> {
    let column = &dataset.columns[id];
    let name = &column.name;
    let unreadable = rows.iter().filter(|row| row.is_unreadable(id)).count();
    if unreadable > 0 {
        let ty = column.ty.name();
        return Some(format!(
            "{unreadable} values of {name} are no {ty}, and make a result partial. Check its type and stored, or mend the items."
        ));
    }
    let unlisted = rows
        .iter()
        .filter(|row| !column.values.is_empty() && !column.values.contains(row.column(id)));
    let unlisted: BTreeSet<_> = unlisted
        .filter_map(|row| row.column(id).text(row.zone))
        .collect();
    let shown: Vec<_> = unlisted.iter().take(MOST_VALUES_SHOWN).collect();
    (!shown.is_empty()).then(|| format!("{name} has values that are not listed. Add {shown:?}."))
}

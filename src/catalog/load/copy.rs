//! Loads `[copy]`: which tables have a copy in Athena.

use jiff::SignedDuration;

use super::{Loader, Loading};
use crate::catalog::{CopyRules, Storage, file};
use crate::hint;

const DEFAULT_MAX_AGE_HOURS: u16 = 6;

impl Loader<'_> {
    pub(super) fn copy_rules(&self, raw: &file::Copy, storages: &[Storage]) -> Loading<CopyRules> {
        let known: indexmap::IndexSet<&str> = storages
            .iter()
            .map(|storage| storage.table.as_str())
            .collect();
        let mut tables = Vec::new();
        for table in &raw.tables {
            let name = table.get_ref();
            if !known.contains(name.as_str()) {
                let choices = hint::choices(name, known.iter().copied());
                return Err(self.error(
                    table,
                    format!("No dataset has the table `{name}`. {choices}"),
                ));
            }
            if !tables.contains(name) {
                tables.push(name.clone());
            }
        }
        let hours = raw
            .max_age_hours
            .map_or(DEFAULT_MAX_AGE_HOURS, |hours| hours.get());
        Ok(CopyRules {
            tables,
            max_age: SignedDuration::from_hours(hours.into()),
        })
    }
}

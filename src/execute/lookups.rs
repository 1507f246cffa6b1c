//! Linked fields that are looked up after the read, for just the groups or rows that are left.

use super::Finisher;
use crate::catalog::ColumnId;
use crate::failure::Failure;
use crate::value::Value;

impl Finisher<'_> {
    /// The value of a linked column for each key.
    pub(super) async fn look_up(
        &mut self,
        column: ColumnId,
        mut keys: Vec<Value>,
    ) -> Result<Vec<Value>, Failure> {
        if let Some(lookup) = self.query.lookup(column) {
            self.source
                .look_up(&lookup, keys.iter_mut().collect())
                .await?;
        }
        let values = keys;
        let unreadable = values
            .iter()
            .filter(|value| **value == Value::Unreadable)
            .count();
        self.coverage.skip(
            &self.query.dataset().columns[column].name,
            unreadable as u64,
        );
        Ok(values)
    }

    /// The same for a column that is only shown. If its rows cannot be read, the figures stand and the keys show.
    pub(super) async fn look_up_or_show_keys(
        &mut self,
        column: ColumnId,
        keys: Vec<Value>,
    ) -> Result<Vec<Value>, Failure> {
        let shortfall = match self.look_up(column, keys.clone()).await {
            Err(Failure::Stopped { shortfall, .. }) => shortfall,
            outcome => return outcome,
        };
        let dataset = self.query.dataset();
        self.coverage.add_flaw(shortfall);
        self.remarks.note(format!(
            "{} could not be fetched, and shows its key.",
            dataset.columns[column].name
        ));
        let key_name = &dataset.columns[dataset.link_key(column).unwrap_or(column)].name;
        let shown = keys.iter().map(|key| match key.text(self.query.zone()) {
            Some(text) => Value::Text(format!("({key_name} {text})").into()),
            None => Value::Null,
        });
        Ok(shown.collect())
    }
}

//! Removes the tables and files that no copy and no job needs: finished exports, replaced copies, and all that a killed
//! sync left behind.

use super::load;
use crate::catalog::Catalog;
use crate::copy::state::{self, Kept};
use crate::copy::{Fault, Store};

/// `needed` has the names of tables to keep although no state names them any more.
pub async fn run(store: &Store, catalog: &Catalog, mut needed: Vec<String>) -> Result<(), Fault> {
    // A job is in the state before it makes anything. So what is listed first and missing from the state afterwards
    // cannot belong to a sync that is running beside this one.
    let Store { bucket, athena } = store;
    let tables = athena.table_names().await?;
    let mut objects = bucket.list("work/").await?;
    objects.extend(bucket.list("tables/").await?);
    let states = bucket.list(state::PREFIX).await?;

    for table in &catalog.copy.tables {
        let state = Kept::load(bucket, table).await?.state;
        needed.extend(state.table_names());
        if let Some(job) = &state.job {
            needed.extend([
                format!("work/{}/", job.id),
                load::staging_prefix(job),
                load::table_prefix(job),
            ]);
        }
    }
    let is_left_over = |name: &&String| !needed.iter().any(|needed| name.contains(needed));

    let in_config = Vec::from_iter(catalog.copy.tables.iter().map(|table| state::key_of(table)));
    let of_other_tables = states
        .into_iter()
        .map(|object| object.key)
        .filter(|key| !in_config.contains(key));
    bucket.delete(&Vec::from_iter(of_other_tables)).await?;

    // A table is dropped before its files go, since Athena reads them to drop it. Anyone's own tables are left alone.
    let mut outcome = Ok(());
    let is_ours = |name: &&String| name.starts_with("s_") || name.starts_with("t_");
    for table in tables.iter().filter(is_ours).filter(is_left_over) {
        if let Err(fault) = athena.run(&format!("DROP TABLE IF EXISTS {table}")).await
            && athena.table_names().await?.contains(table)
        {
            outcome = Err(fault);
        }
    }
    let keys = objects
        .iter()
        .map(|object| &object.key)
        .filter(is_left_over);
    bucket.delete(&Vec::from_iter(keys.cloned())).await?;
    outcome
}

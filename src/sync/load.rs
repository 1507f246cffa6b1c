//! Puts a job's staged rows into Iceberg, checks the counts, and describes the snapshot that holds them.

use std::collections::BTreeMap;

use csv::StringRecord;
use futures::TryStreamExt;
use jiff::{SignedDuration, Timestamp};

use super::rows::Tally;
use super::stage::{self, Staged};
use super::{LiveTable, Setback};
use crate::catalog::{Catalog, ColumnId, Index};
use crate::copy::athena::{self, Ended};
use crate::copy::schema::{self, Cell, Field, Schema, WATERMARK_PERIOD};
use crate::copy::sql::list;
use crate::copy::state::{Held, Job, Published};
use crate::copy::{Fault, Store};
use crate::hint::digest;

/// Deleted rows are rewritten away once the watermark has moved this far.
const COMPACTED_EVERY: SignedDuration = SignedDuration::from_hours(24);
/// A replaced snapshot is kept this long, for questions that are still reading it.
const SNAPSHOT_SECONDS: u32 = 3 * 3600;

pub struct Loader<'l> {
    pub store: &'l Store,
    pub catalog: &'l Catalog,
    pub job: &'l Job,
    /// The copy that an incremental export is merged into.
    pub before: Option<&'l Published>,
    pub say: &'l (dyn Fn(&str) + Sync),
}

impl Loader<'_> {
    pub(super) async fn load_all(
        &self,
        schemas: &[Schema<'_>],
        staged: &Staged,
        live: &LiveTable,
    ) -> Result<Published, Setback> {
        let as_of = self.job.to;
        let last_compacted = self.before.map_or(as_of, |before| before.compacted_as_of);
        let is_due = as_of.duration_since(last_compacted) >= COMPACTED_EVERY;
        let mut is_compacted = is_due;
        let mut tables = BTreeMap::new();
        for schema in schemas {
            let name = &schema.dataset.name;
            let before = self.before.and_then(|before| before.tables.get(name));
            let mut held = self.load(schema, &staged.tallies[name], before).await?;
            if is_due {
                is_compacted &= self.compact(&held.name).await?;
            }
            self.describe(schema, &mut held).await?;
            tables.insert(name.clone(), held);
        }
        Ok(Published {
            origin: self.job.origin.clone(),
            as_of,
            compacted_as_of: if is_compacted { as_of } else { last_compacted },
            table_bytes: live.bytes,
            table_items: live.items,
            tables,
        })
    }

    /// Gives what the table should hold now, with no snapshot yet.
    async fn load(
        &self,
        schema: &Schema<'_>,
        tally: &Tally,
        before: Option<&Held>,
    ) -> Result<Held, Setback> {
        let staging = staging_prefix(self.job) + &stage::tag(schema);
        let folder = self.store.bucket.url(&stage::folder(self.job, schema));
        self.change(&format!(
            "CREATE EXTERNAL TABLE IF NOT EXISTS {staging} (line string) STORED AS TEXTFILE LOCATION '{folder}'"
        ))
        .await?;
        let columns = schema.columns();
        let staged_rows = staged_rows(&staging, &columns);
        let names = Vec::from_iter(columns.into_iter().map(|(name, _)| name));

        let mut held = before.cloned().unwrap_or_else(|| Held {
            name: table_prefix(self.job) + &stage::tag(schema),
            kind_of_rows: schema::kind_of_rows(schema.dataset),
            lines_path: schema.dataset.lines_path.clone(),
            own_date: schema::own_date(schema.dataset, &self.catalog.zone).map(|field| field.name),
            rows: tally.rows,
            ..Held::default()
        });
        held.has_bad_lines |= tally.has_bad_lines;
        for (name, extent) in &tally.extents {
            held.extents.entry(name.clone()).or_default().widen(*extent);
        }
        match self.before {
            None => self.create(&held.name, &names, &staged_rows).await?,
            Some(before) => {
                held.rows = self.rows_after_merge(&held, &staged_rows, tally).await?;
                self.merge(&held.name, &names, &staged_rows, before).await?;
            }
        }
        Ok(held)
    }

    async fn create(
        &self,
        table: &str,
        columns: &[String],
        staged_rows: &str,
    ) -> Result<(), Setback> {
        // With a slash at the end of its location, Athena is reported to fail at dropping an Iceberg table.
        let folder = self.store.bucket.url(&format!("tables/{table}"));
        self.change(&format!(
            "CREATE TABLE {table} WITH (table_type = 'ICEBERG', is_external = false, location = '{folder}', \
             partitioning = ARRAY['period'], vacuum_max_snapshot_age_seconds = {SNAPSHOT_SECONDS}, \
             optimize_rewrite_delete_file_threshold = 1) AS SELECT {} FROM ({staged_rows})",
            list(columns)
        ))
        .await
    }

    /// It changes nothing unless the table's watermark is where the window starts. So a repeated or a late statement does
    /// no harm, and Iceberg lets only one of two at once change that row.
    async fn merge(
        &self,
        table: &str,
        columns: &[String],
        staged_rows: &str,
        before: &Published,
    ) -> Result<(), Setback> {
        self.change(&format!(
            "MERGE INTO {table} t USING (SELECT * FROM ({staged_rows})\n\
             WHERE (SELECT max(watermark) FROM {table} WHERE period = {WATERMARK_PERIOD}) = {}) s ON t.id = s.id\n\
             WHEN MATCHED AND s.gone THEN DELETE\n\
             WHEN MATCHED THEN UPDATE SET {}\n\
             WHEN NOT MATCHED AND NOT s.gone THEN INSERT ({}) VALUES ({})",
            before.as_of.as_second(),
            list(columns.iter().map(|name| format!("{name} = s.{name}"))),
            list(columns),
            list(columns.iter().map(|name| format!("s.{name}"))),
        ))
        .await
    }

    /// It is worked out from the published snapshot, so it is the same whether or not the merge has run already.
    async fn rows_after_merge(
        &self,
        before: &Held,
        staged_rows: &str,
        tally: &Tally,
    ) -> Result<u64, Setback> {
        let rows = self
            .select(&format!(
                "SELECT count(*), count_if(NOT s.gone), count(t.id) FROM {} t RIGHT JOIN ({staged_rows}) s ON t.id = s.id \
                 WHERE s.watermark IS NULL",
                before.snapshot_sql()
            ))
            .await?;
        let [staged, present, replaced] =
            [0, 1, 2].map(|at| number::<u64>(rows.first(), at).unwrap_or(0));
        if staged != tally.rows {
            let problem = format!(
                "{} rows were staged, and Athena finds {staged}.",
                tally.rows
            );
            return Err(Setback::Export(Fault(problem)));
        }
        Ok((before.rows + present).saturating_sub(replaced))
    }

    /// Says whether it worked. If not, the figures are right all the same, so the job goes on.
    async fn compact(&self, table: &str) -> Result<bool, Setback> {
        match self
            .change(&format!("OPTIMIZE {table} REWRITE DATA USING BIN_PACK"))
            .await
        {
            Err(Setback::Statement(fault)) => {
                (self.say)(&format!(
                    "compaction failed, and the next window tries again: {fault}"
                ));
                Ok(false)
            }
            outcome => outcome.map(|()| true),
        }
    }

    /// Fills in the latest snapshot and what the planner needs to know of it, if it holds what it should.
    async fn describe(&self, schema: &Schema<'_>, held: &mut Held) -> Result<(), Setback> {
        let latest = format!(
            r#"SELECT snapshot_id FROM "{}$history" ORDER BY made_current_at DESC LIMIT 1"#,
            held.name
        );
        held.snapshot = number(self.select(&latest).await?.first(), 0).unwrap_or_default();

        let by_day = format!(
            "SELECT count(*), own_day, watermark FROM {} GROUP BY own_day, watermark",
            held.snapshot_sql()
        );
        let mut rows = 0;
        let mut watermarks = Vec::new();
        held.rows_by_day.clear();
        for row in &self.select(&by_day).await? {
            let count: u64 = number(Some(row), 0).unwrap_or(0);
            match number::<i64>(Some(row), 2) {
                Some(watermark) => watermarks.push((watermark, count)),
                None => rows += count,
            }
            held.rows_by_day
                .extend(number(Some(row), 1).map(|day| (day, count)));
        }
        let watermark = self.job.to.as_second();
        if rows != held.rows || watermarks != [(watermark, 1)] {
            return Err(Setback::Mismatch(Fault(format!(
                "{} should have {} rows and the watermark {watermark}, and has {rows} and {watermarks:?}.",
                held.name, held.rows
            ))));
        }
        self.describe_keys(schema, held).await
    }

    async fn describe_keys(&self, schema: &Schema<'_>, held: &mut Held) -> Result<(), Setback> {
        let dataset = schema.dataset;
        let field_of = |column: ColumnId| Field::of(dataset, column, &self.catalog.zone);
        let mut links = self.catalog.datasets.iter().flat_map(|other| &other.links);
        let is_linked_to = links.any(|link| link.target == dataset.id);
        let whole_key = Vec::from_iter(
            dataset
                .key_fields
                .iter()
                .filter_map(|column| field_of(*column)),
        );

        let in_keys = self
            .catalog
            .storage(dataset)
            .indexes
            .iter()
            .flat_map(Index::columns);
        let singles = in_keys
            .filter(|column| dataset.identity != Some(*column))
            .filter_map(field_of);
        let singles: BTreeMap<String, Field> = singles
            .filter(|field| !field.ty.has_day() && held.extents.contains_key(&field.name))
            .map(|field| (field.name.clone(), field))
            .collect();
        let mut keys = Vec::from_iter(singles.values().map(std::slice::from_ref));
        keys.extend(is_linked_to.then_some(&whole_key[..]));

        let table = held.snapshot_sql();
        let mut most = Vec::new();
        if !keys.is_empty() {
            let rows = self
                .select(&format!(
                    "SELECT 0, {}",
                    list(keys.iter().map(|key| most_rows_sql(&table, key)))
                ))
                .await?;
            most.extend((1..=keys.len()).map(|at| number::<u64>(rows.first(), at).unwrap_or(0)));
        }
        held.most_rows = singles.into_keys().zip(most.iter().copied()).collect();
        held.most_rows.extend(
            dataset
                .identity
                .and_then(field_of)
                .map(|field| (field.name, 1)),
        );
        let is_unique = is_linked_to && most.last().is_some_and(|most| *most <= 1);
        held.unique_by = whole_key
            .into_iter()
            .filter(|_| is_unique)
            .map(|field| field.name)
            .collect();
        Ok(())
    }

    /// Runs a statement that changes something. Asked again for the same attempt at a job, Athena gives the first outcome.
    async fn change(&self, sql: &str) -> Result<(), Setback> {
        let Job { id, failures, .. } = self.job;
        execute(
            self.store,
            sql,
            Some(format!("{id}-{failures}-{}", digest(sql))),
        )
        .await?;
        Ok(())
    }

    async fn select(&self, sql: &str) -> Result<Vec<StringRecord>, Setback> {
        let url = execute(self.store, sql, None).await?;
        Ok(athena::rows(&self.store.bucket, &url).try_concat().await?)
    }
}

pub(super) fn staging_prefix(job: &Job) -> String {
    format!("s_{}_", job.id)
}

/// A statement that failed may have left files, and a new table needs an empty folder. So each attempt has its own.
pub(super) fn table_prefix(job: &Job) -> String {
    format!("t_{}_{}_", job.id, job.failures)
}

/// To be run just after a copy is published, when its snapshot is the latest and so is sure to be kept.
pub(super) async fn expire_snapshots(store: &Store, held: &Held) -> Result<(), Fault> {
    let vacuum = format!("VACUUM {}", held.name);
    loop {
        match store.athena.run(&vacuum).await {
            // One statement removes only so many files.
            Err(Fault(problem)) if problem.contains("ICEBERG_VACUUM_MORE_RUNS_NEEDED") => {}
            outcome => return outcome,
        }
    }
}

/// Whether the snapshots of a copy that is replaced `now` are too young to be expired with it.
pub(super) fn stays_readable(replaced: &Published, now: Timestamp) -> bool {
    now.duration_since(replaced.as_of).as_secs() < i64::from(SNAPSHOT_SECONDS / 2)
}

async fn execute(store: &Store, sql: &str, token: Option<String>) -> Result<String, Setback> {
    let id = store.athena.start(sql, token).await?;
    match store.athena.wait(&id, |_| Ok::<_, Fault>(())).await? {
        Ended::Succeeded(url) => Ok(url),
        Ended::Failed(fault) => Err(Setback::Statement(fault)),
    }
}

/// Each line is a JSON array, which is read by position. A JSON SerDe would go by names, and ignore their letter case.
fn staged_rows(staging: &str, columns: &[(String, String)]) -> String {
    format!(
        "SELECT r.gone, {} FROM (SELECT CAST(json_parse(line) AS ROW(gone boolean, {})) AS r FROM {staging})",
        list(columns.iter().map(|(name, _)| format!("r.{name}"))),
        list(columns.iter().map(|(name, ty)| format!("{name} {ty}"))),
    )
}

/// The most rows that share a value of these fields.
fn most_rows_sql(table: &str, key: &[Field]) -> String {
    let cells = key
        .iter()
        .flat_map(|field| field.cells().iter().map(|cell| field.column_name(*cell)));
    let present = key
        .iter()
        .map(|field| format!("{} IS NOT NULL", field.column_name(Cell::Main)));
    format!(
        "(SELECT max(n) FROM (SELECT count(*) AS n FROM {table} WHERE {} GROUP BY {}))",
        crate::copy::sql::all(present),
        list(cells)
    )
}

fn number<T: std::str::FromStr>(row: Option<&StringRecord>, at: usize) -> Option<T> {
    row?.get(at)?.parse().ok()
}

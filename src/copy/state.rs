//! What is known of one table's copy. It is one JSON object in the bucket, which `sync` writes and questions read.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Fault;
use super::bucket::Bucket;
use super::schema::Extent;
use crate::value::Day;

/// The version of this object, and of the tables that it describes.
const VERSION: u32 = 1;
pub const PREFIX: &str = "state/";

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct State {
    version: u32,
    /// What questions read.
    pub published: Option<Published>,
    /// The copy one window earlier. Questions read it while another table has yet to get that window.
    pub previous: Option<Published>,
    /// The export that is on its way into the copy.
    pub job: Option<Job>,
    /// The copy cannot be brought further, and must be built anew.
    pub is_broken: bool,
    /// When a fault last made a full export necessary. Each is paid for, so there are few in a day.
    pub repairs: Vec<Timestamp>,
}

/// A copy whose counts have been checked. It names snapshots, so its figures and its `as_of` cannot disagree.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Published {
    pub origin: Origin,
    pub as_of: Timestamp,
    /// The watermark at which deleted rows were last rewritten away.
    pub compacted_as_of: Timestamp,
    /// DynamoDB's own reckoning of the live table.
    pub table_bytes: u64,
    pub table_items: u64,
    /// By the dataset's name.
    pub tables: BTreeMap<String, Held>,
}

/// What a copy was made from. Once either changes, the copy is built anew.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Origin {
    pub table_id: String,
    pub config: String,
}

/// One snapshot of one Iceberg table.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Held {
    pub name: String,
    pub snapshot: i64,
    pub kind_of_rows: String,
    pub lines_path: Option<Vec<String>>,
    /// The field that `own_day` is made from.
    pub own_date: Option<String>,
    pub has_bad_lines: bool,
    /// By field.
    pub extents: BTreeMap<String, Extent>,
    pub rows: u64,
    pub rows_by_day: BTreeMap<Day, u64>,
    /// For each field in a key, the most rows that share one of its values.
    pub most_rows: BTreeMap<String, u64>,
    /// No two rows have the same values for these fields, so a join on them repeats no row.
    pub unique_by: Vec<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Job {
    /// Its files, tables and request tokens are named by this.
    pub id: String,
    pub origin: Origin,
    /// `None` for a full export.
    pub from: Option<Timestamp>,
    pub to: Timestamp,
    pub export_arn: Option<String>,
    /// How often loading it has failed.
    pub failures: u32,
}

/// A state, and the version of its object that a change must replace.
pub struct Kept {
    pub state: State,
    pub tag: Option<String>,
    key: String,
}

pub fn key_of(table: &str) -> String {
    format!("{PREFIX}{table}.json")
}

impl Kept {
    pub async fn load(bucket: &Bucket, table: &str) -> Result<Self, Fault> {
        let key = key_of(table);
        let Some((body, tag)) = bucket.get(&key).await? else {
            let state = State {
                version: VERSION,
                published: None,
                previous: None,
                job: None,
                is_broken: false,
                repairs: Vec::new(),
            };
            return Ok(Self {
                state,
                tag: None,
                key,
            });
        };
        let state = State::parse(&body).map_err(|problem| Fault(format!("{key} {problem}")))?;
        Ok(Self {
            state,
            tag: Some(tag),
            key,
        })
    }

    /// It fails if another sync has changed the state since it was loaded.
    pub async fn change(
        &mut self,
        bucket: &Bucket,
        change: impl FnOnce(&mut State),
    ) -> Result<(), Fault> {
        let mut changed = self.state.clone();
        change(&mut changed);
        let body = serde_json::to_vec(&changed).map_err(Fault::of)?;
        self.tag = Some(bucket.replace(&self.key, body, self.tag.as_deref()).await?);
        self.state = changed;
        Ok(())
    }
}

impl Held {
    /// As an item of `FROM`.
    pub fn snapshot_sql(&self) -> String {
        format!("{} FOR VERSION AS OF {}", self.name, self.snapshot)
    }
}

impl State {
    pub fn withdraw(&mut self) {
        self.published = None;
        self.previous = None;
    }

    /// Gives up the job, so that a full export comes next.
    pub fn start_anew(&mut self) {
        self.job = None;
        self.is_broken = true;
    }

    /// The copy as of `moment` if it is at hand, and otherwise the latest.
    pub fn published_at(self, moment: Option<Timestamp>) -> Option<Published> {
        let previous = self
            .previous
            .filter(|previous| Some(previous.as_of) == moment);
        previous.or(self.published)
    }

    /// The Iceberg tables that questions read.
    pub fn table_names(&self) -> impl Iterator<Item = String> {
        let tables = self
            .published
            .iter()
            .flat_map(|published| published.tables.values());
        tables.map(|held| held.name.clone())
    }

    pub fn parse(body: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let damaged =
            |error| format!("is damaged ({error}). Delete it, and the copy is built anew.");
        let Versioned { version } = serde_json::from_slice(body).map_err(damaged)?;
        if version != VERSION {
            return Err(format!(
                "has format {version}, and this dynask reads format {VERSION}. Upgrade dynask."
            ));
        }
        serde_json::from_slice(body).map_err(damaged)
    }
}

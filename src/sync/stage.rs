//! Turns an export's files into files of rows that Athena can load as they are.
//!
//! Each file is noted when it is done, so a table that takes longer than one run is carried on by the next.

use std::collections::BTreeMap;
use std::io::Write;
use std::pin::pin;

use flate2::Compression;
use flate2::write::{GzEncoder, MultiGzDecoder};
use futures::TryStreamExt;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::rows::{self, Change, RowWriter, Tally};
use super::{Setback, export};
use crate::copy::Fault;
use crate::copy::bucket::Bucket;
use crate::copy::schema::Schema;
use crate::copy::state::Job;
use crate::hint::digest;

/// Athena reads each compressed file with one worker, so a large export is cut into parts of about this size.
const PART_BYTES: usize = 8 << 20;
/// An export is unpacked in steps of this size, which keeps the text that is held at once small.
const STEP_BYTES: usize = 64 << 10;

/// What some of an export's files held.
#[derive(Default, Deserialize, Serialize)]
pub struct Staged {
    pub items: u64,
    /// By the dataset's name.
    pub tallies: BTreeMap<String, Tally>,
}

/// One dataset's rows from one file of the export.
struct Output<'o> {
    writer: RowWriter<'o>,
    /// The start of each part's key.
    stem: String,
    parts: usize,
    packed: GzEncoder<Vec<u8>>,
}

/// Stands for a dataset in the names of files and tables.
pub fn tag(schema: &Schema) -> String {
    digest(&schema.dataset.name)[..8].into()
}

/// The folder of one table's staged rows.
pub fn folder(job: &Job, schema: &Schema) -> String {
    format!("work/{}/rows/{}/", job.id, tag(schema))
}

pub(super) async fn run(
    bucket: &Bucket,
    job: &Job,
    schemas: &[Schema<'_>],
    key: &[String],
    zone: &TimeZone,
) -> Result<Staged, Setback> {
    let mut all = Staged::default();
    for schema in schemas {
        let mut packed = packer();
        packed
            .write_all(rows::watermark_row(schema, job.to).as_bytes())
            .map_err(Fault::of)?;
        let watermark = format!("{}watermark.json.gz", folder(job, schema));
        bucket
            .put(&watermark, packed.finish().map_err(Fault::of)?)
            .await?;
        let of_no_rows = RowWriter::new(schema, zone, false).tally();
        all.tallies.insert(schema.dataset.name.clone(), of_no_rows);
    }
    let objects = bucket.list(&export::prefix(job)).await?;
    let files = objects
        .iter()
        .filter(|object| object.key.ends_with(".json.gz") && object.bytes > 0);
    for file in files {
        let note = format!("work/{}/done/{}", job.id, digest(&file.key));
        let staged = match bucket.get(&note).await? {
            Some((body, _)) => serde_json::from_slice(&body).map_err(Fault::of)?,
            None => {
                let outputs = schemas.iter().map(|schema| Output {
                    writer: RowWriter::new(schema, zone, job.from.is_some()),
                    stem: folder(job, schema) + &digest(&file.key),
                    parts: 0,
                    packed: packer(),
                });
                let (items, tallies) = convert(bucket, &file.key, key, outputs.collect()).await?;
                let names = schemas.iter().map(|schema| schema.dataset.name.clone());
                let staged = Staged {
                    items,
                    tallies: names.zip(tallies).collect(),
                };
                bucket
                    .put(&note, serde_json::to_vec(&staged).map_err(Fault::of)?)
                    .await?;
                staged
            }
        };
        all.items += staged.items;
        for (name, tally) in staged.tallies {
            all.tallies.entry(name).or_default().add(&tally);
        }
    }
    Ok(all)
}

/// Gives the number of items in the file, and a tally for each output.
///
/// The same file always gives the same parts, so a second attempt only writes over the first.
async fn convert(
    bucket: &Bucket,
    file: &str,
    key: &[String],
    mut outputs: Vec<Output<'_>>,
) -> Result<(u64, Vec<Tally>), Setback> {
    let damaged = || {
        Setback::Export(Fault(format!(
            "The export's file {file} is cut short or damaged."
        )))
    };
    let mut items = 0;
    let mut unpacked = MultiGzDecoder::new(Vec::new());
    let mut chunks = pin!(bucket.chunks(file));
    while let Some(chunk) = chunks.try_next().await? {
        for step in chunk.chunks(STEP_BYTES) {
            unpacked.write_all(step).map_err(|_| damaged())?;
            let text = unpacked.get_mut();
            let whole_lines = text
                .iter()
                .rposition(|byte| *byte == b'\n')
                .map_or(0, |at| at + 1);
            items += write_lines(&text[..whole_lines], key, &mut outputs).ok_or_else(damaged)?;
            text.drain(..whole_lines);
        }
        for output in outputs
            .iter_mut()
            .filter(|output| output.packed.get_ref().len() >= PART_BYTES)
        {
            output.put_part(bucket).await?;
        }
    }
    let rest = unpacked.finish().map_err(|_| damaged())?;
    items += write_lines(&rest, key, &mut outputs).ok_or_else(damaged)?;
    for output in outputs
        .iter_mut()
        .filter(|output| output.writer.tally().rows > 0)
    {
        output.put_part(bucket).await?;
    }
    Ok((
        items,
        outputs.iter().map(|output| output.writer.tally()).collect(),
    ))
}

/// Gives the number of lines; `None` if one is malformed.
fn write_lines(text: &[u8], key: &[String], outputs: &mut [Output]) -> Option<u64> {
    let lines = text
        .split(|byte| *byte == b'\n')
        .filter(|line| !line.is_empty());
    let changes: Vec<Change> = lines
        .map(|line| Change::parse(line, key))
        .collect::<Option<_>>()?;
    let mut rows = Vec::new();
    for output in outputs {
        rows.clear();
        output.writer.write(&changes, &mut rows)?;
        output.packed.write_all(&rows).ok()?;
    }
    Some(changes.len() as u64)
}

fn packer() -> GzEncoder<Vec<u8>> {
    GzEncoder::new(Vec::new(), Compression::fast())
}

impl Output<'_> {
    async fn put_part(&mut self, bucket: &Bucket) -> Result<(), Fault> {
        let body = std::mem::replace(&mut self.packed, packer())
            .finish()
            .map_err(Fault::of)?;
        self.parts += 1;
        bucket
            .put(&format!("{}-{}.json.gz", self.stem, self.parts), body)
            .await
    }
}

//! DynamoDB's side of a sync: what a table is, and its exports to S3. None of it reads an item or uses a read unit.

use std::time::Duration;

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::primitives::DateTime;
use aws_sdk_dynamodb::types::{
    ExportFormat, ExportStatus, ExportType, ExportViewType, FilterSpecification,
    IncrementalExportSpecification, KeyType, PointInTimeRecoveryStatus,
};
use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use super::Setback;
use crate::copy::Fault;
use crate::copy::state::Job;

const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
/// An export takes minutes, and asking often is throttled.
const LONGEST_PAUSE: Duration = Duration::from_secs(20);

pub struct LiveTable {
    pub name: String,
    arn: String,
    /// It changes when the table is deleted and made again.
    pub id: String,
    /// The partition key's attribute, and then the sort key's.
    pub key: Vec<String>,
    pub bytes: u64,
    pub items: u64,
    /// The earliest and the latest time that can be exported; `None` if point-in-time recovery is off.
    pub restorable: Option<(Timestamp, Timestamp)>,
}

pub enum Progress {
    Running,
    Done { items: u64 },
}

impl LiveTable {
    pub async fn describe(client: &Client, name: &str) -> Result<Self, Fault> {
        let described = Box::pin(client.describe_table().table_name(name).send()).await;
        let table = described.map_err(Fault::doing("DescribeTable"))?.table;
        let table = table.ok_or(Fault("DescribeTable described no table.".into()))?;
        let mut key = table.key_schema().to_vec();
        key.sort_by_key(|element| element.key_type != KeyType::Hash);

        let backups = Box::pin(client.describe_continuous_backups().table_name(name).send()).await;
        let backups = backups.map_err(Fault::doing("DescribeContinuousBackups"))?;
        let recovery = backups
            .continuous_backups_description()
            .and_then(|backups| backups.point_in_time_recovery_description())
            .filter(|recovery| {
                recovery.point_in_time_recovery_status()
                    == Some(&PointInTimeRecoveryStatus::Enabled)
            });
        // Times travel as floats, so only whole seconds are sure to come back as they were sent.
        let restorable = recovery.and_then(|recovery| {
            let earliest = recovery.earliest_restorable_date_time()?;
            let earliest = earliest.secs() + i64::from(earliest.has_subsec_nanos());
            let latest = recovery.latest_restorable_date_time()?.secs();
            Timestamp::from_second(earliest)
                .ok()
                .zip(Timestamp::from_second(latest).ok())
        });
        Ok(Self {
            name: name.into(),
            arn: table.table_arn().unwrap_or_default().into(),
            id: table.table_id().unwrap_or_default().into(),
            key: key
                .into_iter()
                .map(|element| element.attribute_name)
                .collect(),
            bytes: table.table_size_bytes().unwrap_or(0).unsigned_abs(),
            items: table.item_count().unwrap_or(0).unsigned_abs(),
            restorable,
        })
    }

    pub fn restorable_times(&self) -> Result<(Timestamp, Timestamp), Fault> {
        self.restorable.ok_or_else(|| {
            Fault(format!(
                "Point-in-time recovery is off, and a copy needs it. Turn it on: aws dynamodb update-continuous-backups \
                 --table-name {} --point-in-time-recovery-specification PointInTimeRecoveryEnabled=true",
                self.name
            ))
        })
    }
}

/// Incremental exports that share a prefix share a folder, so each job has its own.
pub fn prefix(job: &Job) -> String {
    format!("work/{}/export", job.id)
}

/// Gives the export's ARN. Asked again for the same job, DynamoDB starts no second export.
pub(super) async fn start(
    client: &Client,
    table: &LiveTable,
    job: &Job,
    bucket: &str,
    attributes: &[&str],
) -> Result<String, Fault> {
    let time = |time: Timestamp| DateTime::from_secs(time.as_second());
    let placeholders = Vec::from_iter((0..attributes.len()).map(|number| format!("#a{number}")));
    let mut projection =
        FilterSpecification::builder().projection_expression(placeholders.join(","));
    for (placeholder, attribute) in placeholders.iter().zip(attributes) {
        projection = projection.expression_attribute_names(placeholder, *attribute);
    }
    let request = client
        .export_table_to_point_in_time()
        .table_arn(&table.arn)
        .client_token(&job.id)
        .s3_bucket(bucket)
        .s3_prefix(prefix(job))
        .export_format(ExportFormat::DynamodbJson)
        .filter_specification(projection.build());
    let request = match job.from {
        None => request
            .export_type(ExportType::FullExport)
            .export_time(time(job.to)),
        Some(from) => {
            let window = IncrementalExportSpecification::builder()
                .export_from_time(time(from))
                .export_to_time(time(job.to))
                .export_view_type(ExportViewType::NewImage);
            request
                .export_type(ExportType::IncrementalExport)
                .incremental_export_specification(window.build())
        }
    };
    let output = Box::pin(request.send())
        .await
        .map_err(Fault::doing("ExportTableToPointInTime"))?;
    let arn = output
        .export_description
        .and_then(|export| export.export_arn);
    arn.ok_or(Fault("ExportTableToPointInTime named no export.".into()))
}

pub(super) async fn progress(client: &Client, arn: &str, waits: bool) -> Result<Progress, Setback> {
    let started = Instant::now();
    loop {
        let export = match Box::pin(client.describe_export().export_arn(arn).send()).await {
            Err(error)
                if error
                    .as_service_error()
                    .is_some_and(|error| error.is_export_not_found_exception()) =>
            {
                None
            }
            outcome => {
                outcome
                    .map_err(Fault::doing("DescribeExport"))?
                    .export_description
            }
        };
        let export =
            export.ok_or_else(|| Setback::Export(Fault(format!("The export {arn} is gone."))))?;
        match export.export_status() {
            Some(ExportStatus::Completed) => {
                let items = export.item_count().unwrap_or(0).unsigned_abs();
                return Ok(Progress::Done { items });
            }
            Some(ExportStatus::Failed) => {
                let [code, message] = [export.failure_code(), export.failure_message()]
                    .map(Option::unwrap_or_default);
                return Err(Setback::Export(Fault(format!(
                    "The export failed: {code}: {message}"
                ))));
            }
            _ if waits => sleep((started.elapsed() / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await,
            _ => return Ok(Progress::Running),
        }
    }
}

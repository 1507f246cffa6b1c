//! Runs statements in one of the copy's workgroups, and reads their results.

use std::future::ready;
use std::io::Cursor;
use std::time::Duration;

use aws_config::SdkConfig;
use aws_sdk_athena::Client;
use aws_sdk_athena::types::{QueryExecutionContext, QueryExecutionState};
use csv::StringRecord;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use tokio::time::{Instant, sleep};

use super::Fault;
use super::bucket::Bucket;

/// The longest statement that Athena takes.
pub const MAX_STATEMENT_BYTES: usize = 262_144;
const ROWS_A_PAGE: usize = 8192;
const CATALOG: &str = "AwsDataCatalog";
const SHORTEST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Athena {
    client: Client,
    workgroup: String,
    database: String,
}

/// How a statement ended.
pub enum Ended {
    /// The URL of its result.
    Succeeded(String),
    /// What Athena said of it.
    Failed(Fault),
}

impl Athena {
    /// `role` is `ask` or `sync`.
    pub fn new(aws: &SdkConfig, name: &str, role: &str) -> Self {
        Self {
            client: Client::new(aws),
            workgroup: format!("{name}-{role}"),
            database: name.replace('-', "_"),
        }
    }

    /// Gives the execution's id. A `token` that was used before gives that execution again, and starts none.
    pub async fn start(&self, sql: &str, token: Option<String>) -> Result<String, Fault> {
        let context = QueryExecutionContext::builder().database(&self.database);
        let request = self
            .client
            .start_query_execution()
            .query_string(sql)
            .work_group(&self.workgroup)
            .query_execution_context(context.build())
            .set_client_request_token(token);
        let output = Box::pin(request.send())
            .await
            .map_err(Fault::doing("Athena StartQueryExecution"))?;
        Ok(output.query_execution_id.unwrap_or_default())
    }

    /// `watch` is told the bytes that have been scanned so far, and can end the wait.
    pub async fn wait<E: From<Fault>>(
        &self,
        id: &str,
        mut watch: impl FnMut(u64) -> Result<(), E>,
    ) -> Result<Ended, E> {
        let started = Instant::now();
        loop {
            // No more than a tenth is added to a statement's own time.
            sleep((started.elapsed() / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
            let request = self.client.get_query_execution().query_execution_id(id);
            let output = Box::pin(request.send())
                .await
                .map_err(Fault::doing("Athena GetQueryExecution"))?;
            let execution = output.query_execution();
            let scanned =
                execution.and_then(|execution| execution.statistics()?.data_scanned_in_bytes());
            watch(scanned.unwrap_or(0).unsigned_abs())?;

            let status = execution.and_then(|execution| execution.status());
            match status.and_then(|status| status.state()) {
                Some(QueryExecutionState::Queued | QueryExecutionState::Running) => {}
                Some(QueryExecutionState::Succeeded) => {
                    let url = execution
                        .and_then(|execution| execution.result_configuration()?.output_location());
                    return Ok(Ended::Succeeded(url.unwrap_or_default().into()));
                }
                _ => {
                    let reason = status.and_then(|status| status.state_change_reason());
                    let reason = reason.unwrap_or("no reason was given");
                    return Ok(Ended::Failed(Fault(format!(
                        "Athena's query {id} failed: {reason}"
                    ))));
                }
            }
        }
    }

    /// Runs a statement whose result is of no interest.
    pub async fn run(&self, sql: &str) -> Result<(), Fault> {
        let id = self.start(sql, None).await?;
        match self.wait(&id, |_| Ok::<_, Fault>(())).await? {
            Ended::Succeeded(_) => Ok(()),
            Ended::Failed(fault) => Err(fault),
        }
    }

    /// If this fails, the workgroup's own limits still end the statement.
    pub async fn stop(&self, id: &str) {
        let request = self.client.stop_query_execution().query_execution_id(id);
        _ = Box::pin(request.send()).await;
    }

    pub async fn table_names(&self) -> Result<Vec<String>, Fault> {
        let request = self
            .client
            .list_table_metadata()
            .catalog_name(CATALOG)
            .database_name(&self.database)
            .work_group(&self.workgroup);
        let mut pages = request.into_paginator().send();
        let mut names = Vec::new();
        while let Some(page) = pages
            .try_next()
            .await
            .map_err(Fault::doing("Athena ListTableMetadata"))?
        {
            names.extend(
                page.table_metadata_list()
                    .iter()
                    .map(|table| table.name().to_string()),
            );
        }
        Ok(names)
    }
}

/// The rows of the result at `url`, some thousands at a time. A null is an empty field.
///
/// They are read from the result's file, since Athena's API gives a thousand rows to a request.
pub fn rows<'a>(
    bucket: &'a Bucket,
    url: &'a str,
) -> impl Stream<Item = Result<Vec<StringRecord>, Fault>> + 'a {
    let key = url.strip_prefix(&bucket.url("")).unwrap_or(url);
    let mut unread = Vec::new();
    let mut has_header = true;
    let chunks_then_end = bucket
        .chunks(key)
        .map_ok(Some)
        .chain(stream::iter([Ok(None)]));
    let whole_rows = chunks_then_end.and_then(move |chunk| {
        let is_cut = chunk.is_none() && (has_header || !unread.is_empty());
        if is_cut {
            return ready(Err(Fault(format!("{url} ends within a row."))));
        }
        unread.extend_from_slice(&chunk.unwrap_or_default());
        let whole: Vec<u8> = unread.drain(..end_of_last_row(&unread)).collect();
        let starts_with_header = has_header;
        has_header &= whole.is_empty();
        ready(Ok(stream::iter(pages(whole, starts_with_header))))
    });
    whole_rows.try_flatten()
}

/// Parsed rows take ten times the room of their text, so only a page of them is parsed at a time.
fn pages(csv: Vec<u8>, has_header: bool) -> impl Iterator<Item = Result<Vec<StringRecord>, Fault>> {
    let mut records = csv::ReaderBuilder::new()
        .has_headers(has_header)
        .from_reader(Cursor::new(csv))
        .into_records();
    std::iter::from_fn(move || {
        let page: Result<Vec<_>, _> = records.by_ref().take(ROWS_A_PAGE).collect();
        let has_ended = page.as_ref().is_ok_and(Vec::is_empty);
        (!has_ended).then(|| page.map_err(Fault::of))
    })
}

/// A line break between quotes is part of a value.
fn end_of_last_row(csv: &[u8]) -> usize {
    let mut is_quoted = false;
    let mut end = 0;
    for (at, byte) in csv.iter().enumerate() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'\n' if !is_quoted => end = at + 1,
            _ => {}
        }
    }
    end
}

//! One request through the SDK, which signs it and reads its errors, while its body comes back undecoded.
//!
//! Every name and value goes in as a placeholder, so no text from a caller or a row is ever part of an expression.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::config::interceptors::{
    BeforeDeserializationInterceptorContextMut, BeforeTransmitInterceptorContextMut,
};
use aws_sdk_dynamodb::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_dynamodb::error::{BoxError, SdkError};
use aws_sdk_dynamodb::types::{AttributeValue, KeysAndAttributes, ReturnConsumedCapacity, Select};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_types::body::SdkBody;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http_body_util::BodyExt;

use super::fault::{Failed, Subject};
use crate::budget::lock;
use crate::plan::{KeyCondition, KeyValue, SortRange, Target};

pub type Key = HashMap<String, AttributeValue>;

pub enum Request<'a> {
    Page(PageRequest<'a>),
    Batch(Vec<Key>),
}

/// One page of a Query or a Scan.
pub struct PageRequest<'a> {
    pub index: Option<&'a str>,
    pub target: &'a Target,
    pub start: Option<Key>,
    pub limit: Option<i32>,
    pub descending: bool,
}

impl<'a> Request<'a> {
    pub fn subject(&self, table: &'a str) -> Subject<'a> {
        match self {
            Self::Page(PageRequest {
                index,
                target: Target::Query(_),
                ..
            }) => Subject {
                action: "Query",
                table,
                index: *index,
            },
            Self::Page(PageRequest { index, .. }) => Subject {
                action: "Scan",
                table,
                index: *index,
            },
            Self::Batch(_) => Subject {
                action: "BatchGetItem",
                table,
                index: None,
            },
        }
    }
}

pub fn key_of(values: &[KeyValue]) -> Key {
    values
        .iter()
        .map(|value| (value.attribute.clone(), attribute_value(value)))
        .collect()
}

/// A key or an item, as a response spells it.
pub fn from_json(item: &serde_json::Value) -> Option<Key> {
    fn value(typed: &serde_json::Value) -> Option<AttributeValue> {
        let (kind, inner) = typed.as_object()?.iter().next()?;
        Some(match kind.as_str() {
            "S" => AttributeValue::S(inner.as_str()?.into()),
            "N" => AttributeValue::N(inner.as_str()?.into()),
            "B" => AttributeValue::B(BASE64_STANDARD.decode(inner.as_str()?).ok()?.into()),
            "M" => AttributeValue::M(from_json(inner)?),
            "L" => AttributeValue::L(inner.as_array()?.iter().map(value).collect::<Option<_>>()?),
            _ => return None,
        })
    }
    item.as_object()?
        .iter()
        .map(|(name, typed)| Some((name.clone(), value(typed)?)))
        .collect()
}

fn attribute_value(value: &KeyValue) -> AttributeValue {
    if value.is_number {
        AttributeValue::N(value.text.clone())
    } else {
        AttributeValue::S(value.text.clone())
    }
}

#[derive(Default)]
struct Placeholders {
    names: HashMap<String, String>,
    values: Key,
}

impl Placeholders {
    fn name(&mut self, name: &str) -> String {
        let placeholder = format!("#n{}", self.names.len());
        self.names.insert(placeholder.clone(), name.into());
        placeholder
    }

    fn value(&mut self, value: &KeyValue) -> String {
        let placeholder = format!(":v{}", self.values.len());
        self.values
            .insert(placeholder.clone(), attribute_value(value));
        placeholder
    }

    /// `None` if no attribute is wanted.
    fn projection(&mut self, attributes: &[&str]) -> Option<String> {
        let names: Vec<String> = attributes.iter().map(|name| self.name(name)).collect();
        (!names.is_empty()).then(|| names.join(","))
    }

    fn key_condition(&mut self, condition: &KeyCondition) -> String {
        let mut parts = Vec::new();
        for value in condition.partition.iter().chain(&condition.fixed) {
            parts.push(format!(
                "{} = {}",
                self.name(&value.attribute),
                self.value(value)
            ));
        }
        match &condition.range {
            Some(SortRange::Prefix(start)) => {
                parts.push(format!(
                    "begins_with({}, {})",
                    self.name(&start.attribute),
                    self.value(start)
                ));
            }
            Some(SortRange::Between { low, high }) => {
                parts.push(format!(
                    "{} BETWEEN {} AND {}",
                    self.name(&low.attribute),
                    self.value(low),
                    self.value(high)
                ));
            }
            None => {}
        }
        parts.join(" AND ")
    }
}

/// Gives the response's body.
pub async fn send(
    client: &Client,
    table: &str,
    request: &Request<'_>,
    attributes: &[&str],
) -> Result<Bytes, Failed> {
    let mut placeholders = Placeholders::default();
    let projection = placeholders.projection(attributes);
    let select = projection.is_none().then_some(Select::Count);
    let body = TakeBody::default();
    match request {
        Request::Page(
            page @ PageRequest {
                target: Target::Query(condition),
                ..
            },
        ) => {
            let query = client
                .query()
                .table_name(table)
                .set_index_name(page.index.map(String::from))
                .key_condition_expression(placeholders.key_condition(condition))
                .set_projection_expression(projection)
                .set_select(select)
                .set_expression_attribute_names(Some(placeholders.names))
                .set_expression_attribute_values(Some(placeholders.values))
                .set_exclusive_start_key(page.start.clone())
                .set_limit(page.limit)
                .set_scan_index_forward(page.descending.then_some(false))
                .return_consumed_capacity(ReturnConsumedCapacity::Total);
            Box::pin(query.customize().interceptor(body.clone()).send()).await?;
        }
        Request::Page(
            page @ PageRequest {
                target: Target::Segment { number, of },
                ..
            },
        ) => {
            let scan = client
                .scan()
                .table_name(table)
                .set_index_name(page.index.map(String::from))
                .segment(*number as i32)
                .total_segments(*of as i32)
                .set_expression_attribute_names(projection.is_some().then_some(placeholders.names))
                .set_projection_expression(projection)
                .set_select(select)
                .set_exclusive_start_key(page.start.clone())
                .set_limit(page.limit)
                .return_consumed_capacity(ReturnConsumedCapacity::Total);
            Box::pin(scan.customize().interceptor(body.clone()).send()).await?;
        }
        Request::Batch(keys) => {
            let keys = KeysAndAttributes::builder()
                .set_keys(Some(keys.clone()))
                .set_projection_expression(projection)
                .set_expression_attribute_names(Some(placeholders.names))
                .build()
                .map_err(SdkError::<aws_sdk_dynamodb::Error>::construction_failure)?;
            let batch = client
                .batch_get_item()
                .request_items(table, keys)
                .return_consumed_capacity(ReturnConsumedCapacity::Total);
            Box::pin(batch.customize().interceptor(body.clone()).send()).await?;
        }
    }
    // The transport has read it whole, so this neither waits nor copies.
    let body = lock(&body.0).take().unwrap_or_else(SdkBody::empty);
    let whole = body
        .collect()
        .await
        .map_err(|error| Failed::unanswered(&error.to_string()))?;
    Ok(whole.to_bytes())
}

/// Takes a good response's body, and leaves the SDK an empty one to parse.
#[derive(Clone, Debug, Default)]
struct TakeBody(Arc<Mutex<Option<SdkBody>>>);

impl Intercept for TakeBody {
    fn name(&self) -> &'static str {
        "TakeBody"
    }

    fn modify_before_deserialization(
        &self,
        context: &mut BeforeDeserializationInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        if context.response().status().is_success() {
            let body = std::mem::replace(context.response_mut().body_mut(), SdkBody::from("{}"));
            *lock(&self.0) = Some(body);
        }
        Ok(())
    }
}

/// Opens a connection to wherever the SDK would send a query, with a bare `GET /`, which needs no rights.
pub async fn open_connection(client: &Client) {
    // The answer is no DynamoDB response, so the call fails; the connection stays in the pool.
    let _ = Box::pin(
        client
            .describe_endpoints()
            .customize()
            .interceptor(BareGet)
            .send(),
    )
    .await;
}

#[derive(Debug)]
struct BareGet;

impl Intercept for BareGet {
    fn name(&self) -> &'static str {
        "BareGet"
    }

    fn modify_before_transmit(
        &self,
        context: &mut BeforeTransmitInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        *context.request_mut() = HttpRequest::get(context.request().uri())?;
        Ok(())
    }
}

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
use aws_sdk_dynamodb::error::{BoxError, ProvideErrorMetadata, SdkError};
use aws_sdk_dynamodb::types::{AttributeValue, KeysAndAttributes, ReturnConsumedCapacity, Select};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_types::body::SdkBody;
use base64::prelude::{BASE64_STANDARD, Engine};

use super::Layout;
use crate::net;
use crate::plan::{KeyValue, SortRange, Target};

pub type Key = HashMap<String, AttributeValue>;

pub enum Request<'a> {
    Page {
        index: Option<&'a str>,
        target: &'a Target,
        start: Option<Key>,
        limit: Option<i32>,
        descending: bool,
    },
    Batch(Vec<Key>),
}

/// Why a request gave no page.
#[derive(Debug)]
pub struct Failed {
    /// DynamoDB's name for the error, if it answered at all.
    pub code: Option<String>,
    pub status: Option<u16>,
    /// The request left this process, so it may have been billed.
    pub was_sent: bool,
    pub detail: String,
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

    fn projection(&mut self, layout: &Layout) -> Option<String> {
        let paths = layout.paths().into_iter().map(|path| {
            path.into_iter()
                .map(|name| self.name(name))
                .collect::<Vec<_>>()
                .join(".")
        });
        paths.reduce(|all, path| all + "," + &path)
    }

    fn key_condition<'k>(
        &mut self,
        equal: impl Iterator<Item = &'k KeyValue>,
        range: Option<&SortRange>,
    ) -> String {
        let mut parts: Vec<_> = equal
            .map(|value| format!("{} = {}", self.name(&value.attribute), self.value(value)))
            .collect();
        parts.extend(range.map(|range| match range {
            SortRange::Prefix(start) => format!(
                "begins_with({}, {})",
                self.name(&start.attribute),
                self.value(start)
            ),
            SortRange::Between(low, high) => {
                format!(
                    "{} BETWEEN {} AND {}",
                    self.name(&low.attribute),
                    self.value(low),
                    self.value(high)
                )
            }
        }));
        parts.join(" AND ")
    }
}

pub async fn send(
    client: &Client,
    table: &str,
    request: &Request<'_>,
    layout: &Layout<'_>,
) -> Result<SdkBody, Failed> {
    let (mut placeholders, body) = (Placeholders::default(), TakeBody::default());
    let projection = placeholders.projection(layout);
    let select = projection.is_none().then_some(Select::Count);
    match request {
        Request::Page {
            index,
            target:
                Target::Query {
                    partition,
                    fixed,
                    range,
                },
            start,
            limit,
            descending,
        } => {
            let query = client
                .query()
                .table_name(table)
                .set_index_name(index.map(String::from))
                .key_condition_expression(
                    placeholders.key_condition(partition.iter().chain(fixed), range.as_ref()),
                )
                .set_projection_expression(projection)
                .set_select(select)
                .set_expression_attribute_names(Some(placeholders.names))
                .set_expression_attribute_values(Some(placeholders.values))
                .set_exclusive_start_key(start.clone())
                .set_limit(*limit)
                .set_scan_index_forward(descending.then_some(false))
                .return_consumed_capacity(ReturnConsumedCapacity::Total);
            Box::pin(query.customize().interceptor(body.clone()).send())
                .await
                .map_err(failed)?;
        }
        Request::Page {
            index,
            target: Target::Segment { number, of },
            start,
            limit,
            ..
        } => {
            let scan = client
                .scan()
                .table_name(table)
                .set_index_name(index.map(String::from))
                .segment(*number as i32)
                .total_segments(*of as i32)
                .set_expression_attribute_names(projection.is_some().then_some(placeholders.names))
                .set_projection_expression(projection)
                .set_select(select)
                .set_exclusive_start_key(start.clone())
                .set_limit(*limit)
                .return_consumed_capacity(ReturnConsumedCapacity::Total);
            Box::pin(scan.customize().interceptor(body.clone()).send())
                .await
                .map_err(failed)?;
        }
        Request::Batch(keys) => {
            let keys = KeysAndAttributes::builder()
                .set_keys(Some(keys.clone()))
                .set_projection_expression(projection)
                .set_expression_attribute_names(Some(placeholders.names))
                .build()
                .map_err(|error| {
                    failed(SdkError::<aws_sdk_dynamodb::Error, _>::construction_failure(error))
                })?;
            let batch = client
                .batch_get_item()
                .request_items(table, keys)
                .return_consumed_capacity(ReturnConsumedCapacity::Total);
            Box::pin(batch.customize().interceptor(body.clone()).send())
                .await
                .map_err(failed)?;
        }
    }
    Ok(body
        .0
        .lock()
        .ok()
        .and_then(|mut body| body.take())
        .unwrap_or_else(SdkBody::empty))
}

fn failed<E: ProvideErrorMetadata + std::error::Error + 'static>(error: SdkError<E>) -> Failed {
    let was_sent = match &error {
        SdkError::ConstructionFailure(_) => false,
        // Missing credentials and a missing region arrive as "other" failures to dispatch.
        SdkError::DispatchFailure(failure) => failure.is_io() || failure.is_timeout(),
        _ => true,
    };
    let status = error
        .raw_response()
        .map(|response| response.status().as_u16());
    Failed {
        code: error.code().map(String::from),
        status,
        was_sent,
        detail: net::describe(&error),
    }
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
        if context.response().status().is_success()
            && let Ok(mut taken) = self.0.lock()
        {
            *taken = Some(std::mem::replace(
                context.response_mut().body_mut(),
                SdkBody::from("{}"),
            ));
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

//! DynamoDB for the tests: the embedded one, or the one at DYNASK_TEST_DYNAMODB, behind a front that watches and fails.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, mpsc};
use std::time::Duration;

use crate::demo::{Emulator, typed};
use crate::net::{Net, NetError, Transport};
use futures::future::BoxFuture;
use serde_json::{Value as Json, json};

/// Servers and set-up run here, apart from any test's own runtime and clock.
pub static BACKGROUND: LazyLock<tokio::runtime::Runtime> =
    LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

pub fn url() -> &'static str {
    static URL: LazyLock<String> = LazyLock::new(|| {
        std::env::var("DYNASK_TEST_DYNAMODB").unwrap_or_else(|_| Emulator::start().unwrap().url)
    });
    &URL
}

/// One request. It blocks, so a paused clock stands still meanwhile.
pub fn post(operation: &str, body: &Json) -> (u16, String) {
    static NET: LazyLock<Net> = LazyLock::new(|| Net::direct().unwrap());
    let request = http::Request::post(url())
        .header("x-amz-target", format!("DynamoDB_20120810.{operation}"))
        .header("content-type", "application/x-amz-json-1.0")
        .header("x-amz-date", "20270101T000000Z")
        .header("authorization", "AWS4-HMAC-SHA256 Credential=local/20270101/us-east-1/dynamodb/aws4_request, SignedHeaders=host, Signature=0")
        .body(body.to_string())
        .unwrap();
    let (sender, receiver) = mpsc::channel();
    BACKGROUND.spawn(async move {
        let response = NET.0.send(request.try_into().unwrap()).await.unwrap();
        sender
            .send((response.status().as_u16(), response.text().await.unwrap()))
            .unwrap();
    });
    receiver.recv().unwrap()
}

pub fn must(operation: &str, body: &Json) {
    let (status, reply) = post(operation, body);
    assert_eq!(status, 200, "{operation}: {reply}");
}

/// Makes a table, and fills it with plain JSON items.
pub fn load(schema: Json, items: &[Json]) {
    must("CreateTable", &schema);
    put(schema["TableName"].as_str().unwrap(), items);
}

pub fn put(table: &str, items: &[Json]) {
    for batch in items.chunks(25) {
        let puts = Json::from_iter(
            batch
                .iter()
                .map(|item| json!({"PutRequest": {"Item": typed(item)}})),
        );
        must("BatchWriteItem", &json!({"RequestItems": {table: puts}}));
    }
}

#[derive(Clone, Debug)]
pub enum Fault {
    Error(u16, &'static str),
    Reply(Json),
    Delay(Duration),
    Disconnect,
    /// Half the body, as if it were all.
    Cut,
    /// The first page again, whatever the cursor.
    Repeat,
    /// Only half of a batch's keys are served.
    Unprocessed,
}

type Rule = Box<dyn FnMut(&str, &Json) -> Option<Fault> + Send>;

#[derive(Default)]
pub struct Front {
    seen: Mutex<Vec<(String, Json)>>,
    units: Mutex<f64>,
    rule: Mutex<Option<Rule>>,
    /// Items a page, so that small tables take several.
    page_items: Mutex<Option<u64>>,
    /// Units charged for each page, so that small tables can be costly.
    page_units: Mutex<Option<f64>>,
    /// Set where the tables never change, so that a request is answered once.
    remembers: Mutex<bool>,
}

impl std::fmt::Debug for Front {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("Front")
    }
}

impl Front {
    pub fn fail(&self, rule: impl FnMut(&str, &Json) -> Option<Fault> + Send + 'static) {
        *self.rule.lock().unwrap() = Some(Box::new(rule));
    }

    pub fn page_by(&self, items: u64) {
        *self.page_items.lock().unwrap() = Some(items);
    }

    pub fn charge(&self, units: f64) {
        *self.page_units.lock().unwrap() = Some(units);
    }

    pub fn remember(&self) {
        *self.remembers.lock().unwrap() = true;
    }

    pub fn requests(&self, operation: &str) -> Vec<Json> {
        self.seen
            .lock()
            .unwrap()
            .iter()
            .filter(|(seen, _)| seen == operation)
            .map(|(_, body)| body.clone())
            .collect()
    }

    pub fn count(&self) -> usize {
        self.seen.lock().unwrap().len()
    }

    pub fn units(&self) -> f64 {
        *self.units.lock().unwrap()
    }

    fn forward(&self, operation: &str, body: &Json) -> (u16, Json) {
        static KNOWN: LazyLock<Mutex<HashMap<String, (u16, Json)>>> = LazyLock::new(Mutex::default);
        let fresh = || {
            let (status, reply) = post(operation, body);
            (status, serde_json::from_str(&reply).unwrap())
        };
        let mut sorted = body.clone();
        sorted.sort_all_objects();
        let remembers = *self.remembers.lock().unwrap();
        let (status, mut reply) = if remembers {
            KNOWN
                .lock()
                .unwrap()
                .entry(sorted.to_string())
                .or_insert_with(fresh)
                .clone()
        } else {
            fresh()
        };
        if let (Some(units), "Query") = (*self.page_units.lock().unwrap(), operation) {
            reply["ConsumedCapacity"] = json!({"CapacityUnits": units});
        }
        let used = &reply["ConsumedCapacity"];
        *self.units.lock().unwrap() += used.get(0).unwrap_or(used)["CapacityUnits"]
            .as_f64()
            .unwrap_or(0.0);
        (status, reply)
    }
}

impl Transport for Front {
    fn send(
        &self,
        request: reqwest::Request,
    ) -> BoxFuture<'_, Result<reqwest::Response, NetError>> {
        Box::pin(async move {
            let respond = |status: u16, body: String| {
                Ok(http::Response::builder()
                    .status(status)
                    .body(body)
                    .unwrap()
                    .into())
            };
            let Some(target) = request.headers().get("x-amz-target") else {
                return respond(200, "healthy".into());
            };
            let operation = target.to_str()?.rsplit('.').next().unwrap().to_string();
            let mut body: Json =
                serde_json::from_slice(request.body().unwrap().as_bytes().unwrap())?;
            self.seen
                .lock()
                .unwrap()
                .push((operation.clone(), body.clone()));
            let fault = self
                .rule
                .lock()
                .unwrap()
                .as_mut()
                .and_then(|rule| rule(&operation, &body));
            if let (Some(items), "Query" | "Scan") =
                (*self.page_items.lock().unwrap(), operation.as_str())
            {
                body["Limit"] = body["Limit"].as_u64().unwrap_or(items).min(items).into();
            }
            let mut unserved = None;
            match &fault {
                Some(Fault::Error(status, kind)) => {
                    let error = json!({"__type": format!("com.amazonaws.dynamodb.v20120810#{kind}"), "message": "arn:aws:iam::123456789012"});
                    return respond(*status, error.to_string());
                }
                Some(Fault::Reply(reply)) => return respond(200, reply.to_string()),
                Some(Fault::Disconnect) => return Err("connection reset".into()),
                Some(Fault::Delay(pause)) => tokio::time::sleep(*pause).await,
                Some(Fault::Repeat) => {
                    drop(body.as_object_mut().unwrap().remove("ExclusiveStartKey"))
                }
                Some(Fault::Unprocessed) if operation == "BatchGetItem" => {
                    let (table, asked) = body["RequestItems"]
                        .as_object_mut()
                        .unwrap()
                        .iter_mut()
                        .next()
                        .unwrap();
                    let keys = asked["Keys"].as_array_mut().unwrap();
                    unserved = (keys.len() > 1)
                        .then(|| json!({table: {"Keys": keys.split_off(keys.len() / 2)}}));
                }
                _ => {}
            }
            let (status, mut reply) = self.forward(&operation, &body);
            if let Some(keys) = unserved {
                reply["UnprocessedKeys"] = keys;
            }
            let text = reply.to_string();
            respond(
                status,
                if matches!(fault, Some(Fault::Cut)) {
                    text[..text.floor_char_boundary(text.len() / 2)].into()
                } else {
                    text
                },
            )
        })
    }
}

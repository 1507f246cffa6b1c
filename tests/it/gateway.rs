//! The Lambda handler: each kind of event, each route, and bad input.

use std::sync::Arc;
use std::time::Duration;

use crate::error::Code;
use crate::lambda::{self, Started};
use crate::log::Log;
use futures::StreamExt;
use lambda_runtime::{Context, FunctionResponse};
use serde_json::{Value as Json, json};
use tokio::time::Instant;

use crate::support::model::*;
use crate::support::{World, assert_has, settings, shop};

pub struct Sent {
    /// 0 for a direct invoke, whose error's type is then the body.
    pub status: u16,
    pub is_streamed: bool,
    pub headers: Json,
    pub body: String,
}

impl Sent {
    pub fn json(&self) -> Json {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("{}", self.body))
    }

    pub fn events(&self) -> Vec<(&str, Json)> {
        let each = self.body.split_terminator("\n\n").map(|event| {
            event
                .strip_prefix("event: ")
                .unwrap()
                .split_once("\ndata: ")
                .unwrap()
        });
        each.map(|(name, data)| (name, serde_json::from_str(data).unwrap()))
            .collect()
    }
}

pub fn rest(method: &str, path: &str, body: &str) -> Json {
    let headers = json!({"Content-Type": "application/json", "Accept": "application/json, text/event-stream"});
    json!({"httpMethod": method, "resource": path, "path": path, "headers": headers, "body": body, "requestContext": {"stage": "v1"}})
}

pub async fn send_to(started: &Started, event: &Json, context: &Context) -> Sent {
    match lambda::handle(started, &event.to_string(), context).await {
        Err(error) => Sent {
            status: 0,
            is_streamed: false,
            headers: Json::Null,
            body: error.error_type,
        },
        Ok(FunctionResponse::BufferedResponse(reply)) => Sent {
            status: reply["statusCode"].as_u64().unwrap_or(0) as u16,
            is_streamed: false,
            headers: reply["headers"].clone(),
            body: reply["body"]
                .as_str()
                .map_or_else(|| reply.to_string(), String::from),
        },
        Ok(FunctionResponse::StreamingResponse(reply)) => {
            let bytes = reply
                .stream
                .map(Result::unwrap)
                .collect::<Vec<_>>()
                .await
                .concat();
            let (status, headers) = (
                reply.metadata_prelude.status_code.as_u16(),
                json!(reply.metadata_prelude)["headers"].take(),
            );
            Sent {
                status,
                is_streamed: true,
                headers,
                body: String::from_utf8(bytes).unwrap(),
            }
        }
    }
}

pub async fn send(world: &World, event: &Json) -> Sent {
    send_to(&Ok(world.app.clone()), event, &Context::default()).await
}

const QUESTION: &str = r#"{"question": "何件？"}"#;

fn day() -> Json {
    json!({"date": "2026-12-01"})
}

#[tokio::test]
async fn every_sample_event_runs_in_the_demo() {
    let demo = Ok(Arc::new(
        crate::start::app(
            settings(&[("DYNASK_DEMO", "1")]).unwrap(),
            Vec::new(),
            Log::Details,
        )
        .await
        .unwrap(),
    ));
    let paths: Vec<_> = std::fs::read_dir("events")
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(paths.len() >= 5);
    for path in paths {
        let sent = send_to(
            &demo,
            &serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap(),
            &Context::default(),
        )
        .await;
        match path.ends_with("bad-request.json") {
            true => assert_eq!(
                (sent.status, &sent.json()["error"]["code"]),
                (400, &json!("bad_request"))
            ),
            false => assert!(
                sent.json()["status"] == "complete"
                    && sent.json()["evidence"][0]["result"]["count"] != Json::Null,
                "{path:?}: {}",
                sent.body
            ),
        }
    }
    for question in crate::demo::script::first_questions() {
        let reply = send_to(&demo, &json!({"question": question}), &Context::default())
            .await
            .json();
        assert!(
            reply["status"] == "complete" && reply["evidence"][0]["result"]["rows"][0].is_array(),
            "{reply}"
        );
    }
}

#[tokio::test]
async fn each_kind_of_event_finds_its_route() {
    let world = World::shop();
    let v2 = |route: &str, path: &str, stage: &str| {
        json!({"version": "2.0", "httpMethod": "GET", "routeKey": route, "rawPath": path, "body": "77u/eyJxdWVzdGlvbiI6ICI/In0=", "isBase64Encoded": true,
            "requestContext": {"domainName": "api.example.com", "stage": stage, "http": {"method": "POST"}}})
    };
    let mut custom_domain = rest("POST", "/ask", QUESTION);
    custom_domain["path"] = "/dynask/ask".into();
    let mut proxied = custom_domain.clone();
    (proxied["resource"], proxied["pathParameters"]) =
        ("/{proxy+}".into(), json!({"proxy": "ask"}));
    for event in [
        custom_domain,
        proxied,
        v2("POST /ask", "/prod/ask", "prod"),
        v2("$default", "/ask/", "$default"),
        v2("ANY /{proxy+}", "/prod/ask", "prod"),
    ] {
        let sent = send(&world, &event).await;
        assert_eq!(
            (sent.status, sent.is_streamed, &sent.json()["answer"]),
            (200, false, &json!("No script.")),
            "{event}"
        );
    }
    let unstreamable = send(&world, &v2("$default", "/ask/stream", "$default")).await;
    assert_eq!(
        (
            unstreamable.is_streamed,
            unstreamable.events().pop().unwrap().0
        ),
        (false, "done")
    );
    assert_eq!(
        send(&world, &rest("POST", "/other", QUESTION)).await.status,
        404
    );
    assert_eq!(
        send(&world, &rest("GET", "/ask", "")).await.headers["allow"],
        "POST"
    );
}

#[tokio::test]
async fn bad_input_is_refused_with_its_cause_before_any_spending() {
    let world = World::shop();
    let long = |characters| json!({"question": "あ".repeat(characters)}).to_string();
    let refusals = [
        ("", 400, "not a JSON object"),
        ("[\"?\"]", 400, "not a JSON object"),
        ("{", 400, "broken"),
        ("{\"question\": \"?\"} x", 400, "broken"),
        ("{}", 400, "missing field `question`"),
        (r#"{"question": "　 "}"#, 400, "blank"),
        (r#"{"question": 3}"#, 400, "question: invalid type"),
        (
            r#"{"question": "?", "histroy": []}"#,
            400,
            "unknown field `histroy`",
        ),
        (
            r#"{"question": "?", "tool_choice": {"type": "tool", "name": "query_order"}}"#,
            400,
            "Did you mean query_orders",
        ),
        (&long(8001), 413, "8000 characters"),
        (&long(100_000), 413, "256 KB"),
    ];
    for (body, status, cause) in refusals {
        let (sent, streamed) = (
            send(&world, &rest("POST", "/ask", body)).await,
            send(&world, &rest("POST", "/ask/stream", body)).await,
        );
        assert_eq!(
            (sent.status, streamed.status, streamed.is_streamed),
            (status, status, true),
            "{cause}"
        );
        assert_eq!(streamed.events(), [("error", sent.json())]);
        assert_has(&sent.body, &[cause]);
    }
    assert_eq!(
        send(&world, &json!({"question": ""})).await.body,
        "bad_request"
    );
    assert!(world.model.requests().is_empty());
    assert_eq!(
        send(&world, &rest("POST", "/ask", &long(8000)))
            .await
            .status,
        200
    );
}

#[tokio::test]
async fn a_function_that_could_not_start_says_why_to_all_but_the_open_page() {
    let broken = Err(Code::Misconfigured.with("line 3: no such zone"));
    assert_has(
        &send_to(
            &broken,
            &rest("POST", "/ask", QUESTION),
            &Context::default(),
        )
        .await
        .body,
        &["misconfigured", "line 3"],
    );
    assert!(
        !send_to(&broken, &rest("GET", "/", ""), &Context::default())
            .await
            .body
            .contains("line 3")
    );
}

#[tokio::test(start_paused = true)]
async fn the_least_of_the_deadlines_holds() {
    let now = || jiff::Timestamp::now().as_millisecond();
    // The route, the request's age and Lambda's time left in seconds, and when the reply is due.
    for (path, age, left, due) in [
        ("/ask", 0, Some(8), 8),
        ("/ask", 20, Some(900), 9),
        ("/ask", 86_400, None, 29),
        ("/ask/stream", 0, Some(900), 120),
    ] {
        let world = World::in_memory(shop::config(), &[]);
        world.model.play(&[Act::Slow(
            Duration::from_secs(4),
            Box::new(says(&"Slowly. ".repeat(500))),
        )]);
        let (mut event, mut context, started) = (
            rest("POST", path, QUESTION),
            Context::default(),
            Instant::now(),
        );
        event["requestContext"]["requestTimeEpoch"] = (now() - age * 1000).into();
        context.deadline = left.map_or(600_000, |left: i64| now() + left * 1000) as u64;
        assert_has(
            &send_to(&Ok(world.app.clone()), &event, &context).await.body,
            &["\"timeout\""],
        );
        assert_eq!(started.elapsed().as_secs() + 1, due, "{path}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_withdraws_text_that_a_retry_replaces_and_ends_once() {
    let world = World::in_memory(shop::config(), &[]);
    world.model.play(&[
        calls(&[("query_orders", day())]),
        Act::Broken(Box::new(says("Wrong")), 6, Some("")),
        says("Right\n\nevent: done"),
    ]);
    let sent = send(&world, &rest("POST", "/ask/stream", QUESTION)).await;
    let events = sent.events();
    assert_eq!(
        Vec::from_iter(events.iter().map(|(name, _)| *name)),
        ["tool_call", "tool_result", "text", "text", "text", "done"]
    );
    assert_eq!(
        (
            &events[0].1["id"],
            &events[3].1["reset"],
            &events[5].1["answer"]
        ),
        (&events[1].1["id"], &json!(true), &events[4].1["text"])
    );
}

#[tokio::test(start_paused = true)]
async fn a_client_that_leaves_stops_the_work() {
    let world = World::in_memory(shop::config(), &[]);
    world
        .front
        .fail(|_, _| Some(crate::support::tables::Fault::Delay(Duration::from_secs(1))));
    world.model.play(&[calls(&[("query_orders", day())])]);
    let reply = lambda::handle(
        &Ok(world.app.clone()),
        &rest("POST", "/ask/stream", QUESTION).to_string(),
        &Context::default(),
    )
    .await;
    let Ok(FunctionResponse::StreamingResponse(mut reply)) = reply else {
        panic!("not streamed")
    };
    reply.stream.next().await.unwrap().unwrap();
    drop(reply);
    tokio::time::sleep(Duration::from_secs(60)).await;
    assert_eq!(
        (world.model.requests().len(), world.front.units()),
        (1, 0.0)
    );
}

#[tokio::test]
async fn an_export_has_every_row_and_no_formula() {
    let input = json!({"from": "2026-11-01", "to": "2026-12-31", "fields": ["note", "prefecture", "-total as \"=x\"", "ordered_at"], "order_by": ["note", "order_id"]});
    let sent = send(
        &World::shop(),
        &rest(
            "POST",
            "/export",
            &json!({"tool": "query_orders", "input": input}).to_string(),
        ),
    )
    .await;
    let orders = shop::placed("2026-11-01", "2026-12-31");
    let first = orders
        .iter()
        .find(|order| order.note.is_some_and(|note| note.starts_with('=')))
        .unwrap();
    let lines: Vec<_> = sent.body.split_terminator("\r\n").collect();
    let placed = first.placed.to_string().replace('T', " ");
    assert_eq!(
        lines[..2],
        [
            "\u{feff}note,prefecture,'=x,ordered_at".into(),
            format!(
                "'{},{},-{},{placed}",
                first.note.unwrap(),
                first.prefecture,
                first.total()
            )
        ]
    );
    assert_eq!(
        (
            lines.len() - 1,
            sent.is_streamed,
            &sent.headers["x-dynask-bytes"]
        ),
        (orders.len(), true, &json!(sent.body.len().to_string()))
    );
}

#[tokio::test]
async fn an_export_that_would_be_cut_is_refused() {
    let export = |input| {
        rest(
            "POST",
            "/export",
            &json!({"tool": "aggregate_orders", "input": input}).to_string(),
        )
    };
    let capped = send(
        &World::shop_with(&[("DYNASK_MAX_READ_UNITS", "2")]),
        &export(json!({"from": "2026-12-01"})),
    )
    .await;
    assert_eq!(
        (
            capped.status,
            capped.is_streamed,
            &capped.json()["error"]["code"]
        ),
        (422, true, &json!("over_budget"))
    );
    let hours = json!({"from": "2026-12-01", "to": "2026-12-31", "group_by": ["customer_id", "date_trunc('hour', ordered_at)"], "fill": true});
    assert_has(
        &send(&World::shop(), &export(hours)).await.body,
        &["over 100000 rows"],
    );
}

#[tokio::test]
async fn mcp_lists_read_only_tools_and_calls_them() {
    let world = World::shop();
    let rpc = async |method: &str, params: Json| {
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        send(&world, &rest("POST", "/mcp", &body.to_string()))
            .await
            .json()["result"]
            .take()
    };
    let tools = rpc("tools/list", json!({})).await["tools"].take();
    assert_eq!(
        (
            tools.as_array().unwrap().len(),
            &tools[0]["annotations"]["readOnlyHint"]
        ),
        (10, &json!(true))
    );
    let called = rpc(
        "tools/call",
        json!({"name": "aggregate_orders", "arguments": day()}),
    )
    .await;
    let mut result: Json =
        serde_json::from_str(called["content"][0]["text"].as_str().unwrap()).unwrap();
    let now = result.as_object_mut().unwrap().shift_remove("now").unwrap();
    assert_has(now.as_str().unwrap(), &["day 20", "in Asia/Tokyo"]);
    assert_eq!(result, world.result("aggregate_orders", day()).await);
    assert_eq!(
        rpc(
            "tools/call",
            json!({"name": "aggregate_orders", "arguments": {"where": "colour = 1"}})
        )
        .await["isError"],
        true
    );
}

#[tokio::test]
async fn the_page_has_a_strict_policy_and_keeps_settings_as_data() {
    let mut event = rest("GET", "/", "");
    event["stageVariables"] =
        json!({"signInUrl": "https://sign-in.example.com", "signInClientId": "</script>"});
    let sent = send(&World::shop(), &event).await;
    let policy = sent.headers["content-security-policy"].as_str().unwrap();
    assert_has(
        policy,
        &[
            "default-src 'none'",
            "script-src 'sha256-",
            "connect-src 'self' https://sign-in.example.com;",
        ],
    );
    assert!(!policy.contains("unsafe") && sent.body.contains("\\u003c/script>"));
}

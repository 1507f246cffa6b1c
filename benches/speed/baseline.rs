//! The yardstick: a function that knows one question, totals by status, and reads through the SDK as it comes.
//! It has dynask's HTTP client, so the two differ only in what they do with a page.

use std::collections::BTreeMap;

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::types::AttributeValue;
use dynask::bench_support::Net;
use dynask::bench_support::Number;
use dynask::bench_support::Services;
use futures::{StreamExt, stream};
use jiff::ToSpan;
use jiff::civil::Date;
use lambda_runtime::{Error, LambdaEvent, service_fn};
use serde_json::{Value as Json, json};

pub fn serve() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    runtime.block_on(async {
        let services = Services::from_environment().await.unwrap();
        let (client, net) = (&Client::new(&services.tables), &services.net);
        lambda_runtime::run(service_fn(|event: LambdaEvent<Json>| {
            answer(client, net, event.payload)
        }))
        .await
        .unwrap();
    });
}

async fn answer(client: &Client, net: &Net, event: Json) -> Result<Json, Error> {
    let mut messages =
        vec![json!({"role": "user", "content": [{"type": "text", "text": event["question"]}]})];
    let call = ask(net, &messages).await?;
    let result = json!({"rows": totals(client, &call[0]["input"]).await?});
    messages.push(json!({"role": "assistant", "content": call}));
    messages.push(json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": call[0]["id"], "content": result.to_string()}]}));
    Ok(json!({"answer": ask(net, &messages).await?[0]["text"], "evidence": [{"result": result}]}))
}

async fn ask(net: &Net, messages: &[Json]) -> Result<Json, Error> {
    let url = std::env::var("ANTHROPIC_BASE_URL")? + "/v1/messages";
    let request = http::Request::post(url).body(json!({"messages": messages}).to_string())?;
    Ok(serde_json::from_slice::<Json>(&net.0.send(request.try_into()?).await?.bytes().await?)?["content"].take())
}

async fn totals(client: &Client, input: &Json) -> Result<Json, Error> {
    let [first, last]: [Date; 2] = serde_json::from_value(json!([input["from"], input["to"]]))?;
    let read = |day: Date| {
        let query = client
            .query()
            .table_name("Orders")
            .index_name("DateIndex")
            .key_condition_expression("order_date = :day");
        let query = query.expression_attribute_values(":day", AttributeValue::S(day.to_string()));
        query
            .projection_expression("order_status, #total")
            .expression_attribute_names("#total", "total")
            .into_paginator()
            .items()
            .send()
            .try_collect()
    };
    let mut days = stream::iter(first.series(1.day()).take_while(|day| *day <= last))
        .map(read)
        .buffer_unordered(32);
    let mut totals = BTreeMap::<String, (u64, Number)>::new();
    while let Some(items) = days.next().await {
        for mut item in items? {
            let (Some(AttributeValue::S(status)), Some(AttributeValue::N(total))) =
                (item.remove("order_status"), item.remove("total"))
            else {
                continue;
            };
            let (count, sum) = totals.entry(status).or_insert((0, Number::ZERO));
            (*count, *sum) = (
                *count + 1,
                sum.plus(&Number::parse(total.as_bytes()).ok_or("no number")?)?,
            );
        }
    }
    Ok(totals
        .iter()
        .map(|(status, (count, sum))| json!([status, count, sum.to_string()]))
        .collect())
}

//! Times the release binary as Lambda runs it, beside a function on the plain SDK. `docs/performance.md` has the method.
//!
//! `cargo bench` runs all of it, and `cargo bench -- WORD` the calls whose name has that word. It needs Linux's `/proc`.

mod baseline;
mod function;
mod services;

use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use serde_json::{Value as Json, json};

use function::{Function, Sample};
use services::{DAYS, ORDERS_A_DAY, Services};

const RUNS: usize = 5;

/// `DYNASK_BINARY` names another build to time, such as the one for Lambda.
fn dynask() -> PathBuf {
    let own = env!("CARGO_BIN_EXE_dynask");
    std::env::var_os("DYNASK_BINARY").map_or(own.into(), PathBuf::from)
}

fn over(days: usize, mut input: Json) -> Json {
    (input["from"], input["to"]) = (json!(services::day(0)), json!(services::day(days - 1)));
    input
}

fn sum() -> Json {
    json!({"group_by": ["status"], "metrics": ["count(*) as n", "sum(total) as amount"]})
}

/// Each call's name, tool and input. The datasets `by_month`, `by_shard` and `scanned` are the same orders, reached otherwise.
fn calls() -> Vec<(&'static str, &'static str, Json)> {
    let grouped = |key: &str, metric: &str| json!({"group_by": [key], "metrics": [metric], "order_by": ["2 desc"], "limit": 10});
    vec![
        ("sum by status", "aggregate_orders", sum()),
        ("bare count", "aggregate_orders", json!({})),
        (
            "list, with a count",
            "query_orders",
            json!({"status": "shipped", "fields": ["order_id", "total"]}),
        ),
        (
            "list of every field",
            "query_orders",
            json!({"status": "shipped"}),
        ),
        (
            "top ten",
            "query_orders",
            json!({"fields": ["order_id", "total"], "order_by": ["total desc"], "limit": 10}),
        ),
        (
            "latest five",
            "query_orders",
            json!({"order_by": ["ordered_at desc"], "limit": 5}),
        ),
        (
            "text match",
            "aggregate_orders",
            json!({"where": "country ilike '%an%' and total / 3 > 50"}),
        ),
        (
            "by week",
            "aggregate_orders",
            grouped("date_trunc('week', order_date)", "revenue"),
        ),
        (
            "by hour",
            "aggregate_orders",
            grouped("extract(hour from ordered_at)", "revenue"),
        ),
        (
            "distinct count",
            "aggregate_orders",
            json!({"metrics": ["count(distinct customer_id)"]}),
        ),
        (
            "percentiles",
            "aggregate_orders",
            json!({"metrics": ["median(total)", "percentile_cont(0.95) within group (order by total)"]}),
        ),
        (
            "top customers, with names",
            "aggregate_orders",
            grouped("customer.name", "sum(total)"),
        ),
        (
            "a group for each order",
            "aggregate_orders",
            grouped("order_id", "sum(total)"),
        ),
        (
            "lines (2.5 an order)",
            "aggregate_order_lines",
            grouped("product_id", "sum(quantity * unit_price)"),
        ),
        (
            "lines by a linked field",
            "aggregate_order_lines",
            grouped("product.category", "sum(quantity * unit_price)"),
        ),
        ("sum, month partitions", "aggregate_by_month", sum()),
        ("sum, sharded UTC days", "aggregate_by_shard", sum()),
        ("sum, scan", "aggregate_scanned", sum()),
    ]
}

fn question(tool: &str, input: &Json) -> Json {
    json!({"question": json!([tool, input]).to_string()})
}

fn gateway(path: &str, body: Json) -> Json {
    let headers = json!({"content-type": "application/json", "accept": "application/json, text/event-stream"});
    json!({"httpMethod": "POST", "resource": path, "path": path, "headers": headers, "body": body.to_string(), "requestContext": {}})
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Medians in a new process, after one run that fills the front's memory of replies.
async fn measure(command: Command, event: &Json, runs: usize) -> Sample {
    let mut function = Function::start(command).await;
    let mut samples = vec![function.invoke(event).await];
    for _ in 0..runs {
        samples.push(function.invoke(event).await);
    }
    let each = |figure: fn(&Sample) -> f64| median(samples[1..].iter().map(figure).collect());
    Sample {
        ms: each(|sample| sample.ms),
        cpu_ms: each(|sample| sample.cpu_ms),
        ..samples.remove(runs)
    }
}

async fn beside_the_baseline(services: &Services) {
    let (small, large) = (
        question("aggregate_orders", &over(1, sum())),
        question("aggregate_orders", &over(DAYS, sum())),
    );
    println!(
        "| | cold start, ms | one day, CPU ms | all days, ms | CPU ms | peak MB |\n|---|--:|--:|--:|--:|--:|"
    );
    let mut answers = Vec::new();
    for (name, program) in [
        ("plain SDK", std::env::current_exe().unwrap()),
        ("dynask", dynask()),
    ] {
        let (day, all) = (
            measure(services.command(&program), &small, 51).await,
            measure(services.command(&program), &large, RUNS).await,
        );
        let mut colds = Vec::new();
        for _ in 0..9 {
            colds.push(
                Function::start(services.command(&program))
                    .await
                    .invoke(&small)
                    .await
                    .ms,
            );
        }
        println!(
            "| {name} | {:.1} | {:.2} | {:.0} | {:.0} | {:.0} |",
            median(colds),
            day.cpu_ms,
            all.ms,
            all.cpu_ms,
            all.peak_mb
        );
        answers.push(
            serde_json::from_str::<Json>(&all.reply).unwrap()["evidence"][0]["result"]["rows"]
                .take(),
        );
    }
    assert!(
        answers[0].is_array() && answers[0] == answers[1],
        "the two disagree: {answers:?}"
    );
}

async fn each_call(services: &Services, word: &str) {
    let tenth = DAYS * ORDERS_A_DAY / 10;
    println!(
        "\n| call | CPU ms, {tenth} orders | CPU ms, {} | against the sum | ms | peak MB, small and large |",
        tenth * 10
    );
    println!("|---|--:|--:|--:|--:|--:|");
    let mut plain = None;
    for (name, tool, input) in calls().into_iter().filter(|(name, ..)| name.contains(word)) {
        let small = measure(
            services.command(dynask()),
            &question(tool, &over(DAYS / 10, input.clone())),
            RUNS,
        )
        .await;
        let large = measure(
            services.command(dynask()),
            &question(tool, &over(DAYS, input)),
            RUNS,
        )
        .await;
        assert!(
            large.reply.contains(r#""status":"complete""#)
                && large.reply.contains(r#""complete":true"#),
            "{}",
            large.reply
        );
        let ratio = large.cpu_ms / *plain.get_or_insert(large.cpu_ms);
        println!(
            "| {name} | {:.1} | {:.1} | {ratio:.1}x | {:.0} | {:.0}, {:.0} |",
            small.cpu_ms, large.cpu_ms, large.ms, small.peak_mb, large.peak_mb
        );
    }
}

/// Orders above their customer's own average, beside the two reads that this needs, each made alone.
async fn subquery_beside_its_reads(services: &Services) {
    println!("\n| orders | outer read, CPU ms | inner read | with the subquery | against both |");
    println!("|--:|--:|--:|--:|--:|");
    for days in [DAYS / 10, DAYS] {
        let (first, last) = (services::day(0), services::day(days - 1));
        let above_average = format!(
            "total > (select avg(o.total) from orders o where o.customer_id = orders.customer_id \
             and o.order_date between '{first}' and '{last}')"
        );
        let inputs = [
            json!({"where": "total > 50 and customer_id is not null"}),
            json!({"group_by": ["customer_id"], "metrics": ["avg(total)"], "limit": 1}),
            json!({"where": above_average}),
        ];
        let mut cpu_ms = Vec::new();
        for input in inputs {
            let event = question("aggregate_orders", &over(days, input));
            let sample = measure(services.command(dynask()), &event, 21).await;
            assert!(
                sample.reply.contains(r#""complete":true"#),
                "{}",
                sample.reply
            );
            cpu_ms.push(sample.cpu_ms);
        }
        let (outer, inner, together) = (cpu_ms[0], cpu_ms[1], cpu_ms[2]);
        println!(
            "| {} | {outer:.1} | {inner:.1} | {together:.1} | {:.2}x |",
            days * ORDERS_A_DAY,
            together / (outer + inner)
        );
    }
}

async fn each_way_in(services: &Services) {
    println!("\n| way in | one day, ms | all days, ms |\n|---|--:|--:|");
    let events = |days| {
        let (input, tool) = (over(days, sum()), "aggregate_orders");
        let rows = over(days, json!({"fields": ["order_id", "ordered_at", "total"]}));
        [
            ("direct invoke", question(tool, &input)),
            ("`POST /ask`", gateway("/ask", question(tool, &input))),
            (
                "`POST /ask/stream`",
                gateway("/ask/stream", question(tool, &input)),
            ),
            (
                "`POST /call`, with a description",
                gateway("/call", json!({"tool": tool, "input": input})),
            ),
            (
                "`POST /mcp`",
                gateway(
                    "/mcp",
                    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": input}}),
                ),
            ),
            (
                "`POST /export`, a row for each order",
                gateway("/export", json!({"tool": "query_orders", "input": rows})),
            ),
        ]
    };
    for ((name, small), (_, large)) in events(1).into_iter().zip(events(DAYS)) {
        let (small, large) = (
            measure(services.command(dynask()), &small, 21).await,
            measure(services.command(dynask()), &large, RUNS).await,
        );
        assert!(
            large.reply.contains("delivered") || large.reply.lines().count() > DAYS * ORDERS_A_DAY,
            "{}",
            large.reply
        );
        println!("| {name} | {:.1} | {:.0} |", small.ms, large.ms);
    }
    let run = |days| {
        let (asked, started) = (
            question("aggregate_orders", &over(days, sum())),
            Instant::now(),
        );
        assert!(
            services
                .command(dynask())
                .args(["ask", asked["question"].as_str().unwrap()])
                .output()
                .unwrap()
                .status
                .success()
        );
        started.elapsed().as_secs_f64() * 1000.0
    };
    let [small, large] = [1, DAYS].map(|days| median((0..RUNS).map(|_| run(days)).collect()));
    println!("| `dynask ask`, start included | {small:.1} | {large:.0} |");
}

fn main() {
    if dynask::bench_support::runs_in_lambda() {
        return baseline::serve();
    }
    let word = std::env::args()
        .skip(1)
        .find(|argument| !argument.starts_with('-'));
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let services = Services::start().await;
        if word.is_none() {
            beside_the_baseline(&services).await;
        }
        let part_of_name = word.as_deref().unwrap_or_default();
        each_call(&services, part_of_name).await;
        if "subquery".contains(part_of_name) {
            subquery_beside_its_reads(&services).await;
        }
        if word.is_none() {
            each_way_in(&services).await;
        }
    });
}

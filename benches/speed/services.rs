//! Both services on loopback: a model that answers at once, and a DynamoDB whose pages are replayed from memory.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::routing::post;
use axum::serve::ListenerExt;
use bytes::Bytes;
use dynask::bench_support::Net;
use dynask::bench_support::SAMPLE_CONFIG;
use dynask::bench_support::{Emulator, events, table_schema, typed};
use fastrand::Rng;
use jiff::civil::{Date, date};
use jiff::{SignedDuration, ToSpan};
use serde_json::{Value as Json, json};

pub const DAYS: usize = 100;
pub const ORDERS_A_DAY: usize = 1000;
const CUSTOMERS: u32 = 20_000;
const PRODUCTS: u32 = 500;

pub fn day(number: usize) -> Date {
    date(2026, 1, 1) + (number as i64).days()
}

pub struct Services {
    url: String,
    config: String,
}

impl Services {
    pub async fn start() -> Self {
        let emulator = Emulator::start().unwrap();
        load(&emulator);
        let (known, net) = (
            Arc::new(Mutex::new(HashMap::<String, Bytes>::new())),
            Net::direct().unwrap(),
        );
        let url = emulator.url;
        let dynamo = move |headers: http::HeaderMap, body: String| async move {
            let mut request: Json = serde_json::from_str(&body).unwrap();
            request.sort_all_objects();
            if let Some(page) = known.lock().unwrap().get(&request.to_string()) {
                return page.clone();
            }
            let mut forwarded = http::Request::post(url).body(body).unwrap();
            *forwarded.headers_mut() = headers;
            let page = net
                .0
                .send(forwarded.try_into().unwrap())
                .await
                .unwrap()
                .error_for_status()
                .unwrap()
                .bytes()
                .await
                .unwrap();
            known
                .lock()
                .unwrap()
                .entry(request.to_string())
                .or_insert(page)
                .clone()
        };
        let address = listen(
            axum::Router::new()
                .route("/", post(dynamo))
                .route("/v1/messages", post(model)),
        )
        .await;
        let config = format!("{}/bench.toml", env!("CARGO_TARGET_TMPDIR"));
        std::fs::write(&config, config_text()).unwrap();
        Self {
            url: format!("http://{address}"),
            config,
        }
    }

    /// The read rate is lifted, since replayed pages would otherwise be timed by the limiter alone.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs([
            ("AWS_ENDPOINT_URL", &self.url),
            ("ANTHROPIC_BASE_URL", &self.url),
            ("DYNASK_CONFIG", &self.config),
        ]);
        command.envs(
            [
                "ANTHROPIC_API_KEY",
                "AWS_ACCESS_KEY_ID",
                "AWS_SECRET_ACCESS_KEY",
            ]
            .map(|name| (name, "local")),
        );
        command.envs([
            ("AWS_REGION", "us-east-1"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("DYNASK_READ_UNITS_PER_SECOND", "1e9"),
        ]);
        command
    }
}

pub async fn listen(routes: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async {
        axum::serve(
            listener.tap_io(|socket| socket.set_nodelay(true).unwrap()),
            routes,
        )
        .await
    });
    address
}

/// The question is the call to make, as JSON. The answer holds a figure, so that it is checked as a real one is.
async fn model(body: String) -> String {
    let request: Json = serde_json::from_str(&body).unwrap();
    let last = request["messages"].as_array().unwrap().last().unwrap()["content"]
        .as_array()
        .unwrap()
        .last()
        .unwrap();
    let (block, stop_reason) = match last["text"]
        .as_str()
        .map(|call| serde_json::from_str::<Json>(call).unwrap())
    {
        Some(call) => (
            json!({"type": "tool_use", "id": "bench", "name": call[0], "input": call[1]}),
            "tool_use",
        ),
        None => (
            json!({"type": "text", "text": "Those are the figures for 2026."}),
            "end_turn",
        ),
    };
    match request["stream"].as_bool() {
        Some(true) => events(&[block], stop_reason, &json!({})).concat(),
        _ => json!({"content": [block], "stop_reason": stop_reason}).to_string(),
    }
}

fn config_text() -> String {
    let ways = [
        (
            "by_month",
            "indexes = [{ name = 'MonthIndex', partition.month = '{at:%Y-%m@UTC}', sort.ordered_at = '{at}' }]",
        ),
        (
            "by_shard",
            "indexes = [{ name = 'ShardIndex', partition.shard = '{at:%Y-%m-%d@UTC}#{0..3}' }]",
        ),
        ("scanned", "scan = true"),
    ];
    let fields = "at = { type = 'time', stored = 'utc', attribute = 'ordered_at' }, total.type = 'number', status = { type = 'text', attribute = 'order_status' }";
    let more = ways.map(|(name, way)| {
        format!("\n[datasets.{name}]\ntable = 'Orders'\ndate_field = 'at'\nfields = {{ {fields} }}\n{way}\n")
    });
    SAMPLE_CONFIG.to_string() + &more.concat()
}

fn load(emulator: &Emulator) {
    let mut random = Rng::with_seed(1);
    let orders: Vec<_> = (0..DAYS * ORDERS_A_DAY)
        .map(|number| typed(&order(number, &mut random)))
        .collect();
    let indexes = [
        ("DateIndex", "order_date/ordered_at"),
        ("MonthIndex", "month/ordered_at"),
        ("ShardIndex", "shard"),
    ];
    emulator
        .load(table_schema("Orders", "order_id", &indexes), &orders)
        .unwrap();
    let customers = (0..CUSTOMERS).map(|n| {
        typed(&json!({"customer_id": format!("C{n:06}"), "name": format!("Customer {n}")}))
    });
    emulator
        .load(
            table_schema("Customers", "customer_id", &[]),
            &Vec::from_iter(customers),
        )
        .unwrap();
    let products = (0..PRODUCTS).map(|n| typed(&json!({"product_id": format!("P{n:04}"), "name": format!("Product {n}"), "category": format!("Kind {}", n % 12)})));
    emulator
        .load(
            table_schema("Products", "product_id", &[]),
            &Vec::from_iter(products),
        )
        .unwrap();
}

fn order(number: usize, random: &mut Rng) -> Json {
    let money = |cents: u32| json!({"N": format!("{}.{:02}", cents / 100, cents % 100)});
    let lines: Vec<_> = (0..random.u32(1..5))
        .map(|_| {
            (
                random.u32(..PRODUCTS),
                random.u32(1..6),
                random.u32(99..20_000),
            )
        })
        .collect();
    let day = day(number / ORDERS_A_DAY);
    let at = day.in_tz("Asia/Tokyo").unwrap().timestamp()
        + SignedDuration::from_secs(random.i64(0..86_400));
    json!({
        "order_id": format!("{:016x}", random.u64(..)),
        "order_date": day,
        "ordered_at": at,
        "month": at.strftime("%Y-%m").to_string(),
        "shard": format!("{}#{}", at.strftime("%F"), number % 4),
        "order_status": random.choice(["pending", "shipped", "delivered", "delivered", "cancelled", "returned"]),
        "customer_id": format!("C{:06}", random.u32(..CUSTOMERS)),
        "store_id": format!("S{}", random.u32(..4)),
        "country": random.choice(["Japan", "USA", "Germany", "France", "Brazil"]),
        "total": money(lines.iter().map(|(_, quantity, cents)| quantity * cents).sum()),
        "lines": Json::from_iter(lines.iter().map(|(product, quantity, cents)| {
            json!({"product_id": format!("P{product:04}"), "quantity": quantity, "unit_price": money(*cents)})
        })),
    })
}

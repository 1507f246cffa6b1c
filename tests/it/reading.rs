//! What is read from DynamoDB and what is not, and what happens at a budget or a fault. The clock is paused.

use std::collections::HashSet;
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value as Json, json};
use tokio::time::Instant;

use crate::support::model::{calls, says};
use crate::support::shop::{self, placed};
use crate::support::tables::Fault;
use crate::support::{World, assert_has, cases};

fn world(variables: &[(&str, &str)]) -> World {
    World::in_memory(shop::config(), variables)
}

fn count() -> Json {
    json!({"from": "2026-12-01", "to": "2026-12-31", "metrics": ["count(*) as n"]})
}

fn orders_in(covered: &Json) -> usize {
    covered
        .as_array()
        .unwrap()
        .iter()
        .map(|days| placed(days[0].as_str().unwrap(), days[1].as_str().unwrap()).len())
        .sum()
}

#[tokio::test]
async fn fetches_only_the_attributes_needed() {
    let world = world(&[]);
    world.rows("aggregate_orders", count()).await;
    assert!(
        world
            .front
            .requests("Query")
            .iter()
            .all(|query| query["Select"] == "COUNT")
    );
    world
        .rows(
            "aggregate_orders",
            json!({"date": "2026-12-01", "group_by": ["prefecture"], "metrics": ["sum(total)"]}),
        )
        .await;
    let last = world.front.requests("Query").pop().unwrap();
    let names: HashSet<_> = last["ExpressionAttributeNames"]
        .as_object()
        .unwrap()
        .values()
        .map(|name| name.as_str().unwrap())
        .collect();
    assert_eq!(names, ["address", "total", "order_date"].into());
}

#[tokio::test]
async fn takes_the_cheapest_way() {
    let ways = [
        (
            json!({"where": "order_id = '10248'", "from": "2026-01-01"}),
            "table",
            1,
        ),
        (
            json!({"where": "customer_id = 'ALFKI'"}),
            "CustomerIndex",
            1,
        ),
        (
            json!({"where": "ship_date = '2026-12-05'", "from": "2026-01-01"}),
            "ShipDateIndex",
            1,
        ),
        (
            json!({"where": "ordered_at >= '2026-12-30 22:00' and ordered_at < '2027-01-01 00:00'"}),
            "DateIndex",
            2,
        ),
        (
            json!({"where": "to_char(order_date, 'YYYY-MM') in ('2026-02', '2026-11')"}),
            "DateIndex",
            58,
        ),
        // An open end adds a look at tomorrow.
        (
            json!({"where": "current_date - order_date <= 6"}),
            "DateIndex",
            8,
        ),
        (
            json!({"where": "not (order_date < current_date - 2)"}),
            "DateIndex",
            4,
        ),
    ];
    for (input, index, queries) in ways {
        let world = world(&[]);
        let result = world.result("aggregate_orders", input.clone()).await;
        assert_eq!(
            (
                result["read"]["index"].as_str(),
                world.front.requests("Query").len()
            ),
            (Some(index), queries),
            "{input}"
        );
    }
}

#[tokio::test]
async fn the_latest_few_stop_early() {
    let world = world(&[]);
    let result = world
        .result(
            "query_orders",
            json!({"from": "2025-12-01", "fields": ["order_id"], "order_by": ["ordered_at desc"], "limit": 5}),
        )
        .await;
    let mut latest = placed("2025-12-01", "2027-01-02");
    latest.sort_by_key(|order| std::cmp::Reverse(order.placed));
    assert_eq!(
        result["rows"],
        Json::from_iter(latest[..5].iter().map(|order| json!([order.id])))
    );
    assert_eq!(
        (&result["count"], &result["complete"], world.front.count()),
        (&Json::Null, &json!(true), 3)
    );
}

#[tokio::test(start_paused = true)]
async fn links_are_fetched_once_a_question_and_after_the_limit() {
    let by_key_only = shop::config().replace("scan = true", "");
    let world = World::in_memory(&by_key_only, &[]);
    let top = json!({"from": "2026-11-01", "fields": ["customer.name"], "order_by": ["total desc"], "limit": 3});
    let keys = || {
        world
            .front
            .requests("BatchGetItem")
            .iter()
            .flat_map(|get| {
                get["RequestItems"]["TestCustomers"]["Keys"]
                    .as_array()
                    .unwrap()
                    .clone()
            })
            .collect::<Vec<_>>()
    };
    world.rows("query_orders", top.clone()).await;
    assert!((1..=3).contains(&keys().len()));

    let (before, filtered) = (
        keys().len(),
        json!({"from": "2026-11-01", "where": "customer.name like 'C%'"}),
    );
    world.model.play(&[
        calls(&[
            ("query_orders", top),
            ("aggregate_orders", filtered.clone()),
        ]),
        calls(&[("query_orders", filtered)]),
        says("Done."),
    ]);
    world.ask().await.unwrap();
    let customers: HashSet<_> = placed("2026-11-01", "2027-01-02")
        .iter()
        .map(|order| order.customer)
        .collect();
    assert_eq!(keys().len() - before, customers.len());
}

/// Two indexes cut the same rows into different parts, which are merged in different orders.
#[tokio::test]
async fn merged_parts_equal_one_pass() {
    let metrics = [
        "count(*)",
        "sum(total)",
        "avg(total)",
        "min(ordered_at)",
        "max(note)",
        "median(total)",
        "count(distinct prefecture)",
        "sum(distinct carrier_id)",
        "string_agg(order_id, ',' order by total desc)",
        "percentile_cont(0.9) within group (order by total)",
    ];
    let customers = "customer_id in ('ALFKI', 'C001', 'C002')";
    let without = |index: &str| {
        shop::config().replace(
            &format!("name = \"{index}\"\n"),
            &format!("name = \"{index}\"\nwhere = \"total < 0\"\n"),
        )
    };
    let (by_day, by_customer) = (World::in_memory(&without("CustomerIndex"), &[]), world(&[]));
    by_day.front.remember();
    for seed in 0..cases(8) {
        let mut random = Rng::with_seed(seed);
        let key = ["status", "currency", "week", "store_id"][random.usize(..4)];
        let input = json!({"from": format!("2026-11-{:02}", random.u8(1..31)), "where": customers, "group_by": [key], "metrics": metrics});
        by_customer.front.page_by(random.u64(1..9));
        let (a, b) = (
            by_day.result("aggregate_orders", input.clone()).await,
            by_customer.result("aggregate_orders", input).await,
        );
        assert_eq!(
            (a["read"]["index"].as_str(), b["read"]["index"].as_str()),
            (Some("DateIndex"), Some("CustomerIndex"))
        );
        assert_eq!(a["rows"], b["rows"], "seed {seed}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_read_cap_is_passed_by_one_page_at_most_and_covers_the_first_days() {
    let world = world(&[("DYNASK_MAX_READ_UNITS", "1000")]);
    world.front.charge(128.0);
    world
        .front
        .fail(|_, _| Some(Fault::Delay(Duration::from_millis(50))));
    let result = world.result("aggregate_orders", count()).await;
    assert_eq!(
        (&result["complete"], &result["reason"]),
        (&json!(false), &json!("max_read_units"))
    );
    assert_eq!(
        (&result["covered"], world.front.units()),
        (&json!([["2026-12-01", "2026-12-08"]]), 1024.0)
    );
    assert_eq!(result["rows"], json!([[orders_in(&result["covered"])]]));
}

#[tokio::test(start_paused = true)]
async fn having_over_part_of_the_data_fails_and_names_a_range() {
    let world = world(&[("DYNASK_MAX_READ_UNITS", "1000")]);
    world.front.charge(128.0);
    let input =
        json!({"from": "2026-12-01", "group_by": ["customer_id"], "having": "count(*) = 1"});
    assert_has(
        &world.error("aggregate_orders", input).await,
        &["read budget", "2026-12-01 to 2026-12-08"],
    );
}

#[tokio::test(start_paused = true)]
async fn rates_meter_what_is_really_used() {
    let timed = async |units: f64, input: Json, config: &str| {
        let (world, started) = (World::in_memory(config, &[]), Instant::now());
        world.front.charge(units);
        world.front.page_by(if input.get("where").is_some() {
            1
        } else {
            1000
        });
        world.rows("aggregate_orders", input).await;
        (started.elapsed().as_secs_f64(), world.front.units())
    };
    let quarter = json!({"from": "2026-10-01", "to": "2026-12-31"});
    assert_eq!(timed(0.5, quarter.clone(), shop::config()).await.0, 0.0);
    let slow_table =
        shop::config().replace("first_date", "read_units_per_second = 500\nfirst_date");
    let one_key = json!({"where": "customer_id = 'ALFKI'"});
    for (rate, input, config) in [
        (3000.0, &quarter, shop::config()),
        (500.0, &quarter, &slow_table),
        (1000.0, &one_key, shop::config()),
    ] {
        // A second's worth is free at the start, and the last page is paid for afterwards.
        let (seconds, units) = timed(128.0, input.clone(), config).await;
        assert!(
            (seconds - ((units - 128.0) / rate - 1.0)).abs() < 0.2,
            "{units} units in {seconds} s at {rate}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn passing_faults_lose_and_double_nothing() {
    let faults = [
        Fault::Error(400, "ThrottlingException"),
        Fault::Error(500, "InternalServerError"),
        Fault::Disconnect,
        Fault::Cut,
        Fault::Repeat,
        Fault::Reply(json!({})),
        Fault::Delay(Duration::from_secs(60)),
        Fault::Unprocessed,
    ];
    let input = json!({"from": "2026-12-20", "where": "customer.name is not null", "metrics": ["count(*)", "sum(total)"]});
    let right = world(&[]).rows("aggregate_orders", input.clone()).await;
    for fault in faults {
        let (world, mut seen, label) = (world(&[]), 0, format!("{fault:?}"));
        world.front.page_by(4);
        world.front.fail(move |_, _| {
            seen += 1;
            (seen % 7 == 0).then(|| fault.clone())
        });
        assert_eq!(
            world.rows("aggregate_orders", input.clone()).await,
            right,
            "{label}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn one_failed_partition_never_passes_for_the_whole() {
    let world = world(&[]);
    world.front.fail(|_, body| {
        body.to_string()
            .contains("2026-12-25")
            .then_some(Fault::Error(500, "InternalServerError"))
    });
    let result = world.result("aggregate_orders", count()).await;
    assert_eq!(
        (&result["reason"], &result["covered"]),
        (
            &json!("table_fault"),
            &json!([["2026-12-01", "2026-12-24"], ["2026-12-26", "2026-12-31"]])
        )
    );
    assert_eq!(result["rows"], json!([[orders_in(&result["covered"])]]));
}

#[tokio::test(start_paused = true)]
async fn a_missing_table_or_right_is_named_without_the_details() {
    for (kind, named) in [
        ("AccessDeniedException", "dynamodb:Query on index DateIndex"),
        ("ResourceNotFoundException", "table TestOrders"),
    ] {
        let world = world(&[]);
        world.front.fail(move |_, _| Some(Fault::Error(400, kind)));
        world.model.play(&[
            calls(&[("aggregate_orders", json!({"from": "2025-12-01"}))]),
            says("It failed."),
        ]);
        let reply = json!(world.ask().await.unwrap());
        assert_has(
            reply["answer"].as_str().unwrap(),
            &["[Partial answer", named],
        );
        assert_has(
            &reply["evidence"][0]["error"].to_string(),
            &["The table failed"],
        );
        assert!(
            !reply.to_string().contains("arn:aws") && world.front.count() < 100,
            "{reply}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn figures_stand_when_only_shown_names_cannot_be_fetched() {
    let world = world(&[]);
    world.front.fail(|operation, _| {
        (operation == "BatchGetItem").then_some(Fault::Error(400, "AccessDeniedException"))
    });
    let result = world
        .result(
            "aggregate_orders",
            json!({"where": "customer_id = 'ALFKI'", "group_by": ["customer.name"]}),
        )
        .await;
    assert_eq!(
        (&result["rows"], &result["complete"]),
        (&json!([["(customer_id ALFKI)"]]), &json!(false))
    );
}

#[tokio::test(start_paused = true)]
async fn throttling_lowers_the_requests_in_flight() {
    let seconds = async |throttled: u32| {
        let (world, started, mut seen) = (world(&[]), Instant::now(), 0);
        world.front.fail(move |_, _| {
            seen += 1;
            Some(if seen <= throttled {
                Fault::Error(400, "ThrottlingException")
            } else {
                Fault::Delay(Duration::from_secs(1))
            })
        });
        world
            .rows(
                "aggregate_orders",
                json!({"from": "2026-12-01", "to": "2026-12-15"}),
            )
            .await;
        started.elapsed().as_secs()
    };
    // Six halvings leave one at a time, and each success adds one: 1, 2, 4 and 8.
    assert_eq!((seconds(0).await, seconds(6).await), (1, 4));
}
